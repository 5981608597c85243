//! A query's items, by handle.

use std::any::type_name;

use super::cursor::Query;
use super::data::QueryData;
use super::filter::QueryFilter;
use crate::entity::Entity;
use crate::error::{Error, GetError};

impl<'s, D: QueryData, F: QueryFilter> Query<'s, D, F> {
    /// One entity's item, only reading.
    #[inline(always)]
    pub fn get(&self, entity: Entity) -> Result<<D::ReadOnly as QueryData>::Item<'_>, GetError> {
        self.read_only().into_item(entity)
    }

    /// One entity's item.
    #[inline(always)]
    pub fn get_mut(&mut self, entity: Entity) -> Result<D::Item<'_>, GetError> {
        self.reborrow().into_item(entity)
    }

    /// The item of the one entity that matches, only reading. It is an error if there are more, or none.
    pub fn single(&self) -> Result<<D::ReadOnly as QueryData>::Item<'_>, Error> {
        self.check_single().map(|()| self.iter().next().expect("it was counted"))
    }

    /// The item of the one entity that matches. It is an error if there are more, or none.
    pub fn single_mut(&mut self) -> Result<D::Item<'_>, Error> {
        self.check_single().map(|()| self.iter_mut().next().expect("it was counted"))
    }

    fn check_single(&self) -> Result<(), Error> {
        match self.count() {
            1 => Ok(()),
            count => Err(Error::NotSingle { query: type_name::<(D, F)>(), count }),
        }
    }

    /// The items of several entities at once. Listing one twice is an error.
    pub fn get_many_mut<const N: usize>(
        &mut self,
        entities: [Entity; N],
    ) -> Result<[D::Item<'_>; N], Error> {
        self.reborrow().fetch_many(entities)
    }

    /// Calls `f` with each entity's item or error, in order. For many scattered handles this is
    /// faster than [`get_mut`](Self::get_mut) in a loop, because it prefetches and so overlaps the
    /// cache misses.
    #[inline]
    pub fn get_each_mut(
        &mut self,
        entities: &[Entity],
        mut f: impl FnMut(Result<D::Item<'_>, GetError>),
    ) {
        // Looking up an entity takes two dependent cache misses: its slot, then its row.
        const AHEAD: usize = 16;
        for (i, &entity) in entities.iter().enumerate() {
            if let Some(far) = entities.get(i + 2 * AHEAD) {
                self.scope().storage.slots().prefetch(far.index);
            }
            if let Some(&near) = entities.get(i + AHEAD) {
                self.prefetch(near);
            }
            f(self.get_mut(entity));
        }
    }

    pub(crate) fn fetch_many<const N: usize>(
        self,
        entities: [Entity; N],
    ) -> Result<[D::Item<'s>; N], Error> {
        let storage = self.scope().storage;
        self.into_items(entities).or_else(|bad| {
            storage.locate(entities[bad])?;
            let subject = storage.subject(entities[bad]);
            Err(match entities[..bad].contains(&entities[bad]) {
                true => Error::Repeated { subject },
                false => Error::Mismatch { subject, query: type_name::<(D, F)>() },
            })
        })
    }
}
