//! A sparse component is not in one piece, so it has no slices.

use spaces_ecs::prelude::*;

#[derive(Component)]
struct A;

#[derive(Component)]
#[component(sparse)]
struct Rare(u8);

fn main() {
    let mut space = Space::new("");
    space.query::<&mut Rare>().for_each_slice(|_| ());
    space.query::<(&A, Option<&Rare>)>().for_each_slice(|_| ());
    let _ = space.table(0).map(|table| table.column::<Rare>());
}
