//! Timers and events that the space's budget has no room for.

use spaces_ecs::Disabled;
use spaces_ecs::script::run_director;

use super::*;

/// Each handler says what it heard, and costs about 1,100 ticks.
const HEARER: &str = r#"
    local function say(self, what, number) self.Count.n += 1 print(what, number) end
    function on_poke(self, number) say(self, "poke", number) end
    function on_bell(self, number) say(self, "bell", number) end
    function on_ring(self, number) say(self, "ring", number) end
    function on_dawn(self, dawn) say(self, "dawn", dawn.day) end
    function on_hit(self, hit) say(self, "hit", hit.damage) end
    function on_relay(self, number) say(self, "relay", number) self:emit("poke", number) end
    function on_despawn(self) print("despawn", self.Count.n) end"#;

/// A stage with the hearer as `a.luau`, and a `b.luau` whose `on_spawn` has this body.
fn stage(space_budget: u64, body: &str) -> Stage {
    let sender = format!("function on_spawn(self) local all = space:query('Count') {body} end");
    Stage::with(&[HEARER, &sender], |scripts| {
        scripts.limits(|limits| limits.space_budget = space_budget)
    })
}

fn send(space: &mut Space) {
    space.spawn(Behaviour::new("b.luau"));
}

fn said_in(stage: &mut Stage, steps: usize) -> Vec<String> {
    (0..steps).for_each(|_| stage.step());
    stage.said()
}

fn numbered(what: &str, numbers: impl IntoIterator<Item = u32>) -> Vec<String> {
    numbers.into_iter().map(|number| format!("{what} {number}")).collect()
}

/// The space as a restore or a load brings it back.
fn reopen(stage: &mut Stage, through_save: bool) {
    let copy = stage.space.fork().unwrap();
    step(&mut stage.space);
    stage.said();
    stage.space.restore(&copy).unwrap();
    #[cfg(feature = "save")]
    if through_save {
        use spaces_ecs::save::{Loader, write};
        let mut bytes = Vec::new();
        write(&mut bytes, &copy).unwrap();
        let loaded = Loader::new(stage.content.factory().types()).load(&bytes[..]).unwrap();
        stage.space = loaded.into_space().unwrap();
        stage.space.install(&stage.scripts.plugin());
    }
    assert_eq!(stage.space.checksum().unwrap(), copy.checksum().unwrap(), "{through_save}");
}

#[test]
fn any_budget_gives_the_same_handlers_in_the_same_order_across_restores_and_loads() {
    for seed in 0..6 {
        let (mut dice, mut body) = (Random::new(seed), String::new());
        for number in 0..14 {
            let target = format!("all[{}]", dice.random_range(1..=4));
            body += &match dice.random_range(0..6) {
                0 => format!("{target}:emit('poke', {number}) "),
                1 => format!("{target}:emit('relay', {number}) "),
                2 => format!("{target}:emit('hit', {{ damage = {number} }}) "),
                3 => format!("space:broadcast('bell', {number}) "),
                4 => format!("{target}:after(0.5, 'ring', {number}) "),
                _ => "if #all > 4 then table.remove(all):despawn() end ".into(),
            };
        }
        let mut run = |budget: u64| {
            let mut stage = stage(budget, &body);
            (0..6).for_each(|_| _ = stage.actor('a'));
            stage.step();
            send(&mut stage.space);
            let mut said = vec![said_in(&mut stage, 1)];
            stage.space.send(Dawn { day: 1 });
            stage.space.send(Dawn { day: 2 });
            while said.len() < 3 || !said[said.len() - 1].is_empty() {
                if budget < u64::MAX && dice.random_ratio(1, 2) {
                    reopen(&mut stage, dice.random());
                }
                said.push(said_in(&mut stage, 1));
            }
            said
        };
        let (generous, tight) = (run(u64::MAX), run(2500 + 700 * seed));
        assert!(tight.len() > generous.len() + 2, "seed {seed}: nothing had to wait");
        // An event that a handler sends is queued behind all those that are waiting, so its position depends on the
        // budget. The two kinds of line are therefore compared separately.
        let split = |said: Vec<Vec<String>>| -> (Vec<_>, Vec<_>) {
            said.concat().into_iter().partition(|line| line.starts_with("poke"))
        };
        assert_eq!(split(tight), split(generous), "seed {seed}: {body}");
    }
}

