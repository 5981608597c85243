//! Where a space keeps its entities: slots that find them, and tables that hold their components.
//!
//! This layer keeps memory safe and slots in step with rows, whatever user code panics. It knows
//! nothing of hooks, events or the hierarchy.

mod block;
mod bundle;
mod copy;
mod erased;
mod fence;
mod memory;
mod resources;
mod rows;
mod slots;
mod store;
#[cfg(feature = "save")]
mod stored;
mod table;
mod whole_tables;

pub use bundle::Bundle;
pub(crate) use memory::prefetch;
pub(crate) use resources::Resources;
pub(crate) use slots::{Location, Preview, Slots};
pub use store::Storage;
pub use table::Table;
pub(crate) use table::raise;
#[cfg(feature = "save")]
pub(crate) use {slots::Slot, stored::Filling};
