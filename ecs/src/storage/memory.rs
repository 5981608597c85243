//! Raw memory: the allocation behind a table, and copies and hints that suit the processor.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering, fence};
use std::sync::{Arc, OnceLock};

use crate::schema::Archetype;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Blocks of at least this many bytes are aligned to huge pages. Below this size, a half-used huge page would be a
/// large share of a block, and a copy of the block would fit in the cache.
pub(crate) const HUGE_BLOCK: usize = 4 * HUGE_PAGE;
/// From this many rows on, every lane starts on a cache line.
const ALIGNED_ROWS: usize = 256;

/// One uninitialised allocation for `capacity` rows of an archetype. It is divided into *lanes*: arrays with one
/// element for each row, such as a component's values or its ticks.
pub(super) struct Block {
    pub(super) archetype: &'static Archetype,
    start: NonNull<u8>,
    capacity: usize,
    /// The archetype that the block was allocated for. That archetype's rows are at least as large and as aligned as
    /// those of `archetype`.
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

    /// Allocates at least `rows` rows. Returns `None` if that is too many or memory has run out.
    pub(super) fn new(archetype: &'static Archetype, rows: usize) -> Option<Self> {
        let capacity = match rows {
            0 => return Some(Self::empty(archetype)),
            1..ALIGNED_ROWS => rows,
            // An odd number of cache lines. With a power of two, the lanes of one row would all compete
            // for one set of the cache.
            _ => (rows.div_ceil(CACHE_LINE) | 1).checked_mul(CACHE_LINE)?,
        };
        u32::try_from(capacity).ok()?;
        let layout = Self::layout(archetype, capacity)?;
        // SAFETY: the size is not zero, since every row holds an entity index.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
        advise_huge_pages(start.as_ptr(), layout.size());
        Some(Self { archetype, start, capacity, made_for: archetype })
    }

    /// Whether the block could hold the same number of rows of another archetype without being mostly wasted.
    pub(super) fn suits(&self, other: &Archetype) -> bool {
        let room = self.made_for.row_size;
        (room / 2..=room).contains(&other.row_size) && other.align <= self.made_for.align
    }

    /// Becomes a block of an archetype that it [suits](Self::suits), and whose components are a superset or a subset of
    /// the current ones. The first `rows` rows of the lanes that both have are kept.
    pub(super) fn convert(&mut self, to: &'static Archetype, rows: usize) {
        assert!(self.suits(to) && rows <= self.capacity);
        let lanes = self.archetype.shared_lanes(to);
        let mut lanes: Vec<_> = lanes.filter(|(lane, offset)| lane.offset != *offset).collect();
        // All lanes move in one direction. The lane furthest in that direction goes first, so that none is overwritten
        // before it has moved.
        lanes.sort_unstable_by_key(
            |&(lane, offset)| if offset < lane.offset { offset } else { !offset },
        );
        for (lane, offset) in lanes {
            // SAFETY: the lanes of both archetypes lie within the block.
            unsafe { self.lane(lane.offset).copy_to(self.lane(offset), rows * lane.size) };
        }
        self.archetype = to;
    }

