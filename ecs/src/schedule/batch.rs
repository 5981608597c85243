//! Running systems over a *batch*: a few small spaces, or one large one.
//!
//! Each system runs in every space of the batch before the next system starts. Spaces cannot reach
//! each other, so the results are the same as if each ran alone. The gain is that a system's
//! overhead is paid once per batch, and that its loop over the spaces is compiled together with its
//! body. If the optimiser sees that the body does nothing without an event, it removes the whole
//! loop.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use smallvec::SmallVec;

use super::callers::run_exclusive;
use super::param::{Call, Fetching, Look};
use super::plan::{Plan, Planned};
use super::system::Body;
use crate::error::Error;
use crate::space::{Ahead, Pending, Space};
use crate::util::bits::{Bits, WORD};
use crate::util::label::Label;
use crate::util::unwind::caught;

/// The most spaces in a batch. A set of a batch's spaces is a `u64` with one bit per space.
pub(super) const MOST_SPACES: usize = WORD;

/// Receives an error, with the position in the batch of the space that had it, and the system that
/// was running.
pub(super) type Sink<'a> = dyn Fn(usize, &Space, Option<&Label>, Error) + Sync + 'a;

/// The position of a system that panicked, and the panic's message.
type Failure = (usize, Box<str>);

pub(super) struct Batch<'b, 's, 'a> {
    pub spaces: &'b mut [&'s mut Space],
    pub ahead: &'b mut Ahead<'a>,
    /// Whether other threads may be idle.
    pub split: bool,
    pub sink: &'b Sink<'b>,
}

/// One pass of a batch through some consecutive systems.
struct Pass<'p, 'b, 's, 'a> {
    batch: &'p mut Batch<'b, 's, 'a>,
    plan: &'p Plan,
    /// A bit for each space that takes part. A space is removed when a system panics in it.
    active: u64,
    /// How many systems have run since the ticks of the active spaces were last advanced.
    lag: u64,
    /// The [bits](crate::space::Topic::bit) of the topics that may have unread events, or `None` if
    /// that must be computed again.
    busy_topics: Option<u64>,
    /// The commands of the current system, for one space at a time.
    pending: Pending,
}

impl Batch<'_, '_, '_> {
    /// Runs some consecutive systems one after another in the `active` spaces. Returns the set of
    /// spaces in which no system panicked.
    pub(super) fn run_in_turn(&mut self, plan: &Plan, systems: Range<usize>, active: u64) -> u64 {
        let mut pass = Pass {
            batch: self,
            plan,
            active,
            lag: 0,
            busy_topics: None,
            pending: Pending::default(),
        };
        for (planned, position) in plan.systems[systems.clone()].iter().zip(systems) {
            #[cfg(feature = "trace")]
            let _span = tracing::info_span!("system", name = &*planned.system.label.text).entered();
            match &planned.system.body {
                Body::Fetching(body) => pass.run_fetching(planned, &**body),
                Body::Exclusive(_) => pass.run_exclusive(position),
            }
        }
        pass.catch_up_ticks();
        pass.pending.return_memory(pass.batch.spaces[0]);
        pass.active
    }

    /// Runs the systems of a stage in parallel, in a batch of one space. Returns false if a system
    /// panicked.
    pub(super) fn run_together(&mut self, plan: &Plan, mut stage: Range<usize>) -> bool {
        let (space, last) = (&mut *self.spaces[0], stage.end - 1);
        for planned in &plan.systems[stage.clone()] {
            plan.open_channels(space, planned);
        }
        match plan.systems[stage.start].is_due(space) {
            Ok(true) => {}
            Ok(false) => stage.start += 1,
            Err(message) => {
                self.report_panic(0, Some(&plan.system(stage.start).label), message);
                return false;
            }
        }

        let mut pending = Pending::default();
        pending.take_memory(space);
        // SAFETY: the space is borrowed exclusively, and the plan has found no conflicting access
        // within the stage.
        let mut outcome =
            unsafe { call_side_by_side(plan, space, stage.clone(), 0, Some(&mut pending)) };
        for planned in &plan.systems[stage] {
            planned.finish(space, outcome.is_ok());
        }
        let applied = caught(|| pending.finish(space, outcome.is_ok()));
        outcome = outcome.and(applied.map_err(|message| (last, message)));
        pending.return_memory(space);

        self.drain_problems(0, Some(&plan.system(last).label));
        let Err((position, message)) = outcome else { return true };
        self.report_panic(0, Some(&plan.system(position).label), message);
        false
    }

    #[cold]
    pub(super) fn report_panic(&self, member: usize, system: Option<&Label>, message: Box<str>) {
        (self.sink)(member, self.spaces[member], system, Error::Panic { message });
    }

    /// Passes the problems that were reported to one space on to the sink.
    #[inline(always)]
    pub(super) fn drain_problems(&mut self, member: usize, system: Option<&Label>) {
        let (space, sink) = (&mut *self.spaces[member], self.sink);
        if space.extras.as_ref().is_some_and(|extras| !extras.problems.is_empty()) {
            space
                .take_problems()
                .into_iter()
                .for_each(|problem| sink(member, space, system, problem));
        }
    }
}

