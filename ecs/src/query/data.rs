//! What a query fetches from each row.
//!
//! Data goes from a table to `Columns` (raw pointers), to a `Slice` of some rows, and back to
//! pointers to give each `Item`. The detour through slices tells the optimiser what does not alias.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use super::access::{Term, Terms, Use};
use super::simd::{Simd, Spread};
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::storage::{Slots, Table};
use crate::util::tuples::for_each_tuple;

/// A table, with what is needed to fetch from it.
#[derive(Clone, Copy)]
pub struct Source<'s> {
    pub(super) slots: &'s Slots,
    pub(super) table: &'s Table,
    pub(super) now: u64,
}

/// What a [`Query`](crate::Query) can fetch.
///
/// | Data | Item | Slice |
/// |---|---|---|
/// | `&T` | `&T` | `&[T]` |
/// | `&mut T` | `&mut T`; if tracked, it counts as changed | `&mut [T]` |
/// | [`Mut<T>`](crate::Mut) | counts as changed only when written | [`MutSlice`](crate::MutSlice) |
/// | [`Entity`] | its handle | [`Entities`] |
/// | `Option<D>` | `None` where `D` does not match | an `Option` of `D`'s |
/// | a tuple of up to twelve | a tuple of items | a tuple of slices |
#[diagnostic::on_unimplemented(
    note = "a query fetches `&T`, `&mut T`, `Entity`, options and tuples"
)]
pub trait QueryData: Terms {
    /// What one row gives.
    type Item<'s>;
    /// What consecutive rows of one table give.
    type Slice<'s>;
    /// The same data with every write made a read.
    type ReadOnly: ReadOnlyData<Ids = Self::Ids>;

    #[doc(hidden)]
    type Ids: Copy + Send + Sync;
    #[doc(hidden)]
    type Columns<'s>: Copy;

    #[doc(hidden)]
    fn ids() -> Self::Ids;

    #[doc(hidden)]
    fn columns(ids: Self::Ids, source: Source<'_>) -> Option<Self::Columns<'_>>;

    /// Records a change to whatever is fetched as `&mut` and tracked.
    ///
    /// # Safety
    /// As for `slice`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn stamp(_: Self::Ids, _: Source<'_>, _rows: Range<usize>) {}

    /// # Safety
    /// The rows exist, and for `'s` the caller has the access to them that `terms` lists.
    #[doc(hidden)]
    unsafe fn slice<'s>(columns: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s>;

    /// Columns whose row 0 is the slice's first.
    #[doc(hidden)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s>;

    /// # Safety
    /// As for `slice`.
    #[doc(hidden)]
    unsafe fn item<'s>(columns: Self::Columns<'s>, row: usize) -> Self::Item<'s>;

    /// Lists the address and the size of each of a row's values.
    #[doc(hidden)]
    fn addresses(columns: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize));

    /// Calls `body(slice, f)`, compiled for the processor at hand.
    #[doc(hidden)]
    #[inline(always)]
    fn dispatch<'s, F>(
        slice: Self::Slice<'s>,
        simd: Simd,
        f: &mut F,
        body: impl Fn(Self::Slice<'s>, &mut F),
    ) {
        (slice,).spread(
            simd,
            f,
            #[inline(always)]
            move |(slice,), f| body(slice, f),
        );
    }
}

/// [`QueryData`] that writes nothing.
pub trait ReadOnlyData: QueryData + Reads {}

impl<D: QueryData + Reads> ReadOnlyData for D {}

/// Cannot be named from outside, or a user could vouch for `&mut TheirType`.
pub trait Reads {}

impl<T: Component> Reads for &T {}

impl<T: Component> Terms for &T {
    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        visit(Term::of::<T>(Use::Read));
        visit(Term::of::<T>(Use::With));
    }
}

impl<T: Component> QueryData for &T {
    type Item<'s> = &'s T;
    type Slice<'s> = &'s [T];
    type ReadOnly = Self;
    type Ids = usize;
    type Columns<'s> = *const T;

