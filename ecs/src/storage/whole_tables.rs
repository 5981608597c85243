//! Inserting, removing and despawning for all rows of a table at once, column by column.
//!
//! When the rows move to an empty table, that table takes over their allocation if it can, so little is copied.
//!
//! A *lane* is one of a table's arrays: of values, ticks or entity indices.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use super::bundle::Bundle;
use super::slots::Location;
use super::store::Storage;
use super::table::Table;
use super::ticks::raise;
use crate::schema::Lane;
use crate::util::unwind::HeldPanic;

impl Storage {
    /// Gives every row of a table a clone of `bundle`. No part of the bundle may be sparse, or be in the table already.
    pub(crate) fn insert_into_table<B: Bundle + Clone>(&mut self, from: usize, bundle: &B) {
        let (had, count) = (self.tables[from].archetype(), self.tables[from].len());
        assert!(!B::SPARSE && B::find_type(|ty| had.has(ty)).is_none());
        let to = self.table_for(B::added_to(had));
        if to == from {
            return;
        }
        let [source, target] = self.tables.get_disjoint_mut([from, to]).expect("two tables");
        source.settle_all();
        target.settle_all();
        let whole = target.can_take_block(source);
        if whole {
            target.take_block(source, count)
        } else {
            copy_rows(source, target)
        }
        self.relist(to);
        let [source, target] = self.tables.get_disjoint_mut([from, to]).expect("two tables");
        let (columns, rows) = (B::columns(target), target.len()..target.len() + count);
        let (mut panic, mut cloned) = (HeldPanic::default(), false);
        panic.catch(|| {
            // SAFETY: there is room. The rows are still beyond the table's length, so a panic only leaks the clones.
            rows.clone().for_each(|row| unsafe { bundle.clone().write(columns, target, row, 0) });
            cloned = true;
        });
        if whole && !cloned {
            source.take_block(target, count);
            // SAFETY: every lane that the source had is back.
            unsafe { source.set_len(count) };
            self.relist(from);
        }
        panic.resume();
        let target = &mut self.tables[to];
        B::each_type(&mut |ty| {
            if let Some(track) = target.track(ty.id()) {
                target.stamp_added(track, rows.clone(), self.tick);
            }
        });
        // SAFETY: the rows lose nothing, and what they gain was just written.
        unsafe { self.adopt_rows(from, to, count) };
        self.tables[from].poison(0..if whole { 0 } else { count });
    }

    /// Drops whichever parts of `B` the archetype of a table has, from every row.
    pub(crate) fn remove_from_table<B: Bundle>(&mut self, from: usize) {
        let had = self.tables[from].archetype();
        let keeps = B::removed_from(had);
        let to = self.table_for(keeps);
        if had.disabled && !keeps.disabled {
            (0..self.tables[from].len())
                .for_each(|row| self.note_return(Location { table: from, row }));
        }
        let Ok([source, target]) = self.tables.get_disjoint_mut([from, to]) else { return };
        source.settle_all();
        target.settle_all();
        let (lost, count) =
            (had.columns.iter().filter(|column| !keeps.has(column.ty)), source.len());
        let whole = target.can_take_block(source)
            && lost.clone().all(|column| column.ty.descriptor().drop.is_none());
        if whole {
            target.take_block(source, count)
        } else {
            copy_rows(source, target)
        }
        self.relist(to);
        // SAFETY: the rows gain nothing. What they lose needs no drop, or is still where it was and is
        // dropped here, once.
        unsafe {
            self.adopt_rows(from, to, count);
            if !whole {
                self.tables[from].drop_values(lost, 0..count);
            }
        }
        self.tables[from].poison(0..if whole { 0 } else { count });
    }

    pub(crate) fn despawn_table(&mut self, number: usize) {
        let table = &mut self.tables[number];
        table.indices().iter().rev().for_each(|&index| self.slots.release(index));
        table.note_departures(0..table.len(), self.tick);
        self.note_emptied(number);
        self.tables[number].truncate(0);
    }

    /// Despawns everything, even if slots and rows disagree or a drop panics.
    pub(crate) fn clear(&mut self) {
        self.slots.release_all();
        let mut panic = HeldPanic::default();
        for number in 0..self.tables.len() {
            // A table that was empty already has not changed, so the time until it is retired for staying empty does
            // not start again.
            if self.tables[number].len() > 0 {
                let table = &mut self.tables[number];
                table.note_departures(0..table.len(), self.tick);
                self.note_emptied(number);
                panic.catch(|| self.tables[number].truncate(0));
            }
        }
        panic.catch(|| self.drop_caches());
        panic.resume();
    }

    /// Moves all `count` entities of table `from` to the rows that follow the last row of table `to`.
    ///
    /// # Safety
    /// Every lane of those rows is written. The values that only `from` has become the caller's.
    unsafe fn adopt_rows(&mut self, from: usize, to: usize, count: usize) {
        let [source, target] = self.tables.get_disjoint_mut([from, to]).expect("two tables");
        let start = target.len();
        // SAFETY: the caller's contract.
        unsafe {
            source.set_len(0);
            target.set_len(start + count);
        }
        self.slots.relocate_many(Location { table: to, row: start }, &target.indices()[start..]);
        for column in &source.archetype().columns {
            if let (Some(from), Some(to)) = (column.track, target.track(column.id)) {
                raise(&target.spans[to].latest, source.spans[from].latest.load(Relaxed));
            }
        }
        if let Some(sparse) = &mut source.sparse {
            (0..count).for_each(|row| sparse.give_row(row, &mut target.sparse, start + row, None));
        }
        source.note_departures(0..count, self.tick);
        target.note_arrivals(start..start + count, self.tick);
        self.index_sparse_columns(to);
        self.note_emptied(from);
    }
}

/// Copies the lanes that both tables have to the rows after the target's last. It changes neither table's length.
fn copy_rows(source: &Table, target: &mut Table) {
    target.reserve(source.len());
    for (lane, offset) in source.archetype().shared_lanes(target.archetype()) {
        let to = target.cell(Lane { offset, ..lane }, target.len());
        // SAFETY: there is room, and a lane has one size in every table.
        unsafe { source.cell(lane, 0).copy_to_nonoverlapping(to, source.len() * lane.size) };
    }
}
