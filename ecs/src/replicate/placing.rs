//! Bringing the client's space in line with its *room*: what the client has received of the server's space.
//!
//! One *application* writes the received states that are ready, and repairs whatever replicated data the client has
//! changed or destroyed. An entity is *shown* if it has been put into the client's space. A *part* is one encoded
//! component, identified by its type's *position* in the server's list of types.
//!
//! No hook sees a half-built entity. The removal hooks are called first, on the space as it was. Then the space is
//! changed with its hooks switched off. Then the addition hooks are called, and last of all the work that hooks have
//! deferred is done.

use ahash::{HashMap, HashSet};

use smallvec::SmallVec;

use super::agreement::Agreement;
use super::error::ReplicationError;
use super::history::History;
use super::index_map::IndexMap;
use super::protocol::{Listing, PARENT, Role};
use super::readiness::take_ready;
use super::room::{Room, Shown, State};
use super::unpacker::Unpackers;
use super::watcher::{News, Watcher};
use super::wire::{Handle, RESOURCES};
use crate::space::When;
use crate::storage::{Owned, Replicated, Ticks};
use crate::util::unwind::HeldPanic;
use crate::{Cause, ComponentType, Entity, Space};

/// What a replica remembers of the space that it is applied to.
#[derive(Default)]
pub(super) struct Placement {
    watcher: Watcher,
    /// The server's index of each shown entity, by the client's index.
    pub indices: IndexMap<u32>,
    /// The ids of the room and the space in the last application that ran to its end. If either differs next time,
    /// everything must be checked.
    in_step: Option<[crate::entity::SpaceId; 2]>,
    /// The server's indices of the entities that the client owns.
    pub owned: std::collections::BTreeSet<u32>,
    /// The cached fast decoders. They are keyed by layout numbers, which hold only within one room, so they are dropped
    /// whenever the room may have changed.
    pub unpackers: Unpackers,
    /// The types whose values have failed to decode, and have been reported.
    failed: Vec<ComponentType>,
}

/// Why a part is written.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Reason {
    /// The client has changed it, or an entity that it refers to has been spawned or despawned.
    Mended,
    /// The server has changed it.
    Changed,
}

/// What is to be done to one shown entity.
#[derive(Default)]
pub(super) struct Job {
    /// Whether the entity has to be spawned.
    pub is_new: bool,
    /// Whether the entity's place among its siblings may have changed.
    pub is_reordered: bool,
    /// The server's positions of the parts to write. Those that the entity lacks are written in any case.
    parts: SmallVec<[(u16, Reason); 4]>,
}

impl Job {
    fn write(&mut self, position: u16, reason: Reason) {
        self.parts.push((position, reason));
    }

    pub(super) fn reason(&self, position: u16) -> Option<Reason> {
        let reasons = self.parts.iter().filter(|(other, _)| *other == position);
        reasons.map(|&(_, reason)| reason).reduce(|a, b| if a < b { b } else { a })
    }
}

/// One application of a room to a space.
pub(super) struct Placing<'a> {
    pub space: &'a mut Space,
    pub room: &'a mut Room,
    pub placement: &'a mut Placement,
    pub listing: &'a Listing,
    pub agreement: &'a Agreement,
    /// By the server's index.
    pub jobs: IndexMap<Job>,
    /// The client's entities that are to be despawned.
    doomed: Vec<Entity>,
    /// The entities that leave in this application, which an event may still be about.
    pub departed: HashMap<Handle, Entity>,
    /// The addition hooks to call once all writes are done, for components that existing entities have gained.
    pub additions: Vec<(Entity, ComponentType, Cause)>,
}

impl<'a> Placing<'a> {
    pub(super) fn new(
        space: &'a mut Space,
        room: &'a mut Room,
        placement: &'a mut Placement,
        listing: &'a Listing,
        agreement: &'a Agreement,
    ) -> Self {
        let (jobs, doomed, departed, additions) = Default::default();
        Self { space, room, placement, listing, agreement, jobs, doomed, departed, additions }
    }

