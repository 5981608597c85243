//! A checksum covers all that decides a space's future, and nothing else.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use spaces_ecs::Disabled;
use spaces_ecs::prelude::*;

use crate::common::{A, B, Follows, Seen, Tracked, take_seen, watching};

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(sparse, tracked)]
struct Mood(u32);

#[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    Day,
    Night,
}

type News = Or<(Changed<Tracked>, Added<Mood>)>;

fn changes(changed: Query<Entity, News>, mut seen: ResMut<Seen>) {
    seen.0.extend(changed.iter().map(Entity::index));
}

fn resource_changes(resource: Res<Tracked>, mut seen: ResMut<Seen>) {
    seen.0.push(100 + u32::from(Res::is_changed(&resource)));
}

fn events(mut events: EventReader<B>, mut seen: ResMut<Seen>) {
    seen.0.extend(events.read().iter().map(|event| 200 + event.0));
}

fn other_events(mut events: EventReader<B>, mut seen: ResMut<Seen>) {
    seen.0.extend(events.read().iter().map(|event| 300 + event.0));
}

fn removals(mut removed: Removed<Tracked>, mut seen: ResMut<Seen>) {
    seen.0.extend(removed.read().map(|entity| 400 + entity.index()));
}

fn dusk(mut seen: ResMut<Seen>) {
    seen.0.push(500);
}

/// Runs a schedule without advancing time, and discards what its systems saw, so that only their read positions show
/// that it has run.
fn look(space: &mut Space, schedule: Schedule) -> Vec<u32> {
    schedule.run_inside(space, 0.0);
    take_seen(space)
}

fn on_entity(space: &mut Space, index: u32, act: impl FnOnce(&mut Space, Entity)) -> Vec<u32> {
    if let Some(entity) = space.entity_at(index) {
        act(space, entity);
    }
    Vec::new()
}

/// Each operation returns what it saw. They write few distinct values, so that many sequences end in equal values.
const OPERATIONS: &[fn(&mut Space, u32) -> Vec<u32>] = &[
    |space, _| vec![space.spawn(Tracked(0)).index()],
    |space, index| on_entity(space, index, |space, entity| _ = space.despawn(entity)),
    |space, index| on_entity(space, index, |space, entity| _ = space.insert(entity, A(0))),
    |space, index| on_entity(space, index, |space, entity| _ = space.remove::<A>(entity)),
    |space, index| on_entity(space, index, |space, entity| _ = space.insert(entity, Mood(0))),
    |space, index| on_entity(space, index, |space, entity| _ = space.remove::<Mood>(entity)),
    |space, index| on_entity(space, index, |space, entity| _ = space.insert(entity, Tracked(0))),
    |space, index| on_entity(space, index, |space, entity| _ = space.remove::<Tracked>(entity)),
    |space, index| on_entity(space, index, |space, entity| _ = space.insert(entity, Disabled)),
    |space, index| on_entity(space, index, |space, entity| _ = space.remove::<Disabled>(entity)),
    |space, index| on_entity(space, index, |space, entity| _ = space.post(entity, "elsewhere")),
    |space, _| space.insert_resource(Tracked(0)).map(|old| old.0).into_iter().collect(),
    |space, index| {
        space.insert_resource(if index == 0 { Phase::Night } else { Phase::Day });
        Vec::new()
    },
    |space, _| {
        space.send(B(0));
        Vec::new()
    },
    |space, _| look(space, Schedule::new().with(changes)),
    |space, _| look(space, Schedule::new().with(resource_changes)),
    |space, _| look(space, Schedule::new().with(events)),
    |space, _| look(space, Schedule::new().with(other_events)),
    |space, _| look(space, Schedule::new().with(removals)),
    |space, _| look(space, Schedule::new().with(dusk.on_enter(Phase::Night))),
    |space, _| space.view::<Entity>().iter().map(Entity::index).collect(),
];

/// Positions in `OPERATIONS`, each with its argument.
type Program = Vec<(usize, u32)>;

fn program(dice: &mut Random, kinds: &[usize], length: usize) -> Program {
    (0..length)
        .map(|_| (kinds[dice.random_range(0..kinds.len())], dice.random_range(0..3)))
        .collect()
}

fn play(space: &mut Space, program: &[(usize, u32)]) -> Vec<Vec<u32>> {
    program.iter().map(|&(kind, argument)| OPERATIONS[kind](space, argument)).collect()
}

