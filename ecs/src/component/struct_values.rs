//! Operations on the values of a [`StructType`]: creating, copying and dropping them, replacing the entity handles
//! in them, and serialising them as serde would a Rust struct with the same fields.
//!
//! The module's safety contract is that of the `descriptor` module. In addition, the pointer of a [`Place`] points to
//! a value of the type that the same `Place` names. The struct type has been validated, so its fields lie within it.
//! Only fields that are Rust values need to be aligned, and [`StructType::of_natives`] aligns them.
//!
//! A *native* field is one that holds a Rust value, such as a `String`. A native type has only such fields.
#![allow(unsafe_code)]

use std::{fmt, slice};

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, Visitor};
use serde::ser::{
    self, Serialize, SerializeStruct, SerializeTuple, SerializeTupleStruct, Serializer,
};

use super::descriptor::{Description, Descriptor};
use super::struct_type::{FieldType, StructType};
use super::walk::Walk;
use crate::entity::Entity;
use crate::value::{Value, ValueError};

impl StructType {
    /// Makes a space store a pointer to each struct, so that the struct itself never moves. That suits a struct that
    /// points into itself. The functions that create, copy and drop values then work on these pointers.
    ///
    /// # Safety
    /// Each value that those functions create must be a unique pointer to a struct of this layout.
    #[must_use]
    pub unsafe fn boxed(self) -> Self {
        Self { is_boxed: true, ..self }
    }

    /// Builds the table of type-erased functions through which storage handles this type.
    ///
    /// # Panics
    /// If the type fails [validation](Self::check).
    pub(crate) fn describe(&'static self) -> Descriptor {
        assert!(self.check().is_ok());
        let has_callbacks = self.copy.is_some() || self.drop.is_some();
        let owns_memory = self.natives().any(|(_, native)| native.owns_memory());
        let members = self.natives().zip(self.names());
        let mut descriptor = Descriptor {
            type_name: &self.name,
            layout: self.stored_layout(),
            run_time: Some(self),
            tracked: self.tracked,
            sparse: self.sparse,
            derived: self.derived,
            relation: self.relation,
            // The index of a run-time type needs no builder function, so this placeholder only marks it as indexed.
            build_index: self.indexed.then(|| Box::new(()) as _),
            bytewise: !has_callbacks && !owns_memory,
            plain_data: !has_callbacks,
            members: members.map(|((offset, native), name)| native.member(offset, name)).collect(),
            // SAFETY: the contract of a descriptor's functions.
            default: Some(|this, to, count| unsafe {
                Self::of(this).fill_with_defaults(to, count)
            }),
            // The other members come from the descriptor of `()`, none of whose functions reads a value's bytes.
            ..Description::<()>::new(&self.name, &self.aliases, self.version).0
        };
        if self.drop.is_some() || owns_memory {
            descriptor.drop = Some(|this, values, count| {
                if let Some(drop) = &Self::of(this).drop {
                    drop(values, count);
                }
                // SAFETY: as above.
                unsafe { Self::of(this).drop_natives(values, count) };
            });
        }
        if self.copy.is_some() || self.drop.is_none() {
            // SAFETY: as above.
            descriptor.clone = Some(|this, from, to, count| unsafe {
                Self::of(this).clone_values(from, to, count)
            });
        }
        if !self.has_default() {
            descriptor.default = None;
        }
        if self.holds_handles() && self.holds_containers() {
            descriptor.remap = Some(|this, values, count, walk| {
                Self::of(this).structs(values, count).for_each(|place| place.walk(walk));
            });
        } else if self.holds_handles() {
            descriptor.remap = Some(|this, values, count, walk| {
                for row in Self::of(this).structs(values, count) {
                    for (offset, native) in row.ty.natives() {
                        // SAFETY: as above.
                        unsafe { native.walk(row.at.add(offset), walk) };
                    }
                    for &offset in row.ty.handles() {
                        // SAFETY: as above, and a field that is an entity is at that offset.
                        unsafe { walk_raw_handle(row.at.add(offset), walk) };
                    }
                }
            });
        }
        if self.is_opaque() {
            return descriptor;
        }
        Descriptor {
            hash: Some(|this, values, count, seed, scratch| {
                scratch.hash_all(Self::of(this).structs(values, count), seed)
            }),
            encode: Some(|this, value| Value::of(&Self::of(this).struct_of(value))),
            decode: self.has_default().then_some(|this, to, input| {
                // SAFETY: as above.
                unsafe { Self::of(this).decode(to, input) }
            }),
            #[cfg(feature = "save")]
            stored: self.has_default().then_some(Self::STORED),
            ..descriptor
        }
    }

