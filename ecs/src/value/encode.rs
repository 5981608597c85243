//! From any `Serialize` type to a [`Value`].

use std::any::type_name;
use std::borrow::Cow;

use serde::ser::{self, Serialize};

use super::error::ValueError;
use super::tree::{MAX_DEPTH, Value};
use crate::entity::{Entity, SpaceId};
use crate::key::Key;

type Result<T = Value> = std::result::Result<T, ValueError>;

impl Value {
    /// The value of anything that can be serialised.
    pub fn of<T: Serialize + ?Sized>(source: &T) -> Result {
        SpaceId::WHOLE.scope(|| source.serialize(Encoder::default()))
    }

    /// Like [`of`](Self::of), but options that hold an entity handle for which `is_dead` is true become empty, and
    /// collections lose the items that hold one. A `Value` does not show which of its parts were options or
    /// collections, so this cannot be done afterwards.
    pub(crate) fn of_living<T: Serialize>(source: &T, is_dead: &dyn Fn(Entity) -> bool) -> Result {
        let encoder = Encoder { is_dead: Some(is_dead), ..Encoder::default() };
        SpaceId::WHOLE.scope(|| source.serialize(encoder))
    }
}

/// The serialiser whose output is a [`Value`].
#[derive(Clone, Copy, Default)]
struct Encoder<'a> {
    depth: u32,
    /// Whether the next bytes are those of a handle.
    in_handle: bool,
    is_dead: Option<&'a dyn Fn(Entity) -> bool>,
}

impl<'a> Encoder<'a> {
    /// Whether an item stays in its collection or option.
    fn keeps(self, item: &Value) -> bool {
        self.is_dead.is_none_or(|is_dead| !item.has_handle(is_dead))
    }

    fn inner<T: Serialize + ?Sized>(self, source: &T) -> Result {
        if self.depth == MAX_DEPTH {
            return Err(ValueError::new(format_args!("nested more than {MAX_DEPTH} deep")));
        }
        source.serialize(Self { depth: self.depth + 1, ..self })
    }

    fn tuple(self, variant: Option<&'static str>, len: usize) -> Result<Items<'a>> {
        let vector = (len == 3).then_some(([0.0; 3], 0));
        Ok(Items {
            list: self.collect(variant, if len == 3 { 0 } else { len })?,
            vector,
            is_fixed: true,
        })
    }

    fn collect<T>(self, variant: Option<&'static str>, len: usize) -> Result<Parts<'a, T>> {
        Ok(Parts {
            encoder: self,
            variant,
            parts: Vec::with_capacity(len),
            open_ended: false,
            unordered: 0,
        })
    }
}

macro_rules! integers {
    ($($method:ident $type:ty),+) => {$(
        fn $method(self, number: $type) -> Result {
            Ok(Value::integer(number))
        }
    )+};
}

impl<'a> ser::Serializer for Encoder<'a> {
    type Ok = Value;
    type Error = ValueError;
    type SerializeSeq = Items<'a>;
    type SerializeTuple = Items<'a>;
    type SerializeTupleStruct = Items<'a>;
    type SerializeTupleVariant = Items<'a>;
    type SerializeMap = Parts<'a, (Value, Value)>;
    type SerializeStruct = Parts<'a, (Cow<'static, str>, Value)>;
    type SerializeStructVariant = Parts<'a, (Cow<'static, str>, Value)>;

    integers!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    integers!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    integers!(serialize_i128 i128, serialize_u128 u128);

    fn serialize_bool(self, flag: bool) -> Result {
        Ok(flag.into())
    }

