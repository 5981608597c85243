//! The rows of one archetype in one space.
//!
//! Every lane is initialised for rows below `len`, and for no others. A row is built beyond `len`
//! and counted only when whole; it is uncounted before it is dropped. So a panic may leak values,
//! but never exposes half a row or drops twice.
//!
//! Systems write values and ticks through `&Table`. While they do, the schedule lets nobody else
//! near those columns, which is what makes the safe readers here sound.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::block::Block;
use super::memory::copy_value;
use crate::component::Component;
use crate::component::canonical::Canonical;
use crate::component::remap::Mapper;
use crate::error::Error;
use crate::schema::{Archetype, Column, ComponentType, Lane};
use crate::util::unwind::HeldPanic;

/// The rows of one archetype.
pub struct Table {
    block: Block,
    len: usize,
    /// The tick at which rows last came, went or moved.
    pub(crate) reshaped: u64,
    /// For each tracked component, a tick that none of its rows' ticks exceeds.
    pub(crate) latest: Box<[AtomicU64]>,
}

impl Table {
    pub(crate) fn new(archetype: &'static Archetype) -> Self {
        let latest = (0..archetype.tracked).map(|_| AtomicU64::new(0)).collect();
        Self { block: Block::empty(archetype), len: 0, reshaped: 0, latest }
    }

    #[inline(always)]
    pub(crate) fn archetype(&self) -> &'static Archetype {
        self.block.archetype
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn capacity(&self) -> usize {
        self.block.capacity()
    }

    /// # Safety
    /// Every lane is initialised below `len`. Rows that are cut off become the caller's.
    #[inline(always)]
    pub(super) unsafe fn set_len(&mut self, len: usize) {
        debug_assert!(len <= self.capacity());
        self.len = len;
    }

    #[inline(always)]
    pub(super) fn cell(&self, lane: Lane, row: usize) -> *mut u8 {
        self.block.lane(lane.offset).wrapping_add(row * lane.size)
    }

    /// The start of the column of the component with this id.
    #[inline(always)]
    pub(crate) fn values(&self, id: usize) -> Option<*mut u8> {
        self.archetype().place(id).map(|place| self.block.lane(place.offset as usize))
    }

    /// Which of this table's tracked components has this id. It must be a tracked one's.
    #[inline(always)]
    pub(crate) fn track(&self, id: usize) -> Option<usize> {
        self.archetype().place(id).map(|place| place.track as usize)
    }

    #[inline(always)]
    pub(crate) fn added(&self, track: usize) -> *mut u64 {
        self.block.lane(self.archetype().ticks_offset + 16 * track).cast()
    }

    #[inline(always)]
    pub(crate) fn changed(&self, track: usize) -> *mut u64 {
        self.block.lane(self.archetype().ticks_offset + 16 * track + 8).cast()
    }

    #[inline(always)]
    pub(super) fn index_lane(&self) -> *mut u32 {
        self.block.lane(self.archetype().index_offset).cast()
    }

    /// Each row's entity index.
    #[inline(always)]
    pub(crate) fn indices(&self) -> &[u32] {
        // SAFETY: initialised below `len`, and written only through `&mut self`.
        unsafe { slice::from_raw_parts(self.index_lane(), self.len) }
    }

    #[inline(always)]
    pub(crate) fn column<T: Component>(&self) -> Option<&[T]> {
        let values = self.values(ComponentType::of::<T>().id())?;
        // SAFETY: the column of `T`'s id holds `T`s, initialised below `len`.
        Some(unsafe { slice::from_raw_parts(values.cast(), self.len) })
    }

    /// Records no change.
    #[inline(always)]
    pub(crate) fn column_mut<T: Component>(&mut self) -> Option<&mut [T]> {
        let values = self.values(ComponentType::of::<T>().id())?;
        // SAFETY: as in `column`, and the table is borrowed exclusively.
        Some(unsafe { slice::from_raw_parts_mut(values.cast(), self.len) })
    }

    /// The added and the changed ticks of a tracked component.
    pub(crate) fn ticks(&self, track: usize) -> [&[u64]; 2] {
        assert!(track < self.latest.len());
        // SAFETY: the lanes exist, and are initialised below `len`.
        [self.added(track), self.changed(track)]
            .map(|lane| unsafe { slice::from_raw_parts(lane, self.len) })
    }

