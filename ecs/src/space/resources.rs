//! The values that a space holds at most one of, by type.
//!
//! Each is stored in a *list*, a one-column `Table`, that has one row. The clock, which every space has, is kept inline
//! instead.

use std::any::{Any, TypeId};

use super::time::Time;
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::{SystemCell, Table};

/// At most one value of each type.
#[derive(Default)]
pub(crate) struct Resources {
    clock: SystemCell<Time>,
    /// One list of one value per type, sorted by rank (the order of type names), so that the order
    /// of insertion has no effect.
    pub entries: Box<[(ComponentType, Table)]>,
}

impl Resources {
    #[inline(always)]
    pub(crate) fn clock(&mut self) -> &mut Time {
        self.clock.get_mut()
    }

    /// A pointer to a resource, for a system that has declared access to it. `ty` is the type of
    /// `T`.
    #[inline(always)]
    pub(crate) fn pointer<T: Component>(&self, ty: ComponentType) -> Option<*mut T> {
        if TypeId::of::<T>() == TypeId::of::<Time>() {
            return Some(self.clock.pointer().cast());
        }
        let (_, table) = self.entries.iter().find(|(other, _)| *other == ty)?;
        if table.len() == 0 {
            return None;
        }
        table.values(ty.id()).map(<*mut u8>::cast)
    }

    #[inline(always)]
    pub(crate) fn get<T: Component>(&self) -> Option<&T> {
        if TypeId::of::<T>() == TypeId::of::<Time>() {
            return (self.clock.get() as &dyn Any).downcast_ref();
        }
        let ty = ComponentType::of::<T>();
        self.entries.iter().find(|(other, _)| *other == ty)?.1.column()?.first()
    }

    #[inline(always)]
    pub(crate) fn get_mut<T: Component>(&mut self, now: u64) -> Option<&mut T> {
        if TypeId::of::<T>() == TypeId::of::<Time>() {
            return (self.clock() as &mut dyn Any).downcast_mut();
        }
        let ty = ComponentType::of::<T>();
        let (_, list) = self.entries.iter_mut().find(|(other, _)| *other == ty)?;
        if T::TRACKED {
            list.stamp_first(now);
        }
        list.column_mut()?.first_mut()
    }

    pub(crate) fn insert<T: Component>(&mut self, value: T, now: u64) -> Option<T> {
        if let Some(old) = self.get_mut::<T>(now) {
            return Some(std::mem::replace(old, value));
        }
        let list = self.list(ComponentType::of::<T>());
        list.push(value);
        list.stamp_first(now);
        None
    }

    /// Removes a resource but keeps its allocation, so that putting it back allocates nothing.
    pub(crate) fn remove<T: Component>(&mut self) -> Option<T> {
        if let Some(clock) = (&mut Some(*self.clock()) as &mut dyn Any).downcast_mut::<Option<T>>()
        {
            *self.clock() = Time::default();
            return clock.take();
        }
        let ty = ComponentType::of::<T>();
        self.entries.iter_mut().find(|(other, _)| *other == ty)?.1.pop()
    }

    /// The list that holds the resource of this type, if there is such a resource.
    #[inline]
    pub(crate) fn find(&self, ty: ComponentType) -> Option<&Table> {
        self.entries
            .iter()
            .find(|(other, list)| *other == ty && list.len() > 0)
            .map(|(_, list)| list)
    }

    /// The list for the resource of this type. An empty list is created if there is none.
    pub(crate) fn list(&mut self, ty: ComponentType) -> &mut Table {
        let position =
            self.entries.iter().position(|(other, _)| *other == ty).unwrap_or_else(|| {
                let gap = self.entries.partition_point(|(other, _)| other.rank() < ty.rank());
                self.edit(|entries| {
                    entries.reserve_exact(1);
                    entries.insert(gap, (ty, Table::list(ty)));
                });
                gap
            });
        &mut self.entries[position].1
    }

    fn edit<R>(&mut self, edit: impl FnOnce(&mut Vec<(ComponentType, Table)>) -> R) -> R {
        let mut entries = Vec::from(std::mem::take(&mut self.entries));
        let result = edit(&mut entries);
        self.entries = entries.into();
        result
    }

    /// Copies the resources of `source`, except those that exist here and whose type passes `keep`.
    /// The kept resources count as changed at `now`.
    pub(crate) fn copy_from(
        &mut self,
        source: &Self,
        now: u64,
        keep: &dyn Fn(ComponentType) -> bool,
    ) {
        if !keep(ComponentType::of::<Time>()) {
            *self.clock() = *source.get::<Time>().expect("the clock is always there");
        }
        let is_gone =
            |ty: ComponentType| !keep(ty) && source.entries.iter().all(|(other, _)| *other != ty);
        // The removed resources are dropped only after the edit, since a drop may panic.
        drop(self.edit(|entries| Vec::from_iter(entries.extract_if(.., |entry| is_gone(entry.0)))));
        for (ty, theirs) in &source.entries {
            let mine = self.list(*ty);
            let stays = (keep(*ty) && mine.len() > 0)
                || (ty.descriptor().mirror && mine.len() == theirs.len());
            if !stays {
                mine.copy_from(theirs);
            }
        }
        for (_, list) in self.entries.iter_mut().filter(|(ty, _)| keep(*ty)) {
            list.restamp_first(now);
        }
    }
}
