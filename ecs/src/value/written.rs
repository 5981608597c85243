//! A component as a person wrote it, for its type to put into the plain form and to check.

use serde::de::DeserializeOwned;

use super::tree::Value;

/// What a scene file says about one component, before it is converted.
///
/// A type with `#[component(spelling = function)]` gets it first. The function can rewrite forms that
/// are easier to type, and warn of what is surely a slip. An error from it is a mistake in the file.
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
    /// The value that they will change: a prefab's, or else [`Value::None`].
    pub inherited: &'a Value,
    /// Each is shown with the file and the line. They do not stop the file from loading.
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
        self.remove(name).map(|value| value.to().map_err(|it| format!("{name}: {it}"))).transpose()
    }

    /// Removes a field, if it was given.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let Value::Struct(fields) = &mut self.fields else { return None };
        Some(fields.remove(fields.iter().position(|(field, _)| field == name)?).1)
    }

    /// Gives a field a value, in place of any that it has. If the element held only text, that goes.
    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        self.remove(name);
        match &mut self.fields {
            Value::Struct(fields) => fields.push((name.into(), value.into())),
            other => *other = Value::from_fields([(name, value.into())]),
        }
    }
}
