//! A serialiser that finds the entity handles in a value and writes nothing, so for most fields it compiles to
//! nothing.

use std::any::{TypeId, type_name};

use serde::Serialize;
use serde::ser::{self, Serializer};

use crate::entity::{Entity, SpaceId};
use crate::value::ValueError;

type Result<T = ()> = std::result::Result<T, ValueError>;
type Str = &'static str;

/// A handle that was found while serialising.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub handle: Entity,
    /// The address at which serde was given the handle as an `&Entity`. It may be that of a
    /// temporary copy.
    pub address: Option<usize>,
    /// Whether the handle is in a key of a map, or in an item of a set.
    pub is_key: bool,
}

/// Reports each handle in a value. If serialising fails, only those before that point are reported.
#[inline]
pub(super) fn find_handles<T: Serialize>(value: &T, report: &mut dyn FnMut(Found)) {
    let mut finder = Finder { report, in_handle: false, address: None, is_key: false };
    _ = SpaceId::WHOLE.scope(|| finder.part(value));
}

struct Finder<'a> {
    report: &'a mut dyn FnMut(Found),
    /// Whether the next bytes are those of a handle.
    in_handle: bool,
    address: Option<usize>,
    is_key: bool,
}

impl Finder<'_> {
    #[inline]
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        if typeid::of::<T>() == TypeId::of::<Entity>() {
            self.address = Some(std::ptr::from_ref(value).addr());
        }
        value.serialize(self)
    }

    #[inline]
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        let outer = std::mem::replace(&mut self.is_key, true);
        let result = self.part(key);
        self.is_key = outer;
        result
    }
}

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

impl Serializer for &mut Finder<'_> {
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
        serialize_u16(u16) -> (), serialize_u32(u32) -> (), serialize_u64(u64) -> (),
        serialize_u128(u128) -> (), serialize_f32(f32) -> (), serialize_f64(f64) -> (),
        serialize_none() -> (), serialize_unit() -> (), serialize_unit_struct(Str) -> (),
        serialize_unit_variant(Str, u32, Str) -> (),
        serialize_seq(Option<usize>) -> Self, serialize_map(Option<usize>) -> Self,
        serialize_tuple(usize) -> Self, serialize_tuple_struct(Str, usize) -> Self,
        serialize_tuple_variant(Str, u32, Str, usize) -> Self, serialize_struct(Str, usize) -> Self,
        serialize_struct_variant(Str, u32, Str, usize) -> Self
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result {
        if std::mem::take(&mut self.in_handle)
            && let Some(handle) = Entity::from_bytes(bytes)
        {
            (self.report)(Found { handle, address: self.address.take(), is_key: self.is_key });
        }
        Ok(())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        self.part(value)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Str, value: &T) -> Result {
        self.in_handle = name == Entity::SERDE_NAME;
        self.part(value)
    }

    #[inline]
    fn serialize_newtype_variant<T>(self, _: Str, _: u32, _: Str, value: &T) -> Result
    where
        T: Serialize + ?Sized,
    {
        self.part(value)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result {
        let is_set = is_set(type_name::<I>());
        items
            .into_iter()
            .try_for_each(|item| if is_set { self.key(&item) } else { self.part(&item) })
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// serde has no notion of a set, so a set can be recognised only by its type's name.
fn is_set(type_name: &str) -> bool {
    type_name.split('<').next().is_some_and(|path| path.ends_with("Set"))
}

macro_rules! compounds {
    ($($kind:ident: $($method:ident($($name:ty)?) => $visit:ident),+;)*) => {$(
        impl ser::$kind for &mut Finder<'_> {
            type Ok = ();
            type Error = ValueError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result {
                self.$visit(value)
            })+

            #[inline]
            fn end(self) -> Result {
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq: serialize_element() => part;
    SerializeTuple: serialize_element() => part;
    SerializeTupleStruct: serialize_field() => part;
    SerializeTupleVariant: serialize_field() => part;
    SerializeMap: serialize_key() => key, serialize_value() => part;
    SerializeStruct: serialize_field(Str) => part;
    SerializeStructVariant: serialize_field(Str) => part;
}
