//! The sparse components of a table: those that only some of its rows have.
//!
//! A sparse column is divided into pages of 64 rows. Each page has a bit per row, and memory that is allocated when one
//! of its rows first gets a value. A row's value and ticks are initialised if and only if its bit is set. Between
//! operations, no bit is set at or beyond the table's length.
//!
//! A column may also have a change record (see the `record` module), which notes the rows that were written. That
//! record's pages are larger, with 256 rows each.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::{LazyBox, copy_value};
use super::record::{NewVersion, PAGE, Record};
use super::table::Run;
use super::ticks::Ticks;
use crate::component::Component;
use crate::schema::{Archetype, ComponentType};
use crate::util::bits::{Bits, WORD};
use crate::util::id_map::IdMap;
use crate::util::unwind::HeldPanic;

#[derive(Clone, Copy)]
struct Page {
    present: u64,
    /// Null, or 64 values followed, if the type is tracked, by a pair of ticks for each.
    memory: *mut u8,
}

/// The values of one sparse type in one table. Dropping it frees memory, and drops no value.
pub struct SparseColumn {
    /// The pages, which may cover fewer rows than the table has.
    pages: Vec<Page>,
    /// A bit for each page after the first 64, set if the page has a value. This lets a query skip
    /// 4,096 rows at once. Leaving out the first 64 pages saves a small table a second allocation.
    occupied: Vec<u64>,
    record: LazyBox<Record>,
    /// The number of rows that have a value.
    len: usize,
    ty: ComponentType,
    value_size: usize,
    /// Where in a page the ticks begin, if the type is tracked.
    ticks_offset: Option<usize>,
    page_layout: Layout,
    /// An upper bound on the ticks of all rows.
    pub(super) latest: AtomicU64,
}

// SAFETY: the column owns its pages, and every component is `Send`.
unsafe impl Send for SparseColumn {}
// SAFETY: every component is `Sync`. Each write through a shared column has its own safety
// argument.
unsafe impl Sync for SparseColumn {}

impl SparseColumn {
    fn new(ty: ComponentType) -> Self {
        let value = ty.descriptor().layout;
        let layouts = value.repeat_packed(WORD).and_then(|values| match ty.descriptor().tracked {
            true => {
                values.extend(Layout::new::<[[u64; 2]; WORD]>()).map(|(all, at)| (all, Some(at)))
            }
            false => Ok((values, None)),
        });
        // Abort instead of panicking, since a row may be half moved.
        let (page_layout, ticks_offset) =
            layouts.unwrap_or_else(|_| alloc::handle_alloc_error(value));
        let (pages, occupied, record, latest) = Default::default();
        Self {
            pages,
            occupied,
            record,
            len: 0,
            ty,
            value_size: value.size(),
            ticks_offset,
            page_layout,
            latest,
        }
    }

    pub(super) fn ty(&self) -> ComponentType {
        self.ty
    }

