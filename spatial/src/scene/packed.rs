//! A bounding volume hierarchy that is filled once and never changed.
//!
//! The boxes come in the order of a [`Sorter`](super::sorter::Sorter), in which the boxes of each aligned run of 8, 64,
//! 512… lie close together. A *block* is eight boxes, each in a SIMD *lane*, and a *word* is 64. The tree needs no
//! pointers: box `n` of one level surrounds block `n` of the level below, and one SIMD test covers all the children of
//! a node. A level's *height* counts up from the leaves, which are at 0.

use crate::geometry::Aabb;
use crate::scene::boxes::{BLOCK, Block, Word, bits};
use crate::scene::probe::{Pending, Probe};
use crate::util::simd::{self, Kernel, Lanes};

/// Enough levels for any number of boxes that a `u32` can count.
pub(super) const MAX_LEVELS: usize = 11;

/// The height of the nodes that have one word of boxes below them.
pub(crate) const WORD_HEIGHT: usize = 2;

/// The height of the nodes that are divided among threads.
const SHARED_HEIGHT: usize = 4;

/// One thread's part of a search: part `number` out of `of`. The parts together find everything exactly once.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub(crate) number: usize,
    pub(crate) of: usize,
}

impl Share {
    pub(crate) const WHOLE: Self = Self { number: 0, of: 1 };

    #[inline]
    pub(crate) fn has(self, item: usize) -> bool {
        self.of == 1 || item % self.of == self.number
    }
}

#[derive(Clone, Debug, Default)]
struct Level {
    /// Lanes past `len` hold [`Aabb::EMPTY`].
    blocks: Vec<Block>,
    len: usize,
}

impl Level {
    #[inline]
    fn push(&mut self, bounds: &Aabb) {
        if self.len.is_multiple_of(BLOCK) {
            self.blocks.push(Block::EMPTY);
        }
        self.blocks[self.len / BLOCK].set(self.len % BLOCK, bounds);
        self.len += 1;
    }

    /// A bit for each lane of a block that is in use.
    #[inline(always)]
    fn used(&self, block: usize) -> u64 {
        (1 << (self.len - block * BLOCK).min(BLOCK)) - 1
    }
}

/// A tree of boxes, each identified by its position. A search may report a position that holds [`Aabb::EMPTY`], so
/// callers must filter those out.
#[derive(Clone, Debug, Default)]
pub(crate) struct PackedTree {
    /// The first level holds the leaf boxes. The last level has one block at most.
    levels: Vec<Level>,
    bounds: Aabb,
}