    #[cfg(feature = "save")]
    const STORED: super::descriptor::Stored = super::descriptor::Stored {
        pack: |this, values, count, packer, block| {
            let place =
                |row| Self::of(this).struct_of(values.wrapping_add(row * this.layout.size()));
            // A run-time type can always deserialise what it serialises, so the save needs no read-back check.
            packer.pack::<_, ()>(block, count, place, None)
        },
        unpack: |this, to, count, shape, input| {
            for (made, row) in Self::of(this).rows(to, count).enumerate() {
                if let Err(error) =
                    // SAFETY: the module's contract.
                    unsafe {
                        row.ty.decode(row.at, crate::codec::Decoder::new(shape, input))
                    }
                {
                    return (made, Err(error));
                }
            }
            (count, Ok(()))
        },
    };

    fn of(descriptor: &Descriptor) -> &'static Self {
        descriptor.run_time.expect("a struct's functions are given its own descriptor")
    }

    /// Copies the fields of one value to another. Bytes that belong to no field are left unchanged.
    ///
    /// # Safety
    /// The module's contract, for two different values of a type that has no native fields.
    pub(crate) unsafe fn copy_fields(
        &'static self,
        from: *const u8,
        to: *mut u8,
    ) -> Result<(), ValueError> {
        let (from, to) = (self.struct_of(from), self.struct_of(to).at);
        if self.holds_containers() {
            let value = Value::of(&from)?;
            return value
                .decode(&Value::None, |input| Place { ty: self, at: to }.deserialize(input));
        }
        self.each_scalar(0, &mut |offset, size| {
            // SAFETY: the caller's contract, and a field lies within its struct.
            unsafe { from.at.add(offset).copy_to_nonoverlapping(to.add(offset), size) };
        });
        Ok(())
    }

    fn handles(&self) -> &[usize] {
        self.handles.get_or_init(|| self.handle_offsets())
    }

    fn names(&'static self) -> &'static [&'static str] {
        self.names.get_or_init(|| self.fields.iter().map(|field| &*field.name).collect())
    }

    /// The struct of an initialised value. If the type is boxed, this follows the stored pointer.
    fn struct_of(&'static self, value: *const u8) -> Place<Self> {
        if !self.is_boxed {
            return Place { ty: self, at: value.cast_mut() };
        }
        // SAFETY: the module's contract, and that of `boxed`.
        Place { ty: self, at: unsafe { value.cast::<*mut u8>().read() } }
    }

    fn structs(&'static self, first: *const u8, count: usize) -> impl Iterator<Item = Place<Self>> {
        self.rows(first, count).map(|row| self.struct_of(row.at))
    }

    /// The `count` elements of a column. If the type is boxed, each element is a pointer and not the struct.
    fn rows(&'static self, first: *const u8, count: usize) -> impl Iterator<Item = Place<Self>> {
        (0..count).map(move |row| Place {
            ty: self,
            at: first.wrapping_add(row * self.stored_layout().size()).cast_mut(),
        })
    }

    /// # Safety
    /// The module's contract; the memory is uninitialised.
    unsafe fn fill_with_defaults(&'static self, to: *mut u8, count: usize) {
        if let Some(make) = &self.make {
            return make(to, count);
        }
        // SAFETY: the caller's contract, and a default that is not empty has the size of a value.
        unsafe {
            match &self.default[..] {
                [] => to.write_bytes(0, count * self.layout.size()),
                bytes => self
                    .rows(to, count)
                    .for_each(|row| row.at.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())),
            }
            for (offset, native) in self.natives() {
                self.rows(to, count).for_each(|row| native.write_default(row.at.add(offset)));
            }
        }
    }

    /// # Safety
    /// The module's contract; the memory at `to` is uninitialised.
    unsafe fn clone_values(&'static self, from: *const u8, to: *mut u8, count: usize) {
        // SAFETY: the caller's contract. The fields that own memory are then overwritten with clones.
        unsafe {
            from.copy_to_nonoverlapping(to, count * self.stored_layout().size());
            for (offset, native) in self.natives().filter(|(_, native)| native.owns_memory()) {
                for (from, to) in self.rows(from, count).zip(self.rows(to, count)) {
                    native.write_clone(from.at.add(offset), to.at.add(offset));
                }
            }
        }
        if let Some(copy) = &self.copy {
            copy(from, to, count);
        }
    }

    /// # Safety
    /// The module's contract; the values are not used again.
    unsafe fn drop_natives(&'static self, values: *mut u8, count: usize) {
        for (offset, native) in self.natives().filter(|(_, native)| native.owns_memory()) {
            // SAFETY: the caller's contract.
            self.rows(values, count)
                .for_each(|row| unsafe { native.drop_field(row.at.add(offset)) });
        }
    }

    /// Deserialises one value into `to`. Missing fields get their defaults, and unknown fields are ignored. After an
    /// error the memory is uninitialised again.
    ///
    /// # Safety
    /// The module's contract; the memory is uninitialised.
    unsafe fn decode<'de, D: Deserializer<'de>>(
        &'static self,
        to: *mut u8,
        input: D,
    ) -> Result<(), D::Error> {
        // SAFETY: the caller's contract.
        unsafe { self.fill_with_defaults(to, 1) };
        let filled = self.struct_of(to).deserialize(input);
        if filled.is_err() {
            if let Some(drop) = &self.drop {
                drop(to, 1);
            }
            // SAFETY: the value is initialised, and the caller will not use it.
            unsafe { self.drop_natives(to, 1) };
        }
        filled
    }
}

