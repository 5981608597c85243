//! `Via` and `Up`.

use std::collections::BTreeSet;
use std::fmt::Debug;

use spaces_ecs::prelude::*;
use spaces_ecs::{AnyOf, QueryData, QueryFilter, ReadOnlyData, Tick};

use super::web::*;
use crate::common::{Seen, on_threads, panic_of, take_seen, watching};

fn is_in_play(space: &Space, entity: Entity) -> bool {
    !space.has::<Disabled>(entity)
}

/// The lowest target that is in play and passes a test.
fn via<R: Link>(space: &Space, source: Entity, test: impl Fn(Entity) -> bool) -> Option<Entity> {
    targets::<R>(space, source)
        .into_iter()
        .find(|&target| is_in_play(space, target) && test(target))
}

/// The nearest entity along `R` that is in play and passes a test, and whether a shortest way there starts from, or goes
/// through, one of the `relinked`.
fn up<R: Link>(
    space: &Space,
    source: Entity,
    relinked: &BTreeSet<Entity>,
    test: impl Fn(Entity) -> bool,
) -> Option<(Entity, bool)> {
    let (mut level, mut seen) = (BTreeSet::from([(source, false)]), BTreeSet::new());
    while !level.is_empty() {
        let mut next = BTreeSet::new();
        for &(entity, is_new) in &level {
            let fresh =
                targets::<R>(space, entity).into_iter().filter(|target| !seen.contains(target));
            next.extend(fresh.map(|target| (target, is_new || relinked.contains(&entity))));
        }
        if let Some(&(found, _)) = next.iter().find(|way| is_in_play(space, way.0) && test(way.0)) {
            return Some((found, next.contains(&(found, true))));
        }
        seen.extend(next.iter().map(|&(entity, _)| entity));
        level = next;
    }
    None
}

