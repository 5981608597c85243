//! Which [records of changes](super::record) a storage keeps, and what they tell of its tables.
//!
//! A table has a record of where rows came, went or moved, and one for each column. A row that changes hands is
//! noted only in the first, and counts for every column. Records are made when they begin to pay:
//!
//! - those of the rows and the tracked columns when a table outgrows one page, for change filters;
//! - all of them when a space of some size is first copied or hashed.
//!
//! So a space that uses none of this has no records, and a write there costs one test of a null pointer.

use std::ops::Range;
use std::sync::OnceLock;

use once_cell::race::OnceBox;

use super::record::{After, NewVersion, PAGE, Record, clock};
use super::sparse::SparseColumn;
use super::store::Storage;
use super::table::Table;
use crate::entity::SpaceId;
use crate::schema::{Column, ComponentType};

/// A space with fewer entities is copied or hashed whole in less time than its records would take.
const LEAST_ENTITIES: usize = 64;

/// Tells a copy of a space from the others, and from what it was before a restore.
pub(crate) type Branch = SpaceId;

/// The records of one table, but for those of its sparse columns.
pub(super) struct Pages {
    pub rows: Record,
    /// By the column's position among the tracked ones.
    tracked: Box<[Record]>,
    /// The other columns' records, each with its component's id, once versions have been issued.
    untracked: OnceLock<Box<[(usize, Record)]>>,
}

impl Pages {
    /// Records for a table in which every row counts as new at `tick`, with room for `rows` rows.
    fn new(table: &Table, rows: usize, tick: u64) -> Self {
        let pages = Self {
            rows: Record::new(rows),
            tracked: table.spans.iter().map(|_| Record::new(rows)).collect(),
            untracked: OnceLock::new(),
        };
        pages.rows.touch_rows(0..table.len(), tick.max(table.reshaped).max(table.latest()));
        pages
    }

    fn grown(&self, rows: usize) -> Self {
        let untracked = self.untracked.get().map(|records| {
            Box::from_iter(records.iter().map(|(id, record)| (*id, record.grown(rows))))
        });
        Self {
            rows: self.rows.grown(rows),
            tracked: self.tracked.iter().map(|record| record.grown(rows)).collect(),
            untracked: untracked.map_or_else(OnceLock::new, OnceLock::from),
        }
    }

    #[inline(always)]
    pub(super) fn tracked(&self, track: usize) -> Option<&Record> {
        self.tracked.get(track)
    }

    #[inline(always)]
    fn untracked(&self, id: usize) -> Option<&Record> {
        self.untracked.get()?.iter().find(|(other, _)| *other == id).map(|(_, record)| record)
    }

    /// The record of a column, in a table whose versions have been issued.
    pub(super) fn of_column(&self, column: &Column) -> &Record {
        let record =
            column.track.map_or_else(|| self.untracked(column.id), |track| self.tracked(track));
        record.expect("versions have been issued")
    }

    #[cold]
    #[inline(never)]
    fn record_gap(&self, row: usize, last: usize, now: u64) {
        self.rows.touch(row, now);
        self.rows.touch(last, now);
    }

    fn columns(&self) -> impl Iterator<Item = &Record> {
        let untracked = self.untracked.get().into_iter().flatten();
        self.tracked.iter().chain(untracked.map(|(_, record)| record))
    }

    pub(super) fn bytes(&self) -> usize {
        self.rows.bytes() + self.columns().map(Record::bytes).sum::<usize>()
    }
}

impl Table {
    /// The record of the untracked column with this id, if it has one.
    #[inline(always)]
    pub(crate) fn untracked_record(&self, id: usize, sparse: bool) -> Option<&Record> {
        if sparse { self.sparse_column(id)?.record() } else { self.pages.get()?.untracked(id) }
    }

    /// The record of the column of a type, if it has one.
    #[inline]
    pub(super) fn record_of(&self, ty: ComponentType) -> Option<&Record> {
        match self.track(ty.id()) {
            Some(track) => self.pages.get()?.tracked(track),
            None => self.untracked_record(ty.id(), ty.is_sparse()),
        }
    }

