//! The benchmarks done with sky_ecs, using prepared queries over chunks, and accessors. sky_ecs can neither copy a
//! world nor move entities between two, so its transfer copies the four components that each entity is known to have.

use std::hint::black_box;
use std::mem::swap;

use rayon::prelude::*;
use sky_ecs::{EntityId, PreparedQuery, World};
use spaces_workloads::entities::{
    Journey, SECONDS, gathering, hash, mix, share, step_share, total,
};
use spaces_workloads::{Job, Trial, Work, for_kinds};

spaces_workloads::components!();

struct Kind<const N: usize>;

pub(crate) fn trials(work: Work) -> Vec<Trial> {
    trial(work).into_iter().collect()
}

fn trial(Work { job, spaces, entities }: Work) -> Option<Trial> {
    let fill = move |world: &mut World| world.spawn_batch((0..entities).map(standard));
    let mut world = World::new();
    Some(match job {
        Job::Step => step(spaces, entities),
        Job::Iterate => {
            fill(&mut world);
            let mut query = PreparedQuery::<(&mut Position, &Velocity)>::new();
            Trial::new(world, move |world| query.for_each(world, |p, v| p.0 += v.0), digest)
        }
        Job::Fragmented => {
            for_kinds!(N in 26 {
                world.spawn_batch(share(entities, N, 26).map(|i| (Value(i as f32), Kind::<N>)));
            });
            let mut query = PreparedQuery::<&mut Value>::new();
            Trial::new(world, move |world| query.for_each(world, |v| v.0 *= 2.0), digest)
        }
        Job::Schedule => {
            let rows = |kind| share(entities, kind, 4).map(letters);
            world.spawn_batch(rows(0).map(|(a, b, ..)| (a, b)));
            world.spawn_batch(rows(1).map(|(a, b, c, ..)| (a, b, c)));
            world.spawn_batch(rows(2).map(|(a, b, c, d, _)| (a, b, c, d)));
            world.spawn_batch(rows(3).map(|(a, b, c, _, e)| (a, b, c, e)));
            let mut ab = PreparedQuery::<(&mut A, &mut B)>::new();
            let mut cd = PreparedQuery::<(&mut C, &mut D)>::new();
            let mut ce = PreparedQuery::<(&mut C, &mut E)>::new();
            let run = move |world: &mut World| {
                ab.for_each(&mut *world, |a, b| swap(&mut a.0, &mut b.0));
                cd.for_each(&mut *world, |c, d| swap(&mut c.0, &mut d.0));
                ce.for_each(&mut *world, |c, e| swap(&mut c.0, &mut e.0));
            };
            Trial::new(world, run, digest)
        }
        Job::Invert => {
            fill(&mut world);
            let mut query = PreparedQuery::<&mut Matrix>::new();
            let run = move |world: &mut World| {
                query.for_each_chunk(world, |matrices| matrices.par_iter_mut().for_each(invert));
            };
            Trial::new(world, run, digest)
        }
        Job::Insert | Job::InsertFresh => Trial::filling(fill, digest),
        Job::Churn => Trial::round_trip(
            (world, Vec::new()),
            move |(world, all)| all.extend((0..entities).map(|i| world.spawn(standard(i)))),
            |(world, all)| all.drain(..).for_each(|entity| _ = world.despawn(entity)),
            |(world, _)| digest(world),
        ),
        Job::AddRemove | Job::AddRemoveBulk => Trial::round_trip(
            filled(entities),
            |(world, all)| all.iter().for_each(|&one| _ = world.insert(one, Value(1.0))),
            |(world, all)| all.iter().for_each(|&one| _ = world.remove::<Value>(one)),
            |(world, _)| digest(world),
        ),
        Job::RandomGet | Job::GetInOrder => {
            let (world, all) = filled(entities);
            let all = job.order(all);
            let run = move |sum: &mut u64| {
                let view = world.accessor::<Position>();
                *sum = all.iter().map(|&one| u64::from(view.get(one).unwrap().0.x.to_bits())).sum();
            };
            Trial::new(0, run, |sum| *sum)
        }
        Job::GetMissing => {
            let (mut world, all) = filled(entities);
            all.iter().step_by(64).for_each(|&one| _ = world.insert(one, Value(1.0)));
            let all = job.order(all);
            let run = move |count: &mut u64| {
                let view = world.accessor::<Value>();
                *count = all.iter().filter(|&&one| view.get(one).is_none()).count() as u64;
            };
            Trial::new(0, run, |count| *count)
        }
        Job::Gather => gathering(
            (0..spaces).map(|_| filled(entities).0).collect(),
            |world, array| world.query::<&Position>().for_each(|p| array.push(*p)),
            |world, array| {
                world.query_mut::<&mut Position>().for_each(|p| *p = *array.next().unwrap())
            },
            digest,
        ),
        Job::Statuses => crate::statuses::sky::trial(entities),
        Job::Create | Job::Hold => {
            let make = move || {
                let mut world = World::new();
                if entities > 0 {
                    fill(&mut world);
                }
                world
            };
            Trial::making(spaces, make, digest)
        }
        Job::Transfer => Journey::trial(
            filled(entities),
            |from, to, all| {
                fn copy<T: Copy + 'static>(world: &World, entity: EntityId) -> T {
                    *world.get(entity).unwrap()
                }
                for one in all {
                    let old = *one;
                    let row: Standard =
                        (copy(from, old), copy(from, old), copy(from, old), copy(from, old));
                    *one = to.spawn(row);
                    from.despawn(old);
                }
            },
            digest,
        ),
        Job::Fork
        | Job::Suite(_)
        | Job::Relations
        | Job::Ask(_)
        | Job::Cull { .. }
        | Job::Crowd
        | Job::FirstHit
        | Job::Frame => return None,
    })
}

/// A sky_ecs world cannot be sent to another thread. So this is the one job in which sky_ecs runs on a single thread
/// while the other libraries use all threads.
fn step(spaces: usize, entities: usize) -> Trial {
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
            for world in spaces {
                world
                    .query_mut::<(&mut Velocity, &Spin)>()
                    .for_each(|v, s| accelerate(v, s, seconds));
                world
                    .query_mut::<(&mut Position, &Velocity)>()
                    .for_each(|p, v| advance(p, v, seconds));
                world.query_mut::<(&mut Matrix, &Position)>().for_each(place);
            }
        },
        |spaces| spaces.iter_mut().map(digest).fold(0, mix),
    )
}

fn filled(entities: usize) -> (World, Vec<EntityId>) {
    let mut world = World::new();
    let all = (0..entities).map(|i| world.spawn(standard(i))).collect();
    (world, all)
}

fn digest(world: &mut World) -> u64 {
    let mut all = Vec::new();
    let standard = world.query::<(&Matrix, &Position, &Velocity, &Spin)>();
    standard.for_each(|m, p, v, s| all.push(hash_standard((m, p, v, s))));
    world.query::<&Value>().for_each(|value| all.push(hash([&value.0])));
    world.query::<(&A, &B)>().for_each(|a, b| all.push(hash([&a.0, &b.0])));
    world.query::<(&C, &D)>().for_each(|c, d| all.push(hash([&c.0, &d.0])));
    world.query::<(&C, &E)>().for_each(|c, e| all.push(hash([&c.0, &e.0])));
    total(all)
}
