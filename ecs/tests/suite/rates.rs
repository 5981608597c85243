//! Fixed rates, written with `every` and by hand.

use spaces_ecs::prelude::*;
use spaces_ecs::{Error, System};

use crate::common::{A, B, Seen, Tracked, by_hand, panic_of, play, take_seen, watching};

fn note(number: u32) -> System {
    (move |mut seen: ResMut<Seen>| seen.0.push(number)).label(&format!("note {number}"))
}

/// Notes the clock's reading in milliseconds.
fn stamp(time: Res<Time>, mut seen: ResMut<Seen>) {
    seen.0.push((time.elapsed() * 1000.0).round() as u32);
}

fn alone<Marker>(system: impl IntoSystem<Marker>) -> Schedule {
    Schedule::new().with(system)
}

fn seen_in(schedule: &Schedule, frames: u32, seconds: f32) -> Vec<u32> {
    let mut space = watching("rates");
    assert_eq!(play(schedule, &mut space, frames, seconds), [""; 0]);
    take_seen(&mut space)
}

#[test]
fn ten_hertz_inside_sixty_take_a_hundred_steps_in_ten_seconds() {
    let sixtieth = 1.0 / 60.0;
    let schedules = [
        alone(stamp.every(0.1).every(sixtieth)),
        alone(by_hand(alone(by_hand(alone(stamp), 0.1)), sixtieth)),
        alone(by_hand(alone(stamp.every(0.1)), sixtieth)),
        alone(by_hand(alone(stamp), 0.1).every(sixtieth)),
    ];
    for schedule in &schedules {
        for rate in [1, 7, 20, 50, 60, 144] {
            let seen = seen_in(schedule, 10 * rate, 1.0 / rate as f32);
            assert!(seen.iter().copied().eq((1..=100).map(|step| step * 100)), "{rate}: {seen:?}");
        }
    }
}

#[test]
fn events_and_removals_wait_for_a_reader_from_the_step_that_brings_its_resource() {
    fn read(
        mut events: EventReader<A>,
        mut gone: Removed<Tracked>,
        _: Res<B>,
        mut seen: ResMut<Seen>,
    ) {
        seen.0.extend(events.read().iter().map(|event| event.0));
        seen.0.extend(gone.read().map(|_| 0));
    }
    fn set_up(space: &mut Space) {
        space.insert_resource(B(0));
        space.send(A(7));
    }
    fn despawn(space: &mut Space) {
        let entity = space.spawn(Tracked(0));
        space.despawn(entity).unwrap();
    }
    let in_step = |step| move |space: &Space| space.time().step() == step;
    let eager = |mut events: EventReader<A>| _ = events.read();
    for (setup, removal) in [
        (set_up.on_enter(A(0)), despawn.run_if(in_step(1))),
        (set_up.run_if(in_step(1)).every(0.25), despawn.run_if(in_step(2))),
    ] {
        let schedule =
            alone(setup).with(removal.every(0.25)).with(eager.every(0.25)).with(read.every(1.0));
        for frames in [1, 4, 8] {
            let mut space = watching("rates");
            space.insert_resource(A(0));
            assert_eq!(play(&schedule, &mut space, frames, 1.0 / frames as f32), [""; 0]);
            assert_eq!(take_seen(&mut space), [7, 0], "in {frames} frames");
        }
    }
}

#[test]
fn a_timer_inside_a_rate_goes_by_that_rate() {
    let bell = |time: Res<Time>, mut seen: ResMut<Seen>| {
        seen.0.extend((0..time.fixed_steps(1.0)).map(|_| time.step() as u32));
    };
    for schedule in [alone(bell.every(0.125)), alone(by_hand(alone(bell), 0.125))] {
        for frames in [1, 6, 96] {
            assert_eq!(seen_in(&schedule, frames, 3.0 / frames as f32), [8, 16, 24]);
        }
    }
}

