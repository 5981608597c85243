//! Finding all pairs of colliders that touch. Everything here is derived.
//!
//! Tables are either *moving* or *resting*, and each kind has a [`Group`] with a packed tree. The moving
//! group is rebuilt whenever it changes. The resting group and the pairs within it are kept until a
//! table falls asleep or wakes. The pairs found do not depend on which table is in which group.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use spaces_ecs::{Component, Entity, Space, TableView, Tick};

use super::collider::Collider;
use super::solid::Solid;
use crate::components::problem::LeftOut;
use crate::components::transform::Transform;
use crate::geometry::Aabb;
use crate::index::SpatialIndex;
use crate::scene::packed::PackedTree;

/// The most pairs that may touch at once. Their number can grow as the square of the colliders'.
pub(super) const MAX_PAIRS: usize = 1 << 22;

/// The searches without a change before a table first rests.
const PATIENCE: u32 = 8;

/// The blocks of eight colliders that a thread takes at a time.
const BLOCKS_A_TASK: usize = 256;

/// Two entity indices, the lower in the high half, so that pairs sort as numbers.
pub(super) type Pair = u64;

#[derive(Clone, Copy, Debug)]
struct Body {
    solid: Solid,
    index: u32,
    layers: u32,
    mask: u32,
}

#[derive(Debug, Default)]
struct Group {
    bodies: Vec<Body>,
    /// The box around each body, kept apart because building the tree reads them in a random order.
    bounds: Vec<Aabb>,
    tree: PackedTree,
    invalid: Vec<Entity>,
}

impl Group {
    fn rebuild<'s>(&mut self, tables: impl Iterator<Item = TableView<'s>>, index: &SpatialIndex) {
        self.bodies.clear();
        self.invalid.clear();
        for table in tables {
            let Some((transforms, colliders)) = columns(&table) else { continue };
            for ((entity, transform), collider) in
                table.entities().iter().zip(transforms).zip(colliders)
            {
                let Collider { layers, mask, .. } = *collider;
                match collider.solid(&index.world_transform(entity, transform)) {
                    Some(solid) => {
                        self.bodies.push(Body { solid, index: entity.index(), layers, mask })
                    }
                    None => self.invalid.push(entity),
                }
            }
        }
        self.bounds.clear();
        self.bounds.extend(self.bodies.iter().map(|body| body.solid.bounds()));
        let bounds = |number: u32| self.bounds[number as usize];
        self.tree.rebuild(0..self.bodies.len() as u32, bounds, true);
    }

    /// Adds the touching pairs of one of ours and one of `other`, in any order. It may stop early once
    /// there are more than [`MAX_PAIRS`].
    fn pairs(&self, other: &Self, pairs: &mut Vec<Pair>) {
        if other.bodies.is_empty() {
            return;
        }
        let total = AtomicUsize::new(pairs.len());
        let task = |first: usize, pairs: &mut Vec<Pair>| {
            for block in first..self.tree.blocks().min(first + BLOCKS_A_TASK) {
                let before = pairs.len();
                self.tree.pairs(block, &other.tree, |a, b| {
                    let (a, b) = (&self.bodies[a as usize], &other.bodies[b as usize]);
                    if a.mask & b.layers != 0 && b.mask & a.layers != 0 && a.solid.touches(&b.solid)
                    {
                        pairs.push(
                            u64::from(a.index.min(b.index)) << 32 | u64::from(a.index.max(b.index)),
                        );
                    }
                });
                if total.fetch_add(pairs.len() - before, Relaxed) > MAX_PAIRS {
                    return;
                }
            }
        };
        if self.tree.blocks() <= BLOCKS_A_TASK {
            task(0, pairs);
        } else {
            let firsts = (0..self.tree.blocks()).into_par_iter().step_by(BLOCKS_A_TASK);
            pairs.par_extend(firsts.filter(|_| total.load(Relaxed) <= MAX_PAIRS).flat_map_iter(
                |first| {
                    let mut pairs = Vec::new();
                    task(first, &mut pairs);
                    pairs
                },
            ));
        }
    }
}

/// How long a table has been still.
#[derive(Clone, Copy, Debug)]
struct Sleep {
    calm: u32,
    /// Doubles whenever the table wakes, as that costs a rebuild of all that rests.
    patience: u32,
    /// The last answer of [`SpatialIndex::last_carried`].
    carried: u64,
}

impl Sleep {
    fn rests(&self) -> bool {
        self.calm >= self.patience
    }
}

#[derive(Component, Debug, Default)]
#[component(derived, name = "spaces::CollisionSearch")]
pub(crate) struct Search {
    /// By table.
    sleep: Vec<Sleep>,
    moving: Group,
    resting: Group,
    resting_pairs: Vec<Pair>,
    /// All pairs, ascending, unless there are more than [`MAX_PAIRS`].
    pub(super) pairs: Vec<Pair>,
    pub(super) left_out: LeftOut,
    seen: Tick,
}

impl Search {
    /// Brings `pairs` up to date. Returns false if no collider has changed.
    pub(super) fn update(&mut self, space: &Space, index: &SpatialIndex, now: Tick) -> bool {
        let since = std::mem::replace(&mut self.seen, now);
        const AWAKE: Sleep = Sleep { calm: 0, patience: PATIENCE, carried: 0 };
        self.sleep.resize(space.tables().len(), AWAKE);
        let (mut changed, mut regrouped) = (since == Tick::default(), false);
        for (number, (table, sleep)) in space.tables().zip(&mut self.sleep).enumerate() {
            if table.replaced_since(since) {
                (changed, regrouped) = (true, regrouped || sleep.rests());
                *sleep = AWAKE;
            }
            if columns(&table).is_none() {
                continue;
            }
            let (rested, carried) = (sleep.rests(), index.last_carried(number));
            let moved = std::mem::replace(&mut sleep.carried, carried) != carried
                || table.reshaped_since(since)
                || table.changed_since::<Transform>(since).is_some()
                || table.changed_since::<Collider>(since).is_some();
            sleep.calm = if moved { 0 } else { sleep.calm.saturating_add(1) };
            if moved && rested {
                sleep.patience = sleep.patience.saturating_mul(2);
            }
            changed |= moved;
            regrouped |= rested != sleep.rests();
        }

        let tables = |rests: bool| {
            let all = space.tables().zip(&self.sleep);
            all.filter_map(move |(table, sleep)| (sleep.rests() == rests).then_some(table))
        };
        if regrouped {
            self.resting.rebuild(tables(true), index);
            self.resting_pairs.clear();
            self.resting.pairs(&self.resting, &mut self.resting_pairs);
        }
        if changed {
            self.moving.rebuild(tables(false), index);
            self.pairs.clone_from(&self.resting_pairs);
            self.moving.pairs(&self.moving, &mut self.pairs);
            self.moving.pairs(&self.resting, &mut self.pairs);
            self.pairs.sort_unstable();
        }
        changed
    }

    /// The colliders that were not valid, right after an update that found a change.
    pub(super) fn invalid(&self) -> impl Iterator<Item = Entity> {
        self.moving.invalid.iter().chain(&self.resting.invalid).copied()
    }
}

pub(super) fn columns<'s>(table: &TableView<'s>) -> Option<(&'s [Transform], &'s [Collider])> {
    table.column().zip(table.column())
}
