//! The objects that C holds by number, so that a stale one is an error and not a wild pointer.
//!
//! Each slot has a state: the upper half of its present handle, and below that how many readers it has or
//! `EXCLUSIVE`. A vacant slot is held exclusively by the table itself. Slots never move and are never freed.
//!
//! A process may have several copies of this library, as when a host and its plug-in both link it statically. So C sees
//! each handle mixed with a [`salt`], and to any other copy it is one that was never made.

use std::cell::UnsafeCell;
use std::hash::{BuildHasher, RandomState};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use parking_lot::Mutex;

use crate::status::{Result, SP_BUSY, SP_DEAD, fail};

/// The lower half of a handle is its slot's index. The upper half has a kind in its top byte, and a generation.
const LOWER: u64 = u32::MAX as u64;
const EXCLUSIVE: u64 = LOWER;
const GENERATIONS: u64 = 0xff_ffff << 32;
/// The size of the first block. Each is twice as large as the last.
const FIRST: u64 = 64;

/// A random number that stands for this copy of the library. No result depends on it.
#[inline]
pub(crate) fn salt() -> u64 {
    static SALT: OnceLock<u64> = OnceLock::new();
    *SALT.get_or_init(|| {
        let salt = RandomState::new().hash_one(ptr::from_ref(&SALT));
        spaces_ecs::dynamic::set_handles_apart(salt);
        // The top byte is left to the kind, so no handle is zero.
        salt >> 8
    })
}

/// The states lie apart from the values, so that taking thousands of spaces for a run reads little memory.
struct Block<T> {
    states: Box<[AtomicU64]>,
    values: Box<[UnsafeCell<Option<T>>]>,
}

pub(crate) struct Handles<T> {
    noun: &'static str,
    kind: u8,
    blocks: [OnceLock<Block<T>>; 26],
    blocks_made: AtomicUsize,
    /// By the logarithm of its size, where each block's states and values begin, or null. They make a lookup short.
    starts: [(AtomicPtr<AtomicU64>, AtomicPtr<Option<T>>); 33],
    /// The [`salt`], from the first insertion on.
    salt: AtomicU64,
    /// The next handles of the vacant slots, and how many slots there have ever been.
    vacant: Mutex<(Vec<u64>, u64)>,
}

// SAFETY: the states let a value have many readers or one writer, as a lock does.
unsafe impl<T: Send + Sync> Sync for Handles<T> {}

/// The right to read one object or, if it was taken exclusively, to write it.
pub(crate) struct Borrow<T: 'static> {
    state: &'static AtomicU64,
    value: *mut Option<T>,
}

impl<T> Handles<T> {
    pub(crate) const fn new(noun: &'static str, kind: u8) -> Self {
        Self {
            noun,
            kind,
            blocks: [const { OnceLock::new() }; 26],
            blocks_made: AtomicUsize::new(0),
            starts: [const { (AtomicPtr::new(ptr::null_mut()), AtomicPtr::new(ptr::null_mut())) };
                33],
            salt: AtomicU64::new(0),
            vacant: Mutex::new((Vec::new(), 0)),
        }
    }

    /// A slot's block, and its place there.
    #[inline]
    fn position(handle: u64) -> (usize, usize) {
        let shifted = (handle & LOWER) + FIRST;
        ((shifted / FIRST).ilog2() as usize, (shifted - (1 << shifted.ilog2())) as usize)
    }

    pub(crate) fn insert(&self, value: T) -> u64 {
        let mut vacant = self.vacant.lock();
        let handle = vacant.0.pop().unwrap_or_else(|| {
            vacant.1 += 1;
            u64::from(self.kind) << 56 | (vacant.1 - 1)
        });
        let (block, place) = Self::position(handle);
        self.blocks_made.fetch_max(block + 1, Relaxed);
        let block = self.blocks[block].get_or_init(|| Block {
            states: (0..FIRST << block).map(|_| AtomicU64::new(EXCLUSIVE)).collect(),
            values: (0..FIRST << block).map(|_| UnsafeCell::new(None)).collect(),
        });
        let (states, values) = &self.starts[block.states.len().ilog2() as usize];
        values.store(UnsafeCell::raw_get(block.values.as_ptr()), Relaxed);
        states.store(block.states.as_ptr().cast_mut(), Release);
        self.salt.store(salt(), Relaxed);
        // SAFETY: the slot is vacant, and so is the table's own.
        unsafe { *block.values[place].get() = Some(value) };
        block.states[place].store(handle & !LOWER, Release);
        handle ^ salt()
    }

    /// Zero is passed over, as `free` passes over null.
    pub(crate) fn remove(&'static self, handle: u64) -> Result<Option<T>> {
        if handle == 0 {
            return Ok(None);
        }
        let mut borrow = std::mem::ManuallyDrop::new(self.borrow(handle, true)?);
        // SAFETY: it is borrowed exclusively.
        let value = unsafe { (*borrow.value).take() };
        borrow.state.store(EXCLUSIVE, Release);
        let handle = handle ^ salt();
        // A slot that has used up its generations is not used again.
        self.vacant
            .lock()
            .0
            .extend((handle & GENERATIONS != GENERATIONS).then_some(handle + (1 << 32)));
        Ok(value)
    }

