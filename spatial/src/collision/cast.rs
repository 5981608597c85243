//! Casts (ray casts, shape sweeps and overlap tests) against a space's colliders, and their results.

use glam::{Affine3A, DVec3, Vec3};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use spaces_ecs::Entity;

use super::collider::Shape;
use super::solid::Solid;
use crate::geometry::Ray;

/// A point or a shape that goes along a straight line, or stays where it is. Give it to the methods of
/// [`Colliders`](crate::Colliders).
///
/// A cast is invalid if its position, shape or motion is NaN or infinite, or if its shape has a negative size or its
/// ray a negative reach. An invalid cast hits nothing. The next update of the colliders
/// [reports](spaces_ecs::Space::report) that there was one.
///
/// ```
/// # use spaces_ecs::Space;
/// use spaces_spatial::{Cast, Ray, Shape, Transform, glam::Vec3};
///
/// const WALLS: u32 = 1 << 4;
/// # let guard = Space::new("keep").spawn(());
/// let sight = Cast::ray(Ray::between(Vec3::Y, Vec3::new(9.0, 1.0, 4.0))).with_mask(WALLS);
/// let body = Shape::Capsule { radius: 0.4, length: 1.0 };
/// let step = Cast::sweep(body, Transform::IDENTITY, Vec3::X * 0.1).ignoring(guard);
/// let blast = Cast::overlap(Shape::Sphere(5.0), Transform::from_translation(Vec3::Z));
/// ```
#[derive(Clone, Debug)]
pub struct Cast {
    /// The moving shape at its starting position, or `None` if the cast is not valid.
    pub(super) solid: Option<Solid>,
    /// A unit vector, or zero.
    pub(super) direction: DVec3,
    /// The length of the cast in world units. It may be infinite only for a ray.
    pub(super) reach: f32,
    pub(super) mask: u32,
    pub(super) ignored: SmallVec<[Entity; 2]>,
}

impl Cast {
    /// A point that goes along a ray. Distances are in world units, whatever the length of the ray's direction.
    #[inline]
    pub fn ray(ray: Ray) -> Self {
        let is_valid = ray.origin.is_finite() && ray.reach >= 0.0;
        Self::new(is_valid.then(|| Solid::point(ray.origin)), ray.direction, ray.reach)
    }

    /// A shape that starts at `start`, such as a [`Transform`](crate::Transform), and moves by `motion` without
    /// rotating. `start` rotates and scales the shape as it would a collider.
    pub fn sweep(shape: Shape, start: impl Into<Affine3A>, motion: Vec3) -> Self {
        Self::new(shape.solid(&start.into()), motion, 1.0)
    }

    /// A shape that stays at a place, and so hits what it overlaps or touches.
    pub fn overlap(shape: Shape, place: impl Into<Affine3A>) -> Self {
        Self::sweep(shape, place, Vec3::ZERO)
    }

    /// This cast, hitting only the colliders that are on one of the layers in `mask`. By default it hits colliders
    /// on every layer. A collider's own `mask` plays no part.
    #[must_use]
    #[inline]
    pub fn with_mask(self, mask: u32) -> Self {
        Self { mask, ..self }
    }

    /// This cast, passing through one more entity, such as the one that it starts in.
    #[must_use]
    pub fn ignoring(mut self, entity: Entity) -> Self {
        self.ignored.push(entity);
        self
    }

    /// A cast that moves `solid` by `motion * times`.
    #[inline]
    fn new(solid: Option<Solid>, motion: Vec3, times: f32) -> Self {
        let length = motion.as_dvec3().length();
        let (direction, reach) = if length > 0.0 {
            (motion.as_dvec3() / length, (length * f64::from(times)) as f32)
        } else {
            (DVec3::ZERO, 0.0)
        };
        let solid = if motion.is_finite() { solid } else { None };
        Self { solid, direction, reach, mask: u32::MAX, ignored: SmallVec::new() }
    }
}

/// Where a [`Cast`] meets a collider. Colliders are solid, so a cast that starts in one hits it at distance zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CastHit {
    /// The entity that has the collider.
    pub entity: Entity,
    /// How far the cast has gone, in world units.
    pub distance: f32,
    /// A point of the collider's surface, in the world, at which the two touch. If the cast starts inside, it is
    /// where they would touch once it was pushed out.
    pub point: Vec3,
    /// The unit vector that points out of the collider there. If the cast starts inside, it is the shortest way out.
    pub normal: Vec3,
    /// How far along the normal a cast that starts inside must go to get out. It is zero if the cast starts
    /// outside.
    pub depth: f32,
}
