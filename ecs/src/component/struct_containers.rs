//! Fields whose contents are on the heap and belong to another language, such as a C++ string, vector or map.
//!
//! Only that language knows a container's memory layout, so all access goes through the [`ContainerAccess`] that it
//! supplies.
//!
//! The module's safety contract is that of the `descriptor` module. In addition, the pointer of a `Place<Container>`
//! points to a container of the type that the same `Place` names.
#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};
use serde::ser::{self, Serialize, Serializer};

use super::struct_type::FieldType;
use super::struct_values::Place;
use super::walk::Walk;
use crate::entity::Entity;
use crate::value::ValueError;

/// What a [`Container`] holds, which decides the Rust type that it is serialised like.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Contents {
    /// UTF-8 text, like a `String`.
    Text,
    /// One item or none, like an `Option`.
    Optional(FieldType),
    /// Items in order, like a `Vec`.
    List(FieldType),
    /// Ordered items that cannot be changed in place, like a `BTreeSet`.
    OrderedSet(FieldType),
    /// Unordered items that cannot be changed in place, like a `HashSet`.
    UnorderedSet(FieldType),
    /// Keys, each with a value, like a `BTreeMap` or a `HashMap`.
    Map(FieldType, FieldType),
}

/// The operations on one type of container. An *entry* is an item, or the key and the value of a map.
///
/// # Safety
/// The pointers that an implementation hands out must point to initialised values of the types that the container's
/// [`Contents`] name, and stay valid until the container is changed. The library may write through a pointer to an item
/// or a map value that holds entity handles.
pub unsafe trait ContainerAccess: Send + Sync {
    /// Returns the bytes of a string container.
    ///
    /// # Safety
    /// `container` points to a container of this type.
    unsafe fn text(&self, container: *const u8) -> Result<*const [u8], String>;

    /// Replaces the contents of a string container.
    ///
    /// # Safety
    /// `container` points to a container of this type, which nothing else uses.
    unsafe fn set_text(&self, container: *mut u8, text: &str) -> Result<(), String>;

    /// Returns a pointer to each item. For a map, the pointers alternate between a key and its value.
    ///
    /// # Safety
    /// As for [`text`](Self::text).
    unsafe fn items(&self, container: *const u8) -> Result<Vec<*mut u8>, String>;

    /// Removes the entries whose flags in `stays` are false.
    ///
    /// # Safety
    /// As for [`set_text`](Self::set_text), and there is a flag for each entry.
    unsafe fn retain(&self, container: *mut u8, stays: &[bool]) -> Result<(), String>;

    /// Replaces the container's entries. After emptying the container, this repeatedly creates a default entry, calls
    /// `read` to assign to it, and adds it. It stops, without adding that entry, when `read` returns false. `read`
    /// receives a pointer to the item or key, and a second pointer that is used only for a map's value.
    ///
    /// # Safety
    /// As for [`set_text`](Self::set_text).
    unsafe fn fill(
        &self,
        container: *mut u8,
        read: &mut dyn FnMut(*mut u8, *mut u8) -> bool,
    ) -> Result<(), String>;
}

/// The type of a field that owns heap memory. The field is copied and dropped by the copy and drop functions of the
/// struct that contains it.
#[derive(Clone)]
pub struct Container {
    pub(super) size: usize,
    contents: Contents,
    access: Arc<dyn ContainerAccess>,
}

impl Container {
    /// A container that takes `size` bytes of its struct.
    ///
    /// # Safety
    /// `access` must match `contents`. In every value of a struct that has this field, including the default value,
    /// the field must hold a container that `access` can work on.
    pub unsafe fn new(size: usize, contents: Contents, access: Arc<dyn ContainerAccess>) -> Self {
        Self { size, contents, access }
    }

    /// The types of an entry's immutable part (a map's key or a set's item) and of its mutable part.
    fn key_and_value(&self) -> (Option<&FieldType>, Option<&FieldType>) {
        match &self.contents {
            Contents::Text => (None, None),
            Contents::Optional(item) | Contents::List(item) => (None, Some(item)),
            Contents::OrderedSet(item) | Contents::UnorderedSet(item) => (Some(item), None),
            Contents::Map(key, value) => (Some(key), Some(value)),
        }
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.contents, Contents::Text)
    }

    pub(super) fn holds_handles(&self) -> bool {
        self.key_and_value().1.is_some_and(FieldType::holds_handles)
    }

    pub(super) fn check(&self) -> Result<(), ValueError> {
        let (key, value) = self.key_and_value();
        // A transfer to another space zeroes each handle whose entity is not transferred with it. Keys would then
        // become equal, and their entries would merge.
        if key.is_some_and(FieldType::holds_handles) {
            return Err(ValueError::new(
                "a key of a map or a set cannot hold an entity: use a list",
            ));
        }
        key.into_iter().chain(value).try_for_each(FieldType::check)
    }
}

impl PartialEq for Container {
    fn eq(&self, other: &Self) -> bool {
        (self.size, &self.contents) == (other.size, &other.contents)
    }
}

impl fmt::Debug for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.contents.fmt(f)
    }
}

