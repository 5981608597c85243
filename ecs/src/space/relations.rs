//! Relations: components that point from their entity (the *source*) to other entities (the *targets*), and can be
//! looked up in both directions.
//!
//! A relation keeps its targets in its own value. Beside the tables is an index from each target to its sources, in
//! ascending order. The index can be rebuilt from the components alone, so it is not saved.
//!
//! The index has exactly the handles in relations that lead to living entities. Any other handle is taken out of its
//! relation by deferred work, and so before the outermost operation returns. In a list of commands, that work is put
//! off until the first command that could observe it, so that despawning many targets visits each relation only once.
//!
//! A relation is removed when it has *lost* a target and has none left. `Entity::DANGLING` does not count as a loss: it
//! only says that there is no target yet. So when a transfer separates a source from a target, it replaces that handle
//! with a *severed* handle, which also refers to no entity but does count as a loss. To *prune* a relation is to take
//! the handles of its lost targets out of its value.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use ahash::HashMap;

use super::one_step::ForOneStep;
use super::state::{Cause, Space, When};
use crate::component::walk::Job;
use crate::component::{Component, TargetDeath};
use crate::entity::{Entity, SpaceId};
use crate::error::Error;
use crate::key::Key;
use crate::schema::ComponentType;
use crate::storage::{
    AllLinks, Children, CopyOnWrite, IndexSet, Links, Location, NewVersion, Storage, Table,
    prefetch,
};
use crate::util::unwind::HeldPanic;
use crate::value::Value;

/// A relation that holds a handle which refers to no living entity.
#[derive(Clone, Copy)]
struct Stale {
    ty: ComponentType,
    source: Entity,
    /// The target that has gone, or `None` if the relation already held such handles when it was inserted.
    target: Option<Entity>,
}

#[derive(Clone, Default)]
#[repr(C)] // Every step reads the first field, and only that.
pub(crate) struct Relations {
    /// Whether one of the indexes is that of `ForOneStep`.
    pub(super) indexes_one_step: bool,
    pub(super) indexes: AllLinks,
    /// The relations that wait to be pruned. One that loses many targets at once is then walked only once.
    stale: Vec<Stale>,
    versions: Versions,
}

/// Two sets of indexes with the same version are equal. A change clears the version, and the next reader issues a new
/// one.
#[derive(Clone, Default)]
struct Versions {
    all: OnceLock<u64>,
    /// The version of the indexes of those relations whose sources die with their targets.
    bonds: OnceLock<u64>,
}

impl Versions {
    #[inline(always)]
    fn clear_for(&mut self, changed: ComponentType) {
        self.all.take();
        if binds(changed) {
            self.bonds.take();
        }
    }
}

/// Whether the sources of a relation are despawned and transferred together with their target.
#[inline(always)]
fn binds(ty: ComponentType) -> bool {
    ty.descriptor().relation == Some(TargetDeath::Despawn)
}

/// One entry of the index of relations. The source and the target are given by their entity indices.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Link {
    pub target: u32,
    pub source: u32,
    pub ty: ComponentType,
}

