//! A space's components and actions by name, for code that has no Rust type for them.
//!
//! `field` resolves a field's name once, `access` reads and writes through [`Value`](crate::Value)s,
//! `actions` are functions called by name, and `template` spawns copies of type-erased components.
//!
//! A change by name must maintain the same invariants as a typed change: it records ticks and
//! removals, keeps relations indexed, and cannot write a managed component.

mod access;
mod actions;
mod field;
mod template;

pub use field::Field;
pub use template::Template;
