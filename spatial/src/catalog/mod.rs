//! A catalog holds the bounding boxes of a space's entities, and keeps them in step with the space's tables. The
//! spatial index has a catalog of `Bounds`, and collision detection has a catalog of `Collider`s.
//!
//! Every row's box is stored in a `chunk`, in row order, which is the cheapest layout for recomputing it. A scan of the
//! chunks can answer any `search`. Rows that stand still are also *held* by a `forest` of packed trees (bounding volume
//! hierarchies), so that a search can skip most of them. The other rows are *loose*. A row that changes is *struck out*
//! of the forest, which means marked as removed, and `tending` builds the next forest a little at each update.
//!
//! A *frame* is a coordinate system: the world, or the inside of a `Nested` entity. The *hierarchy* holds the
//! transforms that entities inherit from their parents.
//!
//! Where a row is kept therefore changes the speed of a search, and never its answer.

mod chunk;
mod forest;
mod rows;
mod search;
mod tending;

use rayon::prelude::*;
use spaces_ecs::{Disabled, Entity, TableView};

use self::chunk::Chunk;
pub(crate) use self::chunk::{CHUNK_ROWS, RowId};
use self::forest::Forest;
use self::rows::flag_news;
pub(crate) use self::rows::{Footprint, Placing, Rows};
use self::search::Loose;
pub(crate) use self::search::{Occluder, Span};
use self::tending::Tending;
use crate::components::news::{News, is_reshaped};
use crate::components::transform::Transform;
use crate::geometry::Aabb;
use crate::hierarchy::{Hierarchy, Moves};
use crate::nested::PartIndex;

/// An update uses several threads only if the chunks that it must refresh have more rows than this.
const PARALLEL_ABOVE: usize = 32 * 1024;

#[derive(Debug)]
pub(crate) struct Catalog<S: Footprint> {
    /// Sorted by table and first row. The chunks cover every row that has a `Transform` and an `S`.
    chunks: Vec<Chunk<S::Detail>>,
    /// Maps a chunk's id to its position in `chunks`. A chunk keeps its id for as long as it lives.
    positions: Vec<Option<u32>>,
    rows: usize,
    /// The transform hierarchy numbers its updates. This is the number of the one from which the boxes were computed.
    moves_seen: u64,
    loose: Loose,
    tending: Option<Box<Tending>>,
    /// If this is `Some`, each row that is added, removed or changed is pushed to the list.
    pub(crate) changed_rows: Option<Vec<RowId>>,
    /// The boxes that the last update changed, for keeping the bounds of nested frames up to date. Each entry is a
    /// frame, a chunk's id, and the new box around that chunk's rows in that frame.
    pub(crate) extents: Vec<(PartIndex, u32, Aabb)>,
}

impl<S: Footprint> Default for Catalog<S> {
    fn default() -> Self {
        let (chunks, positions, loose, tending, changed_rows, extents) = Default::default();
        Self { chunks, positions, rows: 0, moves_seen: 0, loose, tending, changed_rows, extents }
    }
}

impl<S: Footprint> Catalog<S> {
    /// The number of rows, including those whose boxes are not valid.
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The entities whose boxes are not valid.
    pub(crate) fn invalid(&self) -> impl Iterator<Item = Entity> {
        self.chunks.iter().flat_map(Chunk::invalid)
    }

    /// The entities with valid boxes in the frames that pass `test`. `test` must return false for the world frame.
    pub(crate) fn in_frames(
        &self,
        test: impl Fn(PartIndex) -> bool + Copy,
    ) -> impl Iterator<Item = Entity> {
        self.chunks.iter().flat_map(move |chunk| chunk.in_frames(test))
    }

    /// A box around all rows that are directly in the world frame. It may be larger than necessary.
    pub(crate) fn bounds(&self) -> Aabb {
        let each = self.chunks.iter().filter_map(|chunk| chunk.bounds_in(PartIndex::ROOT));
        each.fold(Aabb::EMPTY, |all, bounds| all.union(bounds))
    }

    /// A row's entity and box, if there is such a row and it is valid.
    #[inline]
    pub(crate) fn get(&self, row: RowId) -> Option<(Entity, Aabb)> {
        let chunk = &self.chunks[self.positions[row.chunk()]? as usize];
        chunk.is_valid(row.row()).then(|| chunk.get(row.row()))
    }

    /// The extra data stored with a row's box. `None` means the default value.
    #[inline]
    pub(crate) fn detail(&self, row: RowId) -> Option<&S::Detail> {
        self.chunks[self.positions[row.chunk()]? as usize].details.get(row.row())
    }

    /// The forest of the rows that stand still.
    #[inline]
    fn forest(&self) -> Option<&Forest> {
        self.tending.as_ref().map(|tending| &tending.forest)
    }

    /// How many of a table's rows belong in this catalog.
    #[inline]
    pub(crate) fn rows_in(table: &TableView<'_>) -> usize {
        Self::columns(table).map_or(0, |(transforms, _)| transforms.len())
    }

