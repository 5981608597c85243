//! The components that make the hierarchy and the names, and reading them.
//!
//! An entity has `Parent(p)` exactly when it is listed once in `p`'s `Children`, which is never
//! empty, and no entity is its own ancestor. Nothing here recurses, so depth is unlimited.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Deref;

use ahash::HashMap;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use spaces_derive::Component;

use crate::entity::Entity;
use crate::error::{Error, Subject};
use crate::key::NameHash;
use crate::storage::Storage;

/// The parent of an entity that has one. Read it in queries; set it with
/// [`Space::set_parent`](crate::Space::set_parent).
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[component(tracked, __managed)]
pub struct Parent(pub(crate) Entity);

impl Parent {
    /// The parent's handle.
    #[inline]
    pub fn get(&self) -> Entity {
        self.0
    }
}

/// The children of an entity that has some, in the order in which they were given to it.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// let mut harbour = Space::new("harbour");
/// let (ship, mast) = (harbour.spawn(()), harbour.spawn(()));
/// harbour.set_parent(mast, ship)?;
/// for (parent, children) in harbour.view::<(Entity, &Children)>() {
///     assert_eq!((parent, &children[..]), (ship, &[mast][..]));
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Component, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[component(tracked, __managed)]
// A deque makes the oldest child as cheap to remove as the newest. It is never left wrapped.
pub struct Children(pub(crate) VecDeque<Entity>);

impl Children {
    pub(crate) fn push(&mut self, child: Entity) {
        self.0.push_back(child);
        if !self.0.as_slices().1.is_empty() {
            // With as much room again, it is long before the next wrap.
            self.0.reserve(self.0.len());
            self.0.make_contiguous();
        }
    }

    pub(crate) fn remove(&mut self, child: Entity) {
        let from_both_ends = (0..self.0.len().div_ceil(2)).flat_map(|i| [i, self.0.len() - 1 - i]);
        if let Some(position) = from_both_ends.into_iter().find(|&i| self.0[i] == child) {
            self.0.remove(position);
        }
    }
}

impl Deref for Children {
    type Target = [Entity];

    #[inline]
    fn deref(&self) -> &[Entity] {
        self.0.as_slices().0
    }
}

impl<'a> IntoIterator for &'a Children {
    type Item = &'a Entity;
    type IntoIter = std::slice::Iter<'a, Entity>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The name of an entity that has one, unique among its siblings. Read it in queries; set it with
/// [`Space::set_name`](crate::Space::set_name).
#[derive(Component, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[component(tracked, __managed)]
pub struct Name(pub(crate) SmolStr);

impl Name {
    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Fails unless the text can be a name: it is not empty, `.` or `..`, and has no `/`.
    pub(crate) fn check(name: &str) -> Result<(), Error> {
        if matches!(name, "" | "." | "..") || name.contains('/') {
            return Err(Error::BadName { name: name.into() });
        }
        Ok(())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A name within a parent, or at the top of a space.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    parent: Option<u32>,
    name: NameHash,
}

impl Address {
    #[inline]
    pub(crate) fn new(parent: Option<Entity>, name: NameHash) -> Self {
        Self { parent: parent.map(Entity::index), name }
    }
}

/// The index of each named entity. It follows from `Name` and `Parent`, and is never iterated.
pub(crate) type NameIndex = HashMap<Address, u32>;

impl Storage {
    #[inline]
    pub(crate) fn parent(&self, entity: Entity) -> Option<Entity> {
        self.get::<Parent>(entity).map(Parent::get)
    }

    #[inline]
    pub(crate) fn children(&self, entity: Entity) -> &[Entity] {
        self.get::<Children>(entity).map_or(&[], Deref::deref)
    }

    pub(crate) fn name(&self, entity: Entity) -> Option<&str> {
        self.get::<Name>(entity).map(Name::as_str)
    }

    pub(crate) fn address(&self, entity: Entity) -> Option<Address> {
        self.name(entity).map(|name| Address::new(self.parent(entity), NameHash::of(name)))
    }

    /// The entity, its parent, and so on up.
    pub(crate) fn lineage(&self, entity: Entity) -> impl Iterator<Item = Entity> {
        std::iter::successors(Some(entity), |&entity| self.parent(entity))
    }

    /// The entity as a message shows it. An unnamed ancestor appears as its handle.
    #[cold]
    pub(crate) fn subject(&self, entity: Entity) -> Subject {
        const LEVELS: usize = 16;
        let path = self.name(entity).map(|_| {
            let label =
                |entity| self.name(entity).map_or_else(|| entity.to_string(), str::to_owned);
            let mut parts: Vec<_> = self.lineage(entity).take(LEVELS).map(label).collect();
            parts
                .push(if self.lineage(entity).nth(LEVELS).is_some() { "…" } else { "" }.to_owned());
            parts.reverse();
            parts.join("/").into()
        });
        Subject { entity, path }
    }

    /// The same for a living entity. An index travels in a register, where a handle would not.
    #[cold]
    pub(crate) fn subject_at(&self, index: u32) -> Subject {
        self.subject(self.slots.entity(index))
    }

    /// Checks the invariants of this module, and builds the index of names.
    pub(crate) fn validate_tree(&self) -> Result<NameIndex, &'static str> {
        let mut names = NameIndex::default();
        let (mut with_parent, mut reached) = (0, Vec::new());
        let managed = (0..self.tables.len()).filter(|&table| !self.tables[table].archetype().plain);
        for entity in managed.flat_map(|table| self.entities_of(table)) {
            if let Some(children) = self.get::<Children>(entity) {
                if children.is_empty() || children.len() != children.0.len() {
                    return Err("a list of children is empty or wrapped");
                }
                if self.parent(entity).is_none() {
                    reached.push(entity);
                }
            }
            with_parent += usize::from(self.parent(entity).is_some());
            if self.name(entity).is_some_and(|name| Name::check(name).is_err()) {
                return Err("a name is not valid");
            }
            if self.address(entity).is_some_and(|at| names.insert(at, entity.index).is_some()) {
                return Err("two siblings have one name");
            }
        }
        let mut seen = vec![false; if with_parent > 0 { self.slots.slots.len() } else { 0 }];
        let mut children = 0;
        while let Some(parent) = reached.pop() {
            for &child in self.children(parent) {
                if self.parent(child) != Some(parent)
                    || std::mem::replace(&mut seen[child.index as usize], true)
                {
                    return Err("a child has another parent, or is listed twice");
                }
                children += 1;
                reached.push(child);
            }
        }
        if children != with_parent {
            return Err("an entity is its own ancestor, or is not among its parent's children");
        }
        Ok(names)
    }
}
