//! Saving and loading, with files or with the caller's own buffers.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;

use spaces_ecs::save::{self, Loaded};

use crate::lease::{Lease, SPACES, sp_space};
use crate::migrations::loader;
use crate::pointers::{Output, Text, User, given, list};
use crate::status::{Result, SP_INVALID, call, fail, returned, sp_status};

/// Receives the next bytes of a save or a packet. They are valid only until the callback returns.
pub type sp_write_fn =
    Option<unsafe extern "C" fn(bytes: *const c_void, size: usize, user: User) -> sp_status>;

struct Sink<F>(F);

impl<F: FnMut(&[u8]) -> sp_status> io::Write for Sink<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        returned((self.0)(bytes))
            .map(|()| bytes.len())
            .map_err(|failure| io::Error::other(failure.1))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read_all<'a>(spaces: &[sp_space]) -> Result<Vec<Lease<'a, false>>> {
    spaces.iter().map(|space| space.read_whole()).collect()
}

fn hand_over(loaded: Loaded, out: Output<'_, sp_space>) -> Result {
    let mut spaces = loaded.into_spaces();
    if spaces.len() <= out.capacity {
        spaces.iter_mut().for_each(crate::layers::complete_all);
        return out.fill(spaces.into_iter().map(crate::layers::indexed).map(sp_space::new));
    }
    let message =
        format!("the save has {} spaces, and there is room for {}", spaces.len(), out.capacity);
    out.fill(spaces.iter().map(|_| sp_space { id: 0 })).and(fail(SP_INVALID, message))
}

/// Writes a save of some spaces, piece by piece.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_save(
    spaces: *const sp_space,
    count: usize,
    write: sp_write_fn,
    user: User,
) -> sp_status {
    // SAFETY: the contract.
    call(|| unsafe {
        let (spaces, write) = (read_all(list(spaces, count, "spaces")?)?, given(write, "write")?);
        let sink = Sink(|bytes: &[u8]| write(bytes.as_ptr().cast(), bytes.len(), user));
        Ok(save::write(sink, spaces.iter().map(|space| &**space))?)
    })
}

/// Writes a save to a file atomically: after a crash, the file holds either the whole old save or the whole new one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_save_file(
    spaces: *const sp_space,
    count: usize,
    path: Text,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let spaces = read_all(unsafe { list(spaces, count, "spaces") }?)?;
        Ok(save::write_file(path.get("path")?, spaces.iter().map(|space| &**space))?)
    })
}

/// Loads a save from memory, and lists the new spaces. Every type in the save must be defined already. Entities get new
/// handles, so find them by path or by query. If `capacity` is too small, it creates no space, sets `*count` and fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_load(
    bytes: *const c_void,
    size: usize,
    out: *mut sp_space,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (bytes, out) =
            unsafe { (list(bytes.cast(), size, "bytes")?, Output::new(out, capacity, count)?) };
        hand_over(loader().load(bytes)?, out)
    })
}

/// As sp_load, from a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_load_file(
    path: Text,
    out: *mut sp_space,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let out = unsafe { Output::new(out, capacity, count) }?;
        hand_over(loader().load_file(path.get("path")?)?, out)
    })
}

/// As sp_load, but values of types that are not defined are kept for the next save.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_load_keep_unknown(
    bytes: *const c_void,
    size: usize,
    out: *mut sp_space,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (bytes, out) =
            unsafe { (list(bytes.cast(), size, "bytes")?, Output::new(out, capacity, count)?) };
        hand_over(loader().keep_unknown().load(bytes)?, out)
    })
}

/// As sp_load_keep_unknown, from a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_load_file_keep_unknown(
    path: Text,
    out: *mut sp_space,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let out = unsafe { Output::new(out, capacity, count) }?;
        hand_over(loader().keep_unknown().load_file(path.get("path")?)?, out)
    })
}

/// Replaces a space's state with that of a loaded space, and destroys the loaded one. The space keeps its handle, name
/// and hooks. The hooks are called for every old entity as it goes, and for every new one.
#[unsafe(no_mangle)]
pub extern "C" fn sp_space_replace(space: sp_space, loaded: sp_space) -> sp_status {
    call(|| {
        let mut space = space.restructure()?;
        loaded.read_whole()?;
        if let Some(loaded) = SPACES.remove(loaded.id)? {
            space.load_from(loaded);
        }
        crate::layers::build_index(&mut space)
    })
}
