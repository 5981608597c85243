//! Convex solids, each stored as a box that is clipped by planes.
//!
//! The box keeps a solid finite whatever its planes are. It also limits the effect of the tests' rounding tolerance:
//! moving the planes of a thin wedge slightly outwards would move its sharp corner a long way.

use glam::{Affine3A, Vec3, Vec3A};
use serde::{Deserialize, Serialize};

use super::aabb::Aabb;
use super::clip::{Clipper, around};
use super::plane::Plane;
use super::segment::{Outline, Segment};

/// A convex solid, the shape of a room. It may be flat, or empty.
///
/// ```
/// use spaces_spatial::{Aabb, Convex, Plane, glam::Vec3};
///
/// let roof = Plane::new(Vec3::new(0.0, 4.0, 0.0), Vec3::new(-1.0, -1.0, 0.0));
/// let attic = Convex::new(Aabb::new(Vec3::ZERO, Vec3::splat(4.0)), roof);
/// assert!(attic.contains_point(Vec3::ONE));
/// assert!(!attic.contains_point(Vec3::splat(3.0)));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Convex {
    bounds: Option<Aabb>,
    planes: Vec<Plane>,
}

impl Convex {
    /// The solid that holds nothing.
    pub const EMPTY: Self = Self { bounds: None, planes: Vec::new() };

    /// The part of a box that is inside all of the planes. Empty if the box is not
    /// [valid](Aabb::is_valid).
    pub fn new(bounds: Aabb, planes: impl IntoIterator<Item = Plane>) -> Self {
        if !bounds.is_valid() {
            return Self::EMPTY;
        }
        let cuts = |plane: &Plane| plane.flipped().depth(&bounds) > 0.0;
        Self { bounds: Some(bounds), planes: planes.into_iter().filter(cuts).collect() }
    }

    /// A box around it, or [`Aabb::EMPTY`].
    #[inline]
    pub fn bounds(&self) -> Aabb {
        self.bounds.unwrap_or(Aabb::EMPTY)
    }

    /// Whether the point is inside or on the surface, within a small tolerance for rounding.
    pub fn contains_point(&self, point: Vec3) -> bool {
        self.intersects(&Aabb::new(point, point))
    }

    /// Whether the box may touch the solid, within a small tolerance for rounding. The test is conservative: it can
    /// return true for a box just outside a slanted edge.
    pub fn intersects(&self, bounds: &Aabb) -> bool {
        let slack = self.slack();
        self.padded_bounds().intersects(bounds)
            && self.planes.iter().all(|plane| plane.depth(bounds) >= -slack)
    }

    /// The values of `t` at which the line `origin + direction * t` enters and leaves the solid, within a small
    /// tolerance for rounding. They may be negative.
    pub fn span(&self, origin: Vec3, direction: Vec3) -> Option<(f32, f32)> {
        self.bounds?;
        let (mut enter, mut leave) = (f32::NEG_INFINITY, f32::INFINITY);
        for plane in self.faces() {
            let (depth, rate) =
                (plane.distance(origin) + self.slack(), plane.normal.dot(direction));
            if rate > 0.0 {
                enter = enter.max(-depth / rate);
            } else if rate < 0.0 {
                leave = leave.min(-depth / rate);
            } else if depth < 0.0 {
                return None;
            }
        }
        (enter <= leave).then_some((enter, leave))
    }

    /// The same solid in other coordinates. Empty if the transform cannot be inverted.
    #[must_use]
    pub fn transformed(&self, transform: &Affine3A) -> Self {
        let inverse = transform.inverse();
        let is_upright = [transform.x_axis, transform.y_axis, transform.z_axis]
            .iter()
            .all(|axis| axis.cmpne(glam::Vec3A::ZERO).bitmask().is_power_of_two());
        match self.bounds {
            // An axis-aligned box stays a plain box. Keeping its faces as planes would only shave the new box by a
            // rounding error, and make every test against it slower.
            Some(bounds) if inverse.is_finite() && self.is_box() && is_upright => {
                bounds.transformed(transform).into()
            }
            Some(bounds) if inverse.is_finite() => {
                let planes = self.faces().filter_map(|plane| plane.to_local(&inverse));
                Self::new(bounds.transformed(transform), planes)
            }
            _ => Self::EMPTY,
        }
    }

    /// Whether the solid is just its box, with no plane cutting it.
    #[inline]
    pub(crate) fn is_box(&self) -> bool {
        self.planes.is_empty()
    }

    /// The tolerance of the tests: how far rounding may have moved the solid's surface.
    pub(crate) fn slack(&self) -> f32 {
        self.bounds.map_or(0.0, |bounds| bounds.reach() * 1e-5)
    }

    pub(crate) fn padded_bounds(&self) -> Aabb {
        let (bounds, slack) = (self.bounds(), self.slack());
        Aabb::new(bounds.min - slack, bounds.max + slack)
    }

    /// Whether a box is inside the solid, so that a room of this shape hides it from outside. The box may rest against
    /// the surface. A box that lies flat in the surface, or has the same bounds as the solid, is not hidden, since it
    /// probably belongs to the room's own walls.
    pub(crate) fn hides(&self, bounds: &Aabb) -> bool {
        let clear = |plane: Plane| plane.distance(bounds.center()) > self.slack();
        self.holds(bounds) && self.faces().all(clear) && !self.is_spanned_by(bounds)
    }

    /// Whether a box is inside the solid, or has the same bounds as the solid and so probably belongs to the room's own
    /// walls.
    #[cfg(feature = "ecs")]
    pub(crate) fn owns(&self, bounds: &Aabb) -> bool {
        self.holds(bounds) || self.is_spanned_by(bounds)
    }

    fn holds(&self, bounds: &Aabb) -> bool {
        self.faces().all(|plane| plane.flipped().depth(bounds) <= self.slack())
    }

    fn is_spanned_by(&self, bounds: &Aabb) -> bool {
        let (own, slack) = (self.bounds(), self.slack());
        own.min.abs_diff_eq(bounds.min, slack) && own.max.abs_diff_eq(bounds.max, slack)
    }

    /// Adds its edges to a debug view.
    pub(crate) fn outline(&self, segments: &mut Vec<Segment>) {
        let Some(bounds) = self.bounds else { return };
        let (center, radius) = (bounds.center(), bounds.half_size().length() * 2.0);
        let mut face = Clipper::default();
        for (index, plane) in self.faces().enumerate() {
            let Some(normal) = plane.normal.try_normalize() else { continue };
            let middle = center - normal * plane.distance(center);
            let (u, v) = normal.any_orthonormal_pair();
            face.reset([u, v, -u, -v].into_iter().map(|to| (Vec3A::from(middle + to * radius), 0)));
            let mut others = self.faces().enumerate().filter(|&(other, _)| other != index);
            if others.all(|(other, cut)| {
                face.clip(|point| cut.distance(point.into()) + self.slack(), 0.0, other)
            }) {
                // Two faces meet at each edge, and the earlier one draws it.
                let edges = around(face.corners()).filter(|&((_, other), _)| other > index);
                segments.extend(edges.map(|((from, _), (to, _))| Segment {
                    from: from.into(),
                    to: to.into(),
                    outline: Outline::Room,
                }));
            }
        }
    }

    fn faces(&self) -> impl Iterator<Item = Plane> {
        Plane::faces_of(&self.bounds()).into_iter().chain(self.planes.iter().copied())
    }
}

impl From<Aabb> for Convex {
    fn from(bounds: Aabb) -> Self {
        Self::new(bounds, [])
    }
}
