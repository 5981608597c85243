//! Copies of a whole space, in memory.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use crate::entity::{Entity, SpaceId};
use crate::error::Error;
use crate::schema::ComponentType;
use crate::space::{
    Callbacks, Cause, Channel, Letter, Parcel, Random, Simulated, Space, Time, When,
};
use crate::storage::Table;

impl Space {
    /// A copy of the space that goes on exactly as the original would.
    ///
    /// A fork keeps the space's identity, so each accepts the other's handles, and no handle has to
    /// be rewritten. The price is that a handle created after the fork, or after the point that is
    /// [restored](Self::restore), may be issued again for another entity. Components and resources
    /// are cloned, or reset if they are marked `derived`. Any other type is an error.
    ///
    /// ```
    /// # use spaces_ecs::Space;
    /// let mut game = Space::new("game");
    /// let hero = game.spawn(());
    /// let mut snapshot = game.fork()?;
    /// game.despawn(hero)?;
    /// game.restore(&snapshot)?;
    /// assert!(game.contains(hero));
    ///
    /// // The next snapshot goes into the memory of the last.
    /// snapshot.restore(&game)?;
    /// # Ok::<(), spaces_ecs::Error>(())
    /// ```
    pub fn fork(&self) -> Result<Self, Error> {
        self.copy_as(self.id())
    }

    /// A [fork](Self::fork) that exists only to be restored from. It calls no hooks or observers,
    /// either now or when it is itself restored. A fork of the snapshot has them again.
    pub fn snapshot(&self) -> Result<Self, Error> {
        let mut copy = self.copy_state(self.id())?;
        if let Some(callbacks) = self.any_callbacks() {
            copy.extras().dormant = Some(callbacks);
        }
        Ok(copy)
    }

    fn any_callbacks(&self) -> Option<Arc<Callbacks>> {
        self.extras.as_ref().and_then(|extras| extras.callbacks.clone().or(extras.dormant.clone()))
    }

    /// Like [`fork`](Self::fork), but the copy is a space of its own: the handles inside it are
    /// remapped, and neither accepts the other's. [`entity_at`](Self::entity_at) finds counterparts.
    pub fn duplicate(&self) -> Result<Self, Error> {
        self.copy_as(SpaceId::fresh())
    }

    /// Makes this space a copy of one of its forks, reusing its allocations. Its name, hooks and
    /// observers stay. If a `Clone` or `Drop` panics, the space is left with no entities.
    ///
    /// Columns are divided into pages of 256 rows. Only the pages in which the two spaces may differ are copied,
    /// and hooks are called only for the entities in those pages. If the restore resets a derived component or
    /// resource, hooks are called for all entities, so that they can rebuild it.
    ///
    /// These are copied whole by each restore, and hashed whole by each checksum:
    ///
    /// | What | Why |
    /// |---|---|
    /// | A type with a field that is not made of `Copy` types, strings and standard collections | A lock or an atomic inside could change without a recorded write. To avoid the copy, make the type `tracked` and derive `PartialEq` for the field's type. |
    /// | A derived type | A copy resets it. |
    /// | A column that a query has written from end to end, or with a `for` loop | Recording each page would slow the loop. Write single rows with `get_mut` or `Mut<T>`. |
    /// | Resources, waiting events and the outbox | They are not cut into pages. |
    /// | A space of fewer than 64 entities | Copying it is quicker than recording which pages were written. |
    pub fn restore(&mut self, fork: &Self) -> Result<(), Error> {
        if fork.id() != self.id() {
            return Err(Error::Unrelated { name: fork.name().into() });
        }
        fork.check_copy()?;
        let hooked = self.rows_for_hooks(fork);
        self.call_hooks_of_rows(When::Removing, &hooked, Cause::Restore);
        self.overwrite_with(fork, &|_| false);
        self.call_hooks_of_rows(When::Added, &hooked, Cause::Restore);
        self.run_deferred();
        Ok(())
    }

