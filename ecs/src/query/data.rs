//! What a query fetches from each row.
//!
//! Data goes from a table to `Columns` (raw pointers), to a `Slice` of some rows, and back to pointers to give each
//! `Item`. The detour through slices tells the optimiser what does not alias. Sparse components are not contiguous, so
//! data with any of them goes straight to items.
//!
//! This file has the traits. `component` implements them for references to components, `entities` for handles, and
//! `compound` for options and tuples.
//!
//! To *stamp* a row is to set its changed tick to the current tick. A *join* is data that is fetched from another
//! entity, its *target*, and a *memo* is a join's cache. A *word* is 64 consecutive rows, as the bits of a `u64`.
#![allow(unsafe_code)]

mod component;
mod compound;
mod entities;

pub(super) use self::component::Values;
pub use self::entities::Entities;
use super::access::Terms;
use super::changes::{Mut, Ref};
use super::cursor::Scope;
use super::filter::{Added, Changed, Or, With, Without};
use super::optional::{AnyOf, Has};
use super::simd::{Simd, Spread};
use crate::component::Component;
use crate::entity::Entity;
use crate::storage::{Listing, Requirement, Since, Slots, Table};
use crate::util::bits::WORD;

/// A table, with what is needed to fetch from it.
#[derive(Clone, Copy)]
pub struct Source<'s> {
    pub(super) slots: &'s Slots,
    pub(super) table: &'s Table,
    /// The addresses of the table's columns, as a large space lists them in its directory to speed up lookups by
    /// handle.
    pub(super) listing: Option<Listing<'s>>,
    pub(super) since: Since<'s>,
    pub(super) now: u64,
}

/// Which rows of a table a query is about to write.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "only derived code names it")]
pub enum Extent {
    /// The first row and the number of rows. Their ticks are stamped next.
    Rows(usize, usize),
    /// Whichever rows an iterator reaches. It stamps each row's tick as it reaches the row.
    Any,
    /// Every row. The column is stamped as a whole, and not row by row. No part of the data is sparse.
    All,
}

