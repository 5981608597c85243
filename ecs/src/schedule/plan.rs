//! A schedule's systems in their final order, with everything about them that can be computed before they run.
//!
//! Systems are grouped into *stages* of neighbours whose accesses do not conflict, and which can therefore run in
//! parallel. Only a stage's first system may have a condition, and only its last may have commands, so each system sees
//! exactly what it would in a serial run. A system's tick follows from its position, not from when it runs.
//!
//! A *reader* is a system whose progress a space must remember: one that reads events or changes, or waits for a
//! state to be entered or left. A reader *joins* a space once the space has the resources that it needs. From then on,
//! the space keeps events until that reader has read them.
//!
//! A *topic* is one type of event, or the removals of one component, and a *channel* holds a space's events of one
//! topic. A system's *cursor* in a space holds the tick at which it last looked for changes there.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use parking_lot::Mutex;

use super::call::Fetching;
use super::callers::mix_callers;
use super::parallel::SlowStages;
use super::param::SharedValue;
use super::plugin::Setup;
use super::rates::Level;
use super::states::{Gate, GateBit, States};
use super::system::{Body, System};
use super::{order, saved_readers};
use crate::error::Error;
use crate::space::{Channel, Listed, PlanId, ReaderList, Space, Topic};
use crate::util::label::Label;
use crate::util::unwind::caught;

#[derive(Default)]
pub(super) struct Plan {
    /// Changes whenever the systems or the plug-ins do.
    pub id: PlanId,
    pub systems: Vec<Planned>,
    /// Each stage, as a range of positions in `systems`.
    pub stages: Vec<Range<usize>>,
    pub slow_stages: SlowStages,
    pub readers: Arc<ReaderList>,
    /// Spaces hold weak references to this, by which they can tell that the schedule has been dropped or changed.
    pub token: Arc<()>,
    /// Whether the plan has rates or states. If not, a step is just its systems in order.
    pub is_structured: bool,
    /// Whether some system reads more of each space than its tables and resources: it takes the whole space, has a
    /// condition, sends events or looks for changes.
    pub has_demanding_system: bool,
    /// Whether readers must join at the start of a step, and not just before they run. That is so if a reader may be
    /// skipped in a step, or would miss the removals that earlier systems make.
    joins_early: bool,
    /// Whether the plan was made for a call of [`Space::run`].
    pub is_one_off: bool,
    /// The systems as a tree of fixed rates.
    pub root: Level,
    pub states: States,
    /// A hash of the labels of all systems. A space keeps the clock for `Schedule::run_inside` under a key made from
    /// it.
    labels_hash: u64,
    /// A hash of the labels of the systems with fixed rates, from which the key of their clock is made.
    rate_labels_hash: u64,
    pub shared: Vec<SharedValue>,
    /// What each plug-in installs in a space.
    pub plugins: Vec<Setup>,
    /// Those of `plugins` that install anything.
    pub setups: Vec<Setup>,
    /// If systems are timed, the time that each has taken since the last `Schedule::take_times`, by position.
    pub times: Option<Mutex<Vec<Duration>>>,
}

/// A system in a plan.
#[repr(C, align(64))] // The fields that each step reads come first, in one cache line.
pub struct Planned {
    /// The [bits](Topic::bit) of the events and removals that the system reads.
    pub(super) topics: u64,
    pub(super) gate: GateBit,
    /// The position after the last of the consecutive systems that run in the same states as this one. Where those
    /// states do not hold, a run jumps straight there.
    pub(super) gate_end: usize,
    /// The system's body, if it needs nothing but a call while it has no events to read. That is so if it takes
    /// parameters, has no condition and sends no events.
    pub(super) plain_body: Option<Arc<dyn Fetching>>,
    /// Where the system's cursor was last found in a space's list. It is tried first, since spaces that run one
    /// schedule mostly have the same list.
    pub(super) cursor_hint: AtomicUsize,
    pub(super) has_commands: bool,
    /// Whether the system sends or reads events.
    pub(super) has_channels: bool,
    /// Whether its conditions are to be tested just before it runs.
    pub(super) is_conditional: bool,
    pub(super) system: System,
    /// Its `in_state`s.
    pub(super) gates: Vec<Gate>,
    /// Its position among the plan's `readers`, if it is one.
    pub(super) reader: Option<usize>,
    /// While this lives, a loaded space does not report the reader's label as belonging to no system.
    _registration: Option<Arc<Label>>,
}