    #[inline(always)]
    fn ids() -> usize {
        ComponentType::of::<T>().id()
    }

    #[inline(always)]
    fn columns(id: usize, source: Source<'_>) -> Option<*const T> {
        source.table.values(id).map(|values| values.cast_const().cast())
    }

    #[inline(always)]
    unsafe fn slice<'s>(column: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        // SAFETY: the caller's contract.
        unsafe { slice::from_raw_parts(column.add(start), len) }
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        slice.as_ptr()
    }

    #[inline(always)]
    unsafe fn item<'s>(column: Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the caller's contract.
        unsafe { &*column.add(row) }
    }

    #[inline(always)]
    fn addresses(column: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        visit(column.wrapping_add(row).cast(), size_of::<T>());
    }
}

impl<T: Component> Terms for &mut T {
    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        visit(Term::of::<T>(Use::Write));
        visit(Term::of::<T>(Use::With));
    }
}

impl<'a, T: Component> QueryData for &'a mut T {
    type Item<'s> = &'s mut T;
    type Slice<'s> = &'s mut [T];
    type ReadOnly = &'a T;
    type Ids = usize;
    type Columns<'s> = *mut T;

    #[inline(always)]
    fn ids() -> usize {
        const { assert!(!T::MANAGED, "parents, children and names change only through the space") };
        <&T>::ids()
    }

    #[inline(always)]
    fn columns(id: usize, source: Source<'_>) -> Option<*mut T> {
        source.table.values(id).map(<*mut u8>::cast)
    }

    #[inline(always)]
    unsafe fn stamp(id: usize, source: Source<'_>, rows: Range<usize>) {
        if T::TRACKED
            && let Some(track) = source.table.track(id)
        {
            // SAFETY: the caller may write these rows, and so their ticks.
            unsafe { source.table.stamp(track, rows, source.now) };
        }
    }

    #[inline(always)]
    unsafe fn slice<'s>(column: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        // SAFETY: the caller's contract.
        unsafe { slice::from_raw_parts_mut(column.add(start), len) }
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        slice.as_mut_ptr()
    }

    #[inline(always)]
    unsafe fn item<'s>(column: Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the caller's contract.
        unsafe { &mut *column.add(row) }
    }

    #[inline(always)]
    fn addresses(column: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        visit(column.wrapping_add(row).cast(), size_of::<T>());
    }
}

/// The handles of consecutive rows of a table.
#[derive(Clone, Copy)]
pub struct Entities<'s> {
    pub(crate) slots: &'s Slots,
    pub(crate) indices: &'s [u32],
}

impl<'s> Entities<'s> {
    /// How many there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// The handle of one row.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Entity> {
        self.indices.get(row).map(|&index| self.slots.entity(index))
    }

    /// The handles in row order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Entity> + use<'s> {
        let slots = self.slots;
        self.indices.iter().map(|&index| slots.entity(index))
    }

    /// Each row's [`Entity::index`], which unlike a whole handle needs no lookup.
    #[inline]
    pub fn indices(&self) -> &'s [u32] {
        self.indices
    }
}

impl std::fmt::Debug for Entities<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Reads for Entity {}

impl Terms for Entity {
    #[inline(always)]
    fn terms(_: &mut impl FnMut(Term)) {}
}

impl QueryData for Entity {
    type Item<'s> = Entity;
    type Slice<'s> = Entities<'s>;
    type ReadOnly = Self;
    type Ids = ();
    type Columns<'s> = Entities<'s>;

    #[inline(always)]
    fn ids() {}

    #[inline(always)]
    fn columns((): (), source: Source<'_>) -> Option<Entities<'_>> {
        Some(Entities { slots: source.slots, indices: source.table.indices() })
    }

    #[inline(always)]
    unsafe fn slice<'s>(all: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        Entities { indices: &all.indices[start..start + len], ..all }
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        slice
    }

    #[inline(always)]
    unsafe fn item<'s>(all: Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the row exists.
        all.slots.entity(unsafe { *all.indices.get_unchecked(row) })
    }

    #[inline(always)]
    fn addresses(all: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        visit(all.indices.as_ptr().wrapping_add(row).cast(), size_of::<u32>());
    }
}

