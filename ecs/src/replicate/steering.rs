//! On the server, inserts a client's input as a component on the entities that the client owns, and removes it again
//! after the step.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::entity::SpaceId;
use crate::{AnyComponent, ComponentType, Entity, Space};

/// The input components that were left on entities because their `Feed` was dropped, or moved to another space, before
/// removing them. The space keeps this list, so that the next feed to be updated there can remove them.
pub(crate) type Abandoned = Arc<Mutex<Vec<(Entity, ComponentType)>>>;

/// The inputs that one feed has put on entities of one space.
pub(super) struct Steering {
    space: SpaceId,
    given: Vec<(Entity, ComponentType)>,
    abandoned: Abandoned,
}

impl Steering {
    /// Removes the input components that a feed has inserted, and any abandoned ones. Returns the feed's `Steering`,
    /// which is replaced first if it was for another space.
    pub(super) fn withdraw<'a>(steering: &'a mut Option<Self>, space: &mut Space) -> &'a mut Self {
        steering.take_if(|steering| steering.space != space.id());
        let steering = steering.get_or_insert_with(|| {
            let outsiders = space.extras().outsiders.get_or_insert_default();
            let abandoned = outsiders.abandoned_inputs.get_or_insert_default().clone();
            Self { space: space.id(), given: Vec::new(), abandoned }
        });
        withdraw_abandoned(space);
        take_off(space, steering.given.drain(..));
        steering
    }

    pub(super) fn give(
        &mut self,
        space: &mut Space,
        owned: impl Iterator<Item = Entity>,
        input: &AnyComponent,
    ) {
        self.given.extend(owned.map(|entity| (entity, input.ty())));
        // Inserting may move an entity to another table, so the order of insertion decides the order of rows. `owned`
        // comes from a hash set, and is sorted to keep that deterministic.
        self.given.sort_unstable_by_key(|&(entity, _)| entity);
        self.given.retain(|&(entity, _)| {
            space.insert_any(entity, input.try_clone().expect("an input is Clone")).is_ok()
        });
    }
}

impl Drop for Steering {
    fn drop(&mut self) {
        self.abandoned.lock().append(&mut self.given);
    }
}

pub(super) fn withdraw_abandoned(space: &mut Space) {
    let outsiders = space.extras.as_ref().and_then(|extras| extras.outsiders.as_ref());
    if let Some(abandoned) = outsiders.and_then(|outsiders| outsiders.abandoned_inputs.as_ref()) {
        let inputs = std::mem::take(&mut *abandoned.lock());
        take_off(space, inputs.into_iter());
    }
}

fn take_off(space: &mut Space, inputs: impl Iterator<Item = (Entity, ComponentType)>) {
    // An entity that has died meanwhile needs nothing.
    inputs.for_each(|(entity, ty)| _ = space.remove_type(entity, ty));
}
