//! A compiled prefab: a tree with every inheritance and override worked out.
//!
//! A *node* is one entity of the tree, and a *part* is one of its components. An *extension* is a user's `Extension`,
//! which may supply components or expand an element into children.
//!
//! Nodes and parts are immutable and shared, so a prefab that is used a thousand times is held once. A prefab that
//! would expand to billions of entities is detected by adding up sizes, without expanding it.

use std::borrow::Cow;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::draft::Prefab;
use super::pending::Placeholder;
use super::report::At;
use crate::entity::SpaceId;
use crate::space::Origin;
use crate::{AnyComponent, Entity, Key, Value};

/// A component of a node.
pub(super) struct Part {
    pub component: Arc<AnyComponent>,
    /// Missing for a type without `Serialize`.
    pub value: Option<Value>,
    /// The values that the files gave to fields which serde deserialises but does not serialise, and which `value`
    /// therefore lacks.
    pub unwritten: Vec<(Cow<'static, str>, Value)>,
    digest: u64,
    pub bytes: u64,
    /// If an extension supplied this component, the element that it was supplied for.
    pub supplier: Option<Arc<str>>,
    /// The paths of a relation's targets, each with the placeholder handle that represents it in the component until an
    /// entity is spawned.
    pub paths: Vec<(Entity, Key)>,
    /// The place of the last element that set this component.
    pub at: At,
    /// The name of its type, if that is not defined yet and `component` is a placeholder.
    pending: Option<Arc<str>>,
}

impl Part {
    pub fn new(component: Arc<AnyComponent>) -> Self {
        let mut value = component.value().ok();
        let mut paths = Vec::new();
        if component.ty().is_relation()
            && let Some(value) = &mut value
        {
            value.visit_mut(|part| {
                if let Value::Entity(handle) = *part {
                    paths.extend(Key::behind(handle).map(|path| (handle, path)));
                }
            });
        }
        Self { paths, ..Self::with_value(component, value, None) }
    }

    /// A component that was made by giving the `written` fields to a `base`, or else to the default.
    pub fn written(component: Arc<AnyComponent>, written: &Value, base: Option<&Self>) -> Self {
        let mut part = Self::new(component);
        let members = &part.component.ty().descriptor().members;
        let own = written.fields().iter().filter(|(name, _)| {
            members.iter().any(|member| member.is_unwritten && member.is_called(name))
        });
        let inherited = base.into_iter().flat_map(|base| &base.unwritten);
        let inherited = inherited.filter(|(name, _)| written.field(name).is_none());
        part.unwritten = inherited.chain(own).cloned().collect();
        for (name, value) in &part.unwritten {
            part.digest = digest(hash(part.digest, name), value, &mut part.bytes);
        }
        part
    }

    pub fn supplied(component: AnyComponent, element: &str) -> Self {
        Self { supplier: Some(element.into()), ..Self::new(Arc::new(component)) }
    }

    /// A component of a type that is not defined yet.
    pub fn pending(name: &str, value: Value) -> Self {
        Self::with_value(Arc::new(AnyComponent::new(Placeholder)), Some(value), Some(name.into()))
    }

    fn with_value(
        component: Arc<AnyComponent>,
        value: Option<Value>,
        pending: Option<Arc<str>>,
    ) -> Self {
        let mut bytes = size_of::<Self>() as u64;
        let seed = hash(0, pending.as_deref().unwrap_or(component.ty().name()));
        let digest = value.as_ref().map_or(seed, |value| digest(seed, value, &mut bytes));
        let (supplier, paths, at) = (None, Vec::new(), At::CODE);
        Self {
            component,
            value,
            unwritten: Vec::new(),
            digest,
            bytes,
            supplier,
            paths,
            at,
            pending,
        }
    }