impl Relations {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.indexes.is_empty()
    }

    #[inline(always)]
    fn index_mut(&mut self, ty: ComponentType) -> &mut Links {
        let known = self.indexes.iter().position(|(other, _)| *other == ty);
        let position = known.unwrap_or_else(|| self.add_index(ty));
        self.versions.clear_for(ty);
        self.indexes[position].1.make_mut()
    }

    #[cold]
    fn add_index(&mut self, ty: ComponentType) -> usize {
        let position = self.indexes.partition_point(|(other, _)| other.rank() < ty.rank());
        self.indexes.insert(position, (ty, CopyOnWrite::default()));
        self.indexes_one_step |= ty == ComponentType::of::<ForOneStep>();
        position
    }

    /// Whether a copy of `other` would change nothing here.
    pub(crate) fn is_known_to_equal(&self, other: &Self) -> bool {
        if self.is_pruning() || other.is_pruning() {
            return false;
        }
        let theirs = || other.versions.all.get_or_init(|| NewVersion::default().get());
        (self.is_empty() && other.is_empty()) || self.versions.all.get() == Some(theirs())
    }

    /// A number that changes whenever the set of sources that die with some target may have changed. It is 0 if no
    /// source can die with its target.
    #[cfg(feature = "replicate")]
    pub(crate) fn version_of_bonds(&self) -> u64 {
        let has_bonds = self.indexes.iter().any(|(ty, _)| binds(*ty));
        if has_bonds { *self.versions.bonds.get_or_init(|| NewVersion::default().get()) } else { 0 }
    }

    fn index(&self, ty: ComponentType) -> Option<&Links> {
        self.indexes.iter().find(|(other, _)| *other == ty).map(|(_, index)| &**index)
    }

    /// Whether any relation of this type has a target.
    pub(super) fn has_links(&self, ty: ComponentType) -> bool {
        self.index(ty).is_some_and(|index| !index.by_target().is_empty())
    }

    /// The indices of the targets of one type of relation, in an order that differs from run to run.
    pub(super) fn targets(&self, ty: ComponentType) -> impl Iterator<Item = u32> {
        self.index(ty).into_iter().flat_map(|index| index.by_target().keys().copied())
    }

    /// Whether some relations are waiting to be pruned.
    pub(crate) fn is_pruning(&self) -> bool {
        !self.stale.is_empty()
    }

    /// The relation types that `self` or `other` has an index for.
    pub(crate) fn types_with(&self, other: &Self) -> Vec<ComponentType> {
        let mut types =
            Vec::from_iter(self.indexes.iter().chain(&other.indexes).map(|(ty, _)| *ty));
        types.sort_unstable_by_key(|ty| ty.id());
        types.dedup();
        types
    }

    /// Becomes equal to `other`, from which it differs only by these links.
    pub(crate) fn mend_into<'a>(
        &mut self,
        other: &Self,
        leaving: impl Iterator<Item = &'a Link>,
        joining: impl Iterator<Item = &'a Link>,
    ) {
        leaving.for_each(|link| self.index_mut(link.ty).unlink(link.target, link.source));
        for link in joining {
            self.index_mut(link.ty).link(link.target, link.source);
        }
        self.versions.clone_from(&other.versions);
    }

    /// Whether the entity with this index is the target of any relation.
    #[inline]
    pub(super) fn has_target(&self, target: u32) -> bool {
        self.aimed_at(target).next().is_some()
    }

    /// The types of the relations that have the entity with this index as a target.
    pub(super) fn aimed_at(&self, target: u32) -> impl Iterator<Item = ComponentType> {
        self.indexes
            .iter()
            .filter(move |(_, index)| index.by_target().contains_key(&target))
            .map(|&(ty, _)| ty)
    }

    /// Whether a table may contain a source or a target. This scans the table's rows or the targets, whichever are
    /// fewer.
    pub(super) fn involve(&self, storage: &Storage, table: &Table) -> bool {
        let is_in_table = |&target: &u32| {
            let row = storage.row_of(storage.slots().entity(target));
            row.is_ok_and(|(other, _)| std::ptr::eq(other, table))
        };
        let has_target_in_table = |index: &Links| match index.by_target().capacity() < table.len() {
            true => index.by_target().keys().any(is_in_table),
            false => table.indices().iter().any(|entity| index.by_target().contains_key(entity)),
        };
        table.holds_relations() || self.indexes.iter().any(|(_, index)| has_target_in_table(index))
    }

    /// The indices of the sources that are despawned and transferred together with `target`.
    pub(crate) fn dependents(&self, target: Entity) -> impl Iterator<Item = u32> {
        let indices = self.indexes.iter().filter(|(ty, _)| binds(*ty));
        indices
            .filter_map(move |(_, index)| index.by_target().get(&target.index))
            .flat_map(IndexSet::iter)
    }

    fn links(&self) -> BTreeSet<(usize, u32, u32)> {
        let lists = self
            .indexes
            .iter()
            .flat_map(|(ty, index)| index.by_target().iter().map(move |list| (ty.id(), list)));
        lists
            .flat_map(|(id, (&target, list))| list.iter().map(move |source| (id, target, source)))
            .collect()
    }
}

