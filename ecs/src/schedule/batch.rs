//! Running systems over a *batch*: a few small spaces, or one large one.
//!
//! Each system runs in every space of the batch before the next system starts. Spaces cannot reach
//! each other, so the results are the same as if each ran alone. The gain is that a system's
//! overhead is paid once per batch, and that its loop over the spaces is compiled together with its
//! body. If the optimiser sees that the body does nothing without an event, it removes the whole
//! loop.
//!
//! A *pass* takes a batch through some consecutive systems. Most systems are *plain*: they need no preparation, only a
//! call. A pass runs those back to back, in one short loop under one unwind guard. It leaves that loop when it has to
//! find something out, such as whether there are events, or when a system needs work in each space. The pass caches
//! such answers until a system issues commands, sends events or takes `&mut Space`.
//!
//! A *member* is a space's position in the batch. A *topic* is one type of event, or the removals of one component. A
//! *gate* is the combination of states in which a system runs. It is *open* in a space that is in those states.

#![allow(unsafe_code)]

use std::ops::{ControlFlow, Range};
use std::slice;

use super::call::{Call, Fetching};
use super::callers::run_exclusive;
use super::plan::{Plan, Planned};
use super::states::{GateBit, Gating};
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

pub(super) struct Batch<'b, 's, 'a> {
    pub spaces: &'b mut [&'s mut Space],
    pub ahead: &'b mut Ahead<'a>,
    /// Whether other threads may be idle, so that it can pay to split a space's work among them.
    pub split: bool,
    pub sink: &'b Sink<'b>,
}

/// One pass of a batch through some consecutive systems.
struct Pass<'p, 'b, 's, 'a> {
    batch: &'p mut Batch<'b, 's, 'a>,
    plan: &'p Plan,
    gating: Gating,
    /// A bit for each space that takes part. A space is removed when a system panics in it.
    active: u64,
    /// How many systems have run since the ticks of the active spaces were last advanced. Each system takes one tick,
    /// but plain systems only count here, and `catch_up_ticks` adds the sum to each space later.
    lag: u64,
    known: Known,
    /// The commands of the current system, for one space at a time.
    pending: Pending,
}

/// What a pass has found out about its active spaces.
#[derive(Clone, Copy)]
struct Known {
    /// The [bits](crate::space::Topic::bit) of the topics that may have unread events. Until the
    /// spaces have been asked, all bits are set.
    busy_topics: u64,
    has_asked_for_topics: bool,
    /// The [gates](GateBit) that are known to be open in every active space.
    open_gates: u64,
    /// The gates that are known to be closed in every active space.
    closed_gates: u64,
    /// Whether the pass has taken over the allocation that a space keeps for commands.
    has_command_buffer: bool,
}

impl Known {
    /// Whether it is known that no active space is in the states in which a system runs.
    #[inline(always)]
    fn skips(&self, planned: &Planned) -> bool {
        planned.gate.0 & self.closed_gates != 0
    }

    /// The body of a system, if it is known that the system needs nothing but a call.
    #[inline(always)]
    fn plain_body<'p>(&self, planned: &'p Planned) -> Option<&'p dyn Fetching> {
        let obstacles = (planned.topics & self.busy_topics) | (planned.gate.0 & !self.open_gates);
        if obstacles != 0 || (planned.has_commands && !self.has_command_buffer) {
            return None;
        }
        planned.plain_body.as_deref()
    }
}

impl Batch<'_, '_, '_> {
    /// Runs some consecutive systems one after another in the `active` spaces. Returns the set of
    /// spaces in which no system panicked.
    pub(super) fn run_in_turn(
        &mut self,
        plan: &Plan,
        systems: Range<usize>,
        gating: Gating,
        active: u64,
    ) -> u64 {
        let (open_gates, closed_gates) = gating.known_gates();
        let known = Known {
            busy_topics: u64::MAX,
            has_asked_for_topics: false,
            open_gates,
            closed_gates,
            has_command_buffer: false,
        };
        let pending = Pending::default();
        let mut pass = Pass { batch: self, plan, gating, active, lag: 0, known, pending };
        pass.run(systems);
        pass.catch_up_ticks();
        pass.pending.return_memory(pass.batch.spaces[0]);
        pass.active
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
            for problem in space.take_problems() {
                sink(member, space, system, problem);
            }
        }
    }
}

impl Pass<'_, '_, '_, '_> {
    fn run(&mut self, systems: Range<usize>) {
        let Range { start: mut position, end } = systems;
        while position < end && self.active != 0 {
            let planned = &self.plan.systems[position];
            position = if self.known.skips(planned) || self.known.plain_body(planned).is_some() {
                self.run_plain(position..end)
            } else {
                self.clear_obstacle(position..end)
            };
        }
    }

