//! A restore copies only what differs, so it must notice every way of writing, and so must a mirror.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{Bookmark, ComponentType, Tick, Value};

use crate::common::{A, B, Seen, Tracked};

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(sparse, tracked)]
struct Mood(u32);

/// Tables that are large enough to be compared by their stamps, and one that is not.
fn town() -> Space {
    let mut space = Space::new("town");
    space.spawn_batch((0..300).map(|i| (A(i), Tracked(i))));
    space.spawn_batch((0..300).map(|i| (A(i), B(i), Tracked(i))));
    space.spawn_batch((0..100).map(|i| (A(i), Seen(vec![i]))));
    space.spawn_batch((0..5).map(|i| (B(i), Tracked(i))));
    space.on_add::<Mood>(|hook| {
        if !hook.cause().is_rebuild() {
            _ = hook.get_mut::<B>(hook.entity()).map(|b| b.0 += 1);
        }
    });
    space
}

/// Each changes the space by a number, and may pick on two entities. Many are refused.
const WRITES: &[fn(&mut Space, [Entity; 2], u32)] = &[
    |space, [a, _], n| _ = space.get_mut::<A>(a).map(|it| it.0 = n),
    |space, [a, _], n| _ = space.get_mut::<Tracked>(a).map(|it| it.0 = n),
    |space, [a, _], n| _ = space.get_mut::<Seen>(a).map(|it| it.0.push(n)),
    |space, both, n| _ = space.get_many_mut::<A, 2>(both).map(|[a, b]| (a.0, b.0) = (n, n)),
    |space, _, n| space.query::<&mut B>().for_each(|it| it.0 += n),
    |space, _, n| space.query_filtered::<&mut Tracked, With<B>>().for_each(|it| it.0 += n),
    |space, _, n| space.query::<(&mut A, &B)>().par_for_each(|(it, _)| it.0 += n),
    |space, _, n| space.query::<&mut A>().for_each_slice(|all| all[0].0 = n),
    |space, _, n| space.query::<Option<&mut B>>().iter_mut().flatten().for_each(|it| it.0 = n),
    |space, _, n| space.query_filtered::<&mut A, With<Mood>>().for_each(|it| it.0 = n),
    |space, _, n| space.query::<&mut Mood>().for_each(|it| it.0 = n),
    |space, _, n| {
        space
            .query::<Mut<Tracked>>()
            .iter_mut()
            .filter(|it| it.0 % 50 == 0)
            .for_each(|mut it| it.0 = n);
    },
    |space, [a, _], n| _ = space.query::<&mut A>().get_mut(a).map(|it| it.0 = n),
    |space, both, n| _ = space.query::<&mut A>().get_many_mut(both).map(|[a, _]| a.0 = n),
    |space, [a, _], n| _ = space.insert(a, A(n)),
    |space, [a, _], n| _ = space.insert(a, (B(n), Tracked(n))),
    |space, [a, _], n| _ = space.insert(a, Mood(n)),
    |space, [a, _], n| _ = space.insert(a, (A(n), Mood(n))),
    |space, [a, _], _| _ = space.remove::<Mood>(a),
    |space, [a, _], _| _ = space.remove::<B>(a),
    |space, _, n| _ = space.insert_all::<With<B>>(B(n)),
    |space, _, n| _ = space.insert_all::<With<Mood>>(A(n)),
    |space, _, n| _ = space.insert_all::<With<Tracked>>(Tracked(n)),
    |space, [a, _], n| _ = space.patch(a, ComponentType::of::<A>(), &Value::from(n)),
    |space, [a, _], n| _ = space.insert_value(a, ComponentType::of::<A>(), &Value::from(n)),
    |space, [a, b], _| _ = space.set_parent(a, b),
    |space, [a, _], n| _ = space.set_name(a, &format!("no {n}")),
    |space, [a, _], _| _ = space.despawn(a),
    |space, [a, _], _| _ = space.clone_entity(a),
    |space, [a, _], _| _ = space.transfer(a, &mut Space::default()),
    |space, _, n| _ = space.spawn((A(n), Tracked(n))),
    |space, _, _| space.shrink_to_fit(),
    |space, _, _| _ = space.mark(),
    |space, _, n| {
        let add = move |mut all: Query<&mut A, Without<B>>| all.for_each(|it| it.0 += n);
        Schedule::new().with(add).run([space], 0.1).unwrap();
    },
];

