//! Partial transforms: those in which a C initialiser has set only some members, and left the rotation at zero.
//!
//! The spatial layer would turn such a transform into NaN, so this library fills in the missing members:
//!
//! - in a value that is passed to a function, during the call;
//! - in a column that a query writes, when the callback returns or the view is closed;
//! - behind a pointer from `sp_get_mut_pointer`, at the next call that could use it. The library does not see that
//!   write, so it keeps a list of the entities whose transforms it has lent out.
//!
//! A partial transform that escapes all three is reported by the calls that update the spatial index.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use spaces_ecs::{Entity, Space};
use spaces_spatial::glam::{Quat, Vec3};
use spaces_spatial::{SpatialIndex, Transform};

use crate::handles::SideTable;
use crate::lease::sp_space;
use crate::status::Result;

#[inline]
pub(crate) fn is_partial(transform: &Transform) -> bool {
    transform.rotation.to_array() == [0.0; 4]
}

/// Fills in a partial transform. A zero scale is kept if the rotation is not zero, since it may be deliberate.
#[inline]
pub(crate) fn complete(transform: &mut Transform) {
    if is_partial(transform) {
        transform.rotation = Quat::IDENTITY;
        if transform.scale == Vec3::ZERO {
            transform.scale = Vec3::ONE;
        }
    }
}

/// A completed copy of an array, or `None` if no transform in it is partial.
///
/// # Safety
/// `first` points to `count` transforms, which need not be aligned.
pub(crate) unsafe fn completed_copy(
    first: *const Transform,
    count: usize,
) -> Option<Vec<Transform>> {
    // SAFETY: the caller's contract.
    let given = (0..count).map(|at| unsafe { first.add(at).read_unaligned() });
    if !given.clone().any(|transform| is_partial(&transform)) {
        return None;
    }
    let mut copy = Vec::from_iter(given);
    copy.iter_mut().for_each(complete);
    Some(copy)
}

fn has_partial(space: &Space, entity: Entity) -> bool {
    space.get(entity).is_ok_and(is_partial)
}

/// Completes an entity's transform, if it has a partial one. Any other transform does not count as changed.
pub(crate) fn complete_entity(space: &mut Space, entity: Entity) {
    if has_partial(space, entity)
        && let Ok(transform) = space.get_mut(entity)
    {
        complete(transform);
    }
}

/// Completes every partial transform in a space. A save from the first release of this library may have some.
pub(crate) fn complete_all(space: &mut Space) {
    let mut partial = Vec::new();
    for table in space.tables() {
        let transforms = table.column::<Transform>().unwrap_or_default();
        let rows = (0..transforms.len()).filter(|&row| is_partial(&transforms[row]));
        partial.extend(rows.filter_map(|row| table.entities().get(row)));
    }
    partial.into_iter().for_each(|entity| complete_entity(space, entity));
}

/// Completes the transforms that `partial_in` lists, on behalf of a call that otherwise only reads. The space is
/// borrowed exclusively only if the list is not empty.
fn complete_for_reader(space: sp_space, partial_in: impl FnOnce(&Space) -> Vec<Entity>) -> Result {
    // One thread at a time. Otherwise two readers could each hold a shared borrow while the other asks for an exclusive
    // one, and both would fail.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let partial = partial_in(&*space.read()?);
    if !partial.is_empty() {
        let mut space = space.write()?;
        partial.into_iter().for_each(|entity| complete_entity(&mut space, entity));
    }
    Ok(())
}

/// The entities that have a partial transform, among one entity and its ancestors.
fn partial_in_lineage(space: &Space, entity: Entity) -> impl Iterator<Item = Entity> {
    let lineage = std::iter::successors(Some(entity), |&child| space.parent(child).ok()?);
    lineage.filter(|&member| has_partial(space, member))
}

/// Completes the transforms of an entity and its ancestors. The calling thread must hold no lease on the space.
pub(crate) fn complete_lineage(space: sp_space, entity: Entity) -> Result {
    complete_for_reader(space, |space| partial_in_lineage(space, entity).collect())
}

/// The entities of one space whose transforms may have been written through a pointer.
#[derive(Default)]
struct Lent {
    /// While this is false, `entities` is out of date and counts as empty. So a thread with only a shared borrow of the
    /// space can empty the list, by clearing this flag.
    is_pending: AtomicBool,
    entities: UnsafeCell<Vec<Entity>>,
}

// SAFETY: `entities` is guarded by the borrow of its space. It is written only by `lend`, which has the space to itself.
unsafe impl Sync for Lent {}

static LENT: SideTable<Lent> = SideTable::new();

/// Records that an entity's transform is about to be written through a pointer. `handle` is that of `space`.
#[inline]
pub(crate) fn lend(handle: sp_space, space: &mut Space, entity: Entity) {
    if handle == sp_space::UNBORN {
        return;
    }
    let lent = LENT.get_or_default(handle.id);
    // SAFETY: the space is borrowed exclusively.
    let entities = unsafe { &mut *lent.entities.get() };
    if !lent.is_pending.load(Relaxed) {
        lent.is_pending.store(true, Relaxed);
        entities.clear();
    }
    // A program may lend the same transforms again and again, with no call in between that empties the list. So keep
    // the list from growing without bound.
    if entities.len() > 4 * space.len() {
        entities.sort_unstable();
        entities.dedup();
    }
    entities.push(entity);
}

#[inline]
fn pending(handle: sp_space) -> Option<&'static Lent> {
    let lent = LENT.get(handle.id)?;
    (lent.is_pending.load(Relaxed) && handle != sp_space::UNBORN).then_some(lent)
}

/// Completes the transforms that have been lent out, and forgets them. `handle` is that of `space`.
#[inline]
pub(crate) fn complete_lent(handle: sp_space, space: &mut Space) {
    let Some(lent) = pending(handle) else { return };
    // SAFETY: the space is borrowed, so `lend` is not running.
    for &entity in unsafe { &*lent.entities.get() } {
        complete_entity(space, entity);
    }
    lent.is_pending.store(false, Relaxed);
}

/// As [`complete_lent`], before a call that only reads. The calling thread must hold no lease on the space.
#[inline]
pub(crate) fn complete_lent_for_reader(handle: sp_space) -> Result {
    let Some(lent) = pending(handle) else { return Ok(()) };
    complete_for_reader(handle, |space| {
        // SAFETY: the space is borrowed, so `lend` is not running.
        let entities = unsafe { &*lent.entities.get() }.iter().copied();
        let partial = Vec::from_iter(entities.filter(|&entity| has_partial(space, entity)));
        // If any are partial, keep the list for the next call, because the exclusive borrow that is needed to complete
        // them may fail.
        lent.is_pending.store(!partial.is_empty(), Relaxed);
        partial
    })
}

/// A message for each partial transform that keeps an entity out of the space's index. Such a transform was written
/// through a pointer that had expired.
pub(crate) fn partial_in_index(space: &Space) -> impl Iterator<Item = String> {
    // Searching the ancestors of every entity of a deep tree would take quadratic time.
    const EXAMINED: usize = 32;
    let left_out = space.resource().into_iter().flat_map(SpatialIndex::invalid).take(EXAMINED);
    left_out.filter_map(|entity| partial_in_lineage(space, entity).next()).map(|culprit| {
        let subject = space.subject(culprit);
        format!(
            "the transform of {subject} has a rotation of all zeros: no rotation is {{0, 0, 0, 1}}"
        )
    })
}
