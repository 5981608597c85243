//! Saving, loading, restoring and looking entities up by key (a path of names), at two sizes to show that the cost is
//! linear.
//!
//! With the feature `peers`, hecs's column serialisation with postcard runs beside save and load. Both sides work in
//! memory, and the time to drop their results is not counted.

use std::hint::black_box;

use criterion::{BatchSize, BenchmarkId, Criterion, SamplingMode, Throughput};
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::save::{self, Loader};
use spaces_spatial::glam::{Mat4, Vec3};

#[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Matrix(Mat4);
#[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Position(Vec3);
#[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Spin(Vec3);
#[derive(Component, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Velocity(Vec3);

fn standard_entities(count: u32) -> impl Iterator<Item = (Matrix, Position, Spin, Velocity)> {
    (0..count)
        .map(|i| Vec3::splat(i as f32))
        .map(|at| (Matrix(Mat4::from_translation(at)), Position(at), Spin(Vec3::Y), Velocity(-at)))
}

fn standard_space(count: u32) -> Space {
    let mut space = Space::new("standard");
    space.spawn_batch(standard_entities(count));
    space
}

type Group<'a> = criterion::BenchmarkGroup<'a, criterion::measurement::WallTime>;

fn at_both_sizes(criterion: &mut Criterion, name: &str, bench: impl Fn(&mut Group, u32)) {
    let mut group = criterion.benchmark_group(name);
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for count in [100_000, 1_000_000] {
        group.throughput(Throughput::Elements(count.into()));
        bench(&mut group, count);
    }
}

fn time<T>(group: &mut Group, who: &str, count: u32, mut work: impl FnMut() -> T) {
    group.bench_function(BenchmarkId::new(who, count), |bencher| {
        bencher.iter_batched(|| (), |()| work(), BatchSize::PerIteration);
    });
}

/// Saves into a buffer that is reused, so that page faults from new allocations do not hide the difference between the
/// libraries.
fn save(group: &mut Group, count: u32) {
    let (space, mut bytes) = (standard_space(count), Vec::new());
    time(group, "spaces", count, || {
        bytes.clear();
        save::write(black_box(&mut bytes), &space).unwrap();
    });
    #[cfg(feature = "peers")]
    {
        let world = peer::standard_world(count);
        time(group, "hecs", count, || peer::save(&world, black_box(&mut bytes)));
    }
}

fn load(group: &mut Group, count: u32) {
    let mut bytes = Vec::new();
    save::write(&mut bytes, &standard_space(count)).unwrap();
    let types = Types::new().with::<Matrix>().with::<Position>().with::<Spin>().with::<Velocity>();
    let loader = Loader::new(&types);
    let load = || loader.load(&bytes).unwrap().into_space().unwrap();
    let expected = || standard_entities(count).map(|entity| entity.3);
    assert!(load().view::<&Velocity>().into_iter().copied().eq(expected()));
    time(group, "spaces", count, load);
    #[cfg(feature = "peers")]
    {
        peer::save(&peer::standard_world(count), &mut bytes);
        assert!(peer::load(&bytes).query_mut::<&Velocity>().into_iter().copied().eq(expected()));
        time(group, "hecs", count, || peer::load(&bytes));
    }
}

fn restore(group: &mut Group, count: u32) {
    let mut space = standard_space(count);
    let fork = space.fork().unwrap();
    time(group, "spaces", count, || space.restore(&fork).unwrap());
}

/// Resolves one already parsed key for each entity. The entities are children of rooms, a hundred in each.
fn key_lookup(group: &mut Group, count: u32) {
    let (mut space, mut keys) = (Space::new("named"), Vec::new());
    for room in 0..count / 100 {
        let parent = space.spawn(());
        space.set_name(parent, &format!("room{room}")).unwrap();
        for item in 0..100 {
            let child = space.spawn(());
            space.set_parent(child, parent).unwrap();
            space.set_name(child, &format!("item{item}")).unwrap();
            keys.push(Key::new(&format!("/room{room}/item{item}")));
        }
    }
    time(group, "spaces", count, || {
        assert_eq!(keys.iter().filter_map(|key| space.resolve(key)).count(), keys.len());
    });
}

#[cfg(feature = "peers")]
mod peer {
    use hecs::serialize::column::{self, DeserializeContext, SerializeContext};
    use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, World};
    use serde::de::SeqAccess;
    use serde::ser::SerializeTuple;

    use super::*;

    pub(super) fn standard_world(count: u32) -> World {
        let mut world = World::new();
        world.spawn_batch(standard_entities(count));
        world
    }

    pub(super) fn save(world: &World, bytes: &mut Vec<u8>) {
        let mut buffer = std::mem::take(bytes);
        buffer.clear();
        let mut out =
            postcard::Serializer { output: postcard::ser_flavors::ExtendFlavor::new(buffer) };
        column::serialize(world, &mut Columns(Vec::new()), &mut out).unwrap();
        *bytes = postcard::ser_flavors::Flavor::finalize(out.output).unwrap();
    }

    pub(super) fn load(bytes: &[u8]) -> World {
        column::deserialize(
            &mut Columns(Vec::new()),
            &mut postcard::Deserializer::from_bytes(bytes),
        )
        .unwrap()
    }

    /// The component ids of the archetype that is being read.
    struct Columns(Vec<u8>);

    macro_rules! columns {
        ($($id:literal $type:ty),*) => {
            impl SerializeContext for Columns {
                fn component_count(&self, archetype: &Archetype) -> usize {
                    archetype.component_types().len()
                }

                fn serialize_component_ids<S: SerializeTuple>(&mut self, archetype: &Archetype, mut out: S) -> Result<S::Ok, S::Error> {
                    $(column::try_serialize_id::<$type, u8, S>(archetype, &$id, &mut out)?;)*
                    out.end()
                }

                fn serialize_components<S: SerializeTuple>(&mut self, archetype: &Archetype, mut out: S) -> Result<S::Ok, S::Error> {
                    $(column::try_serialize::<$type, S>(archetype, &mut out)?;)*
                    out.end()
                }
            }

            impl DeserializeContext for Columns {
                fn deserialize_component_ids<'de, A: SeqAccess<'de>>(&mut self, mut ids: A) -> Result<ColumnBatchType, A::Error> {
                    let mut batch = ColumnBatchType::new();
                    self.0.clear();
                    while let Some(id) = ids.next_element()? {
                        $(if id == $id { batch.add::<$type>(); })*
                        self.0.push(id);
                    }
                    Ok(batch)
                }

                fn deserialize_components<'de, A: SeqAccess<'de>>(&mut self, count: u32, mut columns: A, batch: &mut ColumnBatchBuilder) -> Result<(), A::Error> {
                    for &id in &self.0 {
                        $(if id == $id { column::deserialize_column::<$type, A>(count, &mut columns, batch)?; })*
                    }
                    Ok(())
                }
            }
        };
    }

    columns!(0 Matrix, 1 Position, 2 Spin, 3 Velocity);
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    at_both_sizes(&mut criterion, "save", save);
    at_both_sizes(&mut criterion, "load", load);
    at_both_sizes(&mut criterion, "restore", restore);
    at_both_sizes(&mut criterion, "key_lookup", key_lookup);
    criterion.final_summary();
}
