//! One glTF primitive as a mesh that keeps its skin and its morph targets.

use glam::{Affine3A, Mat3A, Vec3, Vec4Swizzles};
use gltf::json::accessor::Type;
use gltf::json::mesh::{MorphTarget, Semantic};
use gltf::json::validation::Checked;
use serde_json::Value;

use super::accessor::Accessor;
use super::document::known;
use super::error::{Fault, refuse};
use super::extensions::{index, items};
use super::joints::Joints;
use super::pose::Pose;
use super::primitive::Primitive;
use crate::deformation::{Influences, MorphOffset};
use crate::mesh::{Mesh, compact};

impl Primitive<'_, '_> {
    /// The primitive's mesh in its bind pose, with `skin` if one is given. Returns `None` if it has nothing to draw.
    pub fn deformable(&self, skin: Option<&Value>, joints: &Joints) -> Result<Option<Mesh>, Fault> {
        let Some(mut mesh) = self.mesh(&Pose::NONE, Mat3A::IDENTITY)? else { return Ok(None) };
        let origins = self.origins(&mesh)?;
        for (number, target) in self.json.targets.iter().flatten().enumerate() {
            let offsets = self.offsets(target, &mesh, &origins);
            let offsets =
                offsets.map_err(|fault| fault.within(format_args!("morph target {number}")))?;
            mesh = mesh.with_morph_target(offsets).map_err(Fault::new)?;
        }
        if let Some(skin) = skin
            && let Some(influences) = self.influences(&origins)?
        {
            mesh = self.skinned(mesh, influences, skin, joints)?;
        }
        Ok(Some(mesh))
    }

    /// For each vertex of `mesh`, the index of the vertex in the file that it came from. Flat shading and tangent
    /// generation split and renumber vertices, but they keep the order of the index list. So the mesh's index list can
    /// be paired with the file's.
    fn origins(&self, mesh: &Mesh) -> Result<Vec<usize>, Fault> {
        let count = self
            .attribute(Semantic::Positions, &[Type::Vec3], 0)?
            .map_or(0, |positions| positions.count);
        let mut in_file = self.indices(known(&self.json.mode, "mode")?, count)?;
        if mesh.indices().is_empty() {
            return Ok(compact(&mut in_file).into_iter().map(|vertex| vertex as usize).collect());
        }
        let mut origins = vec![0; mesh.vertices().len()];
        for (&vertex, &origin) in mesh.indices().iter().zip(&in_file) {
            origins[vertex as usize] = origin as usize;
        }
        Ok(origins)
    }

    fn offsets(
        &self,
        target: &MorphTarget,
        mesh: &Mesh,
        origins: &[usize],
    ) -> Result<Vec<MorphOffset>, Fault> {
        self.source.budget.spend(origins.len(), 1)?;
        let mut all = vec![[Vec3::ZERO; 3]; origins.len()];
        for (which, accessor) in
            [target.positions, target.normals, target.tangents].into_iter().enumerate()
        {
            let Some(accessor) = accessor else { continue };
            let accessor = Accessor::open(self.source, accessor, &[Type::Vec3])?;
            for (offsets, &origin) in all.iter_mut().zip(origins) {
                if origin >= accessor.count {
                    refuse!("it has fewer vertices than its mesh");
                }
                offsets[which] = accessor.vector(origin).xyz();
            }
        }
        if !self.json.attributes.contains_key(&Checked::Valid(Semantic::Normals)) {
            // A mesh with no normals is shaded flat. To keep it flat when morphed, compute the normal of each moved
            // triangle, and store the change as a normal offset.
            for triangle in mesh.indices().as_chunks::<3>().0 {
                let corners = triangle.map(|vertex| vertex as usize);
                if corners.iter().all(|&vertex| all[vertex][0] == Vec3::ZERO) {
                    continue;
                }
                let [a, b, c] =
                    corners.map(|vertex| mesh.vertices()[vertex].position + all[vertex][0]);
                let Some(normal) = (b - a).cross(c - a).try_normalize() else { continue };
                corners
                    .into_iter()
                    .for_each(|vertex| all[vertex][1] = normal - mesh.vertices()[vertex].normal);
            }
        }
        let moved = (0..).zip(all).filter(|(_, offsets)| *offsets != [Vec3::ZERO; 3]);
        let offsets = Vec::from_iter(moved.map(|(vertex, [position, normal, tangent])| {
            MorphOffset { vertex, position, normal, tangent }
        }));
        self.source.budget.spend(offsets.len(), size_of::<MorphOffset>())?;
        Ok(offsets)
    }

