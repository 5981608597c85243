//! How long one stage of a frame takes.

use std::{collections::VecDeque, time::Instant};

/// The latest durations of one stage, in milliseconds.
#[derive(Clone, Debug)]
pub struct Timings {
    samples: VecDeque<f64>,
    limit: usize,
}

impl Timings {
    /// Remembers the last `limit` durations.
    pub fn new(limit: usize) -> Self {
        Self { samples: VecDeque::new(), limit }
    }

    /// Runs `stage` and notes how long it took.
    pub fn time<R>(&mut self, stage: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = stage();
        self.samples.push_back(start.elapsed().as_secs_f64() * 1e3);
        if self.samples.len() > self.limit {
            self.samples.pop_front();
        }
        result
    }

    /// Whether nothing was timed.
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// Only the last `count` durations.
    pub fn latest(&self, count: usize) -> Self {
        let samples = self.samples.range(self.samples.len().saturating_sub(count)..);
        Self { samples: samples.copied().collect(), limit: count }
    }

    /// The median; zero if nothing was timed.
    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The duration that this fraction of the samples lie below: 0 gives the fastest and 1 the
    /// slowest. Zero if nothing was timed.
    pub fn quantile(&self, fraction: f64) -> f64 {
        let mut sorted = Vec::from(self.samples.clone());
        sorted.sort_by(f64::total_cmp);
        let at = fraction * sorted.len().saturating_sub(1) as f64;
        let sample = |i: f64| sorted.get(i as usize).copied().unwrap_or(0.0);
        sample(at.floor()) + (sample(at.ceil()) - sample(at.floor())) * at.fract()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        let timings = Timings { samples: [4.0, 1.0, 9.0, 2.0].into(), limit: 4 };
        assert_eq!([0.0, 0.5, 1.0].map(|fraction| timings.quantile(fraction)), [1.0, 3.0, 9.0]);
        assert_eq!(Timings::new(4).median(), 0.0);
    }
}
