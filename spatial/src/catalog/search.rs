//! Searching a catalog (the store of a space's bounding boxes: see the parent module). A search first visits the
//! *forest*, which is the search trees over the rows that stand still, and then the other rows, which are *loose*.
//!
//! Loose rows are normally scanned. Once the scans since the last change have cost as much as building a forest would,
//! the loose rows of all tables get a temporary forest of their own.
//!
//! A *chunk* is up to 4,096 consecutive rows of one table, and a *word* is 64 rows that share one `u64` mask. A *frame*
//! is a coordinate system: the world, or the inside of a `Nested` entity. Each frame has its own tree.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use spaces_ecs::Entity;

use super::Catalog;
use super::chunk::{Chunk, RowId};
use super::forest::{BUILD, Forest, Tree};
use super::rows::Footprint;
use crate::geometry::{Aabb, Frustum, Outline, Segment};
use crate::nested::PartIndex;
use crate::scene::boxes::{BLOCK, WORD, Word, bits};
use crate::scene::packed::{Share, WORD_HEIGHT};
use crate::scene::probe::{Pending, Probe};
use crate::scene::sorter::Effort;

/// The cost of scanning one word, or of skipping one chunk.
const SCAN: Effort = 24;

/// A scan of no more words and chunks than this is as fast as a tree.
const FEW: usize = 12;

#[derive(Debug, Default)]
pub(super) struct Loose {
    pub(super) rows: usize,
    /// The positions of the chunks that have loose rows.
    pub(super) chunks: Vec<u32>,
    /// How many words and chunks a scan of all loose rows visits.
    steps: usize,
    /// The cost of the scans since the last update. A search that uses the temporary forest is counted as if it had
    /// scanned. Counting stops when the total reaches the cost of building that forest.
    spent: AtomicUsize,
    /// Whether the searches since the last change have cost as much as building a forest would.
    has_paid: bool,
    /// Whether a temporary forest had repaid its cost before the last change. If so, the next one is built at the first
    /// search.
    is_eager: bool,
    forest: OnceLock<Box<Forest>>,
    /// An earlier forest, kept so that its allocations can be reused.
    spare: Mutex<Option<Box<Forest>>>,
}

impl Loose {
    fn price(&self) -> Effort {
        self.rows * BUILD
    }

    /// Returns the *rent*: the effort that searches have spent on loose rows since the last call.
    pub(super) fn take_rent(&mut self) -> Effort {
        let spent = std::mem::take(self.spent.get_mut());
        self.has_paid |= spent >= self.price();
        spent
    }

    /// Lists the chunks with loose rows again. Call it after any change to which rows are loose, or to their boxes.
    pub(super) fn list<D: Copy + Default>(&mut self, chunks: &mut [Chunk<D>]) {
        (self.rows, self.steps) = (0, 0);
        self.chunks.clear();
        for (position, chunk) in (0..).zip(chunks) {
            let (rows, words) = chunk.count_loose();
            if rows > 0 {
                self.chunks.push(position);
                (self.rows, self.steps) = (self.rows + rows, self.steps + words + 1);
            }
        }
        self.is_eager = std::mem::take(&mut self.has_paid) && self.forest.get().is_some();
        self.spare = self.forest.take().into();
    }

    /// Adds the cost of a scan to `spent`. It stops adding once `spent` has reached the cost of building a forest, so
    /// that threads do not keep writing one cache line.
    #[inline]
    fn charge(&self, steps: usize) {
        if self.steps > FEW && self.spent.load(Relaxed) < self.price() {
            self.spent.fetch_add(steps * SCAN, Relaxed);
        }
    }
}

/// Up to 64 rows that a search has reached.
pub(crate) struct Span<'a> {
    pub(crate) word: Word<'a, Entity>,
    /// False if it is certain that no row has a [detail](Catalog::detail).
    pub(crate) has_details: bool,
    origin: Origin<'a>,
}

/// Where the first row of a span is.
enum Origin<'a> {
    Tree(&'a Tree, usize),
    Chunk(RowId),
}

impl Span<'_> {
    #[inline]
    pub(crate) fn row(&self, lane: usize) -> RowId {
        match self.origin {
            Origin::Tree(tree, first) => tree.row(first + lane),
            Origin::Chunk(first) => RowId(first.0 + lane as u32),
        }
    }
}

/// An occlusion test, such as the walls of rooms, with which a cull can skip whole branches of a tree.
pub(crate) trait Occluder {
    /// A number above zero that changes whenever the results of `encloses` may change. It is the key for caching them.
    fn version(&self) -> u32;

