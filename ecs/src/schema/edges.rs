//! A growing array of `&'static T` that is read without a lock.
//!
//! Growth publishes a larger copy and leaves the old one alive, since a reader may still be in it.
//! Such a reader can miss a new entry, and then finds it under the writers' lock.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::sync::AtomicPtr;

pub(super) struct Edges<T: 'static> {
    /// Null, or leaked.
    newest: AtomicPtr<Block<T>>,
    shares: PhantomData<&'static T>,
}

struct Block<T: 'static> {
    /// Each null, or from a `&'static T`.
    entries: Box<[AtomicPtr<T>]>,
    /// Keeps old blocks reachable, so that leak checkers stay quiet.
    _older: Option<&'static Block<T>>,
}

impl<T> Edges<T> {
    pub(super) fn new() -> Self {
        Self { newest: AtomicPtr::new(ptr::null_mut()), shares: PhantomData }
    }

    #[inline]
    fn block(&self) -> Option<&'static Block<T>> {
        // SAFETY: null or leaked, and acquiring it makes its contents visible.
        unsafe { self.newest.load(Acquire).as_ref() }
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&'static T> {
        let entry = self.block()?.entries.get(index)?;
        // SAFETY: null or from a `&'static T`, and acquiring it makes the `T` visible.
        unsafe { entry.load(Acquire).as_ref() }
    }

    /// Writers that do not take turns may lose each other's entries, and nothing worse.
    pub(super) fn set(&self, index: usize, value: &'static T) {
        let older = self.block();
        let block = older.filter(|block| index < block.entries.len()).unwrap_or_else(|| {
            let pointer = |i| self.get(i).map_or(ptr::null(), ptr::from_ref).cast_mut();
            let entries = (0..(index + 1).next_power_of_two()).map(pointer).map(AtomicPtr::new);
            let block = &*Box::leak(Box::new(Block { entries: entries.collect(), _older: older }));
            self.newest.store(ptr::from_ref(block).cast_mut(), Release);
            block
        });
        block.entries[index].store(ptr::from_ref(value).cast_mut(), Release);
    }
}
