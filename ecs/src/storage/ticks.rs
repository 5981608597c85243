//! When the values in a table were added and changed.
//!
//! Each tracked column has a lane (an array) of added ticks and a lane of changed ticks. Most
//! writes are loops over a whole column, so such a loop only raises the column's *floor*, a single
//! tick, and leaves the lane alone. A row's changed tick is the later of the floor and its entry in
//! the lane. Before a row with an earlier tick joins the table, the floor is *settled*: written
//! into the lane.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::record::{After, PAGE, Record};
use super::sparse::SparseColumn;
use super::table::Table;
use crate::schema::ComponentType;

/// Bounds on the ticks of all rows of a tracked column.
#[derive(Default)]
pub(super) struct TickSpan {
    /// Every row was changed at this tick or later, whatever the lane says.
    pub floor: AtomicU64,
    /// No row's ticks exceed this.
    pub latest: AtomicU64,
}

/// When the values of a tracked type in one table were added and changed.
#[derive(Clone, Copy)]
pub struct Ticks<'t> {
    latest: &'t AtomicU64,
    /// The column's floor. A sparse type has none.
    floor: Option<&'t AtomicU64>,
    /// The lanes of added and changed ticks. Both are null for a sparse type.
    lanes: [*mut u64; 2],
    len: usize,
    sparse: Option<&'t SparseColumn>,
    record: Option<&'t Record>,
    table: &'t Table,
}

// SAFETY: a `Ticks` is equivalent to a shared borrow of a table.
unsafe impl Send for Ticks<'_> {}
// SAFETY: as above.
unsafe impl Sync for Ticks<'_> {}

impl<'t> Ticks<'t> {
    pub(crate) const ADDED: usize = 0;
    pub(crate) const CHANGED: usize = 1;

