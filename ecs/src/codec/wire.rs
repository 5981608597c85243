//! Low-level reading and writing of numbers, strings and simple structs, in postcard's encoding. [`Input`] also
//! holds the state of the decoder that is reading from it.

use ahash::HashMap;
use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::shape::Shape;

/// The names of the newtype structs that entities and keys serialise as.
pub(super) const ENTITY: &str = crate::entity::Entity::SERDE_NAME;
pub(super) const KEY: &str = crate::key::Key::SERDE_NAME;

/// The number inside an entity handle, as eight bytes. The fixed width lets the handles in a value
/// of unknown type be replaced in place.
#[inline]
pub(super) fn entity_bytes<T: Serialize + ?Sized>(number: &T) -> Option<[u8; 8]> {
    let mut buffer = [0; 10];
    postcard::from_bytes(postcard::to_slice(number, &mut buffer).ok()?).ok().map(u64::to_le_bytes)
}

/// Appends a value that postcard can always encode: anything but a sequence of unknown length.
#[inline]
pub(crate) fn put<T: Serialize + ?Sized>(bytes: &mut Vec<u8>, value: &T) {
    postcard::serialize_with_flavor(value, Append(bytes)).expect("a plain value can be encoded");
}

pub(super) struct Append<'a>(pub &'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most integers are small, and a call to `memcpy` costs several times as much as a push.
        match *bytes {
            [byte] => self.0.push(byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline]
    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Identifies one part of one stored value, by its byte position and its node in the [`Shape`], the tree that
/// describes the type. The position alone is not enough: a struct and its first field begin at the same byte.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// The address of the part's node in the shape.
    pub node: usize,
    /// How many bytes of input remain at the start of the part.
    left: usize,
}

/// A trial decoding of one value, whose only purpose is to find out how its type treats the stored fields. A load
/// uses trials to detect renamed fields.
#[derive(Default)]
pub(crate) struct Trial {
    /// The field that is passed to the type under another name, and that name.
    pub renamed: Option<(Place, String)>,
    /// For each stored struct whose fields differ from its type's: the names and aliases of the
    /// type's fields.
    pub field_names: HashMap<Place, &'static [&'static str]>,
}

/// Bytes that are still to be read. They are not trusted.
pub(crate) struct Input<'de> {
    rest: &'de [u8],
    /// The current depth of `Option`s that the type has and the stored data lacks. It is counted to bound
    /// recursion.
    pub(super) added_options: u8,
    /// Whether a type has called `deserialize_any`, as an untagged enum does.
    pub(super) guessed: bool,
    /// Whether a type has skipped a value with `deserialize_ignored_any`.
    pub(super) ignored: bool,
    /// Whether tuple structs are taken to have [gained or lost fields](super::resize).
    pub resizes_tuples: bool,
    /// Used while `resizes_tuples` is set. A stored value may have been wrapped in several newtypes. This is the
    /// place of the latest such value, and how many of its newtypes the type has unwrapped so far.
    pub(super) opened_newtypes: (Place, u8),
    pub trial: Option<Box<Trial>>,
    /// If this is `Some`, each entity handle that is read is added to it, as the number of bytes that remained
    /// before the handle and the handle's stored number.
    pub(super) entities: Option<Vec<(usize, u64)>>,
}

impl<'de> Input<'de> {
    pub(crate) fn new(bytes: &'de [u8]) -> Self {
        Self {
            rest: bytes,
            added_options: 0,
            guessed: false,
            ignored: false,
            resizes_tuples: false,
            opened_newtypes: Default::default(),
            trial: None,
            entities: None,
        }
    }

    /// The place of the value that comes next, which has this shape.
    pub(super) fn place(&self, shape: &Shape) -> Place {
        Place { node: std::ptr::from_ref(shape).addr(), left: self.rest.len() }
    }

    /// The name under which a trial passes the next field, if that is the field being renamed.
    #[inline]
    pub(super) fn trial_name(&self, shape: &Shape) -> Option<String> {
        let (place, name) = self.trial.as_ref()?.renamed.as_ref()?;
        (*place == self.place(shape)).then(|| name.clone())
    }

    /// Whether a type may have ignored a stored field in the input that has been read so far.
    pub(crate) fn may_have_dropped_fields(&self) -> bool {
        self.ignored || self.guessed
    }

    pub(crate) fn rest(&self) -> &'de [u8] {
        self.rest
    }

    /// Steps over bytes that have been read through [`Self::rest`].
    pub(super) fn advance(&mut self, count: usize) {
        self.rest = &self.rest[count..];
    }

    /// Reads a value of a type that is not recursive.
    #[inline]
    pub(crate) fn take<T: Deserialize<'de>>(&mut self) -> Result<T> {
        let (value, rest) = postcard::take_from_bytes(self.rest).map_err(malformed)?;
        self.rest = rest;
        Ok(value)
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(ends_early)?;
        self.rest = rest;
        Ok(*array)
    }

    #[cfg(feature = "replicate")]
    #[inline]
    pub(crate) fn slice(&mut self, len: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..len).ok_or_else(ends_early)
    }

    /// Reads the length of a list whose items take at least a byte each. Fails if it exceeds the bytes that remain.
    #[inline]
    pub(crate) fn count(&mut self) -> Result<usize> {
        let count = self.take()?;
        if count > self.rest.len() { Err(ends_early()) } else { Ok(count) }
    }

    /// Checks that everything has been read.
    pub(crate) fn finish(&self) -> Result {
        if self.rest.is_empty() { Ok(()) } else { Err(Error::new("bytes are left over")) }
    }
}

#[cold]
fn ends_early() -> Error {
    Error::new("the data ends early")
}

#[cold]
fn malformed(error: postcard::Error) -> Error {
    match error {
        postcard::Error::DeserializeUnexpectedEnd => ends_early(),
        error => Error::new(error),
    }
}
