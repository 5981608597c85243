//! A box around every pose that some clips can give, at any times and with any weights.
//!
//! A blend can put a vertex where none of its clips does, so sampling the clips is not enough. Instead each joint gets
//! bounds on its translation, rotation and scale that hold for any blend. The box of the geometry attached to a joint
//! is then transformed up the tree within those bounds. A skinned vertex is a weighted average of points that are each
//! fixed to one of its joints, so it stays inside too.

use std::collections::BTreeMap;

use glam::{Affine3A, Quat, Vec3, Vec4};
use spaces_spatial::Aabb;

use super::clip::{Clip, Property};
use super::curve::Curve;
use super::skeleton::Skeleton;
use crate::assets::MissingAsset;
use crate::mesh::Mesh;

/// Quaternions that are further than this from the rest pose can blend to any rotation.
const WIDE_SPREAD: f32 = 0.7;

/// The fraction by which the box is grown, to allow for rounding and for the approximation of arcs by polynomials.
const MARGIN: f32 = 1e-3;

/// Bounds on some points: a box, and their greatest distance from the origin, which a rotation does not change.
#[derive(Clone, Copy)]
struct Extent {
    aabb: Aabb,
    radius: f32,
}

/// Bounds on the vertices that a joint moves, in the joint's coordinates.
#[derive(Clone)]
pub(super) struct Flesh {
    extent: Extent,
    /// For each morph weight, a box around the offsets that it adds to those vertices.
    morphs: BTreeMap<usize, Aabb>,
}

impl Flesh {
    pub const NONE: Self = Self { extent: Extent::EMPTY, morphs: BTreeMap::new() };
}

impl Skeleton {
    /// Extends the joints' bounds to cover a mesh. `owner` is the joint that has the mesh's morph weights. A mesh with
    /// no skin is attached to that joint, with the transform `place`.
    pub(crate) fn cover(
        &mut self,
        mesh: &Mesh,
        owner: Option<usize>,
        place: Affine3A,
    ) -> Result<(), MissingAsset> {
        // Each joint that moves some of the mesh, with the transform from the mesh to it.
        let mut carriers = Vec::new();
        for &(name, bind) in mesh.skin_joints() {
            carriers.push((self.position(name)?, bind));
        }
        if carriers.is_empty() {
            // A mesh with neither a skin nor an owner is drawn in the character's own coordinates. Its bounds go in an
            // extra entry of `flesh`, after those of the joints.
            carriers.push((owner.unwrap_or(self.links.len()), place));
            self.flesh.resize(self.links.len() + 1, Flesh::NONE);
            let corners = mesh.bounds().corners().map(|corner| place.transform_point3(corner));
            corners.into_iter().for_each(|corner| self.flesh[carriers[0].0].extent.include(corner));
        }
        for (vertex, influences) in mesh.vertices().iter().zip(mesh.influences()) {
            for (number, _) in influences.iter() {
                let (joint, bind) = carriers[number];
                self.flesh[joint].extent.include(bind.transform_point3(vertex.position));
            }
        }
        for (target, weight) in mesh.morph_targets().iter().zip(self.weights_of(owner)) {
            for offset in target {
                let mut note = |(joint, bind): (usize, Affine3A)| {
                    let moved = bind.transform_vector3(offset.position);
                    let offsets = self.flesh[joint].morphs.entry(weight).or_default();
                    *offsets = offsets.union(&Aabb::new(moved, moved));
                };
                match mesh.influences().get(offset.vertex as usize) {
                    Some(influences) => {
                        influences.iter().for_each(|(number, _)| note(carriers[number]))
                    }
                    None => note(carriers[0]),
                }
            }
        }
        Ok(())
    }
}

/// Bounds on one joint's transform relative to its parent.
struct Freedom {
    translation: Aabb,
    scale: Aabb,
    rest: Quat,
    /// The greatest distance of the joint's unit quaternion from `rest`.
    spread: f32,
}

/// The box around a skeleton's meshes in any blend of `clips`, each of which comes with whether it is additive. `root`
/// is the root-motion joint. Returns `None` if [`Skeleton::cover`] has added no mesh.
pub(crate) fn reach(
    skeleton: &Skeleton,
    clips: &[(&Clip, bool)],
    root: Option<usize>,
) -> Option<Aabb> {
    let (freedoms, weights) = limits(skeleton, clips);
    let mut extents = Vec::from_iter(skeleton.flesh.iter().map(|flesh| flesh.morphed(&weights)));
    let top = freedoms.len();
    extents.resize(top + 1, Extent::EMPTY);
    for (joint, freedom) in freedoms.iter().enumerate().rev() {
        let (parent, extent) = match skeleton.joints()[joint].parent {
            _ if extents[joint].is_empty() => continue,
            _ if root == Some(joint) => {
                (top, pinned(skeleton, &freedoms, joint, extents[joint].radius))
            }
            parent => (parent.unwrap_or(top), freedom.carry(extents[joint])),
        };
        extents[parent] = extents[parent].union(extent);
    }
    let all = extents[top].aabb;
    all.is_valid().then(|| grown(all, all.half_size().max_element() * MARGIN))
}

