//! A *view*: which entities of a space one client sees, and how much of each it has acknowledged. The entities' encoded
//! values are in the *ledger*, which all views of the space share, and which has an *entry* for each entity that a view
//! holds.
//!
//! An entity is *wanted* if the client watches or owns it, or it would die with one that is wanted. It is *in view* if
//! it is wanted and has a type that the client may see, or is the ancestor of one that is in view. A *stay* is the time
//! for which one entity is in view, and begins with a record of the whole entity.
//!
//! A *record* is what a packet says about one entity. Each update of the ledger has a *version* number. A *patch* is an
//! entity's newest change, encoded once for all clients. The *budget* is the most bytes that one update may send.

use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::journal::Patch;
use super::ledger::{Ledger, SharedLedger};
use super::packer::Packer;
use super::patching::send_patch;
use super::queue::{DEFAULT_DELAY, Queue};
use super::roster::{Roster, Seen, Stay, Ticket};
use super::wire::{Handle, RESOURCES};
use crate::entity::SpaceId;
use crate::{Entity, Space};

/// Used in place of a version for a record which says that its entity is gone.
pub(super) const GONE: u64 = u64::MAX;

/// What the user of a feed has asked for. It is kept when the client moves to another space or reconnects.
#[derive(Default)]
pub(super) struct Interest {
    /// `None` stands for the whole space.
    pub watched: Option<Vec<Entity>>,
    pub owned: HashSet<Entity>,
    /// For the entities whose priority has been set, how long each waits in the send queue, in the queue's virtual
    /// time.
    pub delays: HashMap<Entity, u64>,
    /// Whether `watched` or `owned` has changed since the view last read them.
    pub is_new: bool,
}

pub(super) struct View {
    pub ledger: Arc<SharedLedger>,
    space: SpaceId,
    pub seen: Roster,
    pub queue: Queue,
    /// The indices of the wanted entities, or `None` if all are.
    wanted: Option<HashSet<u32>>,
    owned: HashSet<Entity>,
    /// The watched and owned entities that are dead. A restore may bring them back.
    dead: Vec<Entity>,
    /// How far the view has read the ledger's log of `changes`.
    changes: u64,
    /// How far the view has read the ledger's log of `rearrangements`.
    rearrangements: u64,
    /// The ledger's version when the view last read its changes.
    version: u64,
    /// The ledger's `bonds` as last seen. If that differs now, other entities may die with the wanted ones.
    bonds: u64,
}

impl View {
    /// A view of nothing but the resources.
    pub(super) fn new(shared: Arc<SharedLedger>) -> Self {
        let ledger = shared.0.read();
        let (changes, rearrangements) = (ledger.changes.log.end(), ledger.rearrangements.end());
        let space = ledger.scribe.space;
        drop(ledger);
        let (mut seen, mut queue) = (Roster::default(), Queue::default());
        let (ticket, resources) = seen.enrol(RESOURCES);
        (resources.stay, resources.is_queued) =
            (Some(Stay { generation: 0, birth: 0, is_owned: false }), true);
        queue.push(ticket.place, DEFAULT_DELAY / 1024);
        let (wanted, owned) = (Some(HashSet::default()), HashSet::default());
        Self {
            ledger: shared,
            space,
            seen,
            queue,
            wanted,
            owned,
            dead: Vec::new(),
            changes,
            rearrangements,
            version: 0,
            bonds: 0,
        }
    }

    /// Whether the client has this entity, is about to, or has only just lost it.
    pub(super) fn shows(&self, entity: Entity) -> bool {
        let generation = Some(entity.generation);
        let is_its = |seen: &Seen| {
            seen.stay.map(|stay| stay.generation) == generation || seen.leaving == generation
        };
        entity.space == self.space
            && !entity.is_dangling()
            && self.seen.get(entity.index).is_some_and(is_its)
    }

    /// Whether an entity is in view, and the client is not known to have it.
    pub(super) fn is_on_its_way(&self, entity: Entity) -> bool {
        let is_awaited = |seen: &Seen| {
            seen.acknowledged == 0
                && seen.stay.is_some_and(|stay| stay.generation == entity.generation)
        };
        entity.space == self.space && self.seen.get(entity.index).is_some_and(is_awaited)
    }

