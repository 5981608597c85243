//! Finds which of some entities of a space may have changed, from the space's record of changes.
//!
//! A watcher keeps track of the rows of only those entities. So it reads a page of rows only if the page has changed,
//! and then only the watched rows, however many others have changed.

use std::ops::Range;

use super::protocol::Listing;
use crate::storage::{Location, PAGE, Since, Table, Ticks};
use crate::util::bits::{Bits, WORD};
use crate::{Children, ComponentType, Space, TableView, Tick};

#[derive(Default)]
pub(super) struct Watcher {
    /// The time of the last scan.
    pub mark: Tick,
    tables: Vec<Rows>,
}

/// The watched rows of one table.
#[derive(Default)]
struct Rows {
    /// A bit for each row.
    watched: Vec<u64>,
    /// The entity index of each watched row.
    indices: Vec<u32>,
    /// Which watched rows had each sparse type. The record does not keep the time at which one is removed.
    sparse: Vec<(ComponentType, Vec<u64>)>,
}

/// What a scan has found, as entity indices. Each list may have repeats.
#[derive(Default)]
pub(super) struct News {
    /// Watched entities that may have died, moved to another row, or been changed. The caller must
    /// [watch](Watcher::watch) each again.
    pub suspects: Vec<u32>,
    /// Other entities that have gained or changed a listed type, if they were asked for.
    pub strangers: Vec<u32>,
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

    /// Stops watching the entity with this index, if it is still watched where it was last put.
    pub(super) fn forget(&mut self, index: u32, at: Location) {
        if let Some(rows) = self.tables.get_mut(at.table)
            && rows.indices.get(at.row) == Some(&index)
        {
            rows.clear(at.row / WORD, 1 << (at.row % WORD));
        }
    }

    /// Finds what has happened since the last scan. The caller then renews the [mark](Self::mark).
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
        for (number, rows) in self.tables.iter_mut().enumerate() {
            let Some(table) = storage.tables().get(number) else {
                rows.suspect_all(0..usize::MAX, news);
                continue;
            };
            if !rows.indices.is_empty() {
                rows.scan_structure(table, TableView::new(storage, table), mark, news);
            } else if !wants_strangers {
                continue;
            }
            for ty in table.types().filter(|&ty| is_followed(listing, ty)) {
                let is_listed = listing
                    .state_position(ty)
                    .is_some_and(|position| listing.item(position).is_listed);
                rows.scan_values(table, ty, since, wants_strangers && is_listed, news);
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

/// The bits of a word that stand for some rows.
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

    /// Reports some watched rows of one word, and stops watching them.
    fn suspect(&mut self, word: usize, bits: u64, news: &mut News) {
        if bits != 0 {
            news.suspects.extend(Bits(bits).map(|bit| self.indices[word * WORD + bit]));
            self.clear(word, bits);
        }
    }

    /// Reports the watched rows among `rows` that pass `test`, and stops watching them.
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

    /// Finds the rows that now hold other entities, or have lost sparse components.
    fn scan_structure(&mut self, table: &Table, view: TableView<'_>, mark: Tick, news: &mut News) {
        let kept = if view.replaced_since(mark) { 0 } else { table.len() };
        self.suspect_all(kept..usize::MAX, news);
        self.indices.truncate(kept);
        self.watched.truncate(kept.div_ceil(WORD));
        for rows in view.reshaped_rows(mark) {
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
    }

    /// Finds the rows in which a type was added or written.
    fn scan_values(
        &mut self,
        table: &Table,
        ty: ComponentType,
        since: Since<'_>,
        wants_strangers: bool,
        news: &mut News,
    ) {
        let Some(recent) = table.recent(ty.id(), ty.is_sparse(), since) else { return };
        if wants_strangers {
            for row in recent.changed_rows(0..table.len()) {
                let (word, bit) = (row / WORD, 1 << (row % WORD));
                match self.watched.get(word).is_some_and(|watched| watched & bit != 0) {
                    true => self.suspect(word, bit, news),
                    false => news.strangers.push(table.indices()[row]),
                }
            }
            return;
        }
        let (mut next, end) = (0, self.indices.len());
        while let Some(first) = recent.first_candidate(next..end) {
            next = end.min((first / PAGE + 1) * PAGE);
            self.suspect_if(first..next, news, |_, row| recent.has(Ticks::CHANGED, row, true));
        }
    }
}
