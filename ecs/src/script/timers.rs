//! Events that scripts have asked for later. They are a component, so they fork, save and transfer.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::error::Outcome;
use super::inbox::Due;
use crate::{Component, Entity, Space, Value};

const MOST_TIMERS: usize = 256;

/// An entity's timers, in the order in which they were set. Each has a handler of its own.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(sparse, name = "spaces::Timers")]
pub(super) struct Timers(pub Vec<Timer>);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Timer {
    pub handler: SmolStr,
    /// In seconds. It counts down, since another space has another clock.
    pub left: f64,
    pub period: Option<f64>,
    pub data: Value,
    /// Set only while `run_scripts` runs, from when it has run out until it rings.
    #[serde(skip)]
    pub is_due: bool,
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
    let timers = space.get_mut::<Timers>(entity);
    timers.is_ok_and(|timers| timers.0.extract_if(.., |it| it.handler == handler).count() > 0)
}

/// Counts a step off every timer, and names those that have run out.
pub(super) fn advance(space: &mut Space) -> Vec<(Entity, SmolStr)> {
    let (seconds, mut due) = (f64::from(space.time().delta()), Vec::new());
    space.query::<(Entity, &mut Timers)>().for_each(|(target, Timers(timers))| {
        for timer in timers {
            timer.left -= seconds;
            // Sixty steps of a sixtieth are a second, though their sum rounds to a little more or less.
            timer.is_due = timer.left <= seconds * 1e-3;
            due.extend(timer.is_due.then(|| (target, timer.handler.clone())));
        }
    });
    due
}

/// The event of a timer that had run out, unless an earlier handler has cancelled it or set it again.
pub(super) fn ring(space: &mut Space, target: Entity, handler: SmolStr) -> Option<Due> {
    let Timers(timers) = space.get_mut(target).ok()?;
    let position = timers.iter().position(|it| it.is_due && it.handler == handler)?;
    let timer = &mut timers[position];
    let data = match timer.period {
        None => timers.remove(position).data,
        Some(period) => {
            (timer.left, timer.is_due) = ((timer.left + period).max(0.0), false);
            timer.data.clone()
        }
    };
    Some(Due::Event { target, handler, data })
}
