//! A fast path for values that are made only of numbers, as most components that change at every step are.
//!
//! It converts between two encodings without building a `Value`. The [flat](crate::codec::FlatValue) form is the
//! value's numbers, serialised end to end. The other is the *fields* that go into packets, whose kinds and precisions
//! are described by a *layout*.

use super::layout::{Kind, Node, Precision, is_single, steps_in};
use super::parts::Encoded;
use crate::codec::{self, FlatValue, Input, put};

/// How one or more numbers of a flat value correspond to the bytes of a field.
#[derive(Clone, Copy)]
enum Conversion {
    /// This many bytes are the same in both.
    Copy(usize),
    /// An `f32` or an `f64` is sent at another precision.
    Single(Precision),
    Double(Precision),
    /// An integer of this kind is sent as an `i64`.
    Int(codec::Kind),
    /// A unit value, such as `()`, takes a byte in the flat value, and none in the field.
    Unit,
}

/// The conversions between one layout and the flat values that have one particular sequence of number types.
pub(super) struct Shortcut {
    layout: u32,
    /// Each conversion, and whether it is the last of its field.
    conversions: Vec<(Conversion, bool)>,
}

impl Conversion {
    fn between(number: codec::Kind, field: Kind) -> Option<Self> {
        use codec::Kind::*;
        Some(match (number, field) {
            (F32, Kind::Floats(_, Precision::Single)) => Self::Copy(size_of::<f32>()),
            (F64, Kind::Floats(_, Precision::Double)) => Self::Copy(size_of::<f64>()),
            (Bool, Kind::Bool) => Self::Copy(1),
            (F32, Kind::Floats(_, precision)) => Self::Single(precision),
            (F64, Kind::Floats(_, precision)) => Self::Double(precision),
            (U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64, Kind::Int) => Self::Int(number),
            (Unit, Kind::Unit) => Self::Unit,
            _ => return None,
        })
    }
}

impl Shortcut {
    /// The shortcut for values like `flat`, if their numbers match those of the layout's fields in count and kind.
    /// Names are not compared, so the caller must check that each number is paired with the right field.
    pub(super) fn new(flat: &FlatValue, layout: u32, node: &Node) -> Option<Self> {
        let (mut numbers, mut conversions) = (flat.kinds(), Vec::new());
        for field in node.fields() {
            for _ in 0..field.count_numbers() {
                match (Conversion::between(numbers.next()?, field)?, conversions.last_mut()) {
                    (Conversion::Copy(more), Some((Conversion::Copy(len), false))) => *len += more,
                    (conversion, _) => conversions.push((conversion, false)),
                }
            }
            conversions.last_mut()?.1 = true;
        }
        numbers.next().is_none().then_some(Self { layout, conversions })
    }

    /// Returns `None` if a number does not fit its field, so that the value must be encoded through a `Value`.
    #[inline]
    pub(super) fn encode(&self, flat: &[u8], encoded: &mut Encoded) -> Option<()> {
        encoded.start(self.layout);
        let input = &mut Input::new(flat);
        for &(conversion, ends_field) in &self.conversions {
            let bytes = &mut encoded.bytes;
            match conversion {
                Conversion::Copy(len) => bytes.extend_from_slice(input.slice(len).ok()?),
                Conversion::Single(precision) => {
                    put_float(bytes, input.take::<f32>().ok()?.into(), precision)?
                }
                Conversion::Double(precision) => put_float(bytes, input.take().ok()?, precision)?,
                Conversion::Int(kind) => put(bytes, &take_int(input, kind)?),
                Conversion::Unit => _ = input.slice(1).ok()?,
            }
            if ends_field {
                encoded.end_field();
            }
        }
        Some(())
    }

    /// Appends the flat form of some fields. Returns `None` if a number is out of its type's range.
    #[inline]
    pub(super) fn decode(&self, fields: &[u8], flat: &mut Vec<u8>) -> Option<()> {
        let input = &mut Input::new(fields);
        for &(conversion, _) in &self.conversions {
            match conversion {
                Conversion::Copy(len) => flat.extend_from_slice(input.slice(len).ok()?),
                Conversion::Single(precision) => {
                    let number = take_float(input, precision).ok()?;
                    if number.is_finite() && (number as f32).is_infinite() {
                        return None;
                    }
                    put(flat, &(number as f32));
                }
                Conversion::Double(precision) => put(flat, &take_float(input, precision).ok()?),
                Conversion::Int(kind) => put_int(flat, input.take().ok()?, kind)?,
                Conversion::Unit => flat.push(0),
            }
        }
        Some(())
    }
}

/// Writes a float of a field. Returns `None` if the precision cannot hold it.
#[inline]
pub(super) fn put_float(bytes: &mut Vec<u8>, number: f64, precision: Precision) -> Option<()> {
    match precision {
        Precision::Single if !is_single(number) => return None,
        Precision::Single => bytes.extend_from_slice(&(number as f32).to_le_bytes()),
        Precision::Double => bytes.extend_from_slice(&number.to_le_bytes()),
        Precision::Step(step) => put(bytes, &steps_in(number, step)?),
    }
    Some(())
}

/// Reads a float of a field.
#[inline]
pub(super) fn take_float(input: &mut Input<'_>, precision: Precision) -> codec::Result<f64> {
    Ok(match precision {
        Precision::Single => input.take::<f32>()?.into(),
        Precision::Double => input.take()?,
        Precision::Step(step) => input.take::<i64>()? as f64 * step,
    })
}

/// Reads an integer of a flat value. Those of more than a byte are varints, whose bytes do not depend on their width.
#[inline]
fn take_int(flat: &mut Input<'_>, kind: codec::Kind) -> Option<i64> {
    use codec::Kind::*;
    match kind {
        U8 => flat.take::<u8>().ok().map(i64::from),
        I8 => flat.take::<i8>().ok().map(i64::from),
        U16 | U32 | U64 => flat.take::<u64>().ok()?.try_into().ok(),
        _ => flat.take().ok(),
    }
}

#[inline]
fn put_int(flat: &mut Vec<u8>, number: i64, kind: codec::Kind) -> Option<()> {
    use codec::Kind::*;
    match kind {
        U8 => put(flat, &u8::try_from(number).ok()?),
        I8 => put(flat, &i8::try_from(number).ok()?),
        U16 => put(flat, &u16::try_from(number).ok()?),
        I16 => put(flat, &i16::try_from(number).ok()?),
        U32 => put(flat, &u32::try_from(number).ok()?),
        I32 => put(flat, &i32::try_from(number).ok()?),
        U64 => put(flat, &u64::try_from(number).ok()?),
        _ => put(flat, &number),
    }
    Some(())
}
