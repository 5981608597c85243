//! A uniform grid over the rooms of a floorplan, which finds the rooms around a small box in one or two SIMD tests. The
//! rooms are identified by their *nodes*, which are their indices in the floorplan's graph.

use std::ops::Range;

use glam::{UVec3, Vec3, Vec3A};

use crate::geometry::{Aabb, Convex};
use crate::octree::Octree;
use crate::scene::boxes::{BLOCK, Block, WORD, bits};
use crate::scene::probe::{Pending, Probe};
use crate::scene::{Found, Scene};
use crate::util::simd::{self, Baseline, Kernel, Lanes};

/// How far a box may reach beyond the cell that contains its centre and still be looked up in that cell alone, as a
/// fraction of a cell's width.
const MARGIN: f32 = 0.25;

/// A cell that would list more rooms than this lists none, since searching the floorplan's octree is then as quick.
const MOST_ROOMS: usize = 32;

/// 2²³. Adding it to a small non-negative `f32` rounds that to a whole number, which ends up in the low bits of the
/// mantissa. This is much cheaper than a cast.
const ROUNDER: f32 = 8_388_608.0;

/// The largest rounding error of a coordinate, in cell widths, provided that the grid is within `NEAR` cells of the
/// origin.
const SLACK: f32 = 1.0 / 64.0;
const NEAR: f32 = 16_384.0;

/// Up to eight rooms: their boxes, and their nodes. Unused lanes hold an empty box and the node `OUTSIDE`.
pub(super) type Listing = (Block, [u32; BLOCK]);

#[derive(Clone)]
pub(super) struct Grid {
    bounds: Aabb,
    /// The number of cells per unit of length.
    density: f32,
    size: UVec3,
    /// The coordinates of the last cell.
    last: Vec3A,
    cells: Vec<Cell>,
    /// The boxes of each cell's rooms, and their nodes, ascending.
    blocks: Vec<Listing>,
}

#[derive(Clone)]
struct Cell {
    /// The cell lists every room that touches this box.
    reach: Aabb,
    blocks: Range<usize>,
    /// A box within the cell that the listed rooms fill without a gap, or an empty box if none was found. Any box that
    /// touches it certainly touches a room.
    filled: Aabb,
}

impl Grid {
    /// Builds the grid. `rooms` is an octree of the rooms' nodes, `bounds` is the box around all rooms, and `shape`
    /// gives a node's shape.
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
                bounds: Aabb::EMPTY,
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
            // The cells at the rim extend to infinity, since there are no rooms beyond them.
            let reach = Aabb::new(
                Vec3::select(cell.cmpeq(UVec3::ZERO), Vec3::MIN, corner(-MARGIN)),
                Vec3::select(cell.cmpeq(size - 1), Vec3::MAX, corner(1.0 + MARGIN)),
            );
            near.clear();
            rooms.query_box(&reach, &mut near);
            near.ids.sort_unstable();
            let (start, listed) = (blocks.len(), near.ids.len() <= MOST_ROOMS);
            let listed_nodes: &[u32] = if listed { &near.ids } else { &[] };
            for nodes in listed_nodes.chunks(BLOCK) {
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
            let boxes = Vec::from_iter(
                boxes.map(|&node| bounds_of(node)).filter(|room| room.intersects(&own)),
            );
            let filled = if listed { filled_part(&boxes, own) } else { None };
            cells.push(Cell {
                filled: filled.unwrap_or(Aabb::EMPTY),
                reach: if listed { reach } else { Aabb::EMPTY },
                blocks: start..blocks.len(),
            });
        }
        Self {
            bounds: *bounds,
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
        let at = Vec3A::from(bounds.center() - self.bounds.min) * self.density - 0.5;
        let at = at.max(Vec3A::ZERO).min(self.last) + ROUNDER;
        let at = UVec3::from(at.to_array().map(|rounded| rounded.to_bits() - ROUNDER.to_bits()));
        let cell = self.cells.get((at.x + self.size.x * (at.y + self.size.y * at.z)) as usize);
        cell.filter(|cell| bounds.is_valid_within(&cell.reach))
    }

