//! Queries straight on a space, where Rust's own borrows grant the access.

use super::state::Space;
use crate::component::Component;
use crate::entity::Entity;
use crate::error::Error;
use crate::query::{Bookmark, Query, QueryData, QueryFilter, ReadOnlyData, TableView, Tick};
use crate::storage::Summary;

impl Space {
    /// The entities that have the data `D`.
    ///
    /// # Panics
    /// If `D` writes a component and fetches it again, as `(&mut A, &A)` does.
    #[inline]
    pub fn query<D: QueryData>(&mut self) -> Query<'_, D> {
        self.query_filtered()
    }

    /// The entities that have the data `D` and pass the filter `F`. Panics as [`query`](Self::query) does.
    #[inline]
    pub fn query_filtered<D: QueryData, F: QueryFilter>(&mut self) -> Query<'_, D, F> {
        Query::exclusive(&mut self.storage)
    }

    /// A query that only reads, and so needs only `&self`.
    #[inline]
    pub fn view<D: ReadOnlyData>(&self) -> Query<'_, D> {
        self.view_filtered()
    }

    /// A filtered query that only reads, and so needs only `&self`.
    #[inline]
    pub fn view_filtered<D: ReadOnlyData, F: QueryFilter>(&self) -> Query<'_, D, F> {
        Query::shared(&self.storage)
    }

    /// The same component of several entities at once. Listing one twice is an error.
    pub fn get_many_mut<T: Component, const N: usize>(
        &mut self,
        entities: [Entity; N],
    ) -> Result<[&mut T; N], Error> {
        entities.iter().try_for_each(|&entity| self.get::<T>(entity).map(drop))?;
        self.query::<&mut T>().fetch_many(entities)
    }

    /// Notes the present moment. All changes so far are before it and all later ones after, for
    /// [`Query::since`]. After a restore or a load, earlier marks mean nothing.
    #[inline]
    pub fn mark(&mut self) -> Tick {
        Tick(self.storage.advance_tick(1))
    }

    /// Notes the present moment, for a mirror of the tables that is to outlast restores.
    #[inline]
    pub fn bookmark(&mut self) -> Bookmark {
        Bookmark { branch: self.storage.branch(), tick: self.mark().0 }
    }

    #[doc(hidden)]
    #[inline]
    pub fn summary(&self) -> &Summary {
        self.storage.summary()
    }

    #[doc(hidden)]
    #[inline]
    pub fn summary_mut(&mut self) -> &mut Summary {
        self.storage.summary_mut()
    }

    /// The tick after which the changes to the table at a position are news to a mirror.
    ///
    /// It is the default tick, before everything, if the position has come to mean another table or a
    /// restore or a load has changed its rows or tracked components. The mirror should then compare all
    /// that it kept for the position, and drop what it kept for positions that are no longer there.
    #[inline]
    pub fn since(&self, bookmark: Bookmark, position: usize) -> Tick {
        let tick = self.storage.news_after(bookmark.branch, bookmark.tick, position);
        let table = self.storage.tables().get(position);
        Tick(if table.is_some_and(|table| table.replaced() <= tick) { tick } else { 0 })
    }

    /// The tables, in the order of queries. A table keeps its position while it has rows. One that
    /// stays empty may give it up to a table of other components, which then counts as
    /// [reshaped](TableView::reshaped_since): see also [`since`](Self::since). Only a restore or a load
    /// makes the list shorter.
    #[inline]
    pub fn tables(&self) -> impl ExactSizeIterator<Item = TableView<'_>> + Clone {
        self.storage.tables().iter().map(|table| TableView::new(&self.storage, table))
    }

    /// The table at one position of [`tables`](Self::tables).
    #[inline]
    pub fn table(&self, position: usize) -> Option<TableView<'_>> {
        Some(TableView::new(&self.storage, self.storage.tables().get(position)?))
    }

    /// The position of an entity's table, and its row there.
    #[inline]
    pub fn locate(&self, entity: Entity) -> Result<(usize, usize), Error> {
        self.storage.locate(entity).map(|at| (at.table, at.row))
    }

    /// The living entity with this [`Entity::index`].
    #[inline]
    pub fn entity_at(&self, index: u32) -> Option<Entity> {
        Some(self.storage.slots().entity(index)).filter(|&entity| self.contains(entity))
    }
}