    /// Records a change to some rows of a tracked component.
    ///
    /// # Safety
    /// The rows are within the capacity, and nobody else is using their ticks of this component.
    #[inline]
    pub(crate) unsafe fn stamp(&self, track: usize, rows: Range<usize>, now: u64) {
        raise(&self.latest[track], now);
        let changed = self.changed(track);
        // SAFETY: the caller's contract; indexing `latest` checked `track`.
        rows.for_each(|row| unsafe { changed.add(row).write(now) });
    }

    /// Records that a tracked component was added to some rows within the capacity.
    #[inline]
    pub(super) fn stamp_added(&mut self, track: usize, rows: Range<usize>, now: u64) {
        assert!(rows.end <= self.capacity());
        // SAFETY: within the capacity, and the table is borrowed exclusively.
        unsafe {
            self.stamp(track, rows.clone(), now);
            let added = self.added(track);
            rows.for_each(|row| added.add(row).write(now));
        }
    }

    /// Records that some rows within the capacity are new.
    #[inline]
    pub(super) fn stamp_new(&mut self, rows: Range<usize>, now: u64) {
        self.reshaped = now;
        (0..self.latest.len()).for_each(|track| self.stamp_added(track, rows.clone(), now));
    }

    /// Records a change to one row's component, if it has it and it is tracked.
    #[inline]
    pub(crate) fn mark_changed(&mut self, ty: ComponentType, row: usize, now: u64) {
        if let Some(track) = self.track(ty.id()).filter(|_| ty.descriptor().tracked) {
            assert!(row < self.len);
            // SAFETY: the row exists, and the table is borrowed exclusively.
            unsafe { self.stamp(track, row..row + 1, now) };
        }
    }

    /// Makes room for `additional` more rows, or panics.
    #[inline(always)]
    pub(super) fn reserve(&mut self, additional: usize) {
        if additional > self.capacity() - self.len && !self.grow(additional) {
            out_of_room(self.len, additional);
        }
        self.open(self.len..self.len + additional);
    }

    /// Makes room for at least one row, and returns the room that there is. `hint` may be any lie,
    /// so failing to follow it is no error.
    #[inline]
    pub(super) fn make_room(&mut self, hint: usize) -> usize {
        if hint > self.capacity() - self.len && !self.grow(hint) {
            self.reserve(1);
        }
        self.open(self.len..self.capacity());
        self.capacity() - self.len
    }

    /// Moves to a block with room for `additional` more rows, if there is one to be had.
    #[cold]
    pub(super) fn grow(&mut self, additional: usize) -> bool {
        let archetype = self.archetype();
        let rows = self.len.saturating_add(additional);
        // Where memory is short it grows by less, but never by so little as to copy for each row.
        let larger_by = |more| Block::new(archetype, rows.max(self.capacity() + more));
        let block = larger_by(self.capacity()).or_else(|| larger_by(self.capacity() / 8));
        let Some(block) = block else { return false };
        if self.len > 0 {
            for lane in self.all_lanes() {
                let (from, to) = (self.block.lane(lane.offset), block.lane(lane.offset));
                // SAFETY: both blocks have this lane, with room for `len` rows.
                unsafe { from.copy_to_nonoverlapping(to, lane.size * self.len) };
            }
        }
        self.block = block;
        self.close(rows..self.capacity());
        true
    }

    /// Whether this table is empty, and could [take over](Self::take_block) the block of `source`.
    pub(super) fn can_take_block(&self, source: &Self) -> bool {
        self.len == 0 && source.block.suits(self.archetype())
    }

    /// Takes the block of a table that has only more components, or only fewer, and leaves that empty.
    /// The first `rows` rows of the lanes that both have are kept, but not counted. Nothing is dropped.
    pub(super) fn take_block(&mut self, source: &mut Self, rows: usize) {
        assert!(self.len == 0);
        let empty = Block::empty(source.archetype());
        source.open(0..source.capacity());
        source.block.convert(self.archetype(), rows);
        (self.block, source.len) = (std::mem::replace(&mut source.block, empty), 0);
        self.close(rows..self.capacity());
    }

    pub(super) fn all_lanes(&self) -> impl Iterator<Item = Lane> + use<> {
        let archetype = self.archetype();
        archetype.lanes.iter().copied().chain([Lane { offset: archetype.index_offset, size: 4 }])
    }

