//! A query whose types are chosen at run time.
//!
//! The query holds no borrow of the space while the caller's function runs, and hands out only raw pointers. So this
//! file needs no unsafe code, whatever that function does to the space.
//!
//! A *term* is one type with its `Usage`. A *tick* is a value of the counter with which a space dates changes. A change
//! filter (`Added` or `Changed`) matches the rows whose tick is later than that of the query's last run. A space's
//! *structure* is which entities exist and which components they have.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use crate::schedule::{IntoSystem, System};
use crate::storage::{
    CatchUp, Location, Recent, Requirement, Since, Storage, Table, Ticks, prefetch_column,
};
use crate::util::bits::{Bits, WORD};
use crate::util::label::Label;
use crate::{ComponentType, Error, Space};

/// What a [`DynamicQuery`] does with one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Usage {
    /// As `&T`.
    Read,
    /// As `&mut T`.
    Write,
    /// As `Option<&T>`.
    ReadIfPresent,
    /// As `Option<&mut T>`.
    WriteIfPresent,
    /// As [`With`](crate::With).
    With,
    /// As [`Without`](crate::Without).
    Without,
    /// As [`Added`](crate::Added).
    Added,
    /// As [`Changed`](crate::Changed).
    Changed,
    /// As [`Mut<T>`](crate::Mut): a row of a tracked type counts as changed only once it is passed to
    /// [`get_mut`](super::get_mut).
    WriteUnmarked,
}

impl Usage {
    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::WriteUnmarked | Self::WriteIfPresent)
    }

    /// Whether every row that the query visits is marked as changed, even if the caller does not write it.
    fn marks(self, ty: ComponentType) -> bool {
        self.writes() && !(self == Self::WriteUnmarked && ty.descriptor().tracked)
    }

    fn fetches(self) -> bool {
        self.writes() || matches!(self, Self::Read | Self::ReadIfPresent)
    }

    fn requires(self) -> bool {
        !matches!(self, Self::ReadIfPresent | Self::WriteIfPresent | Self::Without)
    }

    /// The tick that this filter compares: the one at which the value was added, or the one at which it was changed.
    fn ticks(self) -> Option<usize> {
        match self {
            Self::Added => Some(Ticks::ADDED),
            Self::Changed => Some(Ticks::CHANGED),
            _ => None,
        }
    }
}

/// Consecutive rows of one table that all match a [`DynamicQuery`].
#[derive(Clone, Debug)]
pub struct Chunk<'a> {
    table: usize,
    rows: Range<usize>,
    columns: &'a [*mut u8],
}

impl<'a> Chunk<'a> {
    /// The position of its table among the [space's](Space::tables).
    #[inline]
    pub fn table(&self) -> usize {
        self.table
    }

    /// The chunk's rows in that table. There is at least one.
    #[inline]
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// For each term, a pointer to an array with a value for each of the chunk's rows. It is null for a filter and for
    /// a component that is not present. It is valid until the space's structure changes.
    #[inline]
    pub fn columns(&self) -> &'a [*mut u8] {
        self.columns
    }
}

/// The arrays from which a loop in another language can build the [raw handle](super::handle_to_raw) of a row, with no
/// function call and only where it needs one. The pointers are valid until the space's structure changes.
#[derive(Clone, Copy, Debug)]
pub struct RawHandles {
    /// Each row's entity index. A handle's first word is the index times 65,536, plus the generation.
    pub indices: *const u32,
    /// A pointer to the generation of entity index 0.
    pub generations: *const u16,
    /// How many bytes lie between the generations of one index and the next.
    pub stride: usize,
    /// The second word of every handle.
    pub space: u64,
}

impl Chunk<'_> {
    /// The parts of the handles of this chunk's entities. `space` is the space that the chunk came from.
    #[inline]
    pub fn raw_handles(&self, space: &Space) -> RawHandles {
        let indices = space.storage.tables()[self.table].indices();
        let (generations, stride, space) = space.storage.slots().raw_parts();
        RawHandles {
            indices: indices.as_ptr().wrapping_add(self.rows.start),
            generations,
            stride,
            space,
        }
    }
}

