//! A serde serializer that writes values without names or tags, and builds their [`Shape`] as it goes. A shape is a
//! tree that gives the kind and name of each part of the values written so far.
//!
//! A value that fits the shape costs one comparison per number. A value that does not fit changes the shape in one
//! of two ways. It may *grow* the shape (a first `Some`, a new variant), which leaves earlier bytes valid. Or it
//! may *widen* the shape (a struct becomes a record, or any node becomes a union), which *spoils* earlier bytes:
//! they are no longer valid. The caller sees both in the [`Output`], and encodes spoiled values again.
//!
//! A *record* is a struct whose fields may be omitted, so each is preceded by its number. A *union* is a node at
//! which values of different kinds occur, so each is preceded by the number of its kind.

use serde::ser::{self, Serialize};

use super::error::{Error, Result};
use super::shape::{Kind, Shape};
use super::wire::{ENTITY, KEY, entity_bytes, put};

/// Encoded values, and what they did to their shape.
#[derive(Default)]
pub(super) struct Output {
    pub(super) bytes: Vec<u8>,
    /// The shape changed in some way.
    pub(super) grew: bool,
    /// The shape had to be widened, so the bytes written before that are invalid.
    pub(super) spoiled: bool,
    /// There was a map of unknown length, which is how serde writes flattened fields.
    pub(super) flattened: bool,
    /// Bytes that cannot be rewritten depend on the shape, so encoding must fail instead of
    /// widening it.
    pub(super) frozen: bool,
}

impl Output {
    fn widen(&mut self) -> Result {
        (self.grew, self.spoiled) = (true, true);
        if self.frozen { Err(Error::new("it serialises differently each time")) } else { Ok(()) }
    }
}

/// Encodes one value, which one node of a shape describes.
pub(super) struct Encoder<'a> {
    shape: &'a mut Shape,
    out: &'a mut Output,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub(super) fn new(shape: &'a mut Shape, out: &'a mut Output) -> Self {
        Self { shape, out }
    }

    /// Moves to the shape's node for a value of this kind. If the node is new, it is created with
    /// `parts` parts.
    #[inline]
    fn enter(self, kind: Kind, parts: usize) -> Result<Self> {
        if fits(self.shape, kind, parts) { Ok(self) } else { self.adapt(kind, parts) }
    }

    #[cold]
    fn adapt(self, kind: Kind, parts: usize) -> Result<Self> {
        let Self { mut shape, out } = self;
        if shape.kind != Kind::Never {
            if shape.kind != Kind::Union {
                out.widen()?;
                shape.make_union();
            }
            let known = shape.parts.iter().position(|part| fits(part, kind, parts));
            let index = known.unwrap_or(shape.parts.len());
            if known.is_none() {
                shape.add_part("")?;
            }
            put(&mut out.bytes, &index);
            shape = &mut shape.parts[index];
        }
        if shape.kind == Kind::Never {
            out.grew = true;
            shape.kind = kind;
            (0..parts).try_for_each(|_| shape.add_part(""))?;
        }
        Ok(Self { shape, out })
    }

    #[inline]
    fn scalar<T: Serialize + ?Sized>(self, kind: Kind, value: &T) -> Result {
        put(&mut self.enter(kind, 0)?.out.bytes, value);
        Ok(())
    }

    #[inline]
    fn raw<const N: usize>(self, kind: Kind, bytes: [u8; N]) -> Result {
        self.enter(kind, 0)?.out.bytes.extend_from_slice(&bytes);
        Ok(())
    }

    /// Records in the shape that a newtype wraps this value, if this is the first value to reach this node. A load
    /// needs that count if the newtype has since gained fields.
    #[inline]
    fn newtype(self) -> Self {
        if self.shape.kind == Kind::Never {
            self.shape.newtypes = self.shape.newtypes.saturating_add(1);
        }
        self
    }

    /// Writes a variant's number, and moves to its payload. Variants are numbered in the order in
    /// which they first occur.
    #[inline]
    fn variant(self, name: &'static str) -> Result<Self> {
        let Self { shape, out } = self.enter(Kind::Enum, 0)?;
        let index = part_named(shape, name, out)?;
        put(&mut out.bytes, &index);
        Ok(Self { shape: &mut shape.parts[index], out })
    }

    #[inline]
    fn counted(self, kind: Kind, parts: usize, claimed: Option<usize>) -> Result<Counted<'a>> {
        let Self { shape, out } = self.enter(kind, parts)?;
        let (claimed, start) = (claimed.unwrap_or(0), out.bytes.len());
        put(&mut out.bytes, &claimed);
        Ok(Counted { parts: &mut shape.parts, at: start..out.bytes.len(), out, claimed, count: 0 })
    }
}

