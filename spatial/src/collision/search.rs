//! Finding all pairs of colliders that touch. All of this is a cache, which can be rebuilt from the components.
//!
//! Pairs are kept from step to step. An update drops the pairs of colliders that have changed or been removed, and
//! searches for the neighbours of the changed colliders only.
//!
//! The *catalog* holds each collider's bounding box by table row, and reports which rows have changed. The *grove* is a
//! set of bounding volume trees over those boxes. To *strike out* a collider is to mark it as removed from its tree.
//!
//! Pairs are stored in reference-counted *pages*, each for a range of entity indices, which the search, `Contacts` and
//! snapshots share. Each node of a tree knows the collision layers below it, so overlaps between layers that do not
//! collide cost nothing.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use spaces_ecs::{Component, Entity, Space, Tick};

use super::collider::{Collider, Filter};
use super::contacts::{Beginning, Contacts, Pair, Touching, page_of};
use super::grove::{Grove, Tree};
use super::solid::Solid;
use crate::catalog::{Catalog, Footprint, Placing, RowId, Rows};
use crate::components::news::News;
use crate::components::problem::LeftOut;
use crate::geometry::Aabb;
use crate::hierarchy::Hierarchy;
use crate::scene::boxes::{BLOCK, bits};

/// How many blocks of eight colliders a thread takes at a time.
const BLOCKS_A_TASK: usize = 256;

/// Two entity indices, the lower in the high half, so that pairs sort as numbers.
type Indices = u64;

/// A collider as it is placed in the world. The default collides with nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Body {
    pub(super) solid: Solid,
    pub(super) filter: Filter,
}

impl Footprint for Collider {
    type Detail = Body;

    const IN_FRAMES: bool = false;
    /// The catalog never builds search trees (its *forest*), because the grove serves that purpose.
    const FOREST_ABOVE: usize = usize::MAX;

    fn place(rows: &Rows<'_, Self>, word: &mut Placing<'_, Body>) {
        let indices = rows.view.entities().indices();
        // Report no row's box as changed. A box is computed from its `Body`, and `set_detail` below notices each `Body`
        // that has changed.
        word.differs = 0;
        for lane in bits(word.stale) {
            let row = word.rows.start + lane;
            let world = match rows.hierarchy {
                Some(hierarchy) => hierarchy.to_world(hierarchy.node_at(indices[row])),
                None => rows.transforms[row].to_affine(),
            };
            let collider = &rows.shapes[row];
            let (solid, filter) = (collider.shape.solid(&world), collider.filter());
            let bounds = solid.map_or(Aabb::EMPTY, |solid| solid.bounds());
            word.blocks[lane / BLOCK].set(lane % BLOCK, &bounds);
            word.around.set(0, &word.around.get(0).union(&bounds));
            word.valid |= u64::from(solid.is_some()) << lane;
            word.set_detail(lane, solid.map_or_else(Body::default, |solid| Body { solid, filter }));
        }
    }
}

#[derive(Component, Debug, Default)]
#[component(mirror, name = "spaces::CollisionSearch")]
pub(crate) struct Search {
    catalog: Catalog<Collider>,
    seen: Tick,
    grove: Grove,
    touching: Touching,
    /// Whether there were too many pairs to list them all.
    is_overrun: bool,
    /// By entity index: whether its collider has changed or gone in the update under way.
    is_stale: Vec<bool>,
    // Scratch lists, which are empty between updates and kept to reuse their allocations.
    stale: Vec<usize>,
    stale_pages: Vec<u32>,
    found: Vec<Indices>,
    page: Vec<Pair>,
    pub(super) announcements: (Vec<Pair>, Vec<Beginning>),
    pub(super) left_out: LeftOut,
}

impl Search {
    /// The pairs that touch, unless there are too many.
    pub(super) fn touching(&self) -> Option<&Touching> {
        (!self.is_overrun).then_some(&self.touching)
    }

    pub(super) fn grove(&self) -> &Grove {
        &self.grove
    }

    /// The colliders that are not valid.
    pub(super) fn invalid(&self) -> impl Iterator<Item = Entity> {
        self.catalog.invalid()
    }

