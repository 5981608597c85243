//! Dividing a query's rows among threads.

use std::ops::Range;

use super::{Cursor, Rows};
use crate::query::data::QueryData;
use crate::query::filter::QueryFilter;
use crate::query::simd::Simd;
use crate::query::vectorise::row_bytes;

/// A parallel loop goes without AVX2 if each row has at least this many bytes. Such rows are not vectorised anyway.
/// Also, a function that the loop calls without inlining writes such a row 16 bytes at a time, and a 32-byte read of it
/// would then stall, since store forwarding fails.
const WIDE_ROW: usize = 64;

/// A range of a query's rows, for one thread to process. Rows are numbered consecutively across all the query's tables.
///
/// Which tables a cursor gives does not depend on values or ticks, so the numbering stays fixed while other pieces are
/// written.
pub(in crate::query) struct Piece<'s, D: QueryData, F: QueryFilter> {
    cursor: Cursor<'s, D, F>,
    /// Counted from the first row of the cursor's next table.
    rows: Range<usize>,
}

impl<'s, D: QueryData, F: QueryFilter> Piece<'s, D, F> {
    pub(in crate::query) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The first `count` rows, and the others.
    pub(in crate::query) fn split(self, count: usize) -> (Self, Self) {
        let middle = (self.rows.start + count).min(self.rows.end);
        // SAFETY: the ranges of the two pieces do not overlap, and `ahead` only reads lengths.
        let (mut cursor, mut ahead) = unsafe { (self.cursor.duplicate(), self.cursor.duplicate()) };
        let mut rows = middle..self.rows.end;
        while let Some(len) = ahead.next().map(|table| table.len()).filter(|&len| len <= rows.start)
        {
            rows = rows.start - len..rows.end - len;
            cursor.scan = ahead.scan.clone();
        }
        (Self { rows: self.rows.start..middle, ..self }, Self { cursor, rows })
    }

    #[inline(always)]
    pub(in crate::query) fn for_each(self, f: &mut impl FnMut(D::Item<'s>)) {
        let Self { mut cursor, mut rows } = self;
        while rows.end > 0
            && let Some(table) = cursor.next()
        {
            let len = table.len();
            let simd =
                if row_bytes::<D>(table.columns) < WIDE_ROW { Simd::Best } else { Simd::Baseline };
            Rows { rows: rows.start.min(len)..rows.end.min(len), ..table }.for_each(simd, f);
            rows = rows.start.saturating_sub(len)..rows.end.saturating_sub(len);
        }
    }
}

impl<'s, D: QueryData, F: QueryFilter> Cursor<'s, D, F> {
    /// All the rows ahead, as one piece that can be split. If they are sure to be no more than `uncut`,
    /// they are not counted, and the piece's length may be too large.
    #[inline]
    pub(in crate::query) fn into_piece(self, uncut: usize) -> Piece<'s, D, F> {
        let most = self.query.scope.storage.len();
        Piece { rows: 0..if most <= uncut { most } else { self.rows_ahead() }, cursor: self }
    }
}