/// What a [`Query`](crate::Query) can fetch.
///
/// | Data | Item | Slice |
/// |---|---|---|
/// | `&T` | `&T` | `&[T]` |
/// | `&mut T` | `&mut T`; if tracked, it counts as changed | `&mut [T]` |
/// | [`Mut<T>`](crate::Mut) | counts as changed only when written | [`MutSlice`](crate::MutSlice) |
/// | [`Ref<T>`](crate::Ref) | reads, and tells whether it has changed | none |
/// | [`Has<T>`](crate::Has) | `bool` | `bool` |
/// | [`AnyOf<(A, B)>`](crate::AnyOf) | `(Option<A>, Option<B>)`, not both `None` | the same of slices |
/// | [`Via<R, D>`](crate::Via), [`Up<R, D>`](crate::Up) | `D`'s, from another entity | none |
/// | [`Entity`] | its handle | [`Entities`] |
/// | `Option<D>` | `None` where `D` does not match | an `Option` of `D`'s |
/// | a tuple of up to twelve | a tuple of items | a tuple of slices |
/// | a struct of these that derives this trait | the struct | a tuple of slices |
///
/// If such a struct writes, then `iter` and `get`, which only read, give a tuple of its fields. A field whose
/// item is of another type says what it fetches: `#[query(Has<Wet>)] is_wet: bool`.
///
/// ```
/// # use spaces_ecs::{QueryData, prelude::*};
/// # #[derive(Component)]
/// # struct Position(f32);
/// # #[derive(Component)]
/// # struct Velocity(f32);
/// #[derive(QueryData)]
/// struct Mover<'a> {
///     position: &'a mut Position,
///     velocity: &'a Velocity,
/// }
///
/// let mut sky = Space::new("sky");
/// let bird = sky.spawn((Position(0.0), Velocity(2.0)));
/// sky.query::<Mover>().for_each(|mover| mover.position.0 += mover.velocity.0);
/// assert_eq!(sky.get::<Position>(bird).unwrap().0, 2.0);
/// ```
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
    /// The state that the data's joins keep while they go through one table.
    #[doc(hidden)]
    type Memo<'s>;

    #[doc(hidden)]
    fn ids() -> Self::Ids;

    /// Lists what a table must have.
    #[doc(hidden)]
    #[inline(always)]
    fn requirements(_: Self::Ids, _visit: &mut dyn FnMut(Requirement)) {}

    /// `None` if no row of the table has the data.
    #[doc(hidden)]
    fn columns(ids: Self::Ids, source: Source<'_>) -> Option<Self::Columns<'_>>;

    /// A bit for each of the rows from `64 × word` on, set unless it lacks a sparse part.
    #[doc(hidden)]
    #[inline(always)]
    fn present(_: Self::Columns<'_>, _word: usize) -> u64 {
        u64::MAX
    }

    #[doc(hidden)]
    fn memo(ids: Self::Ids, scope: Scope<'_>) -> Self::Memo<'_>;

    /// `rows` has a bit for each of the rows from `64 × word` on. This may clear the bits of rows that the data's joins
    /// are sure not to match. Returns the next word in which the joins may match a row. Words come in ascending order,
    /// and the loop has `rows_left` rows to go.
    #[doc(hidden)]
    #[inline(always)]
    fn narrow<'s>(
        _: Self::Columns<'s>,
        _: &mut Self::Memo<'s>,
        word: usize,
        _rows: &mut u64,
        _rows_left: usize,
    ) -> usize {
        word + 1
    }

    /// The columns with the targets of one row's joins filled in, or `None` if it has no such targets. The row is
    /// `present`. If the data has joins, `item` must be given the columns that this returns.
    #[doc(hidden)]
    #[inline(always)]
    fn follow<'s>(
        columns: Self::Columns<'s>,
        _: &mut Self::Memo<'s>,
        _row: usize,
    ) -> Option<Self::Columns<'s>> {
        Some(columns)
    }

    /// A shortcut for `follow` that uses only what the memo has cached, and so calls no function. `None` means that
    /// `follow` must decide.
    #[doc(hidden)]
    #[inline(always)]
    fn follow_cached<'s>(
        columns: Self::Columns<'s>,
        _: &Self::Memo<'s>,
        _row: usize,
    ) -> Option<Self::Columns<'s>> {
        (!Self::JOINS).then_some(columns)
    }

    /// Records a change to each column that is fetched as `&mut`. The ticks of single rows are left to `stamp`.
    #[doc(hidden)]
    #[inline(always)]
    fn raise(_: Self::Columns<'_>, _extent: Extent) {}

    /// Records a change to whatever is fetched as `&mut` and tracked, in `len` rows.
    ///
    /// # Safety
    /// As for `item`, for each row. The columns are not from `unslice`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn stamp(_: Self::Columns<'_>, _start: usize, _len: usize) {}

    /// # Safety
    /// As for `item`, for each row, and no part is sparse.
    #[doc(hidden)]
    unsafe fn slice<'s>(columns: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s>;

    /// Columns whose row 0 is the slice's first.
    #[doc(hidden)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s>;

    /// # Safety
    /// The row exists and is `present`, and for `'s` the caller has the access to it that `terms` lists.
    #[doc(hidden)]
    unsafe fn item<'s>(columns: Self::Columns<'s>, row: usize) -> Self::Item<'s>;

    /// Lists the address and the size of each of a row's values that is not sparse.
    #[doc(hidden)]
    fn addresses(columns: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize));

    /// Calls `body(slice, f)`, in a copy that is compiled for AVX2 if `simd` and the processor allow it.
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

/// The `Memo` of data or a filter that has no joins.
macro_rules! no_memo {
    () => {
        type Memo<'s> = ();

        #[inline(always)]
        fn memo(_: Self::Ids, _: Scope<'_>) {}
    };
}

pub(super) use no_memo;

/// [`QueryData`] that writes nothing.
pub trait ReadOnlyData: QueryData + Reads {}

impl<D: QueryData + Reads> ReadOnlyData for D {}

/// Data that writes nothing.
///
/// # Safety
/// None of its terms is a write, and its items give no way to write.
pub unsafe trait Reads {}

/// Keeps safe code from implementing the traits of queries, which derived code must be able to name.
///
/// # Safety
/// The type's `Terms` list all the data that it accesses, and it matches no entity that those terms rule out.
pub unsafe trait Vouched {}

macro_rules! vouch {
    ($Trait:ident: $([$($generics:tt)*] $Type:ty),*) => {$(
        // SAFETY: each of these is implemented in this folder, in keeping with the trait's contract.
        unsafe impl<$($generics)*> $Trait for $Type {}
    )*};
}

vouch!(Reads: [T: Component] &T, [] Entity, [D: Reads] Option<D>);
vouch!(Reads: [T] Has<T>, [T] Ref<'_, T>, [D: Reads] AnyOf<D>);
vouch!(Vouched: [T: Component] &T, [T: Component] &mut T, [T] Mut<'_, T>, [] Entity, [D] Option<D>, [] ());
vouch!(Vouched: [T] Has<T>, [T] Ref<'_, T>, [D] AnyOf<D>);
vouch!(Vouched: [T] With<T>, [T] Without<T>, [T] Added<T>, [T] Changed<T>, [F] Or<F>);

/// Whether a row has the sparse parts of `D`.
#[inline(always)]
pub(super) fn has<D: QueryData>(columns: D::Columns<'_>, row: usize) -> bool {
    !D::SPARSE || D::present(columns, row / WORD) >> (row % WORD) & 1 != 0
}