    /// Whether a block for `rows` rows would be much smaller than this one.
    pub(super) fn is_too_large_for(&self, rows: usize) -> bool {
        let padding = if rows < ALIGNED_ROWS { 0 } else { 2 * CACHE_LINE };
        self.capacity > rows + padding || self.made_for.row_size > self.archetype.row_size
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

    pub(super) fn bytes(&self) -> usize {
        self.made_for.row_size * self.capacity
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

/// A value that systems write through a shared reference, as they do a table's columns.
#[derive(Default)]
pub(crate) struct SystemCell<T>(UnsafeCell<T>);

// SAFETY: it is written through `pointer` only by a system that has exclusive access to it.
unsafe impl<T: Send + Sync> Sync for SystemCell<T> {}

impl<T> SystemCell<T> {
    #[inline(always)]
    pub(crate) fn get(&self) -> &T {
        // SAFETY: whoever writes through `pointer` has made sure that nobody calls this meanwhile.
        unsafe { &*self.0.get() }
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }

    #[inline(always)]
    pub(crate) fn pointer(&self) -> *mut T {
        self.0.get()
    }
}

/// Tells AddressSanitizer whether some memory may be used, since it cannot see which rows of an
/// allocation are spare. Without `cfg(asan)` this does nothing.
#[inline(always)]
pub(super) fn set_poisoned(start: *const u8, size: usize, poisoned: bool) {
    #[cfg(asan)]
    {
        unsafe extern "C" {
            // They change only the sanitizer's own records.
            safe fn __asan_poison_memory_region(start: *const u8, size: usize);
            safe fn __asan_unpoison_memory_region(start: *const u8, size: usize);
        }
        match poisoned {
            true => __asan_poison_memory_region(start, size),
            false => __asan_unpoison_memory_region(start, size),
        }
    }
    #[cfg(not(asan))]
    let _ = (start, size, poisoned);
}

/// Asks Linux to back a large allocation with huge pages. Page faults are most of the cost of filling fresh memory, and
/// a huge page saves 511 of every 512 faults.
#[inline]
pub(super) fn advise_huge_pages(start: *mut u8, size: usize) {
    #[cfg(target_os = "linux")]
    if size >= HUGE_BLOCK / 2 {
        let skip = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let size = (size - skip) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: this advice changes no contents and no mapping. It is only a hint, and may fail.
        unsafe { libc::madvise(start.wrapping_add(skip).cast(), size, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (start, size);
}

/// Prefetches the cache line at an address.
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

/// Prefetches the start of a column of `len` bytes. The processor's own prefetcher takes over from there.
#[inline]
pub(crate) fn prefetch_column(start: *const u8, len: usize) {
    prefetch_bytes(start, len.min(2048));
}

/// Prefetches a value, or the first kilobyte of it.
#[inline(always)]
pub(crate) fn prefetch_all<T: ?Sized>(value: &T) {
    prefetch_bytes(ptr::from_ref(value).cast(), size_of_val(value).min(1024));
}

#[inline(always)]
pub(crate) fn prefetch_bytes(start: *const u8, len: usize) {
    let lines = if len == 0 { 0 } else { (start.addr() % 64 + len).div_ceil(64) };
    (0..lines).for_each(|line| prefetch(start.wrapping_add(64 * line)));
}

/// Copies one value. Most are so small that a call to `memcpy` would cost more than the copy.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy_value(from: *const u8, to: *mut u8, size: usize) {
    // SAFETY: the caller's contract, and each arm's sizes suit its `N`.
    unsafe {
        match size {
            8..=16 => copy_both_ends::<8>(from, to, size),
            4..8 => copy_both_ends::<4>(from, to, size),
            17..=32 => copy_both_ends::<16>(from, to, size),
            33..=64 => copy_both_ends::<32>(from, to, size),
            _ => from.copy_to_nonoverlapping(to, size),
        }
    }
}

/// Copies the value at `gap` to `destination`, and then the value at `filler` to `gap`. Either copy may be left out.
/// It is like two calls of [`copy_value`], with one test of the size.
///
/// # Safety
/// Each pointer is valid for `size` bytes, and no two of the values overlap.
#[inline(always)]
pub(super) unsafe fn move_value_and_fill_gap(
    gap: *mut u8,
    destination: Option<*mut u8>,
    filler: Option<*mut u8>,
    size: usize,
) {
    macro_rules! with {
        ($copy:expr) => {{
            if let Some(destination) = destination {
                $copy(gap, destination, size);
            }
            if let Some(filler) = filler {
                $copy(filler, gap, size);
            }
        }};
    }
    // SAFETY: the caller's contract, and each arm's sizes suit its `N`.
    unsafe {
        match size {
            8..=16 => with!(copy_both_ends::<8>),
            4..8 => with!(copy_both_ends::<4>),
            17..=32 => with!(copy_both_ends::<16>),
            33..=64 => with!(copy_both_ends::<32>),
            0 => {}
            _ => with!(ptr::copy_nonoverlapping::<u8>),
        }
    }
}

/// Copies any size from `N` to `2 × N` as two blocks of `N` bytes, which may overlap each other.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], and `size` is at least `N`.
#[inline(always)]
unsafe fn copy_both_ends<const N: usize>(from: *const u8, to: *mut u8, size: usize) {
    // SAFETY: the caller's contract, so both blocks lie within the value.
    unsafe {
        from.copy_to_nonoverlapping(to, N);
        from.add(size - N).copy_to_nonoverlapping(to.add(size - N), N);
    }
}

/// Copies with non-temporal stores, for memory that would not stay in the cache anyway. An ordinary write first reads
/// the cache line that it overwrites. These stores do not, which saves a third of the memory traffic.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn copy_past_cache(from: *const u8, to: *mut u8, size: usize) {
    let suits = cfg!(target_arch = "x86_64") && to.addr().is_multiple_of(CACHE_LINE);
    let streamed = if suits { size - size % CACHE_LINE } else { 0 };
    #[cfg(target_arch = "x86_64")]
    if streamed > 0 {
        // SAFETY: whole lines within both ranges, written at aligned addresses. The fence orders the writes like
        // ordinary ones. It is assembly because intrinsics would read padding and pointers as integers.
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

/// An `Option<Box<T>>` that can also be filled through a shared reference. Unlike a `OnceLock` it is one word, and
/// unlike a `OnceBox` it lends its value mutably.
pub(super) struct LazyBox<T>(AtomicPtr<T>, PhantomData<OnceLock<Box<T>>>);

impl<T> Default for LazyBox<T> {
    fn default() -> Self {
        Self(AtomicPtr::default(), PhantomData)
    }
}

impl<T> From<T> for LazyBox<T> {
    fn from(value: T) -> Self {
        Self(AtomicPtr::new(Box::into_raw(Box::new(value))), PhantomData)
    }
}

impl<T> LazyBox<T> {
    #[inline(always)]
    pub(super) fn as_ref(&self) -> Option<&T> {
        // SAFETY: the pointer is null or owns a box, and once it owns a box it changes only through `&mut self`.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    #[inline(always)]
    pub(super) fn as_mut(&mut self) -> Option<&mut T> {
        // SAFETY: the pointer is null or owns a box, which is borrowed exclusively.
        unsafe { self.0.get_mut().as_mut() }
    }

    /// If threads race to fill it, each may call `make`, and all but one of the values are dropped.
    #[inline]
    pub(super) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.as_ref().unwrap_or_else(|| self.fill(make()))
    }

    #[cold]
    fn fill(&self, value: T) -> &T {
        let (null, new) = (ptr::null_mut(), Box::into_raw(Box::new(value)));
        if self.0.compare_exchange(null, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: the box was made above, and no other thread has seen it.
            drop(unsafe { Box::from_raw(new) });
        }
        self.as_ref().expect("this thread or another has filled it")
    }

    #[inline]
    pub(super) fn get_or_insert_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.get_or_init(T::default);
        self.as_mut().expect("it was just filled")
    }
}

impl<T> Drop for LazyBox<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(value) = NonNull::new(*self.0.get_mut()) {
            // SAFETY: the pointer owns a box, and is not used again.
            drop(unsafe { Box::from_raw(value.as_ptr()) });
        }
    }
}

/// A value that its clones share until one of them is written.
#[derive(Clone, Default)]
pub(crate) struct CopyOnWrite<T>(Arc<T>);

impl<T: Clone> CopyOnWrite<T> {
    /// Like [`Arc::make_mut`], but faster. That function must allow for weak references, so it uses an atomic exchange,
    /// which makes the processor wait for every earlier cache miss.
    #[inline(always)]
    pub(crate) fn make_mut(&mut self) -> &mut T {
        #[cold]
        #[inline(never)]
        fn unshare<T: Clone>(shared: &mut Arc<T>) -> &mut T {
            Arc::make_mut(shared)
        }
        if Arc::strong_count(&self.0) > 1 {
            return unshare(&mut self.0);
        }
        fence(Ordering::Acquire);
        // SAFETY: this is the only strong reference, it is borrowed exclusively, and the type makes no weak ones. The
        // fence orders the caller's writes after all that was done through the clones that have been dropped.
        unsafe { &mut *Arc::as_ptr(&self.0).cast_mut() }
    }
}

impl<T> std::ops::Deref for CopyOnWrite<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}
