//! Events, lists of removed components, and hooks.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use spaces_ecs::{Cause, Hook, dynamic};

use crate::entities::sp_entity;
use crate::lease::{Caller, Frame, sp_space};
use crate::owners::{Attachment, sp_release_fn};
use crate::pointers::{Output, Text, User, given, growable, null};
use crate::status::{call, in_hook, returned, sp_status};
use crate::types::{copy_out, known, sized, sp_type, sp_value};

/// Why a hook is called. Later versions may have more causes.
pub type sp_cause = u32;

/// The entity is spawned or despawned.
pub const SP_CAUSE_LIFE: sp_cause = 1;
/// The component is inserted or removed.
pub const SP_CAUSE_COMPONENT: sp_cause = 2;
/// sp_insert replaces the component: the remove hooks see the old value, and then the add hooks see the new one.
pub const SP_CAUSE_REPLACE: sp_cause = 3;
/// The entity leaves for another space, or arrives from one.
pub const SP_CAUSE_TRANSFER: sp_cause = 4;
/// The space is being forked, restored or loaded. The hook should change only what is derived.
pub const SP_CAUSE_REBUILD: sp_cause = 5;

/// A hook. It may read and write values, and must defer changes of structure. If the hook or its deferred work fails,
/// the call that triggered it still does its work, and returns SP_PROBLEMS.
pub type sp_hook_fn = Option<
    unsafe extern "C" fn(
        space: sp_space,
        entity: sp_entity,
        cause: sp_cause,
        user: User,
    ) -> sp_status,
>;

/// A hook whose `user` data the library owns.
#[repr(C)]
pub struct sp_hook_desc {
    /// sizeof(sp_hook_desc).
    pub struct_size: usize,
    /// The type of component.
    pub r#type: sp_type,
    /// True for a hook as in sp_on_remove, and false for one as in sp_on_add.
    pub on_remove: bool,
    /// The function.
    pub hook: sp_hook_fn,
    /// Passed to `hook` and `release`.
    pub user: User,
    /// Called once the space and all its forks are gone, or at once if the hook is refused. It may be null.
    pub release: sp_release_fn,
    /// Identifies the shared library that has these functions, or is null: see sp_unload.
    pub owner: User,
}

fn adapt(callback: sp_hook_fn, data: Attachment) -> crate::status::Result<impl Fn(&mut Hook<'_>)> {
    let callback = given(callback, "hook")?;
    Ok(move |hook: &mut Hook<'_>| {
        let Some(user) = data.get() else { return };
        let entity = hook.entity().into();
        let cause = match hook.cause() {
            Cause::Spawn | Cause::Despawn => SP_CAUSE_LIFE,
            Cause::Replace => SP_CAUSE_REPLACE,
            Cause::Transfer => SP_CAUSE_TRANSFER,
            other if other.is_rebuild() => SP_CAUSE_REBUILD,
            _ => SP_CAUSE_COMPONENT,
        };
        // SAFETY: the callback runs in a `Frame` for `Caller::Hook`, which refuses every call that changes the
        // structure.
        let space = unsafe { dynamic::hook_space(hook) };
        let (status, deferred) = Frame::around(space, Caller::Hook, |frame, space| {
            // SAFETY: the contract.
            frame.lend(space, || unsafe { callback(frame.space, entity, cause, user) })
        });
        returned(status).unwrap_or_else(|failure| space.report(in_hook(failure.into())));
        if let Some(commands) = deferred {
            hook.defer(|space| {
                space.apply(commands);
                Ok(())
            });
        }
    })
}

/// Calls `hook` whenever an entity of this space has gained a component of this type. `user` must last as long as
/// the space and its forks do.
#[unsafe(no_mangle)]
pub extern "C" fn sp_on_add(
    space: sp_space,
    r#type: sp_type,
    hook: sp_hook_fn,
    user: User,
) -> sp_status {
    call(|| {
        Ok(dynamic::on_add(
            &mut *space.restructure()?,
            known(r#type)?.ty,
            adapt(hook, Attachment::new(user, None, User::NULL))?,
        )?)
    })
}

/// As sp_on_add, but the hook is called just before an entity loses the component.
#[unsafe(no_mangle)]
pub extern "C" fn sp_on_remove(
    space: sp_space,
    r#type: sp_type,
    hook: sp_hook_fn,
    user: User,
) -> sp_status {
    call(|| {
        Ok(dynamic::on_remove(
            &mut *space.restructure()?,
            known(r#type)?.ty,
            adapt(hook, Attachment::new(user, None, User::NULL))?,
        )?)
    })
}

/// As sp_on_add or sp_on_remove, for a hook that has data to free, or whose library may be unloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_add_hook(space: sp_space, desc: *const sp_hook_desc) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let desc = unsafe {
            growable(desc, std::mem::offset_of!(sp_hook_desc, owner) + size_of::<User>())
        }?;
        let data = Attachment::new(desc.user, desc.release, desc.owner);
        let (hook, ty, mut space) =
            (adapt(desc.hook, data)?, known(desc.r#type)?.ty, space.restructure()?);
        if desc.on_remove {
            return Ok(dynamic::on_remove(&mut space, ty, hook)?);
        }
        Ok(dynamic::on_add(&mut space, ty, hook)?)
    })
}

/// Sends an event. It is kept until each reader has read it, and is forked and saved with the space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_send(
    space: sp_space,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let mut space = space.write()?;
        // SAFETY: the contract.
        dynamic::send(&mut space, unsafe { sp_value { r#type, size, data }.take() }?);
        Ok(())
    })
}

/// Copies up to `capacity` events that the named reader has not read, oldest first, and sets `*count` to how many it
/// copied. The rest are left for the next call. The copies are shallow: memory that they point to is valid until the
/// step ends, the space is restored or replaced, a reader is forgotten, or another event of the type is sent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_read_events(
    space: sp_space,
    r#type: sp_type,
    reader: Text,
    out: *mut c_void,
    size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        let (mut space, ty, count) =
            (space.write()?, sized(r#type, size)?.ty, given(count, "count")?);
        if out.is_null() && size > 0 && capacity > 0 {
            return null("out");
        }
        let (first, read) = dynamic::read_events(&mut space, ty, reader.get("reader")?, capacity);
        // SAFETY: the contract, and there are no more events than `out` has room for.
        unsafe { copy_out(first, out, *count.write(read) * size) }
    })
}

/// As sp_read_events, for the entities that have lost a tracked component. They are recorded from the first call on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_read_removed(
    space: sp_space,
    r#type: sp_type,
    reader: Text,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let out = unsafe { Output::new(out, capacity, count) }?;
        out.fill(dynamic::read_removed(
            &mut *space.write()?,
            known(r#type)?.ty,
            reader.get("reader")?,
            capacity,
        )?)
    })
}

/// Forgets a reader or a query that will not run in this space again, so that events are no longer kept for it.
#[unsafe(no_mangle)]
pub extern "C" fn sp_forget_reader(space: sp_space, reader: Text) -> sp_status {
    call(|| {
        space.write()?.forget_reader(reader.get("reader")?);
        Ok(())
    })
}
