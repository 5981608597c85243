//! Looks for costs that grow with the size of a world, and not with the work that is done in it.
//!
//! The *matrix* is a benchmark for every combination of three things: a kind of [bystander](Bystander) (idle entities,
//! spaces or systems), an [activity](Activity) (a small change), and a [consumer](Consumer) (a feature that has to
//! process the change). Each combination, or *cell*, performs its activity in the same tables that hold the bystanders,
//! and times it together with the consumer. Ten times the bystanders should cost at most twice the time, and ten times
//! the activity at most twenty times. To add a kind of bystander, activity or consumer, add one line to its list.

mod activities;
mod bystanders;
mod consumers;
mod world;

use std::time::{Duration, Instant};

pub use self::activities::{ACTIVITIES, Activity};
pub use self::bystanders::{BYSTANDERS, Bystander};
use self::consumers::KeepUp;
pub use self::consumers::{CONSUMERS, Consumer};
use self::world::World;

/// A consumer gets one warm-up run for every this many bystanders. That is enough for the spatial
/// index and collision detection to find out what is static and to build their trees, which they do
/// incrementally.
const BYSTANDERS_A_WARM_UP: usize = 10;

/// A world of one kind of bystander, and a consumer that has been warmed up.
pub struct Setting {
    world: World,
    keep_up: KeepUp,
}

impl Setting {
    /// Builds a world with `count` bystanders. If the kind of bystander also adds idle spaces or systems, their number
    /// is proportional to `count`.
    pub fn new(bystander: &'static Bystander, consumer: &Consumer, count: usize) -> Self {
        let mut world = World::new(bystander, count);
        let mut keep_up = (consumer.start)(&mut world);
        (0..count.div_ceil(BYSTANDERS_A_WARM_UP)).for_each(|_| keep_up(&mut world));
        Self { world, keep_up }
    }

    /// The time that it takes to do an activity to this many entities, and for the consumer to process the changes. The
    /// activity is then undone, so that the next call finds a world like this one.
    pub fn time(&mut self, activity: &Activity, entities: usize) -> Duration {
        let Self { world, keep_up } = self;
        let places = world.pick(entities);
        let start = Instant::now();
        places.iter().for_each(|&place| (activity.act)(world, place));
        world.step();
        keep_up(world);
        let time = start.elapsed();

        places.iter().for_each(|&place| (activity.undo)(world, place));
        world.step();
        keep_up(world);
        time
    }
}