/// The bounds of each joint's transform, and the minimum and maximum of each morph weight.
fn limits(skeleton: &Skeleton, clips: &[(&Clip, bool)]) -> (Vec<Freedom>, Vec<[f32; 2]>) {
    let mut freedoms = Vec::from_iter(skeleton.joints().iter().map(|joint| Freedom {
        translation: Aabb::new(joint.rest.translation, joint.rest.translation),
        scale: Aabb::new(joint.rest.scale, joint.rest.scale),
        rest: joint.rest.rotation,
        spread: 0.0,
    }));
    let at_rest = skeleton.joints().iter().flat_map(|joint| &joint.morph_weights);
    let mut weights = Vec::from_iter(at_rest.map(|&weight| [weight; 2]));
    // An additive clip's offsets add to the extremes of the other clips, so additive clips are processed second.
    for is_additive in [false, true] {
        let clips = clips.iter().filter(|clip| clip.1 == is_additive);
        for curve in clips.flat_map(|(clip, _)| clip.curves()) {
            let Some(joint) = skeleton.find(curve.channel.joint) else { continue };
            let widen_box = |aabb: &mut Aabb| {
                for axis in 0..3 {
                    [aabb.min[axis], aabb.max[axis]] =
                        widened([aabb.min[axis], aabb.max[axis]], curve, axis, is_additive);
                }
            };
            let freedom = &mut freedoms[joint];
            match curve.channel.property {
                Property::Translation => widen_box(&mut freedom.translation),
                Property::Scale => widen_box(&mut freedom.scale),
                Property::Rotation if is_additive => freedom.spread += curve.spread,
                Property::Rotation => {
                    let first = Vec4::from_slice(curve.first_value()).normalize_or_zero();
                    let rest = Vec4::from(freedom.rest);
                    let apart = first.distance(rest).min(first.distance(-rest));
                    freedom.spread = freedom.spread.max(apart + curve.spread);
                }
                Property::MorphWeights => {
                    for (weight, number) in skeleton.weights_of(Some(joint)).zip(0..curve.width) {
                        weights[weight] = widened(weights[weight], curve, number, is_additive);
                    }
                }
            }
        }
    }
    (freedoms, weights)
}

fn widened([low, high]: [f32; 2], curve: &Curve, number: usize, is_additive: bool) -> [f32; 2] {
    let ([least, most], first) = (curve.limits[number], curve.first_value()[number]);
    if is_additive {
        [low + (least - first), high + (most - first)]
    } else {
        [low.min(least), high.max(most)]
    }
}

/// Bounds on geometry within `radius` of the root-motion joint. That joint moves only vertically from its rest
/// position.
fn pinned(skeleton: &Skeleton, freedoms: &[Freedom], root: usize, mut radius: f32) -> Extent {
    let mut origin = Extent { aabb: Aabb::default(), radius: 0.0 };
    let mut next = Some(root);
    while let Some(joint) = next {
        origin = freedoms[joint].carry(origin);
        radius *= furthest_corner(&freedoms[joint].scale).max_element();
        next = skeleton.joints()[joint].parent;
    }
    let at_rest = Vec3::from(skeleton.at_rest[root].to_affine().translation);
    let heights = Aabb::new(at_rest.with_y(origin.aabb.min.y), at_rest.with_y(origin.aabb.max.y));
    Extent { aabb: grown(heights, radius), radius: f32::INFINITY }
}

impl Flesh {
    fn morphed(&self, weights: &[[f32; 2]]) -> Extent {
        self.morphs.iter().fold(self.extent, |extent, (&weight, offsets)| {
            let [low, high] = weights[weight].map(Vec3::splat);
            extent.shifted(&product(offsets, &Aabb::new(low, high)))
        })
    }
}

impl Freedom {
    /// Converts bounds in the joint's coordinates to bounds in its parent's.
    fn carry(&self, extent: Extent) -> Extent {
        let scaled = product(&extent.aabb, &self.scale);
        let radius = extent.radius * furthest_corner(&self.scale).max_element();
        let radius = radius.min(furthest_corner(&scaled).length());
        let mut aabb = Aabb::from_center(Vec3::ZERO, Vec3::splat(radius));
        if self.spread < WIDE_SPREAD {
            // Two rotations move a point apart by at most twice the distance between their quaternions, times the
            // point's distance from the origin.
            let turned = scaled.transformed(&Affine3A::from_quat(self.rest));
            let near_rest = grown(turned, 2.0 * self.spread * radius);
            aabb = Aabb::new(
                near_rest.min.max(aabb.min).min(aabb.max),
                near_rest.max.min(aabb.max).max(aabb.min),
            );
        }
        Extent { aabb, radius }.shifted(&self.translation)
    }
}

impl Extent {
    const EMPTY: Self = Self { aabb: Aabb::EMPTY, radius: 0.0 };

    fn is_empty(&self) -> bool {
        self.aabb == Aabb::EMPTY
    }

    fn include(&mut self, point: Vec3) {
        *self = self.union(Self { aabb: Aabb::new(point, point), radius: point.length() });
    }

    fn union(self, other: Self) -> Self {
        Self { aabb: self.aabb.union(&other.aabb), radius: self.radius.max(other.radius) }
    }

    /// These points, moved by any offset in a box.
    fn shifted(self, offsets: &Aabb) -> Self {
        Self {
            aabb: Aabb::new(self.aabb.min + offsets.min, self.aabb.max + offsets.max),
            radius: self.radius + furthest_corner(offsets).length(),
        }
    }
}

/// The box around the products, axis by axis, of the points in two boxes.
fn product(a: &Aabb, b: &Aabb) -> Aabb {
    Aabb::from_points([a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max])
}

fn furthest_corner(aabb: &Aabb) -> Vec3 {
    aabb.min.abs().max(aabb.max.abs())
}

fn grown(aabb: Aabb, by: f32) -> Aabb {
    Aabb::new(aabb.min - by, aabb.max + by)
}
