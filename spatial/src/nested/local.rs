//! A query as it looks from inside a part.
//!
//! Mostly the query is carried into the part's coordinates. A [flat](invert_unless_flat) part has no usable
//! inverse, so there each box is carried out to the root instead, and tested as if it were not nested.

use glam::{Affine3A, Mat3, Vec3};

use super::tree::placed_extent;
use crate::geometry::placement::invert_unless_flat;
use crate::geometry::{Aabb, Ray};

/// A box of the root's, in a part.
pub(crate) struct LocalRegion<'a> {
    region: &'a Aabb,
    to_root: &'a Affine3A,
    /// In the part's coordinates: a box that all which touches the region must touch.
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

    /// Whether a box that touches `self.bounds` touches the region itself, and passes a test out there.
    pub(crate) fn touches(&self, bounds: &Aabb, test: impl Fn(&Aabb) -> bool) -> bool {
        test(&placed_extent(bounds, self.to_root)) && (self.is_flat || !self.edges_separate(bounds))
    }

    /// Whether a plane along an edge of each separates the region from a placed box. Their faces have
    /// been tested by now, so this makes the test exact, and independent of how loose the parts' boxes are.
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

/// A ray of the root's, in a part.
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
    /// The distance at which the ray enters a box of the part's.
    pub(crate) fn hit(&self, bounds: &Aabb) -> Option<f32> {
        self.ray.hit(&placed_extent(bounds, self.to_root))
    }
}
