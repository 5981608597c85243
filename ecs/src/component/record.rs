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

use super::descriptor::{Description, Descriptor};
use super::reflection::{Member, Role};
use super::walk::Walk;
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
    layout: Layout,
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

    /// The descriptor of the type, whose functions are the methods below.
    pub(crate) fn describe(&'static self) -> Descriptor {
        let mut descriptor = Descriptor {
            type_name: self.name,
            layout: self.layout,
            record: Some(self),
            plain_data: true,
            // SAFETY: the contract of a descriptor's functions is that of a record's.
            default: Some(|this, to, count| unsafe {
                Self::of(this).fill_with_defaults(to, count)
            }),
            // SAFETY: as above.
            clone: Some(|this, from, to, count| unsafe {
                Self::of(this).clone_values(from, to, count)
            }),
            hash: Some(|this, values, hashes, seed, scratch| {
                let record = Self::of(this);
                // SAFETY: as above.
                let views =
                    record.rows(values, hashes.len()).map(|row| unsafe { record.view(row) });
                scratch.hash_each(views, hashes, seed)
            }),
            // SAFETY: as above.
            encode: Some(|this, value| Value::of(&unsafe { Self::of(this).view(value) })),
            // SAFETY: as above.
            decode: Some(|this, to, input| unsafe { Self::of(this).deserialize(to, input) }),
            members: self.members(),
            #[cfg(feature = "save")]
            stored: Some(Self::STORED),
            // The rest is the descriptor of `()`, which has no function that could misread a record.
            ..Description::<()>::new(self.name, &[], 0).0
        };
        if self.slots.iter().any(Slot::owns_memory) {
            // SAFETY: as above.
            descriptor.drop =
                Some(|this, values, count| unsafe { Self::of(this).drop_values(values, count) });
        }
        if self.slots.iter().any(|slot| matches!(slot.default, Scalar::Entity(_))) {
            // SAFETY: as above.
            descriptor.remap = Some(|this, values, count, walk| unsafe {
                Self::of(this).walk(values, count, walk)
            });
        }
        descriptor
    }

    #[cfg(feature = "save")]
    const STORED: super::descriptor::Stored = super::descriptor::Stored {
        pack: |this, values, count, packer, block| {
            let record = Self::of(this);
            // SAFETY: the module's contract; a packer asks only for rows below the count.
            let view = |row| unsafe { record.view(values.add(row * record.layout.size())) };
            // A record can always read what it writes, so there is nothing to check.
            packer.pack::<_, ()>(block, count, view, None)
        },
        unpack: |this, to, count, shape, input| {
            let record = Self::of(this);
            for (made, row) in record.rows(to, count).enumerate() {
                let input = crate::codec::Decoder::new(shape, input);
                // SAFETY: the module's contract.
                if let Err(error) = unsafe { record.deserialize(row.cast_mut(), input) } {
                    return (made, Err(error));
                }
            }
            (count, Ok(()))
        },
    };

    fn of(descriptor: &Descriptor) -> &'static Self {
        descriptor.record.expect("a record's functions are given its own descriptor")
    }

    pub(crate) fn offset_of(&self, field: &str) -> Option<usize> {
        self.names.iter().position(|&name| name == field).map(|at| self.slots[at].offset)
    }

    fn members(&self) -> Vec<Member> {
        let member = |(slot, &name): (&Slot, _)| typed!(&slot.default, like => Member::at(slot.offset, Role::Plain(name), like));
        self.slots.iter().zip(self.names).map(member).collect()
    }

    fn rows(&self, first: *const u8, count: usize) -> impl Iterator<Item = *const u8> {
        (0..count).map(move |row| first.wrapping_add(row * self.layout.size()))
    }

    /// # Safety
    /// The module's contract; the memory is uninitialised.
    unsafe fn fill_with_defaults(&self, to: *mut u8, count: usize) {
        for slot in &self.slots {
            for row in self.rows(to, count) {
                // SAFETY: the slot has its default's type.
                typed!(&slot.default, like => unsafe { slot.within(row, like).write(like.to_owned()) });
            }
        }
    }

    /// # Safety
    /// The module's contract; the memory at `to` is uninitialised.
    unsafe fn clone_values(&self, from: *const u8, to: *mut u8, count: usize) {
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
    unsafe fn drop_values(&self, values: *mut u8, count: usize) {
        for slot in self.slots.iter().filter(|slot| slot.owns_memory()) {
            for row in self.rows(values, count) {
                // SAFETY: the slot has its default's type.
                typed!(&slot.default, like => unsafe { slot.within(row, like).drop_in_place() });
            }
        }
    }

    /// # Safety
    /// The module's contract.
    unsafe fn walk(&self, values: *mut u8, count: usize, walk: &mut Walk<'_>) {
        for row in self.rows(values, count) {
            for slot in &self.slots {
                if let Scalar::Entity(like) = &slot.default {
                    // SAFETY: the slot has its default's type.
                    walk.handle(unsafe { &mut *slot.within(row, like) });
                }
            }
        }
    }

    /// A value as something to serialise.
    ///
    /// # Safety
    /// The module's contract, for as long as the result lives.
    unsafe fn view(&self, value: *const u8) -> impl serde::Serialize {
        View { record: self, value }
    }

    /// Deserialises a value. Fields that are missing get their defaults, and unknown ones are passed
    /// over. After an error the memory is still uninitialised.
    ///
    /// # Safety
    /// The module's contract; the memory is uninitialised.
    unsafe fn deserialize<'de, D: Deserializer<'de>>(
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
pub(super) struct Position(pub &'static [&'static str]);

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
