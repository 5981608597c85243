//! The places where the ECS's functions depend on an optional layer, such as `spatial`. Each has a fallback for a
//! library that is built without that layer.
//!
//! A *partial* transform is one whose rotation a C initialiser has left at zero. To *complete* it is to fill in its
//! missing members: see `crate::transforms`.
#![cfg_attr(not(feature = "spatial"), allow(unused_variables, unused_mut))]

use std::any::Any;
use std::ffi::c_void;

#[cfg(feature = "replication")]
use spaces_ecs::replicate::{Owned, Replicated};
use spaces_ecs::{AnyComponent, ComponentType, Disabled, Random, Space, Types};
#[cfg(feature = "drawing")]
use spaces_render::{Animator, Light, Model, Socket};
#[cfg(feature = "spatial")]
use spaces_spatial::{Bounds, Collider, Nested, Portal, Room, SpatialIndex, Swept, Transform};

use crate::status::{Result, SP_DEAD, fail};
#[cfg(feature = "spatial")]
use crate::transforms;
use crate::types::{SP_TYPE_BOUNDS, SP_TYPE_DISABLED, SP_TYPE_MODEL, SP_TYPE_TRANSFORM, sp_type};

/// The resource that holds the state of sp_random_bits. It has no C struct, but can be removed and used in filters.
pub const SP_TYPE_RANDOM: sp_type = 5;
/// The component that sp_set_collider inserts. It has no C struct, but can be removed and used in filters.
pub const SP_TYPE_COLLIDER: sp_type = 6;
/// The component that sp_set_swept inserts. It has no C struct.
pub const SP_TYPE_SWEPT: sp_type = 7;
/// The component that sp_set_room inserts. It has no C struct.
pub const SP_TYPE_ROOM: sp_type = 8;
/// The component that sp_set_portal inserts. It has no C struct.
pub const SP_TYPE_PORTAL: sp_type = 9;
/// The component that sp_set_light inserts. It has no C struct.
pub const SP_TYPE_LIGHT: sp_type = 10;
/// A marker that makes an entity's descendants, rooms included, a nested scene that is cheap to move as a whole.
pub const SP_TYPE_NESTED: sp_type = 11;
/// A marker that a replica gives to each entity that comes from the server.
pub const SP_TYPE_REPLICATED: sp_type = 12;
/// A marker that a replica gives to each replicated entity that this client owns.
pub const SP_TYPE_OWNED: sp_type = 13;
/// The component that sp_set_animator inserts. It has no C struct.
pub const SP_TYPE_ANIMATOR: sp_type = 14;
/// The component that sp_set_socket inserts. It has no C struct.
pub const SP_TYPE_SOCKET: sp_type = 15;

/// Type numbers below this are reserved for the library's own types.
pub(crate) const RESERVED_NUMBERS: usize = 32;

/// The library's types that saves and scene files can hold.
pub(crate) fn saved_types() -> Types {
    std::cfg_select! {
        feature = "drawing" => spaces_render::plugin().types().clone(),
        feature = "spatial" => spaces_spatial::plugin().types().clone(),
        _ => Types::new(),
    }
}

/// The library's types that have a constant in the header.
pub(crate) fn numbered_types() -> Vec<(sp_type, ComponentType)> {
    let mut types = vec![
        (SP_TYPE_DISABLED, ComponentType::of::<Disabled>()),
        (SP_TYPE_RANDOM, ComponentType::of::<Random>()),
    ];
    #[cfg(feature = "spatial")]
    types.extend([
        (SP_TYPE_TRANSFORM, ComponentType::of::<Transform>()),
        (SP_TYPE_BOUNDS, ComponentType::of::<Bounds>()),
        (SP_TYPE_COLLIDER, ComponentType::of::<Collider>()),
        (SP_TYPE_SWEPT, ComponentType::of::<Swept>()),
        (SP_TYPE_ROOM, ComponentType::of::<Room>()),
        (SP_TYPE_PORTAL, ComponentType::of::<Portal>()),
        (SP_TYPE_NESTED, ComponentType::of::<Nested>()),
    ]);
    #[cfg(feature = "replication")]
    types.extend([
        (SP_TYPE_REPLICATED, ComponentType::of::<Replicated>()),
        (SP_TYPE_OWNED, ComponentType::of::<Owned>()),
    ]);
    #[cfg(feature = "drawing")]
    types.extend([
        (SP_TYPE_MODEL, ComponentType::of::<Model>()),
        (SP_TYPE_ANIMATOR, ComponentType::of::<Animator>()),
        (SP_TYPE_SOCKET, ComponentType::of::<Socket>()),
        (SP_TYPE_LIGHT, ComponentType::of::<Light>()),
    ]);
    types
}

#[cold]
pub(crate) fn no_such_type<T>(number: sp_type) -> Result<T> {
    let option = match number {
        SP_TYPE_REPLICATED | SP_TYPE_OWNED => "SPACES_REPLICATION",
        SP_TYPE_MODEL | SP_TYPE_LIGHT | SP_TYPE_ANIMATOR | SP_TYPE_SOCKET => "SPACES_DRAWING",
        SP_TYPE_TRANSFORM | SP_TYPE_BOUNDS | SP_TYPE_COLLIDER..=SP_TYPE_PORTAL | SP_TYPE_NESTED => {
            "SPACES_SPATIAL"
        }
        _ => {
            return fail(
                SP_DEAD,
                format_args!("no type has the number {number} in this copy of the library"),
            );
        }
    };
    fail(
        SP_DEAD,
        format_args!("the type {number} is only in a library that is built with {option}"),
    )
}