    /// Applies the room to the space. `before_hooks` is called once the space is consistent again, before the addition
    /// hooks.
    pub(super) fn run(mut self, before_hooks: impl FnOnce(&mut Self)) {
        let now = [self.room.stand_in, self.space.id()];
        let is_in_step = self.placement.in_step.take() == Some(now);
        if is_in_step && !self.space.storage.is_rewound_after(self.placement.watcher.mark.clock) {
            self.find_tampering();
        } else {
            self.check_everything();
        }
        take_ready(self.room).into_iter().for_each(|index| self.accept(index));
        self.follow_arrivals();

        let mut panic = HeldPanic::default();
        let was_deferring = std::mem::replace(&mut self.space.extras().running_deferred, true);
        panic.catch(|| {
            self.call_removal_hooks();
            self.change_without_hooks();
            self.watch_again();
            self.placement.in_step = Some(now);
            before_hooks(&mut self);
            self.call_addition_hooks();
        });
        self.space.extras().running_deferred = was_deferring;
        panic.resume();
        self.space.run_deferred();
    }

    /// Finds what the client has done to replicated entities and resources since the last application.
    fn find_tampering(&mut self) {
        let (mut news, since) = (News::default(), self.placement.watcher.mark.tick);
        self.placement.watcher.scan(self.space, self.listing, false, &mut news);
        self.placement.watcher.mark = self.space.mark();
        for local in
            news.suspects.into_iter().chain(news.written.iter().map(|written| written.index))
        {
            if let Some(&index) = self.placement.indices.get(local) {
                self.check(index, Some(since));
            }
        }
        self.check_resources(Some(since));
    }

    /// Checks every shown entity in full, and lists for despawning each replicated entity that the room does not know.
    fn check_everything(&mut self) {
        (self.placement.watcher, self.placement.indices, self.placement.owned) = Default::default();
        self.placement.unpackers = Unpackers::default();
        let shown = Vec::from_iter(
            self.room
                .slots
                .iter()
                .filter_map(|(index, slot)| Some((index, slot.shown.as_ref()?.entity))),
        );
        for (index, entity) in shown.into_iter().filter(|&(index, _)| index != RESOURCES) {
            if self.space.has::<Replicated>(entity) {
                self.placement.indices.insert(entity.index, index);
            }
            self.check(index, None);
            self.jobs.entry(index).1.is_reordered = true;
        }
        let marked = self.space.find_entities(&[ComponentType::of::<Replicated>()], true);
        self.doomed.extend(
            marked.into_iter().filter(|entity| self.placement.indices.get(entity.index).is_none()),
        );
        self.check_resources(None);
    }

    /// Makes a job for a shown entity, with the parts that have been written after a tick, or with all of them.
    fn check(&mut self, index: u32, since: Option<u64>) {
        let Some(shown) = self.room.shown_mut(index) else { return };
        let job = self.jobs.entry(index).1;
        // After a restore, the handle may have been issued again for an entity of the client's own.
        let is_trusted = since.is_some() || self.space.has::<Replicated>(shown.entity);
        let found = if is_trusted { self.space.storage.find_row(shown.entity) } else { None };
        let Some((table, row)) = found else {
            if self.placement.indices.get(shown.entity.index) == Some(&index) {
                self.placement.indices.remove(shown.entity.index);
            }
            (shown.entity, job.is_new, job.is_reordered) = (Entity::DANGLING, true, true);
            return;
        };
        let is_written = |ty: ComponentType| {
            if !self.space.has_type(shown.entity, ty) {
                return true;
            }
            let ticks = table.ticks_of(ty.id(), ty.is_sparse());
            since.zip(ticks).is_none_or(|(since, ticks)| ticks.of_row(row)[Ticks::CHANGED] > since)
        };
        for part in shown.state.components() {
            if self
                .agreement
                .item(self.listing, part.position)
                .is_some_and(|item| is_written(item.ty))
            {
                job.write(part.position, Reason::Mended);
            }
        }
        job.is_reordered |=
            shown.state.parent().is_some() && is_written(ComponentType::of::<crate::Parent>());
    }

    fn check_resources(&mut self, since: Option<u64>) {
        if !self.surplus_resources().is_empty() {
            self.jobs.entry(RESOURCES);
        }
        for part in
            self.room.shown(RESOURCES).into_iter().flat_map(|shown| shown.state.components())
        {
            let Some(item) = self.agreement.item(self.listing, part.position) else { continue };
            let changed = self.space.resources.find(item.ty).and_then(|list| list.first_changed());
            if since.zip(changed).is_none_or(|(since, changed)| changed > since) {
                self.jobs.entry(RESOURCES).1.write(part.position, Reason::Mended);
            }
        }
    }

