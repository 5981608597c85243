//! [`Value`]: the data of any component, with its type forgotten.
//!
//! `tree` is the type itself. `encode` and `decode` are the serde bridges from and to Rust types,
//! and `text` is how `decode` reads numbers, flags and vectors that a person typed. `formats` is a
//! value as plain data, for dumps. `repair` tries a value again where a type says too late what it wants.
//! `sizes` notices structs that have more in them than serde reads. Both bridges stop at `MAX_DEPTH`.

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
