//! What a space remembers of the content that it was filled from, so that a reload can find its way back.

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

use super::state::Space;

/// Links an entity to the definition that it was spawned from, for live reload.
///
/// Both halves are hashes of what the content says, so they mean the same in every run. Remove the
/// component, and reloads leave the entity alone.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[component(name = "spaces::Origin")]
pub struct Origin {
    /// A hash of the definition's name, and the names of the definitions around it.
    pub(crate) definition: u64,
    /// A hash of its values and children when the entity last took them.
    pub(crate) version: u64,
}

/// The scenes whose entities a space has been given, oldest first, so that a reload can add and remove entities.
#[derive(Component, Clone, Default, PartialEq, Serialize, Deserialize)]
#[component(name = "spaces::Scenes")]
pub(crate) struct Scenes(pub Vec<Origin>);

impl Space {
    /// Takes over the scenes of a space whose entities have all come here.
    pub(crate) fn take_scenes(&mut self, other: &mut Self) {
        let Some(Scenes(arrived)) = other.remove_resource() else { return };
        let Scenes(mut scenes) = self.remove_resource().unwrap_or_default();
        scenes.extend(arrived);
        self.insert_resource(Scenes(scenes));
    }
}
