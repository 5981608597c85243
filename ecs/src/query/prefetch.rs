//! Loading columns before they are used, in a run whose spaces do not fit in the cache.
//!
//! All of it is only a hint, so it does no harm that a thread may take on other work meanwhile.

use std::cell::Cell;

use crate::storage::{CACHE_LINE, prefetch_bytes};

/// How much of a column is asked for at once.
const START: usize = 2048;

/// A longer column is loaded in strips by the loop that reads it, so only its first line is asked for at once.
const LONG: usize = 4 * START;

thread_local! {
    /// Whether this thread is in a run whose spaces will not be in the cache at their next turn.
    pub(crate) static IS_COLD: Cell<bool> = const { Cell::new(false) };
}

/// Starts to load a column of the next space.
#[inline]
pub(crate) fn prefetch_column(start: *const u8, len: usize) {
    prefetch_bytes(start, if len > LONG && IS_COLD.get() { CACHE_LINE } else { len.min(START) });
}