    /// Makes this space a fork of any space that has passed [`Self::check_copy`], reusing its
    /// allocations. It keeps its name, and gets `random` as its own random number generator.
    pub(crate) fn become_fork_of(&mut self, source: &Self, random: Random) {
        self.call_hooks_of_all(When::Removing, Cause::Restore);
        self.change_identity(source.id());
        self.insert_resource(random);
        self.overwrite_with(source, &|ty| ty == ComponentType::of::<Random>());
        if self.extras.is_some() || source.any_callbacks().is_some() {
            (self.extras().callbacks, self.extras().dormant) = (source.any_callbacks(), None);
        }
        self.call_hooks_of_all(When::Added, Cause::Fork);
        self.run_deferred();
    }

    /// Makes this space a duplicate of a space that has passed [`Self::check_copy`], except that it keeps its own
    /// name, and its own resources of the types for which `keep` is true. It takes the template's hooks only if it
    /// has none of its own.
    pub(crate) fn start_again_as(
        &mut self,
        template: &Self,
        keep: &dyn Fn(ComponentType) -> bool,
    ) -> Result<(), Error> {
        self.call_hooks_of_all(When::Removing, Cause::Restore);
        self.change_identity(SpaceId::fresh());
        self.overwrite_with(template, keep);
        let adopted = self.adopt_handles_of(template.id());
        if self.any_callbacks().is_none() && template.any_callbacks().is_some() {
            self.extras().callbacks = template.any_callbacks();
        }
        self.call_hooks_of_all(When::Added, Cause::Fork);
        self.run_deferred();
        adopted
    }

    /// Changes the space's id. Call this before the space is overwritten with another space's
    /// state.
    fn change_identity(&mut self, id: SpaceId) {
        if id != self.id() {
            self.storage.set_space(id);
            // A mirror (a derived resource that survives restores) holds handles with the old id,
            // so it must be rebuilt.
            let mirrors =
                self.resources.entries.iter_mut().filter(|(ty, _)| ty.descriptor().mirror);
            mirrors.for_each(|(_, list)| list.drop_front(list.len()));
        }
    }

