//! Generational handles for the objects that C owns, so that using a stale handle is an error and not a use after free.
//!
//! Each slot has an atomic state word that works as a non-blocking reader-writer lock. Its upper half is the upper half
//! of the slot's current handle. Its lower half is the number of readers, or `EXCLUSIVE`. A vacant slot stays locked
//! exclusively. Slots never move and are never freed.
//!
//! A process may have several copies of this library, as when a host and its plug-in both link it statically. So each
//! handle is XORed with a random [`salt`] before C sees it, and any other copy rejects it.

use std::cell::UnsafeCell;
use std::hash::{BuildHasher, RandomState};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use parking_lot::Mutex;

use crate::status::{Result, SP_BUSY, SP_DEAD, fail};

/// Masks the lower half of a handle, which is its slot's index. The upper half has the kind of object in its top byte,
/// and below that a generation.
const LOWER: u64 = u32::MAX as u64;
const EXCLUSIVE: u64 = LOWER;
const GENERATIONS: u64 = 0xff_ffff << 32;
/// The number of slots in the first block. Each block is twice as large as the one before.
const FIRST: u64 = 64;
const BLOCKS: usize = 26;

/// The block of a handle's slot, and the slot's position in that block. The handle is without its salt.
#[inline]
fn position(handle: u64) -> (usize, usize) {
    let shifted = (handle & LOWER) + FIRST;
    ((shifted / FIRST).ilog2() as usize, (shifted - (1 << shifted.ilog2())) as usize)
}

/// A random number that identifies this copy of the library. It affects the values of handles, and no result of a
/// simulation.
#[inline]
pub(crate) fn salt() -> u64 {
    static SALT: OnceLock<u64> = OnceLock::new();
    *SALT.get_or_init(|| {
        let salt = RandomState::new().hash_one(ptr::from_ref(&SALT));
        spaces_ecs::dynamic::set_handles_apart(salt);
        // Keep the salt's top byte zero. A handle's top byte is its kind, which is not zero, so no salted handle is
        // zero.
        salt >> 8
    })
}

/// A block of slots. The states are in an array of their own, so that locking thousands of spaces touches few cache
/// lines.
struct Block<T> {
    states: Box<[AtomicU64]>,
    values: Box<[UnsafeCell<MaybeUninit<T>>]>,
}

pub(crate) struct Handles<T> {
    noun: &'static str,
    kind: u8,
    blocks: [OnceLock<Block<T>>; BLOCKS],
    blocks_made: AtomicUsize,
    /// The address of each block's states, or null, indexed by the logarithm of the block's size. A lookup through this
    /// and `first_values` takes fewer instructions than one through `blocks`.
    first_states: [AtomicPtr<AtomicU64>; 33],
    /// As `first_states`, for each block's values.
    first_values: [AtomicPtr<T>; 33],
    /// A copy of the [`salt`], set by the first insertion. It is cheaper to read than the `OnceLock`.
    salt: AtomicU64,
    vacant: Mutex<Vacant>,
}

struct Vacant {
    /// The handle that each vacant slot will have when it is next used.
    handles: Vec<u64>,
    /// The index of the first slot that has never been used.
    next_index: u64,
}

// SAFETY: the states let a value have many readers or one writer, as a lock does.
unsafe impl<T: Send + Sync> Sync for Handles<T> {}

/// A lock guard: shared access to one object, or exclusive access if it was borrowed that way.
pub(crate) struct Borrow<T: 'static> {
    state: &'static AtomicU64,
    value: *mut T,
}

/// An exclusive borrow that remembers the state to restore, so that ending it takes one store and no load.
pub(crate) struct Exclusive<T: 'static> {
    state: &'static AtomicU64,
    free: u64,
    value: *mut T,
}

impl<T> Exclusive<T> {
    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> &mut T {
        // SAFETY: the slot is borrowed exclusively, and so has a value.
        unsafe { &mut *self.value }
    }
}

impl<T> Drop for Exclusive<T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.state.store(self.free, Release);
    }
}

impl<T> Handles<T> {
    pub(crate) const fn new(noun: &'static str, kind: u8) -> Self {
        Self {
            noun,
            kind,
            blocks: [const { OnceLock::new() }; BLOCKS],
            blocks_made: AtomicUsize::new(0),
            first_states: [const { AtomicPtr::new(ptr::null_mut()) }; 33],
            first_values: [const { AtomicPtr::new(ptr::null_mut()) }; 33],
            salt: AtomicU64::new(0),
            vacant: Mutex::new(Vacant { handles: Vec::new(), next_index: 0 }),
        }
    }

