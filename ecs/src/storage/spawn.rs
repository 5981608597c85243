//! Making new rows: from bundles, from originals to clone, or from another row.
//!
//! A row's values are written beyond the table's length first. Only when it is fully initialised does it get a slot and
//! count as an entity, so a `Clone` that panics leaks values but exposes no half-made row. A *lane* is one of a table's
//! arrays: of values, ticks or entity indices.
#![allow(unsafe_code)]

use std::borrow::Borrow;
use std::slice;

use super::any::AnyComponent;
use super::bundle::Bundle;
use super::memory::copy_value;
use super::slots::{Location, Slots};
use super::store::Storage;
use super::table::Table;
use crate::entity::Entity;
use crate::schema::{Archetype, ComponentType, Lane};

/// A key for `Storage::route`.
struct Spawning<B>(B);

impl Storage {
    /// The table that a bundle is spawned into.
    #[inline(always)]
    pub(crate) fn table_of<B: Bundle>(&mut self) -> usize {
        self.route::<Spawning<B>>(0, || B::added_to(Archetype::empty()))
    }

    #[inline]
    pub(crate) fn spawn<B: Bundle>(&mut self, bundle: B) -> Entity {
        let number = self.table_of::<B>();
        self.slots.check_room(1);
        self.reserve_rows(number, 1);
        let table = &mut self.tables[number];
        // SAFETY: there is room, and the table's lanes are exactly the bundle's.
        let entity = unsafe {
            bundle.write(B::columns(table), table, table.len(), self.tick);
            adopt_row(&mut self.slots, table, number, self.tick)
        };
        if B::SPARSE {
            self.index_sparse_columns(number);
        }
        entity
    }

    /// Appends to the bundle's table. If `bundles` panics, the bundles that it has already yielded
    /// are spawned.
    #[inline]
    pub(crate) fn spawn_batch<B: Bundle>(&mut self, mut bundles: impl Iterator<Item = B>) {
        let number = self.table_of::<B>();
        self.open_sparse_columns::<B>(number);
        while let Some(first) = bundles.next() {
            let room = self.make_room(number, bundles.size_hint().0.saturating_add(1));
            let (slots, table, now) = (&mut self.slots, &mut self.tables[number], self.tick);
            let columns = B::columns(table);
            slots.check_room(room);
            let mut new = NewRows { end: table.len(), slots, table, number, now };
            let mut write = |bundle: B| {
                // SAFETY: `take` limits the writes to `room` rows, whatever the iterator's size hint says.
                unsafe { bundle.write(columns, new.table, new.end, now) };
                new.end += 1;
            };
            write(first);
            bundles.by_ref().take(room - 1).for_each(write);
            if new.end < new.table.capacity() {
                break;
            }
        }
    }

    /// Makes a bundle's sparse columns ahead of a batch, so that the columns are indexed even if
    /// the batch panics.
    #[inline(always)]
    fn open_sparse_columns<B: Bundle>(&mut self, number: usize) {
        if B::SPARSE {
            B::each_type(&mut |ty| {
                if ty.is_sparse() {
                    self.tables[number].sparse_column_mut(ty);
                }
            });
            self.index_sparse_columns(number);
        }
    }

    /// Adds a row to table `number` for each bundle, with clones of the `originals` whose types the
    /// bundle lacks. If the iterator's lower bound is exact, a panic adds no row.
    pub(crate) fn spawn_clones<B: Bundle>(
        &mut self,
        number: usize,
        originals: &[impl Borrow<AnyComponent>],
        mut bundles: impl Iterator<Item = B>,
    ) {
        let originals = originals
            .iter()
            .map(Borrow::<AnyComponent>::borrow)
            .filter(|original| !B::contains(original.ty()));
        let sparse = originals.clone().filter(|original| original.ty().is_sparse());
        sparse
            .clone()
            .for_each(|original| _ = self.tables[number].sparse_column_mut(original.ty()));
        self.open_sparse_columns::<B>(number);
        self.index_sparse_columns(number);
        while let Some(first) = bundles.next() {
            let room = self.make_room(number, bundles.size_hint().0.saturating_add(1));
            let (slots, now) = (&mut self.slots, self.tick);
            let unfinished = Unfinished(&mut self.tables[number]);
            let table = &mut *unfinished.0;
            slots.check_room(room);
            let (columns, start) = (B::columns(table), table.len());
            let mut end = start;
            std::iter::once(first).chain(bundles.by_ref().take(room - 1)).for_each(|bundle| {
                // SAFETY: `take` limits the writes to `room` rows, whatever the iterator's size hint says.
                unsafe { bundle.write(columns, table, end, now) };
                end += 1;
            });
            for column in table.archetype().columns.iter().filter(|column| !B::contains(column.ty))
            {
                let original = originals.clone().find(|original| original.ty() == column.ty);
                let original = original.expect("there is an original for each column");
                // SAFETY: uninitialised cells of the original's type, within the capacity.
                unsafe { original.fill(table.cell(column.lane, start), end - start) };
            }
            for original in sparse.clone() {
                let column = table.sparse_column_mut(original.ty());
                for row in start..end {
                    assert!(!column.has(row), "the originals differ in type");
                    // SAFETY: a vacant cell of the original's type, marked as present only once it is written.
                    unsafe {
                        original.fill(column.reserve(row), 1);
                        column.admit(row, [now; 2]);
                    }
                }
            }
            let full = end == table.capacity();
            // Every column has been written, by the bundles or from an original.
            drop(NewRows { slots, table, number, end, now });
            if !full {
                break;
            }
        }
    }

