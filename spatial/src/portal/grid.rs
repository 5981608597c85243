//! A grid over the rooms of a floorplan, which finds those around a small box in one or two SIMD tests.

use std::ops::Range;

use glam::{UVec3, Vec3};

use crate::geometry::Aabb;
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
    cells: Vec<Cell>,
    /// The boxes of each cell's rooms, and their nodes, ascending.
    blocks: Vec<(Block, [u32; BLOCK])>,
}

#[derive(Clone)]
struct Cell {
    /// It lists every room that touches this box.
    reach: Aabb,
    blocks: Range<usize>,
}

impl Grid {
    /// `rooms` has the nodes that are within `bounds`, and `bounds_of` gives their boxes.
    pub(super) fn new(rooms: &Octree<u32>, bounds: &Aabb, bounds_of: impl Fn(u32) -> Aabb) -> Self {
        let extent = (bounds.max - bounds.min).max(Vec3::ZERO);
        let size_at = |edge: f32| (extent / edge).ceil().max(Vec3::ONE);
        let finer = std::iter::successors(Some(extent.max_element()), |edge| Some(edge * 0.9));
        let fits = |&edge: &f32| {
            edge.is_normal() && size_at(edge).element_product() <= 2.0 * rooms.len() as f32
        };
        let (mut cells, mut blocks, mut near) = (Vec::new(), Vec::new(), Found::new());
        let Some(edge) = finer.take_while(fits).last() else {
            return Self { origin: Vec3::ZERO, density: 0.0, size: UVec3::ONE, cells, blocks };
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
            cells.push(Cell {
                reach: if listed { reach } else { Aabb::EMPTY },
                blocks: start..blocks.len(),
            });
        }
        Self { origin: bounds.min, density: edge.recip(), size, cells, blocks }
    }

    /// Adds the nodes whose boxes touch a box, ascending. Returns false if it cannot tell.
    #[inline]
    pub(super) fn find(&self, bounds: &Aabb, nodes: &mut Vec<u32>) -> bool {
        let at = ((bounds.center() - self.origin) * self.density).as_uvec3().min(self.size - 1);
        let cell = self.cells.get((at.x + self.size.x * (at.y + self.size.y * at.z)) as usize);
        let Some(cell) = cell.filter(|cell| bounds.is_valid_within(&cell.reach)) else {
            return false;
        };
        for (block, listed) in &self.blocks[cell.blocks.clone()] {
            let misses = bounds.misses::<Baseline>(Pending::ALL, std::slice::from_ref(block));
            nodes.extend(bits(!misses & 0xff).map(|lane| listed[lane]));
        }
        true
    }
}
