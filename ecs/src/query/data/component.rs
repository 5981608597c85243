//! Fetching one component: `&T`, `&mut T` and `Mut<T>`.

use std::slice;
use std::sync::atomic::AtomicU64;

use super::{Extent, QueryData, Source, no_memo};
use crate::component::Component;
use crate::query::access::{Term, Terms, Use};
use crate::query::changes::{Mut, MutSlice, Stamp};
use crate::query::cursor::Scope;
use crate::schema::ComponentType;
use crate::storage::{Record, Requirement, SparseColumn, raise};

/// Where the values of `T` are in one table. A sparse `T` uses `sparse`, and any other uses `first`.
pub struct Values<'s, T> {
    first: *mut T,
    sparse: Option<&'s SparseColumn>,
}

impl<T> Copy for Values<'_, T> {}

impl<T> Clone for Values<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'s, T: Component> Values<'s, T> {
    #[inline(always)]
    fn find(id: usize, Source { table, listing, .. }: Source<'s>) -> Option<Self> {
        if T::SPARSE {
            return Some(Self {
                first: std::ptr::null_mut(),
                sparse: Some(table.sparse_column(id)?),
            });
        }
        let first = match listing {
            Some(listing) => listing.column(id)?.as_ptr(),
            None => table.values(id)?,
        };
        debug_assert_eq!(Some(first), table.values(id), "the directory is out of date");
        Some(Self::starting_at(first.cast()))
    }

    /// The column of a sparse type. Testing the constant lets the optimiser remove the branch from the callers.
    #[inline(always)]
    fn sparse_column(self) -> Option<&'s SparseColumn> {
        if T::SPARSE { self.sparse } else { None }
    }

    #[inline(always)]
    fn starting_at(first: *mut T) -> Self {
        Self { first, sparse: None }
    }

    #[inline(always)]
    fn present(self, word: usize) -> u64 {
        self.sparse_column().map_or(u64::MAX, |column| column.present(word))
    }

    /// # Safety
    /// The row exists, and has a value.
    #[inline(always)]
    unsafe fn at(self, row: usize) -> *mut T {
        // SAFETY: the caller's contract. Telling the optimiser that the pointer is not null saves an iterator from
        // testing its `Option` in each iteration.
        unsafe {
            let value = match self.sparse_column() {
                Some(column) => column.typed_cell(row),
                None => self.first.add(row),
            };
            std::hint::assert_unchecked(!value.is_null());
            value
        }
    }

    /// Where a row's changed tick is, given the address of the first changed tick if the column is not sparse.
    ///
    /// # Safety
    /// The row exists and has a value, and the type is tracked.
    #[inline(always)]
    unsafe fn changed_tick(self, first: *mut u64, row: usize) -> *mut u64 {
        match self.sparse_column() {
            Some(column) => column.changed_cell(row),
            // SAFETY: the caller's contract.
            None => unsafe { first.add(row) },
        }
    }

    #[inline(always)]
    fn address(self, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        if !T::SPARSE {
            visit(self.first.wrapping_add(row).cast(), size_of::<T>());
        }
    }
}

/// What a write to a column must update: its ticks, and its `record` of which pages of rows have been written.
#[derive(Clone, Copy, Default)]
pub struct Stamping<'s> {
    /// The address of row 0's changed tick, unless the type is sparse.
    changed: *mut u64,
    now: u64,
    /// The latest tick of a tracked column.
    latest: Option<&'s AtomicU64>,
    /// The tick of the last write to the whole column, if that is tracked and not sparse.
    floor: Option<&'s AtomicU64>,
    record: Option<&'s Record>,
}

impl<T: Component> Terms for &T {
    const SPARSE: bool = T::SPARSE;
    const SEES_DISABLED: bool = T::DISABLES;

    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        visit(Term::of::<T>(Use::Read));
        visit(Term::condition::<T>(Use::With));
    }
}

impl<T: Component> QueryData for &T {
    type Item<'s> = &'s T;
    type Slice<'s> = &'s [T];
    type ReadOnly = Self;
    type Ids = usize;
    type Columns<'s> = Values<'s, T>;
    no_memo!();

    #[inline(always)]
    fn ids() -> usize {
        ComponentType::of::<T>().id()
    }

    #[inline(always)]
    fn requirements(id: usize, visit: &mut dyn FnMut(Requirement)) {
        visit(Requirement::With(id));
    }

    #[inline(always)]
    fn columns(id: usize, source: Source<'_>) -> Option<Values<'_, T>> {
        Values::find(id, source)
    }

    #[inline(always)]
    fn present(values: Values<'_, T>, word: usize) -> u64 {
        values.present(word)
    }

    #[inline(always)]
    unsafe fn slice<'s>(values: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        // SAFETY: the caller's contract.
        unsafe { slice::from_raw_parts(values.at(start), len) }
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        Values::starting_at(slice.as_ptr().cast_mut())
    }

    #[inline(always)]
    unsafe fn item<'s>(values: Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the caller's contract.
        unsafe { &*values.at(row) }
    }

    #[inline(always)]
    fn addresses(values: Values<'_, T>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        values.address(row, visit);
    }
}

impl<T: Component> Terms for &mut T {
    const SPARSE: bool = T::SPARSE;
    const SEES_DISABLED: bool = T::DISABLES;

    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        visit(Term::writing::<T>());
        visit(Term::condition::<T>(Use::With));
    }
}

impl<'a, T: Component> QueryData for &'a mut T {
    type Item<'s> = &'s mut T;
    type Slice<'s> = &'s mut [T];
    type ReadOnly = &'a T;
    type Ids = usize;
    type Columns<'s> = (Values<'s, T>, Stamping<'s>);
    no_memo!();

