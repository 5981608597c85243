//! Changes of state: all exits (`on_exit` systems), then all entries (`on_enter` systems), at the
//! start of a step and after each fixed step.
//!
//! A change first puts the exits and entries that it triggers on the space's waiting list. Each is
//! removed from the list only when it runs, so none is lost to a panic or to a condition that
//! delays it.
//!
//! A state is a resource, and writing that resource only requests a change. For each type of state, a space keeps a
//! *record* (an `Entered`) for each plan, which is a schedule's prepared form. The record has the value that was last
//! *entered*, and the waiting list. A *turn* is an item of that list: one `on_enter` or `on_exit` of one system. A
//! record is an *orphan* if its plan no longer exists, as after a load. *Format 1* is the first save format, which had
//! no such records.

use std::any::Any;
use std::sync::Arc;

use super::callers::enclosing_plans;
use super::plan::Plan;
use super::saved_readers::is_known_system;
use super::step::{Halt, Stepper};
use super::system::{System, Test};
use crate::component::Component;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::space::{Entered, Period, SeenState, Space, StateCopy, Succession, Time, Turn};
use crate::util::label::Label;
use crate::util::unwind::caught;

/// A value of a state that a system names.
pub(super) trait StateValue: Any + Send + Sync {
    fn ty(&self) -> ComponentType;
    fn equals(&self, other: &dyn StateValue) -> bool;
    /// Whether this is the value that was entered.
    fn is(&self, entered: Option<&StateCopy>) -> bool;
    /// Whether the space's resource has this value.
    fn is_asked_for(&self, space: &Space) -> bool;
    /// Whether no change is requested: the space's resource of this type equals `entered`. Only the type of `self`
    /// matters, not its value.
    fn is_settled(&self, space: &Space, entered: Option<&StateCopy>) -> bool;
}

impl<S: Component + PartialEq> StateValue for S {
    fn ty(&self) -> ComponentType {
        ComponentType::of::<S>()
    }

    fn equals(&self, other: &dyn StateValue) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn is(&self, entered: Option<&StateCopy>) -> bool {
        entered.and_then(StateCopy::get) == Some(self)
    }

    fn is_asked_for(&self, space: &Space) -> bool {
        space.resource() == Some(self)
    }

    fn is_settled(&self, space: &Space, entered: Option<&StateCopy>) -> bool {
        space.resource::<S>() == entered.and_then(StateCopy::get)
    }
}

/// One `on_enter` or `on_exit`.
#[derive(Clone)]
pub(super) struct Trigger {
    pub value: Arc<dyn StateValue>,
    pub is_entry: bool,
    /// The trigger's position among all the system's conditions, which identifies it in saves of
    /// format 1.
    pub condition: usize,
}

/// One `in_state`, as positions in a plan's [`States`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Gate {
    machine: usize,
    value: usize,
}

/// Stands for all the `in_state`s of one system, as one bit, so that a set of them is a `u64`. Systems that run in
/// the same states have the same bit, and the states are tested once for all of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct GateBit(pub u64);

impl GateBit {
    /// For a system that runs in every state.
    pub(super) const NONE: Self = Self(0);
    /// For an exit or an entry, which does not run at its position in the schedule.
    pub(super) const TRANSITION: Self = Self(1 << 63);
    /// For all further combinations of states, once the bits have run out. The result of a test must not be remembered
    /// under this bit.
    pub(super) const SHARED: Self = Self(1 << 62);
}

/// Whether the code that runs some systems must test their states.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gating {
    /// It skips the systems whose states do not hold, and the exits and entries.
    ByStates,
    /// The caller has decided that all the systems are to run.
    None,
}

impl Gating {
    /// The sets of [gates](GateBit) that count as open and as closed without a test.
    #[inline]
    pub(super) fn known_gates(self) -> (u64, u64) {
        match self {
            Self::ByStates => (0, GateBit::TRANSITION.0),
            Self::None => (u64::MAX, 0),
        }
    }
}

/// All that a plan does with states.
#[derive(Default)]
pub(super) struct States {
    machines: Vec<Machine>,
    transitions: Vec<Transition>,
    /// The combinations of gates that have a [`GateBit`] of their own, by the bit's position.
    combinations: Vec<Vec<Gate>>,
}

/// The state machine of one type of state.
struct Machine {
    ty: ComponentType,
    /// A hash of the labels of this state's exits and entries, under which a space keeps the plan's record. See
    /// [`Entered::key`]. It is 0 if the plan has no exit or entry of this type.
    key: u64,
    /// The different values that systems name. There is at least one.
    values: Vec<Arc<dyn StateValue>>,
    watchers: Vec<Watcher>,
    /// Whether any of the state's exits or entries is a system without a fixed rate.
    has_frame_watcher: bool,
}

