//! Casts, against a loop over every collider and shapes worked out by hand. The tests of `spaces-examples` compare single
//! pairs of shapes with parry3d.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_4};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::prelude::*;
use spaces_ecs::{Disabled, Error, save};
use spaces_spatial::glam::{Quat, Vec3, vec3};
use spaces_spatial::{
    Aabb, Cast, CastHit, Casts, Collider, Colliders, Contacts, Nested, Ray, Shape, Transform,
    detect_collisions, outline_colliders, update_colliders, world_transform,
};

use crate::support::{bytes_allocated, place, point, shape};

const REACH: f32 = 4.0;

fn spawn(space: &mut Space, rng: &mut Pcg32) -> Entity {
    let collider =
        Collider::new(shape(rng)).with_layers(rng.random_range(0..8), rng.random_range(0..2));
    space.spawn((place(rng, REACH), collider))
}

fn cast(rng: &mut Pcg32) -> Cast {
    match rng.random_range(0..5) {
        0 => Cast::ray(Ray::new(point(rng, REACH), point(rng, 1.0))),
        1 => Cast::ray(Ray::new(point(rng, REACH), Vec3::AXES[rng.random_range(0..3)])),
        2 => Cast::ray(Ray::between(point(rng, REACH), point(rng, REACH))),
        3 => Cast::sweep(shape(rng), place(rng, REACH), point(rng, REACH)),
        _ => Cast::overlap(shape(rng), place(rng, REACH)),
    }
}

/// Each collider with its layers, alone in a new space below copies of its ancestors.
fn one_by_one(space: &Space) -> Vec<(Entity, u32, Colliders)> {
    let alone = |(entity, &collider): (Entity, &Collider)| {
        let mut copy = Space::new("alone");
        let mut below = copy.spawn((*space.get::<Transform>(entity).unwrap(), collider));
        let mut original = entity;
        while let Some(parent) = space.parent(original).unwrap() {
            let above = copy.spawn(*space.get::<Transform>(parent).unwrap());
            if space.has::<Nested>(parent) {
                copy.insert(above, Nested).unwrap();
            }
            copy.set_parent(below, above).unwrap();
            (below, original) = (above, parent);
        }
        (entity, collider.layers, Colliders::of(&mut copy))
    };
    space.view::<(Entity, &Collider)>().iter().map(alone).collect()
}

/// Compares some random casts with the loop, and returns how many hits they had.
fn check(space: &mut Space, rng: &mut Pcg32) -> usize {
    let (each, colliders, mut count) = (one_by_one(space), Colliders::of(space), 0);
    for _ in 0..12 {
        let (plain, mask) = (cast(rng), rng.random_range(1..8));
        let on_layers = each.iter().filter(|(_, layers, _)| layers & mask != 0);
        let mut expected: Vec<CastHit> = on_layers
            .filter_map(|(entity, _, alone)| {
                let mut hit = alone.first_hit(&plain)?;
                hit.entity = *entity;
                Some(hit)
            })
            .collect();
        expected.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.entity.cmp(&b.entity)));
        let mut cast = plain.with_mask(mask);
        for hit in expected.drain(..rng.random_range(0..4).min(expected.len() / 2)) {
            cast = cast.ignoring(hit.entity);
        }
        assert_eq!(colliders.all_hits(&cast), expected, "{cast:?}");
        assert_eq!(colliders.first_hit(&cast).as_ref(), expected.first(), "{cast:?}");
        assert_eq!(colliders.any_hit(&cast), !expected.is_empty(), "{cast:?}");
        count += expected.len();
    }
    count
}

fn reloaded(space: &Space) -> Space {
    let mut file = Vec::new();
    save::write(&mut file, space).unwrap();
    save::Loader::new(spaces_spatial::plugin().types()).load(&file).unwrap().into_space().unwrap()
}

#[test]
fn casts_agree_with_a_loop_over_every_collider_through_changes_forks_restores_and_loads() {
    let mut hits = 0;
    for (seed, count) in [(1, 0), (2, 7), (3, 70), (4, 600)] {
        let (rng, mut space) = (&mut Pcg32::seed_from_u64(seed), Space::new("yard"));
        (0..count).for_each(|_| _ = spawn(&mut space, rng));
        let carts = [(); 3].map(|()| space.spawn(place(rng, 2.0)));
        space.insert(carts[0], Nested).unwrap();
        space.set_parent(carts[1], carts[0]).unwrap();
        let mut snapshot = space.snapshot().unwrap();
        for round in 0..24 {
            for _ in 0..rng.random_range(0..4) * (1 + count / 40) {
                let all = Vec::from_iter(space.view_filtered::<Entity, With<Collider>>());
                let cart = carts[rng.random_range(0..3)];
                let (cart, entity) = match all.get(rng.random_range(0..=all.len())) {
                    Some(&entity) => (space.entity_at(cart.index()).unwrap(), entity),
                    None => {
                        spawn(&mut space, rng);
                        continue;
                    }
                };
                match rng.random_range(0..9) {
                    0 => space.despawn(entity).unwrap(),
                    1 | 2 => _ = spawn(&mut space, rng),
                    3 => space.get_mut::<Collider>(entity).unwrap().shape = shape(rng),
                    4 => space.get_mut::<Collider>(entity).unwrap().layers = rng.random_range(0..8),
                    5 => space.set_parent(entity, cart).unwrap(),
                    6 => *space.get_mut(cart).unwrap() = place(rng, 2.0),
                    7 => space.insert(entity, Disabled).unwrap(),
                    _ => *space.get_mut(entity).unwrap() = place(rng, REACH),
                }
            }
            match round % 8 {
                0 => snapshot = space.snapshot().unwrap(),
                1 => detect_collisions(&mut space),
                2 | 4 => space.restore(&snapshot).unwrap(),
                5 => space = space.fork().unwrap(),
                6 => space = reloaded(&space),
                _ => {}
            }
            hits += check(&mut space, rng);
        }
    }
    assert!(hits > 1000, "{hits}");
}