impl Pass<'_, '_, '_, '_> {
    fn catch_up_ticks(&mut self) {
        let lag = std::mem::take(&mut self.lag);
        if lag > 0 {
            for member in Bits(self.active) {
                self.batch.spaces[member].storage.advance_tick(lag);
            }
        }
    }

    /// Whether a system has no event to read in any of the spaces.
    #[inline(always)]
    fn is_quiet(&mut self, planned: &Planned) -> bool {
        if planned.topics == 0 {
            return true;
        }
        let (spaces, readers) = (&*self.batch.spaces, &self.plan.readers);
        let find = || spaces.iter().fold(0, |topics, space| topics | space.busy_topics(readers));
        planned.topics & *self.busy_topics.get_or_insert_with(find) == 0
    }

    #[inline(always)]
    fn run_fetching(&mut self, planned: &Planned, body: &dyn Fetching) {
        let is_quiet = self.is_quiet(planned);
        if planned.has_commands {
            self.pending.take_memory(self.batch.spaces[0]);
        }
        if !(planned.is_plain && is_quiet) {
            return self.run_with_care(planned, body, is_quiet);
        }

        // This is the usual case, in which only the system's own loop touches the spaces.
        let mut due = self.active;
        while due != 0 {
            let (ran, outcome) = self.call(planned, body, true, &[], &mut due);
            if outcome.is_err() || !self.pending.is_empty() {
                return self.go_on_after_stop(planned, body, due, ran, outcome);
            }
        }
        self.lag += 1;
    }

    /// Takes over from [`Self::run_fetching`] when a system has issued commands or panicked in the
    /// last space of `ran`. From here on, each space's tick is advanced as soon as the system has
    /// run in it.
    #[inline(never)]
    fn go_on_after_stop(
        &mut self,
        planned: &Planned,
        body: &dyn Fetching,
        due: u64,
        ran: Range<usize>,
        outcome: Result<(), Box<str>>,
    ) {
        self.catch_up_ticks();
        for member in Bits(self.active & Bits::below(ran.start).0) {
            self.batch.spaces[member].storage.advance_tick(1);
        }
        self.finish(planned, ran, outcome);
        self.run_due(planned, body, true, &[], due);
    }

    /// Runs a system that needs extra work per space: opening event channels, testing a condition,
    /// or recording the tick of its last run.
    #[inline(never)]
    fn run_with_care(&mut self, planned: &Planned, body: &dyn Fetching, is_quiet: bool) {
        self.catch_up_ticks();
        let due = self.admit(planned);
        let mut looks = SmallVec::<[Look; MOST_SPACES]>::new();
        if planned.reads_ticks {
            looks.extend(self.batch.spaces.iter().map(|space| planned.look(space)));
        }
        self.run_due(planned, body, is_quiet, &looks, due);
        if !planned.system.needs.writes.is_empty() {
            self.busy_topics = None;
        }
    }

