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

#[cfg(all(test, asan))]
mod tests {
    use crate::{Random, Space};

    unsafe extern "C" {
        safe fn __asan_address_is_poisoned(address: *const u8) -> i32;
    }

    /// Whether the last row of the first table is closed, and whether the one after it is.
    fn closed(space: &Space) -> [bool; 2] {
        let end = space.table(0).unwrap().column::<Random>().unwrap().as_ptr_range().end;
        [end.wrapping_sub(1), end].map(|row| __asan_address_is_poisoned(row.cast()) != 0)
    }

    #[test]
    fn the_row_after_the_last_is_closed() {
        let mut space = Space::new("fenced");
        let first = space.spawn_batch((0..4).map(Random::new)).next().unwrap();
        space.spawn(Random::new(4));
        assert_eq!(closed(&space), [false, true]);
        space.spawn_batch([Random::new(5)]);
        assert_eq!(closed(&space), [false, true]);
        space.despawn(first).unwrap();
        assert_eq!(closed(&space), [false, true]);
    }
}
