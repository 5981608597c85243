//! The part of a descriptor that puts values into a save and takes them out, a column at a time.
//!
//! The functions here have the contract of those in `descriptor`.
#![allow(unsafe_code)]

use std::slice;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::record::Record;
use crate::codec::{Decoder, Input, Packer, Result, Shape, unpack};

type Layout = Option<&'static Record>;
/// Encodes a block of the values, as [`Packer::pack`] does.
type PackFn = unsafe fn(Layout, *const u8, usize, &mut Packer, &mut Vec<u8>) -> Result<usize>;
/// Fills uninitialised memory, and counts the values made, also when it fails. On a panic they leak.
type UnpackFn = unsafe fn(Layout, *mut u8, usize, &Shape, &mut Input) -> (usize, Result);

/// Each function is given its descriptor's `record`.
pub(crate) struct Stored {
    pub pack: PackFn,
    pub unpack: UnpackFn,
}

impl Stored {
    pub(crate) fn of<T: Serialize + DeserializeOwned>() -> Self {
        Self {
            pack: |_, values, count, packer, block| {
                // SAFETY: the module's contract.
                let values = unsafe { slice::from_raw_parts(values.cast::<T>(), count) };
                packer.pack(block, count, |row| &values[row], Some(|input| T::deserialize(input)))
            },
            unpack: |_, to, count, shape, input| {
                let mut made = 0;
                let result = unpack(shape, input, count, |value| {
                    // SAFETY: the module's contract; no more than `count` values come.
                    unsafe { to.cast::<T>().add(made).write(value) };
                    made += 1;
                });
                (made, result)
            },
        }
    }

    /// For any type that was defined at run time. Those can always read what they write.
    pub(crate) const RECORD: Self = Self {
        pack: |record, values, count, packer, block| {
            let record = record.expect("it is a record");
            // SAFETY: the module's contract; a packer asks only for rows below the count.
            let view = |row| unsafe { record.view(values.add(row * record.layout.size())) };
            packer.pack::<_, ()>(block, count, view, None)
        },
        unpack: |record, to, count, shape, input| {
            let record = record.expect("it is a record");
            for row in 0..count {
                let input = Decoder::new(shape, input);
                // SAFETY: the module's contract.
                let read = unsafe { record.deserialize(to.add(row * record.layout.size()), input) };
                if let Err(error) = read {
                    return (row, Err(error));
                }
            }
            (count, Ok(()))
        },
    };
}
