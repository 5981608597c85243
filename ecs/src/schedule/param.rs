//! What a system can ask for, and how each is fetched from a space.
#![allow(unsafe_code)]

use std::any::{Any, TypeId, type_name};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::events::{EventReader, EventWriter, Removed};
use crate::component::Component;
use crate::query::{Access, Query, QueryData, QueryFilter, Scope, prefetch_columns};
use crate::space::{Commands, Pending, Space, Topic};
use crate::storage::Storage;
use crate::util::label::Label;
use crate::util::tuples::for_each_tuple;

pub(super) type SharedValue = Box<dyn Any + Send + Sync>;

/// All that a system's parameters ask for.
#[derive(Default)]
pub struct Needs {
    pub(super) access: Access,
    pub(super) commands: bool,
    /// For each query, what starts to load its columns.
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
}

/// A parameter of a system: [`Query`], [`Res`], [`ResMut`], an `Option` of either of those two,
/// [`Commands`], [`Shared`], [`EventReader`], [`EventWriter`], [`Removed`], or a tuple of these.
///
/// [`EventReader`]: crate::EventReader
/// [`EventWriter`]: crate::EventWriter
/// [`Removed`]: crate::Removed
pub trait SystemParam: Declare {
    #[doc(hidden)]
    type Item<'s>;

    /// `None` if the space lacks what is needed.
    ///
    /// # Safety
    /// For `'s`, nothing else uses the space in a way that clashes with what `declare` claims.
    #[doc(hidden)]
    unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>>;
}

/// Cannot be named from outside, which seals [`SystemParam`].
pub trait Declare {
    fn declare(needs: &mut Needs);
}

impl<D: QueryData, F: QueryFilter> Declare for Query<'_, D, F> {
    fn declare(needs: &mut Needs) {
        needs.access.query::<D, F>();
        needs.prefetches.push(prefetch_columns::<D, F>);
    }
}

impl<D: QueryData, F: QueryFilter> SystemParam for Query<'_, D, F> {
    type Item<'s> = Query<'s, D, F>;

    #[inline(always)]
    unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
        // SAFETY: the caller's contract, which also covers `D` clashing with itself.
        Some(unsafe { Query::new(context.scope) })
    }
}

/// Tells a claim on a resource from one on a component of the same type.
struct Resource;

/// Reads a resource. In a space that lacks it the system is skipped, unless it takes an `Option`.
#[derive(Debug)]
pub struct Res<'s, T>(&'s T);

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
#[derive(Debug)]
pub struct ResMut<'s, T>(&'s mut T);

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
        self.0
    }
}

macro_rules! resource_param {
    ($Param:ident, $writes:literal, $($borrow:tt)+) => {
        impl<T: Component> Declare for Option<$Param<'_, T>> {
            fn declare(needs: &mut Needs) {
                needs.access.value::<Resource, T>($writes);
            }
        }

        impl<T: Component> SystemParam for Option<$Param<'_, T>> {
            type Item<'s> = Option<$Param<'s, T>>;

            #[inline(always)]
            unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
                // SAFETY: it points to a `T`, to which the caller grants this access.
                Some(context.space.resources.pointer::<T>().map(|value| $Param(unsafe { $($borrow)+ *value })))
            }
        }

        impl<T: Component> Declare for $Param<'_, T> {
            fn declare(needs: &mut Needs) {
                Option::<Self>::declare(needs);
                needs.resources.push(|space| space.resource::<T>().is_some());
            }
        }

        impl<T: Component> SystemParam for $Param<'_, T> {
            type Item<'s> = $Param<'s, T>;

            #[inline(always)]
            unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
                // SAFETY: the same claim.
                unsafe { Option::<Self>::fetch(context) }.flatten()
            }
        }
    };
}

resource_param!(Res, false, &);
resource_param!(ResMut, true, &mut);

impl<T: Any + Send + Sync> Declare for Shared<'_, T> {
    fn declare(needs: &mut Needs) {
        needs.shared.push((TypeId::of::<T>(), type_name::<T>()));
    }
}

impl<T: Any + Send + Sync> SystemParam for Shared<'_, T> {
    type Item<'s> = Shared<'s, T>;

    #[inline]
    unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
        context.shared.iter().find_map(|value| value.downcast_ref()).map(Shared)
    }
}

impl Declare for Commands<'_> {
    fn declare(needs: &mut Needs) {
        needs.commands = true;
        needs.access.value::<(), Commands<'static>>(true);
    }
}

impl SystemParam for Commands<'_> {
    type Item<'s> = Commands<'s>;

    #[inline]
    unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Commands<'s>> {
        Some(Commands { pending: context.pending.take()?, slots: context.space.storage.slots() })
    }
}

macro_rules! event_params {
    ($($Param:ident<$T:ident>),*) => {$(
        impl<$T: Component> SystemParam for $Param<'_, $T> {
            type Item<'s> = $Param<'s, $T>;

            #[inline(always)]
            unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
                $Param::open(context.space, context.label)
            }
        }
    )*};
}

event_params!(EventWriter<E>, EventReader<E>, Removed<T>);

/// The body of a system that takes parameters.
pub(super) trait Fetching: Send + Sync {
    /// Does nothing if the space lacks what a parameter needs.
    ///
    /// # Safety
    /// As for [`SystemParam::fetch`], with the system's `needs`.
    unsafe fn run(&self, context: &mut Context<'_>);
}

/// A function with the types of its parameters.
pub(super) struct Function<F, Params>(F, PhantomData<fn(Params)>);

impl<F, Params> Function<F, Params> {
    pub(super) fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

macro_rules! tuple_params {
    ($($T:ident $t:ident),*) => {
        #[allow(unused_variables)]
        impl<$($T: Declare),*> Declare for ($($T,)*) {
            fn declare(needs: &mut Needs) {
                $($T::declare(needs);)*
            }
        }

        #[allow(unused_variables, unused_unsafe)]
        impl<$($T: SystemParam),*> SystemParam for ($($T,)*) {
            type Item<'s> = ($($T::Item<'s>,)*);

            #[inline(always)]
            unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
                // SAFETY: the caller's contract covers each part.
                unsafe { Some(($($T::fetch(context)?,)*)) }
            }
        }

        impl<F: Send + Sync, $($T: SystemParam),*> Fetching for Function<F, ($($T,)*)>
        where
            for<'f> &'f F: Fn($($T::Item<'_>),*),
        {
            unsafe fn run(&self, context: &mut Context<'_>) {
                // SAFETY: the caller's contract.
                let Some(($($t,)*)) = (unsafe { <($($T,)*)>::fetch(context) }) else { return };
                #[allow(clippy::too_many_arguments)]
                fn call<$($T),*>(function: impl Fn($($T),*), $($t: $T),*) {
                    function($($t),*);
                }
                call(&self.0, $($t),*);
            }
        }
    };
}

tuple_params!();
for_each_tuple!(tuple_params);