    /// Decides again about the entities that may have come into view or left it. `next_packet` is the number of the
    /// next packet that is sent.
    pub(super) fn rearrange(
        &mut self,
        space: &Space,
        ledger: &mut Ledger,
        interest: &mut Interest,
        next_packet: u64,
    ) {
        let mut work = Vec::new();
        let most = if self.wanted.is_some() { 2 * self.seen.len() } else { usize::MAX };
        match (ledger.rearrangements.since(self.rearrangements, most), &self.wanted) {
            (Some(log), None) => work.extend(log),
            (Some(log), Some(_)) => {
                work.extend(log.filter(|&index| self.seen.get(index).is_some()))
            }
            (None, None) => self.list_everything(space, &mut work),
            (None, Some(_)) => {
                let has_news = |index: &u32| {
                    ledger.entry(*index).is_some_and(|entry| entry.structure_version > self.version)
                };
                work.extend(self.seen.keys().filter(has_news));
            }
        }
        let may_want_others =
            self.wanted.is_some() && (!work.is_empty() || self.bonds != ledger.bonds);
        let is_first = self.version == 0;
        let is_new = std::mem::take(&mut interest.is_new) || is_first;
        if is_new || may_want_others || self.dead.iter().any(|&entity| space.contains(entity)) {
            self.follow(space, ledger, interest, &mut work);
        }
        (self.rearrangements, self.bonds) = (ledger.rearrangements.end(), ledger.bonds);

        // Sorting by index makes the records short, since each holds its distance from the previous index. It also
        // keeps the order of a hash set out of the packets.
        work.sort_unstable_by(|a, b| b.cmp(a));
        work.dedup();
        if is_first {
            // A client that has just joined will see most of these entities, so reserve once instead of reallocating.
            self.seen.reserve_for(work.len() + 1);
            ledger.reserve_for(work.len());
        }
        while let Some(index) = work.pop() {
            if index != RESOURCES {
                self.reconsider(index, space, ledger, interest, next_packet, &mut work);
            }
        }
    }

    fn list_everything(&self, space: &Space, work: &mut Vec<u32>) {
        work.extend(self.seen.keys());
        work.extend(space.storage.tables().iter().flat_map(|table| table.indices()));
    }

    /// Works out which entities are wanted and owned, and lists those for which that has changed.
    fn follow(
        &mut self,
        space: &Space,
        ledger: &mut Ledger,
        interest: &Interest,
        work: &mut Vec<u32>,
    ) {
        if self.owned != interest.owned {
            work.extend(
                self.owned.symmetric_difference(&interest.owned).map(|entity| entity.index),
            );
            self.owned.clone_from(&interest.owned);
        }
        self.dead.clear();
        let wanted = interest.watched.as_ref().map(|watched| {
            let mut ahead = Vec::from_iter(watched.iter().chain(&interest.owned).copied());
            self.dead.extend(ahead.extract_if(.., |entity| !space.contains(*entity)));
            let mut wanted = HashSet::default();
            wanted.reserve(ahead.len());
            while let Some(entity) = ahead.pop() {
                if wanted.insert(entity.index) {
                    let dependents = space
                        .relations()
                        .into_iter()
                        .flat_map(|relations| relations.dependents(entity));
                    ahead.extend(dependents.map(|index| space.storage.slots().entity(index)));
                    ahead.extend(space.storage.children(entity));
                }
            }
            wanted
        });
        match (&self.wanted, &wanted) {
            (Some(old), Some(new)) => work.extend(old.symmetric_difference(new)),
            (None, None) => {}
            (None, Some(new)) => {
                ledger.unfiltered -= 1;
                work.extend(self.seen.keys().chain(new.iter().copied()));
            }
            (Some(_), None) => {
                ledger.unfiltered += 1;
                self.list_everything(space, work);
            }
        }
        self.wanted = wanted;
    }

