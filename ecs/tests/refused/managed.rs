//! Only the space writes parents, children and names.

use spaces_ecs::AnyComponent;
use spaces_ecs::prelude::*;

fn main() {
    let mut space = Space::new("");
    let _ = space.query::<&mut Parent>();
    let _ = space.remove::<Children>(Entity::DANGLING);
    let _ = space.get::<Name>(Entity::DANGLING).cloned().map(AnyComponent::new);
    space.on_add::<Parent>(|_| ());
}
