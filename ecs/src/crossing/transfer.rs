//! Moving entities between spaces.
//!
//! Every transfer takes the same steps: validate, move the rows, rewrite the entity handles inside them, and only
//! then call hooks. A *parcel* holds entities that are between spaces. It is a small private space, so detaching
//! and attaching are transfers too. A *selection* is the list of entities that move, including descendants.

use std::ops::Range;

use ahash::HashMap;

use crate::entity::Entity;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::space::{Cause, Parcel, Selection, Space, When};
use crate::storage::{Location, Parent, Storage};
use crate::util::unwind::HeldPanic;

/// The error of [`Space::attach`], which hands the parcel back unchanged.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct Refused {
    /// The parcel, as it was.
    pub parcel: Parcel,
    /// Why it was refused.
    pub cause: Error,
}

impl Parcel {
    /// The entities inside, to look at. Their handles are valid only in the parcel.
    pub fn contents(&self) -> &Space {
        &self.space
    }

    /// The entities inside that have no parent, in the order in which they were packed.
    pub fn roots(&self) -> &[Entity] {
        &self.roots
    }

    /// Renames an entity inside, say because its name was taken where it is going.
    pub fn set_name(&mut self, entity: Entity, name: &str) -> Result<(), Error> {
        self.space.set_name(entity, name)
    }

    pub(crate) fn empty() -> Self {
        Self { space: Box::new(Space::new("parcel")), roots: Vec::new(), packed_as: Vec::new() }
    }

    /// Moves in the entities of a selection that has been [released](Space::release). `roots` are the positions in
    /// the selection of the entities whose parents stay behind.
    pub(super) fn add(&mut self, from: &mut Storage, selection: &Selection, roots: &[usize]) {
        self.packed_as.extend(selection.entities.iter().map(|entity| entity.local()));
        let moved = self.space.take_in(from, selection, roots, None);
        self.space.run_deferred();
        self.roots.extend(roots.iter().map(|&position| moved[position]));
    }

    /// The index and generation, as one number, of the handle that an entity inside had before it was packed, or 0
    /// if that is not known.
    pub(super) fn handle_before(&self, inside: Entity) -> u64 {
        self.packed_as.get(inside.index as usize).copied().unwrap_or(0)
    }
}

impl Space {
    /// Moves an entity and its descendants to another space, and returns its handle there.
    ///
    /// A handle in their components is updated if its entity moves too, and otherwise becomes [`Entity::DANGLING`].
    /// Entities that a relation [binds](crate::TargetDeath::Despawn) to them move too. The entity arrives with no
    /// parent. Fails if its name is taken, or if a handle [cannot be replaced](Error::NotRemapped) without
    /// resetting a field that serde skips.
    ///
    /// Map keys whose entities stay behind each get a distinct dangling handle, so no entry is lost. A handle that
    /// only serde can find, in a type with `Serialize` but no `Deserialize`, cannot be replaced, and is reported
    /// through [`Space::report`].
    pub fn transfer(&mut self, entity: Entity, to: &mut Space) -> Result<Entity, Error> {
        match self.release_alone(entity, Some(to))? {
            Some(at) => Ok(to.take_in_alone(&mut self.storage, entity, at)),
            None => Ok(self.transfer_batch(&[entity], to)?[0]),
        }
    }

    /// [Transfers](Self::transfer) several entities together, so that the handles among them stay valid. Returns
    /// the new handle of each.
    pub fn transfer_batch(
        &mut self,
        entities: &[Entity],
        to: &mut Space,
    ) -> Result<Vec<Entity>, Error> {
        let selection = Selection::leaving(self, entities)?;
        let mut moved = self.cross(&selection, to, None)?;
        moved.truncate(entities.len());
        self.run_deferred();
        to.run_deferred();
        Ok(moved)
    }

    /// [Transfers](Self::transfer) all entities of `other` here, and returns each one's old and new handle. The
    /// resources and events of `other` stay where they are. If its entities came from scene files, a reload of
    /// those files updates them in this space from now on.
    pub fn merge(&mut self, other: &mut Space) -> Result<Vec<(Entity, Entity)>, Error> {
        let all: Vec<_> = other.storage.entities().collect();
        let moved = other.transfer_batch(&all, self)?;
        #[cfg(feature = "prefab")]
        self.take_scenes(other);
        Ok(all.into_iter().zip(moved).collect())
    }

