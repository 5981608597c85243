//! One step of one space: the systems in order, or side by side where that cannot be told apart.
//!
//! Systems are grouped into *stages* of neighbours whose accesses do not clash. Only a stage's
//! first system may have a condition, and only its last may have commands, so each sees exactly
//! what it would in a serial run. Ticks follow from a system's position, not from when it runs.
#![allow(unsafe_code)]

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::order;
use super::param::{Fetching, SharedValue, Site};
use super::plugin::Setup;
use super::system::{Body, System};
use crate::error::Error;
use crate::space::{Ahead, Listed, Pending, ReaderList, Space, Topic};
use crate::util::label::Label;
use crate::util::unwind::caught;

/// With fewer entities, handing systems to other threads costs more than it saves.
pub(super) const LARGE_SPACE: usize = 1 << 14;

/// Takes what went wrong in a space, with the system that was running.
pub(super) type Sink<'a> = dyn Fn(&Space, Option<&Label>, Error) + Sync + 'a;

#[derive(Default)]
pub(super) struct Plan {
    systems: Vec<Planned>,
    /// By position among `systems`.
    simple: Vec<Option<Simple>>,
    stages: Vec<Range<usize>>,
    readers: Arc<ReaderList>,
    /// What `readers` has a weak reference to.
    token: Arc<()>,
    reads_removals: bool,
    pub shared: Vec<SharedValue>,
    /// `plugins` has a setup for each plug-in, and `setups` has those that are not empty.
    pub plugins: Vec<Setup>,
    pub setups: Vec<Setup>,
    /// If systems are timed, what each has taken since it was last asked, by position.
    pub times: Option<Mutex<Vec<Duration>>>,
}

struct Planned {
    system: System,
    reads_ticks: bool,
    /// Whether it sends or reads events.
    has_channels: bool,
    /// Its position among the plan's `readers`, if it reads events or changes, or awaits a state.
    reader: Option<usize>,
}

/// A system that only fetches and runs as long as there is no event for it: it has no condition,
/// commands or change filter, and sends nothing. These are listed apart, in few cache lines, because a
/// schedule may have hundreds that find nothing to do in most spaces.
struct Simple {
    body: Arc<dyn Fetching>,
    has_queries: bool,
    reads_events: bool,
}

/// A panic, and the position of the system that it came from.
type Failure = (usize, Box<str>);

impl Plan {
    pub(super) fn systems(&self) -> impl Iterator<Item = &System> {
        self.systems.iter().map(|planned| &planned.system)
    }

    pub(super) fn has_parallel_stage(&self) -> bool {
        self.stages.len() < self.systems.len()
    }

    /// Adds systems where their labels put them.
    #[track_caller]
    pub(super) fn add(&mut self, mut systems: Vec<System>) -> Result<(), Error> {
        for at in 0..systems.len() {
            let name = systems[at].label.text.clone();
            for repeat in 2.. {
                if self
                    .systems()
                    .chain(&systems[..at])
                    .all(|other| other.label != systems[at].label)
                {
                    break;
                }
                systems[at].label = Label::new(&format!("{name} #{repeat}"));
            }
        }
        if systems.iter().any(|system| !system.order.is_empty()) {
            let all = Vec::from_iter(self.systems().chain(&systems));
            let order = order::sort(&all, self.systems.len())?;
            systems = order.into_iter().map(|at| all[at].clone()).collect();
            let Self { shared, plugins, setups, times, .. } = std::mem::take(self);
            *self = Self { shared, plugins, setups, times, ..Self::default() };
        }
        for system in systems {
            self.push(system);
        }
        Ok(())
    }