impl Planned {
    /// Whether the system is likely to go through its queries, so that prefetching their columns pays. One that waits
    /// for a condition, or for an event that has not been sent, is not.
    #[inline(always)]
    pub(super) fn is_likely_busy(&self, is_quiet: bool) -> bool {
        !self.is_conditional && (self.topics == 0 || !is_quiet)
    }

    /// Tests the system's conditions. If one fails, the space's tick still advances as if the
    /// system had run.
    #[inline(always)]
    pub(super) fn is_due(&self, space: &mut Space) -> Result<bool, Box<str>> {
        let is_due = !self.is_conditional
            || caught(|| self.system.conditions.iter().all(|holds| holds(space)))?;
        if !is_due {
            space.storage.advance_tick(1);
        }
        Ok(is_due)
    }

    /// Advances the space's tick past the system, and releases any lock on events that the system has leaked.
    #[inline(always)]
    pub(super) fn finish(&self, space: &mut Space) {
        space.storage.advance_tick(1);
        if self.has_channels
            && let Some(extras) = &mut space.extras
        {
            extras.simulated.channels.iter_mut().for_each(Channel::unlock);
        }
    }

    #[cfg(feature = "trace")]
    pub(super) fn enter_span(&self) -> tracing::span::EnteredSpan {
        tracing::info_span!("system", name = &*self.system.label.text).entered()
    }
}

impl Plan {
    pub(super) fn one_off() -> Self {
        Self { is_one_off: true, ..Self::default() }
    }

    pub(super) fn system(&self, position: usize) -> &System {
        &self.systems[position].system
    }

    /// The key of the clock that the systems see when another schedule's system runs them.
    pub(super) fn inner_clock_key(&self, space: &Space) -> u64 {
        mix_callers(space, self.labels_hash)
    }

    /// The key of the clock that the fixed rates count by.
    pub(super) fn rate_clock_key(&self, space: &Space) -> u64 {
        // If all systems have rates the two hashes are equal, and the keys must still differ.
        mix_callers(space, !self.rate_labels_hash)
    }

    pub(super) fn systems(&self) -> impl Iterator<Item = &System> {
        self.systems.iter().map(|planned| &planned.system)
    }

    pub(super) fn has_parallel_stage(&self) -> bool {
        self.stages.len() < self.systems.len()
    }

    /// Adds systems, in the positions that their `before` and `after` ask for. A system whose label is taken gets a
    /// number after it.
    #[track_caller]
    pub(super) fn add(&mut self, mut systems: Vec<System>) -> Result<(), Error> {
        self.id = PlanId::default();
        for at in 0..systems.len() {
            let name = systems[at].label.text.clone();
            for repeat in 2.. {
                if self
                    .systems()
                    .chain(&systems[..at])
                    .all(|other| other.label != systems[at].label)
                {
                    break;
                }
                systems[at].label = Label::new(&format!("{name} #{repeat}"));
                systems[at].shared_label = Some(name.clone());
            }
        }
        if self.systems().chain(&systems).any(|system| !system.order.is_empty()) {
            let (all, settled) =
                (Vec::from_iter(self.systems().chain(&systems)), self.systems.len());
            let order = order::sort(&all, settled)?;
            let kept = if order.iter().copied().take(settled).eq(0..settled) { settled } else { 0 };
            systems = order[kept..].iter().map(|&position| all[position].clone()).collect();
            if kept < settled {
                self.clear_systems();
            }
        }
        for system in systems {
            self.push(system);
        }
        Ok(())
    }

    /// Replaces the system at a position, and sorts the systems again. After an error the plan is unchanged.
    pub(super) fn replace(&mut self, position: usize, system: System) -> Result<(), Error> {
        let mut all = Vec::from_iter(self.systems());
        all[position] = &system;
        let sorted = Vec::from_iter(order::sort_again(&all)?.into_iter().map(|at| all[at].clone()));
        self.clear_systems();
        for system in sorted {
            self.push(system);
        }
        Ok(())
    }

