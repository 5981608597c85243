//! A set of entity indices in ascending order.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use super::memory::prefetch;

/// Up to this many members are stored inline, with no allocation. A map entry, with its key, then fills one cache line.
const INLINE: usize = 13;
/// Up to this many members, shifting a sorted list is faster than keeping a tree.
const FEW: usize = 256;

#[derive(Clone)]
pub(crate) enum IndexSet {
    /// The places after the members hold `u32::MAX`, which is no entity's index.
    Inline {
        len: u8,
        members: [u32; INLINE],
    },
    Few(Vec<u32>),
    Many(BTreeSet<u32>),
}

impl Default for IndexSet {
    fn default() -> Self {
        Self::empty().clone()
    }
}

/// Whether an entity's index is among the members. It compares them all, which avoids the branches of a search.
#[inline]
fn has(members: &[u32; INLINE], index: u32) -> bool {
    members.iter().fold(false, |found, &member| found | (member == index))
}

impl IndexSet {
    #[inline]
    pub(crate) fn empty() -> &'static Self {
        static EMPTY: IndexSet = IndexSet::Inline { len: 0, members: [u32::MAX; INLINE] };
        &EMPTY
    }

    #[inline]
    pub(super) fn insert(&mut self, index: u32) {
        match self {
            Self::Inline { len, members } if usize::from(*len) < INLINE => {
                if !has(members, index) {
                    let old = *members;
                    // Each place gets the median of the new index, its old value and its left neighbour. That inserts
                    // the index and shifts the later members with no branch.
                    members[0] = old[0].min(index);
                    for place in 1..INLINE {
                        members[place] = index.max(old[place - 1]).min(old[place]);
                    }
                    *len += 1;
                }
            }
            Self::Few(members) if members.len() < FEW => {
                if members.last().is_none_or(|&last| last < index) {
                    members.push(index);
                } else if let Err(gap) = members.binary_search(&index) {
                    members.insert(gap, index);
                }
            }
            Self::Many(members) => _ = members.insert(index),
            _ => self.grow_and_insert(index),
        }
    }

    #[cold]
    fn grow_and_insert(&mut self, index: u32) {
        *self = if self.len() < FEW {
            let mut members = Vec::with_capacity(FEW / 8);
            members.extend(self.iter());
            Self::Few(members)
        } else {
            Self::Many(self.iter().collect())
        };
        self.insert(index);
    }

    /// Removes a member, and returns whether the set is now empty.
    #[inline]
    pub(super) fn remove(&mut self, index: u32) -> bool {
        match self {
            Self::Inline { len, members } => {
                if has(members, index) {
                    let old = *members;
                    for place in 0..INLINE - 1 {
                        members[place] =
                            if old[place] < index { old[place] } else { old[place + 1] };
                    }
                    members[INLINE - 1] = u32::MAX;
                    *len -= 1;
                }
            }
            Self::Few(members) => {
                if let Ok(position) = members.binary_search(&index) {
                    members.remove(position);
                }
                // A set whose size hovers around the limit is not moved back and forth at every change.
                if members.len() < INLINE - 1 {
                    let mut inline = Self::default();
                    members.iter().for_each(|&member| inline.insert(member));
                    *self = inline;
                }
            }
            Self::Many(members) => _ = members.remove(&index),
        }
        self.len() == 0
    }

    /// The members as a sorted slice and a tree, at least one of which is empty.
    #[inline]
    fn parts(&self) -> (&[u32], &BTreeSet<u32>) {
        static NO_TREE: BTreeSet<u32> = BTreeSet::new();
        match self {
            Self::Inline { len, members } => (&members[..usize::from(*len)], &NO_TREE),
            Self::Few(members) => (members, &NO_TREE),
            Self::Many(members) => (&[], members),
        }
    }

    /// The lowest member that is greater than `index`.
    pub(super) fn first_after(&self, index: u32) -> Option<u32> {
        let (list, tree) = self.parts();
        let in_list = list.get(list.partition_point(|&member| member <= index));
        in_list.or_else(|| tree.range((Excluded(index), Unbounded)).next()).copied()
    }

    /// Prefetches the members, if they are in a list on the heap.
    #[inline]
    pub(super) fn prefetch_members(&self) {
        if let Self::Few(members) = self {
            prefetch(members.as_ptr().cast());
        }
    }

    pub(crate) fn contains(&self, index: u32) -> bool {
        let (list, tree) = self.parts();
        list.binary_search(&index).is_ok() || tree.contains(&index)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        let (list, tree) = self.parts();
        list.len() + tree.len()
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = u32> + Clone {
        let (list, tree) = self.parts();
        list.iter().chain(tree).copied()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_tree_as_it_grows_and_shrinks() {
        let mut dice = rand_pcg::Pcg32::seed_from_u64(0);
        for range in [10, 26, 40, 600] {
            let (mut set, mut tree) = (IndexSet::default(), BTreeSet::new());
            for step in 0..2000 {
                let index = dice.random_range(0..range);
                if dice.random_bool(if step < 1200 { 0.6 } else { 0.2 }) {
                    set.insert(index);
                    tree.insert(index);
                } else {
                    tree.remove(&index);
                    assert_eq!(set.remove(index), tree.is_empty());
                }
                assert!(set.iter().eq(tree.iter().copied()));
                assert_eq!(set.first_after(index), tree.range(index + 1..).next().copied());
                assert_eq!(set.contains(index ^ 1), tree.contains(&(index ^ 1)));
            }
        }
    }
}
