//! Change detection for the route of a join.
//!
//! A join can lead to a different entity than before although no value was written: a link on the way is replaced, or
//! an entity on the way begins or ceases to match. The join is then *rerouted*, and all components of its new target
//! count as changed. This file finds the tick at which that may last have happened. It errs towards reporting a change.

use std::cmp::Reverse;

use ahash::HashMap;
use smallvec::SmallVec;

use super::access::{Term, Terms, Use};
use super::cursor::Scope;
use crate::schema::ComponentType;
use crate::storage::{Disabled, Graph, PAGE, Storage, Ticks, TypeKey};

/// A tracked type whose presence decides whether an entity matches.
#[derive(Clone, Copy)]
struct Condition {
    ty: ComponentType,
    key: TypeKey,
    /// Whether no entity matches without the type.
    is_required: bool,
}

impl Condition {
    fn new(ty: ComponentType, is_required: bool) -> Self {
        Self { ty, key: TypeKey::of(ty), is_required }
    }
}

/// The links that one join follows, and the conditions that it puts on its targets.
pub(super) struct Reroutes<'s> {
    storage: &'s Storage,
    relation: Condition,
    graph: Graph<'s>,
    is_transitive: bool,
    conditions: SmallVec<[Condition; 4]>,
    /// The joins among the conditions.
    nested: Vec<Self>,
    /// While the terms are being added: how many `Or` filters enclose the next term.
    open_alternatives: usize,
    /// The results of [`Self::latest_beyond`], by entity index.
    cache: Option<HashMap<u32, u64>>,
}

/// Panics unless every component that decides whether an entity matches `T` is tracked. Optimised builds decide this
/// while compiling.
#[inline(always)]
pub(super) fn assert_conditions_are_tracked<T: Terms>() {
    T::terms(&mut |term| {
        if let Some(name) = term.untracked_condition() {
            panic!(
                "an `Up` that looks for changes cannot notice an ancestor gaining or losing {name}: \
                 mark that type #[component(tracked)]"
            );
        }
    });
}

impl<'s> Reroutes<'s> {
    /// For a join along `relation` whose targets must match `T`.
    pub(super) fn of<T: Terms>(scope: Scope<'s>, relation: ComponentType) -> Self {
        let mut reroutes = Self::new(scope, relation, false);
        T::terms(&mut |term| reroutes.add(scope, term, term.hops()));
        reroutes
    }

    fn new(scope: Scope<'s>, relation: ComponentType, is_transitive: bool) -> Self {
        Self {
            storage: scope.storage,
            relation: Condition::new(relation, false),
            graph: Graph::of(relation, scope.storage, scope.links),
            is_transitive,
            conditions: [Condition::new(ComponentType::of::<Disabled>(), false)]
                .into_iter()
                .collect(),
            nested: Vec::new(),
            open_alternatives: 0,
            cache: None,
        }
    }

    /// Adds a term that lies `hops` joins beyond this join's target.
    fn add(&mut self, scope: Scope<'s>, term: Term, hops: usize) {
        match (term.kind(), term.tracked_type(), hops) {
            (Use::Hop { is_transitive }, Some(relation), 1) => {
                self.nested.push(Self::new(scope, relation, is_transitive));
            }
            (_, _, 1..) => {
                let join = self.nested.last_mut().expect("a hop comes before its terms");
                join.add(scope, term, hops - 1);
            }
            (Use::Or, ..) => self.open_alternatives += 1,
            (Use::End, ..) => self.open_alternatives -= 1,
            (kind, Some(ty), _) => {
                let is_required = kind == Use::With && self.open_alternatives == 0;
                self.conditions.push(Condition::new(ty, is_required));
            }
            (_, None, _) => {}
        }
    }

    /// The latest tick at which an entity may have begun or ceased to match.
    pub(super) fn latest_match_change(&mut self, entity: u32) -> u64 {
        let Some((table, row)) = self.storage.row_at(entity) else { return 0 };
        let (mut latest, mut ruled_out_since) = (0, u64::MAX);
        for &Condition { ty, key, is_required } in &self.conditions {
            let added = table.ticks_of(ty.id(), ty.is_sparse()).and_then(|ticks| ticks.added(row));
            let tick = added.unwrap_or_else(|| self.storage.tick_of_loss(entity, key));
            latest = latest.max(tick);
            if is_required && added.is_none() {
                ruled_out_since = ruled_out_since.min(tick);
            }
        }
        for join in &mut self.nested {
            latest = latest.max(join.latest_route_change(entity));
        }
        // An entity that lacks a required component has not matched since it lost it, so later changes are ignored.
        latest.min(ruled_out_since)
    }

