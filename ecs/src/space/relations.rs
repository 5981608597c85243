//! Relations: components whose targets know their sources.
//!
//! A relation keeps its targets in its own value. Beside the tables is an index from each target to its
//! sources, in ascending order, so it follows from the components alone and no save holds it.
//!
//! The index has exactly the handles in relations that lead to living entities. Any other handle is taken
//! out of its relation by deferred work, and so before the outermost operation returns.

use std::collections::BTreeSet;
use std::sync::Arc;

use ahash::HashMap;

use super::state::{Cause, Space, When};
use crate::component::{Component, TargetDeath};
use crate::entity::{Entity, SpaceId};
use crate::error::Error;
use crate::key::Key;
use crate::schema::ComponentType;
use crate::storage::{Location, Storage, prefetch};
use crate::util::unwind::HeldPanic;
use crate::value::Value;

/// Up to this many sources, shifting a sorted list is faster than keeping a tree.
const FEW: usize = 256;

/// The entity indices of one target's sources. They are all in one of the two.
#[derive(Clone, Default)]
struct List {
    few: Vec<u32>,
    many: BTreeSet<u32>,
}

impl List {
    #[inline]
    fn insert(&mut self, source: u32) {
        if self.few.len() == FEW {
            self.many.extend(std::mem::take(&mut self.few));
        }
        if !self.many.is_empty() {
            self.many.insert(source);
        } else if self.few.last().is_none_or(|&last| last < source) {
            self.few.push(source);
        } else if let Err(gap) = self.few.binary_search(&source) {
            self.few.insert(gap, source);
        }
    }

    /// Removes a source, and returns whether the list is now empty.
    fn remove(&mut self, source: u32) -> bool {
        _ = self.few.binary_search(&source).map(|at| self.few.remove(at));
        self.many.remove(&source);
        self.few.is_empty() && self.many.is_empty()
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = u32> + Clone {
        self.few.iter().chain(&self.many).copied()
    }
}

/// By the target's entity index. A snapshot shares it until either side changes it.
type Index = Arc<HashMap<u32, List>>;

/// An index for each type of relation that the space has had, by rank.
#[derive(Clone, Default)]
pub(crate) struct Relations(Vec<(ComponentType, Index)>);

impl Relations {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn index_mut(&mut self, ty: ComponentType) -> &mut HashMap<u32, List> {
        let position = self.0.iter().position(|(other, _)| *other == ty).unwrap_or_else(|| {
            let gap = self.0.partition_point(|(other, _)| other.rank() < ty.rank());
            self.0.insert(gap, (ty, Index::default()));
            gap
        });
        Arc::make_mut(&mut self.0[position].1)
    }

    /// The indices of the entities that die and move with a target.
    pub(super) fn dependents(&self, target: Entity) -> impl Iterator<Item = u32> {
        let binds = |ty: ComponentType| {
            ty.descriptor().relation.as_ref().is_some_and(|it| it.death == TargetDeath::Despawn)
        };
        let indices = self.0.iter().filter(move |(ty, _)| binds(*ty));
        indices.filter_map(move |(_, index)| index.get(&target.index)).flat_map(List::iter)
    }

    fn links(&self) -> BTreeSet<(usize, u32, u32)> {
        let lists =
            self.0.iter().flat_map(|(ty, index)| index.iter().map(move |list| (ty.id(), list)));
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

    /// [`sources`](Self::sources), for a type that is known only now. Any type but a relation has none.
    #[inline]
    pub fn sources_of_type(
        &self,
        target: Entity,
        ty: ComponentType,
    ) -> impl Iterator<Item = Entity> + Clone + use<'_> {
        static NONE: List = List { few: Vec::new(), many: BTreeSet::new() };
        let index = self.relations().and_then(|all| all.0.iter().find(|(other, _)| *other == ty));
        let list =
            index.filter(|_| self.contains(target)).and_then(|(_, it)| it.get(&target.index));
        list.unwrap_or(&NONE).iter().map(|source| self.storage.slots().entity(source))
    }

    #[inline(always)]
    pub(crate) fn relations(&self) -> Option<&Relations> {
        self.extras.as_ref().map(|extras| &extras.relations).filter(|it| !it.is_empty())
    }

    /// Whether no hook and no relation needs to hear of an entity that leaves.
    #[inline(always)]
    pub(crate) fn is_unwatched(&self) -> bool {
        self.extras.as_ref().is_none_or(|it| it.callbacks.is_none() && it.relations.is_empty())
    }

