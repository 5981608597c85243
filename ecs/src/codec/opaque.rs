//! The fast path for a large value that is marked `opaque`: postcard's own bytes, with no shape learned.
//!
//! The shape is a plain string of bytes, whose name marks it and holds a hash of the type's field names.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};
use super::pack::{BLOCK, Packer};
use super::shape::{Kind, Shape};
use super::wire::{Append, Input, put};

const MARK: &str = "spaces::opaque";

impl Shape {
    /// The shape of an opaque type that has these fields.
    pub(crate) fn opaque<'a>(fields: impl Iterator<Item = &'a str>) -> Self {
        let hash = fields
            .fold(0, |hash, name| xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), hash));
        let mut shape = Self::leaf(Kind::Bytes);
        shape.name = format!("{MARK} {hash:016x}").into();
        shape
    }

    pub(crate) fn is_opaque(&self) -> bool {
        self.name.starts_with(MARK)
    }
}

/// As [`Packer::pack`]. Each value is read back, since postcard writes many that it cannot read.
pub(crate) fn pack<T: Serialize + DeserializeOwned>(
    values: &[T],
    shape: Shape,
    packer: &mut Packer,
    block: &mut Vec<u8>,
) -> Result<usize> {
    let (mut bytes, mut count) = (Vec::new(), 0);
    packer.shape = shape;
    block.clear();
    while count < values.len() && block.len() < BLOCK {
        bytes.clear();
        let written = postcard::serialize_with_flavor(&values[count], Append(&mut bytes));
        written.map_err(Error::new).and_then(|()| read::<T>(&bytes)).map_err(|error| {
            Error::new(format_args!(
                "it cannot be opaque if it has flattened fields, fields that come and go, or \
                 untagged or internally tagged enums: {error}"
            ))
        })?;
        put(block, &bytes.len());
        block.extend_from_slice(&bytes);
        count += 1;
    }
    Ok(count)
}

/// As [`unpack`](super::unpack), for a type whose shape is `own` now. It also reads what was not opaque.
pub(crate) fn unpack<T: DeserializeOwned>(
    (own, stored): (&Shape, &Shape),
    input: &mut Input,
    count: usize,
    mut made: impl FnMut(T),
) -> Result {
    if stored.name != own.name {
        return super::unpack(stored, input, count, made);
    }
    (0..count).try_for_each(|_| read(input.take()?).map(&mut made))
}

fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut input = Input::new(bytes);
    let value = input.take()?;
    input.finish().map(|()| value)
}
