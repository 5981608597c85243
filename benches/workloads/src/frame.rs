//! The scene of [`Job::Frame`](crate::Job::Frame): square tiles of moving objects, seen from above
//! the middle one. With 1,000 tiles about a tenth of the objects are in view.

use glam::camera::rh::proj::directx;
use glam::{Affine3A, Mat3, Mat4, Quat, Vec3, Vec3A, Vec4};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use crate::boxes::{Corners, depth, planes};
use crate::entities::{hash, mix};

/// Where the camera stands.
pub const EYE: Vec3 = Vec3::new(0.0, 150.0, 0.0);
/// What it looks at.
pub const TARGET: Vec3 = Vec3::new(100.0, 0.0, -400.0);
/// The camera's vertical field of view in radians, its aspect ratio, and the distances to its near and far planes.
pub const LENS: [f32; 4] = [1.0, 16.0 / 9.0, 1.0, 1050.0];
/// How many meshes there are, and how many materials.
pub const KINDS: u32 = 4;

/// How far objects stray from the middle of their tile.
const REACH: Vec3 = Vec3::new(50.0, 10.0, 50.0);

/// An object, as it starts.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Object {
    pub translation: Vec3,
    pub rotation: Quat,
    pub scale: Vec3,
    pub velocity: Vec3,
    /// The box around it in its own coordinates, which differs for each object.
    pub bounds: Corners,
    /// Its material times [`KINDS`], plus its mesh.
    pub key: u32,
    /// Opaque, and different for each object.
    pub color: [u8; 4],
}

/// The position and the objects of each tile. No object comes near a plane of the view frustum in the first frames, so
/// rounding cannot change what is visible.
pub fn tiles(count: usize, objects: usize) -> impl Iterator<Item = (Vec3, Vec<Object>)> {
    let (mut rng, view, side) = (Pcg32::seed_from_u64(3), view(), count.isqrt() + 1);
    (0..count).map(move |tile| {
        let [x, z] = [tile % side, tile / side].map(|at| at as f32 - side as f32 / 2.0);
        let offset = Vec3::new(x, 0.0, z) * REACH * 2.0;
        let mut object = |id: usize| loop {
            let mut signed = || Vec3::from(rng.random::<[f32; 3]>()) * 2.0 - 1.0;
            let (translation, rotation) = (signed() * REACH, Quat::from_scaled_axis(signed()));
            let (scale, velocity) = (signed() * 0.5 + 1.0, signed() * 5.0);
            let bounds = [signed() * 0.1 - 0.6, signed() * 0.1 + 0.6];
            let world =
                Affine3A::from_scale_rotation_translation(scale, rotation, translation + offset);
            if depth(&view, enclose(&world, bounds)).abs() > 0.5 {
                let (key, [r, g, b, _]) =
                    (rng.random_range(0..KINDS * KINDS), (id as u32).to_le_bytes());
                break Object {
                    translation,
                    rotation,
                    scale,
                    velocity,
                    bounds,
                    key,
                    color: [r, g, b, 255],
                };
            }
        };
        (offset, (tile * objects..).take(objects).map(&mut object).collect())
    })
}

/// The planes of the view.
pub fn view() -> [Vec4; 6] {
    let ([angle, aspect, near, far], back) = (LENS, (EYE - TARGET).normalize());
    let right = Vec3::Y.cross(back).normalize();
    let camera = Mat4::from_mat3_translation(Mat3::from_cols(right, back.cross(right), back), EYE);
    planes(directx::perspective(angle, aspect, near, far) * camera.inverse())
}

/// One step of one object, which turns back at the edge of its tile.
#[inline(always)]
pub fn fly(translation: &mut Vec3, velocity: &mut Vec3, seconds: f32) {
    *translation += *velocity * seconds;
    if translation.abs().cmpgt(REACH).any() {
        *velocity = Vec3::select(translation.abs().cmpgt(REACH), -*velocity, *velocity);
    }
}

/// The axis-aligned box around a transformed box.
#[inline(always)]
pub fn enclose(world: &Affine3A, [min, max]: Corners) -> Corners {
    let (min, max) = (Vec3A::from(min), Vec3A::from(max));
    let center = world.transform_point3a((min + max) * 0.5);
    let half = world.matrix3.abs() * ((max - min) * 0.5);
    [(center - half).into(), (center + half).into()]
}

/// A hash of one drawn instance, for checking that all libraries draw the same.
pub fn hash_instance(key: u32, translation: Vec3, color: [u8; 4]) -> u64 {
    mix(mix(key.into(), u32::from_le_bytes(color).into()), hash(&translation.to_array()))
}
