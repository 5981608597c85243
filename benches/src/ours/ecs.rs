//! Spaces' side of the ECS benchmarks. Queries use `for_each` with a closure, and systems run in a real `Schedule`.

use std::hint::black_box;
use std::mem::swap;

use spaces_ecs::many::{Gathered, scatter};
use spaces_ecs::prelude::*;
use spaces_workloads::entities::{Journey, SECONDS, hash, mix, relating, share, step_share, total};
use spaces_workloads::{Job, Trial, Work, for_kinds};

use super::{statuses, suite};

spaces_workloads::components!(Component);

#[derive(Component)]
struct Kind<const N: usize>;

pub(super) fn trials(Work { job, spaces, entities }: Work) -> Vec<Trial> {
    let fill = move |space: &mut Space| _ = space.spawn_batch((0..entities).map(standard));
    vec![match job {
        Job::Step => step(spaces, entities),
        Job::Iterate => Trial::new(filled(entities).0, iterate, digest),
        Job::Fragmented => {
            let mut space = Space::default();
            for_kinds!(N in 26 {
                space.spawn_batch(share(entities, N, 26).map(|i| (Value(i as f32), Kind::<N>)));
            });
            Trial::new(space, |space| space.query::<&mut Value>().for_each(|v| v.0 *= 2.0), digest)
        }
        Job::Schedule => schedule(entities),
        Job::Invert => Trial::new(
            filled(entities).0,
            |space| space.query::<&mut Matrix>().par_for_each(invert),
            digest,
        ),
        Job::Insert | Job::InsertFresh => Trial::filling(fill, digest),
        Job::Churn => Trial::round_trip(
            (Space::default(), Vec::new()),
            move |(space, all)| all.extend((0..entities).map(|i| space.spawn(standard(i)))),
            |(space, all)| all.drain(..).for_each(|entity| space.despawn(entity).unwrap()),
            |(space, _)| digest(space),
        ),
        Job::AddRemove => Trial::round_trip(
            filled(entities),
            |(space, all)| all.iter().for_each(|&one| space.insert(one, Value(1.0)).unwrap()),
            |(space, all)| all.iter().for_each(|&one| _ = space.remove::<Value>(one).unwrap()),
            |(space, _)| digest(space),
        ),
        Job::AddRemoveBulk => Trial::round_trip(
            filled(entities).0,
            |space| _ = space.insert_all::<With<Position>>(Value(1.0)),
            |space| _ = space.remove_all::<With<Position>, Value>(),
            digest,
        ),
        Job::GetInOrder => return otherwise::get_loop(Work { job, spaces, entities }),
        Job::Gather => {
            let mut positions = Gathered::<Position>::new();
            let run = move |spaces: &mut Vec<Space>| {
                positions.gather(spaces);
                positions.values_mut().reverse();
                scatter(spaces, positions.values()).unwrap();
            };
            let spaces = (0..spaces).map(|_| filled(entities).0).collect();
            Trial::new(spaces, run, |spaces| spaces.iter_mut().map(digest).fold(0, mix))
        }
        Job::Suite(task) => spaces_workloads::suite::trial::<suite::Game>(task, entities),
        Job::RandomGet => reading(job, filled(entities), |space, all| {
            let mut sum = 0;
            let add = |found: Result<&Position, _>| sum += u64::from(found.unwrap().0.x.to_bits());
            space.view::<&Position>().get_each_mut(all, add);
            sum
        }),
        Job::GetMissing => {
            let (mut space, all) = filled(entities);
            all.iter().step_by(64).for_each(|&one| space.insert(one, Value(1.0)).unwrap());
            reading(job, (space, all), |space, all| {
                let view = space.view::<&Value>();
                all.iter().filter(|&&one| view.get(one).is_err()).count() as u64
            })
        }
        Job::Relations => {
            #[derive(Component)]
            #[component(relation)]
            struct Likes(Entity);

            let run = |space: &mut Space, sources: &[Entity], targets: &[Entity]| {
                let links = sources.iter().zip(targets.iter().cycle());
                links.for_each(|(&source, &target)| space.insert(source, Likes(target)).unwrap());
                let listed = targets
                    .iter()
                    .map(|&target| space.sources::<Likes>(target).map(black_box).count())
                    .sum();
                targets.iter().for_each(|&target| space.despawn(target).unwrap());
                listed
            };
            relating(
                filled(entities),
                |space| space.spawn(()),
                run,
                |space| space.view::<&Likes>().count(),
            )
        }
        Job::Statuses => statuses::plain::trial(entities),
        Job::Create | Job::Hold => {
            let make = move || {
                let mut space = Space::new("room");
                if entities > 0 {
                    fill(&mut space);
                }
                space
            };
            Trial::making(spaces, make, digest)
        }
        Job::Transfer => Journey::trial(
            filled(entities),
            |from, to, all| all.copy_from_slice(&from.transfer_batch(all, to).unwrap()),
            digest,
        ),
        Job::Fork => {
            let space = filled(entities).0;
            Trial::filling(move |copy| *copy = space.fork().unwrap(), digest)
        }
        Job::Ask(_) | Job::Cull { .. } | Job::Crowd | Job::FirstHit | Job::Frame => {
            return Vec::new();
        }
    }]
}

