//! The entities that have each value of an indexed component. An entity with a value is a *holder* of that value, and
//! the *lowest* holder is the one with the lowest entity index. A value's *tag* is its 32-bit hash.
//!
//! An index is built from the tables at the first look-up. From then on the space reports each value that is added or
//! removed, which is possible because an indexed type is never lent out mutably. An index that cannot be kept up to
//! date is dropped, and the next look-up builds it again.

use std::any::Any;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use ahash::{HashMap, RandomState};
use smallvec::SmallVec;

use super::any::AnyComponent;
use super::batched::{BATCH, Batched};
use super::buckets::Buckets;
use super::index_set::IndexSet;
use super::links::NOBODY;
use super::memory::{LazyBox, prefetch};
use super::slots::Location;
use super::store::Storage;
use super::struct_index::StructIndex;
use super::table::Table;
use crate::component::Component;
use crate::component::descriptor::Description;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::util::bits::WORD;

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
pub(crate) struct Holders<T> {
    hasher: RandomState,
    /// The lowest holder of each value, under the value's tag.
    lowest: Buckets,
    /// The remaining holders of each value that has several, keyed by the value's lowest holder.
    others: HashMap<u32, IndexSet>,
    ty: PhantomData<fn(&T)>,
}

/// A value that an entity has gained or lost.
#[derive(Clone, Copy)]
struct Update {
    holder: u32,
    tag: u32,
    is_gain: bool,
}

/// The [`Holders`] of one type, and the updates that wait to be applied to them.
struct ValueIndex<T> {
    hasher: RandomState,
    holders: Batched<Holders<T>, Update>,
}

/// A 32-bit hash of a value.
#[inline(always)]
fn tag_of(hasher: &RandomState, value: &impl Hash) -> u32 {
    hasher.hash_one(value) as u32
}

impl<T: Component + Hash + Eq> Holders<T> {
    fn of(storage: &Storage, hasher: &RandomState) -> Self {
        let (lowest, others, ty) = Default::default();
        let mut holders = Self { hasher: hasher.clone(), lowest, others, ty };
        for table in storage.tables().iter().filter(|table| table.holds(ComponentType::of::<T>())) {
            for (value, holder) in (0..table.len()).filter_map(|row| holding::<T>(table, row)) {
                holders.add(storage, holder, tag_of(hasher, value));
            }
        }
        holders
    }

    /// Adds an entity under the value that it has in `storage`. `tag` is that value's tag.
    #[inline]
    fn add(&mut self, storage: &Storage, holder: u32, tag: u32) {
        let has_same_value = |other| value_of::<T>(storage, other) == value_of(storage, holder);
        match self.lowest.find(tag, has_same_value) {
            None => self.lowest.insert(tag, holder),
            Some(lowest) if lowest < holder => {
                self.others.entry(lowest).or_default().insert(holder)
            }
            Some(lowest) if lowest > holder => {
                let mut others = self.others.remove(&lowest).unwrap_or_default();
                others.insert(lowest);
                self.others.insert(holder, others);
                self.lowest.remove(tag, lowest);
                self.lowest.insert(tag, holder);
            }
            Some(_) => {}
        }
    }

    /// Removes an entity whose value had this tag. It reads no value, since that may be gone.
    #[inline]
    fn remove(&mut self, holder: u32, tag: u32) {
        if self.lowest.remove(tag, holder) {
            if !self.others.is_empty()
                && let Some(mut others) = self.others.remove(&holder)
            {
                let next = others.iter().next().expect("no set is empty");
                self.lowest.insert(tag, next);
                if !others.remove(next) {
                    self.others.insert(next, others);
                }
            }
            return;
        }
        let has_holder = |lowest| self.others.get(&lowest).is_some_and(|set| set.contains(holder));
        if let Some(lowest) = self.lowest.find(tag, has_holder)
            && self.others.get_mut(&lowest).is_some_and(|others| others.remove(holder))
        {
            self.others.remove(&lowest);
        }
    }

