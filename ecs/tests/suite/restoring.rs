//! A restore copies only what differs, so it must notice every way of writing. So must a *mirror*, a copy of the tables
//! that is kept up to date from the changes that the space reports.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use spaces_ecs::dynamic::{DynamicQuery, Usage};
use spaces_ecs::prelude::*;
use spaces_ecs::{ComponentType, Tick, Value};

use crate::common::{A, B, Seen, Tracked};

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(sparse, tracked)]
struct Mood(u32);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(sparse)]
struct Wet(u32);

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(relation)]
struct Likes(Entity);

/// Changes through a shared reference.
#[derive(Component, Serialize)]
#[component(tracked)]
struct Visits(AtomicU32);

impl Clone for Visits {
    fn clone(&self) -> Self {
        Self(self.0.load(Relaxed).into())
    }
}

/// Tables of several pages, of exactly one, and of less.
fn town() -> Space {
    let mut space = Space::new("town");
    space.spawn_batch((0..256).map(|i| (A(i), Tracked(i))));
    space.spawn_batch((0..600).map(|i| (A(i), B(i), Tracked(i))));
    space.spawn_batch((0..100).map(|i| (A(i), Seen(vec![i]))));
    space.spawn_batch((0..5).map(|i| (B(i), Tracked(i))));
    let named = Vec::from_iter(space.spawn_batch(std::iter::repeat_n((), 200)));
    named.iter().for_each(|&entity| space.set_name(entity, &entity.to_string()).unwrap());
    space.insert(named[0], Likes(named[1])).unwrap();
    space.on_add::<Mood>(|hook| {
        if !hook.cause().is_rebuild() {
            _ = hook.get_mut::<B>(hook.entity()).map(|b| b.0 += 1);
        }
    });
    space
}

/// Each changes the space by a number, and may pick on two entities. Many are refused.
const WRITES: &[fn(&mut Space, [Entity; 2], u32)] = &[
    |space, [a, _], n| _ = space.get_mut::<A>(a).map(|value| value.0 = n),
    |space, [a, _], n| _ = space.get_mut::<Tracked>(a).map(|value| value.0 = n),
    |space, [a, _], n| _ = space.get_mut::<Seen>(a).map(|value| value.0.push(n)),
    |space, both, n| _ = space.get_many_mut::<A, 2>(both).map(|[a, b]| (a.0, b.0) = (n, n)),
    |space, _, n| space.query::<&mut B>().for_each(|value| value.0 += n),
    |space, _, n| space.query_filtered::<&mut Tracked, With<B>>().for_each(|value| value.0 += n),
    |space, _, n| space.query::<(&mut A, &B)>().par_for_each(|(value, _)| value.0 += n),
    |space, _, n| space.query::<&mut A>().for_each_slice(|all| all[0].0 = n),
    |space, _, n| {
        space.query::<Option<&mut B>>().iter_mut().flatten().for_each(|value| value.0 = n)
    },
    |space, _, n| space.query_filtered::<&mut A, With<Mood>>().for_each(|value| value.0 = n),
    |space, _, n| space.query::<&mut Mood>().for_each(|value| value.0 = n),
    |space, _, n| {
        space
            .query::<Mut<Tracked>>()
            .iter_mut()
            .filter(|value| value.0 % 50 == 0)
            .for_each(|mut value| value.0 = n);
    },
    |space, [a, _], n| _ = space.query::<&mut A>().get_mut(a).map(|value| value.0 = n),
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
    |space, [a, _], n| _ = space.insert(a, Wet(n)),
    |space, [a, _], n| _ = space.get_mut::<Wet>(a).map(|wet| wet.0 = n),
    |space, [a, _], n| _ = space.get_mut::<Mood>(a).map(|mood| mood.0 = n),
    |space, _, n| _ = space.insert_all::<With<B>>(Wet(n)),
    |space, _, n| _ = space.insert_all::<Without<B>>(Mood(n)),
    |space, _, _| _ = space.remove_all::<With<B>, Wet>(),
    |space, _, n| space.query::<&mut Wet>().iter_mut().for_each(|wet| wet.0 = n),
    |space, _, n| space.query::<Mut<Mood>>().for_each(|mut mood| mood.0 = n),
    |space, _, n| _ = space.query::<&mut Tracked>().iter_mut().nth(300).map(|value| value.0 = n),
    |space, _, n| {
        space.query::<Mut<Tracked>>().for_each_slice(|mut all| {
            _ = all.get_mut(300).map(|mut value| value.0 = n);
        });
    },
    |space, [a, b], _| _ = space.insert(a, Likes(b)),
    |space, _, n| _ = space.spawn_batch((0..n * 3).map(|i| (A(i), Tracked(n)))),
    |space, _, n| _ = space.insert_all::<(With<Tracked>, Without<B>)>(B(n)),
    |space, _, _| _ = space.remove_all::<With<A>, B>(),
    |space, _, _| _ = space.despawn_all::<(With<B>, Without<A>)>(),
    |space, _, _| _ = space.checksum(),
    |space, _, _| {
        let terms = [
            (ComponentType::of::<Tracked>(), Usage::Write),
            (ComponentType::of::<Mood>(), Usage::With),
        ];
        DynamicQuery::new("stamp", &terms).unwrap().for_each(space, |_, _| ());
    },
    |space, _, _| space.shrink_to_fit(),
    |space, _, _| _ = space.mark(),
    |space, _, n| {
        let add = move |mut all: Query<&mut A, Without<B>>| all.for_each(|value| value.0 += n);
        Schedule::new().with(add).run([space], 0.1).unwrap();
    },
];