/// A query that visits the matching entities in chunks, with a pointer to each column.
#[derive(Clone, Debug)]
pub struct DynamicQuery {
    terms: Arc<[(ComponentType, Usage)]>,
    /// The id of each type that a table's archetype must have (`true`) or lack (`false`).
    archetype: Arc<[(usize, bool)]>,
    /// For each term that has a column: the term's position, its type's id, and the size of a value.
    fetched: Arc<[(usize, usize, usize)]>,
    /// Whether every fetched type is neither sparse nor tracked, so that no change ticks need to be written.
    is_plain: bool,
    writes: bool,
    /// The name under which a space stores the tick of this query's last run. `None` if there is no change filter.
    reader: Option<Label>,
    /// The position at which `reader` was last found in a space's list of readers, to save a search. The address of
    /// this allocation also identifies the query to `claim_name`.
    cursor_hint: Arc<AtomicUsize>,
    /// The types in the query's change filters. The space needs them to show the query, once an entity is enabled
    /// again, the changes that it missed. So it is empty if the query also visits disabled entities.
    watched: Arc<[ComponentType]>,
    /// Whether some rows of a table may match and others not.
    by_row: bool,
    sees_disabled: bool,
}

impl DynamicQuery {
    /// How many terms a query can have.
    pub const MAX_TERMS: usize = 32;

    /// Makes a query of up to 32 terms. Its change filters match what has happened in a space since a query with this
    /// `name` last ran there.
    pub fn new(name: &str, terms: &[(ComponentType, Usage)]) -> Result<Self, Error> {
        if terms.len() > Self::MAX_TERMS {
            return Err(Error::other(format!("a query has at most {} terms", Self::MAX_TERMS)));
        }
        for &(ty, usage) in terms {
            let fetched = terms.iter().filter(|other| other.0 == ty && other.1.fetches());
            let cause = if usage.writes() && fetched.count() > 1 {
                "writes it and fetches it again"
            } else if usage.writes() && (ty.descriptor().managed || ty.has_index()) {
                "writes it, and it cannot be changed in place"
            } else if usage.ticks().is_some() && !ty.descriptor().tracked {
                "filters by its changes, and it is not tracked"
            } else {
                continue;
            };
            return Err(Error::other(format!("{ty:?}: the query {name:?} {cause}")));
        }
        let by_ticks = terms.iter().any(|(_, usage)| usage.ticks().is_some());
        let dense = terms.iter().filter(|(ty, usage)| {
            !ty.is_sparse() && (usage.requires() || *usage == Usage::Without)
        });
        let fetched = terms.iter().enumerate().filter(|(_, (_, usage))| usage.fetches());
        let sees_disabled =
            terms.iter().any(|(ty, usage)| ty.descriptor().disables && *usage != Usage::Without);
        let watched = terms.iter().filter(|(_, usage)| usage.ticks().is_some() && !sees_disabled);
        Ok(Self {
            watched: watched.map(|&(ty, _)| ty).collect(),
            archetype: dense.map(|(ty, usage)| (ty.id(), usage.requires())).collect(),
            is_plain: fetched
                .clone()
                .all(|(_, (ty, _))| !ty.is_sparse() && !ty.descriptor().tracked),
            fetched: fetched
                .map(|(term, (ty, _))| (term, ty.id(), ty.descriptor().layout.size()))
                .collect(),
            writes: terms.iter().any(|(_, usage)| usage.writes()),
            terms: terms.into(),
            reader: by_ticks.then(|| Label::new(name)),
            cursor_hint: Arc::default(),
            by_row: by_ticks || terms.iter().any(|(ty, _)| ty.is_sparse()),
            sees_disabled,
        })
    }

