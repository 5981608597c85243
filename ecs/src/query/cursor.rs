//! The query itself, and the one way from it to its rows.
//!
//! A [`Query`] owns the access that its terms list, for its lifetime. It is turned into a [`Cursor`],
//! which gives up that access table by table as [`Rows`], which give it up item by item. Each step
//! consumes what it hands on, so no row is handed out twice, and code outside this file can be safe.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use super::access::{
    assert_joins_see_no_writes, assert_no_aliasing, passes_over_disabled, tracked_writes,
};
use super::changes::Tick;
use super::data::{Extent, QueryData, ReadOnlyData, Source, has};
use super::filter::{QueryFilter, passes};
use super::prefetch::prefetch_column;
use super::simd::Simd;
use super::vectorise::{row_bytes, vectorised};
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::Archetype;
use crate::storage::{
    AllLinks, Candidates, CatchUp, PAGE, Requirement, Scan, Since, Storage, Table, prefetch,
};
use crate::util::bits::{Bits, WORD};

/// A parallel loop goes without AVX2 if each row has at least this many bytes. Such rows are not vectorised
/// anyway. The functions that heavy work calls write them 16 bytes at a time, and a 32-byte read would
/// stall on those writes.
const WIDE_ROW: usize = 64;

/// Where and when a query runs.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    pub(crate) storage: &'s Storage,
    pub(crate) links: Option<&'s AllLinks>,
    /// Change filters pass the rows that were stamped later than this tick.
    pub(crate) since: u64,
    /// Which other rows change filters pass.
    pub(crate) catch_up: CatchUp,
    /// The tick that writes are stamped with.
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
        Self { scope, data, filter, kind: PhantomData }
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

    /// The same access for a shorter time.
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Query<'_, D, F> {
        Query { scope: self.scope, data: self.data, filter: self.filter, kind: PhantomData }
    }

    #[inline(always)]
    pub(super) fn read_only(&self) -> Query<'_, D::ReadOnly, F> {
        Query { scope: self.scope, data: self.data, filter: self.filter, kind: PhantomData }
    }

    /// The same query with each row's handle beside its item.
    #[inline(always)]
    pub(super) fn with_entities(self) -> Query<'s, (Entity, D), F> {
        Query { scope: self.scope, data: ((), self.data), filter: self.filter, kind: PhantomData }
    }

    /// A copy of a query that only reads, whose change filters start from `since` instead.
    #[inline(always)]
    pub(super) fn looking(&self, since: Since<'s>) -> Self
    where
        D: ReadOnlyData,
    {
        let scope = Scope { since: since.tick, catch_up: since.catch_up, ..self.scope };
        Query { scope, data: self.data, filter: self.filter, kind: PhantomData }
    }

    #[inline(always)]
    pub(super) fn memos(&self) -> Memos<'s, D, F> {
        (D::memo(self.data, self.scope), F::memo(self.filter, self.scope))
    }

    /// The indices of the entities that match, unless there are more than `most`, or finding them would mean
    /// following the joins of more than `most_followed` rows.
    pub(super) fn few_indices(&self, most: usize, most_followed: usize) -> Option<Vec<u32>> {
        let cursor = self.read_only().cursor();
        let is_too_dear = match (Rows::<D, F>::WHOLE, Rows::<D, F>::JOINS) {
            (true, _) => cursor.rows_ahead() > most,
            // A join that looks for changes is quick unless it finds many.
            (_, true) => !(D::WATCHES || F::WATCHES) && cursor.rows_ahead() > most_followed,
            _ => false,
        };
        if is_too_dear {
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

    /// Bits that the signature of every table with matching rows has. Sparse components are in none.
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
        let (Scope { storage, now, .. }, since) = (self.scope, self.scope.look());
        let since = if passes_over_disabled::<D, F>() { since } else { since.with_disabled() };
        let source = Source { slots: storage.slots(), table, since, now };
        let found = (D::columns(self.data, source)?, F::rows(self.filter, table, since)?);
        (D::SEES_DISABLED || F::SEES_DISABLED || !table.archetype().disabled).then_some(found)
    }

    /// The columns of a table, if a row matches. The row is that of a living entity.
    #[inline(always)]
    fn columns_for(&self, table: &'s Table, row: usize) -> Option<D::Columns<'s>> {
        debug_assert!(row < table.len());
        match_row::<D, F>(self.columns(table)?, &mut self.memos(), row)
    }

    /// An entity's columns and row, if it matches.
    #[inline(always)]
    fn find(&self, entity: Entity) -> Option<(D::Columns<'s>, usize)> {
        let (table, row) = self.scope.storage.find_row(entity)?;
        Some((self.columns_for(table, row)?, row))
    }

    /// Whether an entity is among the query's results.
    #[inline(always)]
    pub fn contains(&self, entity: Entity) -> bool {
        self.find(entity).is_some()
    }

    /// An entity's item, or else the error that `refusal` makes of the living entity's table.
    #[inline(always)]
    pub(super) fn into_item(
        self,
        entity: Entity,
        refusal: impl FnOnce(&Table) -> Error,
    ) -> Result<D::Item<'s>, Error> {
        let (table, row) = self.scope.storage.row_of(entity)?;
        match self.columns_for(table, row) {
            // SAFETY: the row matches, and the query ends here.
            Some(columns) => Ok(unsafe { take::<D>(columns, row) }),
            None => Err(refusal(table)),
        }
    }

    /// The items of several entities, or the position of the first that is repeated or does not match.
    pub(super) fn into_items<const N: usize>(
        self,
        entities: [Entity; N],
    ) -> Result<[D::Item<'s>; N], usize> {
        let rows = entities.map(|entity| self.find(entity));
        if let Some(bad) =
            (0..N).find(|&i| rows[i].is_none() || entities[..i].contains(&entities[i]))
        {
            return Err(bad);
        }
        // SAFETY: different living entities have different rows, and the query ends here.
        Ok(rows
            .map(|row| row.expect("checked above"))
            .map(|(columns, row)| unsafe { take::<D>(columns, row) }))
    }

    /// Prefetches an entity's values.
    #[inline(always)]
    pub(super) fn prefetch(&self, entity: Entity) {
        if let Some((columns, row)) = self.find(entity) {
            D::addresses(columns, row, &mut |value, _| prefetch(value));
        }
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
    /// Asks the index for the next tables that may match. It is out of line and takes its arguments by
    /// value, so that loops over small spaces keep their state in registers.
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
        let Query { scope, data, filter, kind } = self.query;
        Self { query: Query { scope, data, filter, kind }, scan: self.scan.clone() }
    }

    /// The number of rows in the tables ahead, whether or not they pass the filter.
    #[inline]
    pub(super) fn rows_ahead(&self) -> usize {
        // SAFETY: it only reads lengths.
        unsafe { self.duplicate() }.map(|rows| rows.len()).sum()
    }

    /// All the rows ahead, as one piece that can be split. If they are sure to be no more than `uncut`,
    /// they are not counted, and the piece's length may be too large.
    #[inline]
    pub(super) fn into_piece(self, uncut: usize) -> Piece<'s, D, F> {
        let most = self.query.scope.storage.len();
        Piece { rows: 0..if most <= uncut { most } else { self.rows_ahead() }, cursor: self }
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

/// A cursor and what is left of its current table, for an iterator.
pub(super) struct Items<'s, D: QueryData, F: QueryFilter> {
    cursor: Cursor<'s, D, F>,
    current: Option<Rows<'s, D, F>>,
    /// The remaining rows of `current`, or an empty range. Keeping the range outside the `Option` saves each iteration
    /// a test of the `Option`, and leaves the loop with a single counter.
    left: Range<usize>,
}

