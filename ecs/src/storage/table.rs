//! The rows of one archetype in one space.
//!
//! The values of the archetype's types, their ticks and the entities' indices are *lanes*, arrays with one element per
//! row, in one block of memory. Sparse components are in columns of their own beside it.
//!
//! Every lane is initialised for rows below `len`, and for no others. A row is built beyond `len` and is *counted*
//! (included in `len`) only once it is fully initialised; `len` is reduced before a row is dropped. So a panic may leak
//! values, but never exposes half a row or drops twice.
//!
//! Systems write values and ticks through `&Table`. While they do, the schedule lets no other system access those
//! columns, which is what makes the safe readers here sound.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use once_cell::race::OnceBox;

use super::memory::{Block, copy_value, prefetch, set_poisoned};
use super::pages::Pages;
use super::record::sum_of_page_hashes;
use super::sparse::{SparseColumn, SparseColumns};
use super::ticks::TickSpan;
use crate::component::Component;
use crate::component::canonical::Canonical;
use crate::component::remap::Mapper;
use crate::component::walk::Job;
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::{Archetype, Column, ComponentType, Lane};
use crate::util::trail::Trail;
use crate::util::unwind::HeldPanic;

/// The rows of one archetype.
pub struct Table {
    block: Block,
    len: usize,
    pub(super) sparse: Option<Box<SparseColumns>>,
    /// The tick at which rows last came, went or moved.
    pub(super) reshaped: u64,
    /// The [clock](super::record::clock)'s reading when this table last replaced a table with other
    /// contents, as in a restore, without its change records showing the difference. This field is
    /// not part of the simulated state.
    pub(super) replaced: u64,
    pub(super) pages: OnceBox<Pages>,
    /// Bounds on the ticks of each tracked component of the archetype.
    pub(super) spans: Box<[TickSpan]>,
}

/// The values of one type in consecutive rows, which lie side by side in memory.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub ty: ComponentType,
    pub row: usize,
    pub count: usize,
    pub values: *mut u8,
}

impl Table {
    pub(super) fn new(archetype: &'static Archetype) -> Self {
        let spans = (0..archetype.tracked).map(|_| TickSpan::default()).collect();
        Self {
            block: Block::empty(archetype),
            len: 0,
            sparse: None,
            reshaped: 0,
            replaced: 0,
            pages: OnceBox::new(),
            spans,
        }
    }

    #[inline]
    pub(crate) fn reshaped(&self) -> u64 {
        self.reshaped
    }

    #[inline]
    pub(crate) fn replaced(&self) -> u64 {
        self.replaced
    }

    pub(crate) fn bytes(&self) -> usize {
        let sparse: usize = self.sparse_columns().iter().map(SparseColumn::bytes).sum();
        self.block.bytes() + sparse + self.pages.get().map_or(0, Pages::bytes)
    }

    /// The sparse column of the type with this id, unless no row has one.
    #[inline(always)]
    pub(crate) fn sparse_column(&self, id: usize) -> Option<&SparseColumn> {
        self.sparse.as_ref()?.get(id).filter(|column| column.len() > 0)
    }

    #[inline(always)]
    pub(super) fn sparse_column_mut(&mut self, ty: ComponentType) -> &mut SparseColumn {
        #[cold]
        fn make() -> Box<SparseColumns> {
            Box::default()
        }
        self.sparse.get_or_insert_with(make).get_or_insert(ty)
    }

    #[inline(always)]
    pub(super) fn sparse_columns(&self) -> &[SparseColumn] {
        self.sparse.as_ref().map_or(&[], |sparse| sparse.all())
    }

    /// The sparse column of a type, if there is one.
    #[inline(always)]
    pub(super) fn existing_column_mut(&mut self, ty: ComponentType) -> Option<&mut SparseColumn> {
        self.sparse.as_mut()?.get_mut(ty.id())
    }

    /// The sparse types that one row has, sorted by [`ComponentType::rank`], which gives the same
    /// order in every run.
    pub(crate) fn sparse_types(&self, row: usize) -> impl Iterator<Item = ComponentType> + Clone {
        self.sparse_columns().iter().filter(move |column| column.has(row)).map(SparseColumn::ty)
    }

