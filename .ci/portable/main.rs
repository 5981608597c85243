//! A small simulation, whose checksum must be the same on every platform, with threads or without.

use serde::Serialize;
use spaces_ecs::prelude::*;

#[derive(Component, Clone, Copy, Serialize)]
#[component(tracked)]
struct Heat(f32);

#[derive(Component, Clone, Serialize)]
struct Follows(Entity, usize);

#[derive(Component, Clone, Default, Serialize)]
struct Total(f32);

const SPACES: usize = 4;

fn cool(mut all: Query<Mut<Heat>>, time: Res<Time>) {
    all.par_for_each(|mut heat| {
        if heat.0 > 0.5 {
            heat.0 = heat.0.sqrt() * 0.9 - time.delta();
        }
    });
}

fn measure(mut changed: Query<&Heat, Changed<Heat>>, mut totals: EventWriter<Total>) {
    totals.send(Total(changed.par_fold(|| 0.0, |sum, heat| *sum += heat.0, |a, b| a + b)));
}

fn breed(mut totals: EventReader<Total>, mut dice: ResMut<Random>, mut commands: Commands) {
    for total in totals.read() {
        let parent = commands.spawn(Heat(total.0));
        let child = commands.spawn(Follows(parent, dice.random_range(0..1000)));
        commands.set_parent(child, parent);
        commands.post(parent, &dice.random_range(0..SPACES).to_string());
    }
}

#[unsafe(no_mangle)]
extern "C" fn checksum() -> u64 {
    let mut spaces: [_; SPACES] = std::array::from_fn(|number| {
        let (mut space, mut dice) = (Space::new(number.to_string()), Random::new(number as u64));
        let first = space.spawn_batch((0..=number * 6000).map(|_| Heat(dice.random()))).next();
        space.set_name(first.unwrap(), "first").unwrap();
        space.insert_resource(dice);
        space
    });
    let schedule = Schedule::new().with(cool).with(measure).with(breed);
    for _ in 0..10 {
        assert_eq!(schedule.run(&mut spaces, 0.01).unwrap().delivered(), SPACES);
        spaces[1] = spaces[1].duplicate().unwrap();
    }
    spaces.iter().fold(0, |all, space| all.rotate_left(1) ^ space.checksum().unwrap())
}

fn main() {
    println!("{}", checksum());
}
