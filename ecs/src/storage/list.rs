//! Tables of one column whose rows belong to no entity: a resource, or a queue of events.
//!
//! Because they are tables, they are copied, remapped, hashed and saved by the same code as
//! components are.
#![allow(unsafe_code)]

use super::table::Table;
use crate::component::Component;
use crate::schema::{Archetype, ComponentType};

impl Table {
    /// An empty list of values of one type.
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
        // SAFETY: there is room, and the value, the ticks and the index are all the lanes there are.
        unsafe {
            values.add(row).write(value);
            self.index_lane().add(row).write(0);
            self.set_len(row + 1);
        }
    }

    /// Takes the last value of a list of `T`.
    pub(crate) fn pop<T: Component>(&mut self) -> Option<T> {
        let (values, row) = (self.list_values::<T>(), self.len().checked_sub(1)?);
        // SAFETY: the row is initialised, and no longer counted.
        let value = unsafe {
            self.set_len(row);
            values.add(row).read()
        };
        self.close(row..row + 1);
        Some(value)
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
