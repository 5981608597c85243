//! Finding all pairs of colliders that touch. Everything here is derived.
//!
//! A collider *rests* while the catalog's forest holds it. The pairs of two that rest are kept from step
//! to step, and only the others are looked for. The pairs found do not depend on which colliders rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use spaces_ecs::{Component, Entity, Space, Tick};

use super::collider::Collider;
use super::contacts::{Contacts, Pair, Touching};
use super::solid::Solid;
use crate::catalog::{Catalog, Footprint, Placing, Rows, Tree};
use crate::components::news::News;
use crate::components::problem::LeftOut;
use crate::geometry::Aabb;
use crate::hierarchy::Hierarchy;
use crate::nested::PartIndex;
use crate::scene::boxes::{BLOCK, bits};

/// The blocks of eight colliders that a thread takes at a time.
const BLOCKS_A_TASK: usize = 256;

/// Two entity indices, the lower in the high half, so that pairs sort as numbers.
type Indices = u64;

/// A collider as it is placed in the world. The default collides with nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Body {
    solid: Solid,
    layers: u32,
    mask: u32,
}

impl Footprint for Collider {
    type Detail = Body;

    const IN_FRAMES: bool = false;
    const FOREST_ABOVE: usize = 64;

    fn place(rows: &Rows<'_, Self>, word: &mut Placing<'_, Body>) {
        let indices = rows.view.entities().indices();
        for lane in bits(word.stale) {
            let row = word.rows.start + lane;
            let world = match rows.hierarchy {
                Some(hierarchy) => hierarchy.to_world(hierarchy.node_at(indices[row])),
                None => rows.transforms[row].to_affine(),
            };
            let collider @ Collider { layers, mask, .. } = &rows.shapes[row];
            let solid = collider.solid(&world);
            let bounds = solid.map_or(Aabb::EMPTY, |solid| solid.bounds());
            word.blocks[lane / BLOCK].set(lane % BLOCK, &bounds);
            word.around.set(0, &word.around.get(0).union(&bounds));
            word.valid |= u64::from(solid.is_some()) << lane;
            // The box follows from the body, so comparing that is enough.
            word.set_detail(
                lane,
                solid.map_or_else(Body::default, |solid| Body {
                    solid,
                    layers: *layers,
                    mask: *mask,
                }),
            );
        }
    }
}

#[derive(Component, Debug, Default)]
#[component(mirror, name = "spaces::CollisionSearch")]
pub(crate) struct Search {
    catalog: Catalog<Collider>,
    seen: Tick,
    touching: Touching,
    /// Whether there were too many pairs to list them all.
    is_overrun: bool,
    /// By entity index: whether it rests. It is kept up only while there are resting pairs.
    rests: Vec<bool>,
    /// Empty, and kept for its memory.
    found: Vec<Indices>,
    pub(super) left_out: LeftOut,
}

impl Search {
    /// The pairs that touch, unless there are too many.
    pub(super) fn touching(&self) -> Option<&Touching> {
        (!self.is_overrun).then_some(&self.touching)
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
        self.catalog.released.get_or_insert_default();
        let outcome = self.catalog.update(News { space, seen }, hierarchy);
        if self.is_overrun {
            if !outcome.changed {
                return false;
            }
            // Start again, since colliders may have come to rest while there were too many pairs to list.
            (self.catalog, self.touching) = Default::default();
            self.catalog.update(News { space, seen: Tick::default() }, hierarchy);
        } else if outcome.replanted {
            self.find_resting();
        } else if outcome.changed {
            self.wake();
        } else {
            return false;
        }

        let mut found = std::mem::take(&mut self.found);
        let room = Contacts::MAX - self.touching.resting().len();
        if let Some(loose) = self.catalog.loose_forest().tree(PartIndex::ROOT) {
            for other in [Some(loose), self.resting_tree()].into_iter().flatten() {
                self.pairs(loose, other, room, &mut found);
            }
        }
        self.is_overrun = found.len() > room;
        found.truncate(if self.is_overrun { 0 } else { found.len() });
        found.sort_unstable();
        let entity = |index: Indices| space.entity_at(index as u32).expect("colliders are alive");
        self.touching.moving.clear();
        self.touching.moving.extend(found.drain(..).map(|pair| (entity(pair >> 32), entity(pair))));
        self.found = found;
        outcome.changed
    }

