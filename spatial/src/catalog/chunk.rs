//! A chunk is a run of consecutive rows of one table in a catalog (the store of a space's bounding boxes: see the
//! parent module). It stores their boxes in row order, and tracks which rows stand still.
//!
//! - A *word* is 64 rows, which share one `u64` mask, and a *block* is eight rows.
//! - A *forest* is a set of search trees over the rows that stand still. A row that is not in the current forest is
//!   *loose*.
//! - A *frame* is a coordinate system: the world, or the inside of a `Nested` entity.
//! - A *period* is a few consecutive updates. A row that does not change for a whole period stands still.
//! - A row's *detail* is the extra data stored with its box, such as the frame that it is in.

use std::ops::Range;

use spaces_ecs::Entity;

use super::forest::{Forest, Place};
use super::rows::{Footprint, Placing, Rows, mask_where};
use crate::geometry::Aabb;
use crate::hierarchy::STRETCH;
use crate::nested::PartIndex;
use crate::scene::boxes::{BLOCK, Block, WORD, Word, all_of, bits, resize_snugly};

/// The maximum number of rows in a chunk. It equals the number of rows for which the transform hierarchy keeps one
/// "last moved" counter, so that one lookup tells whether a parent has moved any row of a chunk.
pub(crate) const CHUNK_ROWS: usize = STRETCH;

const BLOCKS_A_WORD: usize = WORD / BLOCK;

/// Identifies a row of a catalog: its chunk's id times `CHUNK_ROWS`, plus its row within the chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowId(pub(crate) u32);

impl RowId {
    #[inline]
    pub(crate) fn chunk(self) -> usize {
        self.0 as usize / CHUNK_ROWS
    }

    #[inline]
    pub(crate) fn row(self) -> usize {
        self.0 as usize % CHUNK_ROWS
    }
}

/// The state of 64 rows. Each mask has a bit for each row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Masks {
    valid: u64,
    /// The rows that are in the current forest, and the rows that are in the forest being built.
    held: [u64; 2],
    /// The rows that have changed in this period.
    moved: u64,
    /// The rows that are new, or that changed in the previous period.
    restless: u64,
    /// The rows that have changed, and that [`Chunk::release`] has not yet removed from the forests.
    changed: u64,
}

impl Masks {
    #[inline]
    pub(super) fn loose(&self) -> u64 {
        self.valid & !self.held[0]
    }

    #[inline]
    pub(super) fn still(&self) -> u64 {
        self.valid & !self.moved & !self.restless
    }
}

/// Those rows of a chunk that are in one frame, and the box around them.
#[derive(Debug)]
struct Group {
    frame: PartIndex,
    bounds: Aabb,
    /// This group's range in [`Groups::members`].
    members: Range<usize>,
}

#[derive(Debug, Default)]
struct Groups {
    /// Sorted by frame.
    all: Vec<Group>,
    /// A frame, a word, and the rows of the word that are in the frame. The list is sorted.
    members: Vec<(PartIndex, usize, u64)>,
    /// The groups whose boxes have changed since the last call of `Chunk::take_extents`, each as its frame and its new
    /// box.
    extents: Vec<(PartIndex, Aabb)>,
}

#[derive(Debug)]
pub(super) struct Chunk<D> {
    pub(super) id: u32,
    pub(super) table: usize,
    pub(super) first_row: usize,
    entities: Vec<Entity>,
    blocks: Vec<Block>,
    pub(super) masks: Vec<Masks>,
    /// Each row's detail, or empty if all rows have the default.
    pub(super) details: Vec<D>,
    /// A box around all valid rows. It is exact after an update that recomputes every row.
    bounds: Aabb,
    invalid: usize,
    is_changed: bool,
    /// Whether the chunk has gained or lost rows since it was last refreshed.
    pub(super) is_resized: bool,
    /// Set during an update if any of the chunk's rows may have changed, so that the chunk needs to be refreshed.
    pub(super) has_news: bool,
    /// How many rows are loose, and how many words have such rows, or `None` if they must be counted again.
    loose: Option<(usize, usize)>,
    /// The rows grouped by frame. It is `None` until some row has been in a frame other than the world.
    groups: Option<Box<Groups>>,
    /// Each row's position in the current forest, and in the forest being built.
    places: Option<Box<[Vec<Place>; 2]>>,
}