    /// The types of which there may be values: the archetype's, then the sparse ones that some row has.
    pub(crate) fn types(&self) -> impl Iterator<Item = ComponentType> {
        let sparse = self.sparse_columns().iter().filter(|column| column.len() > 0);
        self.archetype().types().chain(sparse.map(SparseColumn::ty))
    }

    /// Whether some row has a value of this type, or would if there were any rows.
    #[inline]
    pub(crate) fn holds(&self, ty: ComponentType) -> bool {
        self.archetype().has(ty) || self.sparse_column(ty.id()).is_some()
    }

    /// How many rows have a value of this type.
    pub(crate) fn count_of(&self, ty: ComponentType) -> usize {
        match self.archetype().has(ty) {
            true => self.len,
            false => self.sparse_column(ty.id()).map_or(0, SparseColumn::len),
        }
    }

    /// The [bits](Archetype::bit) of the types of which the table may have values, sparse ones
    /// included.
    #[inline(always)]
    pub(crate) fn signature(&self) -> u64 {
        self.archetype().signature | self.sparse.as_ref().map_or(0, |sparse| sparse.signature)
    }

    /// Whether rows can be added and removed with no bookkeeping. That holds if no type in the
    /// table is tracked or *managed* (maintained by the space itself, as parents and names are).
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.archetype().plain && !self.sparse.as_ref().is_some_and(|sparse| sparse.tracked)
    }

    #[inline]
    pub(crate) fn holds_relations(&self) -> bool {
        self.sparse_columns().iter().any(|column| column.ty().is_relation())
    }

    /// Whether any value may have a handle inside.
    #[inline(always)]
    pub(crate) fn holds_entities(&self) -> bool {
        self.archetype().holds_entities
            || self.sparse.as_ref().is_some_and(|sparse| sparse.holds_entities)
    }

    /// Where a row's value of this type is, if the row exists and has one.
    #[inline(always)]
    pub(super) fn value(&self, ty: ComponentType, sparse: bool, row: usize) -> Option<*mut u8> {
        if sparse {
            let column = self.sparse.as_ref()?.get(ty.id())?;
            return column.has(row).then(|| column.cell(row));
        }
        let values = self.values(ty.id())?;
        (row < self.len).then(|| values.wrapping_add(row * ty.descriptor().layout.size()))
    }

    /// Where the value of a row that exists is, if it has one.
    #[inline(always)]
    pub(crate) fn address_of(&self, ty: ComponentType, row: usize) -> Option<*const u8> {
        let value = match self.values(ty.id()) {
            Some(column) => column.wrapping_add(row * ty.descriptor().layout.size()),
            None => self.value(ty, true, row)?,
        };
        Some(value)
    }

    #[inline(always)]
    fn typed_value<T: Component>(&self, row: usize) -> Option<*mut T> {
        let ty = ComponentType::of::<T>();
        if T::SPARSE {
            return self.value(ty, true, row).map(<*mut u8>::cast);
        }
        let values = self.values(ty.id())?.cast::<T>();
        (row < self.len).then(|| values.wrapping_add(row))
    }

    #[inline(always)]
    pub(crate) fn get<T: Component>(&self, row: usize) -> Option<&T> {
        // SAFETY: an initialised `T`, borrowed with the table.
        self.typed_value(row).map(|value| unsafe { &*value })
    }

    /// Records no change.
    #[inline(always)]
    pub(super) fn get_mut<T: Component>(&mut self, row: usize) -> Option<&mut T> {
        // SAFETY: an initialised `T`, and the table is borrowed exclusively.
        self.typed_value(row).map(|value| unsafe { &mut *value })
    }

    /// Every value in some rows: a run for each column of the archetype, then the sparse ones.
    pub(super) fn runs(&self, rows: Range<usize>) -> impl Iterator<Item = Run> {
        assert!(rows.end <= self.len);
        let (row, count) = (rows.start, rows.len());
        let columns = if count > 0 { &*self.archetype().columns } else { &[] };
        let dense = columns.iter().map(move |column| Run {
            ty: column.ty,
            row,
            count,
            values: self.cell(column.lane, row),
        });
        dense.chain(self.sparse_columns().iter().flat_map(move |column| column.runs(rows.clone())))
    }

    /// Prefetches the beginning of the block, which in a small table is the whole block.
    pub(super) fn prefetch_rows(&self) {
        prefetch(self.block.lane(0));
    }

    /// Adds the table's memory to `trail`, a list of cache lines to prefetch before the next step: the `spans` and, if
    /// there are rows, the first `most` bytes of the block.
    pub(crate) fn lay_trail(&self, most: usize, trail: &mut Trail) {
        trail.add(&*self.spans);
        if self.len > 0 {
            trail.add_bytes(
                self.block.lane(0),
                most.min(self.capacity() * self.archetype().row_size),
            );
        }
    }

    /// Tells AddressSanitizer that some rows are spare.
    #[inline(always)]
    pub(super) fn poison(&self, rows: Range<usize>) {
        self.set_poisoned(rows, true);
    }

    #[inline(always)]
    pub(super) fn unpoison(&self, rows: Range<usize>) {
        self.set_poisoned(rows, false);
    }

    #[inline(always)]
    fn set_poisoned(&self, rows: Range<usize>, poisoned: bool) {
        if cfg!(asan) {
            for lane in self.all_lanes() {
                set_poisoned(self.cell(lane, rows.start), rows.len() * lane.size, poisoned);
            }
        }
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

    /// The start of the lane at this offset of the archetype.
    #[inline(always)]
    pub(super) fn lane(&self, offset: usize) -> *mut u8 {
        self.block.lane(offset)
    }

    #[inline(always)]
    pub(super) fn cell(&self, lane: Lane, row: usize) -> *mut u8 {
        self.block.lane(lane.offset).wrapping_add(row * lane.size)
    }

    /// The start of the column of the component with this id.
    #[inline(always)]
    pub(crate) fn values(&self, id: usize) -> Option<*mut u8> {
        self.archetype().offset(id).map(|offset| self.block.lane(offset))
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

    /// The values of a type of the archetype.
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

    /// Makes room for `additional` more rows, or panics. For a table of entities, use `Storage::reserve_rows`, which also
    /// updates the directory of columns.
    #[inline(always)]
    pub(super) fn reserve(&mut self, additional: usize) {
        if additional > self.capacity() - self.len && !self.grow(additional) {
            out_of_room(self.len, additional);
        }
        self.unpoison(self.len..self.len + additional);
    }

    /// Makes room for at least one row, and returns how many more rows now fit. `hint` comes from a
    /// user's iterator and may be far too large, so failing to follow it is no error.
    #[inline]
    pub(super) fn make_room(&mut self, hint: usize) -> usize {
        if hint > self.capacity() - self.len && !self.grow(hint) {
            self.reserve(1);
        }
        self.unpoison(self.len..self.capacity());
        self.capacity() - self.len
    }

    /// Moves to a block with room for `additional` more rows, and returns false if none can be
    /// allocated.
    #[cold]
    pub(super) fn grow(&mut self, additional: usize) -> bool {
        let archetype = self.archetype();
        let rows = self.len.saturating_add(additional);
        // If doubling fails, grow by an eighth. Much smaller steps would copy the table for every
        // new row.
        let larger_by = |more| Block::new(archetype, rows.max(self.capacity() + more));
        let block = larger_by(self.capacity()).or_else(|| larger_by(self.capacity() / 8));
        let Some(block) = block else { return false };
        self.move_to(block);
        self.unpoison(self.len..rows);
        true
    }

    fn move_to(&mut self, block: Block) {
        assert!(block.capacity() >= self.len);
        if self.len > 0 {
            for lane in self.all_lanes() {
                let (from, to) = (self.block.lane(lane.offset), block.lane(lane.offset));
                // SAFETY: both blocks have this lane, with room for `len` rows.
                unsafe { from.copy_to_nonoverlapping(to, lane.size * self.len) };
            }
        }
        self.block = block;
        self.poison(self.len..self.capacity());
    }

    /// Gives back the memory that the rows do not need.
    pub(crate) fn shrink_to_fit(&mut self) {
        if self.block.is_too_large_for(self.len)
            && let Some(block) = Block::new(self.archetype(), self.len)
        {
            self.move_to(block);
        }
        self.sparse.iter_mut().for_each(|sparse| sparse.shrink_to_fit());
        self.sparse.take_if(|sparse| sparse.all().is_empty());
    }

    /// Whether this table is empty, and could [take over](Self::take_block) the block of `source`.
    pub(super) fn can_take_block(&self, source: &Self) -> bool {
        self.len == 0 && source.block.suits(self.archetype())
    }

    /// Takes the block of a table whose components are a superset or a subset of this table's, and leaves `source`
    /// empty. The first `rows` rows of the lanes that both tables have are kept, but not counted in `len`. Nothing is
    /// dropped.
    pub(super) fn take_block(&mut self, source: &mut Self, rows: usize) {
        assert!(self.len == 0);
        let empty = Block::empty(source.archetype());
        source.unpoison(0..source.capacity());
        source.block.convert(self.archetype(), rows);
        (self.block, source.len) = (std::mem::replace(&mut source.block, empty), 0);
        self.poison(rows..self.capacity());
    }

    pub(super) fn all_lanes(&self) -> impl Iterator<Item = Lane> + use<> {
        let archetype = self.archetype();
        archetype.lanes.iter().copied().chain([Lane { offset: archetype.index_offset, size: 4 }])
    }

    /// Overwrites `row` with the last row, dropping nothing. Returns the index of the entity moved.
    ///
    /// # Safety
    /// The row exists, and has no sparse values. Its other values become the caller's.
    #[inline(always)]
    pub(super) unsafe fn fill_hole(&mut self, row: usize) -> Option<u32> {
        self.len -= 1;
        let last = self.len;
        if row == last {
            self.poison(last..last + 1);
            return None;
        }
        // SAFETY: two different rows within the block.
        unsafe {
            for &lane in &self.archetype().lanes {
                copy_value(self.cell(lane, last), self.cell(lane, row), lane.size);
            }
            let moved = self.index_lane().add(last).read();
            self.index_lane().add(row).write(moved);
            self.poison(last..last + 1);
            if let Some(sparse) = &mut self.sparse {
                std::hint::cold_path();
                sparse.move_row(last, row);
            }
            Some(moved)
        }
    }

    /// Exchanges two rows.
    pub(super) fn swap(&mut self, a: usize, b: usize) {
        assert!(a < self.len && b < self.len);
        if a == b {
            return;
        }
        if let Some(sparse) = &mut self.sparse {
            sparse.swap_rows(a, b);
        }
        for lane in self.all_lanes() {
            // SAFETY: two different rows of one lane.
            unsafe {
                std::ptr::swap_nonoverlapping(self.cell(lane, a), self.cell(lane, b), lane.size)
            };
        }
    }

    /// Drops the rows from `len` on, all of them even if one panics. That includes the sparse values
    /// of rows that were being built.
    pub(super) fn truncate(&mut self, len: usize) {
        let rows = len..self.len;
        self.len = len.min(self.len);
        let mut panic = HeldPanic::default();
        // SAFETY: the rows were initialised, and are no longer counted.
        panic.catch(|| unsafe { self.drop_values(self.archetype().columns.iter(), rows.clone()) });
        // A copy that has panicked may have left sparse values past the end, and the table is then emptied.
        panic
            .catch(|| self.drop_sparse_values(if len == 0 { 0..usize::MAX } else { rows.clone() }));
        self.poison(rows);
        panic.resume();
    }

    /// Drops the sparse values of some rows, all of them even if one panics.
    pub(super) fn drop_sparse_values(&mut self, rows: Range<usize>) {
        let mut panic = HeldPanic::default();
        if let Some(sparse) = &mut self.sparse {
            sparse.evict_rows(rows, |Run { ty, values, count, .. }| {
                if let Some(drop) = ty.descriptor().drop {
                    // SAFETY: initialised values of the type, which are no longer counted.
                    panic.catch(|| unsafe { drop(ty.descriptor(), values, count) });
                }
            });
        }
        panic.resume();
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

    /// Replaces the entity handles inside the components of some rows. After a panic or an error in
    /// one column, the other columns are still remapped: one of them may be `Parent`, and skipping
    /// it would leave stale handles in the tree.
    pub(crate) fn remap(&mut self, rows: Range<usize>, map: &mut Mapper<'_>) -> Result<(), Error> {
        let (mut panic, mut result) = (HeldPanic::default(), Ok(()));
        for Run { ty, values, count, row } in self.runs(rows) {
            if ty.descriptor().remap.is_some() {
                self.record_of(ty).inspect(|record| record.touch_rows(row..row + count, 0));
                panic.catch(|| {
                    // SAFETY: initialised values of the type, borrowed exclusively.
                    let done = unsafe { ty.descriptor().walk(values, count, Job::Replace(map)) };
                    if let Err(cause) = done {
                        let (component, cause) =
                            (ty.descriptor().type_name, cause.to_string().into());
                        result = Err(Error::NotRemapped { component, cause });
                    }
                });
            }
        }
        panic.resume();
        result
    }

    /// Fails if replacing the handles that `changes` picks would lose data in these rows. Replacing
    /// a handle can mean rebuilding part of a value through serde, which would lose the fields that
    /// serde skips.
    pub(crate) fn check_remap(
        &mut self,
        rows: Range<usize>,
        changes: &dyn Fn(Entity) -> bool,
    ) -> Result<(), Error> {
        for Run { ty, values, count, .. } in self.runs(rows) {
            let descriptor = ty.descriptor();
            if descriptor.may_refuse_remap {
                // SAFETY: initialised values of the type, borrowed exclusively.
                unsafe { descriptor.walk(values, count, Job::Check(changes)) }.map_err(
                    |cause| {
                        let cause = cause.to_string().into();
                        Error::NotRemapped { component: descriptor.type_name, cause }
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Hashes the values of one type in some rows. For each run of values that lie side by side, `found` gets the first
    /// row and a hash that does not depend on that row.
    pub(crate) fn hash_values(
        &self,
        ty: ComponentType,
        rows: Range<usize>,
        scratch: &mut Canonical,
        mut found: impl FnMut(usize, u64),
    ) -> Result<(), Error> {
        assert!(rows.end <= self.len);
        let descriptor = ty.descriptor();
        let refusal = |cause| Error::NotSerializable { component: descriptor.type_name, cause };
        let seed = xxhash_rust::xxh3::xxh3_64(descriptor.name.as_bytes());
        let mut hash_run = |Run { row, count, values, .. }| {
            let hash = descriptor.hash.ok_or_else(|| {
                refusal("derive Serialize for it, or mark it #[component(derived)]".into())
            })?;
            // SAFETY: that many initialised values of the type.
            let hashed = unsafe { hash(descriptor, values, count, seed, scratch) };
            hashed.map_err(|error| refusal(error.0)).map(|hash| found(row, hash))
        };
        match (self.value(ty, false, rows.start), self.sparse_column(ty.id())) {
            (Some(values), _) => hash_run(Run { ty, row: rows.start, count: rows.len(), values }),
            (None, Some(column)) => column.runs(rows).try_for_each(hash_run),
            (None, None) => Ok(()),
        }
    }

    /// The sum of `hash` over the pages of the column of a type. With `by_versions`, hashes are
    /// cached, and `hash` is called only for the pages that may have changed since they were last
    /// hashed. The caller must then have called `issue_versions` since the last write.
    pub(crate) fn sum_of_page_hashes(
        &self,
        ty: ComponentType,
        by_versions: bool,
        hash: impl FnMut(Range<usize>) -> Result<u64, Error>,
    ) -> Result<u64, Error> {
        let is_cached = by_versions && ty.descriptor().changes_only_by_writes();
        sum_of_page_hashes(if is_cached { self.record_of(ty) } else { None }, self.len, hash)
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.truncate(0);
    }
}

#[cold]
fn out_of_room(len: usize, additional: usize) -> ! {
    panic!("no memory for {additional} more rows in a table of {len}")
}
