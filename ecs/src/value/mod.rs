//! [`Value`]: the data of any component, in a type-erased form.
//!
//! `tree` is the type itself. `encode` and `decode` are the serde bridges from and to Rust types,
//! and `text` is how `decode` reads numbers, flags and vectors that a person typed. `formats`
//! serialises a value as plain data, for dumps. `repair` retries a conversion that failed because
//! serde did not say which type it wanted. `sizes` detects structs that have fields that serde
//! skips. Both bridges stop at `MAX_DEPTH`.

mod decode;
mod encode;
mod error;
mod formats;
mod repair;
mod sizes;
mod text;
mod tree;
mod written;

pub(crate) use decode::{AXES, Decoder};
pub use error::ValueError;
pub use formats::Plain;
pub(crate) use sizes::Sizes;
pub use tree::Value;
pub(crate) use written::Spelling;
pub use written::Written;
