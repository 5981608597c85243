//! Operations on one entity, and spawning in batches.

use std::any::type_name;
use std::{slice, vec};

use super::departure::Selection;
use super::state::{Cause, Space, When};
use crate::component::Component;
use crate::entity::Entity;
use crate::error::Error;
use crate::storage::{Bundle, Children, Location, Slots};
use crate::util::unwind::HeldPanic;

/// The handles of a batch, in its order. Ignoring them costs nothing.
pub struct Spawned<'s> {
    slots: Option<&'s Slots>,
    rows: slice::Iter<'s, u32>,
    /// Used instead where hooks ran, since what they defer may move rows.
    noted: vec::IntoIter<Entity>,
}

impl Iterator for Spawned<'_> {
    type Item = Entity;

    #[inline]
    fn next(&mut self) -> Option<Entity> {
        let row = self.rows.next().zip(self.slots);
        row.map(|(&index, slots)| slots.entity(index)).or_else(|| self.noted.next())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.rows.len() + self.noted.len();
        (len, Some(len))
    }
}

impl ExactSizeIterator for Spawned<'_> {}

impl From<Vec<Entity>> for Spawned<'_> {
    fn from(entities: Vec<Entity>) -> Self {
        Self { slots: None, rows: [].iter(), noted: entities.into_iter() }
    }
}

impl std::fmt::Debug for Spawned<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Spawned").field("len", &self.len()).finish()
    }
}

/// Fails to compile for a bundle that only the space may write.
#[inline(always)]
pub(crate) fn assert_unmanaged<B: Bundle>() {
    const { assert!(!B::MANAGED, "parents, children and names change only through the space") };
}

impl Space {
    /// Makes an entity with these components.
    ///
    /// # Panics
    /// If a type appears twice in the bundle.
    #[inline]
    pub fn spawn<B: Bundle>(&mut self, components: B) -> Entity {
        assert_unmanaged::<B>();
        let entity = self.storage.spawn(components);
        if self.callbacks().is_some() {
            self.call_hooks_of(When::Added, &[entity], Cause::Spawn);
            self.run_deferred();
        }
        entity
    }

