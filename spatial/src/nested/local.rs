//! Converts a query to the coordinates of a *part*: a scene that is nested, with a transform of its own, inside the
//! outermost scene (the *root*).
//!
//! Usually the query is transformed into the part's coordinates. A [flat](invert_unless_flat) part has no usable
//! inverse transform, so each of its boxes is transformed to the root's coordinates instead, and tested as if it
//! were not nested.

use glam::{Affine3A, Mat3, Vec3};

use super::tree::placed_extent;
use crate::geometry::placement::invert_unless_flat;
use crate::geometry::{Aabb, Ray};

/// A query box in the root's coordinates, prepared for searching one part.
pub(crate) struct LocalRegion<'a> {
    region: &'a Aabb,
    to_root: &'a Affine3A,
    /// A conservative box in the part's coordinates: everything that touches the region also touches this box.
    pub(crate) bounds: Aabb,
    is_flat: bool,
}

impl<'a> LocalRegion<'a> {
    pub(crate) fn new(region: &'a Aabb, to_root: &'a Affine3A) -> Self {
        let from_root = invert_unless_flat(to_root);
        let bounds = match &from_root {
            Some(from_root) if region.is_valid() => placed_extent(region, from_root),
            _ => Aabb::EVERYWHERE,
        };
        Self { region, to_root, bounds, is_flat: from_root.is_none() }
    }

    /// Whether a box that touches `self.bounds` touches the region itself, and passes `test` in the root's
    /// coordinates.
    pub(crate) fn touches(&self, bounds: &Aabb, test: impl Fn(&Aabb) -> bool) -> bool {
        test(&placed_extent(bounds, self.to_root)) && (self.is_flat || !self.edges_separate(bounds))
    }

    /// The edge-against-edge half of the separating axis test, between the region and a transformed box. The face axes
    /// have already been tested, so this makes the test exact, so that the result does not depend on how conservative
    /// `self.bounds` and the boxes around the parts are.
    fn edges_separate(&self, bounds: &Aabb) -> bool {
        let offset = self.to_root.transform_point3(bounds.center()) - self.region.center();
        let edges = Mat3::from(self.to_root.matrix3);
        (0..9).map(|pair| Vec3::AXES[pair / 3].cross(edges.col(pair % 3))).any(|axis| {
            let reach = axis.abs().dot(self.region.half_size())
                + (edges.transpose() * axis).abs().dot(bounds.half_size());
            offset.dot(axis).abs() > reach
        })
    }
}

/// A ray in the root's coordinates, prepared for searching one part.
pub(crate) enum LocalRay<'a> {
    /// In the part's coordinates.
    Inside(Ray),
    Flat(FlatRay<'a>),
}

pub(crate) struct FlatRay<'a> {
    ray: &'a Ray,
    to_root: &'a Affine3A,
}

impl<'a> LocalRay<'a> {
    pub(crate) fn new(ray: &'a Ray, to_root: &'a Affine3A) -> Self {
        match invert_unless_flat(to_root) {
            Some(from_root) => Self::Inside(ray.transformed(&from_root)),
            None => Self::Flat(FlatRay { ray, to_root }),
        }
    }
}

impl FlatRay<'_> {
    /// The distance at which the ray enters a box that is given in the part's coordinates.
    pub(crate) fn hit(&self, bounds: &Aabb) -> Option<f32> {
        self.ray.hit(&placed_extent(bounds, self.to_root))
    }
}
