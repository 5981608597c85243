//! What a system can ask for, and how each is fetched from a space.
#![allow(unsafe_code)]

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::events::{EventReader, EventWriter, Removed};
use super::outlet::Place;
use super::sources::Sources;
use crate::component::Component;

use crate::query::{Access, Query, QueryData, QueryFilter, QueryIds, Scope, prefetch_columns};
use crate::schema::ComponentType;
use crate::space::{Commands, Lookup, Pending, Space, Topic};
use crate::storage::Storage;
use crate::util::label::Label;
use crate::util::tuples::for_each_tuple;

pub(super) type SharedValue = Box<dyn Any + Send + Sync>;

/// All that a system's parameters ask for.
#[derive(Clone, Default)]
pub struct Needs {
    pub(super) access: Access,
    pub(super) commands: bool,
    /// See [`Declare::READS_TICKS`].
    pub(super) reads_ticks: bool,
    /// For each query, a function that prefetches its columns.
    pub(super) prefetches: Vec<fn(&Storage)>,
    /// The system is skipped in a space for which any of these is false.
    pub(super) resources: Vec<fn(&Space) -> bool>,
    pub(super) reads: Vec<Topic>,
    pub(super) writes: Vec<Topic>,
    pub(super) shared: Vec<(TypeId, &'static str)>,
}

/// One run of one system in one space.
pub struct Context<'s> {
    pub(super) space: &'s Space,
    pub(super) scope: Scope<'s>,
    pub(super) label: &'s Label,
    pub(super) shared: &'s [SharedValue],
    pub(super) pending: Option<&'s mut Pending>,
    /// Whether it is known that the system has no event to read.
    pub(super) is_quiet: bool,
}

/// A parameter of a system: [`Query`], [`Res`], [`ResMut`], an `Option` of either of those two,
/// [`Commands`], [`Shared`], [`EventReader`], [`EventWriter`], [`Removed`], [`Sources`](crate::Sources),
/// [`Lookup`], [`InTurn`], a tuple of these, or a struct of these that derives this trait.
///
/// ```
/// # use spaces_ecs::{SystemParam, prelude::*};
/// # #[derive(Component)]
/// # struct Fuse(f32);
/// #[derive(SystemParam)]
/// struct Fuses<'s> {
///     all: Query<'s, &'static mut Fuse>,
///     time: Res<'s, Time>,
/// }
///
/// fn burn(mut fuses: Fuses) {
///     fuses.all.for_each(|fuse| fuse.0 -= fuses.time.delta());
/// }
/// # let _ = Schedule::new().with(burn);
/// ```
///
/// [`EventReader`]: crate::EventReader
/// [`EventWriter`]: crate::EventWriter
/// [`Removed`]: crate::Removed
pub trait SystemParam: Declare {
    #[doc(hidden)]
    type Item<'s>;

    /// The ids of the parameter's types, which are looked up once for many spaces.
    #[doc(hidden)]
    type Ids: Copy;

    #[doc(hidden)]
    fn ids() -> Self::Ids;

    /// `None` if the space lacks what is needed.
    ///
    /// # Safety
    /// For `'s`, nothing else uses the space in a way that conflicts with the access that `declare` lists.
    #[doc(hidden)]
    unsafe fn fetch<'s>(ids: Self::Ids, context: &mut Context<'s>) -> Option<Self::Item<'s>>;
}

/// Cannot be named from outside, which seals [`SystemParam`].
pub trait Declare {
    /// Whether the parameter includes `Commands`.
    const COMMANDS: bool = false;
    /// Whether it includes a query.
    const QUERIES: bool = false;
    /// Whether it can tell what has changed since the system's last run.
    const READS_TICKS: bool = false;

    fn declare(needs: &mut Needs);
}

impl<D: QueryData, F: QueryFilter> Declare for Query<'_, D, F> {
    const QUERIES: bool = true;
    const READS_TICKS: bool = D::WATCHES || F::WATCHES;

    fn declare(needs: &mut Needs) {
        needs.access.query::<D, F>();
        needs.prefetches.push(prefetch_columns::<D, F>);
    }
}

impl<D: QueryData, F: QueryFilter> SystemParam for Query<'_, D, F> {
    type Item<'s> = Query<'s, D, F>;
    type Ids = QueryIds<D, F>;

    #[inline(always)]
    fn ids() -> Self::Ids {
        QueryIds::new()
    }

    #[inline(always)]
    unsafe fn fetch<'s>(ids: Self::Ids, context: &mut Context<'s>) -> Option<Self::Item<'s>> {
        // SAFETY: the caller's contract, which also covers `D` clashing with itself.
        Some(unsafe { Query::new(context.scope, ids) })
    }
}

