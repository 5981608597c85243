//! A state changes at one point: all exits, then all entries, then its systems.

use serde::{Deserialize, Serialize};
use spaces_ecs::System;
use spaces_ecs::prelude::*;

use crate::common::{A, by_hand, play};

// Not `Clone`: a state need not be.
#[derive(Component, PartialEq, Serialize, Deserialize)]
enum Phase {
    Menu,
    Loading,
    Battle,
}

#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
struct Paused;

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Log(Vec<String>);

fn say(text: &'static str) -> System {
    (move |mut log: ResMut<Log>| log.0.push(text.into())).label(text)
}

fn go_to(phase: fn() -> Phase) -> System {
    (move |mut current: ResMut<Phase>| *current = phase()).label("go")
}

fn schedule_of<const N: usize>(systems: [System; N]) -> Schedule {
    systems.into_iter().fold(Schedule::new(), Schedule::with)
}

fn game(phase: Phase) -> Space {
    let mut space = Space::new("game");
    space.insert_resource(phase);
    space.insert_resource(Log::default());
    space
}

/// What is said in some frames of one second.
fn said(schedule: &Schedule, space: &mut Space, frames: u32) -> String {
    assert_eq!(play(schedule, space, frames, 1.0), [""; 0]);
    std::mem::take(&mut space.resource_mut::<Log>().unwrap().0).join(", ")
}

#[test]
fn exits_come_first_and_then_entries_wherever_they_are_placed() {
    let schedule = schedule_of([
        say("fight").in_state(Phase::Battle),
        say("spawn").on_enter(Phase::Battle),
        go_to(|| Phase::Battle),
        say("browse").in_state(Phase::Menu),
        say("defend").in_state(Phase::Battle),
        say("close").on_exit(Phase::Menu),
    ]);
    assert_eq!(said(&schedule, &mut game(Phase::Menu), 2), "browse, close, spawn, fight, defend");
}

#[test]
fn a_state_that_its_entry_ends_is_left_at_once() {
    let schedule = schedule_of([
        say("loaded").on_exit(Phase::Loading),
        say("wait").in_state(Phase::Loading),
        say("fight").in_state(Phase::Battle),
        say("spawn").on_enter(Phase::Battle),
        go_to(|| Phase::Battle).on_enter(Phase::Loading),
    ]);
    assert_eq!(said(&schedule, &mut game(Phase::Loading), 1), "loaded, spawn, fight");
}

#[test]
fn states_that_enter_each_other_go_round_once_a_step() {
    let schedule = schedule_of([
        say("mine").on_enter(Phase::Menu),
        say("yours").on_enter(Phase::Battle),
        go_to(|| Phase::Battle).on_enter(Phase::Menu),
        go_to(|| Phase::Menu).on_enter(Phase::Battle),
    ]);
    assert_eq!(said(&schedule, &mut game(Phase::Menu), 2), "mine, yours, mine, yours");
}

#[test]
fn a_change_in_a_fixed_step_is_entered_before_the_next_by_every_schedule() {
    let rules = || {
        [
            go_to(|| Phase::Battle),
            say("browse").in_state(Phase::Menu),
            say("fight").in_state(Phase::Battle),
            say("close").on_exit(Phase::Menu),
        ]
    };
    let spawn = || say("spawn").on_enter(Phase::Battle);
    let fixed = rules().into_iter().fold(Plugin::new("rules"), Plugin::with).every(0.25);
    let schedules = [
        schedule_of([spawn()]).with_plugins([&fixed]).unwrap(),
        schedule_of([spawn(), by_hand(schedule_of(rules()), 0.25)]),
    ];
    for schedule in schedules {
        let said = said(&schedule, &mut game(Phase::Menu), 1);
        assert_eq!(said, "browse, close, spawn, fight, fight, fight");
    }
}

#[test]
fn an_entry_sees_the_clock_of_its_own_rate() {
    let tell = |time: Res<Time>, mut log: ResMut<Log>| {
        log.0.push(format!("{} at {}", time.step(), time.elapsed()));
    };
    let third = |space: &Space| space.time().step() == 3;
    let start = || go_to(|| Phase::Battle).run_if(third);
    let entry = || tell.on_enter(Phase::Battle);
    let schedules = [
        schedule_of([entry(), start().every(0.125), entry().every(0.125)]),
        schedule_of([entry(), by_hand(schedule_of([start(), entry().label("inner")]), 0.125)]),
    ];
    for schedule in schedules {
        assert_eq!(said(&schedule, &mut game(Phase::Menu), 1), "1 at 1, 3 at 0.375");
    }
}

