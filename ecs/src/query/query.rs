//! The query itself, and the loop over its tables.
//!
//! A `Query` stands for the access that its terms list, for its lifetime. Methods that hand out
//! writable items take `&mut self` and give each row at most once.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use super::changes::Tick;
use super::data::{QueryData, Source};
use super::filter::QueryFilter;
use super::simd::Simd;
use crate::storage::{Storage, Table};

/// Rows that take less than this are done on the spot: calling the vectorised loop would cost more.
const FEW_BYTES: usize = 128;

/// Where and when a query runs.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'s> {
    pub storage: &'s Storage,
    /// Filters pass what was stamped later than this.
    pub since: u64,
    /// What writes are stamped with.
    pub now: u64,
    /// Whether other threads may be idle, so that splitting the work can pay.
    pub split: bool,
}

/// The entities of a space that have the data `D` and pass the filter `F`.
///
/// Take one as a system's parameter, or get one from [`Space::query`](crate::Space::query). Rows
/// come table by table, in an order that follows from what was done to the space and nothing else.
/// [`for_each`](Self::for_each) is the fastest way through them.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Health(f32);
/// #[derive(Component)]
/// struct Armour(f32);
/// #[derive(Component)]
/// struct Ghost;
///
/// fn burn(mut victims: Query<(&mut Health, Option<&Armour>), Without<Ghost>>) {
///     victims.for_each(|(health, armour)| health.0 -= 5.0 - armour.map_or(0.0, |a| a.0));
/// }
/// # let mut space = Space::new("pit");
/// # let knight = space.spawn((Health(10.0), Armour(3.0)));
/// # Schedule::new().with(burn).run([&mut space], 0.0)?;
/// # assert_eq!(space.get::<Health>(knight)?.0, 8.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Query<'s, D: QueryData, F: QueryFilter = ()> {
    pub(super) scope: Scope<'s>,
    pub(super) data: D::Ids,
    filter: F::Ids,
    kind: PhantomData<fn() -> (D, F)>,
}

/// A table that a query matches.
pub(super) struct Match<'a, D: QueryData, F: QueryFilter> {
    pub source: Source<'a>,
    pub columns: D::Columns<'a>,
    pub filter: F::Rows,
}

impl<'s, D: QueryData, F: QueryFilter> Query<'s, D, F> {
    /// # Safety
    /// For `'s`, nobody else writes what `D` and `F` read, or touches what `D` writes, in the tables
    /// that match. `D` does not fetch again what it writes.
    #[inline(always)]
    pub(crate) unsafe fn new(scope: Scope<'s>) -> Self {
        Self { scope, data: D::ids(), filter: F::ids(), kind: PhantomData }
    }

    /// Makes [`Added`](crate::Added) and [`Changed`](crate::Changed) pass only what happened after
    /// `tick`. Outside a system they otherwise pass everything that has the component.
    #[must_use]
    pub fn since(mut self, tick: Tick) -> Self {
        self.scope.since = tick.0;
        self
    }

