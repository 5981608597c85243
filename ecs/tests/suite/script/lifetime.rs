//! When `on_spawn` and `on_despawn` are called, and when they are not.

use spaces_ecs::script::script_memory;

use super::*;

const MORTAL: &str = r#"
    function on_spawn(self) print("spawn") end
    function on_step(self) self.Count.n += 1 end
    function on_despawn(self) print("despawn", self.Count.n, self:alive(), self:name()) end"#;

#[test]
fn on_despawn_reads_the_entity_as_it_was_however_it_dies() {
    let killer = stepping(r#"space:find("/victim"):despawn() print("killed")"#);
    let mut stage = Stage::new(&[MORTAL, &killer]);
    let [alone, child, victim] = ['a'; 3].map(|letter| stage.actor(letter));
    let parent = stage.space.spawn(());
    stage.space.set_parent(child, parent).unwrap();
    stage.space.set_name(victim, "victim").unwrap();
    stage.step();
    assert_eq!(stage.said(), ["spawn"; 3]);

    stage.space.despawn(alone).unwrap();
    stage.space.despawn(parent).unwrap();
    let unborn = stage.actor('a');
    stage.space.despawn(unborn).unwrap();
    assert_eq!(stage.said(), ["despawn 1 false nil"; 2]);
    stage.actor('b');
    stage.step();
    assert_eq!(stage.said(), ["killed", "despawn 1 false victim"]);
}

#[test]
fn a_transfer_a_fork_and_a_restore_are_neither() {
    let mut stage = Stage::new(&[MORTAL]);
    let entity = stage.actor('a');
    stage.step();
    let mut fork = stage.space.fork().unwrap();
    stage.step();
    stage.space.restore(&fork).unwrap();
    stage.step();
    assert!(step(&mut fork).is_empty());
    let mut cave = stage.another("cave");
    let moved = stage.space.transfer(entity, &mut cave).unwrap();
    assert!(step(&mut cave).is_empty());
    assert_eq!(cave.get::<Count>(moved).unwrap().n, 3.0);
    assert_eq!(stage.said(), ["spawn"]);

    cave.clone_entity(moved).unwrap();
    assert!(step(&mut cave).is_empty());
    assert_eq!(stage.said(), ["spawn"]);
}

#[test]
fn a_script_posts_its_entity_to_another_space() {
    let source = format!(r#"{MORTAL} function on_spawn(self) self:post("cave") end"#);
    let mut stage = Stage::new(&[&source]);
    let mut cave = stage.another("cave");
    stage.actor('a');
    let schedule = Schedule::new().with(run_scripts);
    for _ in 0..2 {
        assert!(schedule.run([&mut stage.space, &mut cave], 1.0).unwrap().problems().is_empty());
    }
    assert_eq!(cave.view::<&Count>().iter().collect::<Vec<_>>(), [&Count { n: 1.0 }]);
    assert!(stage.space.is_empty() && stage.said().is_empty());
}

#[test]
fn what_a_step_spawns_has_started_by_its_end() {
    let mut stage = Stage::new(&[MORTAL, &stepping(r#"space:spawn("Actor") self:despawn()"#)]);
    stage.actor('b');
    stage.step();
    assert_eq!(stage.said(), ["spawn"]);
}

#[test]
fn a_space_without_behaviours_has_no_vm() {
    let mut stage = Stage::new(&[COUNTER]);
    stage.space.spawn(Count::default());
    stage.step();
    assert_eq!(script_memory(&stage.space), 0);
    stage.actor('a');
    stage.step();
    assert!(script_memory(&stage.space) > 0);
}

#[test]
fn a_disabled_behaviour_hears_nothing() {
    let caller = stepping(r#"space:find("/sleeper"):emit("poke")"#);
    let mut stage = Stage::new(&[r#"function on_poke() print("poked") end"#, &caller]);
    let sleeper = stage.actor('a');
    stage.space.set_name(sleeper, "sleeper").unwrap();
    stage.actor('b');
    stage.step();
    assert_eq!(stage.said(), ["poked"]);
    stage.space.insert(sleeper, spaces_ecs::Disabled).unwrap();
    stage.step();
    assert!(stage.said().is_empty());
}
