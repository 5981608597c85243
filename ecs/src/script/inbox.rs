//! Handlers that are due, but must wait because another of the same space is running.
//!
//! The inbox is emptied before the scripts give the space back, so it is never part of its state.

use std::collections::VecDeque;

use smol_str::{SmolStr, format_smolstr};

use super::behaviour::Behaviour;
use crate::prefab::Origin;
use crate::{Component, ComponentType, Entity, Space, Subject, Value};

/// The handlers that the library calls, which no event may be named for.
pub(super) const RESERVED: [&str; 4] = ["spawn", "step", "despawn", "direct"];

/// The name of the function that handles an event.
pub(super) fn handler_of(event: &str) -> Result<SmolStr, String> {
    if RESERVED.contains(&event) {
        return Err(format!(
            "an event cannot be named {event:?}: on_{event} has a meaning of its own"
        ));
    }
    if event.is_empty() || !event.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(format!("{event:?} is not an event's name, which has letters, digits and _"));
    }
    Ok(format_smolstr!("on_{event}"))
}

pub(super) enum Due {
    Event { target: Entity, handler: SmolStr, data: Value },
    Broadcast { handler: SmolStr, data: Value },
    Despawn(Box<Remains>),
}

/// An entity as it was just before it was despawned, for `on_despawn` to read.
pub(super) struct Remains {
    pub subject: Subject,
    pub behaviour: Behaviour,
    pub origin: Option<Origin>,
    pub components: Vec<(ComponentType, Value)>,
}

impl Remains {
    /// `None` unless the entity has a behaviour that has started.
    pub fn of(space: &Space, entity: Entity) -> Option<Self> {
        let behaviour = space.get::<Behaviour>(entity).ok().filter(|it| it.started)?.clone();
        let read = |ty| Some((ty, space.read(entity, ty).ok()?));
        Some(Self {
            subject: space.subject(entity),
            behaviour,
            origin: space.get(entity).ok().copied(),
            components: space.components(entity).ok()?.filter_map(read).collect(),
        })
    }
}

#[derive(Component, Default)]
#[component(derived, name = "spaces::ScriptInbox")]
pub(super) struct Inbox {
    /// Whether scripts have the space now.
    pub busy: bool,
    pub queue: VecDeque<Due>,
}
