//! Axis-aligned boxes, the bounds of everything in a scene.

use glam::{Affine3A, BVec3, Vec3, Vec3A};
use serde::{Deserialize, Serialize};

/// An axis-aligned box. It includes its faces, and may be flat or a point.
///
/// ```
/// use spaces_spatial::{Aabb, glam::Vec3};
///
/// let crate_ = Aabb::from_center(Vec3::ZERO, Vec3::splat(0.5));
/// assert!(crate_.intersects(&Aabb::new(Vec3::splat(0.5), Vec3::ONE)));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[repr(C)]
pub struct Aabb {
    /// The corner with the lowest coordinates.
    pub min: Vec3,
    /// The corner with the highest coordinates.
    pub max: Vec3,
}

impl Aabb {
    /// The box that holds nothing: the starting point for [`union`](Self::union).
    pub const EMPTY: Self = Self::new(Vec3::INFINITY, Vec3::NEG_INFINITY);

    /// The largest valid box.
    pub(crate) const EVERYWHERE: Self = Self::new(Vec3::MIN, Vec3::MAX);

    /// The box from its lowest corner to its highest.
    #[inline]
    pub const fn new(min: Vec3, max: Vec3) -> Self {
        Self { min, max }
    }

    /// The box that reaches `half_size` to each side of `center`.
    #[inline]
    pub fn from_center(center: Vec3, half_size: Vec3) -> Self {
        Self::new(center - half_size, center + half_size)
    }

    /// The smallest box around some points, or [`EMPTY`](Self::EMPTY) if there are none.
    pub fn from_points(points: impl IntoIterator<Item = Vec3>) -> Self {
        points.into_iter().fold(Self::EMPTY, |all, point| all.union(&Self::new(point, point)))
    }

    /// The middle of the box.
    #[inline]
    pub fn center(&self) -> Vec3 {
        // Halving first keeps the largest finite boxes from overflowing.
        self.min * 0.5 + self.max * 0.5
    }

    /// Half of the box's extent along each axis.
    #[inline]
    pub fn half_size(&self) -> Vec3 {
        self.max * 0.5 - self.min * 0.5
    }

    /// The largest absolute value among its coordinates, which sets the scale of rounding errors.
    pub(crate) fn reach(&self) -> f32 {
        self.min.abs().max(self.max.abs()).max_element()
    }

    /// Whether a scene accepts this box: it is finite, and `min` is not above `max` on any axis.
    #[inline]
    pub fn is_valid(&self) -> bool {
        self.is_valid_within(&Self::EVERYWHERE)
    }

    /// Whether this box is valid and lies in `outer`, which must be valid or empty. The two tests are combined so that
    /// moving an object a short way, within the box of its scene or tree node, needs only this one check.
    #[inline]
    pub(crate) fn is_valid_within(&self, outer: &Self) -> bool {
        // This avoids SIMD: the caller has just written the box as separate floats, and a wide load of them would stall
        // because store forwarding fails.
        let ordered = |a: Vec3, b: Vec3| a.x <= b.x && a.y <= b.y && a.z <= b.z;
        ordered(outer.min, self.min) && ordered(self.min, self.max) && ordered(self.max, outer.max)
    }

    /// The smallest box around both.
    #[inline]
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// Whether the boxes overlap or touch.
    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        (self.min.cmple(other.max) & other.min.cmple(self.max)).all()
    }

    /// Whether all of `other` lies in this box.
    #[inline]
    pub fn contains(&self, other: &Self) -> bool {
        (self.min.cmple(other.min) & other.max.cmple(self.max)).all()
    }

    /// Whether the point lies in this box.
    #[inline]
    pub fn contains_point(&self, point: Vec3) -> bool {
        self.contains(&Self::new(point, point))
    }

    /// The square of the distance from the point to the box; zero inside it.
    #[inline]
    pub fn distance_squared(&self, point: Vec3) -> f32 {
        (self.min - point).max(point - self.max).max(Vec3::ZERO).length_squared()
    }

    /// The eight corners. Bits 0, 1 and 2 of the index choose `max` for x, y and z.
    pub fn corners(&self) -> [Vec3; 8] {
        let high = |i: usize| BVec3::new(i & 1 != 0, i & 2 != 0, i & 4 != 0);
        std::array::from_fn(|i| Vec3::select(high(i), self.max, self.min))
    }

    /// The smallest box around this one after a transform, which may mirror or shear it.
    #[inline]
    #[must_use]
    pub fn transformed(&self, transform: &Affine3A) -> Self {
        let center = transform.transform_point3a(self.center().into());
        let half = transform.matrix3.abs() * Vec3A::from(self.half_size());
        Self::new((center - half).into(), (center + half).into())
    }
}
