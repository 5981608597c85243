//! The components that make the hierarchy and the names, and reading them.
//!
//! An entity has `Parent(p)` exactly when it is listed once in `p`'s `Children`, which is never
//! empty, and no entity is its own ancestor. Nothing here recurses, so depth is unlimited.

use std::fmt;
use std::ops::Deref;

use ahash::HashMap;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use spaces_derive::Component;

use super::children::Children;
use super::store::Storage;
use super::table::Table;
use crate::entity::Entity;
use crate::error::{Error, Subject};
use crate::key::NameHash;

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
    pub(crate) fn of(parent: Option<Entity>, name: &Name) -> Self {
        Self::new(parent, NameHash::of(name.as_str()))
    }

    #[inline]
    pub(crate) fn new(parent: Option<Entity>, name: NameHash) -> Self {
        Self { parent: parent.map(Entity::index), name }
    }
}

/// Maps the address of each named entity to its entity index. The map is derived from `Name` and
/// `Parent`, and is never iterated.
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
        self.get::<Name>(entity).map(|name| Address::of(self.parent(entity), name))
    }

    /// The entity, its parent, and so on up.
    pub(crate) fn lineage(&self, entity: Entity) -> impl Iterator<Item = Entity> {
        std::iter::successors(Some(entity), |&entity| self.parent(entity))
    }

    /// The entity as an error message shows it. An unnamed ancestor appears as its handle.
    pub(crate) fn subject(&self, entity: Entity) -> Subject {
        Subject { entity, path: self.find(entity).and_then(|_| self.shown_path(entity.index)) }
    }

    /// Like `subject`, for a living entity of this table. Only a table with a library-managed component can hold names,
    /// so there is usually no search for a path. It reads no row, because a failed lookup would then wait for one more
    /// cache miss.
    #[inline(always)]
    pub(crate) fn subject_in(&self, table: &Table, entity: Entity) -> Subject {
        let path = if table.archetype().managed { self.shown_path(entity.index) } else { None };
        Subject { entity, path }
    }

    /// The path that error messages show for an entity, if it has a name. The parameter is an index
    /// because an index is passed in a register, and a handle is not.
    #[cold]
    #[inline(never)]
    fn shown_path(&self, index: u32) -> Option<Box<str>> {
        /// The most levels that are shown. This bounds the work, since a caller may well discard
        /// the error.
        const LEVELS: usize = 16;
        let entity = self.slots.entity(index);
        self.name(entity)?;
        let mut lineage = self.lineage(entity).fuse();
        let levels: [_; LEVELS] = std::array::from_fn(|_| lineage.next());
        let mut path = String::with_capacity(64);
        path.extend(lineage.next().map(|_| '…'));
        for &entity in levels.iter().rev().flatten() {
            path.push('/');
            match self.name(entity) {
                Some(name) => path.push_str(name),
                None => path.push_str(&entity.to_string()),
            }
        }
        Some(path.into())
    }

    /// Frees the spare capacity of all lists of children.
    pub(crate) fn shrink_children(&mut self) {
        let lists = self.tables.iter_mut().filter_map(|table| table.column_mut::<Children>());
        lists.flatten().for_each(Children::shrink_to_fit);
    }

    /// Checks the invariants of this module, and builds the index of names.
    pub(crate) fn validate_tree(&self) -> Result<NameIndex, &'static str> {
        let mut names = NameIndex::default();
        let (mut with_parent, mut reached) = (0, Vec::new());
        let managed = (0..self.tables.len()).filter(|&table| !self.tables[table].archetype().plain);
        for entity in managed.flat_map(|table| self.entities_of(table)) {
            if let Some(children) = self.get::<Children>(entity) {
                if children.is_empty() || children.len() != children.count() {
                    return Err("a list of children is empty, or is not as long as it says");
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
