//! Change filters through joins, against a record of what each entity's join gave at the last look.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use rand::seq::IndexedRandom;
use spaces_ecs::prelude::*;
use spaces_ecs::{QueryFilter, Tick};

use super::web::*;
use crate::common::{Seen, panic_of, take_seen, watching};

/// The entity that a join leads to from a source, found by plain loops.
type Oracle = fn(&Space, Entity) -> Option<Entity>;

/// For each enabled entity, by index: the index of the entity that its join leads to, and that entity's gold.
type Sights = BTreeMap<u32, Option<(u32, u32)>>;

fn sights(space: &Space, oracle: Oracle) -> Sights {
    let sight = |found: Entity| (found.index(), space.get::<Gold>(found).unwrap().0);
    let in_play = everything(space).into_iter().filter(|&entity| is_in_play(space, entity));
    in_play.map(|entity| (entity.index(), oracle(space, entity).map(sight))).collect()
}

/// The entities whose joins give something that they did not give before.
fn news(before: &Sights, now: &Sights) -> BTreeSet<u32> {
    let is_new = |index, sight: &Option<_>| before.get(index).is_some_and(|old| old != sight);
    let changed = now.iter().filter(|&(index, sight)| sight.is_some() && is_new(index, sight));
    changed.map(|(&index, _)| index).collect()
}

/// What a filter passes since a mark. A loop, which may start from the targets, must agree with asking for each entity.
fn passing<F: QueryFilter>(space: &Space, mark: Tick) -> BTreeSet<u32> {
    let (mut query, mut found) = (space.view_filtered::<Entity, F>().since(mark), Vec::new());
    query.for_each(|entity| found.push(entity));
    assert!(
        everything(space).into_iter().filter(|&entity| query.contains(entity)).eq(found.clone())
    );
    found.into_iter().map(Entity::index).collect()
}

/// Makes an entity begin or cease to match some join, or disables or enables it.
fn toggle_something(Web { space, dice, .. }: &mut Web) {
    fn toggle<T: Component + Default>(space: &mut Space, removes: bool, choice: usize) {
        let mut able = everything(space);
        able.retain(|&entity| space.has::<T>(entity) == removes);
        let Some(&entity) = able.get(choice % able.len().max(1)) else { return };
        if removes {
            assert!(space.remove_present::<T>(entity).unwrap());
        } else {
            space.insert(entity, T::default()).unwrap();
        }
    }
    let toggles = [toggle::<Gold>, toggle::<Rare>, toggle::<Disabled>, toggle::<Disabled>];
    toggles.choose(dice).unwrap()(space, dice.random_bool(0.5), dice.random_range(0..1000));
}

/// Runs the schedule, and returns the indices that its system has reported.
fn look(schedule: &Schedule, space: &mut Space) -> BTreeSet<u32> {
    schedule.run([&mut *space], 0.1).unwrap();
    take_seen(space).into_iter().collect()
}

