//! The cost of spawning prefabs compared with the equivalent typed calls, of loading scene files, and of accessing
//! fields by name.

use std::fmt::Write;
use std::hint::black_box;
use std::iter::repeat_n;
use std::time::Instant;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use serde::{Deserialize, Serialize};
use spaces_ecs::prefab::Content;
use spaces_ecs::{Component, ComponentType, Space, Types};

#[derive(Component, Clone, Copy, Default, Serialize, Deserialize)]
struct Matrix([f32; 16]);

#[derive(Component, Clone, Copy, Default, Serialize, Deserialize)]
struct Position([f32; 3]);

#[derive(Component, Clone, Copy, Default, Serialize, Deserialize)]
struct Velocity([f32; 3]);

#[derive(Component, Clone, Copy, Default, Serialize, Deserialize)]
struct Spin {
    axis: [f32; 2],
    rate: f32,
}

const DEFINITIONS: &str = r#"
    <component name="Health">
      <field name="hp" type="int" default="10"/><field name="regen" type="float" default="0.5"/>
    </component>
    <prefab name="Rock"><Matrix/><Position/><Velocity>1 0 0</Velocity><Spin rate="2"/></prefab>
    <prefab name="Ghoul"><Health/><Position/><entity name="hand"><Position/></entity></prefab>
"#;

fn load(file: &str) -> Content {
    let types = Types::new().with::<Matrix>().with::<Position>().with::<Velocity>().with::<Spin>();
    let mut content = Content::embedded([("bench.xml", file)], &types);
    content.load(["bench.xml"]).unwrap();
    content
}

fn definitions() -> Content {
    load(&format!("<scene>{DEFINITIONS}</scene>"))
}

fn batches(c: &mut Criterion) {
    const COUNT: usize = 10_000;
    let content = definitions();
    let factory = content.factory();
    let rock = black_box((
        Matrix::default(),
        Velocity([1.0, 0.0, 0.0]),
        Spin { rate: 2.0, ..Spin::default() },
    ));
    let places = || (0..COUNT).map(|i| Position([i as f32, 0.0, 0.0]));

    let mut group = c.benchmark_group("prefab_batch");
    group.throughput(Throughput::Elements(COUNT as u64));
    let mut run = |name: &str, spawn: &dyn Fn(&mut Space)| {
        // Reuse one space and clear it each time. With a new space, the time would mostly be page faults from new
        // allocations.
        let mut space = Space::new("bench");
        let mut round = || {
            space.clear();
            let start = Instant::now();
            spawn(&mut space);
            start.elapsed()
        };
        group.bench_function(name, |b| b.iter_custom(|rounds| (0..rounds).map(|_| round()).sum()));
    };
    run("typed", &|space| drop(space.spawn_batch(places().map(|place| (place, rock)))));
    run("prefab", &|space| drop(factory.spawn_batch(space, "Rock", places()).unwrap()));
    run("prefab_alike", &|space| {
        drop(factory.spawn_batch(space, "Rock", repeat_n((), COUNT)).unwrap())
    });
    run("prefab_singly", &|space| {
        (0..COUNT).for_each(|_| _ = factory.spawn(space, "Rock").unwrap())
    });
    run("prefab_with_child", &|space| drop(factory.spawn_batch(space, "Ghoul", places()).unwrap()));
}

/// Times the whole path from a scene file's text to entities in a space. Each entity is a named prefab instance that
/// overrides two components.
fn scenes(c: &mut Criterion) {
    let mut group = c.benchmark_group("load_xml");
    for count in [10_000, 100_000] {
        let mut file = format!("<scene>{DEFINITIONS}");
        for i in 0..count {
            let overrides = format!(r#"<Position value="{i} 0 -2.5"/><Health hp="{i}"/>"#);
            writeln!(file, r#"<entity name="rock{i}" prefab="Rock">{overrides}</entity>"#).unwrap();
        }
        file += "</scene>";
        group.sample_size(10).throughput(Throughput::Elements(count));
        group.bench_function(BenchmarkId::from_parameter(count), |b| {
            let spawn = |mut space| {
                let content = load(&file);
                content.factory().spawn_scene(&mut space, "bench.xml").unwrap();
                (content, space)
            };
            b.iter_batched(|| Space::new("bench"), spawn, BatchSize::PerIteration);
        });
    }
}

/// Reads one field and writes another.
fn fields(c: &mut Criterion) {
    let (content, mut space) = (definitions(), Space::new("bench"));
    let ghoul = content.factory().spawn(&mut space, "Ghoul").unwrap();
    space.insert(ghoul, Spin::default()).unwrap();
    let (health, spin) =
        (content.factory().types().get("Health").unwrap(), ComponentType::of::<Spin>());
    let position = ComponentType::of::<Position>().field("value").unwrap();
    let (regen, rate) = (health.field("regen").unwrap(), spin.field("rate").unwrap());
    let mut group = c.benchmark_group("field_by_name");
    for (name, from, to) in [
        ("to_rust", &regen, &rate),
        ("to_run_time", &rate, &regen),
        ("newtype", &position, &position),
    ] {
        group.bench_function(name, |b| {
            b.iter(|| {
                let value = space.read_field(black_box(ghoul), from).unwrap();
                space.write_field(ghoul, to, &value).unwrap();
            });
        });
    }
}

criterion_group!(benches, batches, scenes, fields);
criterion_main!(benches);
