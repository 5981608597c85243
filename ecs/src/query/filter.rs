//! Conditions on a query's rows that fetch nothing.
//!
//! A filter narrows in three steps, each finer and more expensive than the last: to the tables that have the right
//! columns, to the rows that have the right sparse components, and to the rows whose ticks are late enough. Ticks are
//! read last, because another query may be writing the ticks of the rows that the earlier steps rule out.

use std::marker::PhantomData;
use std::ops::Range;

use super::access::{Term, Terms, Use};
use super::cursor::Scope;
use super::data::no_memo;
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::{Recent, Requirement, Since, SparseColumn, Table, Ticks};
use crate::util::bits::WORD;
use crate::util::tuples::for_each_tuple;

/// Narrows a [`Query`](crate::Query): [`With`], [`Without`], [`Added`], [`Changed`], [`Or`],
/// [`Via`](crate::Via), [`Up`](crate::Up), or a tuple of filters that must all hold. `()` lets everything through.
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
    /// Whether the filter reads ticks.
    #[doc(hidden)]
    const BY_TICKS: bool;
    /// Whether it rules out every disabled entity, by `Without<Disabled>`.
    #[doc(hidden)]
    const WITHOUT_DISABLED: bool = false;
    #[doc(hidden)]
    type Ids: Copy + Send + Sync;
    /// What the filter needs to know of one table.
    #[doc(hidden)]
    type Rows<'s>: Copy;
    /// The state that the filter's joins keep while they go through one table.
    #[doc(hidden)]
    type Memo<'s>;

    #[doc(hidden)]
    fn ids() -> Self::Ids;

    /// Lists what a table must have or lack.
    #[doc(hidden)]
    #[inline(always)]
    fn requirements(_: Self::Ids, _visit: &mut dyn FnMut(Requirement)) {}

    /// `None` if the table's columns rule out every row. No write to a value changes that.
    #[doc(hidden)]
    fn rows<'s>(ids: Self::Ids, table: &'s Table, since: Since<'s>) -> Option<Self::Rows<'s>>;

    /// False if the latest ticks of the table's columns rule out every row.
    #[doc(hidden)]
    #[inline(always)]
    fn may_pass(_: Self::Rows<'_>) -> bool {
        true
    }

    /// The first row of `among` that may have changed, judging by which pages of rows have been written.
    #[doc(hidden)]
    #[inline(always)]
    fn first_candidate(_: Self::Rows<'_>, among: Range<usize>) -> Option<usize> {
        Some(among.start)
    }

    /// A bit for each of the rows from `64 × word` on, set unless its sparse components rule it out.
    #[doc(hidden)]
    #[inline(always)]
    fn present(_: Self::Rows<'_>, _word: usize) -> u64 {
        u64::MAX
    }

    /// Whether the ticks of a row that is `present` are late enough.
    #[doc(hidden)]
    #[inline(always)]
    fn is_recent(_: Self::Rows<'_>, _row: usize) -> bool {
        true
    }

    #[doc(hidden)]
    fn memo(ids: Self::Ids, scope: Scope<'_>) -> Self::Memo<'_>;

    /// As [`QueryData::narrow`](crate::QueryData::narrow).
    #[doc(hidden)]
    #[inline(always)]
    fn narrow<'s>(
        _: Self::Rows<'s>,
        _: &mut Self::Memo<'s>,
        word: usize,
        _rows: &mut u64,
        _rows_left: usize,
    ) -> usize {
        word + 1
    }

    /// Whether a row that is `present` and recent has the targets that its joins ask for.
    #[doc(hidden)]
    #[inline(always)]
    fn follow<'s>(_: Self::Rows<'s>, _: &mut Self::Memo<'s>, _row: usize) -> bool {
        true
    }

    /// As [`QueryData::follow_cached`](crate::QueryData::follow_cached). False means that `follow` must decide.
    #[doc(hidden)]
    #[inline(always)]
    fn follow_cached<'s>(_: Self::Rows<'s>, _: &Self::Memo<'s>, _row: usize) -> bool {
        !Self::JOINS
    }
}

/// Whether a row passes a filter, leaving the filter's joins aside.
#[inline(always)]
pub(super) fn passes<F: QueryFilter>(rows: F::Rows<'_>, row: usize) -> bool {
    (!F::SPARSE || F::present(rows, row / WORD) >> (row % WORD) & 1 != 0) && F::is_recent(rows, row)
}