    /// Makes an entity of each bundle, several times faster than one by one.
    ///
    /// # Panics
    /// If a type appears twice in the bundle. If the iterator panics, what it gave is spawned.
    #[inline]
    pub fn spawn_batch<B: Bundle>(&mut self, bundles: impl IntoIterator<Item = B>) -> Spawned<'_> {
        assert_unmanaged::<B>();
        let table = self.storage.table_of::<B>();
        let start = self.storage.tables()[table].len();
        let mut panic = HeldPanic::default();
        panic.catch(|| self.storage.spawn_batch(bundles.into_iter()));
        let spawned = self.spawned(table, start);
        panic.resume();
        spawned
    }

    /// Calls the hooks for the new rows of a table, from `start` on, and returns their handles.
    pub(crate) fn spawned(&mut self, table: usize, start: usize) -> Spawned<'_> {
        if !self.hooks().iter().any(|hook| self.storage.tables()[table].holds(hook.ty)) {
            let rows = self.storage.tables()[table].indices()[start..].iter();
            return Spawned {
                slots: Some(self.storage.slots()),
                rows,
                noted: vec::IntoIter::default(),
            };
        }
        let indices = &self.storage.tables()[table].indices()[start..];
        let noted: Vec<_> =
            indices.iter().map(|&index| self.storage.slots().entity(index)).collect();
        self.call_hooks_of(When::Added, &noted, Cause::Spawn);
        self.run_deferred();
        noted.into()
    }

    /// Destroys an entity, and all its descendants.
    #[inline(always)]
    pub fn despawn(&mut self, entity: Entity) -> Result<(), Error> {
        let at = self.storage.locate(entity)?;
        if self.storage.tables()[at.table].is_plain() && self.callbacks().is_none() {
            self.storage.despawn(at);
        } else {
            self.despawn_watched(entity);
        }
        Ok(())
    }

    /// Despawns a living entity that may have children, hooks or readers of its removal.
    fn despawn_watched(&mut self, entity: Entity) {
        if !self.has::<Children>(entity) {
            self.destroy(&[entity], |_| false);
        } else {
            let doomed = Selection::new(&self.storage, &[entity]).expect("it is alive");
            self.destroy(&doomed.entities, |entity| doomed.contains(entity));
        }
        self.run_deferred();
    }

    /// Gives an entity these components, replacing any of the same types.
    ///
    /// # Panics
    /// If a type appears twice in the bundle.
    #[inline]
    pub fn insert(&mut self, entity: Entity, components: impl Bundle) -> Result<(), Error> {
        self.insert_as(entity, components, Cause::Insert)
    }

    #[inline]
    pub(super) fn insert_as<B: Bundle>(
        &mut self,
        entity: Entity,
        bundle: B,
        cause: Cause,
    ) -> Result<(), Error> {
        assert_unmanaged::<B>();
        let at = self.storage.locate(entity)?;
        if self.callbacks().is_none() {
            self.storage.insert(at, bundle);
        } else {
            self.insert_hooked(entity, at, bundle, cause);
            self.run_deferred();
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn insert_hooked<B: Bundle>(
        &mut self,
        entity: Entity,
        at: Location,
        bundle: B,
        cause: Cause,
    ) {
        B::assert_distinct();
        let mut replaced = Vec::new();
        if self.hooks().iter().any(|hook| B::contains(hook.ty)) {
            B::each_type(&mut |ty| replaced.extend(self.storage.has(at, ty).then_some(ty)));
        }
        let replaced = |ty| replaced.contains(&ty).then_some(Cause::Replace);
        self.call_hooks(When::Removing, entity, |_, ty| replaced(ty));
        let _old = self.storage.insert(at, bundle);
        self.call_hooks(When::Added, entity, |_, ty| {
            replaced(ty).or(B::contains(ty).then_some(cause))
        });
    }

    /// Takes a component, or a tuple of them, from an entity. It must have them all.
    ///
    /// # Panics
    /// If a type appears twice in the bundle.
    #[inline]
    pub fn remove<B: Bundle>(&mut self, entity: Entity) -> Result<B, Error> {
        assert_unmanaged::<B>();
        B::assert_distinct();
        let at = self.storage.locate(entity)?;
        if B::SPARSE
            && !B::TRACKED
            && self.callbacks().is_none()
            && let Some(removed) = self.storage.take_sparse(at)
        {
            return Ok(removed);
        }
        let archetype = self.storage.archetype(at);
        let has = |ty| if B::SPARSE { self.storage.has(at, ty) } else { archetype.has(ty) };
        if let Some(lacking) = B::find_type(|ty| !has(ty)) {
            return Err(self.missing(entity, lacking.descriptor().type_name));
        }
        if self.callbacks().is_some() {
            self.call_hooks(When::Removing, entity, |_, ty| {
                B::contains(ty).then_some(Cause::Remove)
            });
        }
        if B::TRACKED {
            self.record_removal(entity, |_, ty| B::contains(ty));
        }
        let removed = self.storage.remove(at);
        self.run_deferred();
        Ok(removed)
    }

    /// One component of an entity.
    #[inline(always)]
    pub fn get<T: Component>(&self, entity: Entity) -> Result<&T, Error> {
        let (table, row) = self.storage.row_of(entity)?;
        match table.get(row) {
            Some(value) => Ok(value),
            None => Err(Error::Missing {
                subject: self.storage.subject_in(table, entity),
                component: type_name::<T>(),
            }),
        }
    }

    /// One component of an entity, to write. If it is tracked, it counts as changed.
    #[inline]
    pub fn get_mut<T: Component>(&mut self, entity: Entity) -> Result<&mut T, Error> {
        assert_unmanaged::<T>();
        match self.storage.find(entity).filter(|&at| self.storage.get_at::<T>(at).is_some()) {
            Some(at) => Ok(self.storage.get_mut_at(at).expect("it was just found")),
            None => Err(self.missing(entity, type_name::<T>())),
        }
    }

    /// Whether the entity is alive in this space and has a `T`.
    #[inline]
    pub fn has<T: Component>(&self, entity: Entity) -> bool {
        self.storage.get::<T>(entity).is_some()
    }

    /// Why a component of an entity was not found.
    #[inline(always)]
    pub(crate) fn missing(&self, entity: Entity, component: &'static str) -> Error {
        match self.storage.row_of(entity) {
            Ok((table, _)) => {
                Error::Missing { subject: self.storage.subject_in(table, entity), component }
            }
            Err(error) => error,
        }
    }
}
