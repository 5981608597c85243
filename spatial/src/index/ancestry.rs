//! Computes one entity's current world transform, whether or not the space's spatial index is up to date.

use glam::Affine3A;
use spaces_ecs::{Entity, Error, Space};

use super::SpatialIndex;
use crate::components::rooms::Nested;
use crate::components::transform::Transform;

/// The transform from an entity's local coordinates to world coordinates, computed from the current [`Transform`]s
/// of the entity and its ancestors. A missing `Transform` counts as the identity.
///
/// It needs no [`update_index`](crate::update_index). While the spatial index is up to date, this costs one lookup.
/// Otherwise it costs one for each ancestor. The result is bit-identical either way.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Transform, glam::Vec3, world_transform};
///
/// let mut sea = Space::new("sea");
/// let ship = sea.spawn(Transform::from_translation(Vec3::X * 100.0));
/// let mast = sea.spawn(Transform::from_translation(Vec3::Y * 5.0));
/// sea.set_parent(mast, ship)?;
/// assert_eq!(world_transform(&sea, mast)?.translation.to_array(), [100.0, 5.0, 0.0]);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
///
/// # Errors
/// The entity is dead, or belongs to another space.
pub fn world_transform(space: &Space, entity: Entity) -> Result<Affine3A, Error> {
    if space.parent(entity)?.is_none() {
        return Ok(local_transform(space, entity));
    }
    if let Some(index) = SpatialIndex::current(space)
        && let Some(world) = index.last_world_transform(entity)
    {
        return Ok(world);
    }
    let mut lineage = vec![entity];
    while let Some(parent) = space.parent(lineage[lineage.len() - 1])? {
        lineage.push(parent);
    }
    // Floating-point products depend on their order, so use the same order as the spatial index does. Split the chain
    // of ancestors at each `Nested` entity, multiply each piece from parent to child, and then combine the pieces from
    // the innermost outwards.
    let within_frames = lineage.chunk_by(|_, &parent| !space.has::<Nested>(parent));
    let within_frames = within_frames.map(|frame| product_along(space, frame));
    Ok(within_frames.reduce(|inner, outer| outer * inner).expect("the entity is in a frame"))
}

/// The transform of the first of a chain of entities, each a child of the next, relative to what is above the last.
#[inline]
pub(super) fn product_along(space: &Space, chain: &[Entity]) -> Affine3A {
    let locals = chain.iter().rev().map(|&entity| local_transform(space, entity));
    locals.reduce(|above, local| above * local).expect("the chain has an entity")
}

#[inline]
fn local_transform(space: &Space, entity: Entity) -> Affine3A {
    space.get::<Transform>(entity).unwrap_or(&Transform::IDENTITY).to_affine()
}
