//! Whole spaces: making, copying and comparing them, and their resources.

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
    /// The seconds of all of them.
    pub elapsed: f64,
    /// The seconds of the latest.
    pub delta: f32,
}

impl Output<'_, c_char> {
    /// Writes text as snprintf does, but cuts no character in two.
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
        // The first use of the salt sets the numbers of spaces apart, so it must come before the first space.
        salt();
        given(out, "out")?.write(sp_space::new(Space::new(name.get("name")?)));
        Ok(())
    })
}

/// Destroys a space with all that is in it, and calls no hook. A handle of zero is passed over.
#[unsafe(no_mangle)]
pub extern "C" fn sp_space_destroy(space: sp_space) -> sp_status {
    call(|| SPACES.remove(space.id).map(drop))
}

/// The space's name, as a list of bytes that includes the final zero. A name that is cut short also has one.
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

/// Makes a copy that goes on exactly as the original would. Each accepts the other's entities. It has the
/// original's hooks, which are called for what it holds, with a handle that is good only during that call.
#[unsafe(no_mangle)]
pub extern "C" fn sp_fork(space: sp_space, out: Option<&mut MaybeUninit<sp_space>>) -> sp_status {
    call(|| {
        let (out, mut fork) = (given(out, "out")?, space.read()?.fork()?);
        let problems = fork.take_problems();
        out.write(sp_space::new(crate::layers::indexed(fork)));
        no_errors(&problems)
    })
}

/// Makes a fork that is only there to be restored from, and so calls no hooks.
#[unsafe(no_mangle)]
pub extern "C" fn sp_snapshot(
    space: sp_space,
    out: Option<&mut MaybeUninit<sp_space>>,
) -> sp_status {
    call(|| {
        given(out, "out")?.write(sp_space::new(space.read()?.snapshot()?));
        Ok(())
    })
}

/// Makes a space a copy of one of its forks or snapshots, in its own memory. The other way round, this takes
/// the next snapshot.
#[unsafe(no_mangle)]
pub extern "C" fn sp_restore(space: sp_space, from: sp_space) -> sp_status {
    call(|| {
        let mut space = space.restructure()?;
        space.restore(&*from.read()?)?;
        crate::layers::after_restore(&mut space)
    })
}

/// A hash of the space's state, which is the same on any machine with this version of the library.
#[unsafe(no_mangle)]
pub extern "C" fn sp_checksum(space: sp_space, out: Option<&mut MaybeUninit<u64>>) -> sp_status {
    call(|| {
        given(out, "out")?.write(space.read()?.checksum()?);
        Ok(())
    })
}

/// Inserts a resource: a value of which a space has at most one of each type. It drops any that was there.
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

/// Copies a resource's bytes to `out`. What it owns stays the library's.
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

/// Overwrites a resource that the space has. It is the other half of sp_resource_get, so it drops nothing.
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
            Some(value) => unsafe { copy_out(data.cast(), value.cast(), size) },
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
