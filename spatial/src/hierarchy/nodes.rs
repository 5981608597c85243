//! The nodes of a hierarchy, in an order in which transforms can be passed down on all threads.
//!
//! Nodes lie in *segments* of up to 64, and each segment is on a *level*. A node's parent is earlier in the same
//! segment, or on a lower level. So the segments of one level do not depend on each other, and most of a skeleton is
//! contiguous in memory. A node never moves. A removed node leaves a hole that a later node can fill.
//!
//! A node is the transform of one entity that has a parent or children. It is relative to the entity's *frame*: its
//! nearest `Nested` ancestor, or else the world. A node is also called a frame if its own entity is `Nested`.
//! *Propagation* recomputes the transforms from parents to children, once in each numbered update.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use glam::{Affine3A, Vec3A};
use spaces_ecs::Entity;

use super::propagate::Task;
use super::{Anchor, frame_of};
use crate::scene::boxes::{BLOCK, WORD, bits};

/// Where a node is stored: its segment's number times 64, plus its position (*lane*) in the segment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Slot(u32);

impl Slot {
    const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub(super) fn split(self) -> (usize, usize) {
        (self.0 as usize / WORD, self.0 as usize % WORD)
    }
}

/// An affine transform stored as three rows, each of which is one SIMD load or store.
pub(crate) type Rows = [[f32; 4]; 3];

/// The data of an entity that every update reads. It fits in one cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(crate) struct Node {
    /// The transform from the entity's coordinates to its frame's.
    pub(crate) rows: Rows,
    pub(crate) anchor: Anchor,
    /// The node whose transform this node inherits. It is `Slot::NONE` if there is no parent or the parent is a
    /// frame.
    pub(super) parent: Slot,
    pub(super) row: u32,
}

impl Node {
    #[inline(always)]
    pub(crate) fn frame(&self) -> Affine3A {
        let column = |at: usize| Vec3A::from(self.rows.map(|row| row[at]));
        Affine3A::from_cols(column(0), column(1), column(2), column(3))
    }
}

/// The facts about an entity that decide where its node is stored and what it inherits. If any of them changes, the
/// node is removed and inserted again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Link {
    pub(super) entity: Entity,
    pub(super) parent: Option<Entity>,
    pub(super) is_frame: bool,
    pub(super) is_room: bool,
}

