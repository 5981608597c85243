//! A *fuse*, a countdown that panics at the Nth call of user code, and components whose every method counts as a call.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;

/// What the fuse panics with.
pub const BLOWN: &str = "the fuse blew";

thread_local! {
    static CALLS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    static MADE: Cell<u64> = const { Cell::new(0) };
    static ALIVE: RefCell<BTreeSet<u64>> = const { RefCell::new(BTreeSet::new()) };
    static DROPPED_TWICE: Cell<usize> = const { Cell::new(0) };
}

pub fn light(calls: usize) {
    CALLS_LEFT.set(Some(calls));
}

/// Returns whether the fuse blew.
pub fn put_out() -> bool {
    CALLS_LEFT.take().is_none()
}

pub fn burn() {
    let left = CALLS_LEFT.get();
    CALLS_LEFT.set(left.and_then(|left| left.checked_sub(1)));
    if left == Some(0) {
        // Unlike `panic!`, this prints nothing.
        std::panic::resume_unwind(Box::new(BLOWN));
    }
}

/// How many values have leaked, and how many were dropped twice or never made, since last asked.
pub fn take_census() -> (usize, usize) {
    (ALIVE.take().len(), DROPPED_TWICE.take())
}

/// Has a serial number that is alive from its making to its drop.
#[derive(Component, Deserialize)]
#[serde(from = "()")]
pub struct Fragile(u64);

impl Fragile {
    pub fn is_alive(&self) -> bool {
        ALIVE.with_borrow(|alive| alive.contains(&self.0))
    }
}

impl Default for Fragile {
    fn default() -> Self {
        burn();
        MADE.set(MADE.get() + 1);
        ALIVE.with_borrow_mut(|alive| alive.insert(MADE.get()));
        Self(MADE.get())
    }
}

impl Clone for Fragile {
    fn clone(&self) -> Self {
        assert!(self.is_alive());
        Self::default()
    }
}

impl From<()> for Fragile {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl Serialize for Fragile {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        assert!(self.is_alive());
        burn();
        out.serialize_unit()
    }
}

impl Drop for Fragile {
    fn drop(&mut self) {
        let was_alive = ALIVE.with_borrow_mut(|alive| alive.remove(&self.0));
        DROPPED_TWICE.set(DROPPED_TWICE.get() + usize::from(!was_alive));
        burn();
    }
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(tracked)]
pub struct Brittle {
    pub part: Fragile,
    pub level: u8,
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(sparse, tracked)]
pub struct Scarce(pub Fragile);

/// A derived component: a copy of the space makes it with `Default`, where the other components are cloned.
#[derive(Component, Default)]
#[component(derived)]
pub struct Rebuilt(pub Fragile);

/// Runs user code when it is remapped, and by its name comes before `Children` and `Parent`.
#[derive(Component, Clone, Serialize, Deserialize)]
pub struct Allies(pub BTreeSet<Ally>);

#[derive(Component, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ally(pub Entity);

impl Ord for Ally {
    fn cmp(&self, other: &Self) -> Ordering {
        burn();
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Ally {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
