//! The Rust types that match the classes of `tests/components.cpp`. It loads that program's save, changes it and
//! writes it back, and prints the checksum before and after.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};
use spaces_ecs::{prelude::*, save};

#[derive(Serialize, Deserialize)]
struct Item {
    name: String,
    maker: Option<Entity>,
}

#[derive(Component, Serialize, Deserialize)]
struct Chest {
    label: String,
    items: Vec<Item>,
    best: Option<Item>,
    grid: [[i16; 2]; 3],
    guards: [Vec<Entity>; 2],
    locks: VecDeque<Vec<bool>>,
    keys: BTreeMap<String, Entity>,
    prices: HashMap<u32, f64>,
    floors: BTreeSet<i32>,
    tags: HashSet<String>,
    owner: (u8, String),
    trap: (bool, Entity, f32),
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: matching_containers FILE")?;
    let types = Types::new().with::<Chest>();
    let mut vault = save::Loader::new(&types).load_file(&path)?.into_space()?;
    println!("{}", vault.checksum()?);

    vault.query::<(Entity, &mut Chest)>().for_each(|(entity, chest)| {
        chest.items.push(Item { name: "from Rust".into(), maker: Some(entity) });
        chest.tags.insert("seen".into());
    });
    println!("{}", vault.checksum()?);
    Ok(save::write_file(path, &vault)?)
}
