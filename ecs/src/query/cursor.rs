//! The query itself, and the one way from it to its rows.
//!
//! A [`Query`] owns the right to read and write the components that it names, for its lifetime. It is turned into a
//! [`Cursor`], which gives up that access table by table as [`Rows`], which give it up item by item. Each step consumes
//! what it hands on, so no row is handed out twice, and code outside this module can be safe.
//!
//! `rows` goes through one table. `items` drives an iterator, `piece` divides the rows among threads, and `by_handle`
//! fetches the row of one entity.
#![allow(unsafe_code)]

mod by_handle;
mod items;
mod piece;
mod rows;

use std::marker::PhantomData;

pub(super) use self::items::Items;
pub(super) use self::piece::Piece;
pub(crate) use self::rows::Rows;
use super::access::{
    assert_joins_see_no_writes, assert_no_aliasing, passes_over_disabled, tracked_writes,
};
use super::changes::Tick;
use super::data::{Extent, QueryData, ReadOnlyData, Source, has};
use super::filter::{QueryFilter, passes};
use crate::entity::Entity;
use crate::schema::Archetype;
use crate::storage::{
    AllLinks, Candidates, CatchUp, Finder, Listing, Requirement, Scan, Since, Storage, Table,
    prefetch_column,
};

/// Where and when a query runs.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    pub(crate) storage: &'s Storage,
    pub(crate) links: Option<&'s AllLinks>,
    /// Change filters pass the rows that were written later than this tick.
    pub(crate) since: u64,
    /// Which rows change filters pass besides those: for example rows that were restored, or were disabled at that
    /// tick.
    pub(crate) catch_up: CatchUp,
    /// The tick that a write stores as the row's changed tick.
    pub(crate) now: u64,
    /// Whether other threads may be idle, so that splitting the work can pay.
    pub(crate) split: bool,
}

impl<'s> Scope<'s> {
    #[inline(always)]
    fn outside_systems(storage: &'s Storage, links: Option<&'s AllLinks>) -> Self {
        Self { storage, links, since: 0, catch_up: CatchUp::None, now: storage.tick(), split: true }
    }

    #[inline(always)]
    pub(super) fn look(self) -> Since<'s> {
        Since { storage: self.storage, tick: self.since, catch_up: self.catch_up }
    }
}

/// What a query's data and its filter know of a table that has the columns which they need.
pub(super) type Matched<'s, D, F> = (<D as QueryData>::Columns<'s>, <F as QueryFilter>::Rows<'s>);

/// The state that the joins in a query's data and in its filter keep from row to row.
pub(super) type Memos<'s, D, F> = (<D as QueryData>::Memo<'s>, <F as QueryFilter>::Memo<'s>);

/// The entities of a space that have the data `D` and pass the filter `F`.
///
/// Take one as a system's parameter, or get one from [`Space::query`](crate::Space::query). Rows
/// come table by table, in an order that follows from what was done to the space and nothing else.
/// [`for_each`](Self::for_each) is the fastest way through them.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Health(f32);
/// #[derive(Component)]
/// struct Armour(f32);
/// #[derive(Component)]
/// struct Ghost;
///
/// fn burn(mut victims: Query<(&mut Health, Option<&Armour>), Without<Ghost>>) {
///     victims.for_each(|(health, armour)| health.0 -= 5.0 - armour.map_or(0.0, |a| a.0));
/// }
/// # let mut space = Space::new("pit");
/// # let knight = space.spawn((Health(10.0), Armour(3.0)));
/// # Schedule::new().with(burn).run([&mut space], 0.0)?;
/// # assert_eq!(space.get::<Health>(knight)?.0, 8.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Query<'s, D: QueryData, F: QueryFilter = ()> {
    scope: Scope<'s>,
    data: D::Ids,
    filter: F::Ids,
    finder: Option<Finder<'s>>,
    kind: PhantomData<fn() -> (D, F)>,
}

/// What a query looks up once, whichever space it runs in.
pub struct QueryIds<D: QueryData, F: QueryFilter> {
    data: D::Ids,
    filter: F::Ids,
    /// The [bits](Archetype::bit) of the tracked components that it writes.
    writes: u64,
}

impl<D: QueryData, F: QueryFilter> QueryIds<D, F> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { data: D::ids(), filter: F::ids(), writes: tracked_writes::<D>() }
    }
}

impl<D: QueryData, F: QueryFilter> Copy for QueryIds<D, F> {}

impl<D: QueryData, F: QueryFilter> Clone for QueryIds<D, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'s, D: QueryData, F: QueryFilter> Query<'s, D, F> {
    /// # Safety
    /// For `'s`, nobody else writes what `D` and `F` read, or touches what `D` writes, in the rows
    /// that match. `D` does not fetch again what it writes.
    #[inline(always)]
    pub(crate) unsafe fn new(
        scope: Scope<'s>,
        QueryIds { data, filter, writes }: QueryIds<D, F>,
    ) -> Self {
        if writes != 0 {
            scope.storage.note_writes(writes);
        }
        Self { scope, data, filter, finder: Self::finder_for(scope.storage), kind: PhantomData }
    }