fn iterate(space: &mut Space) {
    space.query::<(&mut Position, &Velocity)>().for_each(|(p, v)| p.0 += v.0);
}

fn step(spaces: usize, entities: usize) -> Trial {
    fn accelerate_all(mut movers: Query<(&mut Velocity, &Spin)>, time: Res<Time>) {
        let seconds = time.delta();
        movers.for_each(|(velocity, spin)| accelerate(velocity, spin, seconds));
    }
    fn advance_all(mut movers: Query<(&mut Position, &Velocity)>, time: Res<Time>) {
        let seconds = time.delta();
        movers.for_each(|(position, velocity)| advance(position, velocity, seconds));
    }
    fn place_all(mut movers: Query<(&mut Matrix, &Position)>) {
        movers.for_each(|(matrix, position)| place(matrix, position));
    }

    let space = |_| {
        let mut space = Space::new("room");
        for_kinds!(N in 4 {
            if let Some(numbers) = step_share(entities, N) {
                space.spawn_batch(numbers.map(|i| (standard(i), Kind::<N>)));
            }
        });
        space
    };
    let schedule = Schedule::new().with(accelerate_all).with(advance_all).with(place_all);
    Trial::new(
        Vec::from_iter((0..spaces).map(space)),
        move |spaces| _ = schedule.run(spaces, SECONDS).unwrap(),
        |spaces| spaces.iter_mut().map(digest).fold(0, mix),
    )
}

fn schedule(entities: usize) -> Trial {
    let mut space = Space::default();
    let rows = |kind| share(entities, kind, 4).map(letters);
    space.spawn_batch(rows(0).map(|(a, b, ..)| (a, b)));
    space.spawn_batch(rows(1).map(|(a, b, c, ..)| (a, b, c)));
    space.spawn_batch(rows(2).map(|(a, b, c, d, _)| (a, b, c, d)));
    space.spawn_batch(rows(3).map(|(a, b, c, _, e)| (a, b, c, e)));
    let schedule = Schedule::new()
        .with(|mut all: Query<(&mut A, &mut B)>| all.for_each(|(a, b)| swap(&mut a.0, &mut b.0)))
        .with(|mut all: Query<(&mut C, &mut D)>| all.for_each(|(c, d)| swap(&mut c.0, &mut d.0)))
        .with(|mut all: Query<(&mut C, &mut E)>| all.for_each(|(c, e)| swap(&mut c.0, &mut e.0)));
    Trial::new(space, move |space| _ = schedule.run([space], SECONDS).unwrap(), digest)
}

/// Times `read` with the handles of all entities, in the job's order.
fn reading(
    job: Job,
    (space, all): (Space, Vec<Entity>),
    read: impl Fn(&Space, &[Entity]) -> u64 + 'static,
) -> Trial {
    let all = job.order(all);
    Trial::new(0, move |sum| *sum = read(&space, &all), |sum| *sum)
}

