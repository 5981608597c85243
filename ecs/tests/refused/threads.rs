//! Whatever a space or a schedule holds goes to other threads.

use std::cell::Cell;
use std::rc::Rc;

use spaces_ecs::prelude::*;

#[derive(Component)]
struct Counted(Rc<u32>);

#[derive(Component)]
struct Celled(Cell<u32>);

fn main() {
    let counted = Rc::new(0);
    CommandBuffer::new().emit(Entity::DANGLING, counted.clone());
    let _ = Schedule::new().share(Cell::new(0));
    Space::new("").query::<Entity>().par_for_each(|_| drop(counted.clone()));
}