impl PackedTree {
    /// Empties the tree. The caller must then push `len` boxes and call [`finish`](Self::finish).
    pub(crate) fn start(&mut self, mut len: usize) {
        let height = len.saturating_sub(1).max(1).ilog(BLOCK) as usize + 1;
        self.levels.resize_with(height, Level::default);
        for level in &mut self.levels {
            len = len.div_ceil(BLOCK);
            level.len = 0;
            level.blocks.clear();
            level.blocks.reserve(len);
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, bounds: &Aabb) {
        self.levels[0].push(bounds);
        let mut height = 1;
        while height < self.levels.len() && self.levels[height - 1].len.is_multiple_of(BLOCK) {
            self.surround_last_block(height);
            height += 1;
        }
    }

    pub(crate) fn finish(&mut self) {
        for height in 1..self.levels.len() {
            if self.levels[height].len < self.levels[height - 1].blocks.len() {
                self.surround_last_block(height);
            }
        }
        let top = self.levels.last().and_then(|top| top.blocks.first());
        self.bounds = top.map_or(Aabb::EMPTY, Block::bounds);
    }

    fn surround_last_block(&mut self, height: usize) {
        let bounds = self.levels[height - 1].blocks.last().map_or(Aabb::EMPTY, Block::bounds);
        self.levels[height].push(&bounds);
    }

    /// The leaf boxes.
    #[inline]
    pub(crate) fn blocks(&self) -> &[Block] {
        self.levels.first().map_or(&[], |level| &level.blocks)
    }

    /// How many levels it has. The boxes themselves are at height 0.
    #[cfg(feature = "ecs")]
    pub(crate) fn height(&self) -> usize {
        self.levels.len()
    }

    /// A block of one level, and a bit for each of its lanes that is in use.
    #[inline(always)]
    pub(super) fn block_at(&self, height: usize, block: usize) -> (&Block, u8) {
        let level = &self.levels[height];
        (&level.blocks[block], level.used(block) as u8)
    }

    /// Searches with a shape that is expected to touch few boxes. `visit` gets the number of each block, with a bit for
    /// each box that the shape touches.
    #[inline]
    pub(crate) fn search(&self, probe: &impl Probe, visit: impl FnMut(usize, u64)) {
        self.search_where(probe, |_, _| true, visit);
    }

    /// Like [`search`](Self::search), but `enter` is given the height and number of each block on the way, and returns
    /// false to skip it.
    #[inline]
    pub(crate) fn search_where(
        &self,
        probe: &impl Probe,
        enter: impl Fn(usize, usize) -> bool,
        visit: impl FnMut(usize, u64),
    ) {
        // This also refuses a shape with NaN, which the SIMD tests would not.
        if probe.narrow(Pending::ALL, &self.bounds).is_some() {
            simd::run(Search { tree: self, probe, enter, visit });
        }
    }

    /// Searches with a shape that is expected to touch many boxes, such as a frustum. `visit` gets the number of each
    /// word that is reached, and the tests that its boxes still need. `enter` is given a node's height, number and box,
    /// and returns false to skip it.
    pub(crate) fn descend(
        &self,
        probe: &impl Probe,
        share: Share,
        enter: &mut impl FnMut(usize, usize, &Aabb) -> bool,
        visit: &mut impl FnMut(usize, Pending),
    ) {
        let Some(pending) = probe.narrow(Pending::ALL, &self.bounds) else { return };
        if self.levels.len() > WORD_HEIGHT {
            let top = self.levels.len() - 1;
            let mut enter = |height, node, bounds: &Aabb| {
                (height != top.min(SHARED_HEIGHT) || share.has(node)) && enter(height, node, bounds)
            };
            self.descend_from((top, 0), probe, pending, &mut enter, visit);
        } else if share.has(0) && !self.blocks().is_empty() {
            visit(0, pending);
        }
    }

    fn descend_from(
        &self,
        (height, block): (usize, usize),
        probe: &impl Probe,
        pending: Pending,
        enter: &mut impl FnMut(usize, usize, &Aabb) -> bool,
        visit: &mut impl FnMut(usize, Pending),
    ) {
        let level = &self.levels[height];
        let nodes = Word { blocks: &level.blocks[block..=block], values: &[(); BLOCK], ahead: &[] };
        for lane in bits(probe.hits(pending, &nodes) & level.used(block)) {
            let (node, (_, bounds)) = (block * BLOCK + lane, nodes.get(lane));
            if !enter(height, node, &bounds) {
                continue;
            }
            if height == WORD_HEIGHT {
                visit(node, pending);
            } else if pending == Pending::NONE {
                self.descend_from((height - 1, node), probe, pending, enter, visit);
            } else if let Some(pending) = probe.narrow(pending, &bounds) {
                self.descend_from((height - 1, node), probe, pending, enter, visit);
            }
        }
    }

    /// Visits the positions of the boxes within `limit`, nearer branches first. `visit` may lower the limit. A
    /// box's `distance` must never be less than that of a box that contains it.
    pub(crate) fn nearest(
        &self,
        distance: &impl Fn(&Aabb) -> f32,
        limit: &mut f32,
        visit: &mut impl FnMut(usize, f32, &mut f32),
    ) {
        if !self.blocks().is_empty() {
            self.nearest_from((self.levels.len() - 1, 0), distance, limit, visit);
        }
    }

    fn nearest_from(
        &self,
        (height, block): (usize, usize),
        distance: &impl Fn(&Aabb) -> f32,
        limit: &mut f32,
        visit: &mut impl FnMut(usize, f32, &mut f32),
    ) {
        let level = &self.levels[height];
        let mut nodes: [_; BLOCK] = std::array::from_fn(|lane| {
            (distance(&level.blocks[block].get(lane)), block * BLOCK + lane)
        });
        let nodes = &mut nodes[..level.used(block).count_ones() as usize];
        nodes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for &(away, node) in &*nodes {
            match height {
                _ if away > *limit => {}
                0 => visit(node, away, limit),
                _ => self.nearest_from((height - 1, node), distance, limit, visit),
            }
        }
    }

    /// Visits each overlapping pair of a box in one of this tree's blocks and a box of `other`. If `other` is this
    /// tree, calling this for every block visits each pair once. `enter` may rule out blocks of `other`, as in
    /// [`search_where`](Self::search_where).
    pub(crate) fn pairs(
        &self,
        block: usize,
        other: &Self,
        enter: impl Fn(usize, usize) -> bool,
        visit: impl FnMut(usize, usize),
    ) {
        simd::run(Pairs { tree: self, block, other, enter, visit });
    }

    #[inline(always)]
    fn cursor(&self) -> Cursor<'_> {
        let mut cursor = Cursor { levels: &self.levels, stack: [(0, 0); _], depth: 0 };
        if !self.blocks().is_empty() {
            // Start from an imaginary level above the top, with a single box that is always entered, so that the top
            // level needs no special case.
            (cursor.stack[0], cursor.depth) = ((0, 1), 1);
        }
        cursor
    }
}

