//! A map whose keys are small numbers, such as entity indices.
//!
//! The values are in a slab, where each keeps its index, called its *place*, until it is removed. A key finds its place
//! through an array while the keys are dense, and through a hash map otherwise. So a map of all the entities of a space
//! needs no hashing, and a map of a few entities of a large space takes little memory.

use ahash::HashMap;

use crate::storage::prefetch;

const VACANT: u32 = u32::MAX;
/// The `dense` array grows to cover a new key only if the key is less than this many times the number of values.
const MOST_SPARSENESS: usize = 8;

#[derive(Default)]
pub(super) struct IndexMap<T> {
    /// Indexed by key: the key's place, or `VACANT`. It covers every key that is less than this array's length.
    dense: Vec<u32>,
    /// The places of the other keys.
    scattered: HashMap<u32, u32>,
    /// The key at each place, or `None` if the place is vacant.
    keys: Vec<Option<u32>>,
    /// The value at each place. A vacant place holds the default value.
    values: Vec<T>,
    free: Vec<u32>,
}

impl<T: Default> IndexMap<T> {
    pub(super) fn len(&self) -> usize {
        self.values.len() - self.free.len()
    }

    /// Makes room for this many keys in all.
    pub(super) fn reserve_for(&mut self, count: usize) {
        self.values.reserve(count.saturating_sub(self.values.len()));
    }

    #[inline]
    pub(super) fn place(&self, key: u32) -> Option<u32> {
        match self.dense.get(key as usize) {
            Some(&place) => (place != VACANT).then_some(place),
            None => self.scattered.get(&key).copied(),
        }
    }

    /// The value at a place, which is the default if the place is vacant.
    #[inline]
    pub(super) fn at(&mut self, place: u32) -> &mut T {
        &mut self.values[place as usize]
    }

    #[inline]
    pub(super) fn prefetch(&self, place: u32) {
        prefetch(self.values.as_ptr().wrapping_add(place as usize).cast());
    }

    #[inline]
    pub(super) fn get(&self, key: u32) -> Option<&T> {
        Some(&self.values[self.place(key)? as usize])
    }

    #[inline]
    pub(super) fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        Some(self.at(self.place(key)?))
    }

    /// The place and the value of a key. If the key is new, it gets the default value.
    #[inline]
    pub(super) fn entry(&mut self, key: u32) -> (u32, &mut T) {
        let place = self.place(key).unwrap_or_else(|| self.add(key));
        (place, self.at(place))
    }

    #[inline]
    pub(super) fn insert(&mut self, key: u32, value: T) {
        *self.entry(key).1 = value;
    }

    /// Adds a key that is not in the map, and returns its place.
    fn add(&mut self, key: u32) -> u32 {
        let place = self.free.pop().unwrap_or_else(|| {
            self.keys.push(None);
            self.values.resize_with(self.keys.len(), T::default);
            self.keys.len() as u32 - 1
        });
        self.keys[place as usize] = Some(key);
        if (self.dense.len()..MOST_SPARSENESS * self.len()).contains(&(key as usize)) {
            self.cover(key);
        }
        match self.dense.get_mut(key as usize) {
            Some(cell) => *cell = place,
            None => _ = self.scattered.insert(key, place),
        }
        place
    }

    #[cold]
    fn cover(&mut self, key: u32) {
        let len = (key as usize + 1).next_power_of_two();
        self.dense.resize(len, VACANT);
        for (key, place) in self.scattered.extract_if(|&key, _| (key as usize) < len) {
            self.dense[key as usize] = place;
        }
    }

    pub(super) fn remove(&mut self, key: u32) -> Option<T> {
        let place = self.place(key)?;
        match self.dense.get_mut(key as usize) {
            Some(cell) => *cell = VACANT,
            None => _ = self.scattered.remove(&key),
        }
        self.free.push(place);
        self.keys[place as usize] = None;
        Some(std::mem::take(self.at(place)))
    }

    /// Each key with its value, in the order of their places.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.keys.iter().zip(&self.values).filter_map(|(&key, value)| Some((key?, value)))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = u32> {
        self.keys.iter().flatten().copied()
    }

    /// Gives the values new places, in the order of their keys.
    pub(super) fn sort(&mut self) {
        if self.keys().is_sorted() {
            return;
        }
        let mut old = std::mem::take(self);
        let mut keys = Vec::from_iter(old.keys());
        keys.sort_unstable();
        for key in keys {
            self.insert(key, old.remove(key).expect("it was just listed"));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::RngExt;

    use super::*;
    use crate::Random;

    #[test]
    fn it_agrees_with_an_ordered_map_whether_its_keys_are_dense_or_scattered() {
        for (seed, end) in (0..).zip([10, 1000, 20_000, u32::MAX]) {
            let (mut map, mut model, mut random) =
                (IndexMap::default(), BTreeMap::new(), Random::new(seed));
            for value in 0..5000 {
                let key = random.random_range(0..=end) >> random.random_range(0..4);
                if random.random_bool(0.7) {
                    *map.entry(key).1 = value;
                    model.insert(key, value);
                } else {
                    assert_eq!(map.remove(key), model.remove(&key));
                }
            }
            assert!(model.iter().all(|(&key, value)| map.get(key) == Some(value)));
            assert!(map.dense.len() <= 2 * MOST_SPARSENESS * 5000);
            map.sort();
            assert!(map.iter().eq(model.iter().map(|(&key, value)| (key, value))));
            assert_eq!(map.len(), model.len());
        }
    }
}
