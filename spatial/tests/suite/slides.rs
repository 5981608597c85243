//! Moving and sliding, among generated obstacles and in the corners that characters tend to catch on.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::Space;
use spaces_spatial::glam::{Quat, Vec3, vec3};
use spaces_spatial::{Aabb, Cast, Collider, Colliders, Shape, Slide, Transform};

use crate::support::{place, point, rotation, shape};

/// Each reaches half a unit below its centre.
const BODIES: [Shape; 3] = [
    Shape::Sphere(0.5),
    Shape::Capsule { radius: 0.25, length: 0.5 },
    Shape::Box(Aabb::new(Vec3::splat(-0.5), Vec3::splat(0.5))),
];

fn slide(colliders: &Colliders, body: Shape, position: &mut Vec3, motion: Vec3) -> Slide {
    let cast = Cast::sweep(body, Transform::from_translation(*position), motion);
    let slide = colliders.move_and_slide(&cast);
    *position += slide.motion;
    slide
}

/// A square with no thickness, which faces the way that `rotation` turns the Z axis.
fn sheet(translation: Vec3, rotation: Quat) -> (Transform, Collider) {
    let square = Shape::Box(Aabb::from_center(Vec3::ZERO, vec3(20.0, 20.0, 0.0)));
    (Transform { translation, rotation, ..Transform::IDENTITY }, Collider::new(square))
}

#[test]
fn a_body_never_leaves_a_closed_room_nor_ends_in_an_obstacle() {
    for seed in 0..24 {
        let (rng, mut space) = (&mut Pcg32::seed_from_u64(seed), Space::new("cell"));
        let (middle, tilt) = (point(rng, if seed % 2 == 0 { 1.0 } else { 500.0 }), rotation(rng));
        for normal in Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]) {
            space.spawn(sheet(
                middle + tilt * normal * 5.0,
                tilt * Quat::from_rotation_arc(Vec3::Z, normal),
            ));
        }
        for _ in 0..25 {
            let mut spot = place(rng, 5.0);
            if spot.translation.length() > 3.0 {
                (spot.translation, spot.scale) = (spot.translation + middle, Vec3::ONE);
                space.spawn((spot, Collider::new(shape(rng))));
            }
        }
        let (colliders, body) = (Colliders::of(&mut space), BODIES[seed as usize % 3]);
        let (mut position, mut motion, mut slides) = (middle, Vec3::ZERO, 0);
        for step in 0..120 {
            if step % 4 == 0 {
                motion = point(rng, 1.0) * [0.01, 1.0, 10.0, 100.0][rng.random_range(0..4)];
            }
            let slide = slide(&colliders, body, &mut position, motion);
            slides += slide.hits.len();
            assert!(slide.motion.length() <= motion.length() + 0.01, "seed {seed}, step {step}");
            assert!((tilt.inverse() * (position - middle)).abs().max_element() < 5.0);
            let overlaps =
                colliders.all_hits(&Cast::overlap(body, Transform::from_translation(position)));
            assert!(
                overlaps.iter().all(|hit| hit.depth < 1e-4),
                "seed {seed}, step {step}: {overlaps:?}"
            );
        }
        assert!(slides > 20);
    }
}

#[test]
fn a_body_crosses_the_seams_of_a_floor_at_full_speed_and_stays_on_the_ground() {
    let mut space = Space::new("hall");
    space
        .spawn_batch((0..40).map(|x| {
            (Transform::from_translation(vec3(x as f32, -0.5, 0.0)), Collider::default())
        }));
    let colliders = Colliders::of(&mut space);
    for body in BODIES {
        // It starts in exact contact.
        let mut position = Vec3::Y * 0.5;
        for _ in 0..100 {
            let slide = slide(&colliders, body, &mut position, vec3(0.3, -0.02, 0.0));
            assert!(slide.hits.iter().any(|hit| hit.normal.y > 0.99), "{body:?} at {position}");
        }
        assert!(position.abs_diff_eq(vec3(30.0, 0.5, 0.0), 0.002), "{body:?} at {position}");
    }
}

#[test]
fn a_body_that_is_pressed_into_a_corner_only_follows_the_crease() {
    for (body, angle) in
        BODIES.into_iter().flat_map(|body| [0.3, 0.785, 1.3].map(|angle| (body, angle)))
    {
        let mut space = Space::new("corner");
        space.spawn_batch(
            [angle, -angle].map(|angle| sheet(Vec3::ZERO, Quat::from_rotation_y(angle))),
        );
        let (colliders, mut position) = (Colliders::of(&mut space), vec3(0.2, 0.0, 6.0));
        let push = vec3(0.01, 0.1, -0.5);
        (0..60).for_each(|_| _ = slide(&colliders, body, &mut position, push));
        for _ in 0..10 {
            let motion = slide(&colliders, body, &mut position, push).motion;
            assert!(motion.abs_diff_eq(Vec3::Y * 0.1, 1e-5), "{body:?} at {angle}: {motion}");
        }
        assert!(position.z > 0.0);
    }
}

#[test]
fn a_body_that_starts_inside_is_pushed_out_but_not_through_a_wall() {
    for body in BODIES {
        let mut space = Space::new("hall");
        let hero = space.spawn((Transform::IDENTITY, Collider::new(body)));
        let block = space.spawn((Transform::from_translation(Vec3::Z * 0.6), Collider::default()));
        let stay = Cast::overlap(body, Transform::IDENTITY).ignoring(hero);
        let freed = Colliders::of(&mut space).move_and_slide(&stay);
        assert_eq!((freed.hits[0].entity, freed.hits[0].normal), (block, Vec3::NEG_Z));
        assert!(freed.motion.abs_diff_eq(Vec3::NEG_Z * freed.hits[0].depth, 0.001));

        // Now a wall leaves it only a part of the room that it needs.
        let half_width = freed.hits[0].depth + 0.1;
        space.spawn(sheet(Vec3::NEG_Z * (half_width + 0.05), Quat::IDENTITY));
        let squeezed = Colliders::of(&mut space).move_and_slide(&stay);
        assert!(squeezed.motion.abs_diff_eq(Vec3::NEG_Z * 0.05, 0.001), "{squeezed:?}");
    }
}
