//! Loading the spaces that come next into the cache.
//!
//! With a hundred thousand small spaces, each is cold when its turn comes, and one line that was not asked
//! for costs as much as several systems. Its parts are reached through up to three pointers in a row. So
//! each level of them is asked for one space earlier than the next.

use std::mem::offset_of;
use std::slice;

use super::state::{Extras, Space};
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::{Table, prefetch_all, prefetch_bytes};

/// A space with no more entities is loaded whole. In a larger one, each system asks for its own columns.
const SMALL_SPACE: usize = 16;

/// Any more tables would be gone from the cache again before they were used.
const TABLES: usize = 16;

/// The spaces that come after the one at hand, and how much of them has been asked for. Asking for it all at
/// once would fill the processor's queue and stall, so each system of a step asks for a part.
pub(crate) struct Ahead<'a, 's> {
    spaces: &'a [&'s mut Space],
    /// The tables of the next space, if it is small.
    tables: slice::Iter<'a, Table>,
}

impl<'a, 's> Ahead<'a, 's> {
    /// Asks for all but rows. Those parts tend to be on different pages, whose addresses are then
    /// translated side by side.
    #[inline]
    pub(crate) fn new(spaces: &'a [&'s mut Space]) -> Self {
        spaces.get(3).inspect(|space| space.prefetch_self());
        spaces.get(2).inspect(|space| space.prefetch_lists());
        spaces.get(1).inspect(|space| space.prefetch_entries());
        let next = spaces.first().inspect(|space| space.prefetch_rest());
        let small = next.filter(|next| next.len() <= SMALL_SPACE);
        let tables = small.map_or(&[][..], |next| next.storage.tables());
        Self { spaces, tables: tables[..tables.len().min(TABLES)].iter() }
    }

    /// The next space, if each system is to ask for its own columns there.
    #[inline(always)]
    pub(crate) fn large(&self) -> Option<&'a Space> {
        self.spaces.first().map(|next| &**next).filter(|next| next.len() > SMALL_SPACE)
    }

    /// Asks for the rows of one more table, and returns whether there was any.
    #[inline(always)]
    pub(crate) fn advance(&mut self) -> bool {
        self.tables
            .next()
            .inspect(|table| {
                if table.len() > 0 {
                    table.prefetch_block(4096)
                }
            })
            .is_some()
    }
}

impl Space {
    /// Starts to load the space itself.
    #[inline]
    fn prefetch_self(&self) {
        prefetch_all(slice::from_ref(self));
    }

    /// Starts to load the lists that the space points to.
    #[inline]
    fn prefetch_lists(&self) {
        self.storage.prefetch_tables();
        prefetch_all(&self.resources.entries);
        if let Some(extras) = &self.extras {
            prefetch_bytes(std::ptr::from_ref(&**extras).cast(), offset_of!(Extras, names));
        }
    }

    /// Starts to load what the lists point to, but for rows.
    #[inline]
    fn prefetch_entries(&self) {
        for (_, list) in &self.resources.entries {
            list.prefetch_block(256);
        }
        self.prefetch_latest_ticks();
        if let Some(extras) = &self.extras {
            prefetch_all(&extras.channels);
            prefetch_all(&extras.subscriptions);
            prefetch_all(&extras.cursors);
            if let Some(callbacks) = &extras.callbacks {
                prefetch_all(slice::from_ref(&callbacks.plugins));
            }
        }
    }

    /// Starts to load what those point to in turn.
    #[inline]
    fn prefetch_rest(&self) {
        for (_, list) in &self.resources.entries {
            list.prefetch_behind_first();
        }
        if let Some(extras) = &self.extras {
            for channel in &extras.channels {
                prefetch_all(&channel.readers);
            }
            if let Some(callbacks) = &extras.callbacks {
                prefetch_all(&callbacks.plugins);
            }
        }
        if self.len() <= SMALL_SPACE {
            self.storage.prefetch_slots();
        }
    }

    /// For a pass over many spaces that brings each one's mirror `T` up to date and then looks at its tables:
    /// starts to load a level, from 0 to 3, of what that reads.
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefetch_mirror<T: Component>(&self, level: usize) {
        match level {
            0 => self.prefetch_self(),
            1 => {
                prefetch_all(&self.resources.entries);
                self.storage.prefetch_tables();
            }
            2 => {
                self.resource::<T>().inspect(|mirror| prefetch_all(slice::from_ref(*mirror)));
                self.prefetch_latest_ticks();
            }
            _ => self
                .resources
                .find(ComponentType::of::<T>())
                .into_iter()
                .for_each(Table::prefetch_behind_first),
        }
    }

    #[inline]
    fn prefetch_latest_ticks(&self) {
        for table in self.storage.tables().iter().take(TABLES) {
            table.prefetch_latest();
        }
    }
}
