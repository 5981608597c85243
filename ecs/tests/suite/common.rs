//! What several groups of tests use.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;

#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct A(pub u32);

#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct B(pub u32);

#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked)]
pub struct Tracked(pub u32);

#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Follows(pub Entity);

/// A resource for systems and hooks to write what they saw.
#[derive(Component, Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen(pub Vec<u32>);

pub fn watching(name: &str) -> Space {
    let mut space = Space::new(name);
    space.insert_resource(Seen::default());
    space
}

pub fn take_seen(space: &mut Space) -> Vec<u32> {
    std::mem::take(&mut space.resource_mut::<Seen>().unwrap().0)
}

/// Runs some frames, and returns their problems as text.
pub fn play(schedule: &Schedule, space: &mut Space, frames: u32, seconds: f32) -> Vec<String> {
    let mut problems = Vec::new();
    for _ in 0..frames {
        let report = schedule.run([&mut *space], seconds).unwrap();
        problems.extend(report.problems().iter().map(|problem| problem.error().to_string()));
    }
    problems
}

/// A system that runs another schedule at a fixed rate by hand.
pub fn by_hand(inner: Schedule, period: f32) -> spaces_ecs::System {
    let run = move |space: &mut Space| {
        for _ in 0..space.time().fixed_steps(period) {
            inner.run_inside(space, period);
        }
    };
    run.label("by hand")
}

/// What comes of saving a space and loading it.
#[cfg(feature = "save")]
pub fn saved_and_loaded(space: &Space, types: &Types) -> Space {
    let mut bytes = Vec::new();
    spaces_ecs::save::write(&mut bytes, space).unwrap();
    spaces_ecs::save::Loader::new(types).load(&bytes).unwrap().into_space().unwrap()
}

pub fn named(space: &mut Space, name: &str, parent: Option<Entity>) -> Entity {
    let entity = space.spawn(());
    parent.into_iter().for_each(|parent| space.set_parent(entity, parent).unwrap());
    space.set_name(entity, name).unwrap();
    entity
}

/// Whether two spaces have the same entities with the same values, in whatever order of tables and rows.
pub fn have_same_values(space: &Space, other: &Space) -> bool {
    let difference = space.first_difference(other).unwrap();
    difference
        .is_none_or(|difference| difference.subject.is_none() && difference.component.is_none())
}

pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// The message of the panic that `work` must end in.
pub fn panic_of<R>(work: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(work)).err().expect("it did not panic");
    payload
        .downcast_ref::<&str>()
        .map_or_else(|| payload.downcast_ref::<String>().unwrap().clone(), |text| text.to_string())
}
