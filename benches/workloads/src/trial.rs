//! The benchmark jobs, and the `Trial`: one way in which a *contender* (a library that is measured) does a job.
//!
//! A *space* is what other ECS libraries call a world. A *digest* is a hash of a trial's state, on which all contenders
//! must agree.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::entities::{mix, shuffled};
use crate::heap;
use crate::questions::Question;
use crate::suite::Task;

/// What a benchmark does. Unless stated otherwise, each entity has the four [standard](crate::components) components.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Three systems over many spaces, each with [up to four archetypes](crate::entities::step_share).
    Step,
    /// Add each velocity to its position.
    Iterate,
    /// Double one float in each entity. The entities are spread over 26 archetypes.
    Fragmented,
    /// Three systems that swap floats, over four archetypes.
    Schedule,
    /// Advance the animations of a [crowd](crate::crowd) by one step, and compute every joint's world transform, on all
    /// threads.
    Crowd,
    /// Invert each matrix 100 times, on all threads.
    Invert,
    /// Fill an empty space from an iterator of tuples.
    Insert,
    /// Fill an empty space by any means, in memory that the process has not touched.
    InsertFresh,
    /// Spawn singly, then despawn singly.
    Churn,
    /// Add a component to each entity, then remove it.
    AddRemove,
    /// Like `AddRemove`, but with bulk operations on all entities that match a query.
    AddRemoveBulk,
    /// Read a position through each handle, in a shuffled order.
    RandomGet,
    /// Like `RandomGet`, but in the order of spawning.
    GetInOrder,
    /// Copy the positions of many spaces into one array, reverse it, and copy it back.
    Gather,
    /// A workload of the public [suite](crate::suite).
    Suite(Task),
    /// Try to read a component through each handle, in a shuffled order. Only every 64th entity has the component.
    GetMissing,
    /// Put 15 markers on and off, and run 64 systems over them: see [`statuses`](crate::statuses).
    Statuses,
    /// Link each entity to one of a hundredth as many targets, list each target's sources, and despawn the
    /// targets. The result is how many were listed, and how many are still linked.
    Relations,
    /// A join, or a look-up by value: see [`questions`](crate::questions).
    Ask(Question),
    /// Make a space with its entities by any means, and drop it.
    Create,
    /// Move [`TRAVELLERS`](crate::entities::TRAVELLERS) scattered entities to another space.
    Transfer,
    /// Copy a space.
    Fork,
    /// Make spaces and keep them, to measure their memory.
    Hold,
    /// Move some of the boxes of a [`Field`](crate::boxes::Field), then find those in view.
    Cull {
        /// The percentage in view.
        visible: usize,
        /// The percentage that moves each time.
        moving: usize,
    },
    /// Find the first hit of each ray of a [`Gallery`](crate::targets::Gallery).
    FirstHit,
    /// Update, cull and batch the [tiles](crate::frame::tiles), on all threads.
    Frame,
}

impl Job {
    /// The handles of all entities, in the order in which the job looks them up.
    pub fn order<T>(self, handles: Vec<T>) -> Vec<T> {
        if self == Self::GetInOrder { handles } else { shuffled(handles) }
    }
}

/// A job and its size.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// What there is to do.
    pub job: Job,
    /// In how many spaces.
    pub spaces: usize,
    /// With how many entities in each.
    pub entities: usize,
}

/// A library that takes part.
#[derive(Clone, Copy)]
pub struct Contender {
    /// The name of its crate.
    pub name: &'static str,
    /// Sets up one trial for each way that the library has of doing the work. The best result counts. The list is empty
    /// if the library cannot do the work.
    pub trials: fn(Work) -> Vec<Trial>,
}

/// One way of doing a job, set up and ready to be run any number of times.
pub struct Trial {
    /// If set, this trial differs from what the job asks for. Its result is shown under this name, for information, and
    /// is left out of the comparison.
    pub aside: Option<&'static str>,
    steps: Box<dyn Steps>,
}

