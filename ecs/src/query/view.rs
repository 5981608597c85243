//! A table from outside, for subsystems that keep something of their own for each row.

use std::ops::Range;

use super::changes::Tick;
use super::data::Entities;
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::{CatchUp, Since, Storage, Table, Ticks};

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

    /// Some of the rows, counted from zero again, to share a large table among threads. Whether it
    /// was reshaped or touched is still answered for the whole table.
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

    /// The components that every row has, by name. Sparse ones are not among them.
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

    /// Whether rows have come, gone or moved since `tick`, or the position now means another table.
    #[inline]
    pub fn reshaped_since(&self, tick: Tick) -> bool {
        self.table.reshaped() > tick.0
    }

    /// Whether any tracked component that is not sparse was added or written since `tick`.
    #[doc(hidden)]
    #[inline]
    pub fn written_since(&self, tick: Tick) -> bool {
        self.table.latest() > tick.0
    }

    /// For each row, whether its `T` was added or written since `tick`. It is `None`, at the cost
    /// of one comparison, if the column was not touched or there is none.
    #[inline]
    pub fn changed_since<T: Component>(
        &self,
        tick: Tick,
    ) -> Option<impl ExactSizeIterator<Item = bool> + Clone + use<'s, T>> {
        const { assert!(T::TRACKED, "this needs a component marked #[component(tracked)]") };
        let since = Since { storage: self.storage, tick: tick.0, catch_up: CatchUp::None };
        let recent = self.table.recent(ComponentType::of::<T>().id(), T::SPARSE, since)?;
        recent.may_have_any().then(|| {
            (self.start..self.end).map(move |row| recent.has(Ticks::CHANGED, row, T::SPARSE))
        })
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