    /// Runs or skips systems for as long as they need nothing but a call. Returns the position to go on from.
    #[inline(always)]
    fn run_plain(&mut self, systems: Range<usize>) -> usize {
        let Self { batch, plan, known, pending, .. } = self;
        let (known, all) = (*known, &plan.systems[..systems.end]);
        let mut call = Call::new(plan, batch.split, batch.ahead.next, Some(pending));
        (call.lag, call.is_quiet) = (self.lag, true);

        // One call covers a *stretch* of adjacent active spaces. Usually all are active, so there is one stretch.
        let spaces = shared(batch.spaces);
        let first_stretch = first_stretch_of(self.active);
        let later_members = self.active & !Bits::below(first_stretch.end).0;
        let first_spaces = &spaces[first_stretch.clone()];

        let (mut position, mut later_start) = (systems.start, None);
        let outcome = caught(|| {
            while let Some(planned) = all.get(position) {
                if known.skips(planned) {
                    position = planned.gate_end;
                    continue;
                }
                let Some(body) = known.plain_body(planned) else { break };
                #[cfg(feature = "trace")]
                let _span = planned.enter_span();
                if batch.ahead.is_cold {
                    call.prefetches = planned.is_likely_busy(true);
                    if call.prefetches {
                        batch.ahead.advance();
                    }
                }
                // SAFETY: the spaces are borrowed exclusively, and the plan has rejected systems whose own
                // parameters conflict. What a system fetches does not outlive its call.
                let mut run_in = |spaces| unsafe { body.run(planned, &mut call, spaces) };
                run_in(first_spaces)?;
                let mut due = later_members;
                while due != 0 {
                    std::hint::cold_path();
                    let stretch = first_stretch_of(due);
                    due &= !Bits::below(stretch.end).0;
                    later_start = Some(stretch.start);
                    run_in(&spaces[stretch])?;
                    later_start = None;
                }
                call.lag += 1;
                position += 1;
            }
            ControlFlow::Continue(())
        });

        let start = later_start.unwrap_or(first_stretch.start);
        let ran = start..start + call.begun;
        self.lag = call.lag;
        if let Ok(ControlFlow::Continue(())) = outcome {
            return position;
        }
        self.go_on_after_stop(&all[position], ran, outcome);
        position + 1
    }

    /// Finishes a system that [`Self::run_plain`] began, and that returned `Break` or panicked in the last space of
    /// `ran`. It then runs the system in the remaining spaces, advancing each space's tick at once instead of counting
    /// in `lag`.
    #[inline(never)]
    fn go_on_after_stop(&mut self, planned: &Planned, ran: Range<usize>, outcome: Outcome) {
        self.catch_up_ticks();
        for member in Bits(self.active & Bits::below(ran.start).0) {
            self.batch.spaces[member].storage.advance_tick(1);
        }
        let due = self.active & !Bits::below(ran.end).0;
        self.finish(planned, ran, outcome);
        let body = planned.plain_body.as_deref().expect("only a plain system was run");
        self.run_due(planned, body, true, due);
    }

    /// Handles the first of `systems`, which [`Self::run_plain`] cannot run yet. It either does one missing preparation
    /// (testing the gate, taking the command buffer or looking for events), or runs the system the slow way. Returns
    /// the position to go on from.
    #[inline(never)]
    fn clear_obstacle(&mut self, systems: Range<usize>) -> usize {
        let (position, planned) = (systems.start, &self.plan.systems[systems.start]);
        if planned.gate.0 & !self.known.open_gates != 0 {
            return self.test_gate(position..systems.end.min(planned.gate_end));
        }
        if planned.has_commands && !self.known.has_command_buffer {
            self.pending.take_memory(self.batch.spaces[0]);
            self.known.has_command_buffer = true;
            return position;
        }
        if planned.topics != 0 && !self.known.has_asked_for_topics {
            let busy = self.batch.spaces.iter_mut().map(|space| self.plan.busy_topics(space));
            self.known.busy_topics = busy.fold(0, |all, topics| all | topics);
            self.known.has_asked_for_topics = true;
            return position;
        }
        #[cfg(feature = "trace")]
        let _span = planned.enter_span();
        match &planned.system.body {
            Body::Fetching(body) => self.run_with_care(planned, &**body),
            Body::Exclusive(_) => self.run_exclusive(position),
        }
        position + 1
    }

