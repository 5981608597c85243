//! Inserting, removing and despawning for all rows of a table at once, column by column.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::bundle::Bundle;
use super::slots::Location;
use super::store::Storage;
use super::table::raise;
use crate::unwind::HeldPanic;

impl Storage {
    /// Gives every row of a table a clone of `bundle`, none of which it may have.
    pub(crate) fn insert_into_table<B: Bundle + Clone>(&mut self, from: usize, bundle: &B) {
        let (had, count) = (self.tables[from].archetype(), self.tables[from].len());
        assert!(B::find_type(|ty| had.has(ty)).is_none());
        let to = self.table_for(B::added_to(had));
        if to == from {
            return;
        }
        let target = &mut self.tables[to];
        target.reserve(count);
        let (columns, rows) = (B::columns(target), target.len()..target.len() + count);
        // SAFETY: there is room. The rows are not counted yet, so a panic only leaks the clones.
        rows.clone().for_each(|row| unsafe { bundle.clone().write(columns, row) });
        B::each_type(&mut |ty| {
            if let Some(track) = target.track(ty.id()).filter(|_| ty.descriptor().tracked) {
                target.stamp_added(track, rows.clone(), self.tick);
            }
        });
        // SAFETY: the rows lose nothing, and what they gain was just written.
        let left = unsafe { self.move_table(from, to) };
        self.tables[from].close(left);
    }

    /// Drops whichever parts of `B` a table has, from every row.
    pub(crate) fn remove_from_table<B: Bundle>(&mut self, from: usize) {
        let had = self.tables[from].archetype();
        let keeps = B::removed_from(had);
        let to = self.table_for(keeps);
        if to != from {
            // SAFETY: the rows gain nothing, and what they lose is dropped here, once.
            unsafe {
                let left = self.move_table(from, to);
                let lost = had.columns.iter().filter(|column| !keeps.has(column.ty));
                self.tables[from].drop_values(lost, left.clone());
                self.tables[from].close(left);
            }
        }
    }

    pub(crate) fn despawn_table(&mut self, number: usize) {
        let table = &mut self.tables[number];
        table.indices().iter().rev().for_each(|&index| self.slots.release(index));
        table.reshaped = self.tick;
        table.truncate(0);
    }

    /// Despawns everything, even if slots and rows disagree or a drop panics.
    pub(crate) fn clear(&mut self) {
        self.slots.release_all();
        let mut panic = HeldPanic::default();
        for table in &mut self.tables {
            table.reshaped = self.tick;
            panic.catch(|| table.truncate(0));
        }
        panic.resume();
    }

    /// Appends all rows of one table to another, and returns the rows that they left.
    ///
    /// # Safety
    /// The values and ticks that only `to` has are already written after its last row. The values
    /// that only `from` has become the caller's.
    unsafe fn move_table(&mut self, from: usize, to: usize) -> Range<usize> {
        let [source, target] = self.tables.get_disjoint_mut([from, to]).expect("two tables");
        let (count, start) = (source.len(), target.len());
        target.reserve(count);
        for (i, &index) in source.indices().iter().enumerate() {
            self.slots.relocate(index, Location { table: to, row: start + i });
        }
        // SAFETY: there is room, a component has one size in every table, and with the caller's
        // part every lane of the new rows is written.
        unsafe {
            for column in &source.archetype().columns {
                let Some(values) = target.values(column.id) else { continue };
                let size = column.lane.size;
                source
                    .cell(column.lane, 0)
                    .copy_to_nonoverlapping(values.add(start * size), count * size);
                if let (Some(from), Some(to)) = (column.track, target.track(column.id)) {
                    source.added(from).copy_to_nonoverlapping(target.added(to).add(start), count);
                    source
                        .changed(from)
                        .copy_to_nonoverlapping(target.changed(to).add(start), count);
                    raise(&target.latest[to], source.latest[from].load(Relaxed));
                }
            }
            source.index_lane().copy_to_nonoverlapping(target.index_lane().add(start), count);
            source.set_len(0);
            target.set_len(start + count);
        }
        (source.reshaped, target.reshaped) = (self.tick, self.tick);
        0..count
    }
}
