//! Entities as plain data, for a designer to check a scene against what was meant.

use crate::space::Origin;
use crate::{ComponentType, Entity, Error, Key, Plain, Space, Value};

/// The `roots` and their descendants, parents first: for each path, the components and their fields.
/// Serialise it as JSON to print it.
///
/// A field that is a `Key`, the path of another entity, is shown as an absolute path. An entity without a name is shown
/// as `#` and its position among its siblings. `Parent`, `Children`, `Name` and `Origin` are left out.
///
/// ```
/// # use spaces_ecs::{Space, prefab};
/// let mut town = Space::new("town");
/// let well = town.spawn(());
/// town.set_name(well, "well")?;
/// assert!(serde_json::to_string(&prefab::dump(&town, &[well])?)?.contains("well"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn dump(space: &Space, roots: &[Entity]) -> Result<Plain, Error> {
    let hidden = [
        ComponentType::of::<Origin>(),
        ComponentType::of::<crate::Parent>(),
        ComponentType::of::<crate::Children>(),
        ComponentType::of::<crate::Name>(),
    ];
    let below = |path: &str, entities: &[Entity]| -> Vec<(Entity, String)> {
        let step = |(position, &entity): (usize, &Entity)| match space.get::<crate::Name>(entity) {
            Ok(name) => (entity, format!("{path}/{}", name.as_str())),
            Err(_) => (entity, format!("{path}/#{position}")),
        };
        entities.iter().enumerate().rev().map(step).collect()
    };
    let (mut entries, mut pending) = (Vec::new(), below("", roots));
    while let Some((entity, path)) = pending.pop() {
        let mut components = Vec::new();
        for ty in space.components(entity)?.filter(|ty| !hidden.contains(ty)) {
            // A type that cannot be serialised is shown by its name alone.
            let mut value = space.read(entity, ty).unwrap_or_default();
            if value == Value::None {
                value = Value::Struct(Vec::new());
            }
            value.visit_mut(|value| tidy(value, &path));
            components.push((ty.name(), value));
        }
        pending.extend(below(&path, space.children(entity)?));
        entries.push((path, Value::from_fields(components)));
    }
    Ok(Plain(Value::from_fields(entries)))
}

fn tidy(value: &mut Value, holder: &str) {
    match value {
        Value::Key(key) if !key.is_absolute() && !key.as_str().is_empty() => {
            *key = Key::new(&format!("{holder}/{key}"));
        }
        Value::Vector(numbers) => *value = (*numbers).into(),
        // A whole number is shown as a designer would type it: 2, not 2.0.
        &mut Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
            *value = Value::Int(number as i64);
        }
        // JSON would show an infinity or a NaN as null.
        Value::Float(number) if !number.is_finite() => *value = number.to_string().into(),
        _ => {}
    }
}
