//! From a [`Value`] to any `Deserialize` type.
//!
//! The target type drives the conversion: text becomes a number, a list or a variant only where the type asks for
//! one, so text that is meant as text is never touched. A second value, the *base*, is traversed along with the
//! first and supplies the struct fields that the first does not name. Lists and maps are replaced whole, and so is
//! an enum whose variant differs from the base's.

use std::alloc::Layout;
use std::borrow::Cow;

use serde::de::value::{BytesDeserializer, StrDeserializer};
use serde::de::{
    self, Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor,
};

use super::error::ValueError;
use super::sizes::Sizes;
use super::text;
use super::tree::{MAX_DEPTH, Value};
use crate::entity::{Entity, SpaceId};
use crate::key::Key;
use crate::util::spelling::quote;

type Result<T> = std::result::Result<T, ValueError>;

const NOTHING: &Value = &Value::None;

/// The names by which the items of a short tuple or array can be given.
pub(crate) static AXES: [&str; 4] = ["x", "y", "z", "w"];

impl Value {
    /// Converts to a Rust type. A field that the type does not have is an error.
    pub fn to<T: DeserializeOwned>(&self) -> Result<T> {
        self.decode(NOTHING, |input| input.read())
    }
}

/// The deserialiser whose input is a [`Value`].
#[derive(Clone, Copy)]
pub(crate) struct Decoder<'a> {
    value: &'a Value,
    base: &'a Value,
    depth: u32,
    /// Whether the value was serialised by the same type. If so, a field that the type does not
    /// read is not an error.
    is_own: bool,
    sizes: Option<&'a Sizes>,
}

impl<'a> Decoder<'a> {
    /// Reads `value`, and from `base` the fields that it leaves out.
    pub(crate) fn new(value: &'a Value, base: &'a Value) -> Self {
        Self { value, base, depth: 0, is_own: false, sizes: None }
    }

    /// Reads a value that the type has written itself.
    pub(crate) fn of_own(value: &'a Value) -> Self {
        Self { is_own: true, ..Self::new(value, NOTHING) }
    }

    /// Makes the decoder record the size of each struct that it builds.
    pub(crate) fn measuring(self, sizes: &'a Sizes) -> Self {
        Self { sizes: Some(sizes), ..self }
    }

    /// Deserialises a `T`. Use this and not `T::deserialize`: serde buffers flattened fields and tagged enums, and
    /// an entity handle can be read from that buffer only inside the thread-local scope that this sets up.
    #[inline]
    pub(crate) fn read<'de, T: Deserialize<'de>>(self) -> Result<T> {
        let scope = if SpaceId::PATHS.is_in_scope() { SpaceId::PATHS } else { SpaceId::WHOLE };
        scope.scope(|| T::deserialize(self))
    }

