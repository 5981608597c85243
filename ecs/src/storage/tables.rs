//! The list of a storage's tables, with two words that summarise the changes in the whole space. They tell quickly
//! whether anything has changed since a *mark*, a moment that `Space::mark` recorded.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::table::Table;

/// A value of `Tables::written` that means that rows may have been added, removed or moved.
const ANYTHING: u64 = u64::MAX;

/// A storage's tables. Any mutable use of the list counts as a change to everything, so no
/// operation can forget to record its change. Queries write through shared references, and call
/// [`note_writes`](Self::note_writes) for their tracked types.
pub(crate) struct Tables {
    list: Vec<Table>,
    /// The [bits](crate::schema::Archetype::bit) of the tracked types that were written since the latest mark.
    written: AtomicU64,
    /// The tick of the last mark that found changes in `written` and cleared it. For any earlier mark, something may
    /// have changed.
    quiet_from: u64,
}

impl Default for Tables {
    fn default() -> Self {
        Self { list: Vec::new(), written: ANYTHING.into(), quiet_from: 0 }
    }
}

impl Tables {
    #[inline(always)]
    pub(crate) fn note_writes(&self, types: u64) {
        if self.written.load(Relaxed) & types != types {
            self.written.fetch_or(types, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn note_mark(&mut self, tick: u64) {
        if std::mem::take(self.written.get_mut()) != 0 {
            self.quiet_from = tick;
        }
    }

    /// Whether rows, or values of the types with these bits, may have changed after the mark with this tick.
    #[inline]
    pub(crate) fn changed_since(&self, tick: u64, types: impl FnOnce() -> u64) -> bool {
        let written = self.written.load(Relaxed);
        tick < self.quiet_from || written == ANYTHING || (written != 0 && written & types() != 0)
    }

    /// The tables, for a write to one value that moves no rows. `tracked` is the bit of the value's
    /// type, or 0 if the type is not tracked.
    #[inline(always)]
    pub(super) fn values_mut(&mut self, tracked: u64) -> &mut [Table] {
        *self.written.get_mut() |= tracked;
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
        *self.written.get_mut() = ANYTHING;
        &mut self.list
    }
}
