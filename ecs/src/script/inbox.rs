//! Handlers that are due, but must wait because another handler is running in the same space.
//!
//! The inbox is emptied before control returns from the scripts to Rust, so it never has to be forked or saved.
//! Handlers that cannot run because the space's budget is used up move to the `backlog` module's queue, which is forked
//! and saved.

use std::collections::VecDeque;

use smol_str::{SmolStr, format_smolstr};

use super::backlog::Turn;
use super::remains::Remains;
use crate::{Component, Entity, Value};

/// The handlers that the library calls. No event may have one of these names.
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
    Event {
        target: Entity,
        handler: SmolStr,
        data: Value,
    },
    Broadcast {
        handler: SmolStr,
        data: Value,
    },
    Despawn(Box<Remains>),
    /// A repeating timer whose next period has passed in the same step.
    Timer {
        target: Entity,
        handler: SmolStr,
    },
    /// A handler that has waited since an earlier step.
    Late(Turn),
}

#[derive(Component, Default)]
#[component(derived, name = "spaces::ScriptInbox")]
pub(super) struct Inbox {
    /// Whether the space's scripts are running now.
    pub busy: bool,
    pub queue: VecDeque<Due>,
}
