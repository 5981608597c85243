//! Inserting and removing for a whole table, whose allocation moves to the new table with the rows where it can.

use std::sync::Arc;

use spaces_ecs::prelude::*;

use crate::common::{A, B, Tracked, panic_of};

#[derive(Component, Clone, Copy, Debug, PartialEq)]
struct Ballast([u16; 40]);

/// Its column comes first in the table's allocation, so adding it moves every other column.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
#[component(tracked)]
#[repr(align(16))]
struct Front(u8);

#[derive(Component, Clone)]
struct Counted(Arc<()>);

#[derive(Component)]
struct Brittle(u64);

impl Clone for Brittle {
    fn clone(&self) -> Self {
        panic!("it broke")
    }
}

fn filled(rows: u32) -> (Space, Vec<Entity>) {
    let mut space = Space::new("field");
    let row = |i| (A(i), Tracked(i + 1), Ballast([i as u16; 40]));
    let all = space.spawn_batch((0..rows).map(row)).collect();
    (space, all)
}

#[track_caller]
fn assert_intact(space: &Space, all: &[Entity]) {
    space.validate();
    let rows = space.view::<(&A, &Tracked, &Ballast)>();
    for (i, &entity) in (0..).zip(all) {
        assert_eq!(rows.get(entity).unwrap(), (&A(i), &Tracked(i + 1), &Ballast([i as u16; 40])));
    }
}

#[test]
fn values_and_ticks_survive_components_coming_and_going() {
    for rows in [1, 7, 300] {
        let (mut space, all) = filled(rows);
        let before = space.mark();
        space.get_mut::<Tracked>(all[0]).unwrap();
        for round in 0..3 {
            space.insert_all::<()>((Front(round), B(9)));
            assert_intact(&space, &all);
            assert!(space.view::<(&Front, &B)>().iter().all(|row| row == (&Front(round), &B(9))));
            space.remove_all::<(), Front>();
            assert_intact(&space, &all);
            space.remove_all::<(), B>();
            assert_intact(&space, &all);
            let changed = space.view_filtered::<Entity, Changed<Tracked>>().since(before);
            assert!(changed.iter().eq([all[0]]));
        }
    }
}

#[test]
fn a_component_with_a_destructor_is_dropped_once() {
    let ((mut space, all), count) = (filled(5), Arc::new(()));
    for _ in 0..3 {
        space.insert_all::<()>(Counted(count.clone()));
        assert_eq!(Arc::strong_count(&count), 6);
        space.remove_all::<(), Counted>();
        assert_eq!(Arc::strong_count(&count), 1);
        assert_intact(&space, &all);
    }
}

#[test]
fn a_clone_that_panics_leaves_the_rows_where_they_were() {
    let (mut space, all) = filled(20);
    // This leaves the rows in an allocation that has room for a column of `Brittle`.
    space.insert_all::<()>(Front(0));
    space.remove_all::<(), Front>();
    let message = panic_of(|| space.insert_all::<()>(Brittle(1)));
    assert_eq!(message, "it broke");
    assert_intact(&space, &all);
    assert_eq!(space.view::<&Brittle>().count(), 0);
}