/// Checks each way through a query against what a plain function says of each entity.
#[track_caller]
fn compare<D: ReadOnlyData, F: QueryFilter, T: PartialEq + Debug + Send>(
    space: &Space,
    mark: Tick,
    simplify: impl Fn(D::Item<'_>) -> T + Sync,
    expect: impl Fn(Entity) -> Option<T>,
) {
    let query = || space.view_filtered::<(Entity, D), F>().since(mark);
    let in_play = everything(space).into_iter().filter(|&entity| is_in_play(space, entity));
    let expected = Vec::from_iter(in_play.filter_map(|entity| Some((entity, expect(entity)?))));

    let mut found = Vec::new();
    query().for_each(|(entity, item)| found.push((entity, simplify(item))));
    assert_eq!(found, expected);
    let found = Vec::from_iter(query().into_iter().map(|(entity, item)| (entity, simplify(item))));
    assert_eq!(found, expected);
    let add = |found: &mut Vec<_>, (entity, item): (Entity, D::Item<'_>)| {
        found.push((entity, simplify(item)))
    };
    assert_eq!(query().par_fold(Vec::new, add, |a, b| a.into_iter().chain(b).collect()), expected);
    assert_eq!(query().count(), expected.len());
    for entity in everything(space).into_iter().step_by(7) {
        let is_listed = expected.iter().any(|(listed, _)| *listed == entity);
        assert_eq!(query().contains(entity), is_listed);
    }
}

fn changed<T: Component>(space: &Space, mark: Tick) -> BTreeSet<Entity> {
    let in_play = space.view_filtered::<Entity, Changed<T>>().since(mark);
    let disabled = space.view_filtered::<Entity, (Changed<T>, With<Disabled>)>().since(mark);
    in_play.into_iter().chain(disabled).collect()
}

fn compare_joins_along<R: Link>(space: &Space, mark: Tick) {
    let has_gold = |entity| space.has::<Gold>(entity);
    let gold_of = |entity| space.get::<Gold>(entity).unwrap().0;
    let is_rare = |entity| space.has::<Rare>(entity);
    let (relinked, richer) = (changed::<R>(space, mark), changed::<Gold>(space, mark));

    compare::<Via<R, (Entity, &Gold), Without<Rare>>, (), _>(
        space,
        mark,
        |(target, gold)| (target, gold.0),
        |entity| {
            let target = via::<R>(space, entity, |target| has_gold(target) && !is_rare(target))?;
            Some((target, gold_of(target)))
        },
    );
    compare::<Up<R, (Entity, Ref<Gold>)>, (), _>(
        space,
        mark,
        |(found, gold)| (found, gold.is_changed()),
        |entity| {
            let (found, is_new) = up::<R>(space, entity, &relinked, has_gold)?;
            Some((found, is_new || richer.contains(&found)))
        },
    );
    compare::<Entity, Via<R, Changed<Gold>>, _>(space, mark, drop, |entity| {
        let is_new = |target| richer.contains(&target) || relinked.contains(&entity);
        via::<R>(space, entity, |target| has_gold(target) && is_new(target)).map(drop)
    });
    compare::<Entity, Up<R, Changed<Gold>>, _>(space, mark, drop, |entity| {
        let (found, is_new) = up::<R>(space, entity, &relinked, has_gold)?;
        (is_new || richer.contains(&found)).then_some(())
    });
}

fn compare_nested_joins(space: &Space, mark: Tick) {
    let has_gold = |entity| space.has::<Gold>(entity);
    let is_rare = |entity| space.has::<Rare>(entity);
    let none = &BTreeSet::new();
    let rare_above = |entity| Some(up::<Parent>(space, entity, none, is_rare)?.0);

    compare::<Via<Many, Via<One, Entity, With<Gold>>>, Without<Rare>, _>(
        space,
        mark,
        |found| found,
        |entity| {
            let beyond = |middle| via::<One>(space, middle, has_gold);
            let found = beyond(via::<Many>(space, entity, |middle| beyond(middle).is_some())?);
            if is_rare(entity) { None } else { found }
        },
    );
    type Either = Or<(With<Gold>, Via<One, Up<Parent, With<Rare>>>)>;
    compare::<Option<Via<Parent, &Gold>>, Either, _>(
        space,
        mark,
        |gold| gold.cloned(),
        |entity| {
            let passes = has_gold(entity)
                || via::<One>(space, entity, |target| rare_above(target).is_some()).is_some();
            let parent = via::<Parent>(space, entity, has_gold);
            passes.then(|| parent.map(|parent| space.get::<Gold>(parent).unwrap().clone()))
        },
    );
    compare::<AnyOf<(&Rare, Via<One, Entity, With<Disabled>>)>, (), _>(
        space,
        mark,
        |(rare, target)| (rare.is_some(), target),
        |entity| {
            let target =
                targets::<One>(space, entity).into_iter().find(|&one| !is_in_play(space, one));
            (is_rare(entity) || target.is_some()).then_some((is_rare(entity), target))
        },
    );
    let (relinked, richer) = (changed::<One>(space, mark), changed::<Gold>(space, mark));
    compare::<Entity, Via<One, Via<One, Changed<Gold>>>, _>(space, mark, drop, |entity| {
        let middle = via::<One>(space, entity, |_| true)?;
        let found = via::<One>(space, middle, has_gold)?;
        let is_new = relinked.contains(&entity) || relinked.contains(&middle);
        (is_new || richer.contains(&found)).then_some(())
    });
}

#[test]
fn joins_agree_with_plain_loops_on_graphs_that_change() {
    let check = |Web { space, .. }: &mut Web, mark| {
        compare_joins_along::<One>(space, mark);
        compare_joins_along::<Many>(space, mark);
        compare_joins_along::<Parent>(space, mark);
        compare_nested_joins(space, mark);
    };
    on_changing_webs(&[(12, 10), (100, 4)], 8, check);
    on_changing_webs(&[(1000, 4)], 2, check);
}

#[derive(QueryData)]
struct Collector<'a> {
    tally: &'a mut Tally,
    #[query(Via<One, &'a Gold>)]
    gold: &'a Gold,
}