    /// Records that some rows are new here, and hold no later tick than `now`.
    #[inline(always)]
    pub(super) fn note_arrivals(&mut self, rows: Range<usize>, now: u64) {
        self.reshaped = now;
        if self.pages.get().is_some() || (!self.spans.is_empty() && rows.end > PAGE) {
            self.record_arrivals(rows, now);
        }
    }

    #[cold]
    #[inline(never)]
    fn record_arrivals(&mut self, rows: Range<usize>, now: u64) {
        match self.pages.get() {
            Some(pages) if pages.rows.covers(rows.end) => pages.rows.touch_rows(rows, now),
            _ => self.make_room_in_records(rows.end, now).rows.touch_rows(rows, now),
        }
    }

    /// Records that the entities in some rows are about to leave, or to be replaced by others of this table.
    #[inline(always)]
    pub(super) fn note_departures(&mut self, rows: Range<usize>, now: u64) {
        self.reshaped = now;
        if let Some(pages) = self.pages.get() {
            pages.rows.touch_rows(rows, now);
        }
    }

    /// Records that a row is about to be given to the entity in the last one.
    #[inline(always)]
    pub(super) fn note_gap(&mut self, row: usize, now: u64) {
        self.reshaped = now;
        if let Some(pages) = self.pages.get() {
            pages.record_gap(row, self.len() - 1, now);
        }
    }

    /// Makes or enlarges the records, so that they have room for this many rows.
    #[cold]
    pub(super) fn make_room_in_records(&mut self, rows: usize, now: u64) -> &Pages {
        let pages = match self.pages.get() {
            Some(pages) => pages.grown(rows),
            None => Pages::new(self, rows.max(self.len()), now),
        };
        self.pages = OnceBox::with_value(Box::new(pages));
        self.pages.get().expect("they were just made")
    }

    /// Gives the table all its records, and each dirty page a new version. Nobody may be writing to it.
    pub(super) fn issue_versions(&self, version: &mut NewVersion) {
        let pages = self.pages.get_or_init(|| Box::new(Pages::new(self, self.len(), 0)));
        pages.untracked.get_or_init(|| {
            let untracked = self.archetype().columns.iter().filter(|column| column.track.is_none());
            untracked.map(|column| (column.id, pages.rows.with_same_room())).collect()
        });
        // Afterwards a column's version alone says what a page holds.
        pages
            .rows
            .for_each_dirty(|row, tick| pages.columns().for_each(|record| record.touch(row, tick)));
        pages.columns().for_each(|record| record.issue_versions(self.len(), version));
        pages.rows.issue_versions(self.len(), version);
        self.sparse_columns().iter().for_each(|column| column.issue_versions(version));
    }

    /// The first of some rows that may hold another entity than it did. A table without records has only one
    /// answer for all its rows.
    pub(crate) fn first_reshaped(&self, rows: Range<usize>, after: After) -> Option<usize> {
        match (self.pages.get(), after) {
            (_, After::Tick(tick)) if self.reshaped <= tick => None,
            (Some(pages), _) => pages.rows.first_news(rows, after),
            (None, _) => (!rows.is_empty()).then_some(rows.start),
        }
    }

    /// Checks that no row has a later tick than its page is known to.
    pub(super) fn validate_records(&self) -> Result<(), &'static str> {
        let pages = self.pages.get();
        if pages.is_some_and(|pages| !pages.rows.covers(self.len())) {
            return Err("a table has rows beyond its record of changes");
        }
        let mut is_sound = true;
        for ty in self.types().filter(|ty| ty.descriptor().tracked) {
            let Some(record) = self.record_of(ty) else { continue };
            let ticks = self.ticks_of(ty.id(), ty.is_sparse()).expect("the type is tracked");
            for row in 0..self.len() {
                let moved = match pages {
                    Some(pages) if !ty.is_sparse() => pages.rows.latest_at(row),
                    _ => 0,
                };
                is_sound &=
                    ticks.of_row(row).iter().all(|&tick| tick <= record.latest_at(row).max(moved));
            }
        }
        is_sound.then_some(()).ok_or("a tick is later than the record of its page")
    }

    /// Adds the stretches of rows in which the types that pass a test may differ between two tables with one
    /// archetype. Both have had their versions issued.
    fn add_differences(
        &self,
        other: &Self,
        matters: &impl Fn(ComponentType) -> bool,
        found: &mut Vec<Range<usize>>,
    ) {
        let len = self.len().max(other.len());
        let [mine, theirs] = [self, other].map(|table| table.pages.get().expect("it has versions"));
        found.extend(mine.rows.differences(&theirs.rows, len));
        let absent = Record::default();
        let sparse = [self, other].into_iter().flat_map(Self::sparse_columns);
        let sparse = sparse.filter(|column| column.len() > 0).map(SparseColumn::ty);
        for ty in self.archetype().types().chain(sparse).filter(|&ty| matters(ty)) {
            let [mine, theirs] = [self, other].map(|table| table.record_of(ty).unwrap_or(&absent));
            match ty.descriptor().changes_only_by_writes() {
                true => found.extend(mine.differences(theirs, len)),
                false => found.push(0..len),
            }
        }
    }
}

