//! Query data and filters that look at another entity, through a relation or the hierarchy.
//!
//! A join holds a read-only query of its own for the targets. That query's *terms*, its uses of component types, are
//! marked as lying one *hop* away, and the schedule checks them for conflicts as if they were one more query of the
//! system.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::access::{Term, Terms, Use};
use super::cursor::{Query, QueryIds, Scope};
use super::data::{QueryData, ReadOnlyData, Reads, Source, Vouched};
use super::filter::{QueryFilter, With};
use super::follower::{Follower, Found, Linked};
use super::reroutes::assert_conditions_are_tracked;
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::storage::{Requirement, Since, Table};

/// Looks at the target of the relation `R`, or at the parent if `R` is [`Parent`](crate::Parent).
///
/// As query data, it fetches the read-only data `D` from a target that passes the filter `F`. As a filter, `D` is a
/// filter too. Either way, an entity with no such target does not match; wrap the join in an `Option` to keep it. `D`
/// and `F` may have joins of their own.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// #[component(relation)]
/// struct DockedAt(Entity);
/// #[derive(Component)]
/// struct Fee(u32);
/// #[derive(Component)]
/// struct Debt(u32);
///
/// fn charge(mut ships: Query<(&mut Debt, Via<DockedAt, &Fee>)>) {
///     ships.for_each(|(debt, fee)| debt.0 += fee.0);
/// }
///
/// let mut sea = Space::new("sea");
/// let port = sea.spawn(Fee(3));
/// let ship = sea.spawn((Debt(0), DockedAt(port)));
/// sea.run(charge)?;
/// assert_eq!(sea.get::<Debt>(ship)?.0, 3);
/// assert_eq!(sea.view_filtered::<Entity, Via<DockedAt, With<Fee>>>().count(), 1);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
///
/// - Each entity is returned once. If several of its targets match, it gets the one with the lowest handle.
/// - A disabled target matches only if `D` or `F` mentions [`Disabled`](crate::Disabled), as in any query.
/// - [`Changed`](crate::Changed), [`Added`](crate::Added) and [`Ref`](crate::Ref) tell of the target's changes since
///   the system last ran, or since the [`Tick`](crate::Tick) that was passed to `Query::since`. An entity that was
///   disabled sees what it has missed once it is enabled.
/// - If the join may have led elsewhere at that time, all the target's components count as added and changed. That is
///   so if any of these has happened since:
///   - The entity was given its `R`.
///   - The target was enabled again.
///   - Of several targets, this one or one with a lower handle (which would be preferred) gained or lost a tracked
///     component that the join names.
/// - A query that writes a type and reads it through a join panics, unless `With` and `Without` show that no entity
///   can be on both sides.
pub type Via<R, D, F = ()> = Join<R, D, F, false>;

/// Like [`Via`], but it goes on along `R` until it comes to an entity that matches. With [`Parent`](crate::Parent),
/// that is the nearest ancestor that does.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Theme(&'static str);
///
/// let mut menu = Space::new("menu");
/// let [window, panel, button] = [menu.spawn(Theme("dark")), menu.spawn(()), menu.spawn(())];
/// menu.set_parent(panel, window)?;
/// menu.set_parent(button, panel)?;
/// assert_eq!(menu.view::<Up<Parent, &Theme>>().get(button)?.0, "dark");
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
///
/// - It takes at least one step, so an entity finds itself only through a cycle. Cycles and chains may have any length.
/// - Of several matches that are equally near, it takes the one with the lowest handle.
/// - It first finds the nearest match while ignoring change filters, and then applies them to that entity alone.
/// - If another entity may have been the nearest when the system last ran, all the match's components count as added
///   and changed. That is so if a link on the way is new, or an entity on the way has begun or ceased to match. Where
///   an entity has several targets, this holds for the ways through all of them, not only the way to the nearest match.
/// - They also count as added and changed if `Query::since` was passed a tick from before a restore or a load.
///
/// # Panics
/// If it looks for changes, and a component that decides which entities match is not `tracked`.
pub type Up<R, D, F = ()> = Join<R, D, F, true>;