    fn clear_systems(&mut self) {
        let Self { shared, plugins, setups, times, .. } = std::mem::take(self);
        *self = Self { shared, plugins, setups, times, ..Self::default() };
    }

    #[track_caller]
    fn push(&mut self, system: System) {
        let name = system.label.text.clone();
        if let Some(ty) = system.needs.access.clash {
            panic!("the system {name} borrows {ty} twice, at least once to write");
        }
        for (id, ty) in &system.needs.shared {
            let shared = self.shared.iter().any(|value| <dyn Any>::type_id(&**value) == *id);
            assert!(shared, "the system {name} needs a shared {ty}: call `share` before `with`");
        }

        let gates = Vec::from_iter(system.states.iter().map(|state| self.states.gate(state)));
        let gate = if system.triggers.is_empty() {
            self.states.bit_for(&gates)
        } else {
            GateBit::TRANSITION
        };
        self.place(&system, gates.clone());
        self.slow_stages.resize(self.stages.len());
        let gate_end = self.systems.len() + 1;
        let has_same_gate = |earlier: &&mut Planned| earlier.gate == gate && earlier.gates == gates;
        if gate != GateBit::NONE {
            for earlier in self.systems.iter_mut().rev().take_while(has_same_gate) {
                earlier.gate_end = gate_end;
            }
        }

        let needs = &system.needs;
        self.is_structured = self.root.has_rates() || !self.states.is_empty();
        // A reader of removals would miss what earlier systems remove in the step in which it joins.
        self.joins_early |= self.is_structured
            || needs.reads.iter().any(|topic| matches!(topic, Topic::Removals(_)));
        let is_reader = needs.reads_ticks || !needs.reads.is_empty() || !system.triggers.is_empty();
        let reader = is_reader.then(|| {
            // A new token makes spaces that hold the old list treat its schedule as gone.
            self.token = Arc::default();
            let list = Arc::make_mut(&mut self.readers);
            let (label, topics) = (system.label.clone(), needs.reads.clone());
            list.readers.push(Listed { label, topics, identity: system.identity });
            list.schedule = Arc::downgrade(&self.token);
            list.is_one_off = self.is_one_off;
            list.readers.len() - 1
        });
        let plain_body = match &system.body {
            Body::Fetching(body) if system.conditions.is_empty() && needs.writes.is_empty() => {
                Some(body.clone())
            }
            _ => None,
        };
        self.has_demanding_system |= plain_body.is_none() || needs.reads_ticks;
        let has_channels = !needs.reads.is_empty() || !needs.writes.is_empty();
        let _registration =
            (is_reader && !self.is_one_off).then(|| saved_readers::register(&system.label));
        // The conditions of an exit or an entry are tested earlier, before it is taken off the waiting list.
        let is_conditional = !system.conditions.is_empty() && system.triggers.is_empty();
        self.systems.push(Planned {
            topics: Topic::bits(&needs.reads),
            gate,
            gate_end,
            gates,
            plain_body,
            has_commands: needs.commands,
            cursor_hint: AtomicUsize::new(0),
            system,
            has_channels,
            is_conditional,
            reader,
            _registration,
        });
    }

    /// Gives the next system its place among the stages, rates and states.
    fn place(&mut self, system: &System, gates: Vec<Gate>) {
        let position = self.systems.len();
        self.labels_hash = system.label.mixed_into(self.labels_hash);
        if !system.periods.is_empty() {
            self.rate_labels_hash = system.label.mixed_into(self.rate_labels_hash);
        }
        if !system.triggers.is_empty() {
            self.root.push_rate(&system.periods);
            self.states.add_transition(system, position, gates);
            self.stages.push(position..position + 1);
            return;
        }

        let fetches = |system: &System| matches!(system.body, Body::Fetching(_));
        let can_run_beside = |Planned { system: earlier, .. }: &Planned| {
            fetches(earlier)
                && !earlier.needs.commands
                && !earlier.needs.access.clashes_with(&system.needs.access)
        };
        let last_stage = self.stages.last().map(|stage| &self.systems[stage.clone()]);
        let can_join = fetches(system)
            && system.conditions.is_empty()
            && last_stage.is_some_and(|stage| stage.iter().all(can_run_beside));
        let (mut root, stage) = (std::mem::take(&mut self.root), self.stages.len());
        let joins = root.push(self, (system, position), &system.periods, gates, (stage, can_join));
        self.root = root;
        match self.stages.last_mut() {
            Some(stage) if joins => stage.end += 1,
            _ => self.stages.push(position..position + 1),
        }
    }

