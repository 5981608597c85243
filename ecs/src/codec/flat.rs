//! The code that the fast encoder and decoder share. They handle *flat* values: small values made
//! only of numbers and entities in structs and tuples, as in most large columns.
//!
//! The ordinary encoder and decoder check each part of a value against a tree that describes the type, its `Shape`.
//! The fast paths instead hash a type's sequence of serde calls into a *signature*, and compare that once per
//! value. They make no out-of-line calls and their error has no payload, so the compiler computes the signature and
//! the offsets at compile time, and leaves little more than a copy of the bytes.

/// The most bytes of a flat value.
pub(super) const ROOM: usize = 256;

/// The buffer that holds one value. Offsets wrap around at `ROOM`, and the 16 extra bytes let a
/// number extend past that, so only the total length needs a bounds check.
pub(super) type Window = [u8; ROOM + 16];

pub(super) type Result<T = ()> = std::result::Result<T, NotFlat>;

/// The error that sends a value to the ordinary path, which also produces the message for any real
/// error.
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

/// A hash of the serde calls that a value makes: the kind of each number, the names of fields, and where each
/// struct or tuple begins and ends.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Signature(u64);

impl Signature {
    /// Mixes a word into the hash. The hash is a polynomial, because the compiler can fold several
    /// constant steps of that into one.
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
