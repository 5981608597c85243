//! The entities that have each value of an indexed component.
//!
//! An index is built from the tables at the first look-up. From then on the space reports each value that comes or
//! goes, which is possible because an indexed type is never lent out mutably. An index that cannot be kept in step is
//! dropped, and the next look-up builds it again.

use std::any::Any;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use ahash::{HashMap, RandomState};

use super::any::AnyComponent;
use super::buckets::Buckets;
use super::index_set::IndexSet;
use super::memory::{LazyBox, prefetch};
use super::slots::Location;
use super::store::Storage;
use super::struct_index::StructIndex;
use super::table::Table;
use crate::component::Component;
use crate::component::descriptor::Description;
use crate::schema::ComponentType;

/// Makes the index of one type from a storage's tables.
type Build = fn(&Storage) -> Box<dyn AnyIndex>;

impl<T: Component + Hash + Eq> Description<T> {
    /// Only derived code calls this.
    pub fn indexed(mut self) -> Self {
        let build: Build = |storage| Box::new(ValueIndex::<T>::of(storage));
        self.0.build_index = Some(Box::new(build));
        self
    }
}

/// The holders of each value, by their entity indices. It keeps no values, but compares those in the tables.
pub(crate) struct ValueIndex<T> {
    hasher: RandomState,
    /// The lowest holder of each value, under the value's hash.
    lowest: Buckets,
    /// The remaining holders of each value that has several, by the lowest.
    others: HashMap<u32, IndexSet>,
    ty: PhantomData<fn(&T)>,
}

impl<T: Component + Hash + Eq> ValueIndex<T> {
    fn of(storage: &Storage) -> Self {
        let (hasher, lowest, others, ty) = Default::default();
        let mut index = Self { hasher, lowest, others, ty };
        for table in storage.tables().iter().filter(|table| table.holds(ComponentType::of::<T>())) {
            (0..table.len()).for_each(|row| index.add(storage, table, row));
        }
        index
    }

    /// The lowest holder of a value in the storage that this is the index of.
    #[inline(always)]
    pub(crate) fn lowest(&self, storage: &Storage, value: &T) -> Option<u32> {
        self.lowest.find(self.hasher.hash_one(value), |holder| has_value(storage, holder, value))
    }

    /// Calls `found` with the lowest holder of each value. A look-up waits for a bucket, a slot and a value in turn, so
    /// each of these is asked for in a whole group of look-ups before any is needed.
    #[inline]
    pub(crate) fn lowest_of_each(
        &self,
        storage: &Storage,
        values: &[T],
        mut found: impl FnMut(Option<u32>),
    ) {
        const GROUP: usize = 32;
        for values in values.chunks(GROUP) {
            let (mut hashes, mut guesses) = ([0; GROUP], [None; GROUP]);
            for (hash, value) in hashes.iter_mut().zip(values) {
                *hash = self.hasher.hash_one(value);
                self.lowest.prefetch(*hash);
            }
            for (guess, &hash) in guesses.iter_mut().zip(&hashes[..values.len()]) {
                *guess = self
                    .lowest
                    .find(hash, |_| true)
                    .inspect(|&holder| storage.slots().prefetch(holder));
            }
            let held = guesses.map(|guess| {
                let (table, row) = storage.row_at(guess?)?;
                table.get::<T>(row).inspect(|&value| prefetch(std::ptr::from_ref(value).cast()))
            });
            for ((value, guess), held) in values.iter().zip(guesses).zip(held) {
                // Another value may have the same bits of hash.
                let is_wrong = guess.is_some() && held != Some(value);
                found(if is_wrong { self.lowest(storage, value) } else { guess });
            }
        }
    }

    /// The holders of a value, in ascending order.
    #[inline]
    pub(crate) fn holders<'a>(
        &'a self,
        storage: &Storage,
        value: &T,
    ) -> impl Iterator<Item = u32> + Clone + use<'a, T> {
        let lowest = self.lowest(storage, value);
        let others = lowest.and_then(|lowest| self.others.get(&lowest));
        lowest.into_iter().chain(others.unwrap_or(IndexSet::empty()).iter())
    }
}

#[inline(always)]
fn has_value<T: Component + Eq>(storage: &Storage, holder: u32, value: &T) -> bool {
    storage.row_at(holder).is_some_and(|(table, row)| table.get(row) == Some(value))
}

/// The value in a row, with its entity's index.
#[inline]
fn holding<T: Component>(table: &Table, row: usize) -> Option<(&T, u32)> {
    Some((table.get(row)?, *table.indices().get(row)?))
}

