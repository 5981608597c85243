//! Why a value could not be encoded or decoded.

use std::fmt::{self, Display};

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

/// A codec error. It is boxed into one word, so that a `Result` stays in registers on the hot path.
#[derive(Debug)]
pub(crate) struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    message: String,
    /// The fields and variants that lead to the fault, innermost first.
    path: Vec<String>,
}

impl Error {
    #[cold]
    pub(crate) fn new(message: impl Display) -> Self {
        Self(Box::new(Details { message: message.to_string(), path: Vec::new() }))
    }

    /// Notes that the fault lies inside this field or variant.
    #[cold]
    pub(super) fn within(mut self, name: &str) -> Self {
        if !name.is_empty() {
            self.0.path.push(name.to_owned());
        }
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        if self.0.path.is_empty() {
            return Ok(());
        }
        let path: Vec<_> = self.0.path.iter().rev().map(String::as_str).collect();
        write!(f, " (in `{}`)", path.join("."))
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format_args!("the field `{field}` is not stored, and has no #[serde(default)]"))
    }
}
