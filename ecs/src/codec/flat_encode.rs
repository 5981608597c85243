//! The fast serializer for [flat](super::flat) values, which hold only numbers and entities. As it writes a value,
//! it hashes the serde calls into a *signature*. Values with equal signatures have the same structure.

use serde::ser::{self, Impossible, Serialize};

use super::flat::{NotFlat, ROOM, Result, Signature, Window};
use super::shape::Kind;
use super::wire::{ENTITY, entity_bytes};

type Never = Impossible<(), NotFlat>;
type Name = &'static str;

/// Writes the same bytes as the ordinary encoder does for a type whose values all have the same fields and kinds.
/// Returns the value's signature and length, or `None` if the value is not flat.
#[inline(always)]
pub(super) fn encode(value: &impl Serialize, buffer: &mut Window) -> Option<(Signature, usize)> {
    let mut flat = Flat { len: 0, signature: Signature::default(), buffer, kinds: () };
    value.serialize(&mut flat).ok()?;
    (flat.len <= ROOM).then_some((flat.signature, flat.len))
}

/// A flat value, with the kind of each of its numbers.
#[cfg(feature = "replicate")]
pub(crate) struct FlatValue {
    pub signature: Signature,
    buffer: Window,
    len: usize,
    kinds: [Kind; ROOM],
    count: usize,
}

#[cfg(feature = "replicate")]
impl FlatValue {
    pub(crate) fn new() -> Box<Self> {
        Box::new(Self {
            signature: Signature::default(),
            buffer: [0; _],
            len: 0,
            kinds: [Kind::Never; _],
            count: 0,
        })
    }

    /// Encodes `value` into this buffer, and returns false if the value is not flat.
    #[inline(always)]
    pub(crate) fn set(&mut self, value: &impl Serialize) -> bool {
        let kinds = (&mut self.kinds, 0);
        let mut flat =
            Flat { len: 0, signature: Signature::default(), buffer: &mut self.buffer, kinds };
        let is_flat = value.serialize(&mut flat).is_ok() && flat.len <= ROOM;
        (self.signature, self.len, self.count) = (flat.signature, flat.len, flat.kinds.1);
        is_flat
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.kinds[..self.count].iter().copied()
    }
}

/// Collects the kind of each number. Saves do not need the kinds, and use `()`.
trait Kinds {
    fn push(&mut self, kind: Kind);
}

impl Kinds for () {
    #[inline(always)]
    fn push(&mut self, _: Kind) {}
}

impl Kinds for (&mut [Kind; ROOM], usize) {
    #[inline(always)]
    fn push(&mut self, kind: Kind) {
        self.0[self.1 % ROOM] = kind;
        self.1 += 1;
    }
}

struct Flat<'a, K> {
    len: usize,
    signature: Signature,
    buffer: &'a mut Window,
    kinds: K,
}

impl<K: Kinds> Flat<'_, K> {
    #[inline(always)]
    fn note(&mut self, word: usize) -> &mut Self {
        self.signature.note(word);
        self
    }

    #[inline(always)]
    fn raw<const N: usize>(&mut self, kind: Kind, bytes: [u8; N]) -> Result {
        self.kinds.push(kind);
        self.note(kind as usize).len += N;
        self.buffer[(self.len - N) % ROOM..][..N].copy_from_slice(&bytes);
        Ok(())
    }

    #[inline(always)]
    fn scalar(&mut self, kind: Kind, value: impl Serialize) -> Result {
        self.kinds.push(kind);
        postcard::serialize_with_flavor(&value, self.note(kind as usize)).map_err(|_| NotFlat)
    }
}

impl<K> postcard::ser_flavors::Flavor for &mut Flat<'_, K> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.buffer[self.len % ROOM] = byte;
        self.len += 1;
        Ok(())
    }

    #[inline(always)]
    fn finalize(self) -> postcard::Result<()> {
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

impl<K: Kinds> ser::Serializer for &mut Flat<'_, K> {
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
        impl<K: Kinds> ser::$trait for &mut Flat<'_, K> {
            type Ok = ();
            type Error = NotFlat;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Result {
                // Hashing the name's address and length is enough, since a `&'static str` never changes.
                $(self.note($name.as_ptr().addr()).note($name.len());)?
                value.serialize(&mut **self)
            }

            #[inline(always)]
            fn end(self) -> Result {
                self.signature.end();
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