/// What a mirror knows of one row.
type Row = (Entity, Option<u32>, Option<u32>);

/// Each table's entities with their `Tracked` and their `Mood`, kept up as an engine would.
#[derive(Component, Default)]
#[component(mirror)]
struct Mirror {
    seen: Tick,
    tables: Vec<Vec<Row>>,
}

fn rows(space: &Space, position: usize) -> Vec<Row> {
    let row = |entity| {
        let tracked = space.get::<Tracked>(entity).ok().map(|value| value.0);
        (entity, tracked, space.get::<Mood>(entity).ok().map(|mood| mood.0))
    };
    space.table(position).unwrap().entities().iter().map(row).collect()
}

/// Reads only the rows that the space reports, checks that no other has changed, and returns how many it read.
fn update_mirror(space: &mut Space) -> usize {
    let (mut mirror, mut read) = (space.remove_resource::<Mirror>().unwrap_or_default(), 0);
    let seen = mirror.seen;
    let mut filtered = space.view_filtered::<Entity, Changed<Tracked>>().since(seen).into_iter();
    let [is_tracked_quiet, is_mood_quiet] =
        [ComponentType::of::<Tracked>(), ComponentType::of::<Mood>()]
            .map(|ty| !space.changed_since(seen, [ty]));
    mirror.tables.resize(space.tables().len(), Vec::new());
    for (position, (table, known)) in space.tables().zip(&mut mirror.tables).enumerate() {
        let now = rows(space, position);
        assert!(
            table.reshaped_since(seen) || known.iter().map(|row| row.0).eq(table.entities().iter())
        );
        let [tracked, mood] = [|row: &Row| (row.0, row.1), |row: &Row| (row.0, row.2)];
        if is_tracked_quiet || !(table.reshaped_since(seen) || table.written_since(seen)) {
            assert!(known.iter().map(tracked).eq(now.iter().map(tracked)));
        }
        assert!(!is_mood_quiet || known.iter().map(mood).eq(now.iter().map(mood)));
        known.resize(now.len(), (Entity::DANGLING, None, None));
        let changed = Vec::from_iter(table.changed_rows::<Tracked>(seen));
        let others = table.reshaped_rows(seen).flatten().chain(table.changed_rows::<Mood>(seen));
        for row in changed.iter().copied().chain(others) {
            (known[row], read) = (now[row], read + 1);
        }
        for (known, now) in known.iter_mut().zip(&now) {
            // The removal of a sparse component is reported by `Removed`, and not as a changed row.
            known.2 = now.2.and(known.2);
            assert_eq!(known, now);
        }

        let flags = table.changed_since::<Tracked>(seen).into_iter().flatten();
        assert!(
            flags
                .enumerate()
                .filter(|&(_, flag)| flag)
                .map(|(row, _)| row)
                .eq(changed.iter().copied())
        );
        assert!(changed.iter().all(|&row| filtered.next() == Some(now[row].0)));
    }
    assert_eq!(filtered.next(), None);
    mirror.seen = space.mark();
    space.insert_resource(mirror);
    read
}

