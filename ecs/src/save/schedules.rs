//! Writes and reads what a space remembers for its schedules: clocks, entered states, and which readers are systems.
//!
//! A *state* is a resource whose value chooses which systems run. A schedule remembers the value that it last
//! *entered*, to know when to run `on_enter` and `on_exit` systems. A *reader* is a system, or other code, that has
//! a position in events or changes, and is identified by its *label*.

use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

use super::error::{Fault, Result, ensure};
use super::read_values::Reader;
use super::unknown::Kept;
use super::write_values::Writer;
use crate::schema::ComponentType;
use crate::space::{Clock, Entered, ScheduleMemory, SeenState, Space, StateCopy, Succession, Turn};
use crate::storage::Table;
use crate::util::label::Label;

/// The stored form of an [`Entered`], except for its type and its value, which are written separately.
#[derive(Serialize, Deserialize)]
struct StoredState {
    key: u64,
    waiting: Vec<Turn>,
    is_postponed: bool,
    succession: Succession,
    has_value: bool,
}

/// Holds a state whose type the loader did not know, so that the next save can write it back unchanged.
#[derive(Component, Clone, Serialize)]
#[component(name = "spaces::UnknownState")]
struct UnknownState {
    name: Arc<str>,
    /// One value or none.
    values: Vec<Kept>,
}

impl Writer<'_> {
    /// Writes what a space remembers for its schedules. Handles are encoded relative to the space being saved.
    pub(super) fn schedules(&mut self, memory: Option<&ScheduleMemory>, space: &Space) -> Result {
        let nothing = ScheduleMemory::default();
        let ScheduleMemory {
            clocks,
            states,
            blank_states,
            seen_states,
            saved_readers,
            // These two fields last only until the first step after a load, so they are not saved.
            other_saved_readers: _,
            must_check_readers: _,
            // Steps that are in progress belong to the running space, and are not saved.
            suspended: _,
        } = memory.unwrap_or(&nothing);
        let listed = space.listed_readers().map(|reader| &reader.label);
        let mut systems: Vec<_> =
            listed.chain(saved_readers).filter(|label| space.has_place(label)).collect();
        systems.sort_unstable_by_key(|label| &label.text);
        systems.dedup();
        self.put((clocks, blank_states, seen_states, systems));

        // A load resets a derived resource, and its new value is then entered as a new state.
        let states = states.iter().filter(|state| !state.ty.descriptor().derived);
        self.put(states.clone().count());
        states.into_iter().try_for_each(|state| self.state(state, space))
    }

    fn state(&mut self, state: &Entered, space: &Space) -> Result {
        let stored = |has_value| StoredState {
            key: state.key,
            waiting: state.waiting.clone(),
            is_postponed: state.is_postponed,
            succession: state.succession,
            has_value,
        };
        if let Some(unknown) = state.value.as_ref().and_then(StateCopy::get::<UnknownState>) {
            self.name(&unknown.name);
            self.put(stored(!unknown.values.is_empty()));
            return self.kept_values(&Vec::from_iter(&unknown.values), space.id());
        }
        self.type_name(state.ty);
        self.put(stored(state.value.is_some()));
        match &state.value {
            None => Ok(()),
            Some(StateCopy::List(list)) => self.values(list, state.ty, 0..1),
            Some(StateCopy::Borrowed { .. }) => {
                let cause = "the space is in a state of this type, which can be neither cloned nor \
                             rebuilt by Serialize and Deserialize";
                let component = state.ty.descriptor().type_name;
                Err(Fault::Unsavable { component, cause: cause.into() }.into())
            }
        }
    }
}

impl Reader<'_> {
    /// Reads what [`Writer::schedules`] wrote.
    pub(super) fn schedules(&mut self, space: &mut Space) -> Result {
        let (clocks, blank_states): (Vec<Clock>, Vec<u64>) = self.input.take()?;
        let (seen_states, systems): (Vec<SeenState>, Vec<Label>) = self.input.take()?;
        let is_possible = |clock: &Clock| clock.step < 1 << 62 && clock.elapsed >= 0.0;
        ensure(clocks.iter().all(is_possible), "the clock of a rate is impossible")?;
        let states = (0..self.input.count()?).map(|_| self.state()).collect::<Result<Vec<_>>>()?;
        if clocks.len() + states.len() + blank_states.len() + seen_states.len() > 0 {
            let memory = space.schedule_memory_mut();
            (memory.clocks, memory.states) = (clocks, states);
            (memory.blank_states, memory.seen_states) = (blank_states, seen_states);
        }
        expect_systems(space, systems);
        Ok(())
    }

    fn state(&mut self) -> Result<Entered> {
        let entry = self.entry()?;
        let StoredState { key, waiting, is_postponed, succession, has_value } =
            self.input.take()?;
        let ty = entry.ty.unwrap_or_else(ComponentType::of::<UnknownState>);
        let mut list = Table::list(ty);
        if entry.ty.is_none() {
            let values = self.kept_values(&entry.name, has_value.into())?;
            list.push(UnknownState { name: entry.name, values });
        } else if has_value {
            self.list(&mut list, 1)?;
        }
        let value = (list.len() > 0).then(|| StateCopy::List(Arc::new(list)));
        Ok(Entered { ty, key, value, waiting, is_postponed, succession, owner: Weak::new() })
    }
}