struct Watcher {
    trigger: Trigger,
    turn: Turn,
}

/// A system that runs on entering or leaving a state.
struct Transition {
    position: usize,
    is_entry: bool,
    /// For each of the system's triggers, the position of its machine and its turn. All must be due
    /// for the system to run.
    turns: Vec<(usize, Turn)>,
    gates: Vec<Gate>,
    conditions: Vec<Test>,
}

/// How far one plan has got in one change of states.
#[derive(Clone, Default)]
struct Progress<'p> {
    have_run: Vec<&'p Label>,
    /// The positions of the exits whose `in_state` has held at some point during the change. They
    /// may run even if it no longer holds, so that a nested state is left together with its outer
    /// state.
    exits_in_play: Vec<usize>,
}

impl States {
    pub(super) fn is_empty(&self) -> bool {
        self.machines.is_empty()
    }

    /// The gate for a value, which is added if it is new.
    pub(super) fn gate(&mut self, value: &Arc<dyn StateValue>) -> Gate {
        let ty = value.ty();
        let machine = self.machines.iter().position(|known| known.ty == ty).unwrap_or_else(|| {
            let (values, watchers) = Default::default();
            self.machines.push(Machine { ty, key: 0, values, watchers, has_frame_watcher: false });
            self.machines.len() - 1
        });
        let values = &mut self.machines[machine].values;
        let value = values.iter().position(|known| known.equals(&**value)).unwrap_or_else(|| {
            values.push(value.clone());
            values.len() - 1
        });
        Gate { machine, value }
    }

    /// The bit for a combination of gates, which is added if it is new.
    pub(super) fn bit_for(&mut self, gates: &[Gate]) -> GateBit {
        if gates.is_empty() {
            return GateBit::NONE;
        }
        if let Some(position) = self.combinations.iter().position(|known| known == gates) {
            return GateBit(1 << position);
        }
        let bit = GateBit(1 << self.combinations.len());
        if bit != GateBit::SHARED {
            self.combinations.push(gates.to_vec());
        }
        bit
    }

    pub(super) fn add_transition(
        &mut self,
        system: &System,
        position: usize,
        mut gates: Vec<Gate>,
    ) {
        let mut turns = Vec::new();
        for (number, trigger) in system.triggers.iter().enumerate() {
            let turn = Turn { system: system.label.clone(), number };
            let gate @ Gate { machine, .. } = self.gate(&trigger.value);
            // An exit may run after its state was left, however long it is delayed, so it is not
            // gated on that state.
            if !trigger.is_entry {
                gates.retain(|&other| other != gate);
            }
            turns.push((machine, turn.clone()));
            let machine = &mut self.machines[machine];
            // Mixing in the trigger's number gives different keys to two state types that have the
            // same systems.
            machine.key = system.label.mixed_into(machine.key.wrapping_add(number as u64));
            machine.has_frame_watcher |= system.periods.is_empty();
            machine.watchers.push(Watcher { trigger: trigger.clone(), turn });
        }
        let is_entry = system.triggers.iter().any(|trigger| trigger.is_entry);
        let conditions = system.conditions.clone();
        self.transitions.push(Transition { position, is_entry, turns, gates, conditions });
    }

    #[inline]
    pub(super) fn passes(&self, space: &Space, gates: &[Gate]) -> bool {
        gates.iter().all(|gate| {
            let machine = &self.machines[gate.machine];
            machine.values[gate.value].is(machine.entered_value(space))
        })
    }

    fn uses(&self, ty: ComponentType) -> bool {
        self.machines.iter().any(|machine| machine.ty == ty)
    }

    /// Whether there is nothing to do: no state has changed, and no waiting exit or entry could
    /// run.
    #[inline]
    fn is_at_rest(&self, space: &Space, plan: &Plan) -> bool {
        let has_waiting = |machine: &Machine| {
            space.entered(machine.ty, machine.key).is_some_and(|own| !own.waiting.is_empty())
        };
        let might_run = |transition: &Transition| {
            self.is_waiting(space, transition)
                && self.passes(space, &transition.gates)
                && plan.system(transition.position).applies(space)
        };
        self.machines.iter().all(|machine| machine.is_at_rest(space, plan))
            && !(self.machines.iter().any(has_waiting) && self.transitions.iter().any(might_run))
    }

