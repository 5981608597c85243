//! Finding the entity handles inside a value. This module holds the run-time support that derived
//! code calls.
//!
//! A macro cannot ask whether a type has a trait, but the code that it writes can. [`Whole`],
//! [`Inside`] and the other probe types have inherent items only where a type has the trait.
//! Otherwise the same paths resolve to the fallback traits [`WithoutEntities`] or [`Closed`], which
//! do nothing.

use std::collections::VecDeque;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::containers::Contains;
use super::likeness::Likeness;
use super::numbers::is_only_numbers;
use super::unseen;
use super::walk::{Job, Walk};
use crate::entity::Entity;
use crate::value::Value;

/// Gives the handle that replaces another.
pub type Mapper<'a> = dyn FnMut(Entity) -> Entity + 'a;

/// A type whose entity handles can be found, so that they are updated by a transfer or a copy, and
/// are removed from a relation when their targets die.
///
/// `#[derive(Component)]` implements this trait. Derive it for the type of a field that holds
/// entities, if that type does not implement serde's traits, through which the handles could also
/// be found. The derive is faster than serde too. For a type whose entities the derive cannot
/// reach, implement the trait by hand.
///
/// When a relation loses a target, the innermost collection or `Option` around the handle decides what is left:
///
/// | The handle is in | Result |
/// |---|---|
/// | A list, boxed slice, queue, set or map, as a key or a value | The item is removed. If it is a tuple or a struct, its other targets go with it. |
/// | An `Option` | It becomes `None`, so a `Vec<Option<Entity>>` keeps its length. |
/// | Neither: a field or a fixed array, or anywhere in a type that implements this trait by hand | It becomes `Entity::DANGLING`. |
///
/// An item whose handle is `Entity::DANGLING` stays, unless it is nothing but that handle.
///
/// Losing a target costs one lookup in a `HashSet` or `BTreeSet` of handles, or among the keys of a map to small
/// plain values. Any other value is walked once for each operation, however many targets it loses. One operation is
/// a `despawn` with all the entities that are despawned along with it, a `despawn_all` or a `transfer_batch`. So is
/// a sequence of commands that only despawn, spawn and insert, as long as none involves a hook, adds a relation, or
/// adds a type that requires another.
///
/// ```
/// use spaces_ecs::{Component, Entity, MapEntities, Space};
///
/// #[derive(MapEntities)]
/// struct Hand(Entity);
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

    /// Visits each handle in the value, and does to it what `walk` asks for. The derived version also lets a
    /// collection drop an item that points at a despawned target of a relation.
    #[doc(hidden)]
    fn __walk(&mut self, walk: &mut Walk<'_>) {
        if !matches!(walk.job, Job::Check(_)) {
            self.map_entities(&mut |mut handle| {
                walk.handle(&mut handle);
                handle
            });
        }
    }
}

impl MapEntities for Entity {
    fn map_entities(&mut self, map: &mut Mapper<'_>) {
        *self = map(*self);
    }