#[test]
fn a_thin_turned_wall_blocks_only_what_crosses_it() {
    let mut space = Space::new("yard");
    let slab = Shape::Box(Aabb::from_center(Vec3::ZERO, vec3(10.0, 2.0, 0.0)));
    let turned = Transform { rotation: Quat::from_rotation_y(FRAC_PI_4), ..Transform::IDENTITY };
    let wall = space.spawn((turned, Collider::new(slab)));
    let colliders = Colliders::of(&mut space);
    let line = |from, to| Cast::ray(Ray::between(from, to));
    assert!(!colliders.any_hit(&line(vec3(2.0, 0.0, 5.0), vec3(5.0, 0.0, 2.0))));

    let hit = colliders.first_hit(&line(vec3(1.0, 1.0, 5.0), vec3(1.0, 1.0, -45.0))).unwrap();
    assert_eq!(hit.entity, wall);
    assert!((hit.distance - 6.0).abs() < 1e-5 && hit.point.abs_diff_eq(vec3(1.0, 1.0, -1.0), 1e-5));
    assert!(hit.normal.abs_diff_eq(vec3(FRAC_1_SQRT_2, 0.0, FRAC_1_SQRT_2), 1e-6));
}

#[test]
fn flat_stretched_and_sheared_shapes_are_hit_where_they_are() {
    let mut rng = Pcg32::seed_from_u64(5);
    let mut hits = 0;
    for _ in 0..1500 {
        // A box below a stretched parent is sheared. A ray in its own coordinates meets a plain box.
        let (mut space, local) =
            (Space::new("yard"), Aabb::from_center(Vec3::ZERO, point(&mut rng, 1.0).abs()));
        let scale = point(&mut rng, 2.0).abs() + 0.5;
        let parent = space.spawn(Transform { scale, ..place(&mut rng, 1.0) });
        let turned = Transform { scale: Vec3::ONE, ..place(&mut rng, 1.0) };
        let child = space.spawn((turned, Collider::new(Shape::Box(local))));
        space.set_parent(child, parent).unwrap();
        let world = world_transform(&space, child).unwrap();
        let askew = |rng: &mut Pcg32| Vec3::from(rng.random::<[f32; 3]>()) - 0.5;
        let (from, to) = (askew(&mut rng) * 9.0, world.transform_point3(askew(&mut rng) * 2.0));
        let ray = Ray::new(from, (to - from).normalize());
        let expected = ray.transformed(&world.inverse()).hit(&local);
        let found = Colliders::of(&mut space).first_hit(&Cast::ray(ray)).map(|hit| hit.distance);
        assert_eq!(found.is_some(), expected.is_some());
        assert!((found.unwrap_or(0.0) - expected.unwrap_or(0.0)).abs() < 1e-3);
        hits += usize::from(found.is_some());
    }
    assert!(hits > 300);

    let mut space = Space::new("yard");
    let stretched = Transform { scale: vec3(2.0, 3.0, -1.0), ..Transform::IDENTITY };
    space.spawn((stretched, Collider::new(Shape::Capsule { radius: 0.5, length: 2.0 })));
    let colliders = Colliders::of(&mut space);
    let from =
        |origin: Vec3| colliders.first_hit(&Cast::ray(Ray::new(origin, -origin))).unwrap().distance;
    assert_eq!(Vec3::AXES.map(|axis| from(axis * 10.0)), [9.0, 6.0, 9.0]);
    let mut segments = Vec::new();
    outline_colliders(&space, &mut segments);
    let outline = Aabb::from_points(segments.iter().map(|segment| segment.from));
    assert!(outline.max.abs_diff_eq(vec3(1.0, 4.0, 1.0), 1e-5));
}

