//! The numbers of empty tables are reused and their memory is freed, in the same way in every run.

use spaces_ecs::prelude::*;
use spaces_ecs::{ComponentType, Value};

use crate::common::{A, B};

fn flags(count: usize) -> Vec<ComponentType> {
    (0..count).map(|bit| ComponentType::define(&format!("Status{bit}"), &[]).unwrap()).collect()
}

fn crowd(entities: u32) -> Space {
    let mut space = Space::new("crowd");
    space.spawn_batch((0..entities).map(A));
    space.insert_resource(Random::new(1));
    space
}

/// Flips flags of entities that are picked by their place in a query, so that the order of tables counts.
fn flip(space: &mut Space, flags: &[ComponentType], count: usize) {
    let all: Vec<_> = space.view::<Entity>().into_iter().collect();
    for _ in 0..count {
        let random = space.resource_mut::<Random>().unwrap();
        let (entity, flag) =
            (all[random.random_range(0..all.len())], flags[random.random_range(0..flags.len())]);
        match space.has_type(entity, flag) {
            true => space.remove_type(entity, flag).unwrap(),
            false => space.insert_value(entity, flag, &Value::None).unwrap(),
        }
    }
}

fn step(space: &mut Space) {
    Schedule::new().run([space], 0.1).unwrap();
}

#[test]
fn the_number_of_tables_follows_the_entities_and_not_the_history() {
    let (flags, mut stepping, mut still) = (flags(14), crowd(100), crowd(100));
    for _ in 0..600 {
        flip(&mut stepping, &flags, 10);
        step(&mut stepping);
        flip(&mut still, &flags, 10);
    }
    assert!(stepping.tables().len() <= 150, "{}", stepping.tables().len());
    assert_eq!(still.tables().len(), 1024);
    [stepping, still].iter().for_each(Space::validate);
}

#[test]
fn a_replay_retires_the_same_tables_whatever_else_was_done_between_its_steps() {
    let flags = flags(10);
    let play = |between: &dyn Fn(&mut Space, usize)| {
        let mut space = crowd(80);
        for number in 0..150 {
            flip(&mut space, &flags, 8);
            between(&mut space, number);
            step(&mut space);
        }
        let places = space
            .view::<Entity>()
            .into_iter()
            .map(|entity| (entity.index(), space.locate(entity).unwrap()));
        (places.collect::<Vec<_>>(), space.checksum().unwrap())
    };
    let unbroken = play(&|_, _| ());
    assert_eq!(play(&|space, number| (0..number % 7).for_each(|_| _ = space.mark())), unbroken);
    assert_eq!(play(&|space, _| space.shrink_to_fit()), unbroken);
    let roll_back = |space: &mut Space, number: usize| {
        let fork = space.fork().unwrap();
        for _ in 0..number % 6 {
            flip(space, &flags, 20);
            step(space);
        }
        space.restore(&fork).unwrap();
    };
    assert_eq!(play(&roll_back), unbroken);

    #[cfg(feature = "save")]
    {
        let mut types = Types::new().with::<A>();
        flags.iter().for_each(|&flag| types.insert(flag).unwrap());
        let reload = |space: &mut Space, _| {
            let mut bytes = Vec::new();
            spaces_ecs::save::write(&mut bytes, &*space).unwrap();
            *space =
                spaces_ecs::save::Loader::new(&types).load(&bytes).unwrap().into_space().unwrap();
        };
        assert_eq!(play(&reload), unbroken);
    }
}

#[test]
fn a_table_that_refills_every_step_stays_while_others_are_replaced() {
    let (flags, mut space) = (flags(10), crowd(40));
    let (mut home, start) = (None, space.mark());
    for _ in 0..200 {
        let spark = space.spawn(B(0));
        let (table, _) = space.locate(spark).unwrap();
        assert_eq!(*home.get_or_insert(table), table);
        space.despawn(spark).unwrap();
        flip(&mut space, &flags, 4);
        step(&mut space);
    }
    let is_replaced = |position| space.table(position).unwrap().replaced_since(start);
    assert!(!is_replaced(home.unwrap()) && (0..space.tables().len()).any(is_replaced));
}

#[test]
fn a_mirror_learns_of_every_position_that_means_another_table() {
    let (flags, mut space) = (flags(10), crowd(40));
    let layout =
        |space: &Space| Vec::from_iter(space.tables().map(|table| Vec::from_iter(table.types())));
    for _ in 0..100 {
        let (before, mark) = (layout(&space), space.mark());
        flip(&mut space, &flags, 4);
        step(&mut space);
        assert!(space.tables().len() >= before.len());
        for (position, (old, new)) in before.iter().zip(layout(&space)).enumerate() {
            assert!(*old == new || space.table(position).unwrap().replaced_since(mark));
        }
    }
}
