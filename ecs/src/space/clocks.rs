//! The clocks of fixed rates, and swapping them with the space's own.
//!
//! A *rate* is a fixed timestep at which some systems run. An *inner schedule* is one that a system of another schedule
//! runs. While either takes a step, its clock replaces the resource [`Time`], and the replaced clocks wait on a stack.
//! Code that copies the space meanwhile must use [`Space::frame_time`].

use serde::{Deserialize, Serialize};

use super::state::Space;
use super::time::{Period, Time};
use crate::util::snug::push_snugly;

/// The most clocks that a space keeps. Without a limit, a program that keeps creating schedules
/// with new labels would make the space grow for ever.
const MOST_CLOCKS: usize = 1024;

/// How far one inner schedule, or the fixed rates of one schedule, have run in a space.
///
/// A clock that the space does not have yet does not start at zero: it starts at the enclosing
/// clock's elapsed time, as if it had always been running. So renaming a system, which changes the
/// clock's `key`, does not set the clock back.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// A hash of the labels of the systems that the clock times, and of the systems that run them.
    pub key: u64,
    pub step: u64,
    pub elapsed: f64,
}

/// A clock that is temporarily replaced by another clock.
#[derive(Clone, Copy)]
pub(crate) struct Suspended {
    pub time: Time,
    /// True if an inner schedule's clock replaced this one, and false if a rate of the same
    /// schedule did.
    for_inner_schedule: bool,
}

impl Space {
    fn suspended_clocks(&self) -> &[Suspended] {
        self.schedule_memory().map_or(&[], |memory| &memory.suspended)
    }

    /// Whether a fixed step or an inner schedule is under way.
    pub(crate) fn is_in_inner_step(&self) -> bool {
        !self.suspended_clocks().is_empty()
    }

    /// The space's own clock, even while a rate's clock replaces it.
    pub(crate) fn frame_time(&self) -> Time {
        let current = self.time();
        self.suspended_clocks().first().map_or(*current, |frame| frame.time.with_scale_of(current))
    }

    /// The clock that a running schedule's systems without a rate see. `levels_out` is 0 for the innermost
    /// schedule, 1 for the one that runs it, and so on.
    pub(crate) fn schedule_time(&self, levels_out: usize) -> Time {
        let stack = self.suspended_clocks();
        let mut calls = (0..stack.len()).rev().filter(|&depth| stack[depth].for_inner_schedule);
        let depth = calls.nth(levels_out).map_or(0, |call| call + 1);
        stack.get(depth).map_or(*self.time(), |suspended| suspended.time)
    }

    /// Puts `time` in the place of the clock, until [`Self::pop_clock`].
    pub(crate) fn push_clock(&mut self, time: Time, for_inner_schedule: bool) {
        let outer = *self.time();
        self.schedule_memory_mut().suspended.push(Suspended { time: outer, for_inner_schedule });
        *self.time_mut() = time.with_scale_of(&outer);
    }

    pub(crate) fn pop_clock(&mut self) {
        // The stack is empty if a system has replaced the whole space with another.
        if let Some(outer) = self.schedule_memory_mut().suspended.pop() {
            *self.time_mut() = outer.time.with_scale_of(self.time());
        }
    }

    /// Advances the clock of an inner schedule by one step, and returns it.
    pub(crate) fn advance_inner_clock(&mut self, key: u64, seconds: f32) -> Time {
        let period = (seconds > 0.0).then(|| Period::new(seconds));
        let start = self.time().elapsed_before();
        let (step, elapsed) = match (self.clock(key), period) {
            (Some(clock), _) => (clock.step, clock.elapsed),
            (None, Some(period)) => {
                let step = period.steps_reached(start);
                (step, period.end_of(step))
            }
            (None, None) => (0, start),
        };
        let mut time = Time::step_after(step, elapsed, seconds);
        if let Some(period) = period {
            time.align_with(period);
        }
        self.set_clock(key, &time);
        if !self.is_in_inner_step() {
            self.age_tables_from(&mut Period::THIRTIETH.steps_until(elapsed), time.elapsed());
        }
        time
    }

    /// Advances the clock that drives a schedule's fixed rates, and returns it. That clock reads
    /// the same as the space's current [`Time`], unless another schedule has also advanced that
    /// `Time`.
    pub(crate) fn advance_rate_clock(
        &mut self,
        key: u64,
        periods: impl Iterator<Item = Period>,
    ) -> Time {
        let current = *self.time();
        let apart = self.clock(key).filter(|clock| clock.elapsed != current.elapsed_before());
        let mut time = match apart {
            Some(clock) => Time::step_after(clock.step, clock.elapsed, current.delta()),
            None => current,
        };
        periods.for_each(|period| time.align_with(period));
        if apart.is_none() && !self.is_in_inner_step() {
            *self.time_mut() = time;
        }
        self.set_clock(key, &time);
        time
    }

    fn clock(&self, key: u64) -> Option<Clock> {
        self.schedule_memory()?.clocks.iter().find(|clock| clock.key == key).copied()
    }

    fn set_clock(&mut self, key: u64, time: &Time) {
        let clocks = &mut self.schedule_memory_mut().clocks;
        let new = Clock { key, step: time.step(), elapsed: time.elapsed() };
        if let Some(clock) = clocks.iter_mut().find(|clock| clock.key == key) {
            *clock = new;
            return;
        }
        if clocks.len() >= MOST_CLOCKS {
            clocks.remove(0);
        }
        push_snugly(clocks, new);
    }

    /// Ages the empty tables by one frame. A table that stays empty for a while is *retired*, which
    /// lets another archetype reuse its number (see `storage::retire`).
    ///
    /// Table numbers decide the order of query results, and systems at a fixed rate must see the
    /// same order at any frame rate. So in a space that has rates, tables age with simulated time
    /// instead, in [`Self::age_tables_from`].
    #[inline]
    pub(crate) fn age_tables_by_frame(&mut self) {
        let (step, extras) = (self.time().step(), &self.extras);
        let has_no_rates = || {
            let memory =
                extras.as_ref().and_then(|extras| extras.simulated.schedule_memory.as_ref());
            memory.is_none_or(|memory| memory.clocks.is_empty())
        };
        self.storage.age_tables(step, has_no_rates);
    }

    /// Ages the empty tables by one period (see `storage::retire`) for each thirtieth of a second
    /// up to `time`. `ended` counts the periods that have ended so far.
    pub(crate) fn age_tables_from(&mut self, ended: &mut u64, time: f64) {
        let due = Period::THIRTIETH.steps_until(time).saturating_sub(*ended);
        *ended += due;
        // After two periods every empty table has retired.
        (0..due.min(2)).for_each(|_| self.storage.end_retirement_period());
    }
}