/// # Safety
/// `at` points to the two words of a handle, which nothing else uses.
unsafe fn walk_raw_handle(at: *mut u8, walk: &mut Walk<'_>) {
    let raw = at.cast::<[u64; 2]>();
    // SAFETY: the caller's contract.
    let mut handle = Entity::from_raw(unsafe { raw.read_unaligned() });
    walk.handle(&mut handle);
    // SAFETY: as for the read.
    unsafe { raw.write_unaligned(handle.to_raw()) };
}

/// A pointer to an initialised struct or field, together with its type. It can be serialised, deserialised in place,
/// or walked to visit its entity handles.
pub(super) struct Place<T: 'static> {
    pub ty: &'static T,
    pub at: *mut u8,
}

impl Place<StructType> {
    fn walk(&self, walk: &mut Walk<'_>) {
        self.fields().filter(|field| field.ty.holds_handles()).for_each(|field| field.walk(walk));
    }

    fn fields(&self) -> impl Iterator<Item = Place<FieldType>> {
        self.ty
            .fields
            .iter()
            .map(|field| Place { ty: &field.ty, at: self.at.wrapping_add(field.offset) })
    }
}

impl Place<FieldType> {
    pub(super) fn walk(&self, walk: &mut Walk<'_>) {
        let at = self.at;
        match self.ty {
            // SAFETY: the module's contract, and a walk has exclusive access to the value.
            FieldType::Entity => unsafe { walk_raw_handle(at, walk) },
            FieldType::Array(element, count) => {
                self.elements(element, *count).for_each(|item| item.walk(walk));
            }
            FieldType::Struct(inner) => Place { ty: &**inner, at }.walk(walk),
            FieldType::Container(container) => {
                if let Err(error) = (Place { ty: &**container, at }).walk(walk) {
                    walk.fail(error);
                }
            }
            _ => {}
        }
    }

    fn elements(&self, ty: &'static FieldType, count: usize) -> impl Iterator<Item = Self> {
        (0..count).map(move |index| Self { ty, at: self.at.wrapping_add(index * ty.size()) })
    }
}

/// Expands to a `match` on a field's type. Each numeric type gets an arm that runs `$number`, with `$N` as an alias
/// of that Rust type. The caller supplies the arms for the other types.
macro_rules! by_type {
    ($ty:expr, $N:ident => $number:expr, $($other:tt)*) => {
        by_type!(@ $ty, $N, $number, [I8 i8 I16 i16 I32 i32 I64 i64 U8 u8 U16 u16 U32 u32 U64 u64 F32 f32 F64 f64] $($other)*)
    };
    (@ $ty:expr, $N:ident, $number:expr, [$($Variant:ident $rust:ident)*] $($other:tt)*) => {
        match $ty {
            $(FieldType::$Variant => { type $N = $rust; $number })*
            $($other)*
        }
    };
}

impl Serialize for Place<FieldType> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let at = self.at;
        // SAFETY: each read is of the field's own bytes, as its native type or one for which any bits are valid.
        unsafe {
            by_type!(self.ty, N => at.cast::<N>().read_unaligned().serialize(out),
                FieldType::Bool => out.serialize_bool(at.read() != 0),
                FieldType::Entity => Entity::from_raw(at.cast::<[u64; 2]>().read_unaligned()).serialize(out),
                FieldType::Text(room) => {
                    // The bytes after the terminating zero may be uninitialised, so they must not be read.
                    let len = (0..*room).find(|&index| at.add(index).read() == 0).unwrap_or(*room);
                    out.serialize_str(str::from_utf8(slice::from_raw_parts(at, len)).map_err(ser::Error::custom)?)
                }
                FieldType::Array(element, count) => {
                    let mut tuple = out.serialize_tuple(*count)?;
                    self.elements(element, *count).try_for_each(|item| tuple.serialize_element(&item))?;
                    tuple.end()
                }
                FieldType::Struct(inner) => Place { ty: &**inner, at }.serialize(out),
                FieldType::Container(container) => Place { ty: &**container, at }.serialize(out),
                FieldType::Native(native) => native.serialize(at, out),
            )
        }
    }
}