#[test]
fn systems_with_joins_give_one_result_at_any_thread_count() {
    let play = |threads| {
        let schedule = Schedule::new()
            .with(|mut all: Query<Collector>| all.par_for_each(|one| one.tally.0 += one.gold.0))
            .with(|mut all: Query<&mut Gold>| all.par_for_each(|gold| gold.0 += 1))
            .with(|mut all: Query<&mut Tally, Up<Many, Changed<Gold>>>| {
                all.par_for_each(|tally| tally.0 ^= 1);
            });
        let mut web = Web::new(1, 1000);
        for _ in 0..4 {
            web.change(4);
            on_threads(threads, || schedule.run([&mut web.space], 0.1).unwrap());
        }
        assert!(web.space.view::<&Tally>().iter().any(|tally| tally.0 > 1));
        web.space.checksum().unwrap()
    };
    assert_eq!(play(1), play(4));
}

#[test]
fn a_system_sees_each_change_beyond_a_hop_once() {
    let look = |ships: Query<&Tally, Via<One, Changed<Gold>>>, mut seen: ResMut<Seen>| {
        seen.0.extend(ships.iter().map(|ship| ship.0));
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
}

#[test]
fn a_write_to_what_a_join_reads_is_refused_unless_the_two_sides_are_apart() {
    type Copying<'a, F> = (&'a mut Gold, Via<One, &'a Gold, F>);
    let mut space = Space::default();
    let bank = space.spawn((Gold(5), Rare(0)));
    let client = space.spawn((Gold(0), One(bank)));
    let refusal = panic_of(|| space.query::<Copying<()>>().count());
    assert!(refusal.contains("Gold and reads it through a join"), "{refusal}");
    panic_of(|| space.query_filtered::<&mut Gold, Up<Parent, Changed<Gold>>>().count());
    panic_of(|| space.query::<(&mut Gold, Option<Via<One, Via<One, &Gold>>>)>().count());

    // The filter of the sources says nothing of their targets.
    type Writer<'s> = Query<'s, &'static mut Gold, With<Rare>>;
    let system = |_: Writer, _: Query<Via<One, &Gold>, Without<Rare>>| ();
    assert!(panic_of(|| Schedule::new().with(system)).contains("Gold twice"));
    _ = Schedule::new().with(|_: Writer, _: Query<Via<One, &Gold, Without<Rare>>>| ());

    let mut clients = space.query_filtered::<Copying<With<Rare>>, Without<Rare>>();
    clients.for_each(|(own, bank)| own.0 = bank.0);
    assert_eq!(space.get::<Gold>(client).unwrap().0, 5);
}

#[test]
fn joins_choose_the_rows_of_slices_and_of_bulk_operations() {
    let mut space = Space::default();
    let ports = [space.spawn(Gold(0)), space.spawn(())];
    space.spawn_batch((0..10).map(|number| (Tally(number), One(ports[number as usize % 2]))));
    let mut tallies = Vec::new();
    let mut docked = space.view_filtered::<&Tally, Via<One, With<Gold>>>();
    docked.for_each_slice(|slice| tallies.extend(slice.iter().map(|tally| tally.0)));
    assert_eq!(tallies, [0, 2, 4, 6, 8]);
    assert_eq!(space.despawn_all::<Via<One, Without<Gold>>>(), 5);
}

/// With a climb from each entity to the end, this would take billions of steps.
#[test]
fn a_long_chain_and_a_long_ring_are_followed_in_one_pass() {
    let mut space = Space::default();
    let all = Vec::from_iter(space.spawn_batch(std::iter::repeat_n((), 40_000)));
    for (number, &entity) in all.iter().enumerate() {
        space.insert(entity, One(all[(number + 7919) % all.len()])).unwrap();
    }
    assert_eq!(space.view_filtered::<Entity, Up<One, With<Rare>>>().count(), 0);
    space.insert(all[0], Rare(1)).unwrap();
    assert_eq!(space.view::<Up<One, &Rare>>().count(), all.len());
}