/// Reconstructs, for a space that was saved in version 1 of the format, what [`Reader::schedules`] reads from later
/// formats.
///
/// A space lists the tick at which each system last ran, its *cursor*, by label. Format 1 added a cursor named
/// `LABEL in state N` for each system whose state was active when the system last checked it. That format did not
/// store which readers were systems, so a reader counts as one if its label is the path of a function.
pub(super) fn migrate_format_1(space: &mut Space) {
    let Some(extras) = &mut space.extras else { return };
    let (mut seen_states, mut labels) = (Vec::new(), Vec::new());
    let cursors = std::mem::take(&mut extras.simulated.cursors);
    for (label, tick) in cursors.iter() {
        if let Some(seen) = parse_seen_state(&label.text) {
            seen_states.push(seen);
        } else {
            labels.push(label.clone());
            extras.simulated.cursors.set(label, tick);
        }
    }
    let readers = extras.simulated.channels.iter().flat_map(|channel| &channel.readers);
    labels.extend(readers.map(|reader| reader.label.clone()));
    labels.sort_unstable_by(|a, b| a.text.cmp(&b.text));
    labels.dedup();
    let others = Vec::from_iter(labels.extract_if(.., |label| !is_function_path(&label.text)));
    if !labels.is_empty() {
        space.schedule_memory_mut().other_saved_readers = others;
    }
    if !seen_states.is_empty() {
        space.schedule_memory_mut().seen_states = seen_states;
    }
    expect_systems(space, labels);
}

fn parse_seen_state(label: &str) -> Option<SeenState> {
    let (system, condition) = label.rsplit_once(" in state ")?;
    let condition = condition.parse().ok()?;
    Some(SeenState { system: Label::new(system), condition, is_inherited: false })
}

/// Labels that begin with `spaces::` are those of the library's own readers.
fn is_function_path(label: &str) -> bool {
    label.split_once("::").is_some_and(|(root, _)| {
        root != "spaces" && root.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    })
}

fn expect_systems(space: &mut Space, labels: Vec<Label>) {
    if !labels.is_empty() {
        let memory = space.schedule_memory_mut();
        (memory.saved_readers, memory.must_check_readers) = (labels, true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{IntoSystem, ResMut, Schedule};

    #[derive(Component, Clone, PartialEq)]
    struct Battle;

    #[derive(Component)]
    struct Bosses(u32);

    /// How many times an `on_enter` system with this label runs, in a space of format 1 that has these cursors.
    fn bosses(label: &str, cursors: &[&str]) -> u32 {
        let mut space = Space::new("old");
        space.insert_resource(Battle);
        space.insert_resource(Bosses(0));
        cursors.iter().for_each(|label| space.set_cursor(&Label::new(label), 1));
        migrate_format_1(&mut space);
        let spawn = |mut bosses: ResMut<Bosses>| bosses.0 += 1;
        let schedule = Schedule::new().with(spawn.label(label).run_if(|_| true).on_enter(Battle));
        for _ in 0..2 {
            assert!(schedule.run([&mut space], 0.1).unwrap().problems().is_empty());
        }
        space.resource::<Bosses>().unwrap().0
    }

    #[test]
    fn a_state_of_format_1_is_entered_only_if_no_system_had_seen_it() {
        assert_eq!(bosses("game::boss", &[]), 1);
        assert_eq!(bosses("game::boss", &["game::boss in state 1"]), 0);
        assert_eq!(bosses("game::boss", &["game::boss in state 0"]), 0, "it gained a condition");
        assert_eq!(bosses("game::boss", &["level::boss in state 1"]), 0, "it was moved");

        let _paused = Schedule::new().with((|| ()).label("sound::drums").on_enter(Battle));
        assert_eq!(bosses("game::boss", &["sound::drums in state 0"]), 1, "the note is another's");
    }
}
