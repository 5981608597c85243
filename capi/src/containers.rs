//! Reads and writes another language's strings, lists and maps, through the functions that its binding provides.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::sync::Arc;

use spaces_ecs::dynamic::ContainerAccess;

use crate::owners::Code;
use crate::status::{self, SP_INVALID, fail, returned, sp_status};

/// Fills in a new item, or the key and the value of a new map entry. It returns false if there are no more, and then
/// that item must not be added.
pub type sp_read_item_fn = Option<
    unsafe extern "C" fn(item: *mut c_void, value: *mut c_void, context: *mut c_void) -> bool,
>;

/// The functions of a container. A string needs `length`, `items` and `set_text`, and the others all but `set_text`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_container_functions {
    /// How many items or entries it has, or bytes if it is a string.
    pub length: Option<unsafe extern "C" fn(container: *const c_void) -> usize>,
    /// Writes a pointer to each item, to each key and then its value, or to the first byte of a string.
    pub items: Option<unsafe extern "C" fn(container: *const c_void, out: *mut *const c_void)>,
    /// Drops the items or entries whose flags are false.
    pub retain:
        Option<unsafe extern "C" fn(container: *mut c_void, stays: *const bool) -> sp_status>,
    /// Empties the container. Then it repeatedly makes a default item, passes it to `read` with `context`, and adds it,
    /// until `read` returns false.
    pub fill: Option<
        unsafe extern "C" fn(
            container: *mut c_void,
            read: sp_read_item_fn,
            context: *mut c_void,
        ) -> sp_status,
    >,
    /// Replaces a string's text, which need not end with a zero.
    pub set_text: Option<
        unsafe extern "C" fn(
            container: *mut c_void,
            text: *const c_char,
            length: usize,
        ) -> sp_status,
    >,
}

impl sp_container_functions {
    pub(crate) fn check(&self, is_string: bool) -> status::Result {
        let can_write = if is_string {
            self.set_text.is_some()
        } else {
            self.retain.is_some() && self.fill.is_some()
        };
        if self.length.is_some() && self.items.is_some() && can_write {
            return Ok(());
        }
        fail(SP_INVALID, "a function that this shape of container needs is null")
    }
}

pub(crate) struct Access {
    pub code: Arc<Code<sp_container_functions>>,
    pub pointers_per_entry: usize,
}

impl Access {
    fn function<F>(
        &self,
        pick: impl FnOnce(sp_container_functions) -> Option<F>,
    ) -> Result<F, String> {
        let function = self.code.current().and_then(pick);
        function.ok_or_else(|| "the library that defined it was unloaded: define it again".into())
    }
}

fn outcome(status: sp_status) -> Result<(), String> {
    returned(status).map_err(|failure| failure.1)
}

/// The `context` that is passed through the binding's `fill` function to [`read_item`].
struct Reader<'a> {
    read: &'a mut dyn FnMut(*mut u8, *mut u8) -> bool,
    /// A panic must not unwind through foreign code, so it is kept here until `fill` has returned.
    panic: Option<Box<dyn std::any::Any + Send>>,
}

unsafe extern "C" fn read_item(
    item: *mut c_void,
    value: *mut c_void,
    context: *mut c_void,
) -> bool {
    // SAFETY: by the contract, `fill` passes on the context pointer unchanged.
    let reader = unsafe { &mut *context.cast::<Reader<'_>>() };
    catch_unwind(AssertUnwindSafe(|| (reader.read)(item.cast(), value.cast()))).unwrap_or_else(
        |panic| {
            reader.panic = Some(panic);
            false
        },
    )
}

// SAFETY: by the contract, the functions do what `sp_container_functions` says. Each block below only passes on its
// caller's container.
unsafe impl ContainerAccess for Access {
    unsafe fn text(&self, container: *const u8) -> Result<*const [u8], String> {
        let (length, items) = self.function(|all| all.length.zip(all.items))?;
        let mut first = ptr::null();
        // SAFETY: see above. A string gives one pointer.
        let length = unsafe {
            items(container.cast(), &mut first);
            length(container.cast())
        };
        Ok(if length == 0 { &[] } else { ptr::slice_from_raw_parts(first.cast(), length) })
    }

    unsafe fn set_text(&self, container: *mut u8, text: &str) -> Result<(), String> {
        let set_text = self.function(|all| all.set_text)?;
        // SAFETY: see above.
        outcome(unsafe { set_text(container.cast(), text.as_ptr().cast(), text.len()) })
    }

    unsafe fn items(&self, container: *const u8) -> Result<Vec<*mut u8>, String> {
        let (length, items) = self.function(|all| all.length.zip(all.items))?;
        // SAFETY: see above, and there is room for every pointer.
        unsafe {
            let mut pointers =
                vec![ptr::null_mut::<u8>(); length(container.cast()) * self.pointers_per_entry];
            items(container.cast(), pointers.as_mut_ptr().cast());
            Ok(pointers)
        }
    }

    unsafe fn retain(&self, container: *mut u8, stays: &[bool]) -> Result<(), String> {
        let retain = self.function(|all| all.retain)?;
        // SAFETY: see above.
        outcome(unsafe { retain(container.cast(), stays.as_ptr()) })
    }

    unsafe fn fill(
        &self,
        container: *mut u8,
        read: &mut dyn FnMut(*mut u8, *mut u8) -> bool,
    ) -> Result<(), String> {
        let (fill, mut reader) = (self.function(|all| all.fill)?, Reader { read, panic: None });
        // SAFETY: see above, and the reader outlasts the call.
        let status = unsafe { fill(container.cast(), Some(read_item), (&raw mut reader).cast()) };
        match reader.panic {
            Some(panic) => resume_unwind(panic),
            None => outcome(status),
        }
    }
}
