//! A join's own query, asked about one target after another.

use super::cursor::{Matched, Memos, Query, match_row};
use super::data::{QueryData, ReadOnlyData};
use super::filter::QueryFilter;
use super::follower::Found;
use crate::storage::SlotsByIndex;

/// The size of a direct-mapped cache of tables' columns, indexed by the low bits of a table's number.
const PLACES: usize = 8;
/// Marks an empty place in the cache. It differs from every table's number, and from the table number in a vacant slot.
const VACANT: u32 = u32::MAX;

pub(super) struct Targets<'s, D: QueryData, F: QueryFilter> {
    query: Query<'s, D, F>,
    memos: Memos<'s, D, F>,
    slots: SlotsByIndex<'s>,
    /// The numbers of the tables that have been looked at, and the columns of those that match.
    numbers: [u32; PLACES],
    tables: [Option<Matched<'s, D, F>>; PLACES],
}

impl<'s, D: ReadOnlyData, F: QueryFilter> Targets<'s, D, F> {
    #[inline(always)]
    pub(super) fn new(query: Query<'s, D, F>) -> Self {
        let (memos, slots) = (query.memos(), query.scope().storage.slots().by_index());
        Self { query, memos, slots, numbers: [VACANT; PLACES], tables: [None; PLACES] }
    }

    pub(super) fn query(&self) -> &Query<'s, D, F> {
        &self.query
    }

    /// The columns and the row of the entity with this index, if it matches. If it `is_new`, all its components count as
    /// changed.
    #[inline(always)]
    pub(super) fn fetch(&mut self, target: u32, is_new: bool) -> Option<Found<'s, D>> {
        let at = self.slots.guess(target)?;
        let matched = if (D::WATCHES || F::WATCHES) && is_new {
            let scope = self.query.scope();
            self.query.looking(scope.look().ever()).columns(scope.storage.tables().get(at.table)?)
        } else {
            if self.numbers[at.table % PLACES] != at.table as u32 {
                self.look_at(at.table);
            }
            self.tables[at.table % PLACES]
        };
        Some((match_row::<D, F>(matched?, &mut self.memos, at.row)?, at.row))
    }

    #[cold]
    #[inline(never)]
    fn look_at(&mut self, number: usize) {
        let table = self.query.scope().storage.tables().get(number);
        self.tables[number % PLACES] = table.and_then(|table| self.query.columns(table));
        self.numbers[number % PLACES] = number as u32;
    }
}
