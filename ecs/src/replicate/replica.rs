//! The client's end: applying deltas, with the server's handles mapped to its own.
//!
//! A value may refer to an entity that the client does not have, or will lose and get again. So values with
//! handles are also kept as the server sent them, and are put in afresh whenever a target comes or goes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use ahash::HashMap;

use super::delta::Delta;
use crate::entity::SpaceId;
use crate::save::{Loader, SaveError, ensure};
use crate::{AnyComponent, ComponentType, Entity, Error, Name, Parent, Space, Types};

/// Stands for the resources among the holders of values. No entity has this local part.
const RESOURCES: u64 = 0;

/// Applies a [`Feed`](super::Feed)'s deltas to a client's space, which may have entities and components of
/// its own too. To roll that space back, clone this with the snapshot.
#[derive(Clone)]
pub struct Replica {
    loader: Loader,
    types: Vec<ComponentType>,
    /// A space id that stands for the server. Handles carry it until they are mapped to the client's entities.
    server: SpaceId,
    latest: u64,
    /// By the local part of the server's handle.
    entities: HashMap<u64, Entity>,
    /// The values with handles, and the names, by holder.
    kept: HashMap<u64, Vec<Kept>>,
    /// Each target with a holder of a value that refers to it.
    referrers: BTreeSet<(u64, u64)>,
    resources: Vec<ComponentType>,
}

#[derive(Clone)]
struct Kept {
    value: Arc<AnyComponent>,
    targets: Vec<u64>,
}

/// By holder: the values that a delta has for it.
type Values = BTreeMap<u64, Vec<AnyComponent>>;

impl Replica {
    /// A replica of these types that has had no delta.
    pub fn new(types: &Types) -> Self {
        let (entities, kept, referrers, resources) = Default::default();
        let (loader, types, server) =
            (Loader::new(types), types.iter().collect(), SpaceId::fresh());
        Self { loader, types, server, latest: 0, entities, kept, referrers, resources }
    }

    /// The number of the latest delta that was applied, or 0. Send it to the server now and then.
    pub fn latest(&self) -> u64 {
        self.latest
    }

    /// The client's entity for one of the server's. The handle may have come through serde.
    pub fn counterpart(&self, on_server: Entity) -> Option<Entity> {
        self.entities.get(&on_server.local()).copied()
    }

    /// Applies a delta, and returns whether it did: one that is late or repeated is passed over. One that is
    /// damaged, or does not follow from what the replica has, is an error and changes nothing.
    ///
    /// Hooks are called as for any other change. A parent or a name that cannot be given, because the client
    /// has used the name itself, is [reported](Space::report).
    pub fn apply(&mut self, space: &mut Space, bytes: &[u8]) -> Result<bool, SaveError> {
        let Delta { since, number, mut whole, columns, resources } =
            Delta::decode(bytes, (&self.loader, &self.types), self.server)?;
        if number <= self.latest {
            return Ok(false);
        }
        ensure(since <= self.latest, "it follows a delta that this replica has not had")?;
        if since == 0 {
            whole.extend(self.entities.keys());
        }
        let mut values = Values::from_iter(whole.iter().map(|&holder| (holder, Vec::new())));
        for (entities, mut list) in columns {
            for holder in entities.into_iter().rev() {
                values.entry(holder).or_default().extend(list.pop_any());
            }
        }
        let present = Vec::from_iter(resources.iter().map(|list| list.list_type()));
        values.insert(
            RESOURCES,
            resources.into_iter().filter_map(|mut list| list.pop_any()).collect(),
        );

        for ty in std::mem::replace(&mut self.resources, present.clone()) {
            if !present.contains(&ty) {
                self.keep(RESOURCES, ty, None);
                drop(space.resources.list(ty).pop_any());
            }
        }
        self.update(space, values, &BTreeSet::from_iter(whole));
        self.latest = number;
        Ok(true)
    }

