//! What went wrong with a level, and where.

use std::fmt::Display;

/// Why a [`Level`](super::Level) could not be read. The message names the file, the node if one is
/// at fault, and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {}{cause}", node.as_ref().map_or(String::new(), |node| format!("node {node:?}: ")))]
pub struct LevelError {
    file: String,
    node: Option<String>,
    cause: String,
}

impl LevelError {
    /// The name of the node at fault, if there is one.
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }
}

/// An error that gathers its location as it propagates.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    node: Option<String>,
    cause: String,
}

impl Fault {
    pub(super) fn new(cause: impl Display) -> Self {
        Self { node: None, cause: cause.to_string() }
    }

    pub(super) fn within(self, place: impl Display) -> Self {
        Self { cause: format!("{place}: {}", self.cause), ..self }
    }

    pub(super) fn at_node(self, name: &str) -> Self {
        Self { node: Some(name.to_owned()), ..self }
    }

    pub(super) fn in_file(self, file: &str) -> LevelError {
        LevelError { file: file.to_owned(), node: self.node, cause: self.cause }
    }
}

/// Returns a [`Fault`] with a formatted cause.
macro_rules! refuse {
    ($($cause:tt)*) => {
        return Err($crate::level::error::Fault::new(format_args!($($cause)*)))
    };
}
pub(super) use refuse;

impl Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.cause)
    }
}
