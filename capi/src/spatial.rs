//! Transforms, and the questions that a space's index answers.

use std::mem::{MaybeUninit, offset_of};

use spaces_ecs::Entity;
use spaces_render::{Camera, Lens};
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{
    Aabb, Bounds, Found, Hit, Ray, SpatialIndex, Sphere, Transform, update_index, world_transform,
};

use crate::entities::sp_entity;
use crate::layers;
use crate::lease::sp_space;
use crate::pointers::{Output, given, growable};
use crate::status::{
    Result, SP_CONFLICT, SP_INVALID, SP_NOT_FOUND, call, fail, no_problems, sp_status,
};
use crate::threads::in_parallel;
use crate::transforms::check_rotations;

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
/// In a value that you pass to a function, a rotation of all zeros is none, and with it a scale of all zeros is 1. So
/// it is enough to give a translation. What you write in place must be whole.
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

/// A box along the axes.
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

/// A placement in the world: the columns of a matrix of 3 by 4.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_affine {
    /// Where the X, Y and Z axes point, scale included.
    pub axes: [sp_vec3; 3],
    /// Where the origin is.
    pub translation: sp_vec3,
}

/// A right-handed camera.
#[repr(C)]
pub struct sp_camera {
    /// sizeof(sp_camera).
    pub struct_size: usize,
    /// Where it stands.
    pub eye: sp_vec3,
    /// A point that it looks at.
    pub target: sp_vec3,
    /// Roughly where the top of the view is. All zeros is +Y.
    pub up: sp_vec3,
    /// The angle from the bottom of the view to its top, in radians, or 0 for an orthographic camera.
    pub fov_y: f32,
    /// For an orthographic camera, the height of the view.
    pub height: f32,
    /// The view's width over its height.
    pub aspect: f32,
    /// The distance to the near plane.
    pub near_plane: f32,
    /// The distance to the far plane. In perspective, 0 is none.
    pub far_plane: f32,
}

/// A box that a ray has met.
#[repr(C)]
pub struct sp_hit {
    /// Whose it is.
    pub entity: sp_entity,
    /// How far along the ray it begins, in lengths of the direction.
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

impl sp_affine {
    pub(crate) fn get(self) -> Affine3A {
        let [x, y, z] = self.axes.map(|axis| Vec3::from(axis).into());
        Affine3A::from_cols(x, y, z, Vec3::from(self.translation).into())
    }
}

/// # Safety
/// The contract.
pub(crate) unsafe fn camera_of(camera: *const sp_camera) -> Result<Camera> {
    // SAFETY: the caller's contract.
    let it = unsafe { growable(camera, offset_of!(sp_camera, far_plane) + 4) }?;
    let (near, far, eye, target) =
        (it.near_plane, it.far_plane, Vec3::from(it.eye), Vec3::from(it.target));
    let lens = match it.fov_y {
        0.0 if it.height > 0.0 && far > near => Lens::Orthographic { height: it.height, near, far },
        fov_y
            if fov_y > 0.0
                && fov_y < std::f32::consts::PI
                && near > 0.0
                && (far == 0.0 || far > near) =>
        {
            Lens::Perspective { fov_y, near, far: (far > 0.0).then_some(far) }
        }
        _ => {
            return fail(
                SP_INVALID,
                "a camera needs a field of view below pi radians and a near plane above 0, or a height; and a far plane beyond the near one",
            );
        }
    };
    if !(it.aspect > 0.0 && (target - eye).try_normalize().is_some()) {
        return fail(
            SP_INVALID,
            "a camera needs an aspect above 0, and a target away from its eye",
        );
    }
    let placement = Transform::from_translation(eye)
        .looking_at(target, Vec3::from(it.up).normalize_or(Vec3::Y));
    Ok(Camera::new(lens, it.aspect).placed(placement.to_affine()))
}

/// Whether the index has been updated. A copy of a space starts with one that has not, and is empty.
pub(crate) fn is_built(index: &SpatialIndex) -> bool {
    index.table_set_id() != 0
}

pub(crate) fn found<Id>(
    space: sp_space,
    query: impl FnOnce(&SpatialIndex, &mut Found<Id>),
) -> Result<Vec<Id>> {
    let mut reading = space.read()?;
    // A snapshot builds its index only when it is asked something.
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

/// Brings a space's index up to date, at a cost that follows what has changed. Call it after moving things. The
/// functions that ask the index see the space as of this call, or of a later fork, restore or load. A transform that
/// was written in place without a rotation is a problem.
#[unsafe(no_mangle)]
pub extern "C" fn sp_update_index(space: sp_space) -> sp_status {
    // An entity's ancestors are searched for the cause, which must not be done for every one of a deep tree.
    const EXAMINED: usize = 32;
    call(|| {
        let space = &mut *space.restructure()?;
        in_parallel(|| update_index(space))?;
        let left_out = space.resource().into_iter().flat_map(SpatialIndex::invalid).take(EXAMINED);
        let mistakes = left_out.filter_map(|entity| check_rotations(space, entity).err());
        no_problems(&Vec::from_iter(mistakes.map(|failure| failure.1)))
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
        let space = space.read()?;
        space.get::<Transform>(entity.get())?;
        let world = world_transform(&space, entity.get())?;
        if !world.is_finite() {
            check_rotations(&space, entity.get())?;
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
        let (camera, out) = unsafe { (camera_of(camera)?, Output::new(out, capacity, count)?) };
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
