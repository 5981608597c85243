//! Making tables, and retiring those that stay empty.
//!
//! A table that has been empty for a few steps is *retired*: it keeps its number until another
//! archetype needs a table, and then the number is reused. Table numbers decide the order of query
//! results, so retirement is part of the simulated state: it depends only on the space's operations
//! and steps, and is included in forks and saves. The time at which an empty table frees its memory
//! is not part of that state.

use super::index::TableIndex;
use super::record::NewVersion;
use super::slots::Slots;
use super::store::{Route, Storage};
use super::table::Table;
use crate::schema::Archetype;
use crate::util::bits::WORD;

/// With fewer tables than this, no table retires.
const FEW_TABLES: usize = 16;
/// A table retires when it has been empty throughout one period of this many steps.
const RETIRE_STEPS: u64 = 2;
/// A table frees its memory when it has been empty throughout one period of this many steps.
const FREE_STEPS: u64 = 64;
/// Whenever the number of tables is a multiple of this, the space counts its empty tables and may
/// retire them early. This is for spaces that create tables without taking steps.
const CENSUS: usize = 1024;

/// The ticks at which retirement periods ended. Only their order among other ticks may matter, not the distance between
/// them, since `Space::mark` advances the tick, and a renderer may call it in one run and not in that run's replay.
#[derive(Clone, Copy, Default)]
pub(super) struct Aging {
    /// An empty table is retired if its rows last changed no later than this tick.
    retired: u64,
    /// What `retired` becomes at the end of this period.
    retiring: u64,
    /// An empty table whose rows last changed no later than this tick frees its memory when the
    /// current period of `FREE_STEPS` ends.
    freeing: u64,
}

impl Storage {
    fn aging(&self) -> Aging {
        self.extras.as_ref().map_or_else(Aging::default, |extras| extras.aging)
    }

    fn aging_mut(&mut self) -> &mut Aging {
        &mut self.extras.get_or_insert_default().aging
    }

    /// How many more periods must end before an empty table is retired: 0, 1 or 2. Returns 2 for a
    /// table that has rows.
    pub(crate) fn periods_to_retirement(&self, table: &Table) -> u64 {
        let Aging { retired, retiring, .. } = self.aging();
        match table.len() {
            0 => u64::from(table.reshaped > retired) + u64::from(table.reshaped > retiring),
            _ => 2,
        }
    }

    fn new_table(&mut self, archetype: &'static Archetype) -> Table {
        if archetype.disabled {
            self.extras.get_or_insert_default().has_disabled = true;
        }
        let mut table = Table::new(archetype);
        // A restore may have taken away the table that had this number.
        table.replaced = self.rewound();
        table
    }

    /// Finds or makes the table of an archetype, for rows that are about to be added.
    #[inline]
    pub(crate) fn table_for(&mut self, archetype: &'static Archetype) -> usize {
        let number = self.find_table(archetype).unwrap_or_else(|| self.make_table(archetype));
        self.index.iter_mut().for_each(|index| index.occupy(number));
        number
    }

    #[inline]
    pub(super) fn find_table(&self, archetype: &Archetype) -> Option<usize> {
        let search =
            || self.tables.iter().position(|table| std::ptr::eq(table.archetype(), archetype));
        self.index.as_ref().and_then(|index| index.find(archetype)).unwrap_or_else(search)
    }

    fn make_table(&mut self, archetype: &'static Archetype) -> usize {
        let retired = self.first_retired().or_else(|| self.retire_early());
        let number = match retired {
            Some(number) => {
                let new = self.new_table(archetype);
                let old = std::mem::replace(&mut self.tables[number], new);
                if let Some(index) = &mut self.index {
                    index.remove(number, &old);
                    index.insert(number, &self.tables);
                }
                self.tables[number].replaced = NewVersion::default().get();
                self.last_route = Route::NONE;
                number
            }
            None => self.push_table(archetype).expect("a space has at most 65,535 tables in use"),
        };
        self.tables[number].reshaped = self.tick;
        number
    }

