//! Counting heap allocations, and controlling whether large allocations get new pages from the operating system.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// What one thread has asked of [`Counting`].
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// How often it has allocated or reallocated.
    pub calls: usize,
    /// The bytes that it has allocated, less those that it has freed.
    pub bytes: isize,
}

thread_local!(static USAGE: Cell<Usage> = const { Cell::new(Usage { calls: 0, bytes: 0 }) });

/// This thread's counts.
pub fn usage() -> Usage {
    USAGE.get()
}

/// The system's allocator, with counts for each thread.
pub struct Counting;

#[inline]
fn count(calls: usize, bytes: isize) {
    let old = USAGE.get();
    USAGE.set(Usage { calls: old.calls + calls, bytes: old.bytes.wrapping_add(bytes) });
}

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as isize);
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(1, size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, -(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Chooses whether large blocks are mapped anew from the system (`fresh`), as in a program that has just started, or
/// are kept by the allocator and reused, as in one that has run for a while.
///
/// glibc normally raises its thresholds as a program runs, which moves it from the first behaviour to the second. So
/// without this call a benchmark's page faults would depend on what ran before it. The thresholds set here are the
/// lowest and the highest that glibc would choose by itself.
pub fn set_fresh(fresh: bool) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these settings change only where later blocks come from.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, if fresh { 128 << 10 } else { 32 << 20 });
        libc::mallopt(libc::M_TRIM_THRESHOLD, if fresh { 128 << 10 } else { 64 << 20 });
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    let _ = fresh;
}

/// Makes room in a vector, on huge pages if it is large.
pub(crate) fn reserve_huge<T>(values: &mut Vec<T>, additional: usize) {
    values.reserve(additional);
    #[cfg(target_os = "linux")]
    if let size @ 0x20_0000.. = values.capacity() * size_of::<T>() {
        let start = values.as_mut_ptr().map_addr(|address| address & !0xfff);
        // SAFETY: this advice changes no contents and no mapping.
        unsafe { libc::madvise(start.cast(), size, libc::MADV_HUGEPAGE) };
    }
}
