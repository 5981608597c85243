//! The cost of scripting: one step of a scripted entity, delivering an event to a script, and creating a Luau VM.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use serde::{Deserialize, Serialize};
use spaces_ecs::prefab::Content;
use spaces_ecs::prelude::*;
use spaces_ecs::script::{Behaviour, Scripts, run_scripts, script_memory};

const ENTITIES: u64 = 10_000;

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Position {
    x: f32,
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Velocity {
    x: f32,
}

#[derive(Serialize, Deserialize)]
struct Push {
    by: f32,
}

const COPY: &str = "function on_step(self) self.Position.x = self.Velocity.x end";

/// A space of entities that all run `source`, after its first step.
fn scripted(source: &str, entities: u64) -> Space {
    let types = Types::new().with::<Position>().with::<Velocity>();
    let mut content = Content::embedded([("a.luau", source)], &types);
    let scripts = Scripts::new(&mut content).event::<Push>("push");
    content.load(["a.luau"]).expect("the script loads");
    let mut space = Space::new("scripted");
    space.install(&scripts.plugin());
    let mover = |_| (Position::default(), Velocity { x: 1.5 }, Behaviour::new("a.luau"));
    space.spawn_batch((0..entities).map(mover));
    run_scripts(&mut space);
    space
}

/// Checks that the scripts really ran. A script that was stopped by an error would give a misleadingly good time.
fn assert_all_at(space: &mut Space, x: f32) {
    assert!(space.take_problems().is_empty());
    assert!(space.view::<&Position>().iter().all(|position| position.x == x));
}

fn entities(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("script");
    group.throughput(Throughput::Elements(ENTITIES));
    for (name, source, x) in
        [("empty_step", "function on_step() end", 0.0), ("read_write", COPY, 1.5)]
    {
        let mut space = scripted(source, ENTITIES);
        group.bench_function(name, |bencher| bencher.iter(|| run_scripts(&mut space)));
        assert_all_at(&mut space, x);
    }

    let mut space =
        scripted("function on_push(self, push) self.Position.x = push.by end", ENTITIES);
    let targets: Vec<_> = space.view::<Entity>().iter().collect();
    let mut push_all = || {
        targets
            .iter()
            .for_each(|&target| space.emit(target, Push { by: 2.0 }).expect("it is alive"));
    };
    push_all();
    group.bench_function("event_from_rust", |bencher| bencher.iter(&mut push_all));
    assert_all_at(&mut space, 2.0);
}

/// Times the creation of a VM. A fork (a copy of a space) has no VM, so its first step creates one and loads the
/// script.
fn vm(criterion: &mut Criterion) {
    let mut space = scripted(COPY, 1);
    criterion.benchmark_group("script").bench_function("make_and_drop_vm", |bencher| {
        bencher.iter(|| run_scripts(&mut space.fork().expect("all of it can be copied")));
    });
    let new = script_memory(&space);
    let sizes = (0..10_000).map(|_| {
        run_scripts(&mut space);
        script_memory(&space)
    });
    let most = sizes.max().unwrap_or_default();
    println!("a VM holds {} KiB when new, and at most {} KiB with garbage", new >> 10, most >> 10);
    assert_all_at(&mut space, 1.5);
}

criterion_group!(benches, entities, vm);
criterion_main!(benches);
