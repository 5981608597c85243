//! The component types and archetypes of the whole process, which all spaces share.
//!
//! Types and archetypes are only ever added, and are leaked. So a space refers to them by `&'static`
//! and reads them with no lock. Their ids are handed out in whatever order threads ask, which differs
//! from run to run: no order that a user can see may depend on an id.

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
