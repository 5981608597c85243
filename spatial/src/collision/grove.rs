//! The broad phase. A *grove* is a set of bounding volume trees, in which collision detection finds the neighbours
//! of a collider and casts find what they may hit.
//!
//! The colliders that have changed in one update get a new tree of their own, and are *struck out* of (marked as
//! removed from) their old trees. Trees of similar size are merged later, so a few trees hold everything and a collider
//! that stands still is seldom sorted again. Which tree holds a collider changes the speed of a search, and never its
//! answer.
//!
//! Colliders come from the *catalog*, which holds their bounding boxes in *chunks* of consecutive table rows. A `RowId`
//! names one row of one chunk. A *block* is a group of eight boxes in a tree, which are tested together.

use spaces_ecs::Entity;

use super::collider::{Collider, Filter};
use super::search::Body;
use super::solid::Solid;
use crate::catalog::{Catalog, RowId};
use crate::geometry::Aabb;
use crate::scene::beam::Beam;
use crate::scene::boxes::{BLOCK, bits};
use crate::scene::packed::PackedTree;
use crate::scene::sorter::{Effort, Sorter};

/// Any update may merge trees of up to this many colliders in all. An update in which many colliders have changed may
/// merge more, in proportion. The limit keeps merging from making one step much slower than the steps around it.
const MERGE_ALLOWANCE: usize = 16 * 1024;

/// A bounding volume tree of colliders. Each collider is identified by its position in the tree's order.
#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    sorter: Sorter,
    boxes: PackedTree,
    /// The filter of each collider, then the union of each block of those, and so on for each level of `boxes`.
    filters: Vec<Vec<Filter>>,
    /// `None` for a collider that has been struck out.
    entities: Vec<Option<Entity>>,
    solids: Vec<Solid>,
    living: usize,
}

impl Tree {
    pub(super) fn blocks(&self) -> usize {
        self.boxes.blocks().len()
    }

    #[inline]
    pub(super) fn entity(&self, position: usize) -> Option<Entity> {
        self.entities[position]
    }

    #[inline]
    pub(super) fn solid(&self, position: usize) -> &Solid {
        &self.solids[position]
    }

    /// The number that identified this collider in the call of [`fill`](Self::fill).
    #[inline]
    pub(super) fn number(&self, position: usize) -> u32 {
        self.sorter.points()[position].number
    }

    /// In a grove, a collider's number is that of its row.
    #[inline]
    fn row(&self, position: usize) -> RowId {
        RowId(self.number(position))
    }

    /// [`Beam::trace`], for the colliders whose filters pass `is_wanted`. If a filter passes, its union with any
    /// other filter must pass too, because branches are pruned by the union of their filters.
    #[inline]
    pub(super) fn trace<'a>(
        &'a self,
        beam: &Beam,
        limit: &mut f32,
        is_wanted: impl Fn(Filter) -> bool,
        mut visit: impl FnMut(Entity, &'a Solid, f32, &mut f32),
    ) {
        let enter = |height: usize, block: usize| is_wanted(self.filters[height + 1][block]);
        beam.trace(&self.boxes, limit, enter, |position, entry, limit| {
            if is_wanted(self.filters[0][position])
                && let Some(entity) = self.entities[position]
            {
                visit(entity, &self.solids[position], entry, limit);
            }
        });
    }

    /// Visits each pair of colliders, one from this tree's `block` and one from `other`, whose boxes overlap and whose
    /// layers let them collide. If `other` is this tree, calling this for every block visits each pair once.
    #[inline]
    pub(super) fn pairs(&self, block: usize, other: &Self, mut visit: impl FnMut(usize, usize)) {
        let positions = block * BLOCK..self.entities.len().min((block + 1) * BLOCK);
        if other.entities.len() >= BLOCK * self.entities.len() {
            // This tree is much sparser than `other`, so a box around one of its blocks would probably hold much of
            // `other`. Search for each collider separately instead.
            return positions
                .for_each(|ours| self.neighbours(ours, other, |theirs| visit(ours, theirs)));
        }
        let filters = &self.filters[0][positions];
        let may_agree = |height: usize, block: usize| {
            filters.iter().any(|filter| filter.agrees_with(other.filters[height + 1][block]))
        };
        self.boxes.pairs(block, &other.boxes, may_agree, |ours, theirs| {
            if self.filters[0][ours].agrees_with(other.filters[0][theirs]) {
                visit(ours, theirs);
            }
        });
    }

