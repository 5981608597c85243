//! `Via` and `Up`.

use std::fmt::Debug;

use rand::RngExt;
use rand::seq::IndexedRandom;
use spaces_ecs::prelude::*;
use spaces_ecs::{AnyOf, QueryData, QueryFilter, ReadOnlyData};

use super::web::*;
use crate::common::{on_threads, panic_of};

/// Checks each way through a query against what a plain function says of each entity.
#[track_caller]
fn compare<D: ReadOnlyData, F: QueryFilter, T: PartialEq + Debug + Send>(
    space: &Space,
    simplify: impl Fn(D::Item<'_>) -> T + Sync,
    expect: impl Fn(Entity) -> Option<T>,
) {
    let query = || space.view_filtered::<(Entity, D), F>();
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

fn compare_joins_along<R: Link>(space: &Space) {
    let has_gold = |entity| space.has::<Gold>(entity);
    let gold_of = |entity| space.get::<Gold>(entity).unwrap().0;
    let is_rare = |entity| space.has::<Rare>(entity);

    compare::<Via<R, (Entity, &Gold), Without<Rare>>, (), _>(
        space,
        |(target, gold)| (target, gold.0),
        |entity| {
            let target = via::<R>(space, entity, |target| has_gold(target) && !is_rare(target))?;
            Some((target, gold_of(target)))
        },
    );
    compare::<Up<R, (Entity, &Gold)>, (), _>(
        space,
        |(found, _)| found,
        |entity| up::<R>(space, entity, has_gold),
    );
}

fn compare_nested_joins(space: &Space) {
    let has_gold = |entity| space.has::<Gold>(entity);
    let is_rare = |entity| space.has::<Rare>(entity);
    let rare_above = |entity| up::<Parent>(space, entity, is_rare);

    compare::<Via<Many, Via<One, Entity, With<Gold>>>, Without<Rare>, _>(
        space,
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
        |(rare, target)| (rare.is_some(), target),
        |entity| {
            let target =
                targets::<One>(space, entity).into_iter().find(|&one| !is_in_play(space, one));
            (is_rare(entity) || target.is_some()).then_some((is_rare(entity), target))
        },
    );
}

#[test]
fn joins_agree_with_plain_loops_on_graphs_that_change() {
    let check = |Web { space, .. }: &mut Web| {
        compare_joins_along::<One>(space);
        compare_joins_along::<Many>(space);
        compare_joins_along::<Parent>(space);
        compare_nested_joins(space);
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

/// Many sources share a few targets in several tables, and some share of those targets matches.
#[test]
fn joins_with_crowded_targets_write_exactly_the_matching_rows() {
    for (seed, share) in [0.03, 0.3, 0.6, 0.95, 1.0].into_iter().enumerate() {
        let Web { mut space, mut dice, .. } = Web::new(seed as u64, 0);
        let ports = Vec::from_iter((0..60).map(|number| {
            let port = space.spawn(Id(number));
            if dice.random_bool(share) {
                space.insert(port, Piece(number)).unwrap();
            }
            if number % 3 == 0 {
                space.insert(port, Tally(0)).unwrap();
            }
            port
        }));
        let ships = Vec::from_iter(space.spawn_batch((0..4000).map(|_| Gold(0))));
        for round in 0..2 {
            // The second round retargets, with reads of the index between some of the batches.
            for (number, &ship) in ships.iter().enumerate().step_by(1 + 6 * round) {
                let port = *ports.choose(&mut dice).unwrap();
                if seed % 2 == 0 || number % 50 != 0 {
                    space.insert(ship, One(port)).unwrap();
                    assert!(number % 100 != 1 || space.sources::<One>(port).any(|one| one == ship));
                }
            }
            let port_of =
                |space: &Space, ship| via::<One>(space, ship, |port| space.has::<Piece>(port));
            let docked = Vec::from_iter(ships.iter().filter_map(|&ship| {
                Some((ship, space.get::<Piece>(port_of(&space, ship)?).unwrap().0))
            }));
            let mark = space.mark();
            let mut paying = space.query::<(&mut Gold, Via<One, &Piece>)>();
            assert_eq!(paying.iter().count(), docked.len());
            paying.for_each(|(gold, piece)| gold.0 = piece.0);
            let paid = space.view_filtered::<(Entity, &Gold), Changed<Gold>>().since(mark);
            assert!(paid.iter().map(|(ship, gold)| (ship, gold.0)).eq(docked));
        }
        space.validate();
    }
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