    /// Promotes the newest received state at an entity index to be the shown state, and plans the writes for it.
    fn accept(&mut self, index: u32) {
        let slot = self.room.slots.get_mut(index).expect("it is waiting");
        let (mut old, new) = (slot.shown.take(), slot.waiting.take().flatten());
        if let Some(shown) = &old {
            self.unlist(index, &shown.state);
            if new.as_ref().is_none_or(|new| !new.is_same_entity(&shown.state)) {
                self.dismiss(index, shown);
                old = None;
            }
        }
        let Some(mut state) = new else { return };
        state.stop_awaiting();
        self.list(index, &state);
        let (_, job) = self.jobs.entry(index);
        job.is_new |= old.is_none() && index != RESOURCES;
        job.is_reordered |= old.as_ref().is_none_or(|old| {
            (old.state.parent(), old.state.rank()) != (state.parent(), state.rank())
        });
        for part in state.components() {
            let before = old.as_ref().and_then(|old| old.state.parts.get(part.position));
            if before.is_none_or(|before| !before.has_value_of(part)) {
                job.write(part.position, Reason::Changed);
            }
        }
        self.room.slots.get_mut(index).expect("it was just found").shown = Some(match old {
            Some(old) => Shown { state, ..old },
            None => Shown {
                state,
                entity: Entity::DANGLING,
                targets: Vec::new(),
                history: History::default(),
            },
        });
    }

    /// Enters a state's name and its parent in the room's look-up tables, `addresses` and `referrers`.
    fn list(&mut self, index: u32, state: &State) {
        if let Some(address) = state.address() {
            self.room.addresses.insert(address, index);
        }
        if let Some(parent) = state.parent() {
            self.room.referrers.insert((parent.index, index, PARENT));
        }
    }

    fn unlist(&mut self, index: u32, state: &State) {
        // Another entity may have taken the name over already.
        if let Some(address) =
            state.address().filter(|address| self.room.addresses.get(address) == Some(&index))
        {
            self.room.addresses.remove(&address);
        }
        if let Some(parent) = state.parent() {
            self.room.referrers.remove(&(parent.index, index, PARENT));
        }
    }

    fn dismiss(&mut self, index: u32, old: &Shown) {
        self.jobs.remove(index);
        self.placement.owned.remove(&index);
        old.targets.iter().for_each(|&(target, position)| {
            _ = self.room.referrers.remove(&(target, index, position))
        });
        self.departed.insert(Handle { index, generation: old.state.generation }, old.entity);
        if self.space.contains(old.entity) {
            self.placement.indices.remove(old.entity.index);
            self.doomed.push(old.entity);
        }
    }

    /// Schedules a rewrite of each value that refers to an entity which is arriving or leaving.
    fn follow_arrivals(&mut self) {
        let arriving = self.jobs.iter().filter(|(_, job)| job.is_new).map(|(index, _)| index);
        for target in
            Vec::from_iter(arriving.chain(self.departed.keys().map(|handle| handle.index)))
        {
            for (holder, position) in self.room.referrers_of(target) {
                let job = self.jobs.entry(holder).1;
                job.is_reordered |= position == PARENT;
                job.write(position, Reason::Mended);
            }
        }
    }

    /// The replicated types that an entity has, and its state lacks.
    pub(super) fn surplus(&self, shown: &Shown) -> SmallVec<[ComponentType; 4]> {
        let Some((table, row)) = self.space.storage.find_row(shown.entity) else {
            return SmallVec::new();
        };
        let is_surplus = |&ty: &ComponentType| match self.agreement.state_position(self.listing, ty)
        {
            Some(position) => !ty.descriptor().managed && shown.state.parts.get(position).is_none(),
            None => ty == ComponentType::of::<Owned>() && !shown.state.is_owned,
        };
        table.archetype().types().chain(table.sparse_types(row)).filter(is_surplus).collect()
    }

    /// The replicated types of which the client has a resource, and the server has none.
    pub(super) fn surplus_resources(&self) -> Vec<ComponentType> {
        let is_surplus = |&ty: &ComponentType| {
            self.agreement.state_position(self.listing, ty).is_some_and(|position| {
                self.room
                    .shown(RESOURCES)
                    .is_none_or(|shown| shown.state.parts.get(position).is_none())
            })
        };
        let present = self.space.resources.entries.iter().filter(|(_, list)| list.len() > 0);
        present.map(|&(ty, _)| ty).filter(is_surplus).collect()
    }

    /// The client's type for one of the server's positions, if it is replicated as state and is not one that only the
    /// library writes, such as `Parent` or `Name`.
    pub(super) fn type_at(&self, position: u16) -> Option<ComponentType> {
        let item = self.agreement.item(self.listing, position)?;
        (item.role == Role::State && !item.ty.descriptor().managed).then_some(item.ty)
    }