    /// Begins or ends the stay of one entity. If a parent gains its first child in view or loses its last, the parent
    /// is added to `work`.
    fn reconsider(
        &mut self,
        index: u32,
        space: &Space,
        ledger: &mut Ledger,
        interest: &mut Interest,
        next_packet: u64,
        work: &mut Vec<u32>,
    ) {
        let entity = space.entity_at(index);
        let is_listed = self.wanted.as_ref().is_some_and(|wanted| wanted.contains(&index));
        let is_owned = entity.is_some_and(|entity| self.owned.contains(&entity));
        let is_shown = (is_listed || self.wanted.is_none())
            && entity.is_some_and(|entity| has_visible_type(space, ledger, entity, is_owned));
        if !is_shown && !is_listed && self.seen.get(index).is_none() {
            return;
        }
        let (ticket, seen) = self.seen.enrol(index);
        let is_in_view = entity.is_some() && (is_shown || seen.children > 0);

        // A watched entity keeps its entry even while it has no visible type, so that the ledger notices if it gains
        // one.
        let must_hold = is_in_view || (is_listed && entity.is_some());
        match (seen.is_held, must_hold) {
            (false, true) => ledger.hold(index),
            (true, false) => ledger.release(index),
            _ => {}
        }
        seen.is_held = must_hold;
        let (mut stay, mut parent) = (None, None);
        if let Some(entity) = entity
            && must_hold
        {
            let birth = ledger.current(space, entity).birth;
            if is_in_view {
                (stay, parent) = (
                    Some(Stay { generation: entity.generation, birth, is_owned }),
                    space.storage.parent(entity).map(Entity::index),
                );
            }
        }

        if stay != seen.stay {
            let old = std::mem::replace(&mut seen.stay, stay).map(|old| old.generation);
            if let Some(old) = old.map(|generation| Handle { index, generation }.within(self.space))
                && !space.contains(old)
            {
                interest.delays.remove(&old);
            }
            seen.leaving = if stay.is_none() { old } else { None };
            (seen.first_packet, seen.sent, seen.acknowledged, seen.is_streaming) =
                (next_packet, 0, 0, false);
            enqueue(&mut self.queue, (ticket, seen), self.space, interest);
        }
        let old_parent = seen.replace_parent(parent);
        if old_parent != parent {
            // The new parent is popped from `work` first, so that an ancestor of both parents stays in view throughout.
            for (parent, change) in [(old_parent, -1), (parent, 1)] {
                let Some(parent) = parent else { continue };
                let children = &mut self.seen.enrol(parent).1.children;
                let before = std::mem::replace(children, children.strict_add_signed(change));
                if before == 0 || *children == 0 {
                    work.push(parent);
                }
            }
        }
        self.seen.drop_if_idle(ticket.place);
    }

    /// Sends or queues the entities in view that have changed. It goes through the ledger's changes or the view's
    /// entities, whichever are fewer.
    ///
    /// `packer` is given if the last update sent everything within its budget. Then priorities are unlikely to matter,
    /// so a change that has a patch is sent at once instead of being queued. Such patches may use only half of the
    /// budget, which leaves the rest for queued entities of high priority.
    pub(super) fn take_changes(
        &mut self,
        ledger: &Ledger,
        interest: &Interest,
        mut packer: Option<&mut Packer<'_>>,
    ) {
        let (journal, queue) = (&ledger.changes, &mut self.queue);
        let patch_of = |index| journal.patch_of(index, ledger.entry(index)?);
        if let Some(patches) =
            journal.patches_since(self.changes).filter(|patches| patches.len() <= self.seen.len())
        {
            // A client's `Seen` values are evicted from the CPU cache between its updates. Prefetching overlaps the
            // misses.
            let places = patches.iter().filter_map(|patch| self.seen.place(patch.index));
            places.for_each(|place| self.seen.prefetch(place));
            for patch in patches {
                if let Some((ticket, seen)) = self.seen.find(patch.index) {
                    take_change(
                        queue,
                        (ticket, seen),
                        Some(patch),
                        (ledger, interest),
                        packer.as_deref_mut(),
                    );
                }
            }
        } else {
            let indices = match journal.log.since(self.changes, self.seen.len()) {
                Some(log) => Vec::from_iter(log),
                None => {
                    let stale =
                        self.seen.iter().filter(|&(index, seen)| is_stale(index, seen, ledger));
                    let mut stale = Vec::from_iter(stale.map(|(index, _)| index));
                    stale.sort_unstable();
                    stale
                }
            };
            for index in indices {
                if let Some((ticket, seen)) = self.seen.find(index) {
                    take_change(
                        queue,
                        (ticket, seen),
                        patch_of(index),
                        (ledger, interest),
                        packer.as_deref_mut(),
                    );
                }
            }
        }
        (self.changes, self.version) = (journal.log.end(), ledger.scribe.version);
    }

    /// Queues the entities that the client owns, changed or not, since their records tell the client which of its
    /// inputs the server applied last.
    pub(super) fn queue_owned(&mut self, interest: &Interest) {
        for entity in &self.owned {
            if let Some((ticket, seen)) = self.seen.find(entity.index)
                && seen.stay.is_some()
            {
                enqueue(&mut self.queue, (ticket, seen), self.space, interest);
            }
        }
    }

    /// Takes note that the record of one version of an entity has arrived, in the packet with this number.
    #[inline]
    pub(super) fn note_arrival(&mut self, ticket: Ticket, version: u64, packet: u64) {
        let Some(seen) = self.seen.redeem(ticket).filter(|seen| packet >= seen.first_packet) else {
            return;
        };
        if version == GONE {
            seen.leaving = None;
            self.seen.drop_if_idle(ticket.place);
        } else {
            seen.acknowledged = seen.acknowledged.max(version);
        }
    }