    /// A type that one of two queries writes and the other fetches, unless no entity can match both.
    pub fn conflict_with(&self, other: &Self) -> Option<ComponentType> {
        let pairs = self.terms.iter().flat_map(|a| other.terms.iter().map(move |b| (a, b)));
        let mut pairs = pairs.filter(|(a, b)| a.0 == b.0).map(|(a, b)| (a.0, a.1, b.1));
        let excludes = |a: Usage, b: Usage| a.requires() && b == Usage::Without;
        if pairs.clone().any(|(_, a, b)| excludes(a, b) || excludes(b, a)) {
            return None;
        }
        pairs
            .find(|(_, a, b)| a.fetches() && b.fetches() && (a.writes() || b.writes()))
            .map(|(ty, ..)| ty)
    }

    /// Whether the query leaves a space unchanged: it writes no column, and has no change filter whose tick must be
    /// stored.
    #[inline]
    pub fn only_reads(&self) -> bool {
        !self.writes && self.reader.is_none()
    }

    /// Reserves the query's name in a space. Two queries with one name would share a tick, and each would miss the
    /// changes that the other has seen. So this fails if another query has claimed the name, and either still exists or
    /// had change filters on other types.
    #[inline]
    pub fn claim_name(&self, space: &mut Space) -> Result<(), Error> {
        let Some(reader) = &self.reader else { return Ok(()) };
        let claims = &mut space.extras().outsiders.get_or_insert_default().claims;
        let place = reader.find_in(claims, |(label, ..)| label);
        if place.is_ok_and(|position| ptr::eq(claims[position].1.as_ptr(), &*self.cursor_hint)) {
            return Ok(());
        }
        // The sum is a hash of the set of watched types, whatever their order.
        let watched = self.terms.iter().filter(|(_, usage)| usage.ticks().is_some());
        let watched = BTreeSet::from_iter(watched.map(|(ty, _)| ty.name()));
        let filters = watched
            .into_iter()
            .map(|name| Label::new(name).mixed_into(0))
            .fold(0, u64::wrapping_add);
        let claim = (reader.clone(), Arc::downgrade(&self.cursor_hint), filters);
        match place {
            Err(gap) => claims.insert(gap, claim),
            Ok(position)
                if claims[position].1.strong_count() == 0 && claims[position].2 == filters =>
            {
                claims[position] = claim;
            }
            Ok(_) => {
                return Err(Error::other(format!(
                    "another query or system called {:?} looks for changes in this space, and each would miss what \
                     the other has seen: give them different names, or call `forget_reader`",
                    reader.text
                )));
            }
        }
        Ok(())
    }

