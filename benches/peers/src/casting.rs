//! The ray-casting benchmark with parry3d's `Bvh`. Shapes are tested without dynamic dispatch, and no normals are
//! computed.

use parry3d::bounding_volume::Aabb;
use parry3d::math::{Pose, Rotation, Vector};
use parry3d::partitioning::{Bvh, BvhBuildStrategy, BvhWorkspace};
use parry3d::query::{Ray, RayCast};
use parry3d::shape::{Ball, Capsule, Cuboid};
use spaces_workloads::Trial;
use spaces_workloads::glam::Vec3;
use spaces_workloads::targets::{Form, Gallery, Target};

/// A shape with its position. Only a box needs each ray rotated into its coordinates, since a capsule's ends are
/// rotated in advance.
#[derive(Clone, Copy)]
enum Placed {
    Box(Cuboid, Pose),
    Sphere(Ball, Vector),
    Capsule(Capsule, Vector),
}

impl Placed {
    fn new(target: &Target) -> Self {
        let position = vector(target.position);
        match target.form {
            Form::Box(half) => {
                let rotation = Rotation::from_array(target.rotation.to_array());
                Self::Box(Cuboid::new(vector(half)), Pose::from_parts(position, rotation))
            }
            Form::Sphere(radius) => Self::Sphere(Ball::new(radius), position),
            Form::Capsule { radius, length } => {
                let end = vector(target.rotation * Vec3::Y * (length / 2.0));
                Self::Capsule(Capsule::new(-end, end, radius), position)
            }
        }
    }

    fn bounds(&self) -> Aabb {
        match self {
            Self::Box(cuboid, pose) => cuboid.aabb(pose),
            Self::Sphere(ball, position) => ball.local_aabb().translated(*position),
            Self::Capsule(capsule, position) => capsule.local_aabb().translated(*position),
        }
    }

    #[inline]
    fn cast(&self, ray: &Ray, reach: f32) -> Option<f32> {
        let from = |position: Vector| Ray::new(ray.origin - position, ray.dir);
        match self {
            Self::Box(cuboid, pose) => cuboid.cast_ray(pose, ray, reach, true),
            Self::Sphere(ball, position) => ball.cast_local_ray(&from(*position), reach, true),
            Self::Capsule(capsule, position) => {
                capsule.cast_local_ray(&from(*position), reach, true)
            }
        }
    }
}

#[inline]
fn vector(ours: Vec3) -> Vector {
    ours.to_array().into()
}

pub(crate) fn trials(targets: usize) -> Vec<Trial> {
    let gallery = Gallery::new(targets);
    let shapes = Vec::from_iter(gallery.targets.iter().map(Placed::new));
    let way = |strategy| {
        let mut tree = Bvh::from_iter(strategy, shapes.iter().map(Placed::bounds).enumerate());
        // This also puts the nodes in the order in which they are visited.
        tree.refit(&mut BvhWorkspace::default());
        gallery.trial((tree, shapes.clone()), |(tree, shapes), rays, hits| {
            hits.extend(rays.iter().map(|&[origin, direction]| {
                let ray = Ray::new(vector(origin), vector(direction));
                let hit = tree
                    .cast_ray(&ray, f32::MAX, |id, reach| shapes[id as usize].cast(&ray, reach));
                hit.map(|(id, _)| id)
            }));
        })
    };
    vec![way(BvhBuildStrategy::Binned), way(BvhBuildStrategy::Ploc)]
}