/// Plays many short sequences of a few kinds of operation. Whenever two end in the same checksum, the two spaces must
/// give the same results in a long sequence of all kinds.
#[test]
fn spaces_with_equal_checksums_stay_equal() {
    let all_kinds = Vec::from_iter(0..OPERATIONS.len());
    let mut compared = 0;
    for seed in 0..60 {
        let mut dice = Random::new(seed);
        let mut start = watching("room");
        start.spawn_batch([Tracked(0); 3]);
        play(&mut start, &program(&mut dice, &all_kinds, 30));
        let kinds = [(); 4].map(|()| dice.random_range(0..OPERATIONS.len()));
        let future = program(&mut dice, &all_kinds, 40);

        let mut futures = HashMap::new();
        for _ in 0..25 {
            let (mut space, past) = (start.fork().unwrap(), program(&mut dice, &kinds, 4));
            play(&mut space, &past);
            let checksum = space.checksum().unwrap();
            let outcome = (play(&mut space, &future), space.checksum().unwrap());
            if let Some((other_past, other)) =
                futures.insert(checksum, (past.clone(), outcome.clone()))
            {
                assert_eq!(outcome, other, "seed {seed}: after {past:?} and after {other_past:?}");
                compared += usize::from(past != other_past);
            }
        }
    }
    assert!(compared > 300, "only {compared} pairs of programs had equal checksums");
}

#[test]
fn marks_snapshots_and_shrinking_change_no_checksum() {
    let all_kinds = Vec::from_iter(0..OPERATIONS.len());
    for seed in 0..20 {
        let (mut plain, mut watched) = (watching("plain"), watching("watched"));
        for operation in program(&mut Random::new(seed), &all_kinds, 150) {
            assert_eq!(play(&mut plain, &[operation]), play(&mut watched, &[operation]));
            watched.mark();
            watched.restore(&watched.snapshot().unwrap()).unwrap();
            watched.shrink_to_fit();
            let difference = plain.first_difference(&watched).unwrap();
            assert!(difference.is_none(), "seed {seed}: {}", difference.unwrap());
            assert_eq!(plain.checksum().unwrap(), watched.checksum().unwrap());
        }
    }
}

#[test]
fn a_difference_in_no_value_is_named() {
    let difference = |one: &[(usize, u32)], other: &[(usize, u32)]| {
        let [one, other] = [one, other].map(|program| {
            let mut space = watching("room");
            space.spawn_batch([Tracked(0); 3]);
            play(&mut space, program);
            space
        });
        assert_ne!(one.checksum().unwrap(), other.checksum().unwrap());
        one.first_difference(&other).unwrap().unwrap().to_string()
    };
    let (despawn, add, remove, write, look) = (1, 2, 3, 6, 14);
    let freed = difference(&[(despawn, 0), (despawn, 1)], &[(despawn, 1), (despawn, 0)]);
    assert!(freed.contains("issued next"), "{freed}");
    assert!(difference(&[(add, 0), (add, 1)], &[(add, 1), (add, 0)]).contains("order of rows"));
    assert!(difference(&[(add, 2), (remove, 2)], &[]).contains("tables"));
    assert!(difference(&[(look, 0), (write, 0)], &[(write, 0), (look, 0)]).contains("yet to see"));
}

/// Passes if spaces that differ only in one of these values all have different checksums.
#[track_caller]
fn assert_told_apart<T: Component, const N: usize>(values: [T; N]) {
    let checksums = values.map(|value| {
        let mut space = Space::new("room");
        space.spawn(value);
        space.checksum().unwrap()
    });
    assert_eq!(HashSet::from(checksums).len(), N, "{checksums:?}");
}

#[test]
fn untagged_variants_that_write_the_same_bytes_are_told_apart() {
    #[derive(Component, Serialize)]
    #[serde(untagged)]
    enum Loose {
        Left { min_x: u32 },
        Right { max_x: u32 },
        Json(serde_json::Value),
    }
    assert_told_apart([Loose::Left { min_x: 1 }, Loose::Right { max_x: 1 }]);
    let alike = [
        json!(0),
        json!(0.0),
        json!(""),
        json!({}),
        json!(false),
        json!([]),
        json!(-1),
        json!(u64::MAX),
    ];
    assert_told_apart(alike.clone().map(Loose::Json));
    assert_told_apart(alike.map(|value| Loose::Json(json!({ "key": [value] }))));
}

#[test]
fn handles_into_another_space_are_told_apart() {
    let mut level = Space::new("level");
    let [hero, villain] = [(); 2].map(|()| level.spawn(()));
    assert_told_apart([hero, villain, Entity::DANGLING].map(Follows));
}

#[test]
fn which_entities_have_a_derived_sparse_component_counts_and_its_value_does_not() {
    #[derive(Component, Default)]
    #[component(derived, sparse)]
    struct Glow(u32);
    let checksum = |holder: usize, glow| {
        let mut space = Space::new("room");
        let both = [(); 2].map(|()| space.spawn(()));
        space.insert(both[holder], Glow(glow)).unwrap();
        space.checksum().unwrap()
    };
    assert_ne!(checksum(0, 1), checksum(1, 1));
    assert_eq!(checksum(0, 1), checksum(0, 2));
}
