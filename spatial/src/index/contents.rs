//! What an index holds, and how it catches up with its space.
//!
//! The chunks cover, in order, every row of every table that has both `Transform` and `Bounds`. Each
//! valid row is in its chunk's mirror or in the tree, never both. Nothing here hooks into the space:
//! an update compares ticks, table by table, and so costs next to nothing where nothing changed.
//!
//! While a space has a room or a nested scene, `interiors` takes the place of mirrors and tree.

use rayon::prelude::*;
use spaces_ecs::{Entity, Parent, Space, TableView, Tick};

use super::chunk::{CHUNK_ROWS, Chunk, Container};
use super::hierarchy::Hierarchy;
use super::interiors::{Indoors, Interiors};
use super::rows::{Inherited, Rows};
use crate::components::problem::LeftOut;
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::octree::Octree;
use crate::scene::Scene;

/// With fewer rows than this in a space, scanning them all beats keeping a tree.
const TREE_ABOVE: usize = 4096;

#[derive(Debug)]
pub(super) struct Contents {
    pub(super) chunks: Vec<Chunk>,
    /// The rows of the inserted chunks.
    pub(super) tree: Option<Box<Octree<Entity>>>,
    pub(super) interiors: Option<Box<Interiors>>,
    pub(super) hierarchy: Option<Box<Hierarchy>>,
    pub(super) bounds: Aabb,
    /// The rows of all chunks, valid or not.
    pub(super) rows: usize,
    /// The number of updates so far.
    pub(super) updates: u64,
    pub(super) left_out: LeftOut,
    seen: Tick,
}

impl Default for Contents {
    fn default() -> Self {
        let (chunks, bounds, seen) = (Vec::new(), Aabb::EMPTY, Tick::default());
        Self {
            chunks,
            tree: None,
            interiors: None,
            hierarchy: None,
            bounds,
            rows: 0,
            updates: 0,
            left_out: LeftOut::default(),
            seen,
        }
    }
}

impl Contents {
    /// Returns whether anything may have changed.
    pub(super) fn update(&mut self, space: &Space, now: Tick) -> bool {
        let since = std::mem::replace(&mut self.seen, now);
        self.updates += 1;
        let update = self.updates;

        let (mut reshaped, mut written, mut indoors) = (false, false, self.interiors.is_some());
        for table in space.tables() {
            if table.reshaped_since(since) {
                reshaped = true;
                if Hierarchy::covers(&table) {
                    self.hierarchy.get_or_insert_default();
                }
                indoors |= Interiors::covers(&table);
            }
            written |= table.changed_since::<Transform>(since).is_some()
                || table.changed_since::<Bounds>(since).is_some()
                || table.changed_since::<Parent>(since).is_some()
                || (indoors && Interiors::is_written(&table, since));
        }
        let changed = reshaped || written;
        if indoors {
            if changed {
                self.update_indoors(space, since, reshaped);
            }
            if reshaped && !space.tables().any(|table| Interiors::covers(&table)) {
                *self = Self {
                    updates: update,
                    left_out: std::mem::take(&mut self.left_out),
                    ..Self::default()
                };
                return self.update(space, now);
            }
            return changed;
        }
        if let Some(hierarchy) = self.hierarchy.as_mut().filter(|_| changed) {
            hierarchy.update(space, since, update);
        }
        if reshaped {
            self.rows = lay_out(&mut self.chunks, space, since, self.tree.as_deref_mut());
        }

        let hierarchy = self.hierarchy.as_deref();
        let rows = |chunk: &Chunk| rows_of(chunk, space, hierarchy, since, update);
        if changed {
            let find_changes = |chunk: &mut Chunk| chunk.find_changes(&rows(chunk));
            if self.rows > CHUNK_ROWS {
                self.chunks.par_iter_mut().with_max_len(4).for_each(find_changes);
            } else {
                self.chunks.iter_mut().for_each(find_changes);
            }
            if let Some(tree) = self.tree.as_deref_mut() {
                self.chunks.iter_mut().for_each(|chunk| chunk.update_inserted(&rows(chunk), tree));
            }
        }
        // One chunk an update, so that a huge space settles without a hitch.
        let mut candidates = self.chunks.iter_mut().take_while(|_| self.rows > TREE_ABOVE);
        if let Some(chunk) = candidates.find(|chunk| chunk.is_calm(update)) {
            chunk.insert_rows(&rows(chunk), &mut **self.tree.get_or_insert_default());
        }
        if changed {
            let inserted = self.tree.as_ref().map_or(Aabb::EMPTY, |tree| tree.bounds());
            let mirrors = self.chunks.iter().filter_map(Chunk::mirror);
            self.bounds = mirrors.fold(inserted, |all, (mirror, _)| all.union(&mirror.bounds));
        }
        changed
    }

