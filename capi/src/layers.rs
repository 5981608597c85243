//! What the ECS's own functions need of the layers above it, each of which may be left out of the library.
#![cfg_attr(not(feature = "spatial"), allow(unused_variables, unused_mut))]

use std::any::Any;

#[cfg(feature = "replication")]
use spaces_ecs::replicate::{Owned, Replicated};
use spaces_ecs::{AnyComponent, ComponentType, Disabled, Random, Space, Types};
#[cfg(feature = "drawing")]
use spaces_render::{Animator, Light, Model, Socket};
#[cfg(feature = "spatial")]
use spaces_spatial::{Bounds, Collider, Nested, Portal, Room, SpatialIndex, Swept, Transform};

use crate::status::{Result, SP_DEAD, fail};
use crate::types::{SP_TYPE_BOUNDS, SP_TYPE_DISABLED, SP_TYPE_MODEL, SP_TYPE_TRANSFORM, sp_type};

/// The resource behind sp_random_bits. Like the types below, it can be removed and filtered by, but has no C struct.
pub const SP_TYPE_RANDOM: sp_type = 5;
/// What sp_set_collider gives.
pub const SP_TYPE_COLLIDER: sp_type = 6;
/// What sp_set_swept gives.
pub const SP_TYPE_SWEPT: sp_type = 7;
/// What sp_set_room gives.
pub const SP_TYPE_ROOM: sp_type = 8;
/// What sp_set_portal gives.
pub const SP_TYPE_PORTAL: sp_type = 9;
/// What sp_set_light gives.
pub const SP_TYPE_LIGHT: sp_type = 10;
/// A marker that makes all that is below an entity, with its rooms, a scene that is cheap to move as a whole.
pub const SP_TYPE_NESTED: sp_type = 11;
/// A marker that a replica gives to each entity that comes from the server.
pub const SP_TYPE_REPLICATED: sp_type = 12;
/// A marker that a replica gives to those of them that are the client's own.
pub const SP_TYPE_OWNED: sp_type = 13;
/// What sp_set_animator gives. It has no C struct.
pub const SP_TYPE_ANIMATOR: sp_type = 14;
/// What sp_set_socket gives. It has no C struct.
pub const SP_TYPE_SOCKET: sp_type = 15;

/// The program's own types have numbers from here on.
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

/// What to do instead, if C may not read or write the bytes of a type.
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

/// Fills in the members of a value that C has left at zero, where zero makes no sense.
///
/// # Safety
/// The pointer is aligned, and to a value of the type that nothing else is using.
#[inline]
pub(crate) unsafe fn complete(ty: ComponentType, value: *mut u8) {
    #[cfg(feature = "spatial")]
    if ty == ComponentType::of::<Transform>() {
        // SAFETY: the caller's contract.
        crate::transforms::complete(unsafe { &mut *value.cast() });
    }
}

/// As [`complete`], for a value that has been taken over.
#[inline]
pub(crate) fn completed(mut value: AnyComponent) -> AnyComponent {
    // SAFETY: the value is owned here.
    unsafe { complete(value.ty(), spaces_ecs::dynamic::address(&mut value)) };
    value
}

/// As [`complete`], for the caller's arrays. One that needs it is replaced by a copy, which the result owns.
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
            let copy = unsafe { crate::transforms::completed_copy(values.cast(), count) }?;
            *values = copy.as_ptr().cast();
            return Some(Box::new(copy));
        }
    }
    None
}

/// Brings the index up to date, if the space uses one. A copy of a space does not bring its index along.
pub(crate) fn build_index(space: &mut Space) -> Result {
    #[cfg(feature = "spatial")]
    if space.resource::<SpatialIndex>().is_some() {
        return crate::threads::in_parallel(|| spaces_spatial::update_index(space));
    }
    Ok(())
}

/// A new copy of a space, after [`build_index`].
pub(crate) fn indexed(mut space: Space) -> Space {
    // If no thread can be started, the first question to the index tries again and reports that.
    _ = build_index(&mut space);
    space
}

/// Keeps the index from answering for the state that a restore has replaced. A snapshot's stays unbuilt.
pub(crate) fn after_restore(space: &mut Space) -> Result {
    #[cfg(feature = "spatial")]
    if space.resource().is_some_and(crate::spatial::is_built) {
        return build_index(space);
    }
    Ok(())
}
