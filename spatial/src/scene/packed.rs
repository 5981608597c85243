//! A tree of boxes that is built in one go and never changed: for many small searches among objects
//! that all move, where rebuilding is cheaper than keeping a tree up to date.
//!
//! The boxes are ordered by median splits, so that each aligned run of 8, 64, 512… is compact. That
//! makes the tree implicit: box `n` of one level surrounds block `n` of the level below, and one
//! SIMD test covers all the children of a node. Medians keep it balanced whatever the positions.

use crate::geometry::Aabb;
use crate::scene::boxes::{BLOCK, Block, bits};
use crate::scene::probe::{Pending, Probe};
use crate::util::simd::{self, Kernel, Lanes};

/// Enough for any number of boxes that a `u32` can count.
const MAX_LEVELS: usize = 11;

/// Fewer boxes than this are not worth handing to another thread.
const PARALLEL_ABOVE: usize = 8192;

#[derive(Clone, Copy, Debug)]
struct Item {
    center: [f32; 3],
    number: u32,
}

#[derive(Clone, Debug, Default)]
struct Level {
    /// Lanes past `len` hold [`Aabb::EMPTY`].
    blocks: Vec<Block>,
    len: usize,
}

impl Level {
    fn refill(&mut self, boxes: impl ExactSizeIterator<Item = Aabb>) {
        self.len = boxes.len();
        self.blocks.clear();
        self.blocks.resize(self.len.div_ceil(BLOCK), Block::EMPTY);
        boxes.enumerate().for_each(|(at, bounds)| self.blocks[at / BLOCK].set(at % BLOCK, &bounds));
    }

    /// A bit for each lane of a block that is in use.
    #[inline(always)]
    fn used(&self, block: usize) -> u64 {
        (1 << (self.len - block * BLOCK).min(BLOCK)) - 1
    }
}

/// Numbered boxes.
#[derive(Clone, Debug, Default)]
pub(crate) struct PackedTree {
    items: Vec<Item>,
    /// The boxes themselves come first. The last level has one block at most.
    levels: Vec<Level>,
}

impl PackedTree {
    /// Replaces the contents with the boxes of these numbers, which must be valid. `parallel` allows
    /// waiting on the thread pool, which a caller that holds a lock must not do.
    pub(crate) fn rebuild(
        &mut self,
        numbers: impl Iterator<Item = u32>,
        bounds: impl Fn(u32) -> Aabb,
        parallel: bool,
    ) {
        self.items.clear();
        self.items
            .extend(numbers.map(|number| Item { center: bounds(number).center().into(), number }));
        let extent = Aabb::from_points(self.items.iter().map(|item| item.center.into()));
        arrange(&mut self.items, extent, parallel);

        let height = self.items.len().saturating_sub(1).max(1).ilog(BLOCK) as usize + 1;
        self.levels.resize_with(height, Level::default);
        self.levels[0].refill(self.items.iter().map(|item| bounds(item.number)));
        for level in 1..height {
            let (below, above) = self.levels.split_at_mut(level);
            above[0].refill(below[level - 1].blocks.iter().map(Block::bounds));
        }
    }

    /// The number of blocks of boxes.
    pub(crate) fn blocks(&self) -> usize {
        self.items.len().div_ceil(BLOCK)
    }

    /// Visits the number of each box that the shape touches. It must be a shape that
    /// [`Probe::narrow`] has accepted, which refuses those with NaN.
    pub(crate) fn search(&self, probe: &impl Probe, visit: impl FnMut(u32)) {
        simd::run(Search { tree: self, probe, visit });
    }

    /// Visits each overlapping pair of a box in one of this tree's blocks and a box of `other`. If
    /// that is this tree, all blocks together give each pair once.
    pub(crate) fn pairs(&self, block: usize, other: &Self, visit: impl FnMut(u32, u32)) {
        simd::run(Pairs { tree: self, block, other, visit });
    }

    #[inline(always)]
    fn cursor(&self) -> Cursor<'_> {
        let mut cursor = Cursor { levels: &self.levels, stack: [(0, 0); _], depth: 0 };
        if !self.items.is_empty() {
            // An imaginary level above the top, whose one box everything touches.
            (cursor.stack[0], cursor.depth) = ((0, 1), 1);
        }
        cursor
    }
}

