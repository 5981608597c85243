//! The marks that a replica puts on a client's entities. They are here so that every load knows them.

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

/// Marks each entity of a client's space that stands for one of the server's.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[component(name = "spaces.Replicated")]
pub struct Replicated;

/// Marks each entity of a client's space that the client owns, by `Feed::own`.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[component(name = "spaces.Owned")]
pub struct Owned;
