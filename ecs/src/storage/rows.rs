//! Operations on one entity: borrowing a component, adding and removing components, despawning and transferring.
//!
//! Each operation first does all that can panic, and runs user code only once the entities' slots and the tables' rows
//! are consistent again.
//!
//! A table keeps its dense data in *lanes*: arrays with one element per row, for values, ticks and entity indices. A
//! *track* is a column's position among the table's tracked columns.
#![allow(unsafe_code)]

use std::any::type_name;

use super::any::{AnyComponent, AnyMut, AnyRef};
use super::bundle::Bundle;
use super::memory::{copy_value, move_value_and_fill_gap, prefetch};
use super::slots::{Location, Slots};
use super::spawn::adopt_row;
use super::store::Storage;
use super::table::Table;
use super::ticks::raise;
use crate::component::Component;
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::{Archetype, ComponentType};

// Keys for `Storage::route`.
struct Inserting<B>(B);
struct Removing<B>(B);

impl Storage {
    /// One component of an entity, or the reason why there is none.
    #[inline(always)]
    pub(crate) fn component<T: Component>(&self, entity: Entity) -> Result<&T, Error> {
        let (_, value) = self.find_component::<T>(entity, ComponentType::of::<T>())?;
        // SAFETY: an initialised `T`, borrowed with the storage.
        Ok(unsafe { &*value })
    }

    /// Like [`Self::component`], but it borrows the component mutably, and records that as a change.
    #[inline(always)]
    pub(crate) fn component_mut<T: Component>(&mut self, entity: Entity) -> Result<&mut T, Error> {
        let ty = ComponentType::of::<T>();
        let (at, value) = self.find_component::<T>(entity, ty)?;
        let tracked = if T::TRACKED { Archetype::bit(ty.id()) } else { 0 };
        let table = &mut self.tables.values_mut(tracked)[at.table];
        if T::TRACKED {
            table.mark_changed(ty, at.row, self.tick);
        } else if let Some(record) = table.untracked_record(ty.id(), T::SPARSE) {
            record.touch(at.row, 0);
        }
        // SAFETY: an initialised `T`, and the storage is borrowed exclusively.
        Ok(unsafe { &mut *value })
    }

    /// Where an entity is, and the address of its initialised `T`. `ty` is the type of `T`.
    #[inline(always)]
    fn find_component<T: Component>(
        &self,
        entity: Entity,
        ty: ComponentType,
    ) -> Result<(Location, *mut T), Error> {
        let at = self.locate(entity)?;
        let table = &self.tables[at.table];
        // A living slot's row exists, so a dense column needs no bounds check.
        let value = match T::SPARSE {
            true => table.value(ty, true, at.row).map(<*mut u8>::cast),
            false => table.values(ty.id()).map(|column| column.cast::<T>().wrapping_add(at.row)),
        };
        match value {
            Some(value) => Ok((at, value)),
            None => Err(Error::Missing {
                subject: self.subject_in(table, entity),
                component: type_name::<T>(),
            }),
        }
    }

    /// Returns the components that were replaced, for the caller to drop.
    #[inline]
    pub(crate) fn insert<B: Bundle>(&mut self, at: Location, bundle: B) -> B::Replaced {
        self.insert_inline(at, bundle)
    }

