//! A hash table of entity indices, in which a search usually reads one cache line.
//!
//! It holds 32 bits of each entry's hash, its *tag*, and no key: the caller tells whether an entity is the one that
//! it wants. An entry whose own bucket is full goes to the next one that has room.

use super::memory::{advise_huge_pages, prefetch};
use crate::util::bits::Bits;

const PLACES: usize = 7;
/// The table grows when its buckets have this many entries on average.
const MOST_LOAD: usize = 5;
const VACANT: u32 = 0;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// The last tag is always vacant. It pads the array, so that all tags can be compared as two SIMD vectors.
    tags: [u32; PLACES + 1],
    entities: [u32; PLACES],
    /// How many entries went on to a later bucket because this one was full. If there are none, a search ends here.
    passed: u32,
}

impl Bucket {
    #[inline(always)]
    fn places_with(&self, tag: u32) -> Bits {
        let matches = (0..=PLACES).map(|place| u32::from(self.tags[place] == tag) << place);
        Bits(u64::from(matches.sum::<u32>()) & Bits::below(PLACES).0)
    }
}

#[inline(always)]
fn tag_of(hash: u64) -> u32 {
    ((hash >> 32) as u32).max(VACANT + 1)
}

#[derive(Default)]
pub(super) struct Buckets {
    /// The length is zero or a power of two.
    buckets: Vec<Bucket>,
    len: usize,
}

impl Buckets {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The number of the bucket that lies `distance` buckets after a tag's home bucket.
    #[inline(always)]
    fn number(&self, tag: u32, distance: usize) -> usize {
        (tag as usize).wrapping_add(distance) & self.buckets.len().wrapping_sub(1)
    }

    /// The first entity with this tag that is wanted, with the distance of its bucket and its place there.
    #[inline(always)]
    fn search(&self, tag: u32, is_wanted: impl Fn(u32) -> bool) -> Option<(u32, usize, usize)> {
        for distance in 0..self.buckets.len() {
            let bucket = &self.buckets[self.number(tag, distance)];
            for place in bucket.places_with(tag) {
                if is_wanted(bucket.entities[place]) {
                    return Some((bucket.entities[place], distance, place));
                }
            }
            if bucket.passed == 0 {
                break;
            }
        }
        None
    }

    /// Prefetches the bucket in which a search for this hash begins.
    #[inline(always)]
    pub(super) fn prefetch(&self, hash: u64) {
        prefetch(self.buckets.as_ptr().wrapping_add(self.number(tag_of(hash), 0)).cast());
    }

    #[inline(always)]
    pub(super) fn find(&self, hash: u64, is_wanted: impl Fn(u32) -> bool) -> Option<u32> {
        self.search(tag_of(hash), is_wanted).map(|(entity, ..)| entity)
    }

    #[inline]
    pub(super) fn insert(&mut self, hash: u64, entity: u32) {
        if self.len >= MOST_LOAD * self.buckets.len() {
            self.grow();
        }
        self.place(tag_of(hash), entity);
    }

    #[inline]
    fn place(&mut self, tag: u32, entity: u32) {
        self.len += 1;
        for distance in 0.. {
            let number = self.number(tag, distance);
            let bucket = &mut self.buckets[number];
            if let Some(place) = bucket.places_with(VACANT).next() {
                (bucket.tags[place], bucket.entities[place]) = (tag, entity);
                return;
            }
            bucket.passed += 1;
        }
    }

    /// Returns whether the entity was there under this hash.
    #[inline]
    pub(super) fn remove(&mut self, hash: u64, entity: u32) -> bool {
        let tag = tag_of(hash);
        let Some((_, distance, place)) = self.search(tag, |other| other == entity) else {
            return false;
        };
        for earlier in 0..distance {
            let number = self.number(tag, earlier);
            self.buckets[number].passed -= 1;
        }
        let number = self.number(tag, distance);
        self.buckets[number].tags[place] = VACANT;
        self.len -= 1;
        true
    }

    #[cold]
    fn grow(&mut self) {
        let count = (2 * self.buckets.len()).max(1);
        let mut buckets = Vec::<Bucket>::with_capacity(count);
        advise_huge_pages(buckets.as_mut_ptr().cast(), count * size_of::<Bucket>());
        buckets.resize(count, Bucket::default());
        for old in std::mem::replace(self, Self { buckets, len: 0 }).buckets {
            for (tag, entity) in old.tags.into_iter().zip(old.entities) {
                if tag != VACANT {
                    self.place(tag, entity);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng};

    use super::Buckets;

    #[test]
    fn it_finds_exactly_its_entries_however_their_hashes_collide() {
        let mut dice = rand_pcg::Pcg32::seed_from_u64(0);
        for (range, hashes) in [(12, 1), (60, 3), (300, 40), (300, 300)] {
            let (mut buckets, mut set) = (Buckets::default(), BTreeSet::new());
            let hash = |entity: u32| u64::from(entity % hashes * 5) << 32;
            for _ in 0..2000 {
                let entity = dice.random_range(0..range);
                let found = buckets.find(hash(entity), |other| other == entity);
                assert_eq!(found, set.get(&entity).copied());
                if dice.random_bool(0.4) {
                    assert_eq!(buckets.remove(hash(entity), entity), set.remove(&entity));
                } else if set.insert(entity) {
                    buckets.insert(hash(entity), entity);
                }
                assert_eq!(buckets.len(), set.len());
            }
        }
    }
}
