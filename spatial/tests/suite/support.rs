//! Random shapes and a count of allocations, for all the tests.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rand::RngExt;
use rand_pcg::Pcg32;
use spaces_spatial::glam::camera::rh::proj::directx;
use spaces_spatial::glam::{Affine3A, Mat4, Quat, Vec3, Vec4};
use spaces_spatial::{Aabb, Frustum};

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes on to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that this thread allocates during `work`.
pub fn bytes_allocated(work: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

/// A point within `reach` of the origin on each axis. Half are on a grid, so that shapes often touch.
pub fn point(rng: &mut Pcg32, reach: f32) -> Vec3 {
    let point = (Vec3::from(rng.random::<[f32; 3]>()) * 2.0 - 1.0) * reach;
    if rng.random() { point } else { (point * 4.0 / reach).round() * reach / 4.0 }
}

pub fn rotation(rng: &mut Pcg32) -> Quat {
    Quat::from_vec4(Vec4::from(rng.random::<[f32; 4]>()) - 0.5).normalize()
}

/// Mostly small boxes near the origin, and a few that are huge or far away.
pub fn aabb(rng: &mut Pcg32) -> Aabb {
    let (reach, size) = match rng.random_range(0..40) {
        0 => (1e6, 1.0),
        1 => (64.0, 128.0),
        2..10 => (4.0, 0.25),
        _ => (64.0, 4.0),
    };
    Aabb::from_center(point(rng, reach), point(rng, size).abs())
}

/// Ordinary and reversed depth, finite and infinite, perspective and orthographic.
pub fn projections() -> [Mat4; 6] {
    [
        directx::perspective(1.0, 1.5, 0.5, 80.0),
        directx::perspective(1.0, 1.5, 80.0, 0.5),
        directx::perspective_infinite(1.0, 1.5, 0.5),
        directx::perspective_infinite_reverse(1.0, 1.5, 0.5),
        directx::orthographic(-30.0, 20.0, -10.0, 40.0, 0.5, 80.0),
        directx::orthographic(-30.0, 20.0, -10.0, 40.0, 80.0, 0.5),
    ]
}

pub fn frustum(rng: &mut Pcg32) -> Frustum {
    let camera = Affine3A::from_rotation_translation(rotation(rng), point(rng, 64.0));
    Frustum::from_camera(&projections()[rng.random_range(0..6)], &camera)
}

/// A box that may be flat, a sphere or a capsule, a few units across at most.
#[cfg(feature = "ecs")]
pub fn shape(rng: &mut Pcg32) -> spaces_spatial::Shape {
    let size = point(rng, 1.0).abs();
    match rng.random_range(0..3) {
        0 => spaces_spatial::Shape::Box(Aabb::from_center(point(rng, 0.5), size)),
        1 => spaces_spatial::Shape::Sphere(size.x),
        _ => spaces_spatial::Shape::Capsule { radius: size.x / 2.0, length: size.y * 2.0 },
    }
}

/// A place within `reach` of the origin on each axis. Half are turned, and a few are stretched or mirrored.
#[cfg(feature = "ecs")]
pub fn place(rng: &mut Pcg32, reach: f32) -> spaces_spatial::Transform {
    spaces_spatial::Transform {
        translation: point(rng, reach),
        rotation: if rng.random() { rotation(rng) } else { Quat::IDENTITY },
        scale: if rng.random_ratio(1, 5) { point(rng, 2.0) } else { Vec3::ONE },
    }
}
