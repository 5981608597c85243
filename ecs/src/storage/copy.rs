//! Copying a row, a table or all of a storage, through the descriptors.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use super::memory::{HUGE_BLOCK, copy_past_cache};
use super::rows::adopt_row;
use super::slots::Location;
use super::store::Storage;
use super::table::Table;
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::Column;
use crate::util::unwind::HeldPanic;

impl Table {
    /// Names the first type whose values cannot be copied.
    pub(crate) fn check_copy(&self) -> Result<(), Error> {
        let mut descriptors = self.archetype().types().map(|ty| ty.descriptor());
        match descriptors.find(|descriptor| self.len() > 0 && !descriptor.can_copy()) {
            Some(descriptor) => Err(Error::NotCloneable { component: descriptor.type_name }),
            None => Ok(()),
        }
    }

    /// Becomes a copy of `source`, in the same memory if it fits. A panic leaves the table empty.
    pub(crate) fn copy_from(&mut self, source: &Self) {
        self.truncate(0);
        let (archetype, len) = (source.archetype(), source.len());
        if !std::ptr::eq(self.archetype(), archetype) {
            *self = Self::new(archetype);
        }
        self.reshaped = source.reshaped;
        for (mine, theirs) in self.latest.iter_mut().zip(&source.latest) {
            *mine.get_mut() = theirs.load(Relaxed);
        }
        if len == 0 {
            return;
        }
        self.reserve(len);
        let huge = len * archetype.row_size >= HUGE_BLOCK;
        // SAFETY: the layouts are the same, there is room, and every lane is written before the
        // rows are counted. Only `Copy` values, ticks and indices are copied by their bytes.
        unsafe {
            let copy_bytes = |from: *mut u8, to: *mut u8, size: usize| match huge {
                true => copy_past_cache(from, to, size * len),
                false => from.copy_to_nonoverlapping(to, size * len),
            };
            for Column { ty, lane, track, .. } in &archetype.columns {
                let (from, to) = (source.cell(*lane, 0), self.cell(*lane, 0));
                match ty.descriptor() {
                    plain if plain.bytewise && !plain.derived => copy_bytes(from, to, lane.size),
                    other => other.copy(from, to, len),
                }
                if let Some(track) = *track {
                    copy_bytes(source.added(track).cast(), self.added(track).cast(), 8);
                    copy_bytes(source.changed(track).cast(), self.changed(track).cast(), 8);
                }
            }
            copy_bytes(source.index_lane().cast(), self.index_lane().cast(), 4);
            self.set_len(len);
        }
    }
}

impl Storage {
    /// Becomes a copy of `source`, but for the space id. A panic leaves the storage empty.
    pub(crate) fn copy_from(&mut self, source: &Self) {
        self.slots.copy_from(&source.slots);
        self.by_archetype.clone_from(&source.by_archetype);
        (self.last_route, self.tick) = (None, source.tick);
        let mut panic = HeldPanic::default();
        let mut whole = false;
        panic.catch(|| {
            self.tables.truncate(source.tables.len());
            let missing = &source.tables[self.tables.len()..];
            self.tables.extend(missing.iter().map(|table| Table::new(table.archetype())));
            self.tables
                .iter_mut()
                .zip(&source.tables)
                .for_each(|(mine, theirs)| mine.copy_from(theirs));
            whole = true;
        });
        if !whole {
            panic.catch(|| self.clear());
            self.tables.clear();
            self.by_archetype.clear();
        }
        panic.resume();
    }

    /// Despawns the living entities of a copy that a panic left half made.
    pub(crate) fn discard(&mut self, made: &[Entity], panic: &mut HeldPanic) {
        for &entity in made.iter().rev() {
            let at = self.slots.find(entity).expect("it is alive");
            panic.catch(|| self.despawn(at));
        }
    }

    /// Replaces the handles inside a living entity.
    pub(crate) fn remap(&mut self, entity: Entity, map: &mut impl FnMut(Entity) -> Entity) {
        let Location { table, row } = self.slots.find(entity).expect("it is alive");
        self.tables[table].remap(row..row + 1, map);
    }

    /// Spawns a copy of one entity. Handles inside it stay as they are.
    pub(crate) fn copy_row(&mut self, at: Location) -> Entity {
        let table = &mut self.tables[at.table];
        assert!(at.row < table.len());
        self.slots.check_room(1);
        table.reserve(1);
        // SAFETY: the row exists, and every value of the next free one is written.
        unsafe {
            for column in &table.archetype().columns {
                let (from, to) =
                    (table.cell(column.lane, at.row), table.cell(column.lane, table.len()));
                column.ty.descriptor().copy(from, to, 1);
            }
            adopt_row(&mut self.slots, table, at.table, self.tick)
        }
    }
}
