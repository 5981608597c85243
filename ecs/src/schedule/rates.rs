//! The step of a schedule that has fixed rates or states.
//!
//! The systems form a tree. A *level* lists, in order, groups of systems and the rates between
//! them, and each rate has a level of its own. The rates of one level take their steps in time
//! order, and simultaneous steps in the order of the schedule. That sequence is the same wherever
//! the frame boundaries fall, which is why the results do not depend on the frame rate.
//!
//! A *rate* runs its systems once in each fixed period, and a *frame* is one step of the whole schedule. A group's
//! *gates* are the states in which its systems run. A *stage* is a set of consecutive systems that can run in parallel.

use std::ops::Range;

use smallvec::SmallVec;

use super::plan::Plan;
use super::states::Gate;
use super::step::{Halt, Stepper};
use super::system::{Body, System};
use crate::error::Error;
use crate::space::{Period, Time};

/// A frame with more steps of one rate than this is reported as an error, since it would take too
/// long to finish.
const MOST_STEPS: u64 = 1 << 24;

/// The systems of a schedule, or of one of its rates.
#[derive(Default)]
pub(super) struct Level {
    parts: Vec<Part>,
    rates: Vec<Rate>,
}

/// Consecutive systems that have the same period.
struct Rate {
    period: Period,
    level: Level,
}

enum Part {
    Systems(Group),
    /// Takes the due steps of the rates in `Level::rates[..end]`. If a rate after those has a step that is earlier in
    /// time, that step is taken too, to keep all steps in time order.
    Rates {
        end: usize,
        /// The later rates that may not start yet, because a `before` or an `after` puts them behind a system that
        /// follows this part. This part stops when the next step in time belongs to one of those rates.
        held: Vec<usize>,
    },
}

/// Consecutive systems that run in the same states, so that one test skips them all.
pub(super) struct Group {
    pub systems: Range<usize>,
    pub stages: Range<usize>,
    pub gates: Vec<Gate>,
    /// Whether the previous part is a group with the same gates. A system that takes the whole space ends its
    /// group, because the state may have changed by the time that it returns.
    pub continues: bool,
}

/// The steps that one rate has still to take within the enclosing step.
struct Due {
    steps: Range<u64>,
    /// When the first of them ends.
    time: f64,
}

impl Level {
    pub(super) fn has_rates(&self) -> bool {
        !self.rates.is_empty()
    }

    /// Appends the system at `position`. `stage` is the number that a new stage would get, and `can_join` says
    /// whether the system could run side by side with the last stage. Returns whether it joins that stage.
    pub(super) fn push(
        &mut self,
        plan: &Plan,
        (system, position): (&System, usize),
        periods: &[Period],
        gates: Vec<Gate>,
        (stage, can_join): (usize, bool),
    ) -> bool {
        if let Some((&period, inner)) = periods.split_first() {
            let rate = self.rate_for(period);
            self.hold_back(plan, system, rate);
            let level = &mut self.rates[rate].level;
            return level.push(plan, (system, position), inner, gates, (stage, can_join));
        }
        let mut continues = false;
        if let Some(Part::Systems(group)) = self.parts.last_mut()
            && group.gates == gates
        {
            let is_exclusive =
                matches!(plan.system(group.systems.end - 1).body, Body::Exclusive(_));
            if group.systems.end == position && (gates.is_empty() || !is_exclusive) {
                group.systems.end += 1;
                group.stages.end += usize::from(!can_join);
                return can_join;
            }
            continues = true;
        }
        let (systems, stages) = (position..position + 1, stage..stage + 1);
        self.parts.push(Part::Systems(Group { systems, stages, gates, continues }));
        false
    }

    /// Makes sure that a rate takes its steps, for an `on_exit` or `on_enter` system that uses its
    /// clock.
    pub(super) fn push_rate(&mut self, periods: &[Period]) {
        if let Some((&period, inner)) = periods.split_first() {
            let rate = self.rate_for(period);
            self.rates[rate].level.push_rate(inner);
        }
    }

    /// The position of the rate that a new system with this period belongs to.
    fn rate_for(&mut self, period: Period) -> usize {
        let follows_rate = matches!(self.parts.last(), Some(Part::Rates { .. }));
        if !(follows_rate && self.rates.last().is_some_and(|rate| rate.period == period)) {
            self.rates.push(Rate { period, level: Self::default() });
        }
        match self.parts.last_mut() {
            Some(Part::Rates { end, .. }) => *end = self.rates.len(),
            _ => self.parts.push(Part::Rates { end: self.rates.len(), held: Vec::new() }),
        }
        self.rates.len() - 1
    }