/// A [`ValueIndex`] of any type.
pub(super) trait AnyIndex: Any + Send + Sync {
    /// Takes in a row's value, if it has one.
    fn add(&mut self, storage: &Storage, table: &Table, row: usize);
    /// Forgets a row's value, if it has one.
    fn remove(&mut self, storage: &Storage, table: &Table, row: usize);
    /// Becomes the index of `to`, which differs from `from` only in these stretches of rows.
    fn mend(&mut self, from: &Storage, to: &Storage, stretches: &[(usize, Range<usize>)]);
    fn holders_of_any(&self, storage: &Storage, value: &AnyComponent) -> Vec<u32>;
    fn is_index_of(&self, storage: &Storage) -> bool;
}

impl<T: Component + Hash + Eq> AnyIndex for ValueIndex<T> {
    fn add(&mut self, storage: &Storage, table: &Table, row: usize) {
        let Some((value, holder)) = holding::<T>(table, row) else { return };
        let hash = self.hasher.hash_one(value);
        match self.lowest.find(hash, |other| has_value(storage, other, value)) {
            None => self.lowest.insert(hash, holder),
            Some(lowest) if lowest < holder => {
                self.others.entry(lowest).or_default().insert(holder)
            }
            Some(lowest) if lowest > holder => {
                let mut others = self.others.remove(&lowest).unwrap_or_default();
                others.insert(lowest);
                self.others.insert(holder, others);
                self.lowest.remove(hash, lowest);
                self.lowest.insert(hash, holder);
            }
            Some(_) => {}
        }
    }

    fn remove(&mut self, storage: &Storage, table: &Table, row: usize) {
        let Some((value, holder)) = holding::<T>(table, row) else { return };
        let hash = self.hasher.hash_one(value);
        if self.lowest.remove(hash, holder) {
            let Some(mut others) = self.others.remove(&holder) else { return };
            let next = others.iter().next().expect("no set is empty");
            self.lowest.insert(hash, next);
            if !others.remove(next) {
                self.others.insert(next, others);
            }
        } else if let Some(lowest) = self.lowest(storage, value)
            && self.others.get_mut(&lowest).is_some_and(|others| others.remove(holder))
        {
            self.others.remove(&lowest);
        }
    }

    fn mend(&mut self, from: &Storage, to: &Storage, stretches: &[(usize, Range<usize>)]) {
        // All removals come first, so that the holders which are left have the same values in both storages.
        type Change<T> = fn(&mut ValueIndex<T>, &Storage, &Table, usize);
        let passes: [(_, _, Change<T>); 2] = [(from, to, Self::remove), (to, from, Self::add)];
        for (storage, other, change) in passes {
            for (number, rows) in stretches {
                let Some(table) = storage.tables().get(*number) else { continue };
                if !table.holds(ComponentType::of::<T>()) {
                    continue;
                }
                let twin = other.tables().get(*number);
                for row in rows.start..rows.end.min(table.len()) {
                    if holding::<T>(table, row) != twin.and_then(|twin| holding(twin, row)) {
                        change(self, storage, table, row);
                    }
                }
            }
        }
    }

    fn holders_of_any(&self, storage: &Storage, value: &AnyComponent) -> Vec<u32> {
        value.downcast_ref().into_iter().flat_map(|value| self.holders(storage, value)).collect()
    }

    fn is_index_of(&self, storage: &Storage) -> bool {
        let fresh = Self::of(storage);
        let mut values = storage.entities().filter_map(|entity| storage.get::<T>(entity));
        let has_same_others = |(lowest, others): (&u32, &IndexSet)| {
            self.others.get(lowest).is_some_and(|own| own.iter().eq(others.iter()))
        };
        (self.lowest.len(), self.others.len()) == (fresh.lowest.len(), fresh.others.len())
            && values.all(|value| self.lowest(storage, value) == fresh.lowest(storage, value))
            && fresh.others.iter().all(has_same_others)
    }
}

/// The indexes of a storage. It is a linked list so that systems which run side by side can each add to it.
pub(super) struct IndexList {
    ty: ComponentType,
    index: OnceLock<Box<dyn AnyIndex>>,
    next: LazyBox<IndexList>,
}

impl IndexList {
    fn built(&self) -> impl Iterator<Item = (ComponentType, &dyn AnyIndex)> {
        let entries = std::iter::successors(Some(self), |entry| entry.next.as_ref());
        entries.filter_map(|entry| Some((entry.ty, &**entry.index.get()?)))
    }
}