#[inline]
fn fits(shape: &Shape, kind: Kind, parts: usize) -> bool {
    match kind {
        Kind::Tuple => shape.kind == kind && shape.parts.len() == parts,
        Kind::Struct => matches!(shape.kind, Kind::Struct | Kind::Record),
        _ => shape.kind == kind,
    }
}

/// The number of the part with this name, which is added if it is new.
#[inline]
fn part_named(shape: &mut Shape, name: &'static str, out: &mut Output) -> Result<usize> {
    if let Some(index) = shape.parts.iter().position(|part| part.is_named(name)) {
        return Ok(index);
    }
    out.grew = true;
    shape.add_part(name)?;
    Ok(shape.parts.len() - 1)
}

macro_rules! scalars {
    ($($method:ident($type:ty) $kind:ident,)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result {
            self.scalar(Kind::$kind, &value)
        }
    )*};
}

impl<'a> ser::Serializer for Encoder<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Counted<'a>;
    type SerializeMap = Counted<'a>;
    type SerializeTuple = Elements<'a>;
    type SerializeTupleStruct = Elements<'a>;
    type SerializeTupleVariant = Elements<'a>;
    type SerializeStruct = Fields<'a>;
    type SerializeStructVariant = Fields<'a>;

    scalars! {
        serialize_bool(bool) Bool,
        serialize_u8(u8) U8,
        serialize_u16(u16) U16,
        serialize_u32(u32) U32,
        serialize_u64(u64) U64,
        serialize_u128(u128) U128,
        serialize_i8(i8) I8,
        serialize_i16(i16) I16,
        serialize_i32(i32) I32,
        serialize_i64(i64) I64,
        serialize_i128(i128) I128,
        serialize_char(char) Char,
        serialize_str(&str) Str,
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Result {
        self.raw(Kind::F32, value.to_le_bytes())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result {
        self.raw(Kind::F64, value.to_le_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result {
        let bytes = &mut self.enter(Kind::Bytes, 0)?.out.bytes;
        put(bytes, &value.len());
        bytes.extend_from_slice(value);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result {
        self.enter(Kind::Option, 1)?.out.bytes.push(0);
        Ok(())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        let Self { shape, out } = self.enter(Kind::Option, 1)?;
        out.bytes.push(1);
        value.serialize(Self { shape: &mut shape.parts[0], out })
    }

    #[inline]
    fn serialize_unit(self) -> Result {
        self.raw(Kind::Unit, [0])
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result {
        match name {
            ENTITY => {
                let bytes = entity_bytes(value).ok_or_else(|| Error::new("it is not an entity"))?;
                self.raw(Kind::Entity, bytes)
            }
            KEY => self.scalar(Kind::Key, value),
            _ => value.serialize(self.newtype()),
        }
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> Result {
        self.variant(name)?.raw(Kind::Bare, [])
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        value: &T,
    ) -> Result {
        value.serialize(self.variant(name)?.newtype())
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Counted<'a>> {
        self.counted(Kind::Seq, 1, len)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Counted<'a>> {
        self.out.flattened |= len.is_none();
        self.counted(Kind::Map, 2, len)
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Elements<'a>> {
        if len == 0 {
            // Every value must take at least one byte, so an empty tuple is stored as an empty
            // sequence.
            let empty = self.counted(Kind::Seq, 1, None)?;
            return Ok(Elements { parts: [].iter_mut(), out: empty.out });
        }
        let Self { shape, out } = self.enter(Kind::Tuple, len)?;
        Ok(Elements { parts: shape.parts.iter_mut(), out })
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Elements<'a>> {
        if self.shape.kind == Kind::Never {
            self.shape.is_tuple_struct = true;
        }
        self.serialize_tuple(len)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Elements<'a>> {
        self.variant(name)?.serialize_tuple_struct(name, len)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Fields<'a>> {
        let Self { shape, out } = self.enter(Kind::Struct, 0)?;
        Ok(Fields { first: shape.parts.is_empty(), next: 0, shape, out })
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Fields<'a>> {
        self.variant(name)?.serialize_struct(name, len)
    }
}

/// A sequence or map. Its count comes first, and is corrected if it was unknown or wrong.
pub(super) struct Counted<'a> {
    parts: &'a mut [Shape],
    out: &'a mut Output,
    at: std::ops::Range<usize>,
    claimed: usize,
    count: usize,
}

impl ser::SerializeSeq for Counted<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.count += 1;
        value.serialize(Encoder::new(&mut self.parts[0], self.out))
    }

    #[inline]
    fn end(self) -> Result {
        if self.count != self.claimed {
            let mut count = Vec::new();
            put(&mut count, &self.count);
            self.out.bytes.splice(self.at, count);
        }
        Ok(())
    }
}

impl ser::SerializeMap for Counted<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        ser::SerializeSeq::serialize_element(self, key)
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        value.serialize(Encoder::new(&mut self.parts[1], self.out))
    }

    #[inline]
    fn end(self) -> Result {
        ser::SerializeSeq::end(self)
    }
}

/// The elements of a tuple.
pub(super) struct Elements<'a> {
    parts: std::slice::IterMut<'a, Shape>,
    out: &'a mut Output,
}

