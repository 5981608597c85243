//! A query as an iterator.

use std::iter::FusedIterator;

use super::cursor::{Items, Query, Rows};
use super::data::QueryData;
use super::filter::QueryFilter;
use super::simd::Simd;

/// The items of a [`Query`], one at a time.
#[must_use = "iterators do nothing unless consumed"]
pub struct QueryIter<'s, D: QueryData, F: QueryFilter = ()> {
    items: Items<'s, D, F>,
}

impl<D: QueryData, F: QueryFilter> Query<'_, D, F> {
    /// Iterates over the rows, only reading.
    #[inline]
    pub fn iter(&self) -> QueryIter<'_, D::ReadOnly, F> {
        self.read_only().into_iter()
    }

    /// Iterates over the rows.
    #[inline]
    pub fn iter_mut(&mut self) -> QueryIter<'_, D, F> {
        self.reborrow().into_iter()
    }

    /// Whether no entity matches.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl<'s, D: QueryData, F: QueryFilter> IntoIterator for Query<'s, D, F> {
    type Item = D::Item<'s>;
    type IntoIter = QueryIter<'s, D, F>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        QueryIter { items: Items::new(self.cursor()) }
    }
}

impl<'a, D: QueryData, F: QueryFilter> IntoIterator for &'a Query<'_, D, F> {
    type Item = <D::ReadOnly as QueryData>::Item<'a>;
    type IntoIter = QueryIter<'a, D::ReadOnly, F>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, D: QueryData, F: QueryFilter> IntoIterator for &'a mut Query<'_, D, F> {
    type Item = D::Item<'a>;
    type IntoIter = QueryIter<'a, D, F>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<'s, D: QueryData, F: QueryFilter> Iterator for QueryIter<'s, D, F> {
    type Item = D::Item<'s>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.items.next_item()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let most = self.items.most();
        (if Rows::<D, F>::WHOLE { most } else { 0 }, Some(most))
    }

    #[inline]
    fn for_each<G: FnMut(Self::Item)>(mut self, mut f: G) {
        while let Some(rows) = self.items.next_rows() {
            rows.for_each(Simd::Best, &mut f);
        }
    }
}

impl<D: QueryData, F: QueryFilter> FusedIterator for QueryIter<'_, D, F> {}

impl<D: QueryData, F: QueryFilter> std::fmt::Debug for QueryIter<'_, D, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("QueryIter").finish_non_exhaustive()
    }
}
