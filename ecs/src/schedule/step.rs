//! One step of a batch of spaces: their clocks, plug-ins and states, the systems, and the tidying afterwards.
//!
//! A *batch* is a few spaces that run each system together, and a *member* is a space's position in it. `active` has a
//! bit for each member whose step no panic has ended. A *stage* is a set of consecutive systems that can run in
//! parallel. A space's *extras* hold what not every space needs, such as events and hooks.

use std::ops::Range;
use std::slice;
use std::time::{Duration, Instant};

use super::batch::{Batch, Sink};
use super::plan::Plan;
use super::saved_readers;
use super::states::Gating;
use crate::error::Error;
use crate::space::{Ahead, Space};
use crate::util::bits::Bits;
use crate::util::label::Label;
use crate::util::unwind::caught;

/// With fewer entities, handing systems to other threads costs more than it saves.
pub(super) const LARGE_SPACE: usize = 1 << 14;

impl Batch<'_, '_, '_> {
    /// Takes each space through a step, whose length `seconds` gives by its position. A panic ends its space's step.
    #[inline(always)]
    pub(super) fn step(&mut self, plan: &Plan, seconds: impl Fn(usize) -> f32) {
        #[cfg(feature = "trace")]
        let _span = tracing::info_span!("space", name = self.spaces[0].name()).entered();
        for (member, space) in self.spaces.iter_mut().enumerate() {
            space.time_mut().advance(seconds(member));
            space.age_tables_by_frame();
        }
        self.run_systems(plan);
    }

    /// Runs a step without advancing the clocks.
    pub(super) fn run_systems(&mut self, plan: &Plan) {
        let mut active = Bits::below(self.spaces.len()).0;
        let needs_set_up = !plan.setups.is_empty() || !plan.readers.readers.is_empty();
        for member in 0..self.spaces.len() {
            let is_ready = match &self.spaces[member].extras {
                Some(extras) => extras.is_idle_for(plan.id),
                None => !needs_set_up,
            };
            if !is_ready && !self.prepare(plan, member) {
                active &= !(1 << member);
            }
        }
        if plan.is_structured {
            self.run_structured(plan, active);
        } else {
            self.run_all_systems(plan, active);
        }
    }

    /// Installs the plan's plug-ins and event readers in a space, and passes on the problems that the space has had
    /// since its last step. Returns false if a plug-in has panicked.
    fn prepare(&mut self, plan: &Plan, member: usize) -> bool {
        let space = &mut *self.spaces[member];
        for setup in &plan.setups {
            if setup.is_in(space).is_none()
                && let Err(message) = caught(|| setup.install(space))
            {
                self.report_panic(member, None, message);
                self.drain_problems(member, None);
                return false;
            }
        }
        plan.subscribe(space);
        if !space.has_absent_readers(&plan.readers)
            && let Some(extras) = &mut space.extras
        {
            extras.note_ready_for(plan.id);
        }
        self.drain_problems(member, None);
        true
    }

    /// Runs a plan that has rates or states.
    #[inline(never)]
    fn run_structured(&mut self, plan: &Plan, mut active: u64) {
        if plan.root.has_rates() {
            // Each space has fixed steps of its own to take.
            self.with_each(active, |stepper| stepper.run_with_rates(plan));
        } else {
            active = self.with_each(active, |stepper| {
                stepper.begin(plan, stepper.space.time().elapsed_before())
            });
            active = self.run_all_systems(plan, active);
            self.with_each(active, |stepper| stepper.end(plan, stepper.space.time().elapsed()));
        }
        for member in 0..self.spaces.len() {
            if !self.spaces[member].is_idle_for(plan.id) {
                self.drain_problems(member, None);
            }
        }
    }

    /// Runs the systems of a plan without rates, as [`Self::run_span`] does.
    #[inline(always)]
    fn run_all_systems(&mut self, plan: &Plan, active: u64) -> u64 {
        self.run_span(plan, 0..plan.systems.len(), 0..plan.stages.len(), Gating::ByStates, active)
    }

    /// Calls `work` on each `active` space separately, and returns the set of spaces whose steps
    /// continue.
    #[inline(always)]
    fn with_each(
        &mut self,
        mut active: u64,
        work: impl Fn(&mut Stepper<'_, '_>) -> Result<(), Halt>,
    ) -> u64 {
        for member in Bits(active) {
            let sink = self.sink;
            let sink: &Sink<'_> =
                &move |_, space, system, error| sink(member, space, system, error);
            let space = &mut *self.spaces[member];
            if work(&mut Stepper { space, ahead: self.ahead, split: self.split, sink }).is_err() {
                active &= !(1 << member);
            }
        }
        active
    }

    /// Runs some consecutive systems, which make up these stages, in the `active` spaces. Returns
    /// the set of spaces in which no system panicked.
    #[inline(always)]
    fn run_span(
        &mut self,
        plan: &Plan,
        systems: Range<usize>,
        stages: Range<usize>,
        gating: Gating,
        active: u64,
    ) -> u64 {
        if plan.times.is_some() {
            return self.run_timed(plan, systems, gating, active);
        }
        let is_large = matches!(self.spaces, [space] if space.len() >= LARGE_SPACE);
        let has_parallel_stage = stages.len() < systems.len();
        if self.split && is_large && has_parallel_stage {
            return u64::from(active != 0 && self.run_stages(plan, stages, gating));
        }
        self.run_in_turn(plan, systems, gating, active)
    }

    #[cold]
    fn run_timed(
        &mut self,
        plan: &Plan,
        systems: Range<usize>,
        gating: Gating,
        mut active: u64,
    ) -> u64 {
        let times = plan.times.as_ref().expect("the plan is timed");
        for position in systems {
            let start = Instant::now();
            active = self.run_in_turn(plan, position..position + 1, gating, active);
            let (elapsed, mut times) = (start.elapsed(), times.lock());
            times.resize(plan.systems.len(), Duration::ZERO);
            times[position] += elapsed;
        }
        active
    }

    /// Ends the step of a space that has extras: removes the components that were there for one step, drops the events
    /// that have been read, and reports those that pile up.
    pub(super) fn tidy(&mut self, member: usize) {
        if let Err(message) = caught(|| self.spaces[member].remove_one_step_components()) {
            self.report_panic(member, None, message);
        }
        let space = &mut *self.spaces[member];
        if space.schedule_memory().is_some_and(|memory| memory.must_check_readers) {
            saved_readers::report_unclaimed(space);
        }
        self.drain_problems(member, None);
        let (space, sink) = (&mut *self.spaces[member], self.sink);
        if space.channels().is_empty() {
            return;
        }
        let tidied = caught(|| {
            space.extras().simulated.channels.iter_mut().for_each(|channel| channel.tidy());
            space.close_idle_channels();
        });
        if let Err(message) = tidied {
            sink(member, space, None, Error::Panic { message });
        }
        if space.extras().may_have_problems() {
            for problem in space.take_problems() {
                sink(member, space, None, problem);
            }
        }
    }
}