    /// Reads one field or item of whatever is being made.
    #[inline]
    fn part<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        let mark = self.sizes.map(Sizes::mark);
        let part = seed.deserialize(self);
        if let Some(mark) = mark {
            mark.end_field(Layout::new::<S::Value>());
        }
        part
    }

    fn inner<'b>(self, value: &'b Value, base: &'b Value) -> Result<Decoder<'b>>
    where
        'a: 'b,
    {
        if self.depth == MAX_DEPTH {
            return Err(ValueError::new(format_args!("nested more than {MAX_DEPTH} deep")));
        }
        // A part that is taken from the base was serialised by the type itself.
        let is_own = self.is_own || std::ptr::eq(value, base);
        Ok(Decoder { value, base, depth: self.depth + 1, is_own, sizes: self.sizes })
    }

    /// The input for a type that has no named fields. A user may wrap it in a struct whose only field is called
    /// `value`, which this unwraps.
    fn bare(self) -> &'a Value {
        match self.value.fields() {
            [(name, value)] if name == "value" => value,
            _ => self.value,
        }
    }

    fn is_empty(self) -> bool {
        match self.value {
            Value::None => true,
            Value::Text(text) => text.trim().is_empty(),
            Value::List(items) => items.is_empty(),
            Value::Map(entries) => entries.is_empty(),
            Value::Struct(fields) => fields.is_empty(),
            _ => false,
        }
    }

    fn expected<T>(self, what: &str) -> Result<T> {
        Err(ValueError::new(format_args!("expected {what}, found {}", self.bare().describe())))
    }

    fn number(self) -> Result<f64> {
        match self.bare() {
            Value::Float(number) => Ok(*number),
            Value::Int(number) => Ok(*number as f64),
            Value::Text(text) | Value::BigInt(text) => text::number(text),
            _ => self.expected("a number"),
        }
    }

    fn integer<T: TryFrom<i64> + std::str::FromStr>(self, type_name: &str) -> Result<T> {
        let number = match self.bare() {
            Value::Int(number) => Some(*number),
            Value::BigInt(digits) => return digits.parse().map_err(|_| self.overflow(type_name)),
            Value::Text(text) if let Ok(number) = text.trim().parse() => return Ok(number),
            Value::Text(text) if let Some(number) = text::based(text.trim()) => {
                return number.to_string().parse().map_err(|_| self.overflow(type_name));
            }
            _ => match self.number()? {
                number if number.fract() != 0.0 => return self.expected("a whole number"),
                // Above 2^53, an `f64` cannot represent every integer, so the number may have been rounded.
                number => (number.abs() <= (1u64 << 53) as f64).then_some(number as i64),
            },
        };
        number.and_then(|number| T::try_from(number).ok()).ok_or_else(|| self.overflow(type_name))
    }

    fn overflow(self, type_name: &str) -> ValueError {
        ValueError::new(format_args!("{} is out of range for {type_name}", self.bare().describe()))
    }

    fn list<'de, V: Visitor<'de>>(self, len: Option<usize>, visitor: V) -> Result<V::Value> {
        let (split, numbers): (Vec<Value>, [Value; 3]);
        let items = match self.bare() {
            Value::List(items) => items.as_slice(),
            Value::Vector(vector) => {
                numbers = vector.map(Value::from);
                &numbers
            }
            Value::Text(text) => {
                split = text::items(text).into_iter().map(Value::from).collect();
                &split
            }
            _ if self.is_empty() => &[],
            Value::Struct(fields) if let Some(len @ 2..=4) = len => {
                split = self.coordinates(fields, &AXES[..len])?;
                &split
            }
            _ => return self.expected("a list"),
        };
        match (len.filter(|&len| len != items.len()), self.bare()) {
            (None, _) => visitor.visit_seq(Items { outer: self, items, next: 0 }),
            (Some(len), Value::Text(text)) => Err(ValueError::new(format_args!(
                "{} is not {len} values, separated by spaces or else by commas{}",
                quote(text),
                if text.contains(',') { "; a decimal point is expected in a number" } else { "" },
            ))),
            (Some(len), _) => {
                Err(ValueError::new(format_args!("expected {len} values, found {}", items.len())))
            }
        }
    }

    /// The items of a vector that is given by axis names, such as `x` and `y`. An axis that is left
    /// out comes from the base.
    fn coordinates(
        self,
        fields: &[(Cow<'static, str>, Value)],
        axes: &'static [&'static str],
    ) -> Result<Vec<Value>> {
        if let Some((name, _)) = fields.iter().find(|(name, _)| !axes.contains(&&**name)) {
            return Err(ValueError::unknown_field(name, axes).within(name));
        }
        let inherited = |position: usize| match self.base {
            Value::Vector(numbers) => numbers.get(position).map(|&number| number.into()),
            Value::List(items) => items.get(position).cloned(),
            _ => None,
        };
        let coordinate = |(position, &axis): (usize, &&str)| {
            let given = self.bare().field(axis).cloned().or_else(|| inherited(position));
            given.ok_or_else(|| ValueError::new(format_args!("{axis} is missing")))
        };
        axes.iter().enumerate().map(coordinate).collect()
    }

    /// The entries of a struct or map. `known` are the type's fields, if it says what they are.
    fn entries(self, known: Option<&'static [&'static str]>) -> Result<Entries<'a>> {
        let mut entries = match self.value {
            Value::Struct(fields) => {
                fields.iter().map(|(name, value)| (Name::Field(name), value)).collect()
            }
            Value::Map(entries) => {
                entries.iter().map(|(key, value)| (Name::of(key), value)).collect()
            }
            _ if self.is_empty() => Vec::new(),
            Value::List(items) if known.is_none() => {
                let entry = |item: &'a Value| match (item.field("key"), item.field("value")) {
                    (Some(key), Some(value)) if item.fields().len() == 2 => {
                        Ok((Name::of(key), value))
                    }
                    _ => Self { value: item, ..self }.expected("a key and a value"),
                };
                items.iter().map(entry).collect::<Result<_>>()?
            }
            _ => return self.expected("named fields"),
        };
        let given = entries.len();
        for (name, value) in self.base.fields() {
            if !entries[..given].iter().any(|(given, _)| given.field() == Some(name)) {
                entries.push((Name::Field(name), value));
            }
        }
        if let Some(known) = known {
            let is_known = |name: &Name| name.field().is_some_and(|name| known.contains(&name));
            // A field of the base that the type does not read is one that it serialises but does not deserialise,
            // so it is not an error.
            let is_output = |name: &Name| {
                self.is_own || name.field().is_some_and(|name| self.base.field(name).is_some())
            };
            if let Some((name, _)) = entries.iter().find(|(n, _)| !is_known(n) && !is_output(n)) {
                return Err(ValueError::unknown_field(&name.text(), known).within(name.text()));
            }
            // The base's fields go first. Then, if a field is in the base by its name and was also given by an
            // alias, serde reports the duplicate at the alias. That tells the `repair` module which key to rename.
            if entries[..given].iter().any(|(name, _)| !is_output(name)) {
                entries.rotate_left(given);
            }
            entries.retain(|(name, _)| is_known(name));
        }
        Ok(Entries { outer: self, entries: entries.into_iter(), current: None })
    }

    /// The variant that the value names: by itself, as text, or as the only field of a struct.
    fn variant(self) -> Result<Variant<'a>> {
        let (name, value) = match self.bare() {
            Value::Variant(name, value) => (&**name, &**value),
            Value::Text(name) if !self.is_empty() => (name.trim(), NOTHING),
            Value::Struct(fields) if let [(name, value)] = &fields[..] => (&**name, value),
            Value::Map(entries) if let [(Value::Text(name), value)] = &entries[..] => {
                (&**name, value)
            }
            _ if self.is_empty() && matches!(self.base, Value::Variant(..)) => {
                return Self { value: self.base, ..self }.variant();
            }
            _ => return self.expected("one variant"),
        };
        let base = match self.base {
            Value::Variant(base_name, base) if base_name == name => base,
            _ => NOTHING,
        };
        Ok(Variant { name, inner: self.inner(value, base)? })
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty),+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.integer::<$type>(stringify!($type))?)
        }
    )+};
}