/// Fails unless two spaces are equal. Checksums alone would not do: they may come from cached hashes of pages of rows,
/// and so would not show a page that was not copied.
#[track_caller]
fn assert_alike(space: &Space, other: &Space, context: &str) {
    space.validate();
    let difference = space.first_difference(other).unwrap();
    assert!(difference.is_none(), "{context}: {}", difference.unwrap());
    assert_eq!(space.checksum().unwrap(), other.checksum().unwrap(), "{context}");
    #[cfg(feature = "save")]
    {
        // A save has each row's ticks, and a loaded space has no hashes yet.
        let [bytes, other_bytes] = [space, other].map(|space| {
            let mut bytes = Vec::new();
            spaces_ecs::save::write(&mut bytes, space).unwrap();
            bytes
        });
        assert!(bytes == other_bytes, "{context}: the saves differ");
        let types = Types::new().with::<A>().with::<B>().with::<Seen>().with::<Tracked>();
        let loader = spaces_ecs::save::Loader::new(
            &types.with::<Mood>().with::<Wet>().with::<Likes>().with::<Mirror>(),
        );
        let loaded = loader.load(&bytes).unwrap().into_space().unwrap();
        assert_eq!(
            loaded.checksum().unwrap(),
            space.checksum().unwrap(),
            "{context}: a stale hash"
        );
    }
}

/// Restores, and checks the outcome. Mirrors are set aside meanwhile, since only one of the two may have one.
#[track_caller]
fn restore(space: &mut Space, source: &mut Space, context: &str) {
    let mirrors = [&mut *space, &mut *source].map(Space::remove_resource::<Mirror>);
    space.restore(source).unwrap();
    assert_alike(space, source, context);
    for (space, mirror) in [space, source].into_iter().zip(mirrors) {
        mirror.map(|mirror| space.insert_resource(mirror));
    }
}

#[test]
fn snapshots_in_any_order_bring_back_every_kind_of_write() {
    for seed in 0..8 {
        let (mut dice, space) = (Random::new(seed), town());
        let mut forks = [(); 4].map(|()| space.fork().unwrap());
        for step in 0..150 {
            // The first fork is the game, which most steps are about. Now and then a snapshot goes on.
            let one = if step % 5 == 0 { dice.random_range(0..4) } else { 0 };
            let [space, other] =
                forks.get_disjoint_mut([one, (one + dice.random_range(1..4)) % 4]).unwrap();
            match dice.random_range(0..12) {
                0 => restore(other, space, &format!("seed {seed}, step {step}")),
                1 => restore(space, other, &format!("seed {seed}, step {step}")),
                2 | 3 => _ = update_mirror(space),
                4 if step % 16 == 0 => _ = space.despawn_all::<Or<(With<A>, With<Name>)>>(),
                _ => {
                    let mut all = Vec::from_iter(space.view::<Entity>());
                    if all.is_empty() {
                        all.push(space.spawn(()));
                    }
                    let victims = [(); 2].map(|()| all[dice.random_range(0..all.len())]);
                    WRITES[dice.random_range(0..WRITES.len())](space, victims, step);
                }
            }
        }
    }
}