/// The type behind [`Via`] and [`Up`].
#[derive(Debug)]
pub struct Join<R, D, F, const TRANSITIVE: bool>(PhantomData<(R, D, F)>);

// SAFETY: its terms are `With<R>`, which every row that it matches has, and those of `D` and `F` as a hop. It also reads
// relations and parents, which no query can write.
unsafe impl<R, D, F, const TRANSITIVE: bool> Vouched for Join<R, D, F, TRANSITIVE> {}
// SAFETY: only `D` is fetched.
unsafe impl<R, D: Reads, F, const TRANSITIVE: bool> Reads for Join<R, D, F, TRANSITIVE> {}

impl<R: Component, D: Terms, F: Terms, const TRANSITIVE: bool> Terms for Join<R, D, F, TRANSITIVE> {
    /// Like a sparse component, a join is fetched row by row and has no slices.
    const SPARSE: bool = true;
    const SEES_DISABLED: bool = false;
    const JOINS: bool = true;
    const WATCHES: bool = D::WATCHES || F::WATCHES;

    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        visit(Term::condition::<R>(Use::With));
        if Self::WATCHES {
            visit(Term::watching::<R>());
        }
        visit(Term::condition::<R>(Use::Hop { is_transitive: TRANSITIVE }).beyond_hop());
        <(D, F)>::terms(&mut |term| visit(term.beyond_hop()));
    }
}

/// The type of a relation, or of [`Parent`](crate::Parent). It fails to compile for any other.
#[inline(always)]
pub(super) fn link_type<R: Component>() -> ComponentType {
    const {
        let is_parent = R::MANAGED && matches!(R::NAME.as_bytes(), b"Parent");
        assert!(
            R::RELATION || is_parent,
            "this needs `Parent`, or a component marked #[component(relation)]"
        );
    }
    ComponentType::of::<R>()
}

impl<R: Component, D: ReadOnlyData, F: QueryFilter, const TRANSITIVE: bool> QueryData
    for Join<R, D, F, TRANSITIVE>
{
    type Item<'s> = D::Item<'s>;
    type Slice<'s> = ();
    type ReadOnly = Self;
    type Ids = (ComponentType, QueryIds<D, F>);
    /// The table, and the target of one row once that row's link has been followed.
    type Columns<'s> = (Linked<'s>, Option<Found<'s, D>>);
    type Memo<'s> = Follower<'s, R, D, F, TRANSITIVE>;

    #[inline(always)]
    fn ids() -> Self::Ids {
        if TRANSITIVE && Self::WATCHES {
            assert_conditions_are_tracked::<(D, F)>();
        }
        (link_type::<R>(), QueryIds::new())
    }

    #[inline(always)]
    fn requirements((ty, _): Self::Ids, visit: &mut dyn FnMut(Requirement)) {
        visit(Requirement::With(ty.id()));
    }

    #[inline(always)]
    fn columns((ty, _): Self::Ids, source: Source<'_>) -> Option<Self::Columns<'_>> {
        Some((Linked::find::<R>(ty, source.table, source.since)?, None))
    }

    #[inline(always)]
    fn present((linked, _): Self::Columns<'_>, word: usize) -> u64 {
        With::<R>::present(linked.column, word)
    }

    #[inline(always)]
    fn memo((ty, ids): Self::Ids, scope: Scope<'_>) -> Self::Memo<'_> {
        // SAFETY: only the enclosing query calls `memo`, and its access includes the terms of `D` and `F`. `D` writes
        // nothing.
        Follower::new(ty, unsafe { Query::new(scope, ids) })
    }

    #[inline(always)]
    fn narrow<'s>(
        (linked, _): Self::Columns<'s>,
        follower: &mut Self::Memo<'s>,
        word: usize,
        rows: &mut u64,
        rows_left: usize,
    ) -> usize {
        follower.narrow(linked, word, rows, rows_left)
    }

    #[inline(always)]
    fn follow<'s>(
        (linked, _): Self::Columns<'s>,
        follower: &mut Self::Memo<'s>,
        row: usize,
    ) -> Option<Self::Columns<'s>> {
        Some((linked, Some(follower.follow(linked, row)?)))
    }

    #[inline(always)]
    fn follow_cached<'s>(
        (linked, _): Self::Columns<'s>,
        follower: &Self::Memo<'s>,
        row: usize,
    ) -> Option<Self::Columns<'s>> {
        Some((linked, Some(follower.follow_cached(linked, row)?)))
    }

    unsafe fn slice<'s>(_: Self::Columns<'s>, _: usize, _: usize) -> Self::Slice<'s> {}

    fn unslice<'s>((): Self::Slice<'s>) -> Self::Columns<'s> {
        unreachable!("it has no slices")
    }

    #[inline(always)]
    unsafe fn item<'s>((_, found): Self::Columns<'s>, _: usize) -> Self::Item<'s> {
        let (columns, row) = found.expect("the row has been followed");
        // SAFETY: the target's row exists and matches, and the caller has the access that the hop lists.
        unsafe { D::item(columns, row) }
    }

    #[inline(always)]
    fn addresses(_: Self::Columns<'_>, _: usize, _: &mut impl FnMut(*const u8, usize)) {}
}

