//! The nodes of a hierarchy, in an order in which transforms can be passed down on all threads.
//!
//! Nodes lie in *segments* of up to 64, and each segment is on a *level*. A node's parent is earlier in
//! the same segment, or on a lower level. So the segments of one level do not depend on each other, and
//! most of a skeleton lies together. A node never moves; one that goes leaves a hole for another.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use glam::{Affine3A, Vec3A, Vec4};
use rayon::prelude::*;
use spaces_ecs::{Entity, Space};

use super::{Anchor, frame_of};
use crate::components::transform::Transform;
use crate::geometry::placement::compose;
use crate::scene::boxes::{WORD, bits};

/// Fewer segments than this are not worth handing to another thread.
const SEGMENTS_A_TASK: usize = 32;

/// A segment's number times 64, plus a lane in it.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Slot(u32);

impl Slot {
    const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    fn split(self) -> (usize, usize) {
        (self.0 as usize / WORD, self.0 as usize % WORD)
    }
}

/// An affine transform by rows, each of which is one load or store.
type Rows = [[f32; 4]; 3];

/// What every update reads of an entity.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    /// From its own coordinates to its frame's.
    pub(crate) rows: Rows,
    pub(crate) anchor: Anchor,
    /// What it takes its transform from. That is nothing if its parent is a frame.
    parent: Slot,
    pub(super) table: u32,
    pub(super) row: u32,
}

impl Node {
    #[inline(always)]
    pub(crate) fn frame(&self) -> Affine3A {
        let column = |at: usize| Vec3A::from(self.rows.map(|row| row[at]));
        Affine3A::from_cols(column(0), column(1), column(2), column(3))
    }
}

/// What decides where a node belongs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Link {
    pub(super) entity: Entity,
    pub(super) parent: Option<Entity>,
    pub(super) is_frame: bool,
    pub(super) is_room: bool,
}

/// Up to 64 nodes, each in a *lane*. Each mask has a bit for each lane.
#[derive(Debug, Default)]
struct Segment {
    nodes: Vec<Node>,
    links: Vec<Link>,
    level: usize,
    /// The other segments that hold parents of its nodes, and perhaps some that no longer do.
    sources: Vec<u32>,
    /// Whether it is among its level's `open` ones.
    is_listed: bool,
    used: u64,
    frames: u64,
    /// The nodes that have no transform yet, and those whose own `Transform` may have changed.
    new: u64,
    dirty: AtomicU64,
    /// The nodes that the update `moved_at` changed.
    moved: u64,
    moved_at: u64,
}

#[derive(Debug, Default)]
struct Level {
    segments: Vec<u32>,
    /// The segments that have a free lane, and perhaps some that have filled up since.
    open: Vec<u32>,
}

/// A segment's nodes, taken out so that they can be written while the other segments are read.
#[derive(Debug)]
struct Task {
    segment: usize,
    nodes: Vec<Node>,
    moved: u64,
}

#[derive(Debug, Default)]
pub(super) struct Nodes {
    segments: Vec<Segment>,
    levels: Vec<Level>,
    /// By entity index.
    slots: Vec<Slot>,
    pub(super) has_anchors: bool,
    /// Empty, and kept for its memory.
    tasks: Vec<Task>,
}

impl Nodes {
    #[inline(always)]
    pub(super) fn at(&self, index: u32) -> &Node {
        let (segment, lane) = self.slots[index as usize].split();
        &self.segments[segment].nodes[lane]
    }

    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<(&Node, &Link)> {
        let (segment, lane) = self.slots.get(index as usize)?.split();
        self.segments.get(segment).map(|segment| (&segment.nodes[lane], &segment.links[lane]))
    }

    /// Points a node at another row, unless there is no node with this link.
    pub(super) fn relocate(&mut self, link: &Link, table: u32, row: u32) -> Option<&Node> {
        let (segment, lane) = self.slots.get(link.entity.index() as usize)?.split();
        let segment = self.segments.get_mut(segment).filter(|it| it.links[lane] == *link)?;
        *segment.dirty.get_mut() |= 1 << lane;
        let node = &mut segment.nodes[lane];
        (node.table, node.row) = (table, row);
        Some(node)
    }