    /// [`Self::insert`], always inlined. Inserting a sparse component takes so few instructions that a call would add a
    /// third to its time.
    #[inline(always)]
    pub(crate) fn insert_inline<B: Bundle>(&mut self, at: Location, bundle: B) -> B::Replaced {
        let had = self.archetype(at);
        let to = match B::DENSE {
            true => self.route::<Inserting<B>>(at.table, || B::added_to(had)),
            false => at.table,
        };
        B::assert_distinct();
        assert!(at.row < self.tables[at.table].len());
        // SAFETY: the row exists and loses nothing. What it gains is the bundle, written next.
        let row = if to == at.table { at.row } else { unsafe { self.move_row(at, to) } };
        let table = &mut self.tables[to];
        // SAFETY: the row exists, and what the entity had is initialised in it.
        let replaced = unsafe { bundle.put(B::columns(table), table, row, had, self.tick) };
        // A row that has moved counts as written in every column.
        if B::DENSE && to == at.table && table.pages.get().is_some() {
            B::each_type(&mut |ty| {
                _ = table.untracked_record(ty.id(), false).inspect(|record| record.touch(row, 0))
            });
        }
        if B::TRACKED {
            B::each_type(&mut |ty| match table.track(ty.id()) {
                Some(track) if !had.has(ty) => {
                    table.stamp_added(track, row..row + 1, self.tick);
                }
                _ => table.mark_changed(ty, row, self.tick),
            });
        }
        if B::SPARSE {
            self.index_sparse_columns(to);
        }
        replaced
    }

    /// Removes a bundle that is one sparse component, if the entity has it.
    #[inline(always)]
    pub(crate) fn take_sparse<B: Bundle>(&mut self, at: Location) -> Option<B> {
        B::take_sparse(self.tables.get_mut(at.table)?, at.row)
    }

    /// Panics unless the entity has the whole bundle.
    #[inline]
    pub(crate) fn remove<B: Bundle>(&mut self, at: Location) -> B {
        let had = self.archetype(at);
        let columns = B::columns(&self.tables[at.table]);
        let to = match B::DENSE {
            true => self.route::<Removing<B>>(at.table, || B::removed_from(had)),
            false => at.table,
        };
        B::assert_distinct();
        assert!(at.row < self.tables[at.table].len());
        if B::DENSE {
            assert!(!B::SPARSE || B::find_type(|ty| !self.has(at, ty)).is_none());
            self.reserve_rows(to, 1);
        }
        if B::TRACKED && had.disabled && !self.tables[to].archetype().disabled {
            self.note_return(at);
        }
        // SAFETY: the row exists, and has the types, which differ. The move forgets exactly the values
        // that were read from lanes, and nothing can panic now that there is room.
        unsafe {
            let bundle = B::read(columns, &mut self.tables[at.table], at.row);
            if B::DENSE {
                self.move_row(at, to);
            }
            bundle
        }
    }