    /// Queues an entity again if its newest record was in a packet that has been lost.
    pub(super) fn note_loss(&mut self, ticket: Ticket, packet: u64, interest: &Interest) {
        if let Some(seen) = self
            .seen
            .redeem(ticket)
            .filter(|seen| packet == seen.last_packet && packet >= seen.first_packet)
        {
            seen.sent = seen.acknowledged;
            enqueue(&mut self.queue, (ticket, seen), self.space, interest);
        }
    }

    /// Takes note that a large record, which was split across packets, has arrived. It queues the entity again, in case
    /// that has changed meanwhile. `stamp` is the number of the packet that was being filled when the record was
    /// written.
    pub(super) fn note_streamed(
        &mut self,
        ticket: Ticket,
        version: u64,
        stamp: u64,
        interest: &Interest,
    ) {
        if let Some(seen) =
            self.seen.redeem(ticket).filter(|seen| seen.is_streaming && stamp == seen.last_packet)
        {
            (seen.is_streaming, seen.acknowledged) = (false, version);
            enqueue(&mut self.queue, (ticket, seen), self.space, interest);
        }
    }

    /// Takes the first entity off the queue.
    #[inline]
    pub(super) fn dequeue(&mut self, place: u32) {
        self.queue.pop();
        self.seen.taken(place).1.is_queued = false;
        self.seen.drop_if_idle(place);
    }
}

fn is_stale(index: u32, seen: &Seen, ledger: &Ledger) -> bool {
    seen.stay.is_some() && ledger.entry(index).is_some_and(|entry| entry.version > seen.sent)
}

/// Sends one entity's patch at once if it can, and otherwise queues the entity if it has changes that have not been
/// sent.
#[inline(always)]
fn take_change(
    queue: &mut Queue,
    (ticket, seen): (Ticket, &mut Seen),
    patch: Option<&Patch>,
    (ledger, interest): (&Ledger, &Interest),
    packer: Option<&mut Packer<'_>>,
) {
    let space = ledger.scribe.space;
    if let (Some(patch), Some(packer)) = (patch, packer)
        && !seen.is_queued
        && seen.sent < ledger.changes.version
        && packer.has_half_left()
        && chosen_delay(ticket, seen, space, interest).is_none()
        && packer.make_room(patch.most_bytes())
        && send_patch(patch, (ticket, seen), ledger, packer)
    {
        return;
    }
    if is_stale(ticket.index, seen, ledger) {
        enqueue(queue, (ticket, seen), space, interest);
    }
}

/// How long an entity waits in the queue, if the user has set its priority.
#[inline]
fn chosen_delay(ticket: Ticket, seen: &Seen, space: SpaceId, interest: &Interest) -> Option<u64> {
    if interest.delays.is_empty() {
        return None;
    }
    let entity = Handle { index: ticket.index, generation: seen.stay?.generation }.within(space);
    interest.delays.get(&entity).copied()
}

fn enqueue(
    queue: &mut Queue,
    (ticket, seen): (Ticket, &mut Seen),
    space: SpaceId,
    interest: &Interest,
) {
    if !std::mem::replace(&mut seen.is_queued, true) {
        let chosen = chosen_delay(ticket, seen, space, interest);
        // What the player controls is sent first, unless the user has said otherwise.
        let usual = if seen.stay.is_some_and(|stay| stay.is_owned) {
            DEFAULT_DELAY / 64
        } else {
            DEFAULT_DELAY
        };
        queue.push(ticket.place, chosen.unwrap_or(usual));
    }
}

fn has_visible_type(space: &Space, ledger: &Ledger, entity: Entity, is_owned: bool) -> bool {
    let (table, row) = space.storage.find_row(entity).expect("it is alive");
    let positions = table
        .archetype()
        .types()
        .chain(table.sparse_types(row))
        .filter_map(|ty| ledger.listing.state_position(ty));
    positions
        .map(|position| ledger.listing.item(position))
        .any(|item| item.is_listed && (is_owned || !item.is_owner_only))
}

impl Drop for View {
    fn drop(&mut self) {
        let mut ledger = self.ledger.0.write();
        ledger.unfiltered -= usize::from(self.wanted.is_none());
        self.seen
            .iter()
            .filter(|(_, seen)| seen.is_held)
            .for_each(|(index, _)| ledger.release(index));
    }
}
