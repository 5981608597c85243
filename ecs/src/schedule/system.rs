//! Turning a plain function into a system.

use std::any::{Any, TypeId, type_name};
use std::panic::Location;
use std::sync::Arc;

use smol_str::SmolStr;

use super::call::{Fetching, Function};
use super::outcome::Outcome;
use super::param::{Declare, Needs, Shared, SharedValue, SystemParam};
use super::states::{StateValue, Trigger};
use crate::component::Component;
use crate::space::{Identity, Period, Space};
use crate::storage::Storage;
use crate::util::label::Label;
use crate::util::tuples::for_each_tuple;

pub(super) type Test = Arc<dyn Fn(&Space) -> bool + Send + Sync>;
type Prefetch = Arc<dyn Fn(&Storage) + Send + Sync>;
type Exclusive = Arc<dyn Fn(&mut Space, &[SharedValue]) + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Before,
    After,
}

/// A function with its label and run conditions, ready for a [`Schedule`](crate::Schedule).
#[derive(Clone)]
pub struct System {
    pub(super) label: Label,
    /// The original label, if another system had it already. `label` is then that text with a number added.
    pub(super) shared_label: Option<SmolStr>,
    pub(super) identity: Identity,
    pub(super) conditions: Vec<Test>,
    /// The system's `in_state`s.
    pub(super) states: Vec<Arc<dyn StateValue>>,
    /// Its `on_enter`s and `on_exit`s.
    pub(super) triggers: Vec<Trigger>,
    /// The periods of its `every`s, outermost first.
    pub(super) periods: Vec<Period>,
    /// Its `before`s and `after`s.
    pub(super) order: Vec<(Side, SmolStr)>,
    /// The name of the plug-in that it came from.
    pub(super) plugin: Option<SmolStr>,
    /// The names of the plug-ins that contain that plug-in.
    pub(super) within: Vec<SmolStr>,
    pub(super) needs: Needs,
    /// For a system that takes the whole space, a function that prefetches the columns which the system will use.
    pub(super) prefetch: Option<Prefetch>,
    pub(super) body: Body,
}

#[derive(Clone)]
pub(super) enum Body {
    /// The system takes `&mut Space`.
    Exclusive(Exclusive),
    /// The system takes parameters, such as queries, which are fetched from the space.
    Fetching(Arc<dyn Fetching>),
}

impl System {
    #[track_caller]
    fn new<F: 'static>(needs: Needs, body: Body) -> Self {
        let name = type_name::<F>();
        // All closures in one function have the same type name, so a closure's label includes its place in the source.
        let label = match (name.ends_with("{{closure}}"), Location::caller()) {
            (true, at) => Label::new(&format!("{name} at {}:{}", at.line(), at.column())),
            (false, _) => Label::new(name),
        };
        let identity = match size_of::<F>() {
            0 => Identity::Type(TypeId::of::<F>()),
            _ => Identity::Unknown,
        };
        Self {
            label,
            shared_label: None,
            identity,
            conditions: Vec::new(),
            states: Vec::new(),
            triggers: Vec::new(),
            periods: Vec::new(),
            order: Vec::new(),
            plugin: None,
            within: Vec::new(),
            needs,
            prefetch: None,
            body,
        }
    }

    pub(crate) fn prefetching(self, prefetch: impl Fn(&Storage) + Send + Sync + 'static) -> Self {
        Self { prefetch: Some(Arc::new(prefetch)), ..self }
    }

    pub(super) fn triggered_by(mut self, value: Arc<dyn StateValue>, is_entry: bool) -> Self {
        // Two schedules may use one function for different states, so its type no longer identifies the system.
        if self.identity != Identity::Labelled {
            self.identity = Identity::Unknown;
        }
        let condition = self.conditions.len() + self.states.len() + self.triggers.len();
        self.triggers.push(Trigger { value, is_entry, condition });
        self
    }

    fn placed(mut self, side: Side, label: &str) -> Self {
        self.order.push((side, label.into()));
        self
    }

    /// Whether the space has the resources that the system needs.
    #[inline]
    pub(super) fn applies(&self, space: &Space) -> bool {
        self.needs.resources.iter().all(|present| present(space))
    }
}

#[track_caller]
pub(super) fn checked_period(seconds: f32) -> Period {
    assert!(seconds.is_finite(), "a period of {seconds} seconds is not possible");
    Period::new(seconds)
}

impl std::fmt::Debug for System {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.label.text)
    }
}

