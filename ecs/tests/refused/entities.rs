//! A field that is said to hold entities must be one in which they can be found.

use spaces_ecs::prelude::*;

struct Peg(Entity);

#[derive(Component)]
struct Rack(#[component(entities)] Peg);

fn main() {
    let mut space = Space::new("");
    space.spawn(Rack(Peg(Entity::DANGLING)));
}
