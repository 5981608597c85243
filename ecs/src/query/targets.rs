//! Fetches a join's data from one target after another.

use super::cursor::{Matched, Memos, Query, match_row};
use super::data::{QueryData, ReadOnlyData, has};
use super::filter::{QueryFilter, passes};
use super::follower::Found;
use crate::storage::{Since, SlotsByIndex};

/// The size of a direct-mapped cache of tables' columns, indexed by the low bits of a table's number.
const PLACES: usize = 8;
/// Marks an empty place in the cache. It differs from every table's number, and from the table number in a vacant slot.
const VACANT: u32 = u32::MAX;

pub(super) struct Targets<'s, D: QueryData, F: QueryFilter> {
    query: Query<'s, D, F>,
    memos: Memos<'s, D, F>,
    slots: SlotsByIndex<'s>,
    /// For each place in the cache, the number of the table that was last looked up there, whether or not it matched.
    cached: [u32; PLACES],
    /// For each place, the number of the last table there that had the columns which the query needs.
    matching: [u32; PLACES],
    /// The columns of the tables in `matching`. The first such table's columns also fill the vacant places, so that
    /// reading a place takes no test of its own.
    columns: Option<[Matched<'s, D, F>; PLACES]>,
}

impl<'s, D: ReadOnlyData, F: QueryFilter> Targets<'s, D, F> {
    #[inline(always)]
    pub(super) fn new(query: Query<'s, D, F>) -> Self {
        let (memos, slots) = (query.memos(), query.scope().storage.slots().by_index());
        Self {
            query,
            memos,
            slots,
            matching: [VACANT; PLACES],
            cached: [VACANT; PLACES],
            columns: None,
        }
    }

    pub(super) fn query(&self) -> &Query<'s, D, F> {
        &self.query
    }

    /// The columns and the row of the entity with this index, if it matches. Change filters pass what has changed since
    /// `look`.
    #[inline(always)]
    pub(super) fn fetch(&mut self, target: u32, look: Since<'s>) -> Option<Found<'s, D>> {
        let at = self.slots.guess(target)?;
        let own_look = self.query.scope().look();
        let matched = if (D::WATCHES || F::WATCHES) && look.tick != own_look.tick {
            self.query.looking(look).columns(look.storage.tables().get(at.table)?)
        } else {
            if self.cached[at.table % PLACES] != at.table as u32 {
                self.cache_table(at.table);
            }
            self.cached_columns(at.table)
        };
        Some((match_row::<D, F>(matched?, &mut self.memos, at.row)?, at.row))
    }

    /// Like [`Self::fetch`], but it also returns `None` if the target's table is not cached.
    #[inline(always)]
    pub(super) fn fetch_cached(&self, target: u32) -> Option<Found<'s, D>> {
        let at = self.slots.guess(target)?;
        let ((columns, filter), row) = (self.cached_columns(at.table)?, at.row);
        let (data_memo, filter_memo) = &self.memos;
        let is_present = has::<D>(columns, row) && passes::<F>(filter, row);
        if !(is_present && F::follow_cached(filter, filter_memo, row)) {
            return None;
        }
        Some((D::follow_cached(columns, data_memo, row)?, row))
    }

    /// Whether the entity with this index matches, whether or not it has changed.
    #[inline(always)]
    pub(super) fn is_match(&mut self, target: u32) -> bool {
        self.fetch(target, self.query.scope().look().ever()).is_some()
    }

    #[inline(always)]
    fn cached_columns(&self, number: usize) -> Option<Matched<'s, D, F>> {
        let columns = self.columns.as_ref()?;
        (self.matching[number % PLACES] == number as u32).then(|| columns[number % PLACES])
    }

    #[cold]
    #[inline(never)]
    fn cache_table(&mut self, number: usize) {
        let (place, table) = (number % PLACES, self.query.scope().storage.tables().get(number));
        if let Some(columns) = table.and_then(|table| self.query.columns(table)) {
            self.columns.get_or_insert([columns; PLACES])[place] = columns;
            self.matching[place] = number as u32;
        }
        self.cached[place] = number as u32;
    }
}
