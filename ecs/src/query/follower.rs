//! Follows the links from the rows of one table to the targets that a [join](super::join) asks for.
//!
//! A follower lasts for one loop over a table, or for one look-up. The graph cannot change meanwhile, so its caches
//! stay valid. A *look* is the moment with which change filters compare, usually the system's last run. Against
//! `look.ever()`, everything counts as changed.
//!
//! A *link* is a relation or a parent, and points from a *source* to a *target*. Of several targets, the *lowest* is
//! the one with the lowest entity index. A *climb* follows links until it reaches an entity that matches.

use std::marker::PhantomData;

use ahash::HashSet;

use super::access::passes_over_disabled;
use super::cursor::Query;
use super::data::{QueryData, ReadOnlyData};
use super::filter::{QueryFilter, With};
use super::nearest::Nearest;
use super::reroutes::Reroutes;
use super::shortlist::{Narrowing, Shortlist};
use super::targets::Targets;
use crate::component::Component;
use crate::schema::ComponentType;
use crate::storage::{
    CatchUp, Disabled, Graph, NOBODY, Parent, Since, SparseColumn, Table, Ticks, TypeKey,
};

/// A chain of links is followed directly for this many steps. A longer chain is left to [`Nearest`], which caches its
/// results.
const SHORT_CLIMB: usize = 24;
/// Finding a target's sources costs about as much as following this many rows.
const COST_OF_A_TARGET: usize = 8;
/// Finding a source's row costs about as much as testing this many rows against a bit set of targets.
const COST_OF_A_SOURCE: usize = 8;

/// The columns of a target, and its row in them.
pub(super) type Found<'s, D> = (<D as QueryData>::Columns<'s>, usize);

/// A table whose rows have links to follow.
#[derive(Clone, Copy)]
pub struct Linked<'s> {
    table: &'s Table,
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

/// The result of a climb to the nearest match.
#[derive(Clone, Copy)]
struct Reached {
    /// The entity index of the match.
    target: u32,
    /// The latest tick at which the climb may have been [rerouted](super::reroutes), if the join looks for changes.
    rerouted: u64,
}

/// Follows `R` to the targets that have `D` and pass `F`: for one step or, if `TRANSITIVE`, to the nearest.
pub struct Follower<'s, R, D: QueryData, F: QueryFilter, const TRANSITIVE: bool> {
    targets: Targets<'s, D, F>,
    links: LinksOf<'s, R>,
    /// The entity at which the last climb began, and the match that it reached. It is cached because siblings tend to
    /// be neighbours in their table.
    last_climb: (u32, Option<Reached>),
    nearest: Nearest,
    /// This exists if the join looks for changes, and has more than one entity to choose from.
    reroutes: Option<Reroutes<'s>>,
    shortlist: Shortlist,
}

/// The links of the relation `R`, or of the hierarchy.
struct LinksOf<'s, R> {
    graph: Graph<'s>,
    id: usize,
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
        R::RELATION && self.graph.has_forks() && self.graph.other_targets(source).is_some()
    }

    /// Whether a row has been given its link since a look.
    #[inline]
    fn is_relinked(&self, table: &Table, row: usize, since: Since<'_>) -> bool {
        let recent = table.recent(self.id, R::SPARSE, since);
        recent.is_some_and(|recent| recent.has(Ticks::CHANGED, row, R::SPARSE))
    }

    /// The indices of a table's entities that have been given their links since a look.
    fn relinked_in<'t>(&self, table: &'t Table, since: Since<'t>) -> impl Iterator<Item = u32> {
        let recent = table.recent(self.id, R::SPARSE, since);
        let rows = recent.into_iter().flat_map(|recent| recent.changed_rows(0..table.len()));
        rows.map(|row| table.indices()[row])
    }
}