    /// Overwrites `row` with the last row, dropping nothing. Returns the index of the entity moved.
    ///
    /// # Safety
    /// The row exists. Its values become the caller's.
    #[inline(always)]
    pub(super) unsafe fn fill_hole(&mut self, row: usize) -> Option<u32> {
        self.len -= 1;
        let last = self.len;
        if row == last {
            self.close(last..last + 1);
            return None;
        }
        // SAFETY: two different rows within the block.
        unsafe {
            for &lane in &self.archetype().lanes {
                copy_value(self.cell(lane, last), self.cell(lane, row), lane.size);
            }
            let moved = self.index_lane().add(last).read();
            self.index_lane().add(row).write(moved);
            self.close(last..last + 1);
            Some(moved)
        }
    }

    /// Exchanges two rows.
    pub(super) fn swap(&mut self, a: usize, b: usize) {
        assert!(a < self.len && b < self.len);
        for lane in self.all_lanes().filter(|_| a != b) {
            // SAFETY: two different rows of one lane.
            unsafe {
                std::ptr::swap_nonoverlapping(self.cell(lane, a), self.cell(lane, b), lane.size)
            };
        }
    }

    /// Drops the rows from `len` on, all of them even if one panics.
    pub(crate) fn truncate(&mut self, len: usize) {
        let rows = len..self.len;
        self.len = len.min(self.len);
        // SAFETY: the rows were initialised, and are no longer counted.
        unsafe { self.drop_values(self.archetype().columns.iter(), rows.clone()) };
        self.close(rows);
    }

    /// # Safety
    /// The columns are this table's. Their values in `rows` are initialised, and never used again.
    pub(super) unsafe fn drop_values<'a>(
        &mut self,
        columns: impl Iterator<Item = &'a Column>,
        rows: Range<usize>,
    ) {
        if rows.is_empty() || !self.archetype().needs_drop {
            return;
        }
        let mut panic = HeldPanic::default();
        for column in columns {
            let (descriptor, first) = (column.ty.descriptor(), self.cell(column.lane, rows.start));
            if let Some(drop) = descriptor.drop {
                // SAFETY: the caller's contract.
                panic.catch(|| unsafe { drop(descriptor, first, rows.len()) });
            }
        }
        panic.resume();
    }

    /// Replaces the entities inside the components of some rows. A panic skips no other column,
    /// since one may be the parents'.
    pub(crate) fn remap(&mut self, rows: Range<usize>, map: &mut Mapper<'_>) {
        assert!(rows.end <= self.len);
        let mut panic = HeldPanic::default();
        for column in self.archetype().columns.iter().filter(|_| !rows.is_empty()) {
            let (descriptor, first) = (column.ty.descriptor(), self.cell(column.lane, rows.start));
            if let Some(remap) = descriptor.remap {
                // SAFETY: initialised values of the descriptor's type, borrowed exclusively.
                panic.catch(|| unsafe { remap(descriptor, first, rows.len(), map) });
            }
        }
        panic.resume();
    }

    /// Calls `found` with the type, row and hash of each value that is not derived.
    pub(crate) fn hash_values(
        &self,
        scratch: &mut Canonical,
        mut found: impl FnMut(ComponentType, usize, u64),
    ) -> Result<(), Error> {
        for column in &self.archetype().columns {
            let descriptor = column.ty.descriptor();
            let refusal = |cause| Error::NotSerializable { component: descriptor.type_name, cause };
            let seed = xxhash_rust::xxh3::xxh3_64(descriptor.name.as_bytes());
            for row in (0..self.len).filter(|_| !descriptor.derived) {
                let write = descriptor.canonical.ok_or_else(|| {
                    refusal("derive Serialize for it, or mark it #[component(derived)]".into())
                })?;
                // SAFETY: an initialised value of the descriptor's type.
                let written = unsafe { write(descriptor, self.cell(column.lane, row), scratch) };
                written.map_err(|error| refusal(error.0))?;
                found(column.ty, row, scratch.take_hash(seed));
            }
        }
        Ok(())
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.truncate(0);
    }
}

/// Sets a column's summary. Reading first keeps its cache line shared among the threads of a query.
#[inline(always)]
pub(crate) fn raise(latest: &AtomicU64, tick: u64) {
    if latest.load(Relaxed) < tick {
        latest.store(tick, Relaxed);
    }
}

#[cold]
fn out_of_room(len: usize, additional: usize) -> ! {
    panic!("no memory for {additional} more rows in a table of {len}")
}
