//! A hook runs in the middle of an operation, so it cannot change the structure.

use spaces_ecs::prelude::*;

#[derive(Component)]
struct A(u32);

fn main() {
    Space::new("").on_add::<A>(|hook| hook.clear());
}
