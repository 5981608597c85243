//! The name by which a space remembers what a system or another reader has seen.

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
}

impl PartialEq for Label {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.text == other.text
    }
}
