//! The space: its state, and the operations that keep hooks, events and the tree in step with it.

mod bulk;
mod channel;
mod commands;
mod deferred;
mod departure;
mod embedding;
mod entities;
mod events;
mod hooks;
mod observers;
mod queries;
mod state;

pub(crate) use channel::{Channel, Gone, Log, Reader, Topic};
pub(crate) use commands::Pending;
pub use commands::{CommandBuffer, Commands};
pub(crate) use departure::Selection;
pub use entities::Spawned;
pub(crate) use entities::assert_unmanaged;
pub use hooks::Hook;
pub use observers::Aimed;
pub(crate) use state::{ActionEntry, Letter, When};
pub use state::{Cause, Parcel, Space};
