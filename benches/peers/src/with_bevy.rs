//! The benchmarks done with bevy_ecs, using cached query states and contiguous slices, and bypassing change detection.
//! bevy_ecs cannot copy a world, so it skips that job.

use std::hint::black_box;
use std::mem::swap;

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::{Component, DetectChangesMut, Entity, QueryState, World};
use rayon::prelude::*;
use spaces_workloads::entities::{
    Journey, SECONDS, gathering, hash, mix, relating, share, step_share, total,
};
use spaces_workloads::{Job, Trial, Work, for_kinds};

spaces_workloads::components!(Component);

#[derive(Component)]
struct Kind<const N: usize>;

pub(crate) fn trials(work: Work) -> Vec<Trial> {
    match work.job {
        Job::Ask(question) => crate::questions::bevy::trials(question, work.entities),
        _ => trial(work).into_iter().collect(),
    }
}

fn trial(Work { job, spaces, entities }: Work) -> Option<Trial> {
    let fill = move |world: &mut World| drop(world.spawn_batch((0..entities).map(standard)));
    let mut world = World::new();
    Some(match job {
        Job::Step => step(spaces, entities),
        Job::Iterate => {
            fill(&mut world);
            let mut query = world.query();
            let add = |p: &mut Position, v: &Velocity| p.0 += v.0;
            Trial::new(world, move |world| update(&mut query, world, add), digest)
        }
        Job::Fragmented => {
            for_kinds!(N in 26 {
                world.spawn_batch(share(entities, N, 26).map(|i| (Value(i as f32), Kind::<N>)));
            });
            let mut query = world.query::<&mut Value>();
            let run = move |world: &mut World| {
                for mut values in query.contiguous_iter_mut(world).unwrap() {
                    values.bypass_change_detection().iter_mut().for_each(|value| value.0 *= 2.0);
                }
            };
            Trial::new(world, run, digest)
        }
        Job::Schedule => {
            let rows = |kind| share(entities, kind, 4).map(letters);
            world.spawn_batch(rows(0).map(|(a, b, ..)| (a, b)));
            world.spawn_batch(rows(1).map(|(a, b, c, ..)| (a, b, c)));
            world.spawn_batch(rows(2).map(|(a, b, c, d, _)| (a, b, c, d)));
            world.spawn_batch(rows(3).map(|(a, b, c, _, e)| (a, b, c, e)));
            let (mut ab, mut cd, mut ce) = (world.query(), world.query(), world.query());
            let run = move |world: &mut World| {
                update_both(&mut ab, world, |a: &mut A, b: &mut B| swap(&mut a.0, &mut b.0));
                update_both(&mut cd, world, |c: &mut C, d: &mut D| swap(&mut c.0, &mut d.0));
                update_both(&mut ce, world, |c: &mut C, e: &mut E| swap(&mut c.0, &mut e.0));
            };
            Trial::new(world, run, digest)
        }
        Job::Invert => {
            fill(&mut world);
            let mut query = world.query::<&mut Matrix>();
            let run = move |world: &mut World| {
                for mut matrices in query.contiguous_iter_mut(world).unwrap() {
                    matrices.bypass_change_detection().par_iter_mut().for_each(invert);
                }
            };
            Trial::new(world, run, digest)
        }
        Job::Insert | Job::InsertFresh => Trial::filling(fill, digest),
        Job::Churn => Trial::round_trip(
            (world, Vec::new()),
            move |(world, all)| all.extend((0..entities).map(|i| world.spawn(standard(i)).id())),
            |(world, all)| all.drain(..).for_each(|entity| _ = world.despawn(entity)),
            |(world, _)| digest(world),
        ),
        Job::AddRemove | Job::AddRemoveBulk => Trial::round_trip(
            filled(entities),
            move |(world, all)| match job {
                Job::AddRemove => {
                    all.iter().for_each(|&one| _ = world.entity_mut(one).insert(Value(1.0)))
                }
                _ => world.insert_batch(all.iter().map(|&one| (one, Value(1.0)))),
            },
            |(world, all)| all.iter().for_each(|&one| _ = world.entity_mut(one).remove::<Value>()),
            |(world, _)| digest(world),
        ),
        Job::RandomGet | Job::GetInOrder => {
            let (mut world, all) = filled(entities);
            let (mut query, all) = (world.query::<&Position>(), job.order(all));
            let run = move |sum: &mut u64| {
                let view = query.query(&world);
                *sum = all.iter().map(|&one| u64::from(view.get(one).unwrap().0.x.to_bits())).sum();
            };
            Trial::new(0, run, |sum| *sum)
        }
        Job::GetMissing => {
            let (mut world, all) = filled(entities);
            all.iter().step_by(64).for_each(|&one| _ = world.entity_mut(one).insert(Value(1.0)));
            let (mut query, all) = (world.query::<&Value>(), job.order(all));
            let run = move |count: &mut u64| {
                let view = query.query(&world);
                *count = all.iter().filter(|&&one| view.get(one).is_err()).count() as u64;
            };
            Trial::new(0, run, |count| *count)
        }
        Job::Relations => {
            #[derive(Component)]
            #[component(storage = "SparseSet")]
            #[relationship(relationship_target = LikedBy)]
            struct Likes(Entity);
            #[derive(Component)]
            #[relationship_target(relationship = Likes)]
            struct LikedBy(Vec<Entity>);

            let run = |world: &mut World, sources: &[Entity], targets: &[Entity]| {
                let links = sources.iter().zip(targets.iter().cycle());
                world.insert_batch(links.map(|(&source, &target)| (source, Likes(target))));
                world.flush();
                let list = |&target: &Entity| {
                    world
                        .get::<LikedBy>(target)
                        .unwrap()
                        .0
                        .iter()
                        .fold(0, |count, &source| (black_box(source), count + 1).1)
                };
                let listed = targets.iter().map(list).sum();
                targets.iter().for_each(|&target| _ = world.despawn(target));
                listed
            };
            let linked = |world: &mut World| world.query::<&Likes>().iter(world).count();
            relating(filled(entities), |world| world.spawn_empty().id(), run, linked)
        }
        Job::Gather => {
            let world = |_| {
                let mut world = filled(entities).0;
                (world.query::<&mut Position>(), world)
            };
            gathering(
                (0..spaces).map(world).collect(),
                |(query, world), array| query.iter(world).for_each(|p| array.push(*p)),
                |(query, world), array| {
                    query
                        .iter_mut(world)
                        .for_each(|mut p| *p.bypass_change_detection() = *array.next().unwrap());
                },
                |(_, world)| digest(world),
            )
        }
        Job::Suite(task) => {
            spaces_workloads::suite::trial::<crate::suite::bevy::Game>(task, entities)
        }
        Job::Statuses => crate::statuses::bevy::trial(entities),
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
        // bevy_ecs cannot move an entity between worlds, so this copies the four components that each entity is known
        // to have.
        Job::Transfer => Journey::trial(
            filled(entities),
            |from, to, all| {
                for one in all {
                    let old = from.entity_mut(*one);
                    let (m, p, v, s) = old.components::<(&Matrix, &Position, &Velocity, &Spin)>();
                    *one = to.spawn((*m, *p, *v, *s)).id();
                    old.despawn();
                }
            },
            digest,
        ),
        Job::Fork | Job::Ask(_) | Job::Cull { .. } | Job::Crowd | Job::FirstHit | Job::Frame => {
            return None;
        }
    })
}

