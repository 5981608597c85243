//! Bakes a node's morph weights and its skin's pose into a static mesh.

use glam::{Affine3A, Mat4, Vec3, Vec4, Vec4Swizzles};
use gltf::json::accessor::Type;
use gltf::json::mesh::Semantic;

use super::accessor::Accessor;
use super::error::{Fault, refuse};
use super::extensions::{index, items};
use super::nodes::Node;
use super::primitive::Primitive;
use super::source::Source;

/// The attributes of a vertex that a pose changes.
#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub position: Vec3,
    pub normal: Vec3,
    pub tangent: Vec4,
}

pub(super) struct Pose<'a> {
    weights: &'a [f32],
    /// For each joint, the transform from the mesh's bind pose to the node's own coordinates.
    joints: Option<Vec<Mat4>>,
}

impl<'a> Pose<'a> {
    /// Leaves a mesh as the file has it.
    pub const NONE: Self = Self { weights: &[], joints: None };

    /// The pose of a node. `placements` has the transform of each node of the file, in the level's coordinates. The
    /// node's mesh must exist.
    pub fn of(source: &Source<'a>, node: &Node, placements: &[Affine3A]) -> Self {
        let json = &source.document.nodes[node.index];
        let defaults =
            json.mesh.and_then(|mesh| source.document.meshes[mesh.value()].weights.as_ref());
        let joints = json.skin.and_then(|skin| {
            source.optional(
                format_args!("skin {skin}"),
                joints(source, skin.value(), node, placements),
            )
        });
        Self { weights: json.weights.as_ref().or(defaults).map_or(&[], |weights| weights), joints }
    }

    /// Morphs and skins `corners`. `used` has the index of each of them among the primitive's vertices. Returns whether
    /// the skin has mirrored most of them.
    pub fn apply(
        &self,
        primitive: &Primitive<'_, '_>,
        used: &[u32],
        corners: &mut [Corner],
    ) -> bool {
        primitive.source.optional("a morph target", self.morph(primitive, used, corners));
        let Some(joints) = &self.joints else { return false };
        primitive.source.optional("a skin", skin(joints, primitive, used, corners)).unwrap_or(false)
    }

    fn morph(
        &self,
        primitive: &Primitive<'_, '_>,
        used: &[u32],
        corners: &mut [Corner],
    ) -> Result<(), Fault> {
        let targets = primitive.json.targets.iter().flatten().zip(self.weights);
        for (target, &weight) in targets.filter(|(_, weight)| weight.is_normal()) {
            primitive.source.budget.spend(used.len(), size_of::<Vec3>())?;
            for (which, index) in
                [target.positions, target.normals, target.tangents].into_iter().enumerate()
            {
                let Some(index) = index else { continue };
                let offsets = Accessor::open(primitive.source, index, &[Type::Vec3])?;
                if used.last().is_some_and(|&last| last as usize >= offsets.count) {
                    refuse!("it has fewer vertices than its mesh");
                }
                for (corner, &vertex) in corners.iter_mut().zip(used) {
                    let offset = offsets.vector(vertex as usize).xyz() * weight;
                    match which {
                        0 => corner.position += offset,
                        1 => corner.normal += offset,
                        _ => corner.tangent += offset.extend(0.0),
                    }
                }
            }
        }
        Ok(())
    }
}

fn joints(
    source: &Source<'_>,
    skin: usize,
    node: &Node,
    placements: &[Affine3A],
) -> Result<Vec<Mat4>, Fault> {
    let skin = &source.document.extended.skins[skin];
    let binds = index(&skin["inverseBindMatrices"])
        .map(|accessor| Accessor::open(source, accessor, &[Type::Mat4]))
        .transpose()?;
    // glTF ignores a skinned node's own transform, but the node's entity has it, so cancel it here.
    let to_node = placements[node.index].inverse();
    source.budget.spend(items(&skin["joints"]).count(), size_of::<Mat4>())?;
    let joint = |(number, joint)| {
        let placement = index::<()>(joint).and_then(|joint| placements.get(joint.value()));
        let bind = binds.as_ref().map_or(Some(Mat4::IDENTITY), |binds| {
            (number < binds.count).then(|| binds.matrix(number))
        });
        let matrix =
            placement.zip(bind).map(|(&placement, bind)| Mat4::from(to_node * placement) * bind);
        matrix
            .filter(Mat4::is_finite)
            .ok_or_else(|| Fault::new(format_args!("joint {number} has no node or no matrix")))
    };
    items(&skin["joints"]).enumerate().map(joint).collect()
}

fn skin(
    joints: &[Mat4],
    primitive: &Primitive<'_, '_>,
    used: &[u32],
    corners: &mut [Corner],
) -> Result<bool, Fault> {
    let (count, mut sets) = (used.last().map_or(0, |&last| last as usize + 1), Vec::new());
    while let Some(numbers) =
        primitive.attribute(Semantic::Joints(sets.len() as u32), &[Type::Vec4], count)?
        && let Some(weights) =
            primitive.attribute(Semantic::Weights(sets.len() as u32), &[Type::Vec4], count)?
    {
        primitive.source.budget.spend(used.len(), 2 * size_of::<Vec4>())?;
        sets.push((numbers, weights));
    }
    let mut mirrored = 0;
    for (corner, &vertex) in corners.iter_mut().zip(used) {
        let (mut matrix, mut total) = (Mat4::ZERO, 0.0);
        for (numbers, weights) in &sets {
            let [numbers, weights] =
                [numbers, weights].map(|accessor| accessor.vector(vertex as usize).to_array());
            for (number, weight) in numbers.into_iter().zip(weights) {
                if let Some(joint) = joints.get(number as usize) {
                    (matrix, total) = (matrix + *joint * weight, total + weight);
                }
            }
        }
        if total > 0.0 {
            let matrix = Affine3A::from_mat4(matrix / total);
            corner.position = matrix.transform_point3(corner.position);
            corner.normal = matrix.matrix3.inverse().transpose() * corner.normal;
            corner.tangent =
                matrix.transform_vector3(corner.tangent.xyz()).extend(corner.tangent.w);
            mirrored += usize::from(matrix.matrix3.determinant() < 0.0);
        }
    }
    Ok(2 * mirrored > corners.len())
}