    /// An upper bound on the ticks of all rows. Code that writes a later tick must [`raise`] it.
    #[inline(always)]
    pub(crate) fn latest(self) -> &'t AtomicU64 {
        self.latest
    }

    /// The column's floor. Calling [`raise`] on both this and the latest tick records a write to
    /// every row.
    #[inline(always)]
    pub(crate) fn floor(self) -> Option<&'t AtomicU64> {
        self.floor
    }

    /// The address of the changed tick of a row that has a value. `sparse` must be what
    /// [`Table::ticks_of`] was given. It is passed again so that the optimiser sees a constant.
    #[inline(always)]
    pub(crate) fn changed(self, row: usize, sparse: bool) -> *mut u64 {
        match self.sparse {
            Some(column) if sparse => column.changed_cell(row),
            _ => self.lanes[Self::CHANGED].wrapping_add(row),
        }
    }

    /// A row's tick of one kind, without the floor. It is 0 if the row has no value. `sparse` is as for
    /// [`Self::changed`].
    #[inline(always)]
    pub(super) fn own(self, kind: usize, row: usize, sparse: bool) -> u64 {
        match self.sparse {
            Some(column) if sparse => column.ticks(row)[kind],
            _ if row >= self.len => 0,
            // SAFETY: the lanes are initialised below `len`.
            _ => unsafe { self.lanes[kind].add(row).read() },
        }
    }

    /// The changed ticks of all rows, without the floor. It is empty for a sparse type.
    #[cfg(feature = "replicate")]
    #[inline]
    pub(super) fn changed_lane(self) -> &'t [u64] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: the lane is initialised below `len`, and the caller has a shared borrow of the whole space.
        unsafe { slice::from_raw_parts(self.lanes[Self::CHANGED], self.len) }
    }

    /// When a row's value was added, if it has one. Queries never write this tick, so reading it needs no access to
    /// the column.
    #[inline]
    pub(crate) fn added(self, row: usize) -> Option<u64> {
        if !self.has_value(row) {
            return None;
        }
        let tick = match self.sparse {
            Some(column) => column.tick_cells(row)?.cast::<u64>().wrapping_add(Self::ADDED),
            None => self.lanes[Self::ADDED].wrapping_add(row),
        };
        // SAFETY: the row has a value, so its ticks are initialised. The added tick is written only through an
        // exclusive borrow of the table.
        Some(unsafe { tick.read() })
    }

    /// The first of `rows` in whose page a value may have been added after a tick.
    pub(crate) fn first_maybe_added(self, rows: Range<usize>, tick: u64) -> Option<usize> {
        match self.sparse {
            _ if self.latest.load(Relaxed) <= tick => None,
            Some(_) => self.first_news(rows, After::Tick(tick)),
            // A value that is not sparse is added only as its row arrives.
            None => self.table.first_reshaped(rows, After::Tick(tick)),
        }
    }

    /// When a row's value was [added](Self::ADDED) and [changed](Self::CHANGED), or zeros if it has none.
    #[inline]
    pub(crate) fn of_row(self, row: usize) -> [u64; 2] {
        let floor = self.floor.map_or(0, |floor| floor.load(Relaxed));
        [self.own(Self::ADDED, row, true), self.own(Self::CHANGED, row, true).max(floor)]
    }

    #[inline(always)]
    pub(super) fn table(self) -> &'t Table {
        self.table
    }

    /// The column's record of changes, if it has one. Code that writes a tick must also call
    /// `touch` on the record.
    #[inline(always)]
    pub(crate) fn record(self) -> Option<&'t Record> {
        self.record
    }

    pub(super) fn has_value(self, row: usize) -> bool {
        self.sparse.map_or(row < self.len, |column| column.has(row))
    }

    /// The first of `rows` in whose page a value may have been added, written or moved in since
    /// `after`.
    pub(super) fn first_news(self, rows: Range<usize>, after: After) -> Option<usize> {
        let Some(record) = self.record else { return (!rows.is_empty()).then_some(rows.start) };
        let written = record.first_news(rows.clone(), after);
        // A sparse column notes in its own record the values that move with their rows.
        match self.table.pages.get() {
            Some(pages) if self.sparse.is_none() => {
                pages.rows.first_news(rows.start..written.unwrap_or(rows.end), after).or(written)
            }
            _ => written,
        }
    }

    /// Visits each row whose value was added or changed after `tick`, with [its ticks](Self::of_row).
    pub(crate) fn for_each_row_changed_after(
        self,
        tick: u64,
        mut visit: impl FnMut(usize, [u64; 2]),
    ) {
        let len = if self.latest.load(Relaxed) > tick { self.table.len() } else { 0 };
        let is_all = self.floor.is_some_and(|floor| floor.load(Relaxed) > tick);
        let mut next = 0;
        while let Some(first) = self.first_news(next..len, After::Tick(tick)) {
            next = len.min(first + PAGE);
            let mut rows = first..next;
            let is_recent = |row, sparse| is_all || self.own(Self::CHANGED, row, sparse) > tick;
            // Each search is compiled for its own kind of column.
            while let Some(row) = match self.sparse {
                Some(_) => rows.find(|&row| is_recent(row, true)),
                None => rows.find(|&row| is_recent(row, false)),
            } {
                visit(row, self.of_row(row));
            }
        }
    }
}

