//! Prefetching columns, in a run whose spaces do not all fit in the CPU cache.
//!
//! Prefetches are only hints, so it does no harm if a thread takes on other work while its `IS_COLD` is set.

use std::cell::Cell;

use crate::storage::{CACHE_LINE, prefetch_bytes};

/// How many bytes at the start of a column are prefetched.
const START: usize = 2048;

/// A column with more bytes than this is prefetched in strips by the loop that reads it, so only
/// its first cache line is prefetched here.
const LONG: usize = 4 * START;

thread_local! {
    /// Whether this thread is in a *cold* run: one whose spaces will have left the cache by their
    /// next step.
    pub(crate) static IS_COLD: Cell<bool> = const { Cell::new(false) };
}

/// Prefetches the start of a column of the next space.
#[inline]
pub(crate) fn prefetch_column(start: *const u8, len: usize) {
    prefetch_bytes(start, if len > LONG && IS_COLD.get() { CACHE_LINE } else { len.min(START) });
}
