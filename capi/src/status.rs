//! Error reporting: status codes, the thread-local error message, and the catching of panics.
//!
//! A *problem* is an error that a space records without stopping the call, such as the failure of one system.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use spaces_ecs::save::SaveError;
use spaces_ecs::{Error, Problem, Space, ValueError, dynamic};

use crate::advice;
use crate::owners::{Attachment, sp_release_fn};
use crate::pointers::{Text, User};

/// The version of the binary interface. It is raised whenever a program that was built with the last release's header
/// could fail or behave differently. The shared library's SONAME ends with it.
pub const SP_ABI_VERSION: u32 = 2;

/// SP_OK, or the kind of error. Later versions may have more kinds.
pub type sp_status = i32;

/// The call succeeded.
pub const SP_OK: sp_status = 0;
/// An argument is null, has the wrong size, or cannot be used this way.
pub const SP_INVALID: sp_status = 1;
/// A handle is zero, or its object has been destroyed or despawned.
pub const SP_DEAD: sp_status = 2;
/// An entity belongs to another space.
pub const SP_FOREIGN: sp_status = 3;
/// There is no such component, resource or name.
pub const SP_NOT_FOUND: sp_status = 4;
/// The space or other object is in use by another call or another thread.
pub const SP_BUSY: sp_status = 5;
/// This call is not allowed while a query or a hook is running.
pub const SP_CONFLICT: sp_status = 6;
/// A save cannot be written or read.
pub const SP_BAD_SAVE: sp_status = 7;
/// The work was done, but some systems, hooks, deferred commands or deliveries failed. The message has a line for each.
pub const SP_PROBLEMS: sp_status = 8;
/// A callback has failed: see sp_fail.
pub const SP_FAILED: sp_status = 9;
/// The library hit one of its limits, or a bug of its own. The space can still be restored or destroyed.
pub const SP_PANIC: sp_status = 10;

/// The object that a callback has attached to its failure, such as a C++ exception, with its kind. The first caller of
/// `sp_take_cause` gets it.
type Cause = Arc<Mutex<Option<(u32, Attachment)>>>;

pub(crate) struct Failure(pub sp_status, pub String, Option<Cause>);

impl Failure {
    pub(crate) fn new(status: sp_status, message: impl Display) -> Self {
        Self(status, message.to_string(), None)
    }

    /// Unwinds out of ECS code that cannot return an error. The C function that was called then returns SP_PANIC with
    /// this message.
    pub(crate) fn unwind(self) -> ! {
        resume_unwind(Box::new(Self(SP_PANIC, self.1, self.2)))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.fmt(f)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.1, self.0)
    }
}

impl std::error::Error for Failure {}

/// The failure of a hook, or of a command that the hook deferred. It is stored among the space's problems until the
/// call that triggered the hook returns it.
#[derive(Debug)]
struct HookFailure {
    /// The value of [`HOOK_FAILURES`] when the hook failed.
    serial: u64,
    error: Error,
}

impl Display for HookFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in a hook: {}", self.error)
    }
}

impl std::error::Error for HookFailure {}

/// Counts the hook failures in the process. If the count does not change during a call, that call need not search the
/// space's problems for one.
static HOOK_FAILURES: AtomicU64 = AtomicU64::new(0);

#[inline]
pub(crate) fn hook_failures() -> u64 {
    HOOK_FAILURES.load(Relaxed)
}

pub(crate) fn in_hook(error: Error) -> Error {
    Error::other(HookFailure { serial: HOOK_FAILURES.fetch_add(1, Relaxed), error })
}

/// Makes the current call return the hook failures that a space has had since [`hook_failures`] returned `first`.
#[cold]
pub(crate) fn return_hook_failures(space: &mut Space, first: u64) {
    let is_new = |problem: &Error| {
        inner::<HookFailure>(problem).is_some_and(|failure| failure.serial >= first)
    };
    let failures = dynamic::take_problems_if(space, is_new);
    _ = FAILED_HOOKS.try_with(|all| all.borrow_mut().extend(failures));
}

fn inner<T: std::error::Error + 'static>(error: &Error) -> Option<&T> {
    let Error::Other(inner) = error else { return None };
    inner.downcast_ref()
}

fn cause_of(error: &Error) -> Option<Cause> {
    match inner::<HookFailure>(error) {
        Some(failure) => cause_of(&failure.error),
        None => inner::<Failure>(error)?.2.clone(),
    }
}

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

#[cold]
pub(crate) fn fail<T>(status: sp_status, message: impl Display) -> Result<T> {
    Err(Failure::new(status, message))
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
        Self(status, error.to_string(), cause_of(&error))
    }
}

impl From<ValueError> for Failure {
    fn from(error: ValueError) -> Self {
        Self(SP_INVALID, error.to_string(), None)
    }
}

impl From<SaveError> for Failure {
    fn from(error: SaveError) -> Self {
        Self(SP_BAD_SAVE, error.to_string(), None)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}

thread_local! {
    static LAST: RefCell<(sp_status, CString, Option<Cause>)> = RefCell::default();
    static FAILED_HOOKS: RefCell<Vec<Error>> = const { RefCell::new(Vec::new()) };
}

/// Runs the body of a C function. It catches panics, stores the error message, and returns the status.
#[inline]
pub(crate) fn call(body: impl FnOnce() -> Result) -> sp_status {
    let failures_before = hook_failures();
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) if hook_failures() == failures_before => SP_OK,
        Ok(outcome) => conclude(outcome),
        Err(payload) => status_of_panic(payload),
    }
}