    /// Appends a table and returns its number, or `None` if the table numbers have run out.
    pub(super) fn push_table(&mut self, archetype: &'static Archetype) -> Option<usize> {
        let number = self.tables.len();
        if number >= usize::from(Slots::NO_TABLE) {
            return None;
        }
        if number >= FEW_TABLES && number == self.tables.capacity() {
            // Doubling the capacity would waste much memory in each of thousands of spaces.
            self.tables.reserve_exact(number / 4);
        }
        let new = self.new_table(archetype);
        self.tables.push(new);
        match &mut self.index {
            Some(index) => index.insert(number, &self.tables),
            None if number == WORD => {
                self.index = Some(Box::new(TableIndex::new(&self.tables)));
                self.last_route = Route::NONE;
            }
            None => {}
        }
        Some(number)
    }

    fn first_retired(&mut self) -> Option<usize> {
        let cutoff = self.aging().retired;
        if cutoff == 0 {
            return None;
        }
        let start = self.index.as_ref().map_or(0, |index| index.first_retired);
        let is_retired = |table: &Table| table.len() == 0 && table.reshaped <= cutoff;
        let found = self.tables[start..].iter().position(is_retired).map(|at| start + at);
        if let Some(index) = &mut self.index {
            index.first_retired = found.unwrap_or(self.tables.len());
        }
        found
    }

    /// Retires all empty tables at once, if there are very many tables and most are empty, or if
    /// the table numbers have run out. Returns the number of the first retired table.
    fn retire_early(&mut self) -> Option<usize> {
        let count = self.tables.len();
        let full = count == usize::from(Slots::NO_TABLE);
        let empty = || self.tables.iter().filter(|table| table.len() == 0).count();
        if !(full || count.is_multiple_of(CENSUS) && 2 * empty() > count) {
            return None;
        }
        self.aging_mut().retiring = self.advance_tick(1);
        self.end_period();
        self.first_retired()
    }

    fn end_period(&mut self) {
        let (now, aging) = (self.advance_tick(1), self.aging_mut());
        (aging.retired, aging.retiring) = (aging.retiring, now);
        self.index.iter_mut().for_each(|index| index.first_retired = 0);
    }

    /// Ages the empty tables by one period. This is for a space whose tables age by simulated time,
    /// not by steps.
    pub(crate) fn end_retirement_period(&mut self) {
        if self.tables.len() >= FEW_TABLES {
            self.end_period();
        }
    }

    /// Ages the empty tables for the step with this number.
    #[inline]
    pub(crate) fn age_tables(&mut self, step: u64, retires_by_steps: impl FnOnce() -> bool) {
        if self.tables.len() >= FEW_TABLES
            && step.is_multiple_of(RETIRE_STEPS)
            && retires_by_steps()
        {
            self.end_period();
        }
        if step.is_multiple_of(FREE_STEPS) {
            self.free_empty_tables();
        }
    }

    fn free_empty_tables(&mut self) {
        let now = self.advance_tick(1);
        let is_spare = |table: &Table| table.len() == 0 && table.capacity() > 0;
        let may_have_spare = match &self.index {
            Some(index) => index.has_spare_memory,
            None => self.tables.iter().any(is_spare),
        };
        if !may_have_spare {
            return;
        }
        let cutoff = std::mem::replace(&mut self.aging_mut().freeing, now);
        let mut too_recent = false;
        for table in self.tables.values_mut(0).iter_mut().filter(|table| is_spare(table)) {
            match table.reshaped <= cutoff {
                true => table.shrink_to_fit(),
                false => too_recent = true,
            }
        }
        self.index.iter_mut().for_each(|index| index.has_spare_memory = too_recent);
    }

    /// The state of retirement, for a save: two ticks, which are 0 in a space with few tables.
    #[cfg(feature = "save")]
    pub(crate) fn retirement(&self) -> [u64; 2] {
        [self.aging().retired, self.aging().retiring]
    }

    /// Restores the state that [`Self::retirement`] returned. Fails if no space could be in that
    /// state.
    #[cfg(feature = "save")]
    pub(crate) fn set_retirement(
        &mut self,
        [retired, retiring]: [u64; 2],
    ) -> Result<(), &'static str> {
        if retired > retiring || retiring >= self.tick {
            return Err("tables retire later than their space");
        }
        if retiring > 0 {
            *self.aging_mut() = Aging { retired, retiring, freeing: 0 };
        }
        Ok(())
    }
}