#[inline(always)]
fn update<X: Component<Mutability = Mutable>, Y: Component>(
    query: &mut QueryState<(&mut X, &Y)>,
    world: &mut World,
    f: impl Fn(&mut X, &Y),
) {
    for (mut xs, ys) in query.contiguous_iter_mut(world).unwrap() {
        xs.bypass_change_detection().iter_mut().zip(ys).for_each(|(x, y)| f(x, y));
    }
}

#[inline(always)]
fn update_both<X: Component<Mutability = Mutable>, Y: Component<Mutability = Mutable>>(
    query: &mut QueryState<(&mut X, &mut Y)>,
    world: &mut World,
    f: impl Fn(&mut X, &mut Y),
) {
    for (mut xs, mut ys) in query.contiguous_iter_mut(world).unwrap() {
        let pairs = xs.bypass_change_detection().iter_mut().zip(ys.bypass_change_detection());
        pairs.for_each(|(x, y)| f(x, y));
    }
}

fn step(spaces: usize, entities: usize) -> Trial {
    let space = |_| {
        let mut world = World::new();
        for_kinds!(N in 4 {
            if let Some(numbers) = step_share(entities, N) {
                world.spawn_batch(numbers.map(|i| (standard(i), Kind::<N>)));
            }
        });
        (world.query(), world.query(), world.query(), world)
    };
    Trial::new(
        Vec::from_iter((0..spaces).map(space)),
        |spaces| {
            let seconds = black_box(SECONDS);
            spaces.par_iter_mut().for_each(|(a, b, c, world)| {
                update(a, world, move |v, s| accelerate(v, s, seconds));
                update(b, world, move |p, v| advance(p, v, seconds));
                update(c, world, place);
            });
        },
        |spaces| spaces.iter_mut().map(|(.., world)| digest(world)).fold(0, mix),
    )
}

fn filled(entities: usize) -> (World, Vec<Entity>) {
    let mut world = World::new();
    let all = world.spawn_batch((0..entities).map(standard)).collect();
    (world, all)
}

fn digest(world: &mut World) -> u64 {
    let mut standard = world.query::<(&Matrix, &Position, &Velocity, &Spin)>();
    total([
        total(standard.iter(world).map(hash_standard)),
        total(world.query::<&Value>().iter(world).map(|value| hash([&value.0]))),
        total(world.query::<(&A, &B)>().iter(world).map(|(a, b)| hash([&a.0, &b.0]))),
        total(world.query::<(&C, &D)>().iter(world).map(|(c, d)| hash([&c.0, &d.0]))),
        total(world.query::<(&C, &E)>().iter(world).map(|(c, e)| hash([&c.0, &e.0]))),
    ])
}