    /// The latest tick at which an entity was given its link, or lost it.
    pub(super) fn latest_link_change(&self, entity: u32) -> u64 {
        let Some((table, row)) = self.storage.row_at(entity) else { return 0 };
        let Condition { ty, key, .. } = self.relation;
        let ticks = table.ticks_of(ty.id(), ty.is_sparse());
        let written = ticks.map_or(0, |ticks| ticks.of_row(row)[Ticks::CHANGED]);
        if written > 0 { written } else { self.storage.tick_of_loss(entity, key) }
    }

    /// For a nested join: the latest tick at which anything that it may look at from `source` has changed.
    fn latest_route_change(&mut self, source: u32) -> u64 {
        let beyond = if self.is_transitive {
            self.latest_beyond(source, &mut |_| false)
        } else {
            let targets = self.graph.targets(source);
            targets.map(|target| self.latest_match_change(target)).max().unwrap_or(0)
        };
        beyond.max(self.latest_link_change(source))
    }

    /// The latest change to a link or to a match, among the entities that can be reached from `start` without passing
    /// through a match. The result is cached for every entity on the way, so all the calls of one loop together visit
    /// each link once.
    pub(super) fn latest_beyond(
        &mut self,
        start: u32,
        is_match: &mut dyn FnMut(u32) -> bool,
    ) -> u64 {
        if let Some(&known) = self.cache.as_ref().and_then(|cache| cache.get(&start)) {
            return known;
        }
        let mut cache = self.cache.take().unwrap_or_default();

        // First go outwards. Record each link in reverse, and the ticks that each entity finds one step away.
        let mut ways_back = HashMap::<u32, Vec<u32>>::from_iter([(start, Vec::new())]);
        let (mut ahead, mut ticks) = (vec![start], Vec::new());
        while let Some(source) = ahead.pop() {
            let mut latest = 0;
            for target in self.graph.targets(source) {
                latest = latest.max(self.latest_match_change(target));
                if is_match(target) {
                    continue;
                }
                latest = latest.max(self.latest_link_change(target));
                if let Some(&known) = cache.get(&target) {
                    latest = latest.max(known);
                } else {
                    let sources = ways_back.entry(target).or_insert_with(|| {
                        ahead.push(target);
                        Vec::new()
                    });
                    sources.push(source);
                }
            }
            ticks.push((latest, source));
        }

        // Then propagate the ticks backwards, latest first, so that each entity gets the latest tick that it can reach.
        ticks.sort_unstable_by_key(|&(tick, _)| Reverse(tick));
        for (tick, finder) in ticks {
            ahead.push(finder);
            while let Some(entity) = ahead.pop() {
                if let Some(sources) = ways_back.remove(&entity) {
                    cache.insert(entity, tick);
                    ahead.extend(sources);
                }
            }
        }
        self.cache.insert(cache)[&start]
    }

    /// Adds to `found` the entities that have gained the type of a condition since a tick. Returns `None` if that means
    /// reading the ticks of more than `most` rows, or if a nested join could reroute without any such gain or loss.
    pub(super) fn list_gains(
        &self,
        tick: u64,
        mut most: usize,
        found: &mut Vec<u32>,
    ) -> Option<()> {
        if !self.nested.is_empty() {
            return None;
        }
        for table in self.storage.tables() {
            for Condition { ty, .. } in &self.conditions {
                let Some(ticks) = table.ticks_of(ty.id(), ty.is_sparse()) else { continue };
                let mut next = 0;
                while let Some(first) = ticks.first_maybe_added(next..table.len(), tick) {
                    next = table.len().min(first + PAGE);
                    most = most.checked_sub(next - first)?;
                    let added = (first..next).filter(|&row| ticks.added(row) > Some(tick));
                    found.extend(added.map(|row| table.indices()[row]));
                }
            }
        }
        Some(())
    }
}
