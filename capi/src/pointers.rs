//! Checks on the pointers that C passes: strings, arrays, output buffers and versioned structs.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use crate::status::{Result, SP_INVALID, fail};

/// A `const char *` argument. Only C creates one, so it is either null or a string that outlives the call.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    pub(crate) fn get(&self, argument: &str) -> Result<&str> {
        self.optional(argument)?.map_or_else(|| null(argument), Ok)
    }

    pub(crate) fn optional(&self, argument: &str) -> Result<Option<&str>> {
        // SAFETY: the type's invariant.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_str());
        text.transpose().or_else(|_| fail(SP_INVALID, format_args!("`{argument}` is not UTF-8")))
    }
}

/// A `void *` that the library never reads, and only passes back to a callback.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct User(*mut c_void);

impl User {
    pub(crate) const NULL: Self = Self(std::ptr::null_mut());

    pub(crate) fn address(self) -> usize {
        self.0.addr()
    }
}

// SAFETY: by the contract, callbacks may run on any thread, so their `user` data is thread-safe.
unsafe impl Send for User {}
// SAFETY: as above.
unsafe impl Sync for User {}

#[cold]
#[inline(never)]
pub(crate) fn null<T>(argument: &str) -> Result<T> {
    fail(SP_INVALID, format_args!("`{argument}` is null"))
}

/// Unwraps a pointer or function pointer, or returns an error that names the null argument.
#[inline]
pub(crate) fn given<T>(pointer: Option<T>, argument: &str) -> Result<T> {
    pointer.map_or_else(|| null(argument), Ok)
}

/// # Safety
/// Unless it is null, the pointer is to that many items, which stay as they are for `'a`.
#[inline]
pub(crate) unsafe fn list<'a, T>(first: *const T, count: usize, argument: &str) -> Result<&'a [T]> {
    #[cold]
    #[inline(never)]
    fn too_long<T>(count: usize, argument: &str) -> Result<T> {
        fail(SP_INVALID, format_args!("`{argument}` cannot have {count} items"))
    }
    if count == 0 {
        return Ok(&[]);
    }
    if first.is_null() {
        return null(argument);
    }
    if count > isize::MAX as usize / size_of::<T>().max(1) {
        return too_long(count, argument);
    }
    // SAFETY: the caller's contract.
    Ok(unsafe { std::slice::from_raw_parts(first, count) })
}

/// The `out`, `capacity` and `count` arguments of a function: see "Lists" in the header.
pub(crate) struct Output<'a, T> {
    first: *mut T,
    pub capacity: usize,
    count: &'a mut MaybeUninit<usize>,
}

impl<'a, T> Output<'a, T> {
    /// # Safety
    /// Unless it is null, `first` has room for `capacity` items.
    pub(crate) unsafe fn new(
        first: *mut T,
        capacity: usize,
        count: Option<&'a mut MaybeUninit<usize>>,
    ) -> Result<Self> {
        if first.is_null() && capacity > 0 {
            return null("out");
        }
        Ok(Self { first, capacity, count: given(count, "count")? })
    }

    pub(crate) fn fill(self, items: impl IntoIterator<Item: Into<T>>) -> Result {
        let mut count = 0;
        for item in items {
            if count < self.capacity {
                // SAFETY: the contract of `new`.
                unsafe { self.first.add(count).write(item.into()) };
            }
            count += 1;
        }
        self.count.write(count);
        Ok(())
    }
}

/// Copies a struct that starts with `struct_size`, and so may come from an older or newer header. Fields that an older
/// header lacks are zero. `first_size` is the struct's size in the first header that had it.
///
/// # Safety
/// Unless it is null, the pointer is to as many bytes as its `struct_size` says. All zeros are a valid `T`.
pub(crate) unsafe fn growable<T>(given: *const T, first_size: usize) -> Result<T> {
    if given.is_null() {
        return null("desc");
    }
    let mut whole = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's contract, and no more is copied than either side has.
    unsafe {
        let size = given.cast::<usize>().read();
        if !(first_size..4096).contains(&size) {
            return fail(
                SP_INVALID,
                format_args!("`struct_size` is {size}: set it to the sizeof of the struct"),
            );
        }
        if (size_of::<T>()..size).any(|at| given.cast::<u8>().add(at).read() != 0) {
            return fail(
                SP_INVALID,
                "the struct sets fields that this version of the library does not have",
            );
        }
        whole
            .as_mut_ptr()
            .cast::<u8>()
            .copy_from_nonoverlapping(given.cast(), size.min(size_of::<T>()));
        Ok(whole.assume_init())
    }
}
