//! Timers: events that scripts have scheduled for later. They are stored in a component, so they are forked, saved and
//! transferred with their entity. A timer *rings* when its handler is called.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::error::Outcome;
use crate::{Component, Entity, Space, Value};

const MOST_TIMERS: usize = 256;

/// An entity's timers, in the order in which they were set. No two have the same handler.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(sparse, name = "spaces::Timers")]
pub(super) struct Timers(pub Vec<Timer>);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Timer {
    pub handler: SmolStr,
    /// The seconds until the timer runs out. It is a countdown and not a deadline, since a transfer moves it to a space
    /// with another clock. It goes below zero if the handler is postponed because the scripts' budget is used up.
    pub left: f64,
    pub period: Option<f64>,
    pub data: Value,
}

/// Sets a timer, in place of any with the same handler.
pub(super) fn set(space: &mut Space, entity: Entity, timer: Timer) -> Outcome<()> {
    if !(timer.left >= 0.0 && timer.left.is_finite()) {
        return Err(format!("a timer cannot be set to {} seconds", timer.left).into());
    }
    cancel(space, entity, &timer.handler);
    space.insert_if_absent(entity, Timers::default())?;
    let Timers(timers) = space.get_mut(entity)?;
    if timers.len() >= MOST_TIMERS {
        return Err(format!("an entity has at most {MOST_TIMERS} timers").into());
    }
    timers.push(timer);
    Ok(())
}

/// Returns whether there was such a timer.
pub(super) fn cancel(space: &mut Space, entity: Entity, handler: &str) -> bool {
    let Ok(Timers(timers)) = space.get_mut(entity) else { return false };
    timers.extract_if(.., |timer| timer.handler == handler).count() > 0
}

impl Timer {
    fn has_run_out(&self, step: f64) -> bool {
        // The tolerance makes sixty steps of a sixtieth count as a second, though their rounded sum is slightly
        // off.
        self.left <= step * 1e-3
    }
}

/// Subtracts a step from every timer, and returns those that have run out.
pub(super) fn advance(space: &mut Space) -> Vec<(Entity, SmolStr)> {
    let (step, mut due) = (f64::from(space.time().delta()), Vec::new());
    space.query::<(Entity, &mut Timers)>().for_each(|(target, Timers(timers))| {
        for timer in timers {
            timer.left -= step;
            if timer.has_run_out(step) {
                due.push((target, timer.handler.clone()));
            }
        }
    });
    due
}

/// One ring of a timer.
pub(super) struct Ring {
    pub data: Value,
    /// Whether its next period has passed too.
    pub is_due_again: bool,
}

/// Removes a timer that has run out, or starts its next period. If `is_heard` is false, because the script has no such
/// handler, the timer skips the periods that have passed. If the entity has been disabled meanwhile, its timer rings
/// once it is enabled.
pub(super) fn ring(
    space: &mut Space,
    target: Entity,
    handler: &str,
    is_heard: bool,
) -> Option<Ring> {
    space.view::<&Timers>().get(target).ok()?;
    let step = f64::from(space.time().delta());
    let Timers(timers) = space.get_mut(target).ok()?;
    let position = timers.iter().position(|timer| timer.handler == handler)?;
    let timer = &mut timers[position];
    let Some(period) = timer.period else {
        return Some(Ring { data: timers.remove(position).data, is_due_again: false });
    };
    timer.left += period;
    if period == 0.0 {
        timer.left = 0.0;
    } else if !is_heard && timer.left < 0.0 {
        timer.left = timer.left.rem_euclid(period);
    }
    let is_due_again = is_heard && period > 0.0 && timer.has_run_out(step);
    Some(Ring { data: timer.data.clone(), is_due_again })
}
