//! An optional container for many named spaces.

use std::sync::OnceLock;

use ahash::HashMap;
use smol_str::SmolStr;

use crate::entity::Entity;
use crate::error::Error;
use crate::space::Space;

/// Whether a space in a [`Spaces`] is updated and shown, and in which layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Role {
    /// Whether [`Spaces::updating`] includes the space.
    pub updating: bool,
    /// Whether [`Spaces::visible`] includes the space.
    pub visible: bool,
    /// Higher layers come later, and so lie on top.
    pub layer: i32,
}

/// Spaces by name, each updating, visible, both or neither.
///
/// They are listed by layer, and within a layer in the order in which they were inserted.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// let mut spaces = Spaces::new();
/// spaces.insert(Space::new("level"));
/// spaces.insert(Space::new("menu"));
/// spaces.role_mut("menu")?.layer = 1;
///
/// // Pause: the level stands still, and shows behind the menu.
/// spaces.role_mut("level")?.updating = false;
/// Schedule::new().run(spaces.updating(), 0.016)?;
/// assert_eq!(spaces.get("level")?.time().step(), 0);
/// assert!(spaces.visible().map(|space| space.name().to_owned()).eq(["level", "menu"]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Spaces {
    pub(crate) entries: Vec<Entry>,
    pub(crate) positions: HashMap<SmolStr, usize>,
    pub(crate) inserted: u64,
    pub(crate) is_snapshot: bool,
}

#[derive(Debug)]
pub(crate) struct Entry {
    /// What the space was called when it was inserted.
    pub name: SmolStr,
    pub role: Role,
    pub number: u64,
    /// Change the space only through [`lend`](Self::lend), which clears `known`.
    pub space: Space,
    pub known: Known,
}

/// Results that are cached until a space is next borrowed mutably, so that a paused space costs
/// almost nothing to copy or hash.
#[derive(Clone, Debug, Default)]
pub(crate) struct Known {
    /// Two spaces with the same version have equal state. The version is `None` for a space that could change without a
    /// mutable borrow.
    pub version: OnceLock<Option<u64>>,
    pub checksum: OnceLock<u64>,
}

impl Entry {
    pub(crate) fn new(name: SmolStr, role: Role, number: u64, space: Space) -> Self {
        Self { name, role, number, space, known: Known::default() }
    }

    #[inline]
    pub(crate) fn lend(&mut self) -> &mut Space {
        self.known = Known::default();
        &mut self.space
    }

    fn order(&self) -> (i32, u64) {
        (self.role.layer, self.number)
    }
}

impl Spaces {
    /// An empty collection.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many spaces there are.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds a space under its current name: updating, visible and in layer 0. If a space of that
    /// name exists, the new space takes over its role and the old space is returned. Nothing is
    /// copied.
    pub fn insert(&mut self, space: Space) -> Option<Space> {
        if let Some(&position) = self.positions.get(space.name()) {
            return Some(std::mem::replace(self.entries[position].lend(), space));
        }
        self.positions.insert(space.name.clone(), self.entries.len());
        self.inserted += 1;
        let role = Role { updating: true, visible: true, layer: 0 };
        self.entries.push(Entry::new(space.name.clone(), role, self.inserted, space));
        None
    }

    /// Takes a space out.
    pub fn remove(&mut self, name: &str) -> Result<Space, Error> {
        let position = self.position(name)?;
        self.positions.remove(name);
        let entry = self.entries.swap_remove(position);
        if let Some(moved) = self.entries.get(position) {
            self.positions.insert(moved.name.clone(), position);
        }
        Ok(entry.space)
    }

    /// Whether a space has this name.
    pub fn contains(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// The space of this name, or an error that suggests the most similar name.
    pub fn get(&self, name: &str) -> Result<&Space, Error> {
        Ok(&self.entries[self.position(name)?].space)
    }

    /// The space of this name, or an error that suggests the most similar name.
    pub fn get_mut(&mut self, name: &str) -> Result<&mut Space, Error> {
        Ok(self.get_many_mut([name])?.into_iter().next().expect("one was asked for"))
    }

    /// Several different spaces at once, as a transfer needs.
    pub fn get_many_mut<const N: usize>(
        &mut self,
        names: [&str; N],
    ) -> Result<[&mut Space; N], Error> {
        let mut positions = [0; N];
        for (i, name) in names.into_iter().enumerate() {
            positions[i] = self.position(name)?;
            if names[..i].contains(&name) {
                return Err(Error::Ambiguous { kind: "space asked for", name: name.into() });
            }
        }
        let entries = self.entries.get_disjoint_mut(positions).expect("the names differ");
        Ok(entries.map(Entry::lend))
    }

    /// A space's role.
    pub fn role(&self, name: &str) -> Result<Role, Error> {
        Ok(self.entries[self.position(name)?].role)
    }

    /// A space's role, to change.
    pub fn role_mut(&mut self, name: &str) -> Result<&mut Role, Error> {
        let position = self.position(name)?;
        Ok(&mut self.entries[position].role)
    }

    /// The object at an address such as `crypt:/vault/door`.
    pub fn find(&self, address: &str) -> Result<(&Space, Entity), Error> {
        let (name, _) = address
            .split_once(":/")
            .ok_or_else(|| Error::BadAddress { address: address.into() })?;
        let space = self.get(name)?;
        Ok((space, space.find(&address[name.len() + 1..])?))
    }

    /// All the spaces.
    pub fn iter(&self) -> impl Iterator<Item = &Space> + Clone {
        self.in_order().map(|entry| &entry.space)
    }

    /// All the spaces.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Space> {
        self.in_order_mut().map(Entry::lend)
    }

    /// The spaces to hand to [`Schedule::run`](crate::Schedule::run).
    pub fn updating(&mut self) -> impl Iterator<Item = &mut Space> {
        self.in_order_mut().filter(|entry| entry.role.updating).map(Entry::lend)
    }

    /// The spaces to show, from back to front. They are `&mut`, so that their mirrors (derived
    /// state such as a spatial index) can be updated.
    pub fn visible(&mut self) -> impl Iterator<Item = &mut Space> {
        self.in_order_mut().filter(|entry| entry.role.visible).map(Entry::lend)
    }

    #[cfg(feature = "save")]
    pub(crate) fn with_roles(&self) -> impl Iterator<Item = (&Space, Role)> {
        self.in_order().map(|entry| (&entry.space, entry.role))
    }

    fn position(&self, name: &str) -> Result<usize, Error> {
        let known = || self.entries.iter().map(|entry| entry.name.as_str());
        self.positions.get(name).copied().ok_or_else(|| Error::not_found(name, self.len(), known()))
    }

    /// The entries by layer, then by order of insertion. It allocates only if the order has changed since
    /// `in_order_mut` last sorted them.
    pub(crate) fn in_order(&self) -> impl Iterator<Item = &Entry> + Clone {
        let split =
            if self.entries.is_sorted_by_key(Entry::order) { self.entries.len() } else { 0 };
        let mut unsorted: Vec<_> = self.entries[split..].iter().collect();
        unsorted.sort_unstable_by_key(|entry| entry.order());
        self.entries[..split].iter().chain(unsorted)
    }

    fn in_order_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        if !self.entries.is_sorted_by_key(Entry::order) {
            self.entries.sort_unstable_by_key(Entry::order);
            self.positions
                .extend(self.entries.iter().enumerate().map(|(i, entry)| (entry.name.clone(), i)));
        }
        self.entries.iter_mut()
    }
}