    /// The positions of the exits that run only in certain states, and whose states the space is in.
    fn gated_exits_in_play(&self, space: &Space) -> impl Iterator<Item = usize> {
        let is_in_play = |transition: &&Transition| {
            !transition.is_entry
                && !transition.gates.is_empty()
                && self.passes(space, &transition.gates)
        };
        self.transitions.iter().filter(is_in_play).map(|transition| transition.position)
    }

    /// Takes a transition off the waiting list, unless its states or conditions delay it. Returns
    /// whether it should run.
    fn take_turn(
        &self,
        space: &mut Space,
        transition: &Transition,
        system: &System,
        progress: &Progress<'_>,
    ) -> bool {
        let is_in_play = progress.exits_in_play.contains(&transition.position)
            || self.passes(space, &transition.gates);
        let can_run = is_in_play
            && transition.conditions.iter().all(|holds| holds(space))
            && system.applies(space);
        if !can_run {
            return false;
        }
        let mut taken = 0;
        for (machine, turn) in &transition.turns {
            let Machine { ty, key, .. } = self.machines[*machine];
            if let Some(entered) = space.entered_mut(ty, key) {
                taken += entered.waiting.extract_if(.., |waiting| waiting == turn).count().min(1);
            }
        }
        taken == transition.turns.len()
    }

    fn is_waiting(&self, space: &Space, transition: &Transition) -> bool {
        transition.turns.iter().any(|(machine, turn)| {
            let Machine { ty, key, .. } = self.machines[*machine];
            space.entered(ty, key).is_some_and(|entered| entered.waiting.contains(turn))
        })
    }
}

impl Watcher {
    /// Whether the trigger's condition is met: its state is entered for an entry, or is not entered
    /// for an exit.
    fn is_passed(&self, entered: Option<&StateCopy>) -> bool {
        self.trigger.value.is(entered) == self.trigger.is_entry
    }
}

