//! Copies of an entity within its space.

use crate::entity::Entity;
use crate::error::Error;
use crate::space::{Cause, Selection, Space, When};
use crate::storage::Name;
use crate::util::unwind::HeldPanic;

impl Space {
    /// Spawns a copy of an entity and its descendants, as the last child of the same parent.
    ///
    /// The copy has no name, since names are unique among siblings, but its descendants keep
    /// theirs. Handles to the copied entities are changed to point at the copies, and other handles
    /// stay as they are.
    pub fn clone_entity(&mut self, entity: Entity) -> Result<Entity, Error> {
        let selection = Selection::new(&self.storage, &[entity])?;
        let places = selection.entities.iter().filter_map(|&entity| self.storage.find(entity));
        let places: Vec<_> = places.collect();
        places.iter().try_for_each(|&at| self.storage.check_copy_row(at))?;
        self.storage.check_remap(&selection.entities, &|handle| selection.contains(handle))?;

        let mut copies = Vec::new();
        let mut panic = HeldPanic::default();
        panic.catch(|| places.iter().for_each(|&at| copies.push(self.storage.copy_row(at))));
        if copies.len() < places.len() {
            // A `Clone` panicked. The incomplete copy would list the original's children as its
            // own, so it is discarded.
            self.storage.discard(&copies, &mut panic);
        }
        panic.resume();

        let mut map = |old| selection.position(old).map_or(old, |position| copies[position]);
        let panic = self.remap(&copies, &mut map);
        if self.has::<Name>(copies[0]) {
            self.storage.remove::<Name>(self.storage.locate(copies[0])?);
        }
        if let Some(parent) = self.storage.parent(entity) {
            self.link(copies[0], parent);
        }
        copies.iter().for_each(|&copy| self.index_name(copy));
        self.relate_all(&copies);
        self.call_hooks_of(When::Added, &copies, Cause::Spawn);
        self.run_deferred();
        panic.resume();
        Ok(copies[0])
    }
}
