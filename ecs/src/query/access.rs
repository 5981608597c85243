//! What a query or a system touches, and whether two of them can be live at once.
//!
//! A *term* is one use of one type by a query. A *claim* is the list of terms of one parameter, or of one join, which
//! is also called a *hop*. Two claims *clash* if one writes what the other uses, and some entity could match both.

use std::any::{TypeId, type_name};

use super::data::Vouched;
use super::filter::QueryFilter;
use crate::component::Component;
use crate::schema::{Archetype, ComponentType};
use crate::storage::Disabled;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    /// A filter reads the type's ticks. The same query may write the type, since it tests a row before it writes it.
    Ticks,
    /// Every matched entity has the type.
    With,
    /// No matched entity has the type.
    Without,
    /// The terms from here to the matching `End` are alternatives, each of which begins with `Branch`.
    Or,
    Branch,
    End,
    /// Begins a join. The following terms that have the same `hops` are about that join's target.
    Hop {
        is_transitive: bool,
    },
}

/// One use of one type.
#[derive(Clone, Copy)]
pub struct Term {
    id: TypeId,
    name: &'static str,
    kind: Use,
    /// How many joins lie between a row and the entity that the term is about.
    hops: usize,
    /// The tracked component that the term writes.
    writes: Option<fn() -> ComponentType>,
    /// The component whose ticks the term reads.
    watches: Option<fn() -> ComponentType>,
    /// The component whose presence the term tests, or whose links it follows, if that is tracked.
    tests: Option<fn() -> ComponentType>,
}

impl Term {
    #[inline(always)]
    pub(crate) fn of<T: 'static>(kind: Use) -> Self {
        let (id, name) = (TypeId::of::<T>(), type_name::<T>());
        Self { id, name, kind, hops: 0, writes: None, watches: None, tests: None }
    }

    /// A term that decides which entities match.
    #[inline(always)]
    pub(super) fn condition<T: Component>(kind: Use) -> Self {
        Self { tests: T::TRACKED.then_some(ComponentType::of::<T> as _), ..Self::of::<T>(kind) }
    }

    #[inline(always)]
    pub(super) fn writing<T: Component>() -> Self {
        let writes = T::TRACKED.then_some(ComponentType::of::<T> as _);
        Self { writes, ..Self::of::<T>(Use::Write) }
    }

    #[inline(always)]
    pub(super) fn watching<T: Component>() -> Self {
        Self { watches: Some(ComponentType::of::<T>), ..Self::of::<T>(Use::Ticks) }
    }

    /// The same term, applied to the target of a join.
    #[inline(always)]
    pub(super) fn beyond_hop(self) -> Self {
        Self { hops: self.hops + 1, ..self }
    }

    pub(super) fn kind(self) -> Use {
        self.kind
    }

    pub(super) fn hops(self) -> usize {
        self.hops
    }

    /// The component of a [condition](Self::condition), if it is tracked.
    pub(super) fn tracked_type(self) -> Option<ComponentType> {
        self.tests.map(|ty| ty())
    }

    /// The name of a condition's component, if it is not tracked.
    #[inline(always)]
    pub(super) fn untracked_condition(self) -> Option<&'static str> {
        (matches!(self.kind, Use::With | Use::Without) && self.tests.is_none()).then_some(self.name)
    }

    /// Whether the term is about the row's own entity.
    #[inline(always)]
    pub(super) fn is_own(self) -> bool {
        self.hops == 0
    }

    /// Whether the term is about data, and not about which entities match.
    #[inline(always)]
    pub(super) fn touches(self) -> bool {
        matches!(self.kind, Use::Read | Use::Write | Use::Ticks)
    }
}

/// Query data or a filter, which can list the types that it uses.
pub trait Terms: Vouched {
    /// Whether any term is about a sparse component.
    const SPARSE: bool;
    /// Whether any term is about `Disabled`.
    const SEES_DISABLED: bool;
    /// Whether there is a join among them. If so, `SPARSE` is true too.
    const JOINS: bool = false;
    /// Whether any term reads ticks.
    const WATCHES: bool = false;

    /// Calls `visit` with each term.
    fn terms(visit: &mut impl FnMut(Term));
}

/// The type that `D` writes and also fetches a second time, if any.
#[inline(always)]
fn aliased<D: Terms>() -> Option<&'static str> {
    let mut found = None;
    D::terms(&mut |term| {
        let mut uses = 0;
        D::terms(&mut |other| {
            uses += usize::from(other.id == term.id && other.touches() && other.is_own());
        });
        if term.kind == Use::Write && uses > 1 {
            found = Some(term.name);
        }
    });
    found
}

/// The [bits](Archetype::bit) of the tracked components that `D` writes.
#[inline(always)]
pub(super) fn tracked_writes<D: Terms>() -> u64 {
    let mut bits = 0;
    D::terms(&mut |term| bits |= term.writes.map_or(0, |ty| Archetype::bit(ty().id())));
    bits
}

/// Whether a query skips all disabled entities.
pub(super) const fn passes_over_disabled<D: Terms, F: QueryFilter>() -> bool {
    !(D::SEES_DISABLED || F::SEES_DISABLED) || F::WITHOUT_DISABLED
}

/// Panics on data such as `(&mut A, &A)`. Optimised builds decide this while compiling.
#[inline(always)]
pub(super) fn assert_no_aliasing<D: Terms>() {
    if let Some(name) = aliased::<D>() {
        panic!("the query {} writes {name} and fetches it again", type_name::<D>());
    }
}

