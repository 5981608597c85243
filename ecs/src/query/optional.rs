//! Query data that tells about a component as well as fetching it: whether it is there, or has changed.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::access::{Term, Terms};
use super::changes::Ref;
use super::cursor::Scope;
use super::data::{Extent, QueryData, Source, Values, no_memo};
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::{Recent, Requirement, SparseColumn, Ticks};
use crate::util::tuples::for_each_tuple;

/// Fetches whether the entity has a `T`. It borrows nothing, so it clashes with no other query.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Wet;
///
/// let mut yard = Space::new("yard");
/// let dog = yard.spawn(Wet);
/// assert!(yard.view::<Has<Wet>>().get(dog)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Has<T>(PhantomData<T>);

impl<T: Component> Terms for Has<T> {
    const SPARSE: bool = T::SPARSE;
    const SEES_DISABLED: bool = T::DISABLES;

    #[inline(always)]
    fn terms(_: &mut impl FnMut(Term)) {}
}

impl<T: Component> QueryData for Has<T> {
    type Item<'s> = bool;
    type Slice<'s> = bool;
    type ReadOnly = Self;
    type Ids = usize;
    /// Whether all rows have a `T`, and for a sparse `T` the column that says which rows do.
    type Columns<'s> = (bool, Option<&'s SparseColumn>);
    no_memo!();

    #[inline(always)]
    fn ids() -> usize {
        ComponentType::of::<T>().id()
    }

    #[inline(always)]
    fn columns(id: usize, Source { table, .. }: Source<'_>) -> Option<Self::Columns<'_>> {
        Some(if T::SPARSE {
            (false, table.sparse_column(id))
        } else {
            (table.values(id).is_some(), None)
        })
    }

    #[inline(always)]
    unsafe fn slice<'s>((all, _): Self::Columns<'s>, _: usize, _: usize) -> Self::Slice<'s> {
        all
    }

    #[inline(always)]
    fn unslice<'s>(all: Self::Slice<'s>) -> Self::Columns<'s> {
        (all, None)
    }

    #[inline(always)]
    unsafe fn item<'s>((all, some): Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        all || some.is_some_and(|column| column.has(row))
    }

    #[inline(always)]
    fn addresses(_: Self::Columns<'_>, _: usize, _: &mut impl FnMut(*const u8, usize)) {}
}

impl<T: Component> Terms for Ref<'_, T> {
    /// Like a sparse component, it is fetched row by row and has no slices.
    const SPARSE: bool = true;
    const SEES_DISABLED: bool = T::DISABLES;
    const WATCHES: bool = true;

    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        visit(Term::watching::<T>());
        <&T>::terms(visit);
    }
}

impl<T: Component> QueryData for Ref<'_, T> {
    type Item<'s> = Ref<'s, T>;
    type Slice<'s> = ();
    type ReadOnly = Self;
    type Ids = usize;
    type Columns<'s> = (Values<'s, T>, Recent<'s>);
    no_memo!();

    #[inline(always)]
    fn ids() -> usize {
        const { assert!(T::TRACKED, "`Ref` needs a component marked #[component(tracked)]") };
        <&T>::ids()
    }

    #[inline(always)]
    fn requirements(id: usize, visit: &mut dyn FnMut(Requirement)) {
        <&T>::requirements(id, visit);
    }

    #[inline(always)]
    fn columns(id: usize, source: Source<'_>) -> Option<Self::Columns<'_>> {
        Some((<&T>::columns(id, source)?, source.table.recent(id, T::SPARSE, source.since)?))
    }

    #[inline(always)]
    fn present((values, ..): Self::Columns<'_>, word: usize) -> u64 {
        <&T>::present(values, word)
    }

    unsafe fn slice<'s>(_: Self::Columns<'s>, _: usize, _: usize) -> Self::Slice<'s> {}

    fn unslice<'s>((): Self::Slice<'s>) -> Self::Columns<'s> {
        unreachable!("it has no slices")
    }

    #[inline(always)]
    unsafe fn item<'s>((values, recent): Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        let is_recent = |kind| recent.has(kind, row, T::SPARSE);
        // SAFETY: the caller's contract.
        let value = unsafe { <&T>::item(values, row) };
        Ref { value, is_added: is_recent(Ticks::ADDED), is_changed: is_recent(Ticks::CHANGED) }
    }

    #[inline(always)]
    fn addresses(
        (values, ..): Self::Columns<'_>,
        row: usize,
        visit: &mut impl FnMut(*const u8, usize),
    ) {
        <&T>::addresses(values, row, visit);
    }
}

