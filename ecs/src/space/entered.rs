//! The states that a space has entered.
//!
//! A state's resource holds the requested value. Systems see a copy, the *entered* value, which
//! changes only when a schedule runs its `on_exit` and `on_enter` systems (its *exits* and
//! *entries*).

use std::any::Any;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

use super::schedule_memory::ScheduleMemory;
use super::state::Space;
use crate::component::Component;
use crate::component::canonical::Canonical;
use crate::component::remap::Mapper;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::storage::{AnyComponent, Table};
use crate::util::label::Label;
use crate::util::snug::push_snugly;

/// The entered state of one type, as one schedule sees it. Each schedule has its own record, since
/// the first schedule to see a change would otherwise hide it from the others.
#[derive(Clone)]
pub(crate) struct Entered {
    pub ty: ComponentType,
    /// A hash of the labels of the schedule's exits and entries for this type.
    pub key: u64,
    /// `None` if the space lacked the resource.
    pub value: Option<StateCopy>,
    /// The exits and entries that are due and have not run, mostly because a condition holds them back.
    pub waiting: Vec<Turn>,
    /// Whether a change was left for the next step, because states were triggering each other in a
    /// cycle.
    pub is_postponed: bool,
    pub succession: Succession,
    /// The schedule that owns the record. The pointer can no longer be upgraded once that schedule is dropped, or after
    /// a load.
    pub owner: Weak<()>,
}

/// Whether a schedule with different labels may inherit a record once the record's owner is
/// dropped.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Succession {
    Closed,
    Open,
    /// A schedule has inherited the record. Others may do so too until the state changes, since the
    /// owner may have been split into several schedules.
    Taken,
}

/// One `on_enter` or `on_exit` of one system.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub system: Label,
    /// The position of this `on_enter` or `on_exit` among those of the system.
    pub number: usize,
}

/// An entry from a save of format 1, in which each system recorded separately whether its state was
/// active.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SeenState {
    pub system: Label,
    /// The position of the `on_enter` or `on_exit` among all the system's conditions.
    pub condition: usize,
    /// Whether a system that now has a different label has inherited this entry.
    pub is_inherited: bool,
}

/// A value of a state. It never changes, so forks share it.
#[derive(Clone)]
pub(crate) enum StateCopy {
    /// A one-row table that holds the value, which is how resources are stored too.
    List(Arc<Table>),
    /// For a type that cannot be copied: an equal value that was passed to a system's condition,
    /// and its hash if it can be hashed.
    Borrowed { value: Arc<dyn Any + Send + Sync>, hash: Option<u64> },
}

impl StateCopy {
    pub(crate) fn get<S: Component>(&self) -> Option<&S> {
        match self {
            Self::List(list) => list.column()?.first(),
            Self::Borrowed { value, .. } => value.downcast_ref(),
        }
    }

    /// A hash of the value. Handles in it are hashed relative to the space that is being hashed, so that the space's id
    /// does not affect the result.
    pub(super) fn hash(&self) -> Result<Option<u64>, Error> {
        match self {
            Self::List(list) => hash_list(list).map(Some),
            Self::Borrowed { hash, .. } => Ok(*hash),
        }
    }

    /// Replaces the handles inside the value. The value is copied first, since forks share it.
    pub(crate) fn remap(&mut self, map: &mut Mapper<'_>) -> Result<(), Error> {
        if let Self::List(list) = self
            && list.holds_entities()
            && let Some(mut copy) = copy_list(list)
        {
            copy.remap(0..1, map)?;
            *list = Arc::new(copy);
        }
        Ok(())
    }
}

/// Hashes the value in a one-row table.
fn hash_list(list: &Table) -> Result<u64, Error> {
    let (mut hash, scratch) = (0, &mut Canonical::default());
    list.hash_values(list.list_type(), 0..1, scratch, |_, found| hash = found)?;
    Ok(hash)
}

/// Copies a one-row table by `Clone`, or else through serde, since a state need not be `Clone`.
fn copy_list(list: &Table) -> Option<Table> {
    let ty = list.list_type();
    if ty.descriptor().derived {
        return None;
    }
    let mut copy = Table::list(ty);
    if list.check_copy().is_ok() {
        copy.copy_from(list);
    } else {
        let value = list.first_any(ty)?.value().ok()?;
        copy.push_any(AnyComponent::from_value(ty, &value).ok()?);
    }
    Some(copy)
}

impl Space {
    /// A copy of a resource, if the space has it and it can be copied.
    pub(crate) fn copy_state_resource(&self, ty: ComponentType) -> Option<StateCopy> {
        let copy = self.id().scope(|| copy_list(self.resources.find(ty)?))?;
        Some(StateCopy::List(Arc::new(copy)))
    }

    /// A substitute for the copy of a resource that cannot be copied. `value` must equal the
    /// resource.
    pub(crate) fn borrow_state(
        &self,
        ty: ComponentType,
        value: Arc<dyn Any + Send + Sync>,
    ) -> StateCopy {
        let hash = self.id().hashing_scope(|| hash_list(self.resources.find(ty)?).ok());
        StateCopy::Borrowed { value, hash }
    }

    #[inline]
    pub(crate) fn entered(&self, ty: ComponentType, key: u64) -> Option<&Entered> {
        self.schedule_memory()?.states.iter().find(|state| state.key == key && state.ty == ty)
    }

    /// Stores a record in place of the one with its type and key.
    pub(crate) fn set_entered(&mut self, record: Entered) {
        let ScheduleMemory { states, blank_states, .. } = self.schedule_memory_mut();
        let position =
            states.iter().position(|state| state.ty == record.ty && state.key == record.key);
        blank_states.retain(|&key| key != record.key);
        if record.value.is_none() && record.waiting.is_empty() && !record.is_postponed {
            // A schedule without exits or entries (key 0) never inherits a record, so its key need
            // not be listed.
            if record.key != 0 {
                blank_states.push(record.key);
            }
            if let Some(position) = position {
                states.remove(position);
            }
        } else if let Some(position) = position {
            states[position] = record;
        } else {
            push_snugly(states, record);
        }
    }

    pub(crate) fn entered_mut(&mut self, ty: ComponentType, key: u64) -> Option<&mut Entered> {
        let memory = self.extras.as_mut()?.simulated.schedule_memory.as_mut()?;
        memory.states.iter_mut().find(|state| state.key == key && state.ty == ty)
    }
}
