//! A query split among threads.
//!
//! The rows of all matching tables are numbered consecutively, and that range is halved until the
//! pieces are small enough. Where results are merged, the pieces depend on the row count alone.

use super::cursor::{Piece, Query};
use super::data::QueryData;
use super::filter::QueryFilter;

/// Large pieces are multiples of this, so that two threads rarely write to one cache line.
const GRAIN: usize = 64;
/// The fewest rows worth handing to another thread, assuming that each row is expensive.
const FEW_ROWS: usize = 16;
/// The most rows that one accumulator of `par_fold` sees.
const FOLD_ROWS: usize = 4096;

impl<D: QueryData, F: QueryFilter> Query<'_, D, F> {
    /// Calls `f` for each row, on all threads of the current rayon pool. Where the threads already
    /// have other spaces to do, this costs no more than [`for_each`](Self::for_each).
    #[inline]
    #[expect(clippy::redundant_closure, reason = "a call through `&f` is not inlined")]
    pub fn par_for_each(&mut self, f: impl Fn(D::Item<'_>) + Sync) {
        if F::BY_TICKS && !self.read_only().cursor().any(|rows| rows.may_pass()) {
            return;
        }
        let threads = if self.scope().split { rayon::current_num_threads() } else { 1 };
        let all =
            self.reborrow().cursor().into_piece(if threads == 1 { usize::MAX } else { FEW_ROWS });
        let size = if threads == 1 { all.len() } else { (all.len() / (8 * threads)).max(FEW_ROWS) };
        // The closure is not passed as `&mut &f`, because a large closure behind a reference is not
        // inlined, and so is not compiled for AVX2.
        let leaf = |piece: Piece<'_, D, F>| {
            piece.for_each(&mut inlined(
                #[inline(always)]
                |item| f(item),
            ))
        };
        divide(all, size, threads > 1, &leaf, &|(), ()| ());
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
        let leaf = |piece: Piece<'_, D, F>| {
            let mut value = start();
            piece.for_each(&mut |item| fold(&mut value, item));
            value
        };
        let split = self.scope().split;
        divide(self.reborrow().cursor().into_piece(FOLD_ROWS), FOLD_ROWS, split, &leaf, &merge)
    }
}

/// Returns the closure as it is. Stable Rust allows `#[inline(always)]` on a closure that is an argument,
/// so passing one through here lets it have that attribute.
#[inline(always)]
fn inlined<Item, F: FnMut(Item)>(closure: F) -> F {
    closure
}

fn divide<'s, D: QueryData, F: QueryFilter, A: Send>(
    piece: Piece<'s, D, F>,
    size: usize,
    split: bool,
    leaf: &(impl Fn(Piece<'s, D, F>) -> A + Sync),
    merge: &(impl Fn(A, A) -> A + Sync),
) -> A {
    if piece.len() <= size {
        return leaf(piece);
    }
    let half = piece.len() / 2;
    let (earlier, later) =
        piece.split(if half < GRAIN { half } else { half.next_multiple_of(GRAIN) });
    let earlier = || divide(earlier, size, split, leaf, merge);
    let later = || divide(later, size, split, leaf, merge);
    let (earlier, later) = if split { rayon::join(earlier, later) } else { (earlier(), later()) };
    merge(earlier, later)
}
