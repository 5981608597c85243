//! Moments in a space's history, and access that records a change only when there is one.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;

use crate::storage::{Record, raise};

/// A moment in one space's history of changes, from [`Space::mark`](crate::Space::mark). The default is before
/// everything.
///
/// A mark stays valid through restores and loads. Across a restore or a load, changes are known
/// only by pages of 256 rows, so the neighbours of a changed row count as changed too.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component, Clone, Copy)]
/// #[component(tracked)]
/// struct Height(f32);
///
/// let mut park = Space::new("park");
/// let trees: Vec<_> = park.spawn_batch([Height(1.0); 10_000]).collect();
/// let snapshot = park.snapshot()?;
/// park.get_mut::<Height>(trees[0])?.0 = 0.0;
/// let seen = park.mark();
///
/// park.restore(&snapshot)?;
/// let changed = park.view_filtered::<Entity, Changed<Height>>().since(seen);
/// assert!(changed.get(trees[0]).is_ok() && changed.count() <= 256);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tick {
    /// The reading of the process-wide counter from which each written page of rows gets its version number. Unlike the
    /// space's own tick, a restore does not rewind it.
    pub(crate) clock: u64,
    pub(crate) tick: u64,
}

/// The data needed to record a write to one row of a tracked column.
#[derive(Clone, Copy)]
pub struct Stamp<'s> {
    /// The latest tick of the column.
    pub(super) latest: &'s AtomicU64,
    pub(super) record: Option<&'s Record>,
    pub(super) row: usize,
    pub(super) now: u64,
}

impl Stamp<'_> {
    /// The stamp for the row that is `rows` further on.
    #[inline(always)]
    pub(super) fn offset(self, rows: usize) -> Self {
        Self { row: self.row + rows, ..self }
    }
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
        let Stamp { latest, record, row, now } = self.stamp;
        *self.changed = now;
        raise(latest, now);
        if let Some(record) = record {
            record.touch(row, now);
        }
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Mut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Like `&T` for a tracked component, but it also reports whether [`Added`](crate::Added) and
/// [`Changed`](crate::Changed) would match, without filtering out any entities.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// #[component(tracked)]
/// struct Health(u32);
///
/// fn draw_bars(bars: Query<Ref<Health>>) {
///     for health in &bars {
///         println!("{}{}", health.0, if health.is_changed() { " (flashing)" } else { "" });
///     }
/// }
/// # let _ = Schedule::new().with(draw_bars);
/// ```
pub struct Ref<'s, T> {
    pub(super) value: &'s T,
    pub(super) is_added: bool,
    pub(super) is_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the entity has gained the component since the system last ran, or since the query's
    /// mark.
    #[inline]
    pub fn is_added(&self) -> bool {
        self.is_added
    }

    /// Whether the component was added or written since the system last ran, or since the query's
    /// mark.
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
            stamp: self.stamp.offset(row),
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