    /// The first chunk at or after this row of this table, for a query that [only reads](Self::only_reads). It needs
    /// only a shared borrow of the space, and only during the call. `columns` needs room for one pointer for each term.
    #[inline]
    pub fn chunk_from<'a>(
        &self,
        space: &Space,
        table: usize,
        row: usize,
        columns: &'a mut [*mut u8],
    ) -> Option<Chunk<'a>> {
        assert!(self.only_reads());
        let (storage, mut next) = (&space.storage, table);
        loop {
            let number = self.next_table(storage, next)?;
            next = number + 1;
            let first = if number == table { row } else { 0 };
            let Some(rows) = self.rows_from(storage, number, first) else { continue };
            for &(term, ..) in &*self.fetched {
                let value = storage
                    .get_any(Location { table: number, row: rows.start }, self.terms[term].0);
                columns[term] = value.map(|value| value.as_ptr().cast_mut()).unwrap_or_default();
            }
            return Some(Chunk { table: number, rows, columns: &columns[..self.terms.len()] });
        }
    }

    /// The rows of a table's first chunk at or after row `first`, for a query without a change filter.
    #[inline]
    fn rows_from(&self, storage: &Storage, table: usize, first: usize) -> Option<Range<usize>> {
        let table = &storage.tables()[table];
        if !self.by_row {
            return (first < table.len()).then_some(first..table.len());
        }
        (first / WORD..table.len().div_ceil(WORD)).find_map(|word| {
            let (rows, cuts) =
                self.matches_in(table, word, Since { storage, tick: 0, catch_up: CatchUp::None });
            let left = rows & !Bits::below(first.saturating_sub(word * WORD)).0;
            let run = (left != 0).then(|| first_run(left, cuts))?;
            Some(word * WORD + run.start..word * WORD + run.end)
        })
    }

    /// Marks some rows as dirty, in each column that this query writes. Restores and checksums skip memory that is not
    /// dirty. A caller that keeps a chunk's pointers after the run calls this when it has finished writing, so that a
    /// restore or a checksum sees the writes.
    #[inline]
    pub fn note_writes(&self, space: &Space, table: usize, rows: Range<usize>) {
        if self.writes && space.storage.may_have_versions() {
            let written = self.terms.iter().filter(|(_, usage)| usage.writes());
            written.for_each(|&(ty, _)| space.storage.touch(table, ty, rows.clone()));
        }
    }

    /// Calls `f` with each chunk. A chunk is a whole table, or at most 64 rows if the query has a change filter or a
    /// sparse type. The columns that the query writes are marked as changed.
    ///
    /// `f` may read and write values anywhere. If it changes the structure, rows may be missed or repeated.
    #[inline]
    pub fn for_each(&self, space: &mut Space, mut f: impl FnMut(&mut Space, Chunk<'_>)) {
        let Ok(()) = self.try_for_each(space, |space, chunk| {
            f(space, chunk);
            Ok::<_, Infallible>(())
        });
    }

    /// Like [`for_each`](Self::for_each), but it stops at the first error. The query's tick is then not stored, so the
    /// next run sees the same changes.
    #[inline]
    pub fn try_for_each<E>(
        &self,
        space: &mut Space,
        mut f: impl FnMut(&mut Space, Chunk<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let since =
            self.reader.as_ref().map_or(0, |reader| space.cursor(reader, &self.cursor_hint));
        let (mut columns, mut next) = ([ptr::null_mut(); Self::MAX_TERMS], 0);
        while let Some(table) = self.next_table(&space.storage, next) {
            next = table + 1;
            if self.is_plain && !self.by_row {
                let view = &space.storage.tables()[table];
                self.fetched
                    .iter()
                    .for_each(|&(term, id, _)| columns[term] = view.values(id).unwrap_or_default());
                let rows = 0..view.len();
                self.call(
                    space,
                    Chunk { table, rows, columns: &columns[..self.terms.len()] },
                    &mut f,
                )?;
                continue;
            }
            let mut visit = |space: &mut Space, rows: Range<usize>| {
                for (column, &(ty, usage)) in columns.iter_mut().zip(&*self.terms) {
                    if usage.fetches() {
                        *column = space.storage.lend(table, ty, rows.clone(), usage.marks(ty));
                    }
                }
                self.call(
                    space,
                    Chunk { table, rows, columns: &columns[..self.terms.len()] },
                    &mut f,
                )
            };
            let len = space.storage.tables()[table].len();
            if !self.by_row {
                visit(space, 0..len)?;
                continue;
            }
            for word in 0..len.div_ceil(WORD) {
                let Some(view) = space.storage.tables().get(table) else { break };
                let catch_up = match &self.reader {
                    Some(reader) if !self.sees_disabled => {
                        space.storage.catch_up_for_reader(reader)
                    }
                    _ => CatchUp::None,
                };
                let since = Since { storage: &space.storage, tick: since, catch_up };
                let (mut left, cuts) = self.matches_in(view, word, since);
                while left != 0 {
                    let run = first_run(left, cuts);
                    left &= !Bits::below(run.end).0;
                    visit(space, word * WORD + run.start..word * WORD + run.end)?;
                }
            }
        }
        if let Some(reader) = &self.reader {
            let now = space.storage.advance_tick(1);
            space.finish_look(reader, &self.cursor_hint, &self.watched, now);
        }
        Ok(())
    }

    /// Calls `f` with a chunk. The writable columns are marked as dirty both before and after, because `f` may take a
    /// snapshot or a checksum between two of its writes.
    #[inline(always)]
    fn call<R>(
        &self,
        space: &mut Space,
        chunk: Chunk<'_>,
        f: impl FnOnce(&mut Space, Chunk<'_>) -> R,
    ) -> R {
        let Chunk { table, ref rows, .. } = chunk;
        let rows = rows.clone();
        self.note_writes(space, table, rows.clone());
        let result = f(space, chunk);
        self.note_writes(space, table, rows);
        result
    }

    /// Makes a system from a function that runs this query. While the schedule runs the system in one space, it
    /// prefetches the query's columns in the next space.
    pub fn into_system(
        self,
        label: &str,
        run: impl Fn(&Self, &mut Space) + Send + Sync + 'static,
    ) -> System {
        let query = self.clone();
        let system = (move |space: &mut Space| run(&query, space)).label(label);
        // A query with a change filter reads few of its rows, so prefetching them would be wasted.
        if self.reader.is_some() {
            system
        } else {
            system.prefetching(move |storage| self.prefetch(storage))
        }
    }

    fn prefetch(&self, storage: &Storage) {
        const TABLES: usize = 16;
        let mut next = 0;
        for _ in 0..TABLES {
            let Some(number) = self.next_table(storage, next) else { return };
            let table = &storage.tables()[number];
            next = number + 1;
            for &(_, id, size) in &*self.fetched {
                let Some(first) = table.values(id) else { continue };
                prefetch_column(first, size * table.len());
            }
        }
    }

    /// The first table from number `start` on in which rows may match.
    #[inline(always)]
    fn next_table(&self, storage: &Storage, start: usize) -> Option<usize> {
        let requirements = |visit: &mut dyn FnMut(_)| {
            let required = self.terms.iter().filter(|(_, usage)| usage.requires());
            required.for_each(|(ty, _)| visit(Requirement::With(ty.id())));
        };
        storage.first_table_from(
            start,
            &requirements,
            #[inline(always)]
            |table| {
                let mut sparse =
                    self.terms.iter().filter(|(ty, usage)| ty.is_sparse() && usage.requires());
                (self.sees_disabled || !table.archetype().disabled)
                    && self
                        .archetype
                        .iter()
                        .all(|&(id, has)| table.archetype().offset(id).is_some() == has)
                    && (!self.by_row || sparse.all(|&(ty, _)| table.holds(ty)))
            },
        )
    }

    /// Two bit masks for the 64 rows from `64 × word` on: the rows that match, and the rows at which a chunk must end
    /// because an optional sparse component appears or disappears.
    fn matches_in(&self, table: &Table, word: usize, since: Since<'_>) -> (u64, u64) {
        let (mut rows, mut cuts) = (Bits::below(table.len().saturating_sub(word * WORD)).0, 0);
        for &(ty, usage) in self.terms.iter().filter(|(ty, _)| ty.is_sparse()) {
            let present = table.sparse_column(ty.id()).map_or(0, |column| column.present(word));
            match usage {
                Usage::Without => rows &= !present,
                _ if usage.requires() => rows &= present,
                _ => cuts |= present ^ (present << 1),
            }
        }
        for (ty, kind) in self.terms.iter().filter_map(|&(ty, usage)| Some((ty, usage.ticks()?))) {
            let recent = table.recent(ty.id(), ty.is_sparse(), since);
            let may_have_any = |recent: &Recent<'_>| {
                recent.first_candidate(word * WORD..(word + 1) * WORD).is_some()
            };
            let Some(recent) = recent.filter(may_have_any) else { return (0, 0) };
            let is_recent = |&bit: &usize| recent.has(kind, word * WORD + bit, ty.is_sparse());
            rows = Bits(rows).filter(is_recent).fold(0, |rows, bit| rows | 1 << bit);
        }
        (rows, cuts)
    }
}

/// The first run of consecutive set bits in `rows`, which is not 0. A set bit in `cuts` starts a new run.
#[inline]
fn first_run(rows: u64, cuts: u64) -> Range<usize> {
    let start = rows.trailing_zeros() as usize;
    start..start + 1 + ((rows & !cuts) >> start >> 1).trailing_ones() as usize
}
