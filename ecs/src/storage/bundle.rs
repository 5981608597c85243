//! Several components, handled as one value.
#![allow(unsafe_code)]

use std::any::{Any, TypeId};

use super::any::AnyComponent;
use super::table::Table;
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::{Archetype, ComponentType};
use crate::util::tuples::for_each_tuple;

/// A component, a tuple of up to twelve bundles, or a struct of bundles that derives this trait. No type
/// may appear twice.
///
/// ```
/// # use spaces_ecs::{Bundle, prelude::*};
/// #[derive(Component)]
/// struct Health(u32);
/// #[derive(Component)]
/// struct Armour(u32);
/// #[derive(Bundle)]
/// struct Knight {
///     health: Health,
///     armour: Armour,
/// }
///
/// let mut arena = Space::new("arena");
/// let knight = arena.spawn(Knight { health: Health(10), armour: Armour(3) });
/// let (health, armour) = arena.remove::<(Health, Armour)>(knight)?;
/// assert_eq!(health.0 + armour.0, 13);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a component nor a tuple of components"
)]
pub trait Bundle: Parts {}

impl<B: Parts> Bundle for B {}

/// The implementation of [`Bundle`]. A *part* is one of the bundle's components.
///
/// # Safety
/// All the trait's items agree on one list of components, and `write`, `put` and `read` run no user code. Only the
/// derive implements it elsewhere, by handing each call on to a tuple.
#[allow(missing_docs, reason = "only derived code names it")]
pub unsafe trait Parts: Sized + Send + 'static {
    const TRACKED: bool;
    const MANAGED: bool;
    /// Whether any part is sparse.
    const SPARSE: bool;
    /// Whether any part is not sparse.
    const DENSE: bool;
    /// Whether any part is a relation, is indexed, or requires others.
    const RULED: bool;

    /// The start of each component's column. A sparse component has no such pointer, and is looked up for each row.
    type Columns: Copy;
    /// What [`Self::put`] took out.
    type Replaced;

    fn each_type(visit: &mut impl FnMut(ComponentType));

    /// The same types, in a form that the optimiser can compare.
    fn each_type_id(visit: &mut impl FnMut(TypeId, &'static str));

    fn each_value(self, visit: &mut impl FnMut(AnyComponent));

    /// Panics unless the table has every component that is not sparse.
    fn columns(table: &Table) -> Self::Columns;

    /// Writes the values of a new row. Sparse ones count as added `now`.
    ///
    /// # Safety
    /// The columns are the table's. The row is within its capacity, and has no sparse values.
    unsafe fn write(self, columns: Self::Columns, table: &mut Table, row: usize, now: u64);

    /// Writes the values to an existing row, and returns those that they replace: any sparse ones, and the dense ones
    /// whose types are in `had`, the entity's archetype before the insertion.
    ///
    /// # Safety
    /// The columns are the table's. The row exists, and those values are initialised.
    unsafe fn put(
        self,
        columns: Self::Columns,
        table: &mut Table,
        row: usize,
        had: &Archetype,
        now: u64,
    ) -> Self::Replaced;

    /// Takes the values out. Panics unless the row has the sparse ones.
    ///
    /// # Safety
    /// The columns are the table's. The row exists, and its values that are not sparse are never used
    /// again. No type appears twice.
    unsafe fn read(columns: Self::Columns, table: &mut Table, row: usize) -> Self;

    /// A shortcut for `read`, where the bundle is one sparse component and the row has it.
    #[inline(always)]
    fn take_sparse(_: &mut Table, _row: usize) -> Option<Self> {
        None
    }

    /// If the bundle is one relation that consists of one handle, that relation's type and the handle.
    #[inline(always)]
    fn sole_link(&self) -> Option<(ComponentType, Entity)> {
        None
    }

    /// If the bundle is one indexed component, its type and its value.
    #[inline(always)]
    fn sole_indexed_value(&self) -> Option<(ComponentType, &dyn Any)> {
        None
    }

    /// Panics if a type appears twice. Optimised builds decide this while compiling.
    #[inline(always)]
    fn assert_distinct() {
        Self::each_type_id(&mut |id, name| {
            let mut count = 0;
            Self::each_type_id(&mut |other, _| count += usize::from(other == id));
            assert!(count == 1, "the component {name} appears twice in one bundle");
        });
    }

    #[inline]
    fn added_to(mut archetype: &'static Archetype) -> &'static Archetype {
        Self::assert_distinct();
        Self::each_type(&mut |ty| archetype = archetype.gaining(ty));
        archetype
    }

    #[inline]
    fn removed_from(mut archetype: &'static Archetype) -> &'static Archetype {
        Self::assert_distinct();
        Self::each_type(&mut |ty| archetype = archetype.without(ty));
        archetype
    }

    #[inline]
    fn contains(ty: ComponentType) -> bool {
        Self::find_type(|mine| mine == ty).is_some()
    }

    /// The first component for which `test` holds.
    #[inline(always)]
    fn find_type(mut test: impl FnMut(ComponentType) -> bool) -> Option<ComponentType> {
        let mut found = None;
        Self::each_type(&mut |ty| found = found.or_else(|| test(ty).then_some(ty)));
        found
    }
}

// SAFETY: every item is about `T`.
unsafe impl<T: Component> Parts for T {
    const TRACKED: bool = T::TRACKED;
    const MANAGED: bool = T::MANAGED;
    const SPARSE: bool = T::SPARSE;
    const DENSE: bool = !T::SPARSE;
    const RULED: bool = T::RELATION || T::INDEXED || T::REQUIRES;
    type Columns = *mut T;
    type Replaced = Option<T>;

    #[inline(always)]
    fn each_type(visit: &mut impl FnMut(ComponentType)) {
        visit(ComponentType::of::<T>());
    }

    #[inline(always)]
    fn each_type_id(visit: &mut impl FnMut(TypeId, &'static str)) {
        visit(TypeId::of::<T>(), std::any::type_name::<T>());
    }

    fn each_value(self, visit: &mut impl FnMut(AnyComponent)) {
        visit(AnyComponent::managed(self));
    }

    #[inline(always)]
    fn sole_link(&self) -> Option<(ComponentType, Entity)> {
        self.sole_target().map(|target| (ComponentType::of::<T>(), target))
    }

    #[inline(always)]
    fn sole_indexed_value(&self) -> Option<(ComponentType, &dyn Any)> {
        T::INDEXED.then(|| (ComponentType::of::<T>(), self as _))
    }

    #[inline(always)]
    fn columns(table: &Table) -> *mut T {
        if T::SPARSE {
            return std::ptr::null_mut();
        }
        table.values(ComponentType::of::<T>().id()).expect("the table has the bundle").cast()
    }

    #[inline(always)]
    unsafe fn write(self, column: *mut T, table: &mut Table, row: usize, now: u64) {
        // SAFETY: the caller's contract.
        unsafe {
            if T::SPARSE {
                std::mem::forget(
                    table.sparse_column_mut(ComponentType::of::<T>()).put(row, self, now),
                );
            } else {
                column.add(row).write(self);
            }
        }
    }

    #[inline(always)]
    unsafe fn put(
        self,
        column: *mut T,
        table: &mut Table,
        row: usize,
        had: &Archetype,
        now: u64,
    ) -> Option<T> {
        let ty = ComponentType::of::<T>();
        // SAFETY: the caller's contract, and the sparse column is that of `T`.
        unsafe {
            if T::SPARSE {
                return table.sparse_column_mut(ty).put(row, self, now);
            }
            let old = had.has(ty).then(|| column.add(row).read());
            column.add(row).write(self);
            old
        }
    }

    #[inline(always)]
    unsafe fn read(column: *mut T, table: &mut Table, row: usize) -> T {
        match T::SPARSE {
            true => T::take_sparse(table, row).expect("the row has the bundle"),
            // SAFETY: the caller's contract.
            false => unsafe { column.add(row).read() },
        }
    }

    #[inline(always)]
    fn take_sparse(table: &mut Table, row: usize) -> Option<T> {
        // SAFETY: the column is that of `T`.
        unsafe { table.existing_column_mut(ComponentType::of::<T>())?.take(row) }
    }
}

macro_rules! tuple_parts {
    ($($T:ident $t:ident),*) => {
        #[allow(non_snake_case, unused_variables, unused_unsafe, clippy::unused_unit)]
        // SAFETY: every item goes through the same parts.
        unsafe impl<$($T: Bundle),*> Parts for ($($T,)*) {
            const TRACKED: bool = false $(|| $T::TRACKED)*;
            const MANAGED: bool = false $(|| $T::MANAGED)*;
            const SPARSE: bool = false $(|| $T::SPARSE)*;
            const DENSE: bool = false $(|| $T::DENSE)*;
            const RULED: bool = false $(|| $T::RULED)*;
            type Columns = ($($T::Columns,)*);
            type Replaced = ($($T::Replaced,)*);

            #[inline(always)]
            fn each_type(visit: &mut impl FnMut(ComponentType)) {
                $($T::each_type(visit);)*
            }

            #[inline(always)]
            fn each_type_id(visit: &mut impl FnMut(TypeId, &'static str)) {
                $($T::each_type_id(visit);)*
            }

            fn each_value(self, visit: &mut impl FnMut(AnyComponent)) {
                let ($($t,)*) = self;
                $($t.each_value(visit);)*
            }

            #[inline(always)]
            fn columns(table: &Table) -> Self::Columns {
                ($($T::columns(table),)*)
            }

            #[inline(always)]
            unsafe fn write(self, ($($T,)*): Self::Columns, table: &mut Table, row: usize, now: u64) {
                let ($($t,)*) = self;
                // SAFETY: the caller's contract covers each part.
                unsafe { $($t.write($T, table, row, now);)* }
            }

            #[inline(always)]
            unsafe fn put(self, ($($T,)*): Self::Columns, table: &mut Table, row: usize, had: &Archetype, now: u64) -> Self::Replaced {
                let ($($t,)*) = self;
                // SAFETY: the caller's contract covers each part.
                unsafe { ($($t.put($T, table, row, had, now),)*) }
            }

            #[inline(always)]
            unsafe fn read(($($t,)*): Self::Columns, table: &mut Table, row: usize) -> Self {
                // SAFETY: the caller's contract covers each part.
                unsafe { ($($T::read($t, table, row),)*) }
            }
        }
    };
}

tuple_parts!();
for_each_tuple!(tuple_parts);
