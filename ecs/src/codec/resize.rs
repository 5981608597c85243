//! Reading a tuple struct or tuple variant that has gained or lost fields at its end.
//!
//! A tuple struct with one field is a newtype to serde. A newtype has no node of its own in a [`Shape`], the tree
//! that describes stored values. So when the type is a newtype and the stored data is a tuple, there are two
//! explanations: the tuple has since been wrapped in a newtype, or it was a tuple struct that has lost fields. A
//! load tries the first, and only then sets [`Input::resizes_tuples`], which turns on the rules in this module.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::decode::Decoder;
use super::error::Result;
use super::shape::{Kind, Shape};
use super::wire::Input;

/// The stored fields that a type still has, and those that it has lost.
pub(super) type Split<'a> = (&'a [Shape], &'a [Shape]);

/// Splits the stored fields of a tuple struct that has `len` fields now into those kept and those lost. `None`
/// means that no tuple struct was stored here, or that it has not changed.
#[cold]
pub(super) fn split_fields<'a>(
    shape: &'a Shape,
    input: &mut Input,
    len: usize,
) -> Option<Split<'a>> {
    let whole = std::slice::from_ref(shape);
    // A union's `newtypes` and `is_tuple_struct` describe only the first of its alternatives, so they cannot be
    // relied on.
    if shape.kind == Kind::Union {
        return None;
    }
    if open_newtype(shape, input) {
        return Some(whole.split_at(len.min(1)));
    }
    match shape.kind {
        // An array or a plain tuple is more likely the only field of a newtype than a list of its fields.
        Kind::Tuple if shape.is_tuple_struct || len > 1 => {
            Some(shape.parts.split_at(len.min(shape.parts.len())))
        }
        Kind::Tuple | Kind::Seq => None,
        _ if len <= 1 => None,
        Kind::Unit | Kind::Bare => Some(whole.split_at(0)),
        // Version 1 of the save format did not record newtypes, so assume that this value was a newtype's field.
        _ => Some(whole.split_at(1)),
    }
}

/// Consumes one of the newtypes that were stored around this value, and returns whether one was
/// left.
fn open_newtype(shape: &Shape, input: &mut Input) -> bool {
    let place = input.place(shape);
    let opened = if input.opened_newtypes.0 == place { input.opened_newtypes.1 } else { 0 };
    if opened < shape.newtypes {
        input.opened_newtypes = (place, opened + 1);
    }
    opened < shape.newtypes
}

#[cold]
pub(super) fn skip_fields(lost: &[Shape], input: &mut Input) -> Result {
    lost.iter().try_for_each(|shape| IgnoredAny::deserialize(Decoder::new(shape, input)).map(drop))
}