#[test]
fn each_kind_of_write_alone_is_undone_and_done_again() {
    let mut space = town();
    let victims = [700, 320].map(|index| space.entity_at(index).unwrap());
    space.insert(victims[0], (Mood(0), Wet(0))).unwrap();
    let mut snapshots = [(); 2].map(|()| space.fork().unwrap());
    let [before, after] = &mut snapshots;
    for (number, write) in WRITES.iter().enumerate() {
        update_mirror(&mut space);
        write(&mut space, victims, 100);
        update_mirror(&mut space);
        restore(after, &mut space, &format!("write {number}"));
        restore(&mut space, before, &format!("undoing write {number}"));
    }
}

#[test]
fn a_mirror_reads_only_the_pages_that_a_restore_changed() {
    let mut space = town();
    update_mirror(&mut space);
    let fork = space.fork().unwrap();
    update_mirror(&mut space);
    space.get_mut::<Tracked>(space.entity_at(600).unwrap()).unwrap().0 += 1;
    assert_eq!(update_mirror(&mut space), 1);
    space.restore(&fork).unwrap();
    assert_eq!(update_mirror(&mut space), 256);
    assert_eq!(update_mirror(&mut space), 0);
    space.restore(&fork).unwrap();
    assert_eq!(update_mirror(&mut space), 0);
}

#[test]
fn a_space_is_quiet_for_the_types_that_were_not_written() {
    let mut space = town();
    let (seen, tracked) = (space.mark(), [ComponentType::of::<Tracked>()]);
    space.query::<&mut A>().for_each(|a| a.0 += 1);
    assert!(!space.changed_since(seen, tracked));
    space.query::<&mut Tracked>().for_each(|value| value.0 += 1);
    assert!(space.changed_since(seen, tracked) && !space.changed_since(seen, []));
    let later = space.mark();
    assert!(space.changed_since(seen, tracked) && !space.changed_since(later, tracked));
    space.spawn(());
    assert!(space.changed_since(later, []));
}

#[test]
fn a_mark_sees_a_write_after_a_restore_or_a_load() {
    for count in [1, 1000] {
        let mut space = Space::new("room");
        let door = space.spawn_batch((0..count).map(Tracked)).last().unwrap();
        space.insert_resource(Tracked(0));
        let snapshot = space.snapshot().unwrap();
        (0..3).for_each(|_| _ = space.mark());
        let mark = space.mark();
        space.restore(&snapshot).unwrap();
        space.get_mut::<Tracked>(door).unwrap().0 = 9;
        space.resource_mut::<Tracked>().unwrap().0 = 9;
        assert!(space.view_filtered::<Entity, Changed<Tracked>>().since(mark).get(door).is_ok());
        assert!(space.resource_changed_since::<Tracked>(mark));
        #[cfg(feature = "save")]
        {
            let mark = space.mark();
            space.load_from(snapshot);
            assert_eq!(
                space.view_filtered::<Entity, Added<Tracked>>().since(mark).count(),
                count as usize
            );
        }
    }
}