fn filled(entities: usize) -> (Space, Vec<Entity>) {
    let mut space = Space::default();
    let all = space.spawn_batch((0..entities).map(standard)).collect();
    (space, all)
}

fn digest(space: &mut Space) -> u64 {
    total([
        total(space.view::<(&Matrix, &Position, &Velocity, &Spin)>().iter().map(hash_standard)),
        total(space.view::<&Value>().iter().map(|value| hash([&value.0]))),
        total(space.view::<(&A, &B)>().iter().map(|(a, b)| hash([&a.0, &b.0]))),
        total(space.view::<(&C, &D)>().iter().map(|(c, d)| hash([&c.0, &d.0]))),
        total(space.view::<(&C, &E)>().iter().map(|(c, e)| hash([&c.0, &e.0]))),
    ])
}

/// Variants of the same jobs that do not use the fastest API: they are written as a newcomer would write them, or use a
/// component that is stored differently. Each is reported as a benchmark of its own.
pub(crate) mod otherwise {
    use super::*;

    #[derive(Component, Clone, Copy)]
    #[component(tracked)]
    struct Tracked(Position);

    #[derive(Component)]
    #[component(sparse)]
    struct Sparse(Value);

    pub(crate) fn for_loop(work: Work) -> Vec<Trial> {
        let run = |space: &mut Space| {
            for (position, velocity) in space.query::<(&mut Position, &Velocity)>() {
                position.0 += velocity.0;
            }
        };
        vec![Trial::new(filled(work.entities).0, run, digest)]
    }

    pub(crate) fn tracked_for_loop(work: Work) -> Vec<Trial> {
        let mut space = Space::default();
        space.spawn_batch(
            (0..work.entities).map(standard).map(|(m, p, v, s)| (m, Tracked(p), v, s)),
        );
        let run = |space: &mut Space| {
            for (Tracked(position), velocity) in space.query::<(&mut Tracked, &Velocity)>() {
                position.0 += velocity.0;
            }
        };
        let digest = |space: &mut Space| {
            let rows = space.view::<(&Matrix, &Tracked, &Velocity, &Spin)>().into_iter();
            total(rows.map(|(m, p, v, s)| hash_standard((m, &p.0, v, s))))
        };
        vec![Trial::new(space, run, digest)]
    }

    pub(crate) fn get_loop(work: Work) -> Vec<Trial> {
        let by_query = reading(work.job, filled(work.entities), |space, all| {
            let view = space.view::<&Position>();
            all.iter().map(|&one| u64::from(view.get(one).unwrap().0.x.to_bits())).sum()
        });
        let by_space = reading(work.job, filled(work.entities), |space, all| {
            all.iter()
                .map(|&one| u64::from(space.get::<Position>(one).unwrap().0.x.to_bits()))
                .sum()
        });
        vec![by_query, by_space.aside("Space::get")]
    }

    pub(crate) fn transfer_single(work: Work) -> Vec<Trial> {
        let travel = |from: &mut Space, to: &mut Space, all: &mut [Entity]| {
            all.iter_mut().for_each(|one| *one = from.transfer(*one, to).unwrap());
        };
        vec![Journey::trial(filled(work.entities), travel, digest)]
    }

    pub(crate) fn add_remove_sparse(work: Work) -> Vec<Trial> {
        vec![Trial::round_trip(
            filled(work.entities),
            |(space, all)| {
                all.iter().for_each(|&one| space.insert(one, Sparse(Value(1.0))).unwrap())
            },
            |(space, all)| all.iter().for_each(|&one| _ = space.remove::<Sparse>(one).unwrap()),
            |(space, _)| {
                let sparse = total(space.view::<&Sparse>().iter().map(|value| hash([&value.0.0])));
                total([digest(space), sparse])
            },
        )]
    }

    pub(crate) fn statuses_sparse(work: Work) -> Vec<Trial> {
        vec![statuses::sparse::trial(work.entities)]
    }
}
