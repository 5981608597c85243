//! Each reader sees each event, or is told why it does not.

use serde::{Deserialize, Serialize};
use spaces_ecs::Error;
use spaces_ecs::prelude::*;

#[derive(Component, Clone, Serialize, Deserialize)]
struct Ping;

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Seen([usize; 2]);

fn count<const SLOT: usize>(mut pings: EventReader<Ping>, mut seen: ResMut<Seen>) {
    seen.0[SLOT] += pings.read().len();
}

fn counting(slot: usize) -> impl Fn(EventReader<Ping>, ResMut<Seen>) + Send + Sync {
    move |mut pings, mut seen| seen.0[slot] += pings.read().len()
}

fn alone<Marker>(system: impl IntoSystem<Marker>) -> Schedule {
    Schedule::new().with(system)
}

fn game() -> Space {
    let mut space = Space::new("game");
    space.insert_resource(Seen::default());
    space
}

fn run(schedule: &Schedule, space: &mut Space, steps: usize) -> Vec<Error> {
    let reports = (0..steps).map(|_| schedule.run([&mut *space], 0.1).unwrap());
    reports
        .flat_map(|report| {
            Vec::from_iter(report.problems().iter().map(|problem| problem.error().clone()))
        })
        .collect()
}

/// Three rounds of both schedules, with ten events before round `when`.
fn play(schedules: [Schedule; 2], when: usize) -> ([usize; 2], Vec<Error>) {
    let (mut space, mut problems) = (game(), Vec::new());
    for round in 0..3 {
        if round == when {
            (0..10).for_each(|_| space.send(Ping));
        }
        schedules.iter().for_each(|schedule| problems.extend(run(schedule, &mut space, 1)));
    }
    (space.resource::<Seen>().unwrap().0, problems)
}

fn seen(space: &Space) -> [usize; 2] {
    space.resource::<Seen>().unwrap().0
}

#[test]
fn readers_that_cannot_be_told_apart_are_reported_once_and_labels_part_them() {
    let pointers: [fn(EventReader<Ping>, ResMut<Seen>); 2] = [count::<0>, count::<1>];
    let first =
        |mut pings: EventReader<Ping>, mut seen: ResMut<Seen>| seen.0[0] += pings.read().len();
    let second =
        |mut pings: EventReader<Ping>, mut seen: ResMut<Seen>| seen.0[1] += pings.read().len();
    for schedules in [
        [0, 1].map(|slot| alone(counting(slot))),
        pointers.map(alone),
        [alone(first), alone(second)],
    ] {
        assert!(matches!(play(schedules, 1).1[..], [Error::SharedLabel { .. }]));
    }
    let (seen, problems) =
        play([0, 1].map(|slot| alone(counting(slot).label(&slot.to_string()))), 1);
    assert_eq!((seen, problems.len()), ([10, 10], 0));
}

#[test]
fn one_function_in_two_schedules_is_one_reader() {
    let (seen, problems) = play([alone(count::<0>), alone(count::<0>)], 1);
    assert_eq!((seen, problems.len()), ([10, 0], 0));
}

#[test]
fn a_schedule_that_is_built_again_goes_on_where_the_last_one_was() {
    let (mut space, kept) = (game(), alone(counting(0)));
    assert!(run(&kept, &mut space, 1).is_empty());
    for _ in 0..3 {
        space.send(Ping);
        assert!(run(&alone(counting(0)), &mut space, 1).is_empty());
    }
    assert_eq!(seen(&space), [3, 0]);
}

#[test]
fn a_reader_that_comes_after_events_were_used_up_is_told() {
    let (seen, problems) = play([alone(count::<0>), alone(count::<1>)], 0);
    assert_eq!(seen, [10, 0]);
    assert!(matches!(problems[..], [Error::LateReader { event: "Ping", missed: 10, .. }]));
}

#[test]
fn events_wait_for_a_paused_reader_that_never_had_any_also_in_a_fork_or_a_save() {
    let (busy, paused, mut space) = (alone(count::<0>), alone(count::<1>), game());
    run(&paused, &mut space, 1);
    // Long enough for an idle channel to be closed.
    space.send(Ping);
    [&busy, &paused].into_iter().for_each(|schedule| _ = run(schedule, &mut space, 1));
    run(&busy, &mut space, 200);

    let mut copies = vec![space.fork().unwrap(), space.duplicate().unwrap()];
    #[cfg(feature = "save")]
    copies.push(reloaded(&space));
    for space in copies.iter_mut().chain([&mut space]) {
        space.send(Ping);
        assert!(run(&busy, space, 200).is_empty());
        assert!(run(&paused, space, 1).is_empty());
        assert_eq!(seen(space), [2, 2]);
    }
}

