//! A cache of what an asset works out for each skeleton that it is used with.
//!
//! Clips and skins name their joints, so that they fit any skeleton with those names. Looking the names up for each
//! character would cost as much as posing it. An asset is used with few skeletons, so the cache is a list that only
//! grows, and reading it takes no lock.

use std::fmt;
use std::sync::OnceLock;

use super::skeleton::Skeleton;

pub(crate) struct PerSkeleton<T>(OnceLock<Box<Entry<T>>>);

struct Entry<T> {
    layout: u64,
    value: T,
    next: PerSkeleton<T>,
}

impl<T> PerSkeleton<T> {
    /// The value for a skeleton. `make` may depend only on its joints' names, order and numbers of morph weights.
    #[inline]
    pub fn get(&self, skeleton: &Skeleton, make: impl Fn() -> T) -> &T {
        let (mut list, layout) = (self, skeleton.layout);
        loop {
            let new_entry = || Box::new(Entry { layout, value: make(), next: Self::default() });
            let entry = list.0.get_or_init(new_entry);
            if entry.layout == layout {
                return &entry.value;
            }
            list = &entry.next;
        }
    }
}

impl<T> Default for PerSkeleton<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

/// A clone starts with an empty cache, since the cloned asset may be about to change.
impl<T> Clone for PerSkeleton<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Caches always compare equal, so that they do not affect the equality of assets.
impl<T> PartialEq for PerSkeleton<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> fmt::Debug for PerSkeleton<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerSkeleton").finish_non_exhaustive()
    }
}
