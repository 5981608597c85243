//! What a query fetches from each row.
//!
//! Data goes from a table to `Columns` (raw pointers), to a `Slice` of some rows, and back to pointers to give each
//! `Item`. The detour through slices tells the optimiser what does not alias. Sparse components are not contiguous, so
//! data with any of them goes straight to items.
#![allow(unsafe_code)]

use std::slice;
use std::sync::atomic::AtomicU64;

use super::access::{Term, Terms, Use};
use super::changes::{Mut, MutSlice, Ref, Stamp};
use super::cursor::Scope;
use super::filter::{Added, Changed, Or, With, Without};
use super::optional::{AnyOf, Has};
use super::simd::{Simd, Spread};
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::storage::{Record, Requirement, Since, Slots, SparseColumn, Table, raise};
use crate::util::bits::WORD;
use crate::util::tuples::for_each_tuple;

/// A table, with what is needed to fetch from it.
#[derive(Clone, Copy)]
pub struct Source<'s> {
    pub(super) slots: &'s Slots,
    pub(super) table: &'s Table,
    pub(super) since: Since<'s>,
    pub(super) now: u64,
}

/// Where the values of `T` are in one table. Which of the two fields is used follows from `T`.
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
    fn find(id: usize, table: &'s Table) -> Option<Self> {
        Some(match T::SPARSE {
            true => Self { first: std::ptr::null_mut(), sparse: Some(table.sparse_column(id)?) },
            false => Self::starting_at(table.values(id)?.cast()),
        })
    }

    #[inline(always)]
    fn starting_at(first: *mut T) -> Self {
        Self { first, sparse: None }
    }

    #[inline(always)]
    fn present(self, word: usize) -> u64 {
        self.sparse.filter(|_| T::SPARSE).map_or(u64::MAX, |column| column.present(word))
    }

    /// # Safety
    /// The row exists, and has a value.
    #[inline(always)]
    unsafe fn at(self, row: usize) -> *mut T {
        // SAFETY: the caller's contract. Telling the optimiser that the pointer is not null saves an iterator from
        // testing its `Option` in each iteration.
        unsafe {
            let value = match self.sparse.filter(|_| T::SPARSE) {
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
        match self.sparse.filter(|_| T::SPARSE) {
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

/// What it takes to record writes to a column.
#[derive(Clone, Copy, Default)]
pub struct Stamping<'s> {
    /// The first changed tick, unless the type is sparse.
    changed: *mut u64,
    now: u64,
    /// The latest tick of a tracked column.
    latest: Option<&'s AtomicU64>,
    /// The tick of the last write to the whole column, if that is tracked and not sparse.
    floor: Option<&'s AtomicU64>,
    record: Option<&'s Record>,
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
    /// `present`. Data with joins makes an item only from the result of this.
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
/// Its `Terms` list all that it touches, and it matches no entity that they rule out.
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
        Values::find(id, source.table)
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
    fn columns(id: usize, Source { table, now, .. }: Source<'_>) -> Option<Self::Columns<'_>> {
        let values = Values::find(id, table)?;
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
    /// With the first changed tick, unless the type is sparse.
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
    fn columns(id: usize, Source { table, now, .. }: Source<'_>) -> Option<Self::Columns<'_>> {
        let ticks = table.ticks_of(id, T::SPARSE)?;
        Some((
            Values::find(id, table)?,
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

impl Terms for Entity {
    const SPARSE: bool = false;
    const SEES_DISABLED: bool = false;

    #[inline(always)]
    fn terms(_: &mut impl FnMut(Term)) {}
}

impl QueryData for Entity {
    type Item<'s> = Entity;
    type Slice<'s> = Entities<'s>;
    type ReadOnly = Self;
    type Ids = ();
    type Columns<'s> = Entities<'s>;
    no_memo!();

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

impl<D: Terms> Terms for Option<D> {
    const SPARSE: bool = D::SPARSE;
    const SEES_DISABLED: bool = D::SEES_DISABLED;
    const JOINS: bool = D::JOINS;
    const WATCHES: bool = D::WATCHES;

    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        D::terms(&mut |term| {
            if term.touches() || !term.is_own() {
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
    type Memo<'s> = D::Memo<'s>;

    #[inline(always)]
    fn ids() -> D::Ids {
        D::ids()
    }

    #[inline(always)]
    fn columns(ids: D::Ids, source: Source<'_>) -> Option<Self::Columns<'_>> {
        Some(D::columns(ids, source))
    }

    #[inline(always)]
    fn memo(ids: D::Ids, scope: Scope<'_>) -> D::Memo<'_> {
        D::memo(ids, scope)
    }

    #[inline(always)]
    fn follow<'s>(
        columns: Self::Columns<'s>,
        memo: &mut Self::Memo<'s>,
        row: usize,
    ) -> Option<Self::Columns<'s>> {
        match columns {
            Some(columns) if has::<D>(columns, row) => Some(D::follow(columns, memo, row)),
            _ => Some(None),
        }
    }

    #[inline(always)]
    fn follow_cached<'s>(
        columns: Self::Columns<'s>,
        memo: &Self::Memo<'s>,
        row: usize,
    ) -> Option<Self::Columns<'s>> {
        match columns {
            Some(columns) if has::<D>(columns, row) => {
                D::follow_cached(columns, memo, row).map(Some)
            }
            _ => Some(None),
        }
    }

    #[inline(always)]
    fn raise(columns: Self::Columns<'_>, extent: Extent) {
        columns.into_iter().for_each(|columns| D::raise(columns, extent));
    }

    #[inline(always)]
    unsafe fn stamp(columns: Self::Columns<'_>, start: usize, len: usize) {
        let Some(columns) = columns else { return };
        // SAFETY: the caller's contract, for the rows that have the data.
        unsafe {
            if D::SPARSE {
                (start..start + len)
                    .filter(|&row| has::<D>(columns, row))
                    .for_each(|row| D::stamp(columns, row, 1));
            } else {
                D::stamp(columns, start, len);
            }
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
        // SAFETY: the caller's contract, and the row has the data.
        columns
            .filter(|&columns| has::<D>(columns, row))
            .map(|columns| unsafe { D::item(columns, row) })
    }

    #[inline(always)]
    fn addresses(columns: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        columns.into_iter().for_each(|columns| D::addresses(columns, row, visit));
    }
}

/// Whether a row has the sparse parts of `D`.
#[inline(always)]
pub(super) fn has<D: QueryData>(columns: D::Columns<'_>, row: usize) -> bool {
    !D::SPARSE || D::present(columns, row / WORD) >> (row % WORD) & 1 != 0
}

macro_rules! tuple_data {
    ($($T:ident $t:ident),*) => {
        vouch!(Reads: [$($T: Reads),*] ($($T,)*));
        vouch!(Vouched: [$($T),*] ($($T,)*));

        impl<$($T: Terms),*> Terms for ($($T,)*) {
            const SPARSE: bool = $($T::SPARSE)||*;
            const SEES_DISABLED: bool = $($T::SEES_DISABLED)||*;
            const JOINS: bool = $($T::JOINS)||*;
            const WATCHES: bool = $($T::WATCHES)||*;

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
            type Memo<'s> = ($($T::Memo<'s>,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                ($($T::ids(),)*)
            }

            #[inline(always)]
            fn columns(($($t,)*): Self::Ids, source: Source<'_>) -> Option<Self::Columns<'_>> {
                Some(($($T::columns($t, source)?,)*))
            }

            #[inline(always)]
            fn requirements(($($t,)*): Self::Ids, visit: &mut dyn FnMut(Requirement)) {
                $($T::requirements($t, visit);)*
            }

            #[inline(always)]
            fn present(($($t,)*): Self::Columns<'_>, word: usize) -> u64 {
                $($T::present($t, word))&*
            }

            #[inline(always)]
            fn memo(($($t,)*): Self::Ids, scope: Scope<'_>) -> Self::Memo<'_> {
                ($($T::memo($t, scope),)*)
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn narrow<'s>(
                ($($t,)*): Self::Columns<'s>, ($($T,)*): &mut Self::Memo<'s>, word: usize, rows: &mut u64, rows_left: usize,
            ) -> usize {
                0 $(.max($T::narrow($t, $T, word, rows, rows_left)))*
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn follow<'s>(($($t,)*): Self::Columns<'s>, ($($T,)*): &mut Self::Memo<'s>, row: usize) -> Option<Self::Columns<'s>> {
                Some(($($T::follow($t, $T, row)?,)*))
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn follow_cached<'s>(($($t,)*): Self::Columns<'s>, ($($T,)*): &Self::Memo<'s>, row: usize) -> Option<Self::Columns<'s>> {
                Some(($($T::follow_cached($t, $T, row)?,)*))
            }

            #[inline(always)]
            fn raise(($($t,)*): Self::Columns<'_>, extent: Extent) {
                $($T::raise($t, extent);)*
            }

            #[inline(always)]
            unsafe fn stamp(($($t,)*): Self::Columns<'_>, start: usize, len: usize) {
                // SAFETY: the caller's contract covers each part.
                unsafe { $($T::stamp($t, start, len);)* }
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
