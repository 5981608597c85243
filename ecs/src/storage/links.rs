//! The links that one type of relation makes between living entities, by their indices. A link goes from its *source*,
//! the entity that has the relation component, to a *target*, an entity that the component refers to.
//!
//! The space keeps each target's sources up to date. The opposite direction is worked out when a query first follows
//! the relation, and is kept up to date only from then on, so a relation that no query follows does not pay for it.

use std::sync::{LazyLock, OnceLock};

use ahash::HashMap;

use super::batched::{BATCH, Batched};
use super::index_set::IndexSet;
use super::memory::{CopyOnWrite, prefetch};
use super::store::Storage;
use super::tree::Parent;
use crate::schema::ComponentType;

/// Stands for no entity. No slot has this index.
pub(crate) const NOBODY: u32 = u32::MAX;
/// A batch of updates prefetches in an index of at least this many targets.
const PREFETCHED_TARGETS: usize = 2048;

/// The targets of each source. Most sources have one, which is then found with no hashing.
#[derive(Clone, Default)]
struct Targets {
    /// The lowest target of each source, or [`NOBODY`].
    lowest: Vec<u32>,
    others: HashMap<u32, IndexSet>,
}

impl Targets {
    #[inline]
    fn insert(&mut self, source: u32, target: u32) {
        if self.lowest.len() <= source as usize {
            self.lowest.resize(source as usize + 1, NOBODY);
        }
        let lowest = &mut self.lowest[source as usize];
        let other = target.max(*lowest);
        *lowest = target.min(*lowest);
        if other != NOBODY && other != *lowest {
            self.others.entry(source).or_default().insert(other);
        }
    }

    fn remove(&mut self, source: u32, target: u32) {
        let Some(lowest) = self.lowest.get_mut(source as usize) else { return };
        let others = if self.others.is_empty() { None } else { self.others.get_mut(&source) };
        let mut leaving = target;
        if *lowest == target {
            leaving = others.as_ref().and_then(|others| others.iter().next()).unwrap_or(NOBODY);
            *lowest = leaving;
        }
        if others.is_some_and(|others| others.remove(leaving)) {
            self.others.remove(&source);
        }
    }
}

/// The sources of each target. No set is empty.
type Sources = HashMap<u32, IndexSet>;

/// A link to add to [`Sources`], or to remove from it.
#[derive(Clone, Copy)]
struct Update {
    target: u32,
    source: u32,
    is_added: bool,
}

impl Update {
    #[inline(always)]
    fn apply(self, all: &mut Sources) {
        if self.is_added {
            add_source(all, self.target, self.source);
        } else {
            remove_source(all, self.target, self.source);
        }
    }
}

#[inline]
fn add_source(all: &mut Sources, target: u32, source: u32) {
    all.entry(target).or_default().insert(source);
}

#[inline]
fn remove_source(all: &mut Sources, target: u32, source: u32) {
    if all.get_mut(&target).is_some_and(|sources| sources.remove(source)) {
        all.remove(&target);
    }
}

#[inline(never)]
fn apply_all(all: &mut Sources, updates: &[Update]) {
    // A small index stays in the CPU cache.
    if all.len() >= PREFETCHED_TARGETS {
        let mut sets = [IndexSet::empty(); BATCH];
        for (set, update) in sets.iter_mut().zip(updates) {
            *set = all.get(&update.target).unwrap_or(IndexSet::empty());
            // A set may straddle two cache lines. The look-up has loaded the first, so prefetch the second.
            prefetch(std::ptr::from_ref(*set).wrapping_add(1).cast::<u8>().wrapping_sub(1));
        }
        sets.iter().take(updates.len()).for_each(|set| set.prefetch_members());
    }
    updates.iter().for_each(|update| update.apply(all));
}

/// All the links of one type of relation.
#[derive(Default)]
pub(crate) struct Links {
    sources: Batched<Sources, Update>,
    targets: OnceLock<Targets>,
}

impl Clone for Links {
    fn clone(&self) -> Self {
        Self { sources: Batched::new(self.by_target().clone()), targets: self.targets.clone() }
    }
}

/// The links of each type of relation that a space has had, sorted by `ComponentType::rank`. A snapshot shares each
/// type's links until either side changes them.
pub(crate) type AllLinks = Vec<(ComponentType, CopyOnWrite<Links>)>;

impl Links {
    #[inline]
    pub(crate) fn by_target(&self) -> &Sources {
        self.sources.get(apply_all, || unreachable!("updating links does not panic"))
    }

    /// Applies an update at once, unless others are queued before it. Spawning and despawning read the index between
    /// their updates, so starting a batch would only slow them down.
    #[inline(always)]
    fn update(&mut self, update: Update) {
        match self.sources.current_mut() {
            Some(sources) => update.apply(sources),
            None => self.sources.queue(apply_all).push(update),
        }
    }

    #[inline]
    pub(crate) fn link(&mut self, target: u32, source: u32) {
        self.update(Update { target, source, is_added: true });
        if let Some(targets) = self.targets.get_mut() {
            targets.insert(source, target);
        }
    }

    #[inline]
    pub(crate) fn unlink(&mut self, target: u32, source: u32) {
        self.update(Update { target, source, is_added: false });
        if let Some(targets) = self.targets.get_mut() {
            targets.remove(source, target);
        }
    }

    /// Makes the next updates go into the queue, to be applied as a batch. Call it before a source's relation is
    /// replaced.
    #[inline]
    pub(crate) fn begin_batch(&mut self) {
        self.sources.queue(apply_all);
    }

