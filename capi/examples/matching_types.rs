//! The Rust types that match the structs of `tests/saves.c`. It loads that program's save, changes it and
//! writes it back, and prints the checksum before and after.

use serde::{Deserialize, Serialize};
use spaces_ecs::{prelude::*, save};
use spaces_spatial::Transform;

#[derive(Serialize, Deserialize)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Component, Serialize, Deserialize)]
struct Gold(u32);

#[derive(Component, Serialize, Deserialize)]
struct Tame;

#[derive(Component, Serialize, Deserialize)]
struct Hero {
    name: String,
    alive: bool,
    level: i16,
    mana: f64,
    path: [Point; 2],
    pet: Entity,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: matching_types FILE")?;
    let types = Types::new().with::<Gold>().with::<Tame>().with::<Hero>().with::<Transform>();
    let mut tower = save::Loader::new(&types).load_file(&path)?.into_space()?;
    println!("{}", tower.checksum()?);

    let entity = tower.find("/hero")?;
    tower.get_mut::<Transform>(entity)?.scale.y *= 2.0;
    let hero = tower.get_mut::<Hero>(entity)?;
    hero.name.insert_str(0, "arch");
    hero.level *= hero.level;
    hero.path[1].y *= 10.0;
    let pet = hero.pet;
    tower.get_mut::<Gold>(pet)?.0 += 1;
    println!("{}", tower.checksum()?);
    Ok(save::write_file(path, &tower)?)
}
