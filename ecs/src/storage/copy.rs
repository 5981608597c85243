//! Copying all of a storage, and what goes with the copies of single entities.

use super::slots::Location;
use super::store::{Route, Storage};
use super::table::Table;
use crate::entity::Entity;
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
    /// Becomes a copy of `source`, but for the space id. A panic leaves the storage empty.
    pub(crate) fn copy_from(&mut self, source: &Self) {
        let parting = self.parting_from(source);
        self.branch_from(source, parting);
        self.copy_slots_from(source, parting);
        // The index is set aside while it disagrees with the tables. It is put back to reuse its memory.
        let index = self.index.take();
        (self.last_route, self.tick) = (Route::NONE, source.tick);
        self.copy_extras_from(source);
        let mut panic = HeldPanic::default();
        let mut whole = false;
        panic.catch(|| {
            self.tables.truncate(source.tables.len());
            let missing = &source.tables[self.tables.len()..];
            self.tables.extend(missing.iter().map(|table| Table::new(table.archetype())));
            self.tables
                .iter_mut()
                .zip(source.tables.iter())
                .for_each(|(mine, theirs)| mine.copy_from(theirs, parting));
            whole = true;
        });
        if !whole {
            panic.catch(|| self.clear());
            self.tables.clear();
            self.forget_history();
        }
        panic.resume();
        self.index = index;
        self.index.clone_from(&source.index);
    }

    fn copy_extras_from(&mut self, source: &Self) {
        let theirs = source.extras.as_deref();
        if self.extras.is_some() || theirs.is_some() {
            let mine = self.extras.get_or_insert_default();
            mine.aging = theirs.map(|theirs| theirs.aging).unwrap_or_default();
            mine.has_disabled = theirs.is_some_and(|theirs| theirs.has_disabled);
            mine.absences.copy_from(theirs.map(|theirs| &theirs.absences));
        }
    }

    /// Copies only the slots that are free or lead to other rows than here, if those are few.
    fn copy_slots_from(&mut self, source: &Self, parting: u64) {
        let reshaped = source.tables.iter().enumerate().filter(|&(number, theirs)| {
            self.tables.get(number).is_none_or(|mine| !mine.has_rows_of(theirs, parting))
        });
        let rows = reshaped.clone().map(|(_, table)| table.len()).sum();
        let indices = reshaped.flat_map(|(_, table)| table.indices()).copied();
        if !self.slots.copy_few_from(&source.slots, rows, indices) {
            self.slots.copy_from(&source.slots);
        }
    }

    /// Despawns the living entities of a copy that a panic left half made.
    pub(crate) fn discard(&mut self, made: &[Entity], panic: &mut HeldPanic) {
        for &entity in made.iter().rev() {
            let at = self.slots.find(entity).expect("it is alive");
            panic.catch(|| self.despawn(at));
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

    /// Replaces the handles inside all entities, and returns what went wrong.
    pub(crate) fn remap_all(&mut self, map: &mut impl FnMut(Entity) -> Entity) -> Vec<Error> {
        self.tables.iter_mut().filter_map(|table| table.remap(0..table.len(), map).err()).collect()
    }

    /// Names the first of an entity's types whose values cannot be copied.
    pub(crate) fn check_copy_row(&self, at: Location) -> Result<(), Error> {
        check_copy(self.archetype(at).types().chain(self.tables[at.table].sparse_types(at.row)))
    }
}