    /// Spawns `count` entities from columns of values, which it takes over, or from defaults where a column is
    /// null. Returns their table and their first row.
    ///
    /// # Safety
    /// The types differ. Each column holds `count` values of its type, or is null and the type has a default.
    pub(crate) unsafe fn spawn_moved(
        &mut self,
        columns: &[(ComponentType, *const u8)],
        count: usize,
    ) -> (usize, usize) {
        let types = columns.iter().map(|&(ty, _)| ty);
        let number = self.table_for(types.clone().fold(Archetype::empty(), Archetype::gaining));
        types
            .filter(|ty| ty.is_sparse())
            .for_each(|ty| _ = self.tables[number].sparse_column_mut(ty));
        self.index_sparse_columns(number);
        self.slots.check_room(count);
        self.reserve_rows(number, count);
        let unfinished = Unfinished(&mut self.tables[number]);
        let table = &mut *unfinished.0;
        let (start, now) = (table.len(), self.tick);
        for &(ty, values) in columns {
            let descriptor = ty.descriptor();
            let size = descriptor.layout.size();
            // SAFETY: the caller's contract, and this closure is given vacant cells of the type.
            let write = |to: *mut u8, first: usize, count| unsafe {
                match descriptor.default {
                    Some(default) if values.is_null() => default(descriptor, to, count),
                    _ => to.copy_from_nonoverlapping(values.add(first * size), count * size),
                }
            };
            if let Some(column) = table.values(ty.id()) {
                write(column.wrapping_add(start * size), 0, count);
                continue;
            }
            let column = table.sparse_column_mut(ty);
            for new in 0..count {
                write(column.reserve(start + new), new, 1);
                // SAFETY: the value is written, and the column did not yet count this new row as
                // having one.
                unsafe { column.admit(start + new, [now; 2]) };
            }
        }
        drop(NewRows { slots: &mut self.slots, table, number, end: start + count, now });
        (number, start)
    }

    /// Spawns one entity with these components. Panics if two have one type.
    #[cfg(feature = "replicate")]
    pub(crate) fn spawn_any(&mut self, components: Vec<AnyComponent>) {
        let columns = smallvec::SmallVec::<[_; 8]>::from_iter(
            components.iter().map(|component| (component.ty(), component.as_ptr())),
        );
        assert_distinct(&columns);
        let _memory = Vec::from_iter(components.into_iter().map(AnyComponent::into_memory));
        // SAFETY: the types differ, and each column is one value that was given up, in memory that is still there.
        unsafe { self.spawn_moved(&columns, 1) };
    }

    /// Spawns `count` entities with the values that it takes out of some lists (tables of one column), and with the
    /// defaults of some other types. Panics unless the types differ, each list has `count` values, and those defaults
    /// exist.
    ///
    /// `expected` counts these entities and the like ones that are about to follow, so that the table grows only once.
    #[cfg(feature = "replicate")]
    pub(crate) fn spawn_lists(
        &mut self,
        lists: &mut [Table],
        defaults: &[ComponentType],
        count: usize,
        expected: usize,
    ) {
        assert!(lists.iter().all(|list| list.len() == count));
        assert!(
            defaults.iter().all(|ty| ty.descriptor().default.is_some()),
            "a required type needs a default"
        );
        let values = lists.iter().map(|list| {
            (list.list_type(), list.cell(list.archetype().columns[0].lane, 0).cast_const())
        });
        let columns =
            Vec::from_iter(values.chain(defaults.iter().map(|&ty| (ty, std::ptr::null()))));
        assert_distinct(&columns);
        // SAFETY: the lists give their values up, and keep the memory. The assertions show the rest.
        let (number, _) = unsafe {
            lists.iter_mut().for_each(|list| list.set_len(0));
            self.spawn_moved(&columns, count)
        };
        self.reserve_rows(number, expected - count);
    }

