//! The boxes of a chunk of rows, in row order, all recomputed together.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use spaces_ecs::Entity;

use super::rows::Rows;
use crate::geometry::Aabb;
use crate::scene::boxes::{BLOCK, Block, WORD, Word};
use crate::scene::packed::PackedTree;
use crate::scene::probe::{Pending, Probe};

/// Building a tree costs about as much as this many scans, so waiting that long before building one
/// never costs more than twice the better choice.
const SCANS_BEFORE_TREE: u32 = 128;

/// A scan of fewer rows is as fast as a tree.
const TREE_ABOVE: usize = 512;

/// Each row's entity, and the rows that are not valid, ascending.
pub(super) type Roster<'a> = (&'a [Entity], &'a [u32]);

#[derive(Debug, Default)]
pub(super) struct Mirror {
    blocks: Vec<Block>,
    pub(super) bounds: Aabb,
    /// The searches since the boxes last changed.
    scans: AtomicU32,
    tree: OnceLock<Box<PackedTree>>,
    /// An earlier tree, for its memory.
    spare: Mutex<Option<Box<PackedTree>>>,
}

impl Mirror {
    pub(super) fn fill(&mut self, rows: &Rows<'_>, invalid: &mut Vec<u32>) {
        resize_snugly(&mut self.blocks, rows.len().div_ceil(BLOCK), Block::EMPTY);
        invalid.clear();
        self.bounds = rows.fill(&mut self.blocks, invalid);
        *self.scans.get_mut() = 0;
        if let Some(tree) = self.tree.take() {
            self.spare = Some(tree).into();
        }
    }

    /// Visits every word of boxes, with a bit for each valid one that the shape touches.
    #[inline]
    pub(super) fn scan(
        &self,
        (entities, mut invalid): Roster<'_>,
        probe: &impl Probe,
        mut visit: impl FnMut(Word<'_, Entity>, u64),
    ) {
        let Some(pending) = probe.narrow(Pending::ALL, &self.bounds) else { return };
        for (number, word) in Word::split(&self.blocks, entities).enumerate() {
            let mut mask = probe.hits(pending, &word);
            while let [row, rest @ ..] = invalid
                && *row as usize / WORD == number
            {
                (mask, invalid) = (mask & !(1 << (*row as usize % WORD)), rest);
            }
            visit(word, mask);
        }
    }

    /// As [`scan`](Self::scan), but for small shapes that may come in their thousands.
    pub(super) fn search(
        &self,
        rows @ (entities, invalid): Roster<'_>,
        probe: &impl Probe,
        mut visit: impl FnMut(Word<'_, Entity>, u64),
    ) {
        if entities.len() <= TREE_ABOVE || probe.narrow(Pending::ALL, &self.bounds).is_none() {
            return self.scan(rows, probe, visit);
        }
        if self.tree.get().is_none() && self.scans.fetch_add(1, Relaxed) < SCANS_BEFORE_TREE {
            return self.scan(rows, probe, visit);
        }
        let tree = self.tree.get_or_init(|| {
            let mut tree =
                self.spare.lock().ok().and_then(|mut spare| spare.take()).unwrap_or_default();
            let valid =
                (0..entities.len() as u32).filter(|row| invalid.binary_search(row).is_err());
            tree.rebuild(
                valid,
                |row| self.blocks[row as usize / BLOCK].get(row as usize % BLOCK),
                false,
            );
            tree
        });
        tree.search(probe, |row| {
            let (block, lane) = (row as usize / BLOCK, row as usize % BLOCK);
            let values = &entities[block * BLOCK..entities.len().min((block + 1) * BLOCK)];
            visit(Word { blocks: &self.blocks[block..=block], values, ahead: &[] }, 1 << lane);
        });
    }
}

/// Resizes with little to spare, as there may be very many short lists.
pub(super) fn resize_snugly<T: Clone>(list: &mut Vec<T>, len: usize, value: T) {
    if len > list.capacity() {
        list.reserve_exact(len + list.capacity() / 4 - list.len());
    }
    list.resize(len, value);
}
