//! A query as an iterator.
#![allow(unsafe_code)]

use std::iter::FusedIterator;
use std::ops::Range;
use std::slice;

use super::data::QueryData;
use super::filter::QueryFilter;
use super::query::{Match, Query};
use super::simd::Simd;
use crate::storage::Table;

/// The items of a [`Query`], one at a time.
#[must_use = "iterators do nothing unless consumed"]
pub struct QueryIter<'s, D: QueryData, F: QueryFilter = ()> {
    query: Query<'s, D, F>,
    tables: slice::Iter<'s, Table>,
    current: Option<Match<'s, D, F>>,
    /// What is left of the current table.
    rows: Range<usize>,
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
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl<'s, D: QueryData, F: QueryFilter> IntoIterator for Query<'s, D, F> {
    type Item = D::Item<'s>;
    type IntoIter = QueryIter<'s, D, F>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        QueryIter {
            tables: self.scope.storage.tables.iter(),
            query: self,
            current: None,
            rows: 0..0,
        }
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

impl<D: QueryData, F: QueryFilter> QueryIter<'_, D, F> {
    /// Moves to the next table that matches, if there is one.
    #[inline(always)]
    fn advance(&mut self) -> Option<()> {
        let found = self.tables.find_map(|table| self.query.matched(table))?;
        self.rows = 0..found.source.table.len();
        self.current = Some(found);
        Some(())
    }
}

impl<'s, D: QueryData, F: QueryFilter> Iterator for QueryIter<'s, D, F> {
    type Item = D::Item<'s>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some(row) = self.rows.next() else {
                self.advance()?;
                continue;
            };
            // SAFETY: `rows` is not empty only while there is a current table, whose rows they are.
            // The iterator owns the query, and comes to each row once.
            unsafe {
                let found = self.current.as_ref().unwrap_unchecked();
                if F::passes(found.filter, row) {
                    D::stamp(self.query.data, found.source, row..row + 1);
                    return Some(D::item(found.columns, row));
                }
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let ahead = self.tables.clone().filter(|table| self.query.matched(table).is_some());
        let most = self.rows.len() + ahead.map(Table::len).sum::<usize>();
        (if F::BY_ROW { 0 } else { most }, Some(most))
    }

    #[inline]
    fn for_each<G: FnMut(Self::Item)>(mut self, mut f: G) {
        let simd = Simd::detect();
        while self.current.is_some() || self.advance().is_some() {
            if let Some(found) = self.current.take() {
                // SAFETY: these are the rows that `next` has not given, and the iterator ends here.
                unsafe { self.query.items(&found, self.rows.clone(), simd, &mut f) };
            }
        }
    }
}

impl<D: QueryData, F: QueryFilter> FusedIterator for QueryIter<'_, D, F> {}

impl<D: QueryData, F: QueryFilter> std::fmt::Debug for QueryIter<'_, D, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("QueryIter").finish_non_exhaustive()
    }
}
