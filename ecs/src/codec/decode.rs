//! A serde deserializer for saved values. The bytes have no names or tags, so it follows their [`Shape`]: a tree,
//! stored in the save, that gives the kind and name of each part of a value.
//!
//! When a type asks for what the shape has, the value is read directly, and a struct whose fields
//! are unchanged is read by position. Anything else is passed to the type's visitor as it was
//! stored, with fields and variants by name, so serde's own rules for defaults, aliases and numbers
//! apply.

use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, Visitor};

use super::error::{Error, Result};
use super::resize::{Split, skip_fields, split_fields};
use super::shape::{Kind, MAX_DEPTH, Shape};
use super::wire::{ENTITY, Input, KEY};

/// Decodes one value, which one node of a shape describes.
pub(crate) struct Decoder<'a, 'de> {
    shape: &'a Shape,
    input: &'a mut Input<'de>,
}

impl<'a, 'de> Decoder<'a, 'de> {
    #[inline]
    pub(crate) fn new(shape: &'a Shape, input: &'a mut Input<'de>) -> Self {
        Self { shape, input }
    }

    /// Checks a value and steps over it. Returns its length in bytes and, for each entity handle in it, the
    /// handle's byte offset and stored number.
    pub(crate) fn skip(self) -> Result<(usize, Vec<(usize, u64)>)> {
        let Self { shape, input } = self;
        let before = input.rest().len();
        input.entities = Some(Vec::new());
        IgnoredAny::deserialize(Decoder { shape, input })?;
        let mut entities = input.entities.take().unwrap_or_default();
        entities.iter_mut().for_each(|(left, _)| *left = before - *left);
        Ok((before - input.rest().len(), entities))
    }

    /// Reads which variant of an enum, or which alternative of a union, is stored, and returns a decoder for it.
    #[inline]
    fn choice(self) -> Result<Self> {
        let shape = self.shape.parts.get(self.input.take::<usize>()?).ok_or_else(no_such_part)?;
        Ok(Self { shape, input: self.input })
    }

    #[inline]
    fn past_union(self) -> Result<Self> {
        if self.shape.kind == Kind::Union { self.choice() } else { Ok(self) }
    }

    /// Whether the stored value is a unit. If so, steps over it.
    fn take_unit(&mut self) -> Result<bool> {
        match self.shape.kind {
            Kind::Unit if self.input.array()? != [0] => Err(Error::new("a unit is not zero")),
            kind => Ok(matches!(kind, Kind::Unit | Kind::Bare)),
        }
    }

    #[inline]
    fn entity(self) -> Result<u64> {
        let left = self.input.rest().len();
        let local = u64::from_le_bytes(self.input.array()?);
        if let Some(entities) = &mut self.input.entities {
            entities.push((left, local));
        }
        Ok(local)
    }

