//! Copying all of a storage, and helpers for copying single entities.

use super::pages::Branch;
use super::record::NewVersion;
use super::slots::Location;
use super::store::{Route, Storage};
use super::table::Table;
use crate::entity::{Entity, SpaceId};
use crate::error::Error;
use crate::schema::ComponentType;
use crate::util::unwind::HeldPanic;

impl Table {
    /// Names the first type whose values cannot be copied.
    pub(crate) fn check_copy(&self) -> Result<(), Error> {
        if self.len() == 0 { Ok(()) } else { check_copy(self.types()) }
    }
}

fn check_copy(mut types: impl Iterator<Item = ComponentType>) -> Result<(), Error> {
    match types.find(|ty| !ty.descriptor().can_copy()) {
        Some(ty) => Err(Error::NotCloneable { component: ty.descriptor().type_name }),
        None => Ok(()),
    }
}

impl Storage {
    /// Becomes a copy of `source`, except for the space id. A panic leaves the storage empty.
    pub(crate) fn copy_from(&mut self, source: &Self) {
        self.mend_value_indexes(source);
        let (by_versions, now) = (source.is_worth_versions(), &mut NewVersion::default());
        if by_versions {
            source.issue_versions();
            self.slots.copy_pages_from(&source.slots, now);
        } else {
            self.slots.copy_from(&source.slots);
        }
        // The index of tables and the directory of column addresses are moved out while they disagree with the tables.
        // They are put back to reuse their memory.
        let (index, directory) = (self.index.take(), self.take_directory());
        (self.last_route, self.tick) = (Route::NONE, source.tick);
        self.copy_extras_from(source, now.get());
        let mut panic = HeldPanic::default();
        let mut whole = false;
        panic.catch(|| {
            self.tables.truncate(source.tables.len());
            let missing = source.tables.len() - self.tables.len();
            self.tables.reserve_exact(missing);
            for theirs in &source.tables[self.tables.len()..] {
                self.tables.push_mut(Table::new(theirs.archetype())).replaced = now.get();
            }
            for (mine, theirs) in self.tables.iter_mut().zip(source.tables.iter()) {
                if by_versions {
                    mine.copy_pages_from(theirs, now);
                } else {
                    mine.copy_from(theirs);
                    mine.replaced = now.get();
                }
            }
            whole = true;
        });
        if !whole {
            panic.catch(|| self.clear());
            self.tables.clear();
        }
        panic.resume();
        self.index = index;
        self.index.clone_from(&source.index);
        self.restore_directory(directory);
    }

    /// Takes another space's id, just before it becomes a copy of that space. Change detection does not cover the id,
    /// so the whole storage is made to count as changed since every earlier `Space::mark`.
    pub(crate) fn set_space(&mut self, id: SpaceId) {
        self.slots.space = id;
        self.drop_caches();
        self.outdate_marks();
    }

    fn copy_extras_from(&mut self, source: &Self, now: u64) {
        let (mine, theirs) = (self.extras.get_or_insert_default(), source.extras.as_ref());
        (mine.branch, mine.rewound) = (Some(Branch::fresh()), now);
        mine.aging = theirs.map(|theirs| theirs.aging).unwrap_or_default();
        mine.has_disabled = theirs.is_some_and(|theirs| theirs.has_disabled);
        mine.absences.copy_from(theirs.map(|theirs| &theirs.absences));
    }

    /// Despawns the living entities of a copy that a panic left half made.
    pub(crate) fn discard(&mut self, made: &[Entity], panic: &mut HeldPanic) {
        for &entity in made.iter().rev() {
            let at = self.slots.find(entity).expect("it is alive");
            panic.catch(|| self.despawn(entity, at));
        }
    }

    /// Replaces the handles inside a living entity.
    pub(crate) fn remap(
        &mut self,
        entity: Entity,
        map: &mut impl FnMut(Entity) -> Entity,
    ) -> Result<(), Error> {
        let Location { table, row } = self.slots.find(entity).expect("it is alive");
        self.tables[table].remap(row..row + 1, map)
    }

    /// Fails if any of `entities` would lose data when the handles that `changes` picks are replaced.
    pub(crate) fn check_remap(
        &mut self,
        entities: &[Entity],
        changes: &dyn Fn(Entity) -> bool,
    ) -> Result<(), Error> {
        for &entity in entities {
            let Location { table, row } = self.slots.find(entity).expect("it is alive");
            if self.tables[table].holds_entities() {
                self.tables[table].check_remap(row..row + 1, changes)?;
            }
        }
        Ok(())
    }

    /// Like [`Self::check_remap`], for all entities.
    pub(crate) fn check_remap_all(
        &mut self,
        changes: &dyn Fn(Entity) -> bool,
    ) -> Result<(), Error> {
        self.tables.iter_mut().try_for_each(|table| table.check_remap(0..table.len(), changes))
    }

    /// Replaces the handles inside all entities, and returns what went wrong.
    pub(crate) fn remap_all(&mut self, map: &mut impl FnMut(Entity) -> Entity) -> Vec<Error> {
        self.tables.iter_mut().filter_map(|table| table.remap(0..table.len(), map).err()).collect()
    }

    /// Names the first of an entity's types whose values cannot be copied.
    pub(crate) fn check_copy_row(&self, at: Location) -> Result<(), Error> {
        check_copy(self.archetype(at).types().chain(self.tables[at.table].sparse_types(at.row)))
    }
}
