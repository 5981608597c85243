//! Encodes a column of one type, a block at a time, and makes sure that it can be read again. A *block* is about 32
//! KiB of encoded values.
//!
//! Serde lets a type write what it cannot read. Reading everything back would double the cost of a
//! save, so only some values are read back. A value is read back if it adds something, such as a
//! new enum variant, to the [`Shape`], which describes the values encoded so far. Every value is
//! read back once the type has been seen to write different fields for different values, or to
//! guess what it reads (by calling `deserialize_any`).

use serde::Serialize;

use super::decode::Decoder;
use super::encode::{Encoder, Output};
use super::error::{Error, Result};
use super::flat::{Signature, Window};
use super::flat_encode;
use super::shape::Shape;
use super::wire::Input;
use crate::entity::HandleTable;

/// A block ends with the value that takes it past this size, so that it stays in the cache.
pub(super) const BLOCK: usize = 32 << 10;

type Decode<C> = fn(Decoder) -> Result<C>;

/// How values of type `C` are read back.
pub(crate) struct Check<'a, C> {
    pub decode: Decode<C>,
    /// Given a row and the value that was decoded from that row's bytes, returns whether the
    /// decoded value has the same enum variants as the original.
    pub same: &'a dyn Fn(usize, &C) -> bool,
}

/// The state of encoding one type's values, which carries over from block to block.
#[derive(Default)]
pub(crate) struct Packer {
    pub(crate) shape: Shape,
    /// The signature (a hash of the serde calls) of a [flat](super::flat) value that fitted the shape. Further
    /// values with this signature take the fast path.
    signature: Option<Signature>,
    /// Whether the type has written different fields for different values.
    irregular: bool,
    /// Whether a block has been finished. After that, the shape must not change in a way that would invalidate the
    /// bytes already written.
    used: bool,
}

impl Packer {
    /// Encodes as many of the `count` values into `block` as fit, and returns how many. They are
    /// read back with `check`, if it is given.
    ///
    /// Returns 0 if these values need a change to the shape that would invalidate the earlier blocks. The caller
    /// then starts a new packer, which never returns 0.
    #[inline]
    pub(crate) fn pack<V: Serialize, C: Serialize>(
        &mut self,
        block: &mut Vec<u8>,
        count: usize,
        value: impl Fn(usize) -> V,
        check: Option<Check<C>>,
    ) -> Result<usize> {
        let mut out =
            Output { bytes: std::mem::take(block), frozen: self.used, ..Output::default() };
        let packed = loop {
            out.bytes.clear();
            let packed = self.pass(&mut out, count, &value, check.as_ref());
            match (out.spoiled, self.used) {
                (true, true) => break 0,
                (true, false) if packed.is_ok() => (out.spoiled, out.frozen) = (false, true),
                _ => break packed?,
            }
        };
        self.used = true;
        *block = out.bytes;
        Ok(packed)
    }

    fn pass<V: Serialize, C: Serialize>(
        &mut self,
        out: &mut Output,
        count: usize,
        value: &impl Fn(usize) -> V,
        check: Option<&Check<C>>,
    ) -> Result<usize> {
        let mut row = 0;
        loop {
            if let Some(signature) = self.signature {
                row = flat_run(&mut out.bytes, signature, row..count, value);
            }
            if row == count || out.bytes.len() >= BLOCK {
                return Ok(row);
            }
            let start = out.bytes.len();
            value(row).serialize(Encoder::new(&mut self.shape, out))?;
            // Entity handles into spaces outside the save are all written as the same dangling handle. Where they
            // are the keys of a map or a set, that would lose entries, so such a value is written again with the
            // handles kept distinct.
            let _listing = if HandleTable::take_met_outsider()
                && check.is_some_and(|check| check_round_trip(&value(row), check.decode).is_err())
            {
                let listing = HandleTable::list_outsiders();
                out.bytes.truncate(start);
                value(row).serialize(Encoder::new(&mut self.shape, out))?;
                Some(listing)
            } else {
                None
            };
            self.irregular |= out.spoiled || out.flattened;
            if std::mem::take(&mut out.grew) {
                if let Some(check) = check {
                    self.irregular |= check_round_trip(&value(row), check.decode)?;
                }
                self.signature = flat_signature(&value(row), &out.bytes[start..]);
            }
            if self.irregular {
                self.signature = None;
                if !out.spoiled
                    && let Some(check) = check
                {
                    let (copy, guessed) =
                        read_back(&self.shape, &out.bytes[start..], check.decode)?;
                    if guessed
                        && !((check.same)(row, &copy)
                            && self.encodes_as(&copy, &out.bytes[start..]))
                    {
                        return Err(Error::new(
                            "an untagged enum would be read back as another variant",
                        ));
                    }
                }
            }
            row += 1;
        }
    }

