//! Spaces that run together end exactly as each would alone, whatever the systems and however they are batched.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{Error, System};

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(tracked)]
struct Heat(u32);
#[derive(Component, Clone, Serialize, Deserialize)]
struct Tally(u64);
#[derive(Component, Clone, Serialize, Deserialize)]
struct Spark(u32);
#[derive(Component, Clone, Serialize, Deserialize)]
struct NeverSent;
#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
struct Phase(bool);

impl Tally {
    fn add(&mut self, number: usize) {
        self.0 = self.0.wrapping_mul(31).wrapping_add(number as u64);
    }
}

/// A system for each way in which one can be called, skipped or stopped. Each depends on its space's own `Random`.
fn system(kind: u32) -> System {
    let label = "system";
    match kind {
        0 => (|mut all: Query<Mut<Heat>>, mut dice: ResMut<Random>| {
            all.for_each(|mut heat| {
                if dice.random_bool(0.3) {
                    heat.0 += 1;
                }
            });
        })
        .label(label),
        1 => (|changed: Query<Entity, Changed<Heat>>, mut tally: ResMut<Tally>| {
            tally.add(changed.count())
        })
        .label(label),
        2 => (|mut commands: Commands, mut dice: ResMut<Random>| {
            if dice.random_bool(0.3) {
                commands.spawn(Heat(0));
            }
        })
        .label(label),
        3 => (|all: Query<(Entity, &Heat)>, mut commands: Commands| {
            all.iter()
                .filter(|(_, heat)| heat.0 > 2)
                .for_each(|(entity, _)| commands.despawn(entity));
        })
        .label(label),
        4 => (|mut sparks: EventWriter<Spark>, mut dice: ResMut<Random>| {
            sparks.extend(dice.random_bool(0.2).then_some(Spark(1)))
        })
        .label(label),
        5 => (|mut sparks: EventReader<Spark>, mut tally: ResMut<Tally>| {
            tally.add(sparks.read().len())
        })
        .label(label),
        6 => (|mut events: EventReader<NeverSent>, mut tally: ResMut<Tally>| {
            tally.add(events.read().len() + 1)
        })
        .label(label),
        7 => (|mut gone: Removed<Heat>, mut tally: ResMut<Tally>| tally.add(gone.read().len()))
            .label(label),
        8 => (|mut commands: Commands, mut dice: ResMut<Random>| {
            if dice.random_bool(0.1) {
                commands.spawn(Heat(9));
                std::panic::resume_unwind(Box::new("bad luck"));
            }
        })
        .label(label),
        9 => (|mut dice: ResMut<Random>| {
            if dice.random_bool(0.2) { Err(Error::other("no luck")) } else { Ok(()) }
        })
        .label(label),
        10 => (|space: &mut Space| {
            let is_on = space.resource_mut::<Random>().unwrap().random_bool(0.5);
            space.insert_resource(Phase(is_on));
        })
        .label(label),
        11 => (|mut all: Query<(Entity, &Heat, Has<Disabled>)>,
                mut commands: Commands,
                mut dice: ResMut<Random>| {
            let chosen = dice.random_range(0..20);
            all.for_each(|(entity, _, is_disabled)| {
                match (entity.index() == chosen, is_disabled) {
                    (true, false) => commands.insert(entity, Disabled),
                    (true, true) => commands.remove::<Disabled>(entity),
                    (false, _) => {}
                }
            });
        })
        .label(label),
        12 => {
            (|changed: Query<Entity, Changed<Heat>>| assert!(changed.count() < 30_000)).label(label)
        }
        _ => (|mut commands: Commands, mut dice: ResMut<Random>| {
            if dice.random_bool(0.1) {
                commands.push(|space| {
                    space.send(Spark(2));
                    Ok(())
                });
            }
        })
        .label(label),
    }
}

fn random_schedule(random: &mut Random) -> Schedule {
    let has_states = random.random_bool(0.5);
    (0..random.random_range(1..12)).fold(Schedule::new(), |schedule, _| {
        let system = system(random.random_range(0..14));
        schedule.with(match random.random_range(0..8) {
            0 => system.run_if(|space| space.len() % 2 == 0),
            1 | 2 if has_states => system.in_state(Phase(random.random())),
            3 if has_states => system.on_enter(Phase(true)),
            _ => system,
        })
    })
}

fn random_space(number: usize, random: &mut Random) -> Space {
    let mut space = Space::new(format!("space {number}"));
    space.insert_resource(Random::new(random.random()));
    if random.random_bool(0.8) {
        space.insert_resource(Tally(0));
    }
    let entities = if random.random_bool(0.05) { 300 } else { random.random_range(0..4) };
    space.spawn_batch(vec![Heat(0); entities]);
    space
}

fn problems<'a>(
    schedule: &Schedule,
    spaces: impl IntoIterator<Item = &'a mut Space>,
) -> Vec<String> {
    let report = schedule.run(spaces, 0.1).unwrap_or_else(|panicked| panicked.report().clone());
    report.problems().iter().map(ToString::to_string).collect()
}

