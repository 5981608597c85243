//! Transforms, and the queries of a space's spatial index: culling, overlaps, rays and nearest neighbours.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::mem::{MaybeUninit, offset_of};

use spaces_ecs::Entity;
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{
    Aabb, Bounds, Found, Hit, Ray, SpatialIndex, Sphere, Transform, update_index, world_transform,
};

use crate::cameras::sp_camera;
use crate::entities::sp_entity;
use crate::layers;
use crate::lease::sp_space;
use crate::pointers::{Output, given};
use crate::status::{Result, SP_CONFLICT, SP_NOT_FOUND, call, fail, no_problems, sp_status};
use crate::threads::in_parallel;
use crate::transforms::{complete_lineage, partial_in_index};

/// A point or a direction.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "they are coordinates")]
pub struct sp_vec3 {
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

/// Where an entity is, relative to its parent: scaled, then rotated, then moved.
///
/// It is enough to set the translation. The library replaces a rotation of all zeros with no rotation, and in that case
/// also a scale of all zeros with 1. It does the same for a transform that you write in place, by the next call that
/// uses it.
#[repr(C)]
pub struct sp_transform {
    /// Its position.
    pub translation: sp_vec3,
    /// Unused.
    pub pad0: f32,
    /// A quaternion as x, y, z and w, of any length but zero.
    pub rotation: [f32; 4],
    /// Its size along each of its own axes.
    pub scale: sp_vec3,
    /// Unused.
    pub pad1: f32,
}

/// An axis-aligned box.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_box {
    /// Its lowest corner.
    pub min: sp_vec3,
    /// Its highest corner.
    pub max: sp_vec3,
}

const _: () = assert!(
    size_of::<sp_transform>() == size_of::<Transform>()
        && offset_of!(sp_transform, rotation) == offset_of!(Transform, rotation)
        && offset_of!(sp_transform, scale) == offset_of!(Transform, scale)
        && size_of::<sp_box>() == size_of::<Bounds>()
);

/// A placement in the world: the columns of a 3 by 4 matrix. If you pass one whose axes are all zero, it only
/// translates.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_affine {
    /// Where the X, Y and Z axes point, scale included.
    pub axes: [sp_vec3; 3],
    /// Where the origin is.
    pub translation: sp_vec3,
}

/// An entity's box that a ray has hit.
#[repr(C)]
pub struct sp_hit {
    /// The entity.
    pub entity: sp_entity,
    /// How far along the ray the box begins, in multiples of the direction's length.
    pub distance: f32,
}

impl From<sp_vec3> for Vec3 {
    fn from(sp_vec3 { x, y, z }: sp_vec3) -> Self {
        Self { x, y, z }
    }
}

impl From<Vec3> for sp_vec3 {
    fn from(Vec3 { x, y, z }: Vec3) -> Self {
        Self { x, y, z }
    }
}

impl From<sp_box> for Aabb {
    fn from(sp_box { min, max }: sp_box) -> Self {
        Self { min: min.into(), max: max.into() }
    }
}

impl From<Hit<Entity>> for sp_hit {
    fn from(hit: Hit<Entity>) -> Self {
        Self { entity: hit.id.into(), distance: hit.distance }
    }
}

impl From<Affine3A> for sp_affine {
    fn from(matrix: Affine3A) -> Self {
        let [x, y, z, translation] = matrix.to_cols_array_2d().map(|[x, y, z]| sp_vec3 { x, y, z });
        Self { axes: [x, y, z], translation }
    }
}

#[cfg(feature = "drawing")]
impl sp_affine {
    pub(crate) fn get(self) -> Affine3A {
        let [x, y, z] = self.axes.map(|axis| Vec3::from(axis).into());
        let affine = Affine3A::from_cols(x, y, z, Vec3::from(self.translation).into());
        if affine.matrix3 == Affine3A::ZERO.matrix3 {
            return Affine3A::from_translation(self.translation.into());
        }
        affine
    }
}

/// Whether the index has ever been updated. A fork or a loaded space starts with an empty index, for which this is
/// false.
pub(crate) fn is_built(index: &SpatialIndex) -> bool {
    index.table_set_id() != 0
}

