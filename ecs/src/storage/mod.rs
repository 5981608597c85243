//! Where a space keeps its entities: slots that find them, and tables that hold their components.
//!
//! This layer keeps memory safe and slots in step with rows, whatever user code panics. It knows
//! nothing of hooks, events or the hierarchy.

mod any;
mod block;
mod bundle;
mod copy;
mod erased;
mod fence;
mod list;
mod memory;
mod rows;
mod slots;
mod store;
#[cfg(feature = "save")]
mod stored;
mod table;
mod tree;
mod whole_tables;

pub use any::AnyComponent;
pub(crate) use any::{AnyMut, AnyRef};
pub use bundle::Bundle;
pub(crate) use memory::prefetch;
pub(crate) use slots::{Location, Preview, Slots};
pub use store::Storage;
pub use table::Table;
pub(crate) use table::raise;
pub(crate) use tree::{Address, NameIndex};
pub use tree::{Children, Name, Parent};
#[cfg(feature = "save")]
pub(crate) use {slots::Slot, stored::Filling};
