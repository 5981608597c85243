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
    /// A summary of each [`SHELF`] consecutive entries.
    pub(crate) shelves: Vec<Shelf>,
    /// Whether a space has been added or removed, or may have a new role, since the entries were last sorted and the
    /// shelves' `is_paused` was set.
    pub(crate) is_disarranged: bool,
}

/// How many consecutive entries are summarised together.
pub(crate) const SHELF: usize = 32;

/// What is known of some consecutive entries together, so that a step, a restore or a checksum passes over paused spaces
/// without reading each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shelf {
    /// This covers the entries' names and roles too. It is cleared whenever one of them may change.
    pub known: Known,
    /// Whether none of the spaces is updating. It holds only while the collection is not disarranged.
    pub is_paused: bool,
}

#[derive(Debug)]
pub(crate) struct Entry {
    /// What the space was called when it was inserted.
    pub name: SmolStr,
    pub role: Role,
    pub number: u64,
    /// Change the space only through [`lend`](Self::lend), which clears `known`, and clear the shelf's too.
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
            self.touch(position);
            return Some(std::mem::replace(self.entries[position].lend(), space));
        }
        self.positions.insert(space.name.clone(), self.entries.len());
        self.inserted += 1;
        let role = Role { updating: true, visible: true, layer: 0 };
        self.entries.push(Entry::new(space.name.clone(), role, self.inserted, space));
        self.shelves.resize_with(self.entries.len().div_ceil(SHELF), Shelf::default);
        self.disarrange(self.entries.len() - 1);
        None
    }

    /// Takes a space out.
    pub fn remove(&mut self, name: &str) -> Result<Space, Error> {
        let position = self.position(name)?;
        self.positions.remove(name);
        self.disarrange(position);
        self.disarrange(self.entries.len() - 1);
        let entry = self.entries.swap_remove(position);
        self.shelves.truncate(self.entries.len().div_ceil(SHELF));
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
        positions.into_iter().for_each(|position| self.touch(position));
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
        self.disarrange(position);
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
        self.lend_in_order(|_| true, |_| true)
    }

    /// The spaces to hand to [`Schedule::run`](crate::Schedule::run).
    pub fn updating(&mut self) -> impl Iterator<Item = &mut Space> {
        self.lend_in_order(|shelf| !shelf.is_paused, |role| role.updating)
    }

    /// The spaces to show, from back to front. They are `&mut`, so that their mirrors (derived
    /// state such as a spatial index) can be updated.
    pub fn visible(&mut self) -> impl Iterator<Item = &mut Space> {
        self.lend_in_order(|_| true, |role| role.visible)
    }

    #[cfg(feature = "save")]
    pub(crate) fn with_roles(&self) -> impl Iterator<Item = (&Space, Role)> {
        self.in_order().map(|entry| (&entry.space, entry.role))
    }

    fn position(&self, name: &str) -> Result<usize, Error> {
        let known = || self.entries.iter().map(|entry| entry.name.as_str());
        self.positions.get(name).copied().ok_or_else(|| Error::not_found(name, self.len(), known()))
    }

    /// Records that the space of an entry may change.
    fn touch(&mut self, position: usize) {
        self.shelves[position / SHELF].known = Known::default();
    }

    /// Records that an entry may get another name or role.
    fn disarrange(&mut self, position: usize) {
        self.touch(position);
        self.is_disarranged = true;
    }

    /// Whether the entries are by layer, then by order of insertion.
    pub(crate) fn is_sorted(&self) -> bool {
        !self.is_disarranged || self.entries.is_sorted_by_key(Entry::order)
    }

    /// The entries by layer, then by order of insertion. It allocates only if the order has changed since
    /// `arrange` last sorted them.
    pub(crate) fn in_order(&self) -> impl Iterator<Item = &Entry> + Clone {
        let split = if self.is_sorted() { self.entries.len() } else { 0 };
        let mut unsorted: Vec<_> = self.entries[split..].iter().collect();
        unsorted.sort_unstable_by_key(|entry| entry.order());
        self.entries[..split].iter().chain(unsorted)
    }

    /// Sorts the entries, and notes which shelves are paused.
    fn arrange(&mut self) {
        if !self.is_sorted() {
            self.entries.sort_unstable_by_key(Entry::order);
            self.positions
                .extend(self.entries.iter().enumerate().map(|(i, entry)| (entry.name.clone(), i)));
            self.shelves.fill(Shelf::default());
        }
        for (shelf, entries) in self.shelves.iter_mut().zip(self.entries.chunks(SHELF)) {
            shelf.is_paused = entries.iter().all(|entry| !entry.role.updating);
        }
        self.is_disarranged = false;
    }

    /// The spaces whose roles are wanted, in order. `may_have` is false for a shelf that is known to have none.
    fn lend_in_order(
        &mut self,
        may_have: impl Fn(&Shelf) -> bool,
        is_wanted: impl Fn(Role) -> bool + Copy,
    ) -> impl Iterator<Item = &mut Space> {
        if self.is_disarranged {
            self.arrange();
        }
        let shelves = self.shelves.iter_mut().zip(self.entries.chunks_mut(SHELF));
        shelves.filter(move |(shelf, _)| may_have(shelf)).flat_map(move |(shelf, entries)| {
            if entries.iter().any(|entry| is_wanted(entry.role)) {
                shelf.known = Known::default();
            }
            entries.iter_mut().filter(move |entry| is_wanted(entry.role)).map(Entry::lend)
        })
    }
}