    /// The same access for a shorter time.
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Query<'_, D, F> {
        Query { scope: self.scope, data: self.data, filter: self.filter, kind: PhantomData }
    }

    #[inline(always)]
    pub(super) fn read_only(&self) -> Query<'_, D::ReadOnly, F> {
        Query { scope: self.scope, data: self.data, filter: self.filter, kind: PhantomData }
    }

    #[inline(always)]
    pub(super) fn matched(&self, table: &'s Table) -> Option<Match<'s, D, F>> {
        let source = Source { slots: &self.scope.storage.slots, table, now: self.scope.now };
        // The data first: a filter may look at ticks only in tables that the query has claimed.
        let columns = D::columns(self.data, source)?;
        Some(Match { source, columns, filter: F::rows(self.filter, table, self.scope.since)? })
    }

    /// Calls `f` for each row, in a loop that uses AVX2 where the processor has it.
    #[inline]
    pub fn for_each<'a>(&'a mut self, mut f: impl FnMut(D::Item<'a>)) {
        let (query, simd) = (self.reborrow(), Simd::detect());
        for table in &query.scope.storage.tables {
            if let Some(found) = query.matched(table) {
                // SAFETY: the query is borrowed exclusively, and each table comes once.
                unsafe { query.items(&found, 0..table.len(), simd, &mut f) };
            }
        }
    }

    /// Calls `f` with slices of the columns: once for each table that has rows or, under a change
    /// filter, for each run of rows that pass.
    ///
    /// `f` gets AVX2 only if it is inlined. Where it has a loop of its own, write it as
    /// `#[inline(always)] |…| …`.
    #[inline]
    pub fn for_each_slice<'a>(&'a mut self, mut f: impl FnMut(D::Slice<'a>)) {
        let (query, simd) = (self.reborrow(), Simd::detect());
        for table in &query.scope.storage.tables {
            if let Some(found) = query.matched(table) {
                let visit = |slice, _| {
                    D::dispatch(
                        slice,
                        simd,
                        &mut f,
                        #[inline(always)]
                        |slice, f| f(slice),
                    )
                };
                // SAFETY: the query is borrowed exclusively, and each table comes once.
                unsafe { query.slices(&found, 0..table.len(), visit) };
            }
        }
    }

    /// How many entities match.
    pub fn count(&self) -> usize {
        let mut count = 0;
        for found in self.scope.storage.tables.iter().filter_map(|table| self.matched(table)) {
            // SAFETY: the rows exist, and `&self` rules out a live writable item.
            unsafe {
                runs::<F>(found.filter, 0..found.source.table.len(), |run| count += run.len())
            };
        }
        count
    }

    /// Calls `visit` with the slice and the length of each run of `rows` that passes the filter.
    ///
    /// # Safety
    /// The rows exist, and this query hands them out nowhere else for `'s`.
    #[inline(always)]
    unsafe fn slices(
        &self,
        found: &Match<'s, D, F>,
        rows: Range<usize>,
        mut visit: impl FnMut(D::Slice<'s>, usize),
    ) {
        // SAFETY: the caller's contract. Runs do not overlap, and the filter reads a row's ticks
        // only before the row is handed out.
        unsafe {
            runs::<F>(
                found.filter,
                rows,
                #[inline(always)]
                |run| {
                    D::stamp(self.data, found.source, run.clone());
                    visit(D::slice(found.columns, run.start, run.len()), run.len());
                },
            );
        }
    }

    /// Calls `f` with the item of each of `rows` that passes the filter.
    ///
    /// # Safety
    /// As for [`Self::slices`].
    #[inline(always)]
    pub(super) unsafe fn items(
        &self,
        found: &Match<'s, D, F>,
        rows: Range<usize>,
        simd: Simd,
        f: &mut impl FnMut(D::Item<'s>),
    ) {
        // SAFETY: the caller's contract, and each row of a slice is taken once.
        unsafe {
            self.slices(
                found,
                rows,
                #[inline(always)]
                |slice, len| {
                    let mut row_bytes = 0;
                    D::addresses(found.columns, 0, &mut |_, size| row_bytes += size);
                    if len < FEW_BYTES / row_bytes.max(4) {
                        let columns = D::unslice(slice);
                        // The optimiser takes eight rows at a time, and would take up to seven singly.
                        let (eights, fours) = (len & !7, len & !3);
                        for row in 0..eights {
                            f(D::item(columns, row));
                        }
                        if len & 4 != 0 {
                            for row in 0..4 {
                                f(D::item(columns, eights + row));
                            }
                        }
                        for row in 0..len & 3 {
                            f(D::item(columns, fours + row));
                        }
                        return;
                    }
                    D::dispatch(
                        slice,
                        simd,
                        f,
                        #[inline(always)]
                        move |slice, f| {
                            let columns = D::unslice(slice);
                            for row in 0..len {
                                f(D::item(columns, row));
                            }
                        },
                    );
                },
            );
        }
    }
}

impl<D: QueryData, F: QueryFilter> std::fmt::Debug for Query<'_, D, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct(std::any::type_name::<Self>()).field("count", &self.count()).finish()
    }
}

/// Calls `visit` with each longest run of `rows` that passes a filter.
///
/// # Safety
/// As for [`QueryFilter::passes`], for each row until it has been visited.
#[inline(always)]
unsafe fn runs<F: QueryFilter>(
    filter: F::Rows,
    rows: Range<usize>,
    mut visit: impl FnMut(Range<usize>),
) {
    if !F::BY_ROW {
        if !rows.is_empty() {
            visit(rows);
        }
        return;
    }
    // SAFETY: the caller's contract.
    let passes = |row| unsafe { F::passes(filter, row) };
    let mut next = rows.start;
    while let Some(start) = (next..rows.end).find(|&row| passes(row)) {
        next = (start + 1..rows.end).find(|&row| !passes(row)).unwrap_or(rows.end);
        visit(start..next);
    }
}
