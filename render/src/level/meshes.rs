//! The triangles of a level. Each glTF primitive that a node uses becomes one `Piece`, shared by
//! all such nodes but those that are sheared, which get a copy with the shear built in.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use glam::{Affine2, Mat3A, Vec2, Vec4Swizzles};
use gltf::json::accessor::Type;
use gltf::json::mesh::{Mode, Primitive, Semantic};
use gltf::json::{self, Index, validation::Checked};

use super::accessor::Accessor;
use super::document::{item, known};
use super::error::{Fault, refuse};
use super::nodes::Node;
use super::source::Source;
use crate::color::Color;
use crate::mesh::{Mesh, Vertex};

/// Roughly what an entity or an asset takes, with its name and its place in an index.
const OBJECT_SIZE: usize = 512;

/// Where in the file a piece comes from. Saves hold this in the mesh's name, so it must follow from
/// the file alone.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    mesh: usize,
    primitive: usize,
    /// The node whose shear is built in.
    node: Option<usize>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.mesh, self.primitive)?;
        self.node.iter().try_for_each(|node| write!(f, "@{node}"))
    }
}

pub(super) struct Piece {
    pub(super) origin: Origin,
    pub(super) mesh: Mesh,
    pub(super) material: Option<Index<json::Material>>,
}

pub(super) struct Meshes {
    pub(super) pieces: Vec<Piece>,
    /// The pieces of each node.
    pub(super) of_node: Vec<Range<usize>>,
}

impl Meshes {
    pub(super) fn read(source: &Source<'_>, nodes: &[Node]) -> Result<Self, Fault> {
        let mut meshes = Self { pieces: Vec::new(), of_node: Vec::new() };
        let mut shared: HashMap<usize, Range<usize>> = HashMap::new();
        for node in nodes {
            let at_node = |fault: Fault| fault.at_node(&node.label);
            let pieces = match (node.mesh, node.shear) {
                (None, _) => 0..0,
                (Some(mesh), Some(_)) => meshes.add(source, mesh, node).map_err(at_node)?,
                (Some(mesh), None) if shared.contains_key(&mesh.value()) => {
                    shared[&mesh.value()].clone()
                }
                (Some(mesh), None) => {
                    let pieces = meshes.add(source, mesh, node).map_err(at_node)?;
                    shared.entry(mesh.value()).or_insert(pieces).clone()
                }
            };
            // A node's first piece is paid for by the node's own text.
            source.budget.spend(pieces.len().saturating_sub(1), OBJECT_SIZE).map_err(at_node)?;
            meshes.of_node.push(pieces);
        }
        Ok(meshes)
    }

    pub(super) fn of(&self, node: usize) -> impl Iterator<Item = &Mesh> {
        self.pieces[self.of_node[node].clone()].iter().map(|piece| &piece.mesh)
    }

    fn add(
        &mut self,
        source: &Source<'_>,
        index: Index<json::Mesh>,
        node: &Node,
    ) -> Result<Range<usize>, Fault> {
        let (shear, node) = (node.shear.unwrap_or(Mat3A::IDENTITY), node.shear.map(|_| node.index));
        let start = self.pieces.len();
        let primitives = &item(&source.document.meshes, index, "mesh")?.primitives;
        source.budget.spend(primitives.len(), OBJECT_SIZE)?;
        for (number, primitive) in primitives.iter().enumerate() {
            let origin = Origin { mesh: index.value(), primitive: number, node };
            let mesh = read(source, primitive, shear)
                .map_err(|fault| fault.within(format_args!("mesh {index}")))?;
            self.pieces.extend(mesh.map(|mesh| Piece {
                origin,
                mesh,
                material: primitive.material,
            }));
        }
        Ok(start..self.pieces.len())
    }
}

