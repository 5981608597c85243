//! Builds a storage from the parts of a save, none of which is trusted.
//!
//! A *slot* maps an entity index to the entity's table and row. The slots and the rows disagree until loading is
//! finished, so the storage is not exposed before then.

use super::slots::{Location, Slot, Slots};
use super::store::Storage;
use super::table::Table;
use crate::entity::SpaceId;
use crate::schema::Archetype;

type Result<T = ()> = std::result::Result<T, &'static str>;

pub(crate) struct Loading {
    storage: Storage,
    last_free: Option<u32>,
    claimed: usize,
}

impl Loading {
    /// Starts a load. Each slot must then be claimed exactly once, either as vacant or by a row.
    pub(crate) fn new(space: SpaceId, tick: u64, slots: usize) -> Result<Self> {
        u32::try_from(slots).map_err(|_| "a space has too many slots")?;
        let storage =
            Storage { tick, slots: Slots::unclaimed(space, slots), ..Storage::new(space) };
        Ok(Self { storage, last_free: None, claimed: 0 })
    }

    pub(crate) fn tick(&self) -> u64 {
        self.storage.tick
    }

    /// Claims a vacant slot. Call it for the slots of [`Slots::vacant`], in that order.
    pub(crate) fn claim_vacant(&mut self, index: u32, generation: u16) -> Result {
        let slots = &mut self.storage.slots;
        slots.claim(index, Slot { row: Slots::END, table: Slots::NO_TABLE, generation })?;
        self.claimed += 1;
        if generation != 0 {
            match self.last_free.replace(index) {
                None => slots.first_free = index,
                Some(last) => slots.slots[last as usize].row = index,
            }
        }
        Ok(())
    }

    /// Where the next rows of an archetype go. Several tables of a save may be merged into one
    /// table.
    pub(crate) fn end_of_table(
        &mut self,
        archetype: &'static Archetype,
        reshaped: u64,
    ) -> Result<Location> {
        let storage = &mut self.storage;
        let number = storage.find_table(archetype).or_else(|| storage.push_table(archetype));
        let number = number.ok_or("a space has too many tables")?;
        let table = &mut storage.tables[number];
        table.reshaped = table.reshaped.max(reshaped);
        Ok(Location { table: number, row: table.len() })
    }

    /// Points a slot at a row that is about to be filled.
    #[inline]
    pub(crate) fn claim_row(&mut self, index: u32, generation: u16, at: Location) -> Result {
        if generation == 0 {
            return Err("an entity has generation 0");
        }
        let slots = &mut self.storage.slots;
        slots.claim(index, Slot { row: at.row as u32, table: at.table as u16, generation })?;
        slots.alive += 1;
        self.claimed += 1;
        Ok(())
    }

    /// A table to fill, and the slots that give the handles of its entities.
    pub(crate) fn table(&mut self, number: usize) -> (&mut Table, &Slots) {
        (&mut self.storage.tables[number], &self.storage.slots)
    }

    pub(crate) fn finish(self) -> Result<Storage> {
        let mut storage = self.storage;
        let rows: usize = storage.tables.iter().map(Table::len).sum();
        if self.claimed != storage.slots.count() || rows != storage.len() {
            return Err("a slot is neither used nor vacant");
        }
        if let Some(index) = &mut storage.index {
            **index = super::index::TableIndex::new(&storage.tables);
        }
        storage.restore_directory(None);
        Ok(storage)
    }
}