    /// Applies a batch of updates. Removals are applied first. An addition compares its value with those of listed
    /// holders, so each listed holder must by then really have the value under which it is listed.
    #[inline(never)]
    fn apply(&mut self, storage: &Storage, updates: &[Update]) {
        updates.iter().for_each(|update| self.lowest.prefetch(update.tag));
        let mut gains = SmallVec::<[Update; BATCH]>::new();
        // A Bloom filter of the holders in `gains`, keyed by the low bits of their indices. It saves most searches of
        // that list.
        let mut gainers = [0_u64; 16];
        for &update in updates {
            let Update { holder, tag, is_gain } = update;
            let (word, bit) =
                (&mut gainers[holder as usize / WORD % 16], 1 << (holder as usize % WORD));
            if is_gain {
                *word |= bit;
                gains.push(update);
            } else {
                if *word & bit != 0 {
                    gains.retain(|gain| gain.holder != holder);
                }
                self.remove(holder, tag);
            }
        }
        gains.iter().for_each(|gain| self.add(storage, gain.holder, gain.tag));
    }

    /// The lowest holder of a value. `storage` must be the storage that this index describes.
    #[inline(always)]
    pub(crate) fn lowest(&self, storage: &Storage, value: &T) -> Option<u32> {
        let tag = tag_of(&self.hasher, value);
        self.lowest.find(tag, |holder| value_of(storage, holder) == Some(value))
    }

    /// Calls `found` with the lowest holder of each value. A look-up has a cache miss for the hash bucket, the entity's
    /// slot and the value in turn, so each of these is prefetched for a whole group of look-ups before any is needed.
    #[inline]
    pub(crate) fn lowest_of_each(
        &self,
        storage: &Storage,
        values: &[T],
        mut found: impl FnMut(Option<u32>),
    ) {
        const GROUP: usize = 64;
        let (mut tags, mut guesses, mut held) = ([0; GROUP], [NOBODY; GROUP], [None; GROUP]);
        for values in values.chunks(GROUP) {
            for (tag, value) in tags.iter_mut().zip(values) {
                *tag = tag_of(&self.hasher, value);
                self.lowest.prefetch(*tag);
            }
            for (guess, &tag) in guesses.iter_mut().zip(&tags[..values.len()]) {
                *guess = self.lowest.find(tag, |_| true).unwrap_or(NOBODY);
                storage.slots().prefetch(*guess);
            }
            for (held, &guess) in held.iter_mut().zip(&guesses[..values.len()]) {
                *held = value_of::<T>(storage, guess);
                if let Some(value) = *held {
                    prefetch(std::ptr::from_ref(value).cast());
                }
            }
            for ((value, &guess), &held) in values.iter().zip(&guesses).zip(&held) {
                found(match held {
                    None => None,
                    Some(held) if held == value => Some(guess),
                    // Another value has the same tag.
                    Some(_) => self.lowest_after_collision(storage, value),
                });
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn lowest_after_collision(&self, storage: &Storage, value: &T) -> Option<u32> {
        self.lowest(storage, value)
    }

    /// The holders of a value, in ascending order.
    #[inline]
    pub(crate) fn all<'a>(
        &'a self,
        storage: &Storage,
        value: &T,
    ) -> impl Iterator<Item = u32> + Clone + use<'a, T> {
        let lowest = self.lowest(storage, value);
        let others = lowest.and_then(|lowest| self.others.get(&lowest));
        lowest.into_iter().chain(others.unwrap_or(IndexSet::empty()).iter())
    }
}

impl<T: Component + Hash + Eq> ValueIndex<T> {
    fn of(storage: &Storage) -> Self {
        let hasher = RandomState::new();
        Self { holders: Batched::new(Holders::of(storage, &hasher)), hasher }
    }

    #[inline]
    fn holders(&self, storage: &Storage) -> &Holders<T> {
        let rebuild = || Holders::of(storage, &self.hasher);
        self.holders.get(|holders, updates| holders.apply(storage, updates), rebuild)
    }

