//! Timers and events whose handlers could not run because the space's scripts had used up their budget for the step.
//! They wait for the next step.
//!
//! This is part of the space's state, so it is forked and saved. A waiting event or timer stays on its entity, so that
//! it is transferred and despawned with it. The space's [`Backlog`] holds only the order. Neither that resource nor the
//! `WaitingEvents` component exists while nothing waits.

use std::collections::VecDeque;

use ahash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::remains::Remains;
use crate::{Component, Entity, Space, Value};

/// The most handlers that may wait at once.
pub(super) const MAX_WAITING: usize = 1 << 20;

/// A place in the queue of handlers that wait.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Turn {
    /// For the oldest of an entity's [`WaitingEvents`].
    Event(Entity),
    /// For an entity's timer with this handler, unless the timer is cancelled first.
    Timer(Entity, SmolStr),
    Despawn(Box<Remains>),
}

/// The turns of a space, oldest first.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(name = "spaces::ScriptBacklog")]
pub(super) struct Backlog(Vec<Turn>);

/// The events that an entity's script has yet to handle, oldest first.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(sparse, name = "spaces::WaitingEvents")]
pub(super) struct WaitingEvents(pub VecDeque<Event>);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Event {
    pub handler: SmolStr,
    pub data: Value,
}

#[inline]
pub(super) fn is_empty(space: &Space) -> bool {
    space.resource::<Backlog>().is_none()
}

/// Puts a turn at the end of the queue. Returns false if that is full.
pub(super) fn push(space: &mut Space, turn: Turn) -> bool {
    match space.resource_mut::<Backlog>() {
        Some(Backlog(turns)) if turns.len() >= MAX_WAITING => return false,
        Some(Backlog(turns)) => turns.push(turn),
        None => _ = space.insert_resource(Backlog(vec![turn])),
    }
    true
}

/// Queues an event for a living entity. Returns false if the queue is full.
pub(super) fn push_event(space: &mut Space, target: Entity, event: Event) -> bool {
    if !push(space, Turn::Event(target)) {
        return false;
    }
    if let Ok(WaitingEvents(events)) = space.get_mut(target) {
        events.push_back(event);
        return true;
    }
    space.insert(target, WaitingEvents([event].into())).is_ok()
}

/// Takes an entity's oldest waiting event. A disabled entity keeps its events until it is enabled.
pub(super) fn pop_event(space: &mut Space, target: Entity) -> Option<Event> {
    space.view::<&WaitingEvents>().get(target).ok()?;
    let WaitingEvents(events) = space.get_mut(target).ok()?;
    let event = events.pop_front();
    if events.is_empty() {
        _ = space.remove::<WaitingEvents>(target);
    }
    event
}

/// Whether a timer is in the queue. Only `run_scripts` can run a timer's handler.
pub(super) fn has_timers(space: &Space) -> bool {
    let mut turns = space.resource::<Backlog>().into_iter().flat_map(|backlog| &backlog.0);
    turns.any(|turn| matches!(turn, Turn::Timer(..)))
}

/// Takes the whole queue out of the space, and drops from `due_timers` the timers that are in it.
///
/// An entity that has been transferred here or enabled may have waiting events that are not in the queue. Turns
/// for those are added at the end.
pub(super) fn take(space: &mut Space, due_timers: &mut Vec<(Entity, SmolStr)>) -> Vec<Turn> {
    let Backlog(mut turns) = space.remove_resource().unwrap_or_default();
    if turns.is_empty() && space.view::<&WaitingEvents>().is_empty() {
        return turns;
    }
    let (mut events, mut timers) = (HashMap::<Entity, usize>::default(), HashSet::default());
    for turn in &turns {
        match turn {
            Turn::Event(target) => *events.entry(*target).or_default() += 1,
            Turn::Timer(target, handler) => _ = timers.insert((*target, handler.clone())),
            Turn::Despawn(_) => {}
        }
    }
    due_timers.retain(|timer| !timers.contains(timer));
    for (target, WaitingEvents(waiting)) in space.view::<(Entity, &WaitingEvents)>() {
        let with_turns = events.get(&target).copied().unwrap_or(0);
        turns.extend((with_turns..waiting.len()).map(|_| Turn::Event(target)));
    }
    turns
}
