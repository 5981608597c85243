//! The writes that bring the client's space in line with its *room*, which holds what it has received from the server:
//! values first, and then parents, names and order. The space's hooks are switched off meanwhile.
//!
//! An entity is *shown* if it has been put into the client's space. A *part* is one encoded component, and its *layout*
//! describes its fields. A *job* says what is to be done to one shown entity. Entities are given by their indices on
//! the server, and types by their *positions* in the server's list of types.

use ahash::{HashMap, HashSet};

use super::placing::{Job, Placing, Reason};
use super::room::Shown;
use super::wire::{Handle, RESOURCES};
use crate::storage::{Owned, Preview, Replicated, Table};
use crate::{AnyComponent, Cause, Children, ComponentType, Entity, Error, Value, ValueError};

/// The most entities that are spawned together, so that their values stay in the cache between decoding and spawning.
const MOST_IN_BATCH: usize = 256;

/// Converts a value from the server into a component for the client. A handle for which `find` has no entity becomes
/// dangling.
pub(super) fn localise(
    ty: ComponentType,
    mut value: Value,
    mut find: impl FnMut(Handle) -> Option<Entity>,
) -> Result<AnyComponent, ValueError> {
    let mut missing = HashSet::default();
    value.visit_mut(|part| {
        let Value::Entity(entity) = part else { return };
        match find(Handle::of(*entity)) {
            Some(found) => *entity = found,
            // The handle is made dangling only after the conversion below. Doing it now could make two keys of a map
            // equal.
            None => _ = missing.insert(*entity),
        }
    });
    let mut component = AnyComponent::from_own_value(ty, &value)?;
    if missing.is_empty() {
        return Ok(component);
    }
    if ty.is_relation() {
        // Remove the missing targets from the relation now. If they were left dangling, the space would remove them
        // later, and would also remove the whole relation if it had no target left.
        component.retarget(|entity| entity, |entity| !missing.contains(&entity))?;
    } else {
        component.remap(&mut |entity| {
            if missing.contains(&entity) { Entity::DANGLING } else { entity }
        })?;
    }
    Ok(component)
}

/// New entities that have the same layouts, and so can be spawned together. Each is given by its index and its job.
type Alike<'j> = Vec<(u32, &'j Job)>;