    pub fn name(&self) -> &str {
        self.pending.as_deref().unwrap_or(self.component.ty().name())
    }
}

/// An entity of a compiled prefab or scene.
#[derive(Clone, Default)]
pub(super) struct Node {
    pub name: Option<Arc<str>>,
    /// The prefab that this is, or is an instance of.
    pub prefab: Option<Arc<str>>,
    /// Identifies the node and its version, for reloads. `None` for a child that was added by the overrides given to
    /// `Factory::spawn_with`.
    pub origin: Option<Origin>,
    pub parts: Vec<Arc<Part>>,
    pub children: Vec<Arc<Node>>,
    pub size: Size,
    /// A hash of the node's values and those of its descendants. Unlike the version in `origin`, it does not
    /// depend on where the node is defined.
    pub content: u64,
    pub expansions: Vec<Expansion>,
    /// If an extension made this node, the element of the parent that was expanded.
    pub expanded_from: Option<Arc<str>>,
}

/// An element that an extension has expanded into children of a node.
#[derive(Clone)]
pub(super) struct Expansion {
    pub element: Arc<str>,
    pub fields: Arc<Value>,
    /// The overrides written for those children since, in order. They are applied again if a derived prefab
    /// expands the element anew.
    pub overrides: Vec<Arc<Prefab>>,
}

/// The size of the tree of entities that a node spawns, including its own entity.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub entities: u64,
    pub bytes: u64,
    pub depth: u32,
}

impl Node {
    /// Computes the size and the content hash. Given a `definition`, the hash that identifies the node across reloads,
    /// it also sets the origin.
    pub fn finish(&mut self, definition: Option<u64>) {
        let own = size_of::<Self>() as u64;
        let parts: u64 = self.parts.iter().map(|part| part.bytes).sum();
        self.size = Size { entities: 1, bytes: own + parts, depth: 1 };
        let mut version = self.parts.iter().fold(0, |seed, part| mix(seed, part.digest));
        self.content = version;
        for child in &self.children {
            self.content =
                mix(hash(self.content, child.name.as_deref().unwrap_or("")), child.content);
            self.size.entities += child.size.entities;
            self.size.bytes += child.size.bytes;
            self.size.depth = self.size.depth.max(child.size.depth + 1);
            version = child
                .origin
                .iter()
                .fold(version, |seed, o| mix(mix(seed, o.definition), o.version));
        }
        // The node's name is part of the path of every descendant.
        self.size.bytes += self.size.entities * self.name.as_deref().map_or(0, str::len) as u64;
        if let Some(definition) = definition {
            self.origin = Some(Origin { definition, version });
        }
    }

    pub fn part(&self, name: &str) -> Option<&Part> {
        self.parts.iter().map(|part| &**part).find(|part| part.name() == name)
    }

    /// A number that distinguishes a child from its siblings, in every version of its parent.
    pub fn slot(&self) -> u64 {
        match (&self.name, self.origin) {
            (Some(name), _) => hash(0, name),
            (None, origin) => origin.map_or(0, |origin| origin.definition),
        }
    }
}

pub(super) fn hash(seed: u64, text: &str) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), seed)
}

pub(super) fn mix(seed: u64, number: u64) -> u64 {
    xxh3_64_with_seed(&number.to_le_bytes(), seed)
}

/// Hashes a value, and adds an estimate of its memory to `bytes`. The recursion is safe because `Value::of` has limited
/// the value's depth.
fn digest(seed: u64, value: &Value, bytes: &mut u64) -> u64 {
    *bytes += size_of::<Value>() as u64;
    let mut text = |text: &str| {
        *bytes += text.len() as u64;
        hash(seed, text)
    };
    match value {
        Value::Entity(stand_in) if stand_in.space == SpaceId::PATHS => {
            mix(seed.wrapping_add(3), stand_in.local())
        }
        Value::None | Value::Entity(_) => mix(seed, 0),
        Value::Bool(flag) => mix(seed, u64::from(*flag) + 1),
        Value::Int(number) => mix(seed.wrapping_add(1), *number as u64),
        Value::Float(number) => mix(seed.wrapping_add(2), number.to_bits()),
        Value::Vector(numbers) => {
            numbers.iter().fold(seed, |seed, n| mix(seed, n.to_bits().into()))
        }
        Value::Text(words) | Value::BigInt(words) => text(words),
        Value::Key(key) => text(key.as_str()),
        Value::Variant(name, inner) => digest(text(name), inner, bytes),
        Value::List(items) => {
            items.iter().fold(mix(seed, items.len() as u64), |seed, item| digest(seed, item, bytes))
        }
        Value::Map(entries) => {
            entries.iter().fold(mix(seed, entries.len() as u64), |seed, (k, v)| {
                digest(digest(seed, k, bytes), v, bytes)
            })
        }
        Value::Struct(fields) => {
            fields.iter().fold(seed, |seed, (name, field)| digest(hash(seed, name), field, bytes))
        }
    }
}
