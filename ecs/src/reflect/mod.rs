//! A space's components and actions by name, for code that has no Rust type for them.
//!
//! `field` resolves a field's name once, `access` reads and writes through [`Value`](crate::Value)s,
//! `actions` are functions called by name, and `template` spawns copies of type-erased components.
//!
//! A change by name must maintain the same invariants as a typed change: it is recorded for change detection, keeps
//! the index of relations up to date, and cannot write a component that only the library may write, such as
//! `Parent`.

mod access;
mod actions;
mod field;
mod template;

pub use field::Field;
pub use template::Template;
