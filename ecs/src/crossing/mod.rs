//! Copying entities and spaces, moving entities between spaces, and comparing the results.
//!
//! Each operation makes every check that can fail before it changes anything. It rewrites the entity handles inside
//! components before any hook runs, so a hook never sees a handle of the wrong space.

mod checksum;
mod clone;
mod collection;
mod difference;
mod fork;
mod indexes;
mod post;
mod transfer;

pub use difference::Difference;
pub use transfer::Refused;
