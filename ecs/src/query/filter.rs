//! Conditions on a query's rows that fetch nothing.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use super::access::{Term, Terms, Use};
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::Table;
use crate::util::tuples::for_each_tuple;

/// Narrows a [`Query`](crate::Query): [`With`], [`Without`], [`Added`], [`Changed`], [`Or`], or a
/// tuple of filters that must all hold. `()` lets everything through.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Rat;
/// #[derive(Component)]
/// struct Bat;
/// #[derive(Component)]
/// struct Tame;
/// type Pest = (Or<(With<Rat>, With<Bat>)>, Without<Tame>);
///
/// let mut cellar = Space::new("cellar");
/// cellar.spawn(Bat);
/// cellar.spawn((Rat, Tame));
/// assert_eq!(cellar.view_filtered::<Entity, Pest>().count(), 1);
/// ```
pub trait QueryFilter: Terms {
    /// Whether rows of one table can differ.
    #[doc(hidden)]
    const BY_ROW: bool;
    #[doc(hidden)]
    type Ids: Copy + Send + Sync;
    #[doc(hidden)]
    type Rows: Copy;

    #[doc(hidden)]
    fn ids() -> Self::Ids;

    /// `None` if no row of the table can pass.
    #[doc(hidden)]
    fn rows(ids: Self::Ids, table: &Table, since: u64) -> Option<Self::Rows>;

    /// # Safety
    /// The row exists in the table, which is still borrowed, and nobody is writing its ticks.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn passes(_: Self::Rows, _row: usize) -> bool {
        true
    }
}

macro_rules! presence {
    ($(#[$doc:meta])* $Filter:ident, $present:literal) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $Filter<T>(PhantomData<T>);

        impl<T: Component> Terms for $Filter<T> {
            fn terms(visit: &mut impl FnMut(Term)) {
                visit(Term::of::<T>(Use::$Filter));
            }
        }

        impl<T: Component> QueryFilter for $Filter<T> {
            const BY_ROW: bool = false;
            type Ids = usize;
            type Rows = ();

            #[inline(always)]
            fn ids() -> usize {
                ComponentType::of::<T>().id()
            }

            #[inline(always)]
            fn rows(id: usize, table: &Table, _: u64) -> Option<()> {
                (table.archetype().place(id).is_some() == $present).then_some(())
            }
        }
    };
}

presence! {
    /// Keeps the entities that have a `T`.
    With, true
}
presence! {
    /// Keeps the entities that have no `T`.
    Without, false
}

macro_rules! recency {
    ($(#[$doc:meta])* $Filter:ident, $lane:ident) => {
        $(#[$doc])*
        ///
        /// `T` must be marked `#[component(tracked)]`. In a system, "since" means since that system
        /// last ran in this space. Elsewhere, see [`Query::since`](crate::Query::since).
        #[derive(Debug)]
        pub struct $Filter<T>(PhantomData<T>);

        impl<T: Component> Terms for $Filter<T> {
            fn terms(visit: &mut impl FnMut(Term)) {
                visit(Term::of::<T>(Use::Ticks));
                visit(Term::of::<T>(Use::With));
            }
        }

        impl<T: Component> QueryFilter for $Filter<T> {
            const BY_ROW: bool = true;
            type Ids = usize;
            type Rows = (*const u64, u64);

            #[inline(always)]
            fn ids() -> usize {
                const { assert!(T::TRACKED, "this filter needs a component marked #[component(tracked)]") };
                ComponentType::of::<T>().id()
            }

            #[inline(always)]
            fn rows(id: usize, table: &Table, since: u64) -> Option<Self::Rows> {
                let track = table.track(id)?;
                (table.latest[track].load(Relaxed) > since).then(|| (table.$lane(track).cast_const(), since))
            }

            #[inline(always)]
            unsafe fn passes((ticks, since): Self::Rows, row: usize) -> bool {
                // SAFETY: the caller's contract.
                unsafe { *ticks.add(row) > since }
            }
        }
    };
}

recency! {
    /// Keeps the entities that have gained a `T`, or arrived with one, since the last look.
    Added, added
}
recency! {
    /// Keeps the entities whose `T` was added or written since the last look.
    Changed, changed
}

/// Keeps the entities that pass any filter of a tuple: `Or<(With<Rat>, With<Bat>)>`.
#[derive(Debug)]
pub struct Or<Filters>(PhantomData<Filters>);

impl<Filters: Terms> Terms for Or<Filters> {
    fn terms(visit: &mut impl FnMut(Term)) {
        // No one branch says anything about all the matched tables.
        Option::<Filters>::terms(visit);
    }
}

impl Terms for () {
    fn terms(_: &mut impl FnMut(Term)) {}
}

impl QueryFilter for () {
    const BY_ROW: bool = false;
    type Ids = ();
    type Rows = ();

    #[inline(always)]
    fn ids() {}

    #[inline(always)]
    fn rows((): (), _: &Table, _: u64) -> Option<()> {
        Some(())
    }
}

macro_rules! tuple_filters {
    ($($T:ident $t:ident),*) => {
        impl<$($T: QueryFilter),*> QueryFilter for ($($T,)*) {
            const BY_ROW: bool = $($T::BY_ROW)||*;
            type Ids = ($($T::Ids,)*);
            type Rows = ($($T::Rows,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                ($($T::ids(),)*)
            }

            #[inline(always)]
            fn rows(($($t,)*): Self::Ids, table: &Table, since: u64) -> Option<Self::Rows> {
                Some(($($T::rows($t, table, since)?,)*))
            }

            #[inline(always)]
            unsafe fn passes(($($t,)*): Self::Rows, row: usize) -> bool {
                // SAFETY: the caller's contract covers each part.
                unsafe { $($T::passes($t, row))&&* }
            }
        }

        impl<$($T: QueryFilter),*> QueryFilter for Or<($($T,)*)> {
            const BY_ROW: bool = <($($T,)*)>::BY_ROW;
            type Ids = ($($T::Ids,)*);
            type Rows = ($(Option<$T::Rows>,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                <($($T,)*)>::ids()
            }

            #[inline(always)]
            fn rows(($($t,)*): Self::Ids, table: &Table, since: u64) -> Option<Self::Rows> {
                $(let $t = $T::rows($t, table, since);)*
                ($($t.is_some())||*).then_some(($($t,)*))
            }

            #[inline(always)]
            unsafe fn passes(($($t,)*): Self::Rows, row: usize) -> bool {
                // SAFETY: the caller's contract covers each part.
                $($t.is_some_and(|rows| unsafe { $T::passes(rows, row) }))||*
            }
        }
    };
}

for_each_tuple!(tuple_filters);
