//! Reads a saved value as a [`Value`], with no Rust type, guided only by its stored description, the [`Shape`].
//! This is for migrations, and to show unknown types.

use serde::Deserialize;

use super::decode::{Decoder, no_such_part};
use super::error::Result;
use super::shape::{Kind, Shape};
use super::wire::Input;
use crate::entity::Entity;
use crate::key::Key;
use crate::value::{Plain, Value};

/// Returns what [`Value::of`] gave for the original, except that flattened fields come as a map. `entity` converts
/// each stored number of a handle into an `Entity`.
pub(crate) fn read_value(
    shape: &Shape,
    input: &mut Input,
    entity: &mut dyn FnMut(u64) -> Entity,
) -> Result<Value> {
    let mut read = |part: &Shape, input: &mut Input| read_value(part, input, entity);
    let part = |number: usize| shape.parts.get(number).ok_or_else(no_such_part);
    Ok(match shape.kind {
        Kind::Entity => entity(u64::from_le_bytes(input.array()?)).into(),
        Kind::Key => Key::new(input.take()?).into(),
        Kind::Option if input.take()? => read(part(0)?, input)?.some(),
        Kind::Option => Value::None,
        Kind::Union => read(part(input.take()?)?, input)?,
        Kind::Enum => {
            let variant = part(input.take()?)?;
            Value::Variant(variant.name.clone(), read(variant, input)?.into())
        }
        Kind::Seq => {
            Value::List((0..input.count()?).map(|_| read(part(0)?, input)).collect::<Result<_>>()?)
        }
        Kind::Tuple if shape.parts.iter().map(|part| part.kind).eq([Kind::F32; 3]) => {
            Value::Vector(input.take()?)
        }
        Kind::Tuple => {
            Value::List(shape.parts.iter().map(|part| read(part, input)).collect::<Result<_>>()?)
        }
        Kind::Map => {
            let entries = 0..input.count()?;
            let entry = |_| Ok((read(part(0)?, input)?, read(part(1)?, input)?));
            Value::Map(entries.map(entry).collect::<Result<_>>()?)
        }
        Kind::Struct => {
            let field = |part: &Shape| Ok((part.name.clone(), read(part, input)?));
            Value::Struct(shape.parts.iter().map(field).collect::<Result<_>>()?)
        }
        Kind::Record => {
            let mut fields = Vec::new();
            while let Some(number) = input.take::<usize>()?.checked_sub(1) {
                fields.push((part(number)?.name.clone(), read(part(number)?, input)?));
            }
            Value::Struct(fields)
        }
        _ => Plain::deserialize(Decoder::new(shape, input))?.0,
    })
}