#[test]
fn spaces_that_run_together_end_as_they_would_alone() {
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let mut problems_seen = 0;
    for seed in 0..40 {
        let random = &mut Random::new(seed);
        let schedule = random_schedule(random);
        let mut together = Vec::from_iter((0..70).map(|number| random_space(number, random)));
        let mut alone = Vec::from_iter(together.iter().map(|space| space.fork().unwrap()));
        for _ in 0..6 {
            let found = one_thread.install(|| problems(&schedule, &mut together));
            let expected =
                Vec::from_iter(alone.iter_mut().flat_map(|space| problems(&schedule, [space])));
            assert_eq!(found, expected, "seed {seed}");
            problems_seen += found.len();
        }
        for (together, alone) in together.iter().zip(&alone) {
            together.validate();
            assert_eq!(together.checksum().unwrap(), alone.checksum().unwrap(), "seed {seed}");
            // Unlike a checksum, a save includes the exact values of the change ticks.
            #[cfg(feature = "save")]
            {
                let [mut first, mut second] = [Vec::new(), Vec::new()];
                spaces_ecs::save::write(&mut first, together).unwrap();
                spaces_ecs::save::write(&mut second, alone).unwrap();
                assert!(first == second, "seed {seed}");
            }
        }
    }
    assert!(problems_seen > 100);
}

/// In a large space, a stage (a group of systems that do not conflict) runs in parallel or serially, depending on how
/// long it last took.
#[test]
fn a_large_space_ends_the_same_on_any_number_of_threads() {
    let pools =
        [1, 4].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for seed in 0..12 {
        let random = &mut Random::new(seed);
        let mut schedule = Schedule::new();
        for _ in 0..30 {
            // The system that panics is left out, since those beside it may or may not have run by then.
            let system = system(
                [0, 1, 2, 4, 5, 6, 6, 7, 10, 11, 12, 12, 12, 13][random.random_range(0..14)],
            );
            schedule = schedule.with(if random.random_bool(0.2) {
                system.in_state(Phase(true))
            } else {
                system
            });
        }
        let mut first = random_space(0, random);
        first.spawn_batch((0..17_000).map(|_| Spark(0)));
        let mut spaces = [first.fork().unwrap(), first];
        for (pool, space) in pools.iter().zip(&mut spaces) {
            for _ in 0..8 {
                pool.install(|| problems(&schedule, [&mut *space]));
            }
        }
        assert_eq!(spaces[0].checksum().unwrap(), spaces[1].checksum().unwrap(), "seed {seed}");
    }
}

#[test]
fn each_of_many_states_runs_only_its_own_systems() {
    #[derive(Component, Clone, PartialEq)]
    struct Floor(usize);
    const FLOORS: usize = 70;

    let mut schedule = Schedule::new();
    for floor in (0..FLOORS).chain(0..FLOORS) {
        let count = move |mut tally: ResMut<Tally>| tally.add(floor + 1);
        schedule = schedule.with(count.in_state(Floor(floor)));
    }
    let mut spaces = Vec::from_iter((0..FLOORS).map(|floor| {
        let mut space = Space::new("tower");
        space.insert_resource(Floor(floor));
        space.insert_resource(Tally(0));
        space
    }));
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    one_thread.install(|| schedule.run(&mut spaces, 0.1).unwrap());
    spaces.iter_mut().for_each(|space| _ = schedule.run([space], 0.1).unwrap());
    for (floor, space) in spaces.iter().enumerate() {
        let mut expected = Tally(0);
        (0..4).for_each(|_| expected.add(floor + 1));
        assert_eq!(space.resource::<Tally>().unwrap().0, expected.0);
    }
}

/// A step skips its checks in a space that has been idle, until something is done to that space.
#[test]
fn a_space_that_has_been_idle_still_hears_of_events_problems_and_parcels() {
    let count = |mut sparks: EventReader<Spark>, mut tally: ResMut<Tally>| {
        tally.0 += sparks.read().len() as u64
    };
    let schedule = Schedule::new().with(count);
    let idle = |name| {
        let mut space = Space::new(name);
        space.insert_resource(Tally(0));
        (0..3).for_each(|_| assert!(problems(&schedule, [&mut space]).is_empty()));
        space
    };
    let mut spaces = ["sender", "troubled", "poster", "receiver"].map(idle);
    spaces[0].send(Spark(1));
    spaces[1].report(Error::other("trouble"));
    let traveller = spaces[2].spawn(Heat(0));
    spaces[2].post(traveller, "receiver").unwrap();

    assert_eq!(problems(&schedule, &mut spaces).len(), 1);
    assert_eq!(spaces[0].resource::<Tally>().unwrap().0, 1);
    assert_eq!(spaces[3].len(), 1);

    // A schedule that gains a plug-in installs it even in a space where the schedule had been skipping its checks.
    let mut space = idle("late");
    let plugin = spaces_ecs::Plugin::new("furniture").setup(|space| _ = space.spawn(Heat(0)));
    schedule.with_plugins([&plugin]).unwrap().run([&mut space], 0.1).unwrap();
    assert_eq!(space.len(), 1);
}

#[test]
fn a_system_that_ran_before_another_panicked_does_not_see_the_same_changes_again() {
    #[derive(Component)]
    #[component(tracked)]
    struct Watched;
    #[derive(Component)]
    struct Counts(Vec<usize>);

    let count = |changed: Query<Entity, Changed<Watched>>, mut counts: ResMut<Counts>| {
        counts.0.push(changed.count());
    };
    let stumble = |time: Res<Time>| assert!(time.step() > 1, "the first step fails");
    for threads in [1, 4] {
        let (schedule, mut space) =
            (Schedule::new().with(count).with(stumble), Space::new("large"));
        space.spawn_batch((0..20_000).map(|_| Watched));
        space.insert_resource(Counts(Vec::new()));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let failed = [(); 2].map(|()| pool.install(|| schedule.run([&mut space], 0.1).is_err()));
        assert_eq!(failed, [true, false]);
        assert_eq!(space.resource::<Counts>().unwrap().0, [20_000, 0], "{threads} threads");
    }
}