/// Splits at medians until every block is compact. Each step at least halves a power of two, so the
/// recursion is at most 32 deep.
fn arrange(items: &mut [Item], extent: Aabb, parallel: bool) {
    if items.len() <= BLOCK {
        return;
    }
    let (axis, middle) = (extent.half_size().max_position(), items.len().next_power_of_two() / 2);
    let (_, pivot, _) =
        items.select_nth_unstable_by(middle, |a, b| a.center[axis].total_cmp(&b.center[axis]));
    let (mut low_extent, mut high_extent) = (extent, extent);
    (low_extent.max[axis], high_extent.min[axis]) = (pivot.center[axis], pivot.center[axis]);
    let (low, high) = items.split_at_mut(middle);
    if parallel && middle >= PARALLEL_ABOVE {
        rayon::join(|| arrange(low, low_extent, true), || arrange(high, high_extent, true));
    } else {
        arrange(low, low_extent, false);
        arrange(high, high_extent, false);
    }
}

/// A walk down the tree. For each level on the way it holds a block and the lanes yet to be entered.
struct Cursor<'a> {
    levels: &'a [Level],
    stack: [(u32, u8); MAX_LEVELS],
    depth: usize,
}

impl Cursor<'_> {
    /// The next block of boxes whose surrounding box the shape touches, not before block `first`.
    #[inline(always)]
    fn next<L: Lanes>(&mut self, probe: &impl Probe, first: usize) -> Option<usize> {
        loop {
            let (parent, lanes) = &mut self.stack[self.depth.checked_sub(1)?];
            if *lanes == 0 {
                self.depth -= 1;
                continue;
            }
            let block = *parent as usize * BLOCK + lanes.trailing_zeros() as usize;
            *lanes &= *lanes - 1;
            let height = self.levels.len() - self.depth;
            if block < first >> (3 * height) {
                continue;
            }
            if height == 0 {
                return Some(block);
            }
            self.stack[self.depth] =
                (block as u32, hits::<L>(&self.levels[height], block, probe) as u8);
            self.depth += 1;
        }
    }
}

#[inline(always)]
fn hits<L: Lanes>(level: &Level, block: usize, probe: &impl Probe) -> u64 {
    !probe.misses::<L>(Pending::ALL, std::slice::from_ref(&level.blocks[block])) & level.used(block)
}

struct Search<'a, P, F> {
    tree: &'a PackedTree,
    probe: &'a P,
    visit: F,
}

impl<P: Probe, F: FnMut(u32)> Kernel for Search<'_, P, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(mut self) {
        let mut cursor = self.tree.cursor();
        while let Some(block) = cursor.next::<L>(self.probe, 0) {
            for lane in bits(hits::<L>(&self.tree.levels[0], block, self.probe)) {
                (self.visit)(self.tree.items[block * BLOCK + lane].number);
            }
        }
    }
}

struct Pairs<'a, F> {
    tree: &'a PackedTree,
    block: usize,
    other: &'a PackedTree,
    visit: F,
}

impl<F: FnMut(u32, u32)> Kernel for Pairs<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { tree, block, other, mut visit } = self;
        let (ours, same) = (&tree.levels[0].blocks[block], std::ptr::eq(tree, other));
        let (around, lanes) = (ours.bounds(), tree.levels[0].used(block).count_ones() as usize);
        let mut cursor = other.cursor();
        while let Some(theirs) = cursor.next::<L>(&around, if same { block } else { 0 }) {
            // All 64 pairs without a branch: a byte for each of our boxes.
            let mut pairs = 0;
            for lane in 0..lanes {
                pairs |= hits::<L>(&other.levels[0], theirs, &ours.get(lane)) << (lane * BLOCK);
            }
            if same && theirs == block {
                const ABOVE_DIAGONAL: u64 = 0x0080_c0e0_f0f8_fcfe;
                pairs &= ABOVE_DIAGONAL;
            }
            for pair in bits(pairs) {
                let (a, b) = (block * BLOCK + pair / BLOCK, theirs * BLOCK + pair % BLOCK);
                visit(tree.items[a].number, other.items[b].number);
            }
        }
    }
}
