//! Checks the uses of a `<component>` whose type the process does not have yet.
//!
//! A type is never freed, so a load defines none until it has been through all files once and found no mistake. In that
//! first pass such a component is held as a plain `Value`, and this file makes the checks that the real type would
//! make.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::entity::SpaceId;
use crate::{Component, ComponentType, Entity, Key, TargetDeath, Value, ValueError};

/// Stands in for each type that is not defined yet, both in compiled prefabs and in calls to an `Extension`.
#[derive(Component, Clone)]
#[component(name = "spaces::Pending")]
pub(super) struct Placeholder;

#[derive(PartialEq)]
pub(super) struct PendingType {
    /// A struct of the fields, with their defaults.
    pub defaults: Value,
    pub relation: Option<TargetDeath>,
}

impl PendingType {
    pub fn define(&self, name: &str) -> Result<ComponentType, ValueError> {
        let fields = self.defaults.fields().iter().map(|(name, value)| (&**name, value.clone()));
        let fields = Vec::from_iter(fields);
        match self.relation {
            Some(death) => ComponentType::define_relation(name, &fields, death),
            None => ComponentType::define(name, &fields),
        }
    }

    /// Applies the `written` fields to the `inherited` value, or else to the default. Returns the result, and an error
    /// for each field that could not be applied.
    pub fn apply(&self, inherited: Option<&Value>, written: &Value) -> (Value, Vec<ValueError>) {
        #[derive(Deserialize)]
        struct NoFields {}

        let mut fields = inherited.unwrap_or(&self.defaults).fields().to_vec();
        let mut errors = Vec::new();
        if !matches!(written, Value::Struct(_) | Value::Map(_)) {
            errors.extend(written.to::<NoFields>().err());
        }
        for (name, value) in written.fields() {
            let done = match fields.iter_mut().find(|(known, _)| known == name) {
                Some((_, field)) => self.read(value, field).map(|value| *field = value),
                None => {
                    let known = self.defaults.fields().iter().map(|(known, _)| &**known);
                    Err(ValueError::unknown("field", name, known))
                }
            };
            errors.extend(done.err().map(|error| error.within(name)));
        }
        (Value::Struct(fields), errors)
    }

    /// Converts what was written for a field to the kind of its `old` value.
    fn read(&self, written: &Value, old: &Value) -> Result<Value, ValueError> {
        fn read_as<T: Serialize + DeserializeOwned>(
            written: &Value,
            old: &Value,
        ) -> Result<Value, ValueError> {
            Value::of(&written.decode(old, |input| T::deserialize(input))?)
        }
        match old {
            Value::Bool(_) => read_as::<bool>(written, old),
            Value::Int(_) => read_as::<i64>(written, old),
            Value::Float(_) => read_as::<f64>(written, old),
            Value::Vector(_) => read_as::<[f32; 3]>(written, old),
            Value::Key(_) => read_as::<Key>(written, old),
            Value::Entity(_) if self.relation.is_some() => {
                SpaceId::PATHS.scope(|| read_as::<Entity>(written, old))
            }
            Value::Entity(_) => read_as::<Entity>(written, old),
            _ => read_as::<String>(written, old),
        }
    }
}