impl Space {
    /// The entities whose relation `R` has this target, in ascending order. A system takes
    /// [`Sources`](crate::Sources) instead.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// #[component(relation)]
    /// struct DockedAt(Entity);
    ///
    /// let mut sea = Space::new("sea");
    /// let port = sea.spawn(());
    /// let ship = sea.spawn(DockedAt(port));
    /// assert!(sea.sources::<DockedAt>(port).eq([ship]));
    /// sea.despawn(port)?;
    /// assert!(!sea.has::<DockedAt>(ship));
    /// # Ok::<(), spaces_ecs::Error>(())
    /// ```
    #[inline]
    pub fn sources<R: Component>(
        &self,
        target: Entity,
    ) -> impl Iterator<Item = Entity> + Clone + use<'_, R> {
        const { assert!(R::RELATION, "this needs a component marked #[component(relation)]") };
        self.sources_of_type(target, ComponentType::of::<R>())
    }

    /// [`sources`](Self::sources), for a type that is known only at run time. Any type but a relation has none.
    #[inline]
    pub fn sources_of_type(
        &self,
        target: Entity,
        ty: ComponentType,
    ) -> impl Iterator<Item = Entity> + Clone + use<'_> {
        let list = match self.relations().and_then(|all| all.index(ty)) {
            Some(index) if self.contains(target) => index.by_target().get(&target.index),
            _ => None,
        };
        list.unwrap_or(IndexSet::empty()).iter().map(|source| self.storage.slots().entity(source))
    }

    #[inline(always)]
    pub(crate) fn relations(&self) -> Option<&Relations> {
        self.extras
            .as_ref()
            .map(|extras| &extras.simulated.relations)
            .filter(|relations| !relations.is_empty())
    }

    /// What a query needs to follow relations.
    #[inline(always)]
    pub(crate) fn links(&self) -> Option<&AllLinks> {
        self.extras.as_ref().map(|extras| &extras.simulated.relations.indexes)
    }

    /// Whether this entity can leave without any hook being called or any relation losing a target. It does not check
    /// whether the entity is itself a source.
    #[inline(always)]
    pub(crate) fn is_unwatched(&self, entity: Entity, table: &Table) -> bool {
        self.extras.as_ref().is_none_or(|extras| {
            !self.may_have_hooks_in(table) && !extras.simulated.relations.has_target(entity.index)
        })
    }

    /// Indexes the relations and the indexed values of some entities that have just been created.
    pub(crate) fn relate_all(&mut self, entities: &[Entity]) {
        for &entity in entities {
            let at = self.storage.find(entity).expect("it is alive");
            self.storage.index_values(entity, at, |_| true);
            let types = self.storage.tables()[at.table].sparse_types(at.row);
            for ty in Vec::from_iter(types.filter(|ty| ty.is_relation())) {
                self.relate(entity, ty);
            }
        }
    }

    /// Calls `visit` with the index of each living target of one relation in a row.
    pub(crate) fn visit_targets(
        &mut self,
        at: Location,
        ty: ComponentType,
        mut visit: impl FnMut(u32),
    ) {
        visit_handles(&mut self.storage, at, ty, |target, is_alive| {
            if is_alive {
                visit(target.index);
            }
        });
    }

    fn link_living_targets(&mut self, source: Entity, at: Location, ty: ComponentType) {
        let index = self.extras.get_or_insert_default().simulated.relations.index_mut(ty);
        visit_handles(&mut self.storage, at, ty, |target, is_alive| {
            if is_alive {
                index.link(target.index, source.index);
            }
        });
    }

    /// Indexes the relations of a space that has just been loaded.
    #[cfg(feature = "save")]
    pub(crate) fn relate_everything(&mut self) {
        for table in 0..self.storage.tables().len() {
            if self.storage.tables()[table].holds_relations() {
                self.relate_all(&Vec::from_iter(self.storage.entities_of(table)));
            }
        }
        self.run_deferred();
    }

    /// Indexes a component that a living entity has just been given, if it is a relation or is indexed.
    #[inline]
    pub(crate) fn relate(&mut self, source: Entity, ty: ComponentType) {
        if ty.is_relation() {
            self.index_relation(source, ty);
        } else if ty.is_indexed() {
            let at = self.storage.find(source).expect("it is alive");
            self.storage.index_values(source, at, |other| other == ty);
        }
    }

    fn index_relation(&mut self, source: Entity, ty: ComponentType) {
        let at = self.storage.find(source).expect("it is alive");
        let index = self.extras.get_or_insert_default().simulated.relations.index_mut(ty);
        let (mut is_stale, mut has_paths) = (false, false);
        visit_handles(&mut self.storage, at, ty, |target, is_alive| {
            if is_alive {
                index.link(target.index, source.index);
            } else {
                is_stale = true;
                has_paths |= target.space == SpaceId::PATHS;
            }
        });
        if has_paths {
            self.follow_paths(source, at, ty);
        } else if is_stale {
            self.prune_later(ty, source);
        }
    }

    /// A relation from a scene file holds a placeholder handle for each target's path. This replaces the placeholders
    /// with the entities at those paths, and indexes the relation again.
    #[cold]
    fn follow_paths(&mut self, source: Entity, at: Location, ty: ComponentType) {
        let (mut stand_ins, mut found) = (Vec::new(), HashMap::default());
        visit_handles(&mut self.storage, at, ty, |target, _| {
            if target.space == SpaceId::PATHS {
                stand_ins.push(target);
            }
        });
        for stand_in in stand_ins {
            let key = Key::behind(stand_in).unwrap_or_default();
            let target = self.find_from(source, key.as_str()).map_err(|error| {
                let cause = format!("its {} has no target: {error}", ty.name()).into();
                self.report(Error::BadValue { subject: self.subject(source).into(), cause });
            });
            found.insert(stand_in, target.unwrap_or(stand_in.severed()));
        }
        let mut map = |old| found.get(&old).copied().unwrap_or(old);
        match self
            .storage
            .inspect_handles(at, ty, |mut value, _| value.walk(Job::Replace(&mut map)))
        {
            Some(Ok(())) => self.index_relation(source, ty),
            _ => self.prune_later(ty, source),
        }
    }

    /// Takes out of their indexes the relations and values that an entity is about to lose, or to have replaced.
    #[inline]
    pub(crate) fn unrelate(
        &mut self,
        source: Entity,
        loses: impl Fn(&Storage, ComponentType) -> bool,
    ) {
        if self.storage.has_value_indexes() {
            let at = self.storage.find(source).expect("it is alive");
            self.storage.unindex_values(source, at, &loses);
        }
        let Some(extras) = &mut self.extras else { return };
        let Relations { indexes, versions, .. } = &mut extras.simulated.relations;
        for (ty, index) in indexes {
            if loses(&self.storage, *ty) {
                let at = self.storage.find(source).expect("it is alive");
                visit_handles(&mut self.storage, at, *ty, |target, is_alive| {
                    if is_alive {
                        versions.clear_for(*ty);
                        index.make_mut().unlink(target.index, source.index);
                    }
                });
            }
        }
    }

    /// A shortcut that updates the index for a relation of one handle, which is about to be replaced. It does not
    /// traverse the value, and is short enough for the cache misses of consecutive calls to overlap. Returns false,
    /// and changes no link, unless the target is alive and the source is in the relation's map from sources to
    /// targets. That map exists only once a query has followed the relation.
    #[inline(always)]
    pub(super) fn retarget(
        &mut self,
        source: Entity,
        at: Location,
        ty: ComponentType,
        target: Entity,
    ) -> bool {
        self.storage.prefetch_write(at, ty, true);
        let Some(extras) = &mut self.extras else { return false };
        self.storage.find(target).is_some()
            && extras.simulated.relations.index_mut(ty).retarget(source.index, target.index)
    }

    /// Like [`Self::unrelate`], for one component that is about to be replaced, if the entity has it.
    #[inline]
    pub(super) fn unrelate_replaced(&mut self, source: Entity, at: Location, ty: ComponentType) {
        if !(ty.has_index() && self.storage.prefetch_write(at, ty, ty.is_sparse())) {
            return;
        }
        if ty.is_indexed() {
            self.storage.unindex_values(source, at, |_, other| other == ty);
        } else {
            let index = self.extras.get_or_insert_default().simulated.relations.index_mut(ty);
            index.begin_batch();
            visit_handles(&mut self.storage, at, ty, |target, is_alive| {
                if is_alive {
                    index.unlink(target.index, source.index);
                }
            });
        }
    }

    /// Records that an entity which stays alive loses a component, if a *join* (a query that follows a relation) can
    /// lead to the entity. Joins with change filters need to know, since the entity may begin or cease to match them.
    #[inline]
    pub(crate) fn note_loss(&mut self, entity: Entity, ty: ComponentType) {
        let is_target = || self.relations().is_some_and(|all| all.has_target(entity.index));
        if ty.descriptor().tracked && (self.has::<Children>(entity) || is_target()) {
            self.storage.note_loss(entity, ty);
        }
    }

    /// Forgets a target that is about to leave, and arranges for it to be removed from the relations of the sources
    /// that stay.
    pub(super) fn release_sources(&mut self, target: Entity) {
        let Some(extras) = &mut self.extras else { return };
        let Relations { indexes, stale, versions, .. } = &mut extras.simulated.relations;
        let waiting = stale.len();
        for (ty, index) in
            indexes.iter_mut().filter(|(_, index)| index.by_target().contains_key(&target.index))
        {
            versions.clear_for(*ty);
            let list = index.make_mut().unlink_all(target.index);
            let sources = list.iter().map(|source| self.storage.slots().entity(source));
            stale.extend(sources.map(|source| Stale { ty: *ty, source, target: Some(target) }));
        }
        if stale.len() > waiting {
            extras.queue.push(Self::prune_stale);
        }
    }

    fn prune_later(&mut self, ty: ComponentType, source: Entity) {
        let extras = self.extras();
        extras.simulated.relations.stale.push(Stale { ty, source, target: None });
        extras.queue.push(Self::prune_stale);
    }

    fn prune_stale(&mut self) {
        let mut stale = std::mem::take(&mut self.extras().simulated.relations.stale);
        stale.sort_unstable_by(|a, b| match a.ty == b.ty {
            true => (a.source, a.target).cmp(&(b.source, b.target)),
            false => a.ty.rank().cmp(&b.ty.rank()),
        });
        // The sources are scattered, so their values are prefetched together.
        for &Stale { ty, source, .. } in &stale {
            if let Some(value) =
                self.storage.find(source).and_then(|at| self.storage.get_any(at, ty))
            {
                prefetch(value.as_ptr());
            }
        }
        let mut panic = HeldPanic::default();
        for losses in stale.chunk_by(|a, b| (a.ty, a.source) == (b.ty, b.source)) {
            panic.catch(|| {
                if !self.forget_targets(losses) {
                    self.prune(losses[0].source, losses[0].ty);
                }
            });
        }
        panic.resume();
    }

    /// Takes some lost targets out of the lists and sets in one relation's value. Returns false if the relation must
    /// still be pruned. Unlike pruning, it looks up no other target, and does not iterate over a set.
    fn forget_targets(&mut self, losses: &[Stale]) -> bool {
        let Stale { ty, source, .. } = losses[0];
        // A type that needs no drop owns no heap memory, so it contains no collection.
        if ty.descriptor().drop.is_none() {
            return false;
        }
        let dead: Option<Vec<Entity>> = losses.iter().map(|loss| loss.target).collect();
        let Some((dead, at)) = dead.zip(self.storage.find(source)) else { return false };
        let mut must_prune = false;
        let job = Job::Forget { dead: &dead, must_prune: &mut must_prune };
        let walked = self.storage.change_any(at, ty, |mut value| value.walk(job));
        matches!(walked, Some(Ok(()))) && !must_prune
    }

    /// Takes the lost targets out of a relation, or removes the relation from its source if no target is left.
    fn prune(&mut self, source: Entity, ty: ComponentType) {
        let Some(at) = self.storage.find(source).filter(|&at| self.storage.has(at, ty)) else {
            return;
        };
        let (mut living, mut handles, mut has_lost) = (Vec::new(), 0, false);
        visit_handles(&mut self.storage, at, ty, |target, is_alive| {
            handles += 1;
            if is_alive {
                living.push(target.index);
            } else {
                has_lost |= !target.is_dangling();
            }
        });
        if handles == living.len() {
            return;
        }
        // A relation that is removed is left unpruned for its hooks, so that they can tell what it pointed at.
        if has_lost && living.is_empty() {
            return self.drop_relation(source, at, ty);
        }

        let pruned = self.storage.inspect_handles(at, ty, |mut value, slots| {
            let (mut left, mut living_left) = (0, 0);
            let pruned = value.walk(Job::Prune(&mut |target| slots.find(target).is_some()));
            // Every handle that is left is either of a living entity or `Entity::DANGLING`.
            _ = value.walk(Job::Visit(&mut |target| {
                left += 1;
                living_left += usize::from(!target.is_dangling());
            }));
            (pruned, left, living_left)
        });
        let (pruned, left, living_left) = pruned.expect("the source has the relation");
        if has_lost || left < handles {
            self.storage.change_any(at, ty, |_| Ok::<_, ()>(()));
        }
        if let Err(cause) = pruned {
            let cause = cause.to_string().into();
            self.report(Error::NotRemapped { component: ty.descriptor().type_name, cause });
        } else if living_left == living.len() {
            return;
        }

        // Pruning may have removed a collection's item that also held living targets, so the source's links are
        // rebuilt.
        let index = self.extras().simulated.relations.index_mut(ty);
        living.into_iter().for_each(|target| index.unlink(target, source.index));
        if has_lost && living_left == 0 {
            return self.drop_relation(source, at, ty);
        }
        self.link_living_targets(source, at, ty);
    }

    /// Removes a relation from its source. The index must have no entry for it.
    fn drop_relation(&mut self, source: Entity, at: Location, ty: ComponentType) {
        self.call_hooks(When::Removing, source, |_, other| (other == ty).then_some(Cause::Remove));
        self.announce_removal(source, |_, other| other == ty);
        self.note_loss(source, ty);
        self.storage.drop_sparse(at, ty);
    }

    /// Whether the index equals one that is rebuilt from the components.
    pub(super) fn are_relations_indexed(&self) -> bool {
        let mut expected = BTreeSet::new();
        for source in self.storage.entities() {
            let at = self.storage.find(source).expect("it is alive");
            for ty in
                self.storage.tables()[at.table].sparse_types(at.row).filter(|ty| ty.is_relation())
            {
                // Through a shared borrow, a relation's handles can be visited only by serialising it, which needs
                // `Serialize`.
                let Ok(mut value) = self.storage.get_any(at, ty).expect("the row has it").value()
                else {
                    return true;
                };
                value.visit_mut(|part| match *part {
                    Value::Entity(target) if self.contains(target) => {
                        expected.insert((ty.id(), target.index, source.index));
                    }
                    _ => {}
                });
            }
        }
        expected == self.relations().map(Relations::links).unwrap_or_default()
    }
}

/// Calls `visit` with each handle in a component, if the entity has it, and with whether that is alive.
#[inline]
fn visit_handles(
    storage: &mut Storage,
    at: Location,
    ty: ComponentType,
    mut visit: impl FnMut(Entity, bool),
) {
    storage.read_handles(at, ty, |mut value, slots| {
        // A walk fails only if it cannot store a change, and this one makes none.
        _ = value.walk(Job::Visit(&mut |handle| visit(handle, slots.find(handle).is_some())));
    });
}
