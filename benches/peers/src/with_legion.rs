//! The benchmarks done with legion, using cached queries with `for_each_mut`.

use std::hint::black_box;
use std::mem::swap;

use legion::world::Duplicate;
use legion::{Entity, IntoQuery, World, any};
use rayon::prelude::*;
use spaces_workloads::entities::{Journey, SECONDS, hash, mix, share, step_share, total};
use spaces_workloads::{Job, Trial, Work, for_kinds};

spaces_workloads::components!();

struct Kind<const N: usize>;

pub(crate) fn trials(work: Work) -> Vec<Trial> {
    trial(work).into_iter().collect()
}

fn trial(Work { job, spaces, entities }: Work) -> Option<Trial> {
    let fill = move |world: &mut World| _ = world.extend((0..entities).map(standard));
    let mut world = World::default();
    Some(match job {
        Job::Step => step(spaces, entities),
        Job::Iterate => {
            let mut query = <(&mut Position, &Velocity)>::query();
            let run = move |world: &mut World| query.for_each_mut(world, |(p, v)| p.0 += v.0);
            Trial::new(filled(entities).0, run, digest)
        }
        Job::Fragmented => {
            for_kinds!(N in 26 {
                world.extend(share(entities, N, 26).map(|i| (Value(i as f32), Kind::<N>)));
            });
            let mut query = <&mut Value>::query();
            Trial::new(world, move |world| query.for_each_mut(world, |v| v.0 *= 2.0), digest)
        }
        Job::Schedule => {
            let rows = |kind| share(entities, kind, 4).map(letters);
            world.extend(rows(0).map(|(a, b, ..)| (a, b)));
            world.extend(rows(1).map(|(a, b, c, ..)| (a, b, c)));
            world.extend(rows(2).map(|(a, b, c, d, _)| (a, b, c, d)));
            world.extend(rows(3).map(|(a, b, c, _, e)| (a, b, c, e)));
            let mut ab = <(&mut A, &mut B)>::query();
            let (mut cd, mut ce) = (<(&mut C, &mut D)>::query(), <(&mut C, &mut E)>::query());
            let run = move |world: &mut World| {
                ab.for_each_mut(world, |(a, b)| swap(&mut a.0, &mut b.0));
                cd.for_each_mut(world, |(c, d)| swap(&mut c.0, &mut d.0));
                ce.for_each_mut(world, |(c, e)| swap(&mut c.0, &mut e.0));
            };
            Trial::new(world, run, digest)
        }
        Job::Invert => {
            let mut query = <&mut Matrix>::query();
            Trial::new(
                filled(entities).0,
                move |world| query.par_for_each_mut(world, invert),
                digest,
            )
        }
        Job::Insert | Job::InsertFresh => Trial::filling(fill, digest),
        Job::Churn => Trial::round_trip(
            (world, Vec::new()),
            move |(world, all)| all.extend((0..entities).map(|i| world.push(standard(i)))),
            |(world, all)| all.drain(..).for_each(|entity| _ = world.remove(entity)),
            |(world, _)| digest(world),
        ),
        Job::AddRemove | Job::AddRemoveBulk => Trial::round_trip(
            filled(entities),
            |(world, all)| {
                all.iter().for_each(|&one| world.entry(one).unwrap().add_component(Value(1.0)))
            },
            |(world, all)| {
                all.iter().for_each(|&one| world.entry(one).unwrap().remove_component::<Value>())
            },
            |(world, _)| digest(world),
        ),
        Job::RandomGet | Job::GetInOrder => {
            let (mut world, all) = filled(entities);
            let all = job.order(all);
            let run = move |sum: &mut u64| {
                let x = |&one| world.entry(one).unwrap().get_component::<Position>().unwrap().0.x;
                *sum = all.iter().map(x).map(|x| u64::from(x.to_bits())).sum();
            };
            Trial::new(0, run, |sum| *sum)
        }
        Job::Create | Job::Hold => {
            let make = move || {
                let mut world = World::default();
                if entities > 0 {
                    fill(&mut world);
                }
                world
            };
            Trial::making(spaces, make, digest)
        }
        // legion moves only whole archetypes between worlds, so this copies the four components that each entity is
        // known to have.
        Job::Transfer => Journey::trial(
            filled(entities),
            |from, to, all| {
                let mut query = <(&Matrix, &Position, &Velocity, &Spin)>::query();
                let rows = all.iter().map(|&one| {
                    let (m, p, v, s) = query.get(from, one).unwrap();
                    let row = (*m, *p, *v, *s);
                    from.remove(one);
                    row
                });
                let moved = to.extend(rows);
                all.copy_from_slice(moved);
            },
            digest,
        ),
        Job::Fork => {
            fill(&mut world);
            let mut merger = Duplicate::new();
            merger.register_copy::<Matrix>();
            merger.register_copy::<Position>();
            merger.register_copy::<Velocity>();
            merger.register_copy::<Spin>();
            Trial::filling(
                move |copy: &mut World| _ = copy.clone_from(&world, &any(), &mut merger),
                digest,
            )
        }
        Job::GetMissing
        | Job::Gather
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
    let space = |_| {
        let mut world = World::default();
        for_kinds!(N in 4 {
            if let Some(numbers) = step_share(entities, N) {
                let rows = numbers.map(standard);
                world.extend(rows.map(|(m, p, v, s)| (m, p, v, s, Kind::<N>)));
            }
        });
        let (a, b) = (<(&mut Velocity, &Spin)>::query(), <(&mut Position, &Velocity)>::query());
        (world, a, b, <(&mut Matrix, &Position)>::query())
    };
    Trial::new(
        Vec::from_iter((0..spaces).map(space)),
        |spaces| {
            let seconds = black_box(SECONDS);
            spaces.par_iter_mut().for_each(|(world, a, b, c)| {
                a.for_each_mut(world, move |(v, s)| accelerate(v, s, seconds));
                b.for_each_mut(world, move |(p, v)| advance(p, v, seconds));
                c.for_each_mut(world, |(m, p)| place(m, p));
            });
        },
        |spaces| spaces.iter_mut().map(|(world, ..)| digest(world)).fold(0, mix),
    )
}

fn filled(entities: usize) -> (World, Vec<Entity>) {
    let mut world = World::default();
    let all = world.extend((0..entities).map(standard)).to_vec();
    (world, all)
}

fn digest(world: &mut World) -> u64 {
    total([
        total(<(&Matrix, &Position, &Velocity, &Spin)>::query().iter(world).map(hash_standard)),
        total(<&Value>::query().iter(world).map(|value| hash([&value.0]))),
        total(<(&A, &B)>::query().iter(world).map(|(a, b)| hash([&a.0, &b.0]))),
        total(<(&C, &D)>::query().iter(world).map(|(c, d)| hash([&c.0, &d.0]))),
        total(<(&C, &E)>::query().iter(world).map(|(c, e)| hash([&c.0, &e.0]))),
    ])
}
