//! Cloning an entity, and copying one space into many others.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::mem::MaybeUninit;

use rayon::prelude::*;
use spaces_ecs::{Space, many};

use crate::entities::sp_entity;
use crate::layers::build_index;
use crate::lease::sp_space;
use crate::many::with_spaces;
use crate::pointers::list;
use crate::status::{Result, call, sp_status};
use crate::types::{known, sp_type};

/// Spawns a copy of an entity and its descendants, as the last child of the same parent. The copy has no name, and its
/// descendants keep theirs. Inside the copies, handles to copied entities point to the copies. `out` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn sp_clone(
    space: sp_space,
    entity: sp_entity,
    out: Option<&mut MaybeUninit<sp_entity>>,
) -> sp_status {
    call(|| {
        let copy = space.restructure()?.clone_entity(entity.get())?;
        if let Some(out) = out {
            out.write(copy.into());
        }
        Ok(())
    })
}

fn build_indexes(spaces: &mut [&mut Space]) -> Result {
    spaces.par_iter_mut().try_for_each(|space| build_index(space))
}

/// Resets spaces to copies of `source`, in parallel. Each keeps its name, its hooks and its resources of the `kept`
/// types. Neither its earlier entity handles nor those of `source` are valid in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_reset(
    spaces: *const sp_space,
    count: usize,
    source: sp_space,
    kept: *const sp_type,
    kept_count: usize,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (spaces, kept) =
            unsafe { (list(spaces, count, "spaces")?, list(kept, kept_count, "kept")?) };
        let kept = kept.iter().map(|&number| Ok(known(number)?.ty)).collect::<Result<Vec<_>>>()?;
        let source = &*source.read_whole()?;
        with_spaces(spaces, |spaces| {
            many::reset_keeping(spaces, source, |ty| kept.contains(&ty), |_, _| true)?;
            build_indexes(spaces)
        })
    })
}

/// Overwrites spaces with forks of `source`, in parallel. Each keeps its name, and its random numbers are seeded with
/// the element of `seeds` at its position.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_fork_into(
    spaces: *const sp_space,
    count: usize,
    source: sp_space,
    seeds: *const u64,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (spaces, seeds) =
            unsafe { (list(spaces, count, "spaces")?, list(seeds, count, "seeds")?) };
        let source = &*source.read_whole()?;
        with_spaces(spaces, |spaces| {
            many::fork_into(spaces, source, |position| seeds[position])?;
            build_indexes(spaces)
        })
    })
}
