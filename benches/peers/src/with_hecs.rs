//! The benchmarks done with hecs, using prepared or plain queries with `for_each`, and `ColumnBatch` to create and to
//! copy entities.

use std::hint::black_box;
use std::mem::swap;

use hecs::{ColumnBatchBuilder, ColumnBatchType, Component, Entity, PreparedQuery, Query, World};
use rayon::prelude::*;
use spaces_workloads::entities::{
    Journey, SECONDS, gathering, hash, mix, share, step_share, total,
};
use spaces_workloads::{Job, Trial, Work, for_kinds};

use crate::{frame, statuses};

spaces_workloads::components!();

struct Kind<const N: usize>;

pub(crate) fn trials(work: Work) -> Vec<Trial> {
    let Work { job, spaces, entities } = work;
    let by_tuples = move |world: &mut World| _ = world.spawn_batch((0..entities).map(standard));
    let by_columns = move |world: &mut World| spawn_columns(world, entities);
    let making = |fill: fn(&mut World, usize)| {
        let make = move || {
            let mut world = World::new();
            if entities > 0 {
                fill(&mut world, entities);
            }
            world
        };
        Trial::making(spaces, make, digest)
    };
    match job {
        Job::Step => vec![step::<true>(spaces, entities), step::<false>(spaces, entities)],
        Job::Iterate | Job::Fragmented | Job::Schedule => {
            vec![querying::<true>(work), querying::<false>(work)]
        }
        Job::Invert => vec![Trial::new(
            filled(entities).0,
            |world| {
                for mut column in world.archetypes().filter_map(|rows| rows.get::<&mut Matrix>()) {
                    column.par_iter_mut().for_each(invert);
                }
            },
            digest,
        )],
        Job::Insert | Job::InsertFresh => {
            vec![Trial::filling(by_tuples, digest), Trial::filling(by_columns, digest)]
        }
        Job::Churn => vec![Trial::round_trip(
            (World::new(), Vec::new()),
            move |(world, all)| all.extend((0..entities).map(|i| world.spawn(standard(i)))),
            |(world, all)| all.drain(..).for_each(|entity| world.despawn(entity).unwrap()),
            |(world, _)| digest(world),
        )],
        Job::AddRemove | Job::AddRemoveBulk => vec![Trial::round_trip(
            filled(entities),
            |(world, all)| all.iter().for_each(|&one| world.insert_one(one, Value(1.0)).unwrap()),
            |(world, all)| all.iter().for_each(|&one| _ = world.remove_one::<Value>(one).unwrap()),
            |(world, _)| digest(world),
        )],
        Job::RandomGet | Job::GetInOrder => {
            let (mut world, all) = filled(entities);
            let all = job.order(all);
            let run = move |sum: &mut u64| {
                let view = world.view_mut::<&Position>();
                *sum = all.iter().map(|&one| u64::from(view.get(one).unwrap().0.x.to_bits())).sum();
            };
            vec![Trial::new(0, run, |sum| *sum)]
        }
        Job::GetMissing => {
            let (mut world, all) = filled(entities);
            all.iter().step_by(64).for_each(|&one| world.insert_one(one, Value(1.0)).unwrap());
            let all = job.order(all);
            let run = move |count: &mut u64| {
                let view = world.view_mut::<&Value>();
                *count = all.iter().filter(|&&one| view.get(one).is_none()).count() as u64;
            };
            vec![Trial::new(0, run, |count| *count)]
        }
        Job::Gather => vec![gathering(
            (0..spaces).map(|_| filled(entities).0).collect(),
            |world, array| world.query_mut::<&Position>().into_iter().for_each(|p| array.push(*p)),
            |world, array| {
                world
                    .query_mut::<&mut Position>()
                    .into_iter()
                    .for_each(|p| *p = *array.next().unwrap());
            },
            digest,
        )],
        Job::Suite(task) => {
            vec![spaces_workloads::suite::trial::<crate::suite::hecs::Game>(task, entities)]
        }
        Job::Statuses => vec![statuses::hecs::trial(entities)],
        Job::Create | Job::Hold => vec![
            making(spawn_columns),
            making(|world, entities| _ = world.spawn_batch((0..entities).map(standard))),
        ],
        Job::Transfer => vec![Journey::trial(
            filled(entities),
            |from, to, all| {
                all.iter_mut().for_each(|one| *one = to.spawn(from.take(*one).unwrap()))
            },
            digest,
        )],
        Job::Fork => {
            let world = filled(entities).0;
            vec![Trial::filling(move |copy| fork(&world, copy), digest)]
        }
        Job::Frame => vec![frame::trial(work, false)],
        Job::Ask(question) => crate::questions::hecs::trials(question, entities),
        Job::Relations | Job::Cull { .. } | Job::Crowd | Job::FirstHit => Vec::new(),
    }
}

