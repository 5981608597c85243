//! Converts components and resources whose `<component>` has been edited.

use crate::prefab::library::Library;
use crate::space::Origin;
use crate::{AnyComponent, ComponentType, Entity, Error, Space, Value, dynamic};

pub(super) fn retype_all(library: &Library, space: &mut Space) {
    for &old in &library.history.types {
        let Some(new) = library.types.get(old.name()) else { continue };
        for entity in space.find_entities(&[old], true) {
            // A hook for an earlier entity may have removed this one's component.
            if space.has_type(entity, old) {
                let done = retype(library, space, entity, old, new);
                done.unwrap_or_else(|error| space.report(error));
            }
        }
        retype_resource(space, old, new).unwrap_or_else(|error| space.report(error));
    }
}

/// Makes a default component of the type `ty`, and applies the fields of each of `values` to it in turn, skipping those
/// that the type cannot take.
pub(super) fn convert<'a>(
    ty: ComponentType,
    values: impl IntoIterator<Item = &'a Value>,
) -> Result<AnyComponent, Error> {
    let mut component = AnyComponent::from_value(ty, &Value::None)?;
    for field in values.into_iter().flat_map(Value::fields) {
        // A field that is gone, or whose value is not of its new type, is dropped.
        _ = component.patch(&Value::from_fields([field.clone()]));
    }
    Ok(component)
}

fn retype(
    library: &Library,
    space: &mut Space,
    entity: Entity,
    old: ComponentType,
    new: ComponentType,
) -> Result<(), Error> {
    // If a field's current value is invalid for the new type, the field takes the value that the entity's prefab gave
    // it, not the type's default.
    let node = space.get::<Origin>(entity).ok().and_then(|&origin| library.made_from(origin));
    let defined = node.and_then(|node| node.part(old.name())?.value.as_ref());
    let component = convert(new, defined.into_iter().chain([&space.read(entity, old)?]))?;
    space.remove_type(entity, old)?;
    space.insert_any(entity, component)
}

fn retype_resource(space: &mut Space, old: ComponentType, new: ComponentType) -> Result<(), Error> {
    let Some(value) = space.read_resource(old).transpose()? else { return Ok(()) };
    dynamic::insert_resource(space, convert(new, [&value])?)?;
    dynamic::remove_resource(space, old);
    Ok(())
}