    fn resting_tree(&self) -> Option<&Tree> {
        self.catalog.forest()?.tree(PartIndex::ROOT)
    }

    /// Picks the resting pairs for a new forest. What it holds has not changed since the last search.
    fn find_resting(&mut self) {
        let mut rests = std::mem::take(&mut self.rests);
        rests.clear();
        for entity in self
            .resting_tree()
            .filter(|_| self.touching.len() > 0)
            .into_iter()
            .flat_map(Tree::living)
        {
            rests.resize(rests.len().max(entity.index() as usize + 1), false);
            rests[entity.index() as usize] = true;
        }
        self.touching.resting = resting(self.touching.iter(), &rests);
        self.rests = rests;
    }

    /// Drops the resting pairs of the colliders that have just changed or gone.
    fn wake(&mut self) {
        let mut any = false;
        for &index in self.catalog.released.iter().flatten() {
            any |= self.rests.get_mut(index as usize).is_some_and(std::mem::take);
        }
        if any && !self.touching.resting().iter().all(|pair| both_rest(pair, &self.rests)) {
            self.touching.resting = resting(self.touching.resting().iter().copied(), &self.rests);
        }
    }

    /// Adds the touching pairs of one collider of each tree, in any order. It may stop early once there
    /// are more than `room`.
    fn pairs(&self, ours: &Tree, theirs: &Tree, room: usize, pairs: &mut Vec<Indices>) {
        let (blocks, total) = (ours.boxes.blocks().len(), AtomicUsize::new(pairs.len()));
        let touch = |a: usize, b: usize| {
            let body = |tree: &Tree, position| self.catalog.detail(tree.row(position));
            let (one, other) = (theirs.is_live(b).then(|| body(ours, a))??, body(theirs, b)?);
            let touches = one.mask & other.layers != 0
                && other.mask & one.layers != 0
                && one.solid.touches(&other.solid);
            touches.then(|| (ours.entities[a].index(), theirs.entities[b].index()))
        };
        let task = |first: usize, pairs: &mut Vec<Indices>| {
            for block in first..blocks.min(first + BLOCKS_A_TASK) {
                let before = pairs.len();
                ours.boxes.pairs(block, &theirs.boxes, |a, b| {
                    pairs.extend(
                        touch(a, b).map(|(a, b)| u64::from(a.min(b)) << 32 | u64::from(a.max(b))),
                    );
                });
                if total.fetch_add(pairs.len() - before, Relaxed) > room {
                    return;
                }
            }
        };
        if blocks <= BLOCKS_A_TASK {
            return task(0, pairs);
        }
        let firsts = (0..blocks).into_par_iter().step_by(BLOCKS_A_TASK);
        pairs.par_extend(firsts.filter(|_| total.load(Relaxed) <= room).flat_map_iter(|first| {
            let mut pairs = Vec::new();
            task(first, &mut pairs);
            pairs
        }));
    }
}

#[inline]
fn both_rest((a, b): &Pair, rests: &[bool]) -> bool {
    [a, b].iter().all(|entity| rests.get(entity.index() as usize) == Some(&true))
}

fn resting(pairs: impl Iterator<Item = Pair>, rests: &[bool]) -> Option<Arc<Vec<Pair>>> {
    let mut kept = Vec::with_capacity(pairs.size_hint().1.unwrap_or(0));
    kept.extend(pairs.filter(|pair| both_rest(pair, rests)));
    (!kept.is_empty()).then(|| Arc::new(kept))
}
