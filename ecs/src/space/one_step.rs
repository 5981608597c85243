//! Components that an entity has for one step only, as a client's input is on a server.
//!
//! The fact that a component must go is part of the simulated state: it is a second component on the same entity. So it
//! follows the first through every fork, restore, save, clone and transfer, and needs nothing outside the space to
//! remember it. A copy takes the same step as the original, and then loses the component too.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use spaces_derive::Component;

use super::relations::Relations;
use super::state::Space;
use crate::entity::Entity;
use crate::schema::ComponentType;

/// Says that another component of the entity is removed at the end of the step.
///
/// It is a relation from the entity to itself, so that the index of relations lists these entities, however they have
/// come into the space.
#[derive(Component, Clone, Serialize, Deserialize)]
#[component(name = "spaces.ForOneStep", relation)]
pub(crate) struct ForOneStep {
    holder: Entity,
    /// The name of the other component's type.
    component: SmolStr,
}

impl Relations {
    /// Whether any entity has a component for one step.
    #[inline]
    pub(super) fn has_one_step_components(&self) -> bool {
        self.indexes_one_step && self.has_links(ComponentType::of::<ForOneStep>())
    }
}

impl Space {
    /// Gives an entity a component until the end of the next step, in place of any other that it has for one step.
    #[cfg(feature = "replicate")]
    pub(crate) fn insert_for_one_step(
        &mut self,
        entity: Entity,
        component: crate::storage::AnyComponent,
    ) {
        self.remove_one_step_component(entity);
        let component_name = SmolStr::new_static(component.ty().name());
        // The mark goes first, so that a hook which clones or posts the entity takes it along. Either insertion fails
        // only if the entity is dead, and then it needs nothing.
        _ = self.insert(entity, ForOneStep { holder: entity, component: component_name });
        _ = self.insert_any(entity, component);
    }

    #[cfg(feature = "replicate")]
    pub(crate) fn has_one_step_components(&self) -> bool {
        self.relations().is_some_and(Relations::has_one_step_components)
    }

    /// Removes the component that an entity has for one step, if there is one.
    pub(crate) fn remove_one_step_component(&mut self, entity: Entity) {
        let Ok(ForOneStep { component: name, .. }) = self.remove(entity) else { return };
        let has_name = |ty: &ComponentType| {
            ty.name() == name || ty.descriptor().aliases.contains(&name.as_str())
        };
        let ty = self.components(entity).ok().and_then(|mut types| types.find(has_name));
        if let Some(ty) = ty {
            self.remove_type(entity, ty).expect("it was just found");
        }
    }

    /// Removes all the components that are there for one step, also from the entities that wait in the outbox.
    pub(crate) fn remove_one_step_components(&mut self) {
        let Some(extras) = &self.extras else { return };
        let relations = &extras.simulated.relations;
        if relations.has_one_step_components() {
            // Removing a component moves a row, so the order must not be that of the index's hash map.
            let mut holders = Vec::from_iter(relations.targets(ComponentType::of::<ForOneStep>()));
            holders.sort_unstable();
            let holders =
                Vec::from_iter(holders.into_iter().map(|index| self.storage.slots().entity(index)));
            holders.into_iter().for_each(|holder| self.remove_one_step_component(holder));
        }
        if !self.state().2.outbox.is_empty() {
            let outbox = &mut self.extras().simulated.outbox;
            outbox.for_each_space(Self::remove_one_step_components);
        }
    }
}
