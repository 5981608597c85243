//! The marker components that a replica puts on a client's entities. They are defined here so that
//! every build can load a save that contains them.

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

/// Marks each entity of a client's space that is a copy of an entity on the server.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[component(name = "spaces.Replicated")]
pub struct Replicated;

/// Marks each entity of a client's space that the client owns, by `Feed::own`.
#[cfg(feature = "save")]
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[component(name = "spaces.Owned")]
pub struct Owned;
