//! The changes to a space's tables since a *mirror* last looked at them. A mirror is a cache that is derived from the
//! space, such as the spatial index.
//!
//! `News::seen` is the tick (the space's change counter) at which the mirror last looked.

use spaces_ecs::{Component, Space, TableView, Tick};

use super::transform::Transform;

#[derive(Clone, Copy)]
pub(crate) struct News<'s> {
    pub(crate) space: &'s Space,
    pub(crate) seen: Tick,
}

impl<'s> News<'s> {
    /// A table, and the tick after which its changes are new to the mirror. That is `Tick::default()` if the mirror
    /// must treat the whole table as new.
    #[inline]
    pub(crate) fn table(self, number: usize) -> Option<(TableView<'s>, Tick)> {
        self.space.table(number).map(|table| (table, self.since(&table)))
    }

    #[inline(always)]
    fn since(self, table: &TableView<'_>) -> Tick {
        if table.replaced_since(self.seen) { Tick::default() } else { self.seen }
    }

    /// What [`table`](Self::table) gives for every table, with the table's number.
    #[inline]
    pub(crate) fn tables(self) -> impl Iterator<Item = (usize, TableView<'s>, Tick)> {
        let tables = self.space.tables().enumerate();
        tables.map(
            #[inline(always)]
            move |(number, table)| (number, table, self.since(&table)),
        )
    }
}

/// Whether rows have been added, removed or moved, or the whole table is new.
#[inline]
pub(crate) fn is_reshaped(table: &TableView<'_>, since: Tick) -> bool {
    since == Tick::default() || table.reshaped_since(since)
}

/// Whether any row's `T` was written or added after `since`.
#[inline]
pub(crate) fn is_written<T: Component>(table: &TableView<'_>, since: Tick) -> bool {
    table.changed_since::<T>(since).is_some()
}

/// Guesses from four samples whether all rows' transforms were written. A system that writes the first row, the
/// last and two between has most likely written them all, and recomputing them all is faster than checking each.
#[inline]
pub(crate) fn looks_written(rows: &TableView<'_>, since: Tick) -> bool {
    let is_written = |row: usize| {
        let changed = rows.rows(row..row + 1).changed_since::<Transform>(since);
        changed.is_some_and(|mut rows| rows.all(|changed| changed))
    };
    let last = rows.entities().len().checked_sub(1);
    last.is_some_and(|last| [0, last / 3, last / 2, last].into_iter().all(is_written))
}