/// Rows far enough apart to be in other groups of pages, where readers skip the most.
#[test]
fn filters_and_restores_find_scattered_rows_of_a_large_table() {
    let mut space = Space::new("plain");
    let all = Vec::from_iter(space.spawn_batch((0..40_000).map(Tracked)));
    let (mut snapshot, mut dice) = (space.snapshot().unwrap(), Random::new(1));
    for round in 0..6 {
        let mut picked = Vec::from_iter((0..4).map(|_| all[dice.random_range(0..all.len())]));
        picked.extend([4095, 4096, 16_383, 16_384, 39_999].map(|row| all[row]).get(round));
        picked.sort_unstable();
        let mark = space.mark();
        for &entity in &picked {
            space.insert(entity, (Tracked(0), Mood(0), Wet(0))).unwrap();
        }
        assert_eq!(
            Vec::from_iter(space.view_filtered::<Entity, Changed<Tracked>>().since(mark)),
            picked
        );
        assert_eq!(
            Vec::from_iter(space.view_filtered::<Entity, Added<Mood>>().since(mark)),
            picked
        );
        assert_eq!(
            space
                .view_filtered::<Entity, Or<(Added<Tracked>, Changed<Mood>)>>()
                .since(mark)
                .count(),
            picked.len()
        );
        let mut wet = Vec::new();
        space.view::<(Entity, &Wet)>().for_each(|(entity, _)| wet.push(entity));
        assert_eq!((space.view::<&Wet>().count(), wet), (picked.len(), picked));

        space.restore(&snapshot).unwrap();
        assert!(space.view::<&Tracked>().iter().map(|value| value.0).eq(0..40_000));
        assert_eq!(space.view::<&Wet>().count(), 0);
        snapshot.restore(&space).unwrap();
    }
}

#[test]
fn a_restore_mends_the_indexes_of_many_names_and_relations() {
    let (mut space, mut dice) = (Space::new("city"), Random::new(1));
    let all = Vec::from_iter(space.spawn_batch(std::iter::repeat_n(A(0), 20_000)));
    for (&entity, &friend) in all.iter().zip(all.iter().rev()) {
        space.set_name(entity, &entity.to_string()).unwrap();
        space.insert(entity, Likes(friend)).unwrap();
    }
    let mut snapshot = space.snapshot().unwrap();
    for round in 0..10 {
        let [one, other] = [(); 2].map(|()| all[dice.random_range(0..all.len())]);
        match round % 5 {
            0 => _ = space.insert(one, Likes(other)),
            1 => _ = space.set_name(one, &format!("no {round}")),
            2 => _ = space.set_parent(one, other),
            3 => _ = space.insert(one, B(0)),
            _ => _ = space.despawn(one),
        }
        if round < 5 {
            space.restore(&snapshot).unwrap();
            space.validate();
        } else {
            snapshot.restore(&space).unwrap();
            snapshot.validate();
        }
    }
}

#[test]
fn hooks_hear_only_of_what_may_differ_unless_derived_state_is_reset() {
    #[derive(Component, Default)]
    #[component(derived)]
    struct Cache;

    let (mut space, calls) = (Space::new("yard"), Arc::new([0, 0].map(AtomicUsize::new)));
    let crates = Vec::from_iter(space.spawn_batch((0..1024).map(|i| (A(i), B(i)))));
    let (added, removed) = (calls.clone(), calls.clone());
    space.on_add::<A>(move |_| _ = added[0].fetch_add(1, Relaxed));
    space.on_remove::<A>(move |_| _ = removed[1].fetch_add(1, Relaxed));
    let snapshot = space.snapshot().unwrap();
    let calls_in_restore = |space: &mut Space| {
        calls.iter().for_each(|count| count.store(0, Relaxed));
        space.restore(&snapshot).unwrap();
        calls.each_ref().map(|count| count.load(Relaxed))
    };
    assert_eq!(calls_in_restore(&mut space), [0, 0]);
    space.get_mut::<B>(crates[300]).unwrap().0 = 0;
    assert_eq!(calls_in_restore(&mut space), [256, 256]);
    space.despawn(crates[0]).unwrap();
    assert_eq!(calls_in_restore(&mut space), [512, 511]);
    space.insert_resource(Cache);
    assert_eq!(calls_in_restore(&mut space), [1024, 1024]);
}

#[test]
fn what_changes_through_a_shared_reference_is_restored_and_hashed() {
    let mut space = Space::new("museum");
    let hall = space.spawn_batch((0..300).map(|_| Visits(0.into()))).next().unwrap();
    let (snapshot, checksum) = (space.snapshot().unwrap(), space.checksum().unwrap());
    space.get::<Visits>(hall).unwrap().0.store(1, Relaxed);
    assert_ne!(space.checksum().unwrap(), checksum);
    space.restore(&snapshot).unwrap();
    assert_eq!(space.get::<Visits>(hall).unwrap().0.load(Relaxed), 0);
}

