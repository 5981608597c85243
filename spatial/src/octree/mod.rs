//! The loose octree, for objects that mostly stand still.
//!
//! This file has the public API and the searches, `tree` places objects in the nodes, and `node` defines a node. A
//! node's bounds contain everything below it, which lets a search skip or accept the node whole.

mod config;
mod node;
mod tree;

pub use config::OctreeConfig;

use self::node::{Node, ROOT};
use self::tree::Tree;
use crate::geometry::{Aabb, Frustum, Outline, Ray, Segment, Sphere};
use crate::scene::probe::{Pending, Probe, distances};
use crate::scene::{Found, Hit, ObjectHandle, Scene, SceneError};

/// A [`Scene`] for many objects of which most stand still. A query costs in proportion to what it
/// finds, and a small move rarely changes the tree.
///
/// ```
/// use spaces_spatial::{Aabb, Found, Octree, Scene, glam::Vec3};
///
/// let mut forest = Octree::new();
/// for tree in 0..10_000 {
///     let at = Vec3::new((tree % 100) as f32, 0.0, (tree / 100) as f32) * 10.0;
///     forest.insert(tree, Aabb::from_center(at, Vec3::ONE))?;
/// }
///
/// let mut found = Found::new();
/// forest.query_box(&Aabb::new(Vec3::ZERO, Vec3::splat(15.0)), &mut found);
/// found.ids.sort();
/// assert_eq!(found.ids, [0, 1, 100, 101]);
/// # Ok::<(), spaces_spatial::SceneError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Octree<Id> {
    tree: Tree<Id>,
}

impl<Id: Copy> Default for Octree<Id> {
    fn default() -> Self {
        Self::with_config(OctreeConfig::new())
    }
}

impl<Id: Copy> Octree<Id> {
    /// An empty tree whose root cell is fitted to its objects automatically. Allocates nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty tree with settings of your own. Allocates nothing.
    pub fn with_config(config: OctreeConfig) -> Self {
        Self { tree: Tree::new(config) }
    }

    /// An object's id and bounds.
    pub fn get(&self, handle: ObjectHandle) -> Option<(Id, Aabb)> {
        self.tree.get(handle).ok()
    }

    /// Visits each node that the shape may touch. `Pending` says which tests the node's objects still need, such as the
    /// frustum planes that cut the node's box.
    ///
    /// Each node's objects are in a separate allocation, so they are prefetched while the previous node is visited.
    fn search(&self, probe: &impl Probe, mut visit: impl FnMut(&Node<Id>, Pending)) {
        if self.tree.len() == 0 {
            return;
        }
        let mut waiting = None;
        self.descend(ROOT, probe, Pending::ALL, &mut |node, pending| {
            node.objects.prefetch(pending != Pending::NONE);
            if let Some((node, pending)) = waiting.replace((node, pending)) {
                visit(node, pending);
            }
        });
        if let Some((node, pending)) = waiting {
            visit(node, pending);
        }
    }

    fn descend<'a>(
        &'a self,
        at: u32,
        probe: &impl Probe,
        pending: Pending,
        visit: &mut impl FnMut(&'a Node<Id>, Pending),
    ) {
        let node = &self.tree.nodes[at as usize];
        let pending = match pending {
            Pending::NONE => Some(Pending::NONE),
            _ => probe.narrow(pending, &node.bounds),
        };
        let Some(pending) = pending else { return };
        visit(node, pending);
        if node.split {
            node.children().for_each(|child| self.descend(child, probe, pending, visit));
        }
    }
}

#[inline]
fn collect<Id: Copy>(node: &Node<Id>, probe: &impl Probe, pending: Pending, ids: &mut Vec<Id>) {
    if pending == Pending::NONE {
        return ids.extend_from_slice(node.objects.values());
    }
    for word in node.objects.words() {
        word.select(probe.hits(pending, &word), ids);
    }
}

/// Adds a node's visible objects, and its outline if those are wanted.
#[inline]
fn keep<Id: Copy>(node: &Node<Id>, frustum: &Frustum, pending: Pending, found: &mut Found<Id>) {
    collect(node, frustum, pending, &mut found.ids);
    if let Some(outlines) = &mut found.outlines {
        // The root's cell may not have been computed before its first split, so draw the box around its objects
        // instead.
        let whole = node.depth == 0 && !node.split;
        let cube = if whole { node.bounds } else { node.cell.cube() };
        outlines.extend(Segment::edges(&cube, Outline::Node));
    }
}

impl<Id: Copy + Send + Sync> Scene<Id> for Octree<Id> {
    fn insert(&mut self, id: Id, bounds: Aabb) -> Result<ObjectHandle, SceneError> {
        self.tree.insert(id, bounds)
    }

    #[inline]
    fn update(&mut self, handle: ObjectHandle, bounds: Aabb) -> Result<(), SceneError> {
        self.tree.update(handle, bounds)
    }

    fn remove(&mut self, handle: ObjectHandle) -> Result<Id, SceneError> {
        self.tree.remove(handle)
    }

    fn len(&self) -> usize {
        self.tree.len()
    }

    fn bounds(&self) -> Aabb {
        self.tree.nodes.first().map_or(Aabb::EMPTY, |root| root.bounds)
    }

    fn cull(&self, frustum: &Frustum, found: &mut Found<Id>) {
        self.search(frustum, |node, pending| keep(node, frustum, pending, found));
    }

    fn query_box(&self, bounds: &Aabb, found: &mut Found<Id>) {
        self.search(bounds, |node, pending| collect(node, bounds, pending, &mut found.ids));
    }

    fn query_sphere(&self, sphere: &Sphere, found: &mut Found<Id>) {
        self.search(sphere, |node, pending| collect(node, sphere, pending, &mut found.ids));
    }

    fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Id>>) {
        self.search(ray, |node, pending| {
            for word in node.objects.words() {
                hits.ids.extend(distances(ray, word, ray.hits(pending, &word)));
            }
        });
    }
}