/// The look to use beyond a route that may last have changed at the tick `rerouted`. After a restore, ticks cannot be
/// compared with an earlier mark, so every route counts as new.
#[inline(always)]
fn look_beyond(look: Since<'_>, rerouted: u64) -> Since<'_> {
    if rerouted > look.tick || look.catch_up == CatchUp::Rewound { look.ever() } else { look }
}

impl<'s, R: Component, D: ReadOnlyData, F: QueryFilter, const TRANSITIVE: bool>
    Follower<'s, R, D, F, TRANSITIVE>
{
    /// Whether the join's data or filter reads the targets' change ticks.
    const WATCHES: bool = D::WATCHES || F::WATCHES;

    #[inline(always)]
    pub(super) fn new(relation: ComponentType, targets: Query<'s, D, F>) -> Self {
        let scope = targets.scope();
        let graph = Graph::of(relation, scope.storage, scope.links);
        let can_be_rerouted = Self::WATCHES && (TRANSITIVE || graph.has_forks());
        Self {
            // A target that has been enabled again counts as new, so the changes that it missed while it was disabled
            // need not be looked up.
            targets: Targets::new(targets.looking(scope.look().with_disabled())),
            links: LinksOf { graph, id: relation.id(), relation: PhantomData },
            last_climb: (NOBODY, None),
            nearest: Nearest::default(),
            reroutes: can_be_rerouted.then(|| Reroutes::of::<(D, F)>(scope, relation)),
            shortlist: Shortlist::default(),
        }
    }

    /// The target that a row is joined to, if it has one that matches.
    #[inline(always)]
    pub(super) fn follow(&mut self, linked: Linked<'s>, row: usize) -> Option<Found<'s, D>> {
        let source = *linked.indices.get(row)?;
        let mut target = self.links.lowest_target(source, linked.table, row);
        let mut look = if Self::WATCHES { self.look_of(linked, row) } else { linked.since };
        if TRANSITIVE {
            let reached = self.nearest_from(source, target)?;
            return self.targets.fetch(reached.target, look_beyond(look, reached.rerouted));
        }
        loop {
            if Self::WATCHES && !look.is_ever() {
                look = self.look_at_target(source, target, look);
            }
            if let Some(found) = self.targets.fetch(target, look) {
                return Some(found);
            }
            if !R::RELATION {
                return None;
            }
            target = self.links.graph.target_after(source, target)?;
        }
    }

    /// See [`QueryData::follow_cached`]. This shortcut pays only for a single step to a source's lowest target, with no
    /// change detection.
    #[inline(always)]
    pub(super) fn follow_cached(&self, linked: Linked<'s>, row: usize) -> Option<Found<'s, D>> {
        if TRANSITIVE || Self::WATCHES {
            return None;
        }
        let source = *linked.indices.get(row)?;
        let target = if R::RELATION {
            *self.links.graph.lowest_targets().get(source as usize)?
        } else {
            linked.table.get::<Parent>(row)?.get().index
        };
        self.targets.fetch_cached(target)
    }

    /// The look with which one row's join compares. If the row has a new link, everything beyond it is new. If the row's
    /// entity was disabled at the last look, its own last look is an earlier one.
    #[inline]
    fn look_of(&self, linked: Linked<'s>, row: usize) -> Since<'s> {
        let Linked { table, since, .. } = linked;
        if since.is_ever() || self.links.is_relinked(table, row, since) {
            since.ever()
        } else {
            since.of_row(table, row)
        }
    }

    /// The look for one of a source's targets, and for the later targets too.
    #[inline]
    fn look_at_target(&mut self, source: u32, target: u32, look: Since<'s>) -> Since<'s> {
        if let Some(reroutes) = &mut self.reroutes
            && self.links.has_several_targets(source)
        {
            return look_beyond(look, reroutes.latest_match_change(target));
        }
        let disabled = || TypeKey::of(ComponentType::of::<Disabled>());
        let is_enabled_again = passes_over_disabled::<D, F>()
            && look.storage.latest_loss() > look.tick
            && look.storage.tick_of_loss(target, disabled()) > look.tick;
        if is_enabled_again { look.ever() } else { look }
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
        let (storage, mut steps, mut rerouted) = (self.targets.query().scope().storage, 0, 0);
        loop {
            let is_match = self.targets.is_match(entity);
            if Self::WATCHES
                && let Some(reroutes) = &mut self.reroutes
            {
                rerouted = reroutes.latest_match_change(entity).max(rerouted);
                if !is_match {
                    rerouted = reroutes.latest_link_change(entity).max(rerouted);
                }
            }
            if is_match {
                return Some(Reached { target: entity, rerouted });
            }
            let (table, row) = storage.row_at(entity)?;
            if steps == SHORT_CLIMB || self.links.has_several_targets(entity) {
                let beyond = self.search(entity)?;
                return Some(Reached { rerouted: rerouted.max(beyond.rerouted), ..beyond });
            }
            entity = self.links.lowest_target(entity, table, row);
            steps += 1;
        }
    }

    #[inline(never)]
    fn search(&mut self, start: u32) -> Option<Reached> {
        let Self { targets, links, nearest, reroutes, .. } = self;
        let is_match = &mut |entity| targets.is_match(entity);
        let target = nearest.search(links.graph, start, is_match)?;
        let rerouted = reroutes.as_mut().map_or(0, |all| all.latest_beyond(start, is_match));
        Some(Reached { target, rerouted })
    }

    /// See [`QueryData::narrow`].
    #[inline(always)]
    pub(super) fn narrow(
        &mut self,
        linked: Linked<'s>,
        word: usize,
        rows: &mut u64,
        rows_left: usize,
    ) -> usize {
        // A shortlist is the set of rows below the matching targets. In a tree, even a few targets often have most rows
        // below them, so it pays only if a change filter leaves just the changed targets.
        if TRANSITIVE && !Self::WATCHES {
            return word + 1;
        }
        if let Some(budget) = self.shortlist.budget_of_next_try(word, *rows, rows_left)
            && let Some(narrowing) = self.start_from_targets(linked, budget, rows_left)
        {
            self.shortlist.set(narrowing);
        }
        let (links, table) = (&self.links, linked.table);
        let target_of = |source, row| links.lowest_target(source, table, row);
        self.shortlist.narrow(word, rows, linked.indices, target_of)
    }

    /// Lists the matching targets, and from them finds a way to rule rows out. It gives up if that costs more than
    /// following `budget` rows.
    #[inline(never)]
    fn start_from_targets(
        &self,
        linked: Linked<'s>,
        budget: usize,
        rows_left: usize,
    ) -> Option<Narrowing> {
        let most = budget / COST_OF_A_TARGET;
        let mut targets = self.targets.query().few_indices(most, budget)?;
        let mut sources = Vec::new();
        if Self::WATCHES {
            self.list_new_routes(linked, budget, &mut sources, &mut targets)?;
        } else if !self.links.graph.has_forks() {
            let mut cost = 0;
            let has_many_sources = targets.iter().any(|&target| {
                cost += COST_OF_A_SOURCE * (1 + self.links.graph.sources(target).0);
                cost > rows_left
            });
            if has_many_sources {
                return Narrowing::to_targets(&targets, budget);
            }
        }

        let (mut left, mut seen) = (budget, HashSet::default());
        while let Some(target) = targets.pop() {
            if TRANSITIVE && !seen.insert(target) {
                continue;
            }
            let (count, of_target) = self.links.graph.sources(target);
            left = left.checked_sub(COST_OF_A_TARGET + count)?;
            let start = sources.len();
            of_target.for_each(|source| sources.push(source));
            if TRANSITIVE {
                targets.extend(&sources[start..]);
            }
        }
        let rows = sources.into_iter().filter_map(|source| linked.since.storage.row_at(source));
        let here = rows.filter(|&(table, _)| std::ptr::eq(table, linked.table));
        Some(Narrowing::to_rows(here.map(|(_, row)| row as u32).collect()))
    }

    /// Lists the entities that may pass a change filter although no target's value was written. Single entities are
    /// added to `sources`. If all the sources of a target may pass, that target is added to `targets`. Returns `None`
    /// if that costs more than following `budget` rows.
    fn list_new_routes(
        &self,
        Linked { table, since, .. }: Linked<'s>,
        budget: usize,
        sources: &mut Vec<u32>,
        targets: &mut Vec<u32>,
    ) -> Option<()> {
        let (storage, most) = (since.storage, budget / COST_OF_A_TARGET);
        let losses = storage.losses_after(since.tick);
        if losses.len() > most || (self.reroutes.is_some() && since.catch_up == CatchUp::Rewound) {
            return None;
        }
        targets.extend(losses.iter().map(|loss| loss.entity.index).filter(|&index| {
            // A dead entity has no sources.
            storage.row_at(index).is_some()
        }));
        if let Some(reroutes) = &self.reroutes {
            reroutes.list_gains(since.tick, budget, targets)?;
        }

        let tables = if TRANSITIVE { storage.tables() } else { std::slice::from_ref(table) };
        let relinked = tables.iter().flat_map(|table| self.links.relinked_in(table, since));
        sources.extend(relinked.take(most + 1));
        if TRANSITIVE {
            targets.extend(&*sources);
        }
        let returned = since.rows_catching_up(table).map(|row| table.indices()[row]);
        sources.extend(returned.take(most + 1));
        (sources.len() <= most).then_some(())
    }
}
