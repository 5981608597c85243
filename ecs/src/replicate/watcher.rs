//! Finds which of a chosen set of entities, the *watched* ones, may have changed. It uses the space's change detection.
//!
//! A watcher keeps track of the rows of only those entities. The space tracks changes for each *page* of 256 rows. The
//! watcher reads a page only if it has changed, and then only its watched rows, however many others have changed.
//!
//! A type is *followed* if it is replicated or is `Children`. It is *listed* if having it makes an entity replicated.

use std::ops::Range;

use super::protocol::{Listing, PARENT};
use crate::storage::{Location, PAGE, Since, Table, Ticks};
use crate::util::bits::{Bits, WORD};
use crate::{Children, ComponentType, Space, TableView, Tick};

#[derive(Default)]
pub(super) struct Watcher {
    /// The space's change tick at the last scan.
    pub mark: Tick,
    tables: Vec<Rows>,
}

/// The watched rows of one table.
#[derive(Default)]
struct Rows {
    /// A bit for each row of the table, set if the row is watched.
    watched: Vec<u64>,
    /// The entity index of each watched row.
    indices: Vec<u32>,
    /// For each sparse type, a bit for each watched row that had it. Change detection does not track the removal of a
    /// sparse component, so a scan finds removals by comparing with these bits.
    sparse: Vec<(ComponentType, Vec<u64>)>,
}

/// What a scan has found. Entities are given by their indices, and each list may have repeats.
#[derive(Default)]
pub(super) struct News {
    /// Watched entities that may have died, moved to another row, or gained or lost a component. The caller must
    /// [watch](Watcher::watch) each again.
    pub suspects: Vec<u32>,
    /// Unwatched entities that have gained or changed a listed type. It is filled only if `wants_strangers` is set.
    pub strangers: Vec<u32>,
    /// Values that were written in watched entities. Unless such an entity is also a suspect, it is still watched and
    /// nothing else has happened to it.
    pub written: Vec<Written>,
}

#[derive(Clone, Copy)]
pub(super) struct Written {
    pub index: u32,
    /// The index of the value's type in the protocol's `Listing`.
    pub position: u16,
    pub at: Location,
}

/// One followed column of a table, during a scan.
struct Column<'a> {
    table: &'a Table,
    number: usize,
    ty: ComponentType,
    /// The type's index in the `Listing`, if a write to it can be reported as [`Written`]. If this is `None`, a write
    /// makes the entity a suspect instead.
    position: Option<u16>,
    /// Whether rows may have been added or removed since the last scan.
    is_reshaped: bool,
    wants_strangers: bool,
}

fn is_followed(listing: &Listing, ty: ComponentType) -> bool {
    listing.state_position(ty).is_some() || ty == ComponentType::of::<Children>()
}

impl Watcher {
    /// Watches the entity in a row. The space must not have changed since the last scan.
    pub(super) fn watch(&mut self, space: &Space, listing: &Listing, at: Location) {
        if self.tables.len() <= at.table {
            self.tables.resize_with(at.table + 1, Rows::default);
        }
        let (rows, table) = (&mut self.tables[at.table], &space.storage.tables()[at.table]);
        if rows.indices.len() <= at.row {
            rows.indices.resize(at.row + 1, 0);
        }
        rows.indices[at.row] = table.indices()[at.row];
        set_bit(&mut rows.watched, at.row);
        for ty in table.sparse_types(at.row).filter(|&ty| is_followed(listing, ty)) {
            let position = rows.sparse.iter().position(|(other, _)| *other == ty);
            let position = position.unwrap_or_else(|| {
                rows.sparse.push((ty, Vec::new()));
                rows.sparse.len() - 1
            });
            set_bit(&mut rows.sparse[position].1, at.row);
        }
    }

    /// Stops watching the entity with this index, if it is still the one that is watched in the row `at`.
    pub(super) fn forget(&mut self, index: u32, at: Location) {
        if let Some(rows) = self.tables.get_mut(at.table)
            && rows.indices.get(at.row) == Some(&index)
        {
            rows.clear(at.row / WORD, 1 << (at.row % WORD));
        }
    }

    /// Finds what has happened since the last scan. The caller must then set [`mark`](Self::mark) to the current tick.
    pub(super) fn scan(
        &mut self,
        space: &Space,
        listing: &Listing,
        wants_strangers: bool,
        news: &mut News,
    ) {
        let followed =
            listing.state_items().map(|(_, item)| item.ty).chain([ComponentType::of::<Children>()]);
        if !space.changed_since(self.mark, followed) {
            return;
        }
        let (storage, mark) = (&space.storage, self.mark);
        if self.tables.len() < storage.tables().len() {
            self.tables.resize_with(storage.tables().len(), Rows::default);
        }
        let since = Since::mark(storage, mark.tick, mark.clock).with_disabled();
        let is_rewound = storage.is_rewound_after(mark.clock);
        for (number, rows) in self.tables.iter_mut().enumerate() {
            let Some(table) = storage.tables().get(number) else {
                rows.suspect_all(0..usize::MAX, news);
                continue;
            };
            if rows.indices.is_empty() && !wants_strangers {
                continue;
            }
            let is_reshaped =
                rows.scan_structure(table, TableView::new(storage, table), mark, news);
            for ty in table.types().filter(|&ty| is_followed(listing, ty)) {
                let position = listing.state_position(ty);
                let is_listed = position.is_some_and(|position| listing.item(position).is_listed);
                // A write to `Parent` or to a sparse type may be a structural change, as may any write after a restore.
                // So those make the entity a suspect.
                let is_plain = position != Some(PARENT) && !ty.is_sparse() && !is_rewound;
                let position = if is_plain { position } else { None };
                let wants_strangers = wants_strangers && is_listed;
                rows.scan_values(
                    &Column { table, number, ty, position, is_reshaped, wants_strangers },
                    since,
                    news,
                );
            }
        }
    }