    /// Returns whether there was a node. Those of its children must go too, before the next propagation.
    pub(super) fn remove(&mut self, index: u32) -> bool {
        let slot =
            self.slots.get_mut(index as usize).map(|slot| std::mem::replace(slot, Slot::NONE));
        let (number, lane) = slot.unwrap_or(Slot::NONE).split();
        let Some(segment) = self.segments.get_mut(number) else { return false };
        segment.used &= !(1 << lane);
        segment.frames &= !(1 << lane);
        if !std::mem::replace(&mut segment.is_listed, true) {
            self.levels[segment.level].open.push(number as u32);
        }
        true
    }

    /// Adds a node, whose parent must have one.
    pub(super) fn insert(&mut self, link: Link, table: u32, row: u32) -> &Node {
        let (mut parent, mut anchor) = (Slot::NONE, Anchor::default());
        if let Some(above) = link.parent {
            let (node, link) = self.get(above.index()).expect("a parent comes before its children");
            match link.is_frame {
                true => anchor.frame = frame_of(above),
                false => (parent, anchor) = (self.slots[above.index() as usize], node.anchor),
            }
            if link.is_room {
                anchor.room = above.index();
            }
        }
        self.has_anchors |= anchor != Anchor::default();
        let (number, lane) = self.vacancy_after(parent);
        let index = link.entity.index() as usize;
        self.slots.resize(self.slots.len().max(index + 1), Slot::NONE);
        self.slots[index] = Slot((number * WORD + lane) as u32);

        let segment = &mut self.segments[number];
        let node = Node { rows: Rows::default(), anchor, parent, table, row };
        segment.nodes.resize(segment.nodes.len().max(lane + 1), node);
        segment.links.resize(segment.nodes.len(), link);
        (segment.nodes[lane], segment.links[lane]) = (node, link);
        segment.used |= 1 << lane;
        segment.new |= 1 << lane;
        segment.frames |= u64::from(link.is_frame) << lane;
        let source_of = |node: &Node| {
            Some(node.parent.split().0 as u32)
                .filter(|&it| node.parent != Slot::NONE && it != number as u32)
        };
        if segment.sources.len() >= 2 * WORD {
            segment.sources =
                bits(segment.used).filter_map(|lane| source_of(&segment.nodes[lane])).collect();
        }
        let source = source_of(&node).filter(|source| !segment.sources.contains(source));
        segment.sources.extend(source);
        &segment.nodes[lane]
    }

    /// A free segment and lane that will be done after `parent`.
    fn vacancy_after(&mut self, parent: Slot) -> (usize, usize) {
        let (beside, lane) = parent.split();
        let level = match self.segments.get(beside).map(|it| (!it.used & !1 << lane, it.level)) {
            Some((free @ 1.., _)) => return (beside, free.trailing_zeros() as usize),
            Some((_, level)) => level + 1,
            None => 0,
        };
        self.levels.resize_with(self.levels.len().max(level + 1), Level::default);
        let Level { segments: members, open } = &mut self.levels[level];
        while let Some(full) = open.pop_if(|last| self.segments[*last as usize].used == u64::MAX) {
            self.segments[full as usize].is_listed = false;
        }
        if open.is_empty() {
            open.push(self.segments.len() as u32);
            members.push(self.segments.len() as u32);
            self.segments.push(Segment { level, is_listed: true, ..Segment::default() });
        }
        let number = open[open.len() - 1] as usize;
        (number, self.segments[number].used.trailing_ones() as usize)
    }

    /// Notes that the entities with these indices have had their `Transform` written.
    #[inline]
    pub(super) fn mark_dirty(&self, indices: impl Iterator<Item = u32>) {
        // Neighbouring rows tend to share a segment, so one atomic write serves many.
        let flush = |(segment, lanes): (usize, u64)| {
            self.segments.get(segment).inspect(|it| _ = it.dirty.fetch_or(lanes, Relaxed));
        };
        let slots = indices.map(|index| self.slots[index as usize].split());
        flush(slots.fold((usize::MAX, 0), |pending, (segment, lane)| {
            if pending.0 == segment {
                return (segment, pending.1 | 1 << lane);
            }
            flush(pending);
            (segment, 1 << lane)
        }));
    }

