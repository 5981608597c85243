//! Prefabs and scenes in XML files, spawned by name and reloaded while the game runs.
//!
//! A [`Content`] owns a folder and gives out a [`Factory`], which spawns. A *node* is one entity of a compiled prefab
//! or scene, and a *library* is one version of all the compiled content. The files pass through these steps, in order:
//!
//! | Step | Modules | Result |
//! |---|---|---|
//! | read | `folder`, `xml`, `syntax` | drafts: what was written, with values still as text |
//! | compile | `order`, `compile`, `settings`, `pending`, `single` and each `extension`, driven by `load` | a `library` of nodes, with real components |
//! | spawn | `template`, `factory` | entities, each with the [`Origin`] of its node |
//! | reload | `watch`, `refresh` | a new library, and instances merged with it |

mod compile;
mod content;
mod draft;
mod dump;
mod error;
mod extension;
mod factory;
mod folder;
mod library;
mod limits;
mod load;
mod node;
mod order;
mod pending;
mod progress;
mod refresh;
mod report;
mod settings;
mod single;
mod syntax;
mod template;
mod watch;
mod xml;

pub use content::Content;
pub use draft::Prefab;
pub use dump::dump;
pub use error::{Mistake, PrefabError};
pub use extension::{Element, Extension, Reading};
pub use factory::{Factory, Latest};
#[cfg(feature = "script")]
pub(crate) use folder::resolve;

pub use crate::space::Origin;