    /// Whether a row is certain to be hidden if [`reaches`](Self::reaches) returns false for a box that contains it. A
    /// branch can be skipped only if this holds for all of its rows.
    fn encloses(&mut self, span: &Span<'_>, lane: usize) -> bool;

    fn reaches(&self, bounds: &Aabb) -> bool;
}

impl Tree {
    #[inline]
    fn span(&self, word: usize) -> Span<'_> {
        Span { word: self.word(word), has_details: true, origin: Origin::Tree(self, word * WORD) }
    }

    /// Whether the occluder encloses every row below a node, which covers one word or eight. The answer is cached
    /// in `notes`.
    fn is_enclosed(&self, height: usize, node: usize, occluder: &mut dyn Occluder) -> bool {
        let words = self.live.len();
        let note = &self.notes[if height == WORD_HEIGHT { node } else { words + node }];
        let (known, version) = (note.load(Relaxed), occluder.version() << 1);
        if known & !1 == version {
            return known & 1 != 0;
        }
        let enclosed = if height == WORD_HEIGHT {
            let span = self.span(node);
            bits(self.live[node]).all(|lane| occluder.encloses(&span, lane))
        } else {
            (node * BLOCK..words.min((node + 1) * BLOCK))
                .all(|word| self.is_enclosed(WORD_HEIGHT, word, occluder))
        };
        note.store(version | u32::from(enclosed), Relaxed);
        enclosed
    }
}

