//! The benchmarks done with shipyard, using `bulk_add_entity`, direct `run` calls, and views that are held across each
//! loop.

use std::hint::black_box;
use std::mem::swap;

use rayon::prelude::*;
use shipyard::sparse_set::SparseSet;
use shipyard::{
    AddComponent, Component, EntitiesViewMut, EntityId, IntoIter, Remove, View, ViewMut, World,
};
use spaces_workloads::entities::{
    Journey, SECONDS, gathering, hash, mix, share, step_share, total,
};
use spaces_workloads::{Job, Trial, Work, for_kinds};

spaces_workloads::components!(Component);

#[derive(Component)]
struct Kind<const N: usize>;

type Views<'a> =
    (ViewMut<'a, Matrix>, ViewMut<'a, Position>, ViewMut<'a, Velocity>, ViewMut<'a, Spin>);

pub(crate) fn trials(work: Work) -> Vec<Trial> {
    trial(work).into_iter().collect()
}

fn trial(Work { job, spaces, entities }: Work) -> Option<Trial> {
    let fill = move |world: &mut World| _ = world.bulk_add_entity((0..entities).map(standard));
    let mut world = World::new();
    Some(match job {
        Job::Step => step(spaces, entities),
        Job::Iterate => {
            let add = |mut p: ViewMut<Position>, v: View<Velocity>| {
                (&mut p, &v).iter().for_each(|(p, v)| p.0 += v.0);
            };
            Trial::new(filled(entities).0, move |world| world.run(add), digest)
        }
        Job::Fragmented => {
            for_kinds!(N in 26 {
                world.bulk_add_entity(share(entities, N, 26).map(|i| (Value(i as f32), Kind::<N>)));
            });
            let double = |mut values: ViewMut<Value>| (&mut values).iter().for_each(|v| v.0 *= 2.0);
            Trial::new(world, move |world| world.run(double), digest)
        }
        Job::Schedule => {
            let rows = |kind| share(entities, kind, 4).map(letters);
            world.bulk_add_entity(rows(0).map(|(a, b, ..)| (a, b)));
            world.bulk_add_entity(rows(1).map(|(a, b, c, ..)| (a, b, c)));
            world.bulk_add_entity(rows(2).map(|(a, b, c, d, _)| (a, b, c, d)));
            world.bulk_add_entity(rows(3).map(|(a, b, c, _, e)| (a, b, c, e)));
            let run = |world: &mut World| {
                world.run(|mut a: ViewMut<A>, mut b: ViewMut<B>| {
                    (&mut a, &mut b).iter().for_each(|(a, b)| swap(&mut a.0, &mut b.0));
                });
                world.run(|mut c: ViewMut<C>, mut d: ViewMut<D>, mut e: ViewMut<E>| {
                    (&mut c, &mut d).iter().for_each(|(c, d)| swap(&mut c.0, &mut d.0));
                    (&mut c, &mut e).iter().for_each(|(c, e)| swap(&mut c.0, &mut e.0));
                });
            };
            Trial::new(world, run, digest)
        }
        Job::Invert => {
            let all = |mut matrices: ViewMut<Matrix>| (&mut matrices).par_iter().for_each(invert);
            Trial::new(filled(entities).0, move |world| world.run(all), digest)
        }
        Job::Insert | Job::InsertFresh => Trial::filling(fill, digest),
        Job::Churn => Trial::round_trip(
            (world, Vec::new()),
            move |(world, all)| {
                world.run(|mut ids: EntitiesViewMut, (mut m, mut p, mut v, mut s): Views| {
                    let add = |i| ids.add_entity((&mut m, &mut p, &mut v, &mut s), standard(i));
                    all.extend((0..entities).map(add));
                });
            },
            |(world, all)| {
                let mut storages = world.all_storages_mut().unwrap();
                all.drain(..).for_each(|entity| _ = storages.delete_entity(entity));
            },
            |(world, _)| digest(world),
        ),
        Job::AddRemove | Job::AddRemoveBulk => Trial::round_trip(
            filled(entities),
            |(world, all)| {
                let mut values = world.borrow::<ViewMut<Value>>().unwrap();
                all.iter().for_each(|&one| values.add_component_unchecked(one, Value(1.0)));
            },
            move |(world, all)| {
                let mut values = world.borrow::<ViewMut<Value>>().unwrap();
                match job {
                    Job::AddRemove => all.iter().for_each(|&one| _ = values.remove(one)),
                    _ => values.clear(),
                }
            },
            |(world, _)| digest(world),
        ),
        Job::RandomGet | Job::GetInOrder => {
            let (world, all) = filled(entities);
            let all = job.order(all);
            let run = move |sum: &mut u64| {
                let view = world.borrow::<View<Position>>().unwrap();
                *sum = all.iter().map(|&one| u64::from(view[one].0.x.to_bits())).sum();
            };
            Trial::new(0, run, |sum| *sum)
        }
        Job::GetMissing => {
            let (mut world, all) = filled(entities);
            all.iter().step_by(64).for_each(|&one| world.add_component(one, (Value(1.0),)));
            let all = job.order(all);
            let run = move |count: &mut u64| {
                let view = world.borrow::<View<Value>>().unwrap();
                *count = all.iter().filter(|&&one| !view.contains(one)).count() as u64;
            };
            Trial::new(0, run, |count| *count)
        }
        Job::Gather => gathering(
            (0..spaces).map(|_| filled(entities).0).collect(),
            |world, array| {
                array.extend_from_slice(world.borrow::<View<Position>>().unwrap().as_slice())
            },
            |world, array| {
                let mut positions = world.borrow::<ViewMut<Position>>().unwrap();
                (&mut positions).iter().for_each(|p| *p = *array.next().unwrap());
            },
            digest,
        ),
        Job::Suite(task) => {
            spaces_workloads::suite::trial::<crate::suite::shipyard::Game>(task, entities)
        }
        Job::Statuses => crate::statuses::shipyard::trial(entities),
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
        // shipyard's `move_entity` walks the free list for each entity, which is slow. So this moves the four
        // components that each entity is known to have.
        Job::Transfer => Journey::trial(
            filled(entities),
            |from, to, all| {
                let (mut old_ids, mut old) = from.borrow::<(EntitiesViewMut, Views)>().unwrap();
                let (mut ids, mut new) = to.borrow::<(EntitiesViewMut, Views)>().unwrap();
                for one in all {
                    let (m, p, v, s) = old.remove(*one);
                    old_ids.delete_unchecked(*one);
                    let row = (m.unwrap(), p.unwrap(), v.unwrap(), s.unwrap());
                    *one = ids.add_entity((&mut new.0, &mut new.1, &mut new.2, &mut new.3), row);
                }
            },
            digest,
        ),
        Job::Fork => {
            fill(&mut world);
            world.register_clone::<(SparseSet<Matrix>, SparseSet<Position>)>();
            world.register_clone::<(SparseSet<Velocity>, SparseSet<Spin>)>();
            Trial::filling(move |copy| *copy = world.clone(), digest)
        }
        Job::Relations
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
        let mut world = World::new();
        for_kinds!(N in 4 {
            if let Some(numbers) = step_share(entities, N) {
                let rows = numbers.map(standard);
                world.bulk_add_entity(rows.map(|(m, p, v, s)| (m, p, v, s, Kind::<N>)));
            }
        });
        world
    };
    Trial::new(
        Vec::from_iter((0..spaces).map(space)),
        |spaces| {
            let seconds = black_box(SECONDS);
            spaces.par_iter_mut().for_each(|world| {
                world.run(|(mut m, mut p, mut v, s): Views| {
                    (&mut v, &s).iter().for_each(|(v, s)| accelerate(v, s, seconds));
                    (&mut p, &v).iter().for_each(|(p, v)| advance(p, v, seconds));
                    (&mut m, &p).iter().for_each(|(m, p)| place(m, p));
                });
            });
        },
        |spaces| spaces.iter_mut().map(digest).fold(0, mix),
    )
}

fn filled(entities: usize) -> (World, Vec<EntityId>) {
    let mut world = World::new();
    let all = world.bulk_add_entity((0..entities).map(standard)).collect();
    (world, all)
}

fn digest(world: &mut World) -> u64 {
    total([
        world.run(|(m, p, v, s): Views| total((&m, &p, &v, &s).iter().map(hash_standard))),
        world.run(|values: View<Value>| total(values.iter().map(|value| hash([&value.0])))),
        world.run(|a: View<A>, b: View<B>| total((&a, &b).iter().map(|(a, b)| hash([&a.0, &b.0])))),
        world.run(|c: View<C>, d: View<D>| total((&c, &d).iter().map(|(c, d)| hash([&c.0, &d.0])))),
        world.run(|c: View<C>, e: View<E>| total((&c, &e).iter().map(|(c, e)| hash([&c.0, &e.0])))),
    ])
}