    /// Visits the colliders of `other` that may touch this tree's collider at `position`: their boxes overlap, and
    /// their layers let them collide.
    #[inline]
    fn neighbours(&self, position: usize, other: &Self, mut visit: impl FnMut(usize)) {
        let (filter, bounds) = (
            self.filters[0][position],
            self.boxes.blocks()[position / BLOCK].get(position % BLOCK),
        );
        let may_agree =
            |height: usize, block: usize| filter.agrees_with(other.filters[height + 1][block]);
        other.boxes.search_where(&bounds, may_agree, |block, lanes| {
            let overlapping = bits(lanes).map(|lane| block * BLOCK + lane);
            overlapping
                .filter(|&theirs| filter.agrees_with(other.filters[0][theirs]))
                .for_each(&mut visit);
        });
    }

    /// Rebuilds this tree from the colliders with these `numbers`, which `get` looks up.
    pub(super) fn fill(
        &mut self,
        numbers: impl ExactSizeIterator<Item = u32>,
        get: impl Fn(u32) -> (Entity, Aabb, Body),
    ) {
        self.living = numbers.len();
        self.sorter.clear(self.living);
        numbers.for_each(|number| self.sorter.push(number, get(number).1.center()));
        self.sorter.sort(&mut { Effort::MAX }, true);

        self.entities.clear();
        self.solids.clear();
        self.solids.reserve(self.living);
        self.boxes.start(self.living);
        self.filters.resize_with(self.boxes.height() + 1, Vec::new);
        self.filters.iter_mut().for_each(Vec::clear);
        for position in 0..self.living {
            let (entity, bounds, body) = get(self.number(position));
            self.boxes.push(&bounds);
            self.entities.push(Some(entity));
            self.solids.push(body.solid);
            self.filters[0].push(body.filter);
        }
        self.boxes.finish();
        for height in 1..self.filters.len() {
            let (below, above) = self.filters.split_at_mut(height);
            let union =
                |block: &[Filter]| block.iter().copied().fold(Filter::default(), Filter::union);
            above[0].extend(below[height - 1].chunks(BLOCK).map(union));
        }
    }
}

/// Where a row's collider is.
#[derive(Clone, Copy, Debug)]
struct Place {
    tree: u32,
    position: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Grove {
    /// An emptied tree stays in the list, so that tree numbers do not shift and its allocations may be reused.
    trees: Vec<Tree>,
    /// The place of each collider, indexed by chunk and then by row.
    places: Vec<Vec<Option<Place>>>,
    /// Scratch lists, which are empty between updates and kept to reuse their allocations.
    rows: Vec<RowId>,
    by_size: Vec<usize>,
}

impl Grove {
    /// The trees that have any colliders.
    pub(super) fn trees(&self) -> impl Iterator<Item = &Tree> + Clone {
        self.trees.iter().filter(|tree| tree.living > 0)
    }

    /// Visits the entities that may touch a row's collider. It uses the collider as its tree holds it, without any
    /// later change to the row.
    pub(super) fn neighbours(&self, row: RowId, mut visit: impl FnMut(Entity)) {
        let place = self.places.get(row.chunk()).and_then(|places| *places.get(row.row())?);
        let Some(Place { tree, position }) = place else { return };
        for other in self.trees() {
            self.trees[tree as usize].neighbours(position as usize, other, |theirs| {
                other.entity(theirs).into_iter().for_each(&mut visit);
            });
        }
    }