    /// The joints and weights of the file's vertices `origins`, or `None` if the primitive has none. Each joint is an
    /// index into the skin's list of joints.
    fn influences(&self, origins: &[usize]) -> Result<Option<Vec<Influences>>, Fault> {
        let (count, mut sets) = (origins.iter().max().map_or(0, |last| last + 1), Vec::new());
        while let Some(joints) =
            self.attribute(Semantic::Joints(sets.len() as u32), &[Type::Vec4], count)?
            && let Some(weights) =
                self.attribute(Semantic::Weights(sets.len() as u32), &[Type::Vec4], count)?
        {
            self.source.budget.spend(origins.len(), size_of::<Influences>())?;
            sets.push((joints, weights));
        }
        if sets.is_empty() {
            return Ok(None);
        }
        let mut has_too_many = false;
        let influences = Vec::from_iter(origins.iter().map(|&origin| {
            let weighted = sets.iter().flat_map(|(joints, weights)| {
                let joints = joints.vector(origin).to_array().map(|joint| joint as u16);
                joints.into_iter().zip(weights.vector(origin).to_array())
            });
            let mut count = 0;
            let influences = Influences::new(
                weighted.inspect(|&(_, weight)| count += usize::from(weight > 0.0)),
            );
            has_too_many |= count > influences.weights.len();
            // A vertex with no weights follows the first joint that it names.
            if count == 0 {
                Influences::new([(sets[0].0.vector(origin).x as u16, 1.0)])
            } else {
                influences
            }
        }));
        if has_too_many {
            self.source.warn(
                "all but the eight heaviest joints of a vertex are left out of its animation",
            );
        }
        Ok(Some(influences))
    }

    /// Attaches the skin to `mesh`. Only the joints that influence a vertex are kept, since each costs a matrix for
    /// every instance.
    fn skinned(
        &self,
        mesh: Mesh,
        mut influences: Vec<Influences>,
        skin: &Value,
        joints: &Joints,
    ) -> Result<Mesh, Fault> {
        let followed = influences.iter().flat_map(|own| own.iter().map(|(joint, _)| joint));
        let mut used = Vec::from_iter(followed);
        used.sort_unstable();
        used.dedup();
        for joint in influences.iter_mut().flat_map(|own| &mut own.joints) {
            *joint = used.binary_search(&usize::from(*joint)).unwrap_or(0) as u16;
        }

        let binds = index(&skin["inverseBindMatrices"]);
        let binds =
            binds.map(|binds| Accessor::open(self.source, binds, &[Type::Mat4])).transpose()?;
        let mut bound = Vec::new();
        for number in used {
            let Some(joint) = joints.of(&skin["joints"][number]) else {
                let count = items(&skin["joints"]).count();
                refuse!("a vertex follows joint {number} of a skin's {count}, which is no node");
            };
            let bind = match &binds {
                None => Affine3A::IDENTITY,
                Some(binds) if number < binds.count => Affine3A::from_mat4(binds.matrix(number)),
                Some(_) => refuse!("joint {number} of its skin has no inverse bind matrix"),
            };
            bound.push((joint.name, bind));
        }
        mesh.with_skin(bound, influences).map_err(Fault::new)
    }
}
