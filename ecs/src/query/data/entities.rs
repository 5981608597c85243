//! Fetching each row's handle.

use super::{QueryData, Source, no_memo};
use crate::entity::Entity;
use crate::query::access::{Term, Terms};
use crate::query::cursor::Scope;
use crate::storage::Slots;

/// The handles of consecutive rows of a table.
#[derive(Clone, Copy)]
pub struct Entities<'s> {
    pub(crate) slots: &'s Slots,
    pub(crate) indices: &'s [u32],
}

impl<'s> Entities<'s> {
    /// How many there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// The handle of one row.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Entity> {
        self.indices.get(row).map(|&index| self.slots.entity(index))
    }

    /// The handles in row order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Entity> + use<'s> {
        let slots = self.slots;
        self.indices.iter().map(|&index| slots.entity(index))
    }

    /// Each row's [`Entity::index`], which unlike a whole handle needs no lookup.
    #[inline]
    pub fn indices(&self) -> &'s [u32] {
        self.indices
    }
}

impl std::fmt::Debug for Entities<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Terms for Entity {
    const SPARSE: bool = false;
    const SEES_DISABLED: bool = false;

    #[inline(always)]
    fn terms(_: &mut impl FnMut(Term)) {}
}

impl QueryData for Entity {
    type Item<'s> = Entity;
    type Slice<'s> = Entities<'s>;
    type ReadOnly = Self;
    type Ids = ();
    type Columns<'s> = Entities<'s>;
    no_memo!();

    #[inline(always)]
    fn ids() {}

    #[inline(always)]
    fn columns((): (), source: Source<'_>) -> Option<Entities<'_>> {
        Some(Entities { slots: source.slots, indices: source.table.indices() })
    }

    #[inline(always)]
    unsafe fn slice<'s>(all: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        Entities { indices: &all.indices[start..start + len], ..all }
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        slice
    }

    #[inline(always)]
    unsafe fn item<'s>(all: Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the row exists.
        all.slots.entity(unsafe { *all.indices.get_unchecked(row) })
    }

    #[inline(always)]
    fn addresses(all: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        visit(all.indices.as_ptr().wrapping_add(row).cast(), size_of::<u32>());
    }
}
