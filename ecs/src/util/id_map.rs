//! A map whose keys are small consecutive numbers, of which it holds only a few.
//!
//! An array indexed by the key would be as fast, but as long as the largest key. This is a hash table
//! with linear probing in which a key is its own hash, so a lookup is usually one comparison.

#[derive(Clone, Default)]
pub(crate) struct IdMap<V> {
    /// Empty, or a power of two in length and at least half vacant.
    entries: Box<[(u32, V)]>,
}

const VACANT: u32 = u32::MAX;

impl<V: Copy + Default> IdMap<V> {
    /// The keys must differ, and be below `u32::MAX`.
    pub(crate) fn new(pairs: impl ExactSizeIterator<Item = (usize, V)>) -> Self {
        let size = (2 * pairs.len()).next_power_of_two().max(16);
        let mut entries = vec![(VACANT, V::default()); size];
        for (key, value) in pairs {
            let vacant = (key..).map(|at| at % size).find(|&at| entries[at].0 == VACANT);
            entries[vacant.expect("half are vacant")] = (key as u32, value);
        }
        Self { entries: entries.into() }
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: usize) -> Option<V> {
        let mut at = key;
        loop {
            let &(found, value) = self.entries.get(at & self.entries.len().wrapping_sub(1))?;
            if found == key as u32 {
                return Some(value);
            }
            if found == VACANT {
                return None;
            }
            std::hint::cold_path();
            at += 1;
        }
    }
}
