//! Component types that are defined at run time, by another language or by a scene file. This file describes their
//! memory layout and validates it; `struct_values` reads and writes their values.

use std::alloc::Layout;
use std::cmp::Reverse;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use super::TargetDeath;
use super::native::Native;
use super::struct_containers::Container;
use crate::value::ValueError;

/// The type of one field of a [`StructType`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the numbers are Rust's of the same names")]
pub enum FieldType {
    /// One byte, which is true unless it is 0.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    /// An entity handle, as the two `u64`s of [`handle_to_raw`](crate::dynamic::handle_to_raw). All zeros mean no entity.
    Entity,
    /// A buffer of this many bytes, with UTF-8 text that ends at the first zero byte. It is serialised as a `String`.
    Text(usize),
    /// A fixed-size array of this many elements.
    Array(Box<FieldType>, usize),
    /// A nested struct. Only its size and its fields are used. A struct with an empty name is serialised as a tuple.
    Struct(Box<StructType>),
    /// A string, a list or the like, whose contents are on the heap.
    Container(Box<Container>),
    /// A Rust value. Only [`ComponentType::define`](crate::ComponentType::define) makes such fields.
    #[doc(hidden)]
    Native(Native),
}

impl FieldType {
    /// The field's size in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::Entity => 16,
            Self::Text(bytes) => *bytes,
            Self::Array(element, count) => element.size().saturating_mul(*count),
            Self::Struct(inner) => inner.layout.size(),
            Self::Container(container) => container.size,
            Self::Native(native) => native.layout().size(),
        }
    }

    pub(super) fn holds_handles(&self) -> bool {
        match self {
            Self::Entity => true,
            Self::Array(element, _) => element.holds_handles(),
            Self::Struct(inner) => inner.holds_handles(),
            Self::Container(container) => container.holds_handles(),
            Self::Native(native) => native.is_handle(),
            _ => false,
        }
    }

    /// Whether the field is or contains a [`Container`], and so cannot be copied byte for byte.
    pub(super) fn holds_containers(&self) -> bool {
        match self {
            Self::Array(element, _) => element.holds_containers(),
            Self::Struct(inner) => inner.holds_containers(),
            Self::Container(_) => true,
            _ => false,
        }
    }

    fn find_handles(&self, offset: usize, found: &mut Vec<usize>) {
        match self {
            Self::Entity => found.push(offset),
            Self::Array(element, count) => {
                (0..*count)
                    .for_each(|at| element.find_handles(offset + at * element.size(), found));
            }
            Self::Struct(inner) => {
                found.extend(inner.handle_offsets().iter().map(|within| offset + within))
            }
            _ => {}
        }
    }

    /// Whether the field can be part of an `indexed` type, whose values are the keys of a lookup. Equal values must
    /// have identical data, which rules out floats, and no transfer or load may change the data, which rules out
    /// entity handles.
    fn can_be_key(&self) -> bool {
        match self {
            Self::F32 | Self::F64 | Self::Entity | Self::Native(_) => false,
            Self::Container(container) => container.is_text(),
            Self::Array(element, _) => element.can_be_key(),
            Self::Struct(inner) => inner.fields.iter().all(|field| field.ty.can_be_key()),
            _ => true,
        }
    }

    fn each_scalar(&self, offset: usize, visit: &mut dyn FnMut(usize, usize)) {
        match self {
            Self::Array(element, count) => {
                (0..*count).for_each(|at| element.each_scalar(offset + at * element.size(), visit));
            }
            Self::Struct(inner) => inner.each_scalar(offset, visit),
            _ => visit(offset, self.size()),
        }
    }

    pub(super) fn check(&self) -> Result<(), ValueError> {
        match self {
            _ if self.size() == 0 => Err(ValueError::new("a field cannot be empty")),
            Self::Array(element, _) => element.check(),
            Self::Struct(inner) if inner.is_opaque() => {
                Err(ValueError::new("its struct names no fields"))
            }
            Self::Struct(inner) => inner.check(),
            Self::Container(container) => container.check(),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StructField {
    pub name: String,
    pub offset: usize,
    pub ty: FieldType,
}

/// The position and size of an integer field, and the range of numbers that it can hold.
pub(crate) struct IntegerField {
    pub offset: usize,
    pub size: usize,
    pub numbers: RangeInclusive<i64>,
}

type CopyFn = Arc<dyn Fn(*const u8, *mut u8, usize) + Send + Sync>;
type ValuesFn = Arc<dyn Fn(*mut u8, usize) + Send + Sync>;

/// A type with the layout of a C struct, to be [defined](Self::define).
///
/// Checksums, saves and scripts see its fields as those of a Rust struct with the same names. Fields without
/// names are treated as the fields of a tuple struct. Bytes that belong to no field, such as padding, are copied but
/// are neither compared nor saved: a load sets them from the default value.
///
/// Two struct types are equal if they have the same name, layout, fields and storage options.
#[derive(Clone)]
pub struct StructType {
    pub(crate) name: String,
    pub(crate) layout: Layout,
    pub(crate) fields: Vec<StructField>,
    /// The bytes of the default value, or an empty list if they are all zero.
    pub(crate) default: Vec<u8>,
    pub(crate) tracked: bool,
    pub(crate) sparse: bool,
    pub(crate) derived: bool,
    pub(crate) indexed: bool,
    pub(crate) version: u32,
    pub(crate) aliases: Vec<&'static str>,
    /// Whether the fields are Rust values ([`Native`]), whose offsets this library chose.
    pub(crate) is_native: bool,
    pub(crate) relation: Option<TargetDeath>,
    pub(crate) copy: Option<CopyFn>,
    pub(crate) drop: Option<ValuesFn>,
    pub(crate) make: Option<ValuesFn>,
    /// Whether a space holds a pointer to each struct, instead of the struct itself.
    pub(crate) is_boxed: bool,
    /// The fields' names, as the `'static` strings that serde needs. They are collected on first use.
    pub(crate) names: OnceLock<Vec<&'static str>>,
    /// The offsets of the entity handles. They are collected on first use.
    pub(crate) handles: OnceLock<Vec<usize>>,
}

impl StructType {
    /// The largest struct, in bytes.
    const MAX_SIZE: usize = 1 << 24;

    /// A struct with no fields yet, whose default is all zeros.
    pub fn new(name: &str, layout: Layout) -> Self {
        let (fields, default, relation, copy, drop, names, handles) = Default::default();
        let (name, tracked, sparse, derived) = (name.into(), false, false, false);
        Self {
            name,
            layout,
            fields,
            default,
            tracked,
            sparse,
            derived,
            indexed: false,
            version: 0,
            aliases: Vec::new(),
            is_native: false,
            relation,
            copy,
            drop,
            make: None,
            is_boxed: false,
            names,
            handles,
        }
    }

    /// A struct of Rust values. The fields are laid out by decreasing alignment, so that there is no padding between them.
    pub(crate) fn of_natives(name: &str, fields: Vec<(&str, Native)>) -> Self {
        let mut by_alignment =
            Vec::from_iter(fields.iter().map(|(_, native)| native.layout()).enumerate());
        by_alignment.sort_by_key(|(_, field)| Reverse(field.align()));
        let (mut layout, mut offsets) = (Layout::new::<()>(), vec![0; fields.len()]);
        for (position, field) in by_alignment {
            (layout, offsets[position]) = layout.extend(field).expect("fields are small");
        }
        let empty = Self { is_native: true, ..Self::new(name, layout.pad_to_align()) };
        fields.into_iter().zip(offsets).fold(empty, |ty, ((name, native), offset)| {
            ty.field(name, offset, FieldType::Native(native))
        })
    }

    /// Adds a field.
    #[must_use]
    pub fn field(mut self, name: &str, offset: usize, ty: FieldType) -> Self {
        self.fields.push(StructField { name: name.into(), offset, ty });
        self
    }

    /// Sets the default value. It is copied byte for byte, so it must not own memory.
    #[must_use]
    pub fn default_bytes(self, bytes: &[u8]) -> Self {
        Self { default: bytes.into(), ..self }
    }

    /// The equivalent of `#[component(tracked)]`.
    #[must_use]
    pub fn tracked(self) -> Self {
        Self { tracked: true, ..self }
    }

    /// The equivalent of `#[component(sparse)]`.
    #[must_use]
    pub fn sparse(self) -> Self {
        Self { sparse: true, ..self }
    }

    /// The equivalent of `#[component(derived)]`.
    #[must_use]
    pub fn derived(self) -> Self {
        Self { derived: true, ..self }
    }

    /// The equivalent of `#[component(indexed)]`, for [`lookup`](crate::dynamic::lookup). Its fields must be
    /// booleans, integers and text, or arrays and structs of those.
    #[must_use]
    pub fn indexed(self) -> Self {
        Self { indexed: true, ..self.tracked() }
    }

    /// The equivalent of `#[component(version = ..)]`.
    #[must_use]
    pub fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    /// The equivalent of `#[component(alias = ..)]`, for each of the names.
    #[must_use]
    pub fn aliases(self, names: &[&'static str]) -> Self {
        Self { aliases: names.into(), ..self }
    }

    /// The equivalent of `#[component(relation)]`.
    #[must_use]
    pub fn relation(self, death: TargetDeath) -> Self {
        Self { relation: Some(death), ..self.tracked().sparse() }
    }

    /// Sets the copy function. It receives the source, the uninitialised destination and the number of values.
    /// Values are still *moved* byte for byte.
    #[must_use]
    pub fn on_copy(self, copy: impl Fn(*const u8, *mut u8, usize) + Send + Sync + 'static) -> Self {
        Self { copy: Some(Arc::new(copy)), ..self }
    }

    /// Sets the destructor, which receives the first value's address and the number of values. A type that has a
    /// destructor and no [`on_copy`](Self::on_copy) cannot be copied.
    #[must_use]
    pub fn on_drop(self, drop: impl Fn(*mut u8, usize) + Send + Sync + 'static) -> Self {
        Self { drop: Some(Arc::new(drop)), ..self }
    }

    /// Sets the default constructor, for a type whose default value owns memory. It receives the address of
    /// uninitialised memory and the number of values to create there.
    #[must_use]
    pub fn on_default(self, make: impl Fn(*mut u8, usize) + Send + Sync + 'static) -> Self {
        Self { make: Some(Arc::new(make)), ..self }
    }

    /// The layout of one element of a column: a pointer if the type is boxed, and otherwise the struct.
    pub(crate) fn stored_layout(&self) -> Layout {
        if self.is_boxed { Layout::new::<*mut u8>() } else { self.layout }
    }

    /// Whether a default value can be created. A boxed type needs a default constructor for that.
    pub(super) fn has_default(&self) -> bool {
        self.make.is_some() || !self.is_boxed
    }

    pub(super) fn holds_containers(&self) -> bool {
        self.fields.iter().any(|field| field.ty.holds_containers())
    }

    /// Whether the struct has a non-zero size but declares no fields, so that its bytes cannot be interpreted.
    pub(crate) fn is_opaque(&self) -> bool {
        self.fields.is_empty() && self.layout.size() > 0
    }

    /// The struct's only field, if it has exactly one, that field is an integer, and the type is not boxed.
    pub(crate) fn only_integer(&self) -> Option<IntegerField> {
        use FieldType::{I8, I16, I32, I64, U8, U16, U32, U64};
        let ([StructField { offset, ty, .. }], false) = (&self.fields[..], self.is_boxed) else {
            return None;
        };
        let numbers = match ty {
            I8 | I16 | I32 => -1 << (8 * ty.size() - 1)..=(1 << (8 * ty.size() - 1)) - 1,
            U8 | U16 | U32 => 0..=(1 << (8 * ty.size())) - 1,
            I64 | U64 => i64::MIN..=i64::MAX,
            _ => return None,
        };
        Some(IntegerField { offset: *offset, size: ty.size(), numbers })
    }

    /// The fields that are Rust values, each with its offset.
    pub(super) fn natives(&self) -> impl Iterator<Item = (usize, &Native)> {
        self.fields.iter().filter_map(|field| match &field.ty {
            FieldType::Native(native) => Some((field.offset, native)),
            _ => None,
        })
    }

    pub(crate) fn holds_handles(&self) -> bool {
        self.fields.iter().any(|field| field.ty.holds_handles())
    }

    /// The offsets of all fields of type [`FieldType::Entity`], including those in arrays and nested structs.
    pub(super) fn handle_offsets(&self) -> Vec<usize> {
        let mut found = Vec::new();
        self.fields.iter().for_each(|field| field.ty.find_handles(field.offset, &mut found));
        found
    }

    /// Calls `visit` with the offset and size of each number, handle and text, for a struct that starts at `offset`.
    pub(super) fn each_scalar(&self, offset: usize, visit: &mut dyn FnMut(usize, usize)) {
        self.fields.iter().for_each(|field| field.ty.each_scalar(offset + field.offset, visit));
    }

    /// Validates the type. In particular, every field must lie within the struct and overlap no other field, which
    /// the unsafe code in `struct_values` relies on.
    pub(crate) fn check(&self) -> Result<(), ValueError> {
        // A struct without a name is a tuple inside another struct, whose functions create and drop it.
        let is_whole = !self.name.is_empty();
        let size = self.layout.size();
        if size > Self::MAX_SIZE || !size.is_multiple_of(self.layout.align()) {
            let most = Self::MAX_SIZE;
            return Err(ValueError::new(format_args!(
                "the size must be a multiple of the alignment, up to {most} bytes"
            )));
        }
        if ![0, size].contains(&self.default.len()) {
            return Err(ValueError::new("the default has another size than the type"));
        }
        if (self.is_boxed || self.holds_containers()) && self.drop.is_none() && is_whole {
            return Err(ValueError::new("a type that owns memory needs a function that drops it"));
        }
        if self.derived && !self.has_default() && is_whole {
            return Err(ValueError::new("a derived type needs a default"));
        }
        if self.indexed
            && (self.is_opaque()
                || self.derived
                || !self.fields.iter().all(|field| field.ty.can_be_key()))
        {
            return Err(ValueError::new(
                "an indexed type is not derived, and its fields are flags, integers and text",
            ));
        }
        let mut by_offset = Vec::from_iter(&self.fields);
        by_offset.sort_by_key(|field| field.offset);
        let mut end = 0;
        for field in by_offset {
            let refuse = |cause| Err(ValueError::new(cause).within(&*field.name));
            if field.offset < end {
                return refuse("it overlaps another field");
            }
            end = field.offset.saturating_add(field.ty.size());
            if end > size {
                return refuse("it ends outside the struct");
            }
            if field.name.is_empty() != self.fields[0].name.is_empty() {
                return refuse("either all fields have names or none has");
            }
            if !field.name.is_empty()
                && self.fields.iter().filter(|other| other.name == field.name).count() > 1
            {
                return refuse("there are two fields of this name");
            }
            field.ty.check().map_err(|error| error.within(&*field.name))?;
        }
        Ok(())
    }
}

impl PartialEq for StructType {
    fn eq(&self, other: &Self) -> bool {
        let storage = |ty: &Self| {
            (ty.layout, ty.is_boxed, ty.tracked, ty.sparse, ty.derived, ty.indexed, ty.relation)
        };
        (&self.name, &self.fields, storage(self)) == (&other.name, &other.fields, storage(other))
    }
}

impl fmt::Debug for StructType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StructType")
            .field("name", &self.name)
            .field("fields", &self.fields)
            .finish_non_exhaustive()
    }
}
