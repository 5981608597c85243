//! Query data that is made of other query data: options and tuples.

use super::{Extent, QueryData, Reads, Source, Vouched, has};
use crate::query::access::{Term, Terms};
use crate::query::cursor::Scope;
use crate::query::simd::{Simd, Spread};
use crate::storage::Requirement;
use crate::util::tuples::for_each_tuple;

impl<D: Terms> Terms for Option<D> {
    const SPARSE: bool = D::SPARSE;
    const SEES_DISABLED: bool = D::SEES_DISABLED;
    const JOINS: bool = D::JOINS;
    const WATCHES: bool = D::WATCHES;

    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        D::terms(&mut |term| {
            if term.touches() || !term.is_own() {
                visit(term);
            }
        });
    }
}

impl<D: QueryData> QueryData for Option<D> {
    type Item<'s> = Option<D::Item<'s>>;
    type Slice<'s> = Option<D::Slice<'s>>;
    type ReadOnly = Option<D::ReadOnly>;
    type Ids = D::Ids;
    type Columns<'s> = Option<D::Columns<'s>>;
    type Memo<'s> = D::Memo<'s>;

    #[inline(always)]
    fn ids() -> D::Ids {
        D::ids()
    }

    #[inline(always)]
    fn columns(ids: D::Ids, source: Source<'_>) -> Option<Self::Columns<'_>> {
        Some(D::columns(ids, source))
    }

    #[inline(always)]
    fn memo(ids: D::Ids, scope: Scope<'_>) -> D::Memo<'_> {
        D::memo(ids, scope)
    }

    #[inline(always)]
    fn follow<'s>(
        columns: Self::Columns<'s>,
        memo: &mut Self::Memo<'s>,
        row: usize,
    ) -> Option<Self::Columns<'s>> {
        match columns {
            Some(columns) if has::<D>(columns, row) => Some(D::follow(columns, memo, row)),
            _ => Some(None),
        }
    }

    #[inline(always)]
    fn follow_cached<'s>(
        columns: Self::Columns<'s>,
        memo: &Self::Memo<'s>,
        row: usize,
    ) -> Option<Self::Columns<'s>> {
        match columns {
            Some(columns) if has::<D>(columns, row) => {
                D::follow_cached(columns, memo, row).map(Some)
            }
            _ => Some(None),
        }
    }

    #[inline(always)]
    fn raise(columns: Self::Columns<'_>, extent: Extent) {
        columns.into_iter().for_each(|columns| D::raise(columns, extent));
    }

    #[inline(always)]
    unsafe fn stamp(columns: Self::Columns<'_>, start: usize, len: usize) {
        let Some(columns) = columns else { return };
        // SAFETY: the caller's contract, for the rows that have the data.
        unsafe {
            if D::SPARSE {
                (start..start + len)
                    .filter(|&row| has::<D>(columns, row))
                    .for_each(|row| D::stamp(columns, row, 1));
            } else {
                D::stamp(columns, start, len);
            }
        }
    }

    #[inline(always)]
    unsafe fn slice<'s>(columns: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        // SAFETY: the caller's contract.
        columns.map(|columns| unsafe { D::slice(columns, start, len) })
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        slice.map(D::unslice)
    }

    #[inline(always)]
    unsafe fn item<'s>(columns: Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the caller's contract, and the row has the data.
        columns
            .filter(|&columns| has::<D>(columns, row))
            .map(|columns| unsafe { D::item(columns, row) })
    }

    #[inline(always)]
    fn addresses(columns: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
        columns.into_iter().for_each(|columns| D::addresses(columns, row, visit));
    }
}