impl Storage {
    /// Whether it is large enough for a copy or a checksum to go by versions.
    pub(crate) fn is_worth_versions(&self) -> bool {
        self.len() >= LEAST_ENTITIES
    }

    /// False if no page has a version, so that no write needs to make one dirty.
    #[inline(always)]
    pub(crate) fn may_have_versions(&self) -> bool {
        self.slots.has_record()
    }

    /// Gives the storage all its records, and each dirty page a new version. Nobody may be writing to it.
    pub(crate) fn issue_versions(&self) {
        let version = &mut NewVersion::default();
        self.slots.issue_versions(version);
        self.tables.iter().for_each(|table| table.issue_versions(version));
    }

    /// The rows in which a restore from `source` may put another entity, or other values of the types that pass
    /// a test. Each stretch comes with its table's number, and may reach beyond the table's end in either storage.
    /// They are in order, and do not overlap.
    pub(crate) fn rows_that_may_differ(
        &self,
        source: &Self,
        matters: impl Fn(ComponentType) -> bool,
    ) -> Vec<(usize, Range<usize>)> {
        let by_versions = source.is_worth_versions();
        if by_versions {
            self.issue_versions();
            source.issue_versions();
        }
        let (mut all, mut found) = (Vec::<(usize, Range<usize>)>::new(), Vec::new());
        for number in 0..self.tables.len().max(source.tables.len()) {
            match self.tables.get(number).zip(source.tables.get(number)) {
                Some((mine, theirs)) if by_versions && mine.has_archetype_of(theirs) => {
                    mine.add_differences(theirs, &matters, &mut found);
                }
                _ => found.push(0..usize::MAX),
            }
            found.sort_unstable_by_key(|rows| rows.start);
            for rows in found.drain(..) {
                match all.last_mut() {
                    Some((table, last)) if *table == number && rows.start <= last.end => {
                        last.end = last.end.max(rows.end);
                    }
                    _ => all.push((number, rows)),
                }
            }
        }
        all
    }

    #[inline]
    pub(crate) fn branch(&self) -> Branch {
        self.extras.as_ref().and_then(|extras| extras.branch).unwrap_or(self.slots.space)
    }

    /// The clock's reading at the last restore or load, or 0. The ticks of a mark from before that say nothing,
    /// since a replay issues the same ticks for other writes.
    #[inline]
    pub(crate) fn rewound(&self) -> u64 {
        self.extras.as_ref().map_or(0, |extras| extras.rewound)
    }

    /// Whether there has been a restore or a load since this reading of the clock.
    #[inline]
    pub(crate) fn is_rewound_after(&self, reading: u64) -> bool {
        // In a program that copies nothing, the first test spares each space a cache miss.
        reading < clock() && reading < self.rewound()
    }

    /// Lets a new copy of a storage answer the marks that were made in its original.
    pub(crate) fn inherit_marks_of(&mut self, original: &Self) {
        self.extras.get_or_insert_default().rewound = original.rewound();
        for (mine, theirs) in self.tables.iter_mut().zip(original.tables.iter()) {
            mine.replaced = theirs.replaced;
        }
    }

    /// Makes all of the storage news to every mark so far, for when it takes the place of another.
    pub(crate) fn outdate_marks(&mut self) {
        let now = NewVersion::default().get();
        let extras = self.extras.get_or_insert_default();
        (extras.rewound, extras.branch) = (now, Some(Branch::fresh()));
        self.tables.iter_mut().for_each(|table| table.replaced = now);
    }
}
