//! The state of an iterator over a query's items.

use std::ops::Range;

use super::{Cursor, Rows};
use crate::query::data::{Extent, QueryData};
use crate::query::filter::QueryFilter;

/// A cursor and what is left of its current table, for an iterator.
pub(in crate::query) struct Items<'s, D: QueryData, F: QueryFilter> {
    cursor: Cursor<'s, D, F>,
    current: Option<Rows<'s, D, F>>,
    /// The remaining rows of `current`, or an empty range. Keeping the range outside the `Option` saves each iteration
    /// a test of the `Option`, and leaves the loop with a single counter.
    left: Range<usize>,
}

impl<'s, D: QueryData, F: QueryFilter> Items<'s, D, F> {
    #[inline(always)]
    pub(in crate::query) fn new(cursor: Cursor<'s, D, F>) -> Self {
        Self { cursor, current: None, left: 0..0 }
    }

    /// How many rows are left, whether or not they match.
    pub(in crate::query) fn most(&self) -> usize {
        self.left.len() + self.cursor.rows_ahead()
    }

    #[inline(always)]
    pub(in crate::query) fn next_item(&mut self) -> Option<D::Item<'s>> {
        loop {
            while self.left.start == self.left.end {
                // Marking this path as cold makes the optimiser give the registers to the caller's loop rather than to
                // the search for the next table.
                std::hint::cold_path();
                let rows = self.current.insert(self.cursor.next()?);
                if Rows::<D, F>::WHOLE {
                    D::raise(rows.columns, Extent::Any);
                }
                self.left = if rows.may_pass() { rows.rows.clone() } else { 0..0 };
            }
            // SAFETY: rows are left only while there is a current table.
            let rows = unsafe { self.current.as_mut().unwrap_unchecked() };
            if Rows::<D, F>::WHOLE {
                let row = self.left.start;
                self.left.start += 1;
                // SAFETY: the row exists and matches, and `left` has moved past it, so it is handed out only once.
                unsafe {
                    D::stamp(rows.columns, row, 1);
                    return Some(D::item(rows.columns, row));
                }
            }
            let item = rows.next_item();
            self.left = if item.is_some() { rows.rows.clone() } else { 0..0 };
            if item.is_some() {
                return item;
            }
        }
    }

    /// What is left of the current table, or else the next one.
    #[inline(always)]
    pub(in crate::query) fn next_rows(&mut self) -> Option<Rows<'s, D, F>> {
        let rows = std::mem::take(&mut self.left);
        match self.current.take() {
            Some(current) if !rows.is_empty() => Some(Rows { rows, ..current }),
            _ => self.cursor.next(),
        }
    }
}
