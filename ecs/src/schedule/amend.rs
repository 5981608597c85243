//! Lets a binding to another language set the order and the states of its systems, without Rust types for states.

use std::any::Any;
use std::sync::Arc;

use super::run::Schedule;
use super::states::StateValue;
use super::system::System;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::space::{Space, StateCopy};
use crate::storage::Table;

/// Replaces the system that has this label with what `change` makes of it. The system keeps its position, unless a new
/// `before` or `after` moves it. After an error the schedule is as it was.
///
/// ```
/// # use spaces_ecs::{dynamic::amend_system, prelude::*};
/// let mut schedule = Schedule::new().with(Space::clear.label("draw")).with(Space::clear.label("think"));
/// amend_system(&mut schedule, "think", |think| think.before("draw"))?;
/// assert!(schedule.labels().eq(["think", "draw"]));
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
pub fn amend_system(
    schedule: &mut Schedule,
    label: &str,
    change: impl FnOnce(System) -> System,
) -> Result<(), Error> {
    let Some(position) = schedule.labels().position(|own| own == label) else {
        return Err(Error::other(format!("the schedule has no system called {label:?}")));
    };
    let changed = change(schedule.plan.system(position).clone());
    schedule.plan.replace(position, changed)
}

/// A value of a [state](crate::IntoSystem::in_state) whose type is a [`StructType`](crate::dynamic::StructType) with
/// one field, which is an integer. A C enum is represented in this way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumberedState {
    ty: ComponentType,
    number: i64,
}

impl NumberedState {
    /// Fails if the type has another shape, or its field cannot hold the number.
    pub fn new(ty: ComponentType, number: i64) -> Result<Self, Error> {
        let Some(field) = ty.descriptor().run_time.and_then(|own| own.only_integer()) else {
            return Err(Error::other(format!(
                "{ty:?}: a state has one field, which is an integer"
            )));
        };
        if !field.numbers.contains(&number) {
            return Err(Error::other(format!("{ty:?}: its field cannot hold the state {number}")));
        }
        Ok(Self { ty, number })
    }

    /// As [`IntoSystem::in_state`](crate::IntoSystem::in_state).
    pub fn during(self, mut system: System) -> System {
        system.states.push(Arc::new(self));
        system
    }

    /// As [`IntoSystem::on_enter`](crate::IntoSystem::on_enter).
    pub fn on_enter(self, system: System) -> System {
        system.triggered_by(Arc::new(self), true)
    }

    /// As [`IntoSystem::on_exit`](crate::IntoSystem::on_exit).
    pub fn on_exit(self, system: System) -> System {
        system.triggered_by(Arc::new(self), false)
    }

    fn number_in(&self, list: &Table) -> Option<i64> {
        list.first_any(self.ty)?.only_integer()
    }

    fn asked_for(&self, space: &Space) -> Option<i64> {
        self.number_in(space.resources.find(self.ty)?)
    }

    fn entered(&self, entered: Option<&StateCopy>) -> Option<i64> {
        match entered? {
            StateCopy::List(list) => self.number_in(list),
            StateCopy::Borrowed { value, .. } => Some(value.downcast_ref::<Self>()?.number),
        }
    }
}

impl StateValue for NumberedState {
    fn ty(&self) -> ComponentType {
        self.ty
    }

    fn equals(&self, other: &dyn StateValue) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn is(&self, entered: Option<&StateCopy>) -> bool {
        self.entered(entered) == Some(self.number)
    }

    fn is_asked_for(&self, space: &Space) -> bool {
        self.asked_for(space) == Some(self.number)
    }

    fn is_settled(&self, space: &Space, entered: Option<&StateCopy>) -> bool {
        self.asked_for(space) == self.entered(entered)
    }
}