    pub(super) fn bytes(&self) -> usize {
        let allocated = self.pages.iter().filter(|page| !page.memory.is_null()).count();
        self.pages.capacity() * size_of::<Page>()
            + allocated * self.page_layout.size()
            + self.record().map_or(0, Record::bytes)
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// A bit for each of the rows from `64 × word` on, set if the row has a value.
    #[inline(always)]
    pub(crate) fn present(&self, word: usize) -> u64 {
        self.pages.get(word).map_or(0, |page| page.present)
    }

    #[inline(always)]
    pub(crate) fn has(&self, row: usize) -> bool {
        self.present(row / WORD) >> (row % WORD) & 1 != 0
    }

    /// The first page from `word` on that has a value.
    pub(crate) fn next_occupied(&self, word: usize) -> Option<usize> {
        self.first_occupied(word..self.pages.len())
    }

    /// The first of the pages `words` that has a value. The search stops at the end of the range,
    /// since dropping one row would otherwise take time proportional to the number of rows after
    /// it.
    fn first_occupied(&self, words: Range<usize>) -> Option<usize> {
        if let Some(found) =
            (words.start..WORD.min(words.end)).find(|&word| self.present(word) != 0)
        {
            return Some(found);
        }
        let start = words.start.max(WORD);
        let mut passed = Bits::below(start % WORD).0;
        let found = (start / WORD..words.end.div_ceil(WORD)).find_map(|group| {
            let bits = self.occupied.get(group - 1)? & !std::mem::take(&mut passed);
            Some(group * WORD + Bits(bits).next()?)
        });
        found.filter(|&word| word < words.end)
    }

    /// Replaces the presence bits of a page, which must exist.
    #[inline(always)]
    fn set_present(&mut self, word: usize, present: u64) {
        let before = std::mem::replace(&mut self.pages[word].present, present);
        if (before == 0) != (present == 0) {
            self.toggle_occupied(word);
        }
    }

    /// Notes that a page has got its first value, or has lost its last.
    #[inline(always)]
    fn toggle_occupied(&mut self, word: usize) {
        if word >= WORD {
            self.occupied[word / WORD - 1] ^= 1 << (word % WORD);
        }
    }

    #[inline(always)]
    pub(super) fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    #[inline(always)]
    fn touch(&mut self, row: usize, tick: u64) {
        #[cold]
        #[inline(never)]
        fn touch(record: &Record, row: usize, tick: u64) {
            record.touch(row, tick);
        }
        if let Some(record) = self.record.as_mut() {
            touch(record, row, tick);
        }
    }

    /// A record in which every value counts as new.
    fn new_record(&self) -> Record {
        let record = Record::new(self.pages.len() * WORD);
        let occupied = (0..self.pages.len()).filter(|&word| self.present(word) != 0);
        occupied.for_each(|word| record.touch(word * WORD, self.latest.load(Relaxed)));
        record
    }

    /// Creates the column's record if it has none, and gives each dirty page a new version.
    pub(super) fn issue_versions(&self, version: &mut NewVersion) {
        self.record
            .get_or_init(|| self.new_record())
            .issue_versions(self.pages.len() * WORD, version);
    }

    /// The rows that have a value.
    pub(super) fn rows(&self) -> impl Iterator<Item = usize> {
        let pages = self.pages.iter().enumerate();
        pages.flat_map(|(word, page)| Bits(page.present).map(move |bit| word * WORD + bit))
    }

    /// The address of a row's value. The pointer is not valid unless the row has been reserved.
    #[inline(always)]
    pub(super) fn cell(&self, row: usize) -> *mut u8 {
        self.pages[row / WORD].memory.wrapping_add(row % WORD * self.value_size)
    }

    /// Like [`Self::cell`], for a known type, whose size is therefore a constant.
    #[inline(always)]
    pub(crate) fn typed_cell<T>(&self, row: usize) -> *mut T {
        self.pages[row / WORD].memory.cast::<T>().wrapping_add(row % WORD)
    }

    /// Like [`Self::cell`], for the row's added and changed ticks, if the type is tracked.
    #[inline(always)]
    pub(super) fn tick_cells(&self, row: usize) -> Option<*mut [u64; 2]> {
        let ticks = self.pages[row / WORD].memory.wrapping_add(self.ticks_offset?);
        Some(ticks.cast::<[u64; 2]>().wrapping_add(row % WORD))
    }

    /// Like [`Self::cell`], for the changed tick of a tracked type.
    #[inline(always)]
    pub(crate) fn changed_cell(&self, row: usize) -> *mut u64 {
        self.tick_cells(row)
            .expect("the type is tracked")
            .cast::<u64>()
            .wrapping_add(Ticks::CHANGED)
    }

    /// The runs of consecutive values within `rows`.
    pub(super) fn runs(&self, rows: Range<usize>) -> impl Iterator<Item = Run> {
        let (mut next, end) = (rows.start, rows.end.min(self.pages.len() * WORD));
        std::iter::from_fn(move || {
            if next < end && self.present(next / WORD) >> (next % WORD) == 0 {
                next = self
                    .first_occupied(next / WORD + 1..end.div_ceil(WORD))
                    .map_or(end, |word| word * WORD);
            }
            let ahead = self.present(next / WORD) >> (next % WORD);
            let row = next + ahead.trailing_zeros() as usize;
            if row >= end {
                return None;
            }
            let count = ((ahead >> ahead.trailing_zeros()).trailing_ones() as usize).min(end - row);
            next = row + count;
            Some(Run { ty: self.ty, row, count, values: self.cell(row) })
        })
    }

    /// Allocates memory for a row's value if necessary, and returns its address.
    #[inline(always)]
    pub(super) fn reserve(&mut self, row: usize) -> *mut u8 {
        if self.pages.get(row / WORD).is_none_or(|page| page.memory.is_null()) {
            self.allocate(row / WORD);
        }
        self.cell(row)
    }

    #[cold]
    fn allocate(&mut self, word: usize) {
        let length = self.pages.len().max(word + 1);
        if self.pages.is_empty() {
            // Most tables have one page, and a `Vec` would allocate room for four.
            self.pages.reserve_exact(length);
        }
        self.pages.resize(length, Page { present: 0, memory: ptr::null_mut() });
        self.occupied.resize(self.occupied.len().max(word / WORD), 0);
        match self.record() {
            Some(record) if !record.covers(length * WORD) => {
                self.record = LazyBox::from(record.grown(length * WORD));
            }
            None if self.ticks_offset.is_some() && length * WORD > PAGE => {
                self.record = LazyBox::from(self.new_record());
            }
            _ => {}
        }
        let memory = match self.page_layout.size() {
            0 => self.page_layout.dangling_ptr().as_ptr(),
            // SAFETY: the size is not zero.
            _ => unsafe { alloc::alloc(self.page_layout) },
        };
        if memory.is_null() {
            alloc::handle_alloc_error(self.page_layout);
        }
        self.pages[word].memory = memory;
    }

    /// Marks a row's value as present, and sets the ticks at which it was added and changed.
    ///
    /// # Safety
    /// The row is reserved, its value has been written, and its bit is not set.
    #[inline(always)]
    pub(super) unsafe fn admit(&mut self, row: usize, ticks: [u64; 2]) {
        if let Some(cells) = self.tick_cells(row) {
            // SAFETY: the page exists.
            unsafe { cells.write(ticks) };
            let latest = self.latest.get_mut();
            *latest = ticks[0].max(ticks[1]).max(*latest);
        }
        self.set_present(row / WORD, self.pages[row / WORD].present | 1 << (row % WORD));
        self.len += 1;
        self.touch(row, ticks[0].max(ticks[1]));
    }

    /// Sets a row's value and returns the previous value. If there was none, the value counts as
    /// added at `now`.
    ///
    /// # Safety
    /// `T` is the column's type.
    #[inline(always)]
    pub(super) unsafe fn put<T: Component>(&mut self, row: usize, value: T, now: u64) -> Option<T> {
        let bit = 1 << (row % WORD);
        // A page that has a value is allocated and counts as occupied. So if the type is not tracked and there is no
        // change record to update, it is enough to write the value, set its bit and increase `len`.
        if !T::TRACKED
            && self.record.as_mut().is_none()
            && let Some(page) = self.pages.get_mut(row / WORD)
            && page.present != 0
            && page.present & bit == 0
        {
            page.present |= bit;
            // SAFETY: the cell is within the page's memory, and was vacant.
            unsafe { page.memory.cast::<T>().add(row % WORD).write(value) };
            self.len += 1;
            return None;
        }
        // SAFETY: the caller's contract.
        unsafe { self.put_with_bookkeeping(row, value, now) }
    }

    /// The general case of [`Self::put`].
    ///
    /// # Safety
    /// `T` is the column's type.
    #[inline(never)]
    unsafe fn put_with_bookkeeping<T>(&mut self, row: usize, value: T, now: u64) -> Option<T> {
        let cell = self.reserve(row).cast::<T>();
        // SAFETY: the cell is within its page, and is initialised if and only if its bit is set.
        unsafe {
            if self.has(row) {
                self.touch(row, 0);
                return Some(cell.replace(value));
            }
            cell.write(value);
            self.admit(row, if self.ticks_offset.is_some() { [now; 2] } else { [0; 2] });
        }
        None
    }

    /// Takes a row's value out.
    ///
    /// # Safety
    /// `T` is the column's type.
    #[inline(always)]
    pub(super) unsafe fn take<T>(&mut self, row: usize) -> Option<T> {
        let memory = self.unset(row)?;
        // SAFETY: the row's bit was set, so the value is initialised. The bit is now clear, so
        // nothing reads it again.
        Some(unsafe { memory.cast::<T>().add(row % WORD).read() })
    }

    /// Marks a row's value as absent, and returns its address. The value leaks unless the caller
    /// moves it out.
    #[inline(always)]
    pub(super) fn evict(&mut self, row: usize) -> Option<*mut u8> {
        Some(self.unset(row)?.wrapping_add(row % WORD * self.value_size))
    }

    /// Clears a row's bit, if it is set, and returns the memory of its page.
    #[inline(always)]
    fn unset(&mut self, row: usize) -> Option<*mut u8> {
        let bit = 1 << (row % WORD);
        let page = self.pages.get_mut(row / WORD).filter(|page| page.present & bit != 0)?;
        page.present ^= bit;
        let Page { present, memory } = *page;
        self.len -= 1;
        if present == 0 {
            std::hint::cold_path();
            self.toggle_occupied(row / WORD);
        }
        self.touch(row, 0);
        Some(memory)
    }

    /// The added and changed ticks of a row that has a value; zeros if the type is not tracked.
    #[inline(always)]
    pub(super) fn ticks(&self, row: usize) -> [u64; 2] {
        let cells = self.has(row).then(|| self.tick_cells(row)).flatten();
        // SAFETY: the bit is set, so the ticks are initialised.
        cells.map_or([0; 2], |cells| unsafe { cells.read() })
    }

    /// Moves one row's value, if it has one, to another row, which must have none.
    fn move_row(&mut self, from: usize, to: usize) {
        let ticks = self.ticks(from);
        if let Some(value) = self.evict(from) {
            // SAFETY: the value is now marked as absent in its old row, and a page's memory never
            // moves.
            unsafe { self.adopt(to, value, ticks) };
        }
    }

    /// # Safety
    /// `value` points to a value of the column's type outside this row, and the caller does not use
    /// that value again.
    unsafe fn adopt(&mut self, row: usize, value: *const u8, ticks: [u64; 2]) {
        assert!(!self.has(row));
        // SAFETY: the caller's contract, and the row is reserved and vacant.
        unsafe {
            copy_value(value, self.reserve(row), self.value_size);
            self.admit(row, ticks);
        }
    }

    /// Frees the pages that hold no value.
    fn shrink_to_fit(&mut self) {
        for page in self.pages.iter_mut().filter(|page| page.present == 0) {
            let memory = std::mem::take(&mut page.memory);
            if !memory.is_null() && self.page_layout.size() > 0 {
                // SAFETY: `allocate` allocated the memory with this layout.
                unsafe { alloc::dealloc(memory, self.page_layout) };
            }
        }
        let used = self.pages.iter().rposition(|page| page.present != 0);
        self.pages.truncate(used.map_or(0, |last| last + 1));
        self.pages.shrink_to_fit();
    }

    /// Marks the values of `rows` as absent, and calls `take` with each run of them.
    fn evict_rows(&mut self, rows: Range<usize>, mut take: impl FnMut(Run)) {
        let mut next = rows.start;
        while let Some(run) = { self.runs(next..rows.end).next() } {
            next = run.row + run.count;
            let (word, evicted) = (run.row / WORD, Bits::below(run.count).0 << (run.row % WORD));
            self.set_present(word, self.present(word) & !evicted);
            self.len -= run.count;
            self.touch(run.row, 0);
            take(run);
        }
    }

    /// Drops the values of some rows, and gives those rows copies of the values that they have in `source`.
    fn copy_rows(&mut self, source: Option<&Self>, rows: Range<usize>) {
        let (descriptor, mut panic) = (self.ty.descriptor(), HeldPanic::default());
        self.evict_rows(rows.clone(), |Run { values, count, .. }| {
            if let Some(drop) = descriptor.drop {
                // SAFETY: these are initialised values of the type, which are now marked as absent.
                panic.catch(|| unsafe { drop(descriptor, values, count) });
            }
        });
        panic.resume();
        let Some(source) = source else { return };
        assert!(source.ty == self.ty);
        for Run { row, count, values, .. } in source.runs(rows) {
            // SAFETY: a run lies within one page. Its copies go to rows that were just vacated, and
            // are marked as present only once they are all written.
            unsafe {
                descriptor.copy(values, self.reserve(row), count);
                (row..row + count).for_each(|row| self.admit(row, source.ticks(row)));
            }
        }
    }

    /// Makes this column a copy of `source`, or empty if there is none. `now` is `Some` if `source`
    /// has page versions to compare.
    fn copy_from(&mut self, source: Option<&Self>, now: Option<&mut NewVersion>) {
        let absent = Record::default();
        match now {
            Some(now) => {
                self.issue_versions(now);
                let theirs =
                    source.map_or(&absent, |source| source.record().expect("it has versions"));
                let mut next = 0;
                if !self.ty.descriptor().changes_only_by_writes() {
                    self.copy_rows(source, 0..usize::MAX);
                } else {
                    let mine = |column: &Self, from| {
                        column.record()?.first_difference(theirs, from..usize::MAX)
                    };
                    while let Some(rows) = mine(self, next) {
                        next = rows.end;
                        self.copy_rows(source, rows);
                    }
                }
                let mine = self.record().expect("it has versions");
                mine.follow(theirs, now);
                if self.ty.descriptor().derived {
                    // The column's values have been reset, so code that keeps its own copy of them must see the column
                    // as changed.
                    mine.touch_everywhere(0);
                }
            }
            None => {
                self.record = LazyBox::default();
                self.copy_rows(source, 0..usize::MAX);
            }
        }
        *self.latest.get_mut() = source.map_or(0, |source| source.latest.load(Relaxed));
    }
}

impl Drop for SparseColumn {
    fn drop(&mut self) {
        self.pages.iter_mut().for_each(|page| page.present = 0);
        self.shrink_to_fit();
    }
}

/// The sparse columns of one table. Whether an empty one exists makes no difference to any result.
#[derive(Default)]
pub(super) struct SparseColumns {
    /// Sorted by [rank](ComponentType::rank), which is the order in which values are dropped.
    columns: Vec<SparseColumn>,
    /// Maps a component id to its column's offset in `columns`. The offset is in bytes, which keeps a multiplication
    /// out of the chain of dependent loads that leads to a value.
    offsets: IdMap,
    /// Whether there may be a column that is missing from the index of tables.
    pub(super) unindexed: bool,
    /// Whether any of the types is tracked.
    pub(super) tracked: bool,
    /// Whether any of the types may contain an entity handle.
    pub(super) holds_entities: bool,
    /// The [bits](Archetype::bit) of all the types.
    pub(super) signature: u64,
}

impl SparseColumns {
    #[inline(always)]
    pub(super) fn all(&self) -> &[SparseColumn] {
        &self.columns
    }

