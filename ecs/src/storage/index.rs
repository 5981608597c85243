//! An index for spaces with many tables, so that a query need not examine every table.
//!
//! The index is derived from the tables. It affects the speed of a query, never its result.

use ahash::HashMap;

use super::memory::prefetch;
use super::table::Table;
use crate::schema::{Archetype, ComponentType};
use crate::util::bits::{Bits, WORD};

/// With more tables than this, they are also indexed by component type, which takes a few
/// kilobytes.
const MANY_TABLES: usize = 256;
/// With at most this many occupied tables, checking each table is faster than looking up a type.
const FEW_OCCUPIED: usize = 16;

/// A bit set of table numbers. Its last word is never zero.
#[derive(Clone, Default)]
struct TableSet(Vec<u64>);

impl TableSet {
    #[inline]
    fn word(&self, word: usize) -> u64 {
        self.0.get(word).copied().unwrap_or(0)
    }

    fn contains(&self, number: usize) -> bool {
        self.word(number / WORD) >> (number % WORD) & 1 != 0
    }

    fn insert(&mut self, number: usize) {
        if self.0.len() <= number / WORD {
            self.0.resize(number / WORD + 1, 0);
        }
        self.0[number / WORD] |= 1 << (number % WORD);
    }

    fn remove(&mut self, number: usize) {
        if let Some(word) = self.0.get_mut(number / WORD) {
            *word &= !(1 << (number % WORD));
        }
        while self.0.pop_if(|word| *word == 0).is_some() {}
    }

    /// The first member that is not below `start`.
    #[inline]
    fn first_from(&self, start: usize) -> Option<usize> {
        let mut passed = Bits::below(start % WORD).0;
        (start / WORD..self.0.len()).find_map(|word| {
            Some(word * WORD + Bits(self.0[word] & !std::mem::take(&mut passed)).next()?)
        })
    }
}

/// What a query requires of a table: that it has, or lacks, the component type with this id.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "only derived code names it")]
pub enum Requirement {
    With(usize),
    Without(usize),
}

/// A function that calls its argument with each of a query's requirements.
pub(crate) type Requirements<'a> = &'a dyn Fn(&mut dyn FnMut(Requirement));

/// Some tables that a query may match.
#[derive(Clone, Copy, Default)]
pub(crate) struct Candidates {
    /// The number of the first of 64 consecutive tables. `tables` has a bit for each of them that
    /// is still to be checked.
    pub(super) first: u32,
    pub(super) tables: Bits,
    /// Whether the index may have more candidates after these 64 tables.
    pub(super) more: bool,
}

#[derive(Clone, Default)]
pub(super) struct TableIndex {
    /// Every table that has rows, and those that are about to get some.
    occupied: TableSet,
    occupied_count: usize,
    /// The positions of the words of `occupied` that are not zero.
    occupied_words: TableSet,
    by_type: Option<Box<ByType>>,
    /// No table with a lower number than this is retired, that is, empty for so long that its number may be reused.
    pub(super) first_retired: usize,
    /// Whether an empty table may still have memory to free.
    pub(super) has_spare_memory: bool,
}

#[derive(Clone, Default)]
struct ByType {
    by_archetype: HashMap<u32, u16>,
    /// By component id, the tables that have a column of the type.
    with: HashMap<usize, TableSet>,
}

impl ByType {
    fn insert(&mut self, number: usize, table: &Table) {
        self.by_archetype.insert(table.archetype().id, number as u16);
        column_types(table).for_each(|ty| self.with.entry(ty.id()).or_default().insert(number));
    }
}

impl TableIndex {
    pub(super) fn new(tables: &[Table]) -> Self {
        let mut index = Self { has_spare_memory: true, ..Self::default() };
        index.insert(0, tables);
        for (number, table) in tables.iter().enumerate() {
            if table.len() > 0 {
                index.occupy(number);
            }
        }
        index
    }

    /// The number of an archetype's table, or `Some(None)` if it has no table. Returns `None` if
    /// the tables are not indexed by archetype.
    pub(super) fn find(&self, archetype: &Archetype) -> Option<Option<usize>> {
        Some(self.by_type.as_ref()?.by_archetype.get(&archetype.id).map(|&number| number.into()))
    }

