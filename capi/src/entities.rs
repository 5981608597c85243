//! Spawning and despawning entities and changing their components, either at once or deferred until a query ends.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use spaces_ecs::{Entity, Space, dynamic};

use crate::layers;
use crate::lease::{Caller, Frame, Lease, sp_space};
use crate::plans::{find_plan, sp_spawn_plan};
use crate::pointers::{User, given, list, null};
use crate::status::{Result, SP_INVALID, SP_OK, call, fail, returned, sp_status, status_of_panic};
use crate::types::{Known, SP_TYPE_TRANSFORM, copy_out, known, sized, sp_type, sp_value};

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

/// A callback that works on a whole space. Any status but SP_OK is reported as a problem.
pub type sp_space_fn = Option<unsafe extern "C" fn(space: sp_space, user: User) -> sp_status>;

/// Runs a callback that may make any call on the space, including changes of structure.
pub(crate) fn call_freely(space: &mut Space, work: impl FnOnce(sp_space) -> sp_status) -> Result {
    let (status, _) = Frame::around(space, Caller::Free, |frame, space| {
        let status = frame.lend(space, || work(frame.space));
        layers::complete_lent(frame.space, space);
        status
    });
    returned(status)
}

/// Borrows a space in order to read one component. If that is a transform whose rotation C has left at zero, its
/// missing members are filled in first: see `crate::transforms`.
#[inline]
pub(crate) fn read_component<'a>(
    space: sp_space,
    entity: sp_entity,
    number: sp_type,
) -> Result<Lease<'a, false>> {
    let lease = space.read()?;
    if number == SP_TYPE_TRANSFORM
        && let Some(value) = dynamic::try_get(&lease, entity.raw(), known(number)?.ty)
        // SAFETY: the value is in the space, which is borrowed.
        && unsafe { layers::is_partial(number, value) }
    {
        drop(lease);
        layers::complete_lineage(space, entity.get())?;
        return space.read();
    }
    Ok(lease)
}

/// Spawns an entity with these components. `out` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_spawn(
    space: sp_space,
    values: *const sp_value,
    value_count: usize,
    out: *mut sp_entity,
) -> sp_status {
    // SAFETY: the contract.
    call(|| unsafe {
        let values = list(values, value_count, "values")?;
        let data = values.iter().map(|value| value.data);
        if let Some(plan) = find_plan(values)
            && space.restructure_directly(|space| plan.spawn(space, data, out)) == Some(true)
        {
            return Ok(());
        }
        spawn_columns(space, values, 1, out)
    })
}

/// Checks a list of types once, for sp_spawn_planned. Only the `type` and `size` of each value are read. The plan is valid
/// in every space for as long as the process lives. It is null if these types have no faster way than sp_spawn, or if
/// there is a mistake, which sp_spawn reports.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_plan_spawn(
    values: *const sp_value,
    value_count: usize,
) -> *const sp_spawn_plan {
    // SAFETY: the contract.
    let values = unsafe { list(values, value_count, "values") };
    let plan = catch_unwind(AssertUnwindSafe(|| find_plan(values.ok()?)));
    plan.ok().flatten().map_or(std::ptr::null(), std::ptr::from_ref)
}

/// As sp_spawn, but faster, for the types of a plan. `data` has a pointer to a value of each type, in the plan's order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_spawn_planned(
    space: sp_space,
    plan: Option<&sp_spawn_plan>,
    data: *const *const c_void,
    out: *mut sp_entity,
) -> sp_status {
    let Some(plan) = plan else { return call(|| null("plan")) };
    // SAFETY: the contract.
    unsafe {
        // The fast path is instantiated for each small number of types, so that its loops over the values are unrolled.
        match plan.types.len() {
            _ if data.is_null() => spawn_unplanned(space, plan, data, out),
            1 => spawn_unrolled::<1>(space, plan, data, out),
            2 => spawn_unrolled::<2>(space, plan, data, out),
            3 => spawn_unrolled::<3>(space, plan, data, out),
            4 => spawn_unrolled::<4>(space, plan, data, out),
            _ => spawn_unrolled::<0>(space, plan, data, out),
        }
    }
}

