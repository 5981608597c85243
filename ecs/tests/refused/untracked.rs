//! A type that is not tracked has no ticks to read or write.

use spaces_ecs::Tick;
use spaces_ecs::prelude::*;

#[derive(Component)]
struct A;

fn main() {
    let mut space = Space::new("");
    let _ = space.query::<Mut<A>>();
    let _ = space.view_filtered::<Entity, Changed<A>>();
    let _ = space.table(0).map(|table| table.changed_since::<A>(Tick::default()).is_some());
    let _ = space.read_removed::<A>("");
    let _ = Schedule::new().with(|_: Removed<A>| ());
    space.despawn_all::<Added<Parent>>();
}
