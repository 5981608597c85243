//! Traces a moving box through a [`PackedTree`], nearer branches first, so that a search for the first hit can skip
//! everything that lies behind that hit. The moving box is called a *beam*. A *block* is eight of the tree's boxes,
//! which are tested together with SIMD.

use glam::Vec3;

use crate::geometry::Aabb;
use crate::scene::boxes::{BLOCK, Block};
use crate::scene::packed::{MAX_LEVELS, PackedTree};
use crate::util::simd::{self, Kernel, Lanes};

/// The fraction by which a beam is widened and lengthened, so that rounding loses no box that it grazes.
const SLACK: f32 = 8.0 * f32::EPSILON;

/// The minimum speed along an axis. Slower motion is rounded up to this, which keeps NaN out of the slab test.
const SLOWEST: f32 = 1e-30;

/// The minimum widening of a beam. It makes up for `SLOWEST`: at that speed, crossing this margin takes longer than the
/// time limit of any search, so a beam that should be still on an axis never drifts off a box that it touches.
const NARROWEST: f32 = 1e-12;

/// A box that moves in a straight line. Its entry times are monotonic: it never enters a box earlier than it enters
/// a box that contains that one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Beam {
    /// For each axis, the coordinate of the moving box's leading face.
    front: Vec3,
    /// For each axis, the coordinate of its trailing face.
    back: Vec3,
    /// The reciprocal of the velocity along each axis, slightly underestimated, for computing entry times.
    least_pace: Vec3,
    /// The same, slightly overestimated, for computing exit times.
    most_pace: Vec3,
    /// For each axis, the row of a [`Block`] (minima or maxima) that holds the faces through which the beam enters
    /// boxes.
    entry_rows: [usize; 3],
    /// The same for the faces through which it leaves them.
    exit_rows: [usize; 3],
}

impl Beam {
    /// A box that begins at `start` and moves by `velocity` in each unit of time.
    #[inline]
    pub(crate) fn new(start: &Aabb, velocity: Vec3) -> Self {
        let margin = start.min.abs().max(start.max.abs()) * SLACK + NARROWEST;
        let (min, max) = (start.min - margin, start.max + margin);
        let is_rising = velocity.cmpge(Vec3::ZERO);
        let pace = Vec3::select(is_rising, Vec3::ONE, Vec3::NEG_ONE)
            / velocity.abs().max(Vec3::splat(SLOWEST));
        let entry_rows = [0, 1, 2].map(|axis| if is_rising.test(axis) { axis } else { axis + 3 });
        Self {
            front: Vec3::select(is_rising, max, min),
            back: Vec3::select(is_rising, min, max),
            least_pace: pace * (1.0 - SLACK),
            most_pace: pace * (1.0 + SLACK),
            entry_rows,
            exit_rows: entry_rows.map(|row| (row + 3) % 6),
        }
    }

    /// Visits the position of each box of a tree that the beam enters by the time `limit`, with the time at which it
    /// does. `visit` may lower the limit, and can end the search by making it negative. `enter` is given the height and
    /// number of each block on the way, and returns false to skip it.
    #[inline]
    pub(crate) fn trace(
        &self,
        tree: &PackedTree,
        limit: &mut f32,
        enter: impl Fn(usize, usize) -> bool,
        visit: impl FnMut(usize, f32, &mut f32),
    ) {
        if !tree.blocks().is_empty() {
            simd::run(Trace { beam: self, tree, limit, enter, visit });
        }
    }

    /// A bit for each box of a block that the beam enters by the time `limit`, and the entry time for each box.
    #[inline(always)]
    fn entries<L: Lanes>(&self, Block(rows): &Block, limit: f32) -> (u8, [f32; BLOCK]) {
        let (mut entry, mut exit) = (L::splat(0.0), L::splat(limit));
        for axis in 0..3 {
            let ahead = L::load(&rows[self.entry_rows[axis]]) - L::splat(self.front[axis]);
            let beyond = L::load(&rows[self.exit_rows[axis]]) - L::splat(self.back[axis]);
            entry = (ahead * L::splat(self.least_pace[axis])).max(entry);
            exit = (beyond * L::splat(self.most_pace[axis])).min(exit);
        }
        (!exit.below(entry), entry.store())
    }
}

/// A block that is yet to be searched.
#[derive(Clone, Copy, Default)]
struct Branch {
    entry: f32,
    height: u32,
    block: u32,
}

struct Trace<'a, E, F> {
    beam: &'a Beam,
    tree: &'a PackedTree,
    limit: &'a mut f32,
    enter: E,
    visit: F,
}

impl<E: Fn(usize, usize) -> bool, F: FnMut(usize, f32, &mut f32)> Kernel for Trace<'_, E, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { beam, tree, limit, enter, mut visit } = self;
        let mut stack = [Branch::default(); MAX_LEVELS * (BLOCK - 1)];
        stack[0].height = tree.height() as u32 - 1;
        let mut depth = 1;
        while depth > 0 {
            depth -= 1;
            let branch = stack[depth];
            let (height, block) = (branch.height as usize, branch.block as usize);
            if branch.entry > *limit || !enter(height, block) {
                continue;
            }
            let (boxes, used) = tree.block_at(height, block);
            let (entered, entries) = beam.entries::<L>(boxes, *limit);
            let (mut lanes, siblings) = (entered & used, depth);
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                lanes &= lanes - 1;
                let (child, entry) = (block * BLOCK + lane, entries[lane]);
                if height == 0 {
                    if entry <= *limit {
                        visit(child, entry, limit);
                    }
                    continue;
                }
                simd::prefetch_after(tree.block_at(height - 1, child).0, 0);
                // An insertion sort of the children, so that the nearest ends up on top of the stack.
                let mut slot = depth;
                while slot > siblings && stack[slot - 1].entry < entry {
                    stack[slot] = stack[slot - 1];
                    slot -= 1;
                }
                stack[slot] = Branch { entry, height: branch.height - 1, block: child as u32 };
                depth += 1;
            }
        }
    }
}
