//! Prefetching the spaces that will be stepped next.
//!
//! With a hundred thousand small spaces, each has left the CPU cache by its next step (the run is
//! *cold*), and one cache miss costs as much as several systems. A space's data lies behind chains
//! of pointers, which cannot be followed without stalling. So while a space is in the cache it
//! records a *trail*, a list of the cache lines that it uses, to be prefetched before its next
//! step.

use std::mem::offset_of;

use super::state::{Extras, Space};
use crate::storage::{prefetch, prefetch_all, prefetch_bytes};
use crate::util::trail::{Lines, Packed, Trail};

/// With at most this many entities, a space's trail includes its rows. In a larger space, each
/// system prefetches its own columns.
const SMALL_SPACE: usize = 64;

/// The most tables in a trail. Any more would be evicted from the cache before they were used.
const TABLES: usize = 16;

/// A trail is rebuilt when the number of entities has changed, and after this many steps in any
/// case.
const TRAIL_STEPS: u64 = 64;

/// The first access to a memory page stalls even a prefetch, because of the TLB miss. Several such
/// misses can overlap, so the pages of this many spaces are touched together.
const GROUP: usize = 8;

/// How many pairs of cache lines are prefetched for each system that runs. More would fill the processor's queue of
/// outstanding loads and stall.
const PAIRS_A_TURN: usize = 5;

/// What remains to be prefetched of the next space.
#[derive(Default)]
pub(crate) struct Ahead<'a> {
    lines: Lines<'a>,
    /// Whether the run is too large for the cache, so that each system is to prefetch its columns in the next space.
    pub is_cold: bool,
    pub next: Option<&'a Space>,
}

impl<'a> Ahead<'a> {
    /// Prefetches the list of tables of each space in a *batch*, a group of spaces that are stepped together. `rest`
    /// holds the spaces that come after the batch.
    #[inline]
    pub(crate) fn of_batch(batch: &[&mut Space], rest: &'a [&mut Space]) -> Self {
        batch.iter().chain(rest.first()).for_each(|space| space.storage.prefetch_tables());
        Self { lines: Lines::default(), is_cold: true, next: rest.first().map(|next| &**next) }
    }

    /// Prefetches by trails, for a batch of one space. `spaces` holds the spaces that come after
    /// it.
    #[inline]
    pub(crate) fn by_trails(spaces: &'a [&mut Space]) -> Self {
        if spaces.len().is_multiple_of(GROUP) {
            let group = |number: usize| spaces.iter().skip(1 + number * GROUP).take(GROUP);
            for trail in group(0).filter_map(|space| space.trail.as_deref()) {
                trail.first_lines().for_each(prefetch);
            }
            for trail in group(1).filter_map(|space| space.trail.as_deref()) {
                prefetch_bytes(std::ptr::from_ref(trail).cast(), Packed::HEAD);
            }
        }
        spaces.get(3 * GROUP).inspect(|later| prefetch_all::<Space>(later));
        spaces
            .get(1)
            .and_then(|later| later.trail.as_deref())
            .inspect(|trail| prefetch_all(trail.pairs()));
        let next = spaces.first().map(|next| &**next);
        let lines =
            next.and_then(|next| next.trail.as_deref()).map(Packed::lines).unwrap_or_default();
        // Systems read the next large space's list of tables in order to prefetch its columns, so
        // the list itself is prefetched one space earlier.
        spaces
            .get(1)
            .filter(|later| later.has_long_columns())
            .inspect(|later| later.storage.prefetch_tables());
        Self { lines, is_cold: true, next }
    }

    /// Prefetches one system's share of the trail.
    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        self.lines.visit_some::<PAIRS_A_TURN>(prefetch);
    }

    #[inline]
    pub(crate) fn finish(self) {
        self.lines.visit(prefetch);
    }
}

impl Space {
    /// Whether the space has too many entities for its trail to include their rows.
    #[inline(always)]
    pub(crate) fn has_long_columns(&self) -> bool {
        self.len() > SMALL_SPACE
    }

    /// Rebuilds the trail if it is out of date. Call this after a step in a cold run. `position`
    /// staggers the rebuilds, so that not all spaces do theirs in the same step.
    #[inline]
    pub(crate) fn keep_trail(&mut self, position: usize) {
        let is_due = self.time().step().wrapping_add(position as u64).is_multiple_of(TRAIL_STEPS);
        let entities = self.len() as u32;
        if is_due || self.trail.as_ref().is_none_or(|trail| trail.entities != entities) {
            let trail = self.lay_trail().pack(entities);
            **self.trail.get_or_insert_default() = trail;
        }
    }

    /// Builds the trail, in the order in which a step reads the memory.
    #[inline(never)]
    fn lay_trail(&self) -> Trail {
        let (mut trail, tables) = (Trail::default(), self.storage.tables());
        if let Some(extras) = &self.extras {
            trail.add_bytes(
                std::ptr::from_ref(&**extras).cast(),
                offset_of!(Extras, simulated.relations.indexes),
            );
            if let Some(callbacks) = &extras.callbacks {
                trail.add(&callbacks.plugins);
                trail.add(&*callbacks.plugins);
            }
            trail.add(&*extras.simulated.subscriptions);
            trail.add(extras.simulated.cursors.as_slice());
            trail.add(&*extras.simulated.channels);
            extras
                .simulated
                .channels
                .iter()
                .take(TABLES)
                .for_each(|channel| trail.add(&*channel.readers));
        }
        self.storage.lay_trail(&mut trail);
        let bytes = if self.len() <= SMALL_SPACE { 4096 } else { 0 };
        tables.iter().take(TABLES).for_each(|table| table.lay_trail(bytes, &mut trail));
        if bytes > 0 {
            self.storage.slots().lay_trail(&mut trail);
        }
        trail.add(&*self.resources.entries);
        for (_, list) in self.resources.entries.iter().take(TABLES) {
            list.lay_trail(256, &mut trail);
            list.lay_trail_behind_first(&mut trail);
        }
        trail
    }
}