    #[track_caller]
    fn push(&mut self, system: System) {
        let name = system.label.text.clone();
        if let Some(ty) = system.needs.access.clash {
            panic!("the system {name} borrows {ty} twice, at least once to write");
        }
        for (id, ty) in &system.needs.shared {
            let shared = self.shared.iter().any(|value| <dyn Any>::type_id(&**value) == *id);
            assert!(shared, "the system {name} needs a shared {ty}: call `share` before `with`");
        }

        let position = self.systems.len();
        let fetches = |system: &System| matches!(system.body, Body::Fetching(_));
        let joins = |Planned { system: earlier, .. }: &Planned| {
            fetches(earlier)
                && !earlier.needs.commands
                && !earlier.needs.access.clashes_with(&system.needs.access)
        };
        match self.stages.last_mut() {
            Some(stage)
                if fetches(&system)
                    && system.conditions.is_empty()
                    && self.systems[stage.clone()].iter().all(joins) =>
            {
                stage.end += 1;
            }
            _ => self.stages.push(position..position + 1),
        }
        let needs = &system.needs;
        self.reads_removals |= needs.reads.iter().any(|topic| matches!(topic, Topic::Removals(_)));
        let reads_ticks = needs.access.reads_ticks();
        let reader = (reads_ticks || !needs.reads.is_empty() || system.awaits_turn()).then(|| {
            // A new token makes spaces that hold the old list treat its schedule as gone.
            self.token = Arc::default();
            let list = Arc::make_mut(&mut self.readers);
            let (label, topics) = (system.label.clone(), needs.reads.clone());
            list.readers.push(Listed { label, topics, identity: system.identity });
            list.schedule = Arc::downgrade(&self.token);
            list.readers.len() - 1
        });
        let is_simple = system.conditions.is_empty()
            && needs.writes.is_empty()
            && !needs.commands
            && !reads_ticks;
        let (has_queries, reads_events) = (!needs.prefetches.is_empty(), !needs.reads.is_empty());
        self.simple.push(match &system.body {
            Body::Fetching(body) if is_simple => {
                Some(Simple { body: body.clone(), has_queries, reads_events })
            }
            _ => None,
        });
        let has_channels = reads_events || !needs.writes.is_empty();
        self.systems.push(Planned { system, reads_ticks, has_channels, reader });
    }

    /// `split` says whether other threads may be idle. A panic ends the space's step.
    ///
    /// While each system runs, part of the space `ahead` is loaded into the cache.
    #[inline]
    pub(super) fn step(
        &self,
        space: &mut Space,
        ahead: &mut Ahead<'_>,
        seconds: f32,
        split: bool,
        sink: &Sink<'_>,
    ) {
        #[cfg(feature = "trace")]
        let _span = tracing::info_span!("space", name = space.name()).entered();
        space.time_mut().advance(seconds);
        space.storage.age_tables(space.time().step());
        self.run_systems(space, ahead, split, sink);
        if !space.channels().is_empty() {
            let tidy = || {
                for channel in &mut space.extras().channels {
                    channel.tidy();
                }
                space.close_idle_channels();
            };
            if let Err(message) = caught(tidy) {
                sink(space, None, Error::Panic { message });
            }
            if space.extras.as_mut().is_some_and(|extras| extras.may_have_problems()) {
                space.take_problems().into_iter().for_each(|problem| sink(space, None, problem));
            }
        }
    }

    /// The part of a step that leaves the clock alone.
    #[inline(always)]
    pub(super) fn run_systems(
        &self,
        space: &mut Space,
        ahead: &mut Ahead<'_>,
        split: bool,
        sink: &Sink<'_>,
    ) {
        if !self.prepare(space, sink) {
            return;
        }
        let outcome = if let Some(times) = &self.times {
            self.run_timed(space, times, split, sink)
        } else if split && space.len() >= LARGE_SPACE {
            self.stages
                .iter()
                .try_for_each(|stage| self.run_stage(space, stage.clone(), split, sink))
        } else {
            self.run_in_turn(space, ahead, split, sink)
        };
        if let Err((position, message)) = outcome {
            sink(space, Some(&self.systems[position].system.label), Error::Panic { message });
        }
    }

    /// Readies a space for the systems. Returns false if a plug-in has panicked.
    #[inline(always)]
    fn prepare(&self, space: &mut Space, sink: &Sink<'_>) -> bool {
        for setup in &self.setups {
            if setup.is_in(space).is_none()
                && let Err(message) = caught(|| setup.install(space))
            {
                sink(space, None, Error::Panic { message });
                return false;
            }
        }
        if !self.readers.readers.is_empty() {
            space.subscribe(&self.readers);
            if self.reads_removals {
                // Channels are opened first, or a reader would miss what earlier systems remove in its first step.
                self.systems.iter().for_each(|planned| self.open_channels(space, planned));
            }
        }
        drain_problems(space, None, sink);
        true
    }

    #[cold]
    fn run_timed(
        &self,
        space: &mut Space,
        times: &Mutex<Vec<Duration>>,
        split: bool,
        sink: &Sink<'_>,
    ) -> Result<(), Failure> {
        (0..self.systems.len()).try_for_each(|position| {
            let start = Instant::now();
            let outcome = self.run_alone(space, position, split, sink);
            let (elapsed, mut times) = (start.elapsed(), times.lock());
            times.resize(self.systems.len(), Duration::ZERO);
            times[position] += elapsed;
            outcome
        })
    }