    /// Queues an update for a row's value, if it has one.
    #[inline]
    fn queue(&mut self, storage: &Storage, holder: u32, table: &Table, row: usize, is_gain: bool) {
        let Some(value) = table.get::<T>(row) else { return };
        let queue = self.holders.queue(|holders, updates| holders.apply(storage, updates));
        queue.push(Update { holder, tag: tag_of(&self.hasher, value), is_gain });
    }
}

/// The value of the entity with this index.
#[inline(always)]
fn value_of<T: Component>(storage: &Storage, holder: u32) -> Option<&T> {
    let (table, row) = storage.row_at(holder)?;
    table.get(row)
}

/// The value in a row, with its entity's index.
#[inline]
fn holding<T: Component>(table: &Table, row: usize) -> Option<(&T, u32)> {
    Some((table.get(row)?, *table.indices().get(row)?))
}

/// A [`ValueIndex`] of any type.
pub(super) trait AnyIndex: Send + Sync {
    /// Adds a row's value, if it has one. `holder` is the row's entity index, which is passed because reading it from
    /// the table would be a cache miss.
    fn add(&mut self, storage: &Storage, holder: u32, table: &Table, row: usize);
    /// Removes a row's value, if it has one.
    fn remove(&mut self, storage: &Storage, holder: u32, table: &Table, row: usize);
    /// Lists a row's entity under `new` instead of its current value. The caller must write `new` to the row before the
    /// index is next used.
    fn replace(&mut self, storage: &Storage, holder: u32, table: &Table, row: usize, new: &dyn Any);
    /// Turns this index of `from` into the index of `to`. The two storages differ only in `stretches`, each of which is
    /// a table number and a range of rows.
    fn mend(&mut self, from: &Storage, to: &Storage, stretches: &[(usize, Range<usize>)]);
    /// The index with every update applied. For a Rust type, that is its [`Holders`].
    fn for_reading(&self, storage: &Storage) -> &dyn Any;
    fn holders_of_any(&self, storage: &Storage, value: &AnyComponent) -> Vec<u32>;
    fn is_index_of(&self, storage: &Storage) -> bool;
}

impl<T: Component + Hash + Eq> AnyIndex for ValueIndex<T> {
    fn add(&mut self, storage: &Storage, holder: u32, table: &Table, row: usize) {
        self.queue(storage, holder, table, row, true);
    }

    fn remove(&mut self, storage: &Storage, holder: u32, table: &Table, row: usize) {
        self.queue(storage, holder, table, row, false);
    }

    fn replace(
        &mut self,
        storage: &Storage,
        holder: u32,
        table: &Table,
        row: usize,
        new: &dyn Any,
    ) {
        let old = table.get::<T>(row).expect("the row has a value");
        let new = new.downcast_ref::<T>().expect("the value has the index's type");
        let queue = self.holders.queue(|holders, updates| holders.apply(storage, updates));
        queue.push(Update { holder, tag: tag_of(&self.hasher, old), is_gain: false });
        queue.push(Update { holder, tag: tag_of(&self.hasher, new), is_gain: true });
    }

    fn mend(&mut self, from: &Storage, to: &Storage, stretches: &[(usize, Range<usize>)]) {
        self.holders(from);
        let holders = self.holders.current_mut().expect("reading has applied the queued updates");
        // All removals come first, so that the holders which are left have the same values in both storages.
        for (value, holder) in differing::<T>(from, to, stretches) {
            holders.remove(holder, tag_of(&self.hasher, value));
        }
        for (value, holder) in differing::<T>(to, from, stretches) {
            holders.add(to, holder, tag_of(&self.hasher, value));
        }
    }

    fn for_reading(&self, storage: &Storage) -> &dyn Any {
        self.holders(storage)
    }

    fn holders_of_any(&self, storage: &Storage, value: &AnyComponent) -> Vec<u32> {
        let holders = self.holders(storage);
        value.downcast_ref().into_iter().flat_map(|value| holders.all(storage, value)).collect()
    }

