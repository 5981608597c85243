//! The record of changes to one *list*, which here means a column, the rows of a table, or the entity slots of a space.
//!
//! The list is divided into *pages* of 256 rows. A write makes its page *dirty*, and the next time
//! that lists are compared, each dirty page is given a new *version*. A copy keeps the version of
//! the page that it copies, and no version is issued twice, even by a replay. So two pages with the
//! same position and the same version hold the same values, whichever forks they are in. That
//! answers four questions, each at a cost proportional to what has changed:
//!
//! | Who | Asks |
//! |---|---|
//! | A restore | Which pages have another version than the snapshot's? |
//! | A checksum | Which pages have no hash for their version yet? |
//! | A change filter | Which pages may hold a row with a later tick than the system's last run? |
//! | A `Space::mark` from before a restore | Which pages have got their version since the mark was made? |
//!
//! Pages form *groups* of 64, each with a summary entry, so that a reader skips 16,384 unchanged rows in one
//! comparison. A record is only an optimisation: it may report too much, and no simulated result depends on it.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How many rows a page has.
pub(crate) const PAGE: usize = 256;
/// How many pages a group has.
const GROUP: usize = 64;

/// The version that stands for "dirty": the page has been written since versions were last issued.
const DIRTY: u64 = 0;
/// The version of a page that has never held anything, and of every page beyond the end of a
/// record.
const EMPTY: u64 = 1;

/// The latest version that has been issued to any space in this process.
static CLOCK: AtomicU64 = AtomicU64::new(EMPTY);

/// Reads the version clock. Every version issued from now on is greater than the result.
#[inline]
pub(crate) fn clock() -> u64 {
    CLOCK.load(Relaxed)
}

/// A new version, which is taken from the process-wide clock only on first use. All the pages of a
/// space can share one version, since only pages at the same position are ever compared.
#[derive(Default)]
pub(crate) struct NewVersion(Option<u64>);

impl NewVersion {
    pub(crate) fn get(&mut self) -> u64 {
        *self.0.get_or_insert_with(|| CLOCK.fetch_add(1, Relaxed) + 1)
    }
}

/// What is known of a page, or of a group of pages.
pub(super) struct Entry {
    version: AtomicU64,
    /// No row in the page or group has a later tick than this.
    latest: AtomicU64,
    /// The clock's reading when the entry got its version in this copy of the space, by a write or
    /// a restore.
    arrived: AtomicU64,
    /// The hash of the values plus one, or 0 if the hash has not been computed for this version.
    hash: AtomicU64,
}

impl Default for Entry {
    fn default() -> Self {
        let (latest, arrived, hash) = Default::default();
        Self { version: EMPTY.into(), latest, arrived, hash }
    }
}

impl Clone for Entry {
    fn clone(&self) -> Self {
        let [version, latest, arrived, hash] =
            [&self.version, &self.latest, &self.arrived, &self.hash]
                .map(|word| word.load(Relaxed).into());
        Self { version, latest, arrived, hash }
    }
}

impl Entry {
    /// Several threads may issue versions to one space at once, as when each forks it. The
    /// `Acquire` load ensures that a thread that sees a group as clean also sees the group's pages
    /// as clean.
    #[inline(always)]
    fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    fn touch(&self, tick: u64) {
        self.version.store(DIRTY, Relaxed);
        if self.latest.load(Relaxed) < tick {
            self.latest.fetch_max(tick, Relaxed);
        }
    }

    fn renew(&self, version: u64) {
        self.hash.store(0, Relaxed);
        self.arrived.store(version, Relaxed);
        self.version.store(version, Release);
    }

    /// Copies the entry of `source`, after this page's values have been made equal to that page's.
    fn follow(&self, source: &Self, now: &mut NewVersion) {
        if self.version() != source.version() {
            self.version.store(source.version(), Relaxed);
            self.arrived.store(now.get(), Relaxed);
            self.hash.store(source.hash.load(Relaxed), Relaxed);
        }
        self.latest.store(source.latest.load(Relaxed), Relaxed);
    }

    fn cached_hash<E>(&self, compute: impl FnOnce() -> Result<u64, E>) -> Result<u64, E> {
        if let Some(known) = self.hash.load(Relaxed).checked_sub(1) {
            return Ok(known);
        }
        let hash = compute()?;
        self.hash.store(hash.wrapping_add(1), Relaxed);
        Ok(hash)
    }
}

/// The moment after which a reader wants to know of changes.
#[derive(Clone, Copy)]
pub(crate) enum After {
    /// The pages that may hold a later tick than this.
    Tick(u64),
    /// The pages that may hold other values than they did at this reading of the [`clock`].
    Clock(u64),
}

impl After {
    #[inline(always)]
    fn holds_for(self, entry: &Entry) -> bool {
        match self {
            Self::Tick(tick) => entry.latest.load(Relaxed) > tick,
            Self::Clock(clock) => entry.version() == DIRTY || entry.arrived.load(Relaxed) > clock,
        }
    }
}

