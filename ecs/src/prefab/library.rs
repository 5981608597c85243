//! One version of the compiled content, and what it remembers of the versions before.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::HashMap;

use super::compile::Prefabs;
use super::error::Mistake;
use super::extension::Extensions;
use super::node::{Node, Origin};
use crate::{ComponentType, Types};

/// The prefabs of a choice, each with the sum of the weights up to it.
pub(super) type Choice = Vec<(Arc<str>, f64)>;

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
}

/// What earlier versions had and this one has not. It is never cut short, since a paused space, a
/// fork or a parcel may hold entities of any age, and it grows only by what an edit changes.
#[derive(Clone, Default)]
pub(super) struct History {
    pub types: Vec<ComponentType>,
    nodes: HashMap<Origin, Arc<Node>>,
    oldest: HashMap<u64, Arc<Node>>,
}

impl History {
    pub fn has_nodes(&self) -> bool {
        !self.nodes.is_empty()
    }
}

impl Library {
    /// Fills in `nodes` and `history`.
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
        self.history = history;
    }

    fn is_current(&self, origin: Origin) -> bool {
        self.nodes.get(&origin.definition).is_some_and(|node| node.origin == Some(origin))
    }

    /// The node that an entity of this origin was made from, unless that is still the current one.
    /// A version that this process never saw, as in an old save, is taken for the oldest that it did.
    pub fn outdated(&self, origin: Origin) -> Option<&Arc<Node>> {
        let History { nodes, oldest, .. } = &self.history;
        let node = nodes.get(&origin).or_else(|| oldest.get(&origin.definition));
        node.filter(|_| !self.is_current(origin))
    }
}