    #[inline(always)]
    pub(super) fn get(&self, id: usize) -> Option<&SparseColumn> {
        // SAFETY: `renumber` is called whenever the columns change, so each offset is that of a column.
        Some(unsafe { &*self.columns.as_ptr().byte_add(self.offsets.get(id)? as usize) })
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, id: usize) -> Option<&mut SparseColumn> {
        // SAFETY: as in `get`.
        Some(unsafe { &mut *self.columns.as_mut_ptr().byte_add(self.offsets.get(id)? as usize) })
    }

    #[inline(always)]
    pub(super) fn get_or_insert(&mut self, ty: ComponentType) -> &mut SparseColumn {
        let offset = self.offsets.get(ty.id()).unwrap_or_else(|| self.insert(ty));
        // SAFETY: as in `get`.
        unsafe { &mut *self.columns.as_mut_ptr().byte_add(offset as usize) }
    }

    /// Adds an empty column, and returns its offset.
    #[cold]
    fn insert(&mut self, ty: ComponentType) -> u32 {
        let position = self.columns.partition_point(|column| column.ty.rank() < ty.rank());
        self.columns.reserve_exact(1);
        self.columns.insert(position, SparseColumn::new(ty));
        self.renumber();
        Self::offset_of(position)
    }

    fn offset_of(position: usize) -> u32 {
        u32::try_from(position * size_of::<SparseColumn>()).expect("a table has fewer columns")
    }

