//! The single allocation behind a table.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

use super::memory::{CACHE_LINE, HUGE_BLOCK, HUGE_PAGE, advise_huge_pages};
use crate::schema::Archetype;

/// From this many rows on, every lane starts on a cache line.
const ALIGNED_ROWS: usize = 256;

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

    /// Allocation for at least `rows` rows, unless that is too many or memory has run out.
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
