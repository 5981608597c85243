//! Flattens the nodes of a compiled prefab into a `Template`, the list of entities that a space spawns.

use std::sync::{Arc, OnceLock};

use super::node::Node;
use crate::{AnyComponent, Error, Template};

/// A compiled prefab. Its template is built when it is first spawned.
#[derive(Default)]
pub(super) struct Compiled {
    pub node: Arc<Node>,
    template: OnceLock<Result<Template, Error>>,
}

impl Compiled {
    pub fn new(node: Node) -> Self {
        Self { node: Arc::new(node), template: OnceLock::new() }
    }

    pub fn template(&self) -> Result<&Template, Error> {
        let expand = || template(std::slice::from_ref(&self.node));
        self.template.get_or_init(expand).as_ref().map_err(Error::clone)
    }
}

/// The `roots` and their descendants, parents first and in the order written.
pub(super) fn template(roots: &[Arc<Node>]) -> Result<Template, Error> {
    let mut template = Template::new();
    let mut pending: Vec<_> = roots.iter().rev().map(|root| (None, root)).collect();
    while let Some((parent, node)) = pending.pop() {
        let origin = node.origin.map(|origin| Arc::new(AnyComponent::new(origin)));
        let components = node.parts.iter().map(|part| part.component.clone()).chain(origin);
        let row = template.add(parent, node.name.as_deref(), components)?;
        pending.extend(node.children.iter().rev().map(|child| (Some(row), child)));
    }
    Ok(template)
}
