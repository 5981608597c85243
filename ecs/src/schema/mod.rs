//! The process-wide, append-only catalogue of component types and archetypes.
//!
//! Everything in it is leaked, so spaces share it through `&'static` references and read it with
//! no lock. Threads race for its ids: no order that a user can see may depend on one.

mod archetype;
mod define;
mod edges;
#[cfg(all(test, loom))]
mod races;
mod sync;
mod type_set;
mod types;

pub use archetype::Archetype;
pub(crate) use archetype::{Column, Lane};
pub use type_set::Types;
pub use types::ComponentType;
