//! Names of assets, interned so that a component holds four bytes and batching reads no text.
//!
//! The table of names is process-wide and append-only. Threads race for its numbers, so a number
//! never leaves the process and decides no order: files and checksums get the text.

use std::{
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
    sync::{LazyLock, OnceLock},
};

use ahash::HashMap;
use parking_lot::RwLock;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::visitor::TextVisitor;

static NUMBERS: LazyLock<RwLock<HashMap<&'static str, u32>>> = LazyLock::new(RwLock::default);

/// The text of each number, in blocks that double in size, so that reading takes no lock.
static TEXTS: [OnceLock<Box<[OnceLock<&'static str>]>>; 32] = [const { OnceLock::new() }; 32];

fn text_of(number: u32) -> &'static OnceLock<&'static str> {
    let block = (number + 1).ilog2();
    let texts = TEXTS[block as usize].get_or_init(|| vec![OnceLock::new(); 1 << block].into());
    &texts[(number + 1 - (1 << block)) as usize]
}

fn intern(name: &str) -> u32 {
    if let Some(&number) = NUMBERS.read().get(name) {
        return number;
    }
    let mut numbers = NUMBERS.write();
    if let Some(&number) = numbers.get(name) {
        return number;
    }
    let number = u32::try_from(numbers.len() + 1).expect("fewer than 2³² asset names") - 1;
    numbers.insert(text_of(number).get_or_init(|| String::leak(name.to_owned())), number);
    number
}

/// The name of a mesh, material or texture in some [`Assets`](crate::Assets).
///
/// A handle can be made before its asset is loaded, and it is saved as its text. Making one looks
/// the text up under a lock, so keep the handle rather than make it again for each entity. Each
/// distinct name stays in memory until the process ends.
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
        Self { number: intern(name), asset: PhantomData }
    }

    /// The asset's name.
    pub fn name(self) -> &'static str {
        text_of(self.number).get().expect("a handle's name was interned")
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
        fmt::Debug::fmt(self.name(), f)
    }
}

impl<T> Serialize for Handle<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de, T> Deserialize<'de> for Handle<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor("the name of an asset", Self::new))
    }
}
