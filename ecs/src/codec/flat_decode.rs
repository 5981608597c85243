//! The fast deserializer for [flat](super::flat) values, which hold only numbers and entities. It reads whatever
//! the type asks for, without consulting the stored [`Shape`], and hashes those requests into a *signature*. The
//! signature shows afterwards whether the requests matched the shape.
//!
//! By then the type's own code has run, and may have panicked on bytes that meant something else.
//! So [`fits`] first tries one value, and stops before the first part at which the type and the
//! shape differ.

use serde::de::value::U64Deserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Visitor};

use super::flat::{NotFlat, ROOM, Result, Signature, Window};
use super::shape::{Kind, Shape};
use super::wire::ENTITY;

/// Reads a value from the start of a window, and gives its signature and length too.
#[inline(always)]
pub(super) fn decode<T: DeserializeOwned>(window: &Window) -> Option<(T, Signature, usize)> {
    let mut flat = Flat { len: 0, signature: Signature::default(), window, expected: () };
    let value = T::deserialize(&mut flat).ok()?;
    (flat.len <= ROOM).then_some((value, flat.signature, flat.len))
}

/// The signature of a shape's values, if `T` asks for exactly that shape. `window` must start with
/// one such value.
#[cold]
pub(super) fn fits<T: DeserializeOwned>(shape: &Shape, window: &Window) -> Option<Signature> {
    let (mut signature, mut at_numbers) = (Signature::default(), Vec::new());
    expect(shape, &mut signature, &mut at_numbers).ok()?;
    let mut flat =
        Flat { len: 0, signature: Signature::default(), window, expected: at_numbers.into_iter() };
    T::deserialize(&mut flat).ok()?;
    (flat.signature == signature).then_some(signature)
}

/// Computes the signature that a type would produce if it asked for exactly this shape, and lists the intermediate
/// signature at each number. A signature includes the address of each struct's `&'static` list of field names. The
/// shape remembers those addresses once the ordinary decoder has read one value.
fn expect(shape: &Shape, signature: &mut Signature, at_numbers: &mut Vec<Signature>) -> Result {
    signature.note(shape.kind as usize);
    match shape.kind {
        Kind::Tuple => signature.note(0),
        Kind::Struct => signature.note(shape.matched()),
        _ if shape.parts.is_empty() => {
            at_numbers.push(*signature);
            return Ok(());
        }
        _ => return Err(NotFlat),
    };
    signature.note(shape.parts.len());
    shape.parts.iter().try_for_each(|part| expect(part, signature, at_numbers))?;
    signature.end();
    Ok(())
}

/// Decides whether the next number may be read, given the signature up to it.
trait Expected {
    fn allows(&mut self, so_far: Signature) -> bool;
}

impl Expected for () {
    #[inline(always)]
    fn allows(&mut self, _: Signature) -> bool {
        true
    }
}

impl Expected for std::vec::IntoIter<Signature> {
    fn allows(&mut self, so_far: Signature) -> bool {
        self.next() == Some(so_far)
    }
}

struct Flat<'a, E> {
    len: usize,
    signature: Signature,
    window: &'a Window,
    expected: E,
}

impl<E: Expected> Flat<'_, E> {
    #[inline(always)]
    fn begin_number(&mut self, kind: Kind) -> Result {
        self.signature.note(kind as usize);
        if self.expected.allows(self.signature) { Ok(()) } else { Err(NotFlat) }
    }

    #[inline(always)]
    fn raw<const N: usize>(&mut self, kind: Kind) -> Result<[u8; N]> {
        self.begin_number(kind)?;
        self.len += N;
        self.window[(self.len - N) % ROOM..].first_chunk().copied().ok_or(NotFlat)
    }

    #[inline(always)]
    fn scalar<T: DeserializeOwned>(&mut self, kind: Kind) -> Result<T> {
        self.begin_number(kind)?;
        let bytes = &self.window[self.len % ROOM..];
        let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| NotFlat)?;
        self.len += bytes.len() - rest.len();
        Ok(value)
    }

    #[inline(always)]
    fn parts<'de, V: Visitor<'de>>(
        &mut self,
        kind: Kind,
        names: usize,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.signature.note(kind as usize).note(names).note(len);
        let value = visitor.visit_seq(Parts { flat: self, left: len });
        self.signature.end();
        value
    }
}

macro_rules! methods {
    ($($method:ident($($argument:tt: $type:ty),*) = |$this:ident, $visitor:ident| $body:expr;)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* $visitor: V) -> Result<V::Value> {
            let $this = self;
            $body
        }
    )*};
}

impl<'de, E: Expected> de::Deserializer<'de> for &mut Flat<'_, E> {
    type Error = NotFlat;

    methods! {
        deserialize_bool() = |flat, v| v.visit_bool(flat.scalar(Kind::Bool)?);
        deserialize_u8() = |flat, v| v.visit_u8(u8::from_le_bytes(flat.raw(Kind::U8)?));
        deserialize_i8() = |flat, v| v.visit_i8(i8::from_le_bytes(flat.raw(Kind::I8)?));
        deserialize_f32() = |flat, v| v.visit_f32(f32::from_le_bytes(flat.raw(Kind::F32)?));
        deserialize_f64() = |flat, v| v.visit_f64(f64::from_le_bytes(flat.raw(Kind::F64)?));
        deserialize_u16() = |flat, v| v.visit_u16(flat.scalar(Kind::U16)?);
        deserialize_u32() = |flat, v| v.visit_u32(flat.scalar(Kind::U32)?);
        deserialize_u64() = |flat, v| v.visit_u64(flat.scalar(Kind::U64)?);
        deserialize_i16() = |flat, v| v.visit_i16(flat.scalar(Kind::I16)?);
        deserialize_i32() = |flat, v| v.visit_i32(flat.scalar(Kind::I32)?);
        deserialize_i64() = |flat, v| v.visit_i64(flat.scalar(Kind::I64)?);
        deserialize_unit() = |flat, v| if flat.raw(Kind::Unit)? == [0] { v.visit_unit() } else { Err(NotFlat) };
        deserialize_unit_struct(_: &str) = |flat, v| flat.deserialize_unit(v);
        deserialize_newtype_struct(name: &str) = |flat, v| match name {
            ENTITY => v.visit_newtype_struct(U64Deserializer::new(u64::from_le_bytes(flat.raw(Kind::Entity)?))),
            _ => v.visit_newtype_struct(flat),
        };
        deserialize_tuple(len: usize) = |flat, v| flat.parts(Kind::Tuple, 0, len, v);
        deserialize_tuple_struct(_: &str, len: usize) = |flat, v| flat.deserialize_tuple(len, v);
        deserialize_struct(_: &str, fields: &'static [&'static str]) = |flat, v| {
            flat.parts(Kind::Struct, fields.as_ptr().addr(), fields.len(), v)
        };
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(NotFlat)
    }

    serde::forward_to_deserialize_any! {
        u128 i128 char str string bytes byte_buf option seq map enum identifier ignored_any
    }
}

struct Parts<'a, 'b, E> {
    flat: &'a mut Flat<'b, E>,
    left: usize,
}

impl<'de, E: Expected> de::SeqAccess<'de> for Parts<'_, '_, E> {
    type Error = NotFlat;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.flat).map(Some)
    }
}