impl<S: Footprint> Catalog<S> {
    /// Searches a frame with a shape that is expected to touch few rows. `visit` gets runs of rows, with a bit set for
    /// each row that the shape touches.
    #[inline]
    pub(crate) fn search(
        &self,
        frame: PartIndex,
        probe: &impl Probe,
        mut visit: impl FnMut(Word<'_, Entity>, u64),
    ) {
        let loose = self.loose_forest_if_worthwhile(frame);
        for tree in self.forest().into_iter().chain(loose).filter_map(|forest| forest.tree(frame)) {
            tree.boxes.search(probe, |block, mask| {
                let first = block * BLOCK;
                let values = &tree.entities[first..tree.entities.len().min(first + BLOCK)];
                let word = Word { blocks: &tree.boxes.blocks()[block..=block], values, ahead: &[] };
                visit(word, mask & tree.live[first / WORD] >> (first % WORD));
            });
        }
        if loose.is_none() {
            self.scan(frame, probe, Share::WHOLE, |span, mask| visit(span.word, mask));
        }
    }

    /// Visits the rows of a frame, with a bit set for each row that is in the frustum. Rows that the occluder hides may
    /// be skipped. A cull can be split among threads, and `share` selects the part that this call does.
    pub(crate) fn cull<O: Occluder>(
        &self,
        (frame, frustum, share): (PartIndex, &Frustum, Share),
        mut occluder: Option<&mut O>,
        outlines: &mut Option<Vec<Segment>>,
        mut visit: impl FnMut(Option<&mut O>, Span<'_>, u64),
    ) {
        // A cull that is split among threads scans the loose rows and never uses their forest. Another thread may
        // finish building that forest at any moment, and if only some shares used it, rows would be missed or found
        // twice.
        let loose = (share.of == 1 && !self.loose.is_eager)
            .then(|| self.loose_forest_if_worthwhile(frame))
            .flatten();
        for tree in self.forest().into_iter().chain(loose).filter_map(|forest| forest.tree(frame)) {
            let occluder = std::cell::RefCell::new(occluder.as_deref_mut());
            let mut enter = |height, node, bounds: &Aabb| {
                let hides = |occluder: &mut O| {
                    tree.is_enclosed(height, node, occluder) && !occluder.reaches(bounds)
                };
                let hidden = height <= WORD_HEIGHT + 1
                    && occluder.borrow_mut().as_deref_mut().is_some_and(hides);
                if let Some(outlines) = outlines.as_mut()
                    && !hidden
                    && height > WORD_HEIGHT
                    && bounds.is_valid()
                {
                    outlines.extend(Segment::edges(bounds, Outline::Node));
                }
                !hidden
            };
            tree.boxes.descend(frustum, share, &mut enter, &mut |word, pending| {
                let span = tree.span(word);
                let mask = frustum.hits(pending, &span.word) & tree.live[word];
                visit(occluder.borrow_mut().as_deref_mut(), span, mask);
            });
        }
        if loose.is_none() {
            self.scan(frame, frustum, share, |span, mask| {
                visit(occluder.as_deref_mut(), span, mask)
            });
        }
    }

    /// Visits the rows of a frame that are within `limit`, which `visit` may lower. A box's `distance` must never
    /// be less than that of a box that contains it. `within` must return a shape that touches every box within the
    /// given limit.
    pub(crate) fn nearest<P: Probe>(
        &self,
        frame: PartIndex,
        (distance, within): (impl Fn(&Aabb) -> f32, impl Fn(f32) -> P),
        limit: &mut f32,
        mut visit: impl FnMut(Entity, f32, &mut f32),
    ) {
        let loose = self.loose_forest_if_worthwhile(frame);
        for tree in self.forest().into_iter().chain(loose).filter_map(|forest| forest.tree(frame)) {
            tree.boxes.nearest(&distance, limit, &mut |position, away, limit| {
                if tree.is_live(position) {
                    visit(tree.entities[position], away, limit);
                }
            });
        }
        if loose.is_some() {
            return;
        }
        for chunk in self.loose_chunks() {
            self.loose.charge(1 + chunk.masks.len());
            chunk.for_each_loose(frame, |number, rows| {
                let word = chunk.word(number);
                for (entity, bounds) in
                    bits(within(*limit).hits(Pending::ALL, &word) & rows).map(|lane| word.get(lane))
                {
                    if let away = distance(&bounds)
                        && away <= *limit
                    {
                        visit(entity, away, limit);
                    }
                }
            });
        }
    }

    /// Builds the forest of the loose rows now, on all threads, if `count` searches would repay its cost.
    pub(crate) fn expect_searches(&self, count: usize) {
        if self.loose.steps > FEW
            && count.saturating_mul(self.loose.steps * SCAN) >= self.loose.price()
        {
            self.loose_forest();
        }
    }

    /// The forest of the loose rows, built on all threads if there is none.
    fn loose_forest(&self) -> &Forest {
        self.loose.spent.fetch_max(self.loose.price(), Relaxed);
        // Build outside the `OnceLock`'s initialiser, which could deadlock: a thread that waits for the pool may
        // start another search.
        let built = self.loose.forest.get().is_none().then(|| self.build_loose_forest(true));
        self.loose.forest.get_or_init(|| built.expect("the cell was empty"))
    }

    #[inline]
    fn loose_forest_if_worthwhile(&self, frame: PartIndex) -> Option<&Forest> {
        let Loose { steps, spent, is_eager, forest, .. } = &self.loose;
        let due = *steps > FEW && (*is_eager || spent.load(Relaxed) >= self.loose.price());
        if !due && forest.get().is_none() {
            return None;
        }
        self.loose.charge(if frame == PartIndex::ROOT { *steps } else { 1 });
        Some(forest.get_or_init(|| self.build_loose_forest(false)))
    }

    #[inline(never)]
    fn build_loose_forest(&self, parallel: bool) -> Box<Forest> {
        let mut forest =
            self.loose.spare.lock().ok().and_then(|mut spare| spare.take()).unwrap_or_default();
        forest.clear(self.loose.rows);
        for chunk in self.loose_chunks() {
            for (word, masks) in chunk.masks.iter().enumerate() {
                forest.gather::<S>(chunk, word, masks.loose());
            }
        }
        let claim =
            |id: RowId, _, _| Some(self.chunks[self.positions[id.chunk()]? as usize].get(id.row()));
        forest.build(&mut { Effort::MAX }, parallel, claim);
        forest
    }

    fn loose_chunks(&self) -> impl Iterator<Item = &Chunk<S::Detail>> {
        self.loose.chunks.iter().map(|&position| &self.chunks[position as usize])
    }

    #[inline]
    fn scan(
        &self,
        frame: PartIndex,
        probe: &impl Probe,
        share: Share,
        mut visit: impl FnMut(Span<'_>, u64),
    ) {
        let mut steps = 0;
        for chunk in self.loose_chunks().skip(share.number).step_by(share.of) {
            steps += 1;
            let Some(pending) =
                chunk.bounds_in(frame).and_then(|bounds| probe.narrow(Pending::ALL, bounds))
            else {
                continue;
            };
            chunk.for_each_loose(frame, |number, rows| {
                steps += 1;
                let word = chunk.word(number);
                let mask = probe.hits(pending, &word) & rows;
                if mask != 0 {
                    let origin = Origin::Chunk(chunk.row_id(number * WORD));
                    visit(Span { word, has_details: !chunk.details.is_empty(), origin }, mask);
                }
            });
        }
        self.loose.charge(steps);
    }
}