impl Storage {
    #[inline]
    fn any_index(&self, ty: ComponentType) -> &dyn AnyIndex {
        let mut link = &self.caches().indexes;
        loop {
            let new = || IndexList { ty, index: OnceLock::new(), next: LazyBox::default() };
            let entry = link.get_or_init(new);
            if entry.ty == ty {
                return &**entry.index.get_or_init(|| {
                    if ty.descriptor().run_time.is_some() {
                        return Box::new(StructIndex::of(self, ty));
                    }
                    let build = ty.descriptor().build_index.as_ref();
                    let build = build.and_then(|build| build.downcast_ref::<Build>());
                    build.expect("the type is indexed")(self)
                });
            }
            link = &entry.next;
        }
    }

    /// The index of an indexed type.
    #[inline]
    pub(crate) fn value_index<T: Component>(&self) -> &ValueIndex<T> {
        let index: &dyn Any = self.any_index(ComponentType::of::<T>());
        index.downcast_ref().expect("an index is of the type that it is listed under")
    }

    /// The indices of the entities that have this value of an indexed type.
    pub(crate) fn holders_of(&self, value: &AnyComponent) -> Vec<u32> {
        self.any_index(value.ty()).holders_of_any(self, value)
    }

    #[inline(always)]
    fn index_list(&self) -> Option<&IndexList> {
        self.existing_caches()?.indexes.as_ref()
    }

    /// Whether any value has ever been looked up here, so that an index may need to hear of changes.
    #[inline(always)]
    pub(crate) fn has_value_indexes(&self) -> bool {
        self.index_list().is_some()
    }

    /// The types whose indexes have been built.
    pub(crate) fn indexed_types(&self) -> impl Iterator<Item = ComponentType> {
        self.index_list().into_iter().flat_map(IndexList::built).map(|(ty, _)| ty)
    }

    /// Whether there is an index that must hear of rows that come to a table, or leave it.
    #[inline(always)]
    pub(crate) fn indexes_values_in(&self, table: &Table) -> bool {
        self.has_value_indexes() && self.indexed_types().any(|ty| table.holds(ty))
    }

    /// Calls `change` on each index that has been built. The user's `Hash` or `Eq` may panic in the middle of
    /// an operation that must not stop, so a panic only drops that index. The next look-up then meets it again.
    #[inline]
    fn change_indexes(&mut self, change: impl Fn(&Self, ComponentType, &mut dyn AnyIndex)) {
        let Some(caches) = self.extras.as_mut().and_then(|extras| extras.caches.as_mut()) else {
            return;
        };
        // The list is set aside, so that the storage can be read while it is written.
        let mut list = std::mem::take(&mut caches.indexes);
        let mut next = list.as_mut();
        while let Some(entry) = next {
            if let Some(index) = entry.index.get_mut()
                && catch_unwind(AssertUnwindSafe(|| change(self, entry.ty, &mut **index))).is_err()
            {
                entry.index.take();
            }
            next = entry.next.as_mut();
        }
        self.extras.get_or_insert_default().caches.get_or_insert_default().indexes = list;
    }

    /// Tells the indexes of the values that a row has just got, of the types for which `gains` holds.
    #[inline]
    pub(crate) fn index_values(&mut self, at: Location, gains: impl Fn(ComponentType) -> bool) {
        self.change_indexes(|storage, ty, index| {
            if gains(ty) {
                index.add(storage, &storage.tables[at.table], at.row);
            }
        });
    }

    /// Tells the indexes of the values that a row is about to lose, of the types for which `loses` holds.
    #[inline]
    pub(crate) fn unindex_values(
        &mut self,
        at: Location,
        loses: impl Fn(&Self, ComponentType) -> bool,
    ) {
        self.change_indexes(|storage, ty, index| {
            if loses(storage, ty) {
                index.remove(storage, &storage.tables[at.table], at.row);
            }
        });
    }

    /// Makes the indexes those of `source`, just before the storage becomes a copy of it.
    pub(super) fn mend_value_indexes(&mut self, source: &Self) {
        self.change_indexes(|storage, ty, index| {
            index.mend(storage, source, &storage.rows_that_may_differ(source, |other| other == ty));
        });
    }

    pub(super) fn are_values_indexed(&self) -> bool {
        let mut indexes = self.index_list().into_iter().flat_map(IndexList::built);
        indexes.all(|(_, index)| index.is_index_of(self))
    }
}
