//! The benchmarks done with flecs, using cached queries over slices, and bulk creation from columns.
//!
//! Creating a flecs world takes megabytes and milliseconds, so flecs skips the jobs with many worlds. It also skips
//! copying a world, which it cannot do, and the memory measurements, which cannot see allocations made in C.

use std::mem::swap;

use flecs_ecs::prelude::*;
use rayon::prelude::*;
use spaces_workloads::entities::{Journey, hash, relating, share, total};
use spaces_workloads::{Job, Trial, Work};

spaces_workloads::components!(Component);

pub(crate) fn trials(work: Work) -> Vec<Trial> {
    match work.job {
        Job::Ask(question) => crate::questions::flecs::trials(question, work.entities),
        _ => trial(work).into_iter().collect(),
    }
}

/// Calls a closure with each row of a query's two fields. The first is borrowed mutably, and `$field` and `$slice` name
/// the methods that borrow the second.
macro_rules! each_pair {
    ($query:ident, $X:ty, $Y:ty, $field:ident, $slice:ident, $f:expr) => {
        $query.run(|mut table| {
            while table.next() {
                #[allow(unused_mut)]
                let (mut xs, mut ys) = (table.field_mut::<$X>(0), table.$field::<$Y>(1));
                xs.as_mut_slice().iter_mut().zip(ys.$slice()).for_each($f);
            }
        })
    };
}

fn trial(Work { job, entities, .. }: Work) -> Option<Trial> {
    Some(match job {
        Job::Iterate => {
            let world = filled(entities).0;
            let query = world.query::<(&mut Position, &Velocity)>().set_cached().build();
            keeping(query, world, |query| {
                each_pair!(query, Position, Velocity, field, as_slice, |(p, v)| p.0 += v.0);
            })
        }
        Job::Fragmented => {
            let world = World::new();
            for kind in 0..26 {
                let tag = world.entity();
                share(entities, kind, 26)
                    .for_each(|i| _ = world.entity().add(tag).set(Value(i as f32)));
            }
            keeping(world.query::<&mut Value>().set_cached().build(), world, |query| {
                query.run(|mut table| {
                    while table.next() {
                        table
                            .field_mut::<Value>(0)
                            .as_mut_slice()
                            .iter_mut()
                            .for_each(|v| v.0 *= 2.0);
                    }
                });
            })
        }
        Job::Schedule => schedule(entities),
        Job::Invert => {
            let world = filled(entities).0;
            keeping(world.query::<&mut Matrix>().set_cached().build(), world, |query| {
                query.run(|mut table| {
                    while table.next() {
                        table.field_mut::<Matrix>(0).as_mut_slice().par_iter_mut().for_each(invert);
                    }
                });
            })
        }
        Job::Insert | Job::InsertFresh => {
            Trial::filling(move |world| _ = spawn_columns(world, entities), digest)
        }
        Job::Churn => Trial::round_trip(
            (World::new(), Vec::new()),
            move |(world, all)| all.extend((0..entities).map(|i| spawn(world, standard(i)))),
            |(world, all)| all.drain(..).for_each(|one| world.entity_from_id(one).destruct()),
            |(world, _)| digest(world),
        ),
        Job::AddRemove | Job::AddRemoveBulk => Trial::round_trip(
            filled(entities),
            |(world, all)| {
                all.iter().for_each(|&one| _ = world.entity_from_id(one).set(Value(1.0)))
            },
            move |(world, all)| match job {
                Job::AddRemove => {
                    all.iter().for_each(|&one| _ = world.entity_from_id(one).remove(Value::id()))
                }
                _ => world.remove_all(Value::id()),
            },
            |(world, _)| digest(world),
        ),
        Job::RandomGet | Job::GetInOrder => {
            let (world, all) = filled(entities);
            let all = job.order(all);
            let run = move |sum: &mut u64| {
                let x = |&one| world.entity_from_id(one).get::<&Position>(|position| position.0.x);
                *sum = all.iter().map(x).map(|x| u64::from(x.to_bits())).sum();
            };
            Trial::new(0, run, |sum| *sum)
        }
        Job::Relations => {
            #[derive(Component)]
            struct Likes;

            // flecs puts the sources of each target in a table of their own, so one wildcard query lists them all,
            // grouped by target.
            fn list(world: &mut World) -> usize {
                let mut listed = 0;
                world.query::<()>().with((Likes::id(), flecs::Wildcard::ID)).build().each_entity(
                    |source, ()| {
                        std::hint::black_box(source.id());
                        listed += 1;
                    },
                );
                listed
            }
            let run = |world: &mut World, sources: &[Entity], targets: &[Entity]| {
                for (&source, &target) in sources.iter().zip(targets.iter().cycle()) {
                    world.entity_from_id(source).add((Likes::id(), target));
                }
                let listed = list(world);
                targets.iter().for_each(|&target| world.entity_from_id(target).destruct());
                listed
            };
            relating(filled(entities), |world| world.entity().id(), run, list)
        }
        Job::Statuses => crate::statuses::flecs::trial(entities),
        // flecs cannot move an entity between worlds, so this copies the four components that each entity is known to
        // have.
        Job::Transfer => Journey::trial(
            filled(entities),
            |from, to, all| {
                for one in all {
                    let old = from.entity_from_id(*one);
                    *one = spawn(to, old.cloned::<(&Matrix, &Position, &Velocity, &Spin)>());
                    old.destruct();
                }
            },
            digest,
        ),
        Job::Step
        | Job::Create
        | Job::Fork
        | Job::Hold
        | Job::GetMissing
        | Job::Gather
        | Job::Ask(_)
        | Job::Suite(_)
        | Job::Cull { .. }
        | Job::Crowd
        | Job::FirstHit
        | Job::Frame => {
            return None;
        }
    })
}

