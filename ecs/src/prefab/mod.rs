//! Prefabs and scenes in XML files, spawned by name and reloaded while the game runs.
//!
//! A [`Content`] owns a folder and gives out a [`Factory`], which spawns. Content moves one way:
//!
//! | Step | Modules | Result |
//! |---|---|---|
//! | read | `folder`, `xml`, `syntax` | drafts: what was written, with values still as text |
//! | compile | `order`, `compile`, driven by `load` | a `library` of nodes, with real components |
//! | spawn | `template`, `factory` | entities, each with the [`Origin`] of its node |
//! | reload | `watch`, `refresh` | a new library, and instances merged with it |
//!
//! All of it is written against the crate's public interface.

mod compile;
mod content;
mod draft;
mod dump;
mod error;
mod factory;
mod folder;
mod library;
mod limits;
mod load;
mod node;
mod order;
mod refresh;
mod report;
mod syntax;
mod template;
mod watch;
mod xml;

pub use content::Content;
pub use draft::Prefab;
pub use dump::dump;
pub use error::{Mistake, PrefabError};
pub use factory::{Factory, Latest};
pub use node::Origin;