/// Stores a panic's message as this thread's error, and returns the status for it.
#[cold]
pub(crate) fn status_of_panic(payload: Box<dyn std::any::Any + Send>) -> sp_status {
    conclude(panicked(payload))
}

fn panicked(payload: Box<dyn std::any::Any + Send>) -> Result {
    let payload = match payload.downcast::<Failure>() {
        Ok(failure) => return Err(*failure),
        Err(other) => other,
    };
    let text = payload.downcast_ref::<String>().map(String::as_str);
    fail(SP_PANIC, text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("an unknown panic"))
}

#[cold]
fn conclude(outcome: Result) -> sp_status {
    // The thread-locals may already be destroyed, if a destructor of the program calls the library while its thread
    // exits.
    let failed_hooks = FAILED_HOOKS.try_with(RefCell::take).unwrap_or_default();
    let Err(Failure(status, message, cause)) = outcome.and(no_errors(&failed_hooks)) else {
        return SP_OK;
    };
    let message =
        CString::new(advice::for_c(message).replace('\0', "\u{fffd}")).unwrap_or_default();
    _ = LAST.try_with(|last| last.replace((status, message, cause)));
    status
}

/// Converts a callback's status to a result. If the callback passed on the status of a failed call, the error has that
/// call's message.
#[inline(always)]
pub(crate) fn returned(status: sp_status) -> Result {
    if status == SP_OK { Ok(()) } else { passed_on(status) }
}

#[cold]
fn passed_on(status: sp_status) -> Result {
    let last = LAST.try_with(|last| last.take()).ok().filter(|last| last.0 == status);
    match last {
        Some((_, message, cause)) => Err(Failure(status, message.to_string_lossy().into(), cause)),
        None => fail(status, format_args!("a callback returned {status}")),
    }
}

/// Fails if there are any problems.
pub(crate) fn no_problems(problems: &[impl Display]) -> Result {
    const SHOWN: usize = 32;
    let mut lines = Vec::from_iter(problems.iter().take(SHOWN).map(ToString::to_string));
    if problems.len() > SHOWN {
        lines.push(format!("and {} more", problems.len() - SHOWN));
    }
    if lines.is_empty() { Ok(()) } else { fail(SP_PROBLEMS, lines.join("\n")) }
}

/// As [`no_problems`], with the first cause that a callback has attached.
pub(crate) fn no_errors(errors: &[Error]) -> Result {
    no_problems(errors)
        .map_err(|failure| Failure(failure.0, failure.1, errors.iter().find_map(cause_of)))
}

/// As [`no_errors`], but the status is SP_PANIC if any of the problems is a panic.
pub(crate) fn no_problems_or_panics(problems: &[Problem]) -> Result {
    no_problems(problems).map_err(|Failure(status, message, _)| {
        let mut errors = problems.iter().map(Problem::error);
        let has_panic = errors.clone().any(|error| matches!(error, Error::Panic { .. }));
        Failure(if has_panic { SP_PANIC } else { status }, message, errors.find_map(cause_of))
    })
}

/// The SP_ABI_VERSION of the library that is linked.
#[unsafe(no_mangle)]
pub extern "C" fn sp_abi_version() -> u32 {
    SP_ABI_VERSION
}

/// The message of this thread's last failed call. The library owns the text. It is never null, and is valid until the
/// thread's next call that returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn sp_error_message() -> *const c_char {
    LAST.try_with(|last| last.borrow().1.as_ptr()).unwrap_or(c"".as_ptr())
}

/// Sets this thread's error message and returns SP_FAILED. A callback fails by returning that.
#[unsafe(no_mangle)]
pub extern "C" fn sp_fail(message: Text) -> sp_status {
    call(|| fail(SP_FAILED, message.get("message").unwrap_or("a callback has failed")))
}

/// As sp_fail, but it also attaches a cause, such as an exception object, which the outer caller can get with
/// sp_take_cause. `kind` is a number of your choice that identifies the cause's type. If nobody takes the cause, it is
/// passed to `release`. For `owner`, see sp_unload.
#[unsafe(no_mangle)]
pub extern "C" fn sp_fail_with(
    message: Text,
    kind: u32,
    cause: User,
    release: sp_release_fn,
    owner: User,
) -> sp_status {
    let attachment = Attachment::new(cause, release, owner);
    let message = message.get("message").unwrap_or("a callback has failed").to_owned();
    call(|| Err(Failure(SP_FAILED, message, Some(Arc::new(Mutex::new(Some((kind, attachment))))))))
}

/// Returns the cause of this thread's last failed call, which you then own, or null if there is none of this kind. If
/// the call had several problems, it is the first cause among them.
#[unsafe(no_mangle)]
pub extern "C" fn sp_take_cause(kind: u32) -> User {
    let cause = LAST.try_with(|last| last.borrow().2.clone()).ok().flatten();
    let taken = cause.and_then(|cause| cause.lock().take_if(|(own, _)| *own == kind));
    taken.and_then(|(_, attachment)| attachment.take()).unwrap_or(User::NULL)
}
