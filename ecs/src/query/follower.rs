//! The way from the rows of one table to the targets that a [join](super::join) asks for.
//!
//! A follower lasts for one loop over a table, or for one look-up. The graph cannot change meanwhile, so whatever it
//! has found out stays true.

use std::marker::PhantomData;

use ahash::HashSet;

use super::cursor::{Query, Scope};
use super::data::{QueryData, ReadOnlyData};
use super::filter::{QueryFilter, With};
use super::nearest::{Nearest, Reached};
use super::shortlist::Shortlist;
use super::targets::Targets;
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::{Graph, NOBODY, Parent, Since, SparseColumn, Table, Ticks};

/// A chain of links is followed directly for this many steps. A longer chain is left to [`Nearest`], which caches its
/// results.
const SHORT_CLIMB: usize = 24;
/// Finding a target's sources costs about as much as following this many rows.
const COST_OF_A_TARGET: usize = 8;

/// The columns of a target, and its row in them.
pub(super) type Found<'s, D> = (<D as QueryData>::Columns<'s>, usize);

/// A table whose rows have links to follow.
#[derive(Clone, Copy)]
pub struct Linked<'s> {
    pub(super) table: &'s Table,
    indices: &'s [u32],
    /// Which rows have a link, unless all do.
    pub(super) column: Option<&'s SparseColumn>,
    since: Since<'s>,
}

impl<'s> Linked<'s> {
    #[inline(always)]
    pub(super) fn find<R: Component>(
        ty: ComponentType,
        table: &'s Table,
        since: Since<'s>,
    ) -> Option<Self> {
        let column = With::<R>::rows(ty.id(), table, since)?;
        Some(Self { table, indices: table.indices(), column, since })
    }
}

/// Follows `R` to the targets that have `D` and pass `F`: for one step or, if `TRANSITIVE`, to the nearest.
pub struct Follower<'s, R, D: QueryData, F: QueryFilter, const TRANSITIVE: bool> {
    targets: Targets<'s, D, F>,
    links: LinksOf<'s, R>,
    /// The entity at which the last climb began, and the match that it reached. It is cached because siblings tend to
    /// be neighbours in their table.
    last_climb: (u32, Option<Reached>),
    nearest: Nearest,
    shortlist: Shortlist,
}

/// The links of the relation `R`, or of the hierarchy, and their changes.
struct LinksOf<'s, R> {
    graph: Graph<'s>,
    id: usize,
    since: Since<'s>,
    relation: PhantomData<fn() -> R>,
}

impl<R: Component> LinksOf<'_, R> {
    /// The index of the lowest target of the entity with the index `source`, which is in this row, or [`NOBODY`].
    #[inline(always)]
    fn lowest_target(&self, source: u32, table: &Table, row: usize) -> u32 {
        if R::RELATION {
            self.graph.lowest_target(source)
        } else {
            table.get::<Parent>(row).map_or(NOBODY, |parent| parent.get().index)
        }
    }

    #[inline(always)]
    fn has_several_targets(&self, source: u32) -> bool {
        #[cold]
        #[inline(never)]
        fn look_up(graph: &Graph<'_>, source: u32) -> bool {
            graph.other_targets(source).is_some()
        }
        R::RELATION && self.graph.has_forks() && look_up(&self.graph, source)
    }

    /// Whether a row has been given its link since the last look.
    #[inline]
    fn is_relinked(&self, table: &Table, row: usize) -> bool {
        let recent = table.recent(self.id, R::SPARSE, self.since);
        recent.is_some_and(|recent| recent.has(Ticks::CHANGED, row, R::SPARSE))
    }

    /// The indices of a table's entities that have been given their links since the last look.
    fn relinked_in<'t>(&'t self, table: &'t Table) -> impl Iterator<Item = u32> {
        let recent = table.recent(self.id, R::SPARSE, self.since);
        let rows = recent.into_iter().flat_map(|recent| recent.changed_rows(0..table.len()));
        rows.map(|row| table.indices()[row])
    }
}

