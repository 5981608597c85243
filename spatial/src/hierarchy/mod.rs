//! The transform hierarchy: the world transforms of the entities that have a parent or children.
//!
//! Each such entity is a *node*. The module `nodes` stores parents ahead of their children, so that `propagate` can
//! pass transforms down on all threads. This file keeps the nodes in step with a space.
//!
//! A *frame* is a coordinate system: the world, or the inside of a `Nested` entity. A node's transform is relative to
//! its nearest frame, so moving a `Nested` entity changes no node below it. A node's *anchor* is the frame and the room
//! that contain it.
//!
//! The hierarchy's *readers* are the spatial index and collision detection. Updates are numbered, and a reader asks
//! what has moved since the last update that it saw.

mod nodes;
mod propagate;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use glam::Affine3A;
use rayon::prelude::*;
use spaces_ecs::{Children, Entity, Parent, Space, TableView};

pub(crate) use self::nodes::Node;
use self::nodes::{Link, Nodes};
use crate::components::news::{News, looks_written};
use crate::components::rooms::{Nested, Room};
use crate::components::transform::Transform;
use crate::nested::PartIndex;
use crate::scene::boxes::{BLOCK, WORD, mask_of};
use crate::util::simd;

/// How many rows a thread checks for changed transforms at a time.
const ROWS_A_TASK: usize = 16 * 1024;

/// The number of rows in a *stretch*. A reader can skip a whole stretch if none of its rows has moved.
pub(crate) const STRETCH: usize = 4096;

/// A global counter that numbers the updates of all hierarchies. The number of the last update that a reader saw
/// therefore stays meaningful when a hierarchy is replaced by a new one.
static UPDATES: AtomicU64 = AtomicU64::new(1);

/// The frame and the room that contain an entity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Anchor {
    /// The frame of the entity's nearest `Nested` ancestor (see [`frame_of`]), or `PartIndex::ROOT` for the world.
    pub(crate) frame: PartIndex,
    /// The entity index of the nearest ancestor in that frame that is a room, or `u32::MAX` if there is none.
    pub(crate) room: u32,
}

impl Default for Anchor {
    fn default() -> Self {
        Self { frame: PartIndex::ROOT, room: u32::MAX }
    }
}

/// The id of the frame inside a `Nested` entity. Id 0 is the world.
pub(crate) fn frame_of(nested: Entity) -> PartIndex {
    PartIndex(nested.index() + 1)
}

/// The hierarchy's data for the rows of one table.
#[derive(Debug, Default)]
struct Family {
    /// Each row's entity index, as of the last update.
    indices: Vec<u32>,
    /// For each block of eight rows, the last update that moved one of the rows within its frame.
    moved: Vec<AtomicU64>,
    /// For each stretch, the last update that moved one of its rows.
    moved_in_stretch: Vec<AtomicU64>,
    /// The last update that moved any row of the table.
    last_moved: AtomicU64,
    /// For each stretch, the sorted list of frames that its rows are in or have been in. It is computed when a
    /// reader first needs it.
    frames: Vec<OnceLock<Vec<PartIndex>>>,
    /// Whether any row is, or has been, in a frame other than the world.
    any_framed: bool,
}

impl Family {
    #[inline]
    fn mark_moved(&self, block: usize, update: u64) {
        self.moved[block].store(update, Relaxed);
        // Write only if the value differs, so that threads do not contend for these cache lines.
        let stretch = &self.moved_in_stretch[block * BLOCK / STRETCH];
        if stretch.load(Relaxed) != update {
            stretch.store(update, Relaxed);
            self.last_moved.store(update, Relaxed);
        }
    }

    fn admit(&mut self, node: &Node) {
        if node.anchor.frame != PartIndex::ROOT {
            (self.frames[node.row as usize / STRETCH], self.any_framed) = (OnceLock::new(), true);
        }
    }
}