/// Checks that a filter misses no change to what its join gives, and returns how many changes there were.
fn misses_nothing<F: QueryFilter + 'static>(oracle: Oracle) -> usize {
    let report = |changed: Query<Entity, F>, mut seen: ResMut<Seen>| {
        seen.0.extend(changed.iter().map(Entity::index));
    };
    let (schedule, mut count) = (Schedule::new().with(report), 0);
    for (seed, size, rounds) in (0..9).map(|seed| (seed, 14, 25)).chain([(1, 600, 3), (3, 300, 3)])
    {
        let mut web = Web::new(seed, size);
        web.space.insert_resource(Seen::default());
        look(&schedule, &mut web.space);
        // A disabled entity keeps its entry in `seen`, since the system must catch up with it.
        let mut seen = sights(&web.space, oracle);
        for _ in 0..rounds {
            let (before, mark) = (sights(&web.space, oracle), web.space.mark());
            for _ in 0..2 {
                toggle_something(&mut web);
                web.change_one();
            }
            let (now, space) = (sights(&web.space, oracle), &mut web.space);
            assert!(passing::<F>(space, mark).is_superset(&news(&before, &now)), "seed {seed}");

            let mut copies = vec![space.fork().unwrap()];
            #[cfg(feature = "save")]
            copies.push(crate::common::saved_and_loaded(space, &types().with::<Seen>()));
            let checksum = space.checksum().unwrap();
            let (reported, expected) = (look(&schedule, space), news(&seen, &now));
            assert!(reported.is_superset(&expected), "seed {seed}: {reported:?}, {expected:?}");
            for copy in &mut copies {
                assert_eq!(copy.checksum().unwrap(), checksum);
                assert_eq!(look(&schedule, copy), reported, "seed {seed}");
            }
            assert_eq!(look(&schedule, space), BTreeSet::new());
            count += expected.len();
            seen.extend(now);
        }

        // Marks outlast restores and loads.
        web.space.remove_resource::<Seen>();
        for _ in 0..rounds / 2 {
            let (before, mark) = (sights(&web.space, oracle), web.space.mark());
            web.change(8);
            let expected = news(&before, &sights(&web.space, oracle));
            assert!(passing::<F>(&web.space, mark).is_superset(&expected), "seed {seed}");
        }
    }
    count
}

fn nearest_gold<R: Link>(space: &Space, source: Entity) -> Option<Entity> {
    up::<R>(space, source, |entity| space.has::<Gold>(entity) && !space.has::<Rare>(entity))
}

fn gold_of_target<R: Link>(space: &Space, source: Entity) -> Option<Entity> {
    via::<R>(space, source, |entity| space.has::<Gold>(entity))
}

#[test]
fn up_misses_no_change_of_the_nearest_match() {
    type Nearest<R> = Up<R, Changed<Gold>, Without<Rare>>;
    assert!(misses_nothing::<Nearest<Parent>>(nearest_gold::<Parent>) > 50);
    assert!(misses_nothing::<Nearest<Many>>(nearest_gold::<Many>) > 50);
}

#[test]
fn up_misses_no_change_in_a_join_among_its_conditions() {
    type Guarded = Up<One, Changed<Gold>, Up<Parent, With<Rare>>>;
    let oracle: Oracle = |space, source| {
        let is_guarded = |entity| up::<Parent>(space, entity, |above| space.has::<Rare>(above));
        up::<One>(space, source, |entity| space.has::<Gold>(entity) && is_guarded(entity).is_some())
    };
    assert!(misses_nothing::<Guarded>(oracle) > 50);
}

#[test]
fn via_misses_no_change_of_its_target() {
    assert!(misses_nothing::<Via<Many, Changed<Gold>>>(gold_of_target::<Many>) > 50);
    let oracle: Oracle =
        |space, source| gold_of_target::<One>(space, via::<Parent>(space, source, |_| true)?);
    assert!(misses_nothing::<Via<Parent, Via<One, Changed<Gold>>>>(oracle) > 50);
}

#[test]
fn a_join_reports_nothing_that_cannot_have_changed_it() {
    for seed in 0..8 {
        let Web { mut space, mut dice, .. } = Web::new(seed, 300);
        let all = everything(&space);
        for round in 0..4 {
            let oracles: [Oracle; 2] = [nearest_gold::<Parent>, gold_of_target::<One>];
            let (before, mark) = (oracles.map(|oracle| sights(&space, oracle)), space.mark());
            for &entity in all.sample(&mut dice, 12) {
                if space.has::<Gold>(entity) {
                    space.insert(entity, Gold(100 + round)).unwrap();
                } else if !space.remove_present::<(Rare, Id)>(entity).unwrap() {
                    space.insert(entity, (Rare(0), Id(0))).unwrap();
                }
            }
            let expected = [0, 1].map(|join| news(&before[join], &sights(&space, oracles[join])));
            assert_eq!(
                passing::<Up<Parent, Changed<Gold>, Without<Rare>>>(&space, mark),
                expected[0]
            );
            assert_eq!(passing::<Via<One, Changed<Gold>>>(&space, mark), expected[1]);
        }
    }
}

