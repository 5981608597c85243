//! Fields that keep their contents elsewhere, such as the strings, lists and maps of another language.
//!
//! Only that language knows how they are laid out, so everything is done through its [`ContainerAccess`]. Every
//! pointer here is to a value of the container beside it, under the contract of `descriptor`.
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

/// What a [`Container`] holds, and so which Rust type it matches.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Contents {
    /// UTF-8, as a `String` has.
    Text,
    /// One item or none, as an `Option` has.
    Optional(FieldType),
    /// Items in order, as a `Vec` has.
    List(FieldType),
    /// Items that cannot be changed in place and are in order, as a `BTreeSet` has.
    OrderedSet(FieldType),
    /// Items that cannot be changed in place and whose order means nothing, as a `HashSet` has.
    UnorderedSet(FieldType),
    /// Keys, each with a value, as a `BTreeMap` or a `HashMap` has.
    Map(FieldType, FieldType),
}

/// The operations on one type of container. An *entry* is an item, or the key and the value of a map.
///
/// # Safety
/// The pointers that it gives are to initialised values of the types that its [`Contents`] name, and stay valid until
/// the container is changed. Items and values that hold handles may be written through them.
pub unsafe trait ContainerAccess: Send + Sync {
    /// The bytes of a text.
    ///
    /// # Safety
    /// `container` points to a container of this type.
    unsafe fn text(&self, container: *const u8) -> Result<*const [u8], String>;

    /// Replaces a text.
    ///
    /// # Safety
    /// `container` points to a container of this type, which nothing else uses.
    unsafe fn set_text(&self, container: *mut u8, text: &str) -> Result<(), String>;

    /// A pointer to each item, or to each key and then its value.
    ///
    /// # Safety
    /// As for [`text`](Self::text).
    unsafe fn items(&self, container: *const u8) -> Result<Vec<*mut u8>, String>;

    /// Drops the entries whose flags are false.
    ///
    /// # Safety
    /// As for [`set_text`](Self::set_text), and there is a flag for each entry.
    unsafe fn retain(&self, container: *mut u8, stays: &[bool]) -> Result<(), String>;

    /// Empties it. Then it makes a default entry, lets `read` assign to that and adds it, until `read` returns false.
    /// The second pointer is only for a map's value.
    ///
    /// # Safety
    /// As for [`set_text`](Self::set_text).
    unsafe fn fill(
        &self,
        container: *mut u8,
        read: &mut dyn FnMut(*mut u8, *mut u8) -> bool,
    ) -> Result<(), String>;
}

/// A type of field that owns what it holds. The struct around it copies and drops it.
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
    /// `access` is right for `contents`, and each value of a type with such a field, its default included, has a
    /// container there that `access` can work on.
    pub unsafe fn new(size: usize, contents: Contents, access: Arc<dyn ContainerAccess>) -> Self {
        Self { size, contents, access }
    }

    /// The type of the part of an entry that cannot be changed in place, and that of the part that can.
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
        // Keys that a transfer leaves behind would all become zero, and their entries would merge.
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
    /// Walks the handles inside it. As in a Rust container, an entry whose target has died is dropped.
    pub(super) fn walk(&self, walk: &mut Walk<'_>) -> Result<(), ValueError> {
        let (key, Some(ty)) = self.ty.key_and_value() else { return Ok(()) };
        // SAFETY: the module's contract.
        let items = unsafe { self.ty.access.items(self.at) }.map_err(ValueError::new)?;
        let keys = usize::from(key.is_some());
        let is_bare = keys == 0 && ty.size() <= size_of::<Entity>() && !ty.holds_containers();
        let stays = Vec::from_iter(items.into_iter().skip(keys).step_by(keys + 1).map(|at| {
            let visit = |walk: &mut Walk<'_>| Place { ty, at }.walk(walk);
            if is_bare { walk.keeps::<Entity>(visit) } else { walk.keeps::<[Entity; 2]>(visit) }
        }));
        if stays.contains(&false) {
            // SAFETY: the module's contract, and a walk has its value exclusively.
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

/// A checksum knows by this name that the order of the items must not count.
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
