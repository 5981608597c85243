//! The fly camera, and where it starts.

use egui::Key;
use spaces_ecs::prelude::*;
use spaces_render::glam::{Vec2, Vec3};
use spaces_render::{Camera, Lens, Locator};
use spaces_spatial::{Aabb, Bounds, Room, SpatialIndex, Transform};

use crate::picking::world_transform;

/// Radians for each point that the pointer is dragged, and for each second that an arrow is held.
const DRAG_TURN: f32 = 0.005;
const KEY_TURN: f32 = 1.5;

#[derive(Clone, Copy)]
pub struct Flyer {
    eye: Vec3,
    /// To the right of -Z, and above the horizon.
    angles: Vec2,
    /// In units a second.
    pub speed: f32,
}

impl Flyer {
    pub fn new(eye: Vec3, forward: Vec3, speed: f32) -> Self {
        let forward = forward.normalize_or(Vec3::NEG_Z);
        Self { eye, angles: Vec2::new(forward.x.atan2(-forward.z), forward.y.asin()), speed }
    }

    /// At the space's first camera, locator or room; failing those, looking at all of it.
    pub fn start_in(space: &Space) -> Self {
        let all = extent(space);
        let speed = (all.half_size().length() / 5.0).clamp(2.0, 50.0);
        let placed = |entity: Option<Entity>| world_transform(space, entity?);
        let first_room = space.view_filtered::<Entity, (With<Room>, With<Bounds>)>().iter().min();
        if let Some(camera) = placed(space.view_filtered::<Entity, With<Lens>>().iter().min()) {
            return Self::new(camera.translation.into(), (-camera.z_axis).into(), speed);
        }
        if !space.view::<&Room>().is_empty() {
            let locator = placed(space.view_filtered::<Entity, With<Locator>>().iter().min());
            let middle = || {
                Some(
                    placed(first_room)?
                        .transform_point3(space.get::<Bounds>(first_room?).ok()?.0.center()),
                )
            };
            if let Some(eye) = locator.map(|locator| locator.translation.into()).or_else(middle) {
                return Self::new(eye, (all.center() - eye).with_y(0.0), speed);
            }
        }
        let back = Vec3::new(0.5, 0.6, 1.0).normalize();
        Self::new(all.center() + back * all.half_size().length().max(1.0) * 2.2, -back, speed)
    }

    fn forward(&self) -> Vec3 {
        let ((right, ahead), (up, level)) = (self.angles.x.sin_cos(), self.angles.y.sin_cos());
        Vec3::new(right * level, up, -ahead * level)
    }

    pub fn camera(&self, aspect: f32) -> Camera {
        // Aimed from the origin, where a short direction is not lost to rounding.
        let mut camera =
            Camera::new(Lens::default(), aspect).looking_from(Vec3::ZERO, self.forward());
        camera.placement.translation = self.eye.into();
        camera
    }

    pub fn drag(&mut self, by: egui::Vec2) {
        self.turn(Vec2::new(by.x, -by.y) * DRAG_TURN);
    }

    fn turn(&mut self, by: Vec2) {
        self.angles += by;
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

/// A box around everything that has bounds or, if nothing has, a place.
pub fn extent(space: &Space) -> Aabb {
    let places = || {
        let placed = space.view_filtered::<Entity, With<Transform>>().into_iter();
        Aabb::from_points(
            placed.filter_map(|entity| Some(world_transform(space, entity)?.translation.into())),
        )
    };
    let indexed = space.resource::<SpatialIndex>().map(SpatialIndex::bounds).filter(Aabb::is_valid);
    indexed.or_else(|| Some(places()).filter(Aabb::is_valid)).unwrap_or(Bounds::default().0)
}
