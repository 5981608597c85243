//! Decodes a run of saved values of one type. Values that hold only numbers and entities take the fast path in
//! `flat_decode`. Others go through the [`Decoder`], which follows the stored description of the type, its
//! [`Shape`].

use serde::de::DeserializeOwned;

use super::decode::Decoder;
use super::error::{Error, Result};
use super::flat::Signature;
use super::flat_decode;
use super::shape::Shape;
use super::wire::Input;

/// Decodes `count` values and passes each to `made`, stopping at the first error.
#[inline]
pub(crate) fn unpack<T: DeserializeOwned>(
    shape: &Shape,
    input: &mut Input,
    count: usize,
    mut made: impl FnMut(T),
) -> Result {
    if shape.is_opaque() {
        return Err(Error::new(
            "it was saved as opaque, and has other fields by now or is opaque no \
             longer; raise its version, and add a migration",
        ));
    }
    let mut row = 0;
    while row < count {
        made(T::deserialize(Decoder::new(shape, input))?);
        row += 1;
        if row == 1
            && count > 2
            && let Some(window) = input.rest().first_chunk()
            && let Some(signature) = flat_decode::fits::<T>(shape, window)
        {
            row += flat_run(input, signature, count - 1, &mut made);
        }
    }
    Ok(())
}

/// Decodes up to `count` values for as long as they have this signature (the hash of the serde calls that reading
/// them makes). Returns how many it decoded.
#[inline]
fn flat_run<T: DeserializeOwned>(
    input: &mut Input,
    signature: Signature,
    count: usize,
    made: &mut impl FnMut(T),
) -> usize {
    let (mut rest, mut done) = (input.rest(), 0);
    while done < count
        && let Some((value, found, length)) = rest.first_chunk().and_then(flat_decode::decode)
        && found == signature
    {
        made(value);
        (rest, done) = (&rest[length..], done + 1);
    }
    input.advance(input.rest().len() - rest.len());
    done
}
