//! Spaces' side of the ray-casting benchmark.

use spaces_ecs::Space;
use spaces_spatial::glam::Vec3;
use spaces_spatial::{Aabb, Cast, Collider, Colliders, Ray, Shape, Transform};
use spaces_workloads::Trial;
use spaces_workloads::targets::{Form, Gallery};

pub(super) fn trial(targets: usize) -> Trial {
    let (gallery, mut space) = (Gallery::new(targets), Space::new("gallery"));
    // A new space numbers its entities from zero, so each entity's index equals the id of the shape that it is made
    // from.
    space.spawn_batch(gallery.targets.iter().map(|target| {
        let shape = match target.form {
            Form::Box(half) => Shape::Box(Aabb::from_center(Vec3::ZERO, half)),
            Form::Sphere(radius) => Shape::Sphere(radius),
            Form::Capsule { radius, length } => Shape::Capsule { radius, length },
        };
        let place = Transform::from_translation(target.position);
        (Transform { rotation: target.rotation, ..place }, Collider::new(shape))
    }));
    gallery.trial(space, |space, rays, hits| {
        let colliders = Colliders::of(space);
        hits.extend(rays.iter().map(|&[origin, direction]| {
            let hit = colliders.first_hit(&Cast::ray(Ray::new(origin, direction)));
            hit.map(|hit| hit.entity.index())
        }));
    })
}
