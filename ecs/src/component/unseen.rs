//! Replacing the handles that serde can see in a value, and the derive cannot.
//!
//! The derive walks the fields whose types it knows. Where it meets others, such as a plain struct or
//! another crate's collection, the value is first serialised into a tally of its handles. If the walk
//! meets the same ones, it is used. Otherwise the value is rebuilt through a [`Value`].

use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::ser::{self, Serializer};

use super::reflection::Member;
use super::remap::{MapEntities, Mapper};
use crate::entity::{Entity, SpaceId};
use crate::value::{Value, ValueError};

type Result<T = ()> = std::result::Result<T, ValueError>;

/// Remaps a value that can be serialised but not rebuilt. Fails if that leaves some handle as it was.
pub(super) fn walk<T: MapEntities + Serialize>(value: &mut T, map: &mut Mapper<'_>) -> Result {
    let complete = walk_is_complete(value);
    value.map_entities(map);
    let advice = "derive Deserialize for it, or implement MapEntities for the field's type";
    if complete { Ok(()) } else { Err(ValueError::new(advice)) }
}

/// Remaps a value, by rebuilding it if need be. The fields that this does not change are kept, and
/// with them whatever serde skips. After an error only the handles that the walk meets are replaced.
///
/// The value's space must be in [scope](SpaceId::scope), for the handles that serde buffers.
pub(super) fn rebuild<T>(value: &mut T, members: &[Member], map: &mut Mapper<'_>) -> Result
where
    T: MapEntities + Serialize + DeserializeOwned + Any,
{
    let tree = (!walk_is_complete(value)).then(|| Value::of(value));
    value.map_entities(map);
    let Some(mut tree) = tree.transpose()? else { return Ok(()) };
    tree.map_entities(map);
    let mut new: T = tree.to()?;
    members.iter().for_each(|member| member.keep_if_same(value, &mut new));
    *value = new;
    Ok(())
}

#[inline]
fn walk_is_complete<T: MapEntities + Serialize>(value: &mut T) -> bool {
    let (mut by_serde, mut by_walk) = (Tally::default(), Tally::default());
    // A value that cannot be serialised has no more handles that could be found.
    if value.serialize(&mut by_serde).is_err() || by_serde.sum == 0 {
        return true;
    }
    value.map_entities(&mut |entity| {
        by_walk.add(entity.local());
        entity
    });
    by_serde.sum == by_walk.sum
}

/// A serialiser that notes handles and nothing else, so that for most fields it compiles to nothing.
#[derive(Default)]
struct Tally {
    sum: u64,
    in_entity: bool,
}

impl Tally {
    fn add(&mut self, local: u64) {
        if local != 0 {
            self.sum = self.sum.wrapping_add(xxhash_rust::xxh3::xxh3_64(&local.to_le_bytes()));
        }
    }
}

type Str = &'static str;

macro_rules! ignore {
    ($($method:ident($($ty:ty),*) -> $kind:tt),*) => {$(ignore!(@ $method($($ty),*) $kind);)*};
    (@ $method:ident($($ty:ty),*) ()) => {
        #[inline]
        fn $method(self, $(_: $ty),*) -> Result { Ok(()) }
    };
    (@ $method:ident($($ty:ty),*) Self) => {
        #[inline]
        fn $method(self, $(_: $ty),*) -> Result<Self> { Ok(self) }
    };
}

impl Serializer for &mut Tally {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    ignore! {
        serialize_bool(bool) -> (), serialize_char(char) -> (), serialize_str(&str) -> (),
        serialize_i8(i8) -> (), serialize_i16(i16) -> (), serialize_i32(i32) -> (),
        serialize_i64(i64) -> (), serialize_i128(i128) -> (), serialize_u8(u8) -> (),
        serialize_u16(u16) -> (), serialize_u32(u32) -> (), serialize_u128(u128) -> (),
        serialize_f32(f32) -> (), serialize_f64(f64) -> (), serialize_bytes(&[u8]) -> (),
        serialize_none() -> (), serialize_unit() -> (), serialize_unit_struct(Str) -> (),
        serialize_unit_variant(Str, u32, Str) -> (),
        serialize_seq(Option<usize>) -> Self, serialize_map(Option<usize>) -> Self,
        serialize_tuple(usize) -> Self, serialize_tuple_struct(Str, usize) -> Self,
        serialize_tuple_variant(Str, u32, Str, usize) -> Self, serialize_struct(Str, usize) -> Self,
        serialize_struct_variant(Str, u32, Str, usize) -> Self
    }

    #[inline]
    fn serialize_u64(self, number: u64) -> Result {
        if std::mem::take(&mut self.in_entity) {
            self.add(number);
        }
        Ok(())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Str, value: &T) -> Result {
        if name != Entity::SERDE_NAME {
            return value.serialize(self);
        }
        self.in_entity = true;
        SpaceId::NONE.scope(|| value.serialize(self))
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Str,
        _: u32,
        _: Str,
        value: &T,
    ) -> Result {
        value.serialize(self)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compounds {
    ($($kind:ident: $($method:ident($($name:ty)?)),+;)*) => {$(
        impl ser::$kind for &mut Tally {
            type Ok = ();
            type Error = ValueError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result {
                value.serialize(&mut **self)
            })+

            #[inline]
            fn end(self) -> Result {
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(Str);
    SerializeStructVariant: serialize_field(Str);
}