/// A marker that distinguishes access to a resource from access to a component of the same type.
struct Resource;

/// Reads a resource. In a space that lacks it the system is skipped, unless it takes an `Option`.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Score(u32);
///
/// fn show(score: Res<Score>) {
///     println!("{} points", score.0);
/// }
/// # let _ = Schedule::new().with(show);
/// ```
pub struct Res<'s, T>(&'s T, bool);

/// Writes a resource. In a space that lacks it the system is skipped, unless it takes an `Option`.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Fuel(f32);
///
/// fn burn(mut fuel: ResMut<Fuel>, time: Res<Time>) {
///     fuel.0 -= time.delta();
/// }
///
/// let mut ship = Space::new("ship");
/// ship.insert_resource(Fuel(2.0));
/// Schedule::new().with(burn).run([&mut ship], 0.5)?;
/// assert_eq!(ship.resource::<Fuel>().unwrap().0, 1.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ResMut<'s, T>(&'s mut T, bool, Option<(&'s mut u64, u64)>);

macro_rules! resource_changes {
    ($($Param:ident),*) => {$(
        impl<T: Component> $Param<'_, T> {
            /// Whether a tracked resource was inserted or written since the system last ran in this space.
            /// It is an associated function, so that it hides no method of `T`.
            #[inline]
            pub fn is_changed(this: &Self) -> bool {
                const { assert!(T::TRACKED, "this needs a resource marked #[component(tracked)]") };
                this.1
            }
        }

        impl<'s, T: fmt::Debug> fmt::Debug for $Param<'s, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($Param)).field(&self.0).finish()
            }
        }
    )*};
}

resource_changes!(Res, ResMut);

impl<'s, T> Res<'s, T> {
    /// # Safety
    /// For `'s`, the value and the tick can be read.
    #[inline(always)]
    unsafe fn new(value: *mut T, changed: Option<*mut u64>, scope: Scope<'s>) -> Self {
        // SAFETY: the caller's contract.
        unsafe { Self(&*value, changed.is_some_and(|tick| *tick > scope.since)) }
    }
}

impl<'s, T> ResMut<'s, T> {
    /// # Safety
    /// For `'s`, nothing else uses the value or the tick.
    #[inline(always)]
    unsafe fn new(value: *mut T, changed: Option<*mut u64>, scope: Scope<'s>) -> Self {
        // SAFETY: the caller's contract.
        unsafe {
            let is_changed = changed.is_some_and(|tick| *tick > scope.since);
            Self(&mut *value, is_changed, changed.map(|tick| (&mut *tick, scope.now)))
        }
    }
}

/// Reads a value that all spaces see, given to [`Schedule::share`](crate::Schedule::share).
///
/// ```
/// # use spaces_ecs::prelude::*;
/// struct Gravity(f32);
/// #[derive(Component)]
/// struct Speed(f32);
///
/// fn fall(mut speeds: Query<&mut Speed>, gravity: Shared<Gravity>) {
///     speeds.for_each(|speed| speed.0 += gravity.0);
/// }
///
/// let mut moon = Space::new("moon");
/// let rock = moon.spawn(Speed(0.0));
/// Schedule::new().share(Gravity(1.5)).with(fall).run([&mut moon], 1.0)?;
/// assert_eq!(moon.get::<Speed>(rock)?.0, 1.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Shared<'s, T>(&'s T);

macro_rules! deref_to_value {
    ($($Param:ident),*) => {$(
        impl<T> Deref for $Param<'_, T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                self.0
            }
        }
    )*};
}

deref_to_value!(Res, ResMut, Shared);

impl<T> DerefMut for ResMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        if let Some((changed, now)) = &mut self.2 {
            **changed = *now;
        }
        self.0
    }
}

