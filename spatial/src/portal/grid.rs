//! A grid over the rooms of a floorplan, which finds those around a small box in one or two SIMD tests.

use std::ops::Range;

use glam::{UVec3, Vec3, Vec3A};

use crate::geometry::{Aabb, Convex};
use crate::octree::Octree;
use crate::scene::boxes::{BLOCK, Block, bits};
use crate::scene::probe::{Pending, Probe};
use crate::scene::{Found, Scene};
use crate::util::simd::Baseline;

/// How far a box may reach beyond the cell of its middle, in cells.
const MARGIN: f32 = 0.25;

/// A cell with more rooms than this is no quicker than a tree.
const MOST_ROOMS: usize = 32;

#[derive(Clone)]
pub(super) struct Grid {
    origin: Vec3,
    /// The cells to a unit of length.
    density: f32,
    size: UVec3,
    /// The coordinates of the last cell.
    last: Vec3A,
    cells: Vec<Cell>,
    /// The boxes of each cell's rooms, and their nodes, ascending.
    blocks: Vec<(Block, [u32; BLOCK])>,
}

#[derive(Clone)]
struct Cell {
    /// It lists every room that touches this box.
    reach: Aabb,
    blocks: Range<usize>,
    /// A part of the cell that rooms fill without a gap, or else empty.
    filled: Aabb,
}

impl Grid {
    /// `rooms` has the nodes that are within `bounds`, and `shape` gives their shapes.
    pub(super) fn new<'a>(
        rooms: &Octree<u32>,
        bounds: &Aabb,
        shape: impl Fn(u32) -> &'a Convex,
    ) -> Self {
        let bounds_of = |node| shape(node).padded_bounds();
        let extent = (bounds.max - bounds.min).max(Vec3::ZERO);
        let size_at = |edge: f32| (extent / edge).ceil().max(Vec3::ONE);
        let finer = std::iter::successors(Some(extent.max_element()), |edge| Some(edge * 0.9));
        let fits = |&edge: &f32| {
            edge.is_normal() && size_at(edge).element_product() <= 2.0 * rooms.len() as f32
        };
        let (mut cells, mut blocks, mut near) = (Vec::new(), Vec::new(), Found::new());
        let Some(edge) = finer.take_while(fits).last() else {
            return Self {
                origin: Vec3::ZERO,
                density: 0.0,
                size: UVec3::ONE,
                last: Vec3A::ZERO,
                cells,
                blocks,
            };
        };
        let size = size_at(edge).as_uvec3();
        for number in 0..size.element_product() {
            let cell =
                UVec3::new(number % size.x, number / size.x % size.y, number / size.x / size.y);
            let corner = |offset: f32| bounds.min + (cell.as_vec3() + offset) * edge;
            // The cells at the rim reach out without end, since there are no rooms beyond them.
            let reach = Aabb::new(
                Vec3::select(cell.cmpeq(UVec3::ZERO), Vec3::MIN, corner(-MARGIN)),
                Vec3::select(cell.cmpeq(size - 1), Vec3::MAX, corner(1.0 + MARGIN)),
            );
            near.clear();
            rooms.query_box(&reach, &mut near);
            near.ids.sort_unstable();
            let (start, listed) = (blocks.len(), near.ids.len() <= MOST_ROOMS);
            for nodes in near.ids.chunks(BLOCK).filter(|_| listed) {
                let mut entry = (Block::EMPTY, [0; BLOCK]);
                entry.1[..nodes.len()].copy_from_slice(nodes);
                nodes
                    .iter()
                    .enumerate()
                    .for_each(|(lane, &node)| entry.0.set(lane, &bounds_of(node)));
                blocks.push(entry);
            }
            let own = Aabb::new(corner(0.0), corner(1.0).min(bounds.max));
            let boxes = near.ids.iter().filter(|&&node| shape(node).is_box());
            let is_filled = near.ids.len() <= BLOCK
                && covers(&Vec::from_iter(boxes.map(|&node| bounds_of(node))), own);
            cells.push(Cell {
                filled: if is_filled { own } else { Aabb::EMPTY },
                reach: if listed { reach } else { Aabb::EMPTY },
                blocks: start..blocks.len(),
            });
        }
        Self {
            origin: bounds.min,
            density: edge.recip(),
            size,
            last: (size - 1).as_vec3a(),
            cells,
            blocks,
        }
    }

    /// The cell that lists all the rooms that a box may touch.
    #[inline(always)]
    fn cell(&self, bounds: &Aabb) -> Option<&Cell> {
        // Adding 2²³ rounds to a whole number and leaves it in the low bits, at a fraction of a cast's cost.
        const ROUNDER: f32 = 8_388_608.0;
        let at = Vec3A::from(bounds.center() - self.origin) * self.density - 0.5;
        let at = at.max(Vec3A::ZERO).min(self.last) + ROUNDER;
        let at = UVec3::from(at.to_array().map(|it| it.to_bits() - ROUNDER.to_bits()));
        let cell = self.cells.get((at.x + self.size.x * (at.y + self.size.y * at.z)) as usize);
        cell.filter(|cell| bounds.is_valid_within(&cell.reach))
    }

    /// A few rooms' boxes and nodes, padded with the outside, if it is plain that a box touches one of them
    /// and no other.
    #[inline(always)]
    pub(super) fn surely_among(&self, bounds: &Aabb) -> Option<&(Block, [u32; BLOCK])> {
        let cell = self.cell(bounds).filter(|cell| cell.filled.intersects(bounds))?;
        self.blocks.get(cell.blocks.start)
    }

    /// Adds the nodes whose boxes touch a box, ascending. Returns false if it cannot tell.
    #[inline]
    pub(super) fn find(&self, bounds: &Aabb, nodes: &mut Vec<u32>) -> bool {
        let Some(cell) = self.cell(bounds) else { return false };
        for (block, listed) in &self.blocks[cell.blocks.clone()] {
            let misses = bounds.misses::<Baseline>(Pending::ALL, std::slice::from_ref(block));
            nodes.extend(bits(!misses & 0xff).map(|lane| listed[lane]));
        }
        true
    }
}

/// Whether every point of `region` is in one of the boxes.
fn covers(boxes: &[Aabb], mut region: Aabb) -> bool {
    let [first, others @ ..] = boxes else { return false };
    if !first.intersects(&region) {
        return covers(others, region);
    }
    // What sticks out of the first box is cut off, side by side, and left to the others.
    (0..3).all(|axis| {
        let (mut below, mut above) = (region, region);
        (below.max[axis], above.min[axis]) = (first.min[axis], first.max[axis]);
        region.min[axis] = region.min[axis].max(first.min[axis]);
        region.max[axis] = region.max[axis].min(first.max[axis]);
        [below, above].into_iter().all(|it| it.min[axis] >= it.max[axis] || covers(others, it))
    })
}