#[test]
fn two_rates_of_one_period_each_have_a_clock() {
    let separate = alone(by_hand(alone(stamp), 0.5)).with(by_hand(alone(stamp), 0.5));
    assert_eq!(seen_in(&separate, 2, 1.0), [500, 1000, 500, 1000, 1500, 2000, 1500, 2000]);
    let (first, second) = (alone(stamp), alone(stamp.label("other")));
    let both = alone(move |space: &mut Space| {
        for _ in 0..space.time().fixed_steps(0.5) {
            first.run_inside(space, 0.5);
            second.run_inside(space, 0.5);
        }
    });
    assert_eq!(seen_in(&both, 1, 1.0), [500, 500, 1000, 1000]);
}

#[test]
fn steps_are_taken_in_the_order_of_time_and_then_of_the_schedule() {
    let schedule = alone(note(1).every(0.5)).with(note(2).every(0.25)).with(note(3).every(0.5));
    assert_eq!(seen_in(&schedule, 1, 1.0), [2, 1, 2, 3, 2, 1, 2, 3]);

    // A system without a rate comes after all the steps of those before it, unless a label says otherwise.
    let around = |last| alone(note(1).every(0.5)).with(note(0)).with(last);
    assert_eq!(seen_in(&around(note(2).every(0.5)), 1, 1.0), [1, 2, 1, 0, 2]);
    assert_eq!(seen_in(&around(note(2).every(0.5).after("note 0")), 1, 1.0), [1, 0, 2, 1, 2]);
}

#[test]
fn a_frame_as_long_as_the_period_has_one_step_also_after_days() {
    for period in [1.0 / 60.0, 0.1, 0.02, 1.0 / 144.0] {
        let (schedule, mut space) = (alone(note(1).every(period)), watching("server"));
        play(&Schedule::new(), &mut space, 1, 360_000.0);
        for _ in 0..3000 {
            play(&schedule, &mut space, 1, period);
            assert_eq!(take_seen(&mut space).len(), 1);
        }
        let expected = 360_000.0 + 3000.0 / f64::from((1.0 / period).round());
        assert!((space.time().elapsed() - expected).abs() < 1e-9, "rounding errors add up");
        assert_eq!(space.time().fixed_fraction(period), 0.0);
    }
}

#[test]
fn rates_follow_the_scale_which_they_can_also_set() {
    let halt = |mut time: ResMut<Time>| {
        if time.step() == 3 {
            time.set_scale(0.0);
        }
    };
    let inner = alone(stamp).with(halt);
    for schedule in [alone(stamp.every(0.25)).with(halt.every(0.25)), alone(by_hand(inner, 0.25))] {
        let mut space = watching("dream");
        space.time_mut().set_scale(0.5);
        play(&schedule, &mut space, 40, 0.1);
        assert_eq!(take_seen(&mut space), [250, 500, 750]);
        assert_eq!((space.time().step(), space.time().scale()), (40, 0.0));
    }
}

#[test]
fn the_time_that_another_schedule_takes_is_not_a_rates() {
    let (game, menu, mut space) = (alone(stamp.every(0.1)), Schedule::new(), watching("both"));
    for _ in 0..6 {
        play(&game, &mut space, 1, 0.05);
        play(&menu, &mut space, 1, 0.05);
    }
    assert_eq!(take_seen(&mut space), [100, 200, 300]);
}

#[test]
fn events_removals_and_changes_of_the_first_frame_wait_for_the_first_step() {
    fn slow(
        mut events: EventReader<A>,
        mut gone: Removed<Tracked>,
        changed: Query<&Tracked, Changed<Tracked>>,
        mut seen: ResMut<Seen>,
    ) {
        seen.0.extend(events.read().iter().map(|event| event.0));
        seen.0.extend(gone.read().map(|_| 20));
        seen.0.extend(changed.iter().map(|tracked| tracked.0));
    }
    let first_frame = |space: &mut Space| {
        if space.time().step() == 1 {
            let doomed = space.spawn(Tracked(0));
            space.spawn(Tracked(30));
            space.despawn(doomed).unwrap();
            space.send(A(10));
        }
    };
    let eager = |mut events: EventReader<A>| _ = events.read();
    let schedule = alone(first_frame).with(eager).with(slow.every(1.0).every(0.5));
    assert_eq!(seen_in(&schedule, 12, 0.25), [10, 20, 30]);
}