/// The record of changes to one list. A group is dirty if any of its pages is, and its latest tick
/// is at least that of each of its pages.
#[derive(Default)]
pub struct Record {
    pages: Box<[Entry]>,
    groups: Box<[Entry]>,
    /// If this is not 0, any row may have been written, at this tick or earlier. A loop over a
    /// whole column sets this word instead of marking each page.
    everywhere: AtomicU64,
}

impl Record {
    /// A record with room for this many rows, in which nothing has happened yet.
    pub(super) fn new(rows: usize) -> Self {
        Self::default().grown(rows)
    }

    #[inline(always)]
    pub(super) fn covers(&self, rows: usize) -> bool {
        rows <= self.pages.len() * PAGE
    }

    /// A copy with room for at least this many rows. It grows by at least half, so that the
    /// amortised cost of growth is small.
    pub(super) fn grown(&self, rows: usize) -> Self {
        let pages = match self.covers(rows) {
            true => self.pages.len(),
            false => rows.div_ceil(PAGE).max(self.pages.len() * 3 / 2),
        };
        let padded = |entries: &[Entry], len: usize| {
            (0..len).map(|at| entries.get(at).cloned().unwrap_or_default()).collect()
        };
        Self {
            pages: padded(&self.pages, pages),
            groups: padded(&self.groups, pages.div_ceil(GROUP)),
            everywhere: self.everywhere.load(Relaxed).into(),
        }
    }

    /// A record with room for as many rows as this one, in which nothing has happened yet.
    pub(super) fn with_same_room(&self) -> Self {
        Self::new(self.pages.len() * PAGE)
    }

    pub(super) fn bytes(&self) -> usize {
        (self.pages.len() + self.groups.len()) * size_of::<Entry>()
    }

    /// Records a write to a row at `tick`, which is 0 for untracked types. It stores only if the
    /// entry would change, since the threads of a parallel query would otherwise contend for the
    /// cache line at every row.
    #[inline(always)]
    pub(crate) fn touch(&self, row: usize, tick: u64) {
        if let Some(page) = self.pages.get(row / PAGE)
            && (page.version.load(Relaxed) != DIRTY || page.latest.load(Relaxed) < tick)
        {
            self.touch_page(row / PAGE, tick);
        }
    }

    #[inline(never)]
    fn touch_page(&self, page: usize, tick: u64) {
        self.pages[page].touch(tick);
        self.groups[page / GROUP].touch(tick);
    }

    /// [Touches](Self::touch) consecutive rows.
    #[inline(always)]
    pub(crate) fn touch_rows(&self, rows: Range<usize>, tick: u64) {
        let mut row = rows.start;
        while row < rows.end {
            self.touch(row, tick);
            row = (row / PAGE + 1) * PAGE;
        }
    }

    /// Records that any row may be written at a tick.
    #[inline(always)]
    pub(crate) fn touch_everywhere(&self, tick: u64) {
        let tick = tick.max(1);
        if self.everywhere.load(Relaxed) < tick {
            self.everywhere.fetch_max(tick, Relaxed);
        }
    }

    /// The first page in `page..end` that passes `test_page` and whose group passes `test_group`.
    #[inline(always)]
    fn find_page(
        mut page: usize,
        end: usize,
        test_group: impl Fn(usize) -> bool,
        test_page: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        while page < end {
            let group_end = end.min((page / GROUP + 1) * GROUP);
            if test_group(page / GROUP)
                && let Some(found) = (page..group_end).find(|&page| test_page(page))
            {
                return Some(found);
            }
            page = group_end;
        }
        None
    }

    /// The first of `rows` whose page may have changed since `after`, if there is one.
    pub(crate) fn first_news(&self, rows: Range<usize>, after: After) -> Option<usize> {
        let everywhere = self.everywhere.load(Relaxed);
        let is_all_news = match after {
            After::Tick(tick) => everywhere > tick,
            After::Clock(_) => everywhere > 0,
        };
        let page = match is_all_news {
            true => rows.start / PAGE,
            false => Self::find_page(
                rows.start / PAGE,
                rows.end.div_ceil(PAGE).min(self.pages.len()),
                |group| after.holds_for(&self.groups[group]),
                |page| after.holds_for(&self.pages[page]),
            )?,
        };
        let row = rows.start.max(page * PAGE);
        (row < rows.end).then_some(row)
    }

    /// Calls `visit` with the first row and the latest tick of each dirty page.
    pub(super) fn for_each_dirty(&self, mut visit: impl FnMut(usize, u64)) {
        for (number, group) in self.groups.iter().enumerate() {
            if group.version() == DIRTY {
                let pages = self.pages.iter().enumerate().skip(number * GROUP).take(GROUP);
                for (page, entry) in pages.filter(|(_, entry)| entry.version() == DIRTY) {
                    visit(page * PAGE, entry.latest.load(Relaxed));
                }
            }
        }
    }