#[test]
fn a_backlog_names_its_reader_which_can_then_be_forgotten() {
    let (busy, mut space) = (alone(count::<0>), game());
    run(&alone(count::<1>.label("old menu")), &mut space, 1);
    run(&busy, &mut space, 1);
    let mut unburdened = game();
    run(&busy, &mut unburdened, 2);
    let problems = [&mut space, &mut unburdened].map(|space| {
        (0..70_000).for_each(|_| space.send(Ping));
        run(&busy, space, 5)
    });
    let [Error::EventBacklog { waiting: 70_000, reader: Some(reader), .. }] = &problems[0][..]
    else {
        panic!("{problems:?}")
    };
    assert!(problems[1].is_empty());
    assert!(space.forget_reader(reader) && !space.forget_reader(reader));

    #[cfg(feature = "save")]
    let mut space = reloaded(&space);
    for space in [&mut space, &mut unburdened] {
        space.send(Ping);
        run(&busy, space, 1);
    }
    assert!(space.first_difference(&unburdened).unwrap().is_none());
}

#[test]
fn a_checksum_covers_each_readers_place_and_not_whether_its_channel_is_open() {
    let (first, second) = (alone(count::<0>), alone(count::<1>));
    let mut start = game();
    run(&first, &mut start, 1);
    run(&second, &mut start, 1);
    start.send(Ping);
    let after = |reader: &str| {
        let mut space = start.fork().unwrap();
        assert_eq!(space.read_events::<Ping>(reader).len(), 1);
        space.checksum().unwrap()
    };
    let [one, other] = [&first, &second].map(|schedule| schedule.labels().next().unwrap());
    assert_ne!(after(one), after(other));

    let (mut open, mut closed) = (game(), game());
    run(&first, &mut open, 1);
    run(&first, &mut closed, 1);
    open.read_events::<Ping>(one);
    assert_eq!(open.checksum().unwrap(), closed.checksum().unwrap());
    #[cfg(feature = "save")]
    assert_eq!(reloaded(&closed).checksum().unwrap(), closed.checksum().unwrap());
}

#[cfg(feature = "save")]
#[test]
fn a_saved_reader_that_no_system_answers_to_is_reported_once() {
    let mut space = game();
    let renamed = alone(count::<0>.label("tally before it was renamed"));
    run(&renamed, &mut space, 1);
    run(&alone((|_: Query<Entity, Changed<Name>>| ()).label("a dropped filter")), &mut space, 1);
    space.read_events::<Ping>("the host");

    // Saving again before the first step loses nothing.
    let mut loaded = reloaded(&reloaded(&space));
    let problems = run(&alone(count::<0>.label("tally")), &mut loaded, 3);
    let labels = problems.iter().map(|problem| match problem {
        Error::UnclaimedReader { label, .. } => &**label,
        other => panic!("{other}"),
    });
    assert!(labels.eq(["a dropped filter", "tally before it was renamed"]), "{problems:?}");

    assert!(loaded.forget_reader("a dropped filter"));
    assert!(loaded.forget_reader("tally before it was renamed"));
    assert!(run(&alone(count::<0>.label("tally")), &mut reloaded(&loaded), 1).is_empty());
}

#[cfg(feature = "save")]
fn reloaded(space: &Space) -> Space {
    let (types, mut bytes) = (Types::new().with::<Ping>().with::<Seen>(), Vec::new());
    spaces_ecs::save::write(&mut bytes, space).unwrap();
    spaces_ecs::save::Loader::new(&types).load(&bytes).unwrap().into_space().unwrap()
}

#[test]
fn code_that_first_reads_after_events_were_used_up_is_told_once() {
    let mut space = game();
    space.send(Ping);
    assert!(run(&alone(count::<0>), &mut space, 1).is_empty());
    for _ in 0..2 {
        assert!(space.read_events::<Ping>("the host").is_empty());
    }
    assert!(matches!(space.take_problems()[..], [Error::LateReader { missed: 1, .. }]));
}