macro_rules! resource_param {
    ($Param:ident, $writes:literal) => {
        impl<T: Component> Declare for Option<$Param<'_, T>> {
            const READS_TICKS: bool = T::TRACKED;

            fn declare(needs: &mut Needs) {
                needs.access.value::<Resource, T>($writes);
            }
        }

        impl<T: Component> SystemParam for Option<$Param<'_, T>> {
            type Item<'s> = Option<$Param<'s, T>>;
            type Ids = ComponentType;

            #[inline(always)]
            fn ids() -> Self::Ids {
                ComponentType::of::<T>()
            }

            #[inline(always)]
            unsafe fn fetch<'s>(
                ids: Self::Ids,
                context: &mut Context<'s>,
            ) -> Option<Self::Item<'s>> {
                let resources = &context.space.resources;
                let list = T::TRACKED.then(|| resources.find(ids)).flatten();
                let changed = list.map(|list| list.changed(0));
                let value = resources.pointer::<T>(ids);
                // SAFETY: they point to a `T` and its tick, to which the caller grants this access.
                Some(value.map(|value| unsafe { $Param::new(value, changed, context.scope) }))
            }
        }

        impl<T: Component> Declare for $Param<'_, T> {
            const READS_TICKS: bool = T::TRACKED;

            fn declare(needs: &mut Needs) {
                Option::<Self>::declare(needs);
                needs.resources.push(|space| space.resource::<T>().is_some());
            }
        }

        impl<T: Component> SystemParam for $Param<'_, T> {
            type Item<'s> = $Param<'s, T>;
            type Ids = ComponentType;

            #[inline(always)]
            fn ids() -> ComponentType {
                ComponentType::of::<T>()
            }

            #[inline(always)]
            unsafe fn fetch<'s>(
                ids: Self::Ids,
                context: &mut Context<'s>,
            ) -> Option<Self::Item<'s>> {
                // SAFETY: the caller's contract, since the `Option` declares the same access.
                unsafe { Option::<Self>::fetch(ids, context) }.flatten()
            }
        }
    };
}

resource_param!(Res, false);
resource_param!(ResMut, true);

impl<'s, T: Any> Shared<'s, T> {
    #[inline]
    pub(super) fn find(all: &'s [SharedValue]) -> Option<Self> {
        all.iter().find_map(|value| value.downcast_ref()).map(Shared)
    }
}

impl<T: Any + Send + Sync> Declare for Shared<'_, T> {
    fn declare(needs: &mut Needs) {
        needs.shared.push((TypeId::of::<T>(), type_name::<T>()));
    }
}

impl<T: Any + Send + Sync> SystemParam for Shared<'_, T> {
    type Item<'s> = Shared<'s, T>;
    type Ids = ();

    #[inline(always)]
    fn ids() {}

    #[inline(always)]
    unsafe fn fetch<'s>((): (), context: &mut Context<'s>) -> Option<Self::Item<'s>> {
        Shared::find(context.shared)
    }
}

impl Declare for Commands<'_> {
    const COMMANDS: bool = true;

    fn declare(needs: &mut Needs) {
        needs.commands = true;
        needs.access.value::<(), Commands<'static>>(true);
    }
}

impl SystemParam for Commands<'_> {
    type Item<'s> = Commands<'s>;
    type Ids = ();

    #[inline(always)]
    fn ids() {}

    #[inline(always)]
    unsafe fn fetch<'s>((): (), context: &mut Context<'s>) -> Option<Commands<'s>> {
        Some(Commands { pending: context.pending.take()?, slots: context.space.storage.slots() })
    }
}

macro_rules! event_params {
    ($($Param:ident),*) => {$(
        impl<T: Component> SystemParam for $Param<'_, T> {
            type Item<'s> = $Param<'s, T>;
            type Ids = ();

            #[inline(always)]
            fn ids() {}

            #[inline(always)]
            unsafe fn fetch<'s>((): (), context: &mut Context<'s>) -> Option<Self::Item<'s>> {
                $Param::open(context)
            }
        }
    )*};
}

event_params!(EventWriter, EventReader, Removed, Sources, Lookup, Place);

/// A struct of parameters, for the derive of [`SystemParam`].
#[allow(missing_docs, reason = "only derived code names it")]
pub trait Composite {
    type Fields: SystemParam;
    type Whole<'s>;

    fn assemble<'s>(fields: <Self::Fields as SystemParam>::Item<'s>) -> Self::Whole<'s>;
}

impl<P: Composite> Declare for P {
    const COMMANDS: bool = P::Fields::COMMANDS;
    const QUERIES: bool = P::Fields::QUERIES;
    const READS_TICKS: bool = P::Fields::READS_TICKS;

    fn declare(needs: &mut Needs) {
        P::Fields::declare(needs);
    }
}

impl<P: Composite> SystemParam for P {
    type Item<'s> = P::Whole<'s>;
    type Ids = <P::Fields as SystemParam>::Ids;