    pub(crate) fn insert(&self, value: T) -> u64 {
        let mut vacant = self.vacant.lock();
        let handle = vacant.handles.pop().unwrap_or_else(|| {
            vacant.next_index += 1;
            u64::from(self.kind) << 56 | (vacant.next_index - 1)
        });
        let (block, place) = position(handle);
        self.blocks_made.fetch_max(block + 1, Relaxed);
        let block = self.blocks[block].get_or_init(|| Block {
            states: (0..FIRST << block).map(|_| AtomicU64::new(EXCLUSIVE)).collect(),
            values: (0..FIRST << block).map(|_| UnsafeCell::new(MaybeUninit::uninit())).collect(),
        });
        let logarithm = block.states.len().ilog2() as usize;
        self.first_values[logarithm]
            .store(UnsafeCell::raw_get(block.values.as_ptr()).cast(), Relaxed);
        self.first_states[logarithm].store(block.states.as_ptr().cast_mut(), Release);
        self.salt.store(salt(), Relaxed);
        // SAFETY: the slot is vacant, so nobody else can borrow it.
        unsafe { (*block.values[place].get()).write(value) };
        block.states[place].store(handle & !LOWER, Release);
        handle ^ salt()
    }

    /// Removes an object and returns it. A handle of zero is ignored, as `free` ignores null.
    pub(crate) fn remove(&'static self, handle: u64) -> Result<Option<T>> {
        if handle == 0 {
            return Ok(None);
        }
        let borrow = std::mem::ManuallyDrop::new(self.borrow(handle, true)?);
        // SAFETY: the slot is borrowed exclusively, and is marked as vacant next.
        let value = unsafe { borrow.value.read() };
        borrow.state.store(EXCLUSIVE, Release);
        let handle = handle ^ salt();
        // A slot that has used up its generations is not used again.
        if handle & GENERATIONS != GENERATIONS {
            self.vacant.lock().handles.push(handle + (1 << 32));
        }
        Ok(Some(value))
    }

    /// The slot that an unsalted handle points to. The caller must compare the state with the handle's generation.
    #[inline(always)]
    fn slot(&self, handle: u64) -> Option<(&AtomicU64, *mut T)> {
        let shifted = (handle & LOWER) + FIRST;
        let logarithm = shifted.ilog2() as usize;
        let place = (shifted ^ 1 << logarithm) as usize;
        let states = self.first_states[logarithm].load(Acquire);
        if states.is_null() {
            return None;
        }
        let values = self.first_values[logarithm].load(Relaxed);
        // SAFETY: a block is never freed, and its size is the power of two that `place` is below.
        Some(unsafe { (&*states.add(place), values.add(place)) })
    }

    #[inline(always)]
    pub(crate) fn borrow(&'static self, handle: u64, exclusive: bool) -> Result<Borrow<T>> {
        let handle = handle ^ self.salt.load(Relaxed);
        let Some((state, value)) = self.slot(handle) else { return self.refuse(handle, 0) };
        let free = handle & !LOWER;
        let taken = if exclusive {
            state.compare_exchange(free, free | EXCLUSIVE, Acquire, Relaxed)
        } else {
            state
                .try_update(Acquire, Relaxed, |now| (now ^ free < EXCLUSIVE - 1).then_some(now + 1))
        };
        match taken {
            Ok(_) => Ok(Borrow { state, value }),
            Err(state) => self.refuse(handle, state),
        }
    }

    /// As an exclusive [`borrow`](Self::borrow), for a fast path that needs no error message.
    #[inline(always)]
    pub(crate) fn try_exclusive(&'static self, handle: u64) -> Option<Exclusive<T>> {
        let handle = handle ^ self.salt.load(Relaxed);
        let (state, value) = self.slot(handle)?;
        let free =
            state.compare_exchange(handle & !LOWER, handle | EXCLUSIVE, Acquire, Relaxed).ok()?;
        Some(Exclusive { state, free, value })
    }

    /// A pointer to an object that could be borrowed now. No lock is taken, so the caller must rule out other threads.
    #[inline(always)]
    pub(crate) fn peek(&self, handle: u64, exclusive: bool) -> Option<*mut T> {
        let handle = handle ^ self.salt.load(Relaxed);
        let (state, value) = self.slot(handle)?;
        let readers = state.load(Acquire) ^ (handle & !LOWER);
        let is_available = if exclusive { readers == 0 } else { readers < EXCLUSIVE };
        is_available.then_some(value)
    }