impl Machine {
    fn entered_value<'s>(&self, space: &'s Space) -> Option<&'s StateCopy> {
        space.entered(self.ty, self.key)?.value.as_ref()
    }

    /// Whether the space's record of this state needs no update, which is so in nearly every step.
    #[inline]
    fn is_at_rest(&self, space: &Space, plan: &Plan) -> bool {
        match space.entered(self.ty, self.key) {
            Some(entered) => {
                !entered.is_postponed
                    && entered.owner.as_ptr() == Arc::as_ptr(&plan.token)
                    && self.values[0].is_settled(space, entered.value.as_ref())
            }
            None => {
                let may_inherit = space.schedule_memory().is_some_and(|memory| {
                    let has_orphan = memory.states.iter().any(|state| self.can_inherit(state));
                    !memory.blank_states.contains(&self.key)
                        && (has_orphan || !memory.seen_states.is_empty())
                });
                (!may_inherit || self.watchers.is_empty()) && self.values[0].is_settled(space, None)
            }
        }
    }

    /// A copy of the state's resource. A value that cannot be copied is remembered only if a system names it.
    fn copy_resource(&self, space: &Space) -> Option<StateCopy> {
        let copy = space.copy_state_resource(self.ty);
        if self.values[0].is_settled(space, copy.as_ref()) {
            return copy;
        }
        let named = self.values.iter().find(|value| value.is_asked_for(space))?;
        Some(space.borrow_state(self.ty, named.clone()))
    }

    fn can_inherit(&self, state: &Entered) -> bool {
        state.ty == self.ty
            && state.succession != Succession::Closed
            && state.owner.strong_count() == 0
    }

    /// A copy of the plan's record in the space, or a new one.
    fn record(&self, space: &mut Space, plan: &Plan) -> Entered {
        let is_blank = space.schedule_memory_mut().blank_states.contains(&self.key);
        let (value, waiting) = match space.entered(self.ty, self.key).cloned() {
            Some(own) => (own.value, own.waiting),
            None if is_blank || self.watchers.is_empty() => (None, Vec::new()),
            None => self.inherit(space, plan).unwrap_or_else(|| self.read_format_1(space, plan)),
        };
        Entered {
            ty: self.ty,
            key: self.key,
            value,
            waiting,
            is_postponed: false,
            succession: if plan.is_one_off { Succession::Closed } else { Succession::Open },
            owner: Arc::downgrade(&plan.token),
        }
    }

    /// Inherits the record of a schedule that no longer exists. That situation arises when the program's functions have
    /// been moved or added to since the save, which changes the key. The old record is kept, in case its own schedule
    /// has just not been created yet.
    fn inherit(&self, space: &mut Space, plan: &Plan) -> Option<(Option<StateCopy>, Vec<Turn>)> {
        let memory = space.schedule_memory_mut();
        let is_noted = |seen: &SeenState| {
            self.watchers.iter().any(|watcher| watcher.turn.system == seen.system)
        };
        if plan.is_one_off || memory.seen_states.iter().any(is_noted) {
            return None;
        }
        let orphans = memory.states.iter_mut().filter(|state| self.can_inherit(state));
        let orphan =
            orphans.min_by_key(|state| (state.succession == Succession::Taken, state.key == 0))?;
        let is_first_heir = orphan.succession == Succession::Open;
        orphan.succession = Succession::Taken;
        let value = orphan.value.clone();
        let is_ours = |turn: &Turn| self.watchers.iter().any(|watcher| watcher.turn == *turn);
        let (waiting, unclaimed): (Vec<_>, Vec<_>) =
            orphan.waiting.iter().cloned().partition(is_ours);
        if is_first_heir {
            for turn in unclaimed {
                space.report(Error::UnclaimedReader { label: turn.system.text.as_str().into() });
            }
        }
        Some((value, waiting))
    }

    /// Stops further schedules from inheriting the records that have been inherited already, since
    /// those records are now out of date.
    fn close_successions(&self, space: &mut Space) {
        for state in &mut space.schedule_memory_mut().states {
            if state.ty == self.ty && state.succession == Succession::Taken {
                state.succession = Succession::Closed;
            }
        }
    }

    /// Builds a record from what each system had last seen, according to a save of format 1. If the save has no such
    /// notes, the effect is to enter the current state.
    fn read_format_1(&self, space: &mut Space, plan: &Plan) -> (Option<StateCopy>, Vec<Turn>) {
        let value = self.copy_resource(space);
        let notes = &mut space.schedule_memory_mut().seen_states;
        let mut saw_state = Vec::new();
        for Watcher { trigger, turn } in &self.watchers {
            // A system with only one trigger is recognised even if it has gained or lost a
            // condition.
            let has_one =
                plan.systems().any(|own| own.label == turn.system && own.triggers.len() == 1);
            let is_its = |seen: &mut SeenState| {
                seen.system == turn.system && (has_one || seen.condition == trigger.condition)
            };
            saw_state.push(notes.extract_if(.., is_its).count() > 0);
        }
        let watchers = || self.watchers.iter().zip(saw_state.iter().copied());
        let was_changing =
            watchers().any(|(own, saw)| saw && !own.trigger.value.is(value.as_ref()));

        let mut waiting = Vec::new();
        for (watcher, saw) in watchers() {
            if !watcher.is_passed(value.as_ref()) || saw == watcher.trigger.is_entry {
                continue;
            }
            // A saved note whose label matches no system most likely belonged to this system before it was moved or
            // renamed. The system has then run for this state already, and is not queued again.
            if watcher.trigger.is_entry && !was_changing && !plan.is_one_off {
                let is_orphan =
                    |seen: &&mut SeenState| !seen.is_inherited && !is_known_system(&seen.system);
                if let Some(orphan) = notes.iter_mut().find(is_orphan) {
                    orphan.is_inherited = true;
                    continue;
                }
            }
            waiting.push(watcher.turn.clone());
        }
        (value, waiting)
    }

    /// Enters the value that the resource has, and queues the exits and entries that the change
    /// triggers. If one of them is in `have_run`, the states are triggering each other in a cycle,
    /// and the change is postponed.
    fn note_change(&self, space: &mut Space, plan: &Plan, have_run: &[&Label]) {
        let is_new_here = space.entered(self.ty, self.key).is_none();
        let mut record = self.record(space, plan);
        if !self.values[0].is_settled(space, record.value.as_ref()) {
            // If this schedule has only just inherited the record, the change was requested before
            // the load, and other schedules that inherit the record must still see it.
            if !is_new_here {
                self.close_successions(space);
            }
            let new = self.copy_resource(space);
            let is_due = |watcher: &&Watcher| {
                watcher.is_passed(new.as_ref()) && !watcher.is_passed(record.value.as_ref())
            };
            let due: Vec<_> = self.watchers.iter().filter(is_due).map(|own| &own.turn).collect();
            if due.iter().any(|turn| have_run.contains(&&turn.system)) {
                record.is_postponed = true;
            } else {
                // A delayed exit or entry is no longer due once the state has changed back.
                record.waiting.retain(|turn| {
                    let mut watchers = self.watchers.iter();
                    watchers.any(|own| own.turn == *turn && own.is_passed(new.as_ref()))
                });
                record.waiting.extend(due.into_iter().cloned());
                record.value = new;
            }
        }

        space.set_entered(record);
    }
}

