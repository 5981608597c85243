//! One step of one space: the systems in order, or side by side where that cannot be told apart.
//!
//! Systems are grouped into *stages* of neighbours whose accesses do not clash. Only a stage's
//! first system may have a condition, and only its last may have commands, so each sees exactly
//! what it would in a serial run. Ticks follow from a system's position, not from when it runs.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::param::{Fetching, SharedValue, Site};
use super::plugin::Setup;
use super::rates::Level;
use super::states::States;
use super::system::{Body, System};
use super::{order, saved_readers};
use crate::error::Error;
use crate::space::{Ahead, Channel, Listed, Pending, ReaderList, Space, Topic};
use crate::util::label::Label;
use crate::util::unwind::{caught, panic_message};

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
    /// What `readers` and the entered states of spaces have weak references to.
    pub token: Arc<()>,
    /// Whether it has rates or states. If not, a step is just its systems in order.
    is_structured: bool,
    /// Whether readers must join at the start of a step, since their turn may not come in it or may come too late.
    joins_early: bool,
    /// Whether it was made for a call of [`Space::run`].
    pub is_one_off: bool,
    pub root: Level,
    pub states: States,
    /// Hashes of the labels of all systems, and of those with fixed rates. They name its clocks.
    labels_hash: u64,
    rate_labels_hash: u64,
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
    /// Whether its conditions are to be asked when its turn comes.
    is_conditional: bool,
    /// Its position among the plan's `readers`, if it reads events or changes, or awaits a state.
    reader: Option<usize>,
    /// Keeps a reader's label known to the process.
    _registration: Option<Arc<Label>>,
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

/// A panic that ends a step with rates or states, where it may come from another plan's system or from none.
pub(super) struct Halt {
    pub system: Option<Label>,
    pub message: Box<str>,
}

impl Halt {
    pub(super) fn outside_systems(message: Box<str>) -> Self {
        Self { system: None, message }
    }
}

/// What the parts of one step with rates or states have in common.
pub(super) struct Stepper<'s, 'a> {
    pub space: &'s mut Space,
    ahead: &'s mut Ahead<'a>,
    split: bool,
    pub sink: &'s Sink<'s>,
}

impl Stepper<'_, '_> {
    /// Runs some neighbouring systems, which make up these stages.
    pub(super) fn run_span(
        &mut self,
        plan: &Plan,
        systems: Range<usize>,
        stages: Range<usize>,
    ) -> Result<(), Halt> {
        plan.run_span(self.space, systems, stages, self.ahead, self.split, self.sink)
            .map_err(|failure| plan.halt(failure))
    }

    pub(super) fn run_one(&mut self, plan: &Plan, position: usize) -> Result<(), Halt> {
        let outcome = match &plan.times {
            Some(times) => {
                plan.run_timed(self.space, position..position + 1, times, self.split, self.sink)
            }
            None => plan.run_alone(self.space, position, self.split, self.sink),
        };
        outcome.map_err(|failure| plan.halt(failure))
    }

    /// Does work that calls a user's `PartialEq`, `Clone` or `Drop`, any of which may panic.
    pub(super) fn guarded<R>(&mut self, work: impl FnOnce(&mut Space) -> R) -> Result<R, Halt> {
        caught(|| work(self.space)).map_err(Halt::outside_systems)
    }
}

/// A running system that has the whole space, and so may run another schedule on it.
struct Caller<'p> {
    plan: &'p Plan,
    position: usize,
    /// Only compared. While a system waits for other threads, its own may step other spaces.
    space: *const Space,
    outer: *const Caller<'p>,
}

thread_local! {
    /// The innermost such system on this thread. It is null or points into a frame of the thread's stack.
    static CALLER: Cell<*const Caller<'static>> = const { Cell::new(std::ptr::null()) };
}

