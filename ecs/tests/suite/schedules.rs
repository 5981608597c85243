//! Systems, commands and threads.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use serde::Serialize;
use spaces_ecs::Error;
use spaces_ecs::prelude::*;

use crate::common::{A, B, Follows, Seen, Tracked, on_threads, panic_of, take_seen, watching};

#[derive(Component, Clone, Copy, Serialize)]
struct Heat(f32);

/// Uses every kind of parameter, and every level of parallelism.
fn busy_schedule() -> Schedule {
    fn cool(mut all: Query<&mut Heat>, time: Res<Time>) {
        all.par_for_each(|heat| heat.0 = heat.0 * 0.99 + time.delta());
    }
    fn count(mut all: Query<(Mut<Tracked>, &A)>, time: Res<Time>) {
        all.par_for_each(|(mut tracked, a)| {
            if u64::from(a.0) % 7 == time.step() % 7 {
                tracked.0 += 1;
            }
        });
    }
    fn breed(mut random: ResMut<Random>, mut commands: Commands) {
        let parent = commands.spawn((A(random.random()), Heat(1.0), Tracked(0)));
        let child = commands.spawn(Follows(parent));
        commands.set_parent(child, parent);
        commands.post(parent, &random.random_range(0..24).to_string());
    }
    fn reap(
        mut changed: Query<(Entity, &Tracked, &A), Changed<Tracked>>,
        mut events: EventWriter<B>,
        mut commands: Commands,
    ) {
        let mark = |buffer: &mut CommandBuffer, (entity, tracked, a): (Entity, &Tracked, &A)| {
            if tracked.0 > 0 && a.0 % 5 == 0 {
                buffer.despawn(entity);
            }
        };
        commands.append(changed.par_fold(CommandBuffer::new, mark, CommandBuffer::chain));
        events.send(B(changed.count() as u32));
    }
    fn tally(mut events: EventReader<B>, mut heat: Query<&Heat>, mut seen: ResMut<Seen>) {
        seen.0.extend(events.read().iter().map(|event| event.0));
        seen.0.push(heat.par_fold(|| 0.0_f32, |sum, heat| *sum += heat.0, |a, b| a + b).to_bits());
    }
    let third = |space: &Space| space.time().step().is_multiple_of(3);
    Schedule::new().with(cool).with(count).with(breed).with(reap).with(tally.run_if(third))
}

fn uneven_spaces() -> Vec<Space> {
    let spaces = (0..24_u32).map(|i| {
        let mut space = watching(&i.to_string());
        space.insert_resource(Random::new(i.into()));
        space.spawn_batch(
            (0..if i == 5 { 20_000 } else { i * 10 }).map(|n| (A(n), Heat(n as f32), Tracked(0))),
        );
        space
    });
    spaces.collect()
}

fn run_for(spaces: &mut [Space], steps: usize) -> Vec<u64> {
    let schedule = busy_schedule();
    for _ in 0..steps {
        let report = schedule.run(&mut *spaces, 0.1).unwrap();
        assert_eq!((report.delivered(), report.problems().len()), (spaces.len(), 0));
    }
    spaces.iter().inspect(|space| space.validate()).map(|space| space.checksum().unwrap()).collect()
}

#[test]
fn results_are_the_same_at_any_thread_count() {
    let [one, two, eight] =
        [1, 2, 8].map(|threads| on_threads(threads, || run_for(&mut uneven_spaces(), 10)));
    assert_eq!([&two, &eight], [&one; 2]);
    assert_eq!(run_for(&mut uneven_spaces(), 10), one, "from outside any pool");
}

#[test]
fn timing_changes_no_result_and_covers_each_system_once() {
    let (schedule, mut spaces) = (busy_schedule().timed(), uneven_spaces());
    (0..4).for_each(|_| _ = schedule.run(&mut spaces, 0.1).unwrap());
    let checksums = Vec::from_iter(spaces.iter().map(|space| space.checksum().unwrap()));
    assert_eq!(checksums, run_for(&mut uneven_spaces(), 4));
    assert!(schedule.take_times().iter().map(|(label, _)| *label).eq(schedule.labels()));
    assert_eq!(schedule.take_times(), []);
}

#[test]
fn a_replay_after_a_restore_goes_the_same_way() {
    let mut spaces = uneven_spaces();
    run_for(&mut spaces, 4);
    let forks: Vec<_> = spaces.iter().map(|space| space.fork().unwrap()).collect();
    let first = run_for(&mut spaces, 5);
    spaces.iter_mut().zip(&forks).for_each(|(space, fork)| space.restore(fork).unwrap());
    assert_eq!(run_for(&mut spaces, 5), first);
}

/// Lets threads through once two different ones have come, which a serial run never brings about.
#[derive(Default)]
struct Meeting(Mutex<HashSet<std::thread::ThreadId>>, Condvar);

impl Meeting {
    fn attend(&self) {
        let mut present = self.0.lock().unwrap();
        present.insert(std::thread::current().id());
        self.1.notify_all();
        let waited = self
            .1
            .wait_timeout_while(present, Duration::from_secs(60), |present| present.len() < 2);
        assert!(!waited.unwrap().1.timed_out(), "no second thread came");
    }
}

