//! The camera's path. It follows from the simulated time, so a run that was saved and loaded ends
//! on the same picture as one that was not.

use spaces_render::{
    Camera, Lens,
    glam::{DVec2, Vec3, vec3},
};

use crate::tile::Tile;

/// The vertical field of view, in radians.
pub const FOV: f32 = 0.8;

/// How far the camera sees, as a multiple of the distance between islands.
const REACH: f32 = 17.0;

pub fn reach(tile: &Tile) -> f32 {
    REACH * tile.spacing()
}

/// Circles the middle of the world, looking across it.
pub fn camera(tile: &Tile, seconds: f64, aspect: f32) -> Camera {
    let spacing = tile.spacing();
    // In a small world the camera circles outside the edge, and so sees all of it.
    let radius = (tile.world_side() * 0.5 + spacing * 0.9).min(spacing * 7.0);
    let height = (radius * 0.42).min(spacing * 1.3);
    let angle = 0.42 + seconds * 0.2 * f64::from(spacing / (radius + 2.0 * spacing));
    let out = DVec2::from_angle(angle).as_vec2();
    let out = vec3(out.y, 0.0, out.x);
    let eye = out * radius + Vec3::Y * height;
    // Beyond this far plane, the haze leaves less than 3% of any object visible.
    let lens = Lens::Perspective { fov_y: FOV, near: 0.5, far: Some(0.92 * reach(tile)) };
    Camera::new(lens, aspect).looking_from(eye, out * (radius - height * 2.9))
}

/// A camera that looks from behind and above at what `frozen` sees. `t` goes from 0, at the frozen
/// camera's position, to 1, fully pulled back.
pub fn pulled_back(frozen: &Camera, tile: &Tile, t: f32, aspect: f32) -> Camera {
    let (t, ahead) = (t * t * (3.0 - 2.0 * t), frozen.forward().with_y(0.0).normalize());
    let reach = reach(tile).min(tile.world_side() * 2.0);
    let eye = frozen.eye() + (Vec3::Y * 0.7 - ahead * 0.3 + ahead.cross(Vec3::Y) * 0.2) * reach * t;
    let target = (frozen.eye() + frozen.forward() * reach * 0.4)
        .lerp(frozen.eye().with_y(0.0) + ahead * reach * 0.4, t);
    Camera::new(Lens::Perspective { fov_y: FOV, near: 0.5, far: None }, aspect)
        .looking_from(eye, target)
}
