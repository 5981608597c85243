//! Saves of spaces and parcels, made to outlast changes to the program.
//!
//! [`write()`] and [`write_file`] make a save, and a [`Loader`] opens one. Types are matched by their
//! stable names and fields by theirs; a type that the loader was not told of is an error, unless it
//! is asked to [keep](Loader::keep_unknown) those.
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

// Each module knows only those above it. `docs/saves.md` specifies the format.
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