/// The mesh of a primitive, unless it has no triangles.
fn read(source: &Source<'_>, primitive: &Primitive, shear: Mat3A) -> Result<Option<Mesh>, Fault> {
    let attribute = |semantic, types: &[Type]| {
        let index = primitive.attributes.get(&Checked::Valid(semantic));
        index.map(|&index| Accessor::open(source, index, types)).transpose()
    };
    let Some(positions) = attribute(Semantic::Positions, &[Type::Vec3])? else { return Ok(None) };
    let (uv_set, uv_transform) = texture_mapping(source, primitive)?;
    let normals = attribute(Semantic::Normals, &[Type::Vec3])?;
    let uvs = attribute(Semantic::TexCoords(uv_set), &[Type::Vec2])?;
    let colors = attribute(Semantic::Colors(0), &[Type::Vec4, Type::Vec3])?;
    if [&normals, &uvs, &colors].into_iter().flatten().any(|other| other.count < positions.count) {
        refuse!("it has more positions than normals, texture coordinates or colours");
    }

    let mut indices = triangles(source, primitive, positions.count)?;
    if shear.determinant() < 0.0 {
        indices.as_chunks_mut::<3>().0.iter_mut().for_each(|triangle| triangle.swap(1, 2));
    }
    let mut used = indices.clone();
    used.sort_unstable();
    used.dedup();
    match used.last() {
        None => return Ok(None),
        Some(&last) if last as usize >= positions.count => {
            refuse!("index {last} is out of range: it has {} vertices", positions.count);
        }
        Some(_) => {}
    }
    for index in &mut indices {
        *index = used.partition_point(|other| other < index) as u32;
    }

    let normal_shear = shear.inverse().transpose();
    let vertices = used.iter().map(|&index| {
        let read =
            |accessor: &Option<Accessor<'_>>| accessor.as_ref().map(|it| it.vector(index as usize));
        Vertex {
            position: shear * positions.vector(index as usize).xyz(),
            normal: (normal_shear * read(&normals).unwrap_or_default().xyz()).normalize_or_zero(),
            uv: uv_transform.transform_point2(read(&uvs).unwrap_or_default().xy()),
            color: read(&colors).map_or(Color::WHITE, |color| Color::from_linear(color.into())),
        }
    });
    Mesh::new(vertices.collect(), indices).map(Some).map_err(Fault::new)
}

/// Three indices for each triangle of a list, strip or fan. Points and lines give none.
fn triangles(
    source: &Source<'_>,
    primitive: &Primitive,
    vertices: usize,
) -> Result<Vec<u32>, Fault> {
    let indices = primitive
        .indices
        .map(|index| Accessor::open(source, index, &[Type::Scalar]))
        .transpose()?;
    let count = indices.as_ref().map_or(vertices, |indices| indices.count);
    let (triangles, corners): (_, fn(usize) -> [usize; 3]) = match known(&primitive.mode, "mode")? {
        Mode::Triangles if count % 3 != 0 => refuse!("{count} corners do not make whole triangles"),
        Mode::Triangles => (count / 3, |n| [3 * n, 3 * n + 1, 3 * n + 2]),
        Mode::TriangleStrip => (count.saturating_sub(2), |n| [n, n + 1 + n % 2, n + 2 - n % 2]),
        Mode::TriangleFan => (count.saturating_sub(2), |n| [n + 1, n + 2, 0]),
        Mode::Points | Mode::Lines | Mode::LineLoop | Mode::LineStrip => return Ok(Vec::new()),
    };
    // Flat shading can give every corner a vertex of its own.
    source.budget.spend(triangles, 3 * (size_of::<Vertex>() + size_of::<u32>()))?;
    let index =
        |corner: usize| indices.as_ref().map_or(corner as u32, |indices| indices.integer(corner));
    Ok((0..triangles).flat_map(corners).map(index).collect())
}

/// Which texture coordinates the base colour uses, and how they are moved.
fn texture_mapping(source: &Source<'_>, primitive: &Primitive) -> Result<(u32, Affine2), Fault> {
    let material = primitive
        .material
        .map(|index| item(&source.document.materials, index, "material"))
        .transpose()?;
    let Some(texture) =
        material.and_then(|it| it.pbr_metallic_roughness.base_color_texture.as_ref())
    else {
        return Ok((0, Affine2::IDENTITY));
    };
    Ok(match texture.extensions.as_ref().and_then(|it| it.texture_transform.as_ref()) {
        None => (texture.tex_coord, Affine2::IDENTITY),
        Some(moved) => {
            // The angle is anticlockwise in a picture whose v points down.
            let (scale, offset) = (Vec2::from(moved.scale.0), Vec2::from(moved.offset.0));
            let transform = Affine2::from_scale_angle_translation(scale, -moved.rotation.0, offset);
            (moved.tex_coord.unwrap_or(texture.tex_coord), transform)
        }
    })
}
