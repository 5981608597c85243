//! A shared space gives nothing to write to.

use spaces_ecs::prelude::*;

#[derive(Component)]
struct A(u32);

fn main() {
    let space = Space::new("");
    let _ = space.view::<Option<&mut A>>();
}
