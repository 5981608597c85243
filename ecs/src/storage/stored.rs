//! Safe ways for a save to read a table's columns, and for a load to fill them one by one.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ops::Range;

use super::table::Table;
use super::ticks::{Ticks, raise};
use crate::codec::{self, Input, Packer, Shape};
use crate::component::Component;
use crate::schema::ComponentType;
use crate::util::bits::WORD;
use crate::value::{Decoder, Value, ValueError};

impl Table {
    /// Encodes one block of values of a storable type, from the start of `rows`, as
    /// [`Packer::pack`] does. Panics unless the first row has a value.
    pub(crate) fn pack(
        &self,
        ty: ComponentType,
        rows: Range<usize>,
        packer: &mut Packer,
        block: &mut Vec<u8>,
    ) -> codec::Result<usize> {
        assert!(rows.start < rows.end && rows.end <= self.len());
        let stored = ty.descriptor().stored.as_ref().expect("the type is storable");
        let (values, count) = match self.sparse_column(ty.id()) {
            Some(column) => {
                let run = column.runs(rows.clone()).next().filter(|run| run.row == rows.start);
                run.map(|run| (run.values, run.count))
            }
            None => self.value(ty, false, rows.start).map(|values| (values, rows.len())),
        }
        .expect("the row has a value");
        // SAFETY: `values` points to `count` initialised values of the type.
        unsafe { (stored.pack)(ty.descriptor(), values, count, packer, block) }
    }

    /// The added and the changed ticks of some rows, if the type is tracked.
    pub(crate) fn tick_lanes(
        &self,
        ty: ComponentType,
        rows: Range<usize>,
    ) -> Option<[Cow<'_, [u64]>; 2]> {
        if !ty.descriptor().tracked {
            return None;
        }
        Some(match self.sparse_column(ty.id()) {
            Some(column) => [Ticks::ADDED, Ticks::CHANGED]
                .map(|kind| rows.clone().map(|row| column.ticks(row)[kind]).collect()),
            None => {
                let track = self.track(ty.id())?;
                let [added, changed] = self.raw_ticks(track).map(|lane| &lane[rows.clone()]);
                match self.floor(track) {
                    0 => [added.into(), changed.into()],
                    floor => [added.into(), changed.iter().map(|&tick| tick.max(floor)).collect()],
                }
            }
        })
    }
}

/// Rows that are being built after a table's last row. They join the table only when they are
/// complete.
pub(crate) struct Filling<'a> {
    table: &'a mut Table,
    rows: Range<usize>,
    /// The types of the archetype, then the sparse ones that all the new rows have.
    parts: Vec<Part>,
}

struct Part {
    ty: ComponentType,
    /// How many of the new values are initialised.
    filled: usize,
    /// For a sparse type, each new row's added and changed ticks. They are written to the column
    /// when the rows join the table.
    ticks: Option<Vec<[u64; 2]>>,
}

impl<'a> Filling<'a> {
    /// Reserves rows with these entity indices and ticks of zero. Returns `None` if allocation
    /// fails. The sparse types must be distinct.
    pub(crate) fn new(
        table: &'a mut Table,
        indices: &[u32],
        sparse: &[ComponentType],
    ) -> Option<Self> {
        let (start, count) = (table.len(), indices.len());
        if count > table.capacity() - start && !table.grow(count) {
            return None;
        }
        let rows = start..start + count;
        table.unpoison(rows.clone());
        // SAFETY: the table has capacity for `count` more rows.
        unsafe { table.index_lane().add(start).copy_from_nonoverlapping(indices.as_ptr(), count) };
        table.settle_all();
        (0..table.spans.len()).for_each(|track| table.stamp_added(track, rows.clone(), 0));
        let dense = table.archetype().types().map(|ty| Part { ty, filled: 0, ticks: None });
        let sparse =
            sparse.iter().map(|&ty| Part { ty, filled: 0, ticks: Some(vec![[0; 2]; count]) });
        Some(Self { parts: dense.chain(sparse).collect(), rows, table })
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows.len()
    }

    fn position(&self, ty: ComponentType) -> usize {
        self.parts.iter().position(|part| part.ty == ty).expect("the rows have the type")
    }

    /// How many values of a type have been made.
    pub(crate) fn filled(&self, ty: ComponentType) -> usize {
        self.parts[self.position(ty)].filled
    }

    /// The address for the value of a new row, and how many values are contiguous from there on.
    fn cells(&mut self, position: usize, row: usize) -> (*mut u8, usize) {
        let Part { ty, ticks, .. } = &self.parts[position];
        match ticks {
            Some(_) => (self.table.sparse_column_mut(*ty).reserve(row), WORD - row % WORD),
            None => {
                (self.table.cell(self.table.archetype().columns[position].lane, row), usize::MAX)
            }
        }
    }