#[cold]
fn wrong_length() -> Error {
    Error::new("a tuple does not have the length that it states")
}

macro_rules! elements {
    ($($trait:ident::$method:ident),*) => {$(
        impl ser::$trait for Elements<'_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
                let shape = self.parts.next().ok_or_else(wrong_length)?;
                value.serialize(Encoder::new(shape, self.out))
            }

            #[inline]
            fn end(self) -> Result {
                if self.parts.len() == 0 { Ok(()) } else { Err(wrong_length()) }
            }
        }
    )*};
}

elements!(
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

/// The fields of a struct or record.
pub(super) struct Fields<'a> {
    shape: &'a mut Shape,
    out: &'a mut Output,
    next: usize,
    /// Whether this is the first struct to reach this node of the shape, and so decides its fields.
    first: bool,
}

impl Fields<'_> {
    /// The position of the shape's part for a field that is not simply the struct's next field.
    fn find(&mut self, name: &'static str) -> Result<usize> {
        if self.shape.kind == Kind::Struct && self.first {
            self.shape.add_part(name)?;
            return Ok(self.next);
        }
        self.make_record()?;
        let index = part_named(self.shape, name, self.out)?;
        put(&mut self.out.bytes, &(index + 1));
        Ok(index)
    }

    fn make_record(&mut self) -> Result {
        // A struct that has no fields yet has no bytes to spoil.
        if self.shape.kind == Kind::Struct && !self.shape.parts.is_empty() {
            self.out.widen()?;
        }
        self.shape.kind = Kind::Record;
        Ok(())
    }
}

macro_rules! fields {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Fields<'_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(
                &mut self,
                name: &'static str,
                value: &T,
            ) -> Result {
                let expected = self.shape.kind == Kind::Struct
                    && self.shape.parts.get(self.next).is_some_and(|part| part.is_named(name));
                let index = if expected { self.next } else { self.find(name)? };
                self.next += 1;
                value.serialize(Encoder::new(&mut self.shape.parts[index], self.out))
            }

            /// The shape lists a field even if it is always omitted, so that a load does not
            /// mistake it for a new field.
            fn skip_field(&mut self, name: &'static str) -> Result {
                if !self.shape.has_part(name) {
                    self.make_record()?;
                    part_named(self.shape, name, self.out)?;
                }
                Ok(())
            }

            #[inline]
            fn end(mut self) -> Result {
                let whole = self.next > 0 && self.next == self.shape.parts.len();
                if self.shape.kind == Kind::Record || !whole {
                    self.make_record()?;
                    self.out.bytes.push(0);
                }
                Ok(())
            }
        }
    )*};
}

fields!(SerializeStruct, SerializeStructVariant);
