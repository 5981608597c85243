//! What a space remembers for the schedules that run on it: the clocks of fixed rates, the states that it has entered
//! (see `entered`), and the readers of events and changes that were listed in the save that it was loaded from.

use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

use super::Time;
use super::channel::{Channel, Gone, Topic};
use super::clocks::{Clock, Suspended};
use super::entered::{Entered, SeenState, StateCopy};
use super::readers::{Subscription, standing};
use super::state::Space;
use crate::component::canonical::Canonical;
use crate::error::Error;
use crate::util::label::Label;

/// The state that schedules keep in a space. It exists only if the space has rates or states, or
/// was loaded from a save with readers.
#[derive(Default)]
pub(crate) struct ScheduleMemory {
    pub clocks: Vec<Clock>,
    pub states: Vec<Entered>,
    /// The keys of the records in `states` that became empty, because the state's resource was
    /// removed. The keys are kept so that their schedules are not mistaken for new ones. The
    /// records are not kept, because a save must not name a type of which the space has no value.
    pub blank_states: Vec<u64>,
    /// The states from a save of format 1, until the schedules have converted them into `states`.
    pub seen_states: Vec<SeenState>,
    /// The systems that had a read position in events or changes in the save that the space was
    /// loaded from. They affect only what is reported, so checksums ignore them.
    pub saved_readers: Vec<Label>,
    /// The other readers in a save of format 1, which does not say whether they were systems.
    pub other_saved_readers: Vec<Label>,
    /// Whether the next step must report the saved readers that match no system.
    pub must_check_readers: bool,
    /// The clocks that the fixed steps in progress have replaced, outermost first. They are not
    /// copied, but stay with the running space.
    pub suspended: Vec<Suspended>,
}

impl Space {
    #[inline]
    pub(crate) fn schedule_memory(&self) -> Option<&ScheduleMemory> {
        self.extras.as_ref()?.simulated.schedule_memory.as_deref()
    }

    pub(crate) fn schedule_memory_mut(&mut self) -> &mut ScheduleMemory {
        self.extras().simulated.schedule_memory.get_or_insert_default()
    }

    /// Copies another space's schedule memory and clock, reusing this space's allocations.
    pub(crate) fn copy_schedule_memory_from(
        &mut self,
        source: Option<&ScheduleMemory>,
        time: Time,
    ) {
        if self.schedule_memory().is_none() && source.is_none() {
            return;
        }
        let nothing = ScheduleMemory::default();
        let theirs = source.unwrap_or(&nothing);
        let ScheduleMemory {
            clocks,
            states,
            blank_states,
            seen_states,
            saved_readers,
            other_saved_readers,
            must_check_readers,
            suspended: _,
        } = self.schedule_memory_mut();
        clocks.clone_from(&theirs.clocks);
        states.clone_from(&theirs.states);
        blank_states.clone_from(&theirs.blank_states);
        seen_states.clone_from(&theirs.seen_states);
        saved_readers.clone_from(&theirs.saved_readers);
        other_saved_readers.clone_from(&theirs.other_saved_readers);
        *must_check_readers = theirs.must_check_readers;
        self.set_frame_time(time);
    }

    /// After two spaces have swapped their states, swaps back the stacks of suspended clocks, so
    /// that each space keeps the fixed steps that are in progress in it.
    #[cfg(feature = "save")]
    pub(crate) fn take_back_steps_under_way(&mut self, other: &mut Self) {
        if self.schedule_memory().is_none() && other.schedule_memory().is_none() {
            return;
        }
        let (my_time, their_time) = (self.frame_time(), other.frame_time());
        std::mem::swap(
            &mut self.schedule_memory_mut().suspended,
            &mut other.schedule_memory_mut().suspended,
        );
        self.set_frame_time(my_time);
        other.set_frame_time(their_time);
    }

    /// Sets the space's own clock, in a way that lasts beyond the end of any fixed step in
    /// progress.
    fn set_frame_time(&mut self, time: Time) {
        *self.time_mut() = time;
        if let Some(frame) = self.schedule_memory_mut().suspended.first_mut() {
            frame.time = time;
        }
    }
}

/// A hash of each reader's position in events and removals, each entered state and each clock of a rate. The order in
/// which the space stores them does not affect the hash. Handles are hashed relative to the space that is being hashed,
/// so its id has no effect either.
pub(crate) fn hash_schedule_memory(
    channels: &[Channel],
    subscriptions: &[Subscription],
    memory: Option<&ScheduleMemory>,
) -> Result<u64, Error> {
    let (scratch, mut facts) = (&mut Canonical::default(), Vec::new());
    // A reader's position is hashed as its number of unread events, since a channel that was closed
    // and reopened restarts its numbering. A reader whose channel is not open has no unread events.
    for channel in channels {
        let (log, topic) = (channel.log.read(), describe(channel.topic));
        let end = log.first + log.events.len() as u64;
        for reader in &channel.readers {
            let unread = end.saturating_sub(reader.next.load(Relaxed));
            facts.push(hash(scratch, ("reader", topic, &reader.label, unread)));
        }
        if let Topic::Removals(_) = channel.topic {
            facts.push(hash(scratch, ("removals", topic, log.events.column::<Gone>())));
        }
    }
    for (topic, label) in standing(subscriptions) {
        if channels.iter().all(|channel| channel.topic != topic) {
            facts.push(hash(scratch, ("reader", describe(topic), label, 0_u64)));
        }
    }
    if let Some(memory) = memory {
        memory.add_facts(scratch, &mut facts)?;
    }
    // A function that is in two schedules is listed twice but is one reader, so duplicates are removed.
    facts.sort_unstable();
    facts.dedup();
    Ok(facts.into_iter().fold(0, u64::wrapping_add))
}

impl ScheduleMemory {
    /// Adds a hash of each clock and each state.
    fn add_facts(&self, scratch: &mut Canonical, facts: &mut Vec<u64>) -> Result<(), Error> {
        let Self {
            clocks,
            states,
            blank_states,
            seen_states,
            // These decide only what is reported.
            saved_readers: _,
            other_saved_readers: _,
            must_check_readers: _,
            // The fixed steps in progress belong to the running space, not to its state.
            suspended: _,
        } = self;
        facts.extend(clocks.iter().map(|clock| hash(scratch, ("clock", clock))));
        facts.extend(blank_states.iter().map(|key| hash(scratch, ("blank", key))));
        facts.extend(seen_states.iter().map(|seen| hash(scratch, ("seen", seen))));
        for state in states.iter().filter(|state| !state.ty.descriptor().derived) {
            let value = state.value.as_ref().map(StateCopy::hash).transpose()?;
            let (name, flags) = (state.ty.name(), (state.is_postponed, state.succession));
            facts.push(hash(scratch, ("state", name, state.key, value, &state.waiting, flags)));
        }
        Ok(())
    }
}

/// The name of a topic's type, and whether the topic is its removals.
fn describe(topic: Topic) -> (&'static str, bool) {
    match topic {
        Topic::Events(ty) => (ty.name(), false),
        Topic::Removals(ty) => (ty.name(), true),
    }
}

fn hash(scratch: &mut Canonical, value: impl Serialize) -> u64 {
    value.serialize(&mut *scratch).expect("numbers, names and handles can be serialised");
    scratch.take_hash(0)
}