/// Selects the moves in a hierarchy that a reader has not yet seen.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moves {
    /// The [last update](Hierarchy::last_update) that the reader has seen.
    pub(crate) after: u64,
    /// Whether the reader works in world coordinates, so that an entity counts as moved when its frame moves.
    pub(crate) with_frames: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Hierarchy {
    /// One family for each table, by table number.
    families: Vec<Family>,
    nodes: Nodes,
    last_update: u64,
    /// The last update that moved a frame.
    last_frame_moved: u64,
    /// The last update that may have changed a node's anchor.
    last_relinked: u64,
    // Working memory.
    departed: Vec<u32>,
    arrived: Vec<(u32, u32)>,
    unlinked: Vec<Entity>,
    unvisited: Vec<Entity>,
}

impl Hierarchy {
    /// Whether a table's entities are part of a hierarchy.
    #[inline]
    pub(crate) fn covers(table: &TableView<'_>) -> bool {
        table.column::<Parent>().is_some() || table.column::<Children>().is_some()
    }

    pub(crate) fn last_update(&self) -> u64 {
        self.last_update
    }

    /// False if it is certain that every node has the default anchor.
    #[inline]
    pub(crate) fn has_anchors(&self) -> bool {
        self.nodes.has_anchors
    }

    /// Whether any node's anchor may have changed since the reader's last update.
    #[inline]
    pub(crate) fn is_relinked(&self, moves: Moves) -> bool {
        self.last_relinked > moves.after
    }

    /// The node of the entity with this index, which must be in the hierarchy.
    #[inline(always)]
    pub(crate) fn node_at(&self, index: u32) -> &Node {
        self.nodes.at(index)
    }

    /// Prefetches the nodes of the entities with these indices.
    #[inline]
    pub(crate) fn prefetch_nodes(&self, indices: &[u32]) {
        let (mut number, mut nodes) = (usize::MAX, &[][..]);
        for &index in indices {
            let (segment, lane) = self.nodes.slots[index as usize].split();
            if segment != number {
                (number, nodes) = (segment, &self.nodes.segments[segment].nodes);
                simd::prefetch_after(&self.nodes.segments[segment], 2);
            }
            simd::prefetch_after(&nodes[lane], 0);
        }
    }

    /// The node of an entity that has a parent.
    #[inline]
    pub(crate) fn child(&self, entity: Entity) -> Option<&Node> {
        let (node, link) = self.nodes.get(entity.index())?;
        (link.entity == entity && link.parent.is_some()).then_some(node)
    }