/// For a type whose bytes C may not read or write, an error message that names the function to use instead.
#[inline]
pub(crate) fn lacks_struct(number: sp_type) -> Option<&'static str> {
    Some(match number {
        SP_TYPE_MODEL => "Model has no C struct: use sp_set_model",
        SP_TYPE_RANDOM => "Random has no C struct: use sp_random_seed",
        SP_TYPE_COLLIDER => "Collider has no C struct: use sp_set_collider",
        SP_TYPE_SWEPT => "Swept has no C struct: use sp_set_swept",
        SP_TYPE_ROOM => "Room has no C struct: use sp_set_room",
        SP_TYPE_PORTAL => "Portal has no C struct: use sp_set_portal",
        SP_TYPE_LIGHT => "Light has no C struct: use sp_set_light",
        SP_TYPE_ANIMATOR => "Animator has no C struct: use sp_set_animator",
        SP_TYPE_SOCKET => "Socket has no C struct: use sp_set_socket",
        _ => return None,
    })
}

/// Completes the [partial transforms](crate::transforms) among `count` values of any type.
///
/// # Safety
/// The pointer is aligned, and is to that many values of the type that nothing else is using.
#[inline]
pub(crate) unsafe fn complete(ty: ComponentType, first: *mut u8, count: usize) {
    #[cfg(feature = "spatial")]
    if ty == ComponentType::of::<Transform>() {
        // SAFETY: the caller's contract.
        unsafe { complete_transforms(first.cast(), count) };
    }
}

/// As [`complete`], for a column of transforms, which may be null.
///
/// # Safety
/// As for [`complete`].
#[inline]
pub(crate) unsafe fn complete_transforms(column: *mut c_void, count: usize) {
    #[cfg(feature = "spatial")]
    if !column.is_null() {
        // SAFETY: the caller's contract.
        let column = unsafe { std::slice::from_raw_parts_mut(column.cast(), count) };
        column.iter_mut().for_each(transforms::complete);
    }
}

/// Whether a value is a partial transform.
///
/// # Safety
/// The pointer is aligned, and is to a value of the type that nothing is writing.
#[inline(always)]
pub(crate) unsafe fn is_partial(number: sp_type, value: *const u8) -> bool {
    std::cfg_select! {
        // SAFETY: the caller's contract.
        feature = "spatial" => number == SP_TYPE_TRANSFORM && transforms::is_partial(unsafe { &*value.cast() }),
        _ => false,
    }
}

#[cfg(feature = "spatial")]
pub(crate) use crate::transforms::{
    complete_all, complete_entity, complete_lent, complete_lent_for_reader, complete_lineage, lend,
};
#[cfg(not(feature = "spatial"))]
pub(crate) use without_transforms::*;

/// Stand-ins for the functions of `transforms`, in a library that has no spatial layer.
#[cfg(not(feature = "spatial"))]
mod without_transforms {
    use spaces_ecs::{Entity, Space};

    use crate::lease::sp_space;
    use crate::status::Result;

    pub(crate) fn complete_all(_: &mut Space) {}

    pub(crate) fn complete_entity(_: &mut Space, _: Entity) {}

    pub(crate) fn complete_lent(_: sp_space, _: &mut Space) {}

    pub(crate) fn complete_lent_for_reader(_: sp_space) -> Result {
        Ok(())
    }

    pub(crate) fn complete_lineage(_: sp_space, _: Entity) -> Result {
        Ok(())
    }

    pub(crate) fn lend(_: sp_space, _: &mut Space, _: Entity) {}
}

/// As [`complete`], for a value that the library owns.
#[inline]
pub(crate) fn completed(mut value: AnyComponent) -> AnyComponent {
    // SAFETY: the value is owned here.
    unsafe { complete(value.ty(), spaces_ecs::dynamic::address(&mut value), 1) };
    value
}

/// As [`complete`], for the caller's read-only arrays. An array with a partial transform is replaced by a completed
/// copy, which lives as long as the result.
///
/// # Safety
/// Each column is null, or points to `count` values of its type.
#[inline]
pub(crate) unsafe fn complete_columns(
    columns: &mut [(ComponentType, *const u8)],
    count: usize,
) -> Option<Box<dyn Any>> {
    #[cfg(feature = "spatial")]
    {
        let transform = ComponentType::of::<Transform>();
        if let Some((_, values)) =
            columns.iter_mut().find(|(ty, values)| *ty == transform && !values.is_null())
        {
            // SAFETY: the caller's contract.
            let copy = unsafe { transforms::completed_copy(values.cast(), count) }?;
            *values = copy.as_ptr().cast();
            return Some(Box::new(copy));
        }
    }
    None
}

/// Updates the spatial index, if the space has one. A fork or a loaded space starts with an empty index, and needs
/// this.
pub(crate) fn build_index(space: &mut Space) -> Result {
    #[cfg(feature = "spatial")]
    if space.resource::<SpatialIndex>().is_some() {
        return crate::threads::in_parallel(|| spaces_spatial::update_index(space));
    }
    Ok(())
}

/// Calls [`build_index`] on a new fork or loaded space, and returns the space.
pub(crate) fn indexed(mut space: Space) -> Space {
    // If no thread can be started, the first spatial query tries again and reports the error.
    _ = build_index(&mut space);
    space
}

/// Updates the spatial index after a restore, so that queries do not see the old state. An index that was never built,
/// such as a snapshot's, stays unbuilt.
pub(crate) fn after_restore(space: &mut Space) -> Result {
    #[cfg(feature = "spatial")]
    if space.resource().is_some_and(crate::spatial::is_built) {
        return build_index(space);
    }
    Ok(())
}