macro_rules! presence {
    ($(#[$doc:meta])* $Filter:ident, $wanted:literal) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $Filter<T>(PhantomData<T>);

        impl<T: Component> Terms for $Filter<T> {
            const SPARSE: bool = T::SPARSE;
            const SEES_DISABLED: bool = T::DISABLES;

            fn terms(visit: &mut impl FnMut(Term)) {
                visit(Term::condition::<T>(Use::$Filter));
            }
        }

        impl<T: Component> QueryFilter for $Filter<T> {
            const BY_TICKS: bool = false;
            const WITHOUT_DISABLED: bool = T::DISABLES && !$wanted;
            type Ids = usize;
            type Rows<'s> = Option<&'s SparseColumn>;
            no_memo!();

            #[inline(always)]
            fn ids() -> usize {
                ComponentType::of::<T>().id()
            }

            #[inline(always)]
            fn requirements(id: usize, visit: &mut dyn FnMut(Requirement)) {
                // A table with a sparse column can still have rows that lack the component.
                if $wanted || !T::SPARSE {
                    visit(Requirement::$Filter(id));
                }
            }

            #[inline(always)]
            fn rows<'s>(id: usize, table: &'s Table, _: Since<'s>) -> Option<Self::Rows<'s>> {
                match T::SPARSE {
                    true => Some(table.sparse_column(id)).filter(|column| column.is_some() || !$wanted),
                    false => (table.archetype().offset(id).is_some() == $wanted).then_some(None),
                }
            }

            #[inline(always)]
            fn present(column: Self::Rows<'_>, word: usize) -> u64 {
                match column {
                    Some(column) if T::SPARSE && $wanted => column.present(word),
                    Some(column) if T::SPARSE => !column.present(word),
                    _ => u64::MAX,
                }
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
    ($(#[$doc:meta])* $Filter:ident, $kind:ident) => {
        $(#[$doc])*
        ///
        /// `T` must be marked `#[component(tracked)]`. In a system, "since" means since that system
        /// last ran in this space. Elsewhere, see [`Query::since`](crate::Query::since).
        #[derive(Debug)]
        pub struct $Filter<T>(PhantomData<T>);

        impl<T: Component> Terms for $Filter<T> {
            const SPARSE: bool = T::SPARSE;
            const SEES_DISABLED: bool = T::DISABLES;
            const WATCHES: bool = true;

            fn terms(visit: &mut impl FnMut(Term)) {
                visit(Term::watching::<T>());
                visit(Term::condition::<T>(Use::With));
            }
        }

        impl<T: Component> QueryFilter for $Filter<T> {
            const BY_TICKS: bool = true;
            type Ids = usize;
            type Rows<'s> = (Recent<'s>, Option<&'s SparseColumn>);
            no_memo!();

            #[inline(always)]
            fn ids() -> usize {
                const { assert!(T::TRACKED, "this filter needs a component marked #[component(tracked)]") };
                ComponentType::of::<T>().id()
            }

            #[inline(always)]
            fn requirements(id: usize, visit: &mut dyn FnMut(Requirement)) {
                With::<T>::requirements(id, visit);
            }

            #[inline(always)]
            fn rows<'s>(id: usize, table: &'s Table, since: Since<'s>) -> Option<Self::Rows<'s>> {
                Some((table.recent(id, T::SPARSE, since)?, With::<T>::rows(id, table, since)?))
            }

            #[inline(always)]
            fn may_pass((recent, _): Self::Rows<'_>) -> bool {
                recent.may_have_any()
            }

            #[inline(always)]
            fn first_candidate((recent, _): Self::Rows<'_>, among: Range<usize>) -> Option<usize> {
                recent.first_candidate(among)
            }

            #[inline(always)]
            fn present((.., column): Self::Rows<'_>, word: usize) -> u64 {
                With::<T>::present(column, word)
            }

            #[inline(always)]
            fn is_recent((recent, _): Self::Rows<'_>, row: usize) -> bool {
                recent.has(Ticks::$kind, row, T::SPARSE)
            }
        }
    };
}

recency! {
    /// Keeps the entities that have gained a `T`, or arrived with one, since the system last ran.
    Added, ADDED
}
recency! {
    /// Keeps the entities whose `T` was added or written since the system last ran.
    Changed, CHANGED
}

/// Keeps the entities that pass any filter of a tuple: `Or<(With<Rat>, With<Bat>)>`.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Rat;
/// #[derive(Component)]
/// struct Bat;
///
/// let mut cave = Space::new("cave");
/// cave.spawn(Rat);
/// cave.spawn(Bat);
/// assert_eq!(cave.view_filtered::<Entity, Or<(With<Rat>, With<Bat>)>>().count(), 2);
/// ```
#[derive(Debug)]
pub struct Or<Filters>(PhantomData<Filters>);

impl Terms for () {
    const SPARSE: bool = false;
    const SEES_DISABLED: bool = false;

    fn terms(_: &mut impl FnMut(Term)) {}
}

impl QueryFilter for () {
    const BY_TICKS: bool = false;
    type Ids = ();
    type Rows<'s> = ();
    no_memo!();

    #[inline(always)]
    fn ids() {}

    #[inline(always)]
    fn rows<'s>((): (), _: &'s Table, _: Since<'s>) -> Option<()> {
        Some(())
    }
}

macro_rules! tuple_filters {
    ($($T:ident $t:ident),*) => {
        impl<$($T: QueryFilter),*> QueryFilter for ($($T,)*) {
            const BY_TICKS: bool = $($T::BY_TICKS)||*;
            const WITHOUT_DISABLED: bool = $($T::WITHOUT_DISABLED)||*;
            type Ids = ($($T::Ids,)*);
            type Rows<'s> = ($($T::Rows<'s>,)*);
            type Memo<'s> = ($($T::Memo<'s>,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                ($($T::ids(),)*)
            }

            #[inline(always)]
            fn requirements(($($t,)*): Self::Ids, visit: &mut dyn FnMut(Requirement)) {
                $($T::requirements($t, visit);)*
            }

            #[inline(always)]
            fn rows<'s>(($($t,)*): Self::Ids, table: &'s Table, since: Since<'s>) -> Option<Self::Rows<'s>> {
                Some(($($T::rows($t, table, since)?,)*))
            }

            #[inline(always)]
            fn may_pass(($($t,)*): Self::Rows<'_>) -> bool {
                $($T::may_pass($t))&&*
            }

            #[inline(always)]
            fn first_candidate(($($t,)*): Self::Rows<'_>, mut among: Range<usize>) -> Option<usize> {
                $(among.start = $T::first_candidate($t, among.clone())?;)*
                Some(among.start)
            }

            #[inline(always)]
            fn present(($($t,)*): Self::Rows<'_>, word: usize) -> u64 {
                $($T::present($t, word))&*
            }

            #[inline(always)]
            fn is_recent(($($t,)*): Self::Rows<'_>, row: usize) -> bool {
                $($T::is_recent($t, row))&&*
            }

            #[inline(always)]
            fn memo(($($t,)*): Self::Ids, scope: Scope<'_>) -> Self::Memo<'_> {
                ($($T::memo($t, scope),)*)
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn narrow<'s>(
                ($($t,)*): Self::Rows<'s>, ($($T,)*): &mut Self::Memo<'s>, word: usize, rows: &mut u64, rows_left: usize,
            ) -> usize {
                0 $(.max($T::narrow($t, $T, word, rows, rows_left)))*
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn follow<'s>(($($t,)*): Self::Rows<'s>, ($($T,)*): &mut Self::Memo<'s>, row: usize) -> bool {
                $($T::follow($t, $T, row))&&*
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn follow_cached<'s>(($($t,)*): Self::Rows<'s>, ($($T,)*): &Self::Memo<'s>, row: usize) -> bool {
                $($T::follow_cached($t, $T, row))&&*
            }
        }

        impl<$($T: Terms),*> Terms for Or<($($T,)*)> {
            const SPARSE: bool = <($($T,)*)>::SPARSE;
            const SEES_DISABLED: bool = <($($T,)*)>::SEES_DISABLED;
            const JOINS: bool = <($($T,)*)>::JOINS;
            const WATCHES: bool = <($($T,)*)>::WATCHES;

            fn terms(visit: &mut impl FnMut(Term)) {
                visit(Term::of::<()>(Use::Or));
                $(
                    visit(Term::of::<()>(Use::Branch));
                    $T::terms(visit);
                )*
                visit(Term::of::<()>(Use::End));
            }
        }

        impl<$($T: QueryFilter),*> QueryFilter for Or<($($T,)*)> {
            const BY_TICKS: bool = <($($T,)*)>::BY_TICKS;
            type Ids = ($($T::Ids,)*);
            /// Only the branches that may pass.
            type Rows<'s> = ($(Option<$T::Rows<'s>>,)*);
            type Memo<'s> = ($($T::Memo<'s>,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                <($($T,)*)>::ids()
            }

            #[inline(always)]
            fn rows<'s>(($($t,)*): Self::Ids, table: &'s Table, since: Since<'s>) -> Option<Self::Rows<'s>> {
                $(let $t = $T::rows($t, table, since);)*
                ($($t.is_some())||*).then(|| ($($t.filter(|&rows| $T::may_pass(rows)),)*))
            }

            #[inline(always)]
            fn may_pass(($($t,)*): Self::Rows<'_>) -> bool {
                $($t.is_some())||*
            }

            #[inline(always)]
            fn first_candidate(($($t,)*): Self::Rows<'_>, among: Range<usize>) -> Option<usize> {
                // Each branch is searched only up to the first candidate of the branches before it.
                let mut first = None;
                $(
                    let before = among.start..first.unwrap_or(among.end);
                    first = $t.and_then(|rows| $T::first_candidate(rows, before)).or(first);
                )*
                first
            }

            #[inline(always)]
            fn present(($($t,)*): Self::Rows<'_>, word: usize) -> u64 {
                $($t.map_or(0, |rows| $T::present(rows, word)))|*
            }

            #[inline(always)]
            fn is_recent(($($t,)*): Self::Rows<'_>, row: usize) -> bool {
                !Self::BY_TICKS || $($t.is_some_and(|rows| passes::<$T>(rows, row)))||*
            }

            #[inline(always)]
            fn memo(($($t,)*): Self::Ids, scope: Scope<'_>) -> Self::Memo<'_> {
                ($($T::memo($t, scope),)*)
            }

            #[inline(always)]
            #[allow(non_snake_case)]
            fn follow<'s>(($($t,)*): Self::Rows<'s>, ($($T,)*): &mut Self::Memo<'s>, row: usize) -> bool {
                !Self::JOINS || $($t.is_some_and(|rows| passes::<$T>(rows, row) && $T::follow(rows, $T, row)))||*
            }
        }
    };
}

for_each_tuple!(tuple_filters);
