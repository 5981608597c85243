//! The product of batching: plain data that any graphics API can draw.
//!
//! The draws' instance ranges are consecutive, and together cover every instance once.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use glam::{Affine3A, Mat3A, Vec3, Vec4};

use crate::{
    animation::JointMatrix, assets::MissingAsset, color::Color, handle::Handle, material::Material,
    mesh::Mesh, model::Model,
};

/// One object, laid out for an instance buffer: 52 bytes. The three axes and the translation are three `f32`s each, and
/// the colour is four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Instance {
    /// The mesh's X, Y and Z axes in the world, scale included.
    pub axes: [Vec3; 3],
    /// The mesh's origin in the world.
    pub translation: Vec3,
    /// Multiplies the material's colour.
    pub color: Color,
}

impl Instance {
    #[inline(always)]
    pub(crate) fn new(world: &Affine3A, color: Color) -> Self {
        // The twelve floats are packed in three SIMD registers, which is quicker than storing each axis by itself.
        let Affine3A { matrix3: Mat3A { x_axis: x, y_axis: y, z_axis: z }, translation: at } =
            *world;
        let packed = [
            Vec4::new(x.x, x.y, x.z, y.x),
            Vec4::new(y.y, y.z, z.x, z.y),
            Vec4::new(z.z, at.x, at.y, at.z),
        ];
        let [x, y, z, translation]: [Vec3; 4] = bytemuck::cast(packed);
        Self { axes: [x, y, z], translation, color }
    }
}

#[inline(always)]
pub(crate) fn is_mirrored(world: &Affine3A) -> bool {
    world.matrix3.determinant() < 0.0
}

/// Where the pose of one instance starts in a [`DrawList`], laid out for an instance buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct PoseStart {
    /// The first of its [joint matrices](DrawList::joint_matrices). It has one for each of its mesh's
    /// [skin joints](Mesh::skin_joints).
    pub joint_matrix: u32,
    /// The first of its [morph weights](DrawList::morph_weights). It has one for each of its mesh's
    /// [morph targets](Mesh::morph_targets).
    pub morph_weight: u32,
}

/// One instanced draw call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Draw {
    /// The mesh of every instance.
    pub mesh: Handle<Mesh>,
    /// The material of every instance.
    pub material: Handle<Material>,
    /// Whether the instances are mirror images, so that their front faces wind clockwise.
    pub mirrored: bool,
    /// Which of [`DrawList::instances`] it draws.
    pub instances: Range<u32>,
    /// The range of [`DrawList::poses`] for those instances, in the same order. It is empty unless a pose deforms the
    /// mesh.
    pub poses: Range<u32>,
}

/// Instances, and the draws that show them, in the order to issue them.
///
/// To draw a list yourself, upload [`instances`](Self::instances) as it is; `Instance` and `Vertex` document their
/// layouts. Each [`Draw`] names a mesh, a material and a range of the instances. Front faces wind counter-clockwise,
/// or clockwise if the draw is `mirrored`. `Camera::view_projection` gives depth from 1 at the near plane to 0 at
/// the far one, so clear depth to 0 and test with greater-or-equal.
///
/// ```
/// # use spaces_render::{DrawList, Model, glam::Affine3A};
/// let mut list = DrawList::new();
/// list.push(&Model::new("sphere", "default"), Affine3A::IDENTITY);
/// let upload: &[u8] = bytemuck::cast_slice(list.instances());
/// assert_eq!((upload.len(), list.draws().len()), (52, 1));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrawList {
    pub(crate) instances: Vec<Instance>,
    pub(crate) draws: Vec<Draw>,
    pub(crate) missing: Vec<MissingAsset>,
    pub(crate) poses: Vec<PoseStart>,
    pub(crate) joint_matrices: Vec<JointMatrix>,
    pub(crate) morph_weights: Vec<f32>,
}

impl DrawList {
    /// An empty list.
    pub const fn new() -> Self {
        Self {
            instances: Vec::new(),
            draws: Vec::new(),
            missing: Vec::new(),
            poses: Vec::new(),
            joint_matrices: Vec::new(),
            morph_weights: Vec::new(),
        }
    }

    /// Every instance of every draw.
    pub fn instances(&self) -> &[Instance] {
        &self.instances
    }

    /// The draws: opaque ones grouped by pipeline, material and mesh, then blended ones from back to front, then those
    /// added by [`push`](Self::push).
    ///
    /// Blended models are sorted by the depth of their mesh's middle. At equal depth, a space that came later in the
    /// cull's list is drawn over an earlier one, and a higher `Entity::index` over a lower, so the order of two such
    /// models never flips while they live.
    pub fn draws(&self) -> &[Draw] {
        &self.draws
    }

    /// Where each pose starts. There is an entry for each instance of each draw that is [posed](Draw::poses). A vertex
    /// is morphed, then skinned, and then placed by its instance; [`Mesh::posed`] does the first two.
    pub fn poses(&self) -> &[PoseStart] {
        &self.poses
    }

    /// The matrices of all poses. Each takes a vertex from its mesh to the character's coordinates, so it already
    /// includes the inverse bind matrix.
    pub fn joint_matrices(&self) -> &[JointMatrix] {
        &self.joint_matrices
    }

    /// The morph weights of all poses.
    pub fn morph_weights(&self) -> &[f32] {
        &self.morph_weights
    }

    /// The missing assets, each named once, that caused visible models to be left out.
    pub fn missing(&self) -> &[MissingAsset] {
        &self.missing
    }

    /// Appends a draw of one object that is in no space, such as a cursor or a gizmo.
    pub fn push(&mut self, model: &Model, world: Affine3A) {
        let instance = Instance::new(&world, model.color);
        let end = u32::try_from(self.instances.len() + 1).expect("fewer than 2³² instances");
        let (mesh, material, mirrored) = (model.mesh, model.material, is_mirrored(&world));
        self.draws.push(Draw { mesh, material, mirrored, instances: end - 1..end, poses: 0..0 });
        self.instances.push(instance);
    }

    /// Empties the list and keeps its memory.
    pub fn clear(&mut self) {
        self.instances.clear();
        self.draws.clear();
        self.missing.clear();
        self.poses.clear();
        self.joint_matrices.clear();
        self.morph_weights.clear();
    }
}
