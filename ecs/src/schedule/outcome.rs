//! What a system may return.

use crate::error::{Error, GetError};

/// The return type of a system: `()` or `Result<(), E>`. The trait cannot be named outside this
/// crate.
pub trait Outcome: 'static {
    const MAY_FAIL: bool = false;

    #[inline(always)]
    fn failure(self) -> Option<Error>
    where
        Self: Sized,
    {
        None
    }
}

impl Outcome for () {}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>> + 'static> Outcome for Result<(), E> {
    const MAY_FAIL: bool = true;

    fn failure(self) -> Option<Error> {
        let error = self.err()?.into();
        if let Some(&miss) = error.downcast_ref::<GetError>() {
            return Some(miss.into());
        }
        Some(error.downcast().map_or_else(Error::other, |ours| *ours))
    }
}

/// Names the type `!`, which is what a closure that only panics returns.
pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

impl Outcome for <fn() -> ! as Returns>::Output {}