    fn serialize_f32(self, number: f32) -> Result {
        Ok(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result {
        Ok(number.into())
    }

    fn serialize_char(self, letter: char) -> Result {
        Ok(letter.to_string().into())
    }

    fn serialize_str(self, text: &str) -> Result {
        Ok(text.into())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result {
        if self.in_handle
            && let Some(handle) = Entity::from_bytes(bytes)
        {
            return Ok(handle.into());
        }
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Result {
        Ok(Value::None)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, source: &T) -> Result {
        let inner = self.inner(source)?;
        Ok(if self.keeps(&inner) { inner.some() } else { Value::None })
    }

    fn serialize_unit(self) -> Result {
        Ok(Value::None)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result {
        Ok(Value::None)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result {
        Ok(Value::Variant(variant.into(), Box::default()))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        source: &T,
    ) -> Result {
        if name == Entity::SERDE_NAME {
            return source.serialize(Self { in_handle: true, ..self });
        }
        match self.inner(source)? {
            Value::Text(path) if name == Key::SERDE_NAME => Ok(Value::Key(Key::new(&path))),
            inner => Ok(inner),
        }
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        source: &T,
    ) -> Result {
        Ok(Value::Variant(variant.into(), Box::new(self.inner(source)?)))
    }

    fn serialize_seq(self, len: Option<usize>) -> Result<Self::SerializeSeq> {
        Ok(Items { list: self.collect(None, len.unwrap_or(0))?, vector: None, is_fixed: false })
    }

    fn serialize_tuple(self, len: usize) -> Result<Self::SerializeSeq> {
        self.tuple(None, len)
    }

    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Self::SerializeSeq> {
        self.tuple(None, len)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Self::SerializeSeq> {
        self.tuple(Some(variant), len)
    }

    // A hash container's order differs from run to run, and a `Value`'s must not, so the items are
    // sorted.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result {
        let encode = |(i, item)| self.inner(&item).map_err(|error| error.within(i));
        let mut items: Vec<_> = items.into_iter().enumerate().map(encode).collect::<Result<_>>()?;
        items.retain(|item| self.keeps(item));
        if is_called::<I>("HashSet") {
            items.sort_by_cached_key(rank);
        }
        Ok(Value::List(items))
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Result {
        let encode = |(key, value)| Ok((self.inner(&key)?, self.inner(&value)?));
        let mut entries: Vec<_> = entries.into_iter().map(encode).collect::<Result<_>>()?;
        entries.retain(|(key, value)| self.keeps(key) && self.keeps(value));
        if is_called::<I>("HashMap") {
            entries.sort_by_cached_key(|(key, _)| rank(key));
        }
        Ok(Value::Map(entries))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap> {
        Ok(Parts { open_ended: len.is_none(), ..self.collect(None, len.unwrap_or(0))? })
    }

    fn serialize_struct(self, _: &'static str, len: usize) -> Result<Self::SerializeStruct> {
        self.collect(None, len)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Self::SerializeStruct> {
        self.collect(Some(variant), len)
    }
}

fn is_called<T>(name: &str) -> bool {
    type_name::<T>().split('<').next().is_some_and(|path| path.ends_with(name))
}

/// A sort key for map keys that gives the same order in every run.
fn rank(key: &Value) -> (i64, String) {
    match key {
        Value::Int(number) => (*number, String::new()),
        _ => (0, format!("{key:?}")),
    }
}

/// A list, map or struct that is being filled.
struct Parts<'a, T> {
    encoder: Encoder<'a>,
    variant: Option<&'static str>,
    parts: Vec<T>,
    /// Whether this is a map of unknown length, which is how serde writes a struct with a flattened field.
    open_ended: bool,
    /// How many of the last entries of such a struct are a flattened map's, and may be in any order.
    unordered: usize,
}

impl<T> Parts<'_, T> {
    fn finish(self, wrap: impl FnOnce(Vec<T>) -> Value) -> Result {
        let value = wrap(self.parts);
        Ok(match self.variant {
            Some(variant) => Value::Variant(variant.into(), Box::new(value)),
            None => value,
        })
    }
}

/// A list that is being filled.
struct Items<'a> {
    list: Parts<'a, Value>,
    /// Whether the list is a tuple or an array, which cannot lose an item.
    is_fixed: bool,
    /// While the list may still turn out to be a vector of three `f32`s, the numbers so far and
    /// their count. They are kept here instead of in `list`.
    vector: Option<([f32; 3], usize)>,
}

impl Items<'_> {
    fn push<T: Serialize + ?Sized>(&mut self, source: &T) -> Result<()> {
        let position = self.vector.map_or(self.list.parts.len(), |(_, count)| count);
        let item = self.list.encoder.inner(source).map_err(|error| error.within(position))?;
        match (&mut self.vector, item) {
            (Some((numbers, count @ ..3)), Value::Float(number)) if type_name::<T>() == "f32" => {
                numbers[*count] = number as f32;
                *count += 1;
            }
            (_, item) if !self.is_fixed && !self.list.encoder.keeps(&item) => {}
            (_, item) => {
                self.spill();
                self.list.parts.push(item);
            }
        }
        Ok(())
    }

    fn spill(&mut self) {
        if let Some((numbers, count)) = self.vector.take() {
            self.list.parts.extend(numbers[..count].iter().copied().map(Value::from));
        }
    }

    fn finish(mut self) -> Result {
        if let Some((numbers, 3)) = self.vector {
            return self.list.finish(|_| Value::Vector(numbers));
        }
        self.spill();
        self.list.finish(Value::List)
    }
}

macro_rules! lists {
    ($($trait:ident $method:ident),+) => {$(
        impl ser::$trait for Items<'_> {
            type Ok = Value;
            type Error = ValueError;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<()> {
                self.push(item)
            }

            fn end(self) -> Result {
                self.finish()
            }
        }
    )+};
}

lists!(SerializeSeq serialize_element, SerializeTuple serialize_element);
lists!(SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field);

macro_rules! structs {
    ($($trait:ident),+) => {$(
        impl ser::$trait for Parts<'_, (Cow<'static, str>, Value)> {
            type Ok = Value;
            type Error = ValueError;

            fn serialize_field<T: Serialize + ?Sized>(
                &mut self,
                name: &'static str,
                field: &T,
            ) -> Result<()> {
                let field = self.encoder.inner(field).map_err(|e| e.within(name))?;
                self.parts.push((name.into(), field));
                Ok(())
            }

            fn end(self) -> Result {
                self.finish(Value::Struct)
            }
        }
    )+};
}

structs!(SerializeStruct, SerializeStructVariant);

impl Parts<'_, (Value, Value)> {
    fn sort_unordered(&mut self) {
        let start = self.parts.len() - std::mem::take(&mut self.unordered);
        self.parts[start..].sort_by_cached_key(|(key, _)| rank(key));
    }
}

impl ser::SerializeMap for Parts<'_, (Value, Value)> {
    type Ok = Value;
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        // The name of a struct's field arrives as an unsized `str`, which no map's key can be. That tells fields,
        // which keep their order, from the entries of a flattened map, which are sorted.
        if type_name::<T>() == "str" || !self.open_ended {
            self.sort_unordered();
        } else {
            self.unordered += 1;
        }
        self.parts.push((self.encoder.inner(key)?, Value::None));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        let entry = self.parts.last_mut().ok_or_else(|| ValueError::new("a value has no key"))?;
        entry.1 = self.encoder.inner(value)?;
        let is_field = self.open_ended && self.unordered == 0;
        if !(is_field || self.encoder.keeps(&entry.0) && self.encoder.keeps(&entry.1)) {
            self.parts.pop();
            self.unordered = self.unordered.saturating_sub(1);
        }
        Ok(())
    }

    fn end(mut self) -> Result {
        self.sort_unordered();
        let wrap = if self.open_ended { Value::struct_or_map } else { Value::Map };
        self.finish(wrap)
    }
}
