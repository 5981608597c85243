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

/// A type whose entities can be replaced, so that they follow a transfer or a copy.
///
/// `#[derive(Component)]` implements it. Implement it yourself for the type of a field that holds
/// entities, if the component has no serde through which they could be found.
///
/// ```
/// use spaces_ecs::{Component, Entity, MapEntities, Space};
///
/// struct Hand(Entity);
///
/// impl MapEntities for Hand {
///     fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
///         self.0 = map(self.0);
///     }
/// }
///
/// #[derive(Component)]
/// struct Hands([Hand; 2]);
///
/// let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
/// let sword = town.spawn(());
/// let knight = town.spawn(Hands([Hand(sword), Hand(sword)]));
/// let moved = town.transfer_batch(&[knight, sword], &mut cave)?;
/// assert_eq!(cave.get::<Hands>(moved[0])?.0[1].0, moved[1]);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
pub trait MapEntities {
    /// Replaces each entity inside with what `map` gives for it, calling that once for each.
    fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity);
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

#[allow(missing_docs, reason = "the same items as in `WithoutEntities`")]
impl<C: Contains<Part, POSITION>, Part: ?Sized, const POSITION: usize> Inside<C, Part, POSITION> {
    pub const KNOWN: bool = true;

    pub fn each(container: &mut C, visit: &mut dyn FnMut(&mut Part)) {
        container.each(visit);
    }
}

/// A type that hides no handle from the derived `map_entities`, so that serde need not look for more.
pub trait Transparent {}

macro_rules! transparent {
    ($($ty:ty),*) => { $(impl Transparent for $ty {})* };
}
transparent!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, bool, char);
transparent!(str, &str, String, smol_str::SmolStr, Entity, Value, crate::key::Key);
impl<T: ?Sized> Transparent for PhantomData<T> {}

/// Asks whether `T` is `Transparent`.
pub struct Leaf<T: ?Sized>(PhantomData<T>);

#[allow(missing_docs, reason = "the same item as in `WithoutEntities`")]
impl<T: Transparent + ?Sized> Leaf<T> {
    pub const KNOWN: bool = true;
}

/// Asks whether `T` can be rebuilt through serde.
pub struct BySerde<T: ?Sized>(PhantomData<T>);

#[allow(missing_docs, reason = "the same item as in `WithoutEntities`")]
impl<T: serde::Serialize + serde::de::DeserializeOwned> BySerde<T> {
    pub const KNOWN: bool = true;
}

/// The answers for every other type.
pub trait WithoutEntities {
    /// Whether there may be entities inside.
    const HOLDS: bool = false;

    /// Whether what was asked about is so.
    const KNOWN: bool = false;

    /// Replaces each entity inside.
    fn map<T: ?Sized>(_: &mut T, _: &mut Mapper<'_>) {}

    /// Visits each part.
    fn each<C, Part: ?Sized>(_: &mut C, _: &mut dyn FnMut(&mut Part)) {}
}

impl<T: ?Sized> WithoutEntities for Whole<T> {}
impl<T: ?Sized> WithoutEntities for Leaf<T> {}
impl<T: ?Sized> WithoutEntities for BySerde<T> {}
impl<C, Part: ?Sized, const POSITION: usize> WithoutEntities for Inside<C, Part, POSITION> {}