    #[inline(always)]
    fn ids() -> Self::Ids {
        P::Fields::ids()
    }

    #[inline(always)]
    unsafe fn fetch<'s>(ids: Self::Ids, context: &mut Context<'s>) -> Option<Self::Item<'s>> {
        // SAFETY: the caller's contract, since the struct declares exactly the access of its fields.
        unsafe { P::Fields::fetch(ids, context) }.map(P::assemble)
    }
}

/// Two to four queries that would clash, of which the system uses one at a time.
///
/// ```
/// # use spaces_ecs::{InTurn, prelude::*};
/// #[derive(Component)]
/// struct Position(f32);
/// #[derive(Component)]
/// struct Leader;
///
/// fn follow(mut queries: InTurn<(Query<&Position, With<Leader>>, Query<&mut Position>)>) {
///     let Ok(&Position(goal)) = queries.first().single() else { return };
///     queries.second().for_each(|position| position.0 += (goal - position.0) / 2.0);
/// }
/// # let _ = Schedule::new().with(follow);
/// ```
pub struct InTurn<'s, Queries>(Scope<'s>, PhantomData<fn() -> Queries>);

impl<Queries> fmt::Debug for InTurn<'_, Queries> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(type_name::<Self>())
    }
}

macro_rules! in_turn {
    ($($name:ident $D:ident $F:ident),*) => {
        in_turn!(@ ($(Query<'_, $D, $F>,)*) $($name $D $F),*);
    };
    (@ $Queries:tt $($name:ident $D:ident $F:ident),*) => {
        impl<$($D: QueryData, $F: QueryFilter),*> InTurn<'_, $Queries> {$(
            #[doc = concat!("The ", stringify!($name), " query.")]
            #[inline(always)]
            pub fn $name(&mut self) -> Query<'_, $D, $F> {
                // SAFETY: the system has declared this query's access, and the borrow of `self` keeps the other queries
                // from being used meanwhile.
                unsafe { Query::new(self.0, QueryIds::new()) }
            }
        )*}

        impl<$($D: QueryData, $F: QueryFilter),*> Declare for InTurn<'_, $Queries> {
            const QUERIES: bool = true;
            const READS_TICKS: bool = $($D::WATCHES || $F::WATCHES)||*;

            fn declare(needs: &mut Needs) {
                needs.prefetches.extend([$(prefetch_columns::<$D, $F>),*] as [fn(&Storage); _]);
                needs.access.in_turn([$({
                    let mut access = Access::default();
                    access.query::<$D, $F>();
                    access
                }),*]);
            }
        }

        impl<$($D: QueryData, $F: QueryFilter),*> SystemParam for InTurn<'_, $Queries> {
            type Item<'s> = InTurn<'s, ($(Query<'s, $D, $F>,)*)>;
            type Ids = ();

            #[inline(always)]
            fn ids() {}

            #[inline(always)]
            unsafe fn fetch<'s>((): (), context: &mut Context<'s>) -> Option<Self::Item<'s>> {
                Some(InTurn(context.scope, PhantomData))
            }
        }
    };
}

in_turn!(first A P, second B Q);
in_turn!(first A P, second B Q, third C R);
in_turn!(first A P, second B Q, third C R, fourth D S);

macro_rules! tuple_params {
    ($($T:ident $t:ident),*) => {
        #[allow(unused_variables)]
        impl<$($T: Declare),*> Declare for ($($T,)*) {
            const COMMANDS: bool = false $(|| $T::COMMANDS)*;
            const QUERIES: bool = false $(|| $T::QUERIES)*;
            const READS_TICKS: bool = false $(|| $T::READS_TICKS)*;

            fn declare(needs: &mut Needs) {
                $($T::declare(needs);)*
            }
        }

        #[allow(unused_variables, unused_unsafe, clippy::unused_unit)]
        impl<$($T: SystemParam),*> SystemParam for ($($T,)*) {
            type Item<'s> = ($($T::Item<'s>,)*);
            type Ids = ($($T::Ids,)*);

            #[inline(always)]
            fn ids() -> Self::Ids {
                ($($T::ids(),)*)
            }

            #[inline(always)]
            unsafe fn fetch<'s>(($($t,)*): Self::Ids, context: &mut Context<'s>) -> Option<Self::Item<'s>> {
                // SAFETY: the caller's contract covers each part.
                unsafe { Some(($($T::fetch($t, context)?,)*)) }
            }
        }
    };
}
tuple_params!();
for_each_tuple!(tuple_params);