impl<'s, D: QueryData, F: QueryFilter> Items<'s, D, F> {
    #[inline(always)]
    pub(super) fn new(cursor: Cursor<'s, D, F>) -> Self {
        Self { cursor, current: None, left: 0..0 }
    }

    /// How many rows are left, whether or not they match.
    pub(super) fn most(&self) -> usize {
        self.left.len() + self.cursor.rows_ahead()
    }

    #[inline(always)]
    pub(super) fn next_item(&mut self) -> Option<D::Item<'s>> {
        loop {
            while self.left.start == self.left.end {
                // Marking this path as cold makes the optimiser give the registers to the caller's loop rather than to
                // the search for the next table.
                std::hint::cold_path();
                let rows = self.current.insert(self.cursor.next()?);
                if Rows::<D, F>::WHOLE {
                    D::raise(rows.columns, Extent::Any);
                }
                self.left = if rows.may_pass() { rows.rows.clone() } else { 0..0 };
            }
            // SAFETY: rows are left only while there is a current table.
            let rows = unsafe { self.current.as_mut().unwrap_unchecked() };
            if Rows::<D, F>::WHOLE {
                let row = self.left.start;
                self.left.start += 1;
                // SAFETY: the row exists and matches, and has been passed over.
                unsafe {
                    D::stamp(rows.columns, row, 1);
                    return Some(D::item(rows.columns, row));
                }
            }
            let item = rows.next_item();
            self.left = if item.is_some() { rows.rows.clone() } else { 0..0 };
            if item.is_some() {
                return item;
            }
        }
    }

    /// What is left of the current table, or else the next one.
    #[inline(always)]
    pub(super) fn next_rows(&mut self) -> Option<Rows<'s, D, F>> {
        let rows = std::mem::take(&mut self.left);
        self.current
            .take()
            .map(|current| Rows { rows, ..current })
            .filter(|rest| rest.len() > 0)
            .or_else(|| self.cursor.next())
    }
}

