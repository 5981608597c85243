//! The list of a storage's tables, with the top level of the record of changes: one word for the whole space.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::table::Table;

/// Stands for the tick of a mark that has yet to be made.
const NEXT_MARK: u64 = u64::MAX;

/// Any mutable use of the list counts as a change, so no operation can forget to record one. Queries write through
/// shared references, and call [`note_change`](Self::note_change) if they write a tracked type.
pub(crate) struct Tables {
    list: Vec<Table>,
    /// The tick of the first mark after the latest change.
    quiet_from: AtomicU64,
}

impl Default for Tables {
    fn default() -> Self {
        Self { list: Vec::new(), quiet_from: NEXT_MARK.into() }
    }
}

impl Tables {
    /// Systems that run side by side may race here, but all store the same number.
    #[inline(always)]
    pub(crate) fn note_change(&self) {
        self.quiet_from.store(NEXT_MARK, Relaxed);
    }

    #[inline]
    pub(crate) fn note_mark(&mut self, tick: u64) {
        let quiet_from = self.quiet_from.get_mut();
        *quiet_from = tick.min(*quiet_from);
    }

    /// Whether there may have been a change after the mark with this tick.
    #[inline]
    pub(crate) fn changed_since(&self, tick: u64) -> bool {
        tick < self.quiet_from.load(Relaxed)
    }

    /// For a write to one value, which leaves every row where it is.
    #[inline(always)]
    pub(super) fn values_mut(&mut self, is_tracked: bool) -> &mut [Table] {
        if is_tracked {
            self.note_change();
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
        *self.quiet_from.get_mut() = NEXT_MARK;
        &mut self.list
    }
}
