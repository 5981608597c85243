//! Finding the entities inside a value: the half that the derived code calls.
//!
//! [`Whole`] and [`Inside`] have inherent items only where a type has the trait. Elsewhere the same
//! paths resolve to [`WithoutEntities`], which does nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

use crate::entity::Entity;
use crate::value::Value;

/// Gives the handle that replaces another.
pub type Mapper<'a> = dyn FnMut(Entity) -> Entity + 'a;

/// A type whose entities can be replaced.
pub trait MapEntities {
    /// Replaces each entity inside.
    fn map_entities(&mut self, map: &mut Mapper<'_>);
}

impl MapEntities for Entity {
    fn map_entities(&mut self, map: &mut Mapper<'_>) {
        *self = map(*self);
    }
}

impl MapEntities for Value {
    fn map_entities(&mut self, map: &mut Mapper<'_>) {
        self.visit_mut(|value| {
            if let Self::Entity(entity) = value {
                *entity = map(*entity);
            }
        });
    }
}

/// A container whose type argument number `POSITION` is `Part`.
pub trait Contains<Part: ?Sized, const POSITION: usize> {
    /// Visits each value of that type.
    fn each(&mut self, visit: &mut dyn FnMut(&mut Part));
}

macro_rules! contains {
    ($position:literal [$($generics:tt)*] $container:ty: $part:ty, |$this:ident, $visit:ident| $body:expr) => {
        impl<$($generics)*> Contains<$part, $position> for $container {
            fn each(&mut self, $visit: &mut dyn FnMut(&mut $part)) {
                let $this = self;
                $body
            }
        }
    };
}

/// Keys decide where an entry lives, so they are taken out to be changed.
fn rekeyed<K, V>(
    entries: impl IntoIterator<Item = (K, V)>,
    visit: &mut dyn FnMut(&mut K),
) -> impl Iterator<Item = (K, V)> {
    entries.into_iter().map(|(mut key, value)| {
        visit(&mut key);
        (key, value)
    })
}

contains!(0 [T] Option<T>: T, |this, visit| this.iter_mut().for_each(visit));
contains!(0 [T, E] Result<T, E>: T, |this, visit| this.iter_mut().for_each(visit));
contains!(1 [T, E] Result<T, E>: E, |this, visit| this.as_mut().err().into_iter().for_each(visit));
contains!(0 [T: ?Sized] Box<T>: T, |this, visit| visit(this));
contains!(0 [T] Vec<T>: T, |this, visit| this.iter_mut().for_each(visit));
contains!(0 [T] VecDeque<T>: T, |this, visit| this.iter_mut().for_each(visit));
contains!(1 [K, V] BTreeMap<K, V>: V, |this, visit| this.values_mut().for_each(visit));
contains!(1 [K, V, S] HashMap<K, V, S>: V, |this, visit| this.values_mut().for_each(visit));
contains!(0 [K: Ord, V] BTreeMap<K, V>: K, |this, visit| {
    *this = rekeyed(std::mem::take(this), visit).collect();
});
contains!(0 [K: Ord] BTreeSet<K>: K, |this, visit| {
    let keys = std::mem::take(this).into_iter().map(|key| (key, ()));
    *this = rekeyed(keys, visit).map(|(key, ())| key).collect();
});
contains!(0 [K: Ord + Hash, V, S: BuildHasher] HashMap<K, V, S>: K, |this, visit| {
    // Keys that all become dangling leave one entry; which one must not depend on hashing.
    let sorted: BTreeMap<K, V> = this.drain().collect();
    this.extend(rekeyed(sorted, visit));
});
contains!(0 [K: Eq + Hash, S: BuildHasher] HashSet<K, S>: K, |this, visit| {
    let keys: Vec<_> = this.drain().map(|key| (key, ())).collect();
    this.extend(rekeyed(keys, visit).map(|(key, ())| key));
});

// The derive cannot see through a type alias, so the usual ones are covered as a whole.
macro_rules! map_through {
    ($($container:ident),*) => {$(
        impl<T: MapEntities> MapEntities for $container<T> {
            fn map_entities(&mut self, map: &mut Mapper<'_>) {
                self.each(&mut |part: &mut T| part.map_entities(map));
            }
        }
    )*};
}
map_through!(Option, Box, Vec, VecDeque);

/// Asks whether `T` as a whole holds entities.
pub struct Whole<T: ?Sized>(PhantomData<T>);

#[allow(missing_docs, reason = "the same items as in `WithoutEntities`")]
impl<T: MapEntities + ?Sized> Whole<T> {
    pub const HOLDS: bool = true;

    pub fn map(value: &mut T, map: &mut Mapper<'_>) {
        value.map_entities(map);
    }
}

/// Asks whether the `Part`s of a container `C` can be visited.
pub struct Inside<C, Part: ?Sized, const POSITION: usize>(PhantomData<(C, Part)>);

#[allow(missing_docs, reason = "the same item as in `WithoutEntities`")]
impl<C: Contains<Part, POSITION>, Part: ?Sized, const POSITION: usize> Inside<C, Part, POSITION> {
    pub fn each(container: &mut C, visit: &mut dyn FnMut(&mut Part)) {
        container.each(visit);
    }
}

/// The answers for every other type.
pub trait WithoutEntities {
    /// Whether there may be entities inside.
    const HOLDS: bool = false;

    /// Replaces each entity inside.
    fn map<T: ?Sized>(_: &mut T, _: &mut Mapper<'_>) {}

    /// Visits each part.
    fn each<C, Part: ?Sized>(_: &mut C, _: &mut dyn FnMut(&mut Part)) {}
}

impl<T: ?Sized> WithoutEntities for Whole<T> {}
impl<C, Part: ?Sized, const POSITION: usize> WithoutEntities for Inside<C, Part, POSITION> {}
