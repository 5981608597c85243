//! The marker that hides an entity from queries.

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

/// Takes an entity out of play. Queries skip the entity unless they name this type, and so do
/// scripts and the crates that build on this one. The entity keeps its handle, its components and
/// its place in the tree, and is saved and transferred like any other. Its children are not
/// affected.
///
/// Once the entity is enabled again, each system's [`Added`](crate::Added) and
/// [`Changed`](crate::Changed) filters match the changes that the system has not seen yet. Filters
/// that compare with a [mark](crate::Space::mark), instead of with a system's last run, match the
/// changes that were made while the entity was disabled.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// let mut pool = Space::new("pool");
/// let spare = pool.spawn(Disabled);
/// assert_eq!(pool.view::<Entity>().count(), 0);
/// assert_eq!(pool.view::<(Entity, Has<Disabled>)>().count(), 1);
/// pool.remove::<Disabled>(spare)?;
/// assert_eq!(pool.view::<Entity>().count(), 1);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[component(name = "spaces.Disabled", tracked, __disables)]
pub struct Disabled;