/// The error that ends a space's step after a panic. The panic has been reported already.
pub(super) struct Halt;

/// One space, for the parts of a step that deal with its own rates and states.
pub(super) struct Stepper<'s, 'a> {
    pub space: &'s mut Space,
    ahead: &'s mut Ahead<'a>,
    split: bool,
    sink: &'s Sink<'s>,
}

impl Stepper<'_, '_> {
    /// Makes the changes of state that are due before any system. `start` is when the step began.
    #[inline]
    pub(super) fn begin(&mut self, plan: &Plan, start: f64) -> Result<(), Halt> {
        self.change_states_at_start(plan, start)?;
        plan.admit_absent_readers(self.space);
        Ok(())
    }

    /// The counterpart of [`Self::begin`], after the last system.
    #[inline]
    pub(super) fn end(&mut self, plan: &Plan, now: f64) -> Result<(), Halt> {
        if self.space.is_in_inner_step() {
            // An inner schedule's step is a fixed step too. A change of state that it has requested
            // must not wait for the next step, since a frame may or may not begin in between.
            self.change_states(plan, now)?;
        }
        plan.admit_absent_readers(self.space);
        Ok(())
    }

    /// Runs some consecutive systems, which make up these stages.
    pub(super) fn run_span(
        &mut self,
        plan: &Plan,
        systems: Range<usize>,
        stages: Range<usize>,
    ) -> Result<(), Halt> {
        let spaces = slice::from_mut(&mut self.space);
        let mut batch = Batch { spaces, ahead: self.ahead, split: self.split, sink: self.sink };
        match batch.run_span(plan, systems, stages, Gating::None, 1) {
            0 => Err(Halt),
            _ => Ok(()),
        }
    }

    /// Runs an exit or an entry, which is a stage of its own.
    pub(super) fn run_one(&mut self, plan: &Plan, position: usize) -> Result<(), Halt> {
        let stage = plan.stages.partition_point(|stage| stage.end <= position);
        self.run_span(plan, position..position + 1, stage..stage + 1)
    }

    /// Does work that calls a user's `PartialEq`, `Clone` or `Drop`, any of which may panic.
    #[inline]
    pub(super) fn guarded<R>(&mut self, work: impl FnOnce(&mut Space) -> R) -> Result<R, Halt> {
        caught(|| work(self.space)).map_err(|message| self.halt(None, message))
    }

    #[cold]
    pub(super) fn halt(&self, system: Option<&Label>, message: Box<str>) -> Halt {
        self.report(system, Error::Panic { message });
        Halt
    }

    pub(super) fn report(&self, system: Option<&Label>, error: Error) {
        (self.sink)(0, self.space, system, error);
    }
}
