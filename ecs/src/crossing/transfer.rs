//! Entities crossing between spaces.
//!
//! There is one path: validate, move the rows, remap, and only then call hooks. A parcel is a small
//! private space, so detaching and attaching are transfers too.

use ahash::HashMap;

use crate::entity::Entity;
use crate::error::Error;
use crate::space::{Cause, CommandBuffer, Letter, Parcel, Selection, Space, When};
use crate::storage::Parent;
use crate::util::unwind::HeldPanic;

/// A parcel that a space would not take, whole, and the reason.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct Refused {
    /// The parcel, as it was.
    pub parcel: Parcel,
    /// Why it was refused.
    pub cause: Error,
}

impl Parcel {
    /// The entities inside, to look at. Their handles are good only there.
    pub fn contents(&self) -> &Space {
        &self.space
    }

    /// The entities inside that have no parent, in the order in which they were packed.
    pub fn roots(&self) -> &[Entity] {
        &self.roots
    }

    /// Renames an entity inside, say because its name was taken where it is going.
    pub fn set_name(&mut self, entity: Entity, name: &str) -> Result<(), Error> {
        self.space.set_name(entity, name)
    }
}

impl Space {
    /// Moves an entity and its descendants to another space, and returns its handle there.
    ///
    /// Handles in their components follow the entities that move, and otherwise become
    /// [`Entity::DANGLING`]. Entities that a relation [binds](crate::TargetDeath::Despawn) to them move too.
    /// The entity arrives with no parent. Fails if its name is taken, or if a handle
    /// [cannot be replaced](Error::NotRemapped) without a loss.
    pub fn transfer(&mut self, entity: Entity, to: &mut Space) -> Result<Entity, Error> {
        let at = self.storage.locate(entity)?;
        let table = &self.storage.tables()[at.table];
        let unwatched = self.is_unwatched(entity, table) && !to.may_have_hooks_in(table);
        if !(unwatched && table.is_plain()) {
            return Ok(self.transfer_batch(&[entity], to)?[0]);
        }
        // With no child, name or hook to see to, the row is all that there is to move.
        let (archetype, holds_entities) = (table.archetype(), table.holds_entities());
        if holds_entities {
            self.storage.check_remap(&[entity], &|handle| !handle.is_dangling())?;
        }
        let number = to.storage.table_for(archetype);
        let moved = self.storage.transfer_row(at, &mut to.storage, number);
        if holds_entities {
            to.remap(&[moved], &mut |old| if old == entity { moved } else { Entity::DANGLING })
                .resume();
        }
        Ok(moved)
    }

    /// [Transfers](Self::transfer) several entities together, so that references among them hold.
    /// Returns the new handle of each.
    pub fn transfer_batch(
        &mut self,
        entities: &[Entity],
        to: &mut Space,
    ) -> Result<Vec<Entity>, Error> {
        let selection = Selection::leaving(self, entities)?;
        let mut moved = self.cross(&selection, to, None)?;
        moved.truncate(entities.len());
        self.run_deferred();
        to.run_deferred();
        Ok(moved)
    }

    /// [Transfers](Self::transfer) all entities of `other` here, and returns each one's old and new
    /// handle. Its resources and events stay where they are. Its scenes are reloaded here from now on.
    pub fn merge(&mut self, other: &mut Space) -> Result<Vec<(Entity, Entity)>, Error> {
        let all: Vec<_> = other.storage.entities().collect();
        let moved = other.transfer_batch(&all, self)?;
        #[cfg(feature = "prefab")]
        self.take_scenes(other);
        Ok(all.into_iter().zip(moved).collect())
    }

