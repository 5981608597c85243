//! Moments in a space's history, and access that records a change only when there is one.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;

use crate::entity::SpaceId;
use crate::storage::{Branch, raise};

/// A moment in one space's history of changes, from [`Space::mark`](crate::Space::mark).
/// The default is before everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tick(pub(crate) u64);

/// How far a mirror has followed a space, from [`Space::bookmark`](crate::Space::bookmark). Unlike a
/// [`Tick`], it stays good through restores and loads. The default is before everything.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component, Clone, Copy)]
/// struct Tree;
///
/// let mut park = Space::new("park");
/// park.spawn_batch([Tree; 1000]);
/// park.mark();
/// let snapshot = park.fork()?;
/// park.spawn(());
/// let seen = park.bookmark();
///
/// park.restore(&snapshot)?;
/// let trees = park.table(0).unwrap();
/// assert!(!trees.reshaped_since(park.since(seen, 0)));
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Bookmark {
    pub(crate) branch: Branch,
    pub(crate) tick: u64,
}

impl Default for Bookmark {
    fn default() -> Self {
        Self { branch: SpaceId::NONE, tick: 0 }
    }
}

/// The tick that a write is recorded with, and the latest tick of its column.
#[derive(Clone, Copy)]
pub struct Stamp<'s> {
    pub(super) latest: &'s AtomicU64,
    pub(super) now: u64,
}

/// Like `&mut T` for a tracked component, but it counts as [`Changed`](crate::Changed) only once
/// it is written to.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// #[component(tracked)]
/// struct Health(u32);
///
/// let mut arena = Space::new("arena");
/// arena.spawn_batch([Health(2), Health(10)]);
/// let before = arena.mark();
/// arena.query::<Mut<Health>>().for_each(|mut health| {
///     if health.0 < 10 {
///         health.0 += 1;
///     }
/// });
/// assert_eq!(arena.view_filtered::<Entity, Changed<Health>>().since(before).count(), 1);
/// ```
pub struct Mut<'s, T> {
    pub(super) value: &'s mut T,
    pub(super) changed: &'s mut u64,
    pub(super) stamp: Stamp<'s>,
}

impl<T> Deref for Mut<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Mut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        *self.changed = self.stamp.now;
        raise(self.stamp.latest, self.stamp.now);
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Mut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Like `&T` for a tracked component, and tells what [`Added`](crate::Added) and
/// [`Changed`](crate::Changed) would say of it, without leaving the other entities out.
pub struct Ref<'s, T> {
    pub(super) value: &'s T,
    pub(super) is_added: bool,
    pub(super) is_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the entity has gained it since the last look.
    #[inline]
    pub fn is_added(&self) -> bool {
        self.is_added
    }

    /// Whether it was added or written since the last look.
    #[inline]
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Ref<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Consecutive rows of [`Mut`]. Reading it as a slice records nothing.
pub struct MutSlice<'s, T> {
    pub(super) values: &'s mut [T],
    pub(super) changed: &'s mut [u64],
    pub(super) stamp: Stamp<'s>,
}

impl<T> MutSlice<'_, T> {
    /// One row, to write to.
    #[inline]
    pub fn get_mut(&mut self, row: usize) -> Option<Mut<'_, T>> {
        Some(Mut {
            value: self.values.get_mut(row)?,
            changed: &mut self.changed[row],
            stamp: self.stamp,
        })
    }
}

impl<T> Deref for MutSlice<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.values
    }
}

impl<T: fmt::Debug> fmt::Debug for MutSlice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values.fmt(f)
    }
}
