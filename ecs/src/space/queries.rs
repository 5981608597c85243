//! Queries made directly on a space, outside any system. The borrow of the space guarantees that their access is safe.

use super::state::Space;
use crate::component::Component;
use crate::entity::Entity;
use crate::error::Error;
use crate::query::{Query, QueryData, QueryFilter, ReadOnlyData, TableView, Tick};
use crate::schema::{Archetype, ComponentType};
use crate::storage::clock;

impl Space {
    /// The entities that have the data `D`.
    ///
    /// # Panics
    /// If `D` writes a component and fetches it again, as `(&mut A, &A)` does, or may read it through a join.
    #[inline]
    pub fn query<D: QueryData>(&mut self) -> Query<'_, D> {
        self.query_filtered()
    }

    /// The entities that have the data `D` and pass the filter `F`. Panics as [`query`](Self::query) does.
    #[inline]
    pub fn query_filtered<D: QueryData, F: QueryFilter>(&mut self) -> Query<'_, D, F> {
        let links = self.extras.as_ref().map(|extras| &extras.simulated.relations.indexes);
        Query::exclusive(&mut self.storage, links)
    }

    /// A query that only reads, and so needs only `&self`.
    #[inline]
    pub fn view<D: ReadOnlyData>(&self) -> Query<'_, D> {
        self.view_filtered()
    }

    /// A filtered query that only reads, and so needs only `&self`.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// struct Health(u32);
    /// #[derive(Component)]
    /// struct Ghost;
    ///
    /// let mut crypt = Space::new("crypt");
    /// crypt.spawn(Health(10));
    /// crypt.spawn((Health(3), Ghost));
    /// let living = crypt.view_filtered::<&Health, Without<Ghost>>();
    /// assert!(matches!(living.single(), Ok(Health(10))));
    /// ```
    #[inline]
    pub fn view_filtered<D: ReadOnlyData, F: QueryFilter>(&self) -> Query<'_, D, F> {
        Query::shared(&self.storage, self.links())
    }

    /// The same component of several entities at once. Listing one twice is an error.
    pub fn get_many_mut<T: Component, const N: usize>(
        &mut self,
        entities: [Entity; N],
    ) -> Result<[&mut T; N], Error> {
        entities.iter().try_for_each(|&entity| self.get::<T>(entity).map(drop))?;
        self.query::<&mut T>().fetch_many(entities)
    }

    /// Returns a *mark* of the present moment, for [`Query::since`] and for code that keeps its own copy of the
    /// [tables](Self::tables). All changes so far are before the mark, and all later changes are after it, including
    /// those that a restore or a load makes.
    #[inline]
    pub fn mark(&mut self) -> Tick {
        Tick { clock: clock(), tick: self.storage.mark() }
    }

    /// Returns false only if, since a [mark](Self::mark), no row has been added, removed or moved, and no component of
    /// these tracked types has been added, written or removed. It may return true when nothing has changed. It reads no
    /// table, so code that mirrors many spaces can cheaply skip the unchanged ones.
    ///
    /// ```
    /// # use spaces_ecs::{ComponentType, prelude::*};
    /// #[derive(Component)]
    /// #[component(tracked)]
    /// struct Height(f32);
    ///
    /// let mut park = Space::new("park");
    /// let (tree, followed) = (park.spawn(Height(1.0)), [ComponentType::of::<Height>()]);
    /// let seen = park.mark();
    /// assert!(!park.changed_since(seen, followed));
    /// park.get_mut::<Height>(tree)?.0 += 0.1;
    /// assert!(park.changed_since(seen, followed));
    /// # Ok::<(), spaces_ecs::Error>(())
    /// ```
    #[inline]
    pub fn changed_since(
        &self,
        mark: Tick,
        types: impl IntoIterator<Item = ComponentType>,
    ) -> bool {
        let bits = || types.into_iter().fold(0, |bits, ty| bits | Archetype::bit(ty.id()));
        self.storage.changed_since(mark.tick, mark.clock, bits)
    }

    /// The tables, in the order of queries. A table keeps its position while it has rows. A table that stays empty may
    /// lose its position to a table of other components, which then counts as [replaced](TableView::replaced_since).
    /// Only a restore or a load makes the list shorter.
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
