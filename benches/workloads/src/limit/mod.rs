//! The *limit*: a baseline that does each benchmark job without an ECS. It is written by hand on plain typed vectors,
//! with AVX2, and with no checks of handles.
#![allow(unsafe_code)]

mod layout;
mod seven_systems;

use std::hint::black_box;
use std::mem::swap;
use std::ops::Range;

use rayon::prelude::*;

use crate::entities::{Journey, SECONDS, gathering, hash, mix, share, step_share, total};
use crate::heap::reserve_huge;
use crate::suite::Task;
use crate::trial::{Contender, Job, Trial, Work};

crate::components!();

/// The hand-written baseline. It shows the speed that code can reach if it knows every type and needs no generality.
pub const LIMIT: Contender = Contender {
    name: "limit",
    trials: |work| trial(work).into_iter().chain(layout::trial(work)).collect(),
};

#[derive(Clone, Default)]
struct Table {
    matrices: Vec<Matrix>,
    positions: Vec<Position>,
    velocities: Vec<Velocity>,
    spins: Vec<Spin>,
    /// One value for each row in the table of entities that have a `Value`, and empty in the other table.
    values: Vec<Value>,
    ids: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Slot {
    table: u32,
    row: u32,
}

#[derive(Clone, Default)]
struct World {
    /// The table of the entities without a `Value`, and the table of those with one.
    tables: [Table; 2],
    slots: Vec<Slot>,
    free: Vec<u32>,
}

impl Table {
    fn new(rows: Range<usize>) -> Self {
        fn column<T>(rows: &Range<usize>, value: impl Fn(usize) -> T) -> Vec<T> {
            let mut values = Vec::new();
            reserve_huge(&mut values, rows.len());
            values.extend(rows.clone().map(value));
            values
        }
        Self {
            matrices: column(&rows, |i| standard(i).0),
            positions: column(&rows, |i| standard(i).1),
            velocities: column(&rows, |i| standard(i).2),
            spins: column(&rows, |i| standard(i).3),
            values: Vec::new(),
            ids: column(&rows, |i| i as u32),
        }
    }

    fn digest(&self) -> u64 {
        let row = |i| (&self.matrices[i], &self.positions[i], &self.velocities[i], &self.spins[i]);
        let values = self.values.iter().map(|value| hash([&value.0]));
        total((0..self.ids.len()).map(row).map(hash_standard).chain(values))
    }
}

impl World {
    fn new(entities: usize) -> Self {
        let mut slots = Vec::new();
        reserve_huge(&mut slots, entities);
        slots.extend((0..entities as u32).map(|row| Slot { table: 0, row }));
        Self { tables: [Table::new(0..entities), Table::default()], slots, free: Vec::new() }
    }

    #[inline(always)]
    fn push(&mut self, id: u32, table: u32, (matrix, position, velocity, spin): Standard) {
        let rows = &mut self.tables[table as usize];
        self.slots[id as usize] = Slot { table, row: rows.ids.len() as u32 };
        rows.matrices.push(matrix);
        rows.positions.push(position);
        rows.velocities.push(velocity);
        rows.spins.push(spin);
        rows.ids.push(id);
    }

    #[inline(always)]
    fn pull(&mut self, id: u32) -> Standard {
        let Slot { table, row } = self.slots[id as usize];
        let (rows, at) = (&mut self.tables[table as usize], row as usize);
        self.slots[rows.ids[rows.ids.len() - 1] as usize].row = row;
        rows.ids.swap_remove(at);
        if table == 1 {
            rows.values.swap_remove(at);
        }
        let (matrix, position) = (rows.matrices.swap_remove(at), rows.positions.swap_remove(at));
        (matrix, position, rows.velocities.swap_remove(at), rows.spins.swap_remove(at))
    }