    fn renumber(&mut self) {
        let ids = self.columns.iter().map(|column| column.ty.id());
        self.offsets = IdMap::new(ids.zip((0..).map(Self::offset_of)));
        self.unindexed = true;
        self.signature =
            self.columns.iter().fold(0, |all, column| all | Archetype::bit(column.ty.id()));
        let descriptors = || self.columns.iter().map(|column| column.ty.descriptor());
        self.tracked = descriptors().any(|descriptor| descriptor.tracked);
        self.holds_entities = descriptors().any(|descriptor| descriptor.remap.is_some());
    }

    /// Moves a row's values to another row, which must have none.
    pub(super) fn move_row(&mut self, from: usize, to: usize) {
        self.columns.iter_mut().for_each(|column| column.move_row(from, to));
    }

    /// Exchanges the values of two different rows.
    pub(super) fn swap_rows(&mut self, a: usize, b: usize) {
        for column in &mut self.columns {
            match (column.has(a), column.has(b)) {
                (true, false) => column.move_row(a, b),
                (false, true) => column.move_row(b, a),
                // SAFETY: two different rows, both initialised.
                (true, true) => unsafe {
                    column.touch(a, column.ticks(b)[Ticks::CHANGED]);
                    column.touch(b, column.ticks(a)[Ticks::CHANGED]);
                    ptr::swap_nonoverlapping(column.cell(a), column.cell(b), column.value_size);
                    column
                        .tick_cells(a)
                        .zip(column.tick_cells(b))
                        .inspect(|&(a, b)| ptr::swap(a, b));
                },
                (false, false) => {}
            }
        }
    }

