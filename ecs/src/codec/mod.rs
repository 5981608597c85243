//! The encoding of values in a save. This module works on serde types, and does not depend on `Space`.
//!
//! Values are packed as postcard packs them, with no names or tags. The names and kinds that postcard leaves out
//! are stored once per type in a [`Shape`], which the [`Encoder`] learns from the values that pass through it. The
//! [`Decoder`] follows a shape, so to serde the format is self-describing.

mod decode;
mod encode;
mod error;
mod flat;
mod flat_decode;
mod flat_encode;
pub(crate) mod opaque;
mod outline;
mod pack;
mod plain;
mod resize;
mod shape;
#[cfg(test)]
mod tests;
mod unpack;
mod wire;

pub(crate) use decode::Decoder;
pub(crate) use error::{Error, Result};
pub(crate) use outline::{Field, Outline};
pub(crate) use pack::{Check, Packer};
pub(crate) use plain::read_value;
pub(crate) use shape::{Kind, Shape};
pub(crate) use unpack::unpack;
pub(crate) use wire::{Input, Place, Trial, put};
#[cfg(feature = "replicate")]
pub(crate) use {flat::Signature, flat_encode::FlatValue};