/// Calls `f` for each match, using the prepared query if `PREPARED` is true, and otherwise a plain query.
#[inline(always)]
fn each<const PREPARED: bool, Q: Query>(
    query: &mut PreparedQuery<Q>,
    world: &mut World,
    f: impl FnMut(Q::Item<'_>),
) {
    if PREPARED {
        query.query_mut(world).for_each(f);
    } else {
        world.query_mut::<Q>().into_iter().for_each(f);
    }
}

fn querying<const P: bool>(Work { job, entities, .. }: Work) -> Trial {
    let mut world = World::new();
    match job {
        Job::Iterate => {
            let mut query = PreparedQuery::<(&mut Position, &Velocity)>::new();
            let run = move |world: &mut _| each::<P, _>(&mut query, world, |(p, v)| p.0 += v.0);
            Trial::new(filled(entities).0, run, digest)
        }
        Job::Fragmented => {
            for_kinds!(N in 26 {
                world.spawn_batch(share(entities, N, 26).map(|i| (Value(i as f32), Kind::<N>)));
            });
            let mut query = PreparedQuery::<&mut Value>::new();
            Trial::new(world, move |world| each::<P, _>(&mut query, world, |v| v.0 *= 2.0), digest)
        }
        _ => {
            let rows = |kind| share(entities, kind, 4).map(letters);
            world.spawn_batch(rows(0).map(|(a, b, ..)| (a, b)));
            world.spawn_batch(rows(1).map(|(a, b, c, ..)| (a, b, c)));
            world.spawn_batch(rows(2).map(|(a, b, c, d, _)| (a, b, c, d)));
            world.spawn_batch(rows(3).map(|(a, b, c, _, e)| (a, b, c, e)));
            let (mut ab, mut cd, mut ce) = Default::default();
            let run = move |world: &mut World| {
                each::<P, (&mut A, &mut B)>(&mut ab, world, |(a, b)| swap(&mut a.0, &mut b.0));
                each::<P, (&mut C, &mut D)>(&mut cd, world, |(c, d)| swap(&mut c.0, &mut d.0));
                each::<P, (&mut C, &mut E)>(&mut ce, world, |(c, e)| swap(&mut c.0, &mut e.0));
            };
            Trial::new(world, run, digest)
        }
    }
}

/// Calls `f` for each pair of components, using a plain query if `QUERY` is true, and otherwise the archetypes'
/// columns. A `PreparedQuery` is no option here, since it cannot be sent to another thread.
#[inline(always)]
fn update<const QUERY: bool, X: Component, Y: Component>(
    world: &mut World,
    f: impl Fn(&mut X, &Y),
) {
    if QUERY {
        return world.query_mut::<(&mut X, &Y)>().into_iter().for_each(|(x, y)| f(x, y));
    }
    for rows in world.archetypes().filter(|rows| !rows.is_empty()) {
        if let (Some(mut xs), Some(ys)) = (rows.get::<&mut X>(), rows.get::<&Y>()) {
            xs.iter_mut().zip(ys.iter()).for_each(|(x, y)| f(x, y));
        }
    }
}

fn step<const QUERY: bool>(spaces: usize, entities: usize) -> Trial {
    let space = |_| {
        let mut world = World::new();
        for_kinds!(N in 4 {
            if let Some(numbers) = step_share(entities, N) {
                let rows = numbers.map(standard);
                world.spawn_batch(rows.map(|(m, p, v, s)| (m, p, v, s, Kind::<N>)));
            }
        });
        world
    };
    Trial::new(
        Vec::from_iter((0..spaces).map(space)),
        |spaces| {
            let seconds = black_box(SECONDS);
            spaces.par_iter_mut().for_each(|world| {
                update::<QUERY, _, _>(world, move |v, s| accelerate(v, s, seconds));
                update::<QUERY, _, _>(world, move |p, v| advance(p, v, seconds));
                update::<QUERY, _, _>(world, place);
            });
        },
        |spaces| spaces.iter_mut().map(digest).fold(0, mix),
    )
}

fn filled(entities: usize) -> (World, Vec<Entity>) {
    let mut world = World::new();
    let all = world.spawn_batch((0..entities).map(standard)).collect();
    (world, all)
}

fn batch(rows: usize) -> ColumnBatchBuilder {
    let mut types = ColumnBatchType::new();
    types.add_bundle::<Standard>();
    types.into_batch(rows as u32)
}

#[inline(always)]
fn write<T: Component>(batch: &ColumnBatchBuilder, values: impl Iterator<Item = T>) {
    let mut writer = batch.writer().unwrap();
    values.for_each(|value| _ = writer.push(value));
}

fn spawn_columns(world: &mut World, entities: usize) {
    let (batch, rows) = (batch(entities), || (0..entities).map(standard));
    write(&batch, rows().map(|row| row.0));
    write(&batch, rows().map(|row| row.1));
    write(&batch, rows().map(|row| row.2));
    write(&batch, rows().map(|row| row.3));
    world.spawn_column_batch(batch.build().unwrap());
}

/// Copies a world. The old handles are valid in the copy only because no entity was ever despawned. The general way to
/// preserve handles, `spawn_column_batch_at`, is slower.
fn fork(world: &World, copy: &mut World) {
    for rows in world.archetypes().filter(|rows| !rows.is_empty()) {
        let batch = batch(rows.len() as usize);
        write(&batch, rows.get::<&Matrix>().unwrap().iter().copied());
        write(&batch, rows.get::<&Position>().unwrap().iter().copied());
        write(&batch, rows.get::<&Velocity>().unwrap().iter().copied());
        write(&batch, rows.get::<&Spin>().unwrap().iter().copied());
        copy.spawn_column_batch(batch.build().unwrap());
    }
}

fn digest(world: &mut World) -> u64 {
    total([
        total(world.query::<(&Matrix, &Position, &Velocity, &Spin)>().iter().map(hash_standard)),
        total(world.query::<&Value>().iter().map(|value| hash([&value.0]))),
        total(world.query::<(&A, &B)>().iter().map(|(a, b)| hash([&a.0, &b.0]))),
        total(world.query::<(&C, &D)>().iter().map(|(c, d)| hash([&c.0, &d.0]))),
        total(world.query::<(&C, &E)>().iter().map(|(c, e)| hash([&c.0, &e.0]))),
    ])
}
