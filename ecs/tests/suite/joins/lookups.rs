//! Indexed components.

use std::hash::{Hash, Hasher};

use rand::RngExt;
use rand::seq::IndexedMutRandom;
use spaces_ecs::ComponentType;
use spaces_ecs::dynamic::{self, DynamicQuery, Usage};
use spaces_ecs::prelude::*;

use super::web::*;
use crate::common::{Seen, panic_of, take_seen, watching};

fn compare<T: Component + Hash + Eq + Clone>(space: &Space, value: &T) {
    let mut expected = everything(space);
    expected.retain(|&entity| space.get::<T>(entity).is_ok_and(|own| own == value));
    expected.sort();
    assert_eq!(Vec::from_iter(space.lookup().all(value)), expected);
    assert_eq!(space.lookup().get(value), expected.first().copied());
}

#[test]
fn look_ups_agree_with_a_loop_whatever_happens_to_the_space() {
    on_changing_webs(&[(10, 12), (100, 6), (600, 2)], 30, |Web { space, .. }| {
        (0..9).for_each(|number| compare(space, &Id(number)));
        let (ids, mut found) = (Vec::from_iter((0..45).map(Id)), Vec::new());
        space.lookup().get_each(&ids, |entity| found.push(entity));
        assert_eq!(found, Vec::from_iter(ids.iter().map(|id| space.lookup().get(id))));
        (0..3).for_each(|x| compare(space, &Cell(x, 1)));
        compare(space, &Cell::default());
    });
}

/// Many changes to few entities come between two look-ups, so that they are applied in batches.
#[test]
fn look_ups_agree_with_a_loop_after_long_runs_of_changes() {
    for (seed, entities, values) in [(0, 5, 3), (1, 40, 6), (2, 40, 200), (3, 2000, 900)] {
        let Web { mut space, mut dice, .. } = Web::new(seed, 0);
        let mut all = Vec::from_iter(space.spawn_batch((0..entities).map(|_| Id(0))));
        for _ in 0..8 {
            compare(&space, &Id(dice.random_range(0..values)));
            for _ in 0..dice.random_range(1..200) {
                let (entity, id) =
                    (all.choose_mut(&mut dice).unwrap(), Id(dice.random_range(0..values)));
                match dice.random_range(0..6) {
                    0 => _ = space.remove::<Id>(*entity),
                    1 => {
                        space.despawn(*entity).unwrap();
                        *entity = space.spawn(id);
                    }
                    2 => space.insert(*entity, (id, Tally(0))).unwrap(),
                    _ => space.insert(*entity, id).unwrap(),
                }
            }
            space.validate();
        }
    }
}

#[test]
fn a_system_sees_what_the_commands_before_it_did() {
    let renumber = |ids: Lookup<Id>, mut commands: Commands| {
        ids.all(&Id(1)).for_each(|entity| commands.insert(entity, Id(2)));
    };
    let count = |ids: Lookup<Id>, _: Query<&mut Tally>, mut seen: ResMut<Seen>| {
        seen.0.extend([1, 2].map(|id| ids.all(&Id(id)).count() as u32));
    };
    let mut space = watching("server");
    space.spawn_batch((0..900).map(|number| Id(number % 3)));
    Schedule::new().with(renumber).with(count).run([&mut space], 0.1).unwrap();
    assert_eq!(take_seen(&mut space), [0, 600]);
    space.clear();
    assert_eq!(space.lookup().get(&Id(2)), None);
}

#[test]
fn a_value_with_a_handle_is_found_after_that_is_remapped() {
    #[derive(Component, Clone, PartialEq, Eq, Hash)]
    #[component(indexed)]
    struct Twin(Entity);

    let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
    let hero = town.spawn(());
    town.insert(hero, Twin(hero)).unwrap();
    assert_eq!([&town, &cave].map(|space| space.lookup().get(&Twin(hero))), [Some(hero), None]);
    let moved = town.transfer(hero, &mut cave).unwrap();
    assert_eq!(town.lookup().get(&Twin(hero)), None);
    assert_eq!(cave.lookup().get(&Twin(moved)), Some(moved));
    let copy = cave.duplicate().unwrap();
    let counterpart = copy.entity_at(moved.index()).unwrap();
    assert_eq!(copy.lookup().get(&Twin(counterpart)), Some(counterpart));
}

#[test]
fn a_write_by_pointer_is_refused() {
    let (mut space, id) = (Space::default(), ComponentType::of::<Id>());
    let entity = space.spawn(Id(1));
    assert!(dynamic::get_mut(&mut space, entity, id).is_err());
    assert!(DynamicQuery::new("renumber", &[(id, Usage::Write)]).is_err());
}

#[test]
fn values_with_one_hash_are_told_apart() {
    #[derive(Component, PartialEq, Eq)]
    #[component(indexed)]
    struct Alike(u32);

    impl Hash for Alike {
        fn hash<H: Hasher>(&self, _: &mut H) {}
    }

    let (mut space, mut found) = (Space::default(), Vec::new());
    let all = Vec::from_iter(space.spawn_batch((0..20).map(Alike)));
    space.lookup().get_each(&[19, 20, 0].map(Alike), |entity| found.push(entity));
    assert_eq!(found, [Some(all[19]), None, Some(all[0])]);
}

#[test]
fn a_hash_that_panics_stops_the_look_up_and_no_other_operation() {
    #[derive(Component, Clone, PartialEq, Eq)]
    #[component(indexed)]
    struct Fragile(u32);

    impl Hash for Fragile {
        fn hash<H: Hasher>(&self, state: &mut H) {
            assert_ne!(self.0, 13, "unlucky");
            self.0.hash(state);
        }
    }

    let mut space = Space::default();
    let lucky = space.spawn(Fragile(7));
    assert_eq!(space.lookup().get(&Fragile(7)), Some(lucky));
    let unlucky = space.spawn(Fragile(13));
    assert!(panic_of(|| space.lookup().get(&Fragile(7))).contains("unlucky"));
    space.despawn(unlucky).unwrap();
    assert_eq!(space.lookup().get(&Fragile(7)), Some(lucky));
}
