//! Saves: what comes back, what a changed program makes of it, and what a bad file cannot do.

mod damage;
mod evolution;
mod files;
mod league;
mod links;
mod mill;
mod renames;
mod round_trip;
mod samples;
mod serde_kinds;
mod unknown;

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::save::{self, Contents, Loaded, Loader};

macro_rules! components {
    ($($item:item)*) => {$(
        #[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
        $item
    )*};
}
use components;

// The committed samples hold these types.
components! {
    struct Position { x: f32, y: f32 }
    #[component(tracked)]
    struct Health(u32);
    struct Follows(Entity);
    struct Opens(Key);
    struct Boss;
    enum Mood { Calm, Angry { at: Option<Entity>, since: u64 }, Says(String) }
    struct Score { points: i64, best: Vec<Entity> }
    struct Shout(Entity, String);
}

#[derive(Component, Debug, Default, PartialEq)]
#[component(derived)]
struct Cache(u32);

fn types() -> Types {
    let types = Types::new().with::<Position>().with::<Health>().with::<Follows>().with::<Opens>();
    types.with::<Boss>().with::<Mood>().with::<Score>().with::<Shout>().with::<Cache>()
}

fn saved<'a>(contents: impl Contents<'a>) -> Vec<u8> {
    let mut bytes = Vec::new();
    save::write(&mut bytes, contents).unwrap();
    bytes
}

/// A loader for the tests that give it only the types that they look at.
fn keeping(types: &Types) -> Loader {
    Loader::new(types).keep_unknown()
}

fn load(bytes: &[u8], types: &Types) -> Loaded {
    keeping(types).load(bytes).unwrap()
}

fn load_space(bytes: &[u8], types: &Types) -> Space {
    let space = load(bytes, types).into_space().unwrap();
    space.validate();
    space
}

/// A step that depends on every kind of state: table and row order, slots, ticks, cursors, random
/// numbers, events and removals.
fn schedule() -> Schedule {
    fn fight(
        mut all: Query<(Entity, Mut<Health>)>,
        mut dice: ResMut<Random>,
        mut commands: Commands,
    ) {
        all.for_each(|(entity, mut health)| match dice.random_range(0..8) {
            0 => commands.despawn(entity),
            1 => _ = commands.spawn((Health(5), Follows(entity))),
            2 => health.0 += 1,
            _ => {}
        });
    }
    fn shout(mut hurt: Query<Entity, Changed<Health>>, mut shouts: EventWriter<Shout>) {
        hurt.for_each(|entity| shouts.send(Shout(entity, "ouch".into())));
    }
    fn listen(mut shouts: EventReader<Shout>, mut dead: Removed<Health>, mut score: ResMut<Score>) {
        score.best = shouts.read().iter().map(|shout| shout.0).collect();
        score.points += dead.read().len() as i64;
    }
    let every = |steps: u64| move |space: &Space| space.time().step().is_multiple_of(steps);
    Schedule::new()
        .with(fight)
        .with(shout.label("shout").run_if(every(2)))
        .with(listen.label("listen").run_if(every(3)))
}

/// A space with some of everything, stopped while events, changes and a parcel are waiting.
fn crypt() -> Space {
    let mut space = Space::new("crypt");
    space.insert_resource(Random::new(7));
    space.insert_resource(Score { points: -3, best: Vec::new() });
    space.spawn_batch((0..12).map(|i| (Position { x: i as f32, y: 0.5 }, Health(i))));
    let vault = space.spawn((Boss, Mood::Calm, Cache(1)));
    let door = space.spawn((Position { x: 1.0, y: 2.0 }, Mood::Says("creak".into())));
    let lever = space.spawn((
        Opens("/vault/door".into()),
        Follows(door),
        Mood::Angry { at: Some(vault), since: 9 },
    ));
    space.set_parent(door, vault).unwrap();
    for (entity, name) in [(vault, "vault"), (door, "door"), (lever, "lever")] {
        space.set_name(entity, name).unwrap();
    }
    let (pet, hero) = (space.spawn(Boss), space.spawn(Health(20)));
    space.insert(pet, Follows(hero)).unwrap();
    space.set_parent(pet, hero).unwrap();
    space.post(hero, "town").unwrap();
    run(&mut space, 5);
    space
}

fn run(space: &mut Space, steps: u32) {
    let schedule = schedule();
    (0..steps).for_each(|_| drop(schedule.run([&mut *space], 0.25).unwrap()));
}

/// The entities in the order of queries, without their space.
fn order(space: &Space) -> Vec<String> {
    space.view::<Entity>().into_iter().map(|entity| entity.to_string()).collect()
}

#[track_caller]
fn assert_same(a: &Space, b: &Space) {
    assert_eq!(a.first_difference(b).unwrap().map(|difference| difference.to_string()), None);
    assert_eq!(order(a), order(b));
}
