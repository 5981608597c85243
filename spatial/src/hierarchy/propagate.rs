//! Passing transforms down from parents to children, level by level and segment by segment.
//!
//! The module `nodes` describes the storage: a *segment* holds up to 64 nodes, each in a *lane*, and the segments of
//! one *level* do not depend on each other. A node is *dirty* if its own `Transform` may have changed. A *frame* is the
//! node of a `Nested` entity, whose descendants' transforms are relative to it.

use std::sync::atomic::Ordering::Relaxed;

use glam::Vec4;
use rayon::prelude::*;
use spaces_ecs::Space;

use super::Family;
use super::nodes::{Node, Nodes, Rows, Segment};
use crate::components::lanes;
use crate::components::transform::Transform;
use crate::scene::boxes::{BLOCK, WORD, bits};
use crate::util::simd::{self, Kernel, Lanes};

/// How many segments a thread takes at a time. A level with no more than this to do is run on the calling thread.
const SEGMENTS_A_THREAD: usize = 64;

/// A segment's nodes, temporarily moved out of the segment so that they can be written while the other segments are
/// read.
#[derive(Debug)]
pub(super) struct Task {
    pub(super) segment: usize,
    pub(super) nodes: Vec<Node>,
    pub(super) moved: u64,
}

impl Nodes {
    /// Recomputes the dirty nodes, and the descendants of each node whose transform changes. The table rows of the
    /// changed nodes are marked as moved in `families`. Returns whether any changed node is a frame.
    pub(super) fn propagate(&mut self, space: &Space, update: u64, families: &[Family]) -> bool {
        let (mut tasks, mut frame_moved) = (std::mem::take(&mut self.tasks), false);
        self.enqueue_touched();
        for level in 0..self.levels.len() {
            let Self { segments, levels, .. } = self;
            // Sort into memory order, which the hardware prefetcher can follow.
            levels[level].pending.sort_unstable();
            for segment in levels[level].pending.drain(..).map(|number| number as usize) {
                let nodes = std::mem::take(&mut segments[segment].nodes);
                tasks.push(Task { segment, nodes, moved: 0 });
            }
            let run =
                |tasks: &mut [Task]| simd::run(Pass { tasks, segments, families, space, update });
            match tasks.len() {
                0 => {}
                1..=SEGMENTS_A_THREAD => run(&mut tasks),
                _ => tasks.par_chunks_mut(SEGMENTS_A_THREAD).for_each(run),
            }
            for task in tasks.drain(..) {
                frame_moved |= self.finish(task, update);
            }
        }
        self.tasks = tasks;
        frame_moved
    }
}

/// The SIMD kernel that runs some tasks of one level.
struct Pass<'a> {
    tasks: &'a mut [Task],
    segments: &'a [Segment],
    families: &'a [Family],
    space: &'a Space,
    update: u64,
}

impl Kernel for Pass<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(mut self) {
        let mut rest = std::mem::take(&mut self.tasks);
        let (mut transforms, mut locals) =
            ([&Transform::IDENTITY; WORD], [[[Vec4::ZERO; BLOCK]; 3]; BLOCK]);
        while let Some(task) = rest.split_off_first_mut() {
            let lanes = self.find_stale(task, &mut transforms);
            let count = (lanes.count_ones() as usize).div_ceil(BLOCK);
            for (eight, locals) in transforms.as_chunks().0[..count].iter().zip(&mut locals) {
                *locals = local_rows::<L>(eight);
            }
            rest.get(2).inspect(|later| simd::prefetch_after(&self.segments[later.segment], 0));
            let next =
                rest.get(1).inspect(|next| simd::prefetch(&self.segments[next.segment].tables));
            let next = next.map_or(&[][..], |next| &next.nodes);
            self.multiply(task, lanes, &locals, next);
        }
    }
}

impl<'a> Pass<'a> {
    /// The lanes of a segment that this update has moved.
    #[inline(always)]
    fn moved_in(&self, segment: usize) -> u64 {
        self.segments
            .get(segment)
            .filter(|segment| segment.moved_at == self.update)
            .map_or(0, |segment| segment.moved)
    }