impl Stepper<'_, '_> {
    /// Like [`Self::change_states`], for the start of a step. A change that was postponed because states trigger each
    /// other in a cycle is not made here if all the state's exits and entries have fixed rates. It waits for the next
    /// fixed step, or the cycle's speed would depend on the frame rate.
    pub(super) fn change_states_at_start(&mut self, plan: &Plan, now: f64) -> Result<(), Halt> {
        let waits_for_rate = |machine: &Machine, space: &Space| {
            plan.root.has_rates()
                && !machine.has_frame_watcher
                && space.entered(machine.ty, machine.key).is_some_and(|own| own.is_postponed)
        };
        self.change_states_except(plan, now, &waits_for_rate)
    }

    /// Updates the entered states to match their resources. `now` is the time on the clock of the
    /// plan's rates.
    pub(super) fn change_states(&mut self, plan: &Plan, now: f64) -> Result<(), Halt> {
        self.change_states_except(plan, now, &|_, _| false)
    }

    fn change_states_except(
        &mut self,
        plan: &Plan,
        now: f64,
        is_left_out: &dyn Fn(&Machine, &Space) -> bool,
    ) -> Result<(), Halt> {
        if self.guarded(|space| plan.states.is_at_rest(space, plan))? {
            return Ok(());
        }
        // The schedules that enclose this one change state with it. Otherwise this schedule's
        // systems could run in a state before the enclosing schedules' entries had run.
        enclosing_plans(std::ptr::from_ref(self.space), |enclosing| {
            let mut plans = enclosing.to_vec();
            plans.push((plan, 0));
            self.run_transitions(&plans, now, &|machine, space| {
                !plan.states.uses(machine.ty) || is_left_out(machine, space)
            })
        })
    }

    /// Runs the exits and entries that are due. Each plan comes with how many levels out from the
    /// innermost it is. An entry may request another state, so this repeats until a round runs no
    /// system. Each system runs at most once.
    fn run_transitions(
        &mut self,
        plans: &[(&Plan, usize)],
        now: f64,
        is_left_out: &dyn Fn(&Machine, &Space) -> bool,
    ) -> Result<(), Halt> {
        let mut all_progress = vec![Progress::default(); plans.len()];
        loop {
            for (&(plan, _), progress) in plans.iter().zip(&mut all_progress) {
                self.guarded(|space| {
                    progress.exits_in_play.extend(plan.states.gated_exits_in_play(space));
                    for machine in &plan.states.machines {
                        if !is_left_out(machine, space) && !machine.is_at_rest(space, plan) {
                            machine.note_change(space, plan, &progress.have_run);
                        }
                    }
                })?;
            }
            let mut any_ran = false;
            for entries in [false, true] {
                for (&(plan, levels_out), progress) in plans.iter().zip(&mut all_progress) {
                    for transition in &plan.states.transitions {
                        let label = &plan.system(transition.position).label;
                        if transition.is_entry == entries
                            && plan.states.is_waiting(self.space, transition)
                            && !progress.have_run.contains(&label)
                            && self.run_transition(plan, transition, progress, levels_out, now)?
                        {
                            progress.have_run.push(label);
                            any_ran = true;
                        }
                    }
                }
            }
            if !any_ran {
                return Ok(());
            }
        }
    }

    /// Runs one exit or entry unless something delays it, and returns whether it ran.
    fn run_transition(
        &mut self,
        plan: &Plan,
        transition: &Transition,
        progress: &Progress<'_>,
        levels_out: usize,
        now: f64,
    ) -> Result<bool, Halt> {
        let system = plan.system(transition.position);
        let time = latest_step(&system.periods, now);
        self.space.push_clock(time.unwrap_or_else(|| self.space.schedule_time(levels_out)), false);
        let outcome =
            match caught(|| plan.states.take_turn(self.space, transition, system, progress)) {
                Ok(true) => self.run_one(plan, transition.position).map(|()| true),
                Ok(false) => Ok(false),
                Err(message) => Err(self.halt(Some(&system.label), message)),
            };
        self.space.pop_clock();
        outcome
    }
}

/// The clock of the latest step that a rate has taken by `now`. `periods` lists the enclosing
/// rates, outermost first, and then the rate itself. Returns `None` if `periods` is empty.
fn latest_step(periods: &[Period], mut now: f64) -> Option<Time> {
    let mut latest = None;
    for &period in periods {
        let step = Time::of_fixed_step(period, period.steps_reached(now));
        (now, latest) = (step.elapsed(), Some(step));
    }
    latest
}