    fn run_due(
        &mut self,
        planned: &Planned,
        body: &dyn Fetching,
        is_quiet: bool,
        looks: &[Look],
        mut due: u64,
    ) {
        while due != 0 {
            let (ran, outcome) = self.call(planned, body, is_quiet, looks, &mut due);
            self.finish(planned, ran, outcome);
        }
    }

    /// Prepares the spaces for a system, and returns the set in which its conditions hold.
    fn admit(&mut self, planned: &Planned) -> u64 {
        if planned.reader.is_none() && !planned.has_channels && !planned.is_conditional {
            return self.active;
        }
        let mut due = 0;
        for member in Bits(self.active) {
            let space = &mut *self.batch.spaces[member];
            self.plan.open_channels(space, planned);
            match planned.is_due(space) {
                Ok(is_due) => due |= u64::from(is_due) << member,
                Err(message) => self.halt(member, planned, message),
            }
        }
        due
    }

    /// Calls a system in the first run of consecutive spaces in the set `due`, stopping after a
    /// space in which it issues commands or panics. Returns the spaces in which it ran, and removes
    /// them from `due`.
    #[inline(always)]
    fn call(
        &mut self,
        planned: &Planned,
        body: &dyn Fetching,
        is_quiet: bool,
        looks: &[Look],
        due: &mut u64,
    ) -> (Range<usize>, Result<(), Box<str>>) {
        let first = due.trailing_zeros() as usize;
        let count = (*due >> first).trailing_ones() as usize;
        let Batch { spaces, ahead, split, .. } = self.batch;
        // A system that waits for an event or a condition is not likely to read its columns in the next space.
        let is_likely_busy = !planned.is_conditional && (planned.topics == 0 || !is_quiet);
        if is_likely_busy || !planned.is_plain {
            ahead.advance();
        }
        let call = Call {
            label: &planned.system.label,
            shared: &self.plan.shared,
            split: *split,
            lag: self.lag,
            is_quiet,
            looks: looks.get(first..).unwrap_or_default(),
            prefetches: if ahead.is_cold && is_likely_busy {
                &planned.system.needs.prefetches
            } else {
                &[]
            },
            next: ahead.next,
        };
        let (spaces, mut begun) = (shared(&spaces[first..first + count]), 0);
        // SAFETY: the spaces are borrowed exclusively, and the plan has rejected systems whose own
        // parameters conflict. What a system fetches does not outlive its call.
        let outcome =
            caught(|| unsafe { body.run(&call, spaces, &mut begun, Some(&mut self.pending)) });
        *due &= !Bits::below(first + begun).0;
        (first..first + begun, outcome)
    }

    /// Does the bookkeeping after a call. Any commands or panic belong to the last space of `ran`.
    fn finish(&mut self, planned: &Planned, ran: Range<usize>, outcome: Result<(), Box<str>>) {
        let (last, has_returned) = (ran.end - 1, outcome.is_ok());
        for member in ran.clone() {
            planned.finish(self.batch.spaces[member], has_returned || member != last);
        }
        let mut applied = Ok(());
        if !self.pending.is_empty() {
            applied = caught(|| self.pending.finish(self.batch.spaces[last], has_returned));
            self.busy_topics = None;
        }
        ran.for_each(|member| self.batch.drain_problems(member, Some(&planned.system.label)));
        if let Err(message) = outcome.and(applied) {
            self.halt(last, planned, message);
        }
    }

    #[inline(never)]
    fn run_exclusive(&mut self, position: usize) {
        let (plan, planned) = (self.plan, &self.plan.systems[position]);
        let Body::Exclusive(run) = &planned.system.body else {
            unreachable!("the caller has checked it")
        };
        self.catch_up_ticks();
        self.batch.ahead.advance();
        for member in Bits(self.admit(planned)) {
            if let Some(prefetch) = &planned.system.prefetch
                && self.batch.ahead.is_cold
                && let Some(next) =
                    shared(self.batch.spaces).get(member + 1).copied().or(self.batch.ahead.next)
                && next.has_long_columns()
            {
                prefetch(&next.storage);
            }
            let outcome = run_exclusive(plan, position, self.batch.spaces[member], |space| {
                run(space, &plan.shared)
            });
            self.batch.drain_problems(member, Some(&planned.system.label));
            if let Err(message) = outcome {
                self.halt(member, planned, message);
            }
        }
        self.busy_topics = None;
    }