    /// As [`Self::spawn_moved`], for one entity, without the set-up that is only worthwhile for a
    /// batch.
    ///
    /// # Safety
    /// `cells` has each column of the archetype once, with a pointer to a value of that column's type.
    #[inline(always)]
    pub(crate) unsafe fn spawn_one_moved(
        &mut self,
        archetype: &'static Archetype,
        cells: impl Iterator<Item = (Lane, *const u8)>,
    ) -> Entity {
        let number = self.table_for(archetype);
        self.slots.check_room(1);
        self.reserve_rows(number, 1);
        let table = &mut self.tables[number];
        let row = table.len();
        for (lane, value) in cells.filter(|(lane, _)| lane.size > 0) {
            // SAFETY: the caller's contract, and there is room for the row.
            unsafe { copy_value(value, table.cell(lane, row), lane.size) };
        }
        // SAFETY: the table's columns are exactly those that were written.
        unsafe { adopt_row(&mut self.slots, table, number, self.tick) }
    }

    /// Spawns a copy of one entity. Handles inside it stay as they are.
    pub(crate) fn copy_row(&mut self, at: Location) -> Entity {
        self.slots.check_room(1);
        self.reserve_rows(at.table, 1);
        let unfinished = Unfinished(&mut self.tables[at.table]);
        let table = &mut *unfinished.0;
        let row = table.len();
        assert!(at.row < row);
        table.sparse.iter_mut().for_each(|sparse| sparse.copy_row(at.row, row, self.tick));
        // SAFETY: the row exists, and every value of the next free row is written.
        unsafe {
            for column in &table.archetype().columns {
                let (from, to) = (table.cell(column.lane, at.row), table.cell(column.lane, row));
                column.ty.descriptor().copy(from, to, 1);
            }
            adopt_row(&mut self.slots, table, at.table, self.tick)
        }
    }
}

#[cfg(feature = "replicate")]
fn assert_distinct(columns: &[(ComponentType, *const u8)]) {
    let is_first = |at: usize| columns[..at].iter().all(|(ty, _)| *ty != columns[at].0);
    assert!((0..columns.len()).all(is_first), "an entity has one component of a type");
}

/// A table in which rows are being built. If a panic leaves them unfinished, their sparse values
/// are leaked like their dense values, and do not pass to the next entities that are given those
/// rows.
struct Unfinished<'a>(&'a mut Table);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        let len = self.0.len();
        self.0.sparse.iter_mut().for_each(|sparse| sparse.evict_rows(len..usize::MAX, |_| ()));
    }
}

/// Makes an entity of the row after the last of table `number`.
///
/// # Safety
/// That row is within the capacity, and its values are initialised.
#[inline(always)]
pub(super) unsafe fn adopt_row(
    slots: &mut Slots,
    table: &mut Table,
    number: usize,
    now: u64,
) -> Entity {
    let row = table.len();
    let entity = slots.issue(Location { table: number, row });
    table.stamp_new(row..row + 1, now);
    // SAFETY: with the ticks and the index, every lane of the row is written.
    unsafe {
        table.index_lane().add(row).write(entity.index);
        table.set_len(row + 1);
    }
    entity
}

/// Makes entities of the rows from a table's `len` to `end` when dropped, even during a panic. Code
/// that increases `end` must have initialised those rows' values, within the capacity.
struct NewRows<'a> {
    slots: &'a mut Slots,
    table: &'a mut Table,
    number: usize,
    end: usize,
    now: u64,
}

impl Drop for NewRows<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // `adopt` takes the fields by value, so that `end` can stay in a register in the loop that raises it.
        fn adopt(slots: &mut Slots, table: &mut Table, number: usize, end: usize, now: u64) {
            let rows = table.len()..end;
            table.stamp_new(rows.clone(), now);
            // SAFETY: the rows are within the capacity. Zeroing makes their indices a valid slice,
            // and with the ticks and the values every lane is then written.
            unsafe {
                let first = table.index_lane().add(rows.start);
                first.write_bytes(0, rows.len());
                let indices = slice::from_raw_parts_mut(first, rows.len());
                slots.issue_many(Location { table: number, row: rows.start }, indices);
                table.set_len(end);
            }
            table.poison(end..table.capacity());
        }
        adopt(self.slots, self.table, self.number, self.end, self.now);
    }
}
