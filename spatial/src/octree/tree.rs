//! The octree's nodes, and how objects are placed in them.
//!
//! - An object is stored in the deepest existing node whose loose cell (the cell plus a margin) it fitted in when it
//!   was placed. It stays in a leaf for as long as it fits there. An object that fits nowhere is stored in the root.
//! - Queries rely only on `Node::bounds`, never on cells, so rounding in a cell cannot lose anything.
//! - No node but the root is empty, and none is deeper than the depth limit, which bounds recursion.
//! - `places` maps an object's slot (its handle's index) to its node and position, and each node's `slots` maps
//!   positions back to slots.

use std::mem;

use glam::Vec3;

use super::config::OctreeConfig;
use super::node::{Cell, Node, ROOT};
use crate::geometry::Aabb;
use crate::scene::slots::Slots;
use crate::scene::{ObjectHandle, SceneError};

#[derive(Clone, Copy, Debug, Default)]
struct Place {
    node: u32,
    position: u32,
}

#[derive(Clone, Copy)]
struct Object<Id> {
    slot: u32,
    id: Id,
    bounds: Aabb,
}

#[derive(Clone, Debug)]
pub(super) struct Tree<Id> {
    config: OctreeConfig,
    /// Empty until the first insert.
    pub(super) nodes: Vec<Node<Id>>,
    free_nodes: Vec<u32>,
    places: Slots<Place>,
    /// The tree is rebuilt under a new root cell when more objects than this are stored in the root node itself.
    refit_above: usize,
}

