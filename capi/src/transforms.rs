//! Transforms of which C has initialised only some members, and so left the rest at zero.

use spaces_ecs::{Entity, Space};
use spaces_spatial::Transform;
use spaces_spatial::glam::{Quat, Vec3};

use crate::status::{Result, SP_INVALID, fail};

fn lacks_rotation(transform: &Transform) -> bool {
    transform.rotation.to_array() == [0.0; 4]
}

/// A scale of zero beside a real rotation stays, since things do shrink to nothing.
pub(crate) fn complete(transform: &mut Transform) {
    if lacks_rotation(transform) {
        transform.rotation = Quat::IDENTITY;
        if transform.scale == Vec3::ZERO {
            transform.scale = Vec3::ONE;
        }
    }
}

/// A completed copy of an array, unless the array is whole as it is.
///
/// # Safety
/// `first` points to `count` transforms, which need not be aligned.
pub(crate) unsafe fn completed_copy(
    first: *const Transform,
    count: usize,
) -> Option<Vec<Transform>> {
    // SAFETY: the caller's contract.
    let given = (0..count).map(|at| unsafe { first.add(at).read_unaligned() });
    if !given.clone().any(|transform| lacks_rotation(&transform)) {
        return None;
    }
    let mut copy = Vec::from_iter(given);
    copy.iter_mut().for_each(complete);
    Some(copy)
}

/// Fails if the entity or an ancestor has a transform that was written in place, and has no rotation.
pub(crate) fn check_rotations(space: &Space, entity: Entity) -> Result {
    let mut lineage = std::iter::successors(Some(entity), |&child| space.parent(child).ok()?);
    let Some(culprit) = lineage.find(|&own| space.get(own).is_ok_and(lacks_rotation)) else {
        return Ok(());
    };
    fail(
        SP_INVALID,
        format_args!(
            "the transform of {} has a rotation of all zeros: no rotation is {{0, 0, 0, 1}}",
            space.subject(culprit)
        ),
    )
}