    /// Takes a row's collider out of its tree, and returns its entity, if it has one.
    #[inline]
    pub(super) fn strike_out(&mut self, row: RowId) -> Option<Entity> {
        let Place { tree, position } =
            self.places.get_mut(row.chunk())?.get_mut(row.row())?.take()?;
        let tree = &mut self.trees[tree as usize];
        tree.living -= 1;
        tree.entities[position as usize].take()
    }

    /// Builds a new tree from the valid rows among the changed `rows`, and returns its number, or `None` if none is
    /// valid. All of the rows must already have been struck out.
    pub(super) fn plant(
        &mut self,
        catalog: &Catalog<Collider>,
        rows: &mut Vec<RowId>,
    ) -> Option<usize> {
        // A row is listed twice if its chunk was dropped and another chunk took its id.
        rows.sort_unstable();
        rows.dedup();
        rows.retain(|&row| catalog.get(row).is_some());
        self.merge(catalog, MERGE_ALLOWANCE.max(4 * rows.len()));
        let planted = (!rows.is_empty()).then(|| self.add_tree(catalog, rows));
        // Free an empty tree whose allocation is much larger than updates of this size need.
        for tree in &mut self.trees {
            if tree.living == 0
                && tree.entities.capacity() > 4 * rows.len().max(MERGE_ALLOWANCE / 16)
            {
                *tree = Tree::default();
            }
        }
        planted
    }

    pub(super) fn tree(&self, number: usize) -> &Tree {
        &self.trees[number]
    }

    /// Merges the smallest trees into one, for as long as each is not much larger than all the smaller trees
    /// together. A tree that is mostly struck out is rebuilt in any case, at a cost that is amortised over the
    /// removals from it.
    fn merge(&mut self, catalog: &Catalog<Collider>, most: usize) {
        let (mut by_size, mut rows) =
            (std::mem::take(&mut self.by_size), std::mem::take(&mut self.rows));
        by_size.extend((0..self.trees.len()).filter(|&number| self.trees[number].living > 0));
        by_size.sort_unstable_by_key(|&number| self.trees[number].living);
        let (mut merged, mut total) = (0, 0);
        for (position, &number) in by_size.iter().enumerate() {
            let living = self.trees[number].living;
            if living <= 2 * total && total + living <= most {
                merged = position + 1;
            }
            total += living;
        }
        for (position, number) in by_size.drain(..).enumerate() {
            let tree = &mut self.trees[number];
            if position < merged || 2 * tree.living < tree.entities.len() {
                let living =
                    (0..tree.entities.len()).filter(|&position| tree.entity(position).is_some());
                rows.extend(living.map(|position| tree.row(position)));
                tree.living = 0;
            }
        }
        if !rows.is_empty() {
            self.add_tree(catalog, &rows);
        }
        rows.clear();
        (self.by_size, self.rows) = (by_size, rows);
    }

    fn add_tree(&mut self, catalog: &Catalog<Collider>, rows: &[RowId]) -> usize {
        let vacant = (0..self.trees.len()).filter(|&number| self.trees[number].living == 0);
        let best =
            vacant.min_by_key(|&number| self.trees[number].entities.len().abs_diff(rows.len()));
        let number = best.unwrap_or_else(|| {
            self.trees.reserve_exact(1);
            self.trees.push(Tree::default());
            self.trees.len() - 1
        });
        let tree = &mut self.trees[number];
        tree.fill(rows.iter().map(|row| row.0), |number| {
            let (entity, bounds) = catalog.get(RowId(number)).expect("the row is valid");
            (entity, bounds, catalog.detail(RowId(number)).copied().unwrap_or_default())
        });
        for position in 0..rows.len() {
            let row = tree.row(position);
            self.places.resize_with(self.places.len().max(row.chunk() + 1), Vec::new);
            let places = &mut self.places[row.chunk()];
            places.resize(places.len().max(row.row() + 1), None);
            places[row.row()] = Some(Place { tree: number as u32, position: position as u32 });
        }
        number
    }
}
