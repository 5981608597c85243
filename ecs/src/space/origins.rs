//! What a space records about the scene files that filled it, so that a reload can match entities
//! to their definitions.

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

use super::state::Space;

/// Links an entity to the definition that it was spawned from, for live reload.
///
/// Both fields are hashes of the scene file's content, so they mean the same in every run. If the
/// component is removed, reloads leave the entity alone.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[component(name = "spaces::Origin")]
pub struct Origin {
    /// A hash of the definition's name, and the names of the definitions around it.
    pub(crate) definition: u64,
    /// A hash of the definition's values and children when they were last applied to the entity.
    pub(crate) version: u64,
}

/// The scenes that have been spawned into a space, oldest first, so that a reload can add and
/// remove entities.
#[derive(Component, Clone, Default, PartialEq, Serialize, Deserialize)]
#[component(name = "spaces::Scenes")]
pub(crate) struct Scenes(pub Vec<Origin>);

impl Space {
    /// Takes over the list of scenes of a space whose entities have all been moved to this one.
    pub(crate) fn take_scenes(&mut self, other: &mut Self) {
        let Some(Scenes(arrived)) = other.remove_resource() else { return };
        let Scenes(mut scenes) = self.remove_resource().unwrap_or_default();
        scenes.extend(arrived);
        self.insert_resource(Scenes(scenes));
    }
}