impl<Id: Copy> Tree<Id> {
    pub(super) fn new(config: OctreeConfig) -> Self {
        Self {
            config,
            nodes: Vec::new(),
            free_nodes: Vec::new(),
            places: Slots::new(),
            refit_above: config.bucket_limit as usize,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    pub(super) fn get(&self, handle: ObjectHandle) -> Result<(Id, Aabb), SceneError> {
        let place = self.place(handle)?;
        Ok(self.nodes[place.node as usize].objects.get(place.position as usize))
    }

    pub(super) fn insert(&mut self, id: Id, bounds: Aabb) -> Result<ObjectHandle, SceneError> {
        SceneError::check(&bounds)?;
        let handle = self.places.insert(Place::default())?;
        if self.nodes.is_empty() {
            self.reset_root(self.config.root.as_ref().map(Cell::around));
        }
        self.add(Object { slot: handle.index(), id, bounds });
        Ok(handle)
    }

    #[inline]
    pub(super) fn update(&mut self, handle: ObjectHandle, bounds: Aabb) -> Result<(), SceneError> {
        let place = self.place(handle)?;
        let node = &mut self.nodes[place.node as usize];
        if !node.split && bounds.is_valid_within(&node.bounds) {
            node.objects.set_bounds(place.position as usize, &bounds);
            return Ok(());
        }
        self.relocate(handle, place, bounds)
    }

    #[inline(never)]
    fn relocate(
        &mut self,
        handle: ObjectHandle,
        place: Place,
        bounds: Aabb,
    ) -> Result<(), SceneError> {
        SceneError::check(&bounds)?;
        let node = &mut self.nodes[place.node as usize];
        let sinks = node.split && node.cell.octant_for(&bounds).is_some();
        if sinks || !(place.node == ROOT || node.cell.fits(&bounds)) {
            let id = self.take(place);
            self.add(Object { slot: handle.index(), id, bounds });
            return Ok(());
        }
        node.objects.set_bounds(place.position as usize, &bounds);
        let mut node = node;
        while !node.bounds.contains(&bounds) {
            node.bounds = node.bounds.union(&bounds);
            let parent = node.parent;
            node = &mut self.nodes[parent as usize];
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, handle: ObjectHandle) -> Result<Id, SceneError> {
        let id = self.take(self.place(handle)?);
        self.places.remove(handle.index());
        Ok(id)
    }

    #[inline]
    fn place(&self, handle: ObjectHandle) -> Result<Place, SceneError> {
        self.places.get(handle).copied()
    }

    /// Replaces all nodes with an empty root. If `cell` is `None`, the root cannot split until `refit` gives it a cell.
    fn reset_root(&mut self, cell: Option<Cell>) {
        let split = cell.is_some() && self.config.min_depth > 0;
        self.free_nodes.clear();
        self.nodes = vec![Node::new(cell.unwrap_or_default(), ROOT, 0, split)];
    }

    fn add(&mut self, object: Object<Id>) {
        let at = self.sink(ROOT, object);
        if at == ROOT && self.config.root.is_none() {
            if self.nodes[ROOT as usize].objects.len() > self.refit_above {
                self.refit();
            }
        } else {
            self.split_if_full(at);
        }
    }

    /// Puts an object in the deepest node that it fits, from `at` down, and returns that node.
    fn sink(&mut self, mut at: u32, object: Object<Id>) -> u32 {
        loop {
            let node = &mut self.nodes[at as usize];
            node.count += 1;
            node.bounds = node.bounds.union(&object.bounds);
            let octant = node.split.then(|| node.cell.octant_for(&object.bounds)).flatten();
            let Some((octant, cell)) = octant else {
                let position = node.objects.len() as u32;
                self.places[object.slot] = Place { node: at, position };
                node.objects.push(object.id, &object.bounds);
                node.slots.push(object.slot);
                return at;
            };
            at = match node.children[octant] {
                ROOT => self.sprout(at, octant, cell),
                child => child,
            };
        }
    }

    fn sprout(&mut self, parent: u32, octant: usize, cell: Cell) -> u32 {
        let depth = self.nodes[parent as usize].depth + 1;
        let node = Node::new(cell, parent, depth, depth < self.config.min_depth);
        let at = self.free_nodes.pop().unwrap_or(self.nodes.len() as u32);
        match self.nodes.get_mut(at as usize) {
            Some(free) => *free = node,
            None => self.nodes.push(node),
        }
        self.nodes[parent as usize].children[octant] = at;
        at
    }

    fn split_if_full(&mut self, at: u32) {
        let node = &self.nodes[at as usize];
        let full = node.count > self.config.bucket_limit && node.depth < self.config.max_depth;
        if full && !node.split {
            self.rearrange(at, true);
            self.nodes[at as usize].children().for_each(|child| self.split_if_full(child));
        }
    }

    /// Removes all objects at or below a node and inserts them again: into its children if `split` is true, and
    /// otherwise into the node itself.
    fn rearrange(&mut self, at: u32, split: bool) {
        let objects = self.drain_subtree(at);
        self.nodes[at as usize].split = split;
        for object in objects {
            self.sink(at, object);
        }
    }

    /// Empties a node, frees its descendants and returns all their objects. The `count` of its ancestors still includes
    /// those objects.
    fn drain_subtree(&mut self, top: u32) -> Vec<Object<Id>> {
        let mut objects = Vec::with_capacity(self.nodes[top as usize].count as usize);
        let mut unvisited = vec![top];
        while let Some(at) = unvisited.pop() {
            let node = &mut self.nodes[at as usize];
            let node = mem::replace(node, Node::new(node.cell, node.parent, node.depth, false));
            objects.extend(node.slots.iter().enumerate().map(|(position, &slot)| {
                let (id, bounds) = node.objects.get(position);
                Object { slot, id, bounds }
            }));
            unvisited.extend(node.children());
            self.free_nodes.extend(node.children());
        }
        objects
    }

    /// Takes an object out of its node, then merges or frees the nodes that this leaves too empty.
    fn take(&mut self, place: Place) -> Id {
        let node = &mut self.nodes[place.node as usize];
        let id = node.objects.swap_remove(place.position as usize);
        node.slots.swap_remove(place.position as usize);
        if let Some(&moved) = node.slots.get(place.position as usize) {
            self.places[moved] = place;
        }

        let (mut at, mut sparse) = (place.node, None);
        loop {
            let node = &mut self.nodes[at as usize];
            node.count -= 1;
            let parent = node.parent;
            if node.count == 0 && at != ROOT {
                *node = Node::new(node.cell, parent, node.depth, false);
                self.free_nodes.push(at);
                let siblings = &mut self.nodes[parent as usize].children;
                *siblings = siblings.map(|child| if child == at { ROOT } else { child });
            } else if node.count == 0 {
                node.bounds = Aabb::EMPTY;
                node.split &= self.config.min_depth > 0;
            } else if node.split
                && node.count <= self.config.bucket_limit / 2
                && node.depth >= self.config.min_depth
            {
                sparse = Some(at);
            }
            if at == ROOT {
                break;
            }
            at = parent;
        }
        if let Some(at) = sparse {
            self.rearrange(at, false);
        }
        if self.len() < self.refit_above / 4 {
            self.refit_above = (self.refit_above / 2).max(self.config.bucket_limit as usize);
        }
        id
    }

    /// Rebuilds the tree under a root that suits the objects, with room for them to spread.
    fn refit(&mut self) {
        let objects = self.drain_subtree(ROOT);
        let limit = self.config.bucket_limit as usize;
        self.reset_root(Some(Cell::around(&bulk(&objects, limit / 16)).doubled()));
        self.nodes[ROOT as usize].split = self.config.max_depth > 0;
        for &object in &objects {
            let at = self.sink(ROOT, object);
            self.split_if_full(at);
        }
        // The next rebuild waits until a fixed fraction of the objects is in the root, which amortises its cost.
        let stuck = self.nodes[ROOT as usize].objects.len();
        self.refit_above = 2 * stuck + limit.max(objects.len() / 64);
    }
}

/// The box around all objects but the furthest few on each side, so that an object flung far away
/// does not use up the tree's depth.
fn bulk<Id>(objects: &[Object<Id>], outliers: usize) -> Aabb {
    let mut values = Vec::with_capacity(objects.len());
    let mut nth = |n: usize, coordinate: &dyn Fn(&Aabb) -> f32| {
        values.clear();
        values.extend(objects.iter().map(|object| coordinate(&object.bounds)));
        *values.select_nth_unstable_by(n, f32::total_cmp).1
    };
    let min = [0, 1, 2].map(|axis| nth(outliers, &|bounds| bounds.min[axis]));
    let max = [0, 1, 2].map(|axis| nth(objects.len() - 1 - outliers, &|bounds| bounds.max[axis]));
    Aabb::new(Vec3::from(min), Vec3::from(max))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    impl Tree<u32> {
        /// Checks the invariants below a node. Returns the number of nodes and the greatest depth.
        fn validate(&self, at: u32) -> (usize, u8) {
            let node = &self.nodes[at as usize];
            for (position, &slot) in node.slots.iter().enumerate() {
                let place = self.places[slot];
                assert_eq!((place.node, place.position as usize), (at, position));
                assert!(node.bounds.contains(&node.objects.get(position).1));
            }
            let (mut count, mut nodes, mut depth) = (node.objects.len() as u32, 1, node.depth);
            for child_at in node.children() {
                let child = &self.nodes[child_at as usize];
                assert!(node.split && child.count > 0 && node.bounds.contains(&child.bounds));
                assert_eq!((child.parent, child.depth), (at, node.depth + 1));
                let below = self.validate(child_at);
                (count, nodes, depth) = (count + child.count, nodes + below.0, depth.max(below.1));
            }
            assert_eq!(count, node.count);
            assert!(at != ROOT || nodes + self.free_nodes.len() == self.nodes.len());
            (nodes, depth)
        }
    }

    fn point(at: Vec3) -> Aabb {
        Aabb::new(at, at)
    }

    fn rooted() -> OctreeConfig {
        OctreeConfig::new().root(Aabb::new(Vec3::ZERO, Vec3::splat(100.0))).unwrap()
    }

    #[test]
    fn it_splits_when_full_and_merges_when_emptied() {
        let mut rng = rand_pcg::Pcg32::seed_from_u64(1);
        let mut anywhere = || point(Vec3::from(rng.random::<[f32; 3]>()) * 100.0);
        for config in [rooted(), OctreeConfig::new()] {
            let mut tree = Tree::new(config.bucket_limit(8));
            let handles: Vec<_> = (0..300).map(|id| tree.insert(id, anywhere()).unwrap()).collect();
            for &handle in &handles {
                tree.update(handle, anywhere()).unwrap();
                assert!(tree.validate(ROOT).0 > 300 / 8);
            }
            assert!(tree.nodes.iter().all(|node| node.objects.len() <= 8));
            for &handle in &handles[4..] {
                tree.remove(handle).unwrap();
                tree.validate(ROOT);
            }
            assert_eq!(tree.validate(ROOT), (1, 0));
        }
    }

    #[test]
    fn a_fixed_depth_holds_for_one_object_and_for_a_crowd() {
        let mut tree = Tree::new(rooted().depth(3, 3).bucket_limit(1));
        for id in 0..50 {
            tree.insert(id, point(Vec3::ONE)).unwrap();
            assert_eq!(tree.validate(ROOT), (4, 3));
        }
    }

    #[test]
    fn a_crowd_at_one_point_has_bounded_depth() {
        for config in [rooted(), OctreeConfig::new().depth(0, 255)] {
            let mut tree = Tree::new(config);
            (0..5_000).for_each(|id| _ = tree.insert(id, point(Vec3::ONE)).unwrap());
            assert_eq!(tree.validate(ROOT), (25, OctreeConfig::DEPTH_LIMIT));
        }
    }

    #[test]
    fn the_root_follows_the_objects_and_ignores_an_outlier() {
        let mut tree = Tree::new(OctreeConfig::new().bucket_limit(32));
        tree.insert(0, point(Vec3::splat(1e30))).unwrap();
        (1..5_000).for_each(|id| _ = tree.insert(id, point(Vec3::X * id as f32)).unwrap());
        tree.validate(ROOT);
        assert!(tree.nodes.iter().all(|node| node.objects.len() < 150));
    }
}