    #[inline]
    fn option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.input.take()? {
            visitor.visit_some(Self { shape: &self.shape.parts[0], input: self.input })
        } else {
            visitor.visit_none()
        }
    }

    #[inline]
    fn elements<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut elements = Elements { parts: self.shape.parts.iter(), input: self.input };
        let value = visitor.visit_seq(&mut elements);
        let left = elements.parts.len();
        value
            .and_then(|value| all_read(left, value))
            .map_err(|error| at_part(error, self.shape, left))
    }

    /// Splits the stored fields into those that a tuple struct with `len` fields still has and those that it has
    /// lost. Returns `None` unless the input is being read on the assumption that tuple structs have changed
    /// length.
    #[inline]
    fn resized(&mut self, len: usize) -> Option<Split<'a>> {
        if self.input.resizes_tuples { split_fields(self.shape, self.input, len) } else { None }
    }

    /// Reads the field of a newtype struct or variant.
    #[inline]
    fn only_field<T>(mut self, read: impl FnOnce(Decoder<'_, 'de>) -> Result<T>) -> Result<T> {
        let (shape, lost) = match self.resized(1) {
            Some(([first], lost)) => (first, lost),
            _ => (self.shape, &[][..]),
        };
        let value = read(Decoder { shape, input: self.input })?;
        if !lost.is_empty() {
            skip_fields(lost, self.input)?;
        }
        Ok(value)
    }

    #[inline]
    fn sequence<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut items = self.counted()?;
        let value = visitor.visit_seq(&mut items)?;
        all_read(items.left, value)
    }

    #[inline]
    fn counted(self) -> Result<Counted<'a, 'de>> {
        Ok(Counted { left: self.input.count()?, parts: &self.shape.parts, input: self.input })
    }

    /// Passes named fields to the visitor as a map. Without `numbered`, every field in `parts` is stored, in order.
    /// With it, only some are stored, each preceded by its number.
    fn named<V: Visitor<'de>>(
        self,
        parts: &'a [Shape],
        numbered: bool,
        visitor: V,
    ) -> Result<V::Value> {
        let mut fields = Fields { parts, numbered, current: None, input: self.input };
        let value = visitor.visit_map(&mut fields)?;
        all_read(usize::from(fields.advance()?.is_some()), value)
    }

    /// Passes the value to the visitor as it was stored.
    #[inline(never)]
    fn any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut this = self.past_union()?;
        let shape = this.shape;
        match shape.kind {
            Kind::Never | Kind::Union => Err(no_such_part()),
            Kind::Bare | Kind::Unit => this.take_unit().and_then(|_| visitor.visit_unit()),
            Kind::Entity => visitor.visit_u64(this.entity()?),
            Kind::Option => this.option(visitor),
            Kind::Seq => this.sequence(visitor),
            Kind::Tuple => this.elements(visitor),
            Kind::Struct => this.named(&shape.parts, false, visitor),
            Kind::Record => this.named(&shape.parts, true, visitor),
            Kind::Map => {
                let mut entries = this.counted()?;
                let value = visitor.visit_map(&mut entries)?;
                all_read(entries.left, value)
            }
            // An enum is presented as in JSON, as a name or a map of one entry. serde buffers the input of an
            // untagged enum, and can read an enum from that buffer only in this form.
            Kind::Enum => {
                let variant = this.choice()?;
                let shape = variant.shape;
                match shape.kind {
                    Kind::Bare => visitor.visit_str(&shape.name),
                    _ => variant.named(std::slice::from_ref(shape), false, visitor),
                }
            }
            _ => this.scalar(visitor),
        }
    }

    /// Passes a value to a type that wants an `f32`. An `f64` that is too large is an error here,
    /// since serde would silently make it infinite.
    #[cold]
    fn narrowed<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let this = self.past_union()?;
        if this.shape.kind != Kind::F64 {
            return this.any(visitor);
        }
        let number: f64 = this.input.take()?;
        if number.is_finite() && (number as f32).is_infinite() {
            return Err(de::Error::invalid_value(de::Unexpected::Float(number), &visitor));
        }
        visitor.visit_f64(number)
    }

    /// Passes a scalar to the visitor. This is separate from `any` to keep that function's stack
    /// frame small, since it recurses for each level of a value.
    #[inline(never)]
    fn scalar<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let input = self.input;
        match self.shape.kind {
            Kind::Bool => visitor.visit_bool(input.take()?),
            Kind::U8 => visitor.visit_u8(input.take()?),
            Kind::U16 => visitor.visit_u16(input.take()?),
            Kind::U32 => visitor.visit_u32(input.take()?),
            Kind::U64 => visitor.visit_u64(input.take()?),
            Kind::U128 => visitor.visit_u128(input.take()?),
            Kind::I8 => visitor.visit_i8(input.take()?),
            Kind::I16 => visitor.visit_i16(input.take()?),
            Kind::I32 => visitor.visit_i32(input.take()?),
            Kind::I64 => visitor.visit_i64(input.take()?),
            Kind::I128 => visitor.visit_i128(input.take()?),
            Kind::F32 => visitor.visit_f32(input.take()?),
            Kind::F64 => visitor.visit_f64(input.take()?),
            Kind::Char => visitor.visit_char(input.take()?),
            Kind::Str | Kind::Key => visitor.visit_borrowed_str(input.take()?),
            Kind::Bytes => visitor.visit_borrowed_bytes(input.take()?),
            kind => unreachable!("{kind:?} is not a scalar"),
        }
    }
}

