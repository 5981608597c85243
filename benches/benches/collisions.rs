//! One step of collision detection among many movers, events included.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use spaces_ecs::prelude::*;
use spaces_spatial::glam::{Quat, Vec3};
use spaces_spatial::{Collider, CollisionBegan, Contacts, Shape, Transform, detect_collisions};

#[derive(Component)]
struct Velocity(Vec3);

#[derive(Component)]
struct Side(f32);

#[derive(Component)]
struct Bumps(u64);

fn fly(mut movers: Query<(&mut Transform, &Velocity)>, side: Res<Side>) {
    movers.for_each(|(transform, velocity)| {
        let moved = transform.translation + velocity.0;
        transform.translation = moved - (moved / side.0).floor() * side.0;
    });
}

/// A space of moving colliders, each one unit across, with eight cubic units of volume for each whatever their number.
fn swarm(count: u64, collider: Collider) -> Space {
    let (mut space, mut random) = (Space::new("swarm"), Random::new(1));
    let side = (count as f32 * 8.0).cbrt();
    let mut vector = || Vec3::from(random.random::<[f32; 3]>());
    space.spawn_batch((0..count).map(|_| {
        let rotation = Quat::from_scaled_axis(vector() * 3.0);
        let transform = Transform { rotation, ..Transform::from_translation(vector() * side) };
        (transform, Velocity((vector() - 0.5) * 0.2), collider)
    }));
    space.insert_resource(Side(side));
    space.insert_resource(Bumps(0));
    space.observe::<Velocity, CollisionBegan>(|space, _| {
        space.resource_mut::<Bumps>().expect("inserted above").0 += 1;
        Ok(())
    });
    space
}

fn collisions(criterion: &mut Criterion) {
    let schedule = Schedule::new().with(fly).with(detect_collisions);
    let mut group = criterion.benchmark_group("collisions");
    let sphere = Collider::new(Shape::Sphere(0.5));
    for (shape, collider) in [("spheres", sphere), ("boxes", Collider::default())] {
        for count in [10_000, 100_000] {
            let mut space = swarm(count, collider);
            schedule.run([&mut space], 1.0).expect("no system panics");
            let touching = space.resource::<Contacts>().map_or(0, |all| all.touching().len());
            assert!(touching as u64 > count / 8, "the movers do collide");
            group.throughput(Throughput::Elements(count)).sample_size(20);
            group.bench_function(BenchmarkId::new(shape, count), |bencher| {
                bencher.iter(|| schedule.run([&mut space], 1.0).expect("no system panics"));
            });
        }
    }
    group.finish();
}

criterion_group!(benches, collisions);
criterion_main!(benches);
