//! What can go wrong in a space.

use std::fmt;
use std::sync::Arc;

use crate::entity::Entity;
use crate::util::spelling::{HINT_NAMES, Hint, nearest};

/// An entity as a message shows it: by its path where it has one.
#[derive(Clone, PartialEq, Eq)]
pub struct Subject {
    pub(crate) entity: Entity,
    pub(crate) path: Option<Box<str>>,
}

impl Subject {
    /// The entity's handle.
    pub fn entity(&self) -> Entity {
        self.entity
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{path} ({})", self.entity),
            None => write!(f, "entity {}", self.entity),
        }
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why an operation was refused. A refused operation has changed nothing.
///
/// ```
/// # use spaces_ecs::{Error, Space};
/// let mut cave = Space::new("cave");
/// let bat = cave.spawn(());
/// cave.despawn(bat)?;
/// assert!(matches!(cave.despawn(bat), Err(Error::Dead { .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// The entity was despawned, or has moved to another space.
    #[error("entity {entity} is dead: it was despawned or has left this space")]
    #[non_exhaustive]
    Dead { entity: Entity },

    /// The handle belongs to another space, or is [`Entity::DANGLING`].
    #[error("entity {entity} does not belong to this space")]
    #[non_exhaustive]
    WrongSpace { entity: Entity },

    /// The entity lacks a component.
    #[error("{subject} has no component {component}")]
    #[non_exhaustive]
    Missing { subject: Subject, component: &'static str },

    /// The entity is not among a query's results.
    #[error("{subject} does not match the query {query}")]
    #[non_exhaustive]
    Mismatch { subject: Subject, query: &'static str },

    /// A query that was to match one entity matches more, or none.
    #[error("{count} entities match the query {query}, and not exactly one")]
    #[non_exhaustive]
    NotSingle { query: &'static str, count: usize },

    /// A system is to go before or after a label that no system or plug-in of the schedule has.
    #[error("the system {system} is placed by the label {label:?}, which nothing in the schedule has{}", Hint(.nearest))]
    #[non_exhaustive]
    UnknownLabel { system: Box<str>, label: Box<str>, nearest: Option<Box<str>> },

    /// Each of these systems is to run before the next, and the last before the first.
    #[error("these systems are each to run before the next, in a circle: {}", .systems.join(", "))]
    #[non_exhaustive]
    OrderCycle { systems: Box<[Box<str>]> },

    /// An array that is to be [scattered](crate::many::scatter) has another length than the spaces need.
    #[error("the spaces have {needed} of {component} in all, and {given} were given")]
    #[non_exhaustive]
    WrongCount { component: &'static str, needed: usize, given: usize },

    /// One entity was given twice where all must differ.
    #[error("{subject} is listed twice")]
    #[non_exhaustive]
    Repeated { subject: Subject },

    /// The entity would become its own ancestor.
    #[error("{subject} cannot be its own ancestor")]
    #[non_exhaustive]
    Cycle { subject: Subject },

    /// A sibling already has the name.
    #[error("the name {name:?} is taken by {holder}")]
    #[non_exhaustive]
    NameTaken { name: Box<str>, holder: Box<Subject> },

    /// The text cannot be a name.
    #[error("{name:?} is not a name: a name is not empty, \".\" or \"..\", and has no \"/\"")]
    #[non_exhaustive]
    BadName { name: Box<str> },

    /// The text is not the address of an object in a collection of spaces.
    #[error("{address:?} is not an address of the form \"space:/path\"")]
    #[non_exhaustive]
    BadAddress { address: Box<str> },

    /// Nothing has the path or name. To keep a failed lookup cheap, `nearest` is suggested only if
    /// there are at most 256 names to search.
    #[error("nothing is named {name:?}{}", Hint(.nearest))]
    #[non_exhaustive]
    NotFound { name: Box<str>, nearest: Option<Box<str>> },

    /// A [`Value`](crate::Value) does not fit a component, or its type cannot be reached that way.
    #[error("{subject}: {cause}")]
    #[non_exhaustive]
    BadValue { subject: Box<Subject>, cause: Box<str> },

    /// None of the entity's components has the action.
    #[error("{subject} has no action {name:?}{}", Hint(.nearest))]
    #[non_exhaustive]
    NoAction { subject: Box<Subject>, name: Box<str>, nearest: Option<Box<str>> },

    /// Actions kept calling actions.
    #[error("actions call each other more than {limit} deep")]
    #[non_exhaustive]
    CallDepth { limit: usize },

    /// Two spaces, or two types, have a name that must be unique.
    #[error("more than one {kind} is named {name:?}")]
    #[non_exhaustive]
    Ambiguous { kind: &'static str, name: Box<str> },

    /// A [`Parcel`](crate::Parcel) could not be delivered to another space, and stays in its sender's outbox.
    #[error("a parcel for the space {to:?} stays in the outbox: {cause}")]
    #[non_exhaustive]
    Undelivered { to: Box<str>, cause: Box<Error> },

    /// A copy met a type that it cannot copy.
    #[error("{component} cannot be copied: derive Clone for it, or mark it #[component(derived)]")]
    #[non_exhaustive]
    NotCloneable { component: &'static str },

    /// The handles in a value cannot be replaced, or not without losing fields that serde skips. If a transfer or a
    /// copy returns this error, it has changed nothing. If the error is [reported](crate::Space::report) instead of
    /// returned, the rest of the operation was done.
    #[error("the handles in a {component} cannot be remapped: {cause}")]
    #[non_exhaustive]
    NotRemapped { component: &'static str, cause: Box<str> },

    /// A type has no `Serialize`, or its `Serialize` failed.
    #[error("{component} cannot be serialised: {cause}")]
    #[non_exhaustive]
    NotSerializable { component: &'static str, cause: Box<str> },

    /// A space can be restored only from one of its own forks.
    #[error("the space {name:?} is not a fork of this space")]
    #[non_exhaustive]
    Unrelated { name: Box<str> },

    /// More events waited than a space keeps, and the oldest were dropped.
    #[error("{lost} unread {event} events were dropped: no more than {limit} are kept")]
    #[non_exhaustive]
    EventOverflow { event: &'static str, lost: u64, limit: usize },

    /// Many events are waiting, and nobody is reading them. `reader` is the label of the one that is
    /// furthest behind, if there is any.
    #[error("{waiting} {event} events are waiting for {}", match .reader {
        Some(label) => format!("the reader {label:?}; if it is gone for good, call `forget_reader`"),
        None => "a first reader".into(),
    })]
    #[non_exhaustive]
    EventBacklog { event: &'static str, waiting: usize, reader: Option<Box<str>> },

    /// A system ran in a space for the first time after events of a type that it reads had been
    /// read by others and dropped.
    #[error(
        "the reader {reader} first ran after {missed} {event} events had been read by others and \
         dropped; to have them kept for it, let it run once before they are sent"
    )]
    #[non_exhaustive]
    LateReader { reader: Box<str>, event: &'static str, missed: u64 },

    /// Two schedules that both run on a space have systems with the same default label. The space
    /// keeps one read position in events and changes for both systems, so each misses what the
    /// other has seen.
    #[error(
        "two schedules have a system called {label}, and each misses the events and changes that the \
         other has seen: give them different labels, or the same `label` if that is meant"
    )]
    #[non_exhaustive]
    SharedLabel { label: Box<str> },

    /// A loaded space has a read position in events or changes for a system that has been renamed
    /// or removed.
    #[error(
        "the save remembers what the system {label:?} had seen, and no system has that label now: give it to \
         the system that is to carry on from there, or call `forget_reader`"
    )]
    #[non_exhaustive]
    UnclaimedReader { label: Box<str> },

    /// A step was too long for a fixed rate to catch up with, so the rate took none of its steps.
    #[error(
        "a step of {seconds} seconds holds more than {limit} fixed steps of {period} seconds, and none was taken"
    )]
    #[non_exhaustive]
    TooManySteps { seconds: f32, period: f32, limit: u64 },

