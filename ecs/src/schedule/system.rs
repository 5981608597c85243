//! Turning a plain function into a system.

use std::any::{TypeId, type_name};
use std::panic::Location;
use std::sync::Arc;

use super::param::{Declare, Fetching, Function, Needs, SystemParam};
use crate::space::{Identity, Space};
use crate::util::label::Label;
use crate::util::tuples::for_each_tuple;

type Condition = Box<dyn Fn(&Space) -> bool + Send + Sync>;

/// A function with its label and run conditions, ready for a [`Schedule`](crate::Schedule).
pub struct System {
    pub(super) label: Label,
    pub(super) identity: Identity,
    pub(super) conditions: Vec<Condition>,
    pub(super) needs: Needs,
    pub(super) body: Body,
}

pub(super) enum Body {
    Exclusive(Box<dyn Fn(&mut Space) + Send + Sync>),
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
        Self { label, identity, conditions: Vec::new(), needs, body }
    }
}

impl std::fmt::Debug for System {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.label.text)
    }
}

/// A function or closure that can be a system: one that takes up to twelve
/// [`SystemParam`]s, or just `&mut Space`. It keeps no state of its own; that belongs in the space.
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
    note = "a system is a `Fn` that returns nothing and takes `Query`, `Res`, `ResMut`, `Commands`, \
            `Shared`, `EventReader`, `EventWriter` or `Removed`, or only `&mut Space`"
)]
pub trait IntoSystem<Marker>: Convert<Marker> {
    /// Runs the system only in the spaces and steps for which `condition` holds. It is asked just
    /// before the system would run. Events and changes wait for the system meanwhile.
    #[track_caller]
    fn run_if(self, condition: impl Fn(&Space) -> bool + Send + Sync + 'static) -> System {
        let mut system = self.convert();
        system.conditions.push(Box::new(condition));
        system
    }

    /// Names the system. A space remembers by this label what the system has seen, also in a save.
    /// By default it is the function's path, so renaming that function makes it start afresh. A
    /// closure's default holds its line and column: label one that reads events or changes, if you save.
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

impl<F: Fn(&mut Space) + Send + Sync + 'static> Convert<Space> for F {
    fn convert(self) -> System {
        System::new::<F>(Needs::default(), Body::Exclusive(Box::new(self)))
    }
}

macro_rules! function_system {
    ($($T:ident $t:ident),*) => {
        // The first bound on `&F` lets the compiler infer the parameters; the second is called.
        impl<F: Send + Sync + 'static, $($T: SystemParam + 'static),*> Convert<fn($($T),*)> for F
        where
            for<'f> &'f F: Fn($($T),*) + Fn($($T::Item<'_>),*),
        {
            fn convert(self) -> System {
                let mut needs = Needs::default();
                <($($T,)*)>::declare(&mut needs);
                System::new::<F>(needs, Body::Fetching(Arc::new(Function::<F, ($($T,)*)>::new(self))))
            }
        }
    };
}

function_system!();
for_each_tuple!(function_system);
