//! What a space with many tables keeps, so that finding some does not mean looking at all.
//!
//! It is derived from the tables, and changes how fast an answer comes but never the answer.

use ahash::HashMap;

use super::table::Table;
use crate::schema::{Archetype, ComponentType};
use crate::util::bits::{Bits, WORD};

/// A set of table numbers.
#[derive(Clone, Default)]
struct TableSet(Vec<u64>);

impl TableSet {
    fn word(&self, word: usize) -> u64 {
        self.0.get(word).copied().unwrap_or(0)
    }

    fn insert(&mut self, number: usize) {
        if self.0.len() <= number / WORD {
            self.0.resize(number / WORD + 1, 0);
        }
        self.0[number / WORD] |= 1 << (number % WORD);
    }

    fn remove(&mut self, number: usize) {
        self.0.get_mut(number / WORD).into_iter().for_each(|word| *word &= !(1 << (number % WORD)));
    }
}

/// What a query asks of a table: that it has, or lacks, the type with an id.
#[derive(Clone, Copy)]
pub enum Requirement {
    With(usize),
    Without(usize),
}

#[derive(Clone, Default)]
pub(super) struct TableIndex {
    by_archetype: HashMap<u32, u16>,
    /// By component id, the tables that have a column of the type.
    with: HashMap<usize, TableSet>,
    /// Every table that has rows, and those that are about to get some.
    occupied: TableSet,
    /// The words of `occupied` that are not zero.
    occupied_words: TableSet,
    /// No table below this one is retired.
    pub(super) first_retired: usize,
    /// Whether an empty table may still have memory to give back.
    pub(super) has_spare_memory: bool,
}

impl TableIndex {
    pub(super) fn new(tables: &[Table]) -> Self {
        let mut index = Self { has_spare_memory: true, ..Self::default() };
        for (number, table) in tables.iter().enumerate() {
            index.insert(number, table);
            if table.len() > 0 {
                index.occupy(number);
            }
        }
        index
    }

    pub(super) fn find(&self, archetype: &Archetype) -> Option<usize> {
        self.by_archetype.get(&archetype.id).map(|&number| number.into())
    }

    pub(super) fn insert(&mut self, number: usize, table: &Table) {
        self.by_archetype.insert(table.archetype().id, number as u16);
        column_types(table).for_each(|ty| self.with.entry(ty.id()).or_default().insert(number));
    }

    /// A sparse column that was dropped earlier stays in its set, where it only costs queries a look.
    pub(super) fn remove(&mut self, number: usize, table: &Table) {
        self.by_archetype.remove(&table.archetype().id);
        for ty in column_types(table) {
            self.with.get_mut(&ty.id()).into_iter().for_each(|set| set.remove(number));
        }
    }

    pub(super) fn occupy(&mut self, number: usize) {
        self.occupied.insert(number);
        self.occupied_words.insert(number / WORD);
    }

    pub(super) fn vacate(&mut self, number: usize) {
        self.occupied.remove(number);
        if self.occupied.word(number / WORD) == 0 {
            self.occupied_words.remove(number / WORD);
        }
        self.has_spare_memory = true;
    }

    /// The first word from `start` on with tables that have rows and may meet the requirements, and a
    /// bit for each of those tables.
    pub(super) fn candidates(
        &self,
        start: usize,
        requirements: impl FnOnce(&mut dyn FnMut(Requirement)),
    ) -> Option<(usize, Bits)> {
        // Further requirements are left to the caller, who checks each table anyway.
        let (mut sets, mut count, mut possible) = ([(&self.occupied, 0); 8], 0, true);
        requirements(&mut |requirement| {
            let (id, inverted) = match requirement {
                Requirement::With(id) => (id, 0),
                Requirement::Without(id) => (id, u64::MAX),
            };
            match self.with.get(&id) {
                Some(set) if count < sets.len() => {
                    (sets[count], count) = ((set, inverted), count + 1)
                }
                Some(_) => {}
                None => possible &= inverted != 0,
            }
        });
        let groups =
            self.occupied_words.0.iter().enumerate().skip(start / WORD).filter(|_| possible);
        for (group, &words) in groups {
            let passed = Bits::below(start.saturating_sub(group * WORD)).0;
            for word in Bits(words & !passed).map(|bit| group * WORD + bit) {
                let meet =
                    |all, &(set, inverted): &(&TableSet, u64)| all & (set.word(word) ^ inverted);
                let tables = sets[..count].iter().fold(self.occupied.word(word), meet);
                if tables != 0 {
                    return Some((word, Bits(tables)));
                }
            }
        }
        None
    }

    /// Whether queries and lookups will find this table.
    pub(super) fn covers(&self, number: usize, table: &Table) -> bool {
        let has =
            |set: &TableSet, number: usize| set.word(number / WORD) >> (number % WORD) & 1 != 0;
        let occupied = has(&self.occupied, number) && has(&self.occupied_words, number / WORD);
        self.find(table.archetype()) == Some(number)
            && (occupied || table.len() == 0)
            && table.types().all(|ty| self.with.get(&ty.id()).is_some_and(|set| has(set, number)))
    }
}

fn column_types(table: &Table) -> impl Iterator<Item = ComponentType> {
    table.archetype().types().chain(table.sparse_columns().iter().map(|column| column.ty()))
}
