//! One glTF primitive, from its accessors to a [`Mesh`].

use glam::{Mat3A, Vec3, Vec4, Vec4Swizzles};
use gltf::json::accessor::Type;
use gltf::json::mesh::{self, Mode, Semantic};
use gltf::json::validation::Checked;
use serde_json::Value;

use super::accessor::Accessor;
use super::document::known;
use super::error::{Fault, refuse};
use super::mappings::Mappings;
use super::pose::{Corner, Pose};
use super::source::Source;
use crate::color::Color;
use crate::mesh::{Mesh, Vertex, VertexExtra, compact};

pub(super) struct Primitive<'a, 's> {
    pub source: &'a Source<'s>,
    pub json: &'a mesh::Primitive,
    #[cfg(feature = "draco")]
    draco: Option<super::draco::Decoded<'a>>,
}

impl<'a, 's> Primitive<'a, 's> {
    #[cfg_attr(not(feature = "draco"), expect(unused_variables))]
    pub fn open(
        source: &'a Source<'s>,
        json: &'a mesh::Primitive,
        extensions: &'a Value,
    ) -> Result<Self, Fault> {
        Ok(Self {
            source,
            json,
            #[cfg(feature = "draco")]
            draco: extensions
                .get("KHR_draco_mesh_compression")
                .map(|extension| super::draco::Decoded::new(source, extension))
                .transpose()?,
        })
    }

