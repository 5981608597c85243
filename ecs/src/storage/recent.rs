//! Which rows of a tracked column were added or changed since a *look*: a system's last run, or a `Space::mark`.
//!
//! The answer comes from the rows' own ticks, and the [record of changes](super::record) only says which pages need not
//! be read. The exception is a mark from before a restore: ticks have gone back since then, so the record alone
//! answers, and every row of a changed page counts as changed.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::record::{After, PAGE};
use super::store::Storage;
use super::table::Table;
use super::ticks::Ticks;

/// Which rows a change filter must pass in addition to those with later ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CatchUp {
    #[default]
    None,
    /// What a reader has [missed](super::absence) of entities that were disabled. The number is the reader's
    /// position among those that have missed something.
    Reader(usize),
    /// What happened to the entities that were disabled at a mark.
    Mark,
    /// Every page that has changed since a mark from before a restore. The look's tick is then the mark's reading of
    /// the version clock (see `record`) with its bits flipped, which no tick exceeds.
    Rewound,
}

/// The last look of a change filter.
#[derive(Clone, Copy)]
pub struct Since<'s> {
    pub(crate) storage: &'s Storage,
    pub(crate) tick: u64,
    pub(crate) catch_up: CatchUp,
}

impl<'s> Since<'s> {
    /// The look of a mark that was made at this tick and this reading of the version clock.
    #[inline]
    pub(crate) fn mark(storage: &'s Storage, tick: u64, clock: u64) -> Self {
        // The default mark is before everything, in any branch of the space's history.
        if tick > 0 && storage.is_rewound_after(clock) {
            return Self { storage, tick: !clock, catch_up: CatchUp::Rewound };
        }
        Self { storage, tick, catch_up: storage.catch_up_for_mark(tick) }
    }

    /// The same look by a reader that sees disabled entities, and so has missed nothing of them.
    #[inline(always)]
    pub(crate) fn with_disabled(self) -> Self {
        let catch_up =
            if self.catch_up == CatchUp::Rewound { self.catch_up } else { CatchUp::None };
        Self { catch_up, ..self }
    }

    /// The look of a reader that has seen nothing, and to which every value is therefore new.
    #[inline(always)]
    pub(crate) fn ever(self) -> Self {
        Self { tick: 0, catch_up: CatchUp::None, ..self }
    }

    #[inline(always)]
    pub(crate) fn is_ever(self) -> bool {
        self.tick == 0 && self.catch_up == CatchUp::None
    }

    /// Whether some of a table's entities may have been disabled at this look. Enabling an entity moves its row.
    #[inline(always)]
    fn may_have_missed_some_of(self, table: &Table) -> bool {
        matches!(self.catch_up, CatchUp::Reader(_) | CatchUp::Mark) && table.reshaped > self.tick
    }

    /// The last look that saw a row's entity. It is an earlier one if the entity was disabled at this look.
    #[inline]
    pub(crate) fn of_row(self, table: &Table, row: usize) -> Self {
        if !self.may_have_missed_some_of(table) {
            return self.with_disabled();
        }
        let tick = self.storage.seen_up_to(table.indices()[row], self.tick, self.catch_up);
        Self { tick, catch_up: CatchUp::None, ..self }
    }

    /// The rows of a table whose entities this look did not see, because they were disabled.
    pub(crate) fn rows_catching_up(self, table: &'s Table) -> impl Iterator<Item = usize> {
        let end = if self.may_have_missed_some_of(table) { table.len() } else { 0 };
        let page_from = move |start: usize| {
            let first = table.first_reshaped(start..end, self.after())?;
            Some(first..end.min((first / PAGE + 1) * PAGE))
        };
        let pages = std::iter::successors(page_from(0), move |last| page_from(last.end));
        pages.flatten().filter(move |&row| self.of_row(table, row).tick < self.tick)
    }

    /// The look as a bound for searching the record of changes.
    #[inline(always)]
    pub(crate) fn after(self) -> After {
        match self.catch_up {
            CatchUp::Rewound => After::Clock(!self.tick),
            _ => After::Tick(self.tick),
        }
    }
}

/// Tells which rows of a tracked column were added or changed since a look.
#[derive(Clone, Copy)]
pub struct Recent<'t> {
    since: Since<'t>,
    /// Whether all rows have changed, according to the column's *floor*: the tick of the last write to the whole
    /// column.
    all_changed: bool,
    ticks: Ticks<'t>,
}