    /// Registers the plan's readers with a space, at the start of a step.
    #[inline(always)]
    pub(super) fn subscribe(&self, space: &mut Space) {
        if !self.readers.readers.is_empty() {
            let (_, is_new) = space.subscribe(&self.readers);
            if is_new || (self.joins_early && space.has_absent_readers(&self.readers)) {
                self.join_readers(space, is_new);
            }
        }
    }

    /// The [bits](Topic::bit) of the topics whose readers may have events in a space, or may have yet to join it.
    #[inline]
    pub(super) fn busy_topics(&self, space: &mut Space) -> u64 {
        if space.extras.as_ref().is_some_and(|extras| extras.is_idle_for(self.id)) {
            0
        } else {
            space.busy_topics(&self.readers)
        }
    }

    /// Records that a system has looked for changes at the space's current tick, if it is one that does. Usually
    /// [`Fetching::run`] has done that already. It cannot in a system's first run, or where entities have been disabled.
    pub(super) fn record_run(&self, space: &mut Space, planned: &Planned) {
        let System { label, needs, .. } = &planned.system;
        if !needs.reads_ticks || !planned.system.applies(space) {
            return;
        }
        // A reader that was removed by `Space::forget_reader` joins again.
        if let Some(reader) = planned.reader
            && !space.has_joined(&self.readers, reader)
        {
            space.join(&self.readers, reader, false);
        }
        space.finish_look(label, &planned.cursor_hint, &needs.access.watched, space.storage.tick());
    }

    /// Makes each reader join a space that has the resources that it needs. A reader that reads no events joins in any
    /// case, since no event would be kept for it, and so it need not be asked again in each step.
    #[inline(never)]
    fn join_readers(&self, space: &mut Space, is_first_step: bool) {
        for planned in &self.systems {
            if let Some(reader) = planned.reader
                && !space.has_joined(&self.readers, reader)
                && (planned.topics == 0 || planned.system.applies(space))
            {
                space.join(&self.readers, reader, is_first_step);
            }
        }
    }

    /// Makes each reader join whose missing resource the space has since gained, so that events are kept for them.
    pub(super) fn admit_absent_readers(&self, space: &mut Space) {
        if space.has_absent_readers(&self.readers) {
            self.join_readers(space, false);
        }
    }

    /// Like [`Self::admit_absent_readers`], between two fixed steps. It also drops the events that have been read, as the
    /// end of a frame would. A reader that joins later starts at the oldest event that is kept, and that must not
    /// depend on where frames end.
    pub(super) fn admit_readers_and_drop_events(&self, space: &mut Space) {
        if space.has_absent_readers(&self.readers) {
            self.join_readers(space, false);
            space.extras().simulated.channels.iter_mut().for_each(Channel::drop_read);
        }
    }

    /// Opens the event channels that a system sends to, and subscribes it to those that it reads. It does nothing in a
    /// space that lacks a resource which the system needs.
    #[inline(always)]
    pub(super) fn open_channels(
        &self,
        space: &mut Space,
        Planned { system, reader, .. }: &Planned,
    ) {
        let is_ready = system.needs.writes.is_empty()
            && match *reader {
                Some(reader) => space.is_reading(&self.readers, reader),
                None => true,
            };
        if is_ready || !system.applies(space) {
            return;
        }
        for &topic in &system.needs.writes {
            space.open_channel(topic);
        }
        if let Some(reader) = reader.filter(|&reader| !space.has_joined(&self.readers, reader)) {
            space.join(&self.readers, reader, false);
        }
        // A reader that has lost events to an overflow was unsubscribed, and must subscribe again.
        for &topic in &system.needs.reads {
            if let Some(channel) = space.channel_mut(topic) {
                channel.subscribe(&system.label);
            }
        }
    }
}
