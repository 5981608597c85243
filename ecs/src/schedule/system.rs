//! Turning a plain function into a system.

use std::any::{Any, TypeId, type_name};
use std::panic::Location;
use std::sync::Arc;

use smol_str::SmolStr;

use super::outcome::Outcome;
use super::param::{Declare, Fetching, Function, Needs, Shared, SharedValue, SystemParam};
use crate::component::Component;
use crate::space::{Identity, Space};
use crate::storage::Storage;
use crate::util::label::Label;
use crate::util::tuples::for_each_tuple;

type Test = Arc<dyn Fn(&Space) -> bool + Send + Sync>;
type Prefetch = Arc<dyn Fn(&Storage) + Send + Sync>;
type Exclusive = Arc<dyn Fn(&mut Space, &[SharedValue]) + Send + Sync>;

#[derive(Clone)]
pub(super) enum Condition {
    Holds(Test),
    /// Holds when the test's answer has changed to this one since it was last asked. Before the first time,
    /// the answer counts as false.
    Turns(Test, bool),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Before,
    After,
}

/// A function with its label and run conditions, ready for a [`Schedule`](crate::Schedule).
#[derive(Clone)]
pub struct System {
    pub(super) label: Label,
    pub(super) identity: Identity,
    pub(super) conditions: Vec<Condition>,
    /// The labels that it is placed by.
    pub(super) order: Vec<(Side, SmolStr)>,
    /// The name of the plug-in that it came from.
    pub(super) plugin: Option<SmolStr>,
    /// The names of the plug-ins that that one is inside.
    pub(super) within: Vec<SmolStr>,
    pub(super) needs: Needs,
    /// For a system that takes the whole space, what starts to load the columns that it will use.
    pub(super) prefetch: Option<Prefetch>,
    pub(super) body: Body,
}

#[derive(Clone)]
pub(super) enum Body {
    Exclusive(Exclusive),
    Fetching(Arc<dyn Fetching>),
}

impl System {
    #[track_caller]
    fn new<F: 'static>(needs: Needs, body: Body) -> Self {
        let name = type_name::<F>();
        // The closures of one function all have the same name.
        let label = match (name.ends_with("{{closure}}"), Location::caller()) {
            (true, at) => Label::new(&format!("{name} at {}:{}", at.line(), at.column())),
            (false, _) => Label::new(name),
        };
        let identity = match size_of::<F>() {
            0 => Identity::Type(TypeId::of::<F>()),
            _ => Identity::Unknown,
        };
        let (conditions, order, plugin, within) = Default::default();
        Self { label, identity, conditions, order, plugin, within, needs, prefetch: None, body }
    }

    pub(crate) fn prefetching(self, prefetch: impl Fn(&Storage) + Send + Sync + 'static) -> Self {
        Self { prefetch: Some(Arc::new(prefetch)), ..self }
    }

    fn when(mut self, condition: Condition) -> Self {
        // One function may wait for different states in two schedules.
        if matches!(condition, Condition::Turns(..)) && self.identity != Identity::Labelled {
            self.identity = Identity::Unknown;
        }
        self.conditions.push(condition);
        self
    }

    fn placed(mut self, side: Side, label: &str) -> Self {
        self.order.push((side, label.into()));
        self
    }

    /// Whether it runs on entering or leaving a state.
    pub(super) fn awaits_turn(&self) -> bool {
        self.conditions.iter().any(|it| matches!(it, Condition::Turns(..)))
    }

    /// Whether the system is to run now. The last answer of each `Turns` test is kept among the space's
    /// cursors, so that it forks and saves. A turn waits while the system could not run anyway.
    #[inline(always)]
    pub(super) fn is_due(&self, space: &mut Space) -> bool {
        let (mut due, mut awaits_turn) = (true, false);
        for condition in &self.conditions {
            match condition {
                Condition::Holds(test) => due = due && test(space),
                Condition::Turns(..) => awaits_turn = true,
            }
        }
        if awaits_turn { self.takes_turn(space, due) } else { due }
    }

    /// The rest of [`is_due`](Self::is_due), given whether the plain conditions hold.
    #[inline(never)]
    fn takes_turn(&self, space: &mut Space, mut due: bool) -> bool {
        let can_run = due && self.applies(space);
        for (condition, number) in self.conditions.iter().zip(0..) {
            let Condition::Turns(test, to) = condition else { continue };
            let label =
                Label::new(&smol_str::format_smolstr!("{} in state {number}", self.label.text));
            let holds = test(space);
            if holds == *to {
                due &= can_run && remember(space, label, holds) != holds;
            } else {
                remember(space, label, holds);
                due = false;
            }
        }
        due
    }

    /// Whether the space has the resources that the system needs.
    #[inline]
    pub(super) fn applies(&self, space: &Space) -> bool {
        self.needs.resources.iter().all(|present| present(space))
    }
}

