//! Meshes. A [`Mesh`] is always valid: whole triangles, indices in range, finite
//! positions, and a normal on every vertex that a triangle with any area uses.

use bytemuck::{Pod, Zeroable};
use glam::{Vec2, Vec3};
use spaces_spatial::Aabb;

use crate::{color::Color, deformation::Deformation, detail::Details};

/// A vertex of a mesh, laid out for a vertex buffer: 36 bytes. The position and the normal are three `f32`s each, the
/// UV is two, and the colour is four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Vertex {
    /// Where it is, in the mesh's local coordinates.
    pub position: Vec3,
    /// The direction that the surface faces; zero asks [`Mesh::new`] for flat shading.
    pub normal: Vec3,
    /// Where it is in the texture, from (0, 0) at the top left to (1, 1).
    pub uv: Vec2,
    /// Multiplies the material's colour.
    pub color: Color,
}

impl Vertex {
    /// A white vertex with no normal.
    pub const fn at(position: Vec3) -> Self {
        Self { position, normal: Vec3::ZERO, uv: Vec2::ZERO, color: Color::WHITE }
    }
}

/// Optional attributes of a [`Vertex`], which a material's [`Maps`](crate::Maps) use. They go in a second vertex
/// buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct VertexExtra {
    /// The second set of texture coordinates, for the maps that do not use [`Vertex::uv`].
    pub second_uv: Vec2,
    /// The tangent (the direction of a normal map's red axis), then 1 or -1 for the sign of the bitangent (its green
    /// axis). If all four are zero, the shader derives them from the texture coordinates.
    pub tangent: [f32; 4],
}

/// Why some vertices and indices are not a mesh.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MeshError {
    /// The number of indices is not a multiple of three.
    #[error("{0} indices do not make whole triangles")]
    PartialTriangle(usize),
    /// An index is past the last vertex.
    #[error("index {index} is out of range: the mesh has {vertices} vertices")]
    IndexOutOfRange {
        /// The index.
        index: u32,
        /// The number of vertices.
        vertices: usize,
    },
    /// The position of this vertex is NaN or infinite.
    #[error("the position of vertex {0} is not finite")]
    NotFinite(usize),
    /// The number of vertices plus the number of indices does not fit in a `u32`.
    #[error("the mesh has 2³² or more vertices and indices")]
    TooLarge,
    /// There is not one [`VertexExtra`] for each vertex.
    #[error("{0} extras are not one for each vertex")]
    ExtraCount(usize),
}

/// Indexed triangles, whose front faces wind counter-clockwise; or else lines or points.
///
/// ```
/// # use spaces_render::{Mesh, Vertex, glam::Vec3};
/// let corners = [Vec3::ZERO, Vec3::X, Vec3::Y].map(Vertex::at);
/// let triangle = Mesh::new(corners.to_vec(), vec![0, 1, 2])?;
/// assert_eq!(triangle.vertices()[0].normal, Vec3::Z);
/// # Ok::<(), spaces_render::MeshError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Mesh {
    vertices: Vec<Vertex>,
    indices: Vec<u32>,
    pub(crate) bounds: Aabb,
    extras: Vec<VertexExtra>,
    lines: Vec<[u32; 2]>,
    is_points: bool,
    pub(crate) details: Details,
    pub(crate) deformation: Deformation,
}

impl Mesh {
    /// A mesh with three indices for each triangle. A triangle with a corner whose normal is zero
    /// (or not finite) is shaded flat.
    pub fn new(vertices: Vec<Vertex>, indices: Vec<u32>) -> Result<Self, MeshError> {
        Self::with_extras(vertices, Vec::new(), indices)
    }

    /// Like [`new`](Self::new), with extra attributes. `extras` has one entry for each vertex, or is empty.
    pub fn with_extras(
        mut vertices: Vec<Vertex>,
        mut extras: Vec<VertexExtra>,
        mut indices: Vec<u32>,
    ) -> Result<Self, MeshError> {
        if !indices.len().is_multiple_of(3) {
            return Err(MeshError::PartialTriangle(indices.len()));
        }
        if ![0, vertices.len()].contains(&extras.len()) {
            return Err(MeshError::ExtraCount(extras.len()));
        }
        check(&vertices, &indices)?;
        if !vertices.iter().all(has_normal) {
            let origins;
            (vertices, origins) = with_flat_normals(&vertices, &mut indices);
            extras =
                origins.iter().filter_map(|&origin| extras.get(origin as usize).copied()).collect();
        }
        Ok(Self { indices, extras, ..Self::around(vertices) })
    }

