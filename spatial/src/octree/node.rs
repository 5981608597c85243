//! A node of the octree, and the cube of space that it stands for.

use glam::{BVec3, Vec3};

use crate::geometry::Aabb;
use crate::scene::boxes::Boxes;

/// How far an object may reach from the middle of its cell, as a multiple of half the cell's width.
const LOOSENESS: f32 = 1.25;

/// The index of the root node. The root is never a child, so this value also marks a missing child.
pub(super) const ROOT: u32 = 0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cell {
    center: Vec3,
    half: f32,
}

impl Cell {
    pub(super) fn around(bounds: &Aabb) -> Self {
        Self { center: bounds.center(), half: bounds.half_size().max_element() }
    }

    pub(super) fn doubled(self) -> Self {
        Self { half: (self.half * 2.0).min(f32::MAX), ..self }
    }

    pub(super) fn cube(&self) -> Aabb {
        Aabb::from_center(self.center, Vec3::splat(self.half))
    }

    #[inline]
    pub(super) fn fits(&self, bounds: &Aabb) -> bool {
        Aabb::from_center(self.center, Vec3::splat(self.half * LOOSENESS)).contains(bounds)
    }

    /// The octant that holds the middle of the box, if the box fits in it.
    #[inline]
    pub(super) fn octant_for(&self, bounds: &Aabb) -> Option<(usize, Self)> {
        let high: BVec3 = bounds.center().cmpge(self.center);
        let half = self.half * 0.5;
        let center = self.center + Vec3::select(high, Vec3::splat(half), Vec3::splat(-half));
        let octant = Self { center, half };
        octant.fits(bounds).then_some((high.bitmask() as usize, octant))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Node<Id> {
    /// A box around all objects here and below. It grows as they move, and shrinks on a split or merge.
    pub(super) bounds: Aabb,
    /// Whether the node has been split, so that an object that fits in one of its octants goes to that child. Only a
    /// split node has children.
    pub(super) split: bool,
    pub(super) depth: u8,
    /// The number of objects in this node and its descendants.
    pub(super) count: u32,
    pub(super) children: [u32; 8],
    pub(super) objects: Boxes<Id>,
    /// For each of `objects`, the index of its entry in `Tree::places`, which maps handles to nodes.
    pub(super) slots: Vec<u32>,
    pub(super) cell: Cell,
    pub(super) parent: u32,
}

impl<Id> Node<Id> {
    pub(super) fn new(cell: Cell, parent: u32, depth: u8, split: bool) -> Self {
        Self {
            bounds: Aabb::EMPTY,
            split,
            depth,
            count: 0,
            children: [ROOT; 8],
            objects: Boxes::default(),
            slots: Vec::new(),
            cell,
            parent,
        }
    }

    pub(super) fn children(&self) -> impl Iterator<Item = u32> + use<Id> {
        self.children.into_iter().filter(|&child| child != ROOT)
    }
}