/// Notes whether something holds, and returns whether it did.
fn remember(space: &mut Space, label: Label, holds: bool) -> bool {
    let position =
        space.extras.as_ref().and_then(|it| it.cursors.iter().position(|it| it.0 == label));
    match (position, holds) {
        (None, true) => space.extras().cursors.push((label, 1)),
        (Some(position), false) => _ = space.extras().cursors.remove(position),
        _ => {}
    }
    position.is_some()
}

fn is_in<S: Component + PartialEq>(state: S) -> Test {
    Arc::new(move |space| space.resource() == Some(&state))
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
    /// Runs the system only in the spaces and steps for which `condition` holds. It is asked just
    /// before the system would run. Events and changes wait for the system meanwhile.
    #[track_caller]
    fn run_if(self, condition: impl Fn(&Space) -> bool + Send + Sync + 'static) -> System {
        self.convert().when(Condition::Holds(Arc::new(condition)))
    }

    /// Runs the system only while the space's resource of this type, its *state*, has this value.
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
        self.convert().when(Condition::Holds(is_in(state)))
    }

    /// Runs the system once whenever it finds the space in this [state](Self::in_state), and did not at its
    /// last turn. The space remembers that by the system's [label](Self::label).
    #[track_caller]
    fn on_enter<S: Component + PartialEq>(self, state: S) -> System {
        self.convert().when(Condition::Turns(is_in(state), true))
    }

    /// Runs the system once whenever it finds that the space has left this [state](Self::in_state).
    #[track_caller]
    fn on_exit<S: Component + PartialEq>(self, state: S) -> System {
        self.convert().when(Condition::Turns(is_in(state), false))
    }

    /// Places the system ahead of the one with this label, or of all those of the plug-in with this name. A
    /// default label may be given without its modules.
    #[track_caller]
    fn before(self, label: &str) -> System {
        self.convert().placed(Side::Before, label)
    }

    /// Places the system somewhere after what has this label, as for [`before`](Self::before).
    #[track_caller]
    fn after(self, label: &str) -> System {
        self.convert().placed(Side::After, label)
    }

    /// Names the system. A space remembers by this label what the system has seen, also in a save.
    /// By default it is the function's path, so renaming that function makes it start afresh. A
    /// closure's default holds its line and column: if you save, label one that reads events or changes, or that
    /// runs on entering or leaving a state.
    fn label(self, label: &str) -> System {
        System { label: Label::new(label), identity: Identity::Labelled, ..self.convert() }
    }
}

impl<Marker, F: Convert<Marker>> IntoSystem<Marker> for F {}

/// Cannot be named from outside, which seals [`IntoSystem`].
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
            self(space).failure().into_iter().for_each(|it| space.report(it))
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
        // The first bound on `&F` lets the compiler infer the parameters; the second is called.
        impl<F: Send + Sync + 'static, R: Outcome, $($T: SystemParam + 'static),*> Convert<fn($($T),*)> for F
        where
            for<'f> &'f F: Fn($($T),*) -> R + Fn($($T::Item<'_>),*) -> R,
        {
            fn convert(self) -> System {
                // A system's error is reported through its commands, so one that may fail needs them.
                let mut needs = Needs { commands: R::MAY_FAIL, ..Needs::default() };
                <($($T,)*)>::declare(&mut needs);
                System::new::<F>(needs, Body::Fetching(Arc::new(Function::<F, ($($T,)*)>::new(self))))
            }
        }
    };
}

function_system!();
for_each_tuple!(function_system);
