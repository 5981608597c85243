//! On the server, inserts a client's input as a component on the entities that the client owns, and removes it again
//! after the step.

use std::sync::Arc;

use ahash::HashMap;
use parking_lot::Mutex;

use crate::entity::SpaceId;
use crate::{AnyComponent, ComponentType, Entity, Space};

/// The input components that feeds have inserted in one space. The space and those feeds share it.
#[derive(Default)]
struct Inputs {
    /// The number of the feed that has given each entity its input. An entity may get a new owner while it has one.
    givers: HashMap<Entity, u64>,
    feeds: u64,
    /// The inputs whose `Feed` was dropped, or moved to another space, before it could remove them.
    abandoned: Vec<Given>,
}

#[derive(Clone, Copy)]
struct Given {
    entity: Entity,
    ty: ComponentType,
    giver: u64,
}

/// The inputs that one feed has put on entities of one space.
pub(super) struct Steering {
    space: SpaceId,
    number: u64,
    given: Vec<Given>,
    shared: Arc<Mutex<Inputs>>,
}

impl Steering {
    /// Removes the input components that a feed has inserted, and any abandoned ones. Returns the feed's `Steering`,
    /// which is replaced first if it was for another space.
    pub(super) fn withdraw<'a>(steering: &'a mut Option<Self>, space: &mut Space) -> &'a mut Self {
        steering.take_if(|steering| steering.space != space.id());
        let steering = steering.get_or_insert_with(|| {
            let outsiders = space.extras().outsiders.get_or_insert_default();
            outsiders.inputs.get_or_insert_with(|| Arc::new(Mutex::new(Inputs::default())));
            let shared = inputs_of(space).expect("they were just made");
            let mut inputs = shared.lock();
            inputs.feeds += 1;
            Self {
                space: space.id(),
                number: inputs.feeds,
                given: Vec::new(),
                shared: shared.clone(),
            }
        });
        take_off(space, &steering.shared, &mut steering.given);
        steering
    }

    /// Gives the entities that a client owns the input of one step, or leaves them with none.
    pub(super) fn give(
        &mut self,
        space: &mut Space,
        owned: impl Iterator<Item = Entity>,
        (ty, input): (ComponentType, Option<&AnyComponent>),
    ) {
        self.given.extend(owned.map(|entity| Given { entity, ty, giver: self.number }));
        // Inserting may move an entity to another table, so the order of insertion decides the order of rows. `owned`
        // comes from a hash set, and is sorted to keep that deterministic.
        self.given.sort_unstable_by_key(|given| given.entity);
        let Some(input) = input else {
            // A restore or a load may have brought back the input of an earlier step.
            for Given { entity, .. } in self.given.drain(..) {
                if space.has_type(entity, ty) && !self.shared.lock().givers.contains_key(&entity) {
                    _ = space.remove_type(entity, ty);
                }
            }
            return;
        };
        self.given.retain(|given| {
            space.insert_any(given.entity, input.try_clone().expect("an input is Clone")).is_ok()
        });
        self.shared
            .lock()
            .givers
            .extend(self.given.iter().map(|given| (given.entity, given.giver)));
    }
}

impl Drop for Steering {
    fn drop(&mut self) {
        self.shared.lock().abandoned.append(&mut self.given);
    }
}

fn inputs_of(space: &Space) -> Option<Arc<Mutex<Inputs>>> {
    space.extras.as_ref()?.outsiders.as_ref()?.inputs.clone()?.downcast().ok()
}

pub(super) fn withdraw_abandoned(space: &mut Space) {
    if let Some(shared) = inputs_of(space) {
        take_off(space, &shared, &mut Vec::new());
    }
}

/// Removes the abandoned inputs and those in `given`, except where another feed has replaced one since.
fn take_off(space: &mut Space, shared: &Mutex<Inputs>, given: &mut Vec<Given>) {
    // The lock is released before any hook runs, since a hook may drop a feed.
    let mut inputs = shared.lock();
    given.append(&mut inputs.abandoned);
    given.retain(|given| {
        let is_still_there = inputs.givers.get(&given.entity) == Some(&given.giver);
        is_still_there && inputs.givers.remove(&given.entity).is_some()
    });
    drop(inputs);
    // An entity that has died meanwhile needs nothing.
    given.drain(..).for_each(|given| _ = space.remove_type(given.entity, given.ty));
}
