//! One world: its entities, resources, events, hierarchy, names and clock.
//!
//! Storage only moves rows. The operations here wrap each move with what must go with it: they call
//! the hooks, record removals for their readers, and keep parents, children, relations and the index of
//! names in step. Every public operation that can queue work ends with `Space::run_deferred`, which does
//! what hooks and observers have queued.
//!
//! The state that only some spaces use is in `Extras`, behind one pointer, so that the other spaces do not pay for it.

mod arrivals;
mod bulk;
mod channel;
mod clocks;
mod collection;
mod commands;
mod cursors;
mod deferred;
mod departure;
mod embedding;
mod entered;
mod entities;
mod events;
#[cfg(feature = "replicate")]
mod followers;
mod hierarchy;
mod hooks;
mod idle;
mod lookup;
mod names;
mod observers;
mod one_step;
#[cfg(feature = "prefab")]
mod origins;
mod outbox;
mod prefetch;
mod queries;
mod random;
mod readers;
mod relations;
mod resources;
mod schedule_memory;
mod state;
mod time;

pub use arrivals::Arrival;
pub(crate) use channel::{Channel, Gone, Log, Reader, Topic};
#[cfg(feature = "save")]
pub(crate) use clocks::Clock;
pub(crate) use collection::{Entry, Known, SHELF, Shelf};
pub use collection::{Role, Spaces};
pub(crate) use commands::Pending;
pub use commands::{CommandBuffer, Commands};
pub(crate) use cursors::{Cursor, Cursors};
pub(crate) use departure::Selection;
pub(crate) use entered::{Entered, SeenState, StateCopy, Succession, Turn};
pub use entities::Spawned;
pub(crate) use entities::{assert_unmanaged, defaults_for};
#[cfg(feature = "replicate")]
pub(crate) use followers::Follower;
pub use hooks::Hook;
pub(crate) use idle::PlanId;
pub use lookup::Lookup;
pub use observers::Aimed;
#[cfg(feature = "save")]
pub(crate) use one_step::ForOneStep;
#[cfg(feature = "prefab")]
pub use origins::Origin;
#[cfg(feature = "prefab")]
pub(crate) use origins::Scenes;
pub(crate) use outbox::{Letter, Outbox, Part, Sack, Sacks};
pub(crate) use prefetch::Ahead;
pub use random::Random;
pub(crate) use readers::{Identity, Listed, ReaderList};
pub(crate) use relations::Link;
pub(crate) use resources::Resources;
#[cfg(feature = "save")]
pub(crate) use schedule_memory::ScheduleMemory;
pub(crate) use schedule_memory::hash_schedule_memory;
pub(crate) use state::{ActionEntry, Callbacks, Simulated, When};
pub use state::{Cause, Parcel, Space};
pub(crate) use time::Period;
pub use time::Time;
