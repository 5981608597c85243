//! Hand-written code for the jobs where the layout of Spaces itself sets the limit.
//!
//! It knows every type, as the plain limit does. But it keeps what Spaces promises: a handle has 16 bytes and is checked
//! for its space and generation, a value is found by table and row, and a tracked write leaves a tick for its row.

use std::hint::black_box;

use super::{Position, Table, Value};
use crate::entities::{hash, total};
use crate::trial::{Job, Trial, Work};

#[derive(Clone, Copy)]
struct Handle {
    index: u32,
    generation: u16,
    space: u64,
}

#[derive(Clone, Copy)]
#[repr(align(8))]
struct Slot {
    row: u32,
    table: u16,
    generation: u16,
}

struct Slots {
    space: u64,
    slots: Vec<Slot>,
}

impl Slots {
    /// The slots and the handles of entities that are in these tables and rows.
    fn new(places: impl Iterator<Item = (u16, usize)>) -> (Self, Vec<Handle>) {
        let (space, generation) = (7, 1);
        let slots =
            Vec::from_iter(places.map(|(table, row)| Slot { row: row as u32, table, generation }));
        let handles = (0..slots.len() as u32).map(|index| Handle { index, generation, space });
        (Self { space, slots }, handles.collect())
    }

    fn in_one_table(entities: usize) -> (Self, Vec<Handle>) {
        Self::new((0..entities).map(|row| (0, row)))
    }

    /// An entity's table and row.
    #[inline(always)]
    fn find(&self, handle: Handle) -> Option<(usize, usize)> {
        let slot = self.slots.get(handle.index as usize)?;
        (slot.generation == handle.generation && handle.space == self.space)
            .then_some((slot.table.into(), slot.row as usize))
    }

    /// An entity's value, given one type's column in each table. A table without the type has an empty column.
    #[inline(always)]
    fn get<'a, T>(&self, columns: &'a [Vec<T>], handle: Handle) -> Option<&'a T> {
        let (table, row) = self.find(handle)?;
        columns.get(table)?.get(row)
    }
}

/// The sparse values of 64 rows.
#[derive(Clone)]
struct Page {
    present: u64,
    values: Box<[Value; 64]>,
}

pub(super) fn trial(Work { job, entities, .. }: Work) -> Option<Trial> {
    Some(match job {
        Job::RandomGet | Job::GetInOrder => {
            let (slots, handles) = Slots::in_one_table(entities);
            let columns = vec![Table::new(0..entities).positions];
            reading(job, slots, columns, handles, |found: Option<&Position>| {
                found.unwrap().0.x.to_bits().into()
            })
        }
        Job::GetMissing => {
            let place = |i| if i % 64 == 0 { (1, i / 64) } else { (0, i - i / 64 - 1) };
            let (slots, handles) = Slots::new((0..entities).map(place));
            let columns = vec![Vec::new(), vec![Value(1.0); entities.div_ceil(64)]];
            reading(job, slots, columns, handles, |found| found.is_none().into())
        }
        Job::Iterate => tracked_loop(entities),
        Job::AddRemove => sparse_add_remove(entities),
        _ => return None,
    })
}

fn reading<T: 'static>(
    job: Job,
    slots: Slots,
    columns: Vec<Vec<T>>,
    handles: Vec<Handle>,
    read: impl Fn(Option<&T>) -> u64 + 'static,
) -> Trial {
    let run = move |(slots, columns, handles, sum): &mut (Slots, Vec<_>, Vec<_>, u64)| {
        *sum = handles.iter().map(|&handle| read(slots.get(columns, handle))).sum();
    };
    Trial::new((slots, columns, job.order(handles), 0), run, |&mut (.., sum)| sum)
        .aside("checked handles")
}

/// A loop that may be left after any row, as a `for` loop may, and so must give each row its tick as it goes.
fn tracked_loop(entities: usize) -> Trial {
    let run = |(rows, ticks): &mut (Table, Vec<u64>)| {
        let (now, mut row) = (black_box(1), 0);
        let len = ticks.len();
        let (positions, velocities) = (&mut rows.positions[..len], &rows.velocities[..len]);
        let end = black_box(len);
        while row < len && row != end {
            ticks[row] = now;
            positions[row].0 += velocities[row].0;
            row += 1;
        }
    };
    Trial::new((Table::new(0..entities), vec![0; entities]), run, |(rows, _)| rows.digest())
        .aside("with ticks")
}

fn sparse_add_remove(entities: usize) -> Trial {
    struct World {
        slots: Slots,
        handles: Vec<Handle>,
        /// The sparse column of each table.
        columns: Vec<Vec<Page>>,
        rows: Table,
    }
    let add = |World { slots, handles, columns, .. }: &mut World| {
        for &handle in &*handles {
            let (table, row) = slots.find(handle).unwrap();
            let page = &mut columns[table][row / 64];
            page.present |= 1 << (row % 64);
            page.values[row % 64] = Value(1.0);
        }
    };
    let remove = |World { slots, handles, columns, .. }: &mut World| {
        for &handle in &*handles {
            let (table, row) = slots.find(handle).unwrap();
            let page = &mut columns[table][row / 64];
            assert!(page.present >> (row % 64) & 1 != 0);
            page.present &= !(1 << (row % 64));
        }
    };
    let digest = |world: &mut World| {
        let values = world.columns.iter().flatten().flat_map(|page| {
            let present = (0..64).filter(|bit| page.present >> bit & 1 != 0);
            present.map(|bit| hash([&page.values[bit].0]))
        });
        total([world.rows.digest(), total(values)])
    };
    let (slots, handles) = Slots::in_one_table(entities);
    let empty = Page { present: 0, values: Box::new([Value(0.0); 64]) };
    let columns = vec![vec![empty; entities.div_ceil(64)]];
    let world = World { slots, handles, columns, rows: Table::new(0..entities) };
    Trial::round_trip(world, add, remove, digest).aside("sparse")
}