impl<D: Reads> Reads for Option<D> {}

impl<D: Terms> Terms for Option<D> {
    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        D::terms(&mut |term| {
            if term.touches() {
                visit(term);
            }
        });
    }
}

impl<D: QueryData> QueryData for Option<D> {
    type Item<'s> = Option<D::Item<'s>>;
    type Slice<'s> = Option<D::Slice<'s>>;
    type ReadOnly = Option<D::ReadOnly>;
    type Ids = D::Ids;
    type Columns<'s> = Option<D::Columns<'s>>;

    #[inline(always)]
    fn ids() -> D::Ids {
        D::ids()
    }

    #[inline(always)]
    fn columns(ids: D::Ids, source: Source<'_>) -> Option<Self::Columns<'_>> {
        Some(D::columns(ids, source))
    }

    #[inline(always)]
    unsafe fn stamp(ids: D::Ids, source: Source<'_>, rows: Range<usize>) {
        if D::columns(ids, source).is_some() {
            // SAFETY: the caller's contract.
            unsafe { D::stamp(ids, source, rows) };
        }
    }

    #[inline(always)]
    unsafe fn slice<'s>(columns: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        // SAFETY: the caller's contract.
        columns.map(|columns| unsafe { D::slice(columns, start, len) })
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        slice.map(D::unslice)
    }

    #[inline(always)]
    unsafe fn item<'s>(columns: Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the caller's contract.
        columns.map(|columns| unsafe { D::item(columns, row) })
    }

    #[inline(always)]
    fn addresses(columns: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        columns.into_iter().for_each(|columns| D::addresses(columns, row, visit));
    }
}

macro_rules! tuple_data {
    ($($T:ident $t:ident),*) => {
        impl<$($T: Reads),*> Reads for ($($T,)*) {}

        impl<$($T: Terms),*> Terms for ($($T,)*) {
            #[inline(always)]
            fn terms(visit: &mut impl FnMut(Term)) {
                $($T::terms(visit);)*
            }
        }

        impl<$($T: QueryData),*> QueryData for ($($T,)*) {
            type Item<'s> = ($($T::Item<'s>,)*);
            type Slice<'s> = ($($T::Slice<'s>,)*);
            type ReadOnly = ($($T::ReadOnly,)*);
            type Ids = ($($T::Ids,)*);
            type Columns<'s> = ($($T::Columns<'s>,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                ($($T::ids(),)*)
            }

            #[inline(always)]
            fn columns(($($t,)*): Self::Ids, source: Source<'_>) -> Option<Self::Columns<'_>> {
                Some(($($T::columns($t, source)?,)*))
            }

            #[inline(always)]
            unsafe fn stamp(($($t,)*): Self::Ids, source: Source<'_>, rows: Range<usize>) {
                // SAFETY: the caller's contract covers each part.
                unsafe { $($T::stamp($t, source, rows.clone());)* }
            }

            #[inline(always)]
            unsafe fn slice<'s>(($($t,)*): Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
                // SAFETY: the caller's contract covers each part.
                unsafe { ($($T::slice($t, start, len),)*) }
            }

            #[inline(always)]
            fn unslice<'s>(($($t,)*): Self::Slice<'s>) -> Self::Columns<'s> {
                ($($T::unslice($t),)*)
            }

            #[inline(always)]
            unsafe fn item<'s>(($($t,)*): Self::Columns<'s>, row: usize) -> Self::Item<'s> {
                // SAFETY: the caller's contract covers each part.
                unsafe { ($($T::item($t, row),)*) }
            }

            #[inline(always)]
            fn addresses(($($t,)*): Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
                $($T::addresses($t, row, visit);)*
            }

            #[inline(always)]
            fn dispatch<'s, F>(slice: Self::Slice<'s>, simd: Simd, f: &mut F, body: impl Fn(Self::Slice<'s>, &mut F)) {
                slice.spread(simd, f, body);
            }
        }
    };
}

for_each_tuple!(tuple_data);
