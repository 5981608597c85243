//! Finishing an operation although user code panics in the middle of it.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Holds back the first panic among several steps, so that the remaining steps still run.
#[derive(Default)]
#[must_use = "the panic is lost unless it is resumed"]
pub(crate) struct HeldPanic(Option<Box<dyn Any + Send>>);

impl HeldPanic {
    #[inline]
    pub(crate) fn catch(&mut self, step: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(step)) {
            self.0.get_or_insert(payload);
        }
    }

    #[inline]
    pub(crate) fn resume(self) {
        if let Some(payload) = self.0 {
            resume_unwind(payload);
        }
    }
}

/// Runs `work`, turning a panic into its message.
#[inline(always)]
pub(crate) fn caught<R>(work: impl FnOnce() -> R) -> Result<R, Box<str>> {
    catch_unwind(AssertUnwindSafe(work)).map_err(panic_message)
}

#[cold]
pub(crate) fn panic_message(payload: Box<dyn Any + Send>) -> Box<str> {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)").into()
}
