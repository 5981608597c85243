//! Loading the spaces that come next into the cache.
//!
//! With a hundred thousand small spaces, each is cold when its turn comes, and its parts are reached
//! through two or three pointers in a row. So each level of them is asked for one space earlier.

use super::state::Space;
use crate::storage::prefetch_all;

/// A space with no more entities is loaded whole. In a larger one, each system asks for its own columns.
pub(crate) const SMALL_SPACE: usize = 32;

impl Space {
    /// Starts to load the lists that the space itself points to.
    #[doc(hidden)]
    #[inline]
    pub fn prefetch_lists(&self) {
        self.storage.prefetch_tables();
        prefetch_all(&self.resources.entries);
        self.extras.iter().for_each(|extras| prefetch_all(std::slice::from_ref(&**extras)));
    }

    /// Starts to load the resources, and what says whether tables have changed. It reads the lists.
    #[doc(hidden)]
    #[inline]
    pub fn prefetch_resources(&self) {
        self.resources.entries.iter().for_each(|(_, list)| list.prefetch_block(256));
        self.storage.tables().iter().take(16).for_each(|table| table.prefetch_latest());
    }

    /// Starts to load all else that a step of a small space is likely to read. It reads the lists.
    #[inline]
    pub(crate) fn prefetch_contents(&self) {
        let tables = self.storage.tables().iter().take(16);
        tables.filter(|table| table.len() > 0).for_each(|table| table.prefetch_block(1024));
        if let Some(extras) = &self.extras {
            prefetch_all(&extras.channels);
            prefetch_all(&extras.subscriptions);
            prefetch_all(&extras.cursors);
        }
    }
}
