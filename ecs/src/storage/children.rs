//! The list of an entity's children.
//!
//! Users read the list as one ordered slice, so removing a child from the middle would move half of
//! the others. In a long list the child is only marked as removed, which leaves a *gap*, and many
//! gaps are closed together later.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;

use ahash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize, Serializer};
use spaces_derive::Component;

use crate::component::remap::{MapEntities, Mapper};
use crate::entity::Entity;

/// In a list up to this length, removing a child at once is cheaper than recording a gap.
const SHORT: usize = 64;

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
pub struct Children(List);

#[derive(Clone, Default, Deserialize)]
#[serde(from = "Vec<Entity>")]
struct List {
    /// A deque makes the oldest child as cheap to remove as the newest. It is always kept
    /// contiguous, so that it can be read as one slice.
    entries: VecDeque<Entity>,
    gaps: Option<Box<Gaps>>,
}

#[derive(Clone, Default)]
struct Gaps {
    /// The children that were removed but are still in `entries`. If a child was added again and so
    /// is listed twice, its earlier entry is the removed one.
    gone: Vec<Entity>,
    /// The entries without the gaps, if someone has read them since the last change.
    closed: OnceLock<Vec<Entity>>,
}

impl Gaps {
    fn closed(&self, entries: &VecDeque<Entity>) -> &Vec<Entity> {
        self.closed.get_or_init(|| {
            // A Bloom filter with one bit per child rules out most entries without a hash lookup.
            let mut suspects = vec![0_u64; (self.gone.len() / 4).next_power_of_two()];
            let words = suspects.len();
            let place = |entity: &Entity| {
                (entity.index() as usize / 64 % words, 1 << (entity.index() % 64))
            };
            let mut gone = HashMap::<u64, u32>::with_capacity(self.gone.len());
            for child in &self.gone {
                let (word, bit) = place(child);
                suspects[word] |= bit;
                *gone.entry(child.local()).or_default() += 1;
            }
            let mut is_gone = |entry: &Entity| {
                let (word, bit) = place(entry);
                if suspects[word] & bit == 0 {
                    return false;
                }
                let Some(left) = gone.get_mut(&entry.local()).filter(|left| **left > 0) else {
                    return false;
                };
                *left -= 1;
                true
            };
            let mut closed = Vec::with_capacity(entries.len() - self.gone.len());
            closed.extend(entries.iter().filter(|entry| !is_gone(entry)));
            closed
        })
    }
}

impl List {
    fn close_gaps(&mut self) {
        if let Some(mut gaps) = self.gaps.take() {
            gaps.closed(&self.entries);
            self.entries = gaps.closed.take().unwrap_or_default().into();
        }
    }

    /// Adopts the list without gaps, if a reader has built one, because the next change would make it stale.
    fn prepare_change(&mut self) {
        if self.gaps.as_ref().is_some_and(|gaps| gaps.closed.get().is_some()) {
            self.close_gaps();
        }
    }

    #[inline]
    fn as_slice(&self) -> &[Entity] {
        match &self.gaps {
            None => self.entries.as_slices().0,
            Some(gaps) => gaps.closed(&self.entries),
        }
    }
}

impl Children {
    pub(crate) fn new(children: Vec<Entity>) -> Self {
        Self(children.into())
    }

    /// The number of children. Unlike `len`, it does not build the list without gaps.
    pub(crate) fn count(&self) -> usize {
        self.0.entries.len() - self.0.gaps.as_ref().map_or(0, |gaps| gaps.gone.len())
    }

    pub(crate) fn push(&mut self, child: Entity) {
        self.0.prepare_change();
        let entries = &mut self.0.entries;
        entries.push_back(child);
        if !entries.as_slices().1.is_empty() {
            // Doubling the capacity delays the next time that the deque wraps around.
            entries.reserve(entries.len());
            entries.make_contiguous();
        }
    }

    /// Moves the last child to an earlier position.
    pub(crate) fn move_last_to(&mut self, position: usize) {
        self.0.close_gaps();
        let entries = self.0.entries.make_contiguous();
        if position < entries.len() {
            entries[position..].rotate_right(1);
        }
    }

    /// Takes out one of the children.
    pub(crate) fn remove(&mut self, child: Entity) {
        self.0.prepare_change();
        let List { entries, gaps } = &mut self.0;
        if entries.back() == Some(&child) {
            entries.pop_back();
        } else if gaps.is_none() && (entries.len() <= SHORT || entries[0] == child) {
            if let Some(position) = entries.iter().position(|&entry| entry == child) {
                entries.remove(position);
            }
        } else {
            let gaps = gaps.get_or_insert_default();
            gaps.gone.push(child);
            if 4 * gaps.gone.len() > 3 * entries.len() {
                self.0.close_gaps();
            }
        }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.0.close_gaps();
        self.0.entries.shrink_to_fit();
        self.0.entries.make_contiguous();
    }
}

impl Deref for Children {
    type Target = [Entity];

    #[inline]
    fn deref(&self) -> &[Entity] {
        self.0.as_slice()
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

impl From<Vec<Entity>> for List {
    fn from(entries: Vec<Entity>) -> Self {
        Self { entries: entries.into(), gaps: None }
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl Eq for List {}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

impl Serialize for List {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.as_slice().serialize(out)
    }
}

impl MapEntities for List {
    fn map_entities(&mut self, map: &mut Mapper<'_>) {
        self.close_gaps();
        self.entries.map_entities(map);
    }
}