    fn call_removal_hooks(&mut self) {
        self.doom_what_goes_along();
        // The jobs were made partly in the order of a hash map, so sort them to make the order of hooks and spawns
        // deterministic.
        self.jobs.sort();
        if self.space.hooks().is_empty() {
            return;
        }
        self.space.call_hooks_of(When::Removing, &self.doomed, Cause::Despawn);
        for (index, job) in
            self.jobs.iter().filter(|&(index, job)| !job.is_new && index != RESOURCES)
        {
            let Some(shown) = self.room.shown(index) else {
                continue;
            };
            let (lost, entity) = (self.surplus(shown), shown.entity);
            // A relation changes only by an insert, which calls hooks in a local game, so they are called here too.
            let changed = job.parts.iter().filter(|(_, reason)| *reason == Reason::Changed);
            let replaced = changed.filter_map(|&(position, _)| self.type_at(position));
            let replaced = Vec::from_iter(
                replaced.filter(|&ty| ty.is_relation() && self.space.has_type(entity, ty)),
            );
            self.additions.extend(replaced.iter().map(|&ty| (entity, ty, Cause::Replace)));
            self.space.call_hooks(When::Removing, entity, |_, ty| {
                lost.contains(&ty)
                    .then_some(Cause::Remove)
                    .or(replaced.contains(&ty).then_some(Cause::Replace))
            });
        }
    }

    /// Adds to `doomed` the client's own entities that die with a doomed one. A replicated entity never dies that way.
    fn doom_what_goes_along(&mut self) {
        let (mut listed, mut next) =
            (HashSet::from_iter(self.doomed.iter().map(|entity| entity.index)), 0);
        while let Some(&entity) = self.doomed.get(next) {
            let dependents = self
                .space
                .relations()
                .into_iter()
                .flat_map(|relations| relations.dependents(entity));
            for index in self
                .space
                .storage
                .children(entity)
                .iter()
                .map(|child| child.index)
                .chain(dependents)
            {
                match self.placement.indices.get(index) {
                    Some(&survivor) => _ = self.jobs.entry(survivor),
                    None if listed.insert(index) => {
                        self.doomed.push(self.space.storage.slots().entity(index))
                    }
                    None => {}
                }
            }
            next += 1;
        }
    }

    fn change_without_hooks(&mut self) {
        let (callbacks, mut panic) = (self.space.extras().callbacks.take(), HeldPanic::default());
        panic.catch(|| {
            let doomed = std::mem::take(&mut self.doomed);
            let dies = HashSet::from_iter(doomed.iter().copied());
            self.write_values();
            let unplaced = self.move_survivors(&dies);
            self.space.destroy(&doomed, |entity| dies.contains(&entity));
            self.place(unplaced);
        });
        self.space.extras().callbacks = callbacks;
        panic.resume();
    }

    /// Brings the watcher up to date, so that this application's writes are not later mistaken for the client's.
    fn watch_again(&mut self) {
        let (Placement { watcher, indices, .. }, mut news) =
            (&mut *self.placement, News::default());
        watcher.scan(self.space, self.listing, false, &mut news);
        let moved = news.suspects.iter().filter_map(|&local| indices.get(local).copied());
        for shown in moved.chain(self.jobs.keys()).filter_map(|index| self.room.shown(index)) {
            if let Some(at) = self.space.storage.find(shown.entity) {
                watcher.watch(self.space, self.listing, at);
            }
        }
        watcher.mark = self.space.mark();
    }

    fn call_addition_hooks(&mut self) {
        if self.space.hooks().is_empty() {
            return;
        }
        let arrivals = self.jobs.iter().filter(|(_, job)| job.is_new);
        let arrivals =
            Vec::from_iter(arrivals.filter_map(|(index, _)| Some(self.room.shown(index)?.entity)));
        self.space.call_hooks_of(When::Added, &arrivals, Cause::Spawn);
        for &(entity, ty, cause) in &self.additions {
            self.space.call_hooks(When::Added, entity, |_, other| (other == ty).then_some(cause));
        }
    }

    /// Reports that a type's values do not fit, unless that has been reported before.
    pub(super) fn report_once(&mut self, ty: ComponentType, cause: impl ToString) {
        if !self.placement.failed.contains(&ty) {
            self.placement.failed.push(ty);
            self.space.report(ReplicationError::unsuitable(ty.name(), cause).into());
        }
    }
}
