//! Plug-ins, the order of their systems, states, and schedules inside schedules.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::{Error, System};

use crate::common::{A, Seen, panic_of, take_seen, watching};

fn idle(label: &str) -> System {
    (|| ()).label(label)
}

fn note(number: u32) -> impl Fn(ResMut<Seen>) + Copy {
    move |mut seen| seen.0.push(number)
}

#[test]
fn systems_go_where_their_labels_put_them_and_otherwise_stay_as_written() {
    let physics = Plugin::new("physics").with(idle("gather")).with(idle("solve").before("draw"));
    let net = Plugin::new("net")
        .with(idle("send").after("physics"))
        .with(idle("receive").before("input"));
    let both = Plugin::new("both").with_plugin(&net).with_plugin(&physics).with(idle("log"));
    let schedule =
        Schedule::new().with(idle("input")).with(idle("draw")).with_plugins([&both, &net]).unwrap();
    let schedule = schedule.with(idle("aim").after("input").before("physics"));
    assert_eq!(
        Vec::from_iter(schedule.labels()),
        ["receive", "input", "aim", "gather", "solve", "draw", "send", "log"]
    );
}

#[test]
fn an_unknown_label_and_a_cycle_are_named() {
    let refusal = |plugin| {
        Schedule::new().with(idle("input")).with(idle("draw")).with_plugins([&plugin]).unwrap_err()
    };
    let unknown = refusal(Plugin::new("p").with(idle("fog").before("drwa"))).to_string();
    assert!(["fog", "\"drwa\"", "\"draw\""].iter().all(|word| unknown.contains(word)), "{unknown}");
    let Error::OrderCycle { mut systems, .. } =
        refusal(Plugin::new("p").with(idle("fog").after("draw").before("input")))
    else {
        panic!("it is no cycle")
    };
    systems.sort();
    assert_eq!(systems.join(" "), "draw fog input");
    assert!(panic_of(|| Schedule::new().with(idle("fog").after("draw"))).contains("draw"));
}

#[test]
fn a_space_gets_a_plugins_hooks_once_until_they_are_taken_off() {
    let plugin = Plugin::new("census").setup(|space| {
        space.on_add::<A>(|hook| {
            let number = hook.get::<A>(hook.entity()).unwrap().0
                + 10 * u32::from(hook.cause() == Cause::Load);
            hook.resource_mut::<Seen>().unwrap().0.push(number);
        });
    });
    let (schedule, mut space) =
        (Schedule::new().with_plugins([&plugin]).unwrap(), watching("town"));
    space.on_add::<A>(|hook| hook.resource_mut::<Seen>().unwrap().0.push(0));
    for number in 1..=4 {
        space.spawn(A(number));
        schedule.run([&mut space], 0.1).unwrap();
        match number {
            2 => assert!(space.uninstall("census") && !space.uninstall("census")),
            4 => (0..2).for_each(|_| space.install(&plugin)),
            _ => {}
        }
    }
    assert_eq!(take_seen(&mut space), [0, 11, 0, 2, 0, 0, 11, 12, 13, 14]);
}

#[test]
fn entering_and_leaving_a_state_count_once_also_across_restores_and_saves() {
    #[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
    enum Phase {
        Day,
        Night,
    }
    let schedule = Schedule::new()
        .with(note(3).on_exit(Phase::Night).label("dawn"))
        .with(note(1).on_enter(Phase::Night).label("dusk"))
        .with(note(2).in_state(Phase::Night));
    let mut space = watching("town");
    for phase in [Phase::Day, Phase::Night, Phase::Night, Phase::Day, Phase::Day, Phase::Night] {
        space.insert_resource(phase);
        let before = space.fork().unwrap();
        schedule.run([&mut space], 0.1).unwrap();
        space.restore(&before).unwrap();
        schedule.run([&mut space], 0.1).unwrap();
        #[cfg(feature = "save")]
        {
            let mut bytes = Vec::new();
            spaces_ecs::save::write(&mut bytes, &space).unwrap();
            let loader =
                spaces_ecs::save::Loader::new(&Types::new().with::<Phase>().with::<Seen>());
            space = loader.load(&bytes).unwrap().into_space().unwrap();
        }
    }
    assert_eq!(take_seen(&mut space), [1, 2, 2, 3, 1, 2]);
}

#[test]
fn an_inner_schedule_runs_at_its_own_rate_and_each_space_at_its_own() {
    let stamp = |time: Res<Time>, mut seen: ResMut<Seen>| {
        seen.0.push(time.step() as u32 * 100 + (time.delta() * 4.0) as u32)
    };
    let physics = Schedule::new().with(stamp);
    let substep = move |space: &mut Space| {
        (0..space.time().fixed_steps(0.25)).for_each(|_| physics.run_inside(space, 0.25))
    };
    let (mut slow, mut fast) = (watching("slow"), watching("fast"));
    Schedule::new()
        .with(substep)
        .with(stamp)
        .run_each([(&mut slow, 0.25), (&mut fast, 0.75)])
        .unwrap();
    assert_eq!(
        [take_seen(&mut slow), take_seen(&mut fast)],
        [vec![101, 101], vec![101, 201, 301, 103]]
    );

    let broken = Schedule::new().with((|| panic!("a wheel came off")).label("roll"));
    let panicked = Schedule::new()
        .with(move |space: &mut Space| broken.run_inside(space, 0.1))
        .run([&mut slow], 0.1);
    assert!(panicked.unwrap_err().to_string().ends_with("in roll: a wheel came off"));
}

#[test]
fn a_plugins_name_covers_those_inside_it() {
    let inner = Plugin::new("inner").with(idle("deep"));
    let outer = Plugin::new("outer").with_plugin(&inner);
    for plugins in [vec![&outer], vec![&inner, &outer]] {
        let schedule =
            Schedule::new().with_plugins(plugins).unwrap().with(idle("first").before("outer"));
        assert_eq!(Vec::from_iter(schedule.labels()), ["first", "deep"]);
    }
}

#[derive(Component, Clone, Copy, PartialEq)]
struct Floor(u32);

#[test]
fn a_state_is_seen_to_pass_while_its_system_is_held_back() {
    let schedule = Schedule::new()
        .with(note(1).on_exit(Floor(1)).in_state(Floor(0)))
        .with((|mut seen: ResMut<Seen>, _: Res<A>| seen.0.push(2)).on_enter(Floor(1)));
    let mut tower = watching("tower");
    for floor in [0, 1, 2, 0, 1, 1, 0] {
        tower.insert_resource(Floor(floor));
        _ = if floor == 1 { tower.insert_resource(A(0)) } else { tower.remove_resource() };
        schedule.run([&mut tower], 0.1).unwrap();
    }
    assert_eq!(take_seen(&mut tower), [2, 1, 2, 1]);
    assert!(tower.run(|_: Res<A>| ()).is_err());
}

#[test]
fn one_function_that_awaits_states_in_two_schedules_is_reported() {
    fn reset() {}
    let schedules = [0, 1].map(|floor| Schedule::new().with(reset.on_enter(Floor(floor))));
    let mut tower = Space::new("tower");
    let last = [0, 1, 0].map(|at| schedules[at].run([&mut tower], 0.1).unwrap());
    assert!(matches!(last[2].problems()[0].error(), Error::SharedLabel { .. }));
}