#[test]
fn an_event_from_rust_queues_behind_those_that_wait() {
    let mut stage = stage(2000, "for i = 1, 5 do all[1]:emit('hit', { damage = i }) end");
    let hearer = stage.actor('a');
    send(&mut stage.space);
    stage.step();
    stage.space.emit(hearer, Hit { damage: 6, by: None }).unwrap();
    assert_eq!(said_in(&mut stage, 4), numbered("hit", 1..=6));
    stage.space.emit(hearer, Hit { damage: 7, by: None }).unwrap();
    assert_eq!(stage.said(), ["hit 7"]);
}

#[test]
fn waiting_events_stay_with_their_entity() {
    let mut stage = stage(2000, "for i = 1, 9 do all[1]:emit('poke', i) end");
    let hearer = stage.actor('a');
    send(&mut stage.space);
    let mut said = said_in(&mut stage, 1);
    stage.space.clone_entity(hearer).unwrap();
    stage.space.insert(hearer, Disabled).unwrap();
    assert_eq!(said_in(&mut stage, 2), [""; 0]);
    stage.space.remove::<Disabled>(hearer).unwrap();
    said.extend(said_in(&mut stage, 1));

    let mut cave = stage.another("cave");
    stage.space.transfer(hearer, &mut cave).unwrap();
    assert_eq!(said_in(&mut stage, 1), [""; 0]);
    stage.space = cave;
    said.extend(said_in(&mut stage, 5));
    assert_eq!(said, numbered("poke", 1..=9));
}

#[test]
fn a_waiting_timer_can_be_cancelled_and_a_repeating_one_makes_up_for_the_wait() {
    let source = r#"
        function on_spawn(self)
            self:every(2, "tick") self:after(1, "never") self:after(0.5, "flood")
        end
        function on_flood(self) for i = 1, 12 do self:emit("work", i) end end
        function on_work(self, i) print() if i == 12 then assert(self:cancel("never")) end end
        function on_never() error("it was cancelled") end
        function on_tick(self) self.Count.n += 1 end"#;
    let counts = [u64::MAX, 500].map(|budget| {
        let tight = |scripts: Scripts| scripts.limits(|limits| limits.space_budget = budget);
        let mut stage = Stage::with(&[source], tight);
        let entity = stage.actor('a');
        (0..31).for_each(|_| stage.step());
        stage.count(entity)
    });
    assert_eq!(counts, [7.0, 7.0]);
}

#[test]
fn work_that_has_piled_up_does_not_stop_a_behaviour() {
    // Together these cost more than the behaviour's budget of 50,000 ticks, but the first step's share does not.
    let sender = "for _ = 1, 49000 do end";
    let mut stage = stage(70_000, sender);
    stage.actor('a');
    send(&mut stage.space);
    stage.step();
    send(&mut stage.space);
    (1..=90).for_each(|day| stage.space.send(Dawn { day }));
    assert_eq!(said_in(&mut stage, 3), numbered("dawn", 1..=90));
}

#[test]
fn a_director_s_events_wait_for_its_next_run() {
    let mut stage = stage(2000, "for i = 1, 5 do all[1]:emit('poke', i) end");
    stage.actor('a');
    send(&mut stage.space);
    let mut spaces = Spaces::new();
    spaces.insert(std::mem::replace(&mut stage.space, Space::new("")));
    for _ in 0..4 {
        assert_eq!(texts(&run_director(&mut spaces, "stage").unwrap()), [""; 0]);
    }
    assert_eq!(stage.said(), numbered("poke", 1..=5));
}