/// Up to 64 nodes, each in a *lane*. Each mask has a bit for each lane.
#[derive(Debug, Default)]
pub(super) struct Segment {
    pub(super) nodes: Vec<Node>,
    links: Vec<Link>,
    pub(super) tables: Vec<u16>,
    level: usize,
    /// The other segments that hold children of its nodes, and perhaps some that no longer do. The list is sorted.
    pub(super) dependents: Vec<u32>,
    /// Whether the segment is in its level's `pending` list.
    is_pending: bool,
    /// Whether the segment is in its level's `open` list.
    is_listed: bool,
    pub(super) used: u64,
    pub(super) frames: u64,
    /// The nodes whose transforms have not been computed yet.
    pub(super) new: u64,
    /// The nodes whose own `Transform` may have changed.
    pub(super) dirty: AtomicU64,
    /// The nodes whose transforms changed in the update numbered `moved_at`.
    pub(super) moved: u64,
    pub(super) moved_at: u64,
    /// For each lane, the last update that moved a frame in that lane. The list is empty if no frame has moved.
    frames_moved_at: Vec<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Level {
    /// The segments that the propagation under way has yet to process.
    pub(super) pending: Vec<u32>,
    /// The segments that may have free lanes. A segment that was too full for a subtree is listed again when it
    /// loses a node.
    open: Vec<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Nodes {
    pub(super) segments: Vec<Segment>,
    pub(super) levels: Vec<Level>,
    /// A bit for each segment that has new or dirty nodes, so that a propagation need not look at the others.
    touched: Vec<AtomicU64>,
    /// The slot of each entity's node, by entity index.
    pub(super) slots: Vec<Slot>,
    pub(super) has_anchors: bool,
    /// A scratch list, which is empty between propagations and kept to reuse its allocation.
    pub(super) tasks: Vec<Task>,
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

    /// The node of the `Nested` entity with this index, and the last update that moved it. Returns `None` if the node
    /// is gone.
    #[inline]
    pub(super) fn frame(&self, index: u32) -> Option<(&Node, u64)> {
        let (segment, lane) = self.slots.get(index as usize)?.split();
        let segment = self.segments.get(segment)?;
        Some((&segment.nodes[lane], *segment.frames_moved_at.get(lane)?))
    }

    /// Records that an entity is now in another table or row, and marks its node dirty. Returns `None` if the entity
    /// has no node, or if its `Link` has changed.
    pub(super) fn relocate(&mut self, link: &Link, table: u32, row: u32) -> Option<&Node> {
        let (segment, lane) = self.slots.get(link.entity.index() as usize)?.split();
        if self.segments.get(segment)?.links[lane] != *link {
            return None;
        }
        self.touch(segment);
        let segment = &mut self.segments[segment];
        *segment.dirty.get_mut() |= 1 << lane;
        let node = &mut segment.nodes[lane];
        (segment.tables[lane], node.row) = (table as u16, row);
        Some(node)
    }

    /// Removes an entity's node, and returns whether it had one. Its children's nodes must be removed too, before
    /// the next propagation.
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

    /// Adds a node, whose parent must already have a node. `size` counts the node and its descendants, up to 64.
    pub(super) fn insert(
        &mut self,
        link: Link,
        (table, row): (u32, u32),
        size: impl FnOnce() -> usize,
    ) -> &Node {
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
        let (number, lane) = self.vacancy_after(parent, size);
        let index = link.entity.index() as usize;
        self.slots.resize(self.slots.len().max(index + 1), Slot::NONE);
        self.slots[index] = Slot((number * WORD + lane) as u32);

        self.touch(number);
        if parent != Slot::NONE && parent.split().0 != number {
            self.add_dependent(parent.split().0, number as u32);
        }

        let segment = &mut self.segments[number];
        let node = Node { rows: Rows::default(), anchor, parent, row };
        segment.nodes.resize(segment.nodes.len().max(lane + 1), node);
        segment.links.resize(segment.nodes.len(), link);
        segment.tables.resize(segment.nodes.len(), 0);
        (segment.nodes[lane], segment.links[lane], segment.tables[lane]) =
            (node, link, table as u16);
        segment.used |= 1 << lane;
        segment.new |= 1 << lane;
        segment.frames |= u64::from(link.is_frame) << lane;
        &segment.nodes[lane]
    }

    #[inline]
    fn touch(&self, segment: usize) {
        self.touched[segment / WORD].fetch_or(1 << (segment % WORD), Relaxed);
    }

    /// Notes that a node of the segment `dependent` has its parent in `source`.
    fn add_dependent(&mut self, source: usize, dependent: u32) {
        if self.segments[source].dependents.binary_search(&dependent).is_ok() {
            return;
        }
        let mut dependents = std::mem::take(&mut self.segments[source].dependents);
        // Before the list would have to reallocate, remove the segments that no longer hold a child of `source`.
        if dependents.len() >= BLOCK && dependents.len() == dependents.capacity() {
            dependents.retain(|&other| {
                let other = &self.segments[other as usize];
                bits(other.used).any(|lane| other.nodes[lane].parent.split().0 == source)
            });
            dependents.reserve(dependents.len());
        }
        dependents.insert(dependents.partition_point(|&other| other < dependent), dependent);
        self.segments[source].dependents = dependents;
    }

    /// Makes the segments that have new or dirty nodes pending.
    pub(super) fn enqueue_touched(&mut self) {
        for word in 0..self.touched.len() {
            let touched = std::mem::take(self.touched[word].get_mut());
            bits(touched).for_each(|bit| self.enqueue(word * WORD + bit));
        }
    }

    #[inline]
    fn enqueue(&mut self, number: usize) {
        let segment = &mut self.segments[number];
        if !std::mem::replace(&mut segment.is_pending, true) {
            self.levels[segment.level].pending.push(number as u32);
        }
    }

    /// Puts a segment's nodes back after a `Task` has recomputed them. If any node has moved, the segment's dependents
    /// become pending. Returns whether a frame has moved.
    #[inline]
    pub(super) fn finish(
        &mut self,
        Task { segment: number, nodes, moved }: Task,
        update: u64,
    ) -> bool {
        let segment = &mut self.segments[number];
        (segment.nodes, segment.new, *segment.dirty.get_mut()) = (nodes, 0, 0);
        segment.is_pending = false;
        if moved == 0 {
            return false;
        }
        (segment.moved, segment.moved_at) = (moved, update);
        for lane in bits(moved & segment.frames) {
            segment.frames_moved_at.resize(segment.nodes.len(), 0);
            segment.frames_moved_at[lane] = update;
        }
        // The children of a frame do not inherit its transform, so a moved frame makes nothing pending.
        if moved & !segment.frames != 0 {
            for position in 0..segment.dependents.len() {
                self.enqueue(self.segments[number].dependents[position] as usize);
            }
        }
        moved & self.segments[number].frames != 0
    }

    /// Finds a free segment and lane that propagation will reach after `parent`. A subtree that does not fit in its
    /// parent's segment goes to a segment with room for all of it, so that its rows are read consecutively.
    fn vacancy_after(&mut self, parent: Slot, size: impl FnOnce() -> usize) -> (usize, usize) {
        let (beside, lane) = parent.split();
        let free_and_level =
            self.segments.get(beside).map(|segment| (!segment.used & !1 << lane, segment.level));
        let level = match free_and_level {
            Some((free @ 1.., _)) => return (beside, free.trailing_zeros() as usize),
            Some((_, level)) => level + 1,
            None => 0,
        };
        self.levels.resize_with(self.levels.len().max(level + 1), Level::default);
        let Level { open, .. } = &mut self.levels[level];
        let size = size();
        let is_full = |segment: &Segment| (segment.used.count_zeros() as usize) < size;
        while let Some(full) = open.pop_if(|last| is_full(&self.segments[*last as usize])) {
            self.segments[full as usize].is_listed = false;
        }
        if open.is_empty() {
            open.push(self.segments.len() as u32);
            self.touched.resize_with(self.segments.len() / WORD + 1, AtomicU64::default);
            let (nodes, links) = (Vec::with_capacity(size), Vec::with_capacity(size));
            self.segments.push(Segment {
                nodes,
                links,
                level,
                is_listed: true,
                ..Segment::default()
            });
        }
        let number = open[open.len() - 1] as usize;
        (number, self.segments[number].used.trailing_ones() as usize)
    }

    /// Notes that the entities with these indices have had their `Transform` written.
    #[inline]
    pub(super) fn mark_dirty(&self, indices: impl Iterator<Item = u32>) {
        // Neighbouring rows tend to share a segment, so one atomic write serves many.
        let flush = |(segment, lanes): (usize, u64)| {
            if self
                .segments
                .get(segment)
                .is_some_and(|segment| segment.dirty.fetch_or(lanes, Relaxed) == 0)
            {
                self.touch(segment);
            }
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
}