    /// Moves the link of a source that has at most one. Returns false, and does nothing, unless the map from sources
    /// to targets exists and has that link.
    #[inline(always)]
    pub(crate) fn retarget(&mut self, source: u32, target: u32) -> bool {
        let targets = self.targets.get_mut();
        let Some(lowest) = targets.and_then(|all| all.lowest.get_mut(source as usize)) else {
            return false;
        };
        if *lowest == NOBODY {
            return false;
        }
        let old = Update { target: std::mem::replace(lowest, target), source, is_added: false };
        let queue = self.sources.queue(apply_all);
        queue.push(old);
        queue.push(Update { target, source, is_added: true });
        true
    }

    /// Removes every link to a target, and returns their sources.
    pub(crate) fn unlink_all(&mut self, target: u32) -> IndexSet {
        self.by_target();
        let all = self.sources.current_mut().expect("reading has applied the queued updates");
        let sources = all.remove(&target).unwrap_or_default();
        if let Some(targets) = self.targets.get_mut() {
            sources.iter().for_each(|source| targets.remove(source, target));
        }
        sources
    }

    #[inline]
    fn targets(&self) -> &Targets {
        self.targets.get_or_init(|| {
            let mut targets = Targets::default();
            for (&target, sources) in self.by_target() {
                sources.iter().for_each(|source| targets.insert(source, target));
            }
            targets
        })
    }
}

/// A relation or the hierarchy, ready to be followed either way. In the hierarchy, a child is the source and its
/// parent the target.
#[derive(Clone, Copy)]
pub(crate) struct Graph<'s> {
    /// The storage, if this is the hierarchy. The other fields are then empty.
    tree: Option<&'s Storage>,
    links: &'s Links,
    lowest: &'s [u32],
    /// `None` if no source has several targets.
    others: Option<&'s HashMap<u32, IndexSet>>,
}

impl<'s> Graph<'s> {
    /// The graph of [`Parent`] or of a relation. The graph of any other type has no links.
    #[inline]
    pub(crate) fn of(ty: ComponentType, storage: &'s Storage, all: Option<&'s AllLinks>) -> Self {
        static NONE: LazyLock<Links> = LazyLock::new(Links::default);
        let found = all.and_then(|all| all.iter().find(|(other, _)| *other == ty));
        let links = found.map_or_else(|| &*NONE, |(_, links)| links);
        let tree = (ty == ComponentType::of::<Parent>()).then_some(storage);
        Self { tree, ..Self::of_links(links) }
    }

    #[inline]
    pub(crate) fn of_links(links: &'s Links) -> Self {
        let Targets { lowest, others } = links.targets();
        let others = (!others.is_empty()).then_some(others);
        Self { tree: None, links, lowest, others }
    }

    /// Whether any source has several targets.
    #[inline(always)]
    pub(crate) fn has_forks(self) -> bool {
        self.others.is_some()
    }

    /// The lowest target of a source in a relation, or [`NOBODY`].
    #[inline(always)]
    pub(crate) fn lowest_target(self, source: u32) -> u32 {
        self.lowest.get(source as usize).copied().unwrap_or(NOBODY)
    }

    /// The lowest target of every source, by entity index. The slice may end before the last entity.
    #[inline(always)]
    pub(crate) fn lowest_targets(self) -> &'s [u32] {
        self.lowest
    }

    /// All but the lowest target of a source, if it has several.
    #[inline(always)]
    pub(crate) fn other_targets(self, source: u32) -> Option<&'s IndexSet> {
        /// Most relations have no such source, so the hashing is kept out of the query's inner loop.
        #[cold]
        #[inline(never)]
        fn look_up(others: &HashMap<u32, IndexSet>, source: u32) -> Option<&IndexSet> {
            others.get(&source)
        }
        look_up(self.others?, source)
    }

    /// The next of a source's targets in a relation, in ascending order.
    #[inline(always)]
    pub(crate) fn target_after(self, source: u32, target: u32) -> Option<u32> {
        self.other_targets(source)?.first_after(target)
    }

    /// A source's targets, in ascending order.
    pub(crate) fn targets(self, source: u32) -> impl Iterator<Item = u32> + use<'s> {
        let lowest = match self.tree {
            Some(tree) => tree.parent(tree.slots().entity(source)).map(|parent| parent.index),
            None => Some(self.lowest_target(source)).filter(|&target| target != NOBODY),
        };
        lowest.into_iter().chain(self.other_targets(source).into_iter().flat_map(IndexSet::iter))
    }

    pub(crate) fn has_link(self, source: u32, target: u32) -> bool {
        self.targets(source).next() == Some(target)
            || self.other_targets(source).is_some_and(|others| others.contains(target))
    }

    pub(crate) fn count_targets(self, source: u32) -> usize {
        self.targets(source).take(1).count() + self.other_targets(source).map_or(0, IndexSet::len)
    }

    /// How many sources a target has, and their indices.
    #[inline]
    pub(crate) fn sources(self, target: u32) -> (usize, impl Iterator<Item = u32> + use<'s>) {
        let children = self.tree.map_or(&[][..], |tree| tree.children(tree.slots().entity(target)));
        let sources = self.links.by_target().get(&target).unwrap_or(IndexSet::empty());
        let all = children.iter().map(|child| child.index).chain(sources.iter());
        (children.len() + sources.len(), all)
    }
}