#[test]
fn a_collection_brings_back_whichever_of_its_spaces_have_changed() {
    const NAMES: [&str; 5] = ["attic", "barn", "cellar", "dock", "museum"];
    let room = |name: &str| {
        let mut room = Space::new(name);
        room.spawn_batch((0..10).map(|i| (A(i), Tracked(i))));
        if name == "museum" {
            room.insert_resource(Visits(0.into()));
        }
        room
    };
    // This bypasses the checksums that a `Spaces` caches.
    let contents = |spaces: &Spaces| {
        let of = |space: &Space| {
            (space.name().to_owned(), spaces.role(space.name()).unwrap(), space.checksum().unwrap())
        };
        Vec::from_iter(spaces.iter().map(of))
    };
    for seed in 0..20 {
        let (mut dice, mut game) = (Random::new(seed), Spaces::new());
        NAMES.iter().for_each(|name| _ = game.insert(room(name)));
        let mut forks = [(); 3].map(|()| game.fork().unwrap());
        for step in 0..100 {
            let first = dice.random_range(0..3);
            let [one, other] =
                forks.get_disjoint_mut([first, (first + dice.random_range(1..3)) % 3]).unwrap();
            let name = NAMES[dice.random_range(0..NAMES.len())];
            match dice.random_range(0..12) {
                0 => _ = one.get_mut(name).map(|space| space.spawn(A(step))),
                1 => _ = one.role_mut(name).map(|role| role.updating ^= true),
                2 => _ = one.role_mut(name).map(|role| role.layer ^= 1),
                3 => _ = Schedule::new().run(one.updating(), 0.1).unwrap(),
                4 => one.visible().take(1).for_each(|space| _ = space.spawn(())),
                5 => _ = one.remove(name),
                6 => _ = one.insert(room(name)),
                7 => {
                    let visits = one.get("museum").ok().and_then(Space::resource::<Visits>);
                    visits.inspect(|visits| visits.0.store(step, Relaxed));
                }
                8 | 9 => {
                    let mut fresh = Spaces::new();
                    for space in one.iter() {
                        fresh.insert(space.fork().unwrap());
                        fresh.role_mut(space.name()).unwrap().updating =
                            one.role(space.name()).unwrap().updating;
                    }
                    assert_eq!(one.checksum().unwrap(), fresh.checksum().unwrap(), "seed {seed}");
                }
                _ => {
                    one.restore(other).unwrap();
                    assert_eq!(contents(one), contents(other), "seed {seed}, step {step}");
                }
            }
        }
    }
}

#[test]
fn still_values_and_paused_spaces_are_not_copied_again() {
    static COPIES: AtomicUsize = AtomicUsize::new(0);
    #[derive(PartialEq)]
    struct Item;
    impl Clone for Item {
        fn clone(&self) -> Self {
            COPIES.fetch_add(1, Relaxed);
            Self
        }
    }
    #[derive(Component, Clone)]
    #[component(tracked)]
    struct Chest(Vec<Item>);

    let mut game = Spaces::new();
    for (name, chests) in [("paused", 3), ("running", 300)] {
        let mut space = Space::new(name);
        space.spawn_batch((0..chests).map(|_| Chest(vec![Item])));
        game.insert(space);
    }
    game.role_mut("paused").unwrap().updating = false;
    let mut snapshot = game.snapshot().unwrap();
    assert_eq!(COPIES.swap(0, Relaxed), 303);
    Schedule::new().run(game.updating(), 0.1).unwrap();
    snapshot.restore(&game).unwrap();
    game.restore(&snapshot).unwrap();
    assert_eq!(COPIES.load(Relaxed), 0);
}
