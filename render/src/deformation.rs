//! How a character's pose deforms a mesh: skinning and morph targets. A character whose model has several meshes is
//! drawn through one mesh that has no vertices, and lists the others as its *parts*.
//!
//! [`Mesh::posed`] does on the CPU what `gpu/posed.wgsl` does on the GPU. A test renders both and compares the
//! pictures.

use bytemuck::{Pod, Zeroable};
use glam::{Affine3A, Mat3A, Vec3, Vec4};
use spaces_spatial::Aabb;

use crate::animation::{AnimationError, Joint, JointMatrix, PerSkeleton, Skeleton};
use crate::assets::MissingAsset;
use crate::handle::Handle;
use crate::material::Material;
use crate::mesh::{Mesh, Vertex};

/// The joints that one vertex follows, laid out for a vertex buffer.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Influences {
    /// Indices into the mesh's [skin joints](Mesh::skin_joints).
    pub joints: [u16; 8],
    /// The weight of each joint. In a mesh the weights add up to 1, and the largest comes first.
    pub weights: [f32; 8],
}

impl Influences {
    /// Takes pairs of a joint and its weight, and keeps the eight with the largest weights.
    pub fn new(weighted: impl IntoIterator<Item = (u16, f32)>) -> Self {
        let mut heaviest = Self::zeroed();
        for (joint, weight) in weighted {
            if let Some(place) = heaviest.weights.iter().position(|&other| other < weight) {
                heaviest.joints.copy_within(place..7, place + 1);
                heaviest.weights.copy_within(place..7, place + 1);
                (heaviest.joints[place], heaviest.weights[place]) = (joint, weight);
            }
        }
        heaviest
    }

    /// Each joint that has any weight.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, f32)> {
        let all = self.joints.into_iter().map(usize::from).zip(self.weights);
        all.filter(|&(_, weight)| weight > 0.0)
    }
}

/// What a morph target adds to one vertex at a weight of 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct MorphOffset {
    /// An index into the mesh's [vertices](Mesh::vertices).
    pub vertex: u32,
    /// What is added to its position.
    pub position: Vec3,
    /// What is added to its normal.
    pub normal: Vec3,
    /// What is added to its tangent.
    pub tangent: Vec3,
}

/// One mesh of a model that has several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Part {
    pub mesh: Handle<Mesh>,
    pub material: Handle<Material>,
    /// The joint whose morph weights apply to this part. A part with no skin is also attached to this joint.
    pub owner: Option<Handle<Joint>>,
    /// The part's transform relative to `owner`.
    pub place: Affine3A,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Deformation {
    joints: Vec<(Handle<Joint>, Affine3A)>,
    influences: Vec<Influences>,
    targets: Vec<Vec<MorphOffset>>,
    /// The skin joint with the most total weight. Its transform is taken as the whole mesh's, to estimate the mesh's
    /// size on screen and to tell whether it is mirrored.
    pub main_joint: usize,
    /// For each skin joint, its index in the skeleton and its inverse bind matrix, cached for each skeleton.
    bound: PerSkeleton<Result<Vec<(usize, JointMatrix)>, MissingAsset>>,
    /// If there are any parts, a character draws them instead of this mesh.
    pub parts: Vec<Part>,
}

impl Mesh {
    /// This mesh, skinned to the joints of a character. Each of `joints` comes with its inverse bind matrix: the
    /// transform from the mesh to that joint's coordinates. `influences` has an entry for each of the mesh's
    /// [vertices](Self::vertices). Flat shading may have made more of those than the mesh was created with.
    ///
    /// ```
    /// # use spaces_render::{Influences, Mesh, glam::Affine3A};
    /// let ball = Mesh::sphere(8);
    /// let halves = ball.vertices().iter().map(|vertex| {
    ///     Influences::new([(0, 0.5 - vertex.position.y), (1, 0.5 + vertex.position.y)])
    /// });
    /// let joints = vec![("foot".into(), Affine3A::IDENTITY), ("head".into(), Affine3A::IDENTITY)];
    /// let jelly = ball.clone().with_skin(joints, halves.collect())?;
    /// # Ok::<(), spaces_render::AnimationError>(())
    /// ```
    ///
    /// # Errors
    /// `influences` does not have one entry for each vertex, a vertex has no weight or refers to a joint that is not in
    /// `joints`, or a number is not finite.
    pub fn with_skin(
        mut self,
        joints: Vec<(Handle<Joint>, Affine3A)>,
        mut influences: Vec<Influences>,
    ) -> Result<Self, AnimationError> {
        let fault = |cause| Err(AnimationError(cause));
        if influences.len() != self.vertices().len() {
            let (given, vertices) = (influences.len(), self.vertices().len());
            return fault(format!("the skin has {given} influences for {vertices} vertices"));
        }
        if let Some((name, _)) = joints.iter().find(|(_, bind)| !bind.is_finite()) {
            return fault(format!("the inverse bind matrix of joint {name:?} is not finite"));
        }
        let mut loads = vec![0.0; joints.len()];
        for (vertex, own) in influences.iter_mut().enumerate() {
            let total: f32 = own.iter().map(|(_, weight)| weight).sum();
            if !total.is_normal() {
                return fault(format!("the weights of vertex {vertex} add up to {total}"));
            }
            *own =
                Influences::new(own.iter().map(|(joint, weight)| (joint as u16, weight / total)));
            for (joint, weight) in own.iter() {
                let Some(load) = loads.get_mut(joint) else {
                    return fault(format!(
                        "vertex {vertex} follows joint {joint}, which the skin lacks"
                    ));
                };
                *load += weight;
            }
        }
        let main_joint =
            (0..loads.len()).max_by(|&a, &b| loads[a].total_cmp(&loads[b])).unwrap_or(0);
        let bound = PerSkeleton::default();
        self.deformation =
            Deformation { joints, influences, main_joint, bound, ..self.deformation };
        Ok(self)
    }

