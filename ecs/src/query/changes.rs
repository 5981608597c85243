//! Moments in a space's history, and access that records a change only when there is one.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::slice;
use std::sync::atomic::AtomicU64;

use super::access::{Term, Terms};
use super::data::{QueryData, Source};
use crate::component::Component;
use crate::storage::raise;

/// A moment in one space's history of changes, from [`Space::mark`](crate::Space::mark).
/// The default is before everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tick(pub(crate) u64);

/// What a write is recorded as, and the summary of the column.
#[derive(Clone, Copy)]
pub struct Stamp<'s> {
    latest: &'s AtomicU64,
    now: u64,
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
    value: &'s mut T,
    changed: &'s mut u64,
    stamp: Stamp<'s>,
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

/// Consecutive rows of [`Mut`]. Reading it as a slice records nothing.
pub struct MutSlice<'s, T> {
    values: &'s mut [T],
    changed: &'s mut [u64],
    stamp: Stamp<'s>,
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

impl<T: Component> Terms for Mut<'_, T> {
    #[inline(always)]
    fn terms(visit: &mut impl FnMut(Term)) {
        <&mut T>::terms(visit);
    }
}

impl<'a, T: Component> QueryData for Mut<'a, T> {
    type Item<'s> = Mut<'s, T>;
    type Slice<'s> = MutSlice<'s, T>;
    type ReadOnly = &'a T;
    type Ids = usize;
    type Columns<'s> = (*mut T, *mut u64, Stamp<'s>);

    #[inline(always)]
    fn ids() -> usize {
        const { assert!(T::TRACKED, "`Mut` needs a component marked #[component(tracked)]") };
        <&mut T>::ids()
    }

    #[inline(always)]
    fn columns(id: usize, source: Source<'_>) -> Option<Self::Columns<'_>> {
        let (table, track) = (source.table, source.table.track(id)?);
        let stamp = Stamp { latest: &table.latest[track], now: source.now };
        Some((table.values(id)?.cast(), table.changed(track), stamp))
    }

    #[inline(always)]
    unsafe fn slice<'s>(columns: Self::Columns<'s>, start: usize, len: usize) -> Self::Slice<'s> {
        let (values, changed, stamp) = columns;
        // SAFETY: the caller may write these rows, and so their ticks.
        unsafe {
            let values = slice::from_raw_parts_mut(values.add(start), len);
            MutSlice { values, changed: slice::from_raw_parts_mut(changed.add(start), len), stamp }
        }
    }

    #[inline(always)]
    fn unslice<'s>(slice: Self::Slice<'s>) -> Self::Columns<'s> {
        (slice.values.as_mut_ptr(), slice.changed.as_mut_ptr(), slice.stamp)
    }

    #[inline(always)]
    unsafe fn item<'s>((values, changed, stamp): Self::Columns<'s>, row: usize) -> Self::Item<'s> {
        // SAFETY: the caller may write this row, and so its tick.
        unsafe { Mut { value: &mut *values.add(row), changed: &mut *changed.add(row), stamp } }
    }

    #[inline(always)]
    fn addresses(
        (values, ..): Self::Columns<'_>,
        row: usize,
        visit: &mut impl FnMut(*const u8, usize),
    ) {
        <&mut T>::addresses(values, row, visit);
    }
}
