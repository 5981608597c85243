//! Each space's clock, and the arithmetic of fixed steps.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

/// The clock of one space, and the only resource that every space has. A run advances the clock
/// before the first system, so time stands still in a space that is left out of runs.
///
/// A system at a [fixed rate](crate::IntoSystem::every) sees the clock of its rate instead: `delta` is the
/// period, and `step` and `elapsed` count the rate's own steps.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// let mut space = Space::new("dream");
/// space.time_mut().set_scale(0.5);
/// Schedule::new().run([&mut space], 1.0)?;
/// assert_eq!((space.time().step(), space.time().delta()), (1, 0.5));
/// assert_eq!(space.time().fixed_steps(0.125), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Time {
    step: u64,
    elapsed: f64,
    elapsed_before: f64,
    delta: f32,
    scale: f32,
}

impl Default for Time {
    fn default() -> Self {
        Self { step: 0, elapsed: 0.0, elapsed_before: 0.0, delta: 0.0, scale: 1.0 }
    }
}

impl Time {
    /// The seconds that this step covers, scaled.
    #[inline]
    pub fn delta(&self) -> f32 {
        self.delta
    }

    /// The scaled seconds of all steps up to and including this one.
    #[inline]
    pub fn elapsed(&self) -> f64 {
        self.elapsed
    }

    /// How many steps have begun: 1 during the first.
    #[inline]
    pub fn step(&self) -> u64 {
        self.step
    }

    /// How fast the clock runs: 1 by default.
    pub fn scale(&self) -> f32 {
        self.scale
    }

    /// Sets how fast the clock runs, from the next step on.
    ///
    /// # Panics
    /// If `scale` is negative or not finite.
    pub fn set_scale(&mut self, scale: f32) {
        assert!(scale.is_finite() && scale >= 0.0, "a time scale of {scale} is not possible");
        self.scale = scale;
    }

    /// How many fixed steps of `period` seconds fall due in this step. Remainders carry over. If
    /// this step's length is a whole number of periods, within `f32` precision, the result is
    /// always that number.
    ///
    /// # Panics
    /// If `period` is not positive.
    #[track_caller]
    pub fn fixed_steps(&self, period: f32) -> u32 {
        let exact = Period::new(period);
        let in_this_step = f64::from(self.delta) / f64::from(period);
        if (in_this_step - in_this_step.round()).abs() <= in_this_step * f64::from(f32::EPSILON) {
            return in_this_step.round() as u32;
        }
        let due = self.due_steps(exact);
        u32::try_from(due.end.saturating_sub(due.start)).unwrap_or(u32::MAX)
    }

    /// How far the clock is into the next fixed step of `period` seconds, from 0 to 1.
    ///
    /// # Panics
    /// If `period` is not positive.
    #[track_caller]
    pub fn fixed_fraction(&self, period: f32) -> f32 {
        let exact = Period::new(period);
        let last_step = exact.end_of(exact.steps_reached(self.elapsed));
        ((self.elapsed - last_step) / f64::from(period)).clamp(0.0, 1.0) as f32
    }

    /// The `elapsed` of the previous step.
    pub(crate) fn elapsed_before(&self) -> f64 {
        self.elapsed_before
    }

    #[inline]
    pub(crate) fn advance(&mut self, seconds: f32) {
        self.step += 1;
        self.delta = seconds * self.scale;
        self.elapsed_before = self.elapsed;
        self.elapsed += f64::from(self.delta);
    }

    /// The clock that follows one at `step` and `elapsed`, after one more step of `delta` seconds. `delta` is already
    /// scaled.
    pub(super) fn step_after(step: u64, elapsed: f64, delta: f32) -> Self {
        let end = elapsed + f64::from(delta);
        Self { step: step + 1, elapsed: end, elapsed_before: elapsed, delta, scale: 1.0 }
    }

    /// The clock of a fixed rate during one of its steps.
    pub(crate) fn of_fixed_step(period: Period, step: u64) -> Self {
        let (elapsed_before, elapsed) =
            (period.end_of(step.saturating_sub(1)), period.end_of(step));
        Self { step, elapsed, elapsed_before, delta: period.seconds, scale: 1.0 }
    }

    /// This clock with the scale of another. All the clocks of a space have one scale.
    pub(super) fn with_scale_of(self, other: &Self) -> Self {
        Self { scale: other.scale, ..self }
    }

