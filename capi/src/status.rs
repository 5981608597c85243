//! How a call ends: with a status, and a message that waits on the caller's thread.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use spaces_ecs::save::SaveError;
use spaces_ecs::{Error, Problem, ValueError};

use crate::pointers::Text;

/// Changes only if a program would have to be compiled again.
pub const SP_ABI_VERSION: u32 = 1;

/// SP_OK, or what kind of thing went wrong. Later versions may have more kinds.
pub type sp_status = i32;

/// All went well.
pub const SP_OK: sp_status = 0;
/// An argument is null, has the wrong size, or cannot be used this way.
pub const SP_INVALID: sp_status = 1;
/// A handle is zero, or what it stood for is gone.
pub const SP_DEAD: sp_status = 2;
/// An entity belongs to another space.
pub const SP_FOREIGN: sp_status = 3;
/// There is no such component, resource or name.
pub const SP_NOT_FOUND: sp_status = 4;
/// Another call or another thread is using it.
pub const SP_BUSY: sp_status = 5;
/// A query or a hook is running, which rules this call out.
pub const SP_CONFLICT: sp_status = 6;
/// A save cannot be written or read.
pub const SP_BAD_SAVE: sp_status = 7;
/// The work was done, but some systems, deferred commands or deliveries failed. The message has a line for each.
pub const SP_PROBLEMS: sp_status = 8;
/// A callback has failed: see sp_fail.
pub const SP_FAILED: sp_status = 9;
/// The library met one of its limits, or a fault of its own. The space can still be restored or destroyed.
pub const SP_PANIC: sp_status = 10;

#[derive(Debug)]
pub(crate) struct Failure(pub sp_status, pub String);

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

#[cold]
pub(crate) fn fail<T>(status: sp_status, message: impl Display) -> Result<T> {
    Err(Failure(status, message.to_string()))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Dead { .. } => SP_DEAD,
            Error::WrongSpace { entity, .. } if entity == spaces_ecs::Entity::DANGLING => SP_DEAD,
            Error::WrongSpace { .. } | Error::Unrelated { .. } => SP_FOREIGN,
            Error::Missing { .. } | Error::NotFound { .. } => SP_NOT_FOUND,
            _ => SP_INVALID,
        };
        Self(status, error.to_string())
    }
}

impl From<ValueError> for Failure {
    fn from(error: ValueError) -> Self {
        Self(SP_INVALID, error.to_string())
    }
}

impl From<SaveError> for Failure {
    fn from(error: SaveError) -> Self {
        Self(SP_BAD_SAVE, error.to_string())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure.1)
    }
}

thread_local! {
    static LAST: RefCell<(sp_status, CString)> = RefCell::default();
}

/// The body of every function that returns a status.
#[inline]
pub(crate) fn call(body: impl FnOnce() -> Result) -> sp_status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        fail(
            SP_PANIC,
            text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("an unknown panic"),
        )
    });
    outcome.map_or_else(record, |()| SP_OK)
}

#[cold]
fn record(Failure(status, message): Failure) -> sp_status {
    let message = CString::new(message.replace('\0', "\u{fffd}")).unwrap_or_default();
    // It is gone while the thread ends, when a destructor of the program may still call.
    _ = LAST.try_with(|last| last.replace((status, message)));
    status
}

/// What a callback has returned, with the message of the call from which it passed that on.
#[inline(always)]
pub(crate) fn returned(status: sp_status) -> Result {
    if status == SP_OK { Ok(()) } else { passed_on(status) }
}

#[cold]
fn passed_on(status: sp_status) -> Result {
    let last = LAST.try_with(|last| last.take()).ok().filter(|last| last.0 == status);
    match last {
        Some((_, message)) => fail(status, message.to_string_lossy()),
        None => fail(status, format_args!("a callback returned {status}")),
    }
}

/// Fails if there are any problems.
pub(crate) fn no_problems(problems: &[impl Display]) -> Result {
    const SHOWN: usize = 32;
    let mut lines = Vec::from_iter(problems.iter().take(SHOWN).map(ToString::to_string));
    lines.extend((problems.len() > SHOWN).then(|| format!("and {} more", problems.len() - SHOWN)));
    if lines.is_empty() { Ok(()) } else { fail(SP_PROBLEMS, lines.join("\n")) }
}

/// As [`no_problems`], but a panic among them is the worse news.
pub(crate) fn no_problems_or_panics(problems: &[Problem]) -> Result {
    let panicked = || problems.iter().any(|it| matches!(it.error(), Error::Panic { .. }));
    no_problems(problems).map_err(|it| if panicked() { Failure(SP_PANIC, it.1) } else { it })
}

/// The SP_ABI_VERSION of the library that is linked.
#[unsafe(no_mangle)]
pub extern "C" fn sp_abi_version() -> u32 {
    SP_ABI_VERSION
}

/// Why this thread's last failed call failed. The text is the library's, is never null, and lasts until the
/// thread's next call that returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn sp_error_message() -> *const c_char {
    LAST.try_with(|last| last.borrow().1.as_ptr()).unwrap_or(c"".as_ptr())
}

/// Sets this thread's message and returns SP_FAILED, for a callback to return in turn.
#[unsafe(no_mangle)]
pub extern "C" fn sp_fail(message: Text) -> sp_status {
    call(|| fail(SP_FAILED, message.get("message").unwrap_or("a callback has failed")))
}
