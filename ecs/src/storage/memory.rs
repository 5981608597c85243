//! Copies and hints that suit how the processor and the system handle memory.
#![allow(unsafe_code)]

pub(super) const CACHE_LINE: usize = 64;
pub(super) const HUGE_PAGE: usize = 2 << 20;
/// Below this, a half-used huge page would be a large share of a block, and a copy of the block
/// would fit in the cache.
pub(super) const HUGE_BLOCK: usize = 4 * HUGE_PAGE;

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
/// As for [`std::ptr::copy_nonoverlapping`].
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

/// Copies to memory that would not stay in the cache anyway. An ordinary write first reads the line
/// that it overwrites; this does not, which saves a third of the traffic.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn copy_past_cache(from: *const u8, to: *mut u8, size: usize) {
    let suits = cfg!(target_arch = "x86_64") && to.addr().is_multiple_of(CACHE_LINE);
    let streamed = if suits { size - size % CACHE_LINE } else { 0 };
    #[cfg(target_arch = "x86_64")]
    if streamed > 0 {
        // SAFETY: whole lines within both ranges, written at aligned addresses. The fence orders the
        // writes like ordinary ones. Intrinsics would read padding and pointers as integers.
        unsafe {
            std::arch::asm!(
                "2:",
                "prefetcht0 [{from} + {at} + 1024]",
                ".irp part, 0, 16, 32, 48",
                "movups {value}, [{from} + {at} + \\part]",
                "movntps [{to} + {at} + \\part], {value}",
                ".endr",
                "add {at}, 64",
                "cmp {at}, {end}",
                "jb 2b",
                "sfence",
                from = in(reg) from,
                to = in(reg) to,
                end = in(reg) streamed,
                at = inout(reg) 0_usize => _,
                value = out(xmm_reg) _,
                options(nostack),
            );
        }
    }
    // SAFETY: the rest of both ranges.
    unsafe { from.add(streamed).copy_to_nonoverlapping(to.add(streamed), size - streamed) };
}
