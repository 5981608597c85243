//! Handles to entities, and the ids of the spaces that they belong to.
//!
//! serde cannot pass context to a handle, so a thread-local holds the id of the space whose values are being
//! serialised. That id is said to be *in scope*. A handle of any other space is *foreign*.
//!
//! serde usually sees a handle as one number, which has no room for a space. To keep foreign handles, a save sets a
//! `HandleTable` for the thread: they are collected in that list, and each is written as its position there.

use std::cell::Cell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[cfg(feature = "save")]
mod table;
#[cfg(feature = "save")]
pub(crate) use table::HandleTable;

/// Tells spaces apart. Which id a space gets depends on the timing of threads, so an id must never
/// reach a save, checksum or hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SpaceId(NonZeroU64);

static ISSUED: AtomicU64 = AtomicU64::new(1);

thread_local! {
    /// The space whose values this thread is serialising: serde has no way to pass it along.
    static CURRENT: Cell<SpaceId> = const { Cell::new(SpaceId::NONE) };
    /// Whether the values are being hashed, and so will not be read back.
    static IS_HASHING: Cell<bool> = const { Cell::new(false) };
}

impl SpaceId {
    pub(crate) const NONE: Self = Self(NonZeroU64::MIN);
    /// While this is in scope, a handle is serialised as [bytes](Entity::to_bytes) that include its space.
    /// So it comes through the buffers that serde uses for flattened fields and tagged enums unchanged.
    pub(crate) const WHOLE: Self = Self(NonZeroU64::MAX);

    /// The space id of placeholder handles. A scene file names a relation's target by a path, but a relation can hold
    /// only an `Entity`. So while this id is in scope, a path is deserialised as a placeholder (`Key::stand_in`), which
    /// is replaced by the real target when the relation is given to an entity.
    pub(crate) const PATHS: Self = Self(NonZeroU64::new(u64::MAX - 1).unwrap());

    /// No handle has this id, so while it is in scope every handle is foreign. `HandleTable::scope_for_all` uses it to
    /// collect all the handles in a value, even dangling ones, and not only those of other spaces.
    #[cfg(feature = "save")]
    const UNUSED: Self = Self(NonZeroU64::new(u64::MAX - 2).unwrap());

    pub(crate) fn is_in_scope(self) -> bool {
        CURRENT.get() == self
    }

    /// Whether handles are now serialised with their spaces.
    #[inline]
    pub(crate) fn handles_are_whole() -> bool {
        CURRENT.get() >= Self::PATHS
    }

    pub(crate) fn fresh() -> Self {
        Self(NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Ordering::Relaxed)))
    }

    /// Raises the id counter to at least `first / 4`. Copies of this library in one process each pass a random number,
    /// so that their ids differ. The division keeps the counter far below the reserved ids, such as [`Self::WHOLE`].
    pub(crate) fn skip_to(first: u64) {
        ISSUED.fetch_max(first >> 2, Ordering::Relaxed);
    }

    /// Runs `work` with entities serialised relative to this space. It must not wait on rayon,
    /// which could start another space's work on this thread.
    pub(crate) fn scope<R>(self, work: impl FnOnce() -> R) -> R {
        struct Reset(SpaceId);
        impl Drop for Reset {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _reset = Reset(CURRENT.replace(self));
        work()
    }

    /// A [`scope`](Self::scope) for hashing, in which the handles of other spaces stay distinct.
    pub(crate) fn hashing_scope<R>(self, work: impl FnOnce() -> R) -> R {
        struct Reset(bool);
        impl Drop for Reset {
            fn drop(&mut self) {
                IS_HASHING.set(self.0);
            }
        }
        let _reset = Reset(IS_HASHING.replace(true));
        self.scope(work)
    }
}

/// A handle to an entity, which knows its space.
///
/// Once the entity is gone, or in any other space, the handle gives an error and never reaches
/// another entity. Forks of one space count as the same space: see [`Space::fork`].
///
/// ```
/// # use spaces_ecs::{Error, Space};
/// let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
/// let hero = town.spawn(());
/// assert!(matches!(cave.despawn(hero), Err(Error::WrongSpace { .. })));
/// town.despawn(hero)?;
/// assert!(matches!(town.despawn(hero), Err(Error::Dead { .. })));
/// # Ok::<(), Error>(())
/// ```
///
/// [`Space::fork`]: crate::Space::fork
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entity {
    pub(crate) index: u32,
    pub(crate) generation: u16,
    // Last, so that the order within a space is the same in every run.
    pub(crate) space: SpaceId,
}

impl Entity {
    /// A handle that is valid nowhere. References to entities that a transfer or a save leaves
    /// behind become this.
    pub const DANGLING: Self = Self { index: u32::MAX, generation: 0, space: SpaceId::NONE };

    /// The name under which serde sees the type.
    pub(crate) const SERDE_NAME: &str = "spaces::Entity";

    /// A small number that no other living entity of the space has, for indexing side tables.
    /// It is used again after the entity dies.
    #[inline]
    pub const fn index(self) -> u32 {
        self.index
    }

    /// The handle's *local part*: its index and generation as one number, without the space. It is
    /// never 0 for a living entity.
    pub(crate) fn local(self) -> u64 {
        if self.generation == 0 {
            0
        } else {
            u64::from(self.index) << 16 | u64::from(self.generation)
        }
    }