    fn update_indoors(&mut self, space: &Space, mut since: Tick, mut reshaped: bool) {
        if self.interiors.is_none() {
            (self.hierarchy, self.tree, since) = (None, None, Tick::default());
        }
        let hierarchy =
            &mut **self.hierarchy.get_or_insert_with(|| Box::new(Hierarchy::anchored()));
        hierarchy.update(space, since, self.updates);
        self.interiors
            .take_if(|interiors| !interiors.catch_up(space, hierarchy, since, self.updates));
        let interiors = self.interiors.get_or_insert_with(|| {
            (self.chunks, reshaped) = (Vec::new(), true);
            Box::new(Interiors::new(space, hierarchy))
        });
        let mut container = Indoors(interiors, hierarchy);
        if reshaped {
            self.rows = lay_out(&mut self.chunks, space, since, Some(&mut container));
        }
        for chunk in &mut self.chunks {
            chunk.keep_inserted(
                &rows_of(chunk, space, Some(hierarchy), since, self.updates),
                &mut container,
            );
        }
        self.bounds = interiors.scene.bounds();
    }

    /// The scene that holds the rows of the inserted chunks.
    pub(super) fn scene(&self) -> Option<&dyn Scene<Entity>> {
        match &self.interiors {
            Some(interiors) => Some(&interiors.scene),
            None => Some(self.tree.as_deref()?),
        }
    }
}

/// Adds and drops chunks until they cover the tables. Returns the number of rows.
fn lay_out(
    chunks: &mut Vec<Chunk>,
    space: &Space,
    since: Tick,
    mut container: Option<&mut impl Container>,
) -> usize {
    let key = |chunk: &Chunk| (chunk.table, chunk.first_row);
    let len = |number| {
        let same_table = space.table(number).filter(|table| !table.replaced_since(since));
        same_table.map_or(0, |table| indexed_rows(&table))
    };
    for mut gone in chunks.extract_if(.., |chunk| chunk.first_row >= len(chunk.table)) {
        if let Some(container) = container.as_deref_mut() {
            gone.remove_rows(container);
        }
    }
    let kept = chunks.len();
    let mut rows = 0;
    for (number, table) in space.tables().enumerate() {
        rows += indexed_rows(&table);
        for first_row in (0..indexed_rows(&table)).step_by(CHUNK_ROWS) {
            if chunks[..kept].binary_search_by_key(&(number, first_row), key).is_err() {
                // Most spaces have very few.
                if chunks.len() < 4 {
                    chunks.reserve_exact(1);
                }
                chunks.push(Chunk::new(number, first_row));
            }
        }
    }
    chunks.sort_unstable_by_key(key);
    rows
}

fn indexed_rows(table: &TableView<'_>) -> usize {
    table.column::<Transform>().and(table.column::<Bounds>()).map_or(0, <[_]>::len)
}

#[inline]
fn rows_of<'s>(
    chunk: &Chunk,
    space: &'s Space,
    hierarchy: Option<&'s Hierarchy>,
    since: Tick,
    update: u64,
) -> Rows<'s> {
    let table = space.table(chunk.table).expect("a space never loses a table");
    let range = chunk.first_row..table.entities().len().min(chunk.first_row + CHUNK_ROWS);
    let inherited =
        hierarchy.and_then(|all| all.children_in(chunk.table)).map(|family| Inherited {
            worlds: &family.worlds[range.clone()],
            moved: if family.last_moved == update { &family.moved[range.clone()] } else { &[] },
        });
    let view = table.rows(range);
    let (transforms, bounds) = view.column().zip(view.column()).expect("the table is indexed");
    Rows { view, transforms, bounds, inherited, since, update }
}
