//! Encoding a value that is made only of numbers straight from its [flat](crate::codec::FlatValue) form, without building
//! a `Value` of it. Most of what changes at every step is like that.

use smallvec::SmallVec;

use super::dictionary::Encoded;
use super::layout::{Form, Kind, Node, Precision, Steps, steps_in};
use crate::codec::{self, FlatValue, Input, Signature, put};

/// The layout that a type's flat values of one signature fit.
pub(super) struct Shortcut {
    signature: Signature,
    layout: u32,
    fields: Vec<Kind>,
}

impl Shortcut {
    /// The shortcut to a layout, if it encodes this value to the bytes that the general encoder gave.
    pub(super) fn learn(
        flat: &FlatValue,
        node: &Node,
        steps: &Steps<'_>,
        expected: &Encoded,
    ) -> Option<Self> {
        let mut fields = Vec::new();
        node.for_each_field(&mut |kind| fields.push(kind));
        let shortcut = Self { signature: flat.signature, layout: expected.layout, fields };
        (node.rounds_by_itself(steps) && shortcut.encode(flat, &mut Vec::new())? == *expected)
            .then_some(shortcut)
    }

    /// Returns `None` if the value needs the general encoder.
    #[inline]
    pub(super) fn encode(&self, flat: &FlatValue, bytes: &mut Vec<u8>) -> Option<Encoded> {
        if flat.signature != self.signature {
            return None;
        }
        bytes.clear();
        let (mut numbers, input, mut ends) =
            (flat.kinds(), &mut Input::new(flat.bytes()), SmallVec::new());
        for &field in &self.fields {
            let count = match field {
                Kind::Floats(Form::Vector, _) => 3,
                Kind::Floats(Form::List(count), _) => count,
                _ => 1,
            };
            for _ in 0..count {
                convert(numbers.next()?, field, input, bytes)?;
            }
            ends.push(bytes.len() as u32);
        }
        Some(Encoded { layout: self.layout, bytes: SmallVec::from_slice(bytes), ends })
    }
}

/// Reads one number of a flat value, and writes it as a part of a field.
#[inline]
fn convert(
    number: codec::Kind,
    field: Kind,
    input: &mut Input<'_>,
    bytes: &mut Vec<u8>,
) -> Option<()> {
    use codec::Kind::*;
    match (number, field) {
        (F32, Kind::Floats(_, Precision::Single)) => {
            bytes.extend_from_slice(&input.array::<4>().ok()?)
        }
        (F64, Kind::Floats(_, Precision::Double)) => {
            bytes.extend_from_slice(&input.array::<8>().ok()?)
        }
        (F32, Kind::Floats(_, Precision::Step(step))) => {
            put(bytes, &steps_in(input.take::<f32>().ok()?.into(), step)?)
        }
        (F64, Kind::Floats(_, Precision::Step(step))) => {
            put(bytes, &steps_in(input.take().ok()?, step)?)
        }
        (U8, Kind::Int) => put(bytes, &i64::from(input.take::<u8>().ok()?)),
        (I8, Kind::Int) => put(bytes, &i64::from(input.take::<i8>().ok()?)),
        (U16 | U32 | U64, Kind::Int) => put(bytes, &i64::try_from(input.take::<u64>().ok()?).ok()?),
        (I16 | I32 | I64, Kind::Int) => put(bytes, &input.take::<i64>().ok()?),
        (Bool, Kind::Bool) => bytes.push(input.take().ok()?),
        (Unit, Kind::Unit) => _ = input.take::<u8>().ok()?,
        _ => return None,
    }
    Some(())
}