    /// Keeps the steps of a new system's rate from running before the systems that `before` or
    /// `after` puts ahead of that system.
    fn hold_back(&mut self, plan: &Plan, system: &System, rate: usize) {
        let mut must_wait = false;
        for part in self.parts.iter_mut().rev() {
            match part {
                Part::Systems(group) => {
                    let mut earlier = group.systems.clone().map(|position| plan.system(position));
                    must_wait |= earlier.any(|other| other.must_precede(system));
                }
                Part::Rates { held, .. } if must_wait => held.push(rate),
                Part::Rates { .. } => {}
            }
        }
    }
}

impl Stepper<'_, '_> {
    /// Takes the space through one step of a plan that has rates.
    pub(super) fn run_with_rates(&mut self, plan: &Plan) -> Result<(), Halt> {
        let key = plan.rate_clock_key(self.space);
        let periods = plan.root.rates.iter().map(|rate| rate.period);
        let time = self.space.advance_rate_clock(key, periods);
        self.begin(plan, time.elapsed_before())?;
        self.run_level(plan, &plan.root, &time, true)?;
        self.end(plan, time.elapsed())
    }

    /// Runs one level. `time` is the enclosing step, within which the level's rates take their
    /// steps.
    fn run_level(
        &mut self,
        plan: &Plan,
        level: &Level,
        time: &Time,
        is_root: bool,
    ) -> Result<(), Halt> {
        let mut due: SmallVec<[Due; 8]> = SmallVec::new();
        for rate in &level.rates {
            due.push(self.due_steps(rate.period, time));
        }
        let ages_tables = is_root && level.has_rates() && !self.space.is_in_inner_step();
        let mut aged = ages_tables.then(|| Period::THIRTIETH.steps_reached(time.elapsed_before()));
        let mut was_skipped = false;
        for part in &level.parts {
            let (end, held) = match part {
                Part::Rates { end, held } => (*end, held),
                Part::Systems(group) => {
                    was_skipped = (was_skipped && group.continues)
                        || !self.guarded(|space| plan.states.passes(space, &group.gates))?;
                    if !was_skipped {
                        self.run_span(plan, group.systems.clone(), group.stages.clone())?;
                    }
                    continue;
                }
            };
            while due[..end].iter().any(|rate| !rate.steps.is_empty())
                && let Some(next) = earliest(&due)
                && !held.contains(&next)
            {
                let rate = &level.rates[next];
                let step = Time::of_fixed_step(rate.period, due[next].steps.start);
                due[next].steps.start += 1;
                due[next].time = rate.period.end_of(due[next].steps.start);
                if let Some(aged) = &mut aged {
                    self.space.age_tables_from(aged, step.elapsed());
                }

                self.space.push_clock(step, false);
                let outcome = self.run_level(plan, &rate.level, &step, false);
                self.space.pop_clock();
                outcome?;

                // States change once all steps of this time have run. After the last step of an inner rate, that is
                // left to the enclosing step.
                let next_time = earliest(&due).map(|next| due[next].time);
                if next_time.map_or(is_root, |next_time| next_time > step.elapsed()) {
                    self.finish_fixed_step(plan, step.elapsed())?;
                }
            }
        }
        if let Some(aged) = &mut aged {
            let last = Period::THIRTIETH.steps_reached(time.elapsed());
            self.space.age_tables_from(aged, Period::THIRTIETH.end_of(last));
        }
        Ok(())
    }

    fn due_steps(&mut self, period: Period, time: &Time) -> Due {
        let mut steps = time.due_steps(period);
        if steps.end.saturating_sub(steps.start) > MOST_STEPS {
            let (seconds, period) = (time.delta(), period.seconds());
            self.report(None, Error::TooManySteps { seconds, period, limit: MOST_STEPS });
            steps.end = steps.start;
        }
        Due { time: period.end_of(steps.start), steps }
    }

    /// Does the work that the start of a frame would do, so that it makes no difference whether a
    /// frame starts after this fixed step.
    fn finish_fixed_step(&mut self, plan: &Plan, now: f64) -> Result<(), Halt> {
        self.change_states(plan, now)?;
        self.guarded(|space| plan.admit_readers_and_drop_events(space))
    }
}

/// The position of the rate whose step is next. In a tie, the first rate wins.
fn earliest(due: &[Due]) -> Option<usize> {
    let pending = (0..due.len()).filter(|&rate| !due[rate].steps.is_empty());
    pending.min_by(|&a, &b| due[a].time.total_cmp(&due[b].time))
}
