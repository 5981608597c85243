//! Making, moving and dropping single rows, and batches of new ones.
//!
//! Each operation first does all that can panic, and runs user code only once slots and rows agree.
#![allow(unsafe_code)]

use std::slice;

use super::bundle::Bundle;
use super::memory::{copy_value, prefetch};
use super::slots::{Location, Slots};
use super::store::Storage;
use super::table::{Table, raise};
use crate::entity::Entity;
use crate::schema::Archetype;

// Keys for `Storage::route`.
struct Spawning<B>(B);
struct Inserting<B>(B);
struct Removing<B>(B);

impl Storage {
    #[inline(always)]
    pub(crate) fn table_of<B: Bundle>(&mut self) -> usize {
        self.route::<Spawning<B>>(0, || B::added_to(Archetype::empty()))
    }

    #[inline]
    pub(crate) fn spawn<B: Bundle>(&mut self, bundle: B) -> Entity {
        let number = self.table_of::<B>();
        let table = &mut self.tables[number];
        self.slots.check_room(1);
        table.reserve(1);
        // SAFETY: there is room, and the table's components are exactly the bundle's.
        unsafe {
            bundle.write(B::columns(table), table.len());
            adopt_row(&mut self.slots, table, number, self.tick)
        }
    }

    /// Appends to the bundle's table. If `bundles` panics, those that it gave are spawned.
    #[inline]
    pub(crate) fn spawn_batch<B: Bundle>(&mut self, mut bundles: impl Iterator<Item = B>) {
        let number = self.table_of::<B>();
        while let Some(first) = bundles.next() {
            let (slots, table) = (&mut self.slots, &mut self.tables[number]);
            let room = table.make_room(bundles.size_hint().0.saturating_add(1));
            let columns = B::columns(table);
            slots.check_room(room);
            let mut new = NewRows { end: table.len(), slots, table, number, now: self.tick };
            let mut write = |bundle: B| {
                // SAFETY: `take` holds the count to the room, whatever the iterator claims.
                unsafe { bundle.write(columns, new.end) };
                new.end += 1;
            };
            write(first);
            bundles.by_ref().take(room - 1).for_each(write);
            if new.end < new.table.capacity() {
                break;
            }
        }
    }

    /// Returns the components that were replaced, for the caller to drop.
    #[inline]
    pub(crate) fn insert<B: Bundle>(&mut self, at: Location, bundle: B) -> B::Replaced {
        let had = self.archetype(at);
        let to = self.route::<Inserting<B>>(at.table, || B::added_to(had));
        assert!(at.row < self.tables[at.table].len());
        // SAFETY: the row exists and loses nothing. What it gains is the bundle, written next.
        let row = if to == at.table { at.row } else { unsafe { self.move_row(at, to) } };
        let table = &mut self.tables[to];
        // SAFETY: the row exists, and what the entity had is initialised in it.
        let replaced = unsafe { bundle.put(B::columns(table), row, had) };
        if B::TRACKED {
            B::each_type(&mut |ty| match table.track(ty.id()) {
                Some(track) if ty.descriptor().tracked && !had.has(ty) => {
                    table.stamp_added(track, row..row + 1, self.tick);
                }
                _ => table.mark_changed(ty, row, self.tick),
            });
        }
        replaced
    }

    /// Panics unless the entity has the whole bundle.
    #[inline]
    pub(crate) fn remove<B: Bundle>(&mut self, at: Location) -> B {
        let had = self.archetype(at);
        let columns = B::columns(&self.tables[at.table]);
        let to = self.route::<Removing<B>>(at.table, || B::removed_from(had));
        assert!(at.row < self.tables[at.table].len());
        if to != at.table {
            self.tables[to].reserve(1);
        }
        // SAFETY: the row exists, and `removed_from` checked the types. The move forgets exactly the
        // values read, and cannot panic now that there is room. Only `()` leads to the same table.
        unsafe {
            let bundle = B::read(columns, at.row);
            if to != at.table {
                self.move_row(at, to);
            }
            bundle
        }
    }

