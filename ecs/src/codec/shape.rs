//! A *shape* describes a type's encoded values, which have no names or tags themselves. It is a tree with a node
//! for each position in a value: each field, variant, list item and so on. A node's children are its *parts*.
//!
//! Invariants, checked when a shape is read: each node has the parts that its kind calls for, and
//! the tree is at most [`MAX_DEPTH`] deep, not counting unions, which do not nest directly. Every
//! value takes at least one byte, so decoding takes time in proportion to the data.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::wire::{Input, put};

/// How deeply a value may nest. It bounds the recursion of everything that follows a shape.
pub(super) const MAX_DEPTH: u8 = 128;
/// The longest name of a field or variant, in bytes.
pub(super) const MAX_NAME: usize = 255;

/// The kind of value that a node describes. The order of the variants is part of the file format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// No value has been stored at this place, as inside an option that was always `None`.
    #[default]
    Never,
    /// The payload of a unit variant. It takes no bytes, which does not break the rule of one byte a value, since
    /// the variant's number precedes it.
    Bare,
    Unit,
    Bool,
    U8,
    U16,
    U32,
    U64,
    U128,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    Char,
    Str,
    Bytes,
    Entity,
    Key,
    Option,
    Seq,
    Map,
    Tuple,
    /// Named fields, all present, in order.
    Struct,
    /// Named fields that may be omitted: each is preceded by its number.
    Record,
    /// One of the parts, which are named variants.
    Enum,
    /// One of the parts, which differ in kind: an untagged enum, or the values of a flattened map.
    Union,
}

/// A node of the tree.
#[derive(Debug, Default)]
pub(crate) struct Shape {
    pub(crate) kind: Kind,
    pub(super) depth: u8,
    /// How many newtypes wrapped the first value at this node. It matters only once such a type has [gained or lost
    /// fields](super::resize).
    pub(super) newtypes: u8,
    /// Whether the first value at this node was a tuple struct or a tuple variant, and not a plain tuple or an
    /// array. It serves the same purpose as `newtypes`.
    pub(super) is_tuple_struct: bool,
    /// The name of the field or variant that this node describes, or empty.
    pub(crate) name: Cow<'static, str>,
    pub(crate) parts: Vec<Shape>,
    /// The address of the last `&'static` list of field names that matched the parts. It saves comparing the names
    /// again for each value.
    matched: AtomicUsize,
}

impl Shape {
    /// A shape of a kind that has no parts.
    pub(crate) fn leaf(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// Adds a part for which no value has been stored yet.
    pub(super) fn add_part(&mut self, name: &'static str) -> Result {
        let depth = self.depth + u8::from(self.kind != Kind::Union);
        check_limits(depth, name)?;
        self.parts.push(Self { depth, name: name.into(), ..Self::default() });
        Ok(())
    }

    /// Turns this node into a union, whose only alternative is what the node was.
    pub(super) fn make_union(&mut self) {
        let (kind, parts) = (self.kind, std::mem::take(&mut self.parts));
        self.parts.push(Self { kind, depth: self.depth, parts, ..Self::default() });
        self.kind = Kind::Union;
    }

    #[inline]
    pub(super) fn is_named(&self, name: &'static str) -> bool {
        std::ptr::eq(&*self.name, name) || self.name == name
    }

    pub(crate) fn has_part(&self, name: &str) -> bool {
        self.parts.iter().any(|part| part.name == name)
    }

    /// Whether an entity handle may be in the key of a map, or in a set, which to serde is a sequence.
    pub(crate) fn may_have_handle_keys(&self) -> bool {
        let holds_keys = matches!(self.kind, Kind::Seq | Kind::Map);
        (holds_keys && self.parts[0].has_handles())
            || self.parts.iter().any(Self::may_have_handle_keys)
    }

    fn has_handles(&self) -> bool {
        self.kind == Kind::Entity || self.parts.iter().any(Self::has_handles)
    }

    /// Whether the parts are exactly these fields, in this order.
    #[inline]
    pub(super) fn has_fields(&self, fields: &'static [&'static str]) -> bool {
        self.parts.len() == fields.len()
            && (self.matched.load(Relaxed) == fields.as_ptr().addr() || self.compare(fields))
    }

    /// The address of a list of field names that are this struct's, or 0 if none has been seen.
    pub(super) fn matched(&self) -> usize {
        self.matched.load(Relaxed)
    }

    fn compare(&self, fields: &'static [&'static str]) -> bool {
        let same = self.parts.iter().zip(fields).all(|(part, field)| part.is_named(field));
        if same {
            self.matched.store(fields.as_ptr().addr(), Relaxed);
        }
        same
    }

    pub(crate) fn write(&self, bytes: &mut Vec<u8>) {
        put(bytes, &(self.kind, &self.name, self.newtypes, self.is_tuple_struct, self.parts.len()));
        self.parts.iter().for_each(|part| part.write(bytes));
    }

    /// Reads a shape from a save whose format has this version.
    pub(crate) fn read(input: &mut Input, format: u32) -> Result<Self> {
        Self::read_part(input, format, Kind::Never, 0)
    }

    fn read_part(input: &mut Input, format: u32, parent: Kind, depth: u8) -> Result<Self> {
        let (kind, name): (Kind, &str) = input.take()?;
        let (newtypes, is_tuple_struct) = if format > 1 { input.take()? } else { (0, false) };
        let count = input.count()?;
        check_limits(depth, name)?;
        let sound = match kind {
            Kind::Bare => count == 0 && matches!(parent, Kind::Enum | Kind::Union),
            Kind::Option | Kind::Seq => count == 1,
            Kind::Map => count == 2,
            Kind::Tuple | Kind::Struct => count > 0,
            Kind::Record | Kind::Enum => true,
            Kind::Union => parent != Kind::Union,
            _ => count == 0,
        };
        if !sound {
            return Err(Error::new(format_args!("a shape has an impossible {kind:?}")));
        }
        let inner = depth + u8::from(kind != Kind::Union);
        let parts = (0..count)
            .map(|_| Self::read_part(input, format, kind, inner))
            .collect::<Result<_>>()?;
        let name = name.to_owned().into();
        Ok(Self { kind, depth, newtypes, is_tuple_struct, name, parts, ..Self::default() })
    }
}

fn check_limits(depth: u8, name: &str) -> Result {
    if depth > MAX_DEPTH {
        Err(Error::new(format_args!("a value is nested more than {MAX_DEPTH} deep")))
    } else if name.len() > MAX_NAME {
        Err(Error::new(format_args!("a field or variant has a name of over {MAX_NAME} bytes")))
    } else {
        Ok(())
    }
}
