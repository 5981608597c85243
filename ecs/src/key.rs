//! Paths to named entities, parsed and hashed once.

use std::collections::hash_map::Entry;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use ahash::HashMap;
use parking_lot::RwLock;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::entity::{Entity, SpaceId};
use crate::util::attempt::LoadAttempt;

/// The key that each placeholder handle stands for (see [`Key::stand_in`]), with a count of its uses. Uses in files
/// that were rejected are subtracted again.
static STAND_INS: LazyLock<RwLock<HashMap<Entity, (Key, u64)>>> = LazyLock::new(RwLock::default);

/// The hash of a name. At 128 bits, names with equal hashes are assumed to be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NameHash([u64; 2]);

impl NameHash {
    pub(crate) fn of(name: &str) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_128(name.as_bytes());
        Self([hash as u64, (hash >> 64) as u64])
    }
}

/// A lasting reference to a named entity: a path such as `/vault/door` or `../door`.
///
/// A key can be made before its entity exists, and outlives saves, transfers and the unloading and reloading of its
/// space, which an [`Entity`](crate::Entity) does not. Resolving it compares no strings, and cloning it is cheap.
///
/// ```
/// # use spaces_ecs::{Key, Space};
/// let key = Key::new("/vault");
/// let mut space = Space::new("crypt");
/// assert_eq!(space.resolve(&key), None);
/// let vault = space.spawn(());
/// space.set_name(vault, "vault")?;
/// assert_eq!(space.resolve(&key), Some(vault));
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Clone)]
pub struct Key(Arc<Parsed>);

struct Parsed {
    text: Box<str>,
    hash: NameHash,
    ups: usize,
    downs: Box<[NameHash]>,
}

impl Key {
    /// The name under which serde sees the type.
    pub(crate) const SERDE_NAME: &str = "spaces::Key";

    /// Makes a key, folding away `.`, `name/..` and repeated slashes.
    /// The empty key, which is the default, refers to nothing.
    pub fn new(path: &str) -> Self {
        let (mut ups, mut names) = (0, Vec::new());
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => ups += usize::from(names.pop().is_none()),
                name => names.push(name),
            }
        }
        let downs = names.iter().map(|name| NameHash::of(name)).collect();
        let parts: Vec<_> = std::iter::repeat_n("..", ups).chain(names).collect();
        let text = match parts.join("/") {
            text if path.starts_with('/') => format!("/{text}"),
            text if text.is_empty() && !path.is_empty() => ".".to_owned(),
            text => text,
        };
        Self(Arc::new(Parsed { hash: NameHash::of(&text), text: text.into(), ups, downs }))
    }

    /// The path.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// Whether the path starts at the top of a space and not at an entity.
    pub fn is_absolute(&self) -> bool {
        self.0.text.starts_with('/')
    }

    /// A placeholder handle that stands for this key. A scene file names a relation's target by a path, but the
    /// relation can hold only an `Entity`. So it holds this placeholder until it is given to an entity, when the
    /// path is resolved. The handle depends only on the path, because it becomes part of a prefab's hash.
    pub(crate) fn stand_in(&self) -> Entity {
        let entity = Entity::from_local_in(self.0.hash.0[0] >> 16 | 1, SpaceId::PATHS);
        STAND_INS.write().entry(entity).or_insert_with(|| (self.clone(), 0)).1 += 1;
        LoadAttempt::on_end(move |accepted| {
            if !accepted && let Entry::Occupied(mut entry) = STAND_INS.write().entry(entity) {
                entry.get_mut().1 -= 1;
                if entry.get().1 == 0 {
                    entry.remove();
                }
            }
        });
        entity
    }

    pub(crate) fn behind(stand_in: Entity) -> Option<Self> {
        STAND_INS.read().get(&stand_in).map(|(key, _)| key.clone())
    }

    /// How many levels the path climbs, and the names by which it then descends.
    pub(crate) fn steps(&self) -> (usize, &[NameHash]) {
        (self.0.ups, &self.0.downs)
    }
}

impl Default for Key {
    fn default() -> Self {
        Self::new("")
    }
}

impl From<&str> for Key {
    fn from(path: &str) -> Self {
        Self::new(path)
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.hash == other.0.hash
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash.hash(state);
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({:?})", self.as_str())
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(Self::SERDE_NAME, self.as_str())
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "spaces::Key")]
        struct Text(String);
        Text::deserialize(deserializer).map(|text| Self::new(&text.0))
    }
}