    /// The local part and the space, or zeros for a handle that is valid nowhere.
    #[inline]
    pub(crate) fn to_raw(self) -> [u64; 2] {
        if self.generation == 0 { [0; 2] } else { [self.local(), self.space.0.get()] }
    }

    #[inline]
    pub(crate) fn from_raw([local, space]: [u64; 2]) -> Self {
        let space = NonZeroU64::new(space).map(SpaceId).filter(|&space| space != SpaceId::WHOLE);
        space.map_or(Self::DANGLING, |space| Self::from_local_in(local, space))
    }

    /// This handle, unless it is foreign to the space in [scope](SpaceId::scope).
    #[inline]
    pub(crate) fn in_scope(self) -> Self {
        let current = CURRENT.get();
        if current == self.space || current == SpaceId::NONE { self } else { Self::DANGLING }
    }

    /// The number that serde sees, which is usually the [local part](Self::local). A foreign handle instead gives:
    ///
    /// - while hashing, its local part with the top bit set;
    /// - if the thread has a `HandleTable` that accepts handles of that space, a code for its position there;
    /// - otherwise 0, which is read back as [`Self::DANGLING`].
    #[inline]
    pub(crate) fn number(self) -> u64 {
        let local = self.in_scope().local();
        if local == 0 && !self.is_dangling() && IS_HASHING.get() {
            // The handle's space must not affect the hash, since space ids differ from run to run.
            return self.local() | 1 << 63;
        }
        #[cfg(feature = "save")]
        if local == 0 && (self != Self::DANGLING || SpaceId::UNUSED.is_in_scope()) {
            return table::number_of(self);
        }
        local
    }

    /// Whether this is [`Self::DANGLING`], or one of the numbered handles that replace it in the
    /// keys of a map, where they must stay distinct.
    #[inline]
    pub(crate) fn is_dangling(self) -> bool {
        self.generation == 0
    }

    /// A handle that is valid nowhere, but keeps its index and generation, to show that it once referred to an entity.
    pub(crate) fn severed(self) -> Self {
        Self { space: SpaceId::NONE, ..self }
    }

    /// The handle as bytes, including its space. The first byte is never valid UTF-8, so no untagged enum takes it for
    /// text.
    #[inline]
    pub(crate) fn to_bytes(self) -> [u8; 15] {
        let mut bytes = [0xFF; 15];
        bytes[1..5].copy_from_slice(&self.index.to_le_bytes());
        bytes[5..7].copy_from_slice(&self.generation.to_le_bytes());
        bytes[7..].copy_from_slice(&self.space.0.get().to_le_bytes());
        bytes
    }

    /// Undoes [`Self::to_bytes`].
    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (index, rest) = bytes.strip_prefix(&[0xFF])?.split_first_chunk()?;
        let (generation, space) = rest.split_first_chunk()?;
        Some(Self {
            index: u32::from_le_bytes(*index),
            generation: u16::from_le_bytes(*generation),
            space: SpaceId(NonZeroU64::new(u64::from_le_bytes(space.try_into().ok()?))?),
        })
    }

    /// Undoes [`Self::number`], and [`Self::local`] for the space in [scope](SpaceId::scope).
    pub(crate) fn from_local(local: u64) -> Self {
        #[cfg(feature = "save")]
        if local as u16 == 0 && local != 0 {
            return table::handle_of(local);
        }
        Self::from_local_in(local, CURRENT.get())
    }

    #[inline]
    pub(crate) fn from_local_in(local: u64, space: SpaceId) -> Self {
        match (u32::try_from(local >> 16), local as u16) {
            (Ok(index), generation @ 1..) => Self { index, generation, space },
            _ => Self::DANGLING,
        }
    }
}

impl Default for Entity {
    fn default() -> Self {
        Self::DANGLING
    }
}

impl Hash for Entity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.local());
    }
}

impl fmt::Display for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.generation {
            0 => f.write_str("#dangling"),
            generation => write!(f, "#{}v{generation}", self.index),
        }
    }
}

impl fmt::Debug for Entity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Writes the handle without its space. Read back by anything but a load, it is valid nowhere.
impl Serialize for Entity {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(Self::SERDE_NAME, &Number(*self))
    }
}

/// An entity's number, worked out only when the serialiser asks for it.
struct Number(Entity);

impl Serialize for Number {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if SpaceId::handles_are_whole() {
            return serializer.serialize_bytes(&self.0.to_bytes());
        }
        serializer.serialize_u64(self.0.number())
    }
}

impl<'de> Deserialize<'de> for Entity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "spaces::Entity")]
        struct Local(#[serde(deserialize_with = "from_number")] Entity);

        // The number is converted inside the newtype, where a deserialiser that knows the space can
        // put that space in scope.
        fn from_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Entity, D::Error> {
            if SpaceId::handles_are_whole() {
                return deserializer.deserialize_bytes(WholeHandle);
            }
            u64::deserialize(deserializer).map(Entity::from_local)
        }
        Local::deserialize(deserializer).map(|local| local.0)
    }
}

/// Reads what [`Entity::to_bytes`] gave.
struct WholeHandle;

impl<'de> Visitor<'de> for WholeHandle {
    type Value = Entity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an entity")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Entity, E> {
        Entity::from_bytes(bytes)
            .ok_or_else(|| E::invalid_type(de::Unexpected::Bytes(bytes), &self))
    }

    // A field that is serialised through JSON gives its bytes back as a list.
    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Entity, A::Error> {
        self.visit_bytes(&Vec::deserialize(de::value::SeqAccessDeserializer::new(items))?)
    }
}
