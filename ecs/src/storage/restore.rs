//! Making one table a copy of another, at a cost proportional to their differences.
//!
//! Rows are compared in *pages* of 256, and two pages with the same *version* hold the same values (see the `record`
//! module). A *lane* is one of a table's arrays: of values, ticks or entity indices. A column's *floor* is a single
//! tick that records a write to all its rows (see the `ticks` module).
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;

use super::memory::{HUGE_BLOCK, copy_past_cache};
use super::record::NewVersion;
use super::table::Table;
use crate::schema::{Column, Lane};

impl Table {
    pub(super) fn has_archetype_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.archetype(), other.archetype())
    }

    /// Makes this table a copy of `source`, ignoring versions and reusing the allocation if it is
    /// large enough. After a panic the table must be emptied.
    pub(crate) fn copy_from(&mut self, source: &Self) {
        self.pages = OnceBox::new();
        self.truncate(0);
        if !self.has_archetype_of(source) {
            *self = Self::new(source.archetype());
        }
        let len = source.len();
        if len > 0 {
            self.reserve(len);
            // SAFETY: the layouts are the same, there is room, and every lane is written before the length is set.
            unsafe {
                source
                    .archetype()
                    .columns
                    .iter()
                    .for_each(|column| self.copy_rows(source, column, 0..len));
                self.copy_indices(source, 0..len);
                self.set_len(len);
            }
        }
        self.copy_spans(source);
        self.copy_sparse_columns(source, None);
    }

    /// Makes this table a copy of `source`, whose versions have been issued, by copying the pages
    /// whose versions differ. After a panic the table must be emptied.
    pub(super) fn copy_pages_from(&mut self, source: &Self, now: &mut NewVersion) {
        if !self.has_archetype_of(source) {
            self.truncate(0);
            *self = Self::new(source.archetype());
            self.replaced = now.get();
        }
        let len = source.len();
        if self.pages.get().is_none_or(|pages| !pages.rows.covers(len)) {
            self.make_room_in_records(len, 0);
        }
        self.issue_versions(now);
        self.truncate(len);
        self.reserve(len - self.len());
        self.keep_ticks_under_floors_of(source);

        // The records are set aside, so that they can be read while the rows are written.
        let records = std::mem::take(&mut self.pages);
        let [mine, theirs] =
            [&records, &source.pages].map(|pages| pages.get().expect("it has versions"));
        let kept = self.len();
        // SAFETY: the layouts are the same, and the capacity is reserved. The length is 0 from
        // before the first value is dropped until every lane is fully initialised again, so a panic
        // only leaks.
        unsafe {
            self.set_len(0);
            for column in &source.archetype().columns {
                let mut replace = |rows: Range<usize>| {
                    self.drop_values([column].into_iter(), rows.clone());
                    self.copy_rows(source, column, rows);
                };
                match column.ty.descriptor().changes_only_by_writes() {
                    true => mine
                        .of_column(column)
                        .differences(theirs.of_column(column), kept)
                        .for_each(replace),
                    false => replace(0..kept),
                }
                self.copy_rows(source, column, kept..len);
            }
            mine.rows
                .differences(&theirs.rows, kept)
                .for_each(|rows| self.copy_indices(source, rows));
            self.copy_indices(source, kept..len);
            self.set_len(len);
        }

        mine.rows.follow(&theirs.rows, now);
        for column in &source.archetype().columns {
            mine.of_column(column).follow(theirs.of_column(column), now);
            if column.ty.descriptor().derived {
                // The column's values have been reset, so code that keeps its own copy of them must see the column as
                // changed.
                mine.of_column(column).touch_everywhere(0);
            }
        }
        self.pages = records;
        self.copy_spans(source);
        self.copy_sparse_columns(source, Some(now));
    }

    /// Writes each floor tick that is higher than the source's into the column's row ticks, unless
    /// every row is about to be copied. The rows that are not copied would otherwise lose that tick
    /// when the floor is overwritten.
    fn keep_ticks_under_floors_of(&mut self, source: &Self) {
        for track in 0..self.spans.len() {
            let [mine, theirs] = [&*self, source].map(|table| table.pages.get()?.tracked(track));
            let (mine, theirs) = mine.zip(theirs).expect("both have versions");
            if self.floor(track) > source.floor(track)
                && mine.first_difference(theirs, 0..self.len()) != Some(0..self.len())
            {
                self.settle(track);
            }
        }
    }

    fn copy_spans(&mut self, source: &Self) {
        self.reshaped = source.reshaped;
        for (mine, theirs) in self.spans.iter_mut().zip(&source.spans) {
            *mine.floor.get_mut() = theirs.floor.load(Relaxed);
            *mine.latest.get_mut() = theirs.latest.load(Relaxed);
        }
    }

    /// Copies the sparse columns. `now` is `Some` if both tables have page versions to compare.
    fn copy_sparse_columns(&mut self, source: &Self, now: Option<&mut NewVersion>) {
        let theirs = source.sparse_columns();
        if self.sparse.is_some() || theirs.iter().any(|column| column.len() > 0) {
            self.sparse.get_or_insert_default().copy_from(source.sparse.as_deref(), now);
        }
    }

    /// Copies some rows of a column, with their ticks.
    ///
    /// # Safety
    /// Both tables have the column. The source has the rows, and this table has capacity for them
    /// and holds no values there that need to be dropped.
    unsafe fn copy_rows(&mut self, source: &Self, column: &Column, rows: Range<usize>) {
        if rows.is_empty() {
            return;
        }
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
    /// The tables have one archetype. The source has the rows, and this table has room for them.
    unsafe fn copy_indices(&mut self, source: &Self, rows: Range<usize>) {
        let lane = Lane { offset: self.archetype().index_offset, size: 4 };
        // SAFETY: the caller's contract, and an index is a plain number.
        unsafe { self.copy_bytes(source, lane, rows) };
    }

    /// # Safety
    /// As for [`Self::copy_rows`], and the lane's contents must be safe to copy bytewise.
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