#[test]
fn a_state_changes_while_time_stands_still() {
    let schedule = schedule_of([say("resume").on_exit(Paused), say("move").every(1.0)]);
    let mut space = game(Phase::Battle);
    space.time_mut().set_scale(0.0);
    space.insert_resource(Paused);
    assert_eq!(said(&schedule, &mut space, 1), "");
    space.remove_resource::<Paused>();
    assert_eq!(said(&schedule, &mut space, 2), "resume");
}

#[test]
fn a_plugin_in_a_state_catches_up_on_events_and_not_on_time() {
    let hear = |mut events: EventReader<A>, mut log: ResMut<Log>| {
        log.0.push(events.read().len().to_string());
    };
    let battle = Plugin::new("battle").with(hear).every(0.5).in_state(Phase::Battle);
    let eager = |mut events: EventReader<A>| _ = events.read();
    let schedule = Schedule::new().with(eager).with_plugins([&battle]).unwrap();
    let mut space = game(Phase::Menu);
    space.send(A(1));
    assert_eq!(said(&schedule, &mut space, 3), "");
    space.insert_resource(Phase::Battle);
    assert_eq!(said(&schedule, &mut space, 1), "1, 0");
}

#[test]
fn a_plugin_in_a_state_runs_its_exits_as_the_state_ends() {
    let battle = Plugin::new("battle")
        .with(say("spawn").on_enter(Phase::Battle))
        .with(say("resume").on_exit(Paused))
        .with(say("loot").on_exit(Phase::Battle).run_if(|space| space.time().step() > 2))
        .in_state(Phase::Battle);
    let schedule = Schedule::new().with_plugins([&battle]).unwrap();
    let mut space = game(Phase::Battle);
    space.insert_resource(Paused);
    assert_eq!(said(&schedule, &mut space, 1), "spawn");
    space.insert_resource(Phase::Menu);
    space.remove_resource::<Paused>();
    assert_eq!([1, 2].map(|frames| said(&schedule, &mut space, frames)), ["resume", "loot"]);

    space.insert_resource(Paused);
    assert_eq!(said(&schedule, &mut space, 1), "");
    space.remove_resource::<Paused>();
    assert_eq!(said(&schedule, &mut space, 1), "", "a pause of the menu is not the battle's");
}

#[test]
fn a_checksum_covers_an_entered_state_that_cannot_be_copied() {
    #[derive(Component, PartialEq, Serialize)]
    struct Floor(u32);
    let schedule = schedule_of([say("one").on_exit(Floor(1)), say("two").on_exit(Floor(2))]);
    let [one, two] = [1, 2].map(|floor| {
        let mut space = game(Phase::Menu);
        space.insert_resource(Floor(floor));
        said(&schedule, &mut space, 1);
        space.insert_resource(Floor(3));
        space.checksum().unwrap()
    });
    assert_ne!(one, two);
}

#[test]
fn two_schedules_each_see_a_change() {
    let logic = schedule_of([say("spawn").on_enter(Phase::Battle)]);
    let sound = schedule_of([say("drums").on_enter(Phase::Battle)]);
    let mut space = game(Phase::Battle);
    let heard = [&logic, &sound, &logic, &sound].map(|schedule| said(schedule, &mut space, 1));
    assert_eq!(heard, ["spawn", "drums", "", ""]);
}

#[test]
fn a_panic_in_one_entry_loses_no_other() {
    let broken = (|| panic!("no map")).on_enter(Phase::Battle);
    let schedule = schedule_of([broken, say("spawn").on_enter(Phase::Battle)]);
    let mut space = game(Phase::Battle);
    assert!(schedule.run([&mut space], 1.0).is_err());
    assert_eq!(said(&schedule, &mut space, 2), "spawn");
}

#[test]
fn a_state_needs_only_to_be_compared() {
    #[derive(Component, PartialEq)]
    struct Floor(u32);
    let schedule = schedule_of([say("arrive").on_enter(Floor(1)), say("leave").on_exit(Floor(1))]);
    let mut space = game(Phase::Menu);
    let heard = [0, 1, 1, 2, 3, 1].map(|floor| {
        space.insert_resource(Floor(floor));
        said(&schedule, &mut space, 1)
    });
    assert_eq!(heard, ["", "arrive", "", "leave", "", "arrive"]);
}

