//! The tree of nodes, as a list in which parents come first.
//!
//! A node's matrix may shear, which a `Transform` cannot. What a transform cannot express is left over as the node's
//! `shear`: it is baked into the node's meshes, unless the node has GPU instances (see `instances.rs`), and is passed
//! on to its children.

use std::collections::HashSet;

use glam::{Affine3A, Mat3A, Mat4, Quat, Vec3, Vec4};
use gltf::json::{self, Index};
use serde_json::Value;
use spaces_ecs::Key;
use spaces_spatial::Transform;

use super::budget::Budget;
use super::document::{Document, item};
use super::error::{Fault, refuse};
use super::names::{Role, make_unique, parse_name, path_part};
use super::source::Source;
use crate::camera::Lens;

pub(super) struct Node {
    /// Its position in the file.
    pub(super) index: usize,
    /// Its name in the file.
    pub(super) label: String,
    /// Its name in a space: valid as one component of an entity path, and unique among its siblings.
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) parent: Option<usize>,
    pub(super) transform: Transform,
    pub(super) shear: Option<Mat3A>,
    pub(super) to_level: Affine3A,
    /// The nearest room (a node named `…-room`) among itself and its ancestors, and the transform from this node to
    /// that room.
    pub(super) room: Option<(usize, Affine3A)>,
    pub(super) mesh: Option<Index<json::Mesh>>,
    pub(super) lens: Option<Lens>,
    /// False if `KHR_node_visibility` hides it or one of its ancestors.
    pub(super) is_visible: bool,
    /// For a portal, the node's glTF `extras`, which hold its custom properties.
    pub(super) extras: Value,
}

impl Node {
    pub(super) fn is_drawn(&self) -> bool {
        self.is_visible && !matches!(self.role, Role::Bound | Role::Portal)
    }
}

/// The nodes of the document's default scene.
pub(super) fn read(source: &Source<'_>) -> Result<Vec<Node>, Fault> {
    let document = source.document;
    let mut nodes: Vec<Node> = Vec::new();
    let mut pending: Vec<_> = roots(document)?.into_iter().rev().map(|root| (root, None)).collect();
    while let Some((index, parent)) = pending.pop() {
        let node = convert(source, index, parent, &nodes);
        let children = document.nodes[index].children.iter().flatten();
        pending.extend(children.rev().map(|child| (child.value(), Some(nodes.len()))));
        nodes.push(node.map_err(|fault| fault.at_node(&label(document, index)))?);
    }
    // A file with no rooms is an ordinary model. There a node with a name such as "magic-portal" is meant to be drawn,
    // and is not a portal between rooms.
    if !nodes.iter().any(|node| node.role == Role::Room) {
        nodes
            .iter_mut()
            .filter(|node| node.role == Role::Portal)
            .for_each(|node| node.role = Role::Plain);
    }
    make_unique(nodes.iter_mut().map(|node| (node.parent, &mut node.name)));
    Ok(nodes)
}

pub(super) fn label(document: &Document, index: usize) -> String {
    let name = document.nodes[index].name.clone().filter(|name| !name.trim().is_empty());
    name.unwrap_or_else(|| format!("node{index}"))
}

/// Checks that the nodes form trees, and returns the roots of those in the default scene.
fn roots(document: &Document) -> Result<Vec<usize>, Fault> {
    let fault = |index, cause| Fault::new(cause).at_node(&label(document, index));
    let children = |index: usize| document.nodes[index].children.iter().flatten().copied();
    let all = 0..document.nodes.len();
    let mut has_parent = vec![false; all.len()];
    for (index, child) in
        all.clone().flat_map(|index| children(index).map(move |child| (index, child)))
    {
        item(&document.nodes, child, "node")
            .map_err(|fault| fault.at_node(&label(document, index)))?;
        if std::mem::replace(&mut has_parent[child.value()], true) {
            return Err(fault(child.value(), "it has two parents"));
        }
    }
    let mut top_of: Vec<_> =
        all.clone().map(|index| (!has_parent[index]).then_some(index)).collect();
    let tops: Vec<_> = top_of.iter().flatten().copied().collect();
    let mut pending = tops.clone();
    while let Some(index) = pending.pop() {
        for child in children(index) {
            top_of[child.value()] = top_of[index];
            pending.push(child.value());
        }
    }
    if let Some(index) = top_of.iter().position(Option::is_none) {
        return Err(fault(index, "its parents form a cycle"));
    }
    if document.scene.is_none() && document.scenes.is_empty() {
        return Ok(tops);
    }
    // Some exporters list every node in the scene, not just the roots.
    let (mut roots, mut listed) = (Vec::new(), HashSet::new());
    for &node in &item(&document.scenes, document.scene.unwrap_or(Index::new(0)), "scene")?.nodes {
        item(&document.nodes, node, "node")?;
        roots.extend(top_of[node.value()].filter(|&top| listed.insert(top)));
    }
    Ok(roots)
}

