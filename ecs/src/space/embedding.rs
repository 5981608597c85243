//! What a layer on top of a space needs from it, such as a script VM or a physics engine.

use std::any::Any;
use std::sync::Arc;

use super::state::Space;
use crate::entity::Entity;

impl Space {
    /// Stores a value beside the space's hooks, replacing any value of the same type. Unlike a
    /// resource, the value is not part of the simulated state: a fork shares it, and it survives a
    /// restore or a load.
    pub fn provide<T: Any + Send + Sync>(&mut self, value: T) {
        let provided = &mut self.callbacks_mut().provided;
        provided.retain(|other| !other.is::<T>());
        provided.push(Arc::new(value));
    }

    /// The value of type `T` that was [provided](Self::provide), if one was.
    pub fn provided<T: Any>(&self) -> Option<&T> {
        self.callbacks()?.provided.iter().find_map(|value| value.downcast_ref())
    }

    /// A handle as a number below 2⁴⁸ that means something only in this space, for code that has
    /// no room for an [`Entity`]. A handle of another space gives 0.
    ///
    /// ```
    /// # use spaces_ecs::{Entity, Space};
    /// let (mut town, cave) = (Space::new("town"), Space::new("cave"));
    /// let hero = town.spawn(());
    /// assert_eq!(town.entity_from_bits(town.entity_to_bits(hero)), hero);
    /// assert_eq!(cave.entity_from_bits(cave.entity_to_bits(hero)), Entity::DANGLING);
    /// ```
    #[inline]
    pub fn entity_to_bits(&self, entity: Entity) -> u64 {
        if entity.space == self.id() { entity.local() } else { 0 }
    }

    /// Undoes [`entity_to_bits`](Self::entity_to_bits), whether or not the entity is alive.
    #[inline]
    pub fn entity_from_bits(&self, bits: u64) -> Entity {
        Entity::from_local_in(bits, self.id())
    }

    /// While observers and deferred work run, an id that is the same for everything that one
    /// operation triggers, and differs from that of every earlier operation. The id is not part of
    /// the simulated state.
    #[cfg(feature = "script")]
    pub(crate) fn cascade_id(&self) -> Option<u64> {
        self.extras.as_ref().filter(|extras| extras.running_deferred).map(|extras| extras.cascades)
    }
}
