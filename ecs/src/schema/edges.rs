//! A growing map from small numbers to `&'static T` that is read without a lock. Each archetype has one, from a
//! component id to the archetype that results from adding or removing that component.
//!
//! The map is a hash table with linear probing. Growth publishes a larger copy and leaves the old one alive, since
//! a reader may still be using it. Such a reader can miss a new entry, but then finds it after taking the lock that
//! callers hold while they insert.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicPtr, AtomicUsize};

const VACANT: usize = usize::MAX;

pub(super) struct Edges<T: 'static> {
    /// Null, or a pointer to a leaked block.
    newest: AtomicPtr<Block<T>>,
    shares: PhantomData<&'static T>,
}

struct Block<T: 'static> {
    /// A power of two in length, and never full.
    entries: Box<[Entry<T>]>,
    /// Keeps old blocks reachable, so that leak checkers stay quiet.
    _older: Option<&'static Block<T>>,
}

struct Entry<T> {
    /// Set once, after the value.
    key: AtomicUsize,
    /// Null, or from a `&'static T`.
    value: AtomicPtr<T>,
}

impl<T> Block<T> {
    /// The entry that has this key and `true`, or else the vacant entry where the key belongs and
    /// `false`.
    #[inline]
    fn probe(&self, key: usize) -> (&Entry<T>, bool) {
        let mut at = key;
        loop {
            let entry = &self.entries[at & (self.entries.len() - 1)];
            match entry.key.load(Acquire) {
                VACANT => return (entry, false),
                found if found == key => return (entry, true),
                _ => at += 1,
            }
        }
    }

    fn insert(&self, key: usize, value: *mut T) {
        let (entry, _) = self.probe(key);
        entry.value.store(value, Release);
        entry.key.store(key, Release);
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, *mut T)> {
        let pairs =
            self.entries.iter().map(|entry| (entry.key.load(Relaxed), entry.value.load(Relaxed)));
        pairs.filter(|&(key, _)| key != VACANT)
    }
}

impl<T> Edges<T> {
    pub(super) fn new() -> Self {
        Self { newest: AtomicPtr::new(ptr::null_mut()), shares: PhantomData }
    }

    #[inline]
    fn block(&self) -> Option<&'static Block<T>> {
        // SAFETY: the pointer is null or points to a leaked block, and the `Acquire` load makes the
        // block's contents visible.
        unsafe { self.newest.load(Acquire).as_ref() }
    }

    #[inline]
    pub(super) fn get(&self, key: usize) -> Option<&'static T> {
        let (entry, true) = self.block()?.probe(key) else { return None };
        // SAFETY: the pointer is null or comes from a `&'static T`, and the `Acquire` load makes
        // the `T` visible.
        unsafe { entry.value.load(Acquire).as_ref() }
    }

    /// Inserts a value. Writers must hold a lock, or a key could end up with another key's value.
    pub(super) fn set(&self, key: usize, value: &'static T) {
        let older = self.block();
        let has_room =
            |block: &&Block<T>| 4 * (block.pairs().count() + 1) <= 3 * block.entries.len();
        let block = older.filter(has_room).unwrap_or_else(|| {
            let vacant = |_| Entry { key: VACANT.into(), value: AtomicPtr::new(ptr::null_mut()) };
            let entries = (0..older.map_or(2, |block| 2 * block.entries.len())).map(vacant);
            let block = &*Box::leak(Box::new(Block { entries: entries.collect(), _older: older }));
            older.into_iter().flat_map(Block::pairs).for_each(|(key, old)| block.insert(key, old));
            self.newest.store(ptr::from_ref(block).cast_mut(), Release);
            block
        });
        block.insert(key, ptr::from_ref(value).cast_mut());
    }
}
