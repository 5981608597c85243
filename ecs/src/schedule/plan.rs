//! A schedule's systems, with what has been worked out about them before any runs.
//!
//! Systems are grouped into *stages* of neighbours whose accesses do not clash. Only a stage's
//! first system may have a condition, and only its last may have commands, so each sees exactly
//! what it would in a serial run. Ticks follow from a system's position, not from when it runs.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use parking_lot::Mutex;

use super::callers::mix_callers;
use super::param::SharedValue;
use super::plugin::Setup;
use super::rates::Level;
use super::states::States;
use super::system::{Body, System};
use super::{order, saved_readers};
use crate::error::Error;
use crate::space::{Channel, Listed, ReaderList, Space, Topic};
use crate::util::label::Label;

#[derive(Default)]
pub(super) struct Plan {
    pub systems: Vec<Planned>,
    pub stages: Vec<Range<usize>>,
    pub readers: Arc<ReaderList>,
    /// What `readers` and the entered states of spaces have weak references to.
    pub token: Arc<()>,
    /// Whether it has rates or states. If not, a step is just its systems in order.
    pub is_structured: bool,
    /// Whether some system needs work in each space besides its call: see [`Planned::is_plain`].
    pub has_demanding_system: bool,
    /// Whether readers must join at the start of a step, since their turn may not come in it or may come too late.
    joins_early: bool,
    /// Whether it was made for a call of [`Space::run`].
    pub is_one_off: bool,
    pub root: Level,
    pub states: States,
    /// Hashes of the labels of all systems, and of those with fixed rates. They name its clocks.
    labels_hash: u64,
    rate_labels_hash: u64,
    pub shared: Vec<SharedValue>,
    /// `plugins` has a setup for each plug-in, and `setups` has those that are not empty.
    pub plugins: Vec<Setup>,
    pub setups: Vec<Setup>,
    /// If systems are timed, what each has taken since it was last asked, by position.
    pub times: Option<Mutex<Vec<Duration>>>,
}

#[repr(C)] // What each step reads of an idle system comes first, in one cache line.
pub(super) struct Planned {
    /// The [bits](Topic::bit) of what it reads.
    pub topics: u64,
    /// Whether it only has to be called, as long as it has no events to read: it takes parameters, has no
    /// condition and no change filter, and sends nothing.
    pub is_plain: bool,
    pub has_commands: bool,
    pub reads_ticks: bool,
    /// Whether it sends or reads events.
    pub has_channels: bool,
    /// Whether its conditions are to be asked when its turn comes.
    pub is_conditional: bool,
    /// Its position among the plan's `readers`, if it reads events or changes, or awaits a state.
    pub reader: Option<usize>,
    /// Where its cursor was last found in a space's list. Spaces that run one schedule mostly have the same list.
    pub cursor_hint: AtomicUsize,
    pub system: System,
    /// Keeps a reader's label known to the process.
    _registration: Option<Arc<Label>>,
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

    /// Adds systems where their labels put them.
    #[track_caller]
    pub(super) fn add(&mut self, mut systems: Vec<System>) -> Result<(), Error> {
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

    /// Puts a system in the place of the one at a position. After an error the plan is as it was.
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

        self.place(&system);
        let needs = &system.needs;
        self.is_structured = self.root.has_rates() || !self.states.is_empty();
        // A reader of removals would miss what earlier systems remove in the step in which it joins.
        self.joins_early |= self.is_structured
            || needs.reads.iter().any(|topic| matches!(topic, Topic::Removals(_)));
        let reads_ticks = needs.access.reads_ticks();
        let is_reader = reads_ticks || !needs.reads.is_empty() || !system.triggers.is_empty();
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
        let is_plain = matches!(system.body, Body::Fetching(_))
            && system.conditions.is_empty()
            && needs.writes.is_empty()
            && !reads_ticks;
        self.has_demanding_system |= !is_plain;
        let has_channels = !needs.reads.is_empty() || !needs.writes.is_empty();
        let _registration =
            (is_reader && !self.is_one_off).then(|| saved_readers::register(&system.label));
        // The conditions of an exit or an entry are asked before it is taken off the waiting list.
        let is_conditional = !system.conditions.is_empty() && system.triggers.is_empty();
        self.systems.push(Planned {
            topics: Topic::bits(&needs.reads),
            is_plain,
            has_commands: needs.commands,
            cursor_hint: AtomicUsize::new(0),
            system,
            reads_ticks,
            has_channels,
            is_conditional,
            reader,
            _registration,
        });
    }

    /// Gives the next system its place among the stages, rates and states.
    fn place(&mut self, system: &System) {
        let position = self.systems.len();
        self.labels_hash = system.label.mixed_into(self.labels_hash);
        if !system.periods.is_empty() {
            self.rate_labels_hash = system.label.mixed_into(self.rate_labels_hash);
        }
        let gates = system.states.iter().map(|state| self.states.gate(state)).collect();
        if !system.triggers.is_empty() {
            self.root.push_rate(&system.periods);
            self.states.add_transition(system, position, gates);
            self.stages.push(position..position + 1);
            return;
        }

        let fetches = |system: &System| matches!(system.body, Body::Fetching(_));
        let goes_with = |Planned { system: earlier, .. }: &Planned| {
            fetches(earlier)
                && !earlier.needs.commands
                && !earlier.needs.access.clashes_with(&system.needs.access)
        };
        let last_stage = self.stages.last().map(|stage| &self.systems[stage.clone()]);
        let can_join = fetches(system)
            && system.conditions.is_empty()
            && last_stage.is_some_and(|stage| stage.iter().all(goes_with));
        let (mut root, stage) = (std::mem::take(&mut self.root), self.stages.len());
        let joins = root.push(self, (system, position), &system.periods, gates, (stage, can_join));
        self.root = root;
        match self.stages.last_mut() {
            Some(stage) if joins => stage.end += 1,
            _ => self.stages.push(position..position + 1),
        }
    }

    /// Notes in a space that the plan's readers run there.
    #[inline(always)]
    pub(super) fn subscribe(&self, space: &mut Space) {
        if !self.readers.readers.is_empty() {
            let (_, is_new) = space.subscribe(&self.readers);
            if is_new || (self.joins_early && space.has_absent_readers(&self.readers)) {
                self.join_readers(space, is_new);
            }
        }
    }

    /// Makes events wait for each reader that has the resources that it needs.
    #[inline(never)]
    fn join_readers(&self, space: &mut Space, is_first_step: bool) {
        for planned in &self.systems {
            if let Some(reader) = planned.reader
                && !space.has_joined(&self.readers, reader)
                && planned.system.applies(space)
            {
                space.join(&self.readers, reader, is_first_step);
            }
        }
    }

    /// Lets in the readers that have got the resources that they lacked, so that events wait for their turn.
    pub(super) fn admit_absent_readers(&self, space: &mut Space) {
        if space.has_absent_readers(&self.readers) {
            self.join_readers(space, false);
        }
    }

    /// Does the same between two fixed steps. Those that join later start at the oldest event that is kept, which
    /// must not depend on whether a frame has ended here.
    pub(super) fn admit_readers_and_drop_events(&self, space: &mut Space) {
        if space.has_absent_readers(&self.readers) {
            self.join_readers(space, false);
            space.extras().simulated.channels.iter_mut().for_each(Channel::drop_read);
        }
    }

    /// Readies what a system sends and reads, unless it is skipped in this space and so never would.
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
        // A reader that has lost events is dropped from their channel until it comes back.
        for &topic in &system.needs.reads {
            space.channel_mut(topic).map(|channel| channel.subscribe(&system.label));
        }
    }
}
