//! What has to happen before entities leave a space, by death or by transfer.

use ahash::{HashMap, HashMapExt};

use super::relations::Relations;
use super::state::{Cause, Space, When};
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::storage::Children;
use crate::storage::Storage;
use crate::util::unwind::HeldPanic;

/// Some living entities, followed by all their descendants. No entity appears twice.
pub(crate) struct Selection {
    pub entities: Vec<Entity>,
    /// Maps an entity's index to its position in `entities`.
    positions: HashMap<u32, u32>,
    /// Whether no selected entity has a tracked component or one that the space manages (`Parent`, `Children`, `Name`),
    /// or is the target of a relation.
    pub plain: bool,
    /// Whether any selected entity may have a component that holds handles.
    pub holds_entities: bool,
}

impl Selection {
    pub(crate) fn new(storage: &Storage, listed: &[Entity]) -> Result<Self, Error> {
        Self::with(storage, None, listed)
    }

    /// Like `new`, but also selects the entities whose relations make them leave together with a
    /// selected target.
    pub(crate) fn leaving(space: &Space, listed: &[Entity]) -> Result<Self, Error> {
        Self::with(&space.storage, space.relations(), listed)
    }

    fn with(
        storage: &Storage,
        relations: Option<&Relations>,
        listed: &[Entity],
    ) -> Result<Self, Error> {
        let mut positions = HashMap::with_capacity(listed.len());
        let (mut plain, mut holds_entities) = (true, false);
        for (position, &entity) in listed.iter().enumerate() {
            let table = storage.row_of(entity)?.0;
            plain &= table.is_plain() && !relations.is_some_and(|all| all.has_target(entity.index));
            holds_entities |= table.holds_entities();
            if positions.insert(entity.index, position as u32).is_some() {
                return Err(Error::Repeated { subject: storage.subject(entity) });
            }
        }
        let mut entities = listed.to_vec();
        let mut next = 0;
        while !plain && let Some(&entity) = entities.get(next) {
            let dependents = relations.into_iter().flat_map(|all| all.dependents(entity));
            let dependents = dependents.map(|index| storage.slots().entity(index));
            for child in storage.children(entity).iter().copied().chain(dependents) {
                positions.entry(child.index).or_insert_with(|| {
                    entities.push(child);
                    entities.len() as u32 - 1
                });
            }
            next += 1;
        }
        Ok(Self { entities, positions, plain, holds_entities: holds_entities || !plain })
    }

    pub(crate) fn position(&self, entity: Entity) -> Option<usize> {
        let position = *self.positions.get(&entity.index)? as usize;
        (self.entities[position] == entity).then_some(position)
    }

    pub(crate) fn contains(&self, entity: Entity) -> bool {
        self.position(entity).is_some()
    }
}

impl Space {
    /// Calls hooks, and removes the entities in `leaving` from the hierarchy and from the indexes of names and
    /// relations. `leaving` must include all their descendants, and the caller must then remove every one of them from
    /// storage.
    pub(crate) fn prepare_departure(
        &mut self,
        leaving: &[Entity],
        leaves: impl Fn(Entity) -> bool,
        cause: Cause,
    ) {
        self.call_hooks_of(When::Removing, leaving, cause);
        if self.relations().is_some() {
            leaving.iter().for_each(|&entity| self.release_sources(entity));
        }
        let mut cut = Vec::new();
        for &entity in leaving {
            let at = self.storage.find(entity).expect("it is alive");
            if self.storage.tables()[at.table].is_plain() {
                continue;
            }
            self.record_removal(entity, |storage, ty| storage.has(at, ty));
            self.unindex_name(entity);
            match self.storage.parent(entity).filter(|&parent| !leaves(parent)) {
                Some(parent) if leaving.len() == 1 => self.remove_child(parent, entity),
                Some(parent) => cut.push((parent, entity)),
                None => {}
            }
        }
        // A parent that loses its last child moves to another table. Sorting by parent keeps the resulting
        // order of rows from depending on the order of `leaving`.
        cut.sort_unstable();
        cut.into_iter().for_each(|(parent, child)| self.remove_child(parent, child));
    }

    /// Takes a child out of its parent's list, and drops the list if it empties.
    pub(crate) fn remove_child(&mut self, parent: Entity, child: Entity) {
        let at = self.storage.find(parent).expect("a parent outlives its children");
        let children =
            self.storage.get_mut_at::<Children>(at).expect("a parent lists its children");
        children.remove(child);
        if children.count() == 0 {
            self.storage.remove::<Children>(at);
            self.record_removal(parent, |_, ty| ty == ComponentType::of::<Children>());
            self.note_loss(parent, ComponentType::of::<Children>());
        }
    }

    pub(crate) fn unindex_name(&mut self, entity: Entity) {
        if let Some(address) = self.storage.address(entity) {
            self.extras().simulated.names.remove(&address);
        }
    }

    /// Despawns the entities in `doomed`, even if a drop panics. The list must include all their descendants.
    pub(crate) fn destroy(&mut self, doomed: &[Entity], dies: impl Fn(Entity) -> bool) {
        self.prepare_departure(doomed, dies, Cause::Despawn);
        let mut panic = HeldPanic::default();
        for &entity in doomed.iter().rev() {
            let at = self.storage.find(entity).expect("it is alive");
            panic.catch(|| self.storage.despawn(entity, at));
        }
        panic.resume();
    }
}