impl<D: Copy + Default> Chunk<D> {
    pub(super) fn new(id: u32, table: usize, first_row: usize, len: usize) -> Self {
        let (entities, blocks, masks, details, groups, places) = Default::default();
        let (bounds, invalid, is_changed) = (Aabb::EMPTY, 0, false);
        let mut chunk = Self {
            id,
            table,
            first_row,
            entities,
            blocks,
            masks,
            details,
            bounds,
            invalid,
            is_changed,
            is_resized: false,
            has_news: false,
            loose: None,
            groups,
            places,
        };
        chunk.resize(len);
        chunk
    }

    pub(super) fn len(&self) -> usize {
        self.entities.len()
    }

    #[inline]
    pub(super) fn row_id(&self, row: usize) -> RowId {
        RowId(self.id * CHUNK_ROWS as u32 + row as u32)
    }

    #[inline]
    pub(super) fn is_valid(&self, row: usize) -> bool {
        self.masks.get(row / WORD).is_some_and(|masks| masks.valid >> (row % WORD) & 1 != 0)
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> (Entity, Aabb) {
        (self.entities[row], self.blocks[row / BLOCK].get(row % BLOCK))
    }

    #[inline]
    pub(super) fn word(&self, word: usize) -> Word<'_, Entity> {
        Word::nth(&self.blocks, &self.entities, word)
    }

    pub(super) fn invalid(&self) -> impl Iterator<Item = Entity> {
        let masks_to_scan: &[Masks] = if self.invalid > 0 { &self.masks } else { &[] };
        let words = masks_to_scan.iter().zip(self.entities.chunks(WORD));
        words.flat_map(|(masks, entities)| {
            bits(!masks.valid & all_of(entities.len())).map(|lane| entities[lane])
        })
    }

    pub(super) fn in_frames(
        &self,
        test: impl Fn(PartIndex) -> bool,
    ) -> impl Iterator<Item = Entity> {
        let members = self.groups.iter().flat_map(|groups| &groups.members);
        members.filter(move |member| test(member.0)).flat_map(move |&(_, word, rows)| {
            bits(rows & self.masks[word].valid).map(move |lane| self.entities[word * WORD + lane])
        })
    }

    /// The box around the chunk's rows in a frame, or `None` if it certainly has none there.
    #[inline]
    pub(super) fn bounds_in(&self, frame: PartIndex) -> Option<&Aabb> {
        match &self.groups {
            None => (frame == PartIndex::ROOT).then_some(&self.bounds),
            Some(groups) => groups.find(frame).map(|group| &group.bounds),
        }
    }

    /// How many rows are loose, and how many words have such rows.
    pub(super) fn count_loose(&mut self) -> (usize, usize) {
        *self.loose.get_or_insert_with(|| {
            let words = self.masks.iter().map(Masks::loose).filter(|&loose| loose != 0);
            words.fold((0, 0), |(rows, words), loose| {
                (rows + loose.count_ones() as usize, words + 1)
            })
        })
    }

    /// Calls `visit` for each word that has loose rows in `frame`, with the word's number and a mask of those rows.
    #[inline]
    pub(super) fn for_each_loose(&self, frame: PartIndex, mut visit: impl FnMut(usize, u64)) {
        let mut visit = |word: usize, rows: u64| match self.masks[word].loose() & rows {
            0 => {}
            loose => visit(word, loose),
        };
        if let Some(groups) = &self.groups {
            let members = groups.find(frame).map_or(0..0, |group| group.members.clone());
            groups.members[members].iter().for_each(|&(_, word, rows)| visit(word, rows));
        } else if frame == PartIndex::ROOT {
            (0..self.masks.len()).for_each(|word| visit(word, u64::MAX));
        }
    }

    /// Marks the rows from `len` on as removed. Call [`release`](Self::release) before resizing the chunk.
    pub(super) fn vacate(&mut self, len: usize) {
        for (word, masks) in self.masks.iter_mut().enumerate().skip(len / WORD) {
            let gone = !all_of(len.saturating_sub(word * WORD).min(WORD));
            (masks.valid, masks.changed) =
                (masks.valid & !gone, masks.changed | masks.valid & gone);
        }
        self.is_changed = true;
        if len == 0
            && let Some(groups) = &mut self.groups
        {
            groups.regroup(std::iter::empty());
        }
    }

