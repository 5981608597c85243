//! The list of a storage's tables, with a summary of them that lapses when they may have changed.
//!
//! The summary is for the spatial index and the batcher, which would otherwise follow several pointers in
//! each of many spaces only to find that there is nothing to do. It is no part of the state.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::table::Table;

/// Any mutable use of the list makes the summary lapse, so no operation can forget to. Queries write through
/// shared references, and call [`Summary::lapse`] if they write a type that is `__summarised`.
#[derive(Default)]
pub(crate) struct Tables {
    list: Vec<Table>,
    pub(super) summary: Summary,
}

/// What is known of a space as a whole.
#[derive(Debug, Default)]
pub struct Summary {
    extent: [u16; 6],
    has_extent: AtomicBool,
    /// Whether the space has nothing that shows beyond its extent. Only rows that come can change that.
    pub is_confined: bool,
    /// Whether the space's trail leads to its rows as they are.
    pub(crate) has_trail: bool,
}

impl Summary {
    /// What the index has noted, unless it may have something to catch up with.
    #[inline]
    pub fn extent(&self) -> Option<[u16; 6]> {
        self.has_extent.load(Relaxed).then_some(self.extent)
    }

    /// For an index that has just caught up.
    #[inline]
    pub fn set_extent(&mut self, extent: [u16; 6]) {
        (self.extent, *self.has_extent.get_mut()) = (extent, true);
    }

    #[inline(always)]
    pub(crate) fn lapse(&self) {
        self.has_extent.store(false, Relaxed);
    }
}

impl Tables {
    /// For a change that leaves every row where it is.
    #[inline(always)]
    pub(super) fn values_mut(&mut self, is_summarised: bool) -> &mut [Table] {
        if is_summarised {
            self.summary.lapse();
        }
        &mut self.list
    }
}

impl Deref for Tables {
    type Target = Vec<Table>;

    #[inline(always)]
    fn deref(&self) -> &Vec<Table> {
        &self.list
    }
}

impl DerefMut for Tables {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<Table> {
        let Summary { has_extent, is_confined, has_trail, .. } = &mut self.summary;
        (*has_extent.get_mut(), *is_confined, *has_trail) = (false, false, false);
        &mut self.list
    }
}