/// The fast path of `sp_spawn_planned`. `COUNT` is the plan's number of types, or 0 if that is known only at run time.
///
/// # Safety
/// The contract, and `first` is not null.
#[inline(never)]
unsafe extern "C" fn spawn_unrolled<const COUNT: usize>(
    space: sp_space,
    plan: &sp_spawn_plan,
    first: *const *const c_void,
    out: *mut sp_entity,
) -> sp_status {
    // SAFETY: the caller's contract.
    unsafe {
        let data =
            std::slice::from_raw_parts(first, if COUNT > 0 { COUNT } else { plan.types.len() });
        let spawn = || {
            space.restructure_directly(
                #[inline(always)]
                |space| plan.spawn(space, data.iter().copied(), out),
            )
        };
        match catch_unwind(AssertUnwindSafe(spawn)) {
            Ok(Some(true)) => SP_OK,
            Ok(_) => spawn_unplanned(space, plan, first, out),
            Err(panic) => status_of_panic(panic),
        }
    }
}

/// The general path of `sp_spawn_planned`, for hooks, defaults and mistakes.
///
/// # Safety
/// The contract.
#[inline(never)]
unsafe extern "C" fn spawn_unplanned(
    space: sp_space,
    plan: &sp_spawn_plan,
    first: *const *const c_void,
    out: *mut sp_entity,
) -> sp_status {
    // SAFETY: the caller's contract.
    call(|| unsafe {
        let data = list(first, plan.types.len(), "data")?;
        let value = |(&(r#type, size), &data)| sp_value { r#type, size, data };
        spawn_columns(space, &Vec::from_iter(plan.types.iter().zip(data).map(value)), 1, out)
    })
}

/// The body of `sp_spawn_batch`.
///
/// # Safety
/// The contract.
unsafe fn spawn_columns(
    space: sp_space,
    arrays: &[sp_value],
    count: usize,
    out: *mut sp_entity,
) -> Result {
    let columns = arrays.iter().map(|array| Ok((array.check()?, array.data.cast())));
    let mut columns = columns.collect::<Result<Vec<_>>>()?;
    let mut space = space.restructure()?;
    // SAFETY: the caller's contract, and the sizes have been checked.
    unsafe {
        let _copy = layers::complete_columns(&mut columns, count);
        let spawned = dynamic::spawn(&mut space, &columns, count)?;
        if !out.is_null() {
            spawned.enumerate().for_each(|(at, entity)| out.add(at).write(entity.into()));
        }
    }
    Ok(())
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
    // SAFETY: the contract.
    call(|| unsafe {
        if count > u32::MAX as usize {
            return fail(SP_INVALID, format_args!("a space cannot hold {count} entities"));
        }
        spawn_columns(space, list(arrays, array_count, "arrays")?, count, out)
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

/// Copies a component's bytes to `out`. This is a shallow copy: the library still owns any memory that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get(
    space: sp_space,
    entity: sp_entity,
    r#type: sp_type,
    out: *mut c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let (space, ty) = (read_component(space, entity, r#type)?, sized(r#type, size)?.ty);
        // SAFETY: the contract, and the size is right.
        unsafe { copy_out(dynamic::get(&space, entity.get(), ty)?, out, size) }
    })
}

/// Overwrites the bytes of a component that an entity has. It calls no hook and does not drop the old value, so it can
/// write back what sp_get has read. Unlike sp_insert, it works inside a query or a hook.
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
        unsafe { layers::complete(known(r#type)?.ty, to, 1) };
        Ok(())
    })
}

/// Calls `work` as soon as the structure may change. Inside a query, that is when the outermost query on the space has
/// ended. Inside a hook, it is at the end of the call that triggered the hook. Deferred work runs in order, and its
/// failures are reported as problems. Anywhere else, `work` runs at once and its status is returned.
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

/// Defers an sp_despawn. It is not an error if the entity has died by then.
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