    /// Takes entities and their descendants out of the space, as a [transfer](Self::transfer) would.
    ///
    /// ```
    /// # use spaces_ecs::Space;
    /// let mut town = Space::new("town");
    /// let hero = town.spawn(());
    /// let parcel = town.detach(&[hero])?;
    /// let cave = std::thread::spawn(|| {
    ///     let mut cave = Space::new("cave");
    ///     cave.attach(parcel, None).map(|_| cave)
    /// });
    /// assert_eq!(cave.join().unwrap()?.len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach(&mut self, entities: &[Entity]) -> Result<Parcel, Error> {
        let parcel = self.pack(entities)?;
        self.run_deferred();
        Ok(parcel)
    }

    fn pack(&mut self, entities: &[Entity]) -> Result<Parcel, Error> {
        let selection = Selection::leaving(self, entities)?;
        let mut space = Box::new(Space::new("parcel"));
        let mut roots = self.cross(&selection, &mut space, None)?;
        space.take_problems().into_iter().for_each(|problem| self.report(problem));
        space.run_deferred();
        roots.retain(|&root| !space.has::<Parent>(root));
        let packed_as = selection.entities.iter().map(|entity| entity.local()).collect();
        Ok(Parcel { space, roots, packed_as })
    }

    /// Unpacks a parcel, under `parent` if one is given, and returns the handles of its roots.
    /// If a name is taken or the parent is gone, the parcel comes back whole.
    pub fn attach(
        &mut self,
        parcel: Parcel,
        parent: Option<Entity>,
    ) -> Result<Vec<Entity>, Refused> {
        let roots = parcel.roots.len();
        Ok(self.unpack(parcel, parent)?.into_iter().take(roots).map(|(_, new)| new).collect())
    }

    /// Unpacks a parcel. For each entity, roots first, it returns the local part of the handle that it had
    /// before it was packed (0 if that is not known) and its new handle.
    pub(crate) fn unpack(
        &mut self,
        mut parcel: Parcel,
        parent: Option<Entity>,
    ) -> Result<Vec<(u64, Entity)>, Refused> {
        let crossed = Selection::new(&parcel.space.storage, &parcel.roots)
            .and_then(|selection| Ok((parcel.space.cross(&selection, self, parent)?, selection)));
        match crossed {
            Ok((moved, selection)) => {
                self.run_deferred();
                let old = |inside: &Entity| {
                    parcel.packed_as.get(inside.index as usize).copied().unwrap_or(0)
                };
                Ok(selection.entities.iter().map(old).zip(moved).collect())
            }
            Err(cause) => Err(Refused { parcel, cause }),
        }
    }

    /// Detaches an entity now, for delivery to the space named `to` at the end of a run that both
    /// are in. Until then the parcel is in this space's outbox, which forks and saves with it.
    pub fn post(&mut self, entity: Entity, to: &str) -> Result<(), Error> {
        let parcel = self.pack(&[entity])?;
        self.post_parcel(parcel, to);
        self.run_deferred();
        Ok(())
    }

    /// Puts a parcel into the outbox, as [`post`](Self::post) does.
    pub fn post_parcel(&mut self, parcel: Parcel, to: &str) {
        self.extras().outbox.push(Letter { to: to.into(), parcel });
    }

    /// Takes back the parcels that have not been delivered, each with its address.
    pub fn take_outbox(&mut self) -> Vec<(String, Parcel)> {
        let letters = self.extras.iter_mut().flat_map(|extras| extras.outbox.drain(..));
        letters.map(|letter| (letter.to.into(), letter.parcel)).collect()
    }

    /// Moves a selection, and returns the new handles in its order. The caller then runs the deferred work
    /// of both spaces.
    fn cross(
        &mut self,
        selection: &Selection,
        to: &mut Space,
        parent: Option<Entity>,
    ) -> Result<Vec<Entity>, Error> {
        parent.map(|parent| to.storage.locate(parent)).transpose()?;
        let entities = &selection.entities;
        if selection.holds_entities {
            self.storage.check_remap(entities, &|handle| !handle.is_dangling())?;
        }
        let is_root = |space: &Space, entity| {
            space.storage.parent(entity).is_none_or(|p| !selection.contains(p))
        };
        let mut roots = Vec::new();
        if !selection.plain || parent.is_some() {
            roots.extend((0..entities.len()).filter(|&position| is_root(self, entities[position])));
            self.check_names(roots.iter().map(|&position| entities[position]), to, parent)?;
        }

        if !selection.plain || self.callbacks().is_some() {
            self.prepare_departure(entities, |entity| selection.contains(entity), Cause::Transfer);
        }
        for root in roots.iter().map(|&position| entities[position]) {
            if self.has::<Parent>(root) {
                self.storage.remove::<Parent>(self.storage.locate(root)?);
            }
        }
        let (moved, holds_entities) = self.move_rows(entities, to);

        let mut panic = HeldPanic::default();
        if holds_entities {
            let mut map =
                |old| selection.position(old).map_or(Entity::DANGLING, |position| moved[position]);
            panic = to.remap(&moved, &mut map);
        }
        if let Some(parent) = parent {
            roots.iter().for_each(|&position| to.link(moved[position], parent));
        }
        if !selection.plain {
            moved.iter().for_each(|&entity| to.index_name(entity));
            to.relate_all(&moved);
        }
        to.call_hooks_of(When::Added, &moved, Cause::Transfer);
        panic.resume();
        Ok(moved)
    }

    /// Replaces the handles inside some living entities, and reports those that cannot be. A panic
    /// skips no entity, and is for the caller to resume once the space is in order.
    pub(super) fn remap(
        &mut self,
        entities: &[Entity],
        map: &mut impl FnMut(Entity) -> Entity,
    ) -> HeldPanic {
        let mut panic = HeldPanic::default();
        for &entity in entities {
            panic.catch(|| {
                self.storage.remap(entity, map).unwrap_or_else(|problem| self.report(problem))
            });
        }
        panic
    }

    /// Fails unless the roots' names are free under their new parent, and differ from each other.
    fn check_names(
        &self,
        roots: impl Iterator<Item = Entity>,
        to: &Space,
        parent: Option<Entity>,
    ) -> Result<(), Error> {
        let mut claimed = HashMap::default();
        for (root, name) in roots.filter_map(|root| Some((root, self.storage.name(root)?))) {
            to.check_vacant(parent, name, None)?;
            if let Some(holder) = claimed.insert(name, root) {
                return Err(Error::NameTaken {
                    name: name.into(),
                    holder: self.subject(holder).into(),
                });
            }
        }
        Ok(())
    }

    /// Returns the new handles, and whether any component may hold an entity.
    fn move_rows(&mut self, entities: &[Entity], to: &mut Space) -> (Vec<Entity>, bool) {
        const AHEAD: usize = 8;
        let (mut last, mut holds_entities) = (None, false);
        let moved = entities.iter().enumerate().map(|(i, &entity)| {
            if let Some(&later) = entities.get(i + AHEAD) {
                self.storage.prefetch_removal(later, AHEAD);
            }
            let at = self.storage.find(entity).expect("it is alive");
            let (_, table) =
                *last.insert(last.filter(|&(from, _)| from == at.table).unwrap_or_else(|| {
                    let table = &self.storage.tables()[at.table];
                    holds_entities |= table.holds_entities();
                    (at.table, to.storage.table_for(table.archetype()))
                }));
            self.storage.transfer_row(at, &mut to.storage, table)
        });
        (moved.collect(), holds_entities)
    }
}

impl CommandBuffer {
    /// See [`Space::post`].
    pub fn post(&mut self, entity: Entity, to: &str) {
        let to = smol_str::SmolStr::new(to);
        self.push(move |space| space.post(entity, &to));
    }
}
