//! Under AddressSanitizer, the spare rows of a table are poisoned.

use spaces_ecs::{Random, Space};

#[allow(unsafe_code, reason = "it only reads the sanitizer's own records")]
unsafe extern "C" {
    safe fn __asan_address_is_poisoned(address: *const u8) -> i32;
}

/// Whether the last row of the first table is poisoned, and whether the one after it is.
fn poisoned(space: &Space) -> [bool; 2] {
    let end = space.table(0).unwrap().column::<Random>().unwrap().as_ptr_range().end;
    [end.wrapping_sub(1), end].map(|row| __asan_address_is_poisoned(row.cast()) != 0)
}

#[test]
fn the_row_after_the_last_is_poisoned() {
    let mut space = Space::new("watched");
    let first = space.spawn_batch((0..4).map(Random::new)).next().unwrap();
    space.spawn(Random::new(4));
    assert_eq!(poisoned(&space), [false, true]);
    space.spawn_batch([Random::new(5)]);
    assert_eq!(poisoned(&space), [false, true]);
    space.despawn(first).unwrap();
    assert_eq!(poisoned(&space), [false, true]);
}
