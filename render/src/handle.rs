//! Names of assets, interned so that a component holds four bytes and batching reads no text.
//!
//! A handle is serialised as its text, for saves and checksums alike. Its number differs from run to run.

use std::{
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{names, visitor::TextVisitor};

/// The name of an asset in some [`Assets`](crate::Assets), or of a [`Joint`](crate::Joint).
///
/// A handle can be made before its asset is loaded, and it is saved as its text. Making one looks the text up under a
/// lock, so keep the handle rather than make it again for each entity. Each distinct name stays in memory until the
/// process ends, unless it came only from a save or scene file that failed to load.
///
/// ```
/// # use spaces_render::{Handle, Mesh};
/// let door = Handle::<Mesh>::new("crypt/door");
/// assert_eq!(door, "crypt/door".into());
/// assert_eq!(door.name(), "crypt/door");
/// ```
pub struct Handle<T> {
    number: u32,
    asset: PhantomData<fn() -> T>,
}

impl<T> Handle<T> {
    /// The handle of the asset called `name`.
    pub fn new(name: &str) -> Self {
        Self { number: names::intern(name), asset: PhantomData }
    }

    /// Like [`new`](Self::new), but if the file that is being read fails to load, the name is freed. The handle must
    /// then be dropped with the rest of what was read.
    pub(crate) fn from_file(name: &str) -> Self {
        Self { number: names::intern_from_file(name), asset: PhantomData }
    }

    /// The asset's name.
    pub fn name(self) -> &'static str {
        names::text(self.number)
    }

    /// Calls `read` with the name. Unlike [`name`](Self::name), this lets the name be freed if the file that it came
    /// from fails to load.
    pub(crate) fn with_name<R>(self, read: impl FnOnce(&str) -> R) -> R {
        names::with_text(self.number, read)
    }

    /// The handle with the same name, for another kind of asset.
    pub(crate) fn cast<U>(self) -> Handle<U> {
        Handle { number: self.number, asset: PhantomData }
    }

    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.number
    }
}

impl<T> From<&str> for Handle<T> {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl<T> From<String> for Handle<T> {
    fn from(name: String) -> Self {
        Self::new(&name)
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl<T> Eq for Handle<T> {}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.number.hash(state);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_name(|name| fmt::Debug::fmt(name, f))
    }
}

impl<T> Serialize for Handle<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_name(|name| serializer.serialize_str(name))
    }
}

impl<'de, T> Deserialize<'de> for Handle<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor("the name of an asset", Self::from_file))
    }
}