#[test]
fn a_checksum_tells_a_state_that_is_entered_from_one_that_is_asked_for() {
    let schedule = schedule_of([(|| ()).on_enter(Paused)]);
    let (mut entered, mut asked) = (Space::new("game"), Space::new("game"));
    entered.insert_resource(Paused);
    schedule.run([&mut entered, &mut asked], 1.0).unwrap();
    asked.insert_resource(Paused);
    assert_ne!(entered.checksum().unwrap(), asked.checksum().unwrap());
    assert_eq!(entered.checksum().unwrap(), entered.duplicate().unwrap().checksum().unwrap());
}

#[cfg(feature = "save")]
mod saves {
    use super::*;

    fn reloaded(space: &Space) -> Space {
        let types = Types::new().with::<Phase>().with::<Paused>().with::<Log>().with::<A>();
        let loaded = crate::common::saved_and_loaded(space, &types);
        assert_eq!(loaded.checksum().unwrap(), space.checksum().unwrap());
        loaded
    }

    #[test]
    fn a_changed_program_does_not_enter_a_loaded_state_again() {
        let old = schedule_of([say("boss").on_enter(Phase::Battle)]);
        let mut space = game(Phase::Battle);
        assert_eq!(said(&old, &mut space, 1), "boss");
        let exit = || say("loot").on_exit(Phase::Battle);
        let moved = || say("moved").on_enter(Phase::Battle);
        for new in [
            schedule_of([exit(), moved()]),
            schedule_of([exit(), say("boss").run_if(|_| true).on_enter(Phase::Battle)]),
            schedule_of([exit(), moved().every(0.5)]),
            schedule_of([by_hand(schedule_of([exit(), moved()]), 0.5)]),
            schedule_of([exit(), by_hand(schedule_of([moved()]), 0.5)]),
        ] {
            let mut loaded = reloaded(&space);
            assert_eq!(said(&new, &mut loaded, 2), "");
            loaded.insert_resource(Phase::Menu);
            assert_eq!(said(&new, &mut reloaded(&loaded), 2), "loot");
        }
    }

    #[test]
    fn the_parts_of_a_split_schedule_carry_on_from_it_until_the_state_changes() {
        let mut space = game(Phase::Battle);
        assert_eq!(said(&schedule_of([say("old").on_exit(Phase::Battle)]), &mut space, 1), "");
        space.insert_resource(Phase::Menu);
        let mut loaded = reloaded(&space);
        let parts = ["loot", "cheer"].map(|text| schedule_of([say(text).on_exit(Phase::Battle)]));
        assert_eq!(parts.each_ref().map(|part| said(part, &mut loaded, 1)), ["loot", "cheer"]);

        loaded.insert_resource(Phase::Battle);
        assert_eq!(said(&parts[0], &mut loaded, 1), "");
        let latecomer = schedule_of([say("drums").on_enter(Phase::Battle)]);
        assert_eq!(said(&latecomer, &mut loaded, 1), "drums");
    }

    #[test]
    fn a_change_that_was_asked_for_or_held_back_is_made_after_a_load() {
        let needy = |_: Res<A>, mut log: ResMut<Log>| log.0.push("armed".into());
        let schedule =
            schedule_of([needy.on_enter(Phase::Battle), say("close").on_exit(Phase::Menu)]);
        let mut space = game(Phase::Menu);
        assert_eq!(said(&schedule, &mut space, 1), "");
        space.insert_resource(Phase::Battle);
        space.load_from(reloaded(&space));
        assert_eq!(said(&schedule, &mut space, 2), "close");
        space.load_from(reloaded(&space));
        space.insert_resource(A(0));
        assert_eq!(said(&schedule, &mut space, 2), "armed");
    }

    #[test]
    fn a_schedule_that_has_left_a_state_does_not_take_over_from_a_paused_one() {
        let busy = schedule_of([say("unpause").on_exit(Paused)]);
        let paused = schedule_of([say("unmute").on_exit(Paused)]);
        let mut space = game(Phase::Battle);
        space.insert_resource(Paused);
        assert_eq!([&busy, &paused].map(|schedule| said(schedule, &mut space, 1)), ["", ""]);
        space.remove_resource::<Paused>();
        assert_eq!(said(&busy, &mut space, 1), "unpause");
        let mut loaded = reloaded(&space);
        assert_eq!([&busy, &paused].map(|schedule| said(schedule, &mut loaded, 2)), ["", "unmute"]);
    }
}