impl<'de> Deserializer<'de> for Decoder<'_> {
    type Error = ValueError;

    integers!(deserialize_i8 visit_i8 i8, deserialize_u8 visit_u8 u8);
    integers!(deserialize_i16 visit_i16 i16, deserialize_u16 visit_u16 u16);
    integers!(deserialize_i32 visit_i32 i32, deserialize_u32 visit_u32 u32);
    integers!(deserialize_i64 visit_i64 i64, deserialize_u64 visit_u64 u64);
    integers!(deserialize_i128 visit_i128 i128, deserialize_u128 visit_u128 u128);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.value, self.base) {
            // Flattened fields and tagged enums do not say which type they want, but the base value
            // shows it.
            (Value::Text(text), Value::Bool(_)) if text::flag(text).is_ok() => {
                self.deserialize_bool(visitor)
            }
            (Value::Text(_), Value::Int(_)) if self.integer::<i64>("").is_ok() => {
                self.deserialize_i64(visitor)
            }
            (Value::Text(_), Value::Float(_)) if self.number().is_ok() => {
                self.deserialize_f64(visitor)
            }
            (Value::Text(_), Value::Vector(_)) => {
                let value = &Value::Vector(self.value.to()?);
                Decoder { value, ..self }.list(None, visitor)
            }
            (Value::Text(_), Value::Entity(_)) if SpaceId::PATHS.is_in_scope() => {
                self.deserialize_newtype_struct(Entity::SERDE_NAME, visitor)
            }
            // An empty Lua table could be a struct or a list, so the base decides.
            (Value::Struct(fields), Value::List(_)) if fields.is_empty() => {
                self.list(None, visitor)
            }
            (Value::Text(text), _) => visitor.visit_str(text),
            (Value::None, _) => visitor.visit_unit(),
            (Value::Bool(flag), _) => visitor.visit_bool(*flag),
            (Value::Int(number), _) => visitor.visit_i64(*number),
            (Value::BigInt(digits), _) if digits.starts_with('-') => self.deserialize_i128(visitor),
            (Value::BigInt(digits), _) => match digits.parse() {
                Ok(number) => visitor.visit_u64(number),
                Err(_) => self.deserialize_u128(visitor),
            },
            (Value::Float(number), _) => visitor.visit_f64(*number),
            (Value::Entity(handle), _) => visit_handle(*handle, visitor),
            (Value::Key(_), _) => self.deserialize_newtype_struct(Key::SERDE_NAME, visitor),
            (Value::List(_) | Value::Vector(_), _) => self.list(None, visitor),
            (Value::Map(_) | Value::Struct(_), _) => self.deserialize_map(visitor),
            (some, _) if some.inside_some().is_some() => self.deserialize_option(visitor),
            (Value::Variant(name, inner), _) if **inner == Value::None => visitor.visit_str(name),
            (Value::Variant(name, inner), _) => {
                let entries = vec![(Name::Field(name), &**inner)].into_iter();
                visitor.visit_map(Entries { outer: self, entries, current: None })
            }
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.bare() {
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Text(text) => visitor.visit_bool(text::flag(text)?),
            _ => self.expected("true or false"),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.number()? {
            wide if wide.is_finite() && (wide as f32).is_infinite() => Err(self.overflow("f32")),
            wide => visitor.visit_f32(wide as f32),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_f64(self.number()?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.bare() {
            Value::Text(text) | Value::BigInt(text) => visitor.visit_str(text),
            Value::Key(key) => visitor.visit_str(key.as_str()),
            _ => self.expected("text"),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::None => visitor.visit_none(),
            some => visitor.visit_some(self.inner(some.inside_some().unwrap_or(some), self.base)?),
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.entries(Some(&[]))?;
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        match (name, self.bare()) {
            (Entity::SERDE_NAME, Value::Entity(handle)) => visit_handle(*handle, visitor),
            (Entity::SERDE_NAME, Value::Text(path)) if SpaceId::PATHS.is_in_scope() => {
                visit_handle(Key::new(path.trim()).stand_in(), visitor)
            }
            (Entity::SERDE_NAME, _) => self.expected("an entity (in a file, use a key instead)"),
            (Key::SERDE_NAME, Value::Key(key)) => {
                visitor.visit_newtype_struct(StrDeserializer::new(key.as_str()))
            }
            (Key::SERDE_NAME, Value::Text(path)) => {
                visitor.visit_newtype_struct(StrDeserializer::new(path.trim()))
            }
            (Key::SERDE_NAME, _) => self.expected("a key"),
            _ => visitor.visit_newtype_struct(self.inner(self.value, self.base)?),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.list(None, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.list(Some(len), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let mark = self.sizes.map(Sizes::mark);
        let result = self.list(Some(len), visitor);
        if let Some(mark) = mark {
            mark.end_struct::<V>(name);
        }
        result
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self.entries(None)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut entries = self.entries(Some(fields))?;
        let mark = self.sizes.map(Sizes::mark);
        let result = visitor.visit_map(&mut entries);
        if let Some(mark) = mark {
            mark.end_struct::<V>(name);
        }
        result.map_err(|error| error.at_key(entries.current.and_then(|(name, _)| name.field())))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.variant()?)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.bare() {
            Value::List(_) => visitor.visit_byte_buf(Vec::deserialize(self)?),
            _ if self.is_empty() => visitor.visit_bytes(&[]),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    serde::forward_to_deserialize_any!(identifier);
}

fn visit_handle<'de, V: Visitor<'de>>(handle: Entity, visitor: V) -> Result<V::Value> {
    let bytes = handle.to_bytes();
    SpaceId::WHOLE.scope(|| visitor.visit_newtype_struct(BytesDeserializer::new(&bytes)))
}

struct Items<'a> {
    outer: Decoder<'a>,
    items: &'a [Value],
    next: usize,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = ValueError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let position = self.next;
        let Some(item) = self.items.get(position) else { return Ok(None) };
        self.next += 1;
        self.outer.inner(item, NOTHING)?.part(seed).map(Some).map_err(|e| e.within(position))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len() - self.next)
    }
}

/// The name of a struct's field, or the key of a map's entry.
#[derive(Clone, Copy)]
enum Name<'a> {
    Field(&'a str),
    Other(&'a Value),
}

impl<'a> Name<'a> {
    fn of(key: &'a Value) -> Self {
        match key {
            Value::Text(name) => Self::Field(name),
            _ => Self::Other(key),
        }
    }

    fn field(self) -> Option<&'a str> {
        match self {
            Self::Field(name) => Some(name),
            Self::Other(_) => None,
        }
    }

    fn text(self) -> String {
        match self {
            Self::Field(name) => name.into(),
            Self::Other(key) => key.describe(),
        }
    }
}

struct Entries<'a> {
    outer: Decoder<'a>,
    entries: std::vec::IntoIter<(Name<'a>, &'a Value)>,
    current: Option<(Name<'a>, &'a Value)>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.current = self.entries.next();
        let Some((name, _)) = self.current else { return Ok(None) };
        let key = match name {
            Name::Field(name) => &name.into(),
            Name::Other(key) => key,
        };
        let key = seed.deserialize(self.outer.inner(key, NOTHING)?);
        key.map(Some).map_err(|error| error.within(name.text()))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (name, value) = self.current.ok_or_else(|| ValueError::new("a value has no key"))?;
        let base = match (name.field(), self.outer.base) {
            // An enum that serde has buffered is presented as a map from its variant's name to its
            // contents.
            (Some(name), Value::Variant(variant, inner)) if variant == name => inner,
            (Some(name), base) => base.field(name).unwrap_or(NOTHING),
            (None, _) => NOTHING,
        };
        self.outer.inner(value, base)?.part(seed).map_err(|error| error.within(name.text()))
    }
}

struct Variant<'a> {
    name: &'a str,
    inner: Decoder<'a>,
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = ValueError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(StrDeserializer::<ValueError>::new(self.name))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = ValueError;

    fn unit_variant(self) -> Result<()> {
        self.newtype_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.inner).map_err(|error| error.within(self.name))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.inner.deserialize_tuple(len, visitor).map_err(|error| error.within(self.name))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.inner.deserialize_struct("", fields, visitor).map_err(|error| error.within(self.name))
    }
}