    #[inline]
    pub(crate) fn get_any(&self, at: Location, ty: ComponentType) -> Option<AnyRef<'_>> {
        let value = self.tables.get(at.table)?.value(ty, ty.is_sparse(), at.row)?;
        // SAFETY: an initialised value of the type, borrowed with the storage.
        Some(unsafe { AnyRef::new(ty, value) })
    }

    /// Runs `change` on a component, and records a change if it succeeds.
    #[inline]
    pub(crate) fn change_any<E>(
        &mut self,
        at: Location,
        ty: ComponentType,
        change: impl FnOnce(AnyMut<'_>) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        // A change that fails or panics may still have modified the value.
        self.touch(at.table, ty, at.row..at.row + 1);
        let table = self.tables.get_mut(at.table)?;
        // SAFETY: an initialised value of the type, and the storage is borrowed exclusively.
        let changed = change(unsafe { AnyMut::new(ty, table.value(ty, ty.is_sparse(), at.row)?) });
        Some(changed.map(|()| table.mark_changed(ty, at.row, self.tick)))
    }

    /// Lends out a component together with the slots, so that the caller can check which of the
    /// component's handles are alive. No change tick is written.
    #[inline]
    pub(crate) fn inspect_handles<R>(
        &mut self,
        at: Location,
        ty: ComponentType,
        inspect: impl FnOnce(AnyMut<'_>, &Slots) -> R,
    ) -> Option<R> {
        self.touch(at.table, ty, at.row..at.row + 1);
        self.read_handles(at, ty, inspect)
    }

    /// Like [`Self::inspect_handles`], for a caller that leaves the value as it is. Walking a
    /// value's handles needs a mutable reference even so.
    #[inline]
    pub(crate) fn read_handles<R>(
        &mut self,
        at: Location,
        ty: ComponentType,
        inspect: impl FnOnce(AnyMut<'_>, &Slots) -> R,
    ) -> Option<R> {
        let value = self.tables.get_mut(at.table)?.value(ty, ty.is_sparse(), at.row)?;
        // SAFETY: an initialised value of the type, and the storage is borrowed exclusively.
        let value = unsafe { AnyMut::new(ty, value) };
        Some(inspect(value, &self.slots))
    }

    /// Makes room for more entities with the components of a bundle.
    pub(crate) fn reserve(&mut self, number: usize, additional: usize) {
        self.reserve_rows(number, additional);
        let table = &self.tables[number];
        table.poison(table.len()..table.capacity());
        self.slots.slots.reserve(additional);
    }

    /// Returns the component that was replaced, for the caller to drop.
    pub(crate) fn insert_any(
        &mut self,
        at: Location,
        mut component: AnyComponent,
    ) -> Option<AnyComponent> {
        let ty = component.ty();
        let swap = |mut old: AnyMut<'_>| -> Result<(), ()> {
            old.swap(&mut component);
            Ok(())
        };
        if self.change_any(at, ty, swap).is_some() {
            return Some(component);
        }
        // SAFETY: the entity lacks the type, and the component is one value of it.
        unsafe { self.add_with(at, ty, |cell| component.move_to(cell)) };
        None
    }

    /// Gives an entity a component, which `write` puts into its cell.
    ///
    /// # Safety
    /// The entity lacks the type, and `write` initialises one value of it without panicking.
    #[inline]
    pub(crate) unsafe fn add_with(
        &mut self,
        at: Location,
        ty: ComponentType,
        write: impl FnOnce(*mut u8),
    ) {
        assert!(at.row < self.tables[at.table].len());
        if ty.is_sparse() {
            let column = self.tables[at.table].sparse_column_mut(ty);
            write(column.reserve(at.row));
            // SAFETY: the row had no such value, and has one now.
            unsafe { column.admit(at.row, [self.tick; 2]) };
            self.index_sparse_columns(at.table);
            return;
        }
        let to = self.table_for(self.archetype(at).with(ty));
        // SAFETY: the row exists and loses nothing. What it gains is written next, with its ticks.
        let row = unsafe { self.move_row(at, to) };
        let table = &mut self.tables[to];
        write(table.value(ty, false, row).expect("the table has the type"));
        if let Some(track) = table.track(ty.id()) {
            table.stamp_added(track, row..row + 1, self.tick);
        }
    }

    /// Drops a sparse component, if the entity has it.
    #[inline]
    pub(crate) fn drop_sparse(&mut self, at: Location, ty: ComponentType) {
        let column = self.tables[at.table].existing_column_mut(ty);
        if let Some((value, drop)) =
            column.and_then(|column| column.evict(at.row)).zip(ty.descriptor().drop)
        {
            // SAFETY: an initialised value of the type, which is now marked as absent from its column.
            unsafe { drop(ty.descriptor(), value, 1) };
        }
    }

    /// Returns the component, if the entity had it.
    pub(crate) fn remove_any(&mut self, at: Location, ty: ComponentType) -> Option<AnyComponent> {
        // SAFETY: an initialised value of the type, which the storage forgets.
        self.remove_with(at, ty, |value| unsafe { AnyComponent::read(ty, value) })
    }

    /// Removes a component without dropping it, if the entity has it. `take` is called first, and
    /// can move the value out.
    #[inline]
    pub(crate) fn remove_with<R>(
        &mut self,
        at: Location,
        ty: ComponentType,
        take: impl FnOnce(*mut u8) -> R,
    ) -> Option<R> {
        if ty.is_sparse() {
            return self.tables[at.table].existing_column_mut(ty)?.evict(at.row).map(take);
        }
        let value = self.tables[at.table].value(ty, false, at.row)?;
        let to = self.table_for(self.archetype(at).without(ty));
        self.reserve_rows(to, 1);
        if ty.descriptor().disables {
            self.note_return(at);
        }
        let taken = take(value);
        // SAFETY: the row exists. The move forgets the value that was taken, and has room, so it cannot panic.
        unsafe { self.move_row(at, to) };
        Some(taken)
    }

    /// Despawns the entity at a location. The caller passes the entity, since reading it from the row would be one more
    /// cache miss.
    #[inline(always)]
    pub(crate) fn despawn(&mut self, entity: Entity, at: Location) {
        let table = &mut self.tables[at.table];
        assert!(at.row < table.len());
        debug_assert_eq!(table.indices()[at.row], entity.index);
        self.slots.release(entity.index);
        if table.archetype().needs_drop || table.sparse.is_some() {
            self.drop_row(at);
        } else {
            // SAFETY: the assertion showed that the row exists, and it has nothing to drop.
            unsafe { self.close_gap(at) };
        }
    }

    /// Removes a row and drops its values. The row is swapped to the end first, so that the table is consistent when a
    /// `Drop` runs.
    #[inline(never)]
    fn drop_row(&mut self, at: Location) {
        let table = &mut self.tables[at.table];
        let last = table.len() - 1;
        table.note_gap(at.row, self.tick);
        if at.row != last {
            table.swap(at.row, last);
            self.slots.relocate(table.indices()[at.row], at);
        }
        if last == 0 {
            self.note_emptied(at.table);
        }
        self.tables[at.table].truncate(last);
    }

    /// Prefetches the value and the changed tick that replacing a tracked component will write, and returns whether
    /// the row has such a component. Stores complete in order, so their cache misses would not overlap by themselves.
    /// `is_sparse` is passed so that the optimiser sees a constant.
    #[inline(always)]
    pub(crate) fn prefetch_write(&self, at: Location, ty: ComponentType, is_sparse: bool) -> bool {
        let table = &self.tables[at.table];
        let Some(value) = table.value(ty, is_sparse, at.row) else { return false };
        prefetch(value);
        if let Some(ticks) = table.ticks_of(ty.id(), is_sparse) {
            prefetch(ticks.changed(at.row, is_sparse).cast());
        }
        true
    }

    /// Prefetches the memory that removing an entity will touch, `soon` removals from now: its row,
    /// and the slot of the row that will fill the gap.
    #[inline]
    pub(crate) fn prefetch_removal(&self, entity: Entity, soon: usize) {
        let Some(at) = self.slots.find(entity) else { return };
        let table = &self.tables[at.table];
        table.all_lanes().for_each(|lane| prefetch(table.cell(lane, at.row)));
        if let Some(&filler) = table.indices().iter().nth_back(soon) {
            self.slots.prefetch(filler);
        }
    }

    /// Moves an entity to another space, where it counts as new. Handles inside it stay as they are.
    #[inline]
    pub(crate) fn transfer_row(&mut self, at: Location, to: &mut Self, number: usize) -> Entity {
        to.slots.check_room(1);
        to.reserve_rows(number, 1);
        let (source, target) = (&mut self.tables[at.table], &mut to.tables[number]);
        assert!(std::ptr::eq(source.archetype(), target.archetype()));
        let (index, row) = (source.indices()[at.row], target.len());
        self.slots.release(index);
        let has_sparse = source.sparse.is_some();
        if let Some(sparse) = &mut source.sparse {
            std::hint::cold_path();
            sparse.give_row(at.row, &mut target.sparse, row, Some(to.tick));
        }
        // SAFETY: the row exists, and a table of the same layout has room for it. Its values are moved: the target
        // table takes ownership, and the source forgets them.
        let entity = unsafe {
            for &lane in &source.archetype().lanes {
                copy_value(source.cell(lane, at.row), target.cell(lane, row), lane.size);
            }
            self.close_gap(at);
            adopt_row(&mut to.slots, target, number, to.tick)
        };
        if has_sparse {
            to.index_sparse_columns(number);
        }
        entity
    }

    /// Moves a row to another table, and returns its row there. Panics only before it has begun.
    ///
    /// # Safety
    /// The row exists. Values that the other table has no column for become the caller's, who also
    /// initialises, before anything can panic, the values and ticks that only the other table has.
    #[inline]
    unsafe fn move_row(&mut self, at: Location, to: usize) -> usize {
        self.reserve_rows(to, 1);
        let [source, target] = self.tables.get_disjoint_mut([at.table, to]).expect("two tables");
        let (row, last) = (target.len(), source.len() - 1);
        source.note_gap(at.row, self.tick);
        // SAFETY: the row exists, there is room, and a component has one size in every table. Each lane of the source's
        // last row is copied into the gap before that row is cut off.
        unsafe {
            // One pass over the columns both moves the row and fills its gap, so each column is looked at only once.
            for column in &source.archetype().columns {
                let (size, values) = (column.lane.size, source.lane(column.lane.offset));
                let destination = target.values(column.id).map(|start| start.add(row * size));
                let filler = (at.row != last).then(|| values.add(last * size));
                move_value_and_fill_gap(values.add(at.row * size), destination, filler, size);
            }
            if source.archetype().tracked > 0 {
                move_ticks_and_fill_gap(source, at.row, target);
            }
            let indices = source.index_lane();
            let (index, filler) = (*indices.add(at.row), *indices.add(last));
            indices.add(at.row).write(filler);
            target.index_lane().add(row).write(index);
            source.set_len(last);
            target.set_len(row + 1);
            // If the row was the last, both indices are the same, and the second call overwrites the first.
            self.slots.relocate(filler, at);
            self.slots.relocate(index, Location { table: to, row });
        }
        source.poison(last..last + 1);
        target.note_arrivals(row..row + 1, self.tick);
        if source.sparse.is_some() {
            self.move_sparse_values(at, Location { table: to, row });
        }
        if last == 0 {
            self.note_emptied(at.table);
        }
        row
    }

    /// Moves a row's sparse values to its new table, and fills the gap with those of the row that was last. This is not
    /// inlined, so that it adds no register pressure to moves in tables without sparse columns.
    #[cold]
    #[inline(never)]
    fn move_sparse_values(&mut self, from: Location, to: Location) {
        let [source, target] =
            self.tables.get_disjoint_mut([from.table, to.table]).expect("two tables");
        let last = source.len();
        if let Some(sparse) = &mut source.sparse {
            sparse.give_row(from.row, &mut target.sparse, to.row, None);
            if from.row != last {
                sparse.move_row(last, from.row);
            }
        }
        self.index_sparse_columns(to.table);
    }

    /// Fills the place of a row that has left with the table's last row.
    ///
    /// # Safety
    /// The row exists, and has no sparse values. Its other values become the caller's.
    #[inline(always)]
    unsafe fn close_gap(&mut self, at: Location) {
        let table = &mut self.tables[at.table];
        table.note_gap(at.row, self.tick);
        // SAFETY: the caller's contract.
        if let Some(moved) = unsafe { table.fill_hole(at.row) } {
            self.slots.relocate(moved, at);
        } else if at.row == 0 {
            self.note_emptied(at.table);
        }
    }
}

/// Copies a row's ticks to the row after the last of `target`, for each tracked type that both tables have. Then it
/// overwrites them with the ticks of the source's last row.
///
/// # Safety
/// The row exists, and `target` has room for one more.
unsafe fn move_ticks_and_fill_gap(source: &mut Table, row: usize, target: &mut Table) {
    let (last, new_row) = (source.len() - 1, target.len());
    for column in &source.archetype().columns {
        let Some(from) = column.track else { continue };
        // SAFETY: the caller's contract, and the tracks are those of their tables.
        unsafe {
            let [added, changed] = [source.added(from), source.changed(from)]
                .map(|lane| lane.add(row).replace(*lane.add(last)));
            if let Some(to) = target.track(column.id) {
                let changed = changed.max(source.floor(from));
                if changed < target.floor(to) {
                    target.settle(to);
                }
                target.added(to).add(new_row).write(added);
                target.changed(to).add(new_row).write(changed);
                raise(&target.spans[to].latest, changed);
            }
        }
    }
}