    /// Upgrades the caller's shared borrow to an exclusive one. It fails if the object has other readers. A handle that
    /// is not of this table's kind needs no upgrade. Hooks get such a handle for a fork that is still being made.
    #[inline]
    pub(crate) fn make_exclusive(&self, handle: u64) -> Result {
        let handle = handle ^ salt();
        let is_ours = handle >> 56 == u64::from(self.kind);
        if !is_ours {
            return Ok(());
        }
        let Some((state, _)) = self.slot(handle) else { return Ok(()) };
        let free = handle & !LOWER;
        if state.load(Relaxed) == free | EXCLUSIVE {
            return Ok(());
        }
        match state.compare_exchange(free + 1, free | EXCLUSIVE, Acquire, Relaxed) {
            Ok(_) => Ok(()),
            Err(state) => self.refuse(handle, state),
        }
    }

    #[cold]
    fn refuse<R>(&self, handle: u64, state: u64) -> Result<R> {
        let noun = self.noun;
        if handle >> 56 == u64::from(self.kind) && state >> 32 == handle >> 32 {
            return fail(SP_BUSY, format_args!("the {noun} is in use by another call"));
        }
        fail(
            SP_DEAD,
            format_args!("the {noun} was destroyed, or never made by this copy of the library"),
        )
    }

    /// The handle of the object at an address, if the object is in this table.
    #[inline]
    pub(crate) fn handle_at(&self, value: *const T) -> Option<u64> {
        // Later blocks are larger, so search them first.
        let blocks = &self.blocks[..self.blocks_made.load(Relaxed)];
        blocks.iter().rev().filter_map(OnceLock::get).find_map(|Block { states, values }| {
            let place = value.addr().wrapping_sub(values.as_ptr().addr()) / size_of::<T>();
            let index = states.len() as u64 - FIRST + place as u64;
            Some((states.get(place)?.load(Relaxed) & !LOWER | index) ^ salt())
        })
    }
}

impl<T> Borrow<T> {
    /// A pointer to the object, which may be written through only if the borrow is exclusive.
    #[inline]
    pub(crate) fn pointer(&self) -> *mut T {
        self.value
    }

    #[inline]
    pub(crate) fn is_exclusive(&self) -> bool {
        self.state.load(Relaxed) & LOWER == EXCLUSIVE
    }

    pub(crate) fn get(&self) -> &T {
        // SAFETY: any borrow may read, and a slot that can be borrowed has a value.
        unsafe { &*self.value }
    }

    /// Panics unless the borrow is exclusive.
    pub(crate) fn get_mut(&mut self) -> &mut T {
        assert!(self.is_exclusive());
        // SAFETY: the borrow is exclusive.
        unsafe { &mut *self.pointer() }
    }
}

impl<T> Drop for Borrow<T> {
    #[inline]
    fn drop(&mut self) {
        let state = self.state.load(Relaxed);
        if state & LOWER == EXCLUSIVE {
            self.state.store(state & !LOWER, Release);
        } else {
            self.state.fetch_sub(1, Release);
        }
    }
}

/// Extra data for each slot of one table of handles. It is allocated on first use, and is passed on unchanged to the
/// next object that takes the slot.
#[cfg_attr(not(feature = "spatial"), allow(dead_code))]
pub(crate) struct SideTable<T> {
    /// Lets [`Self::get`] return after one load, in a program that never uses the table.
    is_used: AtomicBool,
    blocks: [OnceLock<Box<[T]>>; BLOCKS],
}

#[cfg_attr(not(feature = "spatial"), allow(dead_code))]
impl<T: Default> SideTable<T> {
    pub(crate) const fn new() -> Self {
        Self { is_used: AtomicBool::new(false), blocks: [const { OnceLock::new() }; BLOCKS] }
    }

    /// The data of a handle's slot, if it has been allocated. The handle need not be valid.
    #[inline]
    pub(crate) fn get(&self, handle: u64) -> Option<&T> {
        if !self.is_used.load(Relaxed) {
            return None;
        }
        let (block, place) = position(handle ^ salt());
        self.blocks.get(block)?.get()?.get(place)
    }

    /// The data of a valid handle's slot.
    #[inline]
    pub(crate) fn get_or_default(&self, handle: u64) -> &T {
        let (block, place) = position(handle ^ salt());
        &self.blocks[block].get_or_init(|| {
            self.is_used.store(true, Relaxed);
            (0..FIRST << block).map(|_| T::default()).collect()
        })[place]
    }
}
