//! Decides which of the received entity states can be *shown*: put into the client's space. Until then they wait in the
//! *room*, which holds what the client has received of the server's space.
//!
//! Each packet may be lost independently, so the states that a client has come from different steps of the server, and
//! may not fit together: a child without its parent, two siblings of one name, or two entities that are each other's
//! parents. Each state *needs* some others to be shown with it, or is *blocked* until more arrives. A state that needs
//! a blocked state waits too. The room has a *slot* for each entity index, with its shown state and any newer one.

use std::collections::hash_map::Entry;

use ahash::{HashMap, HashSet};

use super::protocol::PARENT;
use super::room::{Address, Room, Slot, State};
use super::wire::Handle;

/// Takes the indices of the states that can be shown now off the room's list, and returns them in ascending order.
pub(super) fn take_ready(room: &mut Room) -> Vec<u32> {
    let mut ready = std::mem::take(&mut room.waiting);
    ready.sort_unstable();
    let mut check = Check {
        room,
        blocked: Vec::new(),
        needs: Vec::new(),
        claims: HashMap::default(),
        movers: Vec::new(),
    };
    ready.iter().for_each(|&index| check.examine(index));
    check.forbid_cycles();
    let blocked = check.all_blocked();
    room.waiting.extend(ready.extract_if(.., |index| blocked.contains(index)));
    ready
}

struct Check<'a> {
    room: &'a Room,
    blocked: Vec<u32>,
    /// Pairs of entity indices, in which the second's state can be shown only if the first's is.
    needs: Vec<(u32, u32)>,
    /// The index of the entity that is to get each newly claimed name.
    claims: HashMap<Address, u32>,
    /// The entities that are to get a new parent.
    movers: Vec<u32>,
}

/// The shown state of a slot, if it is of the same entity as the slot's newest state.
fn shown_before(slot: &Slot) -> Option<&State> {
    slot.shown_state()
        .filter(|shown| slot.newest().is_some_and(|newest| newest.generation == shown.generation))
}

fn changes_parent(slot: &Slot) -> bool {
    slot.newest().is_some_and(|newest| {
        shown_before(slot).is_none_or(|shown| shown.parent() != newest.parent())
    })
}

impl Check<'_> {
    fn examine(&mut self, index: u32) {
        let slot = self.room.slot(index);
        if slot.shown.is_some() && shown_before(slot).is_none() {
            self.need_children_to_leave(index);
        }
        let Some(state) = slot.newest() else { return };
        if let Some(parent) = state.parent()
            && changes_parent(slot)
        {
            self.need_entity(index, parent);
            self.movers.push(index);
        }
        for &(target, stamp) in state.awaited() {
            if !self.room.is_called_off(target, stamp) {
                self.need_entity(index, target);
            }
        }
        if let Some(address) = state.address()
            && slot.shown_state().and_then(State::address).as_ref() != Some(&address)
        {
            self.claim(index, address);
        }
    }

    /// Records that the state at `index` needs the one at `other`, if that one is waiting and `helps` accepts it.
    /// Otherwise the state at `index` is blocked.
    fn need(&mut self, index: u32, other: u32, helps: impl Fn(Option<&State>) -> bool) {
        match self.room.slots.get(other).and_then(|slot| slot.waiting.as_ref()) {
            Some(waiting) if helps(waiting.as_ref()) => self.needs.push((other, index)),
            _ => self.blocked.push(index),
        }
    }

    fn need_entity(&mut self, index: u32, target: Handle) {
        let is_it = |state: Option<&State>| {
            state.is_some_and(|state| state.generation == target.generation)
        };
        if !self.room.slots.get(target.index).is_some_and(|slot| is_it(shown_before(slot))) {
            self.need(index, target.index, is_it);
        }
    }

    /// Makes a parent's despawn wait until each of its children is known to have moved or gone. Otherwise a child that
    /// the server has moved elsewhere would be despawned with its old parent.
    fn need_children_to_leave(&mut self, parent: u32) {
        let room = self.room;
        let generation = room.slot(parent).shown_state().map_or(0, |state| state.generation);
        let handle = Some(Handle { index: parent, generation });
        for (child, _) in room.referrers_of(parent).filter(|&(_, position)| position == PARENT) {
            self.need(parent, child, |state| state.is_none_or(|state| state.parent() != handle));
        }
    }

    fn claim(&mut self, index: u32, address: Address) {
        if let Some(&holder) = self.room.addresses.get(&address) {
            self.need(index, holder, |state| {
                state.and_then(State::address).as_ref() != Some(&address)
            });
        }
        match self.claims.entry(address) {
            Entry::Vacant(claim) => _ = claim.insert(index),
            Entry::Occupied(mut claim) => {
                // The older of two claims is out of date. A slot's stamp is the number of the packet that last updated
                // it.
                let is_newer = self.room.slot(index).stamp > self.room.slot(*claim.get()).stamp;
                self.blocked.push(if is_newer { claim.insert(index) } else { index });
            }
        }
    }

    /// Makes each entity with a new parent need its nearest ancestor whose parent changes too, and blocks those that
    /// would form a cycle.
    fn forbid_cycles(&mut self) {
        let (mut nearest, mut above) = (HashMap::default(), HashMap::default());
        for &mover in &self.movers {
            if let Some(ancestor) = nearest_changing_ancestor(self.room, mover, &mut nearest) {
                self.needs.push((ancestor, mover));
                above.insert(mover, ancestor);
            }
        }
        let mut first_reached_from = HashMap::default();
        for &start in &self.movers {
            for index in std::iter::successors(Some(start), |index| above.get(index).copied()) {
                match first_reached_from.entry(index) {
                    Entry::Vacant(vacant) => _ = vacant.insert(start),
                    Entry::Occupied(from) => {
                        self.blocked.extend((*from.get() == start).then_some(index));
                        break;
                    }
                }
            }
        }
    }

    fn all_blocked(mut self) -> HashSet<u32> {
        let mut all = HashSet::default();
        if !self.blocked.is_empty() {
            self.needs.sort_unstable();
        }
        while let Some(index) = self.blocked.pop() {
            if all.insert(index) {
                let from = &self.needs[self.needs.partition_point(|&(needed, _)| needed < index)..];
                self.blocked.extend(
                    from.iter()
                        .take_while(|&&(needed, _)| needed == index)
                        .map(|&(_, needer)| needer),
                );
            }
        }
        all
    }
}

/// The nearest ancestor of `mover` whose own parent changes. `known` caches the answer for each ancestor that keeps its
/// parent, so that no chain is climbed twice.
fn nearest_changing_ancestor(
    room: &Room,
    mover: u32,
    known: &mut HashMap<u32, Option<u32>>,
) -> Option<u32> {
    let parent_of = |index: u32| {
        let slot = room.slots.get(index)?;
        Some(slot.newest().or(slot.shown_state())?.parent()?.index)
    };
    let (mut climbed, mut next) = (Vec::new(), parent_of(mover));
    let found = loop {
        let Some(index) = next else { break None };
        if room.slots.get(index).is_some_and(changes_parent) {
            break Some(index);
        }
        match known.entry(index) {
            Entry::Occupied(answer) => break *answer.get(),
            Entry::Vacant(answer) => answer.insert(None),
        };
        climbed.push(index);
        next = parent_of(index);
    };
    known.extend(climbed.into_iter().map(|index| (index, found)));
    found
}