    /// Copies the state of `source`. If a `Clone` or `Drop` panics, the space is left with no entities.
    fn overwrite_with(&mut self, source: &Self, keep: &dyn Fn(ComponentType) -> bool) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| self.copy_state_from(source, keep)))
        {
            // No hook has been called for these entities, and the resources may not match them, so
            // they are all dropped.
            if let Some(extras) = &mut self.extras {
                extras.simulated.names.clear();
                extras.simulated.cursors = Default::default();
                extras.simulated.relations = Default::default();
            }
            self.storage.clear();
            resume_unwind(payload);
        }
        #[cfg(feature = "replicate")]
        self.tell_followers_of_restore();
    }

    /// The ranges of rows for which a restore from `fork` must call hooks, each with its table's
    /// number.
    fn rows_for_hooks(&self, fork: &Self) -> Vec<(usize, Range<usize>)> {
        if self.hooks().is_empty() {
            return Vec::new();
        }
        if self.has_state_that_copies_reset() || fork.has_state_that_copies_reset() {
            let tables = self.storage.tables().len().max(fork.storage.tables().len());
            return (0..tables).map(|table| (table, 0..usize::MAX)).collect();
        }
        self.storage.rows_that_may_differ(&fork.storage, |_| true)
    }

    fn has_state_that_copies_reset(&self) -> bool {
        let is_reset = |(ty, list): &(ComponentType, Table)| {
            ty.descriptor().derived && !ty.descriptor().mirror && list.len() > 0
        };
        let tables = self.storage.tables().iter().filter(|table| table.len() > 0);
        self.resources.entries.iter().any(is_reset)
            || tables.flat_map(Table::types).any(|ty| ty.descriptor().derived)
    }

    /// Whether the space has no `derived` value, which a copy would reset, and no value with interior mutability.
    pub(super) fn changes_only_by_writes(&self) -> bool {
        let is_steady = |table: &Table| {
            table.len() == 0 || table.types().all(|ty| ty.descriptor().changes_only_by_writes())
        };
        let mut resources = self.resources.entries.iter();
        self.storage.tables().iter().all(is_steady)
            && resources.all(|(ty, list)| ty.descriptor().mirror || is_steady(list))
            && self.channels().iter().all(|channel| is_steady(&channel.log.read().events))
            && self.letters().all(|letter| letter.parcel.space.changes_only_by_writes())
    }

    fn copy_state(&self, id: SpaceId) -> Result<Self, Error> {
        self.check_copy()?;
        let mut copy = Self::with_id(self.name.clone(), id);
        copy.copy_state_from(self, &|_| false);
        copy.storage.inherit_marks_of(&self.storage);
        if id != self.id() {
            copy.adopt_handles_of(self.id())?;
        }
        Ok(copy)
    }

    fn copy_as(&self, id: SpaceId) -> Result<Self, Error> {
        let mut copy = self.copy_state(id)?;
        if let Some(callbacks) = self.any_callbacks() {
            copy.extras().callbacks = Some(callbacks);
            copy.call_hooks_of_all(When::Added, Cause::Fork);
            copy.run_deferred();
        }
        Ok(copy)
    }

    pub(crate) fn check_copy(&self) -> Result<(), Error> {
        let resources = self.resources.entries.iter().map(|(_, table)| table);
        self.storage.tables().iter().chain(resources).try_for_each(Table::check_copy)?;
        self.channels().iter().try_for_each(|channel| channel.log.read().events.check_copy())?;
        self.letters().try_for_each(|letter| letter.parcel.space.check_copy())
    }

    fn copy_state_from(&mut self, source: &Self, keep: &dyn Fn(ComponentType) -> bool) {
        let (_, resources, simulated) = source.state();
        let Simulated {
            channels,
            subscriptions,
            cursors,
            schedule_memory,
            outbox,
            // These two are copied by `copy_storage_from`.
            names: _,
            relations: _,
        } = simulated;
        self.copy_storage_from(source);
        self.copy_losses_from(source);
        if self.extras.is_some() || source.extras.is_some() {
            let mine = &mut self.extras().simulated;
            mine.cursors.copy_from(cursors);
            mine.subscriptions.clone_from(subscriptions);
            mine.channels.truncate(channels.len());
            let missing = &channels[mine.channels.len()..];
            mine.channels.extend(missing.iter().map(|channel| Channel::new(channel.topic)));
            mine.channels
                .iter_mut()
                .zip(channels)
                .for_each(|(mine, theirs)| mine.copy_from(theirs));
            mine.outbox = Default::default();
            mine.outbox.letters_mut().extend(outbox.letters().map(copy_letter));
        }
        let time =
            if keep(ComponentType::of::<Time>()) { self.frame_time() } else { source.frame_time() };
        self.resources.copy_from(resources, self.storage.tick(), keep);
        self.copy_schedule_memory_from(schedule_memory.as_deref(), time);
    }

    /// The single-column tables that hold the resources and the waiting events.
    fn lists_mut(&mut self) -> impl Iterator<Item = &mut Table> {
        let channels = self.extras.iter_mut().flat_map(|extras| &mut extras.simulated.channels);
        let events = channels.map(|channel| &mut channel.log.get_mut().events);
        self.resources.entries.iter_mut().map(|(_, list)| list).chain(events)
    }

    /// Rewrites every stored handle into the space `old` so that it points into this space, with the same index and
    /// generation.
    fn adopt_handles_of(&mut self, old: SpaceId) -> Result<(), Error> {
        let space = self.id();
        let mut map =
            |entity: Entity| if entity.space == old { Entity { space, ..entity } } else { entity };
        let changes = |entity: Entity| entity.space == old;
        self.storage.check_remap_all(&changes)?;
        self.lists_mut().try_for_each(|list| list.check_remap(0..list.len(), &changes))?;
        let mut problems = self.storage.remap_all(&mut map);
        problems
            .extend(self.lists_mut().filter_map(|list| list.remap(0..list.len(), &mut map).err()));
        let memory =
            self.extras.as_mut().and_then(|extras| extras.simulated.schedule_memory.as_mut());
        for state in memory.into_iter().flat_map(|memory| &mut memory.states) {
            let remapped = state.value.as_mut().map(|value| value.remap(&mut map));
            problems.extend(remapped.and_then(Result::err));
        }
        problems.into_iter().for_each(|problem| self.report(problem));
        Ok(())
    }
}

fn copy_letter(Letter { to, parcel }: &Letter) -> Letter {
    let mut space = Box::new(Space::with_id(parcel.space.name.clone(), parcel.space.id()));
    space.copy_state_from(&parcel.space, &|_| false);
    let (roots, packed_as) = (parcel.roots.clone(), parcel.packed_as.clone());
    Letter { to: to.clone(), parcel: Parcel { space, roots, packed_as } }
}