/// Calls `work` with the running systems that have this space, innermost first.
fn with_callers<R>(
    space: *const Space,
    work: impl FnOnce(&mut dyn Iterator<Item = &Caller<'_>>) -> R,
) -> R {
    // SAFETY: `run_exclusive` links a `Caller` in only for a call that cannot unwind, and unlinks it before it goes.
    // So each one, and its plan, is in a frame that encloses this call, and no reference outlives `work`.
    let follow = |caller: *const Caller<'static>| unsafe { caller.as_ref() };
    let callers = std::iter::successors(follow(CALLER.get()), |caller| follow(caller.outer));
    work(
        &mut callers.take_while(|caller| caller.space == space).map(|caller| caller as &Caller<'_>),
    )
}

/// Calls `work` with the plans whose systems are running the current one, outermost first, each with how many
/// levels out it is. One that is in the middle of changing its states is left out.
pub(super) fn enclosing_plans<R>(
    space: *const Space,
    work: impl FnOnce(&[(&Plan, usize)]) -> R,
) -> R {
    with_callers(space, |callers| {
        let mut plans: Vec<_> = (callers.zip(1..))
            .filter(|(caller, _)| caller.plan.system(caller.position).triggers.is_empty())
            .map(|(caller, levels_out)| (caller.plan, levels_out))
            .collect();
        plans.reverse();
        work(&plans)
    })
}

/// Extends a hash by the labels of the systems that are running the current plan.
fn mix_callers(space: &Space, hash: u64) -> u64 {
    with_callers(space, |callers| {
        callers
            .fold(hash, |hash, caller| caller.plan.system(caller.position).label.mixed_into(hash))
    })
}

impl Plan {
    pub(super) fn one_off() -> Self {
        Self { is_one_off: true, ..Self::default() }
    }

    pub(super) fn system(&self, position: usize) -> &System {
        &self.systems[position].system
    }

    /// The key of the clock that the systems see when another schedule's system runs them.
    pub(super) fn inner_clock_key(&self, space: &Space) -> u64 {
        mix_callers(space, self.labels_hash)
    }

    /// The key of the clock that the fixed rates count by.
    pub(super) fn rate_clock_key(&self, space: &Space) -> u64 {
        // If all systems have rates the two hashes are equal, and the keys must still differ.
        mix_callers(space, !self.rate_labels_hash)
    }

    fn halt(&self, (position, message): Failure) -> Halt {
        Halt { system: Some(self.system(position).label.clone()), message }
    }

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
                systems[at].shared_label = Some(name.clone());
            }
        }
        if self.systems().chain(&systems).any(|system| !system.order.is_empty()) {
            let (all, settled) =
                (Vec::from_iter(self.systems().chain(&systems)), self.systems.len());
            let order = order::sort(&all, settled)?;
            let kept = if order.iter().copied().take(settled).eq(0..settled) { settled } else { 0 };
            systems = order[kept..].iter().map(|&position| all[position].clone()).collect();
            if kept < settled {
                let Self { shared, plugins, setups, times, .. } = std::mem::take(self);
                *self = Self { shared, plugins, setups, times, ..Self::default() };
            }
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

        self.place(&system);
        let needs = &system.needs;
        self.is_structured = self.root.has_rates() || !self.states.is_empty();
        // A reader of removals would miss what earlier systems remove in the step in which it joins.
        self.joins_early |= self.is_structured
            || needs.reads.iter().any(|topic| matches!(topic, Topic::Removals(_)));
        let reads_ticks = needs.access.reads_ticks();
        let is_reader = reads_ticks || !needs.reads.is_empty() || !system.triggers.is_empty();
        let reader = is_reader.then(|| {
            // A new token makes spaces that hold the old list treat its schedule as gone.
            self.token = Arc::default();
            let list = Arc::make_mut(&mut self.readers);
            let (label, topics) = (system.label.clone(), needs.reads.clone());
            list.readers.push(Listed { label, topics, identity: system.identity });
            list.schedule = Arc::downgrade(&self.token);
            list.is_one_off = self.is_one_off;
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
        let _registration =
            (is_reader && !self.is_one_off).then(|| saved_readers::register(&system.label));
        // The conditions of an exit or an entry are asked before it is taken off the waiting list.
        let is_conditional = !system.conditions.is_empty() && system.triggers.is_empty();
        self.systems.push(Planned {
            system,
            reads_ticks,
            has_channels,
            is_conditional,
            reader,
            _registration,
        });
    }

    /// Gives the next system its place among the stages, rates and states.
    fn place(&mut self, system: &System) {
        let position = self.systems.len();
        self.labels_hash = system.label.mixed_into(self.labels_hash);
        if !system.periods.is_empty() {
            self.rate_labels_hash = system.label.mixed_into(self.rate_labels_hash);
        }
        let gates = system.states.iter().map(|state| self.states.gate(state)).collect();
        if !system.triggers.is_empty() {
            self.root.push_rate(&system.periods);
            self.states.add_transition(system, position, gates);
            self.stages.push(position..position + 1);
            return;
        }

        let fetches = |system: &System| matches!(system.body, Body::Fetching(_));
        let goes_with = |Planned { system: earlier, .. }: &Planned| {
            fetches(earlier)
                && !earlier.needs.commands
                && !earlier.needs.access.clashes_with(&system.needs.access)
        };
        let last_stage = self.stages.last().map(|stage| &self.systems[stage.clone()]);
        let can_join = fetches(system)
            && system.conditions.is_empty()
            && last_stage.is_some_and(|stage| stage.iter().all(goes_with));
        let (mut root, stage) = (std::mem::take(&mut self.root), self.stages.len());
        let joins = root.push(self, (system, position), &system.periods, gates, (stage, can_join));
        self.root = root;
        match self.stages.last_mut() {
            Some(stage) if joins => stage.end += 1,
            _ => self.stages.push(position..position + 1),
        }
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
        space.age_tables_by_frame();
        self.run_systems(space, ahead, split, sink);
        if space.extras.is_none() {
            return;
        }
        if space.schedule_memory().is_some_and(|memory| memory.must_check_readers) {
            saved_readers::report_unclaimed(space);
            drain_problems(space, None, sink);
        }
        if !space.channels().is_empty() {
            let tidy = || {
                for channel in &mut space.extras().simulated.channels {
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
        if self.is_structured {
            return self.run_structured(space, ahead, split, sink);
        }
        let (systems, stages) = (0..self.systems.len(), 0..self.stages.len());
        if let Err((position, message)) = self.run_span(space, systems, stages, ahead, split, sink)
        {
            sink(space, Some(&self.system(position).label), Error::Panic { message });
        }
    }

    #[inline(never)]
    fn run_structured(
        &self,
        space: &mut Space,
        ahead: &mut Ahead<'_>,
        split: bool,
        sink: &Sink<'_>,
    ) {
        if let Err(Halt { system, message }) = (Stepper { space, ahead, split, sink }).run(self) {
            sink(space, system.as_ref(), Error::Panic { message });
        }
        drain_problems(space, None, sink);
    }

    /// Runs some neighbouring systems, which make up these stages.
    #[inline(always)]
    fn run_span(
        &self,
        space: &mut Space,
        systems: Range<usize>,
        stages: Range<usize>,
        ahead: &mut Ahead<'_>,
        split: bool,
        sink: &Sink<'_>,
    ) -> Result<(), Failure> {
        if let Some(times) = &self.times {
            self.run_timed(space, systems, times, split, sink)
        } else if split && space.len() >= LARGE_SPACE {
            let mut stages = self.stages[stages].iter();
            stages.try_for_each(|stage| self.run_stage(space, stage.clone(), split, sink))
        } else {
            self.run_in_turn(space, systems, ahead, split, sink)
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
            let (_, is_new) = space.subscribe(&self.readers);
            if is_new || (self.joins_early && space.has_absent_readers(&self.readers)) {
                self.join_readers(space, is_new);
            }
        }
        drain_problems(space, None, sink);
        true
    }

    /// Makes events wait for each reader that has the resources that it needs.
    #[inline(never)]
    fn join_readers(&self, space: &mut Space, is_first_step: bool) {
        for planned in &self.systems {
            if let Some(reader) = planned.reader
                && !space.has_joined(&self.readers, reader)
                && planned.system.applies(space)
            {
                space.join(&self.readers, reader, is_first_step);
            }
        }
    }

    /// Lets in the readers that have got the resources that they lacked, so that events wait for their turn.
    pub(super) fn admit_absent_readers(&self, space: &mut Space) {
        if space.has_absent_readers(&self.readers) {
            self.join_readers(space, false);
        }
    }

    /// Does the same between two fixed steps. Those that join later start at the oldest event that is kept, which
    /// must not depend on whether a frame has ended here.
    pub(super) fn admit_readers_and_drop_events(&self, space: &mut Space) {
        if space.has_absent_readers(&self.readers) {
            self.join_readers(space, false);
            space.extras().simulated.channels.iter_mut().for_each(Channel::drop_read);
        }
    }

    #[cold]
    fn run_timed(
        &self,
        space: &mut Space,
        mut systems: Range<usize>,
        times: &Mutex<Vec<Duration>>,
        split: bool,
        sink: &Sink<'_>,
    ) -> Result<(), Failure> {
        systems.try_for_each(|position| {
            let start = Instant::now();
            let outcome = self.run_alone(space, position, split, sink);
            let (elapsed, mut times) = (start.elapsed(), times.lock());
            times.resize(self.systems.len(), Duration::ZERO);
            times[position] += elapsed;
            outcome
        })
    }

    #[inline(always)]
    fn run_in_turn(
        &self,
        space: &mut Space,
        mut systems: Range<usize>,
        ahead: &mut Ahead<'_>,
        split: bool,
        sink: &Sink<'_>,
    ) -> Result<(), Failure> {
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
                    && reads.iter().all(|&topic| space.channel(topic).is_none())
            };
            let can_run = |simple: &&Simple| {
                quiet || !simple.reads_events || planned.reader.is_some_and(has_no_events)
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
            space.join(&self.readers, reader, false);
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
        let Planned { system: System { conditions, .. }, is_conditional, .. } =
            &self.systems[first];
        let is_due = || conditions.iter().all(|holds| holds(space));
        if *is_conditional && !caught(is_due).map_err(|message| (first, message))? {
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
            self.run_exclusive(space, last, |space| run(space, &self.shared))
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

    /// Runs a system that takes the whole space, in such a way that a schedule which it runs can find this one.
    #[inline(always)]
    fn run_exclusive(
        &self,
        space: &mut Space,
        position: usize,
        run: impl FnOnce(&mut Space),
    ) -> Result<(), Failure> {
        let outer = CALLER.get();
        let caller = Caller { plan: self, position, space, outer };
        CALLER.set(std::ptr::from_ref(&caller).cast());
        // Dropping the payload of a panic may panic again, so the link is undone before that.
        let outcome = catch_unwind(AssertUnwindSafe(|| run(space)));
        CALLER.set(outer);
        outcome.map_err(|payload| (position, panic_message(payload)))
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
        if let Some(next) = ahead.large
            && !self.is_conditional
        {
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
        if self.has_channels
            && let Some(extras) = &mut space.extras
        {
            for channel in &mut extras.simulated.channels {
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
