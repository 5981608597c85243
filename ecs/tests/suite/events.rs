//! Hooks, aimed events and broadcast events.

use std::sync::{Arc, Mutex};

use spaces_ecs::Error;
use spaces_ecs::prelude::*;

use crate::common::{A, B, Follows, Seen, take_seen, watching};

fn note_events(mut events: EventReader<A>, mut seen: ResMut<Seen>) {
    seen.0.extend(events.read().iter().map(|event| event.0));
}

#[test]
fn a_reader_that_runs_every_third_step_sees_each_event_once() {
    let schedule = Schedule::new()
        .with(|mut events: EventWriter<A>, time: Res<Time>| events.send(A(time.step() as u32)))
        .with(|mut eager: EventReader<A>| assert_eq!(eager.read().len(), 1))
        .with(note_events.run_if(|space| space.time().step().is_multiple_of(3)));
    let mut space = watching("slow");
    (0..10).for_each(|_| drop(schedule.run([&mut space], 1.0).unwrap()));
    assert!(take_seen(&mut space).into_iter().eq(1..=9));
    assert_eq!(space.read_events::<A>("newcomer"), [A(10)], "what all had read is gone");
}

#[test]
fn a_paused_space_keeps_a_bounded_number_of_events_and_says_so() {
    let (mut space, schedule) = (watching("paused"), Schedule::new().with(note_events));
    schedule.run([&mut space], 1.0).unwrap();
    let sent = (1 << 20) + 10;
    (0..sent).for_each(|i| space.send(A(i)));
    let report = schedule.run([&mut space], 1.0).unwrap();
    let [problem] = report.problems() else { panic!("{report:?}") };
    let &Error::EventOverflow { event: "A", lost, .. } = problem.error() else {
        panic!("{problem}")
    };
    assert!(lost > 0 && take_seen(&mut space).into_iter().eq(lost as u32..sent));
    assert!(schedule.run([&mut space], 1.0).unwrap().problems().is_empty());
}

#[test]
fn closures_of_one_function_read_independently() {
    let first = Schedule::new()
        .with(|events: EventReader<A>, seen: ResMut<Seen>| note_events(events, seen));
    let second = Schedule::new()
        .with(|events: EventReader<A>, seen: ResMut<Seen>| note_events(events, seen));
    let twice = Schedule::new().with(note_events).with(note_events);
    let mut space = watching("readers");
    for _ in 0..2 {
        take_seen(&mut space);
        space.send(A(7));
        for schedule in [&first, &second, &twice] {
            schedule.run([&mut space], 1.0).unwrap();
        }
    }
    assert_eq!(take_seen(&mut space), [7; 4]);
}

#[test]
fn a_forgotten_writer_does_not_block_its_channel() {
    let forget = |mut events: EventWriter<A>| {
        events.send(A(1));
        std::mem::forget(events);
    };
    let mut space = watching("forgetful");
    Schedule::new().with(forget).with(note_events).run([&mut space], 1.0).unwrap();
    assert_eq!(take_seen(&mut space), [1]);
}

#[test]
fn hooks_are_told_the_cause() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let hooked = |name| {
        let (mut space, added, removed) = (Space::new(name), log.clone(), log.clone());
        space.on_add::<A>(move |hook| {
            added.lock().unwrap().push(format!(
                "+{:?}{}",
                hook.cause(),
                hook.get::<A>(hook.entity()).unwrap().0
            ))
        });
        space.on_remove::<A>(move |hook| {
            removed.lock().unwrap().push(format!(
                "-{:?}{}",
                hook.cause(),
                hook.get::<A>(hook.entity()).unwrap().0
            ))
        });
        space
    };
    let (mut here, mut there) = (hooked("here"), hooked("there"));
    let entity = here.spawn(A(1));
    here.insert(entity, (A(2), B(0))).unwrap();
    here.remove::<A>(entity).unwrap();
    here.insert(entity, A(3)).unwrap();
    let moved = here.transfer(entity, &mut there).unwrap();
    let fork = there.fork().unwrap();
    there.restore(&fork).unwrap();
    there.despawn(moved).unwrap();
    Schedule::new()
        .with(|mut commands: Commands| _ = commands.spawn(A(4)))
        .run([&mut here], 0.0)
        .unwrap();
    assert_eq!(
        log.lock().unwrap().join(" "),
        "+Spawn1 -Replace1 +Replace2 -Remove2 +Insert3 -Transfer3 +Transfer3 +Fork3 -Restore3 +Restore3 -Despawn3 +Spawn4"
    );
}