    #[inline]
    fn run_in_turn(
        &self,
        space: &mut Space,
        ahead: &mut Ahead<'_>,
        split: bool,
        sink: &Sink<'_>,
    ) -> Result<(), Failure> {
        let mut systems = 0..self.systems.len();
        while !systems.is_empty() {
            if self.simple[systems.start].is_some() {
                let first = systems.start;
                let ran = caught(|| self.run_simple(space, &mut systems, ahead, split));
                space
                    .storage
                    .advance_tick((systems.start - first) as u64 + u64::from(ran.is_err()));
                ran.map_err(|message| (systems.start, message))?;
            }
            if let Some(position) = systems.next() {
                let planned = &self.systems[position];
                planned.prefetch(ahead);
                if let Some((prefetch, next)) = planned.system.prefetch.as_ref().zip(ahead.large) {
                    prefetch(&next.storage);
                }
                self.run_alone(space, position, split, sink)?;
            }
        }
        Ok(())
    }

    /// Runs some systems, and takes each off the range, for as long as they are simple and have no
    /// events. Each stamps with a tick of its own, which the caller then takes from the space.
    #[inline(always)]
    fn run_simple(
        &self,
        space: &mut Space,
        systems: &mut Range<usize>,
        ahead: &mut Ahead<'_>,
        split: bool,
    ) {
        let (space, quiet) = (&*space, space.is_quiet_for(&self.readers));
        let (site, mut now) = (Site { space, shared: &self.shared, split }, space.storage.tick());
        for (simple, planned) in
            self.simple[systems.clone()].iter().zip(&self.systems[systems.clone()])
        {
            let has_no_events = |reader| {
                let reads = &planned.system.needs.reads;
                space.has_joined(&self.readers, reader)
                    && reads.iter().all(|&it| space.channel(it).is_none())
            };
            let can_run = |it: &&Simple| {
                quiet || !it.reads_events || planned.reader.is_some_and(has_no_events)
            };
            let Some(simple) = simple.as_ref().filter(can_run) else { return };
            if simple.has_queries {
                planned.prefetch(ahead);
            }
            let label = &planned.system.label;
            #[cfg(feature = "trace")]
            let _span = tracing::info_span!("system", name = &*label.text).entered();
            // SAFETY: the space is borrowed exclusively, and `push` refused systems that clash with
            // themselves. What one system fetches does not outlive its call.
            unsafe { simple.body.run(&site, label, 0, now, None) };
            now += 1;
            systems.start += 1;
        }
    }

    /// Readies what a system sends and reads, unless it is skipped in this space and so never would.
    #[inline(always)]
    fn open_channels(&self, space: &mut Space, Planned { system, reader, .. }: &Planned) {
        let is_ready = system.needs.writes.is_empty()
            && match *reader {
                Some(reader) => space.is_reading(&self.readers, reader),
                None => true,
            };
        if is_ready || !system.applies(space) {
            return;
        }
        for &topic in &system.needs.writes {
            space.open_channel(topic);
        }
        if let Some(reader) = reader.filter(|&reader| !space.has_joined(&self.readers, reader)) {
            space.join(&self.readers, reader);
        }
        // A reader that has lost events is dropped from their channel until it comes back.
        for &topic in &system.needs.reads {
            space.channel_mut(topic).map(|channel| channel.subscribe(&system.label));
        }
    }

    /// A copy of [`Self::run_stage`] for one system, from which the optimiser takes out the loops.
    #[inline(never)]
    fn run_alone(
        &self,
        space: &mut Space,
        position: usize,
        split: bool,
        sink: &Sink<'_>,
    ) -> Result<(), Failure> {
        self.run_stage(space, position..position + 1, split, sink)
    }

