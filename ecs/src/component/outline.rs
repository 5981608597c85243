//! An *outline* is a tree of the fields that a value's `Serialize` visits: where each lies in memory, and a hash of
//! what it holds.
//!
//! A derived `Serialize` hands the serialiser a reference to each field, so a serialiser can learn the
//! layout of a type that it knows nothing else about. `graft` uses that to change some fields in place.

use std::any::{TypeId, type_name};

use serde::Serialize;
use serde::ser::{self, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::entity::SpaceId;
use crate::value::ValueError;

type Result<T = ()> = std::result::Result<T, ValueError>;
type Str = &'static str;

/// Where a value of some type was when it was serialised. It may have been a temporary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    pub address: usize,
    pub size: usize,
    pub ty: TypeId,
}

impl Place {
    /// Gives `None` for a slice or a trait object, whose type does not decide its layout.
    pub(super) fn of<T: ?Sized>(value: &T) -> Option<Self> {
        let (address, size) = (std::ptr::from_ref(value).addr(), size_of_val(value));
        let is_sized = size_of::<&T>() == size_of::<usize>();
        is_sized.then(|| Self { address, size, ty: typeid::of::<T>() })
    }
}

/// How a value is made of its parts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Form {
    /// A number, text, list or map. Its parts are not listed, and it can only be replaced whole.
    #[default]
    Closed,
    /// A newtype or `Some`. In a [`Value`](crate::Value) it has no level of its own, and appears as its contents.
    Wrapper,
    /// A tuple, an array, or a tuple struct of this name.
    Tuple(Str),
    /// A struct of this name, or one with flattened fields, whose name serde does not give.
    Struct(Str),
}

/// A value, or one part of a value.
#[derive(Default)]
pub(crate) struct Outline {
    /// The [hash](label) of the field's name.
    pub(super) label: u64,
    pub(super) place: Option<Place>,
    /// Whether `skip_serializing_if` has left the field out.
    pub(super) is_omitted: bool,
    /// A hash of everything that serde sees in the value.
    pub(super) digest: u64,
    pub(super) form: Form,
    /// The name of the variant, if the value is serialised as an enum.
    pub(super) variant: Option<Str>,
    pub(super) parts: Vec<Outline>,
    /// The names of the structs among the items, if the value is a list or a map.
    item_structs: Vec<Str>,
}

pub(super) fn label(name: &str) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), 0)
}

impl Outline {
    pub(super) fn of<T: Serialize>(value: &T) -> Self {
        SpaceId::WHOLE.scope(|| Self::part(0, value))
    }

    fn part<T: Serialize + ?Sized>(label: u64, value: &T) -> Self {
        let place = Place::of(value);
        let mut outline = Self { label, place, ..Self::default() };
        if value.serialize(&mut outline).is_err() {
            // What cannot be serialised is taken to differ from every other value.
            let digest = std::ptr::from_ref(value).addr() as u64;
            return Self { label, place, digest, ..Self::default() };
        }
        outline
    }

    /// The field with this name.
    pub(super) fn field(&self, name: &str) -> Option<&Self> {
        let label = label(name);
        self.parts.iter().find(|part| part.label == label)
    }

    /// Lists the names of the structs in the value, at any depth, except those in which
    /// `skip_serializing_if` has omitted a field.
    pub(super) fn list_structs(&self, names: &mut Vec<Str>) {
        let own = match self.form {
            Form::Tuple(name) | Form::Struct(name) if !self.has_omissions() => Some(name),
            _ => None,
        };
        for name in own.into_iter().chain(self.item_structs.iter().copied()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        self.parts.iter().for_each(|part| part.list_structs(names));
    }

    fn has_omissions(&self) -> bool {
        self.parts.iter().any(|part| part.is_omitted)
    }

    fn mix(&mut self, bytes: &[u8]) -> Result {
        self.digest = xxh3_64_with_seed(bytes, self.digest);
        Ok(())
    }

    fn begin(&mut self, form: Form, variant: Option<Str>) -> Result<&mut Self> {
        (self.form, self.variant) = (form, variant);
        self.mix(variant.unwrap_or("{").as_bytes()).map(|()| self)
    }

    fn add_field(&mut self, field: Self) -> Result {
        self.mix(&(field.label ^ field.digest).to_le_bytes())?;
        self.parts.push(field);
        Ok(())
    }

    /// Adds an item of a list or a map. With `is_ordered` false, its position does not count.
    fn add_item(&mut self, item: &Self, is_ordered: bool) -> Result {
        item.list_structs(&mut self.item_structs);
        if is_ordered {
            return self.mix(&item.digest.to_le_bytes());
        }
        self.digest = self.digest.wrapping_add(xxh3_64_with_seed(&item.digest.to_le_bytes(), 0));
        Ok(())
    }
}

/// Whether a collection's order differs between two copies of it.
fn is_hashed(type_name: &str) -> bool {
    let path = type_name.split('<').next().unwrap_or_default();
    path.ends_with("HashSet") || path.ends_with("HashMap")
}

macro_rules! integers {
    ($($method:ident $ty:ty),*) => {$(
        fn $method(self, number: $ty) -> Result {
            self.mix(&number.to_le_bytes())?;
            self.mix(stringify!($ty).as_bytes())
        }
    )*};
}

impl<'a> Serializer for &'a mut Outline {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Entries<'a>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    integers!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    integers!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    integers!(serialize_i128 i128, serialize_u128 u128);

