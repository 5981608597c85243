//! Rows and components whose types are known only while the program runs.
//!
//! As in `rows`, user code runs only while slots and rows agree. A `Clone` that panics leaks the
//! values of the rows that were being built.
#![allow(unsafe_code)]

use super::bundle::Bundle;
use super::rows::NewRows;
use super::slots::Location;
use super::store::Storage;
use crate::schema::ComponentType;
use crate::storage::{AnyComponent, AnyMut, AnyRef};

impl Storage {
    #[inline]
    fn address_of(&self, at: Location, ty: ComponentType) -> Option<*mut u8> {
        let table = self.tables.get(at.table).filter(|table| at.row < table.len())?;
        Some(table.values(ty.id())?.wrapping_add(at.row * ty.descriptor().layout.size()))
    }

    #[inline]
    pub(crate) fn get_any(&self, at: Location, ty: ComponentType) -> Option<AnyRef<'_>> {
        // SAFETY: a row below `len` of the type's column, borrowed with the storage.
        self.address_of(at, ty).map(|value| unsafe { AnyRef::new(ty, value) })
    }

    /// Runs `change` on a component, and records a change if it succeeds.
    #[inline]
    pub(crate) fn change_any<E>(
        &mut self,
        at: Location,
        ty: ComponentType,
        change: impl FnOnce(AnyMut<'_>) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        // SAFETY: a row below `len` of the type's column, and the storage is borrowed exclusively.
        let changed = change(unsafe { AnyMut::new(ty, self.address_of(at, ty)?) });
        Some(changed.map(|()| self.tables[at.table].mark_changed(ty, at.row, self.tick)))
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
        assert!(at.row < self.tables[at.table].len());
        let (to, size) =
            (self.table_for(self.archetype(at).with(ty)), ty.descriptor().layout.size());
        // SAFETY: the row exists and loses nothing. What it gains is written next, with its ticks.
        let row = unsafe { self.move_row(at, to) };
        let table = &mut self.tables[to];
        let cell = table.values(ty.id()).expect("the table has the type").wrapping_add(row * size);
        // SAFETY: the value moves into its uninitialised cell.
        component.give(|value| unsafe { value.copy_to_nonoverlapping(cell, size) });
        if let Some(track) = table.track(ty.id()).filter(|_| ty.descriptor().tracked) {
            table.stamp_added(track, row..row + 1, self.tick);
        }
        None
    }

    /// Returns the component, if the entity had it.
    pub(crate) fn remove_any(&mut self, at: Location, ty: ComponentType) -> Option<AnyComponent> {
        self.address_of(at, ty)?;
        let to = self.table_for(self.archetype(at).without(ty));
        self.tables[to].reserve(1);
        // SAFETY: the row exists. The move forgets the value that was read, and has room, so it
        // cannot panic.
        unsafe {
            let component = AnyComponent::read(ty, self.address_of(at, ty)?);
            self.move_row(at, to);
            Some(component)
        }
    }

    /// Adds a row to table `number` for each bundle, with clones of the `originals` in the columns
    /// that the bundle lacks. If the iterator's lower bound is exact, a panic adds no row.
    pub(crate) fn spawn_clones<B: Bundle>(
        &mut self,
        number: usize,
        originals: &[impl AsRef<AnyComponent>],
        mut bundles: impl Iterator<Item = B>,
    ) {
        while let Some(first) = bundles.next() {
            let (slots, table) = (&mut self.slots, &mut self.tables[number]);
            let room = table.make_room(bundles.size_hint().0.saturating_add(1));
            slots.check_room(room);
            let (columns, start) = (B::columns(table), table.len());
            let mut end = start;
            std::iter::once(first).chain(bundles.by_ref().take(room - 1)).for_each(|bundle| {
                // SAFETY: `take` holds the count to the room, whatever the iterator claims.
                unsafe { bundle.write(columns, end) };
                end += 1;
            });
            let others = table.archetype().columns.iter();
            for column in others.filter(|column| !B::contains(column.ty)) {
                let original = originals.iter().map(AsRef::as_ref).find(|o| o.ty() == column.ty);
                let original = original.expect("there is an original for each column");
                // SAFETY: uninitialised cells of the original's type, within the capacity.
                unsafe { original.fill(table.cell(column.lane, start), end - start) };
            }
            let full = end == table.capacity();
            // Every column has been written, by the bundles or from an original.
            drop(NewRows { slots, table, number, end, now: self.tick });
            if !full {
                break;
            }
        }
    }
}