impl Trial {
    /// Times `run`. `digest` hashes the state, and must give the same result for all contenders.
    pub fn new<S: 'static>(
        state: S,
        run: impl FnMut(&mut S) + 'static,
        digest: impl FnMut(&mut S) -> u64 + 'static,
    ) -> Self {
        Self::round_trip(state, run, |_| (), digest)
    }

    /// Times both `run` and `undo`.
    pub fn round_trip<S: 'static>(
        state: S,
        run: impl FnMut(&mut S) + 'static,
        undo: impl FnMut(&mut S) + 'static,
        digest: impl FnMut(&mut S) -> u64 + 'static,
    ) -> Self {
        Self { aside: None, steps: Box::new(Parts { state, run, undo, digest, time_undo: true }) }
    }

    /// Times `run`. `undo` is called after each run, and is not timed.
    pub fn one_way<S: 'static>(
        state: S,
        run: impl FnMut(&mut S) + 'static,
        undo: impl FnMut(&mut S) + 'static,
        digest: impl FnMut(&mut S) -> u64 + 'static,
    ) -> Self {
        Self { aside: None, steps: Box::new(Parts { state, run, undo, digest, time_undo: false }) }
    }

    /// Times `fill` on a new world.
    pub fn filling<W: Default + 'static>(
        fill: impl FnMut(&mut W) + 'static,
        digest: impl FnMut(&mut W) -> u64 + 'static,
    ) -> Self {
        Self::one_way(W::default(), fill, |world| *world = W::default(), digest)
    }

    /// Times making and dropping `count` worlds, which lie side by side on the heap.
    pub fn making<W: 'static>(
        count: usize,
        mut make: impl FnMut() -> W + 'static,
        mut digest: impl FnMut(&mut W) -> u64 + 'static,
    ) -> Self {
        Self::round_trip(
            Vec::new(),
            move |worlds| *worlds = (0..count).map(|_| make()).collect(),
            |worlds| *worlds = Vec::new(),
            move |worlds| worlds.iter_mut().map(&mut digest).fold(0, mix),
        )
    }

    /// Marks this as an [aside](Self::aside).
    #[must_use]
    pub fn aside(self, name: &'static str) -> Self {
        Self { aside: Some(name), ..self }
    }

    /// Runs the trial twice, and combines the digests of the state after each `run` and each `undo`.
    pub fn result(&mut self) -> u64 {
        (0..2).fold(0, |sum, _| mix(sum, self.steps.result()))
    }

    /// The time that this many runs take.
    pub fn time(&mut self, runs: u64) -> Duration {
        self.steps.time(runs)
    }

    /// The bytes that a run takes from the heap and keeps, if [`heap::Counting`] is the allocator.
    pub fn weigh(&mut self) -> isize {
        self.steps.weigh()
    }
}

trait Steps {
    fn result(&mut self) -> u64;
    fn time(&mut self, runs: u64) -> Duration;
    fn weigh(&mut self) -> isize;
}

struct Parts<S, Run, Undo, Digest> {
    state: S,
    run: Run,
    undo: Undo,
    digest: Digest,
    time_undo: bool,
}

impl<S, Run: FnMut(&mut S), Undo: FnMut(&mut S), Digest> Parts<S, Run, Undo, Digest> {
    // Never inlined, so that there is one compiled copy of the work, and the code whose result is checked is the code
    // that is timed.
    #[inline(never)]
    fn run(&mut self) {
        (self.run)(black_box(&mut self.state));
    }
}

impl<S, Run, Undo, Digest> Steps for Parts<S, Run, Undo, Digest>
where
    Run: FnMut(&mut S),
    Undo: FnMut(&mut S),
    Digest: FnMut(&mut S) -> u64,
{
    fn result(&mut self) -> u64 {
        self.run();
        let there = (self.digest)(&mut self.state);
        (self.undo)(&mut self.state);
        mix(there, (self.digest)(&mut self.state))
    }

    fn time(&mut self, runs: u64) -> Duration {
        let (mut start, mut total) = (Instant::now(), Duration::ZERO);
        for _ in 0..runs {
            self.run();
            if !self.time_undo {
                total += start.elapsed();
            }
            (self.undo)(&mut self.state);
            if !self.time_undo {
                start = Instant::now();
            }
        }
        if self.time_undo { start.elapsed() } else { total }
    }

    fn weigh(&mut self) -> isize {
        let before = heap::usage().bytes;
        self.run();
        let kept = heap::usage().bytes - before;
        (self.undo)(&mut self.state);
        kept
    }
}
