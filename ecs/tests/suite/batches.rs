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

/// Every way in which a system can be called, skipped or stopped. Each depends on its space's own dice.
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
        let system = system(random.random_range(0..12));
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
            // Unlike a checksum, a save shows the numbers of the ticks.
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
