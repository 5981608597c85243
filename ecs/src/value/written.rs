//! A component as it is written in a scene file, which its type can normalise and check.

use serde::de::DeserializeOwned;

use super::tree::Value;

/// What a scene file says about one component, before it is converted.
///
/// A type with `#[component(spelling = function)]` has this passed to the function before
/// conversion. The function can rewrite forms that are easier to type, and warn about likely
/// mistakes. An error that it returns is reported as a mistake in the file.
///
/// ```
/// use spaces_ecs::{Component, Written};
///
/// #[derive(Component, Clone, Default, serde::Serialize, serde::Deserialize)]
/// #[component(spelling = in_minutes)]
/// struct Fuse {
///     seconds: f32,
/// }
///
/// fn in_minutes(fuse: &mut Written<'_>) -> Result<(), String> {
///     if let Some(minutes) = fuse.take::<f32>("minutes")? {
///         fuse.set("seconds", minutes * 60.0);
///     }
///     Ok(())
/// }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Written<'a> {
    /// The fields that were given, with their values mostly still text.
    pub fields: Value,
    /// The value that the fields will modify: a prefab's, or else [`Value::None`].
    pub inherited: &'a Value,
    /// Warnings, each of which is shown with the file and the line. They do not stop the file from
    /// loading.
    pub warnings: Vec<String>,
}

pub(crate) type Spelling = fn(&mut Written<'_>) -> Result<(), String>;

impl<'a> Written<'a> {
    /// These fields, with no warning yet.
    pub fn new(fields: Value, inherited: &'a Value) -> Self {
        Self { fields, inherited, warnings: Vec::new() }
    }

    /// Removes a field, if it was given, and converts it. The error names the field.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, String> {
        self.remove(name)
            .map(|value| value.to().map_err(|error| format!("{name}: {error}")))
            .transpose()
    }

    /// Removes a field, if it was given.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let Value::Struct(fields) = &mut self.fields else { return None };
        Some(fields.remove(fields.iter().position(|(field, _)| field == name)?).1)
    }

    /// Sets a field, replacing any value that it has. If the scene file's element held only text
    /// and no fields, that text is discarded.
    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        self.remove(name);
        match &mut self.fields {
            Value::Struct(fields) => fields.push((name.into(), value.into())),
            other => *other = Value::from_fields([(name, value.into())]),
        }
    }
}