    /// Panics if `D` writes a component and fetches it again.
    #[inline(always)]
    pub(crate) fn exclusive(storage: &'s mut Storage, links: Option<&'s AllLinks>) -> Self {
        assert_no_aliasing::<D>();
        assert_joins_see_no_writes::<D, F>();
        // SAFETY: the storage is borrowed exclusively, and `D` was just checked.
        unsafe { Self::new(Scope::outside_systems(storage, links), QueryIds::new()) }
    }

    #[inline(always)]
    pub(crate) fn shared(storage: &'s Storage, links: Option<&'s AllLinks>) -> Self
    where
        D: ReadOnlyData,
    {
        // SAFETY: `D` writes nothing, and systems, which write, let no `&Storage` out to safe code.
        unsafe { Self::new(Scope::outside_systems(storage, links), QueryIds::new()) }
    }

    /// Makes [`Added`](crate::Added) and [`Changed`](crate::Changed) pass only what happened after
    /// `tick`. Outside a system they otherwise pass everything that has the component.
    #[must_use]
    pub fn since(mut self, tick: Tick) -> Self {
        let since = Since::mark(self.scope.storage, tick.tick, tick.clock);
        (self.scope.since, self.scope.catch_up) = (since.tick, since.catch_up);
        self
    }

    #[inline(always)]
    pub(super) fn scope(&self) -> Scope<'s> {
        self.scope
    }

    /// A second query in the same scope. The callers shorten its lifetime, consume the first, or only read.
    #[inline(always)]
    fn with_data<E: QueryData>(&self, data: E::Ids) -> Query<'s, E, F> {
        let Self { scope, filter, finder, .. } = *self;
        Query { scope, data, filter, finder, kind: PhantomData }
    }

    /// The same access for a shorter time.
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Query<'_, D, F> {
        self.with_data(self.data)
    }

    #[inline(always)]
    pub(super) fn read_only(&self) -> Query<'_, D::ReadOnly, F> {
        self.with_data(self.data)
    }

    /// The same query with each row's handle beside its item.
    #[inline(always)]
    pub(super) fn with_entities(self) -> Query<'s, (Entity, D), F> {
        self.with_data(((), self.data))
    }

    /// A copy of a query that only reads, whose change filters start from `since` instead.
    #[inline(always)]
    pub(super) fn looking(&self, since: Since<'s>) -> Self
    where
        D: ReadOnlyData,
    {
        let scope = Scope { since: since.tick, catch_up: since.catch_up, ..self.scope };
        Query { scope, ..self.with_data(self.data) }
    }

    #[inline(always)]
    pub(super) fn memos(&self) -> Memos<'s, D, F> {
        (D::memo(self.data, self.scope), F::memo(self.filter, self.scope))
    }

    /// The indices of the entities that match, unless there are more than `most`, or finding them would mean
    /// following the joins of more than `most_followed` rows.
    pub(super) fn few_indices(&self, most: usize, most_followed: usize) -> Option<Vec<u32>> {
        let cursor = self.read_only().cursor();
        let is_too_expensive = match (Rows::<D, F>::WHOLE, Rows::<D, F>::JOINS) {
            (true, _) => cursor.rows_ahead() > most,
            // A join that looks for changes is quick unless it finds many.
            (_, true) => !(D::WATCHES || F::WATCHES) && cursor.rows_ahead() > most_followed,
            _ => false,
        };
        if is_too_expensive {
            return None;
        }
        let mut found = Vec::new();
        for mut rows in cursor.filter(Rows::may_pass) {
            while let Some((_, row)) = rows.next_match() {
                if found.len() == most {
                    return None;
                }
                found.push(rows.table.indices()[row]);
            }
        }
        Some(found)
    }

    #[inline(always)]
    pub(crate) fn cursor(self) -> Cursor<'s, D, F> {
        Cursor { scan: self.scope.storage.scan(), query: self }
    }

    /// The bits that a table's *signature* must have for any of its rows to match. A signature is a 64-bit summary of
    /// the table's component types, and leaves out sparse ones.
    #[inline(always)]
    fn signature(&self) -> u64 {
        let (mut bits, mut count) = (0, 0);
        let mut add = |requirement| {
            if let Requirement::With(id) = requirement {
                (bits, count) = (bits | Archetype::bit(id), count + 1);
            }
        };
        if !D::SPARSE {
            D::requirements(self.data, &mut add);
        }
        if !F::SPARSE {
            F::requirements(self.filter, &mut add);
        }
        // With only one required column, looking it up is as quick as testing the signature.
        if count > 1 { bits } else { 0 }
    }

    /// The columns of a table that has those that the query needs.
    #[inline(always)]
    pub(super) fn columns(&self, table: &'s Table) -> Option<Matched<'s, D, F>> {
        let found = self.columns_of(table, None)?;
        (D::SEES_DISABLED || F::SEES_DISABLED || !table.archetype().disabled).then_some(found)
    }

    /// Like [`Self::columns`], but it leaves the check for disabled entities to the caller.
    #[inline(always)]
    fn columns_of(
        &self,
        table: &'s Table,
        listing: Option<Listing<'s>>,
    ) -> Option<Matched<'s, D, F>> {
        let (Scope { storage, now, .. }, since) = (self.scope, self.scope.look());
        let since = if passes_over_disabled::<D, F>() { since } else { since.with_disabled() };
        let source = Source { slots: storage.slots(), table, listing, since, now };
        Some((D::columns(self.data, source)?, F::rows(self.filter, table, since)?))
    }
}

