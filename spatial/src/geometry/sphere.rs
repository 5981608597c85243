//! Spheres.

use glam::Vec3;
use serde::{Deserialize, Serialize};

use super::aabb::Aabb;

/// A solid ball. One with a negative or NaN radius touches nothing.
///
/// ```
/// use spaces_spatial::{Aabb, Sphere, glam::Vec3};
///
/// let wall = Aabb::from_center(Vec3::X * 5.0, Vec3::ONE);
/// assert!(Sphere::new(Vec3::ZERO, 4.5).intersects(&wall));
/// assert!(!Sphere::new(Vec3::ZERO, 3.5).intersects(&wall));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sphere {
    /// Its middle.
    pub center: Vec3,
    /// The distance from its middle to its surface.
    pub radius: f32,
}

impl Sphere {
    /// The ball of `radius` around `center`.
    #[inline]
    pub const fn new(center: Vec3, radius: f32) -> Self {
        Self { center, radius }
    }

    /// The smallest box around it.
    #[inline]
    pub fn bounds(&self) -> Aabb {
        Aabb::from_center(self.center, Vec3::splat(self.radius))
    }

    /// Whether it overlaps or touches the box.
    #[inline]
    pub fn intersects(&self, bounds: &Aabb) -> bool {
        (self.radius >= 0.0)
            & !self.center.is_nan()
            & (bounds.distance_squared(self.center) <= self.radius * self.radius)
    }
}
