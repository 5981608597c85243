//! Portal and nested scenes: named cases, and generated buildings against ray casting.

mod building;
mod cases;
mod generated;
#[cfg(feature = "ecs")]
mod movers;
mod nesting;
#[cfg(feature = "ecs")]
mod spaces;

use spaces_spatial::glam::{Affine3A, Mat4, Quat, Vec3, camera::rh::proj::directx};
use spaces_spatial::{Aabb, Found, Frustum, Scene};

fn camera_with(projection: Mat4, eye: Vec3, target: Vec3) -> Frustum {
    let rotation = Quat::from_rotation_arc(Vec3::NEG_Z, (target - eye).normalize());
    Frustum::from_camera(&projection, &Affine3A::from_rotation_translation(rotation, eye))
}

fn camera(eye: Vec3, target: Vec3) -> Frustum {
    camera_with(directx::perspective_infinite_reverse(1.5, 1.0, 0.1), eye, target)
}

fn small(center: Vec3) -> Aabb {
    Aabb::from_center(center, Vec3::splat(0.1))
}

/// What a cull keeps, sorted, with any duplicates left in.
fn kept<Id: Ord>(scene: &impl Scene<Id>, frustum: &Frustum) -> Vec<Id> {
    let mut found = Found::new();
    scene.cull(frustum, &mut found);
    found.ids.sort();
    found.ids
}
