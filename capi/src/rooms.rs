//! Rooms, and the portals through which they are seen.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::mem::MaybeUninit;

use spaces_ecs::{Component, Space};
use spaces_spatial::glam::Vec3;
use spaces_spatial::{Aabb, Convex, Doors, Plane, Polygon, Portal, Room, Transform, Ways};

use crate::cameras::sp_camera;
use crate::entities::sp_entity;
use crate::lease::sp_space;
use crate::pointers::{Output, Text, list};
use crate::spatial::{found, sp_box, sp_vec3};
use crate::status::{Result, SP_INVALID, call, fail, sp_status};

/// A wall of a room.
#[repr(C)]
pub struct sp_plane {
    /// Any point on it.
    pub point: sp_vec3,
    /// A direction that points straight into the room.
    pub normal: sp_vec3,
}

/// Inserts a component that needs a transform, and also an identity transform if the entity has none.
pub(crate) fn insert_placed(space: &mut Space, entity: sp_entity, value: impl Component) -> Result {
    let entity = entity.within(space)?;
    if space.has::<Transform>(entity) {
        return Ok(space.insert(entity, value)?);
    }
    Ok(space.insert(entity, (value, Transform::IDENTITY))?)
}

/// Makes an entity a room: the part of a box that is inside all the walls, in the entity's own coordinates. From inside
/// a room, sp_cull and sp_batch see other rooms only through portals. An entity without a transform gains one, as it
/// does from sp_set_portal and sp_set_collider.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_set_room(
    space: sp_space,
    entity: sp_entity,
    bounds: sp_box,
    walls: *const sp_plane,
    wall_count: usize,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (bounds, walls) = (Aabb::from(bounds), unsafe { list(walls, wall_count, "walls") }?);
        let planes = walls.iter().map(|wall| Plane::new(wall.point.into(), wall.normal.into()));
        let (Some(planes), true) = (planes.collect::<Option<Vec<_>>>(), bounds.is_valid()) else {
            return fail(
                SP_INVALID,
                "a room needs a finite box that is not inside out, and finite walls with normals",
            );
        };
        insert_placed(&mut *space.restructure()?, entity, Room(Convex::new(bounds, planes)))
    })
}

/// Makes an entity an open portal. The corners form a flat convex polygon in the entity's own coordinates, and run
/// anticlockwise as seen from the room `to`. `from` and `to` are the paths of two rooms, relative to the entity unless
/// they begin with a slash. An empty path means the outside. A `one_way` portal can be seen through only from `from`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_set_portal(
    space: sp_space,
    entity: sp_entity,
    corners: *const sp_vec3,
    corner_count: usize,
    from: Text,
    to: Text,
    one_way: bool,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let corners = unsafe { list(corners, corner_count, "corners") }?;
        let outline = Polygon::new(corners.iter().map(|&corner| Vec3::from(corner)));
        let outline = outline.or_else(|error| fail(SP_INVALID, error))?;
        let mut portal = Portal::new(outline, from.get("from")?, to.get("to")?);
        portal.ways = if one_way { Ways::Forward } else { Ways::Both };
        insert_placed(&mut *space.restructure()?, entity, portal)
    })
}

/// Opens or shuts a portal. It works inside a query or a hook.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_portal_open(space: sp_space, entity: sp_entity, open: bool) -> sp_status {
    call(|| {
        space.write()?.get_mut::<Portal>(entity.get())?.open = open;
        Ok(())
    })
}

/// Lists the rooms that a camera may see.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_visible_rooms(
    space: sp_space,
    camera: *const sp_camera,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (camera, out) =
            unsafe { (sp_camera::read(camera)?, Output::new(out, capacity, count)?) };
        out.fill(found(space, |index, found| index.visible_rooms(&camera.frustum(), found))?)
    })
}

/// Lists the rooms that hold a point, and those up to `steps` portals away from them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_rooms_near(
    space: sp_space,
    point: sp_vec3,
    steps: u32,
    through_shut_portals: bool,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    let doors = if through_shut_portals { Doors::All } else { Doors::Open };
    call(|| {
        // SAFETY: the contract.
        unsafe { Output::new(out, capacity, count) }?
            .fill(found(space, |index, found| index.rooms_near(point.into(), steps, doors, found))?)
    })
}