/// Fetches each part of a tuple as an `Option`, from the entities that have at least one of them.
///
/// ```
/// # use spaces_ecs::{AnyOf, prelude::*};
/// #[derive(Component)]
/// struct Sword(u32);
/// #[derive(Component)]
/// struct Bow(u32);
///
/// let mut camp = Space::new("camp");
/// camp.spawn(Bow(3));
/// camp.spawn(());
/// let armed = camp.view::<AnyOf<(&Sword, &Bow)>>();
/// assert!(matches!(armed.single(), Ok((None, Some(Bow(3))))));
/// ```
#[derive(Debug)]
pub struct AnyOf<Parts>(PhantomData<Parts>);

impl<D: Terms> Terms for AnyOf<D> {
    const SPARSE: bool = D::SPARSE;
    const SEES_DISABLED: bool = D::SEES_DISABLED;
    const JOINS: bool = D::JOINS;
    const WATCHES: bool = D::WATCHES;

    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        Option::<D>::terms(visit);
    }
}

macro_rules! any_of {
    ($($T:ident $t:ident),*) => {
        any_of!(@ ($(Option<$T>,)*) $($T $t),*);
    };
    (@ $Options:tt $($T:ident $t:ident),*) => {
        impl<$($T: QueryData),*> QueryData for AnyOf<($($T,)*)> {
            type Item<'s> = ($(Option<$T::Item<'s>>,)*);
            type Slice<'s> = ($(Option<$T::Slice<'s>>,)*);
            type ReadOnly = AnyOf<($($T::ReadOnly,)*)>;
            type Ids = ($($T::Ids,)*);
            type Columns<'s> = ($(Option<$T::Columns<'s>>,)*);
            type Memo<'s> = ($($T::Memo<'s>,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                <$Options>::ids()
            }

            #[inline(always)]
            fn columns(ids: Self::Ids, source: Source<'_>) -> Option<Self::Columns<'_>> {
                <$Options>::columns(ids, source).filter(|($($t,)*)| $($t.is_some())||*)
            }

            #[inline(always)]
            fn present(($($t,)*): Self::Columns<'_>, word: usize) -> u64 {
                $($t.map_or(0, |columns| $T::present(columns, word)))|*
            }

            #[inline(always)]
            fn memo(($($t,)*): Self::Ids, scope: Scope<'_>) -> Self::Memo<'_> {
                ($($T::memo($t, scope),)*)
            }

            #[inline(always)]
            fn follow<'s>(columns: Self::Columns<'s>, memo: &mut Self::Memo<'s>, row: usize) -> Option<Self::Columns<'s>> {
                <$Options>::follow(columns, memo, row).filter(|($($t,)*)| $($t.is_some())||*)
            }

            #[inline(always)]
            fn raise(columns: Self::Columns<'_>, extent: Extent) {
                <$Options>::raise(columns, extent);
            }

            #[inline(always)]
            unsafe fn stamp(columns: Self::Columns<'_>, start: usize, len: usize) {
                // SAFETY: the caller's contract.
                unsafe { <$Options>::stamp(columns, start, len) }
            }

            #[inline(always)]
            unsafe fn slice<'s>(columns: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
                // SAFETY: the caller's contract.
                unsafe { <$Options>::slice(columns, start, len) }
            }

            #[inline(always)]
            fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
                <$Options>::unslice(slice)
            }

            #[inline(always)]
            unsafe fn item<'s>(columns: Self::Columns<'s>, row: usize) -> Self::Item<'s> {
                // SAFETY: the caller's contract.
                unsafe { <$Options>::item(columns, row) }
            }

            #[inline(always)]
            fn addresses(columns: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
                <$Options>::addresses(columns, row, visit);
            }
        }
    };
}

for_each_tuple!(any_of);
