//! Copying one type's values from many spaces into one array, and back.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::borrow::Borrow;
use std::ffi::c_void;
use std::mem::MaybeUninit;

use rayon::prelude::*;
use spaces_ecs::dynamic::{self, Chunk, DynamicQuery, Usage};
use spaces_ecs::{ComponentType, Space};

use crate::layers;
use crate::lease::sp_space;
use crate::pointers::{given, list, null};
use crate::status::{Result, SP_INVALID, SP_NOT_FOUND, call, fail, sp_status};
use crate::threads::in_parallel;
use crate::types::{sized, sp_type};

/// Fewer spaces than this are not worth handing to another thread.
const TASK: usize = 256;

/// Borrows some spaces exclusively, and runs work on them that may use rayon.
pub(crate) fn with_spaces<R: Send>(
    handles: &[sp_space],
    work: impl FnOnce(&mut [&mut Space]) -> Result<R> + Send,
) -> Result<R> {
    let mut leases = handles.iter().map(|space| space.restructure()).collect::<Result<Vec<_>>>()?;
    let mut spaces = Vec::from_iter(leases.iter_mut().map(|lease| &mut **lease));
    in_parallel(|| work(&mut spaces))?
}

/// As [`with_spaces`], for work that only reads, so that other threads may read the spaces meanwhile.
fn with_shared_spaces<R: Send>(
    handles: &[sp_space],
    work: impl FnOnce(&[&Space]) -> Result<R> + Send,
) -> Result<R> {
    let leases = handles.iter().map(|space| space.read_whole()).collect::<Result<Vec<_>>>()?;
    let spaces = Vec::from_iter(leases.iter().map(|lease| &**lease));
    in_parallel(|| work(&spaces))?
}