    /// Whether a value encodes to these bytes, in any order, since a copy of a hash map has its
    /// entries in another order.
    fn encodes_as(&mut self, value: &impl Serialize, bytes: &[u8]) -> bool {
        let mut out = Output { frozen: true, ..Output::default() };
        let sorted = |mut bytes: Vec<u8>| {
            bytes.sort_unstable();
            bytes
        };
        value.serialize(Encoder::new(&mut self.shape, &mut out)).is_ok()
            && !out.grew
            && (out.bytes == bytes || sorted(out.bytes) == sorted(bytes.to_vec()))
    }
}

/// Encodes values for as long as they have this signature and the block has room.
#[inline(never)]
fn flat_run<V: Serialize>(
    block: &mut Vec<u8>,
    signature: Signature,
    rows: std::ops::Range<usize>,
    value: &impl Fn(usize) -> V,
) -> usize {
    let (mut row, mut end) = (rows.start, block.len());
    while row < rows.end && end < BLOCK {
        let Some(window) = block[end..].first_chunk_mut() else {
            block.resize(end + 4 * size_of::<Window>(), 0);
            continue;
        };
        match flat_encode::encode(&value(row), window) {
            Some((found, length)) if found == signature => (row, end) = (row + 1, end + length),
            _ => break,
        }
    }
    block.truncate(end);
    row
}

/// The value's signature, if the fast path gives the bytes that the encoder gave.
fn flat_signature(value: &impl Serialize, encoded: &[u8]) -> Option<Signature> {
    let mut window = [0; _];
    let (signature, length) = flat_encode::encode(value, &mut window)?;
    (window[..length] == *encoded).then_some(signature)
}

/// Decodes `bytes`. Returns the decoded value, and whether the type called `deserialize_any`.
fn read_back<C>(shape: &Shape, bytes: &[u8], decode: Decode<C>) -> Result<(C, bool)> {
    let mut input = Input::new(bytes);
    let copy = decode(Decoder::new(shape, &mut input));
    let copy = copy.and_then(|copy| input.finish().map(|()| (copy, input.guessed)));
    copy.map_err(|error| Error::new(format_args!("it cannot read what it writes: {error}")))
}

/// Checks that a value is read back in the form that it had. An untagged enum may not be. Returns whether the type
/// called `deserialize_any`.
#[cold]
fn check_round_trip<C: Serialize>(value: &impl Serialize, decode: Decode<C>) -> Result<bool> {
    let (mut shape, mut first) = (Shape::default(), Output::default());
    value.serialize(Encoder::new(&mut shape, &mut first))?;
    if first.spoiled {
        first = Output { frozen: true, ..Output::default() };
        value.serialize(Encoder::new(&mut shape, &mut first))?;
    }
    let mut second = Output::default();
    let (copy, guessed) = read_back(&shape, &first.bytes, decode)?;
    copy.serialize(Encoder::new(&mut shape, &mut second))?;
    // Only the lengths are compared, because a copy of a hash map has its entries in another order.
    if second.grew || second.bytes.len() != first.bytes.len() {
        return Err(Error::new("a value would be read back as a different one"));
    }
    Ok(guessed)
}
