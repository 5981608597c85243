//! One space's slots and tables, and ways to look into them.
//!
//! A *slot* maps an entity index to a table and a row. Each living entity's slot points to a row that holds the
//! entity's index, and each row has such a slot. No two tables have the same archetype. A table's number is its place
//! in the order of every query.

use std::any::TypeId;
use std::ops::Range;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use super::absence::Absences;
use super::caches::Caches;
use super::directory::Directory;
use super::index::{Candidates, Requirements, TableIndex};
use super::losses::Losses;
use super::memory::{LazyBox, prefetch_all};
use super::pages::Branch;
use super::retire::Aging;
use super::slots::{Location, Slots};
use super::table::Table;
use super::tables::Tables;
use crate::component::Component;
use crate::entity::{Entity, SpaceId};
use crate::error::Error;
use crate::schema::{Archetype, ComponentType};
use crate::util::bits::{Bits, WORD};
use crate::util::trail::Trail;

/// The entities of one space.
#[repr(C)] // What every step reads comes first.
pub struct Storage {
    pub(super) tables: Tables,
    /// The tick that changes are stamped with now. It starts at 1, since 0 means "never".
    pub(super) tick: u64,
    /// The index by which queries find their tables. It exists exactly when there are more than 64 tables.
    pub(super) index: Option<Box<TableIndex>>,
    pub(super) slots: Slots,
    /// The last answer of [`Self::route`], kept because operations come in runs of the same kind.
    pub(super) last_route: Route,
    pub(super) extras: LazyBox<StorageExtras>,
}

/// State that is allocated on first use. Only a storage that is a copy needs it, or one with many entities or
/// tables, an empty table, a disabled entity or a cache.
#[derive(Default)]
pub(super) struct StorageExtras {
    pub aging: Aging,
    /// Whether there has ever been a table of disabled entities.
    pub has_disabled: bool,
    pub absences: Absences,
    pub losses: Option<Box<Losses>>,
    /// See [`Storage::branch`] and [`Storage::rewound`].
    pub branch: Option<Branch>,
    pub rewound: u64,
    pub caches: LazyBox<Caches>,
    pub directory: Option<Directory>,
}

/// An operation that takes a row from one table to another.
#[derive(Clone, Copy)]
pub(super) struct Route {
    operation: TypeId,
    from: u16,
    to: u16,
}

impl Route {
    pub(super) const NONE: Self = Self { operation: TypeId::of::<()>(), from: 0, to: 0 };
}

/// A walk over the tables that have rows, by which queries find their tables.
#[derive(Clone)]
pub(crate) struct Scan<'s> {
    /// The tables still to visit: `run` in a space without an index of tables, and `later` in a space with one.
    run: slice::Iter<'s, Table>,
    later: Candidates,
}

impl<'s> Scan<'s> {
    /// The next table of `storage`, which must be the storage that began the scan. It skips tables whose signatures
    /// (masks with a bit for each of their types) lack any of the `needed` bits. Where there are many tables, it also
    /// skips those ruled out by `ask_index`, which should call [`Storage::indexed_tables`].
    #[inline(always)]
    pub(crate) fn next(
        &mut self,
        storage: &'s Storage,
        needed: u64,
        ask_index: impl Fn(usize) -> Option<Candidates>,
    ) -> Option<&'s Table> {
        let may_match =
            |table: &Table| table.len() > 0 && needed & !table.archetype().signature == 0;
        for table in &mut self.run {
            if may_match(table) {
                return Some(table);
            }
        }
        loop {
            if self.later.tables.0 == 0 {
                let start = self.later.first.wrapping_add(WORD as u32) as usize;
                self.later = std::mem::take(&mut self.later.more).then(|| ask_index(start))??;
            }
            let table =
                storage.tables.get(self.later.first as usize + self.later.tables.next()?)?;
            if may_match(table) {
                return Some(table);
            }
        }
    }
}

impl Storage {
    pub(crate) fn new(space: SpaceId) -> Self {
        let (tables, index, extras) = Default::default();
        let (slots, last_route) = (Slots::new(space), Route::NONE);
        Self { tables, tick: 1, index, slots, last_route, extras }
    }

