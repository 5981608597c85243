//! A value as bytes that are equal exactly when the values are, for hashing.
//!
//! Nothing reads these bytes back. Every NaN is written the same way. Maps and hash sets are
//! written as the sum of their entries' hashes, since their order differs from run to run.
//!
//! The variants of an untagged enum may write the same bytes, as `0` and `0.0` do. So the kind of each part and the
//! name of each field are hashed into a number, the *form*, which goes into the seed of the hash. For most types
//! the optimiser computes that seed at compile time.

use std::fmt::Display;

use serde::Serialize;
use serde::ser::{self, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A `Serialize` implementation failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unwritable(pub Box<str>);

impl ser::Error for Unwritable {
    fn custom<T: Display>(message: T) -> Self {
        Self(message.to_string().into())
    }
}

type Written = Result<(), Unwritable>;

#[derive(Default)]
pub(crate) struct Canonical {
    bytes: Vec<u8>,
    /// A hash of the kinds and names of the parts that have been written.
    form: u64,
}

/// The odd multiplier with which kinds and names are mixed into a form.
const FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

impl Canonical {
    /// Hashes what was written, and clears the buffer.
    pub(crate) fn take_hash(&mut self, seed: u64) -> u64 {
        self.take_hash_from(0, seed)
    }

    /// One hash of a series of values.
    #[inline]
    pub(crate) fn hash_all(
        &mut self,
        values: impl Iterator<Item: Serialize>,
        seed: u64,
    ) -> Result<u64, Unwritable> {
        // The buffer moves into a local, so that its length can stay in a register.
        let mut local = std::mem::take(self);
        for value in values {
            // Reserving capacity here lets the optimiser drop the capacity checks from a small
            // value's writes.
            local.bytes.reserve(256);
            assert!(local.bytes.capacity() - local.bytes.len() >= 256);
            // Each value starts a form of its own, so that the optimiser can compute it for most types.
            let earlier = std::mem::take(&mut local.form);
            value.serialize(&mut local)?;
            local.form =
                (earlier.rotate_left(23) ^ local.form).wrapping_mul(FACTOR).wrapping_add(1);
        }
        *self = local;
        Ok(self.take_hash(seed))
    }

    fn take_hash_from(&mut self, start: usize, seed: u64) -> u64 {
        let seed = seed ^ std::mem::take(&mut self.form);
        let hash = xxh3_64_with_seed(&self.bytes[start..], seed);
        self.bytes.truncate(start);
        hash
    }

    /// Adds the name of a kind or of a field to the form.
    #[inline(always)]
    fn note(&mut self, name: Str) {
        let (mut hash, mut rest) = (1_u64, name.as_bytes());
        while let [byte, later @ ..] = rest {
            (hash, rest) = ((hash ^ u64::from(*byte)).wrapping_mul(FACTOR), later);
        }
        self.form = self.form.wrapping_mul(FACTOR).wrapping_add(hash);
    }

    #[inline(always)]
    fn put(&mut self, kind: Str, bytes: &[u8]) -> Written {
        self.note(kind);
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn variant(&mut self, index: u32) -> Result<&mut Self, Unwritable> {
        self.put("variant", &index.to_le_bytes()).map(|()| self)
    }
}

macro_rules! integers {
    ($($method:ident $ty:ty),*) => {$(
        #[inline]
        fn $method(self, value: $ty) -> Written {
            self.put(stringify!($ty), &value.to_le_bytes())
        }
    )*};
}

type Str = &'static str;

impl<'a> Serializer for &'a mut Canonical {
    type Ok = ();
    type Error = Unwritable;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;
    type SerializeMap = Unordered<'a>;

    integers!(serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    integers!(serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    integers!(serialize_i128 i128, serialize_u128 u128);

    #[inline]
    fn serialize_bool(self, value: bool) -> Written {
        self.put("bool", &[value.into()])
    }
    #[inline]
    fn serialize_f32(self, value: f32) -> Written {
        let bits = if value.is_nan() { u32::MAX } else { value.to_bits() };
        self.put("f32", &bits.to_le_bytes())
    }
    #[inline]
    fn serialize_f64(self, value: f64) -> Written {
        let bits = if value.is_nan() { u64::MAX } else { value.to_bits() };
        self.put("f64", &bits.to_le_bytes())
    }
    #[inline]
    fn serialize_char(self, value: char) -> Written {
        self.put("char", &u32::from(value).to_le_bytes())
    }
    fn serialize_str(self, value: &str) -> Written {
        self.serialize_u64(value.len() as u64)?;
        self.put("str", value.as_bytes())
    }
    fn serialize_bytes(self, value: &[u8]) -> Written {
        self.serialize_u64(value.len() as u64)?;
        self.put("bytes", value)
    }
    #[inline]
    fn serialize_none(self) -> Written {
        self.put("none", &[0])
    }
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        self.put("some", &[1])?;
        value.serialize(self)
    }
    #[inline]
    fn serialize_unit(self) -> Written {
        self.put("unit", &[])
    }
    #[inline]
    fn serialize_unit_struct(self, _: Str) -> Written {
        Ok(())
    }
    #[inline]
    fn serialize_unit_variant(self, _: Str, index: u32, _: Str) -> Written {
        self.variant(index).map(drop)
    }
    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Str, value: &T) -> Written {
        value.serialize(self)
    }
    fn serialize_newtype_variant<T>(self, _: Str, index: u32, _: Str, value: &T) -> Written
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self.variant(index)?)
    }
    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Unwritable> {
        self.put("list", &[]).map(|()| self)
    }
    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self, Unwritable> {
        Ok(self)
    }
    #[inline]
    fn serialize_tuple_struct(self, _: Str, _: usize) -> Result<Self, Unwritable> {
        Ok(self)
    }
    fn serialize_tuple_variant(self, _: Str, i: u32, _: Str, _: usize) -> Result<Self, Unwritable> {
        self.variant(i)
    }
    #[inline]
    fn serialize_struct(self, _: Str, _: usize) -> Result<Self, Unwritable> {
        Ok(self)
    }
    fn serialize_struct_variant(
        self,
        _: Str,
        i: u32,
        _: Str,
        _: usize,
    ) -> Result<Self, Unwritable> {
        self.variant(i)
    }
    fn serialize_map(self, _: Option<usize>) -> Result<Unordered<'a>, Unwritable> {
        let outer_form = std::mem::take(&mut self.form);
        Ok(Unordered { start: self.bytes.len(), sum: 0, outer_form, out: self })
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Written {
        // serde has no notion of a set, so a set can be recognised only by its type's name.
        let outer = std::any::type_name::<I>().split('<').next().unwrap_or_default();
        // In a flattened variant serde passes on a buffered copy of the items, which may have come
        // from a set.
        let is_copy = std::any::type_name::<I>().ends_with("::ser::content::Content>");
        if outer.ends_with("HashSet") || is_copy {
            return self.collect_map(items.into_iter().map(|item| (item, ())));
        }
        self.note("list");
        items.into_iter().try_for_each(|item| self.serialize_some(&item))?;
        self.serialize_none()
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl ser::SerializeSeq for &mut Canonical {
    type Ok = ();
    type Error = Unwritable;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.serialize_some(value)
    }
    fn end(self) -> Written {
        self.serialize_none()
    }
}

macro_rules! fields {
    ($($kind:ident $method:ident($($name:ident)?) $({ $extra:item })?),*) => {$(
        impl ser::$kind for &mut Canonical {
            type Ok = ();
            type Error = Unwritable;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Str,)? value: &T) -> Written {
                $(self.note($name);)?
                value.serialize(&mut **self)
            }
            #[inline]
            fn end(self) -> Written {
                Ok(())
            }
            $($extra)?
        }
    )*};
}

fields!(
    SerializeTuple serialize_element(),
    SerializeTupleStruct serialize_field(),
    SerializeTupleVariant serialize_field(),
    SerializeStruct serialize_field(name) {
        fn skip_field(&mut self, name: Str) -> Written { self.serialize_str(name) }
    },
    SerializeStructVariant serialize_field(name) {
        fn skip_field(&mut self, name: Str) -> Written { self.serialize_str(name) }
    }
);

pub(crate) struct Unordered<'a> {
    out: &'a mut Canonical,
    start: usize,
    sum: u64,
    /// The `form` hash of what came before the map. Each entry of the map starts a new `form`.
    outer_form: u64,
}

impl ser::SerializeMap for Unordered<'_> {
    type Ok = ();
    type Error = Unwritable;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        key.serialize(&mut *self.out)
    }
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        value.serialize(&mut *self.out)?;
        self.sum = self.sum.wrapping_add(self.out.take_hash_from(self.start, 0));
        Ok(())
    }
    fn end(self) -> Written {
        self.out.form = self.outer_form;
        self.out.put("map", &self.sum.to_le_bytes())
    }
}
