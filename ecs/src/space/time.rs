//! Each space's clock.

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

/// The clock of one space, and the one resource that every space has. A run moves it on before the
/// first system, so a space that is left out of runs stands still.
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

    /// How many fixed steps of `period` seconds fall due in this step. Remainders carry over. A step
    /// that is a whole number of periods, as nearly as `f32` can say, always has that many.
    pub fn fixed_steps(&self, period: f32) -> u32 {
        let in_this_step = f64::from(self.delta) / f64::from(period);
        if (in_this_step - in_this_step.round()).abs() <= in_this_step * ROUNDING {
            return in_this_step.round() as u32;
        }
        (periods(self.elapsed, period).floor() - periods(self.elapsed_before, period).floor())
            as u32
    }

    /// How far the clock is into the next fixed step of `period` seconds, from 0 to 1.
    pub fn fixed_fraction(&self, period: f32) -> f32 {
        periods(self.elapsed, period).fract() as f32
    }

    /// Returns the delta that it had.
    pub(crate) fn replace_delta(&mut self, seconds: f32) -> f32 {
        std::mem::replace(&mut self.delta, seconds)
    }

    #[inline]
    pub(crate) fn advance(&mut self, seconds: f32) {
        self.step += 1;
        self.delta = seconds * self.scale;
        self.elapsed_before = self.elapsed;
        self.elapsed += f64::from(self.delta);
    }
}

/// The most by which the rounding of two `f32`s changes their ratio.
const ROUNDING: f64 = f32::EPSILON as f64;

/// The periods in some seconds. Where rounding leaves a whole number just short, it counts as reached.
fn periods(seconds: f64, period: f32) -> f64 {
    let count = seconds / f64::from(period);
    if count.ceil() - count <= (count * ROUNDING).min(0.01) { count.ceil() } else { count }
}