/// A walk down the tree. For each level on the way it holds a block and the lanes yet to be entered.
struct Cursor<'a> {
    levels: &'a [Level],
    stack: [(u32, u8); MAX_LEVELS],
    depth: usize,
}

impl Cursor<'_> {
    /// The next block of boxes whose surrounding box the shape touches, and that `enter` does not rule out.
    #[inline(always)]
    fn next<L: Lanes>(
        &mut self,
        probe: &impl Probe,
        enter: impl Fn(usize, usize) -> bool,
    ) -> Option<usize> {
        loop {
            let (parent, lanes) = &mut self.stack[self.depth.checked_sub(1)?];
            if *lanes == 0 {
                self.depth -= 1;
                continue;
            }
            let block = *parent as usize * BLOCK + lanes.trailing_zeros() as usize;
            *lanes &= *lanes - 1;
            let height = self.levels.len() - self.depth;
            if !enter(height, block) {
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

struct Search<'a, P, E, F> {
    tree: &'a PackedTree,
    probe: &'a P,
    enter: E,
    visit: F,
}

impl<P: Probe, E: Fn(usize, usize) -> bool, F: FnMut(usize, u64)> Kernel for Search<'_, P, E, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(mut self) {
        let mut cursor = self.tree.cursor();
        while let Some(block) = cursor.next::<L>(self.probe, &self.enter) {
            let mask = hits::<L>(&self.tree.levels[0], block, self.probe);
            if mask != 0 {
                (self.visit)(block, mask);
            }
        }
    }
}

struct Pairs<'a, E, F> {
    tree: &'a PackedTree,
    block: usize,
    other: &'a PackedTree,
    enter: E,
    visit: F,
}

impl<E: Fn(usize, usize) -> bool, F: FnMut(usize, usize)> Kernel for Pairs<'_, E, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { tree, block, other, enter, mut visit } = self;
        let (ours, same) = (&tree.levels[0].blocks[block], std::ptr::eq(tree, other));
        let (around, lanes) = (ours.bounds(), tree.levels[0].used(block).count_ones() as usize);
        let mut cursor = other.cursor();
        // Within one tree, the pairs with earlier blocks are found when those blocks are searched.
        let first = if same { block } else { 0 };
        let enter =
            |height: usize, theirs| theirs >= first >> (3 * height) && enter(height, theirs);
        while let Some(theirs) = cursor.next::<L>(&around, enter) {
            // Test all 64 pairs without a branch. `pairs` gets one byte for each box of our block, with a bit for each
            // box of theirs.
            let mut pairs = 0;
            for lane in 0..lanes {
                pairs |= hits::<L>(&other.levels[0], theirs, &ours.get(lane)) << (lane * BLOCK);
            }
            if same && theirs == block {
                const ABOVE_DIAGONAL: u64 = 0x0080_c0e0_f0f8_fcfe;
                pairs &= ABOVE_DIAGONAL;
            }
            for pair in bits(pairs) {
                visit(block * BLOCK + pair / BLOCK, theirs * BLOCK + pair % BLOCK);
            }
        }
    }
}
