//! Loading columns before they are used, in a run whose spaces do not fit in the cache.
//!
//! The start of each column of the next space is asked for at once. The rest goes on this thread's
//! *backlog*, which loops work off as they go, so that memory is busy while they compute. All of it is only
//! a hint, so it does no harm that a thread may take on other work meanwhile.

use std::cell::{Cell, RefCell};

use crate::storage::{CACHE_LINE, prefetch_bytes};

/// How much of a column is asked for at once.
const START: usize = 2048;

/// A longer column is loaded in strips by the loop that reads it, so only its first line is asked for at once.
const LONG: usize = 4 * START;

/// Any more of a column would be gone from the cache again before it was used.
const MOST: usize = 64 << 10;

/// How many columns the backlog holds.
const COLUMNS: usize = 8;

thread_local! {
    static IS_COLD: Cell<bool> = const { Cell::new(false) };
    static BACKLOG: RefCell<([Stretch; COLUMNS], usize)> = const { RefCell::new(([Stretch::NONE; COLUMNS], 0)) };
}

/// Some memory that is soon to be used.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    start: *const u8,
    len: usize,
}

impl Stretch {
    const NONE: Self = Self { start: std::ptr::null(), len: 0 };

    /// Takes up to this many bytes off the backlog.
    #[inline]
    pub fn from_backlog(bytes: usize) -> Self {
        BACKLOG.with_borrow_mut(|(columns, count)| {
            let Some(last) = columns[..*count].last_mut() else { return Self::NONE };
            let taken = last.take(bytes);
            *count -= usize::from(last.len == 0);
            taken
        })
    }

    /// Starts to load the next few cache lines, and moves past them.
    #[inline(always)]
    pub fn prefetch<const LINES: usize>(&mut self) {
        if self.len > 0 {
            let start = self.take(LINES * CACHE_LINE).start;
            (0..LINES)
                .for_each(|line| crate::storage::prefetch(start.wrapping_add(line * CACHE_LINE)));
        }
    }

    #[inline(always)]
    fn take(&mut self, bytes: usize) -> Self {
        let taken = Self { start: self.start, len: self.len.min(bytes) };
        (self.start, self.len) = (self.start.wrapping_add(taken.len), self.len - taken.len);
        taken
    }
}

/// Whether this thread is in a run whose spaces will not be in the cache at their next turn.
#[inline]
pub fn is_cold() -> bool {
    IS_COLD.get()
}

/// Says so, and empties the backlog.
#[inline]
pub(crate) fn set_cold(is_cold: bool) {
    IS_COLD.set(is_cold);
    BACKLOG.with_borrow_mut(|(_, count)| *count = 0);
}

/// Starts to load a column of the next space.
#[inline]
pub(crate) fn prefetch_column(start: *const u8, len: usize) {
    let now = if len > LONG && is_cold() { CACHE_LINE } else { len.min(START) };
    prefetch_bytes(start, now);
    if len > now {
        put_off(Stretch { start: start.wrapping_add(now), len: len.min(MOST) - now });
    }
}

#[inline(never)]
fn put_off(rest: Stretch) {
    BACKLOG.with_borrow_mut(|(columns, count)| {
        if *count < COLUMNS && columns[..*count].iter().all(|it| it.start != rest.start) {
            columns[*count] = rest;
            *count += 1;
        }
    });
}
