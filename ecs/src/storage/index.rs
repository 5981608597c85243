//! What a space with many tables keeps, so that finding some does not mean looking at all.
//!
//! It is derived from the tables, and changes how fast an answer comes but never the answer.

use ahash::HashMap;

use super::memory::prefetch;
use super::table::Table;
use crate::schema::{Archetype, ComponentType};
use crate::util::bits::{Bits, WORD};

/// With more tables than this, they are indexed by their types too. That takes a few kilobytes.
const MANY_TABLES: usize = 256;
/// With no more tables in use than this, looking at each is quicker than looking up a type.
const FEW_OCCUPIED: usize = 16;

/// A set of table numbers. Its last word is not zero.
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
        self.0.get_mut(number / WORD).into_iter().for_each(|word| *word &= !(1 << (number % WORD)));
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

/// What a query asks of a table: that it has, or lacks, the type with an id.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "only derived code names it")]
pub enum Requirement {
    With(usize),
    Without(usize),
}

/// Passes each of a query's requirements to the function that it is given.
pub(crate) type Requirements<'a> = &'a dyn Fn(&mut dyn FnMut(Requirement));

/// Some tables that a query may match.
#[derive(Clone, Copy, Default)]
pub(crate) struct Candidates {
    /// The tables still to look at, among the 64 from number `first` on.
    pub(super) first: u32,
    pub(super) tables: Bits,
    /// Whether the index may have more after those.
    pub(super) more: bool,
}

#[derive(Clone, Default)]
pub(super) struct TableIndex {
    /// Every table that has rows, and those that are about to get some.
    occupied: TableSet,
    occupied_count: usize,
    /// The words of `occupied` that are not zero.
    occupied_words: TableSet,
    by_type: Option<Box<ByType>>,
    /// No table below this one is retired.
    pub(super) first_retired: usize,
    /// Whether an empty table may still have memory to give back.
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
        (0..tables.len()).filter(|&it| tables[it].len() > 0).for_each(|it| index.occupy(it));
        index
    }

    /// The table of an archetype, or that there is none. `None` if they are not indexed that way.
    pub(super) fn find(&self, archetype: &Archetype) -> Option<Option<usize>> {
        Some(self.by_type.as_ref()?.by_archetype.get(&archetype.id).map(|&number| number.into()))
    }

    /// Takes note of a table that is new, or has new columns.
    pub(super) fn insert(&mut self, number: usize, tables: &[Table]) {
        if let Some(by_type) = &mut self.by_type {
            by_type.insert(number, &tables[number]);
        } else if tables.len() > MANY_TABLES {
            let by_type = self.by_type.insert(Box::default());
            tables.iter().enumerate().for_each(|(number, table)| by_type.insert(number, table));
        }
    }

    /// Forgets a table that gives up its number. The number stays in the sets of sparse columns that the
    /// table dropped earlier, which only costs queries a look at the new table.
    pub(super) fn remove(&mut self, number: usize, table: &Table) {
        let Some(by_type) = &mut self.by_type else { return };
        by_type.by_archetype.remove(&table.archetype().id);
        for ty in column_types(table) {
            by_type.with.get_mut(&ty.id()).into_iter().for_each(|set| set.remove(number));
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

    /// The first tables from number `start` on, a multiple of 64, that have rows and may meet the
    /// requirements.
    #[inline]
    pub(super) fn candidates(
        &self,
        start: usize,
        tables: &[Table],
        requirements: Requirements<'_>,
    ) -> Option<Candidates> {
        let mut word = self.occupied_words.first_from(start / WORD)?;
        let mut bits = self.occupied.word(word);
        if let Some(by_type) = self.by_type.as_ref().filter(|_| self.occupied_count > FEW_OCCUPIED)
        {
            (word, bits) = self.narrow(by_type, word, tables, requirements)?;
        }
        let more = word + 1 < self.occupied.0.len();
        Some(Candidates { first: (word * WORD) as u32, tables: Bits(bits), more })
    }

    /// The first word from `word` on in which some occupied tables meet the requirements, and those.
    #[inline(never)]
    fn narrow(
        &self,
        by_type: &ByType,
        mut word: usize,
        tables: &[Table],
        requirements: Requirements<'_>,
    ) -> Option<(usize, u64)> {
        // Further requirements are left to the caller, who checks each table anyway.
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
        let sets = Some(&sets[..count]).filter(|_| possible)?;
        let bits = loop {
            let all = self.occupied.word(word);
            match sets.iter().fold(all, |all, (_, set, inverted)| all & (set.word(word) ^ inverted))
            {
                0 => word = self.occupied_words.first_from(word + 1)?,
                bits => break bits,
            }
        };
        // With so many tables most are out of the cache. Prefetching them together overlaps the misses.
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
