//! Warns if a scene has several of a component of which only one is used, such as its lighting.

use std::sync::Arc;

use ahash::HashMap;

use super::node::Node;
use super::report::{At, Report};
use crate::{ComponentType, Disabled};

/// Checks each of `scenes`, which are keyed by the names of their files.
pub(super) fn check<'a>(
    scenes: impl Iterator<Item = (&'a Arc<str>, &'a Arc<Node>)>,
    ty: ComponentType,
    report: &mut Report,
) {
    let mut known = HashMap::default();
    for (file, scene) in scenes {
        if let [first, second] = first_two(scene, ty, &mut known)[..] {
            let name = ty.name().rsplit("::").next().unwrap_or_default();
            let cause = format_args!("{name}: only one counts, and {file:?} has another");
            report.warn_of_clash(second, cause, first);
        }
    }
}

/// Where the first two components of this type in a tree were written. Disabled entities do not count. One node may
/// appear many times in a tree, so the result for each node is cached in `known`.
fn first_two(node: &Node, ty: ComponentType, known: &mut HashMap<*const Node, Vec<At>>) -> Vec<At> {
    if let Some(places) = known.get(&std::ptr::from_ref(node)) {
        return places.clone();
    }
    let part = |ty| node.parts.iter().find(|part| part.component.ty() == ty);
    let mut places = Vec::new();
    if part(ComponentType::of::<Disabled>()).is_none() {
        places.extend(part(ty).map(|part| part.at));
    }
    for child in &node.children {
        places.extend(first_two(child, ty, known));
        places.truncate(2);
    }
    known.insert(node, places.clone());
    places
}