/// Calls `visit` with each chunk of a read-only query that has one term.
fn read_chunks(space: &Space, query: &DynamicQuery, mut visit: impl FnMut(Chunk<'_>)) {
    let (mut columns, mut table, mut row) = ([std::ptr::null_mut()], 0, 0);
    while let Some(chunk) = query.chunk_from(space, table, row, &mut columns) {
        (table, row) = (chunk.table(), chunk.rows().end);
        visit(chunk);
    }
}

/// The caller's array of values, of which each thread uses a part of its own.
#[derive(Clone, Copy)]
struct Array {
    first: *mut u8,
    ty: ComponentType,
    size: usize,
    len: usize,
}

// SAFETY: by the contract nothing else uses the array during the call, and no two threads use the same element.
unsafe impl Send for Array {}
// SAFETY: as above.
unsafe impl Sync for Array {}

impl Array {
    fn new(first: *const c_void, r#type: sp_type, size: usize, len: usize) -> Result<Self> {
        let ty = sized(r#type, size)?.ty;
        if first.is_null() && len > 0 {
            return null("values");
        }
        Ok(Self { first: first.cast_mut().cast(), ty, size, len })
    }

    /// Copies `count` values into the array from position `at` on, or as many as it has room for.
    ///
    /// # Safety
    /// The contract, and `from` points to that many values.
    unsafe fn write(self, at: usize, from: *const u8, count: usize) {
        let bytes = count.min(self.len.saturating_sub(at)) * self.size;
        if bytes > 0 {
            // SAFETY: the caller's contract, and the array has room.
            unsafe { from.copy_to(self.first.add(at * self.size), bytes) };
        }
    }

    /// Overwrites `count` values in a space with those from position `at` on.
    ///
    /// # Safety
    /// The contract, and both sides have that many values.
    unsafe fn read(self, at: usize, to: *mut u8, count: usize) {
        // SAFETY: the caller's contract.
        unsafe {
            to.copy_from(self.first.add(at * self.size), count * self.size);
            layers::complete(self.ty, to, count);
        }
    }
}

/// Where each space's components would begin in one array, followed by how many there are in all.
fn offsets_of(spaces: &[impl Borrow<Space> + Sync], ty: ComponentType) -> Result<Vec<usize>> {
    let query = DynamicQuery::new("count", &[(ty, Usage::With)])?;
    let mut offsets = vec![0];
    offsets.par_extend(spaces.par_iter().with_min_len(TASK).map(|space| {
        let mut count = 0;
        read_chunks(space.borrow(), &query, |chunk| count += chunk.rows().len());
        count
    }));
    for position in 0..spaces.len() {
        offsets[position + 1] += offsets[position];
    }
    Ok(offsets)
}

fn check_resources(spaces: &[impl Borrow<Space>], ty: ComponentType) -> Result {
    match spaces
        .iter()
        .map(Borrow::<Space>::borrow)
        .find(|space| dynamic::resource(space, ty).is_none())
    {
        Some(space) => {
            fail(SP_NOT_FOUND, format_args!("the space {:?} has no resource {ty:?}", space.name()))
        }
        None => Ok(()),
    }
}

/// Copies the components of one type from many spaces into one array, in parallel: space after space, and within each
/// in query order. The copies are shallow, as with sp_get. `offsets` is null, or gets `space_count + 1` numbers: the
/// position of each space's first value, and then the total.
#[unsafe(no_mangle)]
#[allow(clippy::too_many_arguments, reason = "it has the arguments of a value and of a list")]
pub unsafe extern "C" fn sp_gather(
    spaces: *const sp_space,
    space_count: usize,
    r#type: sp_type,
    out: *mut c_void,
    size: usize,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
    offsets: *mut usize,
) -> sp_status {
    call(|| {
        let (array, count) = (Array::new(out, r#type, size, capacity)?, given(count, "count")?);
        let query = DynamicQuery::new("gather", &[(array.ty, Usage::Read)])?;
        // SAFETY: the contract.
        let starts =
            with_shared_spaces(unsafe { list(spaces, space_count, "spaces") }?, |spaces| {
                let starts = offsets_of(spaces, array.ty)?;
                spaces.par_iter().zip(&starts).with_min_len(TASK).for_each(|(space, &start)| {
                    let mut at = start;
                    read_chunks(space, &query, |chunk| {
                        // SAFETY: the contract, and the column has a value for each row.
                        unsafe { array.write(at, chunk.columns()[0], chunk.rows().len()) };
                        at += chunk.rows().len();
                    });
                });
                Ok(starts)
            })?;
        count.write(starts[space_count]);
        if !offsets.is_null() {
            // SAFETY: the contract.
            unsafe { offsets.copy_from(starts.as_ptr(), starts.len()) };
        }
        Ok(())
    })
}

/// Overwrites the components that sp_gather lists, as sp_set does. It is an error unless there are exactly `count` of
/// them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_scatter(
    spaces: *const sp_space,
    space_count: usize,
    r#type: sp_type,
    values: *const c_void,
    size: usize,
    count: usize,
) -> sp_status {
    call(|| {
        let array = Array::new(values, r#type, size, count)?;
        let query = DynamicQuery::new("scatter", &[(array.ty, Usage::Write)])?;
        // SAFETY: the contract.
        with_spaces(unsafe { list(spaces, space_count, "spaces") }?, |spaces| {
            let starts = offsets_of(spaces, array.ty)?;
            let (ty, needed) = (array.ty, starts[space_count]);
            if needed != count {
                return fail(
                    SP_INVALID,
                    format_args!("the spaces have {needed} of {ty:?}, and not {count}"),
                );
            }
            spaces.par_iter_mut().zip(&starts).with_min_len(TASK).for_each(|(space, &start)| {
                let mut at = start;
                query.for_each(space, |_, chunk| {
                    // SAFETY: the contract, and the values have been counted.
                    unsafe { array.read(at, chunk.columns()[0], chunk.rows().len()) };
                    at += chunk.rows().len();
                });
            });
            Ok(())
        })
    })
}

/// As sp_resource_get for each space, into an array of `space_count` values. Every space must have the resource.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_gather_resource(
    spaces: *const sp_space,
    space_count: usize,
    r#type: sp_type,
    out: *mut c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let array = Array::new(out, r#type, size, space_count)?;
        // SAFETY: the contract.
        with_shared_spaces(unsafe { list(spaces, space_count, "spaces") }?, |spaces| {
            check_resources(spaces, array.ty)?;
            spaces.par_iter().enumerate().with_min_len(TASK).for_each(|(at, space)| {
                let from = dynamic::resource(space, array.ty).expect("each space has one");
                // SAFETY: the contract.
                unsafe { array.write(at, from, 1) };
            });
            Ok(())
        })
    })
}

/// As sp_resource_set for each space, from an array of `space_count` values. Every space must have the resource.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_scatter_resource(
    spaces: *const sp_space,
    space_count: usize,
    r#type: sp_type,
    values: *const c_void,
    size: usize,
) -> sp_status {
    call(|| {
        let array = Array::new(values, r#type, size, space_count)?;
        // SAFETY: the contract.
        with_spaces(unsafe { list(spaces, space_count, "spaces") }?, |spaces| {
            check_resources(spaces, array.ty)?;
            spaces.par_iter_mut().enumerate().with_min_len(TASK).for_each(|(at, space)| {
                let to = dynamic::resource_mut(space, array.ty).expect("each space has one");
                // SAFETY: the contract.
                unsafe { array.read(at, to, 1) };
            });
            Ok(())
        })
    })
}
