//! When parents and the targets of relations last lost their tracked components.
//!
//! A *loss* is the removal of such a component. A *join* is a query term, such as `Up` or `Via`, that reads the
//! components of an ancestor or of a relation's target. A join that looks for changes must notice when that entity
//! ceases to match, since the join then leads to another entity. A component that was gained has a tick in its row. One
//! that was removed has no row, so its tick is kept here.
//!
//! The losses that some system has yet to see are simulated state. Earlier losses matter only to filters that compare
//! with a mark (see `Space::mark`), so they are not copied, hashed or saved.

use ahash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::slots::Slots;
use super::store::Storage;
use crate::entity::Entity;
use crate::schema::ComponentType;

/// The log is not compacted until it has this many entries.
const SHORT_LOG: usize = 64;

/// Identifies a component type by a hash of its name, which is the same in every run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TypeKey(pub u64);

impl TypeKey {
    #[inline]
    pub(crate) fn of(ty: ComponentType) -> Self {
        Self(xxh3_64(ty.name().as_bytes()))
    }
}

/// The removal of one component.
#[derive(Clone, Copy)]
pub(crate) struct Loss {
    /// Only the index and the generation count, since a duplicate of the space has another id.
    pub entity: Entity,
    pub ty: TypeKey,
    pub tick: u64,
}

#[derive(Default)]
pub(super) struct Losses {
    /// In ascending order of ticks.
    log: Vec<Loss>,
    /// The tick of the latest loss, by entity index and type. A dead entity's entry is harmless: any link to the next
    /// entity with this index is made at that tick or later, and so counts as a change anyway.
    latest: HashMap<(u32, TypeKey), u64>,
    /// The length of the log after it was last compacted.
    compacted_len: usize,
}

impl Losses {
    fn of(log: Vec<Loss>) -> Self {
        let latest = log.iter().map(|loss| ((loss.entity.index, loss.ty), loss.tick)).collect();
        Self { compacted_len: log.len(), log, latest }
    }

    fn after(&self, tick: u64) -> &[Loss] {
        &self.log[self.log.partition_point(|loss| loss.tick <= tick)..]
    }

    /// The losses after a tick, without those of dead entities and those that a later loss supersedes.
    fn lasting_after(&self, tick: u64, slots: &Slots) -> impl Iterator<Item = Loss> {
        self.after(tick).iter().copied().filter(|loss| {
            let entity = Entity::from_local_in(loss.entity.local(), slots.space());
            slots.find(entity).is_some() && self.latest[&(entity.index, loss.ty)] == loss.tick
        })
    }
}

impl Storage {
    #[inline]
    fn losses(&self) -> Option<&Losses> {
        self.extras.as_ref()?.losses.as_deref()
    }

    /// Records that a living entity loses a component now.
    #[cold]
    pub(crate) fn note_loss(&mut self, entity: Entity, ty: ComponentType) {
        let loss = Loss { entity, ty: TypeKey::of(ty), tick: self.tick };
        let losses = self.extras.get_or_insert_default().losses.get_or_insert_default();
        losses.latest.insert((entity.index, loss.ty), loss.tick);
        losses.log.push(loss);
        if losses.log.len() > SHORT_LOG.max(2 * losses.compacted_len) {
            **losses = Losses::of(sorted_and_distinct(losses.lasting_after(0, &self.slots)));
        }
    }

    /// The tick at which the entity with this index last lost a component of a type, or 0.
    #[inline]
    pub(crate) fn tick_of_loss(&self, index: u32, ty: TypeKey) -> u64 {
        self.losses().and_then(|losses| losses.latest.get(&(index, ty))).map_or(0, |&tick| tick)
    }

    /// The tick of the latest loss of all, or 0.
    #[inline]
    pub(crate) fn latest_loss(&self) -> u64 {
        self.losses().and_then(|losses| losses.log.last()).map_or(0, |loss| loss.tick)
    }

    /// All the losses after a tick, oldest first. Their entities may be dead.
    #[inline]
    pub(crate) fn losses_after(&self, tick: u64) -> &[Loss] {
        self.losses().map_or(&[], |losses| losses.after(tick))
    }

    /// The latest loss of each type by each living entity, if that came after a tick. They are in an order that
    /// depends only on the simulated state.
    pub(crate) fn unseen_losses(&self, tick: u64) -> Vec<Loss> {
        let Some(losses) = self.losses() else { return Vec::new() };
        sorted_and_distinct(losses.lasting_after(tick, &self.slots))
    }

    /// Replaces the log with these losses, which are in ascending order of ticks.
    #[inline]
    pub(crate) fn set_losses(&mut self, log: &[Loss]) {
        if !log.is_empty() {
            self.extras.get_or_insert_default().losses = Some(Box::new(Losses::of(log.to_vec())));
        } else if let Some(extras) = self.extras.as_mut() {
            extras.losses = None;
        }
    }
}

/// Sorts losses by their ticks, and removes repeats.
fn sorted_and_distinct(losses: impl Iterator<Item = Loss>) -> Vec<Loss> {
    let key = |loss: &Loss| (loss.tick, loss.entity.index, loss.ty.0);
    let mut sorted = Vec::from_iter(losses);
    sorted.sort_unstable_by_key(key);
    sorted.dedup_by_key(|loss| key(loss));
    sorted
}
