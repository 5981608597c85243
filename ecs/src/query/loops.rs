//! A query as a loop that calls a closure, which is the fastest way through it.

use super::cursor::Query;
use super::data::QueryData;
use super::filter::QueryFilter;
use super::simd::Simd;

impl<'s, D: QueryData, F: QueryFilter> Query<'s, D, F> {
    /// Calls `f` for each row, in a loop that uses AVX2 where the processor has it.
    #[inline]
    pub fn for_each<'a>(&'a mut self, mut f: impl FnMut(D::Item<'a>)) {
        let simd = Simd::detect();
        for rows in self.reborrow().cursor() {
            rows.for_each(simd, &mut f);
        }
    }

    /// Calls `f` with slices of the columns: once for each table that has rows or, under a filter on
    /// changes or on a sparse component, for each run of rows that pass. `D` cannot be sparse.
    ///
    /// `f` gets AVX2 only if it is inlined. Where it has a loop of its own, write it as
    /// `#[inline(always)] |…| …`.
    #[inline]
    pub fn for_each_slice<'a>(&'a mut self, mut f: impl FnMut(D::Slice<'a>)) {
        let simd = Simd::detect();
        for rows in self.reborrow().cursor() {
            rows.for_each_slice(simd, &mut f);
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