#[test]
fn a_copy_that_is_made_in_a_fixed_step_has_the_frames_clock() {
    let snapshot = std::sync::Arc::new(std::sync::Mutex::new(None));
    let kept = snapshot.clone();
    let rewind = move |space: &mut Space| match space.time().step() {
        1 => *kept.lock().unwrap() = Some(space.fork().unwrap()),
        _ => space.restore(kept.lock().unwrap().as_ref().unwrap()).unwrap(),
    };
    let (schedule, mut space) = (alone(rewind.every(1.0)), watching("autosave"));
    play(&schedule, &mut space, 4, 0.25);
    let (time, checksum) = (*space.time(), space.checksum().unwrap());
    assert_eq!(snapshot.lock().unwrap().as_ref().unwrap().time(), &time);
    play(&schedule, &mut space, 4, 0.25);
    assert_eq!((*space.time(), space.checksum().unwrap()), (time, checksum));
}

#[cfg(feature = "save")]
#[test]
fn a_clock_goes_on_after_a_load_also_if_its_system_was_renamed() {
    let types = Types::new().with::<Seen>();
    // This one runs at twice the pace of the space.
    let inner = alone(stamp);
    let hasty = alone(move |space: &mut Space| inner.run_inside(space, 0.5));
    let mut space = watching("saved");
    play(&hasty, &mut space, 2, 0.25);
    let mut loaded = crate::common::saved_and_loaded(&space, &types);
    assert_eq!(loaded.checksum().unwrap(), space.checksum().unwrap());
    play(&hasty, &mut loaded, 1, 0.25);
    assert_eq!(take_seen(&mut loaded), [500, 1000, 1500]);

    let mut space = watching("saved");
    play(&alone(by_hand(alone(stamp), 0.1)), &mut space, 1, 0.25);
    let mut loaded = crate::common::saved_and_loaded(&space, &types);
    play(&alone(by_hand(alone(stamp.label("moved")), 0.1)), &mut loaded, 1, 0.05);
    assert_eq!(take_seen(&mut loaded), [100, 200, 300]);
}

#[test]
fn a_panic_in_a_rate_names_its_system_and_leaves_the_frames_clock() {
    let (schedule, mut space) =
        (alone((|| panic!("stuck")).label("roll").every(0.1)), watching("cart"));
    let panicked = schedule.run([&mut space], 0.5).unwrap_err();
    assert_eq!(panicked.panics().next().unwrap().system(), Some("roll"));
    assert_eq!((space.time().step(), space.time().delta()), (1, 0.5));
}

#[test]
fn impossible_periods_and_frames_are_refused() {
    for period in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        assert!(panic_of(|| note(1).every(period)).contains("is not possible"));
    }
    let report = alone(note(1).every(0.1)).run([&mut watching("eternity")], 1e9).unwrap();
    assert!(matches!(report.problems()[0].error(), Error::TooManySteps { .. }));
}

#[test]
fn a_plugin_gives_its_rate_to_all_in_it_and_cannot_have_two() {
    let inner = Plugin::new("inner").with(note(2).every(1.0));
    let outer = Plugin::new("outer").with(note(1)).every(0.5).with_plugin(&inner).with(note(3));
    let schedule = Schedule::new().with_plugins([&outer, &outer]).unwrap();
    assert_eq!(seen_in(&schedule, 1, 1.0), [1, 3, 1, 2, 3]);
    let refusal = Schedule::new().with_plugins([&inner, &outer]).unwrap_err();
    assert!(matches!(refusal, Error::PluginConflict { plugin, .. } if &*plugin == "inner"));
}
