//! The table behind a scene's handles, which never issues the same handle twice.
//!
//! A handle is a slot's index and a generation. Each table starts its generations at a number of its own, so
//! that it can tell the handles of other tables from its own. A slot that has been through all generations is
//! not used again.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{ObjectHandle, SceneError};

/// A number from a global counter, for telling apart the ids of different tables or floorplans. It differs from the
/// last four billion that were issued, and is numerically far from the most recent ones.
pub(crate) fn fresh_stamp() -> NonZeroU32 {
    /// 2³² over the golden ratio, whose multiples spread most evenly.
    const STRIDE: u32 = 0x9e37_79b9;
    static LAST: AtomicU32 = AtomicU32::new(0);
    NonZeroU32::new(LAST.fetch_add(STRIDE, Relaxed).wrapping_add(STRIDE)).unwrap_or(NonZeroU32::MIN)
}

#[derive(Clone, Debug)]
pub(crate) struct Slots<T> {
    /// The generation and the value of each slot that is taken.
    slots: Vec<Option<(NonZeroU32, T)>>,
    /// The slots that can be used again, each with its next generation.
    vacant: Vec<(u32, NonZeroU32)>,
    first_generation: NonZeroU32,
    len: u32,
}

impl<T> Slots<T> {
    pub(crate) fn new() -> Self {
        Self { slots: Vec::new(), vacant: Vec::new(), first_generation: fresh_stamp(), len: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len as usize
    }

    /// The slot that the next insert takes.
    pub(crate) fn next_index(&self) -> Result<u32, SceneError> {
        match self.vacant.last() {
            Some(&(index, _)) => Ok(index),
            None if self.slots.len() < u32::MAX as usize => Ok(self.slots.len() as u32),
            None => Err(SceneError::Full),
        }
    }

    pub(crate) fn insert(&mut self, value: T) -> Result<ObjectHandle, SceneError> {
        let index = self.next_index()?;
        if self.slots.capacity() == 0 {
            // A cache line's worth, so that a small scene does not grow its table several times.
            self.slots.reserve_exact(64 / size_of::<Option<(NonZeroU32, T)>>());
        }
        let generation = self.vacant.pop().map_or(self.first_generation, |(_, next)| next);
        match self.slots.get_mut(index as usize) {
            Some(slot) => *slot = Some((generation, value)),
            None => self.slots.push(Some((generation, value))),
        }
        self.len += 1;
        Ok(ObjectHandle::with_generation(index, generation.get()))
    }

    #[inline]
    pub(crate) fn get(&self, handle: ObjectHandle) -> Result<&T, SceneError> {
        match self.slots.get(handle.index() as usize) {
            Some(Some((generation, value))) if generation.get() == handle.generation() => Ok(value),
            _ => Err(SceneError::NoSuchObject(handle)),
        }
    }

    /// The handle of a slot that is taken.
    pub(crate) fn handle(&self, index: u32) -> ObjectHandle {
        let (generation, _) = self.slots[index as usize].as_ref().expect("the slot is taken");
        ObjectHandle::with_generation(index, generation.get())
    }

    /// Empties a slot that is taken.
    pub(crate) fn remove(&mut self, index: u32) -> T {
        let (generation, value) = self.slots[index as usize].take().expect("the slot is taken");
        let next = generation.checked_add(1).unwrap_or(NonZeroU32::MIN);
        if next != self.first_generation {
            self.vacant.push((index, next));
        }
        self.len -= 1;
        value
    }

    /// The slots that are taken.
    pub(crate) fn indices(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.slots).filter(|(_, slot)| slot.is_some()).map(|(index, _)| index)
    }
}

impl<T> Index<u32> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.slots[index as usize].as_ref().expect("the slot is taken").1
    }
}

impl<T> IndexMut<u32> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.slots[index as usize].as_mut().expect("the slot is taken").1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generations_wrap_past_zero_and_a_slot_that_has_had_them_all_retires() {
        let mut slots = Slots { first_generation: NonZeroU32::new(3).unwrap(), ..Slots::new() };
        let oldest = slots.insert('a').unwrap();
        slots.remove(0);
        slots.vacant[0].1 = NonZeroU32::MAX;
        for expected in [(0, u32::MAX), (0, 1), (0, 2), (1, 3)] {
            let handle = slots.insert('b').unwrap();
            assert_eq!((handle.index(), handle.generation()), expected);
            assert!(slots.get(oldest).is_err() && slots.len() == 1);
            slots.remove(handle.index());
        }
    }
}