    /// Moves a row's values to a vacant row of another table. They keep their ticks unless `now` is given.
    pub(super) fn give_row(
        &mut self,
        row: usize,
        target: &mut Option<Box<Self>>,
        target_row: usize,
        now: Option<u64>,
    ) {
        for column in &mut self.columns {
            let ticks = now.map_or_else(|| column.ticks(row), |now| [now; 2]);
            if let Some(value) = column.evict(row) {
                let target = target.get_or_insert_default().get_or_insert(column.ty);
                // SAFETY: the value has the target column's type, and is now marked as absent in
                // this column.
                unsafe { target.adopt(target_row, value, ticks) };
            }
        }
    }

    /// Marks the values of `rows` as absent, and calls `take` with each run of them.
    pub(super) fn evict_rows(&mut self, rows: Range<usize>, mut take: impl FnMut(Run)) {
        for column in self.columns.iter_mut().filter(|column| column.len > 0) {
            column.evict_rows(rows.clone(), &mut take);
        }
    }

    /// Makes these columns a copy of `source`. `now` is `Some` if `source` has page versions to
    /// compare.
    pub(super) fn copy_from(&mut self, source: Option<&Self>, mut now: Option<&mut NewVersion>) {
        for theirs in source.into_iter().flat_map(Self::all).filter(|column| column.len > 0) {
            self.get_or_insert(theirs.ty);
        }
        for mine in &mut self.columns {
            mine.copy_from(source.and_then(|source| source.get(mine.ty.id())), now.as_deref_mut());
        }
        // A restore replaces the index of tables with an index that may lack the empty columns.
        self.unindexed = true;
    }

    /// Gives a vacant row copies of another row's values, as added `now`.
    pub(super) fn copy_row(&mut self, from: usize, to: usize, now: u64) {
        for column in self.columns.iter_mut().filter(|column| column.has(from)) {
            assert!(!column.has(to));
            // SAFETY: this copies a value of the type to a vacant row, which is marked as present
            // only once it is written.
            unsafe {
                let cell = column.reserve(to);
                column.ty.descriptor().copy(column.cell(from), cell, 1);
                column.admit(to, [now; 2]);
            }
        }
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.columns.retain(|column| column.len > 0);
        self.columns.shrink_to_fit();
        self.columns.iter_mut().for_each(SparseColumn::shrink_to_fit);
        self.renumber();
    }
}
