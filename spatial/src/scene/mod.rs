//! The [`Scene`] trait, the flat scene, and the parts that every kind of scene is built from.
//!
//! All scenes store their boxes in the SIMD layout of the module `boxes`, and test them with the query shapes of the
//! module `probe`. That is why they all give the same answer to one query, and differ only in speed.

#[cfg(feature = "ecs")]
pub(crate) mod beam;
pub(crate) mod boxes;
mod flat;
mod interface;
#[cfg(feature = "ecs")]
pub(crate) mod packed;
pub(crate) mod probe;
pub(crate) mod slots;
#[cfg(feature = "ecs")]
pub(crate) mod sorter;

pub use flat::FlatScene;
pub use interface::*;
