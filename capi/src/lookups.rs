//! Finding entities by the value of a component.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use spaces_ecs::dynamic;

use crate::entities::sp_entity;
use crate::lease::sp_space;
use crate::pointers::{Output, null};
use crate::status::{call, sp_status};
use crate::types::{sized, sp_type};

/// A flag for a type whose values sp_lookup finds. Its fields are flags, integers and text, or arrays and structs of
/// those. It is tracked, and changes only by sp_insert, so its index is never stale.
pub const SP_INDEXED: u32 = 1024;

/// Lists the entities whose component has the same fields as this value. The library does not take ownership of the
/// value. The entities are in ascending order, and include disabled ones. The first look-up in a space builds its
/// index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_lookup(
    space: sp_space,
    r#type: sp_type,
    data: *const c_void,
    size: usize,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    // SAFETY: the contract, and the size is checked. What the value owns is not dropped here.
    call(|| unsafe {
        if data.is_null() {
            return null("data");
        }
        let (out, space) = (Output::new(out, capacity, count)?, space.read()?);
        let value = dynamic::take(sized(r#type, size)?.ty, data.cast())?;
        let found = dynamic::lookup(&space, &value);
        dynamic::give_back(value);
        out.fill(found?)
    })
}