    #[inline(always)]
    fn run_stage(
        &self,
        space: &mut Space,
        mut stage: Range<usize>,
        split: bool,
        sink: &Sink<'_>,
    ) -> Result<(), Failure> {
        let (first, last) = (stage.start, stage.end - 1);
        for position in stage.clone() {
            self.open_channels(space, &self.systems[position]);
        }
        let System { conditions, .. } = &self.systems[first].system;
        let is_due = || self.systems[first].system.is_due(space);
        if !conditions.is_empty() && !caught(is_due).map_err(|message| (first, message))? {
            space.storage.advance_tick(1);
            stage.start += 1;
        }
        if stage.is_empty() {
            return Ok(());
        }
        let System { body, label, needs, .. } = &self.systems[last].system;
        let outcome = if let Body::Exclusive(run) = body {
            #[cfg(feature = "trace")]
            let _span = tracing::info_span!("system", name = &*label.text).entered();
            caught(|| run(space, &self.shared)).map_err(|message| (last, message))
        } else {
            let mut pending = Pending::default();
            if needs.commands {
                pending.take_memory(space);
            }
            let now = space.storage.advance_tick(stage.len() as u64);
            // SAFETY: the space is borrowed exclusively, and `push` found no clash in the stage.
            let ran = unsafe {
                let pending = needs.commands.then_some(&mut pending);
                match stage.len() {
                    1 => self.fetch_and_run(space, last, now, split, pending),
                    _ => self.run_together(space, stage.clone(), now, split, pending),
                }
            };
            for position in stage.clone() {
                let now = now + (position - stage.start) as u64;
                self.systems[position].finish(space, ran.is_ok().then_some(now));
            }
            if pending.is_unused() {
                ran
            } else {
                let finish =
                    || if ran.is_ok() { pending.apply(space) } else { pending.abandon(space) };
                let finished = caught(finish).map_err(|message| (last, message));
                ran.and(finished)
            }
        };
        drain_problems(space, Some(label), sink);
        outcome
    }

    /// # Safety
    /// Nothing else uses the space, and the systems' accesses do not clash.
    unsafe fn run_together(
        &self,
        space: &Space,
        stage: Range<usize>,
        now: u64,
        split: bool,
        pending: Option<&mut Pending>,
    ) -> Result<(), Failure> {
        let half = stage.len() / 2;
        // SAFETY: the caller's contract, and each system is run once.
        unsafe {
            if half == 0 {
                return self.fetch_and_run(space, stage.start, now, split, pending);
            }
            let (earlier, later) = rayon::join(
                || self.run_together(space, stage.start..stage.start + half, now, split, None),
                || {
                    self.run_together(
                        space,
                        stage.start + half..stage.end,
                        now + half as u64,
                        split,
                        pending,
                    )
                },
            );
            earlier.and(later)
        }
    }

    /// # Safety
    /// Nothing else uses the space in a way that clashes with this system's access.
    #[inline(always)]
    unsafe fn fetch_and_run(
        &self,
        space: &Space,
        position: usize,
        now: u64,
        split: bool,
        mut pending: Option<&mut Pending>,
    ) -> Result<(), Failure> {
        let System { label, body, .. } = &self.systems[position].system;
        let Body::Fetching(body) = body else {
            unreachable!("an exclusive system is a stage of its own")
        };
        #[cfg(feature = "trace")]
        let _span = tracing::info_span!("system", name = &*label.text).entered();
        let since = self.systems[position].last_run(space);
        let (site, commands) =
            (Site { space, shared: &self.shared, split }, pending.as_deref_mut());
        // SAFETY: the caller's contract, and `push` refused systems that clash with themselves.
        let error = caught(|| unsafe { body.run(&site, label, since, now, commands) })
            .map_err(|message| (position, message))?;
        error.zip(pending).into_iter().for_each(|(error, pending)| pending.fail(*error));
        Ok(())
    }
}

impl Planned {
    /// Starts to load what it will need in another space, unless it may well be skipped there.
    #[inline(always)]
    fn prefetch(&self, ahead: &mut Ahead<'_>) {
        ahead.advance();
        if let Some(next) = ahead.large.filter(|_| self.system.conditions.is_empty()) {
            self.system.needs.prefetches.iter().for_each(|prefetch| prefetch(&next.storage));
        }
    }

    /// The tick after which its change filters pass.
    #[inline(always)]
    fn last_run(&self, space: &Space) -> u64 {
        if self.reads_ticks { space.cursor(&self.system.label) } else { 0 }
    }

    /// Takes the tick that it ran at, unless its stage has panicked.
    #[inline(always)]
    fn finish(&self, space: &mut Space, now: Option<u64>) {
        if let Some(extras) = space.extras.as_mut().filter(|_| self.has_channels) {
            for channel in &mut extras.channels {
                channel.unlock();
            }
        }
        if let Some(now) = now.filter(|_| self.reads_ticks && self.system.applies(space)) {
            space.finish_look(&self.system.label, &self.system.needs.access.watched, now);
        }
    }
}

#[inline]
pub(super) fn drain_problems(space: &mut Space, system: Option<&Label>, sink: &Sink<'_>) {
    if space.extras.as_ref().is_some_and(|extras| !extras.problems.is_empty()) {
        space.take_problems().into_iter().for_each(|problem| sink(space, system, problem));
    }
}
