//! Planes, each the boundary of a half-space.

use glam::{Affine3A, Vec3, Vec4};
use serde::{Deserialize, Serialize};

use super::aabb::Aabb;

/// A half-space: the points where `normal.dot(point) + offset` is not negative are inside.
///
/// ```
/// use spaces_spatial::{Plane, glam::Vec3};
///
/// let floor = Plane::new(Vec3::ZERO, Vec3::Y).unwrap();
/// assert!(floor.distance(Vec3::new(3.0, 2.0, 0.0)) > 0.0);
/// assert!(floor.distance(Vec3::NEG_Y) < 0.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plane {
    /// Points to the inside. The constructors make it a unit vector.
    pub normal: Vec3,
    /// The signed distance of the origin.
    pub offset: f32,
}

impl Plane {
    /// The plane through `point` whose inside is towards `normal`. `None` if the normal is zero or
    /// either is not finite.
    #[inline]
    pub fn new(point: Vec3, normal: Vec3) -> Option<Self> {
        let normal = normal.try_normalize()?;
        let offset = -normal.dot(point);
        offset.is_finite().then_some(Self { normal, offset })
    }

    /// The plane `ax + by + cz + d = 0`, or `None` if the coefficients describe no plane.
    pub(crate) fn from_coefficients(abcd: Vec4) -> Option<Self> {
        let length = match abcd.truncate().length_squared() {
            square if square.is_normal() => square.sqrt(),
            // The square of a very large or very small normal needs the range of `f64`.
            _ => abcd.truncate().as_dvec3().length() as f32,
        };
        let unit = abcd / length;
        unit.is_finite().then(|| Self { normal: unit.truncate(), offset: unit.w })
    }

    /// How far inside the point is; negative outside.
    #[inline]
    pub fn distance(&self, point: Vec3) -> f32 {
        // The SIMD loops add in this same order, so that they round alike.
        self.normal.x * point.x + self.normal.y * point.y + self.normal.z * point.z + self.offset
    }

    /// The other side of the same plane.
    #[inline]
    #[must_use]
    pub fn flipped(&self) -> Self {
        Self { normal: -self.normal, offset: -self.offset }
    }

    /// Whether all of the box is outside.
    #[inline]
    pub(crate) fn excludes(&self, bounds: &Aabb) -> bool {
        self.depth(bounds) < 0.0
    }

    /// The signed distance of the box's corner that is furthest inside. It is negative if all of the box is outside.
    #[inline]
    pub(crate) fn depth(&self, bounds: &Aabb) -> f32 {
        self.distance(Vec3::select(self.normal.cmpge(Vec3::ZERO), bounds.max, bounds.min))
    }

    /// The six planes whose inside is the box.
    pub(crate) fn faces_of(bounds: &Aabb) -> [Self; 6] {
        std::array::from_fn(|face| match (Vec3::AXES[face / 2], face % 2) {
            (axis, 0) => Self { normal: axis, offset: -bounds.min[face / 2] },
            (axis, _) => Self { normal: -axis, offset: bounds.max[face / 2] },
        })
    }

    /// Whether all of the box is inside.
    #[inline]
    pub fn contains(&self, bounds: &Aabb) -> bool {
        self.distance(Vec3::select(self.normal.cmpge(Vec3::ZERO), bounds.min, bounds.max)) >= 0.0
    }

    /// This plane in the coordinates that `local_to_world` maps from. `None` if the transform
    /// flattens everything into a plane parallel to this one.
    pub(crate) fn to_local(self, local_to_world: &Affine3A) -> Option<Self> {
        let normal = local_to_world.matrix3.transpose() * self.normal;
        Self::from_coefficients(normal.extend(self.distance(local_to_world.translation.into())))
    }
}