macro_rules! tuple_data {
    ($($T:ident $t:ident),*) => {
        // SAFETY: a tuple writes nothing if none of its parts does.
        unsafe impl<$($T: Reads),*> Reads for ($($T,)*) {}
        // SAFETY: a tuple's terms are those of all its parts.
        unsafe impl<$($T),*> Vouched for ($($T,)*) {}

        impl<$($T: Terms),*> Terms for ($($T,)*) {
            const SPARSE: bool = $($T::SPARSE)||*;
            const SEES_DISABLED: bool = $($T::SEES_DISABLED)||*;
            const JOINS: bool = $($T::JOINS)||*;
            const WATCHES: bool = $($T::WATCHES)||*;

            #[inline(always)]
            fn terms(visit: &mut impl FnMut(Term)) {
                $($T::terms(visit);)*
            }
        }

        impl<$($T: QueryData),*> QueryData for ($($T,)*) {
            type Item<'s> = ($($T::Item<'s>,)*);
            type Slice<'s> = ($($T::Slice<'s>,)*);
            type ReadOnly = ($($T::ReadOnly,)*);
            type Ids = ($($T::Ids,)*);
            type Columns<'s> = ($($T::Columns<'s>,)*);
            type Memo<'s> = ($($T::Memo<'s>,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                ($($T::ids(),)*)
            }

            #[inline(always)]
            fn columns(($($t,)*): Self::Ids, source: Source<'_>) -> Option<Self::Columns<'_>> {
                Some(($($T::columns($t, source)?,)*))
            }

            #[inline(always)]
            fn requirements(($($t,)*): Self::Ids, visit: &mut dyn FnMut(Requirement)) {
                $($T::requirements($t, visit);)*
            }

            #[inline(always)]
            fn present(($($t,)*): Self::Columns<'_>, word: usize) -> u64 {
                $($T::present($t, word))&*
            }

            #[inline(always)]
            fn memo(($($t,)*): Self::Ids, scope: Scope<'_>) -> Self::Memo<'_> {
                ($($T::memo($t, scope),)*)
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn narrow<'s>(
                ($($t,)*): Self::Columns<'s>, ($($T,)*): &mut Self::Memo<'s>, word: usize, rows: &mut u64, rows_left: usize,
            ) -> usize {
                0 $(.max($T::narrow($t, $T, word, rows, rows_left)))*
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn follow<'s>(($($t,)*): Self::Columns<'s>, ($($T,)*): &mut Self::Memo<'s>, row: usize) -> Option<Self::Columns<'s>> {
                Some(($($T::follow($t, $T, row)?,)*))
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn follow_cached<'s>(($($t,)*): Self::Columns<'s>, ($($T,)*): &Self::Memo<'s>, row: usize) -> Option<Self::Columns<'s>> {
                Some(($($T::follow_cached($t, $T, row)?,)*))
            }

            #[inline(always)]
            fn raise(($($t,)*): Self::Columns<'_>, extent: Extent) {
                $($T::raise($t, extent);)*
            }

            #[inline(always)]
            unsafe fn stamp(($($t,)*): Self::Columns<'_>, start: usize, len: usize) {
                // SAFETY: the caller's contract covers each part.
                unsafe { $($T::stamp($t, start, len);)* }
            }

            #[inline(always)]
            unsafe fn slice<'s>(($($t,)*): Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
                // SAFETY: the caller's contract covers each part.
                unsafe { ($($T::slice($t, start, len),)*) }
            }

            #[inline(always)]
            fn unslice<'s>(($($t,)*): Self::Slice<'s>) -> Self::Columns<'s> {
                ($($T::unslice($t),)*)
            }

            #[inline(always)]
            unsafe fn item<'s>(($($t,)*): Self::Columns<'s>, row: usize) -> Self::Item<'s> {
                // SAFETY: the caller's contract covers each part.
                unsafe { ($($T::item($t, row),)*) }
            }

            #[inline(always)]
            fn addresses(($($t,)*): Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
                $($T::addresses($t, row, visit);)*
            }

            #[inline(always)]
            fn dispatch<'s, F>(slice: Self::Slice<'s>, simd: Simd, f: &mut F, body: impl Fn(Self::Slice<'s>, &mut F)) {
                slice.spread(simd, f, body);
            }
        }
    };
}

for_each_tuple!(tuple_data);