    /// Gives each dirty page a new version. The list has `len` rows, and nothing may be writing to
    /// it.
    pub(super) fn issue_versions(&self, len: usize, version: &mut NewVersion) {
        if let tick @ 1.. = self.everywhere.load(Acquire) {
            self.touch_rows(0..len, tick);
            self.everywhere.store(0, Release);
        }
        for (group, pages) in self.groups.iter().zip(self.pages.chunks(GROUP)) {
            if group.version() == DIRTY {
                let dirty = pages.iter().filter(|page| page.version() == DIRTY);
                dirty.for_each(|page| page.renew(version.get()));
                group.renew(version.get());
            }
        }
    }

    /// The first range within `rows` in which two lists may differ. `rows` starts at a page
    /// boundary.
    pub(super) fn first_difference(
        &self,
        other: &Self,
        rows: Range<usize>,
    ) -> Option<Range<usize>> {
        let differ = |mine: &[Entry], theirs: &[Entry], at: usize| {
            let [mine, theirs] =
                [mine, theirs].map(|all| all.get(at).map_or(EMPTY, Entry::version));
            mine != theirs || mine == DIRTY
        };
        let end = rows.end.div_ceil(PAGE).min(self.pages.len().max(other.pages.len()));
        let page_differs = |page| differ(&self.pages, &other.pages, page);
        let group_differs = |group| differ(&self.groups, &other.groups, group);
        let first = Self::find_page(rows.start.div_ceil(PAGE), end, group_differs, page_differs)?;
        let after = (first..end).find(|&page| !page_differs(page)).unwrap_or(end);
        Some(first * PAGE..rows.end.min(after * PAGE))
    }

    /// Every range within the first `len` rows in which two lists may differ.
    pub(super) fn differences(
        &self,
        other: &Self,
        len: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let after = move |start| self.first_difference(other, start..len);
        std::iter::successors(after(0), move |last| after(last.end))
    }

    /// Copies the versions of `source`, after this record's list has been made equal to that of
    /// `source`. This record must have room for all the rows of that list.
    pub(super) fn follow(&self, source: &Self, now: &mut NewVersion) {
        let empty = Entry::default();
        for (number, group) in self.groups.iter().enumerate() {
            let theirs = source.groups.get(number).unwrap_or(&empty);
            if group.version() != theirs.version() {
                for (page, mine) in self.pages.iter().enumerate().skip(number * GROUP).take(GROUP) {
                    mine.follow(source.pages.get(page).unwrap_or(&empty), now);
                }
                group.follow(theirs, now);
            }
        }
    }

    /// The sum of `hash` over the pages of a list of `len` rows. `hash` is called only for the
    /// pages whose version has no cached hash. Versions must have been issued since the last write.
    pub(super) fn sum_of_hashes<E>(
        &self,
        len: usize,
        mut hash: impl FnMut(Range<usize>) -> Result<u64, E>,
    ) -> Result<u64, E> {
        let mut sum = 0_u64;
        let pages = &self.pages[..len.div_ceil(PAGE).min(self.pages.len())];
        for (number, (group, pages)) in self.groups.iter().zip(pages.chunks(GROUP)).enumerate() {
            let of_group = group.cached_hash(|| {
                let mut sum = 0_u64;
                for (page, entry) in (number * GROUP..).zip(pages) {
                    let rows = page * PAGE..len.min((page + 1) * PAGE);
                    sum = sum.wrapping_add(entry.cached_hash(|| hash(rows))?);
                }
                Ok(sum)
            })?;
            sum = sum.wrapping_add(of_group);
        }
        Ok(sum)
    }

    /// The upper bound that the record gives for a row's ticks. Validation uses it.
    pub(super) fn latest_at(&self, row: usize) -> u64 {
        let latest = |entries: &[Entry], at: usize| {
            entries.get(at).map_or(0, |entry| entry.latest.load(Relaxed))
        };
        let own = latest(&self.pages, row / PAGE).min(latest(&self.groups, row / PAGE / GROUP));
        own.max(self.everywhere.load(Relaxed))
    }
}

/// The sum of `hash` over the pages of a list of `len` rows, using the hashes cached in `record` if
/// there is one.
pub(super) fn sum_of_page_hashes<E>(
    record: Option<&Record>,
    len: usize,
    mut hash: impl FnMut(Range<usize>) -> Result<u64, E>,
) -> Result<u64, E> {
    match record {
        Some(record) => record.sum_of_hashes(len, hash),
        None => (0..len).step_by(PAGE).try_fold(0_u64, |sum, first| {
            Ok(sum.wrapping_add(hash(first..len.min(first + PAGE))?))
        }),
    }
}
