//! The fly camera.

use egui::Key;
use spaces_render::glam::{Affine3A, Vec2, Vec3};
use spaces_render::{Camera, Lens};

/// How far the camera turns, in radians, for each UI point that the pointer is dragged.
const DRAG_TURN: f32 = 0.005;
/// How far the camera turns, in radians, for each second that an arrow key is held.
const KEY_TURN: f32 = 1.5;

#[derive(Clone, Copy)]
pub struct Flyer {
    eye: Vec3,
    /// Yaw (to the right of -Z) and pitch (above the horizon), in radians.
    angles: Vec2,
    /// The rotation about the line of sight, in radians, taken from a camera in the opened file.
    /// Turning resets it to zero.
    roll: f32,
    /// The flying speed, in units per second.
    pub speed: f32,
    lens: Lens,
}

impl Flyer {
    /// A camera whose speed suits a world of about this radius.
    pub fn new(lens: Lens, radius: f32) -> Self {
        Self {
            eye: Vec3::ZERO,
            angles: Vec2::ZERO,
            roll: 0.0,
            speed: (radius / 5.0).max(radius.min(2.0)),
            lens,
        }
    }

    pub fn moved(self, eye: Vec3, forward: Vec3) -> Self {
        let forward = forward.normalize_or(Vec3::NEG_Z);
        Self {
            eye,
            angles: Vec2::new(forward.x.atan2(-forward.z), forward.y.asin()),
            roll: 0.0,
            ..self
        }
    }

    /// This flyer with the position and orientation of the transform `world`.
    pub fn placed(self, world: &Affine3A) -> Self {
        let flyer = self.moved(world.translation.into(), (-world.z_axis).into());
        let level = flyer.camera(1.0).placement;
        let roll = (-world.y_axis.dot(level.x_axis)).atan2(world.y_axis.dot(level.y_axis));
        Self { roll: if roll.is_finite() { roll } else { 0.0 }, ..flyer }
    }

    /// This flyer with the default field of view, 60°, which the option `--eye` uses.
    pub fn widened(self) -> Self {
        let near = if let Lens::Perspective { near, .. } = self.lens { near.min(0.1) } else { 0.1 };
        Self {
            lens: Lens::Perspective { fov_y: std::f32::consts::FRAC_PI_3, near, far: None },
            ..self
        }
    }

    fn forward(&self) -> Vec3 {
        let ((right, ahead), (up, level)) = (self.angles.x.sin_cos(), self.angles.y.sin_cos());
        Vec3::new(right * level, up, -ahead * level)
    }

    pub fn camera(&self, aspect: f32) -> Camera {
        // Aim from the origin and move the camera afterwards. Far from the origin, adding a unit
        // direction to the eye would lose it to rounding.
        let mut camera = Camera::new(self.lens, aspect).looking_from(Vec3::ZERO, self.forward());
        camera.placement *= Affine3A::from_rotation_z(self.roll);
        camera.placement.translation = self.eye.into();
        camera
    }

    pub fn drag(&mut self, by: egui::Vec2) {
        self.turn(Vec2::new(by.x, -by.y) * DRAG_TURN);
    }

    fn turn(&mut self, by: Vec2) {
        if by == Vec2::ZERO {
            return;
        }
        (self.angles, self.roll) = (self.angles + by, 0.0);
        self.angles.y = self.angles.y.clamp(-1.55, 1.55);
    }

    pub fn steer(&mut self, input: &egui::InputState, seconds: f32) {
        let axis =
            |more, less| f32::from(i8::from(input.key_down(more)) - i8::from(input.key_down(less)));
        self.turn(
            Vec2::new(axis(Key::ArrowRight, Key::ArrowLeft), axis(Key::ArrowUp, Key::ArrowDown))
                * KEY_TURN
                * seconds,
        );
        let (forward, hurry) = (self.forward(), if input.modifiers.shift { 4.0 } else { 1.0 });
        let right = forward.cross(Vec3::Y).normalize_or_zero();
        let heading = forward * axis(Key::W, Key::S)
            + right * axis(Key::D, Key::A)
            + Vec3::Y * axis(Key::E, Key::Q);
        self.eye += heading * self.speed * hurry * seconds;
    }
}