    /// Returns the lanes that are dirty or whose parents may move, and writes their local transforms to `found`, in
    /// order.
    #[inline(always)]
    fn find_stale(&self, task: &Task, found: &mut [&'a Transform; WORD]) -> u64 {
        let Segment { used, new, dirty, tables, .. } = &self.segments[task.segment];
        let mut stale = (dirty.load(Relaxed) | new) & used;
        for lane in bits(used & !stale) {
            let (source, above) = task.nodes[lane].parent.split();
            let parents = if source == task.segment { stale } else { self.moved_in(source) };
            stale |= (parents >> above & 1) << lane;
        }
        let (mut table, mut column) = (u16::MAX, &[][..]);
        for (lane, found) in bits(stale).zip(found) {
            if tables[lane] != table {
                table = tables[lane];
                let view = self.space.table(table.into());
                column = view.and_then(|view| view.column::<Transform>()).unwrap_or_default();
            }
            *found = column.get(task.nodes[lane].row as usize).unwrap_or(&Transform::IDENTITY);
        }
        stale
    }

    /// Multiplies each lane's local transform by its parent's transform. Meanwhile it prefetches the `next` nodes.
    #[inline(always)]
    fn multiply(
        &self,
        task: &mut Task,
        lanes: u64,
        locals: &[[[Vec4; BLOCK]; 3]; BLOCK],
        next: &[Node],
    ) {
        let (Segment { new, tables, .. }, mut moved) = (&self.segments[task.segment], 0);
        let (nodes, mut marked) = (&mut task.nodes[..], (u16::MAX, 0));
        for (at, lane) in bits(lanes).enumerate() {
            simd::prefetch_after(next.get(lane).unwrap_or(&nodes[lane]), 0);
            let [first, second, third] = &locals[at / BLOCK % BLOCK];
            let own = [first[at % BLOCK], second[at % BLOCK], third[at % BLOCK]];
            let (source, above) = nodes[lane].parent.split();
            let rows = match self.segments.get(source) {
                None => own,
                Some(_) if source == task.segment => product(&nodes[above].rows, own),
                Some(other) => product(&other.nodes[above].rows, own),
            };
            let node = &mut nodes[lane];
            if differ(&node.rows, rows) || new >> lane & 1 != 0 {
                node.rows = [rows[0].into(), rows[1].into(), rows[2].into()];
                moved |= 1 << lane;
                let block = (tables[lane], node.row as usize / BLOCK);
                if std::mem::replace(&mut marked, block) != block {
                    self.families[usize::from(block.0)].mark_moved(block.1, self.update);
                }
            }
        }
        task.moved = moved;
    }
}

/// Converts eight transforms to 3×4 matrices. The result is indexed by matrix row, and then by transform.
#[inline(always)]
fn local_rows<L: Lanes>(transforms: &[&Transform; BLOCK]) -> [[Vec4; BLOCK]; 3] {
    for transform in transforms {
        // Prefetch ahead in the column, where the transforms of the next segments usually are.
        simd::prefetch_after(*transform, 2 * WORD);
    }
    let [x, y, z, w] = lanes::columns::<L>(transforms, lanes::turns(transforms));
    [
        L::untranspose([x[0], y[0], z[0], w[0]]),
        L::untranspose([x[1], y[1], z[1], w[1]]),
        L::untranspose([x[2], y[2], z[2], w[2]]),
    ]
}

/// A parent's transform times a local one. The result is bit-identical to the product of two `Affine3A`s.
#[inline(always)]
fn product(parent: &Rows, [first, second, third]: [Vec4; 3]) -> [Vec4; 3] {
    let mut rows = [Vec4::ZERO; 3];
    for (row, &[x, y, z, w]) in rows.iter_mut().zip(parent) {
        *row = first * x + second * y + third * z + Vec4::new(-0.0, -0.0, -0.0, w);
    }
    rows
}

/// Compares bits, so that a NaN equals itself and the two zeros differ.
#[inline(always)]
fn differ(old: &Rows, new: [Vec4; 3]) -> bool {
    // Most moves change the translation, so compare its x first.
    old[0][3].to_bits() != new[0].w.to_bits()
        || bytemuck::cast::<_, [u128; 3]>(*old) != bytemuck::cast::<_, [u128; 3]>(new)
}