/// A range of a query's rows, for one thread to process. Rows are numbered consecutively across all the query's tables.
///
/// Which tables a cursor gives does not depend on values or ticks, so the numbering stays fixed while other pieces are
/// written.
pub(super) struct Piece<'s, D: QueryData, F: QueryFilter> {
    cursor: Cursor<'s, D, F>,
    /// Counted from the first row of the cursor's next table.
    rows: Range<usize>,
}

impl<'s, D: QueryData, F: QueryFilter> Piece<'s, D, F> {
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The first `count` rows, and the others.
    pub(super) fn split(self, count: usize) -> (Self, Self) {
        let middle = (self.rows.start + count).min(self.rows.end);
        // SAFETY: the ranges of the two pieces do not overlap, and `ahead` only reads lengths.
        let (mut cursor, mut ahead) = unsafe { (self.cursor.duplicate(), self.cursor.duplicate()) };
        let mut rows = middle..self.rows.end;
        while let Some(len) = ahead.next().map(|table| table.len()).filter(|&len| len <= rows.start)
        {
            rows = rows.start - len..rows.end - len;
            cursor.scan = ahead.scan.clone();
        }
        (Self { rows: self.rows.start..middle, ..self }, Self { cursor, rows })
    }

    #[inline(always)]
    pub(super) fn for_each(self, f: &mut impl FnMut(D::Item<'s>)) {
        let Self { mut cursor, mut rows } = self;
        while let Some(table) = (rows.end > 0).then(|| cursor.next()).flatten() {
            let len = table.len();
            let simd =
                if row_bytes::<D>(table.columns) < WIDE_ROW { Simd::Best } else { Simd::Baseline };
            Rows { rows: rows.start.min(len)..rows.end.min(len), ..table }.for_each(simd, f);
            rows = rows.start.saturating_sub(len)..rows.end.saturating_sub(len);
        }
    }
}

/// A query's access to consecutive rows of one table. Sparse components, ticks and joins may rule some out.
pub(crate) struct Rows<'s, D: QueryData, F: QueryFilter> {
    columns: D::Columns<'s>,
    filter: F::Rows<'s>,
    /// These rows exist, and nothing else will hand them out.
    rows: Range<usize>,
    table: &'s Table,
    ids: (D::Ids, F::Ids),
    memos: Memos<'s, D, F>,
}