    /// This mesh, with one more morph target. `offsets` lists only the vertices that the target moves. The targets take
    /// the [morph weights](crate::Pose::morph_weights) of a character in order.
    ///
    /// # Errors
    /// An offset names no vertex of the mesh, or is not finite.
    pub fn with_morph_target(mut self, offsets: Vec<MorphOffset>) -> Result<Self, AnimationError> {
        let target = self.deformation.targets.len();
        for &MorphOffset { vertex, position, normal, tangent } in &offsets {
            let cause = if vertex as usize >= self.vertices().len() {
                "the mesh has no such vertex"
            } else if !(position.is_finite() && normal.is_finite() && tangent.is_finite()) {
                "its offset is not finite"
            } else {
                continue;
            };
            return Err(AnimationError(format!("morph target {target}, vertex {vertex}: {cause}")));
        }
        self.deformation.targets.push(offsets);
        Ok(self)
    }

    /// The joints of its skin, each with its inverse bind matrix. It is empty if the mesh has no skin.
    pub fn skin_joints(&self) -> &[(Handle<Joint>, Affine3A)] {
        &self.deformation.joints
    }

    /// The skin's joints and weights for each vertex. It is empty if the mesh has no skin.
    pub fn influences(&self) -> &[Influences] {
        &self.deformation.influences
    }

    /// The offsets of each of its morph targets.
    pub fn morph_targets(&self) -> &[Vec<MorphOffset>] {
        &self.deformation.targets
    }

    /// Its vertices after morphing and skinning, worked out on the CPU. The arguments are the [joint matrices and morph
    /// weights](crate::DrawList::poses) of one instance. Any elements beyond those that the mesh uses are ignored.
    ///
    /// # Panics
    /// If there is not a matrix for each of its skin's joints.
    pub fn posed(&self, joint_matrices: &[JointMatrix], morph_weights: &[f32]) -> Vec<Vertex> {
        let mut vertices = self.vertices().to_vec();
        for (target, &weight) in self.morph_targets().iter().zip(morph_weights) {
            for offset in target {
                let vertex = &mut vertices[offset.vertex as usize];
                vertex.position += offset.position * weight;
                vertex.normal += offset.normal * weight;
            }
        }
        for (vertex, influences) in vertices.iter_mut().zip(self.influences()) {
            let mut rows = [Vec4::ZERO; 3];
            for (joint, weight) in influences.iter() {
                rows = [0, 1, 2].map(|row| rows[row] + joint_matrices[joint].rows[row] * weight);
            }
            let skin = JointMatrix { rows }.to_affine();
            let (x, y, z) = (skin.x_axis, skin.y_axis, skin.z_axis);
            let cofactors = Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y));
            vertex.position = skin.transform_point3(vertex.position);
            vertex.normal = cofactors * vertex.normal * skin.matrix3.determinant().signum();
        }
        vertices.iter_mut().for_each(|vertex| vertex.normal = vertex.normal.normalize_or_zero());
        vertices
    }

    /// A mesh that has no vertices of its own, and is drawn as `parts`. `bounds` is the box around the parts in the
    /// rest pose.
    pub(crate) fn of_parts(parts: Vec<Part>, bounds: Aabb) -> Self {
        let mut whole = Self::around(Vec::new());
        (whole.bounds, whole.deformation.parts) = (bounds, parts);
        whole
    }

    /// Whether a pose changes its shape.
    #[inline]
    pub(crate) fn is_deformable(&self) -> bool {
        !(self.deformation.joints.is_empty() && self.deformation.targets.is_empty())
    }

    /// For each joint of its skin, the joint's index in `skeleton` and its inverse bind matrix.
    #[inline]
    pub(crate) fn bound_to(
        &self,
        skeleton: &Skeleton,
    ) -> Result<&[(usize, JointMatrix)], MissingAsset> {
        if self.skin_joints().is_empty() {
            return Ok(&[]);
        }
        let bound = self.deformation.bound.get(skeleton, || {
            let joints = self.skin_joints().iter();
            joints.map(|&(name, bind)| Ok((skeleton.position(name)?, bind.into()))).collect()
        });
        bound.as_deref().map_err(|&missing| missing)
    }

    /// This mesh, with the skin and morph targets of `whole`. `origins` maps each vertex to the vertex of `whole` that
    /// it copies.
    #[cfg(feature = "meshopt")]
    pub(crate) fn deformed_like(mut self, whole: &Self, origins: &[u32]) -> Self {
        let mut copies = Vec::from_iter(origins.iter().copied().zip(0..));
        copies.sort_unstable();
        let renumbered = |&offset: &MorphOffset| {
            let first = copies.partition_point(|&(origin, _)| origin < offset.vertex);
            let own =
                copies[first..].iter().take_while(move |&&(origin, _)| origin == offset.vertex);
            own.map(move |&(_, vertex)| MorphOffset { vertex, ..offset })
        };
        let targets = whole.morph_targets().iter();
        let influences =
            origins.iter().filter_map(|&vertex| whole.influences().get(vertex as usize));
        self.deformation = Deformation {
            joints: whole.skin_joints().to_vec(),
            influences: influences.copied().collect(),
            targets: targets.map(|target| target.iter().flat_map(renumbered).collect()).collect(),
            main_joint: whole.deformation.main_joint,
            ..Deformation::default()
        };
        self
    }
}
