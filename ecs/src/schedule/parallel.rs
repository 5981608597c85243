//! Running the systems of one large space on several threads.
//!
//! The systems of a [stage](super::plan) may run in parallel, but handing them to other threads costs far more than an
//! idle system does. So stages are timed. Consecutive stages that took next to no time in their last run are run one
//! after another on this thread, and are timed together. If together they take long, each of them is tried in parallel
//! again in the next step. No result depends on which way a stage runs.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::batch::Batch;
use super::call::Call;
use super::plan::Plan;
use super::states::{GateBit, Gating};
use super::system::Body;
use crate::space::{Pending, Space};
use crate::util::bits::{Bits, WORD};
use crate::util::unwind::caught;

/// A stage that takes less time than this is *quick*: other threads would not make it faster.
const QUICK_STAGE: Duration = Duration::from_micros(1);
/// If consecutive quick stages take longer than this together, at least one has become slow. It is not known which, so
/// all are marked as slow.
const QUICK_SPAN: Duration = Duration::from_micros(20);
/// Both limits grow by this much for each system, to allow for cache misses and for reading the clock.
const PER_SYSTEM: Duration = Duration::from_nanos(100);

/// The position of a system that panicked, and the panic's message.
type Failure = (usize, Box<str>);

/// A bit for each stage of a plan, set unless the stage was quick in its last run. All spaces share these bits.
#[derive(Default)]
pub(super) struct SlowStages(Vec<AtomicU64>);

impl SlowStages {
    /// Makes room for this many stages. A stage that has never run counts as slow.
    pub(super) fn resize(&mut self, stages: usize) {
        self.0.resize_with(stages.div_ceil(WORD), || u64::MAX.into());
    }

    /// The first slow stage in a range, or the end of the range.
    fn first_in(&self, stages: Range<usize>) -> usize {
        let mut passed = Bits::below(stages.start % WORD).0;
        for word in stages.start / WORD..stages.end.div_ceil(WORD) {
            if let Some(bit) = Bits(self.0[word].load(Relaxed) & !passed).next() {
                return stages.end.min(word * WORD + bit);
            }
            passed = 0;
        }
        stages.end
    }

    fn set(&self, stage: usize, is_slow: bool) {
        let (word, bit) = (&self.0[stage / WORD], 1 << (stage % WORD));
        if is_slow {
            word.fetch_or(bit, Relaxed);
        } else {
            word.fetch_and(!bit, Relaxed);
        }
    }
}

impl Batch<'_, '_, '_> {
    /// Runs some stages in a batch of one space. Returns false if a system panicked.
    pub(super) fn run_stages(
        &mut self,
        plan: &Plan,
        mut stages: Range<usize>,
        gating: Gating,
    ) -> bool {
        while !stages.is_empty() {
            let quick = stages.start..plan.slow_stages.first_in(stages.clone());
            let current =
                if quick.is_empty() { stages.start..stages.start + 1 } else { quick.clone() };
            let systems = plan.stages[current.start].start..plan.stages[current.end - 1].end;
            let allowance = PER_SYSTEM * systems.len() as u32;

            let work = if quick.is_empty() && systems.len() > 1 {
                self.run_in_parallel(plan, systems, gating)
            } else {
                let start = Instant::now();
                (self.run_in_turn(plan, systems, gating, 1) != 0).then(|| start.elapsed())
            };
            let Some(work) = work else { return false };

            if quick.is_empty() && work < QUICK_STAGE + allowance {
                plan.slow_stages.set(current.start, false);
            } else if work > QUICK_SPAN + allowance {
                quick.for_each(|stage| plan.slow_stages.set(stage, true));
            }
            stages.start = current.end;
        }
        true
    }

    /// Runs the systems of one stage in parallel. Returns the sum of the times that they took, or
    /// `None` if one panicked.
    fn run_in_parallel(
        &mut self,
        plan: &Plan,
        mut stage: Range<usize>,
        gating: Gating,
    ) -> Option<Duration> {
        let (space, last) = (&mut *self.spaces[0], stage.end - 1);
        let first = &plan.systems[stage.start];
        if gating == Gating::ByStates && first.gate != GateBit::NONE {
            match caught(|| plan.states.passes(space, &first.gates)) {
                Ok(true) => {}
                Ok(false) => return Some(Duration::ZERO),
                Err(message) => {
                    self.report_panic(0, None, message);
                    return None;
                }
            }
        }
        for planned in &plan.systems[stage.clone()] {
            plan.open_channels(space, planned);
        }
        match first.is_due(space) {
            Ok(true) => {}
            Ok(false) => stage.start += 1,
            Err(message) => {
                self.report_panic(0, Some(&first.system.label), message);
                return None;
            }
        }

        let mut pending = Pending::default();
        pending.take_memory(space);
        // SAFETY: the space is borrowed exclusively, and the plan has found no conflicting access
        // within the stage.
        let outcome =
            unsafe { call_in_parallel(plan, space, stage.clone(), 0, Some(&mut pending)) };
        // The systems before one that panicked have run, as they would have on one thread.
        let first_failed = outcome.as_ref().err().map_or(stage.end, |&(position, _)| position);
        for (position, planned) in stage.clone().zip(&plan.systems[stage]) {
            if position < first_failed {
                plan.record_run(space, planned);
            }
            planned.finish(space);
        }
        let applied = caught(|| pending.finish(space, outcome.is_ok()));
        pending.return_memory(space);

        self.drain_problems(0, Some(&plan.system(last).label));
        let (position, message) = match (outcome, applied) {
            (Ok(work), Ok(())) => return Some(work),
            (Ok(_), Err(message)) => (last, message),
            (Err(failure), _) => failure,
        };
        self.report_panic(0, Some(&plan.system(position).label), message);
        None
    }
}

/// Calls some systems of a stage in parallel, and returns the sum of the times that they took.
/// `lag` is how many systems of the stage come before these.
///
/// # Safety
/// Nothing else uses the space, and the systems' accesses do not conflict.
unsafe fn call_in_parallel(
    plan: &Plan,
    space: &Space,
    stage: Range<usize>,
    lag: u64,
    pending: Option<&mut Pending>,
) -> Result<Duration, Failure> {
    if stage.len() > 1 {
        let half = stage.len() / 2;
        let middle = stage.start + half;
        // SAFETY: the caller's contract, and each system is called once.
        let (earlier, later) = unsafe {
            rayon::join(
                || call_in_parallel(plan, space, stage.start..middle, lag, None),
                || call_in_parallel(plan, space, middle..stage.end, lag + half as u64, pending),
            )
        };
        return Ok(earlier? + later?);
    }
    let planned = &plan.systems[stage.start];
    let Body::Fetching(body) = &planned.system.body else {
        unreachable!("an exclusive system is a stage of its own")
    };
    #[cfg(feature = "trace")]
    let _span = planned.enter_span();
    let mut call = Call::new(plan, true, None, pending);
    call.lag = lag;
    let start = Instant::now();
    // SAFETY: the caller's contract, and the plan has rejected systems whose own parameters
    // conflict.
    match caught(|| unsafe { body.run(planned, &mut call, &[space]) }) {
        Ok(_) => Ok(start.elapsed()),
        Err(message) => Err((stage.start, message)),
    }
}