    /// Initialises the next `count` values of a type, calling `make` as often as necessary.
    ///
    /// # Safety
    /// Given uninitialised memory and a count, `make` must initialise as many values of the type as
    /// the number that it returns. That number must be the whole count, unless `make` fails.
    unsafe fn fill<E>(
        &mut self,
        ty: ComponentType,
        count: usize,
        mut make: impl FnMut(*mut u8, usize) -> (usize, Result<(), E>),
    ) -> Result<(), E> {
        let position = self.position(ty);
        let end = self.parts[position].filled + count;
        assert!(end <= self.rows.len());
        while let filled = self.parts[position].filled
            && filled < end
        {
            let (to, room) = self.cells(position, self.rows.start + filled);
            let (made, result) = make(to, room.min(end - filled));
            self.parts[position].filled += made;
            result?;
        }
        Ok(())
    }

    /// Decodes the next `count` values of a storable type.
    pub(crate) fn unpack(
        &mut self,
        ty: ComponentType,
        count: usize,
        shape: &Shape,
        input: &mut Input,
    ) -> codec::Result {
        let unpack = ty.descriptor().stored.as_ref().expect("the type is storable").unpack;
        // SAFETY: the contracts of `fill` and of `unpack` are the same.
        unsafe {
            self.fill(ty, count, |to, count| unpack(ty.descriptor(), to, count, shape, input))
        }
    }

    /// Makes the next `count` values of a type that has a default.
    pub(crate) fn push_defaults(&mut self, ty: ComponentType, count: usize) {
        let default = ty.descriptor().default.expect("the type has a default");
        // SAFETY: `default` initialises all the values.
        let Ok(()) = unsafe {
            self.fill::<std::convert::Infallible>(ty, count, |to, count| {
                default(ty.descriptor(), to, count);
                (count, Ok(()))
            })
        };
    }

    /// Makes the next value of a storable type.
    pub(crate) fn push_value(
        &mut self,
        ty: ComponentType,
        value: &Value,
    ) -> Result<(), ValueError> {
        let decode = ty.descriptor().decode.expect("the type is storable");
        // SAFETY: `decode` initialises one value, unless it fails.
        unsafe {
            self.fill(ty, 1, |to, _| {
                let result = decode(ty.descriptor(), to, Decoder::new(value, &Value::None));
                (result.is_ok().into(), result)
            })
        }
    }

    pub(crate) fn push<T: Component>(&mut self, value: T) {
        let position = self.position(ComponentType::of::<T>());
        let filled = self.parts[position].filled;
        assert!(filled < self.rows.len());
        // SAFETY: the cell is uninitialised memory for a `T`.
        unsafe { self.cells(position, self.rows.start + filled).0.cast::<T>().write(value) };
        self.parts[position].filled += 1;
    }

    /// Sets the [added](Ticks::ADDED) or [changed](Ticks::CHANGED) tick of some of the new rows, counted
    /// from 0, if the type is tracked.
    pub(crate) fn set_ticks(
        &mut self,
        ty: ComponentType,
        kind: usize,
        rows: Range<usize>,
        tick: u64,
    ) {
        assert!(rows.end <= self.rows.len());
        let position = self.position(ty);
        if let Some(ticks) = &mut self.parts[position].ticks {
            ticks[rows].iter_mut().for_each(|pair| pair[kind] = tick);
        } else if let Some(track) = self.table.archetype().columns[position].track {
            let lane = [self.table.added(track), self.table.changed(track)][kind];
            // SAFETY: the new rows are within the capacity, in a table borrowed exclusively.
            rows.for_each(|row| unsafe { lane.add(self.rows.start + row).write(tick) });
            raise(&self.table.spans[track].latest, tick);
        }
    }

    /// Adds the rows to the table. Panics unless every column is full. The caller must update the
    /// rows' slots.
    pub(crate) fn finish(mut self) {
        assert!(self.parts.iter().all(|part| part.filled == self.rows.len()));
        let reshaped = self.table.reshaped;
        self.table.note_arrivals(self.rows.clone(), reshaped.max(self.table.latest()));
        self.table.reshaped = reshaped;
        // SAFETY: `new` wrote the indices and ticks, and the assertion shows that every value is
        // initialised.
        unsafe { self.table.set_len(self.rows.end) };
        for Part { ty, ticks, .. } in std::mem::take(&mut self.parts) {
            for (row, ticks) in self.rows.clone().zip(ticks.unwrap_or_default()) {
                // SAFETY: the value is written, and the sparse column does not yet mark this new row as having a value.
                unsafe { self.table.sparse_column_mut(ty).admit(row, ticks) };
            }
        }
    }
}

impl Drop for Filling<'_> {
    fn drop(&mut self) {
        for position in 0..self.parts.len() {
            let Part { ty, filled, .. } = self.parts[position];
            let Some(drop) = ty.descriptor().drop else { continue };
            for row in self.rows.clone().take(filled) {
                // SAFETY: the value is initialised, and lies beyond the table's length, so the
                // table will not drop it.
                unsafe { drop(ty.descriptor(), self.cells(position, row).0, 1) };
            }
        }
    }
}
