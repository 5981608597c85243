//! Prefabs and scenes from XML files.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::mem::MaybeUninit;

use parking_lot::Mutex;
use spaces_ecs::Types;
use spaces_ecs::prefab::{Content, Factory, Latest, PrefabError};

use crate::entities::sp_entity;
use crate::handles::Handles;
use crate::lease::sp_space;
use crate::pointers::{Output, Text, given, list};
use crate::status::{Failure, Result, SP_INVALID, SP_NOT_FOUND, call, sp_status};
use crate::types::all_types;

/// A folder of scene files, and the prefabs that they define. It needs the layer `scenes`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_content {
    /// Opaque.
    pub id: u64,
}

static CONTENTS: Handles<Mutex<Content>> = Handles::new("content", 16);

/// The newest loaded version of each `sp_content`, by handle. `sp_load` reads this, and so need not borrow the content.
static NEWEST: Mutex<BTreeMap<u64, Latest>> = Mutex::new(BTreeMap::new());

impl From<PrefabError> for Failure {
    fn from(error: PrefabError) -> Self {
        match error {
            PrefabError::Space(error) => error.into(),
            PrefabError::Unknown { .. } => Self::new(SP_NOT_FOUND, error),
            _ => Self::new(SP_INVALID, error),
        }
    }
}

/// Adds the types that scene files define. If two have the same name, the earlier one is kept.
pub(crate) fn add_types(mut types: Types) -> Types {
    for newest in NEWEST.lock().values() {
        for ty in newest.get().types().iter() {
            _ = types.insert(ty);
        }
    }
    types
}

impl sp_content {
    fn factory(self) -> Result<Factory> {
        Ok(CONTENTS.borrow(self.id, false)?.get().lock().factory().clone())
    }

    /// Runs an operation that reads the scene files, after telling the content about every type that is defined by now.
    fn read_files<R>(self, read: impl FnOnce(&mut Content) -> Result<R>) -> Result<R> {
        let mut borrow = CONTENTS.borrow(self.id, true)?;
        let content = borrow.get_mut().get_mut();
        for ty in all_types().iter() {
            content.add_type(ty);
        }
        read(content)
    }
}

/// Opens a folder of scene files, and loads none yet.
#[unsafe(no_mangle)]
pub extern "C" fn sp_content_open(
    folder: Text,
    out: Option<&mut MaybeUninit<sp_content>>,
) -> sp_status {
    call(|| {
        let (out, content) =
            (given(out, "out")?, Content::open(folder.get("folder")?, &all_types())?);
        let newest = content.latest();
        let id = CONTENTS.insert(Mutex::new(content));
        NEWEST.lock().insert(id, newest);
        out.write(sp_content { id });
        Ok(())
    })
}

/// Destroys an sp_content. The entities that it has spawned stay. A handle of zero is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn sp_content_destroy(content: sp_content) -> sp_status {
    call(|| {
        CONTENTS.remove(content.id)?;
        NEWEST.lock().remove(&content.id);
        Ok(())
    })
}

/// Loads files, by their paths in the folder, and all that they include. They may use any type that is defined by
/// now, and sp_load knows the types that they define. The message has a line for each mistake, with its place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_content_load(
    content: sp_content,
    files: *const Text,
    count: usize,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let files = unsafe { list(files, count, "files") }?.iter().map(|file| file.get("files"));
        let files = files.collect::<Result<Vec<_>>>()?;
        content.read_files(|content| Ok(content.load(files)?))
    })
}

/// Reloads the files if any has changed on disk, and sets `*changed`. If it is true, call sp_content_refresh for each
/// space. An edit with a mistake fails once, and the last good version stays in use.
#[unsafe(no_mangle)]
pub extern "C" fn sp_content_reload(
    content: sp_content,
    changed: Option<&mut MaybeUninit<bool>>,
) -> sp_status {
    call(|| {
        given(changed, "changed")?.write(content.read_files(|content| Ok(content.reload()?))?);
        Ok(())
    })
}

/// Updates a space's prefab instances to the newest version of the files. Values that the game has changed are kept.
#[unsafe(no_mangle)]
pub extern "C" fn sp_content_refresh(content: sp_content, space: sp_space) -> sp_status {
    call(|| {
        content.factory()?.refresh(&mut *space.restructure()?);
        Ok(())
    })
}

/// Lists the warnings for files that loaded but probably have a mistake, one to a line. `*count` is set to the size of
/// the whole text in bytes, including the terminating zero. Text that is truncated to `capacity` is terminated too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_content_warnings(
    content: sp_content,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        let lines = Vec::from_iter(content.factory()?.warnings().iter().map(ToString::to_string));
        // SAFETY: the contract.
        unsafe { Output::new(out, capacity, count) }?.fill_text(&lines.join("\n"))
    })
}

/// Spawns an instance of a prefab, or of one that a `<choice>` draws. `out` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn sp_spawn_prefab(
    content: sp_content,
    space: sp_space,
    prefab: Text,
    out: Option<&mut MaybeUninit<sp_entity>>,
) -> sp_status {
    call(|| {
        let instance =
            content.factory()?.spawn(&mut *space.restructure()?, prefab.get("prefab")?)?;
        if let Some(out) = out {
            out.write(instance.into());
        }
        Ok(())
    })
}

/// Spawns the entities of a loaded file, and lists the top-level ones. If one of their names is taken, it spawns none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_spawn_scene(
    content: sp_content,
    space: sp_space,
    file: Text,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let out = unsafe { Output::new(out, capacity, count) }?;
        out.fill(content.factory()?.spawn_scene(&mut *space.restructure()?, file.get("file")?)?)
    })
}
