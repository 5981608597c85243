//! A hash table of entity indices, in which a search usually reads one cache line.
//!
//! It holds a 32-bit hash for each entry, its *tag*, and no key: the caller tells whether an entity is the one that it
//! wants. An entry whose own bucket is full goes to the next one that has room. A bucket has seven *places* for
//! entries, and for each place a one-byte *mark* that is made from the entry's tag.

use super::memory::{advise_huge_pages, prefetch};
use crate::util::bits::Bits;

const PLACES: usize = 7;
/// The table grows when its buckets have this many entries on average.
const MOST_LOAD: usize = 5;
/// The mark of a vacant place.
const VACANT: u8 = 0;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// For each place, seven bits of its entry's tag with the top bit set, or `VACANT`. A search compares all the marks
    /// at once, as one word.
    marks: [u8; PLACES],
    /// How many entries went on to a later bucket because this one was full. If there are none, a search ends here. A
    /// count that reaches its maximum stays there.
    passed: u8,
    tags: [u32; PLACES],
    entities: [u32; PLACES],
}

impl Bucket {
    /// The places that have this mark.
    #[inline(always)]
    fn places_with(&self, mark: u8) -> impl Iterator<Item = usize> + use<> {
        const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
        let [a, b, c, d, e, f, g] = self.marks;
        let word = u64::from_le_bytes([a, b, c, d, e, f, g, self.passed]);
        let differences = word ^ u64::from_le_bytes([mark; 8]);
        // The top bit of a byte stays clear only if the whole byte is zero.
        let is_different = ((differences & LOW_BITS) + LOW_BITS) | differences;
        Bits(!is_different & !LOW_BITS >> 8).map(|bit| bit / 8)
    }
}

/// The mark comes from the tag's high bits, since its low bits choose the bucket.
#[inline(always)]
fn mark_of(tag: u32) -> u8 {
    (tag >> 24) as u8 | 0x80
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

    /// Finds the first entity with this tag that passes `is_wanted`. Returns the entity, its bucket's distance from the
    /// tag's home bucket, and its place in that bucket.
    #[inline(always)]
    fn search(&self, tag: u32, is_wanted: impl Fn(u32) -> bool) -> Option<(u32, usize, usize)> {
        for distance in 0..self.buckets.len() {
            let bucket = &self.buckets[self.number(tag, distance)];
            for place in bucket.places_with(mark_of(tag)) {
                if bucket.tags[place] == tag && is_wanted(bucket.entities[place]) {
                    return Some((bucket.entities[place], distance, place));
                }
            }
            if bucket.passed == 0 {
                break;
            }
        }
        None
    }

    /// Prefetches the bucket in which a search for this tag begins.
    #[inline(always)]
    pub(super) fn prefetch(&self, tag: u32) {
        prefetch(self.buckets.as_ptr().wrapping_add(self.number(tag, 0)).cast());
    }

    #[inline(always)]
    pub(super) fn find(&self, tag: u32, is_wanted: impl Fn(u32) -> bool) -> Option<u32> {
        self.search(tag, is_wanted).map(|(entity, ..)| entity)
    }

    #[inline]
    pub(super) fn insert(&mut self, tag: u32, entity: u32) {
        if self.len >= MOST_LOAD * self.buckets.len() {
            self.grow();
        }
        self.place(tag, entity);
    }

    #[inline]
    fn place(&mut self, tag: u32, entity: u32) {
        self.len += 1;
        for distance in 0.. {
            let number = self.number(tag, distance);
            let bucket = &mut self.buckets[number];
            if let Some(place) = bucket.places_with(VACANT).next() {
                bucket.marks[place] = mark_of(tag);
                (bucket.tags[place], bucket.entities[place]) = (tag, entity);
                return;
            }
            bucket.passed = bucket.passed.saturating_add(1);
        }
    }

    /// Returns whether the entity was there under this tag.
    #[inline]
    pub(super) fn remove(&mut self, tag: u32, entity: u32) -> bool {
        let Some((_, distance, place)) = self.search(tag, |other| other == entity) else {
            return false;
        };
        for earlier in 0..distance {
            let number = self.number(tag, earlier);
            let passed = &mut self.buckets[number].passed;
            *passed -= u8::from(*passed < u8::MAX);
        }
        let number = self.number(tag, distance);
        self.buckets[number].marks[place] = VACANT;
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
            for place in (0..PLACES).filter(|&place| old.marks[place] != VACANT) {
                self.place(old.tags[place], old.entities[place]);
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
        for (range, hashes) in [(12, 1), (60, 3), (300, 40), (300, 300), (600, 1)] {
            let (mut buckets, mut set) = (Buckets::default(), BTreeSet::new());
            let hash = |entity: u32| (entity % hashes).wrapping_mul(0x0100_0005);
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
