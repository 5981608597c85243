//! The values of a type that is defined while the program runs.
//!
//! A record is laid out like a struct of the Rust types in [`Scalar`], and to serde it is one. Every
//! pointer here is to records of the `Record` at hand, under the contract of `descriptor`.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::cmp::Reverse;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, Visitor};
use serde::ser::{SerializeStruct, Serializer};

use super::reflection::{Member, Role};
use super::remap::Mapper;
use crate::entity::Entity;
use crate::key::Key;
use crate::value::Value;

/// A field's default, which is also what gives the field its type.
#[derive(Clone, Debug)]
pub(crate) enum Scalar {
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    Vec3([f32; 3]),
    Key(Key),
    Entity(Entity),
}

/// Runs `$body` with `$typed` bound to what a scalar holds, whatever its type.
macro_rules! typed {
    ($scalar:expr, $typed:ident => $body:expr) => {
        match $scalar {
            Scalar::Bool($typed) => $body,
            Scalar::Int($typed) => $body,
            Scalar::Float($typed) => $body,
            Scalar::String($typed) => $body,
            Scalar::Vec3($typed) => $body,
            Scalar::Key($typed) => $body,
            Scalar::Entity($typed) => $body,
        }
    };
}

impl Scalar {
    pub(crate) fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Text(text) => Self::String(text.clone()),
            Value::Vector(_) | Value::List(_) => Self::Vec3(value.to().ok()?),
            Value::Key(key) => Self::Key(key.clone()),
            // A type outlives every space, so it cannot default to an entity of one.
            Value::Entity(_) => Self::Entity(Entity::DANGLING),
            _ => return None,
        })
    }

    fn layout(&self) -> Layout {
        typed!(self, default => Layout::for_value(default))
    }
}

struct Slot {
    offset: usize,
    default: Scalar,
}

impl Slot {
    /// The field's address in a record. The last argument only supplies the type.
    fn within<T>(&self, record: *const u8, _: &T) -> *mut T {
        record.wrapping_add(self.offset).cast_mut().cast()
    }

    fn owns_memory(&self) -> bool {
        matches!(self.default, Scalar::String(_) | Scalar::Key(_))
    }
}

pub(crate) struct Record {
    name: &'static str,
    names: &'static [&'static str],
    slots: Vec<Slot>,
    pub layout: Layout,
}

