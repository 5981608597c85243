//! An entity as it was just before it was despawned, for `on_despawn` to read.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::behaviour::Behaviour;
use crate::prefab::Origin;
use crate::{ComponentType, Entity, Space, Subject, Value};

/// A despawned entity's components. They are saved with the space if `on_despawn` has to wait for the next
/// step.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Remains {
    pub entity: Entity,
    path: Option<Box<str>>,
    pub behaviour: Behaviour,
    pub origin: Option<Origin>,
    /// Each component's type name and value.
    components: Vec<(SmolStr, Value)>,
}

impl Remains {
    /// `None` unless the entity has a behaviour that has started.
    pub fn of(space: &Space, entity: Entity) -> Option<Self> {
        let behaviour = space.get::<Behaviour>(entity).ok()?;
        if !behaviour.started {
            return None;
        }
        let read = |ty: ComponentType| {
            Some((SmolStr::new_static(ty.name()), space.read(entity, ty).ok()?))
        };
        Some(Self {
            entity,
            path: space.subject(entity).path,
            behaviour: behaviour.clone(),
            origin: space.get(entity).ok().copied(),
            components: space.components(entity).ok()?.filter_map(read).collect(),
        })
    }

    pub fn subject(&self) -> Subject {
        Subject { entity: self.entity, path: self.path.clone() }
    }

    pub fn component(&self, ty: ComponentType) -> Option<&Value> {
        self.components.iter().find(|(name, _)| name == ty.name()).map(|(_, value)| value)
    }
}
