//! Random programs of systems at fixed rates give the same result however frames cut their time.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{ComponentType, System, Value};

use crate::common::{A, B, Seen, Tracked, by_hand, play, take_seen, watching};

const PERIODS: [f32; 6] = [1.0 / 60.0, 1.0 / 30.0, 0.02, 0.1, 1.0 / 7.0, 0.25];
const MILLISECONDS: u32 = 2000;

#[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Phase(u32);

/// With these an entity can be in more tables than a space keeps, so that some empty tables are retired for reuse.
#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Tag<const NUMBER: u8>;

fn tags() -> [ComponentType; 5] {
    [
        ComponentType::of::<Tag<0>>(),
        ComponentType::of::<Tag<1>>(),
        ComponentType::of::<Tag<2>>(),
        ComponentType::of::<Tag<3>>(),
        ComponentType::of::<Tag<4>>(),
    ]
}

/// Does something that depends on the system's clock, the order of rows and every random number drawn before.
fn act(space: &mut Space) {
    let time = *space.time();
    let roll = space.resource_mut::<Random>().unwrap().random::<u32>() ^ time.step() as u32;
    let all = Vec::from_iter(&space.view::<Entity>());
    let chosen = all.get(roll as usize / 8 % all.len().max(1)).copied();
    let trace =
        [time.elapsed().to_bits() as u32, time.fixed_steps(0.3), chosen.map_or(0, Entity::index)];
    space.resource_mut::<Seen>().unwrap().0.extend(trace);
    match (roll % 8, chosen) {
        (0 | 1, Some(entity)) => space.despawn(entity).unwrap(),
        (2, Some(entity)) => space.get_mut::<Tracked>(entity).unwrap().0 += 1,
        (3, _) => space.send(A(roll)),
        (4, _) => _ = space.insert_resource(Phase(roll / 8 % 3)),
        (5, _) => _ = space.remove_resource::<B>().or_else(|| space.insert_resource(B(roll))),
        _ => {
            let entity = space.spawn(Tracked(roll / 2));
            for (bit, tag) in tags().into_iter().enumerate() {
                if roll >> (bit + 8) & 1 == 1 {
                    space.insert_value(entity, tag, &Value::None).unwrap();
                }
            }
        }
    }
}

fn hear(mut events: EventReader<A>, mut seen: ResMut<Seen>) {
    seen.0.extend(events.read().iter().map(|event| event.0));
}

fn hear_if_armed(events: EventReader<A>, seen: ResMut<Seen>, _: Res<B>) {
    hear(events, seen);
}

fn mourn(mut gone: Removed<Tracked>, mut seen: ResMut<Seen>) {
    seen.0.extend(gone.read().map(Entity::index));
}

fn watch(changed: Query<&Tracked, Changed<Tracked>>, mut seen: ResMut<Seen>) {
    seen.0.extend(changed.iter().map(|tracked| tracked.0));
}

fn random_system(dice: &mut Random, label: &str) -> System {
    let mut system = match dice.random_range(0..9_u32) {
        0 => hear.label(label),
        1 => hear_if_armed.label(label),
        2 => mourn.label(label),
        3 => watch.label(label),
        _ => act.label(label),
    };
    let phase = Phase(dice.random_range(0..3));
    system = match dice.random_range(0..8_u32) {
        0 => system.in_state(phase),
        1 => system.on_enter(phase),
        2 => system.on_exit(phase),
        _ => system,
    };
    if dice.random_bool(0.2) {
        system = system.run_if(|space| space.time().step() % 3 == 1);
    }
    for _ in 0..dice.random_range(1..=2_u32) {
        system = system.every(PERIODS[dice.random_range(0..PERIODS.len() as u32) as usize]);
    }
    system
}

fn random_program(seed: u64) -> Schedule {
    let (mut dice, mut schedule) = (Random::new(seed), Schedule::new());
    for number in 0..12 {
        schedule = schedule.with(random_system(&mut dice, &format!("system {number}")));
        if dice.random_bool(0.2) {
            schedule = schedule.with((|| ()).label("draw").in_state(Phase(0)));
        }
    }
    // Every third program is itself run at a fixed rate by another schedule.
    if seed % 3 == 2 { Schedule::new().with(by_hand(schedule, 0.04)) } else { schedule }
}

fn start(seed: u64) -> Space {
    let mut space = watching("random");
    space.insert_resource(Random::new(seed));
    space.insert_resource(Phase(0));
    space
}

/// Plays at half speed with uneven frames, of which some are empty, and goes on in a copy now and then.
fn play_unevenly(schedule: &Schedule, space: &mut Space, dice: &mut Random) {
    space.time_mut().set_scale(0.5);
    let mut left = MILLISECONDS;
    while left > 0 {
        let length = dice.random_range(0..90_u32).saturating_sub(10).min(left);
        left -= length;
        assert_eq!(play(schedule, space, 1, length as f32 / 500.0), [""; 0]);
        let copy = match dice.random_range(0..16_u32) {
            0 => space.fork().unwrap(),
            #[cfg(feature = "save")]
            1 => {
                let mut types = Types::new().with::<A>().with::<B>().with::<Tracked>();
                tags().into_iter().for_each(|tag| types.insert(tag).unwrap());
                crate::common::saved_and_loaded(space, &types.with::<Seen>().with::<Phase>())
            }
            _ => continue,
        };
        assert_eq!(copy.checksum().unwrap(), space.checksum().unwrap());
        *space = copy;
    }
}

#[test]
fn random_programs_give_one_result_at_any_frame_rate() {
    for seed in 0..45 {
        let (schedule, mut space) = (random_program(seed), start(seed));
        assert_eq!(play(&schedule, &mut space, 1, MILLISECONDS as f32 / 1000.0), [""; 0]);
        let expected = take_seen(&mut space);
        assert!(expected.len() > 20, "the program of seed {seed} does next to nothing");

        for rate in [7, 60, 144] {
            let mut space = start(seed);
            play(&schedule, &mut space, rate * MILLISECONDS / 1000, 1.0 / rate as f32);
            assert!(
                take_seen(&mut space) == expected,
                "seed {seed} differs at {rate} frames a second"
            );
        }
        let mut space = start(seed);
        play_unevenly(&schedule, &mut space, &mut Random::new(seed));
        assert!(take_seen(&mut space) == expected, "seed {seed} differs with uneven frames");
    }
}
