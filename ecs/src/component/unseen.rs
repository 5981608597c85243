//! Visiting the entity handles that can be found by serialising a value, but not from the field types that the
//! derive sees. Such a visit, to list, replace or prune the handles, is a [`Walk`].
//!
//! The derive walks the fields whose types it knows. Any other *part* that implements serde's traits, such as a
//! plain struct or another crate's collection, is searched by serialising it. A handle that lies within the part's
//! own bytes is replaced in place. For the other handles, a new part is built through a [`Value`], and the fields
//! that hold them are moved, or [grafted](super::graft), into the old part. A whole component is treated in the
//! same way if serde finds handles in it that a walk of its parts misses, as may happen with a generic type or
//! `#[serde(with)]`.

use std::any::Any;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::finder::{Found, find_handles};
use super::graft::{Change, Graft, Handles, OutlineFn};
use super::likeness::{Comparison, Likeness, tells_apart, typed};
use super::outline::Outline;
use super::reflection::Member;
use super::remap::MapEntities;
use super::walk::{DanglingKeys, Job, Walk};
use crate::entity::Entity;
use crate::value::{Decoder, Sizes, Value, ValueError};

type Result<T = ()> = std::result::Result<T, ValueError>;
/// The handles that change, each with what it becomes.
type Changes = BTreeMap<Entity, Entity>;
type IsDead<'a> = &'a dyn Fn(Entity) -> bool;

const ADVICE: &str = "derive MapEntities for it, and for the types around it";

/// The serde functions of one type, so that the rest of this module is compiled only once.
struct Serde<'a> {
    encode: fn(&dyn Any, IsDead<'_>) -> Result<Value>,
    decode: fn(Decoder<'_>) -> Result<Box<dyn Any>>,
    outline: OutlineFn,
    members: &'a [Member],
    likeness: Likeness,
}

/// Panics unless the value is a `T`.
pub(super) fn outline<T: Serialize + Any>(value: &dyn Any) -> Outline {
    Outline::of(typed::<T>(value))
}

impl<'a> Serde<'a> {
    fn of<T: Serialize + Deserialize<'static> + Any>(
        members: &'a [Member],
        likeness: Likeness,
    ) -> Self {
        Self {
            encode: |value, is_dead| Value::of_living(typed::<T>(value), is_dead),
            decode: |input| Ok(Box::new(input.read::<T>()?)),
            outline: outline::<T>,
            members,
            likeness,
        }
    }

    /// Prepares a rewrite of `value`. When a relation is pruned, the handles that change are those of despawned
    /// entities, and are removed from their collections and options.
    fn prepare(&self, value: &dyn Any, changes: &Changes, walk: &mut Walk<'_>) -> Result<Rewrite> {
        let current = (self.encode)(value, &|_| false)?;
        let changes_now = |handle| changes.contains_key(&handle);
        let (mut wanted, mut only_replaces) = (current.clone(), true);
        if matches!(walk.job, Job::Prune(_)) {
            wanted = (self.encode)(value, &changes_now)?;
            walk.met_dead |= wanted.has_handle(&changes_now);
            only_replaces = wanted == current;
        }
        wanted.map_entities(&mut |handle| changes.get(&handle).copied().unwrap_or(handle));
        Ok(Rewrite { current, wanted, only_replaces })
    }

    fn rewrite(&self, value: &mut dyn Any, rewrite: &Rewrite, walk: &Walk<'_>) -> Result {
        let sizes = Sizes::default();
        let twin = (self.decode)(Decoder::of_own(&rewrite.current).measuring(&sizes))?;
        let mut new = (self.decode)(Decoder::of_own(&rewrite.wanted))?;
        let change = Change { twin: Some(&*twin), sizes: &sizes, given: None };
        // Pruning has replaced some handles since the rewrite was prepared, and they must not count as a loss.
        let is_pruning = matches!(walk.job, Job::Prune(_));
        let pruned = is_pruning.then(|| (self.encode)(value, &|_| false)).transpose()?;
        let current = pruned.as_ref().unwrap_or(&rewrite.current);

        let mut graft = Graft::plan(value, &mut *new, (self.outline, self.members), &change);
        let lossless = match walk.job {
            // No check for lost fields is needed. A caller that replaces handles has either run `Job::Check` first,
            // or has a value that was deserialised, and so has no skipped state to lose.
            Job::Replace(_) => Ok(()),
            _ => graft.check(|grafted| self.is_all_in(grafted, current), ADVICE),
        };
        if !matches!(walk.job, Job::Check(_)) {
            graft.apply();
        }
        lossless
    }

    /// Whether a value holds no data beyond what its `encoding` holds, as far as its `PartialEq` or `Debug` can
    /// tell.
    fn is_all_in(&self, value: &dyn Any, encoding: &Value) -> bool {
        if self.likeness.iter().all(Option::is_none) {
            return true;
        }
        let decode = || (self.decode)(Decoder::of_own(encoding));
        let Ok(twin) = decode() else { return true };
        let is_fair =
            |are_alike: Comparison| decode().is_ok_and(|other| are_alike(&*twin, &*other));
        !tells_apart(self.likeness, (value, &*twin), is_fair)
    }
}

/// A value as serde sees it, before and after its handles change.
struct Rewrite {
    current: Value,
    wanted: Value,
    /// Whether no collection or option loses an item.
    only_replaces: bool,
}