impl Table {
    /// The changes since a look to the tracked type with this id, or `None` if no row of the table can have that type.
    #[inline(always)]
    pub(crate) fn recent<'t>(
        &'t self,
        id: usize,
        sparse: bool,
        mut since: Since<'t>,
    ) -> Option<Recent<'t>> {
        let ticks = self.ticks_of(id, sparse)?;
        // Enabling an entity moves it to another table. So if no row has moved since the look, this table has nothing
        // to catch up with.
        if since.catch_up != CatchUp::None && self.reshaped <= since.tick {
            since = since.with_disabled();
        }
        let all_changed = ticks.floor().is_some_and(|floor| floor.load(Relaxed) > since.tick);
        Some(Recent { since, all_changed, ticks })
    }
}

impl Recent<'_> {
    /// False if one comparison shows that no row was added or changed.
    #[inline(always)]
    pub(crate) fn may_have_any(self) -> bool {
        self.ticks.latest().load(Relaxed) > self.since.tick || self.since.catch_up != CatchUp::None
    }

    /// The first of some rows that may be recent. Those before it are certain not to be.
    #[inline]
    pub(crate) fn first_candidate(self, rows: Range<usize>) -> Option<usize> {
        let (table, after) = (self.ticks.table(), self.since.after());
        if rows.is_empty() || !self.may_have_any() {
            return None;
        }
        if self.all_changed || matches!(after, After::Clock(clock) if table.replaced > clock) {
            return Some(rows.start);
        }
        let written = self.ticks.first_news(rows.clone(), after);
        match self.since.catch_up {
            CatchUp::Reader(_) | CatchUp::Mark => {
                table.first_reshaped(rows.start..written.unwrap_or(rows.end), after).or(written)
            }
            CatchUp::None | CatchUp::Rewound => written,
        }
    }

    /// Whether a row was [added](Ticks::ADDED) or [changed](Ticks::CHANGED) since the look. `sparse` is as
    /// for [`Ticks::changed`].
    #[inline(always)]
    pub(crate) fn has(self, kind: usize, row: usize, sparse: bool) -> bool {
        (kind == Ticks::CHANGED && self.all_changed)
            || self.ticks.own(kind, row, sparse) > self.since.tick
            || (self.since.catch_up != CatchUp::None && self.catches_up(kind, row))
    }

    /// Of the rows from `start` on that `candidates` has bits for, those that were added or changed since the look.
    #[cfg(feature = "replicate")]
    #[inline]
    pub(crate) fn changed_among(self, start: usize, candidates: u64) -> u64 {
        const GROUP: usize = 8;
        let mut left = candidates;
        if !self.all_changed && self.since.catch_up == CatchUp::None {
            // Most rows are unchanged, and a group of them is ruled out by a few vector instructions. Ticks are far
            // below 2⁶³, so the difference has its top bit set exactly if the row's tick is later.
            let lane = self.ticks.changed_lane().get(start..).unwrap_or_default();
            for (group, ticks) in lane.as_chunks::<GROUP>().0.iter().take(64 / GROUP).enumerate() {
                let bits = 0xFF << (group * GROUP);
                let is_quiet = || {
                    ticks.iter().fold(0, |all, &tick| all | self.since.tick.wrapping_sub(tick))
                        >> 63
                        == 0
                };
                if left & bits != 0 && is_quiet() {
                    left &= !bits;
                }
            }
        }
        let rows = crate::util::bits::Bits(left);
        rows.fold(0, |changed, bit| {
            changed | u64::from(self.has(Ticks::CHANGED, start + bit, true)) << bit
        })
    }

    #[cold]
    fn catches_up(self, kind: usize, row: usize) -> bool {
        let (Since { storage, tick, catch_up }, table) = (self.since, self.ticks.table());
        let Some(&index) = table.indices().get(row) else { return false };
        match self.since.after() {
            After::Tick(_) => {
                self.ticks.of_row(row)[kind] > storage.seen_up_to(index, tick, catch_up)
            }
            After::Clock(_) if !self.ticks.has_value(row) => false,
            // A value that is not sparse is added only as its row arrives.
            after @ After::Clock(clock) if kind == Ticks::ADDED && self.ticks.floor().is_some() => {
                table.replaced > clock || table.first_reshaped(row..row + 1, after).is_some()
            }
            After::Clock(_) => self.first_candidate(row..row + 1).is_some(),
        }
    }

    /// The rows among `rows` that were added or changed since the look, in ascending order.
    pub(crate) fn changed_rows(self, rows: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        let page_of = move |start: usize| {
            let first = self.first_candidate(start..rows.end)?;
            Some(first..rows.end.min((first / PAGE + 1) * PAGE))
        };
        let pages = std::iter::successors(page_of(rows.start), move |last| page_of(last.end));
        pages.flatten().filter(move |&row| self.has(Ticks::CHANGED, row, true))
    }
}