    /// Ends a space's step after a panic. The space's tick must be up to date, with no `lag`
    /// outstanding.
    #[cold]
    fn halt(&mut self, member: usize, planned: &Planned, message: Box<str>) {
        self.active &= !(1 << member);
        self.batch.report_panic(member, Some(&planned.system.label), message);
    }
}

impl Planned {
    /// Tests the system's conditions. If one fails, the space's tick still advances as if the
    /// system had run.
    #[inline(always)]
    fn is_due(&self, space: &mut Space) -> Result<bool, Box<str>> {
        let is_due = !self.is_conditional
            || caught(|| self.system.conditions.iter().all(|holds| holds(space)))?;
        if !is_due {
            space.storage.advance_tick(1);
        }
        Ok(is_due)
    }

    /// The moment from which the system's change filters report changes.
    #[inline(always)]
    fn look(&self, space: &Space) -> Look {
        let label = &self.system.label;
        match space.cursor(label, &self.cursor_hint) {
            // Only a system that has looked for changes before can have missed some.
            0 => Look::default(),
            since => Look { since, catch_up: space.storage.catch_up_for_reader(label) },
        }
    }

    /// Advances the space's tick past the system. Unless the system panicked, this also records the
    /// tick as that of its last run.
    #[inline(always)]
    fn finish(&self, space: &mut Space, has_returned: bool) {
        let now = space.storage.advance_tick(1);
        if self.has_channels
            && let Some(extras) = &mut space.extras
        {
            extras.simulated.channels.iter_mut().for_each(|channel| channel.unlock());
        }
        if self.reads_ticks && has_returned && self.system.applies(space) {
            space.finish_look(
                &self.system.label,
                &self.cursor_hint,
                &self.system.needs.access.watched,
                now,
            );
        }
    }
}

#[inline(always)]
fn shared<'a>(spaces: &'a [&mut Space]) -> &'a [&'a Space] {
    // SAFETY: `&mut Space` and `&Space` have the same layout, and the list cannot be used mutably
    // while the result lives.
    unsafe { slice::from_raw_parts(spaces.as_ptr().cast(), spaces.len()) }
}

/// Calls the systems of a stage in parallel. `lag` is how many systems of the stage come before
/// these.
///
/// # Safety
/// Nothing else uses the space, and the systems' accesses do not conflict.
unsafe fn call_side_by_side(
    plan: &Plan,
    space: &Space,
    stage: Range<usize>,
    lag: u64,
    pending: Option<&mut Pending>,
) -> Result<(), Failure> {
    if stage.len() > 1 {
        let half = stage.len() / 2;
        let middle = stage.start + half;
        // SAFETY: the caller's contract, and each system is called once.
        let (earlier, later) = unsafe {
            rayon::join(
                || call_side_by_side(plan, space, stage.start..middle, lag, None),
                || call_side_by_side(plan, space, middle..stage.end, lag + half as u64, pending),
            )
        };
        return earlier.and(later);
    }
    let planned = &plan.systems[stage.start];
    let Body::Fetching(body) = &planned.system.body else {
        unreachable!("an exclusive system is a stage of its own")
    };
    #[cfg(feature = "trace")]
    let _span = tracing::info_span!("system", name = &*planned.system.label.text).entered();
    let look = planned.reads_ticks.then(|| planned.look(space));
    let call = Call {
        label: &planned.system.label,
        shared: &plan.shared,
        split: true,
        lag,
        is_quiet: false,
        looks: look.as_slice(),
        prefetches: &[],
        next: None,
    };
    // SAFETY: the caller's contract, and the plan has rejected systems whose own parameters
    // conflict.
    caught(|| unsafe { body.run(&call, &[space], &mut 0, pending) })
        .map_err(|message| (stage.start, message))
}
