//! Finding the row of one entity in a query.
//!
//! In a large space the entity's slot gives a table number, and the storage's *directory*, a list of column addresses
//! by type and table, gives that table's columns. A `Finder` reads both. Elsewhere the columns are looked up in the
//! table's archetype.

use std::any::type_name;

use super::{Query, match_row, take};
use crate::entity::Entity;
use crate::error::GetError;
use crate::query::data::QueryData;
use crate::query::filter::QueryFilter;
use crate::storage::{Finder, Requirement, Storage, prefetch};

impl<'s, D: QueryData, F: QueryFilter> Query<'s, D, F> {
    /// Whether lookups may go through the directory. It lists neither sparse components nor disabled entities.
    const USES_DIRECTORY: bool = !(D::SPARSE || F::JOINS || D::SEES_DISABLED || F::SEES_DISABLED);

    #[inline(always)]
    pub(super) fn finder_for(storage: &'s Storage) -> Option<Finder<'s>> {
        if Self::USES_DIRECTORY { storage.finder() } else { None }
    }

    /// Whether the data needs at least one column. The directory omits the columns of disabled entities, so finding
    /// that column there proves that the entity is not disabled. Optimised builds decide this while compiling.
    #[inline(always)]
    fn requires_column(&self) -> bool {
        let mut found = false;
        D::requirements(self.data, &mut |requirement| {
            found |= matches!(requirement, Requirement::With(_))
        });
        found
    }

    /// An entity's columns and row, if it matches.
    #[inline(always)]
    fn find(&self, entity: Entity) -> Result<(D::Columns<'s>, usize), GetError> {
        let storage = self.scope.storage;
        let refusal = || storage.slots().refusal::<GetError>(entity);
        let mismatch = GetError::Mismatch { entity, query: type_name::<(D, F)>() };
        // The condition does not depend on the entity, so the optimiser can make a separate loop for each case.
        if Self::USES_DIRECTORY
            && self.requires_column()
            && let Some(finder) = self.finder
        {
            let (at, listing) = finder.find(entity).ok_or_else(refusal)?;
            // SAFETY: the finder is this storage's.
            let table = unsafe { storage.listed_table(listing) };
            let columns = self.columns_of(table, Some(listing)).ok_or(mismatch)?;
            let columns = match_row::<D, F>(columns, &mut self.memos(), at.row);
            return Ok((columns.ok_or(mismatch)?, at.row));
        }
        let (table, row) = storage.find_row(entity).ok_or_else(refusal)?;
        let columns = self.columns(table).ok_or(mismatch)?;
        let columns = match_row::<D, F>(columns, &mut self.memos(), row);
        Ok((columns.ok_or(mismatch)?, row))
    }

    /// Whether an entity is among the query's results.
    #[inline(always)]
    pub fn contains(&self, entity: Entity) -> bool {
        self.find(entity).is_ok()
    }

    #[inline(always)]
    pub(in crate::query) fn into_item(self, entity: Entity) -> Result<D::Item<'s>, GetError> {
        let (columns, row) = self.find(entity)?;
        // SAFETY: the row matches, and the query is consumed, so it cannot hand the row out again.
        Ok(unsafe { take::<D>(columns, row) })
    }

    /// The items of several entities, or the position of the first that is repeated or does not match.
    pub(in crate::query) fn into_items<const N: usize>(
        self,
        entities: [Entity; N],
    ) -> Result<[D::Item<'s>; N], usize> {
        let rows = entities.map(|entity| self.find(entity).ok());
        let is_bad = |&position: &usize| {
            rows[position].is_none() || entities[..position].contains(&entities[position])
        };
        if let Some(bad) = (0..N).find(is_bad) {
            return Err(bad);
        }
        // SAFETY: different living entities have different rows, and the query is consumed, so it cannot hand them out
        // again.
        Ok(rows
            .map(|row| row.expect("checked above"))
            .map(|(columns, row)| unsafe { take::<D>(columns, row) }))
    }

    /// Prefetches an entity's values.
    #[inline(always)]
    pub(in crate::query) fn prefetch(&self, entity: Entity) {
        if let Ok((columns, row)) = self.find(entity) {
            D::addresses(columns, row, &mut |value, _| prefetch(value));
        }
    }
}