    /// Sets the number of rows. The chunk must then be refreshed before it is searched.
    pub(super) fn resize(&mut self, len: usize) {
        if len == self.len() {
            return;
        }
        (self.is_resized, self.loose) = (true, None);
        resize_snugly(&mut self.entities, len, Entity::DANGLING);
        resize_snugly(&mut self.blocks, len.div_ceil(BLOCK), Block::EMPTY);
        resize_snugly(&mut self.masks, len.div_ceil(WORD), Masks::default());
        self.details.resize(if self.details.is_empty() { 0 } else { len }, D::default());
    }

    /// Recomputes the rows that may have changed, and returns how many it recomputed. If `compare` is false, every
    /// recomputed row counts as changed.
    pub(super) fn refresh<S: Footprint<Detail = D>>(
        &mut self,
        rows: &Rows<'_, S>,
        compare: bool,
    ) -> usize {
        (self.is_resized, self.loose) = (false, None);
        let (len, whole, entities) = (self.len(), rows.look_written(), rows.view.entities());
        let (mut around, mut recomputed, mut regroup) = (Block::EMPTY, 0, rows.reshaped);
        let words = self.masks.iter_mut().zip(self.blocks.chunks_mut(BLOCKS_A_WORD));
        for ((masks, blocks), first) in words.zip((0..len).step_by(WORD)) {
            let range = first..len.min(first + WORD);
            let (all, mut new) = (all_of(range.len()), 0);
            let mut stale = if whole { all } else { rows.stale(range.clone()) };
            if rows.reshaped {
                let known = &mut self.entities[range.clone()];
                // Comparing indices is enough: a new entity that reuses an index has a newly written `Transform`,
                // so its row is stale already.
                if stale != all {
                    let pairs = known.iter().zip(&entities.indices()[range.clone()]);
                    stale |= mask_where(pairs.map(|(old, &new)| old.index() != new));
                }
                for lane in bits(stale) {
                    let entity = entities.get(first + lane).expect("the row is in the table");
                    new |= u64::from(std::mem::replace(&mut known[lane], entity) != entity) << lane;
                }
            }
            if stale == 0 {
                continue;
            }
            let (stale, compare) = (whole_blocks(stale) & all, compare && masks.moved & all != all);
            let (around, details, differs) =
                (&mut around, &mut self.details, if compare { 0 } else { stale });
            let mut word = Placing {
                rows: range,
                stale,
                compare,
                blocks,
                around,
                details,
                chunk_rows: len,
                valid: 0,
                differs,
                details_differ: 0,
            };
            S::place(rows, &mut word);

            let valid = masks.valid & !stale | word.valid & stale;
            let changed =
                (word.differs | word.details_differ) & stale & valid | new | (valid ^ masks.valid);
            (masks.valid, masks.changed) = (valid, changed);
            masks.moved |= changed & !new;
            masks.restless |= new;
            self.is_changed |= changed != 0;
            regroup |= word.details_differ != 0;
            recomputed += stale.count_ones() as usize;
        }
        self.bounds =
            if recomputed == len { around.bounds() } else { self.bounds.union(&around.bounds()) };
        self.invalid =
            len - self.masks.iter().map(|masks| masks.valid.count_ones() as usize).sum::<usize>();
        if S::IN_FRAMES && !self.details.is_empty() && (regroup || self.is_changed) {
            let frames = self.details.iter().map(S::frame);
            if regroup
                && (self.groups.is_some() || frames.clone().any(|frame| frame != PartIndex::ROOT))
            {
                self.groups.get_or_insert_default().regroup(frames);
            }
            self.groups.iter_mut().for_each(|groups| groups.measure(&self.blocks, &self.masks));
        }
        recomputed
    }

    /// Drains the frames in which the box around this chunk's rows has changed, each with its new box.
    pub(super) fn take_extents(&mut self) -> impl Iterator<Item = (PartIndex, Aabb)> {
        self.groups.iter_mut().flat_map(|groups| groups.extents.drain(..))
    }