    /// The numbers of a rate's steps that end within this step.
    pub(crate) fn due_steps(&self, period: Period) -> Range<u64> {
        period.steps_reached(self.elapsed_before) + 1..period.steps_reached(self.elapsed) + 1
    }

    /// If only rounding error keeps this step from ending at the same time as a fixed step of `period`, makes it end
    /// exactly then. Otherwise the error of an `f32` such as `1.0 / 60.0` would accumulate, and after some hours a
    /// frame as long as the period would have two fixed steps or none.
    pub(super) fn align_with(&mut self, period: Period) {
        /// Frames and fixed steps are kept aligned if they coincide at least once in this many
        /// steps.
        const LONGEST_CYCLE: f64 = 32.0;
        let nearest = period.end_of((self.elapsed / period.exact_seconds()).round() as u64);
        let cycle = LONGEST_CYCLE * f64::from(self.delta.max(period.seconds));
        let tolerance = (self.elapsed.min(cycle) * ROUNDING).min(f64::from(self.delta) / 4.0);
        if (nearest - self.elapsed).abs() <= tolerance {
            self.elapsed = nearest;
        }
    }
}

/// The largest relative error that rounding to `f32` causes in the ratio of a scaled frame time to
/// a period.
const ROUNDING: f64 = 2.0 * f32::EPSILON as f64;
/// The tolerance for rounding error grows with the elapsed time, up to this many seconds.
const MOST_ALLOWANCE: f64 = 1.0 / 2048.0;
/// Beyond this number of steps an `f64` cannot tell one from the next.
const LAST_STEP: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The period of a fixed rate, as the fraction that its `f32` stands for.
///
/// Six times `1.0 / 60.0` is not `0.1` in floating point, so the steps of those two rates would
/// drift apart. As the fractions 1/60 and 1/10 they coincide for ever, and the order of any two
/// steps is exact.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Period {
    seconds: f32,
    /// A whole number, as the denominator is too.
    numerator: f64,
    denominator: f64,
}

impl Period {
    pub(crate) const THIRTIETH: Self =
        Self { seconds: 1.0 / 30.0, numerator: 1.0, denominator: 30.0 };

    /// Takes the first convergent of the continued fraction that is within an `f32`'s precision of `seconds`.
    #[track_caller]
    pub(crate) fn new(seconds: f32) -> Self {
        assert!(seconds > 0.0, "a period of {seconds} seconds is not possible");
        let target = f64::from(seconds.min(f32::MAX));
        let (mut previous, mut current) = ((1.0, 0.0), (target.floor(), 1.0));
        let mut remainder = target.fract();
        while remainder > 0.0
            && (current.0 / current.1 - target).abs() > target * f64::from(f32::EPSILON)
        {
            let inverse = remainder.recip();
            let term = inverse.floor();
            let next = (term * current.0 + previous.0, term * current.1 + previous.1);
            (previous, current, remainder) = (current, next, inverse - term);
        }
        Self { seconds, numerator: current.0, denominator: current.1 }
    }

    pub(crate) fn seconds(self) -> f32 {
        self.seconds
    }

    fn exact_seconds(self) -> f64 {
        self.numerator / self.denominator
    }

    /// The time at which a step ends. It is rounded once, so equal fractions give equal times.
    pub(crate) fn end_of(self, step: u64) -> f64 {
        step as f64 * self.numerator / self.denominator
    }

    /// How many steps end no later than `time`.
    pub(crate) fn steps_until(self, time: f64) -> u64 {
        let estimate = (time / self.exact_seconds()).min(LAST_STEP) as u64;
        if self.end_of(estimate + 1) <= time {
            estimate + 1
        } else if self.end_of(estimate) > time {
            estimate.saturating_sub(1)
        } else {
            estimate
        }
    }

    /// How many steps have ended when the clock reads `elapsed`, including a step that is missed
    /// only by rounding error. The tolerance is the same for all periods, so no frame ends between
    /// two steps that coincide.
    pub(crate) fn steps_reached(self, elapsed: f64) -> u64 {
        self.steps_until(elapsed + (elapsed * ROUNDING).min(MOST_ALLOWANCE))
    }
}

impl PartialEq for Period {
    fn eq(&self, other: &Self) -> bool {
        (self.numerator, self.denominator) == (other.numerator, other.denominator)
    }
}
