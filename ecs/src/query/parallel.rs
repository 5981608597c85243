//! A query split among threads.
//!
//! The rows of all matching tables are numbered through, and that range is halved until the pieces
//! are small enough. Where results are merged, the pieces depend on the row count alone.
#![allow(unsafe_code)]

use std::ops::Range;

use super::data::QueryData;
use super::filter::QueryFilter;
use super::query::Query;
use super::simd::Simd;

/// Pieces are multiples of this, so that two threads rarely write to one cache line.
const GRAIN: usize = 64;
/// The most rows that one accumulator of `par_fold` sees.
const FOLD_ROWS: usize = 4096;

impl<'s, D: QueryData, F: QueryFilter> Query<'s, D, F> {
    /// Calls `f` for each row, on all threads of the current rayon pool. Where the threads already
    /// have other spaces to do, this costs no more than [`for_each`](Self::for_each).
    #[inline]
    #[expect(clippy::redundant_closure, reason = "a call through `&f` is not inlined")]
    pub fn par_for_each(&mut self, f: impl Fn(D::Item<'_>) + Sync) {
        let query = self.reborrow();
        let (rows, threads) =
            (query.rows(), if query.scope.split { rayon::current_num_threads() } else { 1 });
        let piece = if threads == 1 { rows } else { (rows / (8 * threads)).max(GRAIN) };
        // Not `&mut &f`: a large closure behind a reference is not inlined, and so gets no AVX2.
        // SAFETY: the query is borrowed exclusively, and the pieces do not overlap.
        let leaf = |rows| unsafe {
            query.piece(
                rows,
                &mut inlined(
                    #[inline(always)]
                    |item| f(item),
                ),
            )
        };
        divide(0..rows, piece, threads > 1, &leaf, &|(), ()| ());
    }

    /// Gathers a result from the rows, on all threads: a sum, a list of events or a
    /// [`CommandBuffer`](crate::CommandBuffer).
    ///
    /// Each piece of the rows is folded into a value from `start`, and neighbouring values are
    /// merged, earlier with later. The pieces are the same at any thread count, and so the result
    /// is too, even for floats.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// # #[derive(Component)] struct Mass(f32);
    /// # let mut space = Space::new("dust");
    /// # space.spawn_batch((0..10_000).map(|_| Mass(0.5)));
    /// let total = space.query::<&Mass>().par_fold(|| 0.0, |sum, mass| *sum += mass.0, |a, b| a + b);
    /// assert_eq!(total, 5000.0);
    /// ```
    #[inline]
    pub fn par_fold<A: Send>(
        &mut self,
        start: impl Fn() -> A + Sync,
        fold: impl Fn(&mut A, D::Item<'_>) + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> A {
        let query = self.reborrow();
        let leaf = |rows| {
            let mut value = start();
            // SAFETY: the query is borrowed exclusively, and the pieces do not overlap.
            unsafe { query.piece(rows, &mut |item| fold(&mut value, item)) };
            value
        };
        divide(0..query.rows(), FOLD_ROWS, query.scope.split, &leaf, &merge)
    }

    /// The rows of all matching tables. Writes only stamp tables that match already, so the set of
    /// those holds still while the pieces run.
    #[inline]
    fn rows(&self) -> usize {
        let tables = self.scope.storage.tables.iter();
        tables.filter(|table| self.matched(table).is_some()).map(|table| table.len()).sum()
    }

    /// # Safety
    /// This query hands these rows out nowhere else for `'s`.
    #[inline]
    unsafe fn piece(&self, rows: Range<usize>, f: &mut impl FnMut(D::Item<'s>)) {
        let (simd, mut first) = (Simd::detect(), 0);
        for found in self.scope.storage.tables.iter().filter_map(|table| self.matched(table)) {
            if first >= rows.end {
                break;
            }
            let len = found.source.table.len();
            let within = rows.start.saturating_sub(first)..(rows.end - first).min(len);
            // SAFETY: the caller's contract, and the range is within the table.
            unsafe { self.items(&found, within, simd, f) };
            first += len;
        }
    }
}

/// Only an argument may have an attribute, so this is how a closure gets one.
#[inline(always)]
fn inlined<Item, F: FnMut(Item)>(closure: F) -> F {
    closure
}

fn divide<A: Send>(
    rows: Range<usize>,
    piece: usize,
    split: bool,
    leaf: &(impl Fn(Range<usize>) -> A + Sync),
    merge: &(impl Fn(A, A) -> A + Sync),
) -> A {
    if rows.len() <= piece {
        return leaf(rows);
    }
    let middle = rows.start + (rows.len() / 2).next_multiple_of(GRAIN);
    let earlier = || divide(rows.start..middle, piece, split, leaf, merge);
    let later = || divide(middle..rows.end, piece, split, leaf, merge);
    let (earlier, later) = if split { rayon::join(earlier, later) } else { (earlier(), later()) };
    merge(earlier, later)
}
