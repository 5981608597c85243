//! Rays and moving shapes against a space's colliders.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::mem::{MaybeUninit, offset_of};

use spaces_spatial::glam::{Quat, Vec3};
use spaces_spatial::{Cast, CastHit, Colliders, Ray, Shape, Transform, update_colliders};

use crate::collisions::{SP_SOLID_POINT, sp_solid};
use crate::entities::sp_entity;
use crate::lease::sp_space;
use crate::pointers::{Output, given, growable, list};
use crate::spatial::sp_vec3;
use crate::status::{Result, SP_CONFLICT, SP_INVALID, call, fail, sp_status};
use crate::threads::in_parallel;

/// A ray cast or a shape cast: a point or a shape that moves along a straight line. With no motion, it hits what it
/// overlaps.
///
/// A cast normally sees the colliders as they are now. Inside a query or a hook, the library cannot update its copy of
/// them. If a collider may have changed, a cast there sees them as of this step's sp_update_colliders, and fails if
/// there was no such call.
#[repr(C)]
pub struct sp_cast {
    /// sizeof(sp_cast).
    pub struct_size: usize,
    /// The shape that moves. All zeros is a point.
    pub shape: sp_solid,
    /// Where it starts.
    pub origin: sp_vec3,
    /// The shape's rotation, as a quaternion. All zeros is no rotation.
    pub rotation: [f32; 4],
    /// The vector from its start to its end.
    pub motion: sp_vec3,
    /// A bit for each layer that it passes through.
    pub ignored_layers: u32,
    /// Entities that it passes through, such as the one that it starts in.
    pub ignored: *const sp_entity,
    /// The length of `ignored`.
    pub ignored_count: usize,
}

/// Where a cast meets a collider. One that starts inside hits at distance 0.
#[repr(C)]
pub struct sp_cast_hit {
    /// The entity that was hit.
    pub entity: sp_entity,
    /// How far the cast has gone, in world units.
    pub distance: f32,
    /// Where on the collider's surface the two touch.
    pub point: sp_vec3,
    /// The unit vector that points out of the collider there.
    pub normal: sp_vec3,
    /// For a cast that starts inside the collider, the distance along the normal that gets it out. Otherwise 0.
    pub depth: f32,
}

impl From<CastHit> for sp_cast_hit {
    fn from(CastHit { entity, distance, point, normal, depth, .. }: CastHit) -> Self {
        Self { entity: entity.into(), distance, point: point.into(), normal: normal.into(), depth }
    }
}

/// # Safety
/// The contract.
unsafe fn cast_of(cast: *const sp_cast) -> Result<Cast> {
    // SAFETY: the caller's contract.
    let given = unsafe { growable(cast, offset_of!(sp_cast, ignored_count) + size_of::<usize>()) }?;
    let (origin, motion) = (Vec3::from(given.origin), Vec3::from(given.motion));
    let mut start = Transform::from_translation(origin);
    start.rotation = Quat::from_array(given.rotation);
    crate::transforms::complete(&mut start);
    if !(start.to_affine().is_finite() && motion.length().is_finite()) {
        return fail(SP_INVALID, "a cast's origin, rotation and motion must be finite");
    }
    let cast = match (given.shape.kind, motion.try_normalize()) {
        (SP_SOLID_POINT, Some(direction)) => {
            Cast::ray(Ray { origin, direction, reach: motion.length() })
        }
        (SP_SOLID_POINT, None) => Cast::overlap(Shape::Sphere(0.0), start),
        _ => Cast::sweep(given.shape.get()?, start, motion),
    };
    // SAFETY: the caller's contract.
    let ignored = unsafe { list(given.ignored, given.ignored_count, "ignored") }?;
    Ok(ignored
        .iter()
        .fold(cast.with_mask(!given.ignored_layers), |cast, entity| cast.ignoring(entity.get())))
}

fn ask<R>(space: sp_space, question: impl FnOnce(&Colliders) -> R) -> Result<R> {
    if let Some(colliders) = Colliders::current(&*space.read()?) {
        return Ok(question(colliders));
    }
    // Update the colliders only outside queries and hooks, which is where `restructure` succeeds. Inside a query, the
    // rows are already marked as changed, so what the callback wrote after the update would never be noticed.
    if let Ok(mut space) = space.restructure() {
        let space = &mut *space;
        return Ok(question(&in_parallel(|| Colliders::of(space))?));
    }
    match Colliders::of_this_step(&*space.read()?) {
        Some(colliders) => Ok(question(colliders)),
        None => fail(
            SP_CONFLICT,
            "the colliders cannot be updated while the space is in use: call sp_update_colliders earlier in the step",
        ),
    }
}

/// Records where the colliders are. Call it earlier in the step if you cast from a query or a hook, or from several
/// threads at once.
#[unsafe(no_mangle)]
pub extern "C" fn sp_update_colliders(space: sp_space) -> sp_status {
    call(|| {
        let space = &mut *space.restructure()?;
        in_parallel(|| update_colliders(space))
    })
}

/// Finds the nearest hit, and sets `*found`. If `out` is null it stops at any hit, which is faster for testing a line
/// of sight.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_first_hit(
    space: sp_space,
    cast: *const sp_cast,
    out: Option<&mut MaybeUninit<sp_cast_hit>>,
    found: Option<&mut MaybeUninit<bool>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (cast, found) = (unsafe { cast_of(cast) }?, given(found, "found")?);
        found.write(ask(space, |colliders| match out {
            Some(out) => colliders.first_hit(&cast).map(|hit| out.write(hit.into())).is_some(),
            None => colliders.any_hit(&cast),
        })?);
        Ok(())
    })
}

/// Lists a hit for each collider on the way, the nearest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_all_hits(
    space: sp_space,
    cast: *const sp_cast,
    out: *mut sp_cast_hit,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (cast, out) = unsafe { (cast_of(cast)?, Output::new(out, capacity, count)?) };
        out.fill(ask(space, |colliders| colliders.all_hits(&cast))?)
    })
}

/// Moves a shape as far as it can, sliding along obstacles. It sets `*motion` to the vector to add to the position, and
/// lists what the shape ran into. A character is on the ground if the normal of a hit points up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_move_and_slide(
    space: sp_space,
    cast: *const sp_cast,
    motion: Option<&mut MaybeUninit<sp_vec3>>,
    out: *mut sp_cast_hit,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (cast, out) = unsafe { (cast_of(cast)?, Output::new(out, capacity, count)?) };
        let slide = ask(space, |colliders| colliders.move_and_slide(&cast))?;
        given(motion, "motion")?.write(slide.motion.into());
        out.fill(slide.hits)
    })
}