    /// Opens a vertex attribute, if the primitive has it. It is an error if it has fewer than `count` elements.
    pub fn attribute(
        &self,
        semantic: Semantic,
        types: &[Type],
        count: usize,
    ) -> Result<Option<Accessor<'a>>, Fault> {
        let Some(&index) = self.json.attributes.get(&Checked::Valid(semantic.clone())) else {
            return Ok(None);
        };
        let accessor = Accessor::open(self.source, index, types)?;
        #[cfg(feature = "draco")]
        let accessor = {
            let decode = |width| self.draco.as_ref()?.attribute(&semantic.to_string(), width);
            Accessor::decoded(&self.source.document.accessors[index.value()], decode)?
                .unwrap_or(accessor)
        };
        if accessor.count < count {
            refuse!("it has more positions than normals, texture coordinates or colours");
        }
        Ok(Some(accessor))
    }

    /// The primitive's mesh, with `pose` and `shear` baked into the vertices. Returns `None` if it has nothing to draw.
    pub fn mesh(&self, pose: &Pose<'_>, shear: Mat3A) -> Result<Option<Mesh>, Fault> {
        let Some(positions) = self.attribute(Semantic::Positions, &[Type::Vec3], 0)? else {
            return Ok(None);
        };
        let (count, mappings) = (positions.count, Mappings::of(self.source, self.json.material));
        let normals = self.attribute(Semantic::Normals, &[Type::Vec3], count)?;
        let uvs = self.attribute(Semantic::TexCoords(mappings.first_set), &[Type::Vec2], count)?;
        let colors = self.attribute(Semantic::Colors(0), &[Type::Vec4, Type::Vec3], count)?;
        let extra = |semantic: Option<Semantic>, kind| {
            let semantic = semantic?;
            self.source.optional(semantic.to_string(), self.attribute(semantic, &[kind], count))?
        };
        let second_uvs = extra(mappings.second_set.map(Semantic::TexCoords), Type::Vec2);
        let tangents = extra(
            (mappings.normal_map().is_some() && normals.is_some()).then_some(Semantic::Tangents),
            Type::Vec4,
        );

        let mode = known(&self.json.mode, "mode")?;
        let mut indices = self.indices(mode, count)?;
        let used = compact(&mut indices);
        match used.last() {
            None => return Ok(None),
            Some(&last) if last as usize >= count => {
                refuse!("index {last} is out of range: it has {count} vertices")
            }
            Some(_) => {}
        }
        self.source.budget.spend(used.len(), size_of::<Vertex>())?;
        let read = |accessor: &Option<Accessor<'_>>, index: u32| {
            accessor.as_ref().map_or(Vec4::ZERO, |accessor| accessor.vector(index as usize))
        };
        let mut corners = Vec::from_iter(used.iter().map(|&index| Corner {
            position: positions.vector(index as usize).xyz(),
            normal: read(&normals, index).xyz(),
            tangent: read(&tangents, index),
        }));
        let mirrors = pose.apply(self, &used, &mut corners) != (shear.determinant() < 0.0);

        let normal_shear = shear.inverse().transpose();
        let vertices = Vec::from_iter(corners.iter().zip(&used).map(|(corner, &index)| Vertex {
            position: shear * corner.position,
            normal: if normals.is_some() {
                (normal_shear * corner.normal).normalize_or_zero()
            } else {
                Vec3::ZERO
            },
            uv: mappings.first_transform.transform_point2(read(&uvs, index).xy()),
            color: if colors.is_some() {
                Color::from_linear(read(&colors, index).into())
            } else {
                Color::WHITE
            },
        }));
        let has_extras = second_uvs.is_some() || tangents.is_some();
        let extras =
            corners.iter().zip(&used).map(|(&Corner { tangent, .. }, &index)| VertexExtra {
                second_uv: read(&second_uvs, index).xy(),
                tangent: (shear * tangent.xyz())
                    .extend(if mirrors { -tangent.w } else { tangent.w })
                    .into(),
            });
        let mesh = match mode {
            Mode::Points => Mesh::of_points(vertices),
            Mode::Lines | Mode::LineLoop | Mode::LineStrip => {
                Mesh::of_lines(vertices, indices.as_chunks().0.to_vec())
            }
            _ => {
                // Flat shading can give every triangle corner a vertex of its own, so charge the budget for that many.
                if vertices.iter().any(|vertex| vertex.normal == Vec3::ZERO) {
                    self.source.budget.spend(indices.len() - used.len(), size_of::<Vertex>())?;
                }
                if mirrors {
                    indices
                        .as_chunks_mut::<3>()
                        .0
                        .iter_mut()
                        .for_each(|triangle| triangle.swap(1, 2));
                }
                let extras = if has_extras { extras.collect() } else { Vec::new() };
                Mesh::with_extras(vertices, extras, indices)
            }
        };
        let mesh = mesh.map_err(Fault::new)?;
        if tangents.is_none()
            && !mesh.indices().is_empty()
            && let Some(place) = mappings.normal_map()
        {
            let generated = super::tangents::generate(&mesh, place, self.source.budget);
            let generated = self.source.optional("the making of tangents", generated);
            return Ok(Some(generated.unwrap_or(mesh)));
        }
        Ok(Some(mesh))
    }

    /// Three indices for each triangle, two for each line, or one for each point.
    pub fn indices(&self, mode: Mode, vertices: usize) -> Result<Vec<u32>, Fault> {
        let pay = |corners| self.source.budget.spend(corners, 2 * size_of::<u32>());
        #[cfg(feature = "draco")]
        if let Some(indices) = self.draco.as_ref().map(|draco| draco.indices()) {
            return pay(indices.len()).map(|()| indices);
        }
        let indices = self
            .json
            .indices
            .map(|index| Accessor::open(self.source, index, &[Type::Scalar]))
            .transpose()?;
        let count = indices.as_ref().map_or(vertices, |indices| indices.count);
        let (shapes, width, corners): (_, _, fn(usize) -> [usize; 3]) = match mode {
            Mode::Triangles if count % 3 != 0 => {
                refuse!("{count} corners do not make whole triangles")
            }
            Mode::Triangles => (count / 3, 3, |n| [3 * n, 3 * n + 1, 3 * n + 2]),
            Mode::TriangleStrip => {
                (count.saturating_sub(2), 3, |n| [n, n + 1 + n % 2, n + 2 - n % 2])
            }
            Mode::TriangleFan => (count.saturating_sub(2), 3, |n| [n + 1, n + 2, 0]),
            Mode::Lines => (count / 2, 2, |n| [2 * n, 2 * n + 1, 0]),
            Mode::LineStrip => (count.saturating_sub(1), 2, |n| [n, n + 1, 0]),
            Mode::LineLoop => (count, 2, |n| [n, n + 1, 0]),
            Mode::Points => (count, 1, |n| [n, 0, 0]),
        };
        pay(shapes.saturating_mul(width))?;
        let index = |corner: usize| {
            indices.as_ref().map_or(corner as u32, |indices| indices.integer(corner))
        };
        let all = (0..shapes).flat_map(|shape| corners(shape).into_iter().take(width));
        // A loop ends where it began.
        Ok(all.map(|corner| index(if corner == count { 0 } else { corner })).collect())
    }
}
