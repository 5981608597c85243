//! Events that leave the simulation for something that cannot be rolled back, such as audio.
//!
//! A *branch* identifies one course of a space's history. A rollback starts a new branch, so a step that runs again on
//! another branch is a replay.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;
use smol_str::SmolStr;

use super::events::EventReader;
use super::param::{Context, Declare, Needs, Res};
use super::system::{IntoSystem, System};
use crate::component::Component;
use crate::entity::SpaceId;
use crate::space::Time;
use crate::storage::Branch;

/// For how many calls of `take` an event is remembered.
const MEMORY: u64 = 1024;

/// Hands each event of type `E` to audio or a UI exactly once, even though a replay after a
/// rollback sends it again.
///
/// An event of a replay is passed on only if the same step of the same space did not send an equal
/// event before. So the new events of a corrected prediction are delivered, and the others are not
/// delivered twice. That holds for rollbacks that span up to 1,024 calls of [`take`](Self::take).
///
/// ```
/// # use spaces_ecs::{Outlet, prelude::*};
/// #[derive(Component, Clone, Debug, PartialEq)]
/// struct Bang;
///
/// let bangs = Outlet::<Bang>::new();
/// let schedule = Schedule::new().with(|mut out: EventWriter<Bang>| out.send(Bang)).with(bangs.system());
/// let mut range = Space::new("range");
/// let before = range.snapshot()?;
/// schedule.run([&mut range], 0.1)?;
/// range.restore(&before)?;
/// schedule.run([&mut range], 0.1)?;
/// assert_eq!(bangs.take(), [("range".to_owned(), Bang)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Outlet<E>(Arc<Mutex<Heard<E>>>);

struct Heard<E> {
    /// Keyed by the space's id, its name and the step's number. Forks with different names are not
    /// replays of each other.
    steps: BTreeMap<(SpaceId, SmolStr, u64), Step<E>>,
    fresh: Vec<(SmolStr, E)>,
    takes: u64,
}

/// The events that have been received from one step of one space.
struct Step<E> {
    known: Vec<E>,
    /// The branch of history that last ran the step, and how many of the known events it has sent so far.
    latest: (Branch, usize),
    /// How many calls of `take` there had been when the step last ran.
    takes: u64,
}

/// Which space a system is in, and on which branch of its history.
pub(super) struct Place<'s, E>(SpaceId, Branch, &'s SmolStr, PhantomData<fn() -> E>);

impl<'s, E> Place<'s, E> {
    pub(super) fn open(context: &Context<'s>) -> Option<Self> {
        let space = context.space;
        Some(Self(space.id(), space.storage.branch(), &space.name, PhantomData))
    }
}

impl<E> Declare for Place<'_, E> {
    fn declare(_: &mut Needs) {}
}

impl<E: Component + Clone + PartialEq> Outlet<E> {
    /// An outlet that has received no events.
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Heard { steps: BTreeMap::new(), fresh: Vec::new(), takes: 0 })))
    }

    /// The system that fills the outlet. Place it after the systems that send the events. Peers
    /// that compare checksums must all have this system or all lack it, since events are kept until
    /// their readers have read them. A second outlet of the same type needs its own
    /// [label](IntoSystem::label).
    pub fn system(&self) -> System {
        let heard = self.0.clone();
        let listen = move |mut events: EventReader<E>, place: Place<E>, time: Res<Time>| {
            let events = events.read();
            if !events.is_empty() {
                heard.lock().hear(&place, time.step(), events);
            }
        };
        listen.label(&format!("spaces::Outlet<{}>", E::NAME))
    }

    /// The events that are new since the last call, each with the name of its space, in the order of those
    /// names and then of sending.
    pub fn take(&self) -> Vec<(String, E)> {
        let Heard { steps, fresh, takes } = &mut *self.0.lock();
        *takes += 1;
        if takes.is_multiple_of(MEMORY / 8) {
            steps.retain(|_, step| *takes - step.takes <= MEMORY);
        }
        fresh.sort_by(|a, b| a.0.cmp(&b.0));
        fresh.drain(..).map(|(space, event)| (space.into(), event)).collect()
    }
}

impl<E: Clone + PartialEq> Heard<E> {
    fn hear(&mut self, &Place(space, branch, name, _): &Place<'_, E>, step: u64, events: &[E]) {
        let blank = || Step { known: Vec::new(), latest: (branch, 0), takes: 0 };
        let Step { known, latest, takes } =
            self.steps.entry((space, name.clone(), step)).or_insert_with(blank);
        // A schedule that runs several times within one step continues from its earlier count.
        let before = if latest.0 == branch { latest.1 } else { 0 };
        (*latest, *takes) = ((branch, before + events.len()), self.takes);
        // The known events that this run has sent again are moved to the front, so an identical
        // replay finds each event at the first position that it searches.
        for (matched, event) in (before..).zip(events) {
            let position =
                known[matched..].iter().position(|seen| seen == event).unwrap_or_else(|| {
                    self.fresh.push((name.clone(), event.clone()));
                    known.push(event.clone());
                    known.len() - 1 - matched
                });
            known.swap(matched, matched + position);
        }
    }
}

impl<E: Component + Clone + PartialEq> Default for Outlet<E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<E> fmt::Debug for Outlet<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<Self>())
    }
}
