//! Entities and their components, changed now or once a query has ended.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use spaces_ecs::{Entity, Space, dynamic};

use crate::lease::{Caller, Frame, sp_space};
use crate::pointers::{User, given, list, null};
use crate::status::{Result, SP_INVALID, SP_OK, call, fail, returned, sp_status};
use crate::types::{Known, copy_out, known, plain_sized, sized, sp_type, sp_value};

/// An entity's handle, which knows its space. All zeros is no entity. Once the entity is gone, the handle gives an
/// error and never reaches another. It means nothing in another process, or in a space that was loaded.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_entity {
    /// Opaque. Within one space, it tells entities apart and is the same in every run.
    pub id: u64,
    /// Opaque.
    pub space: u64,
}

impl From<Entity> for sp_entity {
    #[inline]
    fn from(entity: Entity) -> Self {
        let [id, space] = dynamic::handle_to_raw(entity);
        Self { id, space }
    }
}

impl sp_entity {
    #[inline]
    pub(crate) fn raw(self) -> [u64; 2] {
        [self.id, self.space]
    }

    #[inline]
    pub(crate) fn get(self) -> Entity {
        dynamic::handle_from_raw(self.raw())
    }

    /// The entity, if it is alive in this space.
    pub(crate) fn within(self, space: &Space) -> Result<Entity> {
        Ok(space.locate(self.get()).map(|_| self.get())?)
    }
}

/// Work on a whole space. If it does not return SP_OK, that is reported as a problem.
pub type sp_space_fn = Option<unsafe extern "C" fn(space: sp_space, user: User) -> sp_status>;

/// Calls work on a whole space, which may do anything to it.
pub(crate) fn call_freely(space: &mut Space, work: impl FnOnce(sp_space) -> sp_status) -> Result {
    returned(
        Frame::around(space, Caller::Free, |frame, space| frame.lend(space, || work(frame.space)))
            .0,
    )
}

/// Spawns an entity with these components. `out` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_spawn(
    space: sp_space,
    values: *const sp_value,
    value_count: usize,
    out: *mut sp_entity,
) -> sp_status {
    const MOST_ON_STACK: usize = 16;
    let mut is_spawned = false;
    // SAFETY: the contract, and the sizes are checked.
    let status = call(|| unsafe {
        let mut room = [MaybeUninit::uninit(); MOST_ON_STACK];
        let Some(columns) = room.get_mut(..value_count) else { return Ok(()) };
        for (column, value) in columns.iter_mut().zip(list(values, value_count, "values")?) {
            let Some(ty) = plain_sized(value.r#type, value.size) else { return Ok(()) };
            column.write((ty, value.data.cast()));
        }
        let columns = columns.assume_init_ref();
        if let Some(entity) = space.restructure_quietly(
            #[inline(always)]
            |space| dynamic::spawn_quickly(space, columns),
        )? {
            is_spawned = true;
            if !out.is_null() {
                out.write(entity.into());
            }
        }
        Ok(())
    });
    if is_spawned || status != SP_OK {
        return status;
    }
    // SAFETY: the contract.
    unsafe { sp_spawn_batch(space, values, value_count, 1, out) }
}

/// Spawns `count` entities from arrays of that many values. `out` is null, or has room for that many handles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_spawn_batch(
    space: sp_space,
    arrays: *const sp_value,
    array_count: usize,
    count: usize,
    out: *mut sp_entity,
) -> sp_status {
    // SAFETY: the contract, and the sizes are checked.
    call(|| unsafe {
        if count > u32::MAX as usize {
            return fail(SP_INVALID, format_args!("a space cannot hold {count} entities"));
        }
        let columns =
            list(arrays, array_count, "arrays")?.iter().map(|it| Ok((it.check()?, it.data.cast())));
        let (mut columns, mut space) = (columns.collect::<Result<Vec<_>>>()?, space.restructure()?);
        let _copy = crate::layers::complete_columns(&mut columns, count);
        let spawned = dynamic::spawn(&mut space, &columns, count)?;
        if !out.is_null() {
            spawned.enumerate().for_each(|(at, entity)| out.add(at).write(entity.into()));
        }
        Ok(())
    })
}

/// Despawns an entity and its descendants.
#[unsafe(no_mangle)]
pub extern "C" fn sp_despawn(space: sp_space, entity: sp_entity) -> sp_status {
    call(|| Ok(space.restructure()?.despawn(entity.get())?))
}

/// Whether the entity is alive in this space.
#[unsafe(no_mangle)]
pub extern "C" fn sp_is_alive(
    space: sp_space,
    entity: sp_entity,
    out: Option<&mut MaybeUninit<bool>>,
) -> sp_status {
    call(|| {
        given(out, "out")?.write(space.read()?.contains(entity.get()));
        Ok(())
    })
}