    #[inline]
    pub(crate) fn despawn(&mut self, at: Location) {
        let table = &mut self.tables[at.table];
        self.slots.release(table.indices()[at.row]);
        if table.archetype().needs_drop {
            let last = table.len() - 1;
            if at.row != last {
                table.swap(at.row, last);
                self.slots.relocate(table.indices()[at.row], at);
            }
            table.reshaped = self.tick;
            table.truncate(last);
        } else {
            // SAFETY: indexing showed that the row exists, and it has nothing to drop.
            unsafe { self.close_gap(at) };
        }
    }

    /// Starts to load what taking an entity out will touch, `soon` removals from now: its row, and
    /// the slot of the row that will fill the gap.
    #[inline]
    pub(crate) fn prefetch_removal(&self, entity: Entity, soon: usize) {
        let Some(at) = self.slots.find(entity) else { return };
        let table = &self.tables[at.table];
        table.all_lanes().for_each(|lane| prefetch(table.cell(lane, at.row)));
        if let Some(&filler) = table.indices().iter().nth_back(soon) {
            prefetch(self.slots.slots.as_ptr().wrapping_add(filler as usize).cast());
        }
    }

    /// Moves an entity to another space, where it counts as new. Handles inside it stay as they are.
    #[inline]
    pub(crate) fn transfer_row(&mut self, at: Location, to: &mut Self, number: usize) -> Entity {
        let (source, target) = (&self.tables[at.table], &mut to.tables[number]);
        assert!(std::ptr::eq(source.archetype(), target.archetype()));
        let index = source.indices()[at.row];
        to.slots.check_room(1);
        target.reserve(1);
        self.slots.release(index);
        // SAFETY: the row exists, and a table of the same layout has room for it. Its values are
        // moved: counted there and forgotten here.
        unsafe {
            for &lane in &source.archetype().lanes {
                copy_value(source.cell(lane, at.row), target.cell(lane, target.len()), lane.size);
            }
            self.close_gap(at);
            adopt_row(&mut to.slots, target, number, to.tick)
        }
    }

    /// Moves a row to another table, and returns its row there. Panics only before it has begun.
    ///
    /// # Safety
    /// The row exists. Values that the other table has no column for become the caller's, who also
    /// initialises, before anything can panic, the values and ticks that only the other table has.
    #[inline]
    pub(super) unsafe fn move_row(&mut self, at: Location, to: usize) -> usize {
        let [source, target] = self.tables.get_disjoint_mut([at.table, to]).expect("two tables");
        target.reserve(1);
        let row = target.len();
        // SAFETY: the row exists, there is room, and a component has one size in every table.
        unsafe {
            for column in &source.archetype().columns {
                let Some(values) = target.values(column.id) else { continue };
                let size = column.lane.size;
                copy_value(source.cell(column.lane, at.row), values.add(row * size), size);
                if let (Some(from), Some(to)) = (column.track, target.track(column.id)) {
                    let changed = *source.changed(from).add(at.row);
                    target.added(to).add(row).write(*source.added(from).add(at.row));
                    target.changed(to).add(row).write(changed);
                    raise(&target.latest[to], changed);
                }
            }
            let index = *source.index_lane().add(at.row);
            target.index_lane().add(row).write(index);
            target.set_len(row + 1);
            target.reshaped = self.tick;
            self.slots.relocate(index, Location { table: to, row });
            self.close_gap(at);
        }
        row
    }

    /// # Safety
    /// The row exists. Its values become the caller's.
    #[inline(always)]
    unsafe fn close_gap(&mut self, at: Location) {
        let table = &mut self.tables[at.table];
        table.reshaped = self.tick;
        // SAFETY: the caller's contract.
        if let Some(moved) = unsafe { table.fill_hole(at.row) } {
            self.slots.relocate(moved, at);
        }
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

/// Makes entities of the rows from a table's `len` to `end` when dropped, also by a panic.
/// Whoever raises `end` has initialised those rows' values, within the capacity.
pub(super) struct NewRows<'a> {
    pub slots: &'a mut Slots,
    pub table: &'a mut Table,
    pub number: usize,
    pub end: usize,
    pub now: u64,
}

impl Drop for NewRows<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // By value, so that `end` can live in a register during the loop that raises it.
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
            table.close(end..table.capacity());
        }
        adopt(self.slots, self.table, self.number, self.end, self.now);
    }
}
