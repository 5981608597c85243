//! One version of the compiled content, and what it remembers of the versions before.
//!
//! A *node* is one entity of a compiled prefab or scene. Its *definition* is a hash that identifies it in every version
//! of the content. Its `Origin`, which spawned entities carry, is the definition together with a hash of the node's
//! values.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::compile::Prefabs;
use super::error::Mistake;
use super::extension::Extensions;
use super::node::{Node, hash};
use crate::space::Origin;
use crate::{ComponentType, Types, Value};

/// The prefabs of a `<choice>`, each with the cumulative weight up to and including it.
pub(super) type Choice = Vec<(Arc<str>, f64)>;

/// A component, and the fields in which a subsystem records its progress, such as whether a script has started.
pub(super) type ProgressFields = (ComponentType, &'static [&'static str]);

#[derive(Default)]
pub(super) struct Library {
    pub types: Types,
    /// The types that the files define.
    pub defined: Vec<ComponentType>,
    pub prefabs: Prefabs,
    pub choices: BTreeMap<Arc<str>, Choice>,
    /// Each scene is a node that is never spawned itself; its children are.
    pub scenes: BTreeMap<Arc<str>, Arc<Node>>,
    pub sources: BTreeMap<Arc<str>, Arc<str>>,
    /// Every node, by its definition.
    pub nodes: HashMap<u64, Arc<Node>>,
    pub history: History,
    pub extensions: Extensions,
    pub warnings: Vec<Mistake>,
    pub progress_fields: Vec<ProgressFields>,
}

/// The types and nodes that earlier versions had and this one lacks. Nothing is ever discarded, since a paused space, a
/// fork or a `Parcel` may hold entities that were spawned from any earlier version. The history grows only by what an
/// edit changes.
#[derive(Clone, Default)]
pub(super) struct History {
    pub types: Vec<ComponentType>,
    nodes: HashMap<Origin, Arc<Node>>,
    oldest: HashMap<u64, Arc<Node>>,
    /// Maps a definition that no longer exists to the one that replaced it, where the files still have an entity of
    /// that name in that place. That happens when an entity moves to another file or to a base prefab, or an override
    /// of it is deleted.
    successors: HashMap<u64, u64>,
}

impl History {
    pub fn has_nodes(&self) -> bool {
        !self.nodes.is_empty()
    }
}

impl Library {
    /// Makes this version the successor of `previous`, by filling in `nodes` and `history`.
    pub fn succeed(&mut self, previous: &Self) {
        let mut pending: Vec<_> =
            self.prefabs.values().map(|prefab| &prefab.node).chain(self.scenes.values()).collect();
        while let Some(node) = pending.pop() {
            if let Some(origin) = node.origin
                && self.nodes.insert(origin.definition, node.clone()).is_none()
            {
                pending.extend(&node.children);
            }
        }
        let mut history = previous.history.clone();
        for (origin, node) in previous.nodes.values().filter_map(|node| Some((node.origin?, node)))
        {
            if !self.is_current(origin) {
                history.nodes.insert(origin, node.clone());
                history.oldest.entry(origin.definition).or_insert_with(|| node.clone());
            }
        }
        history.types.extend(&previous.defined);
        history.types.retain(|ty| self.types.get(ty.name()) != Some(*ty));
        history.successors.retain(|definition, _| !self.nodes.contains_key(definition));
        history.successors.extend(self.moved_since(previous));
        self.history = history;
    }

    /// The definitions of named entities that `previous` had and this version has not, each with the
    /// definition of the entity that has the same name in the same place.
    fn moved_since(&self, previous: &Self) -> Vec<(u64, u64)> {
        let definition = |node: &Node| node.origin.map_or(0, |origin| origin.definition);
        let scenes: HashSet<u64> =
            previous.scenes.values().map(|scene| definition(scene)).collect();
        let pairs =
            previous.nodes.iter().filter_map(|(key, old)| Some((old, self.nodes.get(key)?)));
        let mut pending = Vec::from_iter(pairs.filter(|(old, new)| old.origin != new.origin));
        pending.sort_by_key(|(old, _)| definition(old));
        let mut moved = Vec::new();
        while let Some((old, new)) = pending.pop() {
            let by_name: HashMap<_, _> =
                new.children.iter().map(|child| (child.name.as_deref(), child)).collect();
            for child in &old.children {
                let Some(name) = child.name.as_deref() else { continue };
                // A prefab that extends another lists the base's children too, but only the base decides their
                // successors.
                let is_own = scenes.contains(&definition(old))
                    || hash(definition(old), name) == definition(child);
                if is_own
                    && !self.nodes.contains_key(&definition(child))
                    && let Some(&successor) = by_name.get(&Some(name))
                {
                    moved.push((definition(child), definition(successor)));
                    pending.push((child, successor));
                }
            }
        }
        moved
    }

    fn is_current(&self, origin: Origin) -> bool {
        self.nodes.get(&origin.definition).is_some_and(|node| node.origin == Some(origin))
    }

    /// The node with exactly this origin, if this process has loaded a version that had it.
    pub fn exactly(&self, origin: Origin) -> Option<&Node> {
        let current = self.nodes.get(&origin.definition).filter(|node| node.origin == Some(origin));
        current.or_else(|| self.history.nodes.get(&origin)).map(|node| &**node)
    }

    /// The node that an entity of this origin was made from. For a version that this process never saw, as in
    /// an old save, it is the oldest version that the process has seen.
    pub fn made_from(&self, origin: Origin) -> Option<&Node> {
        let definition = &origin.definition;
        let oldest = || self.history.oldest.get(definition).or_else(|| self.nodes.get(definition));
        self.exactly(origin).or_else(|| oldest().map(|node| &**node))
    }

    /// The node that an entity of this origin was made from, unless that is still the current one.
    pub fn outdated(&self, origin: Origin) -> Option<&Node> {
        self.made_from(origin).filter(|node| node.origin.is_some_and(|own| !self.is_current(own)))
    }

    /// The node of this version that the entities of a definition are to be updated to.
    pub fn successor(&self, mut definition: u64) -> Option<&Node> {
        // A successor always existed in a later version than the definition that it replaced, so there is no cycle and
        // the loop ends.
        while !self.nodes.contains_key(&definition) {
            definition = *self.history.successors.get(&definition)?;
        }
        Some(&self.nodes[&definition])
    }

    pub fn has_progress(&self, ty: ComponentType) -> bool {
        self.progress_fields.iter().any(|&(owner, _)| owner == ty)
    }

    /// Whether two values of a component are equal, apart from any [`ProgressFields`].
    pub fn differs_only_in_progress(&self, ty: ComponentType, a: &Value, b: &Value) -> bool {
        let Some((_, ignored)) = self.progress_fields.iter().find(|&&(owner, _)| owner == ty)
        else {
            return a == b;
        };
        a.fields()
            .iter()
            .all(|(name, value)| ignored.contains(&&**name) || b.field(name) == Some(value))
    }
}
