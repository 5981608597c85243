//! Resolves a field's name, once, to the fastest way of reading and writing that field that its type allows.

use crate::schema::ComponentType;
use crate::storage::{AnyComponent, AnyMut, AnyRef, Skipped};
use crate::value::{AXES, Value, ValueError};

/// The field name that stands for the whole value of a component without named fields.
const WHOLE: &str = "value";

/// One field of one component type, for [`Space::read_field`](crate::Space::read_field) and
/// [`write_field`](crate::Space::write_field). Get it from [`ComponentType::field`], and keep it.
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// # use spaces_ecs::{Component, ComponentType, Space};
/// #[derive(Component, Serialize, Deserialize)]
/// struct Health {
///     hp: u32,
/// }
///
/// let hp = ComponentType::of::<Health>().field("hp")?;
/// let mut cellar = Space::new("cellar");
/// let rat = cellar.spawn(Health { hp: 3 });
/// cellar.write_field(rat, &hp, &7.into())?;
/// assert_eq!(cellar.get::<Health>(rat)?.hp, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Field {
    ty: ComponentType,
    way: Way,
}

#[derive(Clone, Debug)]
enum Way {
    /// Directly, through the accessors that the derive made for the field at this position.
    Member(usize),
    /// Through the whole component's `Serialize` and `Deserialize`.
    Named(Box<str>),
    /// One item of a short tuple or array, by the position of its name in [`AXES`].
    Axis(usize),
    Whole,
}

impl ComponentType {
    /// The field that serde calls `name`. A type without named fields has one, called `value`.
    pub fn field(self, name: &str) -> Result<Field, ValueError> {
        let default;
        let names: Vec<&str> = match self.field_names() {
            Some(names) => names.into(),
            // A struct with flattened fields does not tell serde their names, so take them from its serialised
            // default value.
            None => {
                default = AnyComponent::from_value(self, &Value::None).and_then(|d| d.value());
                default.iter().flat_map(Value::fields).map(|(name, _)| &**name).collect()
            }
        };
        let is_tuple = self.field_names().is_some_and(|names| names.as_ptr() == AXES.as_ptr());
        let way = match self.member(name) {
            _ if is_tuple && name == WHOLE => Way::Whole,
            _ if is_tuple && let Some(axis) = names.iter().position(|&axis| axis == name) => {
                Way::Axis(axis)
            }
            Some(position) if names.contains(&name) => Way::Member(position),
            _ if names.contains(&name) => Way::Named(name.into()),
            _ if names.is_empty() && name == WHOLE => Way::Whole,
            _ => {
                let known =
                    names.iter().copied().chain((is_tuple || names.is_empty()).then_some(WHOLE));
                return Err(ValueError::unknown(
                    &format!("field of {} is called", self.name()),
                    name,
                    known,
                ));
            }
        };
        Ok(Field { ty: self, way })
    }
}

impl Field {
    /// The type that has the field.
    pub fn ty(&self) -> ComponentType {
        self.ty
    }

    #[inline]
    pub(super) fn read(&self, component: AnyRef<'_>) -> Result<Value, ValueError> {
        match &self.way {
            Way::Member(position) => component.member(*position),
            // serde may leave out a field that is `None`.
            Way::Named(name) => Ok(component.value()?.field(name).cloned().unwrap_or_default()),
            Way::Axis(axis) => Ok(match component.value()? {
                Value::Vector(numbers) => numbers.get(*axis).map(|&number| number.into()),
                Value::List(items) => items.into_iter().nth(*axis),
                _ => None,
            }
            .unwrap_or_default()),
            Way::Whole => component.value(),
        }
    }

    #[inline]
    pub(super) fn write(&self, mut component: AnyMut<'_>, value: &Value) -> Result<(), ValueError> {
        match &self.way {
            Way::Member(position) => component.set_member(*position, value),
            Way::Named(name) => {
                let current = component.view().value()?;
                let mut others = current.clone();
                if let Value::Struct(fields) = &mut others {
                    fields.retain(|(other, _)| **other != **name);
                }
                let given = Value::from_fields([(name.to_string(), value.clone())]);
                component.rebuild(&given, &others, Some(&current), Skipped::MayReset)
            }
            Way::Axis(axis) => component
                .patch(&Value::from_fields([(AXES[*axis], value.clone())]), Skipped::MayReset),
            Way::Whole => component.rebuild(value, &Value::None, None, Skipped::MayReset),
        }
    }
}
