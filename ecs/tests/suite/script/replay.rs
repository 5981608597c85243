//! The same state gives the same future: at any thread count, and after a restore or a load.

use super::*;
use crate::common::on_threads;

/// Uses random numbers, a table keyed by entities, spawning, despawning and every kind of event.
const BRAWLER: &str = r#"
    function on_spawn(self) self.Count.n = math.random() end
    function on_step(self, dt)
        local crowd = {}
        for _, it in space:query("Count") do crowd[it] = true end
        local first = next(crowd)
        first:emit("hit", { damage = math.random(3), by = self })
        if math.random(8) == 1 then space:spawn("Actor") end
        if math.random(20) == 1 then space:broadcast("dawn", { day = space:step() }) end
    end
    function on_hit(self, hit)
        self.Count.n += hit.damage
        if self.Count.n > 12 then self:despawn() else hit.by:emit("cheer") end
    end
    function on_cheer(self) self.Count.n -= 0.25 end
    function on_dawn(self, dawn) self.Count.n -= dawn.day / 8 end
    function on_despawn(self) space:spawn(nil, { Mind = { marks = { self.Count.n } } }) end"#;

/// How far it gets shows exactly how many ticks it was given and charged.
const LOOPER: &str = "function on_step(self)
    self.Count.n += 0
    if space:step() == 6 then while true do self.Count.n += 1 end end
end";

fn world(stage: &Stage) -> Vec<Space> {
    let room = |i: u64| {
        let mut space = stage.another(&format!("room {i}"));
        space.insert_resource(Random::new(i));
        (0..4).for_each(|_| _ = actor(&mut space, 'a'));
        space
    };
    let mut spaces: Vec<_> = (0..100).map(room).collect();
    spaces[42].clear();
    actor(&mut spaces[42], 'b');
    spaces
}

/// Takes some steps, and gives the checksums and the problems.
fn play(spaces: &mut [Space], threads: usize, steps: usize) -> (Vec<u64>, Vec<String>) {
    let schedule = Schedule::new().with(run_scripts);
    let mut problems = Vec::new();
    on_threads(threads, || {
        for _ in 0..steps {
            let report = schedule.run(&mut *spaces, 0.5).unwrap();
            problems.extend(report.problems().iter().map(ToString::to_string));
        }
    });
    (spaces.iter().map(|space| space.checksum().unwrap()).collect(), problems)
}

#[test]
fn a_hundred_spaces_agree_across_threads_and_a_rollback_while_one_loops_for_ever() {
    let stage = Stage::new(&[BRAWLER, LOOPER]);
    let serial = play(&mut world(&stage), 1, 10);
    let [problem] = &serial.1[..] else { panic!("{:?}", serial.1) };
    assert!(
        problem.starts_with(r#"space "room 42""#) && problem.contains("b.luau:3: used up"),
        "{problem}"
    );
    assert_eq!(serial.0.iter().collect::<std::collections::BTreeSet<_>>().len(), 100);

    let mut spaces = world(&stage);
    let early = play(&mut spaces, 8, 5);
    let forks: Vec<_> = spaces.iter().map(|space| space.fork().unwrap()).collect();
    assert_eq!(play(&mut spaces, 8, 5), serial);
    assert!(early.0.iter().zip(&serial.0).all(|(early, late)| early != late));
    assert!(spaces.iter().filter(|space| !space.view::<&Mind>().is_empty()).count() > 90);

    // The looper now fails in a new VM, where no name has been looked up yet.
    spaces.iter_mut().zip(&forks).for_each(|(space, fork)| space.restore(fork).unwrap());
    assert_eq!(play(&mut spaces, 8, 5), serial);
}

#[test]
fn being_stopped_is_state() {
    let source = "function on_step(self) self.Count.n += 1 assert(space:step() ~= 3) end";
    let mut stage = Stage::new(&[source]);
    let entity = stage.actor('a');
    stage.step();
    let running = stage.space.fork().unwrap();
    stage.step();
    stage.failure();
    let stopped = stage.space.fork().unwrap();

    stage.space.restore(&running).unwrap();
    stage.step();
    assert_eq!(stage.count(entity), 2.0);
    stage.space.restore(&stopped).unwrap();
    stage.step();
    assert_eq!(stage.count(entity), 3.0);
}

#[test]
fn random_numbers_are_the_space_s() {
    let mut stage =
        Stage::new(&[&stepping("self.Count.n = math.random(-1000, 1000) + math.random()")]);
    let (entity, mut same) = (stage.actor('a'), Random::new(9));
    stage.space.insert_resource(same.clone());
    stage.step();
    assert_eq!(
        stage.count(entity),
        same.random_range(-1000..=1000_i64) as f64 + same.random::<f64>()
    );
    assert_eq!(stage.space.resource(), Some(&same));
}

#[cfg(feature = "save")]
#[test]
fn a_loaded_space_goes_on_as_the_saved_one_does() {
    use spaces_ecs::save;

    let stage = Stage::new(&[BRAWLER, LOOPER]);
    let mut spaces: Vec<_> = world(&stage).drain(40..44).collect();
    play(&mut spaces, 1, 7);
    let mut bytes = Vec::new();
    save::write(&mut bytes, spaces.iter()).unwrap();
    let loaded = save::Loader::new(stage.content.factory().types()).load(&bytes[..]).unwrap();
    assert_eq!(format!("{:?}", loaded.unknown()), "[]");
    let mut loaded = loaded.into_spaces();
    loaded.iter_mut().for_each(|space| space.install(&stage.scripts.plugin()));
    assert_eq!(play(&mut loaded, 1, 5), play(&mut spaces, 1, 5));
}

#[test]
fn the_order_of_pairs_does_not_depend_on_when_garbage_is_collected() {
    // Every step does the same, but the collector is due at another place in each.
    let body = r#"
        local seats, order = {}, ""
        for i = 1, 30 do seats["guest" .. i] = i end
        for i = 3, 30, 3 do seats["guest" .. i] = nil end
        for i = 1, 70 do local garbage = table.create(64, i) end
        for i = 3, 30, 3 do seats["guest" .. i] = i end
        for _, i in pairs(seats) do order ..= i .. " " end
        print(order)"#;
    let mut stage = Stage::new(&[&stepping(body)]);
    stage.actor('a');
    (0..40).for_each(|_| stage.step());
    let orders = stage.said();
    assert_eq!(orders, vec![orders[0].clone(); 40]);
}
