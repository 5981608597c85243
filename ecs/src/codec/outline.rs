//! Lists the named fields in an encoded value, at any depth, each with a hash of what it holds. A load compares
//! these lists, or *outlines*, to detect a field that was renamed.
//!
//! Two hashes are equal if the kinds and the data are, whatever the order of fields and entries, and whichever
//! [`Shape`] (the stored description of a type) each value was encoded with.

use serde::Deserialize;
use serde::de::IgnoredAny;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::decode::{Decoder, no_such_part};
use super::error::Result;
use super::shape::{Kind, Shape};
use super::wire::{Input, Place};

/// A field of a struct, or an entry of a map whose key is text. Such entries count because serde writes a struct
/// with flattened fields as a map.
pub(crate) struct Field<'a> {
    pub name: &'a str,
    /// The decoder's position in the value when it passes the field's name to serde.
    pub place: Place,
    /// The position of the struct or map that contains the field.
    pub owner: Place,
    pub owner_shape: &'a Shape,
    /// The index in `Outline::fields` just past the last field that is nested in this one.
    pub end: usize,
    pub hash: u64,
    pub kind: Kind,
    /// Whether the field holds text or a unit variant, as the tag of an enum does.
    may_be_tag: bool,
    /// Identifies the enum variant that the field belongs to. It is a hash of the names of the
    /// fields in the same struct, and of the value of the first such field that may be a tag. It is
    /// needed because all the variants of an internally tagged or untagged enum are described by
    /// the same nodes of the [`Shape`] tree.
    pub variant: u64,
}

#[derive(Default)]
pub(crate) struct Outline<'a> {
    /// The fields in preorder: each comes before the fields inside it.
    pub fields: Vec<Field<'a>>,
    /// The hash of the whole value.
    pub hash: u64,
}

/// What a part of a value holds.
struct Content {
    hash: u64,
    kind: Kind,
    may_be_tag: bool,
}

impl<'a> Outline<'a> {
    /// Replaces this outline with that of the next value in `input`.
    pub(crate) fn read(&mut self, shape: &'a Shape, input: &mut Input<'a>) -> Result {
        self.fields.clear();
        self.hash = self.value(shape, input)?.hash;
        Ok(())
    }

    fn value(&mut self, shape: &'a Shape, input: &mut Input<'a>) -> Result<Content> {
        let place = input.place(shape);
        let (shape, first_field) = (past_union(shape, input)?, self.fields.len());
        let (mut kind, mut sum, mut may_be_tag) = (shape.kind, 0_u64, false);
        let mut add = |hash| sum = sum.wrapping_add(hash);
        match shape.kind {
            Kind::Option => {
                if input.take()? {
                    add(self.value(&shape.parts[0], input)?.hash);
                }
            }
            Kind::Seq => {
                for _ in 0..input.count()? {
                    add(self.value(&shape.parts[0], input)?.hash);
                }
            }
            Kind::Tuple => {
                for part in &shape.parts {
                    add(self.value(part, input)?.hash);
                }
            }
            Kind::Enum => {
                let variant = part(shape, input.take()?)?;
                may_be_tag = variant.kind == Kind::Bare;
                add(xxh3_64_with_seed(variant.name.as_bytes(), self.value(variant, input)?.hash));
            }
            Kind::Struct => {
                for part in &shape.parts {
                    add(self.field(
                        (&part.name, input.place(part)),
                        part,
                        (place, shape),
                        input,
                    )?);
                }
            }
            Kind::Record => {
                kind = Kind::Struct;
                while let Some(number) = input.take::<usize>()?.checked_sub(1) {
                    let part = part(shape, number)?;
                    add(self.field(
                        (&part.name, input.place(part)),
                        part,
                        (place, shape),
                        input,
                    )?);
                }
            }
            Kind::Map => {
                for _ in 0..input.count()? {
                    add(self.entry((place, shape), input)?);
                }
            }
            _ => {
                may_be_tag = shape.kind == Kind::Str;
                add(xxh3_64_with_seed(scalar_bytes(shape, input)?, 0));
            }
        }
        if matches!(kind, Kind::Struct | Kind::Map) {
            self.mark_variant(place, first_field);
        }
        Ok(Content { hash: xxh3_64_with_seed(&sum.to_le_bytes(), kind as u64), kind, may_be_tag })
    }

    /// Sets the `variant` of the fields of a struct or map that has just been read.
    fn mark_variant(&mut self, owner: Place, first_field: usize) {
        let (mut names, mut tag, mut next) = (0_u64, None, first_field);
        while let Some(field) = self.fields.get(next) {
            if field.owner == owner {
                names = names.wrapping_add(xxh3_64_with_seed(field.name.as_bytes(), 0));
                tag = tag.or(field.may_be_tag.then_some(field.hash));
            }
            next = field.end;
        }
        next = first_field;
        while let Some(field) = self.fields.get_mut(next) {
            if field.owner == owner {
                field.variant = names ^ tag.unwrap_or(0);
            }
            next = field.end;
        }
    }

    fn entry(&mut self, map: (Place, &'a Shape), input: &mut Input<'a>) -> Result<u64> {
        let (keys, values) = (&map.1.parts[0], &map.1.parts[1]);
        let place = input.place(keys);
        let key = past_union(keys, input)?;
        if key.kind == Kind::Str {
            return self.field((input.take()?, place), values, map, input);
        }
        let key = self.value(key, input)?.hash;
        Ok(xxh3_64_with_seed(&key.to_le_bytes(), self.value(values, input)?.hash))
    }

    /// Lists a field, and returns a hash of its name and its value.
    fn field(
        &mut self,
        (name, place): (&'a str, Place),
        shape: &'a Shape,
        (owner, owner_shape): (Place, &'a Shape),
        input: &mut Input<'a>,
    ) -> Result<u64> {
        let position = self.fields.len();
        let field = Field {
            name,
            place,
            owner,
            owner_shape,
            end: 0,
            hash: 0,
            kind: Kind::Never,
            may_be_tag: false,
            variant: 0,
        };
        self.fields.push(field);
        let Content { hash, kind, may_be_tag } = self.value(shape, input)?;
        let end = self.fields.len();
        let field = &mut self.fields[position];
        (field.end, field.hash, field.kind, field.may_be_tag) = (end, hash, kind, may_be_tag);
        Ok(xxh3_64_with_seed(name.as_bytes(), hash))
    }
}

fn part(shape: &Shape, number: usize) -> Result<&Shape> {
    shape.parts.get(number).ok_or_else(no_such_part)
}

fn past_union<'a>(shape: &'a Shape, input: &mut Input) -> Result<&'a Shape> {
    if shape.kind == Kind::Union { part(shape, input.take()?) } else { Ok(shape) }
}

/// Steps over a value that has no parts, and returns its bytes.
fn scalar_bytes<'a>(shape: &Shape, input: &mut Input<'a>) -> Result<&'a [u8]> {
    let before = input.rest();
    IgnoredAny::deserialize(Decoder::new(shape, input))?;
    Ok(&before[..before.len() - input.rest().len()])
}