/// Panics if a query may write what one of its joins reads.
#[inline(always)]
pub(super) fn assert_joins_see_no_writes<D: Terms, F: QueryFilter>() {
    let mut reads_written_type = false;
    if D::JOINS || F::JOINS {
        D::terms(&mut |own| {
            <(D, F)>::terms(&mut |far| {
                reads_written_type |= own.kind == Use::Write && far.id == own.id && !far.is_own();
            });
        });
    }
    if reads_written_type {
        let mut access = Access::default();
        access.query::<D, F>();
        if let Some(name) = access.clash {
            panic!("the query {} writes {name} and reads it through a join", type_name::<(D, F)>());
        }
    }
}

/// Splits a query's terms into its own and those of each hop, since each of these is about other entities.
fn split_at_hops(terms: Vec<Term>) -> Vec<Vec<Term>> {
    // `open` has the position of the latest list for each number of hops.
    let (mut lists, mut open) = (vec![Vec::new()], vec![0]);
    for term in terms {
        if matches!(term.kind, Use::Hop { .. }) {
            open.truncate(term.hops);
            open.push(lists.len());
            lists.push(Vec::new());
        } else {
            lists[open[term.hops]].push(term);
        }
    }
    lists
}

/// Everything that a system touches.
#[derive(Clone, Default)]
pub struct Access {
    /// One for each parameter, and for each hop of a query.
    claims: Vec<Vec<Term>>,
    /// The first type that the system borrows in two ways that clash.
    pub(crate) clash: Option<&'static str>,
    /// The types whose changes the system looks for in queries that skip disabled entities.
    pub(crate) watched: Vec<ComponentType>,
}

impl Access {
    pub(crate) fn query<D: Terms, F: QueryFilter>(&mut self) {
        let mut terms = Vec::new();
        D::terms(&mut |term| terms.push(term));
        F::terms(&mut |term| terms.push(term));
        if passes_over_disabled::<D, F>() {
            for term in &terms {
                let Some(ty) = term.watches else { continue };
                // Any entity may miss a change to its join's target while it is disabled, whatever components it has
                // itself. Listing `Disabled` covers all such entities.
                self.watched.push(if term.is_own() {
                    ty()
                } else {
                    ComponentType::of::<Disabled>()
                });
            }
        }
        self.clash = self.clash.or(aliased::<D>());
        split_at_hops(terms).into_iter().for_each(|terms| self.claim(terms));
    }

    /// Claims something that is not a column. `Kind` distinguishes, say, a resource of type `T` from events of type
    /// `T`.
    pub(crate) fn value<Kind: 'static, T: 'static>(&mut self, write: bool) {
        let kind = if write { Use::Write } else { Use::Read };
        self.claim(vec![Term { id: TypeId::of::<fn(Kind, T)>(), ..Term::of::<T>(kind) }]);
    }

    /// Claims the access of several parameters, of which only one is in use at a time.
    pub(crate) fn in_turn(&mut self, parts: impl IntoIterator<Item = Self>) {
        let before = self.clone();
        for part in parts {
            let mut pairs =
                before.claims.iter().flat_map(|a| part.claims.iter().map(move |b| (a, b)));
            self.clash = self.clash.or(part.clash).or_else(|| pairs.find_map(|(a, b)| clash(a, b)));
            drop(pairs);
            self.claims.extend(part.claims);
            self.watched.extend(part.watched);
        }
    }

    fn claim(&mut self, terms: Vec<Term>) {
        self.clash =
            self.clash.or_else(|| self.claims.iter().find_map(|other| clash(other, &terms)));
        self.claims.push(terms);
    }

    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        self.claims.iter().any(|a| other.claims.iter().any(|b| clash(a, b).is_some()))
    }
}

/// A type that one claim writes and the other uses, unless no entity can match both.
fn clash(a: &[Term], b: &[Term]) -> Option<&'static str> {
    let is_written = |a: &&Term| {
        let mut others = b.iter().filter(|b| a.id == b.id && a.touches() && b.touches());
        others.any(|b| [a.kind, b.kind].contains(&Use::Write))
    };
    let written = a.iter().find(is_written)?;
    if is_impossible(&[a, b].concat()) { None } else { Some(written.name) }
}

/// Whether no entity can meet all the terms, whichever branch of each `Or` it takes.
fn is_impossible(terms: &[Term]) -> bool {
    // Each term gets a level: 0 outside any `Or`, and 1 in an outermost one, with its `Or` and `End`.
    let mut depth = 0;
    let levels = terms.iter().enumerate().map(|(at, term)| {
        depth += usize::from(term.kind == Use::Or);
        let level = depth;
        depth -= usize::from(term.kind == Use::End);
        (at, term, level)
    });
    let levels = Vec::from_iter(levels);
    let certain = |kind| {
        levels
            .iter()
            .filter(move |entry| entry.2 == 0 && entry.1.kind == kind)
            .map(|entry| entry.1.id)
    };
    if certain(Use::With).any(|id| certain(Use::Without).any(|other| id == other)) {
        return true;
    }
    let marks = |kind| {
        levels.iter().filter(move |entry| entry.2 == 1 && entry.1.kind == kind).map(|entry| entry.0)
    };
    let Some((start, end)) = marks(Use::Or).zip(marks(Use::End)).next() else { return false };
    let branches = Vec::from_iter(marks(Use::Branch).take_while(|&at| at < end).chain([end]));
    branches.windows(2).all(|branch| {
        is_impossible(
            &[&terms[..start], &terms[branch[0] + 1..branch[1]], &terms[end + 1..]].concat(),
        )
    })
}
