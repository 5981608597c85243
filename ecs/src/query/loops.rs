//! A query as a loop that calls a closure, which is the fastest way through it.

use super::cursor::Query;
use super::data::QueryData;
use super::filter::QueryFilter;
use super::simd::Simd;

impl<D: QueryData, F: QueryFilter> Query<'_, D, F> {
    /// Calls `f` for each row, in a loop that uses AVX2 where the processor has it.
    #[inline]
    pub fn for_each<'a>(&'a mut self, mut f: impl FnMut(D::Item<'a>)) {
        for rows in self.reborrow().cursor() {
            rows.for_each(Simd::Best, &mut f);
        }
    }

    /// Calls `f` with slices of the columns: once for each table that has rows or, under a filter on
    /// changes or on a sparse component, for each run of rows that pass. `D` cannot be sparse.
    ///
    /// `f` gets AVX2 only if it is inlined. Where it has a loop of its own, write it as
    /// `#[inline(always)] |…| …`.
    #[inline]
    pub fn for_each_slice<'a>(&'a mut self, f: impl FnMut(D::Slice<'a>)) {
        const {
            assert!(
                !D::SPARSE,
                "a sparse component, and a `Ref`, has no slices: use `for_each`, or filter by `With`"
            )
        };
        self.for_each_dense_slice(f);
    }

    /// Like `for_each_slice`, for generic code that has checked that `D` is not sparse. Panics if
    /// it is.
    #[inline]
    pub(crate) fn for_each_dense_slice<'a>(&'a mut self, mut f: impl FnMut(D::Slice<'a>)) {
        for rows in self.reborrow().cursor() {
            rows.for_each_slice(Simd::Best, &mut f);
        }
    }

    /// Calls `f` once for each pair of different entities. The entity that is earlier in the
    /// query's order is the first argument.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// struct Handshakes(u32);
    ///
    /// let mut party = Space::new("party");
    /// party.spawn_batch((0..5).map(|_| Handshakes(0)));
    /// party.query::<&mut Handshakes>().for_each_pair(|a, b| (a.0, b.0) = (a.0 + 1, b.0 + 1));
    /// assert!(party.view::<&Handshakes>().iter().all(|count| count.0 == 4));
    /// ```
    pub fn for_each_pair<'a>(&'a mut self, mut f: impl FnMut(&mut D::Item<'a>, &mut D::Item<'a>)) {
        let mut items = Vec::from_iter(self.iter_mut());
        let mut rest = &mut items[..];
        while let Some(first) = rest.split_off_first_mut() {
            rest.iter_mut().for_each(|second| f(first, second));
        }
    }

    /// How many entities match.
    pub fn count(&self) -> usize {
        self.read_only().cursor().map(|rows| rows.count()).sum()
    }
}

impl<D: QueryData, F: QueryFilter> std::fmt::Debug for Query<'_, D, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct(std::any::type_name::<Self>()).field("count", &self.count()).finish()
    }
}
