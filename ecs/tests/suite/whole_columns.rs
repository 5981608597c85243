//! A loop over a whole column records its writes once for the column. That must be indistinguishable from recording
//! them for each row.

use spaces_ecs::prelude::*;
use spaces_ecs::{QueryFilter, Tick};

use crate::common::{A, B, Tracked};

type Change = fn(&mut Space, Entity);

const CHANGES: &[Change] = &[
    |space, entity| _ = space.get_mut::<Tracked>(entity).map(|value| value.0 += 1),
    |space, entity| _ = space.insert(entity, B(1)),
    |space, entity| _ = space.remove::<B>(entity),
    |space, entity| _ = space.insert(entity, A(1)),
    |space, entity| _ = space.remove::<A>(entity),
    |space, entity| _ = space.despawn(entity),
    |space, _| _ = space.spawn((A(0), Tracked(0))),
    |space, _| _ = space.insert_all::<(With<A>, Without<B>)>(B(2)),
    |space, _| _ = space.remove_all::<With<A>, B>(),
    |space, _| _ = space.remove_all::<With<B>, A>(),
    |space, _| _ = space.remove_all::<Without<A>, B>(),
    |space, _| space.shrink_to_fit(),
];

fn write<F: QueryFilter>(space: &mut Space, way: u32) {
    let mut query = space.query_filtered::<&mut Tracked, F>();
    match way {
        0 => query.for_each(|value| value.0 += 1),
        1 => query.par_for_each(|value| value.0 += 1),
        2 => query.for_each_slice(|all| all.iter_mut().for_each(|value| value.0 += 1)),
        _ => {
            for value in &mut query {
                value.0 += 1;
            }
        }
    }
}

/// What each way of asking finds.
fn changed(space: &Space, since: Tick) -> [Vec<u32>; 3] {
    let filtered = space.view_filtered::<Entity, Changed<Tracked>>().since(since).into_iter();
    let told = space.view::<(Entity, spaces_ecs::Ref<Tracked>)>().since(since).into_iter();
    let mirrored = space.tables().flat_map(|table| {
        let rows = table.changed_since::<Tracked>(since).into_iter().flatten();
        table.entities().iter().zip(rows).filter_map(|(entity, is)| is.then_some(entity.index()))
    });
    [
        filtered.map(Entity::index).collect(),
        told.filter(|(_, value)| value.is_changed()).map(|(entity, _)| entity.index()).collect(),
        mirrored.collect(),
    ]
}

/// A save, which holds each row's ticks.
#[cfg(feature = "save")]
fn saved(space: &Space) -> Vec<u8> {
    let mut bytes = Vec::new();
    spaces_ecs::save::write(&mut bytes, space).unwrap();
    bytes
}

#[test]
fn rows_keep_their_own_ticks_through_moves_restores_and_saves() {
    for seed in 0..if cfg!(miri) { 1 } else { 40 } {
        let mut rng = Random::new(seed);
        // The second of the twins is always written row by row.
        let mut twins = [(); 2].map(|()| Space::new("twin"));
        for space in &mut twins {
            space.spawn_batch((0..150).map(|i| (A(i), Tracked(i))));
            space.spawn_batch((0..150).map(|i| (B(i), Tracked(i))));
        }
        let mut forks = twins.each_ref().map(|space| space.fork().unwrap());
        let mut marks = vec![Tick::default()];
        for step in 0..if cfg!(miri) { 12 } else { 50 } {
            let [choice, way, index] = [10, 3, 300].map(|count| rng.random_range(0..count));
            let change = CHANGES[rng.random_range(0..CHANGES.len())];
            for ((space, fork), way) in twins.iter_mut().zip(&mut forks).zip([way, 3]) {
                match choice {
                    0 => write::<With<A>>(space, way),
                    1 => write::<With<B>>(space, way),
                    2 => write::<Without<B>>(space, way),
                    3 => fork.restore(space).unwrap(),
                    4 => space.restore(fork).unwrap(),
                    _ => {
                        space.entity_at(index).into_iter().for_each(|entity| change(space, entity))
                    }
                }
                space.validate();
            }
            if choice == 4 {
                // For a mark from before a restore, changes are reported by pages of rows, and the two spaces have
                // written their pages in different ways.
                marks.truncate(1);
            }
            #[cfg(feature = "save")]
            assert!(
                saved(&twins[0]) == saved(&twins[1]),
                "seed {seed}, step {step}: the ticks differ"
            );
            marks.push(twins.each_mut().map(Space::mark)[0]);
            for &mark in marks.iter().rev().step_by(3) {
                let [whole, by_row] = twins.each_ref().map(|space| changed(space, mark));
                assert_eq!(whole, by_row, "seed {seed}, step {step}");
            }
        }
        #[cfg(feature = "save")]
        {
            let bytes = saved(&twins[0]);
            let types = Types::new().with::<A>().with::<B>().with::<Tracked>();
            let loaded = spaces_ecs::save::Loader::new(&types).load(&bytes).unwrap().into_spaces();
            for &mark in &marks {
                assert_eq!(changed(&loaded[0], mark), changed(&twins[1], mark), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_restore_from_a_fork_that_has_written_out_its_floor_keeps_the_ticks() {
    #[derive(Component)]
    struct Brittle;
    impl Clone for Brittle {
        fn clone(&self) -> Self {
            panic!("it broke")
        }
    }

    let mut space = Space::new("shop");
    space.spawn_batch((0..300).map(|i| (A(i), Tracked(i))));
    let look = |space: &mut Space, expected: usize| {
        let count =
            move |changed: Query<Entity, Changed<Tracked>>| assert_eq!(changed.count(), expected);
        space.run(count.label("count")).unwrap();
    };
    look(&mut space, 300);
    write::<()>(&mut space, 0);
    let mut fork = space.fork().unwrap();
    // The insert prepares to move the table's rows, and then panics, so they stay.
    let insert = std::panic::AssertUnwindSafe(|| fork.insert_all::<With<A>>(Brittle));
    assert!(std::panic::catch_unwind(insert).is_err());
    space.restore(&fork).unwrap();
    look(&mut space, 300);
    look(&mut space, 0);
}