impl<'s, D: QueryData, F: QueryFilter> Rows<'s, D, F> {
    const SPARSE: bool = D::SPARSE || F::SPARSE;
    const JOINS: bool = D::JOINS || F::JOINS;
    /// Whether every row matches.
    pub(crate) const WHOLE: bool = !Self::SPARSE && !F::BY_TICKS;

    pub(crate) fn table(&self) -> &'s Table {
        self.table
    }

    /// How many rows there are, whether or not they match.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// False if it is certain that no row matches.
    #[inline(always)]
    pub(super) fn may_pass(&self) -> bool {
        F::may_pass(self.filter)
    }

    /// A bit mask of the rows that have the right sparse components, within one *word*: the 64 rows from `64 × word`
    /// on.
    #[inline(always)]
    fn present(&self, word: usize) -> Bits {
        let below = |row: usize| Bits::below(row.saturating_sub(word * WORD)).0;
        let within = below(self.rows.end) & !below(self.rows.start);
        Bits(within & D::present(self.columns, word) & F::present(self.filter, word))
    }

    /// The first word from `word` on in which rows may match, with those rows.
    #[inline(always)]
    fn next_word(&self, mut word: usize) -> Option<(usize, Bits)> {
        while word * WORD < self.rows.end {
            if F::BY_TICKS && word.is_multiple_of(PAGE / WORD) {
                word = F::first_candidate(self.filter, word * WORD..self.rows.end)? / WORD;
            }
            let present = self.present(word);
            if present.0 != 0 {
                return Some((word, present));
            }
            word += 1;
            if word.is_multiple_of(PAGE / WORD) {
                word = Self::skip_vacant_words(self.table, self.ids, word)?;
            }
        }
        None
    }

    /// Skips words in which no row has one of the sparse components that the query needs.
    #[inline(never)]
    fn skip_vacant_words(
        table: &Table,
        (data, filter): (D::Ids, F::Ids),
        word: usize,
    ) -> Option<usize> {
        let mut next = Some(word);
        let skip = &mut |requirement| {
            if let Requirement::With(id) = requirement
                && let Some(column) = table.sparse_column(id)
            {
                next = next.and_then(|word| column.next_occupied(word));
            }
        };
        D::requirements(data, skip);
        F::requirements(filter, skip);
        next
    }

    /// Like [`Self::next_word`], but it also leaves out the rows that the joins know they will not match.
    #[inline(always)]
    fn next_joined_word(&mut self, mut word: usize) -> Option<(usize, Bits)> {
        loop {
            let (found, Bits(mut rows)) = self.next_word(word)?;
            let left = self.rows.end - found * WORD;
            word = F::narrow(self.filter, &mut self.memos.1, found, &mut rows, left);
            word = word.max(D::narrow(self.columns, &mut self.memos.0, found, &mut rows, left));
            if rows != 0 {
                return Some((found, Bits(rows)));
            }
        }
    }

    /// Returns the next row that matches, with the columns to make its item from, and moves past it.
    #[inline(always)]
    fn next_match(&mut self) -> Option<(D::Columns<'s>, usize)> {
        if !Self::JOINS {
            return self.next_row().map(|row| (self.columns, row));
        }
        while let Some((word, present)) = self.next_joined_word(self.rows.start / WORD) {
            for row in present.map(|bit| word * WORD + bit) {
                self.rows.start = row + 1;
                if F::is_recent(self.filter, row)
                    && let Some(columns) =
                        follow::<D, F>(self.columns, self.filter, &mut self.memos, row)
                {
                    return Some((columns, row));
                }
            }
            self.rows.start = self.rows.end.min((word + 1) * WORD);
        }
        self.rows.start = self.rows.end;
        None
    }

    /// Returns the next row that matches in a query without joins, and moves past it.
    #[inline(always)]
    fn next_row(&mut self) -> Option<usize> {
        loop {
            if Self::SPARSE {
                let first = self.next_word(self.rows.start / WORD);
                let first =
                    first.and_then(|(word, mut present)| Some(word * WORD + present.next()?));
                self.rows.start = first.unwrap_or(self.rows.end);
            } else if F::BY_TICKS && self.rows.start.is_multiple_of(PAGE) {
                let first = F::first_candidate(self.filter, self.rows.clone());
                self.rows.start = first.unwrap_or(self.rows.end);
            }
            let row = self.rows.next()?;
            if F::is_recent(self.filter, row) {
                return Some(row);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn next_item(&mut self) -> Option<D::Item<'s>> {
        // SAFETY: the row matches, and has been passed over.
        self.next_match().map(|(columns, row)| unsafe { take::<D>(columns, row) })
    }

    /// Returns the next run of consecutive rows that all match, and moves past it.
    #[inline(always)]
    fn next_run(&mut self) -> Option<Range<usize>> {
        let (_, start) = self.next_match()?;
        if Self::JOINS {
            return Some(start..start + 1);
        }
        let fails = |&row: &usize| !(has::<D>(self.columns, row) && passes::<F>(self.filter, row));
        let end = if Self::WHOLE { None } else { self.rows.clone().find(fails) };
        self.rows.start = end.unwrap_or(self.rows.end);
        Some(start..self.rows.start)
    }

    /// How many rows match.
    #[inline]
    pub(super) fn count(mut self) -> usize {
        match (Self::SPARSE, F::BY_TICKS) {
            (false, false) => self.len(),
            (true, false) if !Self::JOINS => {
                let next = |word| self.next_word(word);
                let words = std::iter::successors(next(self.rows.start / WORD), |&(word, _)| {
                    next(word + 1)
                });
                words.map(|(_, present)| present.0.count_ones() as usize).sum()
            }
            _ if self.may_pass() => std::iter::from_fn(|| self.next_match()).count(),
            _ => 0,
        }
    }

    /// Records a write to some rows. If every row matches, it records a write to the whole table. That is right because
    /// each loop that calls this visits every row, counting the other pieces of a parallel loop.
    ///
    /// # Safety
    /// As for [`QueryData::stamp`].
    #[inline(always)]
    unsafe fn record(&self, run: &Range<usize>) {
        if Self::WHOLE {
            D::raise(self.columns, Extent::All);
        } else {
            D::raise(self.columns, Extent::Rows(run.start, run.len()));
            // SAFETY: the caller's contract.
            unsafe { D::stamp(self.columns, run.start, run.len()) };
        }
    }

    /// Calls `f` with the slice of each stretch of rows that match.
    #[inline(always)]
    pub(super) fn for_each_slice(mut self, simd: Simd, f: &mut impl FnMut(D::Slice<'s>)) {
        assert!(!D::SPARSE);
        while let Some(run) = self.may_pass().then(|| self.next_run()).flatten() {
            // SAFETY: the rows match and have been passed over, and nothing is sparse.
            let slice = unsafe {
                self.record(&run);
                D::slice(self.columns, run.start, run.len())
            };
            D::dispatch(
                slice,
                simd,
                f,
                #[inline(always)]
                |slice, f| f(slice),
            );
        }
    }

    /// Calls `f` with the item of each of a word's `present` rows that matches. It is out of line, so that the loop has
    /// the registers to itself.
    ///
    /// # Safety
    /// The columns and the memos are those of a `Rows`, which hands these rows out in no other way.
    #[inline(never)]
    unsafe fn for_each_joined(
        columns: D::Columns<'s>,
        filter: F::Rows<'s>,
        memos: &mut Memos<'s, D, F>,
        word: usize,
        mut present: Bits,
        f: &mut impl FnMut(D::Item<'s>),
    ) {
        let first = word * WORD;
        while let Some(row) = present.next().map(|bit| first + bit) {
            if !F::is_recent(filter, row) {
                continue;
            }
            let Some(followed) = follow::<D, F>(columns, filter, memos, row) else { continue };
            // All the rows of a word are in one page, so this also records the writes of `for_each_cached`.
            D::raise(columns, Extent::Rows(row, 1));
            // SAFETY: the row matches. By the caller's contract each row comes once, since those that
            // `for_each_cached` hands out are cleared from `present`.
            unsafe {
                D::stamp(followed, row, 1);
                f(D::item(followed, row));
                let is_cached = |bit| {
                    F::follow_cached(filter, &memos.1, first + bit)
                        && D::follow_cached(columns, &memos.0, first + bit).is_some()
                };
                if F::BY_TICKS || !{ present }.next().is_some_and(is_cached) {
                    continue;
                }
                let undecided = if present.0 == u64::MAX << (row + 1 - first) {
                    Self::for_each_cached(&columns, &filter, memos, row + 1..first + WORD, f)
                } else {
                    let rows = present.map(move |bit| first + bit);
                    Self::for_each_cached(&columns, &filter, memos, rows, f)
                };
                let Some(undecided) = undecided else { return };
                present.0 &= u64::MAX << (undecided - first);
            }
        }
    }

    /// Calls `f` with the items of some rows, for as long as the joins' caches show that they match, and returns the
    /// first row for which they do not. Most rows of a join come this way. The loop has no calls of its own, so it
    /// keeps its state in registers.
    ///
    /// # Safety
    /// As for [`Self::for_each_joined`]. The rows are present, the filter reads no ticks, and the write to their page
    /// has been recorded.
    #[inline(never)]
    unsafe fn for_each_cached(
        columns: &D::Columns<'s>,
        filter: &F::Rows<'s>,
        memos: &Memos<'s, D, F>,
        rows: impl Iterator<Item = usize>,
        f: &mut impl FnMut(D::Item<'s>),
    ) -> Option<usize> {
        for row in rows {
            if !F::follow_cached(*filter, &memos.1, row) {
                return Some(row);
            }
            let Some(followed) = D::follow_cached(*columns, &memos.0, row) else {
                return Some(row);
            };
            // SAFETY: the row matches, and by the caller's contract it comes once.
            unsafe {
                D::stamp(followed, row, 1);
                f(D::item(followed, row));
            }
        }
        None
    }

    /// Calls `f` with the item of each row that matches.
    #[inline(always)]
    pub(super) fn for_each(mut self, simd: Simd, f: &mut impl FnMut(D::Item<'s>)) {
        if !self.may_pass() {
            return;
        }
        // SAFETY: each row that is handed out matches, and comes once. A row's ticks are read only
        // before it is handed out. Slices are made only where `D` has no sparse part.
        unsafe {
            if Self::WHOLE {
                self.record(&self.rows);
                vectorised::<D>(self.columns, self.rows, simd, f);
            } else if Self::JOINS {
                let mut next = self.rows.start / WORD;
                while let Some((word, present)) = self.next_joined_word(next) {
                    next = word + 1;
                    Self::for_each_joined(
                        self.columns,
                        self.filter,
                        &mut self.memos,
                        word,
                        present,
                        f,
                    );
                }
            } else if !Self::SPARSE {
                while let Some(run) = self.next_run() {
                    self.record(&run);
                    vectorised::<D>(self.columns, run, simd, f);
                }
            } else {
                let mut next = self.rows.start / WORD;
                while let Some((word, present)) = self.next_word(next) {
                    let first = word * WORD;
                    next = word + 1;
                    if present.0 == u64::MAX && !D::SPARSE && !F::BY_TICKS {
                        self.record(&(first..first + WORD));
                        vectorised::<D>(self.columns, first..first + WORD, simd, f);
                        continue;
                    }
                    for bit in present {
                        if F::is_recent(self.filter, first + bit) {
                            f(take::<D>(self.columns, first + bit));
                        }
                    }
                }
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
    let query = Query::<D, F> { scope, data: D::ids(), filter: F::ids(), kind: PhantomData };
    for table in query.cursor().take(TABLES) {
        D::addresses(table.columns, 0, &mut |first, size| {
            prefetch_column(first, size * table.len())
        });
    }
}
