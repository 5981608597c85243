//! The error of a conversion: a cause, and the path of the field that it is about.

use std::fmt::{self, Display};

use serde::de::{Expected, Unexpected};

use super::repair::Repair;
use crate::error::Error;
use crate::util::spelling::{did_you_mean, quote, shorten};

/// Why a [`Value`](crate::Value) does not fit a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ValueError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    /// The path to the fault, innermost first, which is the order in which it is built as the error
    /// propagates.
    path: Vec<String>,
    cause: String,
    /// If a field was unknown, the fields that its struct does have.
    known: Option<&'static [&'static str]>,
    repair: Option<Repair>,
}

impl ValueError {
    pub(crate) fn new(cause: impl Display) -> Self {
        Self(Box::new(Details {
            path: Vec::new(),
            cause: cause.to_string(),
            known: None,
            repair: None,
        }))
    }

    /// The error for a `name` that is not among the `known` ones of its `kind`.
    pub(crate) fn unknown<'a>(
        kind: &str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        Self::new(format_args!("no {kind} {}{}", quote(name), did_you_mean(name, known)))
    }

    pub(crate) fn within(mut self, field: impl Display) -> Self {
        self.0.path.push(field.to_string());
        self
    }

    pub(crate) fn known_fields(&self) -> Option<&'static [&'static str]> {
        self.0.known
    }

    pub(super) fn repair(&self) -> Option<&Repair> {
        self.0.repair.as_ref()
    }

    /// Completes a "duplicate field" error. serde names only the field, so this records the key that was being
    /// read, which is the alias under which the field was given again.
    pub(super) fn at_key(mut self, key: Option<&str>) -> Self {
        if let (Some(Repair::Rename { alias, name }), Some(key)) = (&mut self.0.repair, key)
            && alias.is_empty()
            && key != *name
        {
            *alias = key.into();
        }
        self
    }

    /// The fields, variants and list positions that lead to the fault, outermost first.
    pub fn path(&self) -> impl Iterator<Item = &str> {
        self.0.path.iter().rev().map(String::as_str)
    }
}

impl Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.path.is_empty() {
            write!(f, "{}: ", self.path().map(shorten).collect::<Vec<_>>().join("."))?;
        }
        f.write_str(&self.0.cause)
    }
}

impl From<ValueError> for Error {
    fn from(error: ValueError) -> Self {
        Self::other(error)
    }
}

impl serde::ser::Error for ValueError {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }
}

impl serde::de::Error for ValueError {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        let mut error = Self::unknown("field", field, known.iter().copied());
        error.0.known = Some(known);
        error
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("variant", variant, known.iter().copied())
    }

    fn invalid_type(given: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        let mut error = Self::new(format_args!("invalid type: {given}, expected {wanted}"));
        error.0.repair = Some(match given {
            Unexpected::Str(text) => Repair::Parse(text.into()),
            _ => Repair::Retreat,
        });
        error
    }

    fn duplicate_field(name: &'static str) -> Self {
        let mut error = Self::new(format_args!("duplicate field `{name}`"));
        error.0.repair = Some(Repair::Rename { alias: String::new(), name });
        error
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format_args!("the field {field:?} has no default, and needs a value"))
    }
}