    /// Marks the rows that have changed as removed in both forests (the current one and the one being built), and adds
    /// them to `list`. Returns whether any row has changed.
    pub(super) fn release(
        &mut self,
        forests: Option<[&mut Forest; 2]>,
        list: &mut Option<Vec<RowId>>,
    ) -> bool {
        let is_changed = std::mem::take(&mut self.is_changed);
        let mut held = forests.zip(self.places.as_deref());
        if !is_changed || (held.is_none() && list.is_none()) {
            return is_changed;
        }
        let RowId(first) = self.row_id(0);
        for (word, masks) in self.masks.iter_mut().enumerate() {
            let changed = std::mem::take(&mut masks.changed);
            if let Some(list) = list {
                list.extend(bits(changed).map(|lane| RowId(first + (word * WORD + lane) as u32)));
            }
            let Some((forests, places)) = &mut held else { continue };
            for which in 0..2 {
                for lane in bits(masks.held[which] & changed) {
                    forests[which].strike_out(places[which][word * WORD + lane]);
                }
                masks.held[which] &= !changed;
            }
        }
        true
    }

    /// Records a row's place in the forest that is being built.
    #[inline]
    pub(super) fn hold(&mut self, row: usize, place: Place) {
        let places = &mut self.places.get_or_insert_default()[1];
        places.resize(self.entities.len().max(places.len()), place);
        places[row] = place;
        let masks = &mut self.masks[row / WORD];
        masks.held[1] |= 1 << (row % WORD);
        masks.changed = 0;
    }

    /// Makes the forest that was being built the one in use.
    pub(super) fn adopt_next_forest(&mut self) {
        self.loose = None;
        self.masks.iter_mut().for_each(|masks| masks.held = [masks.held[1], 0]);
        self.places.iter_mut().for_each(|places| places[0] = std::mem::take(&mut places[1]));
    }

    pub(super) fn begin_period(&mut self) {
        self.masks.iter_mut().for_each(|masks| masks.restless = std::mem::take(&mut masks.moved));
    }
}

/// Sets all eight bits of each block in which any bit is set.
#[inline]
fn whole_blocks(rows: u64) -> u64 {
    u64::from_le_bytes(rows.to_le_bytes().map(|block| if block == 0 { 0 } else { u8::MAX }))
}

impl Groups {
    #[inline]
    fn find(&self, frame: PartIndex) -> Option<&Group> {
        self.all.binary_search_by_key(&frame, |group| group.frame).ok().map(|at| &self.all[at])
    }

    /// Rebuilds the groups, given the frame of each row.
    fn regroup(&mut self, frames: impl Iterator<Item = PartIndex>) {
        self.members.clear();
        for (row, frame) in frames.enumerate() {
            let (word, bit) = (row / WORD, 1 << (row % WORD));
            match self.members.last_mut().filter(|last| (last.0, last.1) == (frame, word)) {
                Some(last) => last.2 |= bit,
                None => self.members.push((frame, word, bit)),
            }
        }
        self.members.sort_unstable();
        self.members.dedup_by(|later, kept| {
            let same = (later.0, later.1) == (kept.0, kept.1);
            kept.2 |= if same { later.2 } else { 0 };
            same
        });
        self.extents.extend(self.all.drain(..).map(|group| (group.frame, Aabb::EMPTY)));
        for members in self.members.chunk_by(|a, b| a.0 == b.0) {
            let start = self.all.last().map_or(0, |last| last.members.end);
            self.all.push(Group {
                frame: members[0].0,
                bounds: Aabb::EMPTY,
                members: start..start + members.len(),
            });
        }
    }

    /// Recomputes each group's box. The box must be exact, because a frame's box is computed from its groups' boxes,
    /// and decides which rooms of the outer frame the frame's contents count as being in.
    fn measure(&mut self, blocks: &[Block], masks: &[Masks]) {
        for group in &mut self.all {
            let (mut around, mut odd) = (Block::EMPTY, Aabb::EMPTY);
            for &(_, word, rows) in &self.members[group.members.clone()] {
                for (block, lanes) in blocks[word * BLOCKS_A_WORD..]
                    .iter()
                    .zip((rows & masks[word].valid).to_le_bytes())
                {
                    match lanes {
                        u8::MAX => around.enclose(block),
                        _ => {
                            odd = bits(lanes.into())
                                .fold(odd, |all, lane| all.union(&block.get(lane)))
                        }
                    }
                }
            }
            let bounds = around.bounds().union(&odd);
            if std::mem::replace(&mut group.bounds, bounds) != bounds {
                self.extents.push((group.frame, bounds));
            }
        }
    }
}
