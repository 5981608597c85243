//! A *list* is a table of one column whose rows belong to no entity: a resource, or a queue of events.
//!
//! Because a list is a table, it is copied, remapped, hashed and saved by the same code as components. No query reaches
//! a list, so it never has a *floor*, the single tick that records a write to a whole column (see the `ticks` module).
#![allow(unsafe_code)]

use super::table::Table;
use crate::component::Component;
use crate::schema::{Archetype, ComponentType};
use crate::util::trail::Trail;

impl Table {
    /// An empty list of values of one type. The values are stored densely even if the type is
    /// sparse.
    pub(crate) fn list(ty: ComponentType) -> Self {
        Self::new(Archetype::empty().with(ty))
    }

    /// The type of a list's values.
    pub(crate) fn list_type(&self) -> ComponentType {
        let [column] = &*self.archetype().columns else { panic!("a list has one column") };
        column.ty
    }

    fn list_values<T: Component>(&self) -> *mut T {
        assert!(self.list_type() == ComponentType::of::<T>());
        self.cell(self.archetype().columns[0].lane, 0).cast()
    }

    /// Appends to a list of `T`.
    pub(crate) fn push<T: Component>(&mut self, value: T) {
        self.reserve(1);
        let (values, row) = (self.list_values::<T>(), self.len());
        self.stamp_new(row..row + 1, 0);
        // SAFETY: the row is reserved, and all its lanes are written: the value, the ticks and the
        // entity index.
        unsafe {
            values.add(row).write(value);
            self.index_lane().add(row).write(0);
            self.set_len(row + 1);
        }
    }

    /// Takes the last value of a list of `T`.
    pub(crate) fn pop<T: Component>(&mut self) -> Option<T> {
        let values = self.list_values::<T>();
        let last = self.len().checked_sub(1)?;
        // SAFETY: the row is initialised, and the length excludes it before its value is moved out.
        let value = unsafe {
            self.set_len(last);
            values.add(last).read()
        };
        self.poison(last..last + 1);
        Some(value)
    }

    /// Adds the heap memory behind a list's first value to `trail`, a list of cache lines to prefetch, if the value's
    /// type supports that.
    pub(crate) fn lay_trail_behind_first(&self, trail: &mut Trail) {
        if let [column] = &*self.archetype().columns
            && self.len() > 0
            && let Some(lay) = column.ty.descriptor().trail
        {
            // SAFETY: an initialised value of the type, borrowed with the table.
            unsafe { lay(self.cell(column.lane, 0), trail) };
        }
    }

    /// When the first value of a list of a tracked type was last changed.
    pub(crate) fn first_changed(&self) -> Option<u64> {
        self.spans.first().and_then(|_| self.raw_ticks(0)[1].first().copied())
    }

    /// Records a change to a list's first value, if the list is not empty and its type is tracked.
    #[inline]
    pub(crate) fn stamp_first(&mut self, now: u64) {
        if self.len() > 0 && !self.spans.is_empty() {
            self.stamp_added(0, 0..1, now);
        }
    }

    /// Like [`Self::stamp_first`], in a space whose tick may have gone back, as it does in a restore.
    pub(crate) fn restamp_first(&mut self, now: u64) {
        self.spans.iter_mut().for_each(|span| *span.latest.get_mut() = 0);
        self.stamp_first(now);
    }

    /// Drops the first `count` values of a list.
    pub(crate) fn drop_front(&mut self, count: usize) {
        let kept = self.len() - count;
        if count > 0 {
            (0..kept).for_each(|row| self.swap(row, row + count));
            self.truncate(kept);
        }
    }
}