/// The data that finds the same targets as a join that is a filter.
type AsData<R, D, F, const TRANSITIVE: bool> = Join<R, Entity, (D, F), TRANSITIVE>;

impl<R: Component, D: QueryFilter, F: QueryFilter, const TRANSITIVE: bool> QueryFilter
    for Join<R, D, F, TRANSITIVE>
{
    const BY_TICKS: bool = D::BY_TICKS || F::BY_TICKS;
    type Ids = (ComponentType, QueryIds<Entity, (D, F)>);
    type Rows<'s> = Linked<'s>;
    type Memo<'s> = Follower<'s, R, Entity, (D, F), TRANSITIVE>;

    #[inline(always)]
    fn ids() -> Self::Ids {
        <AsData<R, D, F, TRANSITIVE> as QueryData>::ids()
    }

    #[inline(always)]
    fn requirements((ty, _): Self::Ids, visit: &mut dyn FnMut(Requirement)) {
        visit(Requirement::With(ty.id()));
    }

    #[inline(always)]
    fn rows<'s>((ty, _): Self::Ids, table: &'s Table, since: Since<'s>) -> Option<Linked<'s>> {
        Linked::find::<R>(ty, table, since)
    }

    #[inline(always)]
    fn present(linked: Linked<'_>, word: usize) -> u64 {
        With::<R>::present(linked.column, word)
    }

    #[inline(always)]
    fn memo(ids: Self::Ids, scope: Scope<'_>) -> Self::Memo<'_> {
        <AsData<R, D, F, TRANSITIVE> as QueryData>::memo(ids, scope)
    }

    #[inline(always)]
    fn narrow<'s>(
        linked: Self::Rows<'s>,
        follower: &mut Self::Memo<'s>,
        word: usize,
        rows: &mut u64,
        rows_left: usize,
    ) -> usize {
        follower.narrow(linked, word, rows, rows_left)
    }

    #[inline(always)]
    fn follow<'s>(linked: Self::Rows<'s>, follower: &mut Self::Memo<'s>, row: usize) -> bool {
        follower.follow(linked, row).is_some()
    }

    #[inline(always)]
    fn follow_cached<'s>(linked: Self::Rows<'s>, follower: &Self::Memo<'s>, row: usize) -> bool {
        follower.follow_cached(linked, row).is_some()
    }
}