fn convert(
    source: &Source<'_>,
    index: usize,
    parent: Option<usize>,
    earlier: &[Node],
) -> Result<Node, Fault> {
    let document = source.document;
    let (json, above) = (&document.nodes[index], parent.map(|parent| &earlier[parent]));
    let (transform, shear) = placement(json, above.and_then(|above| above.shear));
    let local = transform.to_affine();
    let to_level = above.map_or(local, |above| above.to_level * local);
    if !to_level.is_finite() || shear.is_some_and(|shear| !shear.is_finite()) {
        refuse!("its transform is not finite");
    }
    let label = label(document, index);
    let outer_room =
        above.and_then(|above| above.room).map(|(room, to_room)| (room, to_room * local));
    let (role, room) = match parse_name(&label).1 {
        Role::Room => (Role::Room, Some((earlier.len(), Affine3A::IDENTITY))),
        Role::Bound if outer_room.is_none() => (Role::Plain, None),
        role => (role, outer_room),
    };
    let camera = json.camera.map(|camera| item(&document.cameras, camera, "camera")).transpose()?;
    let lens = camera
        .and_then(|camera| source.optional(format_args!("the camera of {label:?}"), lens(camera)));
    let extras = if role == Role::Portal { json.extras.as_ref() } else { None };
    let extras = extras.map(|extras| serde_json::from_str(extras.get())).transpose();
    Ok(Node {
        index,
        name: path_part(&label),
        label,
        role,
        parent,
        transform,
        shear,
        to_level,
        room,
        mesh: json.mesh,
        is_visible: above.is_none_or(|above| above.is_visible)
            && document.extended.nodes[index].extensions["KHR_node_visibility"]["visible"] != false,
        lens,
        extras: extras.map_err(|error| Fault::new(error).within("its extras"))?.unwrap_or_default(),
    })
}

/// A node's transform and the shear left over, given the shear that its parent left.
pub(super) fn placement(json: &json::Node, inherited: Option<Mat3A>) -> (Transform, Option<Mat3A>) {
    let rotation = json.rotation.and_then(|rotation| Vec4::from(rotation.0).try_normalize());
    let plain = Transform {
        translation: json.translation.map_or(Vec3::ZERO, Vec3::from),
        rotation: rotation.map_or(Quat::IDENTITY, Quat::from_vec4),
        scale: json.scale.map_or(Vec3::ONE, Vec3::from),
    };
    if json.matrix.is_none() && inherited.is_none() {
        return (plain, None);
    }
    let own = json
        .matrix
        .map_or(plain.to_affine(), |columns| Affine3A::from_mat4(Mat4::from_cols_array(&columns)));
    let Affine3A { matrix3, translation } =
        Affine3A::from_mat3(inherited.unwrap_or_default().into()) * own;

    let turn = rotation_of(matrix3);
    let rest = turn.transpose() * matrix3;
    let scale = Vec3::new(rest.x_axis.x, rest.y_axis.y, rest.z_axis.z);
    let upright = (0..3).all(|axis| {
        rest.col(axis).abs_diff_eq(glam::Vec3A::AXES[axis] * scale[axis], scale[axis].abs() * 1e-5)
    });
    let (translation, rotation) = (translation.into(), Quat::from_mat3a(&turn).normalize());
    let scale = if upright { scale } else { Vec3::ONE };
    (Transform { translation, rotation, scale }, (!upright).then_some(rest))
}

/// The rotation of a matrix that may shear. It keeps the direction of Z exactly, and that of Y as nearly as it can, so
/// that a sheared camera looks the right way.
pub(crate) fn rotation_of(matrix: Mat3A) -> Mat3A {
    let z = matrix.z_axis.normalize_or(glam::Vec3A::Z);
    let x = matrix.y_axis.normalize_or_zero().cross(z).reject_from_normalized(z);
    let x = if x.length() > 1e-3 { x.normalize() } else { z.any_orthonormal_vector() };
    Mat3A::from_cols(x, z.cross(x), z)
}

fn lens(camera: &json::Camera) -> Result<Lens, Fault> {
    match (&camera.perspective, &camera.orthographic) {
        (Some(lens), _)
            if lens.yfov > 0.0
                && lens.yfov < std::f32::consts::PI
                && lens.znear > 0.0
                && lens.znear < lens.zfar.unwrap_or(f32::INFINITY) =>
        {
            Ok(Lens::Perspective { fov_y: lens.yfov, near: lens.znear, far: lens.zfar })
        }
        (None, Some(lens))
            if (lens.ymag * 2.0).is_normal() && (lens.zfar - lens.znear).is_normal() =>
        {
            Ok(Lens::Orthographic {
                height: lens.ymag.abs() * 2.0,
                near: lens.znear,
                far: lens.zfar,
            })
        }
        _ => refuse!("it can see nothing: check its angle or size, and its near and far planes"),
    }
}

/// The shortest relative entity path from one node to another, such as `../hall`.
pub(super) fn key(nodes: &[Node], from: usize, to: usize, budget: &Budget) -> Result<Key, Fault> {
    let (mut from, mut to) = (Some(from), Some(to));
    let (mut ups, mut downs) = (Vec::new(), Vec::new());
    // A parent comes before its children, so the later of the two nodes cannot be an ancestor of the other. Step up
    // from that one until they meet.
    while from != to
        && let Some(later) = from.max(to)
    {
        let (end, steps, step) = if from > to {
            (&mut from, &mut ups, "..")
        } else {
            (&mut to, &mut downs, &*nodes[later].name)
        };
        budget.spend(1, step.len() + 32)?;
        steps.push(step);
        *end = nodes[later].parent;
    }
    ups.extend(downs.into_iter().rev());
    Ok(Key::new(&ups.join("/")))
}