/// Whether a living entity has a component.
#[unsafe(no_mangle)]
pub extern "C" fn sp_has(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    out: Option<&mut MaybeUninit<bool>>,
) -> sp_status {
    call(|| {
        let space = space.read()?;
        given(out, "out")?.write(space.has_type(entity.within(&space)?, known(r#type)?.ty));
        Ok(())
    })
}

/// Gives an entity a component, or replaces the one that it has. With null data, that is the type's default.
/// `data` must not point into the space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_insert(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let mut space = space.restructure()?;
        if !data.is_null()
            && let Known { ty, layout: Some(_) } = *sized(r#type, size)?
        {
            // SAFETY: the contract, and the size is right.
            return Ok(unsafe { dynamic::insert(&mut space, entity.get(), ty, data.cast()) }?);
        }
        let entity = entity.within(&space)?;
        // SAFETY: the contract.
        Ok(space.insert_any(entity, unsafe { sp_value { r#type, size, data }.take() }?)?)
    })
}

/// Drops a component that an entity has.
#[unsafe(no_mangle)]
pub extern "C" fn sp_remove(space: sp_space, entity: sp_entity, r#type: sp_type) -> sp_status {
    call(|| Ok(dynamic::remove(&mut *space.restructure()?, entity.get(), known(r#type)?.ty)?))
}

/// Copies a component's bytes to `out`. What it owns stays the library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    out: *mut c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let space = space.read()?;
        // SAFETY: the contract, and the size is right.
        unsafe { copy_out(dynamic::get(&space, entity.get(), sized(r#type, size)?.ty)?, out, size) }
    })
}

/// Overwrites a component that an entity has, and calls no hook. It is the other half of sp_get, so it drops
/// nothing either. Unlike sp_insert, it works inside a query or a hook.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_set(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    call(|| {
        if data.is_null() {
            return null("data");
        }
        let mut space = space.write()?;
        let to = dynamic::get_mut(&mut space, entity.get(), sized(r#type, size)?.ty)?;
        // SAFETY: the contract, and the size is right.
        unsafe { to.copy_from(data.cast(), size) };
        // SAFETY: it is a value of the type, in the space.
        unsafe { crate::layers::complete(known(r#type)?.ty, to) };
        Ok(())
    })
}

/// Calls `work` as soon as the structure may change: when the outermost query on the space has ended, or the call
/// that set off a hook. Deferred work runs in order, and what fails in it is a problem. Elsewhere it runs
/// now, and its status is returned.
#[unsafe(no_mangle)]
pub extern "C" fn sp_defer(space: sp_space, work: sp_space_fn, user: User) -> sp_status {
    call(|| {
        let work = given(work, "work")?;
        // SAFETY: the contract.
        let work =
            move |space: &mut Space| call_freely(space, |space| unsafe { work(space, user) });
        if let Ok(mut space) = space.restructure() {
            return work(&mut space);
        }
        space.write()?.defer(move |space| Ok(work(space)?))
    })
}

/// Defers an sp_spawn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_defer_spawn(
    space: sp_space,
    values: *const sp_value,
    value_count: usize,
) -> sp_status {
    // SAFETY: the contract. The types are checked before any value is taken, so the spawn cannot fail.
    call(|| unsafe {
        let (values, mut space) = (list(values, value_count, "values")?, space.write()?);
        for (at, value) in values.iter().enumerate() {
            let ty = value.check()?;
            if values[..at].iter().any(|earlier| earlier.r#type == value.r#type) {
                return fail(SP_INVALID, format_args!("{ty:?} is listed twice"));
            }
        }
        let values = values.iter().map(|value| value.take()).collect::<Result<Vec<_>>>()?;
        space.defer(move |space| dynamic::spawn_one(space, values).map(drop))
    })
}

/// Defers an sp_despawn. It is no problem if the entity has died by then.
#[unsafe(no_mangle)]
pub extern "C" fn sp_defer_despawn(space: sp_space, entity: sp_entity) -> sp_status {
    call(|| {
        let mut space = space.write()?;
        let entity = entity.within(&space)?;
        space
            .defer(move |space| if space.contains(entity) { space.despawn(entity) } else { Ok(()) })
    })
}

/// Defers an sp_insert.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_defer_insert(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let mut space = space.write()?;
        let entity = entity.within(&space)?;
        // SAFETY: the contract.
        let value = unsafe { sp_value { r#type, size, data }.take() }?;
        space.defer(move |space| space.insert_any(entity, value))
    })
}

/// Defers an sp_remove.
#[unsafe(no_mangle)]
pub extern "C" fn sp_defer_remove(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
) -> sp_status {
    call(|| {
        let mut space = space.write()?;
        let (entity, ty) = (entity.within(&space)?, known(r#type)?.ty);
        space.defer(move |space| space.remove_type(entity, ty))
    })
}
