//! A glTF file's nodes, as the joints of a skeleton.

use glam::{Mat3A, Quat};
use serde_json::Value;
use spaces_spatial::Transform;

use super::error::Fault;
use super::extensions::index;
use super::instances::split;
use super::names::make_unique;
use super::nodes::{label, placement};
use super::source::Source;
use crate::animation::Joint;
use crate::handle::Handle;

pub(super) struct Joints {
    /// The joints in depth-first order, which keeps a joint near its ancestors. Joints are posed in SIMD groups of
    /// eight, so posing one joint and its ancestors, as a `Socket` needs, then touches few groups.
    pub all: Vec<Joint>,
    /// For each node of the file, its index in `all`.
    pub positions: Vec<usize>,
}

impl Joints {
    /// Makes a joint of each node. The caller must have checked that the nodes form trees. Nodes outside the scene are
    /// included, since a skin may name them.
    pub fn read(source: &Source<'_>) -> Result<Self, Fault> {
        let (document, nodes) = (source.document, &source.document.nodes);
        let children =
            |node: usize| nodes[node].children.iter().flatten().map(|child| child.value());
        let mut is_top = vec![true; nodes.len()];
        (0..nodes.len()).flat_map(children).for_each(|child| is_top[child] = false);

        // Each joint's name, parent, transform and morph weights.
        let (mut drafts, mut positions) = (Vec::new(), vec![0; nodes.len()]);
        let tops = (0..nodes.len()).rev().filter(|&node| is_top[node]);
        let mut pending = Vec::from_iter(tops.map(|node| (node, None)));
        while let Some((node, mut parent)) = pending.pop() {
            let (mut transform, shear) = placement(&nodes[node], None);
            let name = label(document, node);
            if let Some(shear) = shear {
                let (outer, inner) = unshear(transform, shear);
                drafts.push((format!("{name} (shear)"), parent, outer, Vec::new()));
                (parent, transform) = (Some(drafts.len() - 1), inner);
            }
            positions[node] = drafts.len();
            pending.extend(children(node).rev().map(|child| (child, Some(positions[node]))));
            drafts.push((name, parent, transform, morph_weights(source, node)?));
        }
        make_unique(drafts.iter_mut().map(|draft| (None, &mut draft.0)));
        let all = drafts.into_iter().map(|(name, parent, rest, morph_weights)| Joint {
            name: Handle::from_file(&name),
            parent,
            rest,
            morph_weights,
        });
        Ok(Self { all: all.collect(), positions })
    }

    /// The joint of the node with this number.
    pub fn of(&self, node: &Value) -> Option<&Joint> {
        Some(&self.all[*self.positions.get(index::<()>(node)?.value())?])
    }
}

/// Splits a sheared transform into two nested transforms that have no shear.
fn unshear(transform: Transform, shear: Mat3A) -> (Transform, Transform) {
    let (turn, stretch) = split(shear);
    let rotation: Quat = transform.rotation * stretch.rotation;
    let outer = Transform { rotation, scale: stretch.scale, ..transform };
    (outer, Transform { rotation: turn, ..Transform::IDENTITY })
}

/// A node's morph weights at rest: one for each morph target of its mesh.
fn morph_weights(source: &Source<'_>, node: usize) -> Result<Vec<f32>, Fault> {
    let json = &source.document.nodes[node];
    let Some(mesh) = json.mesh.and_then(|mesh| source.document.meshes.get(mesh.value())) else {
        return Ok(Vec::new());
    };
    source.budget.spend(mesh.primitives.len(), size_of::<usize>())?;
    let counts =
        mesh.primitives.iter().map(|primitive| primitive.targets.as_ref().map_or(0, Vec::len));
    let count = counts.max().unwrap_or(0);
    source.budget.spend(count, 4 * size_of::<usize>())?;
    let given = json.weights.as_ref().or(mesh.weights.as_ref()).into_iter().flatten().copied();
    Ok(given.chain(std::iter::repeat(0.0)).take(count).collect())
}
