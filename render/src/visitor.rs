//! Deserialises a value that is serialised as a string, without copying the text.

use std::fmt;

use serde::de;

/// A serde visitor made of a description of the expected text, and the function that parses it.
pub(crate) struct TextVisitor<T>(pub &'static str, pub fn(&str) -> T);

impl<T> de::Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        Ok(self.1(text))
    }
}
