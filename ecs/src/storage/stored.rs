//! Safe ways for a save to read a table's columns, and for a load to fill them one by one.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use super::slots::Slots;
use super::store::Storage;
use super::table::{Table, raise};
use crate::codec::{self, Input, Packer, Shape};
use crate::component::Component;
use crate::schema::{Archetype, Column, ComponentType};
use crate::value::{Decoder, Value, ValueError};

impl Storage {
    /// Whether [`Self::table_for`] would succeed.
    pub(crate) fn can_have(&self, archetype: &Archetype) -> bool {
        self.tables.len() < Slots::NO_TABLE.into()
            || self.by_archetype.binary_search_by_key(&archetype.id, |&(id, _)| id).is_ok()
    }
}

impl Table {
    fn column_of(&self, ty: ComponentType) -> (usize, &'static Column) {
        let found = self.archetype().columns.iter().enumerate().find(|(_, column)| column.ty == ty);
        found.expect("the table has the type")
    }

    /// Encodes a block of these rows of a storable type, as [`Packer::pack`] does.
    pub(crate) fn pack(
        &self,
        ty: ComponentType,
        rows: Range<usize>,
        packer: &mut Packer,
        block: &mut Vec<u8>,
    ) -> codec::Result<usize> {
        assert!(rows.start <= rows.end && rows.end <= self.len());
        let stored = ty.descriptor().stored.as_ref().expect("the type is storable");
        let values = self.cell(self.column_of(ty).1.lane, rows.start);
        // SAFETY: that many initialised values of the type.
        unsafe { (stored.pack)(ty.descriptor().record, values, rows.len(), packer, block) }
    }
}

/// Rows that are being built after the last of a table. They join it only when they are whole.
pub(crate) struct Filling<'a> {
    table: &'a mut Table,
    rows: usize,
    /// For each column, how many of its new values are initialised.
    filled: Vec<usize>,
}

impl<'a> Filling<'a> {
    /// Makes room for rows with these entity indices and ticks of zero, if there is memory.
    pub(crate) fn new(table: &'a mut Table, indices: &[u32]) -> Option<Self> {
        let (start, rows) = (table.len(), indices.len());
        if rows > table.capacity() - start && !table.grow(rows) {
            return None;
        }
        table.open(start..start + rows);
        // SAFETY: there is room.
        unsafe { table.index_lane().add(start).copy_from_nonoverlapping(indices.as_ptr(), rows) };
        (0..table.latest.len()).for_each(|track| table.stamp_added(track, start..start + rows, 0));
        Some(Self { rows, filled: vec![0; table.archetype().columns.len()], table })
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// How many values of a type have been made.
    pub(crate) fn filled(&self, ty: ComponentType) -> usize {
        self.filled[self.table.column_of(ty).0]
    }

    /// Where the next `count` values of a type go, and their counter.
    fn next(&mut self, ty: ComponentType, count: usize) -> (*mut u8, &mut usize) {
        let (position, column) = self.table.column_of(ty);
        let filled = &mut self.filled[position];
        assert!(count <= self.rows - *filled);
        (self.table.cell(column.lane, self.table.len() + *filled), filled)
    }

    /// Decodes the next `count` values of a storable type.
    pub(crate) fn unpack(
        &mut self,
        ty: ComponentType,
        count: usize,
        shape: &Shape,
        input: &mut Input,
    ) -> codec::Result {
        let stored = ty.descriptor().stored.as_ref().expect("the type is storable");
        let (to, filled) = self.next(ty, count);
        // SAFETY: uninitialised room for that many values of the type.
        let (made, result) =
            unsafe { (stored.unpack)(ty.descriptor().record, to, count, shape, input) };
        *filled += made;
        result
    }

    /// Makes the next `count` values of a type that has a default.
    pub(crate) fn push_defaults(&mut self, ty: ComponentType, count: usize) {
        let default = ty.descriptor().default.expect("the type has a default");
        let (to, filled) = self.next(ty, count);
        // SAFETY: uninitialised room for that many values of the type.
        unsafe { default(ty.descriptor(), to, count) };
        *filled += count;
    }

    /// Makes the next value of a storable type.
    pub(crate) fn push_value(
        &mut self,
        ty: ComponentType,
        value: &Value,
    ) -> Result<(), ValueError> {
        let decode = ty.descriptor().reflection.decode.as_ref().expect("the type is storable");
        let (to, filled) = self.next(ty, 1);
        decode(to, Decoder::new(value, &Value::None)).map(|()| *filled += 1)
    }

    pub(crate) fn push<T: Component>(&mut self, value: T) {
        let (to, filled) = self.next(ComponentType::of::<T>(), 1);
        // SAFETY: uninitialised room for a `T`.
        unsafe { to.cast::<T>().write(value) };
        *filled += 1;
    }

    /// The added and the changed ticks of the new rows, if the type is tracked.
    pub(crate) fn ticks(&mut self, ty: ComponentType) -> Option<[&mut [u64]; 2]> {
        let track = self.table.column_of(ty).1.track?;
        let lanes = [self.table.added(track), self.table.changed(track)];
        // SAFETY: two lanes whose new rows `new` initialised, in a table borrowed exclusively.
        Some(lanes.map(|lane| unsafe {
            slice::from_raw_parts_mut(lane.add(self.table.len()), self.rows)
        }))
    }

    /// Adds the rows to the table. Panics unless every column is full. Their slots are the caller's job.
    pub(crate) fn finish(mut self) {
        assert!(self.filled.iter().all(|&filled| filled == self.rows));
        self.filled.clear();
        let start = self.table.len();
        // SAFETY: the indices and ticks were written by `new`, and the values have been counted.
        unsafe { self.table.set_len(start + self.rows) };
        for (track, latest) in self.table.latest.iter().enumerate() {
            let ticks = self.table.ticks(track).into_iter().flat_map(|lane| &lane[start..]);
            raise(latest, ticks.copied().max().unwrap_or(0));
        }
    }
}

impl Drop for Filling<'_> {
    fn drop(&mut self) {
        let start = self.table.len();
        for (column, &filled) in self.table.archetype().columns.iter().zip(&self.filled) {
            // SAFETY: those values are initialised, and the table does not count them.
            unsafe { self.table.drop_values([column].into_iter(), start..start + filled) };
        }
    }
}
