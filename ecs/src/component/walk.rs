//! One pass over the handles inside a value: to list them, to replace them, or to drop the dead ones.
//!
//! The derive writes one function for each type, which takes a [`Walk`] to every handle. What happens
//! there is the walk's [`Job`]. So a type that can be transferred can also be a relation, and the reverse.

use std::collections::BTreeMap;

use super::remap::Mapper;
use crate::entity::Entity;
use crate::value::ValueError;

/// What a walk does with each handle. It may meet one handle more than once.
pub(crate) enum Job<'a> {
    /// Shows it to a function, and changes nothing.
    Visit(&'a mut dyn FnMut(Entity)),
    /// Replaces it with what the function gives.
    Replace(&'a mut Mapper<'a>),
    /// Changes nothing, but fails if replacing the handles that the function picks would lose something.
    Check(&'a dyn Fn(Entity) -> bool),
    /// Asks the function whether it is alive. If not, the innermost collection around it loses that item,
    /// or the innermost option is emptied. Where there is neither, the handle becomes dangling.
    Prune(&'a mut dyn FnMut(Entity) -> bool),
}

/// The state of one pass over a value.
pub struct Walk<'a> {
    pub(super) job: Job<'a>,
    /// Whether a dead handle has been met that no collection or option has dropped yet.
    pub(super) met_dead: bool,
    /// Set while the keys of a map or set are being replaced.
    pub(super) keys: Option<DanglingKeys>,
    /// Whether a handle that is left behind is [severed](Entity::severed) rather than made dangling.
    /// That is how a relation that has lost its targets differs from one that has none yet.
    pub(super) severs: bool,
    error: Option<ValueError>,
}

impl<'a> Walk<'a> {
    /// A walk that replaces handles.
    #[inline]
    pub fn replacing(map: &'a mut Mapper<'a>) -> Self {
        Self::new(Job::Replace(map))
    }

    #[inline]
    pub(super) fn new(job: Job<'a>) -> Self {
        Self { job, met_dead: false, keys: None, severs: false, error: None }
    }

    /// Does the job on one handle.
    #[inline]
    pub(super) fn handle(&mut self, handle: &mut Entity) {
        match &mut self.job {
            Job::Visit(visit) => visit(*handle),
            Job::Check(_) => {}
            Job::Replace(map) => {
                let new = map(*handle);
                *handle = if new.is_dangling() { self.left_behind(*handle) } else { new };
            }
            Job::Prune(is_alive) => {
                if !is_alive(*handle) {
                    (*handle, self.met_dead) = (Entity::DANGLING, true);
                }
            }
        }
    }

    /// What a handle becomes that has no counterpart.
    fn left_behind(&mut self, old: Entity) -> Entity {
        match &mut self.keys {
            _ if old.is_dangling() => old,
            _ if self.severs => old.severed(),
            Some(keys) => keys.replace(old),
            None => Entity::DANGLING,
        }
    }

    /// Walks an item of a collection or option, and returns whether the item stays in it.
    #[inline]
    pub(super) fn keeps(&mut self, item: impl FnOnce(&mut Self)) -> bool {
        let (met_dead, had_failed) = (std::mem::take(&mut self.met_dead), self.error.is_some());
        item(self);
        let stays = !std::mem::replace(&mut self.met_dead, met_dead);
        if !stays && !had_failed {
            // The item goes, so it does not matter whether it could be rewritten.
            self.error = None;
        }
        stays
    }

    /// Notes an error. The walk goes on, so that all the other handles are dealt with.
    pub(super) fn fail(&mut self, error: ValueError) {
        self.error.get_or_insert(error);
    }

    /// The first error.
    #[inline]
    pub(super) fn finish(self) -> Result<(), ValueError> {
        self.error.map_or(Ok(()), Err)
    }
}

/// Gives each key that is left behind a dangling handle of its own, so that its entry stays in the map.
/// The first is [`Entity::DANGLING`], and the others count down from it.
pub(super) struct DanglingKeys {
    next: u32,
    given: BTreeMap<Entity, Entity>,
}

impl DanglingKeys {
    pub(super) fn new() -> Self {
        Self { next: Entity::DANGLING.index, given: BTreeMap::new() }
    }

    /// Notes a handle that is in some key already, and so must not be given out.
    pub(super) fn avoid(&mut self, handle: Entity) {
        if handle.is_dangling() {
            self.next = self.next.min(handle.index.wrapping_sub(1));
        }
    }

    fn replace(&mut self, old: Entity) -> Entity {
        *self.given.entry(old).or_insert_with(|| {
            let index = self.next;
            self.next = index.wrapping_sub(1);
            Entity { index, ..Entity::DANGLING }
        })
    }
}
