//! The three-way merge of a component's value.

use crate::{Entity, Value};

/// The value `now`, with the parts that still have their `old` default changed to the `new` one.
/// A list, a vector or a map is one part. One whose handles all lead to entities that the edit `removes` gives way too.
pub(super) fn merge(
    now: &Value,
    old: &Value,
    new: &Value,
    removes: &dyn Fn(Entity) -> bool,
) -> Value {
    match (now, old, new) {
        _ if now == old => new.clone(),
        (Value::Struct(fields), Value::Struct(_), Value::Struct(new_fields)) => {
            // serde may leave a field out, and the variants of a tagged enum have different ones.
            let only_new = new_fields.iter().filter(|(name, _)| now.field(name).is_none());
            Value::from_fields(fields.iter().chain(only_new).filter_map(|(name, _)| {
                let merged = match [now, old, new].map(|value| value.field(name)) {
                    [Some(now), Some(old), Some(new)] => merge(now, old, new, removes),
                    [now, old, new] if now == old => new?.clone(),
                    [now, ..] => now?.clone(),
                };
                Some((name.clone(), merged))
            }))
        }
        (Value::Variant(name, now), Value::Variant(was, old), Value::Variant(is, new))
            if name == was && name == is =>
        {
            Value::Variant(name.clone(), Box::new(merge(now, old, new, removes)))
        }
        _ if now.has_handle(removes) && !now.has_handle(&|handle| !removes(handle)) => new.clone(),
        _ => now.clone(),
    }
}