#[inline]
fn all_read<T>(left: usize, value: T) -> Result<T> {
    if left == 0 { Ok(value) } else { Err(Error::new("more elements are stored than fit")) }
}

/// Adds the name of the part that was being read to an error. `left` is how many parts come after
/// it.
#[cold]
fn at_part(error: Error, shape: &Shape, left: usize) -> Error {
    error.within(shape.parts.iter().nth_back(left).map_or("", |part| &part.name))
}

#[cold]
pub(super) fn no_such_part() -> Error {
    Error::new("a value is not one that its shape describes")
}

macro_rules! direct {
    ($($method:ident $kind:ident $visit:ident($read:expr),)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            if self.shape.kind == Kind::$kind {
                visitor.$visit($read(self.input)?)
            } else {
                std::hint::cold_path();
                self.any(visitor)
            }
        }
    )*};
}

macro_rules! as_stored {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.any(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Decoder<'_, 'de> {
    type Error = Error;

    direct! {
        deserialize_bool Bool visit_bool(Input::take),
        deserialize_u8 U8 visit_u8(Input::take),
        deserialize_u16 U16 visit_u16(Input::take),
        deserialize_u32 U32 visit_u32(Input::take),
        deserialize_i8 I8 visit_i8(Input::take),
        deserialize_i16 I16 visit_i16(Input::take),
        deserialize_i32 I32 visit_i32(Input::take),
        deserialize_i64 I64 visit_i64(Input::take),
        deserialize_f64 F64 visit_f64(|input: &mut Input| input.array().map(f64::from_le_bytes)),
    }

    as_stored! {
        deserialize_u128 deserialize_i128 deserialize_char deserialize_str deserialize_string
        deserialize_bytes deserialize_byte_buf deserialize_map deserialize_identifier
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.input.ignored = true;
        self.any(visitor)
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.shape.kind == Kind::F32 {
            visitor.visit_f32(f32::from_le_bytes(self.input.array()?))
        } else {
            self.narrowed(visitor)
        }
    }

    #[inline]
    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.shape.kind {
            Kind::U64 => visitor.visit_u64(self.input.take()?),
            Kind::Entity => visitor.visit_u64(self.entity()?),
            _ => self.any(visitor),
        }
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.input.guessed = true;
        self.any(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Self { shape, input } = self.past_union()?;
        if shape.kind == Kind::Option {
            return Self { shape, input }.option(visitor);
        }
        // The type has an `Option` here, and the stored value was not one, so it is read as `Some`. That consumes
        // no input, so a recursive type could go on for ever without this limit.
        if input.added_options == MAX_DEPTH {
            return Err(no_such_part());
        }
        input.added_options += 1;
        let value = visitor.visit_some(Decoder { shape, input });
        input.added_options -= 1;
        value
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        match self.shape.kind {
            Kind::Unit | Kind::Bare => _ = self.take_unit()?,
            // The type was a struct, and all its fields have been removed.
            Kind::Struct | Kind::Record => _ = IgnoredAny::deserialize(self)?,
            _ => match self.resized(0) {
                Some((_, lost)) => skip_fields(lost, self.input)?,
                None => return self.any(visitor),
            },
        }
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        // `Entity` and `Key` are newtypes to serde, but were never tuple structs, so they cannot have lost fields.
        if name == ENTITY || name == KEY {
            return visitor.visit_newtype_struct(self);
        }
        self.only_field(|field| visitor.visit_newtype_struct(field))
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.shape.kind == Kind::Seq { self.sequence(visitor) } else { self.any(visitor) }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        if self.shape.kind == Kind::Tuple && self.shape.parts.len() == len {
            self.elements(visitor)
        } else {
            std::hint::cold_path();
            self.any(visitor)
        }
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let Some((kept, lost)) = self.resized(len) else {
            return self.deserialize_tuple(len, visitor);
        };
        let mut elements = Elements { parts: kept.iter(), input: self.input };
        let value = visitor.visit_seq(&mut elements)?;
        let value = all_read(elements.parts.len(), value)?;
        skip_fields(lost, self.input).map(|()| value)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.shape.kind == Kind::Struct && self.shape.has_fields(fields) {
            return self.elements(visitor);
        }
        let place = self.input.place(self.shape);
        if let Some(trial) = &mut self.input.trial {
            trial.field_names.insert(place, fields);
        }
        if self.take_unit()? {
            // The type was a unit when it was saved and has fields now, so it is given an empty map.
            self.named(&[], false, visitor)
        } else {
            self.any(visitor)
        }
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let this = self.past_union()?;
        match this.shape.kind {
            Kind::Enum => visitor.visit_enum(this.choice()?),
            Kind::Str => visitor.visit_enum(StrDeserializer::new(this.input.take()?)),
            _ => this.any(visitor),
        }
    }
}

impl<'de> de::EnumAccess<'de> for Decoder<'_, 'de> {
    type Error = Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(StrDeserializer::<Error>::new(&self.shape.name))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Decoder<'_, 'de> {
    type Error = Error;

    #[inline]
    fn unit_variant(self) -> Result {
        <()>::deserialize(self)
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.only_field(|field| seed.deserialize(field))
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_tuple_struct(self, "", len, visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        de::Deserializer::deserialize_struct(self, "", fields, visitor)
    }
}

/// The parts of a tuple or an unchanged struct, by position.
struct Elements<'a, 'de> {
    parts: std::slice::Iter<'a, Shape>,
    input: &'a mut Input<'de>,
}

impl<'de> de::SeqAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(shape) = self.parts.next() else { return Ok(None) };
        seed.deserialize(Decoder { shape, input: self.input }).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.parts.len())
    }
}

/// The items of a sequence, or the entries of a map.
struct Counted<'a, 'de> {
    parts: &'a [Shape],
    left: usize,
    input: &'a mut Input<'de>,
}

impl<'de> de::SeqAccess<'de> for Counted<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(Decoder { shape: &self.parts[0], input: self.input }).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> de::MapAccess<'de> for Counted<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.left > 0
            && let Some(name) = self.input.trial_name(&self.parts[0])
        {
            de::SeqAccess::next_element::<IgnoredAny>(self)?;
            return seed.deserialize(StrDeserializer::new(&name)).map(Some);
        }
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(Decoder { shape: &self.parts[1], input: self.input })
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

/// Fields by name.
struct Fields<'a, 'de> {
    /// The fields that are still to come or, if they are numbered, all the fields that may come.
    parts: &'a [Shape],
    numbered: bool,
    current: Option<&'a Shape>,
    input: &'a mut Input<'de>,
}

impl<'a, 'de> Fields<'a, 'de> {
    fn advance(&mut self) -> Result<Option<&'a Shape>> {
        if !self.numbered {
            return Ok(self.parts.split_off_first());
        }
        let Some(index) = self.input.take::<usize>()?.checked_sub(1) else {
            (self.parts, self.numbered) = (&[], false);
            return Ok(None);
        };
        self.parts.get(index).ok_or_else(no_such_part).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Fields<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.current = self.advance()?;
        let Some(part) = self.current else { return Ok(None) };
        let trial_name = self.input.trial_name(part);
        seed.deserialize(StrDeserializer::new(trial_name.as_deref().unwrap_or(&part.name)))
            .map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let shape = self.current.take().ok_or_else(no_such_part)?;
        seed.deserialize(Decoder { shape, input: self.input }).map_err(|e| e.within(&shape.name))
    }
}