    #[inline(always)]
    fn ids() -> usize {
        const { assert!(!T::MANAGED, "parents, children and names change only through the space") };
        const { assert!(!T::RELATION, "a relation changes by `insert`, so that its targets hear of it") };
        const {
            assert!(
                !T::INDEXED,
                "an indexed component changes by `insert`, so that its index hears of it"
            )
        };
        <&T>::ids()
    }

    #[inline(always)]
    fn requirements(id: usize, visit: &mut dyn FnMut(Requirement)) {
        <&T>::requirements(id, visit);
    }

    #[inline(always)]
    fn columns(id: usize, source: Source<'_>) -> Option<Self::Columns<'_>> {
        let Source { table, now, .. } = source;
        let values = Values::find(id, source)?;
        let stamping = if T::TRACKED {
            let ticks = table.ticks_of(id, T::SPARSE)?;
            let (latest, floor, record) = (Some(ticks.latest()), ticks.floor(), ticks.record());
            Stamping { changed: ticks.changed(0, false), now, latest, floor, record }
        } else {
            Stamping { record: table.untracked_record(id, T::SPARSE), ..Stamping::default() }
        };
        Some((values, stamping))
    }

    #[inline(always)]
    fn present((values, _): Self::Columns<'_>, word: usize) -> u64 {
        values.present(word)
    }

    #[inline(always)]
    fn raise((_, Stamping { latest, floor, record, now, .. }): Self::Columns<'_>, extent: Extent) {
        if T::TRACKED {
            latest.inspect(|latest| raise(latest, now));
            if matches!(extent, Extent::All) {
                floor.inspect(|floor| raise(floor, now));
            }
        }
        match (record, extent) {
            (None, _) => {}
            (Some(record), Extent::Rows(start, len)) => record.touch_rows(start..start + len, now),
            (Some(record), Extent::Any | Extent::All) => record.touch_everywhere(now),
        }
    }

    #[inline(always)]
    unsafe fn stamp(
        (values, Stamping { changed, now, .. }): Self::Columns<'_>,
        start: usize,
        len: usize,
    ) {
        if T::TRACKED {
            // SAFETY: the caller may write these rows, and so their ticks.
            (0..len).for_each(|i| unsafe { values.changed_tick(changed, start + i).write(now) });
        }
    }

    #[inline(always)]
    unsafe fn slice<'s>(
        (values, _): Self::Columns<'s>,
        start: usize,
        len: usize,
    ) -> Self::Slice<'s> {
        // SAFETY: the caller's contract.
        unsafe { slice::from_raw_parts_mut(values.at(start), len) }
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        (Values::starting_at(slice.as_mut_ptr()), Stamping::default())
    }

    #[inline(always)]
    unsafe fn item<'s>((values, _): Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the caller's contract.
        unsafe { &mut *values.at(row) }
    }

    #[inline(always)]
    fn addresses(
        (values, _): Self::Columns<'_>,
        row: usize,
        visit: &mut impl FnMut(*const u8, usize),
    ) {
        values.address(row, visit);
    }
}

impl<T: Component> Terms for Mut<'_, T> {
    const SPARSE: bool = T::SPARSE;
    const SEES_DISABLED: bool = T::DISABLES;

    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        <&mut T>::terms(visit);
    }
}

impl<'a, T: Component> QueryData for Mut<'a, T> {
    type Item<'s> = Mut<'s, T>;
    type Slice<'s> = MutSlice<'s, T>;
    type ReadOnly = &'a T;
    type Ids = usize;
    /// The pointer is the address of row 0's changed tick, unless the type is sparse.
    type Columns<'s> = (Values<'s, T>, *mut u64, Stamp<'s>);
    no_memo!();

    #[inline(always)]
    fn ids() -> usize {
        const { assert!(T::TRACKED, "`Mut` needs a component marked #[component(tracked)]") };
        <&mut T>::ids()
    }

    #[inline(always)]
    fn requirements(id: usize, visit: &mut dyn FnMut(Requirement)) {
        <&T>::requirements(id, visit);
    }

    #[inline(always)]
    fn columns(id: usize, source: Source<'_>) -> Option<Self::Columns<'_>> {
        let Source { table, now, .. } = source;
        let ticks = table.ticks_of(id, T::SPARSE)?;
        Some((
            Values::find(id, source)?,
            ticks.changed(0, false),
            Stamp { latest: ticks.latest(), record: ticks.record(), row: 0, now },
        ))
    }

    #[inline(always)]
    fn present((values, ..): Self::Columns<'_>, word: usize) -> u64 {
        values.present(word)
    }

    #[inline(always)]
    unsafe fn slice<'s>(columns: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        let (values, changed, stamp) = columns;
        let stamp = stamp.offset(start);
        // SAFETY: the caller may write these rows, and so their ticks.
        unsafe {
            let values = slice::from_raw_parts_mut(values.at(start), len);
            MutSlice { values, changed: slice::from_raw_parts_mut(changed.add(start), len), stamp }
        }
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        (Values::starting_at(slice.values.as_mut_ptr()), slice.changed.as_mut_ptr(), slice.stamp)
    }

    #[inline(always)]
    unsafe fn item<'s>((values, changed, stamp): Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the caller may write this row, and so its tick.
        unsafe {
            let changed = values.changed_tick(changed, row);
            Mut { value: &mut *values.at(row), changed: &mut *changed, stamp: stamp.offset(row) }
        }
    }

    #[inline(always)]
    fn addresses(
        (values, ..): Self::Columns<'_>,
        row: usize,
        visit: &mut impl FnMut(*const u8, usize),
    ) {
        values.address(row, visit);
    }
}
