//! Drives several spaces and a naive model of each with one list of operations, and compares them
//! after every one. `rules` is a second model, of relations, required components and disabling.
//! The fuzzer includes this module too.

mod check;
mod drive;
mod naive;
mod parts;
#[cfg(feature = "save")]
pub mod rules;

pub use drive::{Operation, run};
#[allow(unused_imports, reason = "the fuzzer has no use for them")]
pub use parts::FLAGS;