    /// Indexes the relations of some entities that have just come to be.
    pub(crate) fn relate_all(&mut self, entities: &[Entity]) {
        for &entity in entities {
            let at = self.storage.find(entity).expect("it is alive");
            let types = self.storage.tables()[at.table].sparse_types(at.row);
            for ty in Vec::from_iter(types.filter(|ty| ty.is_relation())) {
                self.relate(entity, ty);
            }
        }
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

    /// Indexes a component that a living entity has just been given, if it is a relation.
    #[inline]
    pub(crate) fn relate(&mut self, source: Entity, ty: ComponentType) {
        if ty.is_relation() {
            self.index_relation(source, ty);
        }
    }

    fn index_relation(&mut self, source: Entity, ty: ComponentType) {
        let at = self.storage.find(source).expect("it is alive");
        let index = self.extras.get_or_insert_default().relations.index_mut(ty);
        let (mut any, mut stale, mut paths) = (false, false, Vec::new());
        visit_handles(&mut self.storage, at, ty, |target, is_alive| {
            (any, stale) = (true, stale || !is_alive);
            if is_alive {
                index.entry(target.index).or_default().insert(source.index);
            } else if target.space == SpaceId::PATHS {
                paths.push(target);
            }
        });
        if !paths.is_empty() {
            self.follow_paths(source, ty, &paths);
        } else if stale || !any {
            self.extras().queue.push(move |space: &mut Space| space.prune(source, ty));
        }
    }

    /// Replaces the handles that stand for paths in a scene file, and indexes the relation again.
    #[cold]
    fn follow_paths(&mut self, source: Entity, ty: ComponentType, stand_ins: &[Entity]) {
        let mut found = HashMap::default();
        for &stand_in in stand_ins {
            let key = Key::behind(stand_in).unwrap_or_default();
            let target = self.find_from(source, key.as_str()).map_err(|error| {
                let cause = format!("its {} has no target: {error}", ty.name()).into();
                self.report(Error::BadValue { subject: self.subject(source).into(), cause });
            });
            found.insert(stand_in, target.unwrap_or(Entity::DANGLING));
        }
        let at = self.storage.find(source).expect("it is alive");
        let mut map = |old| found.get(&old).copied().unwrap_or(old);
        match self.storage.inspect_handles(at, ty, |mut value, _| value.remap(&mut map)) {
            Some(Ok(())) => self.index_relation(source, ty),
            _ => self.extras().queue.push(move |space: &mut Space| space.prune(source, ty)),
        }
    }

    /// Takes out of the index the relations that an entity is about to lose, or to have replaced.
    #[inline]
    pub(crate) fn unrelate(
        &mut self,
        source: Entity,
        loses: impl Fn(&Storage, ComponentType) -> bool,
    ) {
        for (ty, index) in self.extras.iter_mut().flat_map(|extras| &mut extras.relations.0) {
            if loses(&self.storage, *ty) {
                let at = self.storage.find(source).expect("it is alive");
                visit_handles(&mut self.storage, at, *ty, |target, is_alive| {
                    if is_alive
                        && let index = Arc::make_mut(index)
                        && index
                            .get_mut(&target.index)
                            .is_some_and(|list| list.remove(source.index))
                    {
                        index.remove(&target.index);
                    }
                });
            }
        }
    }

    /// Forgets a target that is about to leave, and has those of its sources that stay let go of it.
    pub(super) fn release_sources(&mut self, target: Entity) {
        let Some(extras) = &mut self.extras else { return };
        for (ty, index) in
            extras.relations.0.iter_mut().filter(|it| it.1.contains_key(&target.index))
        {
            let (ty, list) = (*ty, Arc::make_mut(index).remove(&target.index).unwrap_or_default());
            let sources = Vec::from_iter(list.iter().map(|it| self.storage.slots().entity(it)));
            extras.queue.push(move |space: &mut Space| {
                // The sources are scattered, so their values are asked for together.
                let places = sources.iter().filter_map(|&source| space.storage.find(source));
                places
                    .filter_map(|at| space.storage.get_any(at, ty))
                    .for_each(|it| prefetch(it.as_ptr()));
                let mut panic = HeldPanic::default();
                sources.into_iter().for_each(|source| panic.catch(|| space.prune(source, ty)));
                panic.resume();
            });
        }
    }

    /// Takes the targets that are gone out of a relation, or the relation off its source if none is left.
    fn prune(&mut self, source: Entity, ty: ComponentType) {
        let Some(at) = self.storage.find(source).filter(|&at| self.storage.has(at, ty)) else {
            return;
        };
        let (mut living, mut before, mut dead) = (0, 0, Vec::new());
        visit_handles(&mut self.storage, at, ty, |_, is_alive| {
            (living, before) = (living + usize::from(is_alive), before + 1);
        });
        if living == 0 {
            self.call_hooks(When::Removing, source, |_, it| (it == ty).then_some(Cause::Remove));
            self.announce_removal(source, |_, it| it == ty);
            return self.storage.drop_sparse(at, ty);
        }
        let mut after = 0;
        self.storage.inspect_handles(at, ty, |mut value, slots| {
            _ = value.remap(&mut |target| match slots.find(target) {
                Some(_) => target,
                None => {
                    dead.extend((target != Entity::DANGLING).then_some(target));
                    Entity::DANGLING
                }
            });
            value.prune();
        });
        visit_handles(&mut self.storage, at, ty, |_, _| after += 1);
        if after < before || !dead.is_empty() {
            self.storage.change_any(at, ty, |_| Ok::<_, ()>(()));
        }
    }

    /// Whether the index is the one that the components give.
    pub(super) fn are_relations_indexed(&self) -> bool {
        let mut expected = BTreeSet::new();
        for source in self.storage.entities() {
            let at = self.storage.find(source).expect("it is alive");
            for ty in
                self.storage.tables()[at.table].sparse_types(at.row).filter(|ty| ty.is_relation())
            {
                // Only a relation with `Serialize` shows its handles through a shared borrow.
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
    storage.inspect_handles(at, ty, |mut value, slots| {
        // `remap` fails only if a replaced handle cannot be stored, and this replaces none.
        _ = value.remap(&mut |handle| {
            visit(handle, slots.find(handle).is_some());
            handle
        });
    });
}