    fn is_index_of(&self, storage: &Storage) -> bool {
        let (own, fresh) = (self.holders(storage), Holders::<T>::of(storage, &self.hasher));
        let mut values = storage.entities().filter_map(|entity| storage.get::<T>(entity));
        let has_same_others = |(lowest, others): (&u32, &IndexSet)| {
            own.others.get(lowest).is_some_and(|own| own.iter().eq(others.iter()))
        };
        (own.lowest.len(), own.others.len()) == (fresh.lowest.len(), fresh.others.len())
            && values.all(|value| own.lowest(storage, value) == fresh.lowest(storage, value))
            && fresh.others.iter().all(has_same_others)
    }
}

/// The values and holders in some stretches of a storage's rows, except those that `other` has in the same rows.
fn differing<'s, T: Component + Eq>(
    storage: &'s Storage,
    other: &'s Storage,
    stretches: &'s [(usize, Range<usize>)],
) -> impl Iterator<Item = (&'s T, u32)> {
    let in_stretch = move |(number, rows): &(usize, Range<usize>)| {
        let (table, twin) = (storage.tables().get(*number)?, other.tables().get(*number));
        if !table.holds(ComponentType::of::<T>()) {
            return None;
        }
        Some((rows.start..rows.end.min(table.len())).filter_map(move |row| {
            let own = holding::<T>(table, row)?;
            (Some(own) != twin.and_then(|twin| holding(twin, row))).then_some(own)
        }))
    };
    stretches.iter().filter_map(in_stretch).flatten()
}

/// The indexes of a storage. It is a linked list so that systems which run in parallel can each add to it.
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
    pub(crate) fn value_index<T: Component>(&self) -> &Holders<T> {
        let index = self.any_index(ComponentType::of::<T>()).for_reading(self);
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

    /// Whether any value has ever been looked up here, so that an index may need to be told of changes.
    #[inline(always)]
    pub(crate) fn has_value_indexes(&self) -> bool {
        self.index_list().is_some()
    }

    /// The types whose indexes have been built.
    pub(crate) fn indexed_types(&self) -> impl Iterator<Item = ComponentType> {
        self.index_list().into_iter().flat_map(IndexList::built).map(|(ty, _)| ty)
    }

    /// Whether there is an index that must be told when a row joins or leaves this table.
    #[inline(always)]
    pub(crate) fn indexes_values_in(&self, table: &Table) -> bool {
        self.has_value_indexes() && self.indexed_types().any(|ty| table.holds(ty))
    }

    /// Calls `change` on each index that has been built. The user's `Hash` or `Eq` may panic in the middle of an
    /// operation that must not stop, so a panic only drops that index. The next look-up rebuilds the index, and any
    /// panic then reaches its caller.
    #[inline]
    fn change_indexes(&mut self, change: impl Fn(&Self, ComponentType, &mut dyn AnyIndex)) {
        let Some(caches) = self.extras.as_mut().and_then(|extras| extras.caches.as_mut()) else {
            return;
        };
        // The list is moved out, so that the storage can be read while the indexes are written.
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
        let caches = self.extras.get_or_insert_default().caches.get_or_insert_default();
        // The placeholder is still empty. Forgetting it saves a call of the list's recursive destructor.
        std::mem::forget(std::mem::replace(&mut caches.indexes, list));
    }

    /// Tells the indexes of the values that a row has just got, of the types for which `gains` holds.
    #[inline]
    pub(crate) fn index_values(
        &mut self,
        holder: Entity,
        at: Location,
        gains: impl Fn(ComponentType) -> bool,
    ) {
        self.change_indexes(|storage, ty, index| {
            if gains(ty) {
                index.add(storage, holder.index, &storage.tables[at.table], at.row);
            }
        });
    }

    /// Tells the indexes of the values that a row is about to lose, of the types for which `loses` holds.
    #[inline]
    pub(crate) fn unindex_values(
        &mut self,
        holder: Entity,
        at: Location,
        loses: impl Fn(&Self, ComponentType) -> bool,
    ) {
        self.change_indexes(|storage, ty, index| {
            if loses(storage, ty) {
                index.remove(storage, holder.index, &storage.tables[at.table], at.row);
            }
        });
    }

    /// Tells the index of a Rust type that a row's value is about to be replaced by `new`.
    #[inline(always)]
    pub(crate) fn reindex_value(
        &mut self,
        holder: Entity,
        at: Location,
        ty: ComponentType,
        new: &dyn Any,
    ) {
        self.change_indexes(|storage, other, index| {
            if other == ty {
                index.replace(storage, holder.index, &storage.tables[at.table], at.row, new);
            }
        });
    }

    /// Updates the indexes to describe `source`, just before the storage becomes a copy of it.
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
