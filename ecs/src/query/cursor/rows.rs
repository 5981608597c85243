//! Going through the rows of one table that match a query.
//!
//! A *word* is 64 consecutive rows, as the bits of a `u64`. A *page* is 256 consecutive rows, whose changes are
//! summarised together. A row is *present* if it has the right sparse components. *Memos* are the caches of the query's
//! joins.

use std::ops::Range;

use super::{Memos, follow, take};
use crate::query::data::{Extent, QueryData, has};
use crate::query::filter::{QueryFilter, passes};
use crate::query::simd::Simd;
use crate::query::vectorise::vectorised;
use crate::storage::{PAGE, Requirement, Table};
use crate::util::bits::{Bits, WORD};

/// A query's access to consecutive rows of one table. Sparse components, ticks and joins may rule some out.
pub(crate) struct Rows<'s, D: QueryData, F: QueryFilter> {
    pub(super) columns: D::Columns<'s>,
    pub(super) filter: F::Rows<'s>,
    /// These rows exist, and nothing else will hand them out.
    pub(super) rows: Range<usize>,
    pub(super) table: &'s Table,
    pub(super) ids: (D::Ids, F::Ids),
    pub(super) memos: Memos<'s, D, F>,
}

impl<'s, D: QueryData, F: QueryFilter> Rows<'s, D, F> {
    const SPARSE: bool = D::SPARSE || F::SPARSE;
    pub(super) const JOINS: bool = D::JOINS || F::JOINS;
    /// Whether every row of a table with the right columns matches, so that rows need no test.
    pub(crate) const WHOLE: bool = !Self::SPARSE && !F::BY_TICKS;

