//! Matches the children of a prefab's entity, a `Node`, before and after an edit of its file.

use ahash::HashMap;

use crate::prefab::node::{Node, hash, mix};

/// For each child of `old`, the position of its successor among the children of `new`.
///
/// Named children are paired by name. Of the unnamed ones, those whose contents are unchanged are paired first,
/// wherever they now stand, and then the rest in order.
pub(super) fn successors(old: &Node, new: &Node) -> Vec<Option<usize>> {
    let keys: [fn(&Node) -> u64; 4] = [
        |child| mix(child.slot(), child.content),
        |child| if child.name.is_some() { child.slot() } else { child.content },
        Node::slot,
        |child| if child.name.is_some() { child.slot() } else { kind(child) },
    ];
    let mut successors = vec![None; old.children.len()];
    let mut is_taken = vec![false; new.children.len()];
    for key in keys {
        let mut free: HashMap<u64, Vec<usize>> = HashMap::default();
        for (position, child) in new.children.iter().enumerate().rev() {
            if !is_taken[position] {
                free.entry(key(child)).or_default().push(position);
            }
        }
        for (child, successor) in old.children.iter().zip(&mut successors) {
            if successor.is_none()
                && let Some(position) = free.get_mut(&key(child)).and_then(Vec::pop)
            {
                (*successor, is_taken[position]) = (Some(position), true);
            }
        }
    }
    successors
}

/// A hash of a node's prefab, or else of the name of its first component.
fn kind(node: &Node) -> u64 {
    let first = node.parts.first().map(|part| part.name());
    hash(1, node.prefab.as_deref().or(first).unwrap_or(""))
}