/// The columns to make a row's item from, if it matches. The row exists.
#[inline(always)]
pub(super) fn match_row<'s, D: QueryData, F: QueryFilter>(
    (columns, filter): Matched<'s, D, F>,
    memos: &mut Memos<'s, D, F>,
    row: usize,
) -> Option<D::Columns<'s>> {
    if !(has::<D>(columns, row) && passes::<F>(filter, row)) {
        return None;
    }
    follow::<D, F>(columns, filter, memos, row)
}

/// The columns with a row's targets filled in, if the row has the targets that the query's joins ask for.
#[inline(always)]
fn follow<'s, D: QueryData, F: QueryFilter>(
    columns: D::Columns<'s>,
    filter: F::Rows<'s>,
    memos: &mut Memos<'s, D, F>,
    row: usize,
) -> Option<D::Columns<'s>> {
    if F::JOINS && !F::follow(filter, &mut memos.1, row) {
        return None;
    }
    if D::JOINS { D::follow(columns, &mut memos.0, row) } else { Some(columns) }
}

/// # Safety
/// As for [`QueryData::item`].
#[inline(always)]
unsafe fn take<'s, D: QueryData>(columns: D::Columns<'s>, row: usize) -> D::Item<'s> {
    // SAFETY: the caller's contract.
    unsafe {
        D::raise(columns, Extent::Rows(row, 1));
        D::stamp(columns, row, 1);
        D::item(columns, row)
    }
}

/// The tables that have rows and the columns that a query needs, in order.
pub(crate) struct Cursor<'s, D: QueryData, F: QueryFilter> {
    query: Query<'s, D, F>,
    scan: Scan<'s>,
}

impl<'s, D: QueryData, F: QueryFilter> Cursor<'s, D, F> {
    /// Asks the storage's index of tables by component type for the next tables that may match. It is out of line and
    /// takes its arguments by value, so that loops over small spaces keep their state in registers.
    #[inline(never)]
    fn ask_index(
        storage: &Storage,
        data: D::Ids,
        filter: F::Ids,
        start: usize,
    ) -> Option<Candidates> {
        storage.indexed_tables(start, &|visit| {
            D::requirements(data, visit);
            F::requirements(filter, visit);
        })
    }

    /// A second cursor at the same place.
    ///
    /// # Safety
    /// The two do not both hand out one row.
    #[inline(always)]
    unsafe fn duplicate(&self) -> Self {
        Self { query: Query { ..self.query }, scan: self.scan.clone() }
    }

    /// The number of rows in the tables ahead, whether or not they pass the filter.
    #[inline]
    pub(super) fn rows_ahead(&self) -> usize {
        // SAFETY: it only reads lengths.
        unsafe { self.duplicate() }.map(|rows| rows.len()).sum()
    }
}

impl<'s, D: QueryData, F: QueryFilter> Iterator for Cursor<'s, D, F> {
    type Item = Rows<'s, D, F>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Query { scope: Scope { storage, .. }, data, filter, .. } = self.query;
        let needed = self.query.signature();
        loop {
            let ask_index = move |start| Self::ask_index(storage, data, filter, start);
            let table = self.scan.next(storage, needed, ask_index)?;
            if let Some((columns, filter)) = self.query.columns(table) {
                return Some(Rows {
                    columns,
                    filter,
                    rows: 0..table.len(),
                    table,
                    ids: (data, self.query.filter),
                    memos: self.query.memos(),
                });
            }
        }
    }
}

/// Prefetches the columns that a query will go through.
pub(crate) fn prefetch_columns<D: QueryData, F: QueryFilter>(storage: &Storage) {
    /// How many tables to prefetch. Any more would be evicted from the cache before they were used.
    const TABLES: usize = 16;
    // A change filter skips most rows of the tables that it matches, so a prefetch would be wasted.
    if F::BY_TICKS {
        return;
    }
    // It only computes addresses, and so needs no access.
    let scope = Scope::outside_systems(storage, None);
    let query =
        Query::<D, F> { scope, data: D::ids(), filter: F::ids(), finder: None, kind: PhantomData };
    for table in query.cursor().take(TABLES) {
        D::addresses(table.columns, 0, &mut |first, size| {
            prefetch_column(first, size * table.len())
        });
    }
}