/// Does the walk's job on copies of some handles, and returns those that change.
fn changes_of(found: &[Found], walk: &mut Walk<'_>) -> Changes {
    let mut found = found.to_vec();
    // Map keys come last, so that a handle that is both a key and a value gets the key's
    // replacement. Sorting by handle keeps the result independent of a hash map's order.
    found.sort_by_key(|found| (found.is_key, found.handle));
    let (others, keys) = found.split_at(found.partition_point(|found| !found.is_key));
    let (mut changes, met_dead) = (Changes::new(), walk.met_dead);
    let mut change = |found: &Found, walk: &mut Walk<'_>| {
        let mut new = found.handle;
        walk.met_dead = false;
        match walk.job {
            Job::Check(changes) if changes(new) => new = new.severed(),
            _ => walk.handle(&mut new),
        }
        if new != found.handle || walk.met_dead {
            changes.insert(found.handle, new);
        }
    };
    others.iter().for_each(|found| change(found, walk));
    let mut dangling = DanglingKeys::new();
    keys.iter().for_each(|found| dangling.avoid(found.handle));
    let outer = walk.keys.replace(dangling);
    keys.iter().for_each(|found| change(found, walk));
    (walk.keys, walk.met_dead) = (outer, met_dead);
    changes
}

/// Walks a part of a value whose type the derive does not know.
#[inline]
pub(super) fn walk_part<T>(part: &mut T, likeness: Likeness, walk: &mut Walk<'_>)
where
    T: Serialize + Deserialize<'static> + Any,
{
    let handles = Handles::find(part);
    if !handles.found().is_empty() && !walk.leave_to_pruning() {
        walk_found(handles, &Serde::of::<T>(&[], likeness), walk)
            .unwrap_or_else(|error| walk.fail(error));
    }
}

fn walk_found(handles: Handles<'_>, serde: &Serde<'_>, walk: &mut Walk<'_>) -> Result {
    let changes = changes_of(handles.found(), walk);
    if changes.is_empty() {
        return Ok(());
    }
    let changing = handles.found().iter().filter(|found| changes.contains_key(&found.handle));
    let all_inline = changing.clone().all(|found| handles.offset(found).is_some());
    let mut rewrite = None;
    if !all_inline || matches!(walk.job, Job::Prune(_)) {
        rewrite = Some(serde.prepare(handles.value(), &changes, walk)?);
    }
    let is_check = matches!(walk.job, Job::Check(_));
    let value = handles
        .replace_inline(|found| if is_check { None } else { changes.get(&found.handle).copied() });
    match rewrite {
        Some(rewrite) if !(all_inline && rewrite.only_replaces) => {
            serde.rewrite(value, &rewrite, walk)
        }
        _ => Ok(()),
    }
}

/// Walks a component in which serde may find more handles than a walk of its parts visits.
pub(super) fn walk_whole<T>(
    value: &mut T,
    members: &[Member],
    likeness: Likeness,
    walk: &mut Walk<'_>,
) where
    T: MapEntities + Serialize + Deserialize<'static> + Any,
{
    let serde = Serde::of::<T>(members, likeness);
    if matches!(walk.job, Job::Prune(_) | Job::Visit(_)) {
        // These jobs are safe to do twice, so run the derived walk first, and then let serde find whatever that has
        // left.
        value.__walk(walk);
        return walk_found(Handles::find(value), &serde, walk)
            .unwrap_or_else(|error| walk.fail(error));
    }
    if !has_unseen(value) {
        return value.__walk(walk);
    }
    if walk.leave_to_pruning() {
        return;
    }
    // A handle must not be replaced twice, so the changes to make through serde are decided before the derived walk
    // changes anything.
    let changes = changes_of(Handles::find(value).found(), walk);
    let rewrite = (!changes.is_empty()).then(|| serde.prepare(value, &changes, walk));
    value.__walk(walk);
    if let Some(Err(error)) = rewrite.map(|rewrite| serde.rewrite(value, &rewrite?, walk)) {
        walk.fail(error);
    }
}

/// Walks a component that can be serialised but not deserialised. Fails if that leaves some handle
/// unreplaced.
pub(super) fn walk_written<T: MapEntities + Serialize>(value: &mut T, walk: &mut Walk<'_>) {
    if matches!(walk.job, Job::Replace(_)) && has_unseen(value) {
        walk.fail(ValueError::new(
            "derive Deserialize for it, or MapEntities for the field's type",
        ));
    }
    value.__walk(walk);
}

/// Whether serde finds a handle in the value that a walk does not visit.
#[inline]
fn has_unseen<T: MapEntities + Serialize>(value: &mut T) -> bool {
    let add = |sum: &mut u64, handle: Entity| {
        *sum = sum.wrapping_add(xxhash_rust::xxh3::xxh3_64(&handle.to_bytes()));
    };
    let (mut by_serde, mut by_walk) = (0, 0);
    find_handles(value, &mut |found| add(&mut by_serde, found.handle));
    if by_serde == 0 {
        return false;
    }
    value.__walk(&mut Walk::new(Job::Visit(&mut |handle| add(&mut by_walk, handle))));
    if by_serde == by_walk {
        return false;
    }
    // The sums may differ only because the walk visited more handles, in fields that serde skips.
    // So count each handle's occurrences in serde, less its visits by the walk.
    let mut unseen = BTreeMap::<Entity, isize>::new();
    find_handles(value, &mut |found| *unseen.entry(found.handle).or_default() += 1);
    value.__walk(&mut Walk::new(Job::Visit(&mut |handle| *unseen.entry(handle).or_default() -= 1)));
    unseen.values().any(|&count| count > 0)
}
