//! The fast way to save a type marked `#[component(opaque)]`: as postcard's own bytes. The [`Shape`], which for
//! other types describes every field, here describes only a byte string and a list.
//!
//! A value is stored as those bytes and a list of its entity handles. In the bytes, each handle is its position in
//! the list, so a program that does not know the type can still remap them. The shape's name marks it as opaque,
//! and holds a hash of the type's field names.
//!
//! Version 1 of the save format ("format 1") stored only the bytes, with the handles themselves inside.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};
use super::pack::{BLOCK, Packer};
use super::shape::{Kind, Shape};
use super::wire::{Append, Input, put};
use crate::entity::{Entity, HandleTable};

const MARK: &str = "spaces::opaque";

impl Shape {
    /// The shape of an opaque type that has these fields.
    pub(crate) fn opaque<'a>(fields: impl Iterator<Item = &'a str>) -> Self {
        let hash = fields
            .fold(0, |hash, name| xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), hash));
        let (mut shape, mut handles) = (Self::leaf(Kind::Tuple), Self::leaf(Kind::Seq));
        handles.parts.push(Self::leaf(Kind::Entity));
        shape.parts = vec![Self::leaf(Kind::Bytes), handles];
        shape.name = format!("{MARK} {hash:016x}").into();
        shape
    }

    pub(crate) fn is_opaque(&self) -> bool {
        self.name.starts_with(MARK)
    }

    /// Whether this is an opaque shape of format 1, whose handles only the type itself can find.
    pub(crate) fn hides_handles(&self) -> bool {
        self.is_opaque() && self.kind == Kind::Bytes
    }
}

/// As [`Packer::pack`]. Each value is read back, as a check, since postcard can write values that it cannot read,
/// such as untagged enums.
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
        let (value, mut table) = (&values[count], HandleTable::default());
        let checked = table.scope_for_all(|| write(value, &mut bytes).and_then(|()| read(&bytes)));
        let _copy: T = checked.map_err(|error| {
            Error::new(format_args!(
                "it cannot be opaque if it has flattened fields, fields that come and go, or \
                 untagged or internally tagged enums: {error}"
            ))
        })?;
        let mut numbers = numbers_of(&table);
        if HandleTable::take_met_outsider() && loses_entries(value, &bytes, &numbers) {
            let _listing = HandleTable::list_outsiders();
            numbers = numbers_of(&table);
        }
        put(block, &bytes.len());
        block.extend_from_slice(&bytes);
        put(block, &numbers.len());
        block.extend(numbers.into_iter().flat_map(u64::to_le_bytes));
        count += 1;
    }
    Ok(count)
}

fn numbers_of(table: &HandleTable) -> Vec<u64> {
    table.handles().iter().map(|handle| handle.number()).collect()
}

/// Whether a value would load with fewer entries in some map or set, if its handles were stored as these numbers.
/// Handles into spaces outside the save are all stored as 0, so as keys they would merge.
#[cold]
fn loses_entries<T: Serialize + DeserializeOwned>(
    value: &T,
    bytes: &[u8],
    numbers: &[u64],
) -> bool {
    // Compare the encoded lengths of the value and its copy. With every handle written as 0, they differ only if
    // the copy has lost entries.
    let length = |value: &T| {
        let mut bytes = Vec::new();
        let written = HandleTable::erasing_handles(|| write(value, &mut bytes));
        written.ok().map(|()| bytes.len())
    };
    let handles = numbers.iter().copied().map(Entity::from_local).collect();
    let copy = HandleTable::with_handles(handles).scope(|| read::<T>(bytes));
    copy.ok().as_ref().and_then(length) != length(value)
}

/// As [`unpack`](super::unpack), for an opaque type whose current shape is `own`. It also reads
/// values that were saved before the type became opaque.
pub(crate) fn unpack<T: DeserializeOwned>(
    (own, stored): (&Shape, &Shape),
    input: &mut Input,
    count: usize,
    mut made: impl FnMut(T),
) -> Result {
    if stored.name != own.name {
        return super::unpack(stored, input, count, made);
    }
    for _ in 0..count {
        let (bytes, mut table) = take(stored, input)?;
        made(table.scope(|| read(bytes))?);
    }
    Ok(())
}

/// Reads one value of an opaque shape: its bytes, and the table that turns the positions in them back into handles.
/// Decode the bytes inside that table's `scope`.
pub(crate) fn take<'de>(shape: &Shape, input: &mut Input<'de>) -> Result<(&'de [u8], HandleTable)> {
    let bytes = input.take()?;
    let count = if shape.hides_handles() { 0 } else { input.count()? };
    let handles = (0..count).map(|_| Ok(Entity::from_local(u64::from_le_bytes(input.array()?))));
    Ok((bytes, HandleTable::with_handles(handles.collect::<Result<_>>()?)))
}

fn write<T: Serialize>(value: &T, bytes: &mut Vec<u8>) -> Result {
    bytes.clear();
    postcard::serialize_with_flavor(value, Append(bytes)).map_err(Error::new)
}

fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut input = Input::new(bytes);
    let value = input.take()?;
    input.finish().map(|()| value)
}
