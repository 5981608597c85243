//! The allocator of every test here. It ends the program if a block is freed with a different layout than it was
//! allocated with, which no sanitizer detects. It also counts each thread's bytes.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Write;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
}

/// The bytes that this thread has allocated, less those that it has freed.
pub fn bytes_held() -> isize {
    HELD.get()
}

/// Runs `work`, and tells LeakSanitizer that what it allocates need not be freed.
pub fn may_leak<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(asan)]
    unsafe extern "C" {
        safe fn __lsan_disable();
        safe fn __lsan_enable();
    }
    #[cfg(asan)]
    __lsan_disable();
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    #[cfg(asan)]
    __lsan_enable();
    result.unwrap_or_else(|payload| std::panic::resume_unwind(payload))
}

/// Keeps each block's layout just before it.
struct Checking;

#[global_allocator]
static ALLOCATOR: Checking = Checking;

/// The layout to request from the system allocator, and the offset in it of the caller's block. The block is never
/// aligned to more than the caller asked for, which exposes a layout with too small an alignment.
fn padded(layout: Layout) -> Option<(Layout, usize)> {
    let align = (2 * layout.align()).max(size_of::<Layout>());
    let offset = align + layout.align();
    Some((Layout::from_size_align(layout.size().checked_add(offset)?, align).ok()?, offset))
}

// SAFETY: each block lies within a block from the system allocator, at a multiple of its own alignment.
unsafe impl GlobalAlloc for Checking {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((whole, offset)) = padded(layout) else { return std::ptr::null_mut() };
        // SAFETY: the size is not zero, and the offset leaves room for a layout.
        unsafe {
            let start = System.alloc(whole);
            if start.is_null() {
                return start;
            }
            HELD.set(HELD.get() + layout.size() as isize);
            start.add(offset).cast::<Layout>().sub(1).write_unaligned(layout);
            start.add(offset)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` wrote it there.
        let made = unsafe { block.cast::<Layout>().sub(1).read_unaligned() };
        let (whole, offset) = match padded(layout) {
            Some(padded) if made == layout => padded,
            _ => {
                let _ =
                    writeln!(std::io::stderr(), "allocated as {made:?}, but freed as {layout:?}");
                std::process::abort();
            }
        };
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the system's block, and its layout.
        unsafe { System.dealloc(block.sub(offset), whole) }
    }
}
