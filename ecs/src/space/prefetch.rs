//! Loading the spaces that come next into the cache.
//!
//! With a hundred thousand small spaces, each is cold when its turn comes, and one line that was not asked
//! for costs as much as several systems. Its parts are behind several pointers in a row, which cannot be
//! followed without waiting. So a space notes a *trail* of them while it is in the cache, for its next turn.

use std::mem::offset_of;

use super::state::{Extras, Space};
use crate::storage::{prefetch, prefetch_all, prefetch_bytes};
use crate::util::trail::{Lines, Packed, Trail};

/// The trail of a space with no more entities has its rows. In a larger one, each system asks for its own columns.
const SMALL_SPACE: usize = 64;

/// Any more tables would be gone from the cache again before they were used.
const TABLES: usize = 16;

/// A trail is renewed when the number of entities has changed, and after this many steps in any case.
const TRAIL_STEPS: u64 = 64;

/// The first use of a page stalls even a prefetch, until its address is translated. Several such waits overlap,
/// so the pages of this many spaces are visited together.
const GROUP: usize = 8;

/// Asking for more pairs of lines at once would fill the processor's queue and stall.
const PAIRS_A_TURN: usize = 5;

/// What is still to be asked for of the space that comes next.
#[derive(Default)]
pub(crate) struct Ahead<'a> {
    lines: Lines<'a>,
    /// Whether the run is too large for the cache, so that each system is to prefetch its columns in the next space.
    pub is_cold: bool,
    pub next: Option<&'a Space>,
}

impl<'a> Ahead<'a> {
    /// Starts to load the lists of tables of a batch. `rest` are the spaces that come after it.
    #[inline]
    pub(crate) fn of_batch(batch: &[&mut Space], rest: &'a [&mut Space]) -> Self {
        batch.iter().chain(rest.first()).for_each(|space| space.storage.prefetch_tables());
        Self { lines: Lines::default(), is_cold: true, next: rest.first().map(|next| &**next) }
    }

    /// For a batch of one space. It takes the spaces that come after that.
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
            .inspect(|it| prefetch_all(it.pairs()));
        let next = spaces.first().map(|next| &**next);
        let lines =
            next.and_then(|next| next.trail.as_deref()).map(Packed::lines).unwrap_or_default();
        // The systems read a large space's list of tables, so that is needed a step earlier.
        spaces
            .get(1)
            .filter(|later| later.has_long_columns())
            .inspect(|later| later.storage.prefetch_tables());
        Self { lines, is_cold: true, next }
    }

    /// Asks for one system's share.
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
    /// Whether it has too many entities for its trail to hold their rows.
    #[inline(always)]
    pub(crate) fn has_long_columns(&self) -> bool {
        self.len() > SMALL_SPACE
    }

    /// Call this after a step in a cold run. `position` spreads the work over the steps.
    #[inline]
    pub(crate) fn keep_trail(&mut self, position: usize) {
        let is_due = self.time().step().wrapping_add(position as u64).is_multiple_of(TRAIL_STEPS);
        let entities = self.len() as u32;
        if is_due || self.trail.as_ref().is_none_or(|trail| trail.entities != entities) {
            let trail = self.lay_trail().pack(entities);
            **self.trail.get_or_insert_default() = trail;
        }
    }

    /// What a step reads first comes first.
    #[inline(never)]
    fn lay_trail(&self) -> Trail {
        let (mut trail, tables) = (Trail::default(), self.storage.tables());
        if let Some(extras) = &self.extras {
            trail.add_bytes(
                std::ptr::from_ref(&**extras).cast(),
                offset_of!(Extras, simulated.names),
            );
            if let Some(callbacks) = &extras.callbacks {
                trail.add(&callbacks.plugins);
                trail.add(&*callbacks.plugins);
            }
            trail.add(&*extras.simulated.subscriptions);
            trail.add(&*extras.simulated.cursors);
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