    #[inline(always)]
    fn spawn(&mut self, entity: Standard) -> u32 {
        let id = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot { table: 0, row: 0 });
            self.slots.len() as u32 - 1
        });
        self.push(id, 0, entity);
        id
    }

    #[inline(always)]
    fn despawn(&mut self, id: u32) -> Standard {
        self.free.push(id);
        self.pull(id)
    }

    /// Moves all entities to `table`, which must be empty, by swapping the two tables and updating the slots.
    fn relabel(&mut self, table: u32) -> &mut Table {
        self.tables.swap(0, 1);
        let rows = &mut self.tables[table as usize];
        rows.ids.iter().for_each(|&id| self.slots[id as usize].table = table);
        rows
    }

    fn digest(&mut self) -> u64 {
        total(self.tables.iter().map(Table::digest))
    }
}

/// Calls `f` on each pair of items, with AVX2 if the processor has it.
#[inline(always)]
fn each<X, Y>(xs: &mut [X], ys: &mut [Y], f: impl Fn(&mut X, &mut Y)) {
    #[cfg(target_arch = "x86_64")]
    if std::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide<X, Y>(xs: &mut [X], ys: &mut [Y], f: impl Fn(&mut X, &mut Y)) {
            xs.iter_mut().zip(ys).for_each(|(x, y)| f(x, y));
        }
        // SAFETY: the processor has AVX2.
        return unsafe { wide(xs, ys, f) };
    }
    xs.iter_mut().zip(ys).for_each(|(x, y)| f(x, y));
}

fn trial(Work { job, spaces, entities }: Work) -> Option<Trial> {
    let ids = 0..entities as u32;
    Some(match job {
        Job::Step => step(spaces, entities),
        Job::Iterate => Trial::new(
            Table::new(0..entities),
            |rows| each(&mut rows.positions, &mut rows.velocities, |p, v| p.0 += v.0),
            |rows| rows.digest(),
        ),
        Job::Fragmented => Trial::new(
            Vec::from_iter(
                (0..26)
                    .map(|kind| Vec::from_iter(share(entities, kind, 26).map(|i| Value(i as f32)))),
            ),
            |tables| {
                each(tables, &mut [(); 26], |values, ()| {
                    values.iter_mut().for_each(|v| v.0 *= 2.0)
                });
            },
            |tables| total(tables.iter().flatten().map(|value| hash([&value.0]))),
        ),
        Job::Schedule => schedule(entities),
        Job::Invert => Trial::new(
            Table::new(0..entities),
            |rows| rows.matrices.par_iter_mut().for_each(invert),
            |rows| rows.digest(),
        ),
        Job::Insert | Job::InsertFresh => {
            Trial::filling(move |world| *world = World::new(entities), World::digest)
        }
        Job::Churn => Trial::round_trip(
            (World::default(), Vec::new()),
            move |(world, ids)| ids.extend((0..entities).map(|i| world.spawn(standard(i)))),
            |(world, ids)| ids.drain(..).for_each(|id| _ = world.despawn(id)),
            |(world, _)| world.digest(),
        ),
        Job::AddRemove => {
            let shift = move |world: &mut World, table| {
                for id in 0..entities as u32 {
                    let entity = world.pull(id);
                    world.push(id, table, entity);
                    if table == 1 {
                        world.tables[1].values.push(Value(1.0));
                    }
                }
            };
            let (add, remove) = (move |w: &mut _| shift(w, 1), move |w: &mut _| shift(w, 0));
            Trial::round_trip(World::new(entities), add, remove, World::digest)
        }
        Job::AddRemoveBulk => Trial::round_trip(
            World::new(entities),
            move |world| world.relabel(1).values.resize(entities, Value(1.0)),
            |world| world.relabel(0).values.clear(),
            World::digest,
        ),
        Job::Gather => gathering(
            (0..spaces).map(|_| Table::new(0..entities)).collect(),
            |rows, array| array.extend_from_slice(&rows.positions),
            |rows, array| rows.positions.iter_mut().zip(array).for_each(|(to, from)| *to = *from),
            |rows| rows.digest(),
        ),
        Job::RandomGet | Job::GetInOrder => Trial::new(
            (World::new(entities), job.order(ids.collect()), 0),
            |(world, ids, sum)| *sum = gather(world, ids),
            |&mut (.., sum)| sum,
        ),
        Job::Hold if entities == 0 => return None,
        Job::Create | Job::Hold => {
            Trial::making(spaces, move || World::new(entities), World::digest)
        }
        Job::Transfer => Journey::trial(
            (World::new(entities), ids.collect()),
            |from, to, ids| ids.iter_mut().for_each(|id| *id = to.spawn(from.despawn(*id))),
            World::digest,
        ),
        Job::Fork => {
            let world = World::new(entities);
            Trial::filling(move |copy| *copy = world.clone(), World::digest)
        }
        Job::Suite(Task::Update) => seven_systems::trial(entities),
        Job::GetMissing
        | Job::Suite(_)
        | Job::Statuses
        | Job::Relations
        | Job::Ask(_)
        | Job::Cull { .. }
        | Job::Crowd
        | Job::FirstHit
        | Job::Frame => {
            return None;
        }
    })
}