    /// Tests the states that some consecutive systems share. If all spaces give the same answer, the
    /// pass remembers it. Otherwise it runs the systems in the spaces that are in those states.
    /// Returns the position to go on from.
    fn test_gate(&mut self, systems: Range<usize>) -> usize {
        let planned = &self.plan.systems[systems.start];
        let mut passing = 0;
        for member in Bits(self.active) {
            match caught(|| self.plan.states.passes(self.batch.spaces[member], &planned.gates)) {
                Ok(passes) => passing |= u64::from(passes) << member,
                Err(message) => {
                    self.catch_up_ticks();
                    self.halt(member, None, message);
                }
            }
        }
        if planned.gate != GateBit::SHARED {
            if passing == 0 {
                self.known.closed_gates |= planned.gate.0;
                return systems.start;
            }
            if passing == self.active {
                self.known.open_gates |= planned.gate.0;
                return systems.start;
            }
        }

        self.catch_up_ticks();
        let skipping = self.active & !passing;
        self.active = passing;
        self.known.open_gates |= planned.gate.0;
        self.run(systems.clone());
        self.catch_up_ticks();
        self.active |= skipping;
        self.forget_gates();
        systems.end
    }

    fn forget_gates(&mut self) {
        (self.known.open_gates, self.known.closed_gates) = self.gating.known_gates();
    }

    fn forget_topics(&mut self) {
        (self.known.busy_topics, self.known.has_asked_for_topics) = (u64::MAX, false);
    }

    fn catch_up_ticks(&mut self) {
        let lag = std::mem::take(&mut self.lag);
        if lag > 0 {
            for member in Bits(self.active) {
                self.batch.spaces[member].storage.advance_tick(lag);
            }
        }
    }

    /// Runs a system that needs extra work per space: opening event channels, or testing a condition.
    fn run_with_care(&mut self, planned: &Planned, body: &dyn Fetching) {
        self.catch_up_ticks();
        let is_quiet = planned.topics & self.known.busy_topics == 0;
        let due = self.admit(planned);
        self.run_due(planned, body, is_quiet, due);
        if !planned.system.needs.writes.is_empty() {
            self.forget_topics();
        }
    }

    /// Runs a system in the spaces of the set `due`, whose ticks are up to date.
    fn run_due(&mut self, planned: &Planned, body: &dyn Fetching, is_quiet: bool, mut due: u64) {
        while due != 0 {
            let stretch = first_stretch_of(due);
            let Batch { spaces, ahead, split, .. } = self.batch;
            ahead.advance();
            let mut call = Call::new(self.plan, *split, ahead.next, Some(&mut self.pending));
            call.is_quiet = is_quiet;
            call.prefetches = ahead.is_cold && planned.is_likely_busy(is_quiet);
            // SAFETY: as in `run_plain`.
            let outcome = caught(|| unsafe {
                body.run(planned, &mut call, shared(&spaces[stretch.clone()]))
            });
            let ran = stretch.start..stretch.start + call.begun;
            due &= !Bits::below(ran.end).0;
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
                Err(message) => self.halt(member, Some(planned), message),
            }
        }
        due
    }

    /// After a system has run in the spaces `ran`, advances their ticks, applies its commands and reports problems. If
    /// the call returned `Break` or panicked, it did so in the last of those spaces.
    fn finish(&mut self, planned: &Planned, ran: Range<usize>, outcome: Outcome) {
        let last = ran.end - 1;
        if let Ok(ControlFlow::Break(())) = outcome {
            self.plan.record_run(self.batch.spaces[last], planned);
        }
        for member in ran.clone() {
            planned.finish(self.batch.spaces[member]);
        }
        let mut applied = Ok(());
        if !self.pending.is_empty() {
            applied = caught(|| self.pending.finish(self.batch.spaces[last], outcome.is_ok()));
            self.forget_topics();
            self.forget_gates();
        }
        for member in ran {
            self.batch.drain_problems(member, Some(&planned.system.label));
        }
        if let Err(message) = outcome.and(applied) {
            self.halt(last, Some(planned), message);
        }
    }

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
                self.halt(member, Some(planned), message);
            }
        }
        self.forget_topics();
        self.forget_gates();
    }

    /// Ends a space's step after a panic. The space's tick must be up to date, with no `lag`
    /// outstanding.
    #[cold]
    fn halt(&mut self, member: usize, planned: Option<&Planned>, message: Box<str>) {
        self.active &= !(1 << member);
        self.batch.report_panic(member, planned.map(|planned| &planned.system.label), message);
    }
}

/// What [`Fetching::run`] returned, or the message of its panic.
type Outcome = Result<ControlFlow<()>, Box<str>>;

/// The first *stretch* of a set of spaces that is not empty: its lowest member, and those that follow without a gap.
#[inline(always)]
fn first_stretch_of(members: u64) -> Range<usize> {
    let start = members.trailing_zeros() as usize;
    start..start + (members >> start).trailing_ones() as usize
}

#[inline(always)]
fn shared<'a>(spaces: &'a [&mut Space]) -> &'a [&'a Space] {
    // SAFETY: `&mut Space` and `&Space` have the same layout, and the list cannot be used mutably
    // while the result lives.
    unsafe { slice::from_raw_parts(spaces.as_ptr().cast(), spaces.len()) }
}