    fn update(&mut self, space: &mut Space, mut values: Values, whole: &BTreeSet<u64>) {
        // The holders whose kept values are to be put in afresh.
        let (mut stale, mut gone) = (BTreeSet::new(), Vec::new());
        for (&holder, values) in values.iter().filter(|(holder, _)| **holder != RESOURCES) {
            match (self.entities.get(&holder).filter(|&&it| space.contains(it)), values.is_empty())
            {
                (Some(_), false) => continue,
                (None, false) => _ = self.entities.insert(holder, space.spawn(())),
                (_, true) => gone.extend(self.entities.remove(&holder)),
            }
            stale.extend(self.referrers.range((holder, 0)..=(holder, u64::MAX)).map(|it| it.1));
        }
        for &holder in whole {
            for at in 0..self.types.len() {
                let (ty, entity) = (self.types[at], self.entities.get(&holder).copied());
                if values[&holder].iter().all(|value| value.ty() != ty) {
                    stale.extend(self.keep(holder, ty, None).then_some(holder));
                    // The client may have lost it already, and the tree is seen to below.
                    entity.filter(|_| !ty.descriptor().managed).map(|it| space.remove_type(it, ty));
                }
            }
        }
        for (&holder, values) in &mut values {
            let is_kept = |it: &mut AnyComponent| {
                it.ty().descriptor().remap.is_some() || it.ty().descriptor().managed
            };
            for value in Vec::from_iter(values.extract_if(.., is_kept)) {
                self.keep(holder, value.ty(), Some(value));
                stale.insert(holder);
            }
        }
        for (holder, values) in values {
            values.into_iter().for_each(|value| self.put(space, holder, value));
        }
        for &holder in &stale {
            let kept = self.kept.get(&holder).into_iter().flatten().map(|kept| &kept.value);
            for value in kept.filter(|it| !it.ty().descriptor().managed) {
                let mut value = value.try_clone().expect("replicated types are Clone");
                let mapped =
                    value.remap(&mut |it| self.counterpart(it).unwrap_or(Entity::DANGLING));
                mapped.unwrap_or_else(|error| space.report(Error::other(error)));
                self.put(space, holder, value);
            }
        }
        self.arrange(space, &stale, gone);
    }

    fn put(&self, space: &mut Space, holder: u64, value: AnyComponent) {
        if holder == RESOURCES {
            let list = space.resources.list(value.ty());
            let _old = list.pop_any();
            list.push_any(value);
            list.stamp_first(space.storage.tick());
        } else if let Some(&entity) = self.entities.get(&holder).filter(|&&it| space.contains(it)) {
            // Whether it has a replicated type is the server's to say, even if another requires that.
            space.insert_erased_without(entity, value, &self.types);
            space.run_deferred();
        }
    }

    /// Replaces or drops what is kept of one type. Returns whether there was something.
    fn keep(&mut self, holder: u64, ty: ComponentType, value: Option<AnyComponent>) -> bool {
        let mut all = self.kept.remove(&holder).unwrap_or_default();
        all.iter()
            .flat_map(|kept| &kept.targets)
            .for_each(|&it| _ = self.referrers.remove(&(it, holder)));
        let had = all.extract_if(.., |kept| kept.value.ty() == ty).count() > 0;
        all.extend(value.map(|mut value| {
            let mut targets = Vec::new();
            // `remap` fails only if a replaced handle cannot be stored, and this replaces none.
            _ = value.remap(&mut |target| {
                targets.push(target.local());
                target
            });
            Kept { value: Arc::new(value), targets }
        }));
        self.referrers.extend(all.iter().flat_map(|kept| &kept.targets).map(|&it| (it, holder)));
        self.kept.extend((!all.is_empty()).then_some((holder, all)));
        had
    }

    /// Gives some entities their parents and names, and despawns those that are gone. All that changes is taken
    /// apart first, since halfway there two might have one name, or be each other's parents.
    fn arrange(&self, space: &mut Space, stale: &BTreeSet<u64>, gone: Vec<Entity>) {
        let [has_parents, has_names] = [ComponentType::of::<Parent>(), ComponentType::of::<Name>()]
            .map(|ty| self.types.contains(&ty));
        let mut moves = Vec::new();
        for (holder, &entity) in stale.iter().filter_map(|it| Some((it, self.entities.get(it)?))) {
            let kept = || self.kept.get(holder).into_iter().flatten().map(|kept| &kept.value);
            let (old_parent, old_name) =
                (space.storage.parent(entity), space.storage.name(entity).map(str::to_owned));
            let parent = kept().find_map(|it| self.counterpart(it.downcast_ref::<Parent>()?.get()));
            let name = kept().find_map(|it| Some(it.downcast_ref::<Name>()?.to_string()));
            let parent = if has_parents { parent } else { old_parent };
            let name = if has_names { name } else { old_name.clone() };
            if (parent, &name) != (old_parent, &old_name) && space.remove_name(entity).is_ok() {
                let moved = parent != old_parent && space.remove_parent(entity).is_ok();
                moves.push((entity, parent.filter(|_| moved), name));
            }
        }
        gone.into_iter().for_each(|entity| _ = space.despawn(entity));
        for (entity, parent, name) in moves {
            let placed = parent.map_or(Ok(()), |parent| space.set_parent(entity, parent));
            let named =
                placed.and_then(|()| name.map_or(Ok(()), |name| space.set_name(entity, &name)));
            named.unwrap_or_else(|error| space.report(error));
        }
    }
}

impl fmt::Debug for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Replica");
        out.field("latest", &self.latest)
            .field("entities", &self.entities.len())
            .finish_non_exhaustive()
    }
}
