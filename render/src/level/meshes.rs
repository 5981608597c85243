//! The meshes of a level. Each glTF primitive that a node uses becomes one `Piece`, shared by all
//! nodes that use it. A sheared or posed node instead gets its own copy, with the shear or pose
//! baked into the vertices.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

use glam::{Affine3A, Mat3A};
use gltf::json::{self, Index};

use super::document::item;
use super::error::Fault;
use super::instances::Instances;
use super::nodes::Node;
use super::pose::Pose;
use super::primitive::Primitive;
use super::source::Source;
use crate::mesh::Mesh;

/// Roughly the bytes that an entity or an asset takes, including its name and its entry in a lookup structure. The
/// level's memory budget is charged in this unit.
pub(super) const OBJECT_SIZE: usize = 512;

/// Where in the file a piece comes from. Saves may hold this in the mesh's name, so it must depend on nothing but the
/// file.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    mesh: usize,
    pub(super) primitive: usize,
    /// The node whose shear or pose is baked into the piece.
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
    /// For each instanced node, the transform of each instance within the node.
    pub(super) instances: HashMap<usize, Instances>,
}

impl Meshes {
    pub(super) fn read(source: &Source<'_>, nodes: &[Node]) -> Result<Self, Fault> {
        let mut meshes =
            Self { pieces: Vec::new(), of_node: Vec::new(), instances: HashMap::new() };
        let is_plain = |node: &Node| {
            let json = &source.document.nodes[node.index];
            node.shear.is_none() && json.skin.is_none() && json.weights.is_none()
        };
        let plain =
            nodes.iter().filter(|node| is_plain(node)).filter_map(|node| Some(node.mesh?.value()));
        let (mut shared, mut named) =
            (HashMap::<usize, Range<usize>>::new(), HashSet::<usize>::from_iter(plain));
        let mut placements = vec![Affine3A::IDENTITY; source.document.nodes.len()];
        for node in nodes {
            placements[node.index] =
                node.to_level * Affine3A::from_mat3(node.shear.unwrap_or_default().into());
        }
        for (position, node) in nodes.iter().enumerate() {
            let (at_node, is_plain) = (|fault: Fault| fault.at_node(&node.label), is_plain(node));
            let pieces = match node.mesh {
                None => 0..0,
                Some(mesh) if is_plain && shared.contains_key(&mesh.value()) => {
                    shared[&mesh.value()].clone()
                }
                Some(mesh) => {
                    // One copy of a mesh is named without the `@node` suffix: the shared copy or, if there is none, the
                    // first copy that has no shear.
                    let is_first = is_plain || (node.shear.is_none() && named.insert(mesh.value()));
                    let pieces =
                        meshes.add(source, (mesh, node), is_first, &placements).map_err(at_node)?;
                    shared.extend(is_plain.then(|| (mesh.value(), pieces.clone())));
                    pieces
                }
            };
            // A node's first piece is not charged to the memory budget. The node takes up JSON of its own, so that cost
            // is already in proportion to the file's size.
            source.budget.spend(pieces.len().saturating_sub(1), OBJECT_SIZE).map_err(at_node)?;
            if !pieces.is_empty() && Instances::are_given(source, node) {
                let instances = Instances::read(source, node, pieces.len()).map_err(at_node)?;
                meshes.instances.insert(position, instances);
            }
            meshes.of_node.push(pieces);
        }
        Ok(meshes)
    }

    /// The pieces of a node that have triangles, each with its number.
    pub(super) fn solid(&self, node: usize) -> impl Iterator<Item = (usize, &Mesh)> {
        let pieces = self.of_node[node].clone().map(|number| (number, &self.pieces[number].mesh));
        pieces.filter(|(_, mesh)| !mesh.indices().is_empty())
    }

    pub(super) fn of(&self, node: usize) -> impl Iterator<Item = &Mesh> {
        self.solid(node).map(|(_, mesh)| mesh)
    }

    fn add(
        &mut self,
        source: &Source<'_>,
        (index, node): (Index<json::Mesh>, &Node),
        is_first: bool,
        placements: &[Affine3A],
    ) -> Result<Range<usize>, Fault> {
        let start = self.pieces.len();
        let primitives = &item(&source.document.meshes, index, "mesh")?.primitives;
        source.budget.spend(primitives.len(), OBJECT_SIZE)?;
        let (pose, extended) =
            (Pose::of(source, node, placements), &source.document.extended.meshes[index.value()]);
        let shear = match node.shear {
            Some(shear) if !Instances::are_given(source, node) => shear,
            _ => Mat3A::IDENTITY,
        };
        for (number, (primitive, extended)) in
            primitives.iter().zip(&extended.primitives).enumerate()
        {
            let origin = Origin {
                mesh: index.value(),
                primitive: number,
                node: (!is_first).then_some(node.index),
            };
            let mesh = Primitive::open(source, primitive, &extended.extensions)
                .and_then(|primitive| primitive.mesh(&pose, shear))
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