    /// Recomputes the dirty nodes and what is below those that change, and calls `moved` for each that
    /// does. Returns whether one of them is a frame.
    pub(super) fn propagate(
        &mut self,
        space: &Space,
        update: u64,
        moved: impl Fn(&Node) + Sync,
    ) -> bool {
        let (Self { segments, levels, tasks, .. }, mut frame_moved) = (self, false);
        for level in levels {
            for segment in level.segments.iter().map(|&number| number as usize) {
                let Segment { new, dirty, sources, .. } = &segments[segment];
                if *new | dirty.load(Relaxed) != 0
                    || sources.iter().any(|&source| segments[source as usize].moved_at == update)
                {
                    tasks.push(Task {
                        segment,
                        nodes: std::mem::take(&mut segments[segment].nodes),
                        moved: 0,
                    });
                }
            }
            let run = |task: &mut Task| task.run(segments, space, update, &moved);
            match tasks.len() >= 2 * SEGMENTS_A_TASK {
                true => tasks.par_iter_mut().with_min_len(SEGMENTS_A_TASK).for_each(run),
                false => tasks.iter_mut().for_each(run),
            }
            for Task { segment, nodes, moved } in tasks.drain(..) {
                let segment = &mut segments[segment];
                (segment.nodes, segment.new, *segment.dirty.get_mut()) = (nodes, 0, 0);
                if moved != 0 {
                    (segment.moved, segment.moved_at) = (moved, update);
                    frame_moved |= moved & segment.frames != 0;
                }
            }
        }
        frame_moved
    }
}

impl Task {
    fn run(&mut self, segments: &[Segment], space: &Space, update: u64, on_move: &impl Fn(&Node)) {
        let Segment { used, new, dirty, .. } = &segments[self.segment];
        let (dirty, mut moved) = (dirty.load(Relaxed) | new, 0);
        let (mut table, mut transforms) = (u32::MAX, &[][..]);
        for lane in bits(*used) {
            let node = &self.nodes[lane];
            let (source, above) = node.parent.split();
            let (parent, parents_moved) = match segments.get(source) {
                None => (None, 0),
                Some(_) if source == self.segment => (Some(&self.nodes[above]), moved),
                Some(it) => {
                    (Some(&it.nodes[above]), if it.moved_at == update { it.moved } else { 0 })
                }
            };
            if (dirty >> lane | parents_moved >> above) & 1 == 0 {
                continue;
            }
            if node.table != table {
                table = node.table;
                transforms = space
                    .table(table as usize)
                    .and_then(|it| it.column::<Transform>())
                    .unwrap_or_default();
            }
            let local = transforms.get(node.row as usize).unwrap_or(&Transform::IDENTITY);
            let rows = combine(parent.map(|parent| &parent.rows), local);
            if new >> lane & 1 != 0 || differ(&node.rows, &rows) {
                on_move(node);
                self.nodes[lane].rows = rows;
                moved |= 1 << lane;
            }
        }
        self.moved = moved;
    }
}

/// A parent's transform times a local one. It rounds as the product of two `Affine3A`s does.
#[inline(always)]
fn combine(parent: Option<&Rows>, local: &Transform) -> Rows {
    let [x, y, z, w] = compose(local.translation.into(), local.rotation.into(), local.scale.into());
    let row = |at: usize| Vec4::new(x[at], y[at], z[at], w[at]);
    let (first, second, third) = (row(0), row(1), row(2));
    let Some(parent) = parent else { return [first.into(), second.into(), third.into()] };
    let times = |[x, y, z, w]: [f32; 4]| {
        (first * x + second * y + third * z + Vec4::new(-0.0, -0.0, -0.0, w)).into()
    };
    [times(parent[0]), times(parent[1]), times(parent[2])]
}

/// Compares bits, so that a NaN equals itself.
#[inline(always)]
fn differ(a: &Rows, b: &Rows) -> bool {
    let pairs = a.as_flattened().iter().zip(b.as_flattened());
    pairs.fold(0, |bits, (a, b)| bits | (a.to_bits() ^ b.to_bits())) != 0
}
