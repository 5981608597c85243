//! Tells AddressSanitizer which rows are in use, since it cannot see within one allocation.
//!
//! Spare rows are closed, and opened when room is reserved. Without `cfg(asan)` this does nothing.
#![cfg_attr(asan, allow(unsafe_code))]

use std::ops::Range;

use super::table::Table;

#[cfg(asan)]
unsafe extern "C" {
    // They change only the sanitizer's own records.
    safe fn __asan_poison_memory_region(start: *const u8, size: usize);
    safe fn __asan_unpoison_memory_region(start: *const u8, size: usize);
}

#[cfg(asan)]
impl Table {
    pub(super) fn open(&self, rows: Range<usize>) {
        for lane in self.all_lanes() {
            __asan_unpoison_memory_region(self.cell(lane, rows.start), rows.len() * lane.size);
        }
    }

    pub(super) fn close(&self, rows: Range<usize>) {
        for lane in self.all_lanes() {
            __asan_poison_memory_region(self.cell(lane, rows.start), rows.len() * lane.size);
        }
    }
}

#[cfg(not(asan))]
impl Table {
    #[inline(always)]
    pub(super) fn open(&self, _: Range<usize>) {}

    #[inline(always)]
    pub(super) fn close(&self, _: Range<usize>) {}
}