impl Place<Container> {
    /// Visits the entity handles in the container. As in a Rust container, an entry is removed if it refers to an
    /// entity that has been despawned.
    pub(super) fn walk(&self, walk: &mut Walk<'_>) -> Result<(), ValueError> {
        let (key, Some(ty)) = self.ty.key_and_value() else { return Ok(()) };
        // SAFETY: the module's contract.
        let items = unsafe { self.ty.access.items(self.at) }.map_err(ValueError::new)?;
        let keys = usize::from(key.is_some());
        // `Walk::keeps` tells from its type argument whether an entry is just a handle or has other data too. There
        // is no Rust type for these entries, so `Entity` and `[Entity; 2]` stand for the two cases.
        let is_bare = keys == 0 && ty.size() <= size_of::<Entity>() && !ty.holds_containers();
        let stays = Vec::from_iter(items.into_iter().skip(keys).step_by(keys + 1).map(|at| {
            let visit = |walk: &mut Walk<'_>| Place { ty, at }.walk(walk);
            if is_bare { walk.keeps::<Entity>(visit) } else { walk.keeps::<[Entity; 2]>(visit) }
        }));
        if stays.contains(&false) {
            // SAFETY: the module's contract, and a walk has exclusive access to the value.
            unsafe { self.ty.access.retain(self.at, &stays) }.map_err(ValueError::new)?;
        }
        Ok(())
    }

    /// Replaces the entries with those that `read` assigns, until it returns false.
    fn fill<E: de::Error>(
        &self,
        mut read: impl FnMut(*mut u8, *mut u8) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut outcome = Ok(true);
        let mut next = |item, value| {
            outcome = read(item, value);
            matches!(outcome, Ok(true))
        };
        // SAFETY: the module's contract.
        unsafe { self.ty.access.fill(self.at, &mut next) }.map_err(E::custom)?;
        outcome.map(drop)
    }
}

/// Marks a sequence as unordered. The checksum's serialiser looks for a type called `HashSet`, and then ignores the
/// order of the items, so this type must keep its name.
struct HashSet<I>(I);

impl<I: Iterator> IntoIterator for HashSet<I> {
    type Item = I::Item;
    type IntoIter = I;

    fn into_iter(self) -> I {
        self.0
    }
}

impl Serialize for Place<Container> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let access = &self.ty.access;
        // SAFETY: the module's contract.
        let items = || unsafe { access.items(self.at) }.map_err(ser::Error::custom);
        let places = |ty| items().map(|all| all.into_iter().map(move |at| Place { ty, at }));
        match &self.ty.contents {
            Contents::Text => {
                // SAFETY: the module's contract, and nothing changes the text meanwhile.
                let bytes = unsafe { &*access.text(self.at).map_err(ser::Error::custom)? };
                out.serialize_str(str::from_utf8(bytes).map_err(ser::Error::custom)?)
            }
            Contents::Optional(ty) => places(ty)?.next().serialize(out),
            Contents::List(ty) | Contents::OrderedSet(ty) => out.collect_seq(places(ty)?),
            Contents::UnorderedSet(ty) => out.collect_seq(HashSet(places(ty)?)),
            Contents::Map(key, value) => {
                out.collect_map(items()?.chunks_exact(2).map(|entry| {
                    (Place { ty: key, at: entry[0] }, Place { ty: value, at: entry[1] })
                }))
            }
        }
    }
}

impl<'de> DeserializeSeed<'de> for Place<Container> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        match self.ty.contents {
            Contents::Text => {
                let text = String::deserialize(input)?;
                // SAFETY: the module's contract.
                unsafe { self.ty.access.set_text(self.at, &text) }.map_err(de::Error::custom)
            }
            Contents::Optional(_) => input.deserialize_option(self),
            Contents::Map(..) => input.deserialize_map(self),
            _ => input.deserialize_seq(self),
        }
    }
}

impl<'de> Visitor<'de> for Place<Container> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.ty.contents {
            Contents::Optional(_) => "an optional value",
            Contents::Map(..) => "a map",
            _ => "a list",
        })
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.fill(|_, _| Ok(false))
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        let Contents::Optional(ty) = &self.ty.contents else {
            return Err(de::Error::invalid_type(de::Unexpected::Option, &self));
        };
        let mut input = Some(input);
        self.fill(|at, _| match input.take() {
            Some(input) => Place { ty, at }.deserialize(input).map(|()| true),
            None => Ok(false),
        })
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        let (Contents::List(ty) | Contents::OrderedSet(ty) | Contents::UnorderedSet(ty)) =
            &self.ty.contents
        else {
            return Err(de::Error::invalid_type(de::Unexpected::Seq, &self));
        };
        self.fill(|at, _| Ok(input.next_element_seed(Place { ty, at })?.is_some()))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        let Contents::Map(key, value) = &self.ty.contents else {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        };
        self.fill(|key_at, value_at| {
            let places = (Place { ty: key, at: key_at }, Place { ty: value, at: value_at });
            Ok(input.next_entry_seed(places.0, places.1)?.is_some())
        })
    }
}
