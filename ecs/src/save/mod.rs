//! Saves of spaces and parcels, made to outlast changes to the program.
//!
//! [`write()`] and [`write_file`] make a save, and a [`Loader`] opens one. Types and fields are matched by name. A
//! type that the loader was not told of is an error, unless the loader is asked to [keep](Loader::keep_unknown)
//! unknown types.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use spaces_ecs::prelude::*;
//! use spaces_ecs::save::{self, Loader};
//!
//! #[derive(Component, Serialize, Deserialize)]
//! struct Gold(u32);
//!
//! let mut vault = Space::new("vault");
//! let chest = vault.spawn(Gold(100));
//! vault.set_name(chest, "chest")?;
//! let mut bytes = Vec::new();
//! save::write(&mut bytes, &vault)?;
//!
//! let vault = Loader::new(&Types::new().with::<Gold>()).load(&bytes)?.into_space()?;
//! let chest = vault.resolve(&Key::new("/chest")).unwrap();
//! assert_eq!(vault.get::<Gold>(chest)?.0, 100);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Generic types
//!
//! An instance of a generic type is stored with its arguments, as `Resist<Fire>`, so renaming `Fire`
//! renames the instance too. A save that has only the name `Resist` loads if the loader's types
//! include exactly one instance of `Resist`.
//!
//! # Opaque types
//!
//! A type marked `#[component(opaque)]` is saved as the bytes that postcard gives, which are read back
//! once as a check.
//!
//! - It cannot have flattened fields, `skip_serializing_if`, or untagged or internally tagged enums.
//!   Saving such a type is an error.
//! - Its fields are matched by position, so any change to it, or to a type inside it, needs a new
//!   `version`. A load notices that the type's own fields or variants have other names, and bytes
//!   that do not fit, but not that two fields of an inner type were swapped.
//! - A migration gets the bytes as a list: `old.to::<Vec<u8>>()`.
//! - Saves from before the type was opaque still load.
//! - Version 1 of the format did not list the handles in an opaque value. So a program that lacks the type cannot
//!   move such a value to another space and save it there.

// Each module imports only from those above it. `docs/formats/saves.md` specifies the format.
mod error;

mod links;
mod renames;

mod catalogue;
mod envelope;
mod unknown;

mod read_values;
mod write_values;

mod schedules;

mod format_1;
mod missed;
mod read_space;
mod write_space;

mod load;
mod replace;
mod store;

pub use error::{Fault, SaveError};
pub use load::{Loaded, Loader};
pub use store::{Contents, write, write_file};
pub use unknown::Unknown;