fn step(spaces: usize, entities: usize) -> Trial {
    let space =
        |_| Vec::from_iter((0..4).filter_map(|kind| step_share(entities, kind)).map(Table::new));
    let run = |spaces: &mut Vec<Vec<Table>>| {
        let seconds = black_box(SECONDS);
        spaces.par_iter_mut().for_each(|tables| {
            for rows in tables {
                each(&mut rows.velocities, &mut rows.spins, move |v, s| accelerate(v, s, seconds));
                each(&mut rows.positions, &mut rows.velocities, move |p, v| advance(p, v, seconds));
                each(&mut rows.matrices, &mut rows.positions, |m, p| place(m, p));
            }
        });
    };
    let digest = |tables: &Vec<Table>| total(tables.iter().map(Table::digest));
    Trial::new((0..spaces).map(space).collect(), run, move |all| {
        all.iter().map(digest).fold(0, mix)
    })
}

fn schedule(entities: usize) -> Trial {
    type Columns = (Vec<A>, Vec<B>, Vec<C>, Vec<D>, Vec<E>);
    let [.., with_d, with_e] = [0, 1, 2, 3].map(|kind| share(entities, kind, 4));
    let ds = with_d.clone();
    let es = with_e.clone();
    let run = move |(a, b, c, d, e): &mut Columns| {
        each(a, b, |a, b| swap(&mut a.0, &mut b.0));
        each(&mut c[ds.clone()], &mut d[ds.clone()], |c, d| swap(&mut c.0, &mut d.0));
        each(&mut c[es.clone()], &mut e[es.clone()], |c, e| swap(&mut c.0, &mut e.0));
    };
    Trial::new((0..entities).map(letters).collect(), run, move |(a, b, c, d, e)| {
        let ab = (0..entities).map(|i| hash([&a[i].0, &b[i].0]));
        let cd = with_d.clone().map(|i| hash([&c[i].0, &d[i].0]));
        total(ab.chain(cd).chain(with_e.clone().map(|i| hash([&c[i].0, &e[i].0]))))
    })
}

/// Looks up a batch of slots, then a batch of rows, so that many loads are under way at once.
fn gather(world: &World, ids: &[u32]) -> u64 {
    let (mut rows, mut sum) = ([0; 256], 0);
    for batch in ids.chunks(rows.len()) {
        rows.iter_mut().zip(batch).for_each(|(row, &id)| *row = world.slots[id as usize].row);
        let positions =
            rows[..batch.len()].iter().map(|&row| world.tables[0].positions[row as usize]);
        sum += positions.map(|position| u64::from(position.0.x.to_bits())).sum::<u64>();
    }
    sum
}