    /// Lines one pixel wide, each between two vertices. Where the normal is zero they are unlit.
    pub fn of_lines(vertices: Vec<Vertex>, lines: Vec<[u32; 2]>) -> Result<Self, MeshError> {
        check(&vertices, lines.as_flattened())?;
        Ok(Self { lines, ..Self::around(vertices) })
    }

    /// A dot for each vertex. Where the normal is zero it is unlit.
    pub fn of_points(vertices: Vec<Vertex>) -> Result<Self, MeshError> {
        check(&vertices, &[])?;
        Ok(Self { is_points: true, ..Self::around(vertices) })
    }

    pub(crate) fn around(vertices: Vec<Vertex>) -> Self {
        let bounds = match vertices.is_empty() {
            true => Aabb::new(Vec3::ZERO, Vec3::ZERO),
            false => Aabb::from_points(vertices.iter().map(|vertex| vertex.position)),
        };
        let (indices, extras, lines, details, deformation) = Default::default();
        Self { vertices, indices, bounds, extras, lines, is_points: false, details, deformation }
    }

    /// The extra attributes of each vertex. It is empty if the mesh has none.
    pub fn extras(&self) -> &[VertexExtra] {
        &self.extras
    }

    /// Two indices into [`vertices`](Self::vertices) for each line. A mesh that has any has no triangles.
    pub fn lines(&self) -> &[[u32; 2]] {
        &self.lines
    }

    /// The vertices, if it is a mesh of points, and otherwise none.
    pub fn points(&self) -> &[Vertex] {
        if self.is_points { &self.vertices } else { &[] }
    }

    /// The vertices.
    pub fn vertices(&self) -> &[Vertex] {
        &self.vertices
    }

    /// Three indices into [`vertices`](Self::vertices) for each triangle.
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// The smallest box around the vertices; the origin if there are none.
    pub fn bounds(&self) -> Aabb {
        self.bounds
    }
}

fn check(vertices: &[Vertex], indices: &[u32]) -> Result<(), MeshError> {
    if u32::try_from(vertices.len() + indices.len()).is_err() {
        return Err(MeshError::TooLarge);
    }
    if let Some(&index) = indices.iter().find(|&&index| index as usize >= vertices.len()) {
        return Err(MeshError::IndexOutOfRange { index, vertices: vertices.len() });
    }
    let broken = vertices.iter().position(|vertex| !vertex.position.is_finite());
    broken.map_or(Ok(()), |vertex| Err(MeshError::NotFinite(vertex)))
}

fn has_normal(vertex: &Vertex) -> bool {
    vertex.normal.try_normalize().is_some()
}

/// Rebuilds the vertices with flat normals where normals are missing. Such a vertex is duplicated if its triangles face
/// different ways. Also returns the original index of each new vertex.
fn with_flat_normals(vertices: &[Vertex], indices: &mut [u32]) -> (Vec<Vertex>, Vec<u32>) {
    let mut origins = Vec::with_capacity(vertices.len());
    let mut out: Vec<Vertex> = Vec::with_capacity(vertices.len());
    let mut latest_copy: Vec<Option<u32>> = vec![None; vertices.len()];
    for triangle in indices.as_chunks_mut::<3>().0 {
        let mut corners = triangle.map(|index| vertices[index as usize]);
        if !corners.iter().all(has_normal) {
            let [a, b, c] = corners.map(|corner| corner.position.as_dvec3());
            let normal = (b - a).cross(c - a).normalize_or_zero().as_vec3();
            corners = corners.map(|corner| Vertex { normal, ..corner });
        }
        for (index, corner) in triangle.iter_mut().zip(corners) {
            let copy = &mut latest_copy[*index as usize];
            *index = copy.filter(|&copy| out[copy as usize] == corner).unwrap_or_else(|| {
                out.push(corner);
                origins.push(*index);
                out.len() as u32 - 1
            });
            *copy = Some(*index);
        }
    }
    (out, origins)
}

/// Renumbers indices so that unused vertices are left out. Returns the original index of each vertex that remains.
pub(crate) fn compact(indices: &mut [u32]) -> Vec<u32> {
    let mut used = indices.to_vec();
    used.sort_unstable();
    used.dedup();
    for index in indices {
        *index = used.partition_point(|other| other < index) as u32;
    }
    used
}
