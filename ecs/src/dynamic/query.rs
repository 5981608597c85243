//! A query whose terms are values.
//!
//! It holds no borrow while its caller's function runs, and gives out only raw pointers. So it is safe code,
//! whatever that function does to the space.

use std::convert::Infallible;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use crate::query::prefetch_column;
use crate::schedule::{IntoSystem, System};
use crate::storage::{CatchUp, Recent, Requirement, Since, Storage, Table, Ticks};
use crate::util::bits::{Bits, WORD};
use crate::util::label::Label;
use crate::{ComponentType, Error, Space};

const MAX_TERMS: usize = 32;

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
}

impl Usage {
    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::WriteIfPresent)
    }

    fn fetches(self) -> bool {
        self.writes() || matches!(self, Self::Read | Self::ReadIfPresent)
    }

    fn requires(self) -> bool {
        !matches!(self, Self::ReadIfPresent | Self::WriteIfPresent | Self::Without)
    }

    /// Which of a value's ticks it filters by.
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

    /// Which rows of the table it has. There is at least one.
    #[inline]
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// For each term, its value in the first row, which the others follow. It is null for a filter and for a
    /// component that is not present. It is valid until the space's structure changes.
    #[inline]
    pub fn columns(&self) -> &'a [*mut u8] {
        self.columns
    }
}

/// The entities that match some terms, as whole columns.
#[derive(Clone, Debug)]
pub struct DynamicQuery {
    terms: Arc<[(ComponentType, Usage)]>,
    /// The ids of the types that a table's archetype must have or lack, each with which.
    archetype: Arc<[(usize, bool)]>,
    /// For each term that fetches: its position, its type's id, and the size of a value.
    fetched: Arc<[(usize, usize, usize)]>,
    /// Whether it only fetches types that are neither sparse nor tracked, and so has little to record.
    is_plain: bool,
    writes: bool,
    /// Under which a space remembers the last look, if there is a filter on changes.
    reader: Option<Label>,
    /// Where that look was last found in a space's list.
    cursor_hint: Arc<AtomicUsize>,
    /// The types whose changes it filters by, if it passes over disabled entities.
    watched: Arc<[ComponentType]>,
    /// Whether some rows of a table may match and others not.
    by_row: bool,
    sees_disabled: bool,
}

impl DynamicQuery {
    /// A query of up to 32 terms. Its filters on changes pass what has happened in a space since a query of this
    /// `name` last ran there.
    pub fn new(name: &str, terms: &[(ComponentType, Usage)]) -> Result<Self, Error> {
        if terms.len() > MAX_TERMS {
            return Err(Error::other(format!("a query has at most {MAX_TERMS} terms")));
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
            .map(|it| it.0)
    }

    /// Calls `f` with each chunk: a whole table or, under a term on changes or on a sparse type, up to 64 rows.
    /// Columns that the query writes count as changed.
    ///
    /// `f` may read and write values anywhere. If it changes the structure, rows may be missed or repeated.
    #[inline]
    pub fn for_each(&self, space: &mut Space, mut f: impl FnMut(&mut Space, Chunk<'_>)) {
        let Ok(()) = self.try_for_each(space, |space, chunk| {
            f(space, chunk);
            Ok::<_, Infallible>(())
        });
    }

    /// Like [`for_each`](Self::for_each), but it ends at the first error. That run does not count as a look, so the
    /// next sees the same changes.
    #[inline]
    pub fn try_for_each<E>(
        &self,
        space: &mut Space,
        mut f: impl FnMut(&mut Space, Chunk<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let since =
            self.reader.as_ref().map_or(0, |reader| space.cursor(reader, &self.cursor_hint));
        let (mut columns, mut next) = ([ptr::null_mut(); MAX_TERMS], 0);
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
                        *column = space.storage.lend(table, ty, rows.clone(), usage.writes());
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
                    let start = left.trailing_zeros() as usize;
                    let len = 1 + ((left & !cuts) >> start >> 1).trailing_ones() as usize;
                    left &= !Bits::below(start + len).0;
                    visit(space, word * WORD + start..word * WORD + start + len)?;
                }
            }
        }
        if let Some(reader) = &self.reader {
            let now = space.storage.advance_tick(1);
            space.finish_look(reader, &self.cursor_hint, &self.watched, now);
        }
        Ok(())
    }

    /// Calls `f` with a chunk. The columns that it may write are touched both before and after, since `f` may also
    /// take a snapshot or a checksum between two of its writes.
    #[inline(always)]
    fn call<R>(
        &self,
        space: &mut Space,
        chunk: Chunk<'_>,
        f: impl FnOnce(&mut Space, Chunk<'_>) -> R,
    ) -> R {
        let Chunk { table, ref rows, .. } = chunk;
        let rows = rows.clone();
        let touch = |storage: &Storage| {
            if self.writes && storage.may_have_versions() {
                let written = self.terms.iter().filter(|(_, usage)| usage.writes());
                written.for_each(|&(ty, _)| storage.touch(table, ty, rows.clone()));
            }
        };
        touch(&space.storage);
        let result = f(space, chunk);
        touch(&space.storage);
        result
    }

    /// Makes a system of a function that runs this query. While the schedule runs it in one space, it starts
    /// to load the query's columns in the next.
    pub fn into_system(
        self,
        label: &str,
        run: impl Fn(&Self, &mut Space) + Send + Sync + 'static,
    ) -> System {
        let query = self.clone();
        let system = (move |space: &mut Space| run(&query, space)).label(label);
        // A change filter mostly skips what it matches.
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

    /// Of the 64 rows from `64 × word` on: those that match, and those at which an optional component comes or goes.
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
