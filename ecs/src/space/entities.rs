//! Operations on one entity, and spawning in batches.

use std::{slice, vec};

use super::arrivals::Arrival;
use super::departure::Selection;
use super::state::{Cause, Space, When};
use crate::component::Component;
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::{Archetype, ComponentType};
use crate::storage::{AnyComponent, Bundle, Children, Location, Name, Parent, Slots};
use crate::util::unwind::HeldPanic;

/// An iterator over the handles of a spawned batch, in the batch's order. Ignoring it costs nothing.
pub struct Spawned<'s> {
    slots: Option<&'s Slots>,
    rows: slice::Iter<'s, u32>,
    /// A list of the handles, used in place of the rows if hooks ran, since their deferred work may move rows.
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

    #[inline]
    fn fold<B, F: FnMut(B, Entity) -> B>(self, init: B, f: F) -> B {
        match self.slots {
            Some(slots) => self.rows.map(|&index| slots.entity(index)).fold(init, f),
            None => self.noted.fold(init, f),
        }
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

/// Fails to compile for a bundle with a *managed* component (`Parent`, `Children` or `Name`), which only the space may
/// write.
#[inline(always)]
pub(crate) fn assert_unmanaged<B: Bundle>() {
    const { assert!(!B::MANAGED, "parents, children and names change only through the space") };
}

/// The defaults of the types that a bundle requires, except the bundle's own types and those that are there already.
#[inline]
pub(crate) fn defaults_for<B: Bundle>(
    is_there: impl Fn(ComponentType) -> bool,
) -> Vec<AnyComponent> {
    let mut defaults: Vec<AnyComponent> = Vec::new();
    B::each_type(&mut |ty| {
        for ty in ty.required().filter(|&ty| !B::contains(ty) && !is_there(ty)) {
            if defaults.iter().all(|value| value.ty() != ty) {
                defaults.push(AnyComponent::required(ty));
            }
        }
    });
    defaults
}

impl Space {
    /// Makes an entity with these components.
    ///
    /// # Panics
    /// If a type appears twice in the bundle.
    #[inline]
    pub fn spawn<B: Bundle>(&mut self, components: B) -> Entity {
        assert_unmanaged::<B>();
        if B::RULED && B::find_type(|ty| ty.required().any(|needed| !B::contains(needed))).is_some()
        {
            return self.spawn_batch([components]).next().expect("one was given");
        }
        let entity = self.storage.spawn(components);
        if B::RULED || self.may_have_hooks_for::<B>() {
            B::each_type(&mut |ty| self.after_insert(entity, ty));
            self.call_hooks_of(When::Added, &[entity], Cause::Spawn);
            self.run_deferred();
        }
        entity
    }

    /// Makes an entity of each bundle, several times faster than one by one.
    ///
    /// # Panics
    /// If a type appears twice in the bundle. If the iterator panics, the bundles that it has already given are
    /// spawned.
    #[inline]
    pub fn spawn_batch<B: Bundle>(&mut self, bundles: impl IntoIterator<Item = B>) -> Spawned<'_> {
        assert_unmanaged::<B>();
        let (table, required) = self.table_to_spawn::<B>();
        let start = self.storage.tables()[table].len();
        let mut panic = HeldPanic::default();
        panic.catch(|| match B::RULED && !required.is_empty() {
            true => self.storage.spawn_clones(table, &required, bundles.into_iter()),
            false => self.storage.spawn_batch(bundles.into_iter()),
        });
        let spawned = self.spawned(table, start);
        panic.resume();
        spawned
    }

    /// Makes room for this many more entities with the components of `B`, so that spawning them reallocates no table.
    ///
    /// # Panics
    /// If there is no memory for them.
    pub fn reserve<B: Bundle>(&mut self, additional: usize) {
        let (table, _) = self.table_to_spawn::<B>();
        self.storage.reserve(table, additional);
    }

    /// The table that a bundle is spawned into, and the defaults of what it requires.
    #[inline(always)]
    fn table_to_spawn<B: Bundle>(&mut self) -> (usize, Vec<AnyComponent>) {
        let required = if B::RULED { defaults_for::<B>(|_| false) } else { Vec::new() };
        if required.is_empty() {
            return (self.storage.table_of::<B>(), required);
        }
        let others =
            required.iter().map(|value| value.ty()).fold(Archetype::empty(), Archetype::gaining);
        (self.storage.table_for(B::added_to(others)), required)
    }

    /// Indexes the relations and calls the hooks for the new rows of a table, from `start` on, and returns
    /// their handles.
    pub(crate) fn spawned(&mut self, table: usize, start: usize) -> Spawned<'_> {
        self.spawned_by(Arrival::Inserted, table, start)
    }

    /// Like [`Self::spawned`], for rows that may come from a template.
    pub(crate) fn spawned_by(
        &mut self,
        arrival: Arrival,
        table: usize,
        start: usize,
    ) -> Spawned<'_> {
        let rows = &self.storage.tables()[table];
        let related = rows.holds_relations() || self.storage.indexes_values_in(rows);
        let has_functions = rows.archetype().has_on_insert;
        if !related
            && !has_functions
            && !self.hooks().iter().any(|hook| self.storage.tables()[table].holds(hook.ty))
        {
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
        self.relate_all(if related { &noted } else { &[] });
        self.queue_on_insert_of_all(if has_functions { &noted } else { &[] }, arrival);
        self.call_hooks_of(When::Added, &noted, Cause::Spawn);
        self.run_deferred();
        noted.into()
    }

    /// Destroys an entity, and all its descendants.
    #[inline(always)]
    pub fn despawn(&mut self, entity: Entity) -> Result<(), Error> {
        self.despawn_then(entity, Self::run_deferred)
    }

    /// Despawns an entity, and calls `finish` if that may have deferred any work.
    #[inline(always)]
    pub(super) fn despawn_then(
        &mut self,
        entity: Entity,
        finish: impl FnOnce(&mut Self),
    ) -> Result<(), Error> {
        let at = self.storage.locate(entity)?;
        let table = &self.storage.tables()[at.table];
        if table.is_plain() && self.is_unwatched(entity, table) {
            self.storage.despawn(entity, at);
        } else {
            self.despawn_watched(entity, at);
            finish(self);
        }
        Ok(())
    }

    /// Despawns a living entity that may have children, relations that point at it, hooks or readers of its removal.
    fn despawn_watched(&mut self, entity: Entity, at: Location) {
        let table = &self.storage.tables()[at.table];
        let has_only_parent = || {
            let archetype = table.archetype();
            !(archetype.has(ComponentType::of::<Children>())
                || archetype.has(ComponentType::of::<Name>())
                || table.holds_relations()
                || self.storage.indexes_values_in(table))
        };
        if self.is_unwatched(entity, table) && has_only_parent() {
            // Most deaths in a game are of this kind: a leaf with tracked components, whose removal only readers need
            // to be told of.
            let parent = table.get::<Parent>(at.row).map(Parent::get);
            self.announce_removal(entity, |storage, ty| storage.has(at, ty));
            if let Some(parent) = parent {
                // The parent may move to another table, but only to the end of one, so the entity keeps its row.
                self.remove_child(parent, entity);
            }
            self.storage.despawn(entity, at);
        } else if self.takes_others_along(entity) {
            let doomed = Selection::leaving(self, &[entity]).expect("it is alive");
            self.destroy(&doomed.entities, |entity| doomed.contains(entity));
        } else {
            self.destroy(&[entity], |_| false);
        }
    }

    fn takes_others_along(&self, entity: Entity) -> bool {
        self.has::<Children>(entity)
            || self
                .relations()
                .is_some_and(|relations| relations.dependents(entity).next().is_some())
    }

    /// False if it is certain that despawning an entity would call no hook, either for its own components or for a
    /// relation that points at it.
    #[inline]
    pub(super) fn may_have_hooks_for_death_of(&self, entity: Entity) -> bool {
        if self.hooks().is_empty() {
            return false;
        }
        let mut aimed = self.relations().into_iter().flat_map(|all| all.aimed_at(entity.index));
        self.storage.row_of(entity).is_ok_and(|(table, _)| self.may_have_hooks_in(table))
            || self.takes_others_along(entity)
            || aimed.any(|ty| self.hooks().iter().any(|hook| hook.ty == ty))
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
        if !B::RULED && !self.may_have_hooks_for::<B>() {
            if B::DENSE {
                self.storage.insert(at, bundle)
            } else {
                self.storage.insert_inline(at, bundle)
            };
            return Ok(());
        }
        if !B::RULED {
            std::hint::cold_path();
        }
        // An `Entity` argument is passed through memory. Rebuilding the handle for the calls below lets the fast path
        // above keep the original in registers.
        let entity = if B::RULED { entity } else { self.storage.slots().entity(entity.index) };
        let requires_others = B::find_type(|ty| !ty.descriptor().requires.is_empty()).is_some();
        if requires_others || self.may_have_hooks_for::<B>() {
            self.insert_hooked(entity, at, bundle, cause);
        } else {
            self.insert_and_index(entity, at, bundle);
        }
        self.run_deferred();
        Ok(())
    }

    /// Inserts a bundle, and keeps the indexes of relations and values in step. It calls no hook, and returns the
    /// components that were replaced.
    #[inline]
    fn insert_and_index<B: Bundle>(
        &mut self,
        entity: Entity,
        at: Location,
        bundle: B,
    ) -> B::Replaced {
        B::assert_distinct();
        // Replacing one relation with a single target, or one indexed value, is the common case. The index of relations
        // or of values is then updated in one step.
        if let Some((ty, target)) = bundle.sole_link()
            && self.retarget(entity, at, ty, target)
        {
            return self.storage.insert(at, bundle);
        }
        if let Some((ty, value)) = bundle.sole_indexed_value()
            && self.storage.prefetch_write(at, ty, B::SPARSE)
        {
            self.storage.reindex_value(entity, at, ty, value);
            return self.storage.insert(at, bundle);
        }
        if B::RULED {
            B::each_type(&mut |ty| self.unrelate_replaced(entity, at, ty));
        }
        let replaced = self.storage.insert(at, bundle);
        if B::RULED {
            B::each_type(&mut |ty| self.after_insert(entity, ty));
        }
        replaced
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
        let required =
            if B::RULED { defaults_for::<B>(|ty| self.storage.has(at, ty)) } else { Vec::new() };
        self.call_hooks(When::Removing, entity, |_, ty| replaced(ty));
        let _old = self.insert_and_index(entity, at, bundle);
        let required = self.add_required(entity, required);
        self.call_hooks(When::Added, entity, |_, ty| {
            replaced(ty).or((B::contains(ty) || required.contains(&ty)).then_some(cause))
        });
    }

    /// Updates the indexes of relations and values, and queues the type's `on_insert` function, for a component that a
    /// living entity has just been given.
    #[inline]
    fn after_insert(&mut self, entity: Entity, ty: ComponentType) {
        self.relate(entity, ty);
        self.queue_on_insert(entity, ty, Arrival::Inserted);
    }

    /// Gives a living entity components that it lacks, calling no hook, and returns their types.
    #[inline]
    pub(crate) fn add_required(
        &mut self,
        entity: Entity,
        defaults: Vec<AnyComponent>,
    ) -> Vec<ComponentType> {
        let add = |component: AnyComponent| {
            let ty = component.ty();
            self.storage.insert_any(self.storage.find(entity).expect("it is alive"), component);
            self.after_insert(entity, ty);
            ty
        };
        defaults.into_iter().map(add).collect()
    }

    /// Gives an entity those of these components that it lacks, and drops the others.
    pub fn insert_if_absent<B: Bundle>(
        &mut self,
        entity: Entity,
        components: B,
    ) -> Result<(), Error> {
        let at = self.storage.locate(entity)?;
        if B::find_type(|ty| self.storage.has(at, ty)).is_none() {
            return self.insert(entity, components);
        }
        let mut absent = Vec::new();
        components.each_value(&mut |value| {
            absent.extend((!self.storage.has(at, value.ty())).then_some(value))
        });
        // A required component is inserted first. Otherwise its default would be added and then replaced.
        absent.sort_by_key(|component| component.ty().required().count());
        absent.into_iter().for_each(|component| self.insert_erased(entity, component));
        self.run_deferred();
        Ok(())
    }

    /// Gives a living entity a component of any type. The caller runs what is deferred.
    pub(crate) fn insert_erased(&mut self, entity: Entity, component: AnyComponent) {
        let (at, ty) = (self.storage.find(entity).expect("it is alive"), component.ty());
        let replaces = self.storage.has(at, ty);
        let cause = if replaces { Cause::Replace } else { Cause::Insert };
        let required = ty.required().filter(|&needed| !self.storage.has(at, needed));
        let required = required.map(AnyComponent::required).collect();
        self.call_hooks(When::Removing, entity, |_, other| {
            (other == ty && replaces).then_some(cause)
        });
        self.unrelate(entity, |_, other| other == ty && replaces);
        let _old = self.storage.insert_any(at, component);
        self.after_insert(entity, ty);
        let required = self.add_required(entity, required);
        self.call_hooks(When::Added, entity, |_, other| {
            (other == ty).then_some(cause).or(required.contains(&other).then_some(Cause::Insert))
        });
    }

    /// Drops whichever components of `B` an entity has, and returns whether it had any.
    pub fn remove_present<B: Bundle>(&mut self, entity: Entity) -> Result<bool, Error> {
        assert_unmanaged::<B>();
        self.storage.locate(entity)?;
        let had_any = self.drop_present::<B>(entity);
        self.run_deferred();
        Ok(had_any)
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
            && !self.may_have_hooks_for::<B>()
            && let Some(removed) = self.storage.take_sparse(at)
        {
            return Ok(removed);
        }
        let archetype = self.storage.archetype(at);
        let has = |ty| if B::SPARSE { self.storage.has(at, ty) } else { archetype.has(ty) };
        if let Some(lacking) = B::find_type(|ty| !has(ty)) {
            return Err(self.missing(entity, lacking.descriptor().type_name));
        }
        if self.may_have_hooks_for::<B>() {
            self.call_hooks(When::Removing, entity, |_, ty| {
                B::contains(ty).then_some(Cause::Remove)
            });
        }
        if B::TRACKED {
            self.record_removal(entity, |_, ty| B::contains(ty));
            B::each_type(&mut |ty| self.note_loss(entity, ty));
        }
        let removed = self.storage.remove(at);
        self.run_deferred();
        Ok(removed)
    }

    /// One component of an entity.
    #[inline(always)]
    pub fn get<T: Component>(&self, entity: Entity) -> Result<&T, Error> {
        self.storage.component(entity)
    }

    /// One component of an entity, to write. If it is tracked, it counts as changed.
    #[inline(always)]
    pub fn get_mut<T: Component>(&mut self, entity: Entity) -> Result<&mut T, Error> {
        assert_unmanaged::<T>();
        const { assert!(!T::RELATION, "a relation changes by `insert`, so that its targets hear of it") };
        const {
            assert!(
                !T::INDEXED,
                "an indexed component changes by `insert`, so that its index hears of it"
            )
        };
        self.storage.component_mut(entity)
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
