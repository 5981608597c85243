//! A map whose keys are small numbers, such as entity indices.
//!
//! The values are in a slab, where each keeps its *place* until it is removed. A key finds its place through an array
//! while the keys are dense, and through a hash map otherwise. So a whole world is looked up without hashing, and a few
//! entities of a large world take little memory.

use ahash::HashMap;

const VACANT: u32 = u32::MAX;
/// The array grows to cover a new key only if the key is less than this many times the number of values.
const MOST_SPARSENESS: usize = 8;

pub(super) struct IndexMap<T> {
    /// The place of each key below its length.
    dense: Vec<u32>,
    /// The places of the other keys.
    scattered: HashMap<u32, u32>,
    slab: Vec<Option<(u32, T)>>,
    free: Vec<u32>,
}

impl<T> Default for IndexMap<T> {
    fn default() -> Self {
        Self {
            dense: Vec::new(),
            scattered: HashMap::default(),
            slab: Vec::new(),
            free: Vec::new(),
        }
    }
}

impl<T> IndexMap<T> {
    pub(super) fn len(&self) -> usize {
        self.slab.len() - self.free.len()
    }

    #[inline]
    pub(super) fn place(&self, key: u32) -> Option<u32> {
        match self.dense.get(key as usize) {
            Some(&place) => (place != VACANT).then_some(place),
            None => self.scattered.get(&key).copied(),
        }
    }

    /// The key and the value at a place, unless it is vacant.
    #[inline]
    pub(super) fn at(&mut self, place: u32) -> Option<(u32, &mut T)> {
        self.slab[place as usize].as_mut().map(|(key, value)| (*key, value))
    }

    #[inline]
    pub(super) fn get(&self, key: u32) -> Option<&T> {
        self.slab[self.place(key)? as usize].as_ref().map(|(_, value)| value)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        self.at(self.place(key)?).map(|(_, value)| value)
    }

    /// The place and the value of a key. If the key is new, it gets the default value.
    #[inline]
    pub(super) fn entry(&mut self, key: u32) -> (u32, &mut T)
    where
        T: Default,
    {
        let place = self.place(key).unwrap_or_else(|| self.add(key, T::default()));
        (place, self.at(place).expect("a key's place is taken").1)
    }

    #[inline]
    pub(super) fn insert(&mut self, key: u32, value: T) {
        match self.get_mut(key) {
            Some(old) => *old = value,
            None => _ = self.add(key, value),
        }
    }

    /// Adds a key that is not in the map, and returns its place.
    #[inline]
    fn add(&mut self, key: u32, value: T) -> u32 {
        let place = self.free.pop().unwrap_or(self.slab.len() as u32);
        match self.slab.get_mut(place as usize) {
            Some(vacant) => *vacant = Some((key, value)),
            None => self.slab.push(Some((key, value))),
        }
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
        self.dense.resize((key as usize + 1).next_power_of_two(), VACANT);
        for (key, place) in self
            .scattered
            .extract_if(|&key, _| (key as usize) < self.dense.len())
            .collect::<Vec<_>>()
        {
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
        self.slab[place as usize].take().map(|(_, value)| value)
    }

    /// Each key with its value, in the order of their places.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.slab.iter().flatten().map(|(key, value)| (*key, value))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = u32> {
        self.iter().map(|(key, _)| key)
    }

    /// Gives the values new places, in the order of their keys.
    pub(super) fn sort(&mut self) {
        if self.keys().is_sorted() {
            return;
        }
        let mut all = std::mem::take(self).slab;
        all.sort_by_key(|pair| pair.as_ref().map(|(key, _)| *key));
        all.into_iter().flatten().for_each(|(key, value)| _ = self.add(key, value));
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