impl Placing<'_> {
    pub(super) fn write_values(&mut self) {
        let jobs = std::mem::take(&mut self.jobs);
        let groups = self.group(jobs.iter().filter(|(_, job)| job.is_new));
        // Newcomers may refer to each other, so all their handles are needed before the first is spawned.
        let (mut ahead, mut spawned) = (Preview::default(), Vec::new());
        for &(index, _) in groups.iter().flatten() {
            let entity = self.space.storage.slots().preview(&mut ahead);
            self.room.shown_mut(index).expect("a job is for a shown entity").entity = entity;
            self.placement.indices.insert(entity.index, index);
            spawned.push(entity);
        }
        for group in &groups {
            let mut left = group.len();
            for batch in group.chunks(MOST_IN_BATCH) {
                if batch.len() == 1 || self.spawn_batch(batch, left).is_none() {
                    batch.iter().for_each(|&(index, job)| self.spawn(index, job));
                }
                left -= batch.len();
            }
        }
        self.space.relate_all(&spawned);
        for (index, job) in jobs.iter().filter(|(_, job)| !job.is_new) {
            if index == RESOURCES { self.write_resources(job) } else { self.update(index, job) }
        }
        self.jobs = jobs;
    }

    /// Groups new entities by their layouts, in the order in which each kind first appears. An owned entity is a group by
    /// itself.
    fn group<'j>(&self, newcomers: impl Iterator<Item = (u32, &'j Job)>) -> Vec<Alike<'j>> {
        let (mut groups, mut positions) = (Vec::<Alike<'j>>::new(), HashMap::<_, usize>::default());
        let mut layouts = Vec::new();
        for (index, job) in newcomers {
            let state = &self.shown(index).state;
            layouts.clear();
            layouts.extend(state.components().map(|part| part.layout));
            if state.is_owned {
                groups.push(vec![(index, job)]);
            } else if let Some(&position) = positions.get(&layouts) {
                groups[position].push((index, job));
            } else {
                positions.insert(layouts.clone(), groups.len());
                groups.push(vec![(index, job)]);
            }
        }
        groups
    }

    fn shown(&self, index: u32) -> &Shown {
        self.room.shown(index).expect("a job is for a shown entity")
    }

    /// Spawns entities that are [`Alike`], a column at a time, in a table that gets room for `expected` rows. If some
    /// value cannot take the fast path of the `unpacker` module, it spawns none and returns `None`.
    fn spawn_batch(&mut self, batch: &[(u32, &Job)], expected: usize) -> Option<()> {
        let (mut columns, mut kept) = (Vec::<Table>::new(), Vec::new());
        let layouts = Vec::from_iter(
            self.shown(batch[0].0).state.components().map(|part| (part.position, part.layout)),
        );
        for (position, layout) in layouts {
            let Some(ty) = self.type_at(position) else { continue };
            let slots = &self.room.slots;
            let part_of = |&(index, _): &(u32, &Job)| {
                let state = slots.get(index).and_then(|slot| slot.shown_state());
                state
                    .and_then(|state| state.parts.get(position))
                    .expect("the entities are alike")
                    .bytes
            };
            columns.push(self.placement.unpackers.column(ty, layout, batch.iter().map(part_of))?);
            if self.keeps_history(position) {
                kept.push((position, ty));
            }
        }
        let types = Vec::from_iter(columns.iter().map(Table::list_type));
        let mut defaults = self.required_by(types.iter().copied(), |ty| types.contains(&ty));
        defaults.push(ComponentType::of::<Replicated>());
        self.space.storage.spawn_lists(&mut columns, &defaults, batch.len(), expected);
        for &(index, job) in batch {
            self.placement.owned.remove(&index);
            let shown = self.room.shown_mut(index).expect("a job is for a shown entity");
            for &(_, ty) in
                kept.iter().filter(|&&(position, _)| job.reason(position) == Some(Reason::Changed))
            {
                let at = self.space.storage.find(shown.entity).expect("it was just spawned");
                let copy = self.space.storage.get_any(at, ty).and_then(|value| value.try_clone());
                shown.history.push(
                    copy.expect("replicated types are Clone"),
                    shown.state.step,
                    shown.state.still_until,
                );
            }
        }
        Some(())
    }

    fn keeps_history(&self, position: u16) -> bool {
        self.agreement.item(self.listing, position).is_some_and(|item| item.keeps_history)
    }

    /// Decodes the parts of a shown entity that `job` lists, or for whose types `is_due` holds. It also records in the
    /// room which entities they refer to.
    fn decode(
        &mut self,
        index: u32,
        job: &Job,
        is_due: impl Fn(&Self, ComponentType) -> bool,
    ) -> Vec<AnyComponent> {
        let Some(shown) = self.room.shown(index) else { return Vec::new() };
        let (mut components, mut failures, mut targets) =
            (Vec::new(), Vec::new(), shown.targets.clone());
        targets.retain(|&(_, position)| shown.state.parts.get(position).is_some());
        for part in shown.state.components() {
            let position = part.position;
            let Some(ty) = self
                .type_at(position)
                .filter(|&ty| job.reason(position).is_some() || is_due(self, ty))
            else {
                continue;
            };
            targets.retain(|&(_, other)| other != position);
            if let Some(component) = self.placement.unpackers.one(ty, part) {
                components.push((position, component));
                continue;
            }
            let find = |handle: Handle| {
                targets.extend((handle.generation != 0).then_some((handle.index, position)));
                self.room.counterpart(handle)
            };
            let glossary = &self.room.glossary;
            let value =
                glossary.decode(part, self.room.stand_in).expect("it was read when it arrived");
            match localise(ty, value, find) {
                Ok(component) => {
                    self.placement.unpackers.learn(glossary, part.layout, &component);
                    components.push((position, component));
                }
                Err(error) => failures.push((ty, error)),
            }
        }

        failures.into_iter().for_each(|(ty, error)| self.report_once(ty, error));

        let shown = self
            .room
            .slots
            .get_mut(index)
            .and_then(|slot| slot.shown.as_mut())
            .expect("it was just found");
        if shown.targets != targets {
            shown.targets.iter().for_each(|&(target, position)| {
                _ = self.room.referrers.remove(&(target, index, position))
            });
            self.room
                .referrers
                .extend(targets.iter().map(|&(target, position)| (target, index, position)));
            shown.targets = targets;
        }
        for (position, component) in &components {
            if self.keeps_history(*position) && job.reason(*position) == Some(Reason::Changed) {
                let copy = component.try_clone().expect("replicated types are Clone");
                let shown = self.room.shown_mut(index).expect("it was just found");
                shown.history.push(copy, shown.state.step, shown.state.still_until);
            }
        }
        components.into_iter().map(|(_, component)| component).collect()
    }

    /// The component types that `types` require, and for which `is_there` is false. Replicated types are left out,
    /// since the server decides whether an entity has those.
    fn required_by(
        &self,
        types: impl Iterator<Item = ComponentType>,
        is_there: impl Fn(ComponentType) -> bool,
    ) -> Vec<ComponentType> {
        let mut required = Vec::from_iter(types.flat_map(ComponentType::required));
        required.retain(|&ty| {
            !is_there(ty) && self.agreement.state_position(self.listing, ty).is_none()
        });
        required.sort_unstable_by_key(|ty| ty.id());
        required.dedup();
        required
    }

    /// Notes whether the client owns an entity, and returns an `Owned` component if it does.
    fn ownership(&mut self, index: u32) -> Option<AnyComponent> {
        let is_owned = self.room.shown(index).is_some_and(|shown| shown.state.is_owned);
        if is_owned {
            self.placement.owned.insert(index)
        } else {
            self.placement.owned.remove(&index)
        };
        is_owned.then(|| AnyComponent::new(Owned))
    }

    fn spawn(&mut self, index: u32, job: &Job) {
        let mut components = self.decode(index, job, |_, _| true);
        components.extend(self.ownership(index));
        components.push(AnyComponent::new(Replicated));
        let types = || components.iter().map(AnyComponent::ty);
        let required = self.required_by(types(), |ty| types().any(|other| other == ty));
        components.extend(required.into_iter().map(AnyComponent::required));
        self.space.storage.spawn_any(components);
    }

    fn update(&mut self, index: u32, job: &Job) {
        let shown = self.shown(index);
        let entity = shown.entity;
        for ty in self.surplus(shown) {
            self.space.remove_type(entity, ty).expect("it has the type");
            self.room.shown_mut(index).expect("it was just found").history.forget(ty);
        }
        let mut components =
            self.decode(index, job, |placing, ty| !placing.space.has_type(entity, ty));
        if let Some(mark) = self.ownership(index)
            && !self.space.has::<Owned>(entity)
        {
            components.push(mark);
        }
        let required = self.required_by(components.iter().map(AnyComponent::ty), |ty| {
            self.space.has_type(entity, ty)
        });
        components.extend(required.into_iter().map(AnyComponent::required));
        for component in components {
            let (at, ty) = (self.space.storage.find(entity).expect("it is alive"), component.ty());
            if !self.space.storage.has(at, ty) {
                self.additions.push((entity, ty, Cause::Insert));
            } else if ty.has_index() {
                self.space.unrelate(entity, |_, other| other == ty);
            }
            let _old = self.space.storage.insert_any(at, component);
            self.space.relate(entity, ty);
        }
    }

    fn write_resources(&mut self, job: &Job) {
        for ty in self.surplus_resources() {
            drop(self.space.resources.list(ty).pop_any());
        }
        for value in self.decode(RESOURCES, job, |_, _| false) {
            let list = self.space.resources.list(value.ty());
            let _old = list.pop_any();
            list.push_any(value);
            list.stamp_first(self.space.storage.tick());
        }
    }

    /// Gives the entities their parents and names, before the entities in `dies` are despawned. Returns the indices of
    /// those that must wait, for example because a sibling still has the name. Those are left with no parent and no
    /// name, so that they neither keep a name from another entity nor are despawned with an old parent.
    pub(super) fn move_survivors(&mut self, dies: &HashSet<Entity>) -> Vec<u32> {
        let mut unplaced = Vec::new();
        let may_move = |&(index, job): &(u32, &Job)| {
            let state = || &self.shown(index).state;
            index != RESOURCES
                && (!job.is_new || state().parent().is_some() || state().name().is_some())
        };
        for index in Vec::from_iter(self.jobs.iter().filter(may_move).map(|(index, _)| index)) {
            let entity = self.shown(index).entity;
            let is_in_danger = |placing: &Self| {
                placing.space.storage.parent(entity).is_some_and(|parent| dies.contains(&parent))
            };
            if self.put_in_place(index).is_err() || is_in_danger(self) {
                let cleared =
                    self.space.remove_name(entity).and_then(|()| self.space.remove_parent(entity));
                cleared.expect("a living entity without a name can be at the top");
                unplaced.push(index);
            }
        }
        unplaced
    }

    /// Gives parents and names to the entities that `move_survivors` left waiting, and then puts siblings in the
    /// server's order.
    pub(super) fn place(&mut self, unplaced: Vec<u32>) {
        for &index in &unplaced {
            // This fails only if the client has given the name to an entity of its own.
            self.put_in_place(index).unwrap_or_else(|error| self.space.report(error));
        }
        let reordered =
            self.jobs.iter().filter(|(_, job)| job.is_reordered).map(|(index, _)| index);
        let parent_of = |index| self.room.counterpart(self.room.shown(index)?.state.parent()?);
        let mut parents = Vec::from_iter(reordered.chain(unplaced).filter_map(parent_of));
        parents.sort_unstable();
        parents.dedup();
        parents.into_iter().for_each(|parent| self.order_children(parent));
    }

    fn put_in_place(&mut self, index: u32) -> Result<(), Error> {
        let shown = self.room.shown(index).expect("a job is for a shown entity");
        let (space, entity, name) =
            (&mut *self.space, shown.entity, shown.state.name().map(|name| name.as_str()));
        let (old, new) = (
            space.storage.parent(entity),
            shown.state.parent().and_then(|parent| self.room.counterpart(parent)),
        );
        let is_renamed = space.storage.name(entity) != name;
        if is_renamed && (old != new || name.is_none()) {
            space.remove_name(entity)?;
        }
        match (old, new) {
            (_, Some(parent)) if old != new => space.set_parent(entity, parent)?,
            // The client may give one of its own entities as a parent to an entity that has none on the server.
            (Some(old), None) if space.has::<Replicated>(old) => space.remove_parent(entity)?,
            _ => {}
        }
        if is_renamed && let Some(name) = name {
            space.set_name(entity, name)?;
        }
        Ok(())
    }

    /// Sorts the replicated children of an entity by rank, a number that gives the server's order. The client's own
    /// children stay where they are in the list.
    fn order_children(&mut self, parent: Entity) {
        let rank_of = |child: &Entity| {
            Some(self.room.shown(*self.placement.indices.get(child.index)?)?.state.rank())
        };
        let children = self.space.storage.children(parent);
        let mut ranked =
            Vec::from_iter(children.iter().filter_map(|child| Some((rank_of(child)?, *child))));
        if ranked.is_sorted_by_key(|&(rank, _)| rank) {
            return;
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        let mut ranked = ranked.into_iter().map(|(_, child)| child);
        let sorted = children
            .iter()
            .map(|child| rank_of(child).and_then(|_| ranked.next()).unwrap_or(*child))
            .collect();
        let at = self.space.storage.find(parent).expect("it has children");
        *self.space.storage.get_mut_at(at).expect("it has children") = Children::new(sorted);
    }
}
