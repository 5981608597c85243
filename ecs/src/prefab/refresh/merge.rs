//! The three-way merge of a component's value at a reload. `now` is the entity's current value, and `old` and `new` are
//! the values that the file gave before and after the edit.

use std::mem::discriminant;

use ahash::{HashMap, HashSet};

use crate::component::reflection::Role;
use crate::{ComponentType, Entity, Value};

type Removes<'a> = &'a dyn Fn(Entity) -> bool;

/// Returns the value `now`, in which each part that still equals the `old` definition is changed to the `new`
/// one.
///
/// The fields of a struct or a tuple and the entries of a map are parts. A list or a vector is one part. A part
/// also takes the new value if all its handles lead to entities that the edit `removes`.
pub(super) fn merge(ty: ComponentType, [now, old, new]: [&Value; 3], removes: Removes) -> Value {
    // If the edit has replaced one target entity by another, make the same replacement in `now`, even if the game has
    // changed the value in other ways.
    let successors = successors(old, new, removes);
    if !successors.is_empty() {
        let [now, old] = [now, old].map(|value| retargeted(value, &successors));
        return merge(ty, [&now, &old, new], removes);
    }
    let members = ty.descriptor().members.iter().filter(|member| member.role != Role::Skipped);
    match (now, old, new) {
        (Value::List(now), Value::List(old), Value::List(new))
            if now.len() > 1 && [old.len(), new.len(), members.count()] == [now.len(); 3] =>
        {
            merge_tuples([now, old, new], removes)
        }
        _ => merge_parts([now, old, new], removes),
    }
}

fn merge_parts([now, old, new]: [&Value; 3], removes: Removes) -> Value {
    match (now, old, new) {
        _ if now == old => new.clone(),
        (Value::Struct(now), Value::Struct(old), Value::Struct(new)) => {
            Value::Struct(merge_entries([now, old, new], removes))
        }
        (Value::Map(now), Value::Map(old), Value::Map(new)) => {
            Value::Map(merge_entries([now, old, new], removes))
        }
        (Value::List(now), Value::List(old), Value::List(new))
            if is_tuple(old) && [old.len(), new.len()] == [now.len(); 2] =>
        {
            merge_tuples([now, old, new], removes)
        }
        (Value::Variant(name, now), Value::Variant(was, old), Value::Variant(is, new))
            if name == was && name == is =>
        {
            Value::Variant(name.clone(), Box::new(merge_parts([now, old, new], removes)))
        }
        _ if now.has_handle(removes) && !now.has_handle(&|handle| !removes(handle)) => new.clone(),
        _ => now.clone(),
    }
}

/// Merges fields or entries by key. Any version may lack one: serde may leave a field out, and the
/// variants of a tagged enum have different ones.
fn merge_entries<K: Clone + PartialEq>(
    versions: [&[(K, Value)]; 3],
    removes: Removes,
) -> Vec<(K, Value)> {
    fn find<'a, K: PartialEq>(entries: &'a [(K, Value)], key: &K) -> Option<&'a Value> {
        entries.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }
    let [now, old, new] = versions;
    let kept = now.iter().filter_map(|(key, value)| {
        let merged = match (find(old, key), find(new, key)) {
            (Some(old), Some(new)) => merge_parts([value, old, new], removes),
            (Some(old), None) if value == old => return None,
            _ => value.clone(),
        };
        Some((key.clone(), merged))
    });
    let added = new.iter().filter(|(key, _)| find(old, key).or(find(now, key)).is_none());
    kept.chain(added.cloned()).collect()
}

fn merge_tuples([now, old, new]: [&[Value]; 3], removes: Removes) -> Value {
    let items = now.iter().zip(old).zip(new);
    Value::List(items.map(|((now, old), new)| merge_parts([now, old, new], removes)).collect())
}

/// Guesses whether a list was a tuple. A `Value` stores both as lists, but only a tuple can have items of different
/// kinds.
fn is_tuple(items: &[Value]) -> bool {
    let mut kinds = items.iter().filter(|item| **item != Value::None).map(discriminant);
    kinds.next().is_some_and(|first| kinds.any(|kind| kind != first))
}

/// Pairs the targets that the edit removes with those that it adds, in order, if it adds as many as it removes.
fn successors(old: &Value, new: &Value, removes: Removes) -> HashMap<Entity, Entity> {
    if !old.has_handle(removes) {
        return HashMap::default();
    }
    let [old, mut added] = [old, new].map(targets);
    let is_old: HashSet<Entity> = old.iter().copied().collect();
    added.retain(|target| !is_old.contains(target) && !removes(*target));
    let removed = Vec::from_iter(old.into_iter().filter(|&target| removes(target)));
    if removed.len() != added.len() {
        return HashMap::default();
    }
    removed.into_iter().zip(added).collect()
}

/// The entities that a value has handles to, each once, in order.
fn targets(value: &Value) -> Vec<Entity> {
    let (mut targets, mut seen) = (Vec::new(), HashSet::default());
    value.clone().visit_mut(|part| {
        if let Value::Entity(target) = *part
            && !target.is_dangling()
            && seen.insert(target)
        {
            targets.push(target);
        }
    });
    targets
}

fn retargeted(value: &Value, successors: &HashMap<Entity, Entity>) -> Value {
    let mut value = value.clone();
    value.visit_mut(|part| {
        if let Value::Entity(target) = part {
            *target = successors.get(target).copied().unwrap_or(*target);
        }
    });
    value
}
