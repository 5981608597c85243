//! A public view of a table, for subsystems that keep their own data for each row.
//!
//! A *mark* is a moment in a space's history, from `Space::mark`. A table's *position* is its place in `Space::tables`.
//! A *page* is 256 consecutive rows, whose changes are summarised together.

use std::ops::Range;

use super::changes::Tick;
use super::data::Entities;
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::{After, PAGE, Recent, Since, Storage, Table, Ticks};

/// The entities of a space that have the same components, sparse ones aside, from
/// [`Space::tables`](crate::Space::tables). An index or a renderer can mirror it row for row.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Gold(u32);
///
/// let mut vault = Space::new("vault");
/// vault.spawn_batch((1..=3).map(Gold));
/// let columns = vault.tables().filter_map(|table| table.column::<Gold>());
/// assert_eq!(columns.flatten().map(|gold| gold.0).sum::<u32>(), 6);
/// ```
#[derive(Clone, Copy)]
pub struct TableView<'s> {
    storage: &'s Storage,
    table: &'s Table,
    start: usize,
    end: usize,
}

impl<'s> TableView<'s> {
    #[inline]
    pub(crate) fn new(storage: &'s Storage, table: &'s Table) -> Self {
        Self { storage, table, start: 0, end: table.len() }
    }

    /// A view of some of the rows, renumbered from zero, for dividing a large table among threads.
    ///
    /// # Panics
    /// If there are no such rows.
    #[inline]
    #[must_use]
    pub fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.end - self.start, "no such rows");
        Self { start: self.start + rows.start, end: self.start + rows.end, ..self }
    }

    /// Each row's entity.
    #[inline]
    pub fn entities(&self) -> Entities<'s> {
        Entities {
            slots: self.storage.slots(),
            indices: &self.table.indices()[self.start..self.end],
        }
    }

    /// The component types that every row has, sorted by name. Sparse types are not included.
    pub fn types(&self) -> impl ExactSizeIterator<Item = ComponentType> + use<> {
        self.table.archetype().types()
    }

    /// The memory that the whole table holds for its rows, spare room and sparse components included. What
    /// the components themselves allocate is not counted.
    pub fn bytes(&self) -> usize {
        self.table.bytes()
    }

    /// Each row's `T`, if the table has that component. `T` cannot be sparse.
    #[inline]
    pub fn column<T: Component>(&self) -> Option<&'s [T]> {
        const { assert!(!T::SPARSE, "a sparse component has no slices: use `get` or a query") };
        Some(&self.table.column()?[self.start..self.end])
    }

    #[inline]
    fn look(&self, mark: Tick) -> Since<'s> {
        Since::mark(self.storage, mark.tick, mark.clock).with_disabled()
    }

    /// Whether all data that was cached for this table's position at the time of a mark is invalid.
    /// That is so if the position now belongs to another table, or if a restore or a load has
    /// replaced all its rows. It is always true for the default mark.
    #[inline]
    pub fn replaced_since(&self, mark: Tick) -> bool {
        mark.tick == 0 || self.table.replaced() > mark.clock
    }

    /// Whether rows have been added, removed or moved anywhere in the table since a mark, or the
    /// table has been [replaced](Self::replaced_since).
    #[inline]
    pub fn reshaped_since(&self, mark: Tick) -> bool {
        self.table.replaced() > mark.clock
            || match self.look(mark).after() {
                After::Tick(tick) => self.table.reshaped() > tick,
                // The search is unbounded, because removed rows lie beyond the table's end.
                after => self.table.first_reshaped(0..usize::MAX, after).is_some(),
            }
    }

    /// Ranges of rows, in ascending order, outside which every row holds the same entity as at a
    /// mark. Rows that were removed from the end are not included.
    pub fn reshaped_rows(
        &self,
        mark: Tick,
    ) -> impl Iterator<Item = Range<usize>> + Clone + use<'s> {
        let (Self { table, start, end, .. }, after) = (*self, self.look(mark).after());
        let is_replaced = self.replaced_since(mark);
        let page_from = move |row: usize| {
            let first = if is_replaced {
                (row..end).next()
            } else {
                table.first_reshaped(row..end, after)
            }?;
            Some(first..end.min((first / PAGE + 1) * PAGE))
        };
        let pages = std::iter::successors(page_from(start), move |last| page_from(last.end));
        pages.map(move |rows| rows.start - start..rows.end - start)
    }

    /// Returns false if no dense (not sparse) tracked component has been added or written anywhere
    /// in the table since a mark. For a table of a few rows, this test is cheaper than finding the
    /// changed rows.
    #[inline]
    pub fn written_since(&self, mark: Tick) -> bool {
        match self.look(mark).after() {
            After::Tick(tick) => self.table.latest() > tick,
            After::Clock(_) => true,
        }
    }

    #[inline]
    fn recent<T: Component>(&self, mark: Tick) -> Option<Recent<'s>> {
        const { assert!(T::TRACKED, "this needs a component marked #[component(tracked)]") };
        self.table.recent(ComponentType::of::<T>().id(), T::SPARSE, self.look(mark))
    }

    /// For each row, whether its `T` was added or written since a mark. Returns `None` if a quick
    /// check shows that none was, or if there is no such column.
    #[inline]
    pub fn changed_since<T: Component>(
        &self,
        mark: Tick,
    ) -> Option<impl ExactSizeIterator<Item = bool> + Clone + use<'s, T>> {
        let recent = self.recent::<T>(mark)?;
        recent.first_candidate(self.start..self.end)?;
        Some((self.start..self.end).map(move |row| recent.has(Ticks::CHANGED, row, T::SPARSE)))
    }

    /// The rows whose `T` was added or written since a mark, in ascending order. It reads only the pages that
    /// have such rows.
    #[inline]
    pub fn changed_rows<T: Component>(
        &self,
        mark: Tick,
    ) -> impl Iterator<Item = usize> + Clone + use<'s, T> {
        let (start, end) = (self.start, self.end);
        let rows = self
            .recent::<T>(mark)
            .into_iter()
            .flat_map(move |recent| recent.changed_rows(start..end));
        rows.map(move |row| row - start)
    }
}

impl std::fmt::Debug for TableView<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let types: Vec<_> = self.types().collect();
        f.debug_struct("TableView")
            .field("types", &types)
            .field("rows", &self.entities().len())
            .finish()
    }
}
