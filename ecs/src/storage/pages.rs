//! The [records of changes](super::record) that a storage keeps, and what they say about its tables. A record divides
//! rows into *pages* of 256. A write makes its page *dirty*, and a dirty page is given a new *version* when the space
//! is next copied or hashed.
//!
//! A table has one record of the rows that were added, removed or moved, and one record for each
//! column. When a row gets a different entity, that is noted only in the record of rows, and counts
//! as a change to every column. Records are created only once they save time:
//!
//! - the records of the rows and of tracked columns when a table outgrows one page, for change
//!   filters;
//! - all records when a space of at least `LEAST_ENTITIES` entities is first copied or hashed.
//!
//! So a space that needs neither has no records, and a write there costs one null pointer check.

use std::ops::Range;
use std::sync::OnceLock;

use once_cell::race::OnceBox;

use super::record::{After, NewVersion, PAGE, Record, clock};
use super::sparse::SparseColumn;
use super::store::Storage;
use super::table::Table;
use crate::entity::SpaceId;
use crate::schema::{Column, ComponentType};

/// With fewer entities than this, copying or hashing the whole space is faster than keeping
/// records.
const LEAST_ENTITIES: usize = 64;

/// An id that distinguishes a copy of a space from other copies, and from itself before a restore.
pub(crate) type Branch = SpaceId;

/// The records of one table, except those of its sparse columns.
pub(super) struct Pages {
    pub rows: Record,
    /// The records of the tracked columns, indexed by position among the tracked columns.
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

    /// Records that some rows were added to this table, and that none of their ticks is later than
    /// `now`.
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

    /// Records that the entities in some rows are about to leave, or to be replaced by other
    /// entities of this table.
    #[inline(always)]
    pub(super) fn note_departures(&mut self, rows: Range<usize>, now: u64) {
        self.reshaped = now;
        if let Some(pages) = self.pages.get() {
            pages.rows.touch_rows(rows, now);
        }
    }

    /// Records that `row` is about to be swap-removed, so that the entity in the last row moves
    /// into it.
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

    /// Creates any records that the table lacks, and gives each dirty page a new version. Nothing
    /// may be writing to the table.
    pub(super) fn issue_versions(&self, version: &mut NewVersion) {
        let pages = self.pages.get_or_init(|| Box::new(Pages::new(self, self.len(), 0)));
        pages.untracked.get_or_init(|| {
            let untracked = self.archetype().columns.iter().filter(|column| column.track.is_none());
            untracked.map(|column| (column.id, pages.rows.with_same_room())).collect()
        });
        // Changed rows dirty the same page of every column, so that a column's version alone
        // identifies the contents of its page.
        pages
            .rows
            .for_each_dirty(|row, tick| pages.columns().for_each(|record| record.touch(row, tick)));
        pages.columns().for_each(|record| record.issue_versions(self.len(), version));
        pages.rows.issue_versions(self.len(), version);
        self.sparse_columns().iter().for_each(|column| column.issue_versions(version));
    }

    /// The first of `rows` whose entity may have been replaced since `after`. A table without
    /// records can only give the same answer for all its rows.
    pub(crate) fn first_reshaped(&self, rows: Range<usize>, after: After) -> Option<usize> {
        match (self.pages.get(), after) {
            (_, After::Tick(tick)) if self.reshaped <= tick => None,
            (Some(pages), _) => pages.rows.first_news(rows, after),
            (None, _) => (!rows.is_empty()).then_some(rows.start),
        }
    }

    /// Checks that no row has a later tick than the latest tick recorded for its page.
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

    /// Adds to `found` the ranges of rows in which two tables of one archetype may differ, in their
    /// entities or in the types for which `matters` is true. Both tables must have had their
    /// versions issued.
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
    /// Whether the storage is large enough that a copy or a checksum should use page versions.
    pub(crate) fn is_worth_versions(&self) -> bool {
        self.len() >= LEAST_ENTITIES
    }

    /// False if no page has a version yet, in which case writes need not mark pages as dirty.
    #[inline(always)]
    pub(crate) fn may_have_versions(&self) -> bool {
        self.slots.has_record()
    }

    /// Creates any records that the storage lacks, and gives each dirty page a new version. Nothing
    /// may be writing to the storage.
    pub(crate) fn issue_versions(&self) {
        let version = &mut NewVersion::default();
        self.slots.issue_versions(version);
        self.tables.iter().for_each(|table| table.issue_versions(version));
    }

    /// The rows in which a restore from `source` may change the entity, or a value of a type for
    /// which `matters` is true. Each range comes with its table's number, and may extend beyond the
    /// table's end in either storage. The ranges are sorted and do not overlap.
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

    /// The version clock's reading at the last restore or load, or 0. The tick of a `Space::mark` from before then
    /// cannot be used, since a replay issues the same ticks for other writes.
    #[inline]
    pub(crate) fn rewound(&self) -> u64 {
        self.extras.as_ref().map_or(0, |extras| extras.rewound)
    }

    /// Whether there has been a restore or a load since this reading of the version clock.
    #[inline]
    pub(crate) fn is_rewound_after(&self, reading: u64) -> bool {
        // In a program that never copies a space, the first test fails, which saves a cache miss
        // per space.
        reading < clock() && reading < self.rewound()
    }

    /// Makes the marks that were taken in `original` valid in this new copy of it.
    pub(crate) fn inherit_marks_of(&mut self, original: &Self) {
        self.extras.get_or_insert_default().rewound = original.rewound();
        for (mine, theirs) in self.tables.iter_mut().zip(original.tables.iter()) {
            mine.replaced = theirs.replaced;
        }
    }

    /// Makes the whole storage count as changed since every existing mark. This is for a storage
    /// that replaces another.
    pub(crate) fn outdate_marks(&mut self) {
        let now = NewVersion::default().get();
        let extras = self.extras.get_or_insert_default();
        (extras.rewound, extras.branch) = (now, Some(Branch::fresh()));
        self.tables.iter_mut().for_each(|table| table.replaced = now);
    }
}
