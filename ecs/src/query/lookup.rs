//! A query's items, by handle.
#![allow(unsafe_code)]

use std::any::type_name;

use super::data::{QueryData, Source};
use super::filter::QueryFilter;
use super::query::{Match, Query};
use crate::entity::Entity;
use crate::error::Error;
use crate::storage::{Storage, prefetch};

impl<'s, D: QueryData, F: QueryFilter> Query<'s, D, F> {
    /// One entity's item, only reading.
    #[inline]
    pub fn get(&self, entity: Entity) -> Result<<D::ReadOnly as QueryData>::Item<'_>, Error> {
        self.read_only().into_item(entity)
    }

    /// One entity's item.
    #[inline]
    pub fn get_mut(&mut self, entity: Entity) -> Result<D::Item<'_>, Error> {
        self.reborrow().into_item(entity)
    }

    /// The items of several entities at once. Listing one twice is an error.
    pub fn get_many_mut<const N: usize>(
        &mut self,
        entities: [Entity; N],
    ) -> Result<[D::Item<'_>; N], Error> {
        self.reborrow().into_items(entities)
    }

    /// Calls `f` with each entity's item or error, in order. For many scattered handles this is
    /// faster than [`get_mut`](Self::get_mut) in a loop, because it waits for several at once.
    #[inline]
    pub fn get_each_mut(
        &mut self,
        entities: &[Entity],
        mut f: impl FnMut(Result<D::Item<'_>, Error>),
    ) {
        // An entity is two dependent cache misses: its slot, then its row.
        const AHEAD: usize = 16;
        for (i, &entity) in entities.iter().enumerate() {
            if let Some(far) = entities.get(i + 2 * AHEAD) {
                prefetch(
                    self.scope.storage.slots.slots.as_ptr().wrapping_add(far.index as usize).cast(),
                );
            }
            if let Some((found, row)) = entities.get(i + AHEAD).and_then(|&near| self.find(near)) {
                D::addresses(found.columns, row, &mut |value, _| prefetch(value));
            }
            f(self.get_mut(entity));
        }
    }

    /// An entity's table and its row there, if it matches. No writable item may be live.
    #[inline(always)]
    fn find(&self, entity: Entity) -> Option<(Match<'s, D, F>, usize)> {
        let at = self.scope.storage.slots.find(entity)?;
        let found = self.matched(self.scope.storage.tables.get(at.table)?)?;
        // SAFETY: the row exists, and `&self` rules out a live writable item.
        let passes =
            at.row < found.source.table.len() && unsafe { F::passes(found.filter, at.row) };
        passes.then_some((found, at.row))
    }

    /// # Safety
    /// The row is from [`Self::find`], and this query hands it out nowhere else for `'s`.
    #[inline(always)]
    unsafe fn take(&self, (found, row): (Match<'s, D, F>, usize)) -> D::Item<'s> {
        // SAFETY: the caller's contract.
        unsafe {
            D::stamp(self.data, found.source, row..row + 1);
            D::item(found.columns, row)
        }
    }

    #[inline(always)]
    fn into_item(self, entity: Entity) -> Result<D::Item<'s>, Error> {
        match self.find(entity) {
            // SAFETY: the query ends here.
            Some(row) => Ok(unsafe { self.take(row) }),
            None => Err(refusal(self.scope.storage, entity, type_name::<(D, F)>())),
        }
    }

    pub(crate) fn into_items<const N: usize>(
        self,
        entities: [Entity; N],
    ) -> Result<[D::Item<'s>; N], Error> {
        let storage = self.scope.storage;
        let rows = entities.map(|entity| self.find(entity));
        for (i, &entity) in entities.iter().enumerate() {
            if rows[i].is_none() {
                return Err(refusal(storage, entity, type_name::<(D, F)>()));
            }
            if entities[..i].contains(&entity) {
                return Err(Error::Repeated { subject: storage.subject(entity) });
            }
        }
        // SAFETY: different living entities have different rows, and the query ends here.
        Ok(rows.map(|row| unsafe { self.take(row.expect("checked above")) }))
    }
}

/// Starts to load the first rows of the columns that a query will go through. From there on, the
/// processor sees the pattern by itself.
pub(crate) fn prefetch_columns<D: QueryData, F: QueryFilter>(storage: &Storage) {
    const BYTES: usize = 2048;
    let (data, filter) = (D::ids(), F::ids());
    // A change filter mostly skips what it matches.
    for table in storage.tables.iter().filter(|_| !F::BY_ROW) {
        let columns = D::columns(data, Source { slots: &storage.slots, table, now: 0 });
        if let Some(columns) = columns.filter(|_| F::rows(filter, table, 0).is_some()) {
            D::addresses(columns, 0, &mut |first, size| {
                let lines = (size * table.len()).min(BYTES).div_ceil(64);
                (0..lines).for_each(|line| prefetch(first.wrapping_add(64 * line)));
            });
        }
    }
}

/// Inlined, or the optimiser cannot tell that the result is an error, and a caller's loop has to
/// keep its state in memory.
#[inline(always)]
fn refusal(storage: &Storage, entity: Entity, query: &'static str) -> Error {
    std::hint::cold_path();
    // Names and parents are never written while systems run, so any query may read them.
    match storage.slots.locate(entity) {
        Ok(_) => Error::Mismatch { subject: storage.subject_at(entity.index), query },
        Err(error) => error,
    }
}