impl Table {
    /// The ticks of the tracked type with this id, unless no row can have one.
    #[inline(always)]
    pub(crate) fn ticks_of(&self, id: usize, sparse: bool) -> Option<Ticks<'_>> {
        if sparse {
            let (column, lanes) = (self.sparse_column(id)?, [std::ptr::null_mut(); 2]);
            let (latest, record, sparse) = (&column.latest, column.record(), Some(column));
            return Some(Ticks { latest, floor: None, lanes, len: 0, sparse, record, table: self });
        }
        let track = self.track(id)?;
        let TickSpan { floor, latest } = self.spans.get(track)?;
        let lanes = [self.added(track), self.changed(track)];
        let (floor, record) =
            (Some(floor), self.pages.get().and_then(|pages| pages.tracked(track)));
        Some(Ticks { latest, floor, lanes, len: self.len(), sparse: None, record, table: self })
    }

    /// The position of the component with this id among the table's tracked components, if it is
    /// one of them.
    #[inline(always)]
    pub(super) fn track(&self, id: usize) -> Option<usize> {
        self.archetype().track(id)
    }

    #[inline(always)]
    pub(super) fn added(&self, track: usize) -> *mut u64 {
        self.lane(self.archetype().ticks_offset + 16 * track).cast()
    }

    #[inline(always)]
    pub(crate) fn changed(&self, track: usize) -> *mut u64 {
        self.lane(self.archetype().ticks_offset + 16 * track + 8).cast()
    }

    /// An upper bound on all the ticks in the table's lanes.
    #[inline]
    pub(crate) fn latest(&self) -> u64 {
        self.spans.iter().fold(0, |latest, span| latest.max(span.latest.load(Relaxed)))
    }

    #[inline(always)]
    pub(super) fn floor(&self, track: usize) -> u64 {
        self.spans[track].floor.load(Relaxed)
    }

    /// Writes a column's floor into its lane of changed ticks, and resets the floor to 0.
    #[cold]
    pub(super) fn settle(&mut self, track: usize) {
        let floor = std::mem::take(self.spans[track].floor.get_mut());
        if floor > 0 {
            // SAFETY: the lane is initialised below `len`, and the table is borrowed exclusively.
            let lane = unsafe { slice::from_raw_parts_mut(self.changed(track), self.len()) };
            lane.iter_mut().for_each(|tick| *tick = floor.max(*tick));
        }
    }

    /// Settles every floor. Call this before ticks are copied bytewise from or to the lanes.
    pub(super) fn settle_all(&mut self) {
        (0..self.spans.len()).for_each(|track| self.settle(track));
    }

    /// The lanes of added and changed ticks of a tracked component. The changed ticks ignore the
    /// floor.
    pub(super) fn raw_ticks(&self, track: usize) -> [&[u64]; 2] {
        assert!(track < self.spans.len());
        // SAFETY: the lanes exist, and are initialised below `len`.
        [self.added(track), self.changed(track)]
            .map(|lane| unsafe { slice::from_raw_parts(lane, self.len()) })
    }

    /// Writes the changed tick of some rows of a tracked component. The caller must update the
    /// record of changes.
    ///
    /// # Safety
    /// The rows are within the capacity, and nobody else is using their ticks of this component.
    #[inline]
    unsafe fn stamp(&self, track: usize, rows: Range<usize>, now: u64) {
        raise(&self.spans[track].latest, now);
        let changed = self.changed(track);
        // SAFETY: the caller's contract; indexing `spans` checked `track`.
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
    #[inline(always)]
    pub(super) fn stamp_new(&mut self, rows: Range<usize>, now: u64) {
        self.note_arrivals(rows.clone(), now);
        (0..self.spans.len()).for_each(|track| self.stamp_added(track, rows.clone(), now));
    }

    /// Records a write to one row's component, if it has it.
    #[inline]
    pub(super) fn mark_changed(&mut self, ty: ComponentType, row: usize, now: u64) {
        if !ty.descriptor().tracked {
            self.untracked_record(ty.id(), ty.is_sparse()).inspect(|record| record.touch(row, 0));
        } else if let Some(ticks) = self.ticks_of(ty.id(), ty.is_sparse())
            && ticks.has_value(row)
        {
            raise(ticks.latest, now);
            ticks.record.inspect(|record| record.touch(row, now));
            // SAFETY: the row has a value, and the table is borrowed exclusively.
            unsafe { ticks.changed(row, ty.is_sparse()).write(now) };
        }
    }

    /// The address of the values of `rows`, or null unless the first row has a value. If `written`
    /// is a tick, a write at that tick is recorded. Sparse values are contiguous only within their
    /// page of 64 rows.
    #[inline]
    pub(super) fn lend(
        &mut self,
        ty: ComponentType,
        rows: Range<usize>,
        written: Option<u64>,
    ) -> *mut u8 {
        let first =
            if rows.end <= self.len() { self.value(ty, ty.is_sparse(), rows.start) } else { None };
        if let Some(now) = first.and(written) {
            self.record_of(ty).inspect(|record| record.touch_rows(rows.clone(), now));
            if let Some(track) = self.track(ty.id()) {
                // SAFETY: the rows exist, and the table is borrowed exclusively.
                unsafe { self.stamp(track, rows, now) };
            } else if ty.descriptor().tracked {
                rows.for_each(|row| self.mark_changed(ty, row, now));
            }
        }
        first.unwrap_or_default()
    }
}

/// Raises a tick that covers a whole column. It writes only if the tick would change, since the
/// threads of a parallel query would otherwise contend for the cache line at every row.
#[inline(always)]
pub(crate) fn raise(latest: &AtomicU64, tick: u64) {
    if latest.load(Relaxed) < tick {
        latest.store(tick, Relaxed);
    }
}
