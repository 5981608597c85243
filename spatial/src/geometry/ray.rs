//! Rays, and the slab test against a box.

use glam::{Affine3A, Vec3};

use super::aabb::Aabb;

/// The points `origin + direction * t` for `t` from zero to `reach`.
///
/// Distances along a ray are values of `t`. They are lengths if `direction` is a unit vector, and
/// stay the same when the ray is [`transformed`](Self::transformed).
///
/// ```
/// # use spaces_spatial::{Aabb, Ray, glam::Vec3};
/// let wall = Aabb::from_center(Vec3::X * 5.0, Vec3::ONE);
/// assert_eq!(Ray::new(Vec3::ZERO, Vec3::X).hit(&wall), Some(4.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ray {
    /// Where it starts.
    pub origin: Vec3,
    /// The way it points. The ray advances by this vector for each unit of `t`.
    pub direction: Vec3,
    /// The distance at which it ends, which may be infinite.
    pub reach: f32,
}

impl Ray {
    /// A ray without end.
    pub const fn new(origin: Vec3, direction: Vec3) -> Self {
        Self { origin, direction, reach: f32::INFINITY }
    }

    /// The ray that starts at `from`, and ends at `to` at distance 1.
    ///
    /// ```
    /// use spaces_spatial::{Aabb, Ray, glam::Vec3};
    ///
    /// // A line of sight: the wall is halfway to the far target, and beyond the near target.
    /// let wall = Aabb::from_center(Vec3::X * 5.0, Vec3::ONE);
    /// assert_eq!(Ray::between(Vec3::ZERO, Vec3::X * 8.0).hit(&wall), Some(0.5));
    /// assert_eq!(Ray::between(Vec3::ZERO, Vec3::X * 2.0).hit(&wall), None);
    /// ```
    pub fn between(from: Vec3, to: Vec3) -> Self {
        Self { origin: from, direction: to - from, reach: 1.0 }
    }

    /// The point at a distance along the ray.
    pub fn at(&self, distance: f32) -> Vec3 {
        self.origin + self.direction * distance
    }

    /// The same ray in other coordinates.
    #[must_use]
    pub fn transformed(&self, transform: &Affine3A) -> Self {
        Self {
            origin: transform.transform_point3(self.origin),
            direction: transform.transform_vector3(self.direction),
            reach: self.reach,
        }
    }

    /// The distance at which the ray enters the box, or zero if it starts inside. A ray whose
    /// origin or direction is not finite hits nothing.
    #[inline]
    pub fn hit(&self, bounds: &Aabb) -> Option<f32> {
        let (mut enter, mut leave) = (0.0f32, f32::INFINITY);
        for axis in 0..3 {
            let step = self.direction[axis];
            let low = bounds.min[axis] - self.origin[axis];
            let high = bounds.max[axis] - self.origin[axis];
            if step != 0.0 {
                let (first, last) = if step > 0.0 { (low, high) } else { (high, low) };
                enter = enter.max(first / step);
                leave = leave.min(last / step);
            } else if low > 0.0 || high < 0.0 {
                return None;
            }
        }
        let hit = enter <= leave && enter <= self.reach;
        (hit && self.origin.is_finite() && self.direction.is_finite()).then_some(enter)
    }
}
