//! Finds out whether a type is, to serde, nothing but numbers in a fixed arrangement.
//!
//! A matrix or a quaternion of another crate is large enough to hold an entity handle, and the derive cannot see
//! its fields. Without this test, every transfer and copy would serialise each one in search of handles.

use std::cell::Cell;

use serde::de::value::Error;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error as _, SeqAccess, Visitor};

use crate::entity::Entity;

/// Whether `T` can be deserialised from numbers, tuples and structs alone, and is too small to hold
/// a handle besides those numbers. An option, an enum or a list might hold a handle, so a type that
/// contains one fails the test.
pub(super) fn is_only_numbers<T: Deserialize<'static>>() -> bool {
    let bytes = Cell::new(0);
    // A type that owns memory may be recursive, and the test would never end.
    !std::mem::needs_drop::<T>()
        && T::deserialize(Ones { bytes: &bytes }).is_ok()
        && size_of::<T>() < bytes.get() + size_of::<Entity>()
}

/// A deserialiser that returns 1 for every number, since some types reject 0.
#[derive(Clone, Copy)]
struct Ones<'a> {
    /// The size of all the numbers so far.
    bytes: &'a Cell<usize>,
}

macro_rules! numbers {
    ($($request:ident $answer:ident $one:literal),*) => {$(
        fn $request<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.bytes.update(|bytes| bytes + size_of_val(&$one));
            visitor.$answer($one)
        }
    )*};
}

impl<'de> Deserializer<'de> for Ones<'_> {
    type Error = Error;

    numbers! {
        deserialize_f32 visit_f32 1_f32, deserialize_f64 visit_f64 1_f64, deserialize_bool visit_bool true,
        deserialize_i8 visit_i8 1_i8, deserialize_i16 visit_i16 1_i16, deserialize_i32 visit_i32 1_i32,
        deserialize_u8 visit_u8 1_u8, deserialize_u16 visit_u16 1_u16, deserialize_u32 visit_u32 1_u32,
        deserialize_i64 visit_i64 1_i64, deserialize_u64 visit_u64 1_u64
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf option unit unit_struct seq map enum identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("not a number"))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == Entity::SERDE_NAME {
            return Err(Error::custom("a handle"));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Fields { ones: self, left: len })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }
}

struct Fields<'a> {
    ones: Ones<'a>,
    left: usize,
}

impl<'de> SeqAccess<'de> for Fields<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(self.ones).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::is_only_numbers;
    use crate::entity::Entity;

    #[test]
    #[expect(dead_code, reason = "only the types are looked at")]
    fn only_a_type_that_cannot_hold_a_handle_passes() {
        #[derive(Deserialize)]
        struct Matrix([[f32; 4]; 4]);
        #[derive(Deserialize)]
        struct Beside<T> {
            matrix: Matrix,
            other: T,
        }
        #[derive(Deserialize)]
        struct Unread {
            #[serde(skip_deserializing)]
            target: Option<Entity>,
        }
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Either {
            Number(f32),
            Handle(Entity),
        }

        assert!(is_only_numbers::<Matrix>());
        assert!(is_only_numbers::<Beside<(bool, std::num::NonZeroU64)>>());
        assert!(!is_only_numbers::<Beside<Entity>>());
        assert!(!is_only_numbers::<Beside<Option<Entity>>>());
        assert!(!is_only_numbers::<Beside<Either>>());
        assert!(!is_only_numbers::<Beside<Unread>>());
    }
}
