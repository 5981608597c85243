//! The name of a system, or of other code that reads events or changes. A space remembers under this name what that
//! code has already seen.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

#[derive(Clone, Debug)]
pub(crate) struct Label {
    hash: u64,
    pub text: SmolStr,
}

impl Label {
    pub(crate) fn new(text: &str) -> Self {
        Self { hash: xxhash_rust::xxh3::xxh3_64(text.as_bytes()), text: text.into() }
    }

    /// This label's position in a list that is sorted by label hash or, as `Err`, the position at
    /// which to insert it.
    #[inline]
    pub(crate) fn find_in<T>(
        &self,
        list: &[T],
        label: impl Fn(&T) -> &Self,
    ) -> Result<usize, usize> {
        let first = list.partition_point(|item| label(item).hash < self.hash);
        let mut alike = list[first..].iter().map(label).take_while(|other| other.hash == self.hash);
        alike
            .position(|other| other.text == self.text)
            .map(|position| first + position)
            .ok_or(first)
    }

    #[inline(always)]
    pub(crate) fn hash(&self) -> u64 {
        self.hash
    }

    /// Extends a hash of a sequence of labels by this one. Saves hold such hashes, so this must not change.
    pub(crate) fn mixed_into(&self, hash: u64) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(&self.hash.to_le_bytes(), hash)
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self::new(&String::deserialize(input)?))
    }
}

impl PartialEq for Label {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.text == other.text
    }
}