impl<'s, R: Component, D: ReadOnlyData, F: QueryFilter, const TRANSITIVE: bool>
    Follower<'s, R, D, F, TRANSITIVE>
{
    /// Whether anything is asked about the targets' changes.
    const WATCHES: bool = D::WATCHES || F::WATCHES;

    #[inline(always)]
    pub(super) fn new(relation: ComponentType, targets: Query<'s, D, F>) -> Self {
        let Scope { storage, links, .. } = targets.scope();
        let graph = Graph::of(relation, storage, links);
        let since = targets.scope().look();
        Self {
            targets: Targets::new(targets),
            links: LinksOf { graph, id: relation.id(), since, relation: PhantomData },
            last_climb: (NOBODY, None),
            nearest: Nearest::default(),
            shortlist: Shortlist::default(),
        }
    }

    /// The target that a row is joined to, if it has one that matches.
    #[inline(always)]
    pub(super) fn follow(&mut self, linked: Linked<'s>, row: usize) -> Option<Found<'s, D>> {
        let source = *linked.indices.get(row)?;
        let mut target = self.links.lowest_target(source, linked.table, row);
        // If a source's link has changed since the last look, all of its target's components count as new.
        let is_new =
            Self::WATCHES && (linked.since.is_ever() || self.links.is_relinked(linked.table, row));
        if TRANSITIVE {
            let reached = self.nearest_from(source, target)?;
            return self.targets.fetch(reached.target, is_new || !reached.is_same_way);
        }
        if self.links.has_several_targets(source) {
            target = self.first_match(source, is_new)?;
        }
        self.targets.fetch(target, is_new)
    }

    #[inline(never)]
    fn first_match(&mut self, source: u32, is_new: bool) -> Option<u32> {
        self.links
            .graph
            .targets(source)
            .find(|&target| self.targets.fetch(target, is_new).is_some())
    }

    /// The nearest entity beyond a source that matches, whether or not it has changed.
    #[inline(always)]
    fn nearest_from(&mut self, source: u32, lowest_target: u32) -> Option<Reached> {
        if self.links.has_several_targets(source) {
            return self.search(source);
        }
        if self.last_climb.0 != lowest_target {
            self.last_climb = (lowest_target, self.climb(lowest_target));
        }
        self.last_climb.1
    }

    /// The nearest match from an entity on, which may be that entity.
    #[inline(always)]
    fn climb(&mut self, mut entity: u32) -> Option<Reached> {
        let (mut steps, mut is_same_way) = (0, true);
        while self.targets.fetch(entity, true).is_none() {
            let (table, row) = self.links.since.storage.row_at(entity)?;
            if steps == SHORT_CLIMB || self.links.has_several_targets(entity) {
                let beyond = self.search(entity)?;
                return Some(Reached { is_same_way: is_same_way && beyond.is_same_way, ..beyond });
            }
            is_same_way &= !(Self::WATCHES && self.links.is_relinked(table, row));
            entity = self.links.lowest_target(entity, table, row);
            steps += 1;
        }
        Some(Reached { target: entity, is_same_way })
    }

    #[inline(never)]
    fn search(&mut self, start: u32) -> Option<Reached> {
        let Self { targets, links, nearest, .. } = self;
        let mut is_match = |entity| targets.fetch(entity, true).is_some();
        let is_relinked = |entity| {
            let (table, row) =
                links.since.storage.row_at(entity).expect("only the living are linked");
            Self::WATCHES && links.is_relinked(table, row)
        };
        nearest.search(links.graph, start, &mut is_match, &is_relinked)
    }

    /// See [`QueryData::narrow`].
    #[inline(always)]
    pub(super) fn narrow(
        &mut self,
        table: &Table,
        word: usize,
        rows: &mut u64,
        rows_left: usize,
    ) -> usize {
        // Even a few matches often have most of a tree below them, so a shortlist pays only if just the changed matches
        // count.
        if TRANSITIVE && !Self::WATCHES {
            return word + 1;
        }
        let Self { targets, links, shortlist, .. } = self;
        shortlist.narrow(word, rows, rows_left, |budget| {
            Self::list(targets.query(), links, table, budget)
        })
    }

    /// All the rows of a table that may match, unless finding them costs more than following `budget` rows.
    #[inline(never)]
    fn list(
        targets: &Query<'s, D, F>,
        links: &LinksOf<'s, R>,
        table: &Table,
        budget: usize,
    ) -> Option<Vec<u32>> {
        let storage = links.since.storage;
        let most = budget / COST_OF_A_TARGET;
        let mut ahead = targets.few_indices(most, budget)?;
        let mut sources = Vec::new();
        if Self::WATCHES {
            let tables = if TRANSITIVE { storage.tables() } else { std::slice::from_ref(table) };
            let relinked = tables.iter().flat_map(|table| links.relinked_in(table));
            sources.extend(relinked.take(most + 1));
            if sources.len() > most {
                return None;
            }
        }
        if TRANSITIVE {
            ahead.extend(&sources);
        }

        let (mut left, mut seen) = (budget, HashSet::default());
        while let Some(target) = ahead.pop() {
            if TRANSITIVE && !seen.insert(target) {
                continue;
            }
            let (count, of_target) = links.graph.sources(target);
            left = left.checked_sub(COST_OF_A_TARGET + count)?;
            let start = sources.len();
            of_target.for_each(|source| sources.push(source));
            if TRANSITIVE {
                ahead.extend(&sources[start..]);
            }
        }
        let rows = sources.into_iter().filter_map(|source| storage.row_at(source));
        let here = rows.filter(|&(other, _)| std::ptr::eq(other, table));
        Some(here.map(|(_, row)| row as u32).collect())
    }
}