#[test]
fn an_add_hook_finds_references_already_remapped() {
    let (mut here, mut there) = (Space::new("here"), watching("there"));
    there.on_add::<Follows>(|hook| {
        let leader = hook.get::<A>(hook.get::<Follows>(hook.entity()).unwrap().0).unwrap().0;
        hook.resource_mut::<Seen>().unwrap().0.push(leader);
    });
    let leader = here.spawn(A(5));
    let follower = here.spawn(Follows(leader));
    here.transfer_batch(&[follower, leader], &mut there).unwrap();
    assert_eq!(take_seen(&mut there), [5]);
}

#[test]
fn deferred_work_waits_for_the_whole_batch() {
    let mut space = Space::new("deferred");
    space.on_add::<A>(|hook| {
        let entity = hook.entity();
        hook.defer(move |space| space.insert(entity, B(space.len() as u32)));
    });
    let batch: Vec<_> = space.spawn_batch((0..3).map(A)).collect();
    let values =
        batch.iter().map(|&e| (space.get::<A>(e).unwrap().0, space.get::<B>(e).unwrap().0));
    assert!(values.eq([(0, 3), (1, 3), (2, 3)]));
}

struct Ping(u32);

fn note(space: &mut Space, value: u32) -> Result<(), Error> {
    space.resource_mut::<Seen>().unwrap().0.push(value);
    Ok(())
}

#[test]
fn components_hear_events_in_turn_whatever_order_they_were_added_in() {
    let mut space = watching("talk");
    space.observe::<A, Ping>(|space, ping| {
        if ping.0 < 2 {
            space.emit(ping.entity(), Ping(ping.0 + 1)).unwrap();
        }
        note(space, 10 + ping.0)
    });
    space.observe::<B, Ping>(|space, ping| note(space, 20 + ping.0));
    let (first, second) = (space.spawn(A(0)), space.spawn(B(0)));
    space.insert(first, B(0)).unwrap();
    space.insert(second, A(0)).unwrap();
    for entity in [first, second] {
        space.emit(entity, Ping(1)).unwrap();
        assert_eq!(take_seen(&mut space), [11, 21, 12, 22]);
    }
}

#[test]
fn an_event_bubbles_until_it_is_stopped() {
    let mut space = watching("bubbles");
    space.observe::<A, Ping>(|space, ping| {
        let level = space.get::<A>(ping.entity()).unwrap().0;
        if level == ping.0 {
            ping.stop_bubbling();
        }
        note(space, level)
    });
    let chain = [space.spawn(A(0)), space.spawn(B(1)), space.spawn(A(2)), space.spawn(A(3))];
    chain.windows(2).for_each(|pair| space.set_parent(pair[0], pair[1]).unwrap());
    space.emit(chain[0], Ping(9)).unwrap();
    space.emit_bubbling(chain[0], Ping(9)).unwrap();
    space.emit_bubbling(chain[0], Ping(2)).unwrap();
    assert_eq!(take_seen(&mut space), [0, 0, 2, 3, 0, 2]);
}

#[test]
fn a_failing_observer_or_deferred_step_is_reported_and_the_rest_goes_on() {
    let mut space = watching("failures");
    space.on_add::<A>(|hook| hook.defer(|space| space.despawn(Entity::DANGLING)));
    space.observe::<A, Ping>(|space, ping| space.get::<B>(ping.entity()).map(drop));
    space.observe::<A, Ping>(|space, ping| note(space, ping.0));
    let entity = space.spawn(A(0));
    space.emit(entity, Ping(7)).unwrap();
    assert_eq!(take_seen(&mut space).last(), Some(&7));
    assert!(matches!(space.take_problems()[..], [Error::WrongSpace { .. }, Error::Missing { .. }]));
}

#[test]
fn an_endless_cascade_is_cut_off_and_reported() {
    let mut space = Space::new("echo");
    space.observe::<A, Ping>(|space, ping| space.emit(ping.entity(), Ping(0)));
    let entity = space.spawn(A(0));
    space.emit(entity, Ping(0)).unwrap();
    assert!(matches!(space.take_problems()[..], [Error::Cascade { .. }]));
}