/// A function or closure that can be a system: one that takes up to twelve
/// [`SystemParam`]s, or `&mut Space` and up to three [`Shared`] values. It returns nothing, or a `Result`
/// whose error is [reported](Space::report). It keeps no state of its own; that belongs in the space.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// fn spawn_rat(space: &mut Space) {
///     space.spawn(());
/// }
///
/// let schedule = Schedule::new().with(spawn_rat.run_if(|space| space.name() == "cellar"));
/// let (mut cellar, mut attic) = (Space::new("cellar"), Space::new("attic"));
/// schedule.run([&mut cellar, &mut attic], 0.1)?;
/// assert_eq!((cellar.len(), attic.len()), (1, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a system",
    note = "a system is a `Fn` that returns nothing or a `Result`, and takes `Query`, `Res`, `ResMut`, `Commands`, \
            `Shared`, `EventReader`, `EventWriter` or `Removed`, or `&mut Space` and any `Shared`"
)]
pub trait IntoSystem<Marker>: Convert<Marker> {
    /// Runs the system only in the spaces and steps for which `condition` holds. It is tested just before the system
    /// would run. Events and changes are kept for the system until it does run.
    #[track_caller]
    fn run_if(self, condition: impl Fn(&Space) -> bool + Send + Sync + 'static) -> System {
        let mut system = self.convert();
        system.conditions.push(Arc::new(condition));
        system
    }

    /// Runs the system once for every `period` seconds of the space's time, however long the frames are. It sees the
    /// [clock](crate::Time) of that rate, and its conditions are tested in each of the rate's steps. Events, removals
    /// and changes are kept for it from the first frame on, even before its first step.
    ///
    /// The fixed steps of a schedule are taken in the order of their times, and those of one time in the order of
    /// their systems. A second `every` puts this rate inside another.
    ///
    /// A system without a rate runs once a frame, after the systems before it have taken all their steps. To keep
    /// the steps in time order, later systems may have taken some of theirs by then too. If `after` or `before`
    /// forbids that, the earlier systems' remaining steps wait instead.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// fn spawn_rat(space: &mut Space) {
    ///     space.spawn(());
    /// }
    ///
    /// let schedule = Schedule::new().with(spawn_rat.every(0.1));
    /// for frames_a_second in [1, 7, 144] {
    ///     let mut cellar = Space::new("cellar");
    ///     for _ in 0..frames_a_second {
    ///         schedule.run([&mut cellar], 1.0 / frames_a_second as f32)?;
    ///     }
    ///     assert_eq!(cellar.len(), 10);
    /// }
    /// # Ok::<(), spaces_ecs::Panicked>(())
    /// ```
    ///
    /// # Panics
    /// If `period` is not positive and finite.
    #[track_caller]
    fn every(self, period: f32) -> System {
        let mut system = self.convert();
        system.periods.insert(0, checked_period(period));
        system
    }

