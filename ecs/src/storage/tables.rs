//! The list of a storage's tables, with a summary of them that lapses when they may have changed.
//!
//! The summary is for the spatial index and the batcher, which would otherwise follow several pointers in
//! each of many spaces only to find that there is nothing to do. It is no part of the state.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU8;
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
    /// Which of the three things below are known. They share a byte, so that one store forgets them all.
    known: AtomicU8,
}

const EXTENT: u8 = 1;
const CONFINED: u8 = 2;
const TRAIL: u8 = 4;

impl Summary {
    /// What the index has noted, unless it may have something to catch up with.
    #[inline]
    pub fn extent(&self) -> Option<[u16; 6]> {
        (self.known.load(Relaxed) & EXTENT != 0).then_some(self.extent)
    }

    /// For an index that has just caught up.
    #[inline]
    pub fn set_extent(&mut self, extent: [u16; 6]) {
        self.extent = extent;
        *self.known.get_mut() |= EXTENT;
    }

    /// Whether the batcher has found nothing that shows beyond the extent, and no row has come since.
    #[inline]
    pub fn is_confined(&self) -> bool {
        self.known.load(Relaxed) & CONFINED != 0
    }

    /// Says that it has.
    #[inline]
    pub fn set_confined(&mut self) {
        *self.known.get_mut() |= CONFINED;
    }

    /// Whether rows may have come or gone since this last asked, so that the space's trail is out of date.
    #[inline]
    pub(crate) fn take_reshaped(&mut self) -> bool {
        let known = self.known.get_mut();
        std::mem::replace(known, *known | TRAIL) & TRAIL == 0
    }

    /// Forgets the extent. Systems that run side by side may race, but all clear the same bit.
    #[inline(always)]
    pub(crate) fn lapse(&self) {
        self.known.store(self.known.load(Relaxed) & !EXTENT, Relaxed);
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
        *self.summary.known.get_mut() = 0;
        &mut self.list
    }
}