#[test]
fn a_ray_hits_at_its_very_end_along_a_face_and_from_far_away() {
    for size in [1e-6, 1.0, 1e12] {
        let mut space = Space::new("yard");
        space.spawn((
            Transform::IDENTITY,
            Collider::new(Shape::Box(Aabb::new(Vec3::ZERO, Vec3::splat(size)))),
        ));
        space.spawn((
            Transform::from_translation(Vec3::NEG_Y * 4.0 * size),
            Collider::new(Shape::Sphere(size)),
        ));
        let colliders = Colliders::of(&mut space);
        let hits = |from: Vec3, to: Vec3| {
            colliders.any_hit(&Cast::ray(Ray::between(from * size, to * size)))
        };
        assert!(hits(vec3(-1.0, 0.5, 0.5), vec3(0.0, 0.5, 0.5)));
        assert!(!hits(vec3(-1.0, 0.5, 0.5), vec3(-0.001, 0.5, 0.5)));
        assert!(hits(vec3(-1.0, 0.0, 0.0), vec3(2.0, 0.0, 0.0)) && hits(Vec3::ONE, Vec3::ONE));
        assert!(hits(vec3(-1e7, -4.99, 0.0), vec3(1e7, -4.99, 0.0)));
        assert!(!hits(vec3(-1e7, -5.01, 0.0), vec3(1e7, -5.01, 0.0)));
    }
}

#[test]
fn colliders_keep_showing_their_moment_and_leave_no_trace_in_the_state() {
    let mut space = Space::new("yard");
    let cube = space.spawn((Transform::IDENTITY, Collider::default()));
    let (checksum, probe) =
        (space.checksum().unwrap(), Cast::overlap(Shape::Sphere(0.1), Transform::IDENTITY));
    let before = Colliders::of(&mut space);
    assert_eq!(space.checksum().unwrap(), checksum);
    assert!(space.resource::<Contacts>().is_none());
    assert_eq!(
        bytes_allocated(|| assert!(Colliders::of(&mut space).first_hit(&probe).is_some())),
        0
    );

    space.get_mut::<Transform>(cube).unwrap().translation.x = 9.0;
    assert_eq!([before.any_hit(&probe), Colliders::of(&mut space).any_hit(&probe)], [true, false]);
}

#[test]
fn a_system_gets_this_steps_colliders_or_an_error() {
    #[derive(Component, Clone, Default)]
    struct Gap(f32);
    fn recede(mut walls: Query<&mut Transform>) {
        walls.for_each(|wall| wall.translation.x += 1.0);
    }
    fn measure(casts: Casts, mut gap: ResMut<Gap>) -> Result<(), Error> {
        let hit = casts.colliders()?.first_hit(&Cast::ray(Ray::new(Vec3::ZERO, Vec3::X)));
        gap.0 = hit.map_or(f32::NAN, |hit| hit.distance);
        Ok(())
    }
    let step = |schedule: &Schedule, space: &mut Space| {
        let problems = schedule.run([&mut *space], 0.1).unwrap().problems().len();
        (problems, space.resource::<Gap>().unwrap().0)
    };
    let mut space = Space::new("yard");
    space.insert_resource(Gap(0.0));
    space.spawn((Transform::IDENTITY, Collider::default()));

    let right = Schedule::new().with(recede).with(update_colliders).with(measure);
    assert_eq!(step(&right, &mut space), (0, 0.5));
    let mut fork = space.fork().unwrap();
    assert_eq!([(); 2].map(|()| step(&right, &mut space)), [(0, 1.5), (0, 2.5)]);
    space.restore(&fork).unwrap();
    assert_eq!([step(&right, &mut space), step(&right, &mut fork)], [(0, 1.5); 2]);

    let wrong = Schedule::new().with(recede).with(measure).with(update_colliders);
    assert_eq!([(); 2].map(|()| step(&wrong, &mut space)), [(1, 1.5); 2]);

    let at_a_rate =
        Plugin::new("radar").with(recede).with(update_colliders).with(measure).every(0.05);
    assert_eq!(step(&Schedule::new().with_plugins([&at_a_rate]).unwrap(), &mut fork).0, 0);
}

#[test]
fn bad_casts_and_colliders_are_reported() {
    let mut space = Space::new("yard");
    space.spawn((Transform::IDENTITY, Collider::default()));
    let inside_out = Shape::Capsule { radius: 1.0, length: -1.0 };
    space.spawn((Transform::IDENTITY, Collider::new(inside_out)));
    let colliders = Colliders::of(&mut space);
    assert!(space.take_problems()[0].to_string().contains("is left out"));
    for cast in [
        Cast::ray(Ray::new(Vec3::NAN, Vec3::X)),
        Cast::ray(Ray::new(Vec3::ZERO, Vec3::INFINITY)),
        Cast::ray(Ray { reach: f32::NAN, ..Ray::new(Vec3::ZERO, Vec3::X) }),
        Cast::sweep(Shape::Sphere(1.0), Transform::IDENTITY, Vec3::NAN),
        Cast::overlap(inside_out, Transform::IDENTITY),
    ] {
        assert_eq!(
            (colliders.first_hit(&cast), colliders.move_and_slide(&cast).motion),
            (None, Vec3::ZERO)
        );
        update_colliders(&mut space);
        assert!(space.take_problems()[0].to_string().contains("a cast hit nothing"));
    }
}
