//! Tells a component type when an entity is given one, through `#[component(__on_insert = function)]`.
//!
//! Unlike a hook, the function belongs to the type, so it is called in every space and needs no setting up. For
//! example, colliders with continuous collision detection use it to record their starting position. It is not called
//! for a clone, a transfer, a fork, a restore or a load. The type must be neither sparse nor indexed.

use super::state::Space;
use crate::component::Component;
use crate::component::descriptor::Description;
use crate::entity::Entity;
use crate::schema::ComponentType;

/// Why a type's function is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The entity was spawned with the component, or was given it.
    Inserted,
    /// The entity was spawned from a template or a prefab, and its spawner may be about to adjust it.
    Instantiated,
    /// The function asked to be called again, and the system that caused the first call has ended.
    SystemEnded,
}

/// A type's function. It is called once the operation is over, and returns whether to call it again when the current
/// system ends. Outside a system there is no second call.
type OnInsert = fn(&mut Space, Entity, Arrival) -> bool;

/// The components whose functions wait for the current system to end.
#[derive(Default)]
pub(crate) struct Awaited(Vec<(Entity, ComponentType)>);

impl<T: Component> Description<T> {
    /// Sets the type's function. Only code that `#[derive(Component)]` generates calls this.
    pub fn on_insert(mut self, function: OnInsert) -> Self {
        self.0.on_insert = Some(Box::new(function));
        self
    }
}

impl Space {
    /// Defers the function of a type that an entity has just been given, if the type has one.
    #[inline]
    pub(super) fn queue_on_insert(&mut self, entity: Entity, ty: ComponentType, arrival: Arrival) {
        if ty.descriptor().on_insert.is_some() {
            self.extras().queue.push(move |space: &mut Space| {
                if space.call_on_insert(entity, ty, arrival) {
                    space.await_end_of_system(entity, ty);
                }
            });
        }
    }

    /// Defers the functions for the components of some entities that have just been spawned.
    pub(crate) fn queue_on_insert_of_all(&mut self, entities: &[Entity], arrival: Arrival) {
        for &entity in entities {
            let archetype = self.storage.archetype(self.storage.find(entity).expect("it is alive"));
            if archetype.has_on_insert {
                archetype.types().for_each(|ty| self.queue_on_insert(entity, ty, arrival));
            }
        }
    }

    /// Calls a type's function, unless the entity has lost the component meanwhile.
    fn call_on_insert(&mut self, entity: Entity, ty: ComponentType, arrival: Arrival) -> bool {
        let function = ty.descriptor().on_insert.as_ref();
        let function = function.and_then(|function| function.downcast_ref::<OnInsert>());
        self.storage.find(entity).is_some_and(|at| self.storage.has(at, ty))
            && function.expect("the derive has set it")(self, entity, arrival)
    }

    fn await_end_of_system(&mut self, entity: Entity, ty: ComponentType) {
        let extras = self.extras.get_or_insert_default();
        let Awaited(awaited) = &mut **extras.awaited.get_or_insert_default();
        // The list is emptied when a system ends, so in a space where no system runs it must be kept from growing.
        if awaited.len() > 2 * self.storage.len() {
            awaited.retain(|&(other, _)| self.storage.find(other).is_some());
        }
        awaited.push((entity, ty));
    }

    /// Runs an exclusive system, or a system's commands, and then the functions that wait for that to end.
    #[inline(always)]
    pub(crate) fn as_one_system(&mut self, run: impl FnOnce(&mut Self)) {
        // Any entries that are already waiting were added outside any system, so they get no second call.
        self.take_awaited();
        run(self);
        if let Some(awaited) = self.take_awaited() {
            for &(entity, ty) in &awaited.0 {
                self.call_on_insert(entity, ty, Arrival::SystemEnded);
            }
        }
    }

    #[inline(always)]
    fn take_awaited(&mut self) -> Option<Box<Awaited>> {
        // After most systems nothing is waiting. Checking through `&` first avoids a mutable borrow of the extras,
        // which would make the next step repeat its checks (see `idle`).
        self.extras.as_ref()?.awaited.as_ref()?;
        self.extras().awaited.take()
    }
}