    /// Indexes a table that is new, or has new columns.
    pub(super) fn insert(&mut self, number: usize, tables: &[Table]) {
        if let Some(by_type) = &mut self.by_type {
            by_type.insert(number, &tables[number]);
        } else if tables.len() > MANY_TABLES {
            let by_type = self.by_type.insert(Box::default());
            tables.iter().enumerate().for_each(|(number, table)| by_type.insert(number, table));
        }
    }

    /// Removes a table whose number is about to be reused. The number stays in the sets of any
    /// sparse columns that the table dropped earlier, which only costs queries a needless check of
    /// the new table.
    pub(super) fn remove(&mut self, number: usize, table: &Table) {
        let Some(by_type) = &mut self.by_type else { return };
        by_type.by_archetype.remove(&table.archetype().id);
        for ty in column_types(table) {
            if let Some(set) = by_type.with.get_mut(&ty.id()) {
                set.remove(number);
            }
        }
    }

    pub(super) fn occupy(&mut self, number: usize) {
        if !self.occupied.contains(number) {
            self.occupied.insert(number);
            self.occupied_words.insert(number / WORD);
            self.occupied_count += 1;
        }
    }

    pub(super) fn vacate(&mut self, number: usize) {
        self.occupied_count -= usize::from(self.occupied.contains(number));
        self.occupied.remove(number);
        if self.occupied.word(number / WORD) == 0 {
            self.occupied_words.remove(number / WORD);
        }
        self.has_spare_memory = true;
    }

    /// The next tables that have rows and may meet the requirements. The search begins at table
    /// number `start`, which is a multiple of 64.
    #[inline]
    pub(super) fn candidates(
        &self,
        start: usize,
        tables: &[Table],
        requirements: Requirements<'_>,
    ) -> Option<Candidates> {
        let mut word = self.occupied_words.first_from(start / WORD)?;
        let mut bits = self.occupied.word(word);
        if let Some(by_type) = &self.by_type
            && self.occupied_count > FEW_OCCUPIED
        {
            (word, bits) = self.narrow(by_type, word, tables, requirements)?;
        }
        let more = word + 1 < self.occupied.0.len();
        Some(Candidates { first: (word * WORD) as u32, tables: Bits(bits), more })
    }

    /// Finds the first word of the bit set, from `word` on, in which some occupied tables meet the
    /// requirements. Returns the word's position and the bits of those tables.
    #[inline(never)]
    fn narrow(
        &self,
        by_type: &ByType,
        mut word: usize,
        tables: &[Table],
        requirements: Requirements<'_>,
    ) -> Option<(usize, u64)> {
        // Requirements beyond the first eight are left to the caller, which checks each table
        // anyway.
        let (mut sets, mut count, mut possible) = ([(0, &self.occupied, 0); 8], 0, true);
        requirements(&mut |requirement| {
            let (id, inverted) = match requirement {
                Requirement::With(id) => (id, 0),
                Requirement::Without(id) => (id, u64::MAX),
            };
            match by_type.with.get(&id) {
                Some(set) if count < sets.len() => {
                    (sets[count], count) = ((id, set, inverted), count + 1)
                }
                Some(_) => {}
                None => possible &= inverted != 0,
            }
        });
        if !possible {
            return None;
        }
        let sets = &sets[..count];
        let bits = loop {
            let all = self.occupied.word(word);
            match sets.iter().fold(all, |all, (_, set, inverted)| all & (set.word(word) ^ inverted))
            {
                0 => word = self.occupied_words.first_from(word + 1)?,
                bits => break bits,
            }
        };
        // With so many tables, most are not in the CPU cache. Prefetching them together overlaps
        // the cache misses.
        for table in Bits(bits).map(|bit| &tables[word * WORD + bit]) {
            sets.iter().for_each(|&(id, ..)| prefetch(table.archetype().offset_address(id)));
            table.prefetch_rows();
        }
        Some((word, bits))
    }

    /// Whether queries will find this table.
    pub(super) fn covers(&self, number: usize, table: &Table) -> bool {
        let occupied =
            self.occupied.contains(number) && self.occupied_words.contains(number / WORD);
        let has_types = |by_type: &ByType| {
            table
                .types()
                .all(|ty| by_type.with.get(&ty.id()).is_some_and(|set| set.contains(number)))
        };
        (occupied || table.len() == 0) && self.by_type.as_deref().is_none_or(has_types)
    }
}

fn column_types(table: &Table) -> impl Iterator<Item = ComponentType> {
    table.archetype().types().chain(table.sparse_columns().iter().map(|column| column.ty()))
}