pub(crate) fn found<Id>(
    space: sp_space,
    query: impl FnOnce(&SpatialIndex, &mut Found<Id>),
) -> Result<Vec<Id>> {
    let mut reading = space.read()?;
    // A snapshot builds its index only when it is first queried.
    if reading.resource().is_some_and(|index| !is_built(index)) {
        drop(reading);
        let Ok(mut changing) = space.restructure() else {
            return fail(
                SP_CONFLICT,
                "the space's index is not built, and cannot be while the space is in use: call sp_update_index first",
            );
        };
        layers::build_index(&mut changing)?;
        drop(changing);
        reading = space.read()?;
    }
    let Some(index) = reading.resource() else {
        return fail(SP_NOT_FOUND, "the space has no index yet: call sp_update_index");
    };
    let mut found = Found::new();
    query(index, &mut found);
    Ok(found.ids)
}

/// Updates a space's spatial index, at a cost proportional to what has changed. Call it after moving things. Spatial
/// queries see the space as of this call, or of a later fork, restore or load.
#[unsafe(no_mangle)]
pub extern "C" fn sp_update_index(space: sp_space) -> sp_status {
    call(|| {
        let space = &mut *space.restructure()?;
        in_parallel(|| update_index(space))?;
        no_problems(&Vec::from_iter(partial_in_index(space)))
    })
}

/// An entity's transform, combined with those of its ancestors as they are now. It needs no index.
#[unsafe(no_mangle)]
pub extern "C" fn sp_world_transform(
    space: sp_space,
    entity: sp_entity,
    out: Option<&mut MaybeUninit<sp_affine>>,
) -> sp_status {
    call(|| {
        let compute = || -> Result<Affine3A> {
            let space = space.read()?;
            space.get::<Transform>(entity.get())?;
            Ok(world_transform(&space, entity.get())?)
        };
        let mut world = compute()?;
        if !world.is_finite() {
            complete_lineage(space, entity.get())?;
            world = compute()?;
        }
        given(out, "out")?.write(world.into());
        Ok(())
    })
}

/// Lists the entities that a camera may see.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_cull(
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
        out.fill(found(space, |index, found| index.cull(&camera.frustum(), found))?)
    })
}

/// Lists the entities whose boxes touch a box.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_find_in_box(
    space: sp_space,
    area: sp_box,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    let area = Aabb::new(area.min.into(), area.max.into());
    call(|| {
        // SAFETY: the contract.
        unsafe { Output::new(out, capacity, count) }?
            .fill(found(space, |index, found| index.query_box(&area, found))?)
    })
}

/// Lists the entities whose boxes touch a ball.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_find_in_sphere(
    space: sp_space,
    center: sp_vec3,
    radius: f32,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    let ball = Sphere::new(center.into(), radius);
    call(|| {
        // SAFETY: the contract.
        unsafe { Output::new(out, capacity, count) }?
            .fill(found(space, |index, found| index.query_sphere(&ball, found))?)
    })
}

/// Lists the boxes that a ray meets within `reach` lengths of its direction, the nearest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_cast_ray(
    space: sp_space,
    origin: sp_vec3,
    direction: sp_vec3,
    reach: f32,
    out: *mut sp_hit,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    let ray = Ray { origin: origin.into(), direction: direction.into(), reach };
    call(|| {
        let mut hits = found(space, |index, found| index.query_ray(&ray, found))?;
        hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        // SAFETY: the contract.
        unsafe { Output::new(out, capacity, count) }?.fill(hits)
    })
}

/// Lists the `capacity` entities whose boxes are nearest to a point, of those within `radius`, the nearest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_find_nearest(
    space: sp_space,
    center: sp_vec3,
    radius: f32,
    out: *mut sp_hit,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    let ball = Sphere::new(center.into(), radius);
    call(|| {
        // SAFETY: the contract.
        unsafe { Output::new(out, capacity, count) }?
            .fill(found(space, |index, found| index.query_nearest(&ball, capacity, found))?)
    })
}