    /// Takes entities and their descendants out of the space, as a [transfer](Self::transfer) would.
    ///
    /// ```
    /// # use spaces_ecs::Space;
    /// let mut town = Space::new("town");
    /// let hero = town.spawn(());
    /// let parcel = town.detach(&[hero])?;
    /// let cave = std::thread::spawn(|| {
    ///     let mut cave = Space::new("cave");
    ///     cave.attach(parcel, None).map(|_| cave)
    /// });
    /// assert_eq!(cave.join().unwrap()?.len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach(&mut self, entities: &[Entity]) -> Result<Parcel, Error> {
        let (selection, mut parcel) = (Selection::leaving(self, entities)?, Parcel::empty());
        let roots = self.check_crossing(&selection, None, None)?;
        self.release(&selection, &roots);
        parcel.add(&mut self.storage, &selection, &roots);
        parcel.space.take_problems().into_iter().for_each(|problem| self.report(problem));
        self.run_deferred();
        Ok(parcel)
    }

    /// Unpacks a parcel, under `parent` if one is given, and returns the handles of its roots. If a name is taken
    /// or the parent is gone, the error holds the unchanged parcel.
    pub fn attach(
        &mut self,
        mut parcel: Parcel,
        parent: Option<Entity>,
    ) -> Result<Vec<Entity>, Refused> {
        let (roots, mut arrived) = (parcel.roots.len(), Vec::new());
        match self.unpack(&mut parcel, 0..roots, parent, |_, new| arrived.push(new)) {
            Ok(()) => {
                arrived.truncate(roots);
                Ok(arrived)
            }
            Err(cause) => Err(Refused { parcel, cause }),
        }
    }

    /// Unpacks a range of a parcel's roots, or fails and changes nothing. For each entity, roots first, `arrived`
    /// is given the [handle that it had before it was packed](Parcel::handle_before) and its new one.
    pub(crate) fn unpack(
        &mut self,
        parcel: &mut Parcel,
        roots: Range<usize>,
        parent: Option<Entity>,
        mut arrived: impl FnMut(u64, Entity),
    ) -> Result<(), Error> {
        if let (&[root], None) = (&parcel.roots[roots.clone()], parent)
            && let Some(at) = parcel.space.release_alone(root, Some(self))?
        {
            arrived(
                parcel.handle_before(root),
                self.take_in_alone(&mut parcel.space.storage, root, at),
            );
            return Ok(());
        }
        let selection = Selection::new(&parcel.space.storage, &parcel.roots[roots])?;
        let moved = parcel.space.cross(&selection, self, parent)?;
        self.run_deferred();
        for (&inside, new) in selection.entities.iter().zip(moved) {
            arrived(parcel.handle_before(inside), new);
        }
        Ok(())
    }

    /// The fast path of a transfer, for an entity whose row is all that there is to move: it has no parent, child,
    /// name, relation or indexed value, and no hook in either space. Prepares such an entity for
    /// [`take_in_alone`](Self::take_in_alone) and returns its location. Returns `None` for any other entity.
    #[inline(always)]
    pub(super) fn release_alone(
        &mut self,
        entity: Entity,
        to: Option<&Space>,
    ) -> Result<Option<Location>, Error> {
        let at = self.storage.locate(entity)?;
        let table = &self.storage.tables()[at.table];
        let is_plain = table.is_plain();
        let is_tied = || {
            table.archetype().managed
                || table.archetype().indexed
                || table.sparse_types(at.row).any(ComponentType::has_index)
        };
        if !self.is_unwatched(entity, table)
            || to.is_some_and(|to| to.may_have_hooks_in(table))
            || (!is_plain && is_tied())
        {
            return Ok(None);
        }
        if table.holds_entities() {
            self.storage.check_remap(&[entity], &|handle| !handle.is_dangling())?;
        }
        if !is_plain {
            self.announce_removal(entity, |storage, ty| storage.has(at, ty));
        }
        Ok(Some(at))
    }

    /// Moves one row here, and returns its entity's new handle.
    #[inline(always)]
    pub(super) fn take_in_alone(
        &mut self,
        from: &mut Storage,
        entity: Entity,
        at: Location,
    ) -> Entity {
        let table = &from.tables()[at.table];
        let (number, holds_entities) =
            (self.storage.table_for(table.archetype()), table.holds_entities());
        let moved = from.transfer_row(at, &mut self.storage, number);
        if holds_entities {
            self.remap(&[moved], &mut |old| if old == entity { moved } else { Entity::DANGLING })
                .resume();
        }
        moved
    }

    /// Moves a selection, and returns the new handles in its order. The caller must then call `run_deferred` on
    /// both spaces.
    fn cross(
        &mut self,
        selection: &Selection,
        to: &mut Space,
        parent: Option<Entity>,
    ) -> Result<Vec<Entity>, Error> {
        parent.map(|parent| to.storage.locate(parent)).transpose()?;
        let roots = self.check_crossing(selection, Some(to), parent)?;
        self.release(selection, &roots);
        Ok(to.take_in(&mut self.storage, selection, &roots, parent))
    }

    /// Fails unless a selection can go to a space, or into a parcel if none is given. Returns the positions of
    /// its roots, which are the entities whose parents do not go with them.
    pub(super) fn check_crossing(
        &mut self,
        selection: &Selection,
        to: Option<&Space>,
        parent: Option<Entity>,
    ) -> Result<Vec<usize>, Error> {
        let entities = &selection.entities;
        if selection.holds_entities {
            self.storage.check_remap(entities, &|handle| !handle.is_dangling())?;
        }
        if selection.plain {
            return Ok((0..entities.len()).collect());
        }
        let is_root =
            |entity| self.storage.parent(entity).is_none_or(|above| !selection.contains(above));
        let roots =
            Vec::from_iter((0..entities.len()).filter(|&position| is_root(entities[position])));
        self.check_names(roots.iter().map(|&position| entities[position]), to, parent)?;
        Ok(roots)
    }

    /// Unlinks a selection from the rest of this space. Its rows must then be [taken in](Self::take_in) without fail.
    pub(super) fn release(&mut self, selection: &Selection, roots: &[usize]) {
        let entities = &selection.entities;
        if selection.plain {
            return self.call_hooks_of(When::Removing, entities, Cause::Transfer);
        }
        self.prepare_departure(entities, |entity| selection.contains(entity), Cause::Transfer);
        for root in roots.iter().map(|&position| entities[position]) {
            if self.has::<Parent>(root) {
                self.storage.remove::<Parent>(self.storage.find(root).expect("it is alive"));
            }
        }
    }

    /// Moves the rows of a selection here, and returns the new handles in its order.
    fn take_in(
        &mut self,
        from: &mut Storage,
        selection: &Selection,
        roots: &[usize],
        parent: Option<Entity>,
    ) -> Vec<Entity> {
        let (moved, holds_entities) = move_rows(&selection.entities, from, &mut self.storage);
        let mut panic = HeldPanic::default();
        if holds_entities {
            let mut map =
                |old| selection.position(old).map_or(Entity::DANGLING, |position| moved[position]);
            panic = self.remap(&moved, &mut map);
        }
        if let Some(parent) = parent {
            roots.iter().for_each(|&position| self.link(moved[position], parent));
        }
        if !selection.plain {
            moved.iter().for_each(|&entity| self.index_name(entity));
            self.relate_all(&moved);
        }
        self.call_hooks_of(When::Added, &moved, Cause::Transfer);
        panic.resume();
        moved
    }

    /// Replaces the handles inside some living entities, and reports those that cannot be. If user code panics, the
    /// remaining entities are still processed. The panic is returned, for the caller to resume once the space is
    /// consistent.
    pub(super) fn remap(
        &mut self,
        entities: &[Entity],
        map: &mut impl FnMut(Entity) -> Entity,
    ) -> HeldPanic {
        let mut panic = HeldPanic::default();
        for &entity in entities {
            panic.catch(|| {
                self.storage.remap(entity, map).unwrap_or_else(|problem| self.report(problem))
            });
        }
        panic
    }

    /// Fails unless the roots' names are free under their new parent, and differ from each other.
    fn check_names(
        &self,
        roots: impl Iterator<Item = Entity>,
        to: Option<&Space>,
        parent: Option<Entity>,
    ) -> Result<(), Error> {
        let mut claimed = HashMap::default();
        for (root, name) in roots.filter_map(|root| Some((root, self.storage.name(root)?))) {
            to.map_or(Ok(()), |to| to.check_vacant(parent, name, None))?;
            if let Some(holder) = claimed.insert(name, root) {
                return Err(Error::NameTaken {
                    name: name.into(),
                    holder: self.subject(holder).into(),
                });
            }
        }
        Ok(())
    }
}

/// Returns the new handles, and whether any component may hold an entity.
fn move_rows(entities: &[Entity], from: &mut Storage, to: &mut Storage) -> (Vec<Entity>, bool) {
    const AHEAD: usize = 8;
    let (mut last, mut holds_entities) = (None, false);
    let moved = entities.iter().enumerate().map(|(i, &entity)| {
        if let Some(&later) = entities.get(i + AHEAD) {
            from.prefetch_removal(later, AHEAD);
        }
        let at = from.find(entity).expect("it is alive");
        let (_, table) =
            *last.insert(last.filter(|&(source, _)| source == at.table).unwrap_or_else(|| {
                let table = &from.tables()[at.table];
                holds_entities |= table.holds_entities();
                (at.table, to.table_for(table.archetype()))
            }));
        from.transfer_row(at, to, table)
    });
    (moved.collect(), holds_entities)
}
