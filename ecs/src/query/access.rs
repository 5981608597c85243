//! What a query or a system touches, and whether two of them can be live at once.

use std::any::{TypeId, type_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    /// A filter reads the type's ticks. The query's own writes come after, so they do not clash.
    Ticks,
    /// Every matched entity has the type.
    With,
    /// No matched entity has the type.
    Without,
}

/// One use of one type.
#[derive(Clone, Copy)]
pub struct Term {
    id: TypeId,
    name: &'static str,
    kind: Use,
}

impl Term {
    #[inline(always)]
    pub(crate) fn of<T: 'static>(kind: Use) -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T>(), kind }
    }

    /// Whether the term is about data, and not about which entities match.
    #[inline(always)]
    pub(super) fn touches(self) -> bool {
        matches!(self.kind, Use::Read | Use::Write | Use::Ticks)
    }
}

/// Lists its terms. It cannot be named from outside, which seals the traits built on it.
pub trait Terms {
    /// Whether any term is about a sparse component.
    const SPARSE: bool;

    fn terms(visit: &mut impl FnMut(Term));
}

/// The type that `D` writes and also fetches a second time, if any.
#[inline(always)]
fn aliased<D: Terms>() -> Option<&'static str> {
    let mut found = None;
    D::terms(&mut |term| {
        let mut uses = 0;
        D::terms(&mut |other| uses += usize::from(other.id == term.id && other.touches()));
        if term.kind == Use::Write && uses > 1 {
            found = Some(term.name);
        }
    });
    found
}

/// Panics on data such as `(&mut A, &A)`. Optimised builds decide this while compiling.
#[inline(always)]
pub(super) fn assert_no_aliasing<D: Terms>() {
    if let Some(name) = aliased::<D>() {
        panic!("the query {} writes {name} and fetches it again", type_name::<D>());
    }
}

/// Everything that a system touches.
#[derive(Default)]
pub struct Access {
    /// One for each parameter.
    claims: Vec<Vec<Term>>,
    /// The first type that the system borrows in two ways that clash.
    pub(crate) clash: Option<&'static str>,
}

impl Access {
    pub(crate) fn query<D: Terms, F: Terms>(&mut self) {
        let mut terms = Vec::new();
        D::terms(&mut |term| terms.push(term));
        F::terms(&mut |term| terms.push(term));
        self.clash = self.clash.or(aliased::<D>());
        self.claim(terms);
    }

    /// Claims something that is not a column. `Kind` tells it from others of the same type.
    pub(crate) fn value<Kind: 'static, T: 'static>(&mut self, write: bool) {
        let kind = if write { Use::Write } else { Use::Read };
        self.claim(vec![Term { id: TypeId::of::<fn(Kind, T)>(), ..Term::of::<T>(kind) }]);
    }

    fn claim(&mut self, terms: Vec<Term>) {
        self.clash =
            self.clash.or_else(|| self.claims.iter().find_map(|other| clash(other, &terms)));
        self.claims.push(terms);
    }

    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        self.claims.iter().any(|a| other.claims.iter().any(|b| clash(a, b).is_some()))
    }

    pub(crate) fn reads_ticks(&self) -> bool {
        self.claims.iter().flatten().any(|term| term.kind == Use::Ticks)
    }
}

/// A type that one claim writes and the other uses, unless no entity can match both.
fn clash(a: &[Term], b: &[Term]) -> Option<&'static str> {
    let pairs = || a.iter().flat_map(|a| b.iter().filter(|b| a.id == b.id).map(move |b| (a, b)));
    let disjoint = pairs().any(|(a, b)| {
        matches!((a.kind, b.kind), (Use::With, Use::Without) | (Use::Without, Use::With))
    });
    let written =
        pairs().find(|(a, b)| a.touches() && b.touches() && [a.kind, b.kind].contains(&Use::Write));
    written.filter(|_| !disjoint).map(|(term, _)| term.name)
}
