//! What the fast paths share. They are for *flat* values: small ones, made only of numbers and
//! entities in structs and tuples, as most large columns are.
//!
//! Instead of walking a shape, these paths sum up what a type does in a signature, and compare that
//! once per value. Nothing in them calls out of line or fails with a payload, so the compiler works
//! out the signature and the offsets in advance, and leaves little more than a copy of the bytes.

/// The most bytes of a flat value.
pub(super) const ROOM: usize = 256;

/// Where a value lies. Offsets wrap around, and a number may hang over the end, so only the total
/// needs a check.
pub(super) type Window = [u8; ROOM + 16];

pub(super) type Result<T = ()> = std::result::Result<T, NotFlat>;

/// The value must take the ordinary path, which also has the words for any error.
#[derive(Debug, thiserror::Error)]
#[error("the value is not flat")]
pub(super) struct NotFlat;

impl serde::ser::Error for NotFlat {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

impl serde::de::Error for NotFlat {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

/// A hash of a sequence of kinds, names and ends of compounds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Signature(u64);

impl Signature {
    /// A polynomial, because the compiler can fold a run of its steps into one.
    #[inline(always)]
    pub(super) fn note(&mut self, word: usize) -> &mut Self {
        self.0 = self.0.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(word as u64);
        self
    }

    #[inline(always)]
    pub(super) fn end(&mut self) {
        self.note(usize::MAX);
    }
}
