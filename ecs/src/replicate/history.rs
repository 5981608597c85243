//! The latest values of an entity's interpolated components, each with the server's step.

use std::collections::VecDeque;

use crate::{AnyComponent, Component, ComponentType};

/// The most values that are kept of one component.
const MOST_SAMPLES: usize = 32;

/// A value, and the first and the last step at which the server is known to have had it.
struct Sample {
    from: u64,
    until: u64,
    value: AnyComponent,
}

#[derive(Default)]
pub(super) struct History(Vec<(ComponentType, VecDeque<Sample>)>);

impl History {
    /// Adds the value of a step. The previous value held at least until `still_until`.
    pub(super) fn push(&mut self, value: AnyComponent, step: u64, still_until: u64) {
        let position = self.0.iter().position(|(ty, _)| *ty == value.ty()).unwrap_or_else(|| {
            self.0.push((value.ty(), VecDeque::new()));
            self.0.len() - 1
        });
        let samples = &mut self.0[position].1;
        // If the server's space has been restored to an earlier step, samples from that step on no longer apply.
        samples.retain(|sample| sample.from < step);
        if let Some(last) = samples.back_mut() {
            last.until = last.until.max(still_until).min(step - 1);
        }
        if samples.len() == MOST_SAMPLES {
            samples.pop_front();
        }
        samples.push_back(Sample { from: step, until: step, value });
    }

    pub(super) fn forget(&mut self, ty: ComponentType) {
        self.0.retain(|(other, _)| *other != ty);
    }

    pub(super) fn between<T: Component>(&self, step: f64) -> Option<(&T, &T, f32)> {
        let (_, samples) = self.0.iter().find(|(ty, _)| *ty == ComponentType::of::<T>())?;
        let later = samples.partition_point(|sample| sample.from as f64 <= step);
        let [before, after] =
            [later.saturating_sub(1), later.min(samples.len() - 1)].map(|at| &samples[at]);
        let span = after.from.saturating_sub(before.until) as f64;
        let fraction =
            if span > 0.0 { ((step - before.until as f64) / span).max(0.0) } else { 0.0 };
        Some((before.value.downcast_ref()?, after.value.downcast_ref()?, fraction as f32))
    }
}