    /// Runs the system only while the space is in this *state*. Any resource that implements `PartialEq` can be a
    /// state.
    ///
    /// Writing the resource asks for a change, which is made at the start of the next step, or at the end of the
    /// next fixed step if that comes first. Then all [exits](Self::on_exit) run, and then all
    /// [entries](Self::on_enter).
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component, PartialEq)]
    /// enum Phase {
    ///     Lobby,
    ///     Battle,
    /// }
    /// fn spawn_troll(space: &mut Space) {
    ///     space.spawn(());
    /// }
    ///
    /// let schedule = Schedule::new().with(spawn_troll.on_enter(Phase::Battle)).with(Space::clear.on_exit(Phase::Battle));
    /// let mut arena = Space::new("arena");
    /// for (phase, trolls) in [(Phase::Lobby, 0), (Phase::Battle, 1), (Phase::Battle, 1), (Phase::Lobby, 0)] {
    ///     arena.insert_resource(phase);
    ///     schedule.run([&mut arena], 0.1)?;
    ///     assert_eq!(arena.len(), trolls);
    /// }
    /// # Ok::<(), spaces_ecs::Panicked>(())
    /// ```
    #[track_caller]
    fn in_state<S: Component + PartialEq>(self, state: S) -> System {
        let mut system = self.convert();
        system.states.push(Arc::new(state));
        system
    }

    /// Runs the system once whenever the space enters this [state](Self::in_state). While a condition or a missing
    /// resource holds the system back, it stays due, and runs as soon as it can. The space remembers what it has
    /// entered, also in a save.
    ///
    /// - If an exit or an entry writes another state, that state is entered at once. If such changes form a cycle, each
    ///   step goes round that cycle once.
    /// - An exit's `in_state` may name the state that is being left, so a plug-in that is limited to a state still
    ///   runs its exits.
    /// - Each schedule sees how the state has changed since that schedule last ran. A new schedule inherits the
    ///   entered state of one that no longer exists, as after a load. So moving or adding an `on_enter` function, or
    ///   splitting a schedule, does not enter a loaded state again.
    #[track_caller]
    fn on_enter<S: Component + PartialEq>(self, state: S) -> System {
        self.convert().triggered_by(Arc::new(state), true)
    }

    /// Runs the system once whenever the space leaves this [state](Self::in_state).
    #[track_caller]
    fn on_exit<S: Component + PartialEq>(self, state: S) -> System {
        self.convert().triggered_by(Arc::new(state), false)
    }

    /// Moves the system ahead of all that have this label, or are in the plug-in with this name. A default
    /// label may be given without its modules. The systems directly before it in its own plug-in move with it,
    /// unless they have a `before` or an `after` themselves.
    #[track_caller]
    fn before(self, label: &str) -> System {
        self.convert().placed(Side::Before, label)
    }

    /// Moves the system, and no other, behind all that have this label, as for [`before`](Self::before).
    #[track_caller]
    fn after(self, label: &str) -> System {
        self.convert().placed(Side::After, label)
    }

    /// Names the system. A space remembers by this label what the system has seen, also in a save. By default it is the
    /// function's path, so renaming that function makes it start afresh. A closure's default label includes its line
    /// and column, which edits change. So if you save spaces, label each closure that reads events or changes.
    fn label(self, label: &str) -> System {
        System { label: Label::new(label), identity: Identity::Labelled, ..self.convert() }
    }
}

impl<Marker, F: Convert<Marker>> IntoSystem<Marker> for F {}

/// This trait cannot be named outside the crate, which seals [`IntoSystem`].
pub trait Convert<Marker>: Sized {
    #[track_caller]
    fn convert(self) -> System;
}

impl Convert<System> for System {
    fn convert(self) -> System {
        self
    }
}

impl<F: Fn(&mut Space) -> R + Send + Sync + 'static, R: Outcome> Convert<Space> for F {
    fn convert(self) -> System {
        let body = move |space: &mut Space, _: &[_]| {
            if let Some(error) = self(space).failure() {
                space.report(error);
            }
        };
        System::new::<F>(Needs::default(), Body::Exclusive(Arc::new(body)))
    }
}

macro_rules! exclusive_system {
    ($($T:ident),*) => {
        impl<F, R: Outcome, $($T: Any + Send + Sync),*> Convert<(Space, $($T),*)> for F
        where
            F: Fn(&mut Space, $(Shared<'_, $T>),*) -> R + Send + Sync + 'static,
        {
            fn convert(self) -> System {
                let mut needs = Needs::default();
                <($(Shared<'_, $T>,)*)>::declare(&mut needs);
                let body = move |space: &mut Space, shared: &[SharedValue]| {
                    let outcome = self(space, $(Shared::<$T>::find(shared).expect("the schedule has checked it")),*);
                    outcome.failure().into_iter().for_each(|error| space.report(error));
                };
                System::new::<F>(needs, Body::Exclusive(Arc::new(body)))
            }
        }
    };
}

exclusive_system!(A);
exclusive_system!(A, B);
exclusive_system!(A, B, C);

macro_rules! function_system {
    ($($T:ident $t:ident),*) => {
        // The bound on `&F` lets the compiler infer the parameters.
        impl<F: Send + Sync + 'static, R: Outcome, $($T: SystemParam + 'static),*> Convert<fn($($T),*)> for F
        where
            for<'f> &'f F: Fn($($T),*) -> R + Fn($($T::Item<'_>),*) -> R,
            Function<F, ($($T,)*)>: Fetching,
        {
            fn convert(self) -> System {
                // A system's error is reported through its commands, so one that may fail needs them.
                let mut needs = Needs { commands: R::MAY_FAIL, ..Needs::default() };
                needs.reads_ticks = <($($T,)*)>::READS_TICKS;
                <($($T,)*)>::declare(&mut needs);
                System::new::<F>(needs, Body::Fetching(Arc::new(Function::<F, ($($T,)*)>::new(self))))
            }
        }
    };
}

function_system!();
for_each_tuple!(function_system);