impl Serialize for Place<StructType> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (name, mut places) = (&self.ty.name, self.fields());
        match self.ty.names() {
            names if name.is_empty() => {
                let mut tuple = out.serialize_tuple(names.len())?;
                places.try_for_each(|field| tuple.serialize_element(&field))?;
                tuple.end()
            }
            // A native type with no fields is not a unit struct, because existing saves hold it as `Name {}`.
            [] if !self.ty.is_native => out.serialize_unit_struct(name),
            [""] => out.serialize_newtype_struct(name, &places.next().expect("it has one field")),
            names @ ["", ..] => {
                let mut tuple = out.serialize_tuple_struct(name, names.len())?;
                places.try_for_each(|field| tuple.serialize_field(&field))?;
                tuple.end()
            }
            names => {
                let mut fields = out.serialize_struct(name, names.len())?;
                places
                    .zip(names)
                    .try_for_each(|(field, name)| fields.serialize_field(name, &field))?;
                fields.end()
            }
        }
    }
}

impl<'de> DeserializeSeed<'de> for Place<FieldType> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        let at = self.at;
        // SAFETY: each write is within the field's own bytes.
        unsafe {
            by_type!(self.ty, N => at.cast::<N>().write_unaligned(N::deserialize(input)?),
                FieldType::Bool => at.write(bool::deserialize(input)?.into()),
                FieldType::Entity => at.cast::<[u64; 2]>().write_unaligned(Entity::deserialize(input)?.to_raw()),
                FieldType::Text(room) => {
                    let text = String::deserialize(input)?;
                    if text.len() > *room || text.contains('\0') {
                        return Err(de::Error::custom(format_args!("{text:?} does not fit into char[{room}]")));
                    }
                    at.write_bytes(0, *room);
                    at.copy_from_nonoverlapping(text.as_ptr(), text.len());
                }
                FieldType::Array(_, count) => input.deserialize_tuple(*count, self)?,
                FieldType::Struct(inner) => Place { ty: &**inner, at }.deserialize(input)?,
                FieldType::Container(container) => Place { ty: &**container, at }.deserialize(input)?,
                FieldType::Native(native) => native.assign(at, input)?,
            );
        }
        Ok(())
    }
}

/// Deserialises an array field. No other type of field uses this visitor.
impl<'de> Visitor<'de> for Place<FieldType> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an array of {} bytes", self.ty.size())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, input: A) -> Result<(), A::Error> {
        let FieldType::Array(element, count) = self.ty else {
            unreachable!("only an array asks for this")
        };
        assign_all(self.elements(element, *count), input, &self)
    }
}

fn assign_all<'de, A: de::SeqAccess<'de>>(
    places: impl Iterator<Item = Place<FieldType>>,
    mut input: A,
    whole: &dyn de::Expected,
) -> Result<(), A::Error> {
    places.enumerate().try_for_each(|(done, place)| {
        input.next_element_seed(place)?.ok_or_else(|| de::Error::invalid_length(done, whole))
    })
}

impl<'de> DeserializeSeed<'de> for Place<StructType> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        let name = &self.ty.name;
        match self.ty.names() {
            names if name.is_empty() => input.deserialize_tuple(names.len(), self),
            [] if !self.ty.is_native => input.deserialize_unit_struct(name, self),
            [""] => input.deserialize_newtype_struct(name, self),
            names @ ["", ..] => input.deserialize_tuple_struct(name, names.len(), self),
            names => input.deserialize_struct(name, names, self),
        }
    }
}

impl<'de> Visitor<'de> for Place<StructType> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "struct {}", self.ty.name)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        if !self.ty.fields.is_empty() {
            return Err(E::invalid_type(de::Unexpected::Unit, &self));
        }
        Ok(())
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        self.fields().next().map_or(Ok(()), |only| only.deserialize(input))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        if self.ty.is_native {
            // A scene file may list only the first fields, and leave the others at their defaults.
            return self.fields().try_for_each(|field| input.next_element_seed(field).map(drop));
        }
        assign_all(self.fields(), input, &self)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<(), A::Error> {
        while let Some(position) = input.next_key_seed(Position(self.ty.names()))? {
            match position.and_then(|position| self.fields().nth(position)) {
                Some(field) => input.next_value_seed(field)?,
                None => drop(input.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// Deserialises a field's name into its index in this list of names, or `None` if the name is unknown.
struct Position(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Position {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Position {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a field's name")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
        Ok(self.0.iter().position(|&known| known == name))
    }
}