    /// Calls `visit` with each watched entity whose row may have been taken by another entity since the last scan.
    pub(super) fn for_each_displaced(&self, space: &Space, mut visit: impl FnMut(u32)) {
        for (number, rows) in self.tables.iter().enumerate() {
            let table = space.table(number);
            let reshaped = table.into_iter().flat_map(|table| table.reshaped_rows(self.mark));
            let gone = table.map_or(0, |table| table.entities().len())..usize::MAX;
            for (word, bits) in reshaped.chain([gone]).flat_map(|range| rows.watched_in(range)) {
                Bits(bits).for_each(|bit| visit(rows.indices[word * WORD + bit]));
            }
        }
    }
}

fn set_bit(words: &mut Vec<u64>, row: usize) {
    if words.len() <= row / WORD {
        words.resize(row / WORD + 1, 0);
    }
    words[row / WORD] |= 1 << (row % WORD);
}

/// The bits that stand for `rows` in word number `word` of a bit set.
fn mask(word: usize, rows: &Range<usize>) -> u64 {
    let below = |row: usize| Bits::below(row.saturating_sub(word * WORD)).0;
    below(rows.end) & !below(rows.start)
}

impl Rows {
    fn words(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start / WORD..rows.end.div_ceil(WORD).min(self.watched.len())
    }

    fn watched_in(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
        self.words(&rows).map(move |word| (word, self.watched[word] & mask(word, &rows)))
    }

    fn clear(&mut self, word: usize, bits: u64) {
        let lists = self.sparse.iter_mut().map(|(_, words)| words).chain([&mut self.watched]);
        lists.filter_map(|words| words.get_mut(word)).for_each(|word| *word &= !bits);
    }

    /// Reports as suspects the watched rows that `bits` selects in one word of the bit set, and stops watching them.
    fn suspect(&mut self, word: usize, bits: u64, news: &mut News) {
        if bits != 0 {
            news.suspects.extend(Bits(bits).map(|bit| self.indices[word * WORD + bit]));
            self.clear(word, bits);
        }
    }

    /// Reports as suspects the watched rows among `rows` that pass `test`, and stops watching them.
    #[inline]
    fn suspect_if(
        &mut self,
        rows: Range<usize>,
        news: &mut News,
        test: impl Fn(&Self, usize) -> bool,
    ) {
        for word in self.words(&rows) {
            let candidates = Bits(self.watched[word] & mask(word, &rows));
            let bits = candidates
                .filter(|bit| test(self, word * WORD + bit))
                .fold(0, |bits, bit| bits | 1 << bit);
            self.suspect(word, bits, news);
        }
    }

    fn suspect_all(&mut self, rows: Range<usize>, news: &mut News) {
        self.suspect_if(rows, news, |_, _| true);
    }

    /// Finds the rows that now hold other entities, or have lost sparse components. Returns whether any row may have
    /// been added or removed.
    fn scan_structure(
        &mut self,
        table: &Table,
        view: TableView<'_>,
        mark: Tick,
        news: &mut News,
    ) -> bool {
        let kept = if view.replaced_since(mark) { 0 } else { table.len() };
        self.suspect_all(kept..usize::MAX, news);
        self.indices.truncate(kept);
        self.watched.truncate(kept.div_ceil(WORD));
        let mut is_reshaped = false;
        for rows in view.reshaped_rows(mark) {
            is_reshaped = true;
            self.suspect_if(rows, news, |mirror, row| mirror.indices[row] != table.indices()[row]);
        }
        for position in 0..self.sparse.len() {
            let column = table.sparse_column(self.sparse[position].0.id());
            for word in 0..self.sparse[position].1.len() {
                let lost = self.sparse[position].1[word]
                    & !column.map_or(0, |column| column.present(word));
                self.suspect(word, lost, news);
            }
        }
        is_reshaped
    }

    /// Finds the rows in which a type was added or written.
    fn scan_values(&mut self, column: &Column<'_>, since: Since<'_>, news: &mut News) {
        let Column { table, number, ty, .. } = *column;
        let Some(recent) = table.recent(ty.id(), ty.is_sparse(), since) else { return };
        let end = if column.wants_strangers { table.len() } else { self.indices.len() };
        let mut next = 0;
        while let Some(first) = recent.first_candidate(next..end) {
            next = end.min((first / PAGE + 1) * PAGE);
            for word in first / WORD..next.div_ceil(WORD) {
                let (start, watched) = (word * WORD, self.watched.get(word).copied().unwrap_or(0));
                let wanted = if column.wants_strangers { u64::MAX } else { watched };
                let changed = recent.changed_among(start, wanted & mask(word, &(first..next)));
                news.strangers
                    .extend(Bits(changed & !watched).map(|bit| table.indices()[start + bit]));
                let mut suspects = 0;
                for bit in Bits(changed & watched) {
                    let at = Location { table: number, row: start + bit };
                    // A new entity may have taken both the index and the row of one that has died.
                    let may_be_new = column.is_reshaped && recent.has(Ticks::ADDED, at.row, false);
                    match column.position {
                        Some(position) if !may_be_new => {
                            news.written.push(Written { index: self.indices[at.row], position, at })
                        }
                        _ => suspects |= 1 << bit,
                    }
                }
                self.suspect(word, suspects, news);
            }
        }
    }
}