    pub(crate) fn table(&self) -> &'s Table {
        self.table
    }

    /// How many rows there are, whether or not they match.
    #[inline(always)]
    pub(in crate::query) fn len(&self) -> usize {
        self.rows.len()
    }

    /// False if it is certain that no row matches.
    #[inline(always)]
    pub(in crate::query) fn may_pass(&self) -> bool {
        F::may_pass(self.filter)
    }

    /// A bit mask of the rows that have the right sparse components, within one *word*: the 64 rows from `64 × word`
    /// on.
    #[inline(always)]
    fn present(&self, word: usize) -> Bits {
        let below = |row: usize| Bits::below(row.saturating_sub(word * WORD)).0;
        let within = below(self.rows.end) & !below(self.rows.start);
        Bits(within & D::present(self.columns, word) & F::present(self.filter, word))
    }

    /// The first word from `word` on in which rows may match, with those rows.
    #[inline(always)]
    fn next_word(&self, mut word: usize) -> Option<(usize, Bits)> {
        while word * WORD < self.rows.end {
            if F::BY_TICKS && word.is_multiple_of(PAGE / WORD) {
                word = F::first_candidate(self.filter, word * WORD..self.rows.end)? / WORD;
            }
            let present = self.present(word);
            if present.0 != 0 {
                return Some((word, present));
            }
            word += 1;
            if word.is_multiple_of(PAGE / WORD) {
                word = Self::skip_vacant_words(self.table, self.ids, word)?;
            }
        }
        None
    }

    /// Skips words in which no row has one of the sparse components that the query needs.
    #[inline(never)]
    fn skip_vacant_words(
        table: &Table,
        (data, filter): (D::Ids, F::Ids),
        word: usize,
    ) -> Option<usize> {
        let mut next = Some(word);
        let skip = &mut |requirement| {
            if let Requirement::With(id) = requirement
                && let Some(column) = table.sparse_column(id)
            {
                next = next.and_then(|word| column.next_occupied(word));
            }
        };
        D::requirements(data, skip);
        F::requirements(filter, skip);
        next
    }

    /// Like [`Self::next_word`], but it also leaves out the rows that the joins know they will not match.
    #[inline(always)]
    fn next_joined_word(&mut self, mut word: usize) -> Option<(usize, Bits)> {
        loop {
            let (found, Bits(mut rows)) = self.next_word(word)?;
            let left = self.rows.end - found * WORD;
            word = F::narrow(self.filter, &mut self.memos.1, found, &mut rows, left);
            word = word.max(D::narrow(self.columns, &mut self.memos.0, found, &mut rows, left));
            if rows != 0 {
                return Some((found, Bits(rows)));
            }
        }
    }

    /// Returns the next row that matches, with the columns to make its item from, and moves past it.
    #[inline(always)]
    pub(super) fn next_match(&mut self) -> Option<(D::Columns<'s>, usize)> {
        if !Self::JOINS {
            return self.next_row().map(|row| (self.columns, row));
        }
        while let Some((word, present)) = self.next_joined_word(self.rows.start / WORD) {
            for row in present.map(|bit| word * WORD + bit) {
                self.rows.start = row + 1;
                if F::is_recent(self.filter, row)
                    && let Some(columns) =
                        follow::<D, F>(self.columns, self.filter, &mut self.memos, row)
                {
                    return Some((columns, row));
                }
            }
            self.rows.start = self.rows.end.min((word + 1) * WORD);
        }
        self.rows.start = self.rows.end;
        None
    }

    /// Returns the next row that matches in a query without joins, and moves past it.
    #[inline(always)]
    fn next_row(&mut self) -> Option<usize> {
        loop {
            if Self::SPARSE {
                let first = self.next_word(self.rows.start / WORD);
                let first =
                    first.and_then(|(word, mut present)| Some(word * WORD + present.next()?));
                self.rows.start = first.unwrap_or(self.rows.end);
            } else if F::BY_TICKS && self.rows.start.is_multiple_of(PAGE) {
                let first = F::first_candidate(self.filter, self.rows.clone());
                self.rows.start = first.unwrap_or(self.rows.end);
            }
            let row = self.rows.next()?;
            if F::is_recent(self.filter, row) {
                return Some(row);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn next_item(&mut self) -> Option<D::Item<'s>> {
        // SAFETY: the row matches, and `self.rows` has moved past it, so it is handed out only once.
        self.next_match().map(|(columns, row)| unsafe { take::<D>(columns, row) })
    }

    /// Returns the next run of consecutive rows that all match, and moves past it.
    #[inline(always)]
    fn next_run(&mut self) -> Option<Range<usize>> {
        let (_, start) = self.next_match()?;
        if Self::JOINS {
            return Some(start..start + 1);
        }
        let fails = |&row: &usize| !(has::<D>(self.columns, row) && passes::<F>(self.filter, row));
        let end = if Self::WHOLE { None } else { self.rows.clone().find(fails) };
        self.rows.start = end.unwrap_or(self.rows.end);
        Some(start..self.rows.start)
    }

    /// How many rows match.
    #[inline]
    pub(in crate::query) fn count(mut self) -> usize {
        match (Self::SPARSE, F::BY_TICKS) {
            (false, false) => self.len(),
            (true, false) if !Self::JOINS => {
                let next = |word| self.next_word(word);
                let words = std::iter::successors(next(self.rows.start / WORD), |&(word, _)| {
                    next(word + 1)
                });
                words.map(|(_, present)| present.0.count_ones() as usize).sum()
            }
            _ if self.may_pass() => std::iter::from_fn(|| self.next_match()).count(),
            _ => 0,
        }
    }

    /// Records a write to some rows. If every row matches, it records a write to the whole table. That is right because
    /// each loop that calls this visits every row, counting the other pieces of a parallel loop.
    ///
    /// # Safety
    /// As for [`QueryData::stamp`].
    #[inline(always)]
    unsafe fn record(&self, run: &Range<usize>) {
        if Self::WHOLE {
            D::raise(self.columns, Extent::All);
        } else {
            D::raise(self.columns, Extent::Rows(run.start, run.len()));
            // SAFETY: the caller's contract.
            unsafe { D::stamp(self.columns, run.start, run.len()) };
        }
    }

    /// Calls `f` with the slice of each stretch of rows that match.
    #[inline(always)]
    pub(in crate::query) fn for_each_slice(mut self, simd: Simd, f: &mut impl FnMut(D::Slice<'s>)) {
        assert!(!D::SPARSE);
        while self.may_pass()
            && let Some(run) = self.next_run()
        {
            // SAFETY: the rows match, `self.rows` has moved past them, and no part of `D` is sparse.
            let slice = unsafe {
                self.record(&run);
                D::slice(self.columns, run.start, run.len())
            };
            D::dispatch(
                slice,
                simd,
                f,
                #[inline(always)]
                |slice, f| f(slice),
            );
        }
    }

    /// Calls `f` with the item of each of a word's `present` rows that matches. It is out of line, so that the loop has
    /// the registers to itself.
    ///
    /// # Safety
    /// The columns and the memos are those of a `Rows`, which hands these rows out in no other way.
    #[inline(never)]
    unsafe fn for_each_joined(
        columns: D::Columns<'s>,
        filter: F::Rows<'s>,
        memos: &mut Memos<'s, D, F>,
        word: usize,
        mut present: Bits,
        f: &mut impl FnMut(D::Item<'s>),
    ) {
        let first = word * WORD;
        while let Some(row) = present.next().map(|bit| first + bit) {
            if !F::is_recent(filter, row) {
                continue;
            }
            let Some(followed) = follow::<D, F>(columns, filter, memos, row) else { continue };
            // All the rows of a word are in one page, so this also records the writes of `for_each_cached`.
            D::raise(columns, Extent::Rows(row, 1));
            // SAFETY: the row matches. By the caller's contract each row comes once, since those that
            // `for_each_cached` hands out are cleared from `present`.
            unsafe {
                D::stamp(followed, row, 1);
                f(D::item(followed, row));
                let is_cached = |bit| {
                    F::follow_cached(filter, &memos.1, first + bit)
                        && D::follow_cached(columns, &memos.0, first + bit).is_some()
                };
                if F::BY_TICKS || !{ present }.next().is_some_and(is_cached) {
                    continue;
                }
                let undecided = if present.0 == u64::MAX << (row + 1 - first) {
                    Self::for_each_cached(&columns, &filter, memos, row + 1..first + WORD, f)
                } else {
                    let rows = present.map(move |bit| first + bit);
                    Self::for_each_cached(&columns, &filter, memos, rows, f)
                };
                let Some(undecided) = undecided else { return };
                present.0 &= u64::MAX << (undecided - first);
            }
        }
    }

    /// Calls `f` with the items of some rows, for as long as the joins' caches show that they match, and returns the
    /// first row for which they do not. Most rows of a join take this fast path. The loop has no calls of its own, so
    /// it keeps its state in registers.
    ///
    /// # Safety
    /// As for [`Self::for_each_joined`]. The rows are present, the filter reads no ticks, and the write to their page
    /// has been recorded.
    #[inline(never)]
    unsafe fn for_each_cached(
        columns: &D::Columns<'s>,
        filter: &F::Rows<'s>,
        memos: &Memos<'s, D, F>,
        rows: impl Iterator<Item = usize>,
        f: &mut impl FnMut(D::Item<'s>),
    ) -> Option<usize> {
        for row in rows {
            if !F::follow_cached(*filter, &memos.1, row) {
                return Some(row);
            }
            let Some(followed) = D::follow_cached(*columns, &memos.0, row) else {
                return Some(row);
            };
            // SAFETY: the row matches, and by the caller's contract it comes once.
            unsafe {
                D::stamp(followed, row, 1);
                f(D::item(followed, row));
            }
        }
        None
    }

    /// Calls `f` with the item of each row that matches.
    #[inline(always)]
    pub(in crate::query) fn for_each(mut self, simd: Simd, f: &mut impl FnMut(D::Item<'s>)) {
        if !self.may_pass() {
            return;
        }
        // SAFETY: each row that is handed out matches, and comes once. A row's ticks are read only
        // before it is handed out. Slices are made only where `D` has no sparse part.
        unsafe {
            if Self::WHOLE {
                self.record(&self.rows);
                vectorised::<D>(self.columns, self.rows, simd, f);
            } else if Self::JOINS {
                let mut next = self.rows.start / WORD;
                while let Some((word, present)) = self.next_joined_word(next) {
                    next = word + 1;
                    Self::for_each_joined(
                        self.columns,
                        self.filter,
                        &mut self.memos,
                        word,
                        present,
                        f,
                    );
                }
            } else if !Self::SPARSE {
                while let Some(run) = self.next_run() {
                    self.record(&run);
                    vectorised::<D>(self.columns, run, simd, f);
                }
            } else {
                let mut next = self.rows.start / WORD;
                while let Some((word, present)) = self.next_word(next) {
                    let first = word * WORD;
                    next = word + 1;
                    if present.0 == u64::MAX && !D::SPARSE && !F::BY_TICKS {
                        self.record(&(first..first + WORD));
                        vectorised::<D>(self.columns, first..first + WORD, simd, f);
                        continue;
                    }
                    for bit in present {
                        if F::is_recent(self.filter, first + bit) {
                            f(take::<D>(self.columns, first + bit));
                        }
                    }
                }
            }
        }
    }
}
