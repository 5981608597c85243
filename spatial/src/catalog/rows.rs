//! How a catalog (the store of a space's bounding boxes: see the parent module) reads the rows of a table, and the
//! trait for components that it can compute boxes from.
//!
//! A *chunk* is up to 4,096 consecutive rows of one table, a *word* is 64 rows that share one `u64` mask, and a *block*
//! is eight rows that are computed together with SIMD. A *frame* is a coordinate system: the world, or the inside of a
//! `Nested` entity.

use std::fmt::Debug;
use std::ops::Range;

use spaces_ecs::{Component, Parent, TableView, Tick};

use super::chunk::{CHUNK_ROWS, Chunk};
use crate::components::news::{News, is_reshaped, is_written, looks_written};
use crate::components::transform::Transform;
use crate::hierarchy::{Hierarchy, Moves};
use crate::nested::PartIndex;
use crate::scene::boxes::{BLOCK, Block, all_of, bits, mask_of};

/// A component that, together with a `Transform`, gives an entity a bounding box. Its changes must be tracked.
pub(crate) trait Footprint: Component {
    /// The extra data stored with each row's box.
    type Detail: Copy + Debug + Default + PartialEq + Send + Sync;

    /// Whether a box is in the coordinates of its [frame](Self::frame), and not of the world.
    const IN_FRAMES: bool;

    /// With up to this many rows, a linear scan is cheaper than maintaining search trees, so the catalog builds none.
    const FOREST_ABOVE: usize;

    fn frame(_: &Self::Detail) -> PartIndex {
        PartIndex::ROOT
    }

    /// Recomputes the boxes of the rows that `word.stale` selects.
    fn place(rows: &Rows<'_, Self>, word: &mut Placing<'_, Self::Detail>);
}

/// A word of rows that is being recomputed. Each mask has a bit for each row.
pub(crate) struct Placing<'a, D> {
    pub(crate) rows: Range<usize>,
    /// The rows to recompute, always in whole blocks.
    pub(crate) stale: u64,
    /// Whether the caller needs `differs`, the mask of the rows whose new box differs from their old box. If this is
    /// false, `Footprint::place` need not write that mask.
    pub(crate) compare: bool,
    /// The word's boxes. An invalid box must be stored as an empty box.
    pub(crate) blocks: &'a mut [Block],
    /// Bounds that [`Footprint::place`] must grow to contain the new boxes.
    pub(crate) around: &'a mut Block,
    /// The `Footprint::Detail` of each row of the chunk, or empty if all rows have the default.
    pub(crate) details: &'a mut Vec<D>,
    pub(crate) chunk_rows: usize,
    pub(crate) valid: u64,
    pub(crate) differs: u64,
    pub(crate) details_differ: u64,
}

impl<D: Copy + Default + PartialEq> Placing<'_, D> {
    #[inline]
    pub(crate) fn set_detail(&mut self, lane: usize, detail: D) {
        let row = self.rows.start + lane;
        if detail != self.details.get(row).copied().unwrap_or_default() {
            self.details.resize(self.chunk_rows, D::default());
            self.details[row] = detail;
            self.details_differ |= 1 << lane;
        }
    }
}

/// Sets `has_news` on each chunk of one table in which something may have changed, and returns the number of rows
/// in those chunks. It jumps from one changed row to the next, so unchanged chunks cost no lookup in the space.
#[inline]
pub(super) fn flag_news<S: Footprint>(
    chunks: &mut [Chunk<S::Detail>],
    news: News<'_>,
    hierarchy: Option<&Hierarchy>,
    moves: Moves,
) -> usize {
    let number = chunks[0].table;
    let (table, since) = news.table(number).expect("chunks are of tables that exist");
    let carrier = hierarchy.filter(|hierarchy| hierarchy.has_moved(number, moves));
    let reshaped = is_reshaped(&table, since);
    if !(reshaped || carrier.is_some() || table.written_since(since)) {
        return 0;
    }
    if let [only] = chunks {
        only.has_news = true;
        return only.len();
    }
    let len = table.entities().len();
    let mut flag = |first_change: &dyn Fn(TableView<'_>) -> Option<usize>| {
        let mut start = 0;
        while start < len
            && let Some(row) = first_change(table.rows(start..len))
        {
            let position = (start + row) / CHUNK_ROWS;
            (chunks[position].has_news, start) = (true, (position + 1) * CHUNK_ROWS);
        }
    };
    flag(&|rows| rows.changed_rows::<Transform>(since).next());
    flag(&|rows| rows.changed_rows::<S>(since).next());
    if reshaped {
        flag(&|rows| rows.reshaped_rows(since).next().map(|rows| rows.start));
    }
    let rows_with_news = |chunk: &mut Chunk<S::Detail>| {
        chunk.has_news |= chunk.is_resized
            || carrier
                .is_some_and(|hierarchy| hierarchy.has_moved_near(number, chunk.first_row, moves));
        if chunk.has_news { chunk.len() } else { 0 }
    };
    chunks.iter_mut().map(rows_with_news).sum()
}

