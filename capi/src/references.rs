//! Pointers to components and resources, for callers that cannot afford a copy.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use spaces_ecs::{ComponentType, Space, dynamic};

use crate::entities::{read_component, sp_entity};
use crate::layers;
use crate::lease::{SPACES, sp_space};
use crate::pointers::given;
use crate::status::{SP_OK, call, sp_status};
use crate::types::{SP_TYPE_TRANSFORM, plain_sized, sized, sp_type};

/// Looks up a space without locking it, to read during the present call, and a type that must have the given size. A
/// lock would protect only the lookup and not the later use of the pointer, and its atomic instructions would cost more
/// than the lookup.
#[inline(always)]
fn unlocked<'a>(
    space: sp_space,
    number: sp_type,
    size: usize,
) -> Option<(&'a Space, ComponentType)> {
    let ty = plain_sized(number, size)?;
    // SAFETY: no call is changing the space, and by the contract of `sp_get_pointer` none begins to.
    Some((unsafe { &*SPACES.peek(space.id, false)? }, ty))
}

/// Gets a read-only pointer to a component, or null if the entity is alive and lacks it. The pointer is valid until the
/// space's structure changes. It holds no lock, so you must make sure that no other thread changes the space during
/// this call or while you use the pointer.
#[unsafe(no_mangle)]
pub extern "C" fn sp_get_pointer(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    size: usize,
    mut out: Option<&mut MaybeUninit<*const c_void>>,
) -> sp_status {
    if let Some(out) = &mut out
        && let Some((space, ty)) = unlocked(space, r#type, size)
    {
        match dynamic::try_get(space, entity.raw(), ty) {
            // SAFETY: the value is of this type, and no call is changing the space.
            Some(value) if unsafe { !layers::is_partial(r#type, value) } => {
                out.write(value.cast());
                return SP_OK;
            }
            None if space.contains(entity.get()) => {
                out.write(std::ptr::null());
                return SP_OK;
            }
            _ => {}
        }
    }
    call(|| {
        let space = read_component(space, entity, r#type)?;
        let value = dynamic::try_get(&space, entity.raw(), sized(r#type, size)?.ty);
        if value.is_none() {
            entity.within(&space)?;
        }
        given(out, "out")?.write(value.unwrap_or_default().cast());
        Ok(())
    })
}

/// The common case of sp_get_pointer, in fewer instructions. Null does not mean that the entity lacks the component: call
/// sp_get_pointer then, which handles every case and reports mistakes.
#[unsafe(no_mangle)]
pub extern "C" fn sp_try_get_pointer(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    size: usize,
) -> *const c_void {
    let value = unlocked(space, r#type, size)
        .and_then(|(space, ty)| dynamic::try_get_dense(space, entity.raw(), ty));
    match value {
        // SAFETY: the value is of this type, and no call is changing the space.
        Some(value) if unsafe { !layers::is_partial(r#type, value) } => value.cast(),
        _ => std::ptr::null(),
    }
}

/// As sp_get_pointer, for writing. The component is marked as changed now, so write it before the space is next
/// queried, copied, hashed or saved. No other thread may use the space until then.
#[unsafe(no_mangle)]
pub extern "C" fn sp_get_mut_pointer(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    size: usize,
    mut out: Option<&mut MaybeUninit<*mut c_void>>,
) -> sp_status {
    if let Some(out) = &mut out
        && let Some(ty) = plain_sized(r#type, size)
        && let Some(unlocked) = SPACES.peek(space.id, true)
        // SAFETY: no call is using the space, and by the contract none begins to.
        && let unlocked = unsafe { &mut *unlocked }
        && let Some(value) = dynamic::try_get_mut(unlocked, entity.get(), ty)
    {
        if r#type == SP_TYPE_TRANSFORM {
            layers::lend(space, unlocked, entity.get());
        }
        out.write(value.cast());
        return SP_OK;
    }
    get_mut_uncommon(space, entity, r#type, size, out)
}

/// The rest of `sp_get_mut_pointer`: missing components, mistakes, and calls from inside a callback. It has the same
/// signature and calling convention, so that calling it compiles to a jump.
#[inline(never)]
extern "C" fn get_mut_uncommon(
    space: sp_space,
    entity: sp_entity,
    number: sp_type,
    size: usize,
    out: Option<&mut MaybeUninit<*mut c_void>>,
) -> sp_status {
    call(|| {
        let (mut lease, ty, out) = (space.write()?, sized(number, size)?.ty, given(out, "out")?);
        let entity = entity.within(&lease)?;
        if !lease.has_type(entity, ty) {
            out.write(std::ptr::null_mut());
            return Ok(());
        }
        out.write(dynamic::get_mut(&mut lease, entity, ty)?.cast());
        if number == SP_TYPE_TRANSFORM {
            layers::lend(space, &mut lease, entity);
        }
        Ok(())
    })
}

/// Gets a read-only pointer to a resource, or null if there is none. The pointer is valid until the resource is
/// inserted or removed, or the space is restored or replaced.
#[unsafe(no_mangle)]
pub extern "C" fn sp_resource_pointer(
    space: sp_space,
    r#type: sp_type,
    size: usize,
    out: Option<&mut MaybeUninit<*const c_void>>,
) -> sp_status {
    call(|| {
        let value = dynamic::resource(&*space.read()?, sized(r#type, size)?.ty);
        given(out, "out")?.write(value.unwrap_or_default().cast());
        Ok(())
    })
}

/// As sp_resource_pointer, for writing. The rules of sp_get_mut_pointer apply.
#[unsafe(no_mangle)]
pub extern "C" fn sp_resource_mut_pointer(
    space: sp_space,
    r#type: sp_type,
    size: usize,
    out: Option<&mut MaybeUninit<*mut c_void>>,
) -> sp_status {
    call(|| {
        let out = given(out, "out")?;
        let value = dynamic::resource_mut(&mut *space.write()?, sized(r#type, size)?.ty);
        out.write(value.unwrap_or_default().cast());
        Ok(())
    })
}
