//! One pass over the entity handles inside a value: to list them, to replace them, or to drop the dead ones.
//!
//! The derive writes one function for each type, which applies a [`Walk`] to every handle in a
//! value. The walk's [`Job`] says what is done with each handle. So any type that can be
//! transferred can also be a relation, and vice versa.
//!
//! A handle is *dead* if its entity is gone from the space. A *dangling* handle, such as [`Entity::DANGLING`],
//! refers to nothing by design. To *prune* a relation is to remove its dead handles.

use std::collections::BTreeMap;

use super::remap::Mapper;
use crate::entity::Entity;
use crate::value::ValueError;

/// What a walk does with each handle. A walk may visit the same handle more than once.
pub(crate) enum Job<'a> {
    /// Passes the handle to a function, and changes nothing.
    Visit(&'a mut dyn FnMut(Entity)),
    /// Replaces the handle with what the function returns.
    Replace(&'a mut Mapper<'a>),
    /// Changes nothing, but fails if replacing the handles for which the function returns true would reset a field
    /// that serde skips.
    Check(&'a dyn Fn(Entity) -> bool),
    /// Asks the function whether the handle is alive. If not, the innermost enclosing collection
    /// drops that item, or the innermost option is emptied. If there is neither, the handle becomes
    /// dangling. A handle that is already dangling is a placeholder for a future target, so its
    /// item is dropped only if it holds nothing else.
    Prune(&'a mut dyn FnMut(Entity) -> bool),
    /// A fast path for pruning, for when `dead` (in ascending order) lists all the dead handles. It removes an item
    /// from a list or a set only if the item has no living handle and the collection has another that does. So no
    /// living target is lost, and at least one remains. If a dead handle may be left, it sets `must_prune`, and the
    /// caller must then run `Prune`.
    Forget { dead: &'a [Entity], must_prune: &'a mut bool },
}

/// The state of one pass over a value.
pub struct Walk<'a> {
    pub(super) job: Job<'a>,
    /// Whether a dead handle has been met that no collection or option has dropped yet.
    pub(super) met_dead: bool,
    /// While [forgetting](Job::Forget): whether a living handle has been met.
    met_living: bool,
    /// Whether the innermost item of a collection or option is too small to hold anything besides
    /// one handle.
    pub(super) is_in_bare_item: bool,
    /// Set while the keys of a map or set are being replaced.
    pub(super) keys: Option<DanglingKeys>,
    /// Whether a handle whose target is not transferred or copied is [severed](Entity::severed) rather than made
    /// dangling. A severed handle is valid nowhere, but shows that it once had a target. That distinguishes a
    /// relation that has lost its targets from one that has none yet.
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
        Self {
            job,
            met_dead: false,
            met_living: false,
            is_in_bare_item: false,
            keys: None,
            severs: false,
            error: None,
        }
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
                let is_awaited = handle.is_dangling() && !self.is_in_bare_item;
                if !is_awaited && !is_alive(*handle) {
                    (*handle, self.met_dead) = (Entity::DANGLING, true);
                }
            }
            Job::Forget { dead, .. } => {
                let is_dead = match dead {
                    [only] => only == handle,
                    _ => dead.binary_search(handle).is_ok(),
                };
                self.met_dead |= is_dead;
                self.met_living |= !is_dead && !handle.is_dangling();
            }
        }
    }

    /// If the job is [`Job::Forget`], notes that a `Prune` walk must follow, and returns true.
    #[inline]
    pub(super) fn leave_to_pruning(&mut self) -> bool {
        let Job::Forget { must_prune, .. } = &mut self.job else { return false };
        **must_prune = true;
        true
    }

    /// Walks the items of a list for [`Job::Forget`], and returns the positions of the items to
    /// remove.
    #[inline]
    pub(super) fn items_to_forget<'i, T: 'i>(
        &mut self,
        items: impl Iterator<Item = &'i mut T>,
        visit: impl Fn(&mut T, &mut Self),
    ) -> Vec<usize> {
        let (met_dead, met_living) = (self.met_dead, self.met_living);
        let (mut going, mut has_living, mut is_entangled) = (Vec::new(), false, false);
        for (position, item) in items.enumerate() {
            (self.met_dead, self.met_living) = (false, false);
            visit(item, self);
            has_living |= self.met_living;
            if self.met_dead {
                is_entangled |= self.met_living;
                going.push(position);
            }
        }
        (self.met_dead, self.met_living) = (met_dead, met_living || has_living);
        // `must_prune` may mean that some part of an item was skipped, and that part may hold a living handle.
        let has_given_up = matches!(self.job, Job::Forget { must_prune: &mut true, .. });
        if has_given_up || is_entangled || (!has_living && !going.is_empty()) {
            self.leave_to_pruning();
            going.clear();
        }
        going
    }

    /// The handles to remove from a set of `len` plain handles, if the job is [`Job::Forget`] and
    /// the set would not become empty.
    #[inline]
    pub(super) fn keys_to_forget(&mut self, len: usize) -> Option<&'a [Entity]> {
        match self.job {
            Job::Forget { dead, .. } if len > dead.len() => {
                self.met_living = true;
                Some(dead)
            }
            _ => None,
        }
    }

    /// The replacement for a handle whose target was not transferred or copied along with the value.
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
    pub(super) fn keeps<Item>(&mut self, item: impl FnOnce(&mut Self)) -> bool {
        let (met_dead, had_failed) = (std::mem::take(&mut self.met_dead), self.error.is_some());
        let is_bare = size_of::<Item>() <= size_of::<Entity>() && !std::mem::needs_drop::<Item>();
        let was_in_bare_item = std::mem::replace(&mut self.is_in_bare_item, is_bare);
        item(self);
        self.is_in_bare_item = was_in_bare_item;
        let stays = !std::mem::replace(&mut self.met_dead, met_dead);
        if stays || self.leave_to_pruning() {
            return true;
        }
        if !had_failed {
            // The item is dropped, so it does not matter whether it could be rewritten.
            self.error = None;
        }
        false
    }

    /// Notes an error. The walk goes on, so that all the other handles are dealt with.
    pub(super) fn fail(&mut self, error: ValueError) {
        self.error.get_or_insert(error);
    }

    /// The first error.
    #[inline]
    pub(super) fn finish(mut self) -> Result<(), ValueError> {
        if self.met_dead {
            self.leave_to_pruning();
        }
        self.error.map_or(Ok(()), Err)
    }
}

/// Gives each map key whose target was not transferred or copied a distinct dangling handle, so that its entry
/// stays in the map. The first is [`Entity::DANGLING`], and the indices of the others count down from there.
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
