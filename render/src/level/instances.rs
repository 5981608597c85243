//! The copies of a node that `EXT_mesh_gpu_instancing` asks for.
//!
//! A copy's own transform applies first, and then its node's, shear included. A `Transform` cannot shear. A node
//! without copies has its shear baked into its mesh, but that would apply the shear before a copy's transform, and not
//! after it. But any matrix is a rotation, then a scale, then a rotation (its singular value decomposition). The first
//! rotation is folded into each copy's transform. The scale and the second rotation become the transform of one entity
//! that is the parent of all the copies.

use glam::{Affine3A, Mat3A, Quat, Vec2, Vec3, Vec4, Vec4Swizzles};
use gltf::json::accessor::Type;
use spaces_spatial::Transform;

use super::accessor::Accessor;
use super::error::{Fault, refuse};
use super::extensions::index;
use super::meshes::OBJECT_SIZE;
use super::names::Role;
use super::nodes::{Node, rotation_of};
use super::source::Source;

const ATTRIBUTES: [(&str, Type); 3] =
    [("TRANSLATION", Type::Vec3), ("ROTATION", Type::Vec4), ("SCALE", Type::Vec3)];

pub(super) struct Instances {
    /// If the node is sheared, the transform of an entity between it and the copies.
    pub between: Option<Transform>,
    pub copies: Vec<Transform>,
}

impl Instances {
    /// Whether the file asks for copies of a node that is drawn as a mesh.
    pub fn are_given(source: &Source<'_>, node: &Node) -> bool {
        let attributes = attributes(source, node);
        node.role != Role::Portal
            && ATTRIBUTES.iter().any(|(name, _)| index::<()>(&attributes[name]).is_some())
    }

    /// Reads the copies of a node. `pieces` is the number of primitives in its mesh, which the cost depends on.
    pub fn read(source: &Source<'_>, node: &Node, pieces: usize) -> Result<Self, Fault> {
        let attributes = attributes(source, node);
        let [translations, rotations, scales] = ATTRIBUTES.map(|(name, kind)| {
            index(&attributes[name]).map(|which| Accessor::open(source, which, &[kind])).transpose()
        });
        let accessors = [translations?, rotations?, scales?];
        let count = accessors.iter().flatten().map(|accessor| accessor.count).min().unwrap_or(0);
        source.budget.spend(count, pieces * OBJECT_SIZE / 2)?;

        let (turn, between) = node.shear.map(split).unzip();
        let mut instances = Self { between, copies: Vec::with_capacity(count) };
        for number in 0..count {
            let [translation, rotation, scale] =
                accessors.each_ref().map(|accessor| Some(accessor.as_ref()?.vector(number)));
            let mut copy = Transform {
                translation: translation.map_or(Vec3::ZERO, Vec4::xyz),
                rotation: rotation
                    .and_then(Vec4::try_normalize)
                    .map_or(Quat::IDENTITY, Quat::from_vec4),
                scale: scale.map_or(Vec3::ONE, Vec4::xyz),
            };
            if let Some(turn) = turn {
                (copy.translation, copy.rotation) = (turn * copy.translation, turn * copy.rotation);
            }
            if !(node.to_level * instances.to_node(&copy)).is_finite() {
                refuse!("the transform of its instance {number} is not finite");
            }
            instances.copies.push(copy);
        }
        Ok(instances)
    }

    /// The transform from the coordinates of one of the copies to those of the node's entity.
    pub fn to_node(&self, copy: &Transform) -> Affine3A {
        self.between.map_or(copy.to_affine(), |between| between.to_affine() * copy.to_affine())
    }
}

fn attributes<'a>(source: &Source<'a>, node: &Node) -> &'a serde_json::Value {
    &source.document.extended.nodes[node.index].extensions["EXT_mesh_gpu_instancing"]["attributes"]
}

/// A rotation and a transform that, applied in that order, do what `matrix` does.
///
/// This is the one-sided Jacobi method: it turns pairs of columns until all are at right angles. It uses no
/// trigonometry, so that a level has the same transforms on every platform.
pub(super) fn split(matrix: Mat3A) -> (Quat, Transform) {
    /// The number of passes over the three pairs of columns. The method converges quadratically, so a few are enough.
    const SWEEPS: usize = 6;

    // `upright` is always `matrix * turn`.
    let (mut upright, mut turn) = (matrix, Mat3A::IDENTITY);
    // Each step leaves the first column of its pair the longer. So Z ends up longest, then Y. If the matrix is
    // singular, the zero columns are then X first and Y next. That suits `rotation_of`, which derives its result from Z
    // and then Y.
    for [first, second] in [[2, 1], [2, 0], [1, 0]].repeat(SWEEPS) {
        let (a, b) = (upright.col(first), upright.col(second));
        let double_angle = Vec2::new(a.length_squared() - b.length_squared(), 2.0 * a.dot(b));
        let Some(Vec2 { x, y }) = double_angle.try_normalize() else { continue };
        let half_angle = if x >= 0.0 { Vec2::new(1.0 + x, y) } else { Vec2::new(y, 1.0 - x) };
        let [cos, sin] = half_angle.normalize().to_array();
        for columns in [&mut upright, &mut turn] {
            let (a, b) = (columns.col(first), columns.col(second));
            *columns.col_mut(first) = a * cos + b * sin;
            *columns.col_mut(second) = b * cos - a * sin;
        }
    }
    let rotation = rotation_of(upright);
    let scale = Vec3::from_array([0, 1, 2].map(|axis| rotation.col(axis).dot(upright.col(axis))));
    let [turn, rotation] =
        [turn.transpose(), rotation].map(|axes| Quat::from_mat3a(&axes).normalize());
    (turn, Transform { translation: Vec3::ZERO, rotation, scale })
}
