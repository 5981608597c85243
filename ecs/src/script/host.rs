//! Rust functions that the program adds for scripts to call, as `space:NAME(…)`.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::{Error, Space, Value};

pub(super) type HostFunction = Arc<dyn Fn(&mut Call<'_>) -> Result<Value, Error> + Send + Sync>;

/// A script's call of a [function](super::Scripts::function) of the program.
#[derive(Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The space that it was called on.
    pub space: &'a mut Space,
    /// The arguments that the script passed.
    pub arguments: &'a [Value],
    /// Whether this is the function's first call on this space since its scripts last began to run. If the function
    /// answers from a cache, such as a spatial index, update the cache on that call. A fork or a save does not hold the
    /// cache, so a replay could otherwise get other answers.
    pub is_first: bool,
    /// What the call costs the script's budget, in ticks (see [`Limits`](super::Limits)). Raise it in proportion to any
    /// large amount of work.
    pub ticks: usize,
}

impl Call<'_> {
    /// Converts an argument, counted from 0. One that was left out is `nil`, which suits an `Option`.
    pub fn argument<T: DeserializeOwned>(&self, position: usize) -> Result<T, Error> {
        let value = self.arguments.get(position).unwrap_or(&Value::None);
        value.to().map_err(|error| Error::other(format!("argument {}: {error}", position + 1)))
    }
}
