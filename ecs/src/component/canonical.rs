//! A value as bytes that are equal exactly when the values are, for hashing.
//!
//! Nothing reads these bytes back. Every NaN is written alike, and maps and hash sets as the sum
//! of their entries' hashes, since their order differs from run to run.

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
pub(crate) struct Canonical(Vec<u8>);

impl Canonical {
    /// Hashes what was written, and forgets it.
    pub(crate) fn take_hash(&mut self, seed: u64) -> u64 {
        self.take_hash_from(0, seed)
    }

    /// Writes the hash of each value.
    #[inline]
    pub(crate) fn hash_each(
        &mut self,
        values: impl Iterator<Item: Serialize>,
        hashes: &mut [u64],
        seed: u64,
    ) -> Written {
        // The buffer moves into a local, so that its length can stay in a register.
        let mut local = std::mem::take(self);
        for (value, end) in values.zip(&mut *hashes) {
            // With room made here, the optimiser drops the checks of a small value's writes.
            local.0.reserve(256);
            assert!(local.0.capacity() - local.0.len() >= 256);
            value.serialize(&mut local)?;
            *end = local.0.len() as u64;
        }
        // Hashing waits until all values are written, because a wide read stalls on narrow writes just before it.
        let mut start = 0;
        for hash in hashes {
            let end = *hash as usize;
            *hash = xxh3_64_with_seed(&local.0[std::mem::replace(&mut start, end)..end], seed);
        }
        local.0.clear();
        *self = local;
        Ok(())
    }

    fn take_hash_from(&mut self, start: usize, seed: u64) -> u64 {
        let hash = xxh3_64_with_seed(&self.0[start..], seed);
        self.0.truncate(start);
        hash
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) -> Written {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn variant(&mut self, index: u32) -> Result<&mut Self, Unwritable> {
        self.serialize_u32(index).map(|()| self)
    }
}

macro_rules! integers {
    ($($method:ident $ty:ty),*) => {$(
        #[inline]
        fn $method(self, value: $ty) -> Written {
            self.put(&value.to_le_bytes())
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
        self.serialize_u8(value.into())
    }
    #[inline]
    fn serialize_f32(self, value: f32) -> Written {
        self.serialize_u32(if value.is_nan() { u32::MAX } else { value.to_bits() })
    }
    #[inline]
    fn serialize_f64(self, value: f64) -> Written {
        self.serialize_u64(if value.is_nan() { u64::MAX } else { value.to_bits() })
    }
    #[inline]
    fn serialize_char(self, value: char) -> Written {
        self.serialize_u32(value.into())
    }
    fn serialize_str(self, value: &str) -> Written {
        self.serialize_bytes(value.as_bytes())
    }
    fn serialize_bytes(self, value: &[u8]) -> Written {
        self.serialize_u64(value.len() as u64)?;
        self.put(value)
    }
    #[inline]
    fn serialize_none(self) -> Written {
        self.serialize_bool(false)
    }
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        self.serialize_bool(true)?;
        value.serialize(self)
    }
    #[inline]
    fn serialize_unit(self) -> Written {
        Ok(())
    }
    #[inline]
    fn serialize_unit_struct(self, _: Str) -> Written {
        Ok(())
    }
    #[inline]
    fn serialize_unit_variant(self, _: Str, index: u32, _: Str) -> Written {
        self.serialize_u32(index)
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
        Ok(self)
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
        Ok(Unordered { start: self.0.len(), sum: 0, out: self })
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Written {
        // serde has no notion of a set, so the type's name is the only sign of one.
        let outer = std::any::type_name::<I>().split('<').next().unwrap_or_default();
        // In a flattened variant serde passes on a copy of the items, which may have been a set's.
        let is_copy = std::any::type_name::<I>().ends_with("::ser::content::Content>");
        if outer.ends_with("HashSet") || is_copy {
            return self.collect_map(items.into_iter().map(|item| (item, ())));
        }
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
    ($($kind:ident $method:ident($($name:ty)?) $({ $extra:item })?),*) => {$(
        impl ser::$kind for &mut Canonical {
            type Ok = ();
            type Error = Unwritable;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Written {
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
    SerializeStruct serialize_field(Str) {
        fn skip_field(&mut self, name: Str) -> Written { self.serialize_str(name) }
    },
    SerializeStructVariant serialize_field(Str) {
        fn skip_field(&mut self, name: Str) -> Written { self.serialize_str(name) }
    }
);

pub(crate) struct Unordered<'a> {
    out: &'a mut Canonical,
    start: usize,
    sum: u64,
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
        self.out.serialize_u64(self.sum)
    }
}
