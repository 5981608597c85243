//! Mistakes in a query's text, and where they are.

use crate::Error;

/// Why a [`TextQuery`](super::TextQuery) cannot be read or run. It prints as
/// `column 1: no component is named "Shp"; did you mean "Ship"?`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct QueryError {
    offset: usize,
    place: String,
    message: String,
}

impl QueryError {
    /// Where in the text the mistake is, in bytes.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Self {
        Self::other(error)
    }
}

/// A mistake at a byte offset in the query's text. `in_text` turns it into a `QueryError` with a line and column.
pub(super) struct Fault {
    offset: usize,
    message: String,
}

pub(super) type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    pub(super) fn new(offset: usize, message: impl ToString) -> Self {
        Self { offset, message: message.to_string() }
    }

    pub(super) fn in_text(self, text: &str) -> QueryError {
        let Self { offset, message } = self;
        let before = &text[..offset];
        let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
        let place = match text.trim_end().contains('\n') {
            true => format!("line {}, column {column}", before.matches('\n').count() + 1),
            false => format!("column {column}"),
        };
        QueryError { offset, place, message }
    }
}