impl Record {
    pub(crate) fn new(name: &'static str, fields: Vec<(&'static str, Scalar)>) -> Self {
        let names = fields.iter().map(|&(name, _)| name).collect::<Vec<_>>().leak();
        let mut slots: Vec<_> =
            fields.into_iter().map(|(_, default)| Slot { offset: 0, default }).collect();
        // Widest first, which leaves no gaps.
        let mut by_alignment: Vec<_> = slots.iter_mut().collect();
        by_alignment.sort_by_key(|slot| Reverse(slot.default.layout().align()));
        let mut layout = Layout::new::<()>();
        for slot in by_alignment {
            (layout, slot.offset) = layout.extend(slot.default.layout()).expect("fields are small");
        }
        Self { name, names, slots, layout: layout.pad_to_align() }
    }

    pub(crate) fn needs_drop(&self) -> bool {
        self.slots.iter().any(Slot::owns_memory)
    }

    pub(crate) fn holds_entities(&self) -> bool {
        self.slots.iter().any(|slot| matches!(slot.default, Scalar::Entity(_)))
    }

    pub(crate) fn members(&self) -> Vec<Member> {
        let member = |(slot, &name): (&Slot, _)| typed!(&slot.default, like => Member::at(slot.offset, Role::Plain(name), like));
        self.slots.iter().zip(self.names).map(member).collect()
    }

    fn rows(&self, first: *const u8, count: usize) -> impl Iterator<Item = *const u8> {
        (0..count).map(move |row| first.wrapping_add(row * self.layout.size()))
    }

    /// # Safety
    /// The module's contract; the memory is uninitialised.
    pub(crate) unsafe fn fill_with_defaults(&self, to: *mut u8, count: usize) {
        for slot in &self.slots {
            for row in self.rows(to, count) {
                // SAFETY: the slot has its default's type.
                typed!(&slot.default, like => unsafe { slot.within(row, like).write(like.to_owned()) });
            }
        }
    }

    /// # Safety
    /// The module's contract; the memory at `to` is uninitialised.
    pub(crate) unsafe fn clone_values(&self, from: *const u8, to: *mut u8, count: usize) {
        // SAFETY: the caller's contract. Fields that own memory are overwritten below.
        unsafe { from.copy_to_nonoverlapping(to, count * self.layout.size()) };
        for slot in self.slots.iter().filter(|slot| slot.owns_memory()) {
            for (from, to) in self.rows(from, count).zip(self.rows(to, count)) {
                // SAFETY: the slot has its default's type.
                typed!(&slot.default, like => unsafe {
                    slot.within(to, like).write((*slot.within(from, like)).to_owned());
                });
            }
        }
    }

    /// # Safety
    /// The module's contract; the values are not used again.
    pub(crate) unsafe fn drop_values(&self, values: *mut u8, count: usize) {
        for slot in self.slots.iter().filter(|slot| slot.owns_memory()) {
            for row in self.rows(values, count) {
                // SAFETY: the slot has its default's type.
                typed!(&slot.default, like => unsafe { slot.within(row, like).drop_in_place() });
            }
        }
    }

    /// # Safety
    /// The module's contract.
    pub(crate) unsafe fn remap(&self, values: *mut u8, count: usize, map: &mut Mapper<'_>) {
        for row in self.rows(values, count) {
            for slot in &self.slots {
                if let Scalar::Entity(like) = &slot.default {
                    // SAFETY: the slot has its default's type.
                    let entity = unsafe { &mut *slot.within(row, like) };
                    *entity = map(*entity);
                }
            }
        }
    }

    /// A value as something to serialise.
    ///
    /// # Safety
    /// The module's contract, for as long as the result lives.
    pub(crate) unsafe fn view(&self, value: *const u8) -> impl serde::Serialize {
        View { record: self, value }
    }

    /// Deserialises a value. Fields that are missing get their defaults, and unknown ones are passed
    /// over. After an error the memory is still uninitialised.
    ///
    /// # Safety
    /// The module's contract; the memory is uninitialised.
    pub(crate) unsafe fn deserialize<'de, D: Deserializer<'de>>(
        &self,
        to: *mut u8,
        input: D,
    ) -> Result<(), D::Error> {
        // SAFETY: the caller's contract.
        unsafe { self.fill_with_defaults(to, 1) };
        let result = input.deserialize_struct(self.name, self.names, Filler { record: self, to });
        // SAFETY: the value is initialised, and the caller will not use it.
        result.inspect_err(|_| unsafe { self.drop_values(to, 1) })
    }
}

struct View<'a> {
    record: &'a Record,
    value: *const u8,
}

impl serde::Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_struct(self.record.name, self.record.slots.len())?;
        for (slot, name) in self.record.slots.iter().zip(self.record.names) {
            typed!(&slot.default, like => {
                // SAFETY: the contract of `Record::view`, and the slot has its default's type.
                fields.serialize_field(name, unsafe { &*slot.within(self.value, like) })?;
            });
        }
        fields.end()
    }
}

/// Assigns to the fields of an initialised value.
struct Filler<'a> {
    record: &'a Record,
    to: *mut u8,
}

impl<'de> Visitor<'de> for Filler<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "struct {}", self.record.name)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        let mut slots = self.record.slots.iter();
        slots.try_for_each(|slot| input.next_element_seed(Assign { slot, to: self.to }).map(drop))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        while let Some(position) = input.next_key_seed(Position(self.record.names))? {
            match position.map(|position| &self.record.slots[position]) {
                Some(slot) => input.next_value_seed(Assign { slot, to: self.to })?,
                None => drop(input.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// Assigns to one field of an initialised value.
struct Assign<'a> {
    slot: &'a Slot,
    to: *mut u8,
}

impl<'de> DeserializeSeed<'de> for Assign<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        typed!(&self.slot.default, like => {
            // SAFETY: `Record::deserialize` initialised the value; the slot has its default's type.
            Deserialize::deserialize(input).map(|field| unsafe { *self.slot.within(self.to, like) = field })
        })
    }
}

/// Reads a field's name as its position.
struct Position(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Position {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Position {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a field's name")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(self.0.iter().position(|&known| known == name))
    }
}
