//! A map from small consecutive numbers, of which it holds only a few, to `u32`.
//!
//! An array indexed by the key would be as long as the largest key. Here the low bits of a key
//! index a short array, so a lookup is nearly always one comparison and follows no pointer. Keys
//! that collide in that array go to a hash table.

const PLACES: usize = 32;
const VACANT: u32 = u32::MAX;

pub(crate) struct IdMap {
    /// Each entry has a key in its low half and a value in its high half, so that one load reads both.
    first: [u64; PLACES],
    /// A hash table with open addressing and linear probing. It is empty, or its length is a power
    /// of two and at least half of it is vacant.
    others: Box<[(u32, u32)]>,
}

impl IdMap {
    /// The keys must differ, and be below `u32::MAX`.
    pub(crate) fn new(pairs: impl IntoIterator<Item = (usize, u32)>) -> Self {
        let (mut first, mut others) = ([u64::from(VACANT); PLACES], Vec::new());
        for (key, value) in pairs {
            let entry = &mut first[key % PLACES];
            if *entry as u32 == VACANT {
                *entry = u64::from(value) << 32 | key as u64;
            } else {
                others.push((key as u32, value));
            }
        }
        let len = if others.is_empty() { 0 } else { (2 * others.len()).next_power_of_two() };
        let mut table = vec![(VACANT, 0); len];
        for (key, value) in others {
            let mut places = (scatter(key)..).map(|place| place & (len - 1));
            let place = places
                .find(|&place| table[place].0 == VACANT)
                .expect("half of the table is vacant");
            table[place] = (key, value);
        }
        Self { first, others: table.into() }
    }

    /// The value of a key. The search calls no function, so that a loop around it can keep its state in registers.
    #[inline(always)]
    pub(crate) fn get(&self, key: usize) -> Option<u32> {
        let entry = self.first[key % PLACES];
        if entry as u32 == key as u32 {
            return Some((entry >> 32) as u32);
        }
        if self.others.is_empty() {
            return None;
        }
        std::hint::cold_path();
        let mut place = scatter(key as u32);
        loop {
            match *self.others.get(place & (self.others.len() - 1))? {
                (found, value) if found == key as u32 => return Some(value),
                (VACANT, _) => return None,
                _ => place += 1,
            }
        }
    }

    /// The address that [`Self::get`] will read, for prefetching.
    pub(crate) fn address(&self, key: usize) -> *const u8 {
        std::ptr::from_ref(&self.first[key % PLACES]).cast()
    }
}

/// Keys that collide in the first array differ only in their high bits, which this spreads over the low ones.
#[inline(always)]
fn scatter(key: u32) -> usize {
    (key.wrapping_mul(0x9E37_79B9) >> 12) as usize
}

impl Default for IdMap {
    fn default() -> Self {
        Self::new([])
    }
}

#[cfg(test)]
mod tests {
    use super::IdMap;

    #[test]
    fn it_finds_exactly_its_keys_however_they_collide() {
        for (count, stride) in [(0, 1), (5, 1), (40, 1), (9, 32), (100, 7)] {
            let map = IdMap::new((0..count).map(|i| (i * stride, i as u32)));
            for key in 0..1000 {
                let expected =
                    (key % stride == 0 && key / stride < count).then(|| (key / stride) as u32);
                assert_eq!(map.get(key), expected);
            }
        }
    }
}