/// The rows of one chunk.
pub(crate) struct Rows<'s, S> {
    pub(crate) view: TableView<'s>,
    pub(crate) transforms: &'s [Transform],
    pub(crate) shapes: &'s [S],
    /// The transform hierarchy, if the rows have parents.
    pub(crate) hierarchy: Option<&'s Hierarchy>,
    pub(super) reshaped: bool,
    /// Whether any row may have moved to another frame or room.
    pub(crate) is_rehoused: bool,
    since: Tick,
    /// Set if any of the rows may have moved because an ancestor did. It holds what the hierarchy needs to find those
    /// rows: the table's number, the chunk's first row, and which of the hierarchy's updates are new.
    carried: Option<(usize, usize, Moves)>,
}

impl<'s, S: Footprint> Rows<'s, S> {
    /// Looks up a chunk's rows in the space. Returns `None` if nothing in the chunk can have changed.
    #[inline]
    pub(super) fn new(
        news: News<'s>,
        hierarchy: Option<&'s Hierarchy>,
        moves: Moves,
        chunk: &Chunk<S::Detail>,
    ) -> Option<Self> {
        let (number, first_row) = (chunk.table, chunk.first_row);
        let (table, since) = news.table(number).expect("chunks are of tables that exist");
        let view = table.rows(first_row..first_row + chunk.len());
        let hierarchy = if table.column::<Parent>().is_some() { hierarchy } else { None };
        let is_carried =
            hierarchy.is_some_and(|hierarchy| hierarchy.has_moved_near(number, first_row, moves));
        let reshaped = chunk.is_resized
            || (is_reshaped(&table, since) && view.reshaped_rows(since).next().is_some());
        if !(reshaped
            || is_carried
            || is_written::<Transform>(&view, since)
            || is_written::<S>(&view, since))
        {
            return None;
        }
        let (transforms, shapes) = view.column().zip(view.column()).expect("the table has chunks");
        let is_rehoused =
            reshaped || hierarchy.is_some_and(|hierarchy| hierarchy.is_relinked(moves));
        let carried = is_carried.then_some((number, first_row, moves));
        Some(Self { view, transforms, shapes, hierarchy, reshaped, is_rehoused, since, carried })
    }

    /// Whether to recompute all rows without checking each: the table is new, or a sample suggests that every
    /// `Transform` was written.
    #[inline]
    pub(super) fn look_written(&self) -> bool {
        self.since == Tick::default() || looks_written(&self.view, self.since)
    }

    /// Returns a bit for each of `rows` whose box may have changed. The range must begin at the start of a word, and
    /// have at most 64 rows.
    #[inline]
    pub(super) fn stale(&self, rows: Range<usize>) -> u64 {
        let (all, mut stale) = (all_of(rows.len()), 0);
        if let Some((hierarchy, (table, first, moves))) = self.hierarchy.zip(self.carried) {
            let blocks = hierarchy.moved_blocks(table, first + rows.start..first + rows.end, moves);
            stale = bits(blocks).fold(0, |mask, block| mask | 0xff << (block * BLOCK)) & all;
        }
        let view = self.view.rows(rows);
        if stale != all {
            stale |= view.changed_since::<Transform>(self.since).map_or(0, mask_where);
        }
        if stale != all {
            stale |= view.changed_since::<S>(self.since).map_or(0, mask_where);
        }
        stale
    }
}

/// [`mask_of`] with a fast path for the common case in which every flag is false.
#[inline]
pub(super) fn mask_where(flags: impl Iterator<Item = bool> + Clone) -> u64 {
    if flags.clone().fold(false, |any, flag| any | flag) { mask_of(flags) } else { 0 }
}
