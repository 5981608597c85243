//! The loop over consecutive rows that all match, in the form that suits their number.
#![allow(unsafe_code)]

use std::ops::Range;

use super::data::QueryData;
use super::simd::Simd;

/// A run of rows with fewer bytes than this is looped over inline, since calling the vectorised loop would
/// cost more.
const FEW_BYTES: usize = 128;

/// Calls `f` with the item of each row, in a loop that the optimiser can vectorise. It does not mark the rows as
/// changed, which is up to the caller.
///
/// # Safety
/// As for [`QueryData::slice`].
#[inline(always)]
pub(super) unsafe fn vectorised<'s, D: QueryData>(
    columns: D::Columns<'s>,
    rows: Range<usize>,
    simd: Simd,
    f: &mut impl FnMut(D::Item<'s>),
) {
    let (len, row_bytes) = (rows.len(), row_bytes::<D>(columns).max(4));
    // SAFETY: the caller's contract, and each row is taken once.
    unsafe {
        if len < FEW_BYTES / row_bytes {
            let columns = D::unslice(D::slice(columns, rows.start, len));
            // The optimiser vectorises eight rows at a time, and would process up to seven
            // remaining rows one by one. So four of the remaining rows get their own loop.
            let (eights, fours) = (len & !7, len & !3);
            for row in 0..eights {
                f(D::item(columns, row));
            }
            if len & 4 != 0 {
                for row in 0..4 {
                    f(D::item(columns, eights + row));
                }
            }
            for row in 0..len & 3 {
                f(D::item(columns, fours + row));
            }
        } else {
            D::dispatch(
                D::slice(columns, rows.start, len),
                simd,
                f,
                #[inline(always)]
                move |slice, f| {
                    let columns = D::unslice(slice);
                    for row in 0..len {
                        f(D::item(columns, row));
                    }
                },
            );
        }
    }
}

#[inline(always)]
pub(super) fn row_bytes<D: QueryData>(columns: D::Columns<'_>) -> usize {
    let mut bytes = 0;
    D::addresses(columns, 0, &mut |_, size| bytes += size);
    bytes
}