    #[inline]
    fn __walk(&mut self, walk: &mut Walk<'_>) {
        walk.handle(self);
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

// The derive cannot see through a type alias such as `type Targets = Vec<Entity>`, so the common
// containers implement the trait themselves.
macro_rules! map_through {
    ($($container:ident),*) => {$(
        impl<T: MapEntities> MapEntities for $container<T> {
            fn map_entities(&mut self, map: &mut Mapper<'_>) {
                self.__walk(&mut Walk::replacing(map));
            }

            #[inline]
            fn __walk(&mut self, walk: &mut Walk<'_>) {
                self.each(walk, T::__walk);
            }
        }
    )*};
}
map_through!(Option, Box, Vec, VecDeque);

/// Asks whether `T` itself implements [`MapEntities`].
pub struct Whole<T: ?Sized>(PhantomData<T>);

#[allow(missing_docs, reason = "the same items as in `WithoutEntities`")]
impl<T: MapEntities + ?Sized> Whole<T> {
    pub const HOLDS: bool = true;

    #[inline]
    pub fn walk(value: &mut T, walk: &mut Walk<'_>) {
        value.__walk(walk);
    }
}

/// Asks whether the `Part`s of a container `C` can be visited.
pub struct Inside<C, Part: ?Sized, const POSITION: usize>(PhantomData<(C, Part)>);

#[allow(missing_docs, reason = "the same items as in `WithoutEntities` and `Closed`")]
impl<C: Contains<Part, POSITION>, Part: ?Sized, const POSITION: usize> Inside<C, Part, POSITION> {
    pub const KNOWN: bool = true;

    #[inline]
    pub fn each(container: &mut C, walk: &mut Walk<'_>, visit: impl Fn(&mut Part, &mut Walk<'_>)) {
        container.each(walk, visit);
    }
}

/// A type that has no interior mutability, and whose handles, if it has any, can all be visited without serde.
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

/// Asks whether `T` is `Copy`.
pub struct Copied<T: ?Sized>(PhantomData<T>);

#[allow(missing_docs, reason = "the same item as in `WithoutEntities`")]
impl<T: Copy> Copied<T> {
    pub const KNOWN: bool = true;
}

/// Asks whether the handles in a `T` can be reached through serde.
pub struct BySerde<T: ?Sized>(PhantomData<T>);

// Not `DeserializeOwned`: method lookup ignores lifetimes, so it would choose this for a
// `&'static str` and then fail to compile.
#[allow(missing_docs, reason = "the same items as in `WithoutEntities`")]
impl<T: Serialize + Deserialize<'static> + 'static> BySerde<T> {
    pub const KNOWN: bool = true;
    /// A small type that owns no memory, such as a vector of three floats, has no room for a handle.
    pub const HOLDS: bool = std::mem::needs_drop::<T>() || size_of::<T>() >= size_of::<Entity>();

    pub fn holds() -> bool {
        Self::HOLDS && !is_only_numbers::<T>()
    }

    #[inline]
    pub fn walk_part(value: &mut T, likeness: Likeness, walk: &mut Walk<'_>) {
        unseen::walk_part(value, likeness, walk);
    }
}

/// The fallback items of the probe types, for a type that lacks the trait in question.
pub trait WithoutEntities {
    /// Whether there may be entities inside.
    const HOLDS: bool = false;

    /// Whether the probed type has the property that the probe asks about.
    const KNOWN: bool = false;

    /// A more precise answer than the constant [`HOLDS`](Self::HOLDS). This is a function because
    /// the answer cannot be computed at compile time.
    fn holds() -> bool {
        false
    }

    /// Visits each handle in the value. This fallback does nothing.
    fn walk<T: ?Sized>(_: &mut T, _: &mut Walk<'_>) {}

    /// Like `walk`, but finds the handles through serde.
    fn walk_part<T: ?Sized>(_: &mut T, _: Likeness, _: &mut Walk<'_>) {}
}

impl<T: ?Sized> WithoutEntities for Whole<T> {}
impl<T: ?Sized> WithoutEntities for Leaf<T> {}
impl<T: ?Sized> WithoutEntities for Copied<T> {}
impl<T: ?Sized> WithoutEntities for BySerde<T> {}
impl<C, Part: ?Sized, const POSITION: usize> WithoutEntities for Inside<C, Part, POSITION> {}

/// The fallback of [`Inside`], for a container whose items cannot be visited. The trait's parameters let the
/// compiler infer the types of the closure's arguments.
pub trait Closed<C, Part: ?Sized> {
    /// Visits nothing.
    fn each(_: &mut C, _: &mut Walk<'_>, _: impl Fn(&mut Part, &mut Walk<'_>)) {}
}

impl<C, Part: ?Sized, const POSITION: usize> Closed<C, Part> for Inside<C, Part, POSITION> {}