    #[inline(always)]
    pub(crate) fn slots(&self) -> &Slots {
        &self.slots
    }

    #[inline(always)]
    pub(crate) fn tables(&self) -> &[Table] {
        &self.tables
    }

    /// Where a living entity is.
    #[inline(always)]
    pub(crate) fn find(&self, entity: Entity) -> Option<Location> {
        self.slots.find(entity)
    }

    /// Like [`Self::find`], with the reason why an entity is not here.
    #[inline(always)]
    pub(crate) fn locate(&self, entity: Entity) -> Result<Location, Error> {
        // Comparing with the number of tables rules out a vacant slot, and lets the optimiser drop the caller's bounds
        // check.
        match self.slots.guess(entity) {
            Some(at) if at.table < self.tables.len() => Ok(at),
            _ => Err(self.slots.refusal(entity)),
        }
    }

    /// Like [`Self::find`], with the table itself. One bounds check also rules out a vacant slot.
    #[inline(always)]
    pub(crate) fn find_row(&self, entity: Entity) -> Option<(&Table, usize)> {
        let at = self.slots.guess(entity)?;
        Some((self.tables.get(at.table)?, at.row))
    }

    /// The table and the row of the living entity with this index.
    #[inline(always)]
    pub(crate) fn row_at(&self, index: u32) -> Option<(&Table, usize)> {
        let at = self.slots.by_index().guess(index)?;
        Some((self.tables.get(at.table)?, at.row))
    }

    /// Like [`Self::find_row`], with the reason why an entity is not here.
    #[inline(always)]
    pub(crate) fn row_of(&self, entity: Entity) -> Result<(&Table, usize), Error> {
        self.find_row(entity).ok_or_else(|| self.slots.refusal(entity))
    }

    /// What changes are stamped with now.
    #[inline(always)]
    pub(crate) fn tick(&self) -> u64 {
        self.tick
    }

    /// Advances the tick, and returns its old value.
    #[inline(always)]
    pub(crate) fn advance_tick(&mut self, count: u64) -> u64 {
        self.tick += count;
        self.tick - count
    }

    /// Records, for the space as a whole, that the tracked types with these bits may be about to be written.
    #[inline(always)]
    pub(crate) fn note_writes(&self, types: u64) {
        self.tables.note_writes(types);
    }

    /// Adds to `trail`, a list of cache lines to prefetch, the list of tables and the other memory that a check for
    /// changes reads.
    pub(crate) fn lay_trail(&self, trail: &mut Trail) {
        trail.add(self.tables());
        self.extras.as_ref().into_iter().for_each(|extras| trail.add(extras));
    }

    /// Advances the tick for a new `Space::mark`, and returns the mark's tick.
    #[inline]
    pub(crate) fn mark(&mut self) -> u64 {
        self.tables.note_mark(self.tick);
        self.advance_tick(1)
    }

    /// Whether rows, or values of the types whose bits `types` returns, may have changed since the mark with this tick
    /// and this reading of the version clock (see the `record` module).
    #[inline]
    pub(crate) fn changed_since(&self, tick: u64, clock: u64, types: impl FnOnce() -> u64) -> bool {
        self.tables.changed_since(tick, types) || self.is_rewound_after(clock)
    }

    /// Whether the entity at a location has a component of this type.
    #[inline(always)]
    pub(crate) fn has(&self, at: Location, ty: ComponentType) -> bool {
        let table = &self.tables[at.table];
        match ty.is_sparse() {
            true => table.value(ty, true, at.row).is_some(),
            false => table.archetype().has(ty),
        }
    }