    /// A table's `Transform` and `S` columns, if its rows belong in this catalog.
    #[inline(always)]
    pub(crate) fn columns<'s>(table: &TableView<'s>) -> Option<(&'s [Transform], &'s [S])> {
        let columns = table.column().zip(table.column())?;
        table.column::<Disabled>().is_none().then_some(columns)
    }

    /// Brings the catalog up to date with the space. The hierarchy must be up to date already. Returns whether any
    /// row was added, removed or changed.
    pub(crate) fn update(&mut self, news: News<'_>, hierarchy: Option<&Hierarchy>) -> bool {
        let moves = Moves { after: self.moves_seen, with_frames: !S::IN_FRAMES };
        self.moves_seen = hierarchy.map_or(0, Hierarchy::last_update);
        self.begin_update();

        let (mut rows, mut reshaped) = (0, false);
        for (_, table, since) in news.tables() {
            let len = Self::rows_in(&table);
            rows += len;
            reshaped |= len > 0 && is_reshaped(&table, since);
        }
        let mut changed = (reshaped || rows != self.rows) && self.lay_out(news);
        self.rows = rows;

        let mut with_news = 0;
        for chunks in self.chunks.chunk_by_mut(|a, b| a.table == b.table) {
            with_news += flag_news::<S>(chunks, news, hierarchy, moves);
        }
        let mut recomputed = 0;
        if with_news > 0 {
            let compare = self.tending.is_some();
            let refresh = |chunk: &mut Chunk<S::Detail>| match chunk.has_news {
                true => Rows::<S>::new(news, hierarchy, moves, chunk)
                    .map_or(0, |rows| chunk.refresh(&rows, compare)),
                false => 0,
            };
            recomputed = match with_news > PARALLEL_ABOVE {
                true => self.chunks.par_iter_mut().with_max_len(4).map(refresh).sum(),
                false => self.chunks.iter_mut().map(refresh).sum(),
            };
            for position in 0..self.chunks.len() {
                if std::mem::take(&mut self.chunks[position].has_news) {
                    changed |= self.publish(position);
                }
            }
        }
        let replanted = self.tend(recomputed);
        if changed || replanted {
            self.loose.list(&mut self.chunks);
        }
        changed
    }

    /// Call this instead of `update` when nothing in the space has changed. It only continues building the next forest.
    pub(crate) fn rest(&mut self) {
        self.begin_update();
        if self.tend(0) {
            self.loose.list(&mut self.chunks);
        }
    }

    /// Reports a chunk's changes to `extents`, the forests and `changed_rows`. Returns whether there were any.
    fn publish(&mut self, position: usize) -> bool {
        let chunk = &mut self.chunks[position];
        let id = chunk.id;
        self.extents.extend(chunk.take_extents().map(|(frame, bounds)| (frame, id, bounds)));
        chunk.release(self.tending.as_deref_mut().map(Tending::forests), &mut self.changed_rows)
    }

    /// Adds, resizes and drops chunks until they match the rows that the tables now have. Returns whether any rows were
    /// removed.
    fn lay_out(&mut self, News { space, .. }: News<'_>) -> bool {
        let (mut any_gone, mut table, mut rows) = (false, None, 0);
        for position in 0..self.chunks.len() {
            let chunk = &mut self.chunks[position];
            if table.replace(chunk.table) != Some(chunk.table) {
                rows = space.table(chunk.table).map_or(0, |table| Self::rows_in(&table));
            }
            let len = rows.saturating_sub(chunk.first_row).min(CHUNK_ROWS);
            if len < chunk.len() {
                chunk.vacate(len);
                any_gone |= self.publish(position);
            }
            self.chunks[position].resize(len);
        }
        let before = self.chunks.len();
        for gone in self.chunks.extract_if(.., |chunk| chunk.len() == 0) {
            self.positions[gone.id as usize] = None;
        }
        let (kept, mut id) = (self.chunks.len(), 0);
        let key = |chunk: &Chunk<S::Detail>| (chunk.table, chunk.first_row);
        for (number, table) in space.tables().enumerate() {
            let rows = Self::rows_in(&table);
            let [first, end] = [number, number + 1]
                .map(|table| self.chunks[..kept].partition_point(|chunk| chunk.table < table));
            for first_row in ((end - first) * CHUNK_ROWS..rows).step_by(CHUNK_ROWS) {
                id += self.positions[id..].iter().take_while(|taken| taken.is_some()).count();
                self.positions.resize(self.positions.len().max(id + 1), None);
                self.positions[id] = Some(0);
                // Most spaces have very few chunks, so grow by one at first. A plain `push` would allocate room for
                // four.
                if self.chunks.len() < 4 {
                    self.chunks.reserve_exact(1);
                }
                self.chunks.push(Chunk::new(
                    id as u32,
                    number,
                    first_row,
                    CHUNK_ROWS.min(rows - first_row),
                ));
            }
        }
        if kept != before || kept != self.chunks.len() {
            self.chunks.sort_unstable_by_key(key);
            for (position, chunk) in (0..).zip(&self.chunks) {
                self.positions[chunk.id as usize] = Some(position);
            }
        }
        any_gone
    }
}