    /// Locates up to 64 boxes. Returns a bit for each box that is certainly within the `reach` of a cell, and each
    /// box's cell number, as the bits of the `f32` that is that number plus `ROUNDER`.
    #[inline]
    pub(super) fn locate(&self, blocks: &[Block]) -> (u64, [u32; WORD]) {
        let (mut cells, is_exact) = (
            [[0.0; BLOCK]; BLOCK],
            self.bounds.reach() * self.density < NEAR && self.cells.len() < 1 << 22,
        );
        let located =
            if is_exact { simd::run(Locate { grid: self, blocks, cells: &mut cells }) } else { 0 };
        (located, bytemuck::cast(cells))
    }

    /// The rooms listed in a cell, given the cell that [`locate`](Self::locate) found for `bounds`. Returns `None`
    /// unless the box certainly touches one of these rooms and no room outside the list.
    #[inline(always)]
    pub(super) fn surely_among(&self, cell: u32, bounds: &Aabb) -> Option<&[Listing]> {
        let cell = self.cells.get(cell.wrapping_sub(ROUNDER.to_bits()) as usize);
        self.blocks.get(cell.filter(|cell| cell.filled.intersects(bounds))?.blocks.clone())
    }

    /// Adds the nodes whose boxes touch a box, ascending. Returns false if no single cell covers the box, so that
    /// the grid cannot answer.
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

struct Locate<'a> {
    grid: &'a Grid,
    blocks: &'a [Block],
    /// The output: each box's cell number plus [`ROUNDER`].
    cells: &'a mut [[f32; BLOCK]; BLOCK],
}

impl Kernel for Locate<'_> {
    type Output = u64;

    #[inline(always)]
    fn run<L: Lanes>(self) -> u64 {
        let Grid { bounds, density, size, last, .. } = self.grid;
        let (zero, half, rounder, density) =
            (L::splat(0.0), L::splat(0.5), L::splat(ROUNDER), L::splat(*density));
        let mut located = [0; BLOCK];
        for ((Block(block), cells), located) in self.blocks.iter().zip(self.cells).zip(&mut located)
        {
            let (mut number, mut across) = (zero, zero);
            for axis in (0..3).rev() {
                let (min, max) = (L::load(&block[axis]), L::load(&block[axis + 3]));
                let origin = L::splat(bounds.min[axis]);
                // In these coordinates the middle of a cell is a whole number.
                let (low, high) =
                    ((min - origin) * density - half, (max - origin) * density - half);
                let cell =
                    ((low + high) * half).max(zero).min(L::splat(last[axis])) + rounder - rounder;
                number = number * L::splat(size[axis] as f32) + cell;
                across = across.max(cell - low).max(high - cell);
            }
            *cells = (number + rounder).store();
            *located = across.below(L::splat(0.5 + MARGIN - SLACK));
        }
        u64::from_le_bytes(located)
    }
}

/// Returns the cell's box if `boxes` fill it without a gap, or else a slightly smaller box that they do fill. Returns
/// `None` if neither is found, or if there are more than eight boxes.
fn filled_part(boxes: &[Aabb], mut cell: Aabb) -> Option<Aabb> {
    if boxes.len() > BLOCK {
        return None;
    }
    // Adjacent rooms seldom have exactly the same floor and ceiling, so shrink the cell to the range that they
    // share.
    for axis in 0..if covers(boxes, cell) { 0 } else { 3 } {
        let low = boxes.iter().fold(cell.min[axis], |low, room| low.max(room.min[axis]));
        let high = boxes.iter().fold(cell.max[axis], |high, room| high.min(room.max[axis]));
        if boxes.iter().all(|room| {
            2.0 * (high - low)
                >= room.max[axis].min(cell.max[axis]) - room.min[axis].max(cell.min[axis])
        }) {
            (cell.min[axis], cell.max[axis]) = (low, high);
        }
    }
    (cell.is_valid() && covers(boxes, cell)).then_some(cell)
}

/// Whether every point of `region` is in one of the boxes.
fn covers(boxes: &[Aabb], mut region: Aabb) -> bool {
    let [first, others @ ..] = boxes else { return false };
    if !first.intersects(&region) {
        return covers(others, region);
    }
    // The parts of the region that stick out of the first box are cut off, one side at a time, and the other boxes
    // must cover them.
    (0..3).all(|axis| {
        let (mut below, mut above) = (region, region);
        (below.max[axis], above.min[axis]) = (first.min[axis], first.max[axis]);
        region.min[axis] = region.min[axis].max(first.min[axis]);
        region.max[axis] = region.max[axis].min(first.max[axis]);
        [below, above]
            .into_iter()
            .all(|rest| rest.min[axis] >= rest.max[axis] || covers(others, rest))
    })
}