    /// A plug-in was added twice with different rates or states, so it cannot be counted as one.
    #[error("the plug-in {plugin:?} is added twice, with different rates or states")]
    #[non_exhaustive]
    PluginConflict { plugin: Box<str> },

    /// Observers and hooks kept triggering each other, and the remaining calls were dropped.
    #[error("observers and hooks were stopped after setting off {limit} more")]
    #[non_exhaustive]
    Cascade { limit: usize },

    /// Errors were [reported](crate::Space::report) faster than the program collected them, and the excess was dropped.
    #[error("{count} more problems were not kept")]
    #[non_exhaustive]
    TooManyProblems { count: u64 },

    /// A system, hook or observer panicked.
    #[error("panicked: {message}")]
    #[non_exhaustive]
    Panic { message: Box<str> },

    /// An error of a subsystem or of your own: see [`Error::other`].
    #[error(transparent)]
    Other(Arc<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Wraps any error or message, to [report](crate::Space::report) it.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Other(error.into().into())
    }

    /// The error for an unknown `name`. It suggests the most similar of the `known` names, if their
    /// `count` is small.
    #[cold]
    pub(crate) fn not_found<'a>(
        name: &str,
        count: usize,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let nearest = (count <= HINT_NAMES).then(|| nearest(name, known)).flatten();
        Self::NotFound { name: name.into(), nearest: nearest.map(Into::into) }
    }
}

/// Why a [`Query`](crate::Query) has no item for a handle.
///
/// Gameplay code often asks for entities that do not match, and discards the answer. Unlike an [`Error`], this type
/// owns no memory, so discarding it costs nothing. `?` turns it into the `Error` of the same name.
///
/// ```
/// # use spaces_ecs::{GetError, prelude::*};
/// #[derive(Component)]
/// struct Health(u32);
///
/// let mut cave = Space::new("cave");
/// let rock = cave.spawn(());
/// assert!(matches!(cave.view::<&Health>().get(rock), Err(GetError::Mismatch { .. })));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `Error`")]
pub enum GetError {
    /// The entity was despawned, or has moved to another space.
    #[non_exhaustive]
    Dead { entity: Entity },
    /// The handle belongs to another space, or is [`Entity::DANGLING`].
    #[non_exhaustive]
    WrongSpace { entity: Entity },
    /// The entity is not among the query's results.
    #[non_exhaustive]
    Mismatch { entity: Entity, query: &'static str },
}

impl From<GetError> for Error {
    #[inline]
    fn from(error: GetError) -> Self {
        match error {
            GetError::Dead { entity } => Self::Dead { entity },
            GetError::WrongSpace { entity } => Self::WrongSpace { entity },
            GetError::Mismatch { entity, query } => {
                Self::Mismatch { subject: Subject { entity, path: None }, query }
            }
        }
    }
}

impl fmt::Display for GetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&Error::from(*self), f)
    }
}

impl std::error::Error for GetError {}