    /// Brings the pairs up to date. Returns false if no collider has changed.
    pub(super) fn update(
        &mut self,
        space: &Space,
        hierarchy: Option<&Hierarchy>,
        now: Tick,
    ) -> bool {
        let seen = std::mem::replace(&mut self.seen, now);
        self.catalog.changed_rows.get_or_insert_default();
        if !self.catalog.update(News { space, seen }, hierarchy) {
            return false;
        }
        if self.is_overrun {
            // The last update found too many pairs to list, so start afresh and find them all again.
            *self = Self { left_out: std::mem::take(&mut self.left_out), ..Self::default() };
            self.update(space, hierarchy, now);
            return true;
        }

        let (mut rows, mut found) =
            (self.catalog.changed_rows.take().unwrap_or_default(), std::mem::take(&mut self.found));
        self.strike_out(&rows);
        if let Some(new) = self.grove.plant(&self.catalog, &mut rows) {
            self.grove
                .trees()
                .for_each(|other| self.pairs(self.grove.tree(new), other, &mut found));
        }
        self.is_overrun = found.len() > Contacts::MAX;
        if self.is_overrun {
            return true;
        }
        found.sort_unstable();
        self.replace_pairs(space, &found);
        self.is_overrun = self.touching.len() > Contacts::MAX;

        found.clear();
        rows.clear();
        (self.catalog.changed_rows, self.found) = (Some(rows), found);
        true
    }

    /// Removes the old colliders of some rows from the grove, and records which pages of pairs they affect.
    fn strike_out(&mut self, rows: &[RowId]) {
        let pages = self.touching.pages();
        let affects_all = rows.len() >= pages.len();
        if affects_all {
            self.stale_pages.extend(pages);
        } else {
            // A pair is stored on the page of its lower entity. That may be the other collider, so the pages of a
            // changed collider's neighbours are affected too.
            for &row in rows {
                self.grove.neighbours(row, |entity| self.stale_pages.push(page_of(entity.index())));
            }
        }
        for &row in rows {
            let entity = self.grove.strike_out(row);
            if let Some(index) = entity.map(|entity| entity.index() as usize)
                && self.touching.len() > 0
            {
                self.is_stale.resize(self.is_stale.len().max(index + 1), false);
                self.is_stale[index] = true;
                self.stale.push(index);
                self.stale_pages.extend((!affects_all).then(|| page_of(index as u32)));
            }
        }
    }

    /// Drops the pairs of the colliders that were struck out, and adds the pairs in `found`, which must be sorted.
    fn replace_pairs(&mut self, space: &Space, mut found: &[Indices]) {
        let Self { touching, is_stale, stale, stale_pages, page, .. } = self;
        let lower_page = |pair: &Indices| page_of((pair >> 32) as u32);
        stale_pages.extend(
            found
                .chunk_by(|a, b| lower_page(a) == lower_page(b))
                .map(|pairs| lower_page(&pairs[0])),
        );
        stale_pages.sort_unstable();
        stale_pages.dedup();

        let entity = |index: Indices| space.entity_at(index as u32).expect("colliders are alive");
        let stays = |entity: Entity| is_stale.get(entity.index() as usize) != Some(&true);
        for number in stale_pages.drain(..) {
            let new;
            (new, found) = found.split_at(found.partition_point(|pair| lower_page(pair) == number));
            let mut kept = touching
                .page(number)
                .iter()
                .copied()
                .filter(|&(a, b)| stays(a) && stays(b))
                .peekable();
            page.clear();
            for pair in new.iter().map(|&pair| (entity(pair >> 32), entity(pair))) {
                page.extend(std::iter::from_fn(|| kept.next_if(|&earlier| earlier < pair)));
                page.push(pair);
            }
            page.extend(kept);
            touching.set_page(number, page);
        }
        stale.drain(..).for_each(|index| is_stale[index] = false);
    }

    /// Adds each touching pair that has one collider in `ours` and one in `theirs`, in any order. It may stop early
    /// once there are too many.
    fn pairs(&self, ours: &Tree, theirs: &Tree, pairs: &mut Vec<Indices>) {
        let (blocks, total) = (ours.blocks(), AtomicUsize::new(pairs.len()));
        let touch = |a: usize, b: usize| {
            let (a, b) = (
                (ours.entity(a)?.index(), ours.solid(a)),
                (theirs.entity(b)?.index(), theirs.solid(b)),
            );
            // Test in order of entity, so that rounding does not depend on which tree holds which collider.
            let (lower, higher) = if a.0 < b.0 { (a, b) } else { (b, a) };
            lower.1.touches(higher.1).then_some(u64::from(lower.0) << 32 | u64::from(higher.0))
        };
        let task = |first: usize, pairs: &mut Vec<Indices>| {
            for block in first..blocks.min(first + BLOCKS_A_TASK) {
                let before = pairs.len();
                ours.pairs(block, theirs, |a, b| pairs.extend(touch(a, b)));
                if total.fetch_add(pairs.len() - before, Relaxed) > Contacts::MAX {
                    return;
                }
            }
        };
        if blocks <= BLOCKS_A_TASK {
            return task(0, pairs);
        }
        let firsts = (0..blocks).into_par_iter().step_by(BLOCKS_A_TASK);
        pairs.par_extend(firsts.filter(|_| total.load(Relaxed) <= Contacts::MAX).flat_map_iter(
            |first| {
                let mut pairs = Vec::new();
                task(first, &mut pairs);
                pairs
            },
        ));
    }
}
