//! Pointers to components and resources, for callers that cannot afford a copy.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use spaces_ecs::dynamic;

use crate::entities::sp_entity;
use crate::lease::{SPACES, sp_space};
use crate::pointers::given;
use crate::status::{SP_OK, call, sp_status};
use crate::types::{plain_sized, sized, sp_type};

/// A pointer to a component to read, or null if the living entity lacks it. It lasts until the space's structure
/// changes. The library cannot see when you use it, so it is up to you that no other thread changes the space from the
/// start of this call until then.
#[unsafe(no_mangle)]
pub extern "C" fn sp_get_pointer(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    size: usize,
    mut out: Option<&mut MaybeUninit<*const c_void>>,
) -> sp_status {
    // A lock would guard the lookup and not the pointer's use, and would cost more than the lookup.
    if let Some(out) = &mut out
        && let Some(ty) = plain_sized(r#type, size)
        && let Some(space) = SPACES.peek(space.id, false)
        // SAFETY: no call is changing the space, and by the contract none begins to.
        && let Some(value) = dynamic::try_get(unsafe { &*space }, entity.raw(), ty)
    {
        out.write(value.cast());
        return SP_OK;
    }
    get_by_lease(space, entity, r#type, size, out)
}

/// With C's convention, the call above is a jump.
#[inline(never)]
extern "C" fn get_by_lease(
    space: sp_space,
    entity: sp_entity,
    ty: sp_type,
    size: usize,
    out: Option<&mut MaybeUninit<*const c_void>>,
) -> sp_status {
    call(|| {
        let space = space.read()?;
        let value = dynamic::try_get(&space, entity.raw(), sized(ty, size)?.ty);
        if value.is_none() {
            entity.within(&space)?;
        }
        given(out, "out")?.write(value.unwrap_or_default().cast());
        Ok(())
    })
}

/// As sp_get_pointer, to write. The component counts as changed now, so write it before the space is next copied,
/// hashed or searched for changes. No other thread may use the space meanwhile.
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
        && let Some(space) = SPACES.peek(space.id, true)
        // SAFETY: no call is using the space, and by the contract none begins to.
        && let Some(value) = dynamic::try_get_mut(unsafe { &mut *space }, entity.get(), ty)
    {
        out.write(value.cast());
        return SP_OK;
    }
    get_mut_by_lease(space, entity, r#type, size, out)
}

#[inline(never)]
extern "C" fn get_mut_by_lease(
    space: sp_space,
    entity: sp_entity,
    ty: sp_type,
    size: usize,
    out: Option<&mut MaybeUninit<*mut c_void>>,
) -> sp_status {
    call(|| {
        let (mut space, ty, out) = (space.write()?, sized(ty, size)?.ty, given(out, "out")?);
        let entity = entity.within(&space)?;
        if space.has_type(entity, ty) {
            out.write(dynamic::get_mut(&mut space, entity, ty)?.cast());
        } else {
            out.write(std::ptr::null_mut());
        }
        Ok(())
    })
}

/// A pointer to a resource to read, or null if there is none. It lasts until the resource is inserted or removed, or
/// the space is restored or replaced.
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

/// As sp_resource_pointer, to write, under the rules of sp_get_mut_pointer.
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
