//! The single allocation behind a table.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

use crate::schema::Archetype;

/// From this many rows on, every lane starts on a cache line.
const ALIGNED_ROWS: usize = 256;
const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Below this, a half-used huge page would be a large share of the block.
const HUGE_BLOCK: usize = 4 * HUGE_PAGE;

/// Uninitialised room for `capacity` rows of an archetype.
pub(super) struct Block {
    pub archetype: &'static Archetype,
    start: NonNull<u8>,
    capacity: usize,
    /// The archetype that it was allocated for, whose rows are at least as large and as aligned.
    made_for: &'static Archetype,
}

// SAFETY: a block is owned memory, and all that is put in it is `Send` and `Sync`.
unsafe impl Send for Block {}
// SAFETY: as above. Writing through a shared block is unsafe, and argued where it is done.
unsafe impl Sync for Block {}

impl Block {
    pub(super) fn empty(archetype: &'static Archetype) -> Self {
        let start = NonNull::new(ptr::without_provenance_mut(archetype.align));
        Self {
            archetype,
            start: start.expect("an alignment is not zero"),
            capacity: 0,
            made_for: archetype,
        }
    }

    /// Room for at least `rows` rows, unless that is too many or memory has run out.
    pub(super) fn new(archetype: &'static Archetype, rows: usize) -> Option<Self> {
        let capacity = match rows {
            0 => return Some(Self::empty(archetype)),
            1..ALIGNED_ROWS => rows,
            // An odd multiple, or a row's lanes would all fall into one set of the cache.
            _ => (rows.div_ceil(CACHE_LINE) | 1).checked_mul(CACHE_LINE)?,
        };
        u32::try_from(capacity).ok()?;
        let layout = Self::layout(archetype, capacity)?;
        // SAFETY: the size is not zero, since every row holds an entity index.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        advise_huge_pages(start.as_ptr(), layout.size());
        Some(Self { archetype, start, capacity, made_for: archetype })
    }

    /// Whether it could hold as many rows of another archetype, and would not be mostly wasted.
    pub(super) fn suits(&self, other: &Archetype) -> bool {
        let room = self.made_for.row_size;
        (room / 2..=room).contains(&other.row_size) && other.align <= self.made_for.align
    }

    /// Becomes a block of an archetype that it [suits](Self::suits), and that has only more components
    /// or only fewer. The first `rows` rows of the lanes that both have are kept.
    pub(super) fn convert(&mut self, to: &'static Archetype, rows: usize) {
        assert!(self.suits(to) && rows <= self.capacity);
        let lanes = self.archetype.shared_lanes(to);
        let mut lanes: Vec<_> = lanes.filter(|(lane, offset)| lane.offset != *offset).collect();
        // They all move the same way, so the one in front goes first.
        lanes.sort_unstable_by_key(
            |&(lane, offset)| if offset < lane.offset { offset } else { !offset },
        );
        for (lane, offset) in lanes {
            // SAFETY: the lanes of both archetypes lie within the block.
            unsafe { self.lane(lane.offset).copy_to(self.lane(offset), rows * lane.size) };
        }
        self.archetype = to;
    }

    fn layout(archetype: &Archetype, capacity: usize) -> Option<Layout> {
        let size = archetype.row_size.checked_mul(capacity)?;
        let wish = match capacity {
            _ if size >= HUGE_BLOCK => HUGE_PAGE,
            ALIGNED_ROWS.. => CACHE_LINE,
            _ => 1,
        };
        Layout::from_size_align(size, archetype.align.max(wish)).ok()
    }

    #[inline(always)]
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The start of the lane at `offset`.
    #[inline(always)]
    pub(super) fn lane(&self, offset: usize) -> *mut u8 {
        self.start.as_ptr().wrapping_add(offset * self.capacity)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.capacity > 0 {
            let layout = Self::layout(self.made_for, self.capacity).expect("it was allocated");
            // SAFETY: allocated in `new` with the layout of this archetype and capacity.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) };
        }
    }
}

/// Page faults are most of the cost of filling fresh memory, and a huge page saves 511 of 512.
#[inline]
pub(super) fn advise_huge_pages(start: *mut u8, size: usize) {
    #[cfg(target_os = "linux")]
    if size >= HUGE_BLOCK / 2 {
        let skip = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let size = (size - skip) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: this advice changes no contents and no mapping. It is only a wish, and may fail.
        unsafe { libc::madvise(start.wrapping_add(skip).cast(), size, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (start, size);
}

/// Starts to load the cache line at an address.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that cannot fault, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Copies one value. Most are so small that a call to `memcpy` would cost more than the copy.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy_value(from: *const u8, to: *mut u8, size: usize) {
    /// Covers any size from `N` to `2 × N` with two copies, which may overlap each other.
    #[inline(always)]
    unsafe fn both_ends<const N: usize>(from: *const u8, to: *mut u8, size: usize) {
        // SAFETY: `size` is at least `N`, so both lie within the value.
        unsafe {
            from.copy_to_nonoverlapping(to, N);
            from.add(size - N).copy_to_nonoverlapping(to.add(size - N), N);
        }
    }
    // SAFETY: the caller's contract, and each arm's sizes suit its `N`.
    unsafe {
        match size {
            8..=16 => both_ends::<8>(from, to, size),
            4..8 => both_ends::<4>(from, to, size),
            17..=32 => both_ends::<16>(from, to, size),
            33..=64 => both_ends::<32>(from, to, size),
            _ => from.copy_to_nonoverlapping(to, size),
        }
    }
}