/// Times `run` on queries, which are dropped before their world.
fn keeping<Q: 'static>(queries: Q, world: World, run: impl Fn(&Q) + 'static) -> Trial {
    Trial::new((queries, world), move |(queries, _)| run(queries), |(_, world)| digest(world))
}

fn schedule(entities: usize) -> Trial {
    let world = World::new();
    let rows = |kind| share(entities, kind, 4).map(letters);
    rows(0).for_each(|(a, b, ..)| _ = world.entity().set(a).set(b));
    rows(1).for_each(|(a, b, c, ..)| _ = world.entity().set(a).set(b).set(c));
    rows(2).for_each(|(a, b, c, d, _)| _ = world.entity().set(a).set(b).set(c).set(d));
    rows(3).for_each(|(a, b, c, _, e)| _ = world.entity().set(a).set(b).set(c).set(e));
    let ab = world.query::<(&mut A, &mut B)>().set_cached().build();
    let cd = world.query::<(&mut C, &mut D)>().set_cached().build();
    let ce = world.query::<(&mut C, &mut E)>().set_cached().build();
    keeping((ab, cd, ce), world, |(ab, cd, ce)| {
        each_pair!(ab, A, B, field_mut, as_mut_slice, |(a, b)| swap(&mut a.0, &mut b.0));
        each_pair!(cd, C, D, field_mut, as_mut_slice, |(c, d)| swap(&mut c.0, &mut d.0));
        each_pair!(ce, C, E, field_mut, as_mut_slice, |(c, e)| swap(&mut c.0, &mut e.0));
    })
}

/// Spawns one entity as a batch of one, which goes straight to its final table. Four calls of `set` would move it
/// through four tables.
#[inline]
fn spawn(world: &World, (m, p, v, s): Standard) -> Entity {
    world.entity_bulk(1).set(&[m]).set(&[p]).set(&[v]).set(&[s]).build()[0]
}

fn spawn_columns(world: &World, entities: usize) -> Vec<Entity> {
    let (m, p, v, s): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = (0..entities).map(standard).collect();
    world.entity_bulk(entities as u32).set(&m).set(&p).set(&v).set(&s).build()
}

fn filled(entities: usize) -> (World, Vec<Entity>) {
    let world = World::new();
    let all = spawn_columns(&world, entities);
    (world, all)
}

fn digest(world: &mut World) -> u64 {
    let mut all = Vec::new();
    world.each::<(&Matrix, &Position, &Velocity, &Spin)>(|row| all.push(hash_standard(row)));
    world.each::<&Value>(|value| all.push(hash([&value.0])));
    world.each::<(&A, &B)>(|(a, b)| all.push(hash([&a.0, &b.0])));
    world.each::<(&C, &D)>(|(c, d)| all.push(hash([&c.0, &d.0])));
    world.each::<(&C, &E)>(|(c, e)| all.push(hash([&c.0, &e.0])));
    total(all)
}
