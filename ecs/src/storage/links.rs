//! The links that one type of relation makes between living entities, by their indices.
//!
//! The space keeps each target's sources up to date. The opposite direction is worked out when a query first
//! follows the relation, and is kept up to date only from then on, so a relation that nobody joins does not pay for it.

use std::sync::{LazyLock, OnceLock};

use ahash::HashMap;

use super::index_set::IndexSet;
use super::memory::CopyOnWrite;
use super::store::Storage;
use super::tree::Parent;
use crate::schema::ComponentType;

/// Stands for no entity. No slot has this index.
pub(crate) const NOBODY: u32 = u32::MAX;

/// The targets of each source. Most sources have one, which is then found with no hashing.
#[derive(Clone, Default)]
struct Targets {
    /// The lowest target of each source, or [`NOBODY`].
    lowest: Vec<u32>,
    others: HashMap<u32, IndexSet>,
}

impl Targets {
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

/// All the links of one type of relation.
#[derive(Clone, Default)]
pub(crate) struct Links {
    /// The sources of each target. No set is empty.
    sources: HashMap<u32, IndexSet>,
    targets: OnceLock<Targets>,
}

/// The links of each type of relation that a space has had, sorted by the type's rank. A snapshot shares each type's
/// links until either side changes them.
pub(crate) type AllLinks = Vec<(ComponentType, CopyOnWrite<Links>)>;

impl Links {
    #[inline]
    pub(crate) fn by_target(&self) -> &HashMap<u32, IndexSet> {
        &self.sources
    }

    #[inline]
    pub(crate) fn link(&mut self, target: u32, source: u32) {
        self.sources.entry(target).or_default().insert(source);
        if let Some(targets) = self.targets.get_mut() {
            targets.insert(source, target);
        }
    }

    pub(crate) fn unlink(&mut self, target: u32, source: u32) {
        if self.sources.get_mut(&target).is_some_and(|sources| sources.remove(source)) {
            self.sources.remove(&target);
        }
        if let Some(targets) = self.targets.get_mut() {
            targets.remove(source, target);
        }
    }

    /// Removes every link to a target, and returns their sources.
    pub(crate) fn unlink_all(&mut self, target: u32) -> IndexSet {
        let sources = self.sources.remove(&target).unwrap_or_default();
        if let Some(targets) = self.targets.get_mut() {
            sources.iter().for_each(|source| targets.remove(source, target));
        }
        sources
    }

    #[inline]
    fn targets(&self) -> &Targets {
        self.targets.get_or_init(|| {
            let mut targets = Targets::default();
            for (&target, sources) in &self.sources {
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
    sources: &'s HashMap<u32, IndexSet>,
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
        Self { tree: None, sources: &links.sources, lowest, others }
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

    /// All but the lowest target of a source, if it has several.
    #[inline(always)]
    pub(crate) fn other_targets(self, source: u32) -> Option<&'s IndexSet> {
        self.others?.get(&source)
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
        let sources = self.sources.get(&target).unwrap_or(IndexSet::empty());
        let all = children.iter().map(|child| child.index).chain(sources.iter());
        (children.len() + sources.len(), all)
    }
}
