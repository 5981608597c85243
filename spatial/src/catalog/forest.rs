//! A *forest* is a set of bounding volume hierarchies over some rows of a catalog (the store of a space's bounding
//! boxes: see the parent module). It has one tree for each *frame*, which is a coordinate system: the world, or the
//! inside of a `Nested` entity. A *word* is 64 rows or tree positions, which share one `u64` mask.
//!
//! A forest is built in three stages, each of which can pause when its budget is spent: rows are gathered, sorted,
//! and packed. After that, the only possible change is to strike a row out (mark it as removed).

use std::sync::atomic::AtomicU32;

use ahash::HashMap;
use spaces_ecs::Entity;

use super::chunk::{Chunk, RowId};
use super::rows::Footprint;
use crate::geometry::Aabb;
use crate::nested::PartIndex;
use crate::scene::boxes::{BLOCK, WORD, Word, bits};
use crate::scene::packed::PackedTree;
use crate::scene::sorter::{Effort, Sorter};

/// The estimated cost of gathering one row.
const GATHER: Effort = 8;
/// The estimated cost of packing one row into newly allocated memory.
const PACK: Effort = 60;
/// The estimated cost for each row of a whole build that reuses its allocations.
pub(super) const BUILD: Effort = 128;

/// Where a forest holds a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    tree: u32,
    position: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    sorter: Sorter,
    pub(crate) boxes: PackedTree,
    /// The entity at each position of the tree.
    pub(crate) entities: Vec<Entity>,
    /// A bit for each position that has not been struck out.
    pub(super) live: Vec<u64>,
    /// Caches the results of `Tree::is_enclosed`, which tells occlusion culling whether walls can hide a whole node.
    /// There is one entry for each word, and then one for each eight words.
    pub(super) notes: Vec<AtomicU32>,
}

impl Tree {
    #[inline]
    pub(crate) fn is_live(&self, position: usize) -> bool {
        self.live[position / WORD] >> (position % WORD) & 1 != 0
    }

    #[inline]
    pub(crate) fn row(&self, position: usize) -> RowId {
        RowId(self.sorter.points()[position].number)
    }

    #[inline]
    pub(super) fn word(&self, word: usize) -> Word<'_, Entity> {
        Word::nth(self.boxes.blocks(), &self.entities, word)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Forest {
    /// One tree for each frame. The world frame's tree comes first.
    trees: Vec<(PartIndex, Tree)>,
    /// For each frame but the world, the position of its tree in `trees`.
    framed: HashMap<PartIndex, usize>,
    /// How many trees are finished.
    finished: usize,
    /// How many rows were packed.
    pub(super) len: usize,
    /// How many of the packed rows have since been struck out.
    pub(super) struck: usize,
}

impl Forest {
    /// Empties the forest for a new build, and keeps the allocations of the world frame's tree.
    pub(super) fn clear(&mut self, expected: usize) {
        self.trees.resize_with(1, || (PartIndex::ROOT, Tree::default()));
        self.framed.clear();
        (self.finished, self.len, self.struck) = (0, 0, 0);
        let Tree { sorter, entities, live, notes, .. } = &mut self.trees[0].1;
        sorter.clear(expected);
        entities.clear();
        live.clear();
        notes.clear();
    }

    #[inline]
    pub(crate) fn tree(&self, frame: PartIndex) -> Option<&Tree> {
        let position = if frame == PartIndex::ROOT { 0 } else { *self.framed.get(&frame)? };
        self.trees.get(position).map(|(_, tree)| tree)
    }

    /// Adds the `rows` of one word of a chunk to the build, and returns the effort spent.
    pub(super) fn gather<S: Footprint>(
        &mut self,
        chunk: &Chunk<S::Detail>,
        word: usize,
        rows: u64,
    ) -> Effort {
        let mut position = 0;
        for row in bits(rows).map(|lane| word * WORD + lane) {
            let frame = chunk.details.get(row).map_or(PartIndex::ROOT, S::frame);
            if frame == PartIndex::ROOT {
                position = 0;
            } else if frame != self.trees[position].0 {
                position = *self.framed.entry(frame).or_insert_with(|| {
                    self.trees.push((frame, Tree::default()));
                    self.trees.len() - 1
                });
            }
            self.trees[position].1.sorter.push(chunk.row_id(row).0, chunk.get(row).1.center());
        }
        GATHER * (1 + rows.count_ones() as usize)
    }

    /// Sorts and packs what was gathered for as long as the budget lasts, and returns whether it is done. `claim` is
    /// told where each row will be stored. It returns the row's entity and box, or `None` if the row no longer belongs
    /// in that frame's tree.
    pub(super) fn build(
        &mut self,
        budget: &mut Effort,
        parallel: bool,
        mut claim: impl FnMut(RowId, PartIndex, Place) -> Option<(Entity, Aabb)>,
    ) -> bool {
        while let Some((frame, tree)) = self.trees.get_mut(self.finished) {
            if !tree.sorter.sort(budget, parallel) || *budget == 0 {
                return false;
            }
            let (done, len) = (tree.entities.len(), tree.sorter.points().len());
            if done == 0 {
                tree.boxes.start(len);
                tree.entities.reserve(len);
                tree.live.resize(len.div_ceil(WORD), 0);
            }
            let end = done.saturating_add(budget.div_ceil(PACK)).min(len);
            for position in done..end {
                let place = Place { tree: self.finished as u32, position: position as u32 };
                let claimed = claim(tree.row(position), *frame, place);
                let (entity, bounds) = claimed.unwrap_or((Entity::DANGLING, Aabb::EMPTY));
                tree.boxes.push(&bounds);
                tree.entities.push(entity);
                tree.live[position / WORD] |= u64::from(claimed.is_some()) << (position % WORD);
                self.len += usize::from(claimed.is_some());
            }
            *budget = budget.saturating_sub(PACK * (end - done));
            if end == len {
                tree.boxes.finish();
                let words = tree.live.len();
                tree.notes.resize_with(words + words.div_ceil(BLOCK), AtomicU32::default);
                self.finished += 1;
            }
        }
        true
    }

    #[inline]
    pub(super) fn strike_out(&mut self, Place { tree, position }: Place) {
        let (tree, position) = (&mut self.trees[tree as usize].1, position as usize);
        tree.live[position / WORD] &= !(1 << (position % WORD));
        self.struck += 1;
    }
}
