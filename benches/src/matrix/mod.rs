//! Looks for costs that grow with the size of a world, and not with the work that is done in it.
//!
//! A *cell* of the matrix performs a small [activity](Activity) among many [bystanders](Bystander)
//! of one kind, in the tables that hold those bystanders. It times the activity together with a
//! [consumer](Consumer) that has to process the changes. Ten times the bystanders should cost at
//! most twice the time, and ten times the activity at most twenty times. Each kind of bystander,
//! activity or consumer is one line in its list.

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
const BYSTANDERS_A_WARM_UP: usize = 25;

/// A world of one kind of bystander, and a consumer that has been warmed up.
pub struct Setting {
    world: World,
    keep_up: KeepUp,
}

impl Setting {
    /// Builds a world with `count` bystanders. A kind that consists of spaces or systems derives
    /// their number from `count`.
    pub fn new(bystander: &'static Bystander, consumer: &Consumer, count: usize) -> Self {
        let mut world = World::new(bystander, count);
        let mut keep_up = (consumer.start)(&mut world);
        (0..count.div_ceil(BYSTANDERS_A_WARM_UP)).for_each(|_| keep_up(&mut world));
        Self { world, keep_up }
    }

    /// The time that it takes to do an activity to this many entities, and for the consumer to keep up. The activity
    /// is then undone, so that the next call finds a world like this one.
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