    fn serialize_bool(self, flag: bool) -> Result {
        self.mix(&[0xFF, flag.into()])
    }
    fn serialize_f32(self, number: f32) -> Result {
        self.serialize_f64(number.into())
    }
    fn serialize_f64(self, number: f64) -> Result {
        self.mix(&number.to_le_bytes())?;
        self.mix(b"f64")
    }
    fn serialize_char(self, letter: char) -> Result {
        self.serialize_str(letter.encode_utf8(&mut [0; 4]))
    }
    fn serialize_str(self, text: &str) -> Result {
        self.mix(text.as_bytes())
    }
    fn serialize_bytes(self, bytes: &[u8]) -> Result {
        self.mix(bytes)?;
        self.mix(b"bytes")
    }
    fn serialize_none(self) -> Result {
        self.mix(&[0xFE])
    }
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        self.begin(Form::Wrapper, None)?.add_field(Outline::part(0, value))
    }
    fn serialize_unit(self) -> Result {
        self.mix(&[0xFD])
    }
    fn serialize_unit_struct(self, _: Str) -> Result {
        self.serialize_unit()
    }
    fn serialize_unit_variant(self, _: Str, _: u32, variant: Str) -> Result {
        self.begin(Form::Closed, Some(variant))?.serialize_unit()
    }
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Str, value: &T) -> Result {
        self.serialize_some(value)
    }
    fn serialize_newtype_variant<T>(self, _: Str, _: u32, variant: Str, value: &T) -> Result
    where
        T: Serialize + ?Sized,
    {
        self.begin(Form::Wrapper, Some(variant))?.add_field(Outline::part(0, value))
    }
    fn serialize_seq(self, _: Option<usize>) -> Result<Self> {
        self.mix(&[0xFC]).map(|()| self)
    }
    fn serialize_tuple(self, _: usize) -> Result<Self> {
        self.begin(Form::Tuple(""), None)
    }
    fn serialize_tuple_struct(self, name: Str, _: usize) -> Result<Self> {
        self.begin(Form::Tuple(name), None)
    }
    fn serialize_tuple_variant(self, _: Str, _: u32, variant: Str, _: usize) -> Result<Self> {
        self.begin(Form::Tuple(""), Some(variant))
    }
    fn serialize_struct(self, name: Str, _: usize) -> Result<Self> {
        self.begin(Form::Struct(name), None)
    }
    fn serialize_struct_variant(self, _: Str, _: u32, variant: Str, _: usize) -> Result<Self> {
        self.begin(Form::Struct(""), Some(variant))
    }
    fn serialize_map(self, len: Option<usize>) -> Result<Entries<'a>> {
        // A map of unknown length is how serde writes a struct with a flattened field.
        let form = if len.is_none() { Form::Struct("") } else { Form::Closed };
        Ok(Entries { map: self.begin(form, None)?, key: Outline::default() })
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result {
        let is_ordered = !is_hashed(type_name::<I>());
        self.mix(&[0xFC])?;
        items.into_iter().try_for_each(|item| self.add_item(&Outline::part(0, &item), is_ordered))
    }

    fn collect_map<K, V, I>(self, entries: I) -> Result
    where
        K: Serialize,
        V: Serialize,
        I: IntoIterator<Item = (K, V)>,
    {
        let is_ordered = !is_hashed(type_name::<I>());
        self.mix(&[0xFB])?;
        entries
            .into_iter()
            .try_for_each(|entry| self.add_item(&Outline::part(0, &entry), is_ordered))
    }
}

impl ser::SerializeSeq for &mut Outline {
    type Ok = ();
    type Error = ValueError;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, item: &T) -> Result {
        self.add_item(&Outline::part(0, item), true)
    }
    fn end(self) -> Result {
        Ok(())
    }
}

macro_rules! tuples {
    ($($kind:ident $method:ident),*) => {$(
        impl ser::$kind for &mut Outline {
            type Ok = ();
            type Error = ValueError;

            fn $method<T: Serialize + ?Sized>(&mut self, field: &T) -> Result {
                self.add_field(Outline::part(0, field))
            }
            fn end(self) -> Result {
                Ok(())
            }
        }
    )*};
}

tuples!(SerializeTuple serialize_element);
tuples!(SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field);

macro_rules! structs {
    ($($kind:ident),*) => {$(
        impl ser::$kind for &mut Outline {
            type Ok = ();
            type Error = ValueError;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Str, field: &T) -> Result {
                self.add_field(Outline::part(label(name), field))
            }
            fn skip_field(&mut self, name: Str) -> Result {
                self.add_field(Outline { label: label(name), is_omitted: true, ..Outline::default() })
            }
            fn end(self) -> Result {
                Ok(())
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);

/// A map, or a struct with flattened fields, that is being outlined.
pub(crate) struct Entries<'a> {
    map: &'a mut Outline,
    key: Outline,
}

impl Entries<'_> {
    fn add(&mut self, mut value: Outline) -> Result {
        if self.map.form == Form::Closed {
            self.map.add_item(&self.key, true)?;
            return self.map.add_item(&value, true);
        }
        // The key is the field's name, and the digest of a string equals `label` of that string.
        value.label = self.key.digest;
        self.map.parts.push(value);
        Ok(())
    }
}

impl ser::SerializeMap for Entries<'_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        self.key = Outline::part(0, key);
        Ok(())
    }
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.add(Outline::part(0, value))
    }
    fn end(self) -> Result {
        // The entries of a flattened hash map come in any order.
        let mut fields = std::mem::take(&mut self.map.parts);
        fields.sort_by_key(|field| field.label);
        fields.into_iter().try_for_each(|field| self.map.add_field(field))
    }
}