    /// The state and the value at the index of a handle without its salt. The state tells whether the rest matches.
    #[inline(always)]
    fn slot(&self, handle: u64) -> Option<(&AtomicU64, *mut Option<T>)> {
        let shifted = (handle & LOWER) + FIRST;
        let (states, values) = &self.starts[shifted.ilog2() as usize];
        let (states, place) = (states.load(Acquire), (shifted ^ 1 << shifted.ilog2()) as usize);
        // SAFETY: a block is never freed, and its size is the power of two that `place` is below.
        (!states.is_null())
            .then(|| unsafe { (&*states.add(place), values.load(Relaxed).add(place)) })
    }

    #[inline(always)]
    pub(crate) fn borrow(&'static self, handle: u64, exclusive: bool) -> Result<Borrow<T>> {
        let handle = handle ^ self.salt.load(Relaxed);
        let Some((state, value)) = self.slot(handle) else { return self.refuse(handle, 0) };
        let free = handle & !LOWER;
        let taken = state.try_update(Acquire, Relaxed, |now| match exclusive {
            true => (now == free).then_some(free | EXCLUSIVE),
            false => (now & !LOWER == free && now & LOWER < EXCLUSIVE - 1).then_some(now + 1),
        });
        match taken {
            Ok(_) => Ok(Borrow { state, value }),
            Err(state) => self.refuse(handle, state),
        }
    }

    /// An object that could be borrowed now. Nothing keeps it so.
    #[inline(always)]
    pub(crate) fn peek(&self, handle: u64, exclusive: bool) -> Option<*mut T> {
        let handle = handle ^ self.salt.load(Relaxed);
        let (state, value) = self.slot(handle)?;
        let readers = state.load(Acquire) ^ (handle & !LOWER);
        // SAFETY: the state says that the slot has a value, and no writer.
        (readers < if exclusive { 1 } else { EXCLUSIVE }).then(|| unsafe { inside(value) })
    }

    /// Makes exclusive a borrow that the caller has, unless the object has other readers. What is not in the table has
    /// none.
    #[inline]
    pub(crate) fn make_exclusive(&self, handle: u64) -> Result {
        let handle = handle ^ salt();
        let is_ours = handle >> 56 == u64::from(self.kind);
        let (true, Some((state, _))) = (is_ours, self.slot(handle)) else { return Ok(()) };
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
        match handle >> 56 == u64::from(self.kind) && state >> 32 == handle >> 32 {
            true => fail(SP_BUSY, format_args!("the {} is in use by another call", self.noun)),
            false => fail(
                SP_DEAD,
                format_args!(
                    "the {} was destroyed, or never made by this copy of the library",
                    self.noun
                ),
            ),
        }
    }

    /// The handle of the object at an address, if it is one of these.
    #[inline]
    pub(crate) fn handle_at(&self, value: *const T) -> Option<u64> {
        // The last blocks hold most.
        let blocks = &self.blocks[..self.blocks_made.load(Relaxed)];
        blocks.iter().rev().filter_map(OnceLock::get).find_map(|Block { states, values }| {
            let place = value.addr().wrapping_sub(values.as_ptr().addr()) / size_of::<Option<T>>();
            let index = states.len() as u64 - FIRST + place as u64;
            states
                .get(place)
                .map(|state| state.load(Relaxed) & !LOWER | index)
                .map(|handle| handle ^ salt())
        })
    }
}

/// The value in a slot, by a pointer that has the slot's own right to be written.
///
/// # Safety
/// The slot has a value, which no other thread is writing.
#[inline]
unsafe fn inside<T>(slot: *mut Option<T>) -> *mut T {
    // SAFETY: the caller's contract.
    let value = unsafe { (*slot).as_ref().unwrap_unchecked() };
    slot.with_addr(ptr::from_ref(value).addr()).cast()
}

impl<T> Borrow<T> {
    /// It may be written through only if the borrow is exclusive.
    #[inline]
    pub(crate) fn pointer(&self) -> *mut T {
        // SAFETY: the state grants this access, and a slot that can be borrowed has a value. Checking that would
        // load each of a run's spaces on the calling thread.
        unsafe { inside(self.value) }
    }

    #[inline]
    pub(crate) fn is_exclusive(&self) -> bool {
        self.state.load(Relaxed) & LOWER == EXCLUSIVE
    }

    pub(crate) fn get(&self) -> &T {
        // SAFETY: any borrow may read.
        unsafe { (*self.value).as_ref() }.expect("a slot that can be borrowed has a value")
    }

    /// Panics unless the borrow is exclusive.
    pub(crate) fn get_mut(&mut self) -> &mut T {
        assert!(self.is_exclusive());
        // SAFETY: it is.
        unsafe { &mut *self.pointer() }
    }
}

impl<T> Drop for Borrow<T> {
    #[inline]
    fn drop(&mut self) {
        match self.is_exclusive() {
            true => self.state.store(self.state.load(Relaxed) & !LOWER, Release),
            false => _ = self.state.fetch_sub(1, Release),
        }
    }
}