/// Each table's entities and their `Tracked`, kept up as an engine would.
#[derive(Component, Default)]
#[component(mirror)]
struct Mirror {
    seen: Bookmark,
    tables: Vec<Vec<(Entity, Tracked)>>,
}

fn rows(space: &Space, position: usize) -> Vec<(Entity, Tracked)> {
    let table = space.table(position).unwrap();
    table.entities().iter().zip(table.column().unwrap_or_default().iter().copied()).collect()
}

/// Returns how many rows it had to read.
fn update_mirror(space: &mut Space) -> usize {
    let (mut mirror, mut read) = (space.remove_resource::<Mirror>().unwrap_or_default(), 0);
    mirror.tables.resize(space.tables().len(), Vec::new());
    for (position, (table, known)) in space.tables().zip(&mut mirror.tables).enumerate() {
        let (since, now) = (space.since(mirror.seen, position), rows(space, position));
        if since == Tick::default() || table.reshaped_since(since) {
            known.clone_from(&now);
            read += now.len();
        }
        let changed = table.changed_since::<Tracked>(since).into_iter().flatten();
        for (row, _) in changed.enumerate().filter(|&(_, changed)| changed) {
            (known[row], read) = (now[row], read + 1);
        }
        assert_eq!(*known, now);
    }
    mirror.seen = space.bookmark();
    space.insert_resource(mirror);
    read
}

#[test]
fn snapshots_in_any_order_bring_back_every_kind_of_write() {
    for seed in 0..if cfg!(miri) { 1 } else { 30 } {
        let (mut rng, mut space) = (Random::new(seed), town());
        let snapshot = |space: &Space| (space.fork().unwrap(), space.checksum().unwrap());
        let mut ring = [(); 3].map(|()| snapshot(&space));
        for step in 0..150 {
            let (fork, checksum) = &mut ring[rng.random_range(0..3)];
            match rng.random_range(0..9) {
                0 => {
                    fork.restore(&space).unwrap();
                    *checksum = space.checksum().unwrap();
                    assert_eq!(fork.checksum().unwrap(), *checksum, "seed {seed}, step {step}");
                }
                1 | 2 => {
                    space.restore(fork).unwrap();
                    assert_eq!(space.checksum().unwrap(), *checksum, "seed {seed}, step {step}");
                    space.validate();
                }
                3 | 4 => _ = update_mirror(&mut space),
                choice => {
                    // Now and then it is the snapshot that goes on.
                    let target = if choice == 5 && step % 3 == 0 { &mut *fork } else { &mut space };
                    let all = Vec::from_iter(target.view::<Entity>());
                    let victims = [(); 2].map(|()| all[rng.random_range(0..all.len())]);
                    WRITES[rng.random_range(0..WRITES.len())](target, victims, step);
                    *checksum = fork.checksum().unwrap();
                }
            }
        }
    }
}

#[test]
fn each_kind_of_write_alone_is_undone() {
    for (number, write) in WRITES.iter().enumerate() {
        let mut space = town();
        let victims = [310, 320].map(|index| space.entity_at(index).unwrap());
        space.insert(victims[0], Mood(0)).unwrap();
        update_mirror(&mut space);
        let fork = space.fork().unwrap();
        write(&mut space, victims, 1000);
        update_mirror(&mut space);
        space.restore(&fork).unwrap();
        assert_eq!(space.checksum().unwrap(), fork.checksum().unwrap(), "write {number}");
        update_mirror(&mut space);
    }
}

#[test]
fn a_mirror_reads_only_the_tables_that_a_restore_changed() {
    let mut space = town();
    update_mirror(&mut space);
    let fork = space.fork().unwrap();
    space.query_filtered::<&mut Tracked, Without<A>>().for_each(|it| it.0 += 1);
    assert_eq!(update_mirror(&mut space), 5);
    space.restore(&fork).unwrap();
    assert_eq!(update_mirror(&mut space), 10);
    assert_eq!(update_mirror(&mut space), 0);
}
