//! Creating, copying and hashing whole spaces, and accessing their resources.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use spaces_ecs::{Space, dynamic};

use crate::handles::salt;
use crate::lease::{SPACES, sp_space};
use crate::pointers::{Output, Text, given, null};
use crate::status::{Result, SP_NOT_FOUND, call, fail, no_errors, sp_status};
use crate::types::{copy_out, known, sized, sp_type, sp_value};

/// A space's clock.
#[repr(C)]
pub struct sp_time {
    /// How many steps have begun.
    pub step: u64,
    /// The total length of those steps, in seconds.
    pub elapsed: f64,
    /// The length of the latest step, in seconds.
    pub delta: f32,
}

impl Output<'_, c_char> {
    /// Writes text as snprintf does, but never truncates in the middle of a UTF-8 character.
    pub(crate) fn fill_text(self, text: &str) -> Result {
        let cut = text.floor_char_boundary(self.capacity.saturating_sub(1));
        self.fill(
            text.bytes()
                .chain([0])
                .zip(0..)
                .map(|(byte, at)| if at < cut { byte as c_char } else { 0 }),
        )
    }
}

/// Makes an empty space. Its name is the address for sp_post.
#[unsafe(no_mangle)]
pub extern "C" fn sp_space_create(
    name: Text,
    out: Option<&mut MaybeUninit<sp_space>>,
) -> sp_status {
    call(|| {
        // Choosing the salt also randomises the ids of spaces, so it must happen before the first space is created.
        salt();
        given(out, "out")?.write(sp_space::new(Space::new(name.get("name")?)));
        Ok(())
    })
}

/// Destroys a space and everything in it, without calling hooks. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_space_destroy(space: sp_space) -> sp_status {
    call(|| SPACES.remove(space.id).map(drop))
}

/// Writes the space's name, as a list of bytes that includes the terminating zero. A truncated name is terminated too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_space_name(
    space: sp_space,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    // SAFETY: the contract.
    call(|| unsafe { Output::new(out, capacity, count) }?.fill_text(space.read()?.name()))
}

/// How many entities there are.
#[unsafe(no_mangle)]
pub extern "C" fn sp_space_count(
    space: sp_space,
    out: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        given(out, "out")?.write(space.read()?.len());
        Ok(())
    })
}

/// Reads the space's clock.
#[unsafe(no_mangle)]
pub extern "C" fn sp_space_time(
    space: sp_space,
    out: Option<&mut MaybeUninit<sp_time>>,
) -> sp_status {
    call(|| {
        let time = *space.read()?.time();
        given(out, "out")?.write(sp_time {
            step: time.step(),
            elapsed: time.elapsed(),
            delta: time.delta(),
        });
        Ok(())
    })
}

/// Despawns every entity. The resources stay.
#[unsafe(no_mangle)]
pub extern "C" fn sp_space_clear(space: sp_space) -> sp_status {
    call(|| space.restructure().map(|mut space| space.clear()))
}

/// Makes a copy of a space that behaves exactly as the original would. Entity handles are valid in both. The copy has
/// the original's hooks, and its add hooks are called for each component in it. The space handle that those calls get
/// is valid only during the call.
#[unsafe(no_mangle)]
pub extern "C" fn sp_fork(space: sp_space, out: Option<&mut MaybeUninit<sp_space>>) -> sp_status {
    call(|| {
        let (out, mut fork) = (given(out, "out")?, space.read_whole()?.fork()?);
        let problems = fork.take_problems();
        out.write(sp_space::new(crate::layers::indexed(fork)));
        no_errors(&problems)
    })
}

/// As sp_fork, for a copy that is only used to restore from. It calls no hooks.
#[unsafe(no_mangle)]
pub extern "C" fn sp_snapshot(
    space: sp_space,
    out: Option<&mut MaybeUninit<sp_space>>,
) -> sp_status {
    call(|| {
        given(out, "out")?.write(sp_space::new(space.read_whole()?.snapshot()?));
        Ok(())
    })
}

/// Overwrites a space with the state of one of its forks or snapshots, and reuses its memory. To refresh a snapshot,
/// pass it as `space` and the live space as `from`.
#[unsafe(no_mangle)]
pub extern "C" fn sp_restore(space: sp_space, from: sp_space) -> sp_status {
    call(|| {
        let mut space = space.restructure()?;
        space.restore(&*from.read_whole()?)?;
        crate::layers::after_restore(&mut space)
    })
}

/// A hash of the space's state, which is the same on any machine with this version of the library.
#[unsafe(no_mangle)]
pub extern "C" fn sp_checksum(space: sp_space, out: Option<&mut MaybeUninit<u64>>) -> sp_status {
    call(|| {
        given(out, "out")?.write(space.read_whole()?.checksum()?);
        Ok(())
    })
}

/// Inserts a resource: a value that belongs to the space and to no entity. An earlier resource of the same type is
/// dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_resource_insert(
    space: sp_space,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let mut space = space.write()?;
        // SAFETY: the contract.
        Ok(dynamic::insert_resource(&mut space, unsafe { sp_value { r#type, size, data }.take() }?)
            .map(drop)?)
    })
}

/// Copies a resource's bytes to `out`. This is a shallow copy: the library still owns any memory that it points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_resource_get(
    space: sp_space,
    r#type: sp_type,
    out: *mut c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let (space, ty) = (space.read()?, sized(r#type, size)?.ty);
        match dynamic::resource(&space, ty) {
            // SAFETY: the contract, and the size is right.
            Some(value) => unsafe { copy_out(value, out, size) },
            None => fail(SP_NOT_FOUND, format_args!("there is no resource {ty:?}")),
        }
    })
}

/// Overwrites the bytes of an existing resource. It does not drop the old value, so it can write back what
/// sp_resource_get has read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_resource_set(
    space: sp_space,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let (mut space, ty) = (space.write()?, sized(r#type, size)?.ty);
        match dynamic::resource_mut(&mut space, ty) {
            _ if data.is_null() => null("data"),
            // SAFETY: the contract, and the size is right.
            Some(value) => unsafe {
                value.copy_from(data.cast(), size);
                crate::layers::complete(ty, value, 1);
                Ok(())
            },
            None => fail(
                SP_NOT_FOUND,
                format_args!("there is no resource {ty:?}: use sp_resource_insert"),
            ),
        }
    })
}

/// Drops a resource, if there is one.
#[unsafe(no_mangle)]
pub extern "C" fn sp_resource_remove(space: sp_space, r#type: sp_type) -> sp_status {
    call(|| {
        dynamic::remove_resource(&mut *space.write()?, known(r#type)?.ty);
        Ok(())
    })
}