    /// Starts a walk over the tables that have rows.
    #[inline(always)]
    pub(crate) fn scan(&self) -> Scan<'_> {
        match self.index {
            None => Scan { run: self.tables.iter(), later: Candidates::default() },
            Some(_) => {
                // As if the 64 tables before the first had just been done.
                let first = (WORD as u32).wrapping_neg();
                Scan { run: [].iter(), later: Candidates { first, tables: Bits(0), more: true } }
            }
        }
    }

    /// The number of one of the tables.
    pub(crate) fn number_of(&self, table: &Table) -> usize {
        self.tables.element_offset(table).expect("the table is one of these")
    }

    /// In a space with an index: the first tables from number `start` on that have rows and may meet
    /// the requirements.
    #[inline]
    pub(crate) fn indexed_tables(
        &self,
        start: usize,
        requirements: Requirements<'_>,
    ) -> Option<Candidates> {
        self.index.as_ref()?.candidates(start, &self.tables, requirements)
    }

    /// The first table from number `start` on that has rows and passes `test`, which implies the requirements. Unlike a
    /// [`Scan`], it does not keep the storage borrowed between one table and the next.
    #[inline(always)]
    pub(crate) fn first_table_from(
        &self,
        start: usize,
        requirements: Requirements<'_>,
        test: impl Fn(&Table) -> bool,
    ) -> Option<usize> {
        let mut number = start;
        loop {
            if self.index.is_some() {
                number = self.first_candidate_from(number, requirements)?;
            }
            let table = self.tables.get(number)?;
            if table.len() > 0 && test(table) {
                return Some(number);
            }
            number += 1;
        }
    }

    #[inline(never)]
    fn first_candidate_from(&self, start: usize, requirements: Requirements<'_>) -> Option<usize> {
        let mut scan = self.scan();
        scan.later.first = scan.later.first.wrapping_add((start / WORD * WORD) as u32);
        std::iter::from_fn(|| scan.next(self, 0, |first| self.indexed_tables(first, requirements)))
            .map(|table| self.number_of(table))
            .find(|&number| number >= start)
    }

    /// See [`Table::lend`].
    #[inline]
    pub(crate) fn lend(
        &mut self,
        table: usize,
        ty: ComponentType,
        rows: Range<usize>,
        writes: bool,
    ) -> *mut u8 {
        let written = writes.then_some(self.tick);
        self.tables.get_mut(table).map(|table| table.lend(ty, rows, written)).unwrap_or_default()
    }

    /// Notes in a column's change record that some rows were written, so that copies and checksums read them again. It
    /// writes no change tick.
    #[inline]
    pub(crate) fn touch(&self, table: usize, ty: ComponentType, rows: Range<usize>) {
        if let Some(record) = self.tables.get(table).and_then(|table| table.record_of(ty)) {
            record.touch_rows(rows, 0);
        }
    }

    /// Tells the index of a table's new sparse columns. Call it after anything that may have added one.
    #[inline(always)]
    pub(super) fn index_sparse_columns(&mut self, number: usize) {
        if let Some(index) = &mut self.index
            && let table = &mut self.tables[number]
            && table.sparse.as_mut().is_some_and(|sparse| std::mem::take(&mut sparse.unindexed))
        {
            index.insert(number, &self.tables);
        }
    }

    /// Tells the index that a table is empty. Call it whenever a table loses its last row.
    #[inline(always)]
    pub(super) fn note_emptied(&mut self, number: usize) {
        if self.index.is_some() {
            self.vacate(number);
        }
    }

    #[cold]
    fn vacate(&mut self, number: usize) {
        self.index.iter_mut().for_each(|index| index.vacate(number));
        // The cached route would lead rows back into the table without telling the index.
        self.last_route = Route::NONE;
    }

    /// Frees all memory that the living entities do not need. Every slot stays, since its generation is what keeps a
    /// dead handle dead.
    pub(crate) fn shrink_to_fit(&mut self) {
        drop(self.take_directory());
        self.tables.iter_mut().for_each(Table::shrink_to_fit);
        if self.len() >= super::directory::LEAST_ENTITIES {
            self.restore_directory(None);
        }
        self.tables.shrink_to_fit();
        self.slots.slots.shrink_to_fit();
        self.drop_caches();
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.slots.alive as usize
    }

    #[inline]
    pub(crate) fn archetype(&self, at: Location) -> &'static Archetype {
        self.tables[at.table].archetype()
    }

    /// Every entity, disabled ones too, in the order of tables and rows.
    pub(crate) fn entities(&self) -> impl Iterator<Item = Entity> {
        (0..self.tables.len()).flat_map(|table| self.entities_of(table))
    }

    /// The entities of one table, by row.
    pub(crate) fn entities_of(&self, table: usize) -> impl ExactSizeIterator<Item = Entity> {
        self.tables[table].indices().iter().map(|&index| self.slots.entity(index))
    }

    /// The entities in a range of a table's rows. Rows past the end are ignored.
    pub(crate) fn entities_in(
        &self,
        table: usize,
        rows: Range<usize>,
    ) -> impl Iterator<Item = Entity> + use<'_> {
        let indices = self.tables[table].indices();
        let indices = &indices[rows.start.min(indices.len())..rows.end.min(indices.len())];
        indices.iter().map(|&index| self.slots.entity(index))
    }

    #[inline(always)]
    pub(crate) fn get_at<T: Component>(&self, at: Location) -> Option<&T> {
        self.tables.get(at.table)?.get(at.row)
    }

    #[inline(always)]
    pub(crate) fn get<T: Component>(&self, entity: Entity) -> Option<&T> {
        let at = self.slots.guess(entity)?;
        self.get_at(at)
    }

    /// Borrows a component mutably, and records that as a change.
    #[inline(always)]
    pub(crate) fn get_mut_at<T: Component>(&mut self, at: Location) -> Option<&mut T> {
        let tracked = if T::TRACKED { Archetype::bit(ComponentType::of::<T>().id()) } else { 0 };
        let table = self.tables.values_mut(tracked).get_mut(at.table)?;
        if T::TRACKED {
            table.mark_changed(ComponentType::of::<T>(), at.row, self.tick);
        } else if let Some(record) =
            table.untracked_record(ComponentType::of::<T>().id(), T::SPARSE)
        {
            record.touch(at.row, 0);
        }
        table.get_mut(at.row)
    }

    /// Prefetches the first few `Table` structs, though not their rows.
    #[inline]
    pub(crate) fn prefetch_tables(&self) {
        prefetch_all(self.tables());
    }

    /// The table that `Operation` leads to from another. `target` depends on nothing but those two.
    #[inline(always)]
    pub(super) fn route<Operation: 'static>(
        &mut self,
        from: usize,
        target: impl FnOnce() -> &'static Archetype,
    ) -> usize {
        let (operation, from) = (TypeId::of::<Operation>(), from as u16);
        if self.last_route.operation == operation && self.last_route.from == from {
            return self.last_route.to.into();
        }
        let to = self.table_for(target());
        self.last_route = Route { operation, from, to: to as u16 };
        to
    }

    /// Checks the invariants of this module and of the slots.
    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        self.slots.validate()?;
        if self.tables.iter().map(Table::len).sum::<usize>() != self.len() {
            return Err("rows and living slots differ in number");
        }
        if !self.is_directory_current() {
            return Err("the directory of columns is out of step");
        }
        if !self.are_values_indexed() {
            return Err("an index of values is out of step");
        }
        for (number, table) in self.tables.iter().enumerate() {
            let indexed = self.index.as_ref().is_none_or(|index| index.covers(number, table));
            if !indexed || self.find_table(table.archetype()) != Some(number) {
                return Err("a table cannot be found by its archetype, or by a query");
            }
            table.validate_records()?;
            for column in table.sparse_columns() {
                if column.rows().count() != column.len()
                    || column.rows().any(|row| row >= table.len())
                {
                    return Err("a sparse column has other rows than its table");
                }
                let latest = column.latest.load(Relaxed);
                if latest > self.tick
                    || column.rows().flat_map(|row| column.ticks(row)).any(|tick| tick > latest)
                {
                    return Err("a tick is later than its column's latest, or than the space");
                }
            }
            for (row, entity) in self.entities_of(number).enumerate() {
                if entity.generation == 0
                    || self.slots.find(entity) != Some(Location { table: number, row })
                {
                    return Err("a row's slot leads elsewhere");
                }
            }
            for (track, span) in table.spans.iter().enumerate() {
                let latest = span.latest.load(Relaxed);
                if !(table.floor(track)..=self.tick).contains(&latest)
                    || table.raw_ticks(track).into_iter().flatten().any(|&tick| tick > latest)
                {
                    return Err("a tick is later than its column's latest, or than the space");
                }
            }
        }
        Ok(())
    }
}
