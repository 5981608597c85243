//! One space's slots and tables, and ways to look into them.
//!
//! Each living slot names a row that holds its index, and each row has such a slot. Tables stay in
//! the order in which the space made them, which is the order of every query.

use std::any::TypeId;

use super::memory::prefetch;
use super::slots::{Location, Slots};
use super::table::Table;
use crate::component::Component;
use crate::entity::{Entity, SpaceId};
use crate::schema::{Archetype, ComponentType};

/// The entities of one space.
pub struct Storage {
    pub(crate) slots: Slots,
    pub(crate) tables: Vec<Table>,
    /// Archetype ids with their tables, sorted.
    pub(super) by_archetype: Vec<(u32, u16)>,
    /// The last answer of [`Self::route`]: operations come in runs of the same kind.
    pub(super) last_route: Option<Route>,
    /// What changes are stamped with now. It starts at 1, after "never".
    pub(crate) tick: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Route {
    operation: TypeId,
    from: u16,
    to: u16,
}

impl Storage {
    pub(crate) fn new(space: SpaceId) -> Self {
        let (slots, tables) = (Slots::new(space), Vec::new());
        Self { slots, tables, by_archetype: Vec::new(), last_route: None, tick: 1 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.slots.alive as usize
    }

    #[inline]
    pub(crate) fn archetype(&self, at: Location) -> &'static Archetype {
        self.tables[at.table].archetype()
    }

    /// The entities of one table, by row.
    pub(crate) fn entities_of(&self, table: usize) -> impl ExactSizeIterator<Item = Entity> {
        self.tables[table].indices().iter().map(|&index| self.slots.entity(index))
    }

    #[inline(always)]
    pub(crate) fn get_at<T: Component>(&self, at: Location) -> Option<&T> {
        self.tables.get(at.table)?.column::<T>()?.get(at.row)
    }

    #[inline(always)]
    pub(crate) fn get<T: Component>(&self, entity: Entity) -> Option<&T> {
        self.get_at(self.slots.find(entity)?)
    }

    /// Records a change.
    #[inline(always)]
    pub(crate) fn get_mut_at<T: Component>(&mut self, at: Location) -> Option<&mut T> {
        let table = self.tables.get_mut(at.table)?;
        if T::TRACKED {
            table.mark_changed(ComponentType::of::<T>(), at.row, self.tick);
        }
        table.column_mut::<T>()?.get_mut(at.row)
    }

    /// Starts to load the first few of the tables themselves, though not their rows.
    #[inline]
    pub(crate) fn prefetch_tables(&self) {
        self.tables.iter().take(16).for_each(|table| prefetch(std::ptr::from_ref(table).cast()));
    }

    /// Finds or makes the table of an archetype.
    pub(crate) fn table_for(&mut self, archetype: &'static Archetype) -> usize {
        match self.by_archetype.binary_search_by_key(&archetype.id, |&(id, _)| id) {
            Ok(found) => self.by_archetype[found].1.into(),
            Err(gap) => {
                let table = self.tables.len();
                assert!(table < Slots::NO_TABLE.into(), "a space has at most 65,535 tables");
                self.tables.push(Table::new(archetype));
                self.by_archetype.insert(gap, (archetype.id, table as u16));
                table
            }
        }
    }

    /// The table that `Operation` leads to from another. `target` depends on nothing but those two.
    #[inline(always)]
    pub(super) fn route<Operation: 'static>(
        &mut self,
        from: usize,
        target: impl FnOnce() -> &'static Archetype,
    ) -> usize {
        let (operation, from) = (TypeId::of::<Operation>(), from as u16);
        match self.last_route {
            Some(last) if last.operation == operation && last.from == from => last.to.into(),
            _ => {
                let to = self.table_for(target());
                self.last_route = Some(Route { operation, from, to: to as u16 });
                to
            }
        }
    }

    /// Checks the invariants of this module and of the slots.
    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        self.slots.validate()?;
        if self.tables.iter().map(Table::len).sum::<usize>() != self.len() {
            return Err("rows and living slots differ in number");
        }
        for (number, table) in self.tables.iter().enumerate() {
            let entry = (table.archetype().id, number as u16);
            if self.by_archetype.binary_search(&entry).is_err() {
                return Err("a table cannot be found by its archetype");
            }
            for (row, entity) in self.entities_of(number).enumerate() {
                if entity.generation == 0
                    || self.slots.find(entity) != Some(Location { table: number, row })
                {
                    return Err("a row's slot leads elsewhere");
                }
            }
            for (track, latest) in table.latest.iter().enumerate() {
                let latest = latest.load(std::sync::atomic::Ordering::Relaxed);
                if latest > self.tick
                    || table.ticks(track).into_iter().flatten().any(|&tick| tick > latest)
                {
                    return Err("a tick is later than its column's summary, or than the space");
                }
            }
        }
        Ok(())
    }
}