    /// The transform from a node's coordinates to the world's, through all the frames around it.
    #[inline]
    pub(crate) fn to_world<'a>(&'a self, mut node: &'a Node) -> Affine3A {
        let mut world = node.frame();
        while node.anchor.frame != PartIndex::ROOT {
            node = self.node_at(node.anchor.frame.0 - 1);
            world = node.frame() * world;
        }
        world
    }

    /// Whether any row of a table may have moved.
    #[inline]
    pub(crate) fn has_moved(&self, table: usize, moves: Moves) -> bool {
        self.families.get(table).is_some_and(|family| {
            family.last_moved.load(Relaxed) > moves.after
                || (family.any_framed && self.frames_moved(moves))
        })
    }

    /// Whether any row may have moved in the [stretch](STRETCH) of a table that has this row.
    #[inline]
    pub(crate) fn has_moved_near(&self, table: usize, row: usize, moves: Moves) -> bool {
        self.families.get(table).is_some_and(|family| {
            family.moved_in_stretch[row / STRETCH].load(Relaxed) > moves.after
                || (family.any_framed
                    && self.frames_moved(moves)
                    && self.is_stretch_carried(family, row / STRETCH, moves))
        })
    }

    /// Whether any frame that may contain a row of this stretch has moved.
    fn is_stretch_carried(&self, family: &Family, stretch: usize, moves: Moves) -> bool {
        let frames = family.frames[stretch].get_or_init(|| {
            let indices = family.indices[stretch * STRETCH..].iter().take(STRETCH);
            let mut frames = Vec::from_iter(indices.map(|&index| self.node_at(index).anchor.frame));
            frames.sort_unstable();
            frames.dedup();
            frames.shrink_to_fit();
            frames
        });
        frames.iter().any(|&frame| self.has_frame_moved(frame, moves))
    }

    /// Whether a frame, or any frame that contains it, has moved.
    fn has_frame_moved(&self, mut frame: PartIndex, moves: Moves) -> bool {
        while frame != PartIndex::ROOT {
            match self.nodes.frame(frame.0 - 1) {
                Some((node, moved_at)) if moved_at <= moves.after => frame = node.anchor.frame,
                found => return found.is_some(),
            }
        }
        false
    }

    /// Returns a bit for each block of eight rows in which a row may have moved. `rows` must begin at the start of a
    /// block, and have at most 64 rows.
    #[inline]
    pub(crate) fn moved_blocks(&self, table: usize, rows: Range<usize>, moves: Moves) -> u64 {
        let family = &self.families[table];
        let frames_moved = family.any_framed && self.frames_moved(moves);
        let is_carried =
            |&index: &u32| self.has_frame_moved(self.node_at(index).anchor.frame, moves);
        mask_of((rows.start / BLOCK..rows.end.div_ceil(BLOCK)).map(|block| {
            family.moved[block].load(Relaxed) > moves.after
                || (frames_moved
                    && family.indices[block * BLOCK..].iter().take(BLOCK).any(is_carried))
        }))
    }

    #[inline]
    fn frames_moved(&self, moves: Moves) -> bool {
        moves.with_frames && self.last_frame_moved > moves.after
    }

    pub(crate) fn update(&mut self, news: News<'_>) {
        self.compare_rows(news);
        let is_relinked = !self.arrived.is_empty();
        let mut any_dirty = is_relinked;
        self.relink(news);
        for (number, table, since) in news.tables().filter(|(_, table, _)| Self::covers(table)) {
            if table.changed_since::<Transform>(since).is_some() {
                any_dirty = true;
                let indices = &self.families[number].indices;
                let mark = |task: usize| {
                    let rows = task * ROWS_A_TASK..indices.len().min((task + 1) * ROWS_A_TASK);
                    let (view, indices) = (table.rows(rows.clone()), &indices[rows]);
                    match looks_written(&view, since) {
                        true => self.nodes.mark_dirty(indices.iter().copied()),
                        false => self.nodes.mark_dirty(
                            view.changed_rows::<Transform>(since).map(|row| indices[row]),
                        ),
                    }
                };
                let tasks = 0..indices.len().div_ceil(ROWS_A_TASK);
                // A few changes are not worth waking other threads for.
                match tasks.len() > 1
                    && table.changed_rows::<Transform>(since).nth(4 * WORD).is_some()
                {
                    true => tasks.into_par_iter().for_each(mark),
                    false => tasks.for_each(mark),
                }
            }
        }
        if any_dirty {
            let update = UPDATES.fetch_add(1, Relaxed);
            if is_relinked {
                self.last_relinked = update;
            }
            if self.nodes.propagate(news.space, update, &self.families) {
                self.last_frame_moved = update;
            }
            self.last_update = update;
        }
    }

    /// Compares the tables with the last update. Adds the entities that have left their rows to `departed`, and the
    /// rows whose entities or parents may be new to `arrived`.
    fn compare_rows(&mut self, news: News<'_>) {
        let count = news.space.tables().len();
        let gone = self.families.drain(count.min(self.families.len())..);
        self.departed.extend(gone.flat_map(|family| family.indices));
        for (number, table, since) in news.tables() {
            let is_new = since == Default::default();
            if is_new && let Some(family) = self.families.get_mut(number) {
                // The whole table counts as new, as after the space is restored from a snapshot. Most entities are then
                // still in the same rows, so only the others count as departed. Below, every row is added to `arrived`,
                // so that `relink` checks its parent.
                let now = if Self::covers(&table) { table.entities().indices() } else { &[] };
                let before = std::mem::take(family).indices.into_iter().enumerate();
                self.departed.extend(
                    before
                        .filter(|(row, index)| now.get(*row) != Some(index))
                        .map(|(_, index)| index),
                );
            }
            if !Self::covers(&table) {
                continue;
            }
            self.families.resize_with(self.families.len().max(number + 1), Family::default);
            let (family, indices) = (&mut self.families[number], table.entities().indices());
            let place = |row: usize| (number as u32, row as u32);
            if is_new || table.reshaped_since(since) {
                let kept = family.indices.len().min(indices.len());
                for row in table.rows(0..kept).reshaped_rows(since).flatten() {
                    if family.indices[row] != indices[row] {
                        self.departed
                            .push(std::mem::replace(&mut family.indices[row], indices[row]));
                        self.arrived.push(place(row));
                    }
                }
                self.departed.extend(family.indices.drain(kept..));
                self.arrived.extend((kept..indices.len()).map(place));
                family.indices.extend(&indices[kept..]);
                family.moved.resize_with(indices.len().div_ceil(BLOCK), AtomicU64::default);
                family
                    .moved_in_stretch
                    .resize_with(indices.len().div_ceil(STRETCH), AtomicU64::default);
                family.frames.resize(family.moved_in_stretch.len(), OnceLock::new());
            }
            // If a new entity has reused both the index and the row of a despawned one, the comparison of indices above
            // misses it. Its `Parent` or `Children` counts as changed, which finds it here.
            if !is_new && table.column::<Parent>().is_some() {
                self.arrived.extend(table.changed_rows::<Parent>(since).map(place));
            } else if !is_new {
                self.arrived.extend(table.changed_rows::<Children>(since).map(place));
            }
        }
    }

    /// Removes the nodes whose entities are gone or whose `Link` (their parent, and whether they are a frame or a room)
    /// has changed, with all their descendants, and then inserts the missing nodes.
    fn relink(&mut self, News { space, .. }: News<'_>) {
        let table_at = |number: usize| space.table(number).expect("the entity was found in it");
        let link_at = |number: u32, row: u32| {
            let (table, row) = (table_at(number as usize), row as usize);
            Link {
                entity: table.entities().get(row).expect("the row is in the table"),
                parent: table.column::<Parent>().map(|parents| parents[row].get()),
                is_frame: table.column::<Nested>().is_some(),
                is_room: table.column::<Room>().is_some(),
            }
        };
        let children = |entity| space.children(entity).expect("it is alive").iter().copied();

        for index in self.departed.drain(..) {
            let stays = space.entity_at(index).and_then(|entity| space.locate(entity).ok());
            if !stays.is_some_and(|(table, _)| Self::covers(&table_at(table))) {
                self.nodes.remove(index);
            }
        }
        for (table, row) in self.arrived.drain(..) {
            let link = link_at(table, row);
            match self.nodes.relocate(&link, table, row) {
                Some(node) => self.families[table as usize].admit(node),
                None => self.unlinked.push(link.entity),
            }
        }
        self.unlinked.iter().for_each(|entity| _ = self.nodes.remove(entity.index()));
        for &top in &self.unlinked {
            self.unvisited.push(top);
            while let Some(entity) = self.unvisited.pop() {
                // A child without a node is itself in `unlinked`, or has already been handled.
                self.unvisited
                    .extend(children(entity).filter(|child| self.nodes.remove(child.index())));
            }
        }
        for top in self.unlinked.drain(..) {
            let has_node = |entity: Entity| self.nodes.get(entity.index()).is_some();
            if !has_node(top) && space.parent(top).expect("it is alive").is_none_or(has_node) {
                self.unvisited.push(top);
            }
            while let Some(entity) = self.unvisited.pop() {
                let (table, row) = space.locate(entity).expect("it is alive");
                let place = (table as u32, row as u32);
                let node = self
                    .nodes
                    .insert(link_at(place.0, place.1), place, || size_up_to(space, entity, WORD));
                self.families[table].admit(node);
                self.unvisited.extend(children(entity).rev());
            }
        }
    }
}

/// The size of an entity's subtree, including the entity itself, capped at `most`.
fn size_up_to(space: &Space, entity: Entity, most: usize) -> usize {
    let mut size = 1;
    for &child in space.children(entity).expect("it is alive").iter().take(most) {
        if size < most {
            size += size_up_to(space, child, most - size);
        }
    }
    size
}
