//! The fast path for small values of one fixed form: numbers and entities in structs and tuples.
//!
//! Instead of walking a shape, this serializer sums up the calls made to it in a signature. A value
//! with the signature of one that fitted the shape fits it too. Nothing here calls out of line, so
//! the compiler works out the signature and the offsets once, and leaves a copy of the bytes.

use serde::ser::{self, Impossible, Serialize};

use super::shape::Kind;
use super::wire::{ENTITY, entity_bytes};

/// The most bytes of a value. Larger ones take the ordinary path.
const ROOM: usize = 256;

/// The value is not flat.
#[derive(Debug, thiserror::Error)]
#[error("the value is not flat")]
pub(super) struct NotFlat;

impl ser::Error for NotFlat {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

type Result<T = ()> = std::result::Result<T, NotFlat>;
type Never = Impossible<(), NotFlat>;
type Name = &'static str;

pub(super) struct Flat {
    len: usize,
    signature: u64,
    /// Writes wrap around, and may hang over the end, so that only the total needs a check.
    buffer: [u8; ROOM + 16],
}

impl Flat {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { len: 0, signature: 0, buffer: [0; _] }
    }

    /// A value's signature, and the bytes that the encoder would write for it under a plain shape.
    #[inline(always)]
    pub(super) fn encode(&mut self, value: &impl Serialize) -> Option<(u64, &[u8])> {
        (self.len, self.signature) = (0, 0);
        value.serialize(&mut *self).ok()?;
        Some((self.signature, self.buffer[..ROOM].get(..self.len)?))
    }

    /// A polynomial, because the compiler can fold a run of its steps into one.
    #[inline(always)]
    fn note(&mut self, word: usize) -> &mut Self {
        self.signature =
            self.signature.wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(word as u64);
        self
    }

    #[inline(always)]
    fn raw<const N: usize>(&mut self, kind: Kind, bytes: [u8; N]) -> Result {
        self.note(kind as usize).len += N;
        self.buffer[(self.len - N) % ROOM..][..N].copy_from_slice(&bytes);
        Ok(())
    }

    #[inline(always)]
    fn scalar(&mut self, kind: Kind, value: impl Serialize) -> Result {
        self.note(kind as usize);
        let room = &mut self.buffer[self.len % ROOM..];
        self.len += postcard::to_slice(&value, room).map_err(|_| NotFlat)?.len();
        Ok(())
    }
}

macro_rules! methods {
    ($($method:ident$(<$T:ident>)?($($argument:tt: $type:ty),*) -> $ok:ty = |$this:pat_param| $body:expr;)*) => {$(
        #[inline(always)]
        fn $method$(<$T: Serialize + ?Sized>)?(self, $($argument: $type),*) -> Result<$ok> {
            let $this = self;
            $body
        }
    )*};
}

impl ser::Serializer for &mut Flat {
    type Ok = ();
    type Error = NotFlat;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeStruct = Self;
    type SerializeSeq = Never;
    type SerializeMap = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;

    methods! {
        serialize_bool(v: bool) -> () = |flat| flat.raw(Kind::Bool, [v.into()]);
        serialize_u8(v: u8) -> () = |flat| flat.raw(Kind::U8, [v]);
        serialize_i8(v: i8) -> () = |flat| flat.raw(Kind::I8, v.to_le_bytes());
        serialize_f32(v: f32) -> () = |flat| flat.raw(Kind::F32, v.to_le_bytes());
        serialize_f64(v: f64) -> () = |flat| flat.raw(Kind::F64, v.to_le_bytes());
        serialize_u16(v: u16) -> () = |flat| flat.scalar(Kind::U16, v);
        serialize_u32(v: u32) -> () = |flat| flat.scalar(Kind::U32, v);
        serialize_u64(v: u64) -> () = |flat| flat.scalar(Kind::U64, v);
        serialize_i16(v: i16) -> () = |flat| flat.scalar(Kind::I16, v);
        serialize_i32(v: i32) -> () = |flat| flat.scalar(Kind::I32, v);
        serialize_i64(v: i64) -> () = |flat| flat.scalar(Kind::I64, v);
        serialize_unit() -> () = |flat| flat.raw(Kind::Unit, [0]);
        serialize_unit_struct(_: Name) -> () = |flat| flat.serialize_unit();
        serialize_newtype_struct<T>(name: Name, v: &T) -> () = |flat| match name {
            ENTITY => flat.raw(Kind::Entity, entity_bytes(v).ok_or(NotFlat)?),
            _ => v.serialize(flat),
        };
        serialize_tuple(_: usize) -> Self = |flat| Ok(flat.note(Kind::Tuple as usize));
        serialize_tuple_struct(_: Name, len: usize) -> Self = |flat| flat.serialize_tuple(len);
        serialize_struct(_: Name, _: usize) -> Self = |flat| Ok(flat.note(Kind::Struct as usize));

        serialize_char(_: char) -> () = |_| Err(NotFlat);
        serialize_str(_: &str) -> () = |_| Err(NotFlat);
        serialize_bytes(_: &[u8]) -> () = |_| Err(NotFlat);
        serialize_none() -> () = |_| Err(NotFlat);
        serialize_some<T>(_: &T) -> () = |_| Err(NotFlat);
        serialize_seq(_: Option<usize>) -> Never = |_| Err(NotFlat);
        serialize_map(_: Option<usize>) -> Never = |_| Err(NotFlat);
        serialize_unit_variant(_: Name, _: u32, _: Name) -> () = |_| Err(NotFlat);
        serialize_newtype_variant<T>(_: Name, _: u32, _: Name, _: &T) -> () = |_| Err(NotFlat);
        serialize_tuple_variant(_: Name, _: u32, _: Name, _: usize) -> Never = |_| Err(NotFlat);
        serialize_struct_variant(_: Name, _: u32, _: Name, _: usize) -> Never = |_| Err(NotFlat);
    }
}

macro_rules! compounds {
    ($($trait:ident::$method:ident($($name:ident)?)),*) => {$(
        impl ser::$trait for &mut Flat {
            type Ok = ();
            type Error = NotFlat;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Result {
                // Static text at the same address is the same text.
                $(self.note($name.as_ptr().addr()).note($name.len());)?
                value.serialize(&mut **self)
            }

            #[inline(always)]
            fn end(self) -> Result {
                self.note(usize::MAX);
                Ok(())
            }
        }
    )*};
}

compounds!(
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeStruct::serialize_field(name)
);