#[test]
fn work_spreads_across_spaces_systems_and_rows() {
    let meet = |meeting: Shared<Meeting>| meeting.attend();
    let rows =
        |mut all: Query<&A>, meeting: Shared<Meeting>| all.par_for_each(|_| meeting.attend());
    let fresh = || Schedule::new().share(Meeting::default());
    let mut large = Space::new("large");
    large.spawn_batch((0..20_000).map(A));
    on_threads(2, || {
        fresh().with(meet).run(&mut [Space::new("a"), Space::new("b")], 0.0).unwrap();
        fresh().with(meet).with(meet).run([&mut large], 0.0).unwrap();
        fresh().with(rows).run([&mut large], 0.0).unwrap();
    });
}

#[test]
fn a_system_is_skipped_where_its_resource_is_missing() {
    let (mut level, mut menu) = (watching("level"), watching("menu"));
    level.insert_resource(A(9));
    let schedule = Schedule::new()
        .with(|gravity: Res<A>, mut seen: ResMut<Seen>| seen.0.push(gravity.0))
        .with(|gravity: Option<Res<A>>, mut seen: ResMut<Seen>| {
            seen.0.push(gravity.is_some().into())
        });
    schedule.run([&mut level, &mut menu], 0.0).unwrap();
    assert_eq!((take_seen(&mut level), take_seen(&mut menu)), (vec![9, 1], vec![0]));
}

#[test]
fn a_panic_ends_only_its_own_spaces_step() {
    fn explode(_: Res<A>, mut follows: ResMut<Follows>, mut commands: Commands) {
        follows.0 = commands.spawn(B(0));
        panic!("boom");
    }
    let mut spaces: Vec<_> = (0..20).map(|i| watching(&format!("room {i}"))).collect();
    spaces[7].insert_resource(A(0));
    spaces[7].insert_resource(Follows(Entity::DANGLING));
    let schedule = Schedule::new().with(explode).with(|mut seen: ResMut<Seen>| seen.0.push(1));
    let error = schedule.run(&mut spaces, 0.0).unwrap_err();
    assert_eq!(
        error.to_string(),
        "space \"room 7\", system suite::schedules::a_panic_ends_only_its_own_spaces_step::explode: panicked: boom"
    );
    assert!(
        spaces.iter_mut().enumerate().all(|(i, space)| take_seen(space).is_empty() == (i == 7))
    );

    let promised = spaces[7].resource::<Follows>().unwrap().0;
    spaces[7].spawn(A(0));
    assert!(!spaces[7].contains(promised), "a promised handle reached another entity");
    spaces[7].validate();
}

#[test]
fn a_skipped_command_can_be_seen() {
    let mut space = Space::new("late");
    let entity = space.spawn(A(0));
    let schedule = Schedule::new()
        .with(move |mut commands: Commands| commands.despawn(entity))
        .with((move |mut commands: Commands| commands.insert(entity, B(0))).label("dress"));
    let report = schedule.run([&mut space], 0.0).unwrap();
    let [problem] = report.problems() else { panic!("{report:?}") };
    assert_eq!((problem.space(), problem.system()), ("late", Some("dress")));
    assert!(matches!(problem.error(), Error::Dead { .. }));
}

#[test]
fn promised_handles_hold_while_slots_come_and_go() {
    fn churn(old: Query<Entity, With<B>>, mut commands: Commands) {
        for entity in &old {
            commands.despawn(entity);
            CommandBuffer::spawn(&mut commands, A(0));
            let me = commands.spawn(B(0));
            commands.insert(me, Follows(me));
        }
    }
    let mut space = Space::new("churn");
    space.spawn_batch((0..5).map(B));
    let spare: Vec<_> = space.spawn_batch((0..3).map(A)).collect();
    spare.into_iter().for_each(|entity| space.despawn(entity).unwrap());
    assert!(Schedule::new().with(churn).run([&mut space], 0.0).unwrap().problems().is_empty());
    assert_eq!(
        space
            .view::<(Entity, &B, &Follows)>()
            .iter()
            .filter(|(e, _, follows)| *e == follows.0)
            .count(),
        5
    );
    space.validate();
}

#[test]
fn shared_values_must_exist_and_can_change_between_runs() {
    fn read(input: Shared<u32>, mut seen: ResMut<Seen>) {
        seen.0.push(*input);
    }
    assert!(panic_of(|| Schedule::new().with(read)).contains("needs a shared u32"));
    let (mut space, mut schedule) = (watching("input"), Schedule::new().share(1_u32).with(read));
    schedule.run([&mut space], 0.0).unwrap();
    *schedule.shared_mut::<u32>().unwrap() = 2;
    schedule.run([&mut space], 0.0).unwrap();
    assert_eq!(take_seen(&mut space), [1, 2]);
}

#[test]
fn a_step_of_whole_periods_always_has_that_many_fixed_steps() {
    for (rate, periods) in [(30, 1), (50, 5), (60, 3), (120, 2), (144, 7)] {
        let (mut space, schedule) = (Space::new("clock"), Schedule::new());
        for _ in 0..500 {
            schedule.run([&mut space], periods as f32 / rate as f32).unwrap();
            assert_eq!(space.time().fixed_steps(1.0 / rate as f32), periods);
        }
    }
}

#[test]
fn fixed_steps_carry_their_remainder() {
    let (mut space, schedule) = (Space::new("clock"), Schedule::new());
    let steps = [0.1, 0.1, 0.1, 0.6].map(|seconds| {
        schedule.run([&mut space], seconds).unwrap();
        space.time().fixed_steps(0.25)
    });
    assert_eq!(steps, [0, 0, 1, 2]);
    assert!((space.time().fixed_fraction(0.25) - 0.6).abs() < 1e-5);
}
