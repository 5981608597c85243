//! Making one table a copy of another, at a cost that follows what differs.
//!
//! `parting` is the first tick at which the two may differ, from `history`, or 0 if nothing is known.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::{HUGE_BLOCK, copy_past_cache};
use super::sparse::SparseColumn;
use super::table::Table;
use crate::schema::{Column, Lane};

impl Table {
    /// Whether the two have the same types, and the same entities in the same rows.
    pub(super) fn has_rows_of(&self, other: &Self, parting: u64) -> bool {
        self.reshaped.max(other.reshaped) < parting
            && std::ptr::eq(self.archetype(), other.archetype())
            && self.len() == other.len()
    }

    /// Whether neither of two tables with the same rows has had a write to a column.
    pub(super) fn has_values_of(&self, other: &Self, column: &Column, parting: u64) -> bool {
        let unwritten = |table: &Self| match column.track {
            Some(track) => table.spans[track].latest.load(Relaxed) < parting,
            None => table.is_large() && table.written.load(Relaxed) < parting,
        };
        !column.ty.descriptor().derived && unwritten(self) && unwritten(other)
    }

    /// Whether the two are alike in all that a mirror can follow: their rows and tracked components.
    pub(super) fn looks_like(&self, other: &Self, parting: u64) -> bool {
        let is_tracked = |column: &&SparseColumn| column.ty().descriptor().tracked;
        let sparse_within = |one: &Self, other: &Self| {
            one.sparse_columns().iter().filter(is_tracked).all(|column| {
                let twin = other.sparse_column(column.ty().id());
                column.len() == twin.map_or(0, SparseColumn::len)
                    && column.latest.load(Relaxed) < parting
            })
        };
        let mut tracked = self.archetype().columns.iter().filter(|column| column.track.is_some());
        self.has_rows_of(other, parting)
            && tracked.all(|column| self.has_values_of(other, column, parting))
            && sparse_within(self, other)
            && sparse_within(other, self)
    }

    /// Becomes a copy of `source`, in the same memory if it fits. After a panic it must be emptied.
    pub(crate) fn copy_from(&mut self, source: &Self, parting: u64) {
        if self.has_rows_of(source, parting) {
            self.drop_sparse_values(0);
            self.copy_differences(source, parting);
        } else {
            self.truncate(0);
            if !std::ptr::eq(self.archetype(), source.archetype()) {
                *self = Self::new(source.archetype());
            }
            self.copy_all(source);
        }
        (self.reshaped, self.replaced) = (source.reshaped, source.replaced);
        *self.written.get_mut() = source.written.load(Relaxed);
        for (mine, theirs) in self.spans.iter_mut().zip(&source.spans) {
            *mine.floor.get_mut() = theirs.floor.load(Relaxed);
            *mine.latest.get_mut() = theirs.latest.load(Relaxed);
        }
        self.sparse.iter_mut().for_each(|sparse| sparse.reset());
        if let Some(theirs) = source.sparse.as_ref().filter(|_| source.len() > 0) {
            self.sparse.get_or_insert_default().copy_from(theirs);
        }
    }

    /// Fills an empty table of the same archetype.
    fn copy_all(&mut self, source: &Self) {
        let (archetype, len) = (source.archetype(), source.len());
        if len == 0 {
            return;
        }
        self.reserve(len);
        // SAFETY: the layouts are the same, there is room, and every lane is written before the
        // rows are counted.
        unsafe {
            archetype.columns.iter().for_each(|column| self.copy_rows(source, column, 0..len));
            self.copy_bytes(source, Lane { offset: archetype.index_offset, size: 4 }, 0..len);
            self.set_len(len);
        }
    }

    /// Catches up with a table that has the same rows.
    fn copy_differences(&mut self, source: &Self, parting: u64) {
        let (columns, len) = (&source.archetype().columns, source.len());
        // The rows that are not copied must keep their ticks under the source's floor.
        for track in 0..self.spans.len() {
            if (source.floor(track) + 1..parting).contains(&self.floor(track)) {
                self.settle(track);
            }
        }
        let is_copy = |it: &Column| it.ty.descriptor().bytewise && !it.ty.descriptor().derived;
        for column in columns.iter().filter(|column| is_copy(column)) {
            if self.has_values_of(source, column, parting) {
                continue;
            }
            // Unless all rows differ, the ticks tell which.
            let track = column.track.filter(|&it| self.floor(it).max(source.floor(it)) < parting);
            let differs = |table: &Self, row: usize| {
                let is_recent = |table: &Self, track| table.raw_ticks(track)[1][row] >= parting;
                track.is_none_or(|track| is_recent(table, track) || is_recent(source, track))
            };
            let mut next = 0;
            while let Some(start) = (next..len).find(|&row| differs(self, row)) {
                next = (start..len).find(|&row| !differs(self, row)).unwrap_or(len);
                // SAFETY: both tables have these rows, and what is overwritten needs no drop.
                unsafe { self.copy_rows(source, column, start..next) };
            }
        }

        // A user's type that is not `Copy` may have a lock or a cell inside, and so can change with no
        // write on record. The library's own types have none.
        let others = columns.iter().filter(|column| !is_copy(column));
        let is_same =
            |it: &Column| it.ty.descriptor().managed && self.has_values_of(source, it, parting);
        if !others.clone().all(is_same) {
            // SAFETY: the rows are not counted from when these columns are dropped until they have
            // been written again. The columns that a panic would leave behind need no drop.
            unsafe {
                self.set_len(0);
                self.drop_values(others.clone(), 0..len);
                others.for_each(|column| self.copy_rows(source, column, 0..len));
                self.set_len(len);
            }
        }
    }

    /// Copies some rows of a column, with their ticks.
    ///
    /// # Safety
    /// The column is of both tables. The source has the rows, and this table has room for them and no
    /// values there that need a drop.
    unsafe fn copy_rows(&mut self, source: &Self, column: &Column, rows: Range<usize>) {
        let Column { ty, lane, track, .. } = *column;
        // SAFETY: the caller's contract. Only `Copy` values and ticks are copied by their bytes.
        unsafe {
            match ty.descriptor() {
                plain if plain.bytewise && !plain.derived => {
                    self.copy_bytes(source, lane, rows.clone())
                }
                other => other.copy(
                    source.cell(lane, rows.start),
                    self.cell(lane, rows.start),
                    rows.len(),
                ),
            }
            if let Some(track) = track {
                for offset in [0, 8].map(|kind| self.archetype().ticks_offset + 16 * track + kind) {
                    self.copy_bytes(source, Lane { offset, size: 8 }, rows.clone());
                }
            }
        }
    }

    /// # Safety
    /// As for [`Self::copy_rows`], and the lane holds what can be copied by its bytes.
    unsafe fn copy_bytes(&mut self, source: &Self, lane: Lane, rows: Range<usize>) {
        let (from, to) = (source.cell(lane, rows.start), self.cell(lane, rows.start));
        // SAFETY: the caller's contract.
        unsafe {
            match rows.len() * self.archetype().row_size >= HUGE_BLOCK {
                true => copy_past_cache(from, to, rows.len() * lane.size),
                false => from.copy_to_nonoverlapping(to, rows.len() * lane.size),
            }
        }
    }
}
