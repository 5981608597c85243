//! The loop over consecutive rows that all match, in the form that suits their number.
#![allow(unsafe_code)]

use std::ops::Range;

use super::data::QueryData;
use super::prefetch::IS_COLD;
use super::simd::Simd;
use crate::storage::{HUGE_BLOCK, prefetch_bytes};

/// A run of rows with fewer bytes than this is looped over inline, since calling the vectorised loop would
/// cost more.
const FEW_BYTES: usize = 128;

/// Rows that are not in the cache are processed in strips of about this many bytes, and are
/// prefetched `STRIPS_AHEAD` strips ahead. The hardware prefetcher alone stops at every page
/// boundary, unless the memory is in huge pages.
const STRIP_BYTES: usize = 2048;
const STRIPS_AHEAD: usize = 3;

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
        } else if len * row_bytes <= STRIPS_AHEAD * STRIP_BYTES {
            dispatch::<D>(columns, rows, simd, f);
        } else {
            in_strips::<D>(columns, rows, simd, f);
        }
    }
}

/// The part of [`vectorised`] for many rows.
///
/// # Safety
/// As for [`QueryData::slice`].
#[inline(never)]
unsafe fn in_strips<'s, D: QueryData>(
    columns: D::Columns<'s>,
    Range { mut start, end }: Range<usize>,
    simd: Simd,
    f: &mut impl FnMut(D::Item<'s>),
) {
    let row_bytes = row_bytes::<D>(columns).max(4);
    if row_bytes <= STRIP_BYTES / 8 && IS_COLD.get() && (end - start) * row_bytes < HUGE_BLOCK / 2 {
        let strip = (STRIP_BYTES / row_bytes).next_multiple_of(16);
        let prefetch = |first: usize| {
            let count = strip.min(end.saturating_sub(first));
            D::addresses(columns, first, &mut |values, size| prefetch_bytes(values, count * size));
        };
        (0..STRIPS_AHEAD).for_each(|ahead| prefetch(start + ahead * strip));
        while start + STRIPS_AHEAD * strip < end {
            prefetch(start + STRIPS_AHEAD * strip);
            // SAFETY: the caller's contract, and `start` then moves past the strip, so no row is
            // taken twice.
            unsafe { dispatch::<D>(columns, start..start + strip, simd, f) };
            start += strip;
        }
    }
    // SAFETY: the caller's contract.
    unsafe { dispatch::<D>(columns, start..end, simd, f) };
}

/// Loops over the rows with the best available instructions.
///
/// # Safety
/// As for [`QueryData::slice`].
#[inline(always)]
unsafe fn dispatch<'s, D: QueryData>(
    columns: D::Columns<'s>,
    rows: Range<usize>,
    simd: Simd,
    f: &mut impl FnMut(D::Item<'s>),
) {
    let len = rows.len();
    // SAFETY: the caller's contract, and each row of the slice is taken once.
    unsafe {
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

#[inline(always)]
pub(super) fn row_bytes<D: QueryData>(columns: D::Columns<'_>) -> usize {
    let mut bytes = 0;
    D::addresses(columns, 0, &mut |_, size| bytes += size);
    bytes
}
