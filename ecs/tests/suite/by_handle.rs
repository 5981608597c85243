//! A lookup by handle agrees with iteration, in spaces of any size and after any operation that moves columns.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{Error, GetError};

use crate::common::{A, B, Tracked};

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
struct Marker<const N: usize>;

fn toggle<const N: usize>(space: &mut Space, entity: Entity) {
    if space.remove::<Marker<N>>(entity).is_err() {
        _ = space.insert(entity, Marker::<N>);
    }
}

/// Eleven markers make more tables than a space lists in its directory of columns.
const TOGGLES: [fn(&mut Space, Entity); 11] = [
    toggle::<0>,
    toggle::<1>,
    toggle::<2>,
    toggle::<3>,
    toggle::<4>,
    toggle::<5>,
    toggle::<6>,
    toggle::<7>,
    toggle::<8>,
    toggle::<9>,
    toggle::<10>,
];

/// Checks each kind of lookup against what a loop over the same query gives.
fn check(space: &mut Space, handles: &[Entity]) {
    space.validate();
    type Data<'a> = (Entity, &'a A, Option<&'a Tracked>);
    let view = space.view_filtered::<Data, Without<B>>();
    let expected = HashMap::<_, _>::from_iter(view.iter().map(|row| (row.0, row)));
    let enabled = HashMap::<_, _>::from_iter(space.view::<(Entity, Option<&B>)>());
    let with_disabled = space.view::<(Entity, &A, Has<Disabled>)>();
    let all_of_a =
        HashMap::<_, _>::from_iter(with_disabled.iter().map(|(entity, a, _)| (entity, a)));
    for &entity in handles {
        match view.get(entity) {
            Ok(row) => assert_eq!(Some(&row), expected.get(&entity)),
            Err(GetError::Mismatch { .. }) => {
                assert!(space.contains(entity) && !expected.contains_key(&entity))
            }
            Err(GetError::Dead { .. } | GetError::WrongSpace { .. }) => {
                assert!(!space.contains(entity))
            }
            Err(other) => panic!("{other}"),
        }
        assert_eq!(view.contains(entity), expected.contains_key(&entity));
        assert_eq!(space.view::<Option<&B>>().get(entity).ok(), enabled.get(&entity).copied());
        assert_eq!(with_disabled.get(entity).ok().map(|row| row.1), all_of_a.get(&entity).copied());
        assert_eq!(space.get::<A>(entity).ok(), all_of_a.get(&entity).copied());
    }

    let before = space.mark();
    let mut query = space.query::<&mut Tracked>();
    let mut written = Vec::from_iter(handles.iter().copied().step_by(7));
    written.retain(|&entity| query.get_mut(entity).map(|value| value.0 += 1).is_ok());
    let mut changed =
        Vec::from_iter(space.view_filtered::<Entity, Changed<Tracked>>().since(before));
    written.sort();
    written.dedup();
    changed.sort();
    assert_eq!(changed, written);
}

#[test]
fn lookups_follow_the_columns_wherever_they_move() {
    for seed in 0..12 {
        let random = &mut Random::new(seed);
        let (mut space, mut elsewhere) = (Space::new("here"), Space::new("elsewhere"));
        let mut handles = vec![Entity::DANGLING, elsewhere.spawn(A(0))];
        let mut snapshot = space.snapshot().unwrap();
        for _ in 0..40 {
            let count = random.random_range(1..150);
            let some =
                Vec::from_iter((0..count).map(|_| handles[random.random_range(0..handles.len())]));
            let some = some.into_iter();
            match random.random_range(0..16) {
                0 | 1 => handles.extend(space.spawn_batch((0..count).map(A))),
                2 | 3 => handles
                    .extend((0..count).map(|number| space.spawn((A(number), Tracked(number))))),
                4 => some.for_each(|entity| _ = space.insert(entity, B(entity.index()))),
                5 => some.for_each(|entity| _ = space.remove::<A>(entity)),
                6 => some.for_each(|entity| _ = space.despawn(entity)),
                7 => some.for_each(|entity| _ = space.insert(entity, Disabled)),
                8 => some.for_each(|entity| TOGGLES[random.random_range(0..5)](&mut space, entity)),
                9 => _ = space.insert_all::<Without<B>>(B(count)),
                10 => _ = space.remove_all::<With<B>, B>(),
                11 => _ = space.remove_all::<With<Disabled>, Disabled>(),
                12 => snapshot = space.snapshot().unwrap(),
                13 => space.restore(&snapshot).unwrap(),
                14 => {
                    // Empty tables give back their memory, and their numbers go to other archetypes.
                    (0..130).for_each(|_| _ = Schedule::new().run([&mut space], 0.1).unwrap());
                    space.shrink_to_fit();
                }
                _ => {
                    for entity in some {
                        if let Ok(away) = space.transfer(entity, &mut elsewhere) {
                            handles.push(elsewhere.transfer(away, &mut space).unwrap());
                        }
                    }
                }
            }
            check(&mut space, &handles);
        }
        check(&mut space.fork().unwrap(), &handles);
    }
}

#[test]
fn lookups_work_before_and_after_a_space_has_very_many_tables() {
    let mut space = Space::new("zoo");
    let handles =
        Vec::from_iter(space.spawn_batch((0..1200).map(|number| (A(number), Tracked(0)))));
    let one_table = space.snapshot().unwrap();
    for (markers, &entity) in handles.iter().enumerate() {
        let worn = (0..TOGGLES.len()).filter(|marker| markers >> marker & 1 != 0);
        worn.for_each(|marker| TOGGLES[marker](&mut space, entity));
        if markers % 250 == 0 {
            check(&mut space, &handles);
        }
    }
    assert!(space.tables().len() > 1024);
    check(&mut space, &handles);
    space.restore(&one_table).unwrap();
    check(&mut space, &handles);
}

#[test]
fn a_systems_failed_lookup_is_reported_with_the_entitys_path() {
    let mut space = Space::new("cave");
    let bat = space.spawn(B(0));
    space.set_name(bat, "bat").unwrap();
    let as_it_is = move |all: Query<&A>| all.get(bat).map(drop);
    let converted = move |all: Query<&A>| all.get(bat).map(drop).map_err(Error::from);
    let report = Schedule::new().with(as_it_is).with(converted).run([&mut space], 0.1).unwrap();
    assert_eq!(report.problems().len(), 2);
    for problem in report.problems() {
        assert!(matches!(problem.error(), Error::Mismatch { .. }));
        assert!(problem.error().to_string().starts_with("/bat ("), "{}", problem.error());
    }
}