#[test]
fn a_system_sees_each_change_beyond_a_hop_once() {
    let look = |ships: Query<&Tally, Via<One, Changed<Gold>>>, mut seen: ResMut<Seen>| {
        seen.0.extend(ships.iter().map(|ship| ship.0).collect::<BTreeSet<_>>());
    };
    let (schedule, mut space) = (Schedule::new().with(look), watching("sea"));
    let ports = [0, 1].map(|_| space.spawn(Gold(0)));
    let ships =
        [0, 1, 2].map(|number| space.spawn((Tally(number), One(ports[number as usize % 2]))));
    let mut after = |change: &dyn Fn(&mut Space)| {
        change(&mut space);
        schedule.run([&mut space], 0.1).unwrap();
        take_seen(&mut space)
    };
    assert_eq!(after(&|_| ()), [0, 1, 2]);
    assert_eq!(after(&|_| ()), [0; 0]);
    assert_eq!(after(&|space| space.get_mut::<Gold>(ports[0]).unwrap().0 = 1), [0, 2]);
    assert_eq!(after(&|space| space.insert(ships[1], One(ports[0])).unwrap()), [1]);
    assert_eq!(after(&|space| space.insert(ports[0], (Gold(2), Disabled)).unwrap()), [0; 0]);
    assert_eq!(after(&|space| _ = space.remove::<Disabled>(ports[0])), [0, 1, 2]);
    assert_eq!(after(&|_| ()), [0; 0]);

    // A ship's change filter reports what happened while the ship was disabled, and only if something did.
    assert_eq!(after(&|space| space.insert(ships[0], Disabled).unwrap()), [0; 0]);
    assert_eq!(after(&|space| space.get_mut::<Gold>(ports[0]).unwrap().0 = 3), [1, 2]);
    assert_eq!(after(&|space| space.insert(ships[1], Disabled).unwrap()), [0; 0]);
    assert_eq!(after(&|space| _ = space.remove_all::<With<Disabled>, Disabled>()), [0]);
    assert_eq!(after(&|_| ()), [0; 0]);
}

#[test]
fn every_way_to_remove_a_component_reroutes_the_descendants() {
    let removals: [fn(&mut Space, Entity); 4] = [
        |space, panel| _ = space.remove::<Gold>(panel),
        |space, panel| _ = space.remove_present::<(Gold, Rare)>(panel),
        |space, panel| _ = space.remove_type(panel, spaces_ecs::ComponentType::of::<Gold>()),
        |space, _| _ = space.remove_all::<With<Tally>, Gold>(),
    ];
    for remove in removals {
        let mut space = Space::default();
        let (window, panel) = (space.spawn(Gold(1)), space.spawn((Gold(2), Tally(0))));
        let button = space.spawn(());
        space.set_parent(panel, window).unwrap();
        space.set_parent(button, panel).unwrap();
        let mark = space.mark();
        remove(&mut space, panel);
        let themes = space.view::<Up<Parent, Ref<Gold>>>().since(mark);
        let theme = |entity| themes.get(entity).map(|gold| (gold.0, gold.is_changed())).unwrap();
        assert_eq!([theme(button), theme(panel)], [(1, true), (1, false)]);
    }
}

#[test]
fn up_refuses_to_look_for_changes_past_a_component_that_is_not_tracked() {
    type Untracked = Up<Parent, Changed<Gold>, Without<Tally>>;
    let refusal = panic_of(|| Space::default().view_filtered::<Entity, Untracked>().count());
    assert!(refusal.contains("Tally: mark that type #[component(tracked)]"), "{refusal}");
}
