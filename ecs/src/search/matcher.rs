//! Finds the matches of a query, by binding its variables to entities one after another.
//!
//! A *clause* is a group of terms joined by `||`, and every clause must hold. At each point the search takes the
//! variable and the clause that leave the fewest entities to try, given the variables that are bound so far. A clause
//! is checked as soon as all its variables are bound. Entities are handled by their indices.
//!
//! An *offer* is the set of candidates that one term gives for a variable. A *closure* is a transitive closure: all the
//! entities that one entity leads to along a relation. A *holder* is an entity that has a given component, and a
//! `Column` is all the values of one type in the space.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use ahash::HashSet;

use super::Matches;
use super::compare::{Comparison, Operator};
use super::error::{Fault, Result};
use super::syntax::{MOST_VARIABLES, Operand, Parsed, Term, Test, Word};
use super::types::{Column, Steps};
use crate::storage::Graph;
use crate::util::bits::Bits;
use crate::util::spelling::quote;
use crate::{AnyComponent, Entity, Field, Space, Types, did_you_mean};

/// A closure is used as an offer only if it is at most this many times the size of the best other offer. The factor is
/// generous, because without the closure each entity of that other offer needs a graph search of its own.
const WORTH_OF_A_CLOSURE: usize = 16;

/// The entity of each variable, if it has one yet.
type Bindings = [Option<u32>; MOST_VARIABLES];

pub(super) fn run(
    query: &Parsed,
    space: &Space,
    types: &Types,
    given: &[(&str, Entity)],
    steps: &Steps,
) -> Result<Matches> {
    let columns = query.types.iter().map(|name| Column::find(name, space, types, steps));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let find = |path: &Word| space.find(&path.text).map_err(|error| Fault::new(path.at, error));
    let paths = query.paths.iter().map(|path| Ok(find(path)?.index)).collect::<Result<_>>()?;
    let terms = || query.clauses.iter().flatten();
    let plans =
        terms().map(|term| Plan::new(term, space, &columns, steps)).collect::<Result<_>>()?;

    let mut bindings = bind(query, space, given)?;
    refuse_loose_targets(query, &bindings)?;
    let asks_if_disabled = |term: &&Term| match term.test {
        Test::Has { ty, .. } => columns[ty].ty().is_some_and(|ty| ty.descriptor().disables),
        _ => false,
    };
    let mut clauses = Vec::from_iter(query.clauses.iter().map(|terms| Clause::new(terms)));
    // Closures are expensive to list, so their clauses go last. The best of the other offers is known by then, and
    // limits how much of a closure is listed.
    clauses.sort_by_key(|clause| clause.terms.iter().any(is_transitive));
    let matcher = Matcher {
        space,
        steps,
        columns: &columns,
        paths,
        plans,
        clauses,
        width: query.variables.len(),
        sees_disabled: variables_of(terms().filter(asks_if_disabled)),
    };

    let bound = (0..matcher.width).filter(|&variable| bindings[variable].is_some());
    let bound = bound.fold(0, |all, variable| all | 1 << variable);
    let mut found = Found::default();
    if matcher.all_hold(&bindings, |variables| variables & !bound == 0)? {
        matcher.extend(&mut bindings, bound, &mut found)?;
    }
    Ok(found.into_matches(space, matcher.width))
}

fn bind(query: &Parsed, space: &Space, given: &[(&str, Entity)]) -> Result<Bindings> {
    let mut bindings = Bindings::default();
    for &(name, entity) in given {
        let name = name.strip_prefix('$').unwrap_or(name);
        let names = || query.variables.iter().map(|variable| &*variable.text);
        let Some(variable) = names().position(|known| known == name) else {
            let (hint, name) = (did_you_mean(name, names()), quote(name));
            return Err(Fault::new(0, format_args!("the query has no variable {name}{hint}")));
        };
        let at = query.variables[variable].at;
        space.storage.locate(entity).map_err(|error| Fault::new(at, error))?;
        bindings[variable] = Some(entity.index);
    }
    Ok(bindings)
}

/// `!DockedAt($ship, $port)` with no other mention of `$port` would pair each ship with nearly every entity, which is
/// never what was meant.
fn refuse_loose_targets(query: &Parsed, bindings: &Bindings) -> Result<()> {
    for (variable, Word { text, at }) in query.variables.iter().enumerate() {
        let operand = Operand::Variable(variable);
        let is_tied_by = |term: &Term| match term.test {
            Test::Link { source, .. } if term.is_negated => source == operand,
            _ => term.operands().contains(&operand),
        };
        if bindings[variable].is_none() && !query.clauses.iter().flatten().any(is_tied_by) {
            let message = format!("${text} is only in terms with \"!\"; did you mean _?");
            return Err(Fault::new(*at, message));
        }
    }
    Ok(())
}

fn is_transitive(term: &Term) -> bool {
    matches!(term.test, Test::Link { is_transitive: true, .. })
}

/// A bit for each variable that some terms have.
fn variables_of<'q>(terms: impl Iterator<Item = &'q Term>) -> u64 {
    terms.flat_map(Term::operands).fold(0, |all, operand| match operand {
        Operand::Variable(variable) => all | 1 << variable,
        _ => all,
    })
}

struct Clause<'q> {
    terms: &'q [Term],
    variables: u64,
}

impl<'q> Clause<'q> {
    fn new(terms: &'q [Term]) -> Self {
        Self { terms, variables: variables_of(terms.iter()) }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    ToTargets,
    ToSources,
}

/// All the entities that `start` leads to, through one link or more.
struct Closure {
    start: u32,
    listed: Vec<u32>,
    members: HashSet<u32>,
}

/// What is worked out for one term before the search, or kept during it.
#[derive(Default)]
struct Plan<'c> {
    graph: Option<Graph<'c>>,
    /// The latest closure in each direction.
    closures: [RefCell<Option<Rc<Closure>>>; 2],
    /// The first field in a comparison's path, if it can be read without converting the whole component to a `Value`.
    field: Option<Field>,
    /// For an `==` comparison of an indexed component, the entities that have the value.
    looked_up: Option<Vec<u32>>,
}

impl<'c> Plan<'c> {
    fn new(term: &Term, space: &Space, columns: &'c [Column<'_>], steps: &Steps) -> Result<Self> {
        let mut plan = Self::default();
        match &term.test {
            Test::Link { ty, .. } => plan.graph = Some(columns[*ty].graph(term.at, steps)?),
            Test::Compare { ty, comparison, .. } => {
                let Some(ty) = columns[*ty].ty() else { return Ok(plan) };
                if let Some(name) = comparison.fields.first() {
                    match ty.field(&name.text) {
                        Ok(field) => plan.field = Some(field),
                        // Field names are known in advance only for a struct with `Deserialize`. For any other type,
                        // the name is checked later, against each value.
                        Err(_) if ty.field_names().is_none() => {}
                        Err(error) => return Err(Fault::new(name.at, error)),
                    }
                } else if ty.is_indexed() && comparison.operator == Operator::Equal {
                    let value = AnyComponent::from_value(ty, &comparison.literal.to_value());
                    plan.looked_up = value.ok().map(|value| space.storage.holders_of(&value));
                }
            }
            Test::Has { .. } | Test::Same(..) => {}
        }
        Ok(plan)
    }

    fn graph(&self) -> Graph<'c> {
        self.graph.expect("each term with a target has its graph")
    }
}

/// Where a term can get the entities to try for one variable. They include every entity for which the term holds.
enum Offer<'m> {
    One(u32),
    Listed(&'m [u32]),
    Holders(&'m Column<'m>),
    /// The targets of any holder.
    AllTargets(&'m Column<'m>, Graph<'m>),
    Targets(Graph<'m>, u32),
    Sources(Graph<'m>, u32),
    Closure(Rc<Closure>),
}

impl<'m> Offer<'m> {
    /// How many entities the offer has. For `AllTargets` it is an estimate.
    fn len(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Listed(entities) => entities.len(),
            Self::Holders(column) => column.count,
            // The 1 breaks a tie in favour of binding the source first, since each source then gives its targets
            // directly.
            Self::AllTargets(column, _) => column.count + 1,
            Self::Targets(graph, source) => graph.count_targets(*source),
            Self::Sources(graph, target) => graph.sources(*target).0,
            Self::Closure(closure) => closure.listed.len(),
        }
    }

    fn entities(self) -> Cow<'m, [u32]> {
        match self {
            Self::One(entity) => vec![entity].into(),
            Self::Listed(entities) => entities.into(),
            Self::Holders(column) => column.holders().into(),
            Self::AllTargets(column, graph) => distinct(
                column.holders().iter().flat_map(|&source| graph.targets(source)).collect(),
            ),
            Self::Targets(graph, source) => graph.targets(source).collect(),
            Self::Sources(graph, target) => graph.sources(target).1.collect(),
            Self::Closure(closure) => closure.listed.clone().into(),
        }
    }
}

fn distinct(mut entities: Vec<u32>) -> Cow<'static, [u32]> {
    entities.sort_unstable();
    entities.dedup();
    entities.into()
}

#[derive(Default)]
struct Found {
    len: usize,
    entities: Vec<u32>,
}

impl Found {
    fn into_matches(self, space: &Space, width: usize) -> Matches {
        let mut rows = Vec::from_iter(self.entities.chunks(width.max(1)));
        rows.sort();
        let entities = rows.into_iter().flatten().map(|&index| space.storage.slots().entity(index));
        Matches { len: self.len, entities: entities.collect() }
    }
}

struct Matcher<'m> {
    space: &'m Space,
    steps: &'m Steps,
    columns: &'m [Column<'m>],
    paths: Vec<u32>,
    /// The plan of each term, indexed by `Term::number`.
    plans: Vec<Plan<'m>>,
    clauses: Vec<Clause<'m>>,
    /// The number of variables.
    width: usize,
    /// A bit for each variable that may be a disabled entity.
    sees_disabled: u64,
}

impl Matcher<'_> {
    /// Finds each way to bind the variables that are not among the `bound` ones.
    fn extend(&self, bindings: &mut Bindings, bound: u64, found: &mut Found) -> Result<()> {
        let unbound = Bits::below(self.width).0 & !bound;
        if unbound == 0 {
            found.len += 1;
            found.entities.extend(bindings[..self.width].iter().flatten());
            return self.steps.take(self.width);
        }
        let (variable, candidates) = self.rarest(bindings, unbound)?;
        let bit = 1 << variable;
        self.steps.take(candidates.len())?;
        for &entity in &*candidates {
            let (table, _) = self.space.storage.row_at(entity).expect("it is alive");
            if table.archetype().disabled && self.sees_disabled & bit == 0 {
                continue;
            }
            bindings[variable] = Some(entity);
            if self.all_hold(bindings, |variables| variables & unbound == bit)? {
                self.extend(bindings, bound | bit, found)?;
            }
        }
        bindings[variable] = None;
        Ok(())
    }

    /// The unbound variable that has the fewest entities to try, and those entities.
    fn rarest(&self, bindings: &Bindings, unbound: u64) -> Result<(usize, Cow<'_, [u32]>)> {
        let (mut best, mut fewest) = (None, self.space.len() + 1);
        for clause in &self.clauses {
            for variable in Bits(clause.variables & unbound) {
                let offers =
                    clause.terms.iter().map(|term| self.offer(term, variable, bindings, fewest));
                let Some(offers) = offers.collect::<Result<Option<Offers<'_>>>>()? else {
                    continue;
                };
                let count = offers.iter().map(Offer::len).sum();
                if count < fewest {
                    (best, fewest) = (Some((variable, offers)), count);
                }
            }
        }
        let Some((variable, mut offers)) = best else {
            let everything = self.space.storage.entities().map(|entity| entity.index);
            return Ok((unbound.trailing_zeros() as usize, everything.collect()));
        };
        // Count the offers' full size as steps, since listing them takes that much work even if many entities are
        // duplicates.
        self.steps.take(fewest)?;
        if offers.len() == 1 {
            return Ok((variable, offers.remove(0).entities()));
        }
        let all = offers.into_iter().flat_map(|offer| offer.entities().into_owned());
        Ok((variable, distinct(all.collect())))
    }

    /// What a term can offer for an unbound variable, where the best other offer has `fewest` entities.
    fn offer(
        &self,
        term: &Term,
        variable: usize,
        bindings: &Bindings,
        fewest: usize,
    ) -> Result<Option<Offer<'_>>> {
        let (plan, [first, second]) = (&self.plans[term.number], term.operands());
        let (direction, other) = match Operand::Variable(variable) {
            _ if term.is_negated => return Ok(None),
            wanted if wanted == first => (Direction::ToSources, self.entity(second, bindings)),
            wanted if wanted == second => (Direction::ToTargets, self.entity(first, bindings)),
            _ => return Ok(None),
        };
        let ty = match term.test {
            Test::Same(..) => return Ok(other.map(Offer::One)),
            Test::Has { ty, .. } | Test::Compare { ty, .. } => {
                let looked_up = plan.looked_up.as_deref().map(Offer::Listed);
                return Ok(looked_up.or(Some(Offer::Holders(&self.columns[ty]))));
            }
            Test::Link { ty, .. } => ty,
        };
        Ok(match (other, direction) {
            (None, Direction::ToSources) => Some(Offer::Holders(&self.columns[ty])),
            (None, Direction::ToTargets) => {
                Some(Offer::AllTargets(&self.columns[ty], plan.graph()))
            }
            (Some(start), _) if is_transitive(term) => {
                let most = WORTH_OF_A_CLOSURE * (fewest + 1);
                self.closure(plan, start, direction, most)?.map(Offer::Closure)
            }
            (Some(target), Direction::ToSources) => Some(Offer::Sources(plan.graph(), target)),
            (Some(source), Direction::ToTargets) => Some(Offer::Targets(plan.graph(), source)),
        })
    }

    /// All the entities that `start` leads to in one direction, or `None` if there are more than `most`.
    fn closure(
        &self,
        plan: &Plan<'_>,
        start: u32,
        direction: Direction,
        most: usize,
    ) -> Result<Option<Rc<Closure>>> {
        if let Some(known) = known_closure(plan, start, direction) {
            return Ok(Some(known));
        }
        let (graph, mut listed, mut members) = (plan.graph(), Vec::new(), HashSet::default());
        let (mut next, mut passed) = (Some(start), 0);
        while let Some(entity) = next {
            let offer = match direction {
                Direction::ToTargets => Offer::Targets(graph, entity),
                Direction::ToSources => Offer::Sources(graph, entity),
            };
            if listed.len() + offer.len() > most {
                return Ok(None);
            }
            self.steps.take(offer.len())?;
            listed.extend(offer.entities().iter().filter(|&&beyond| members.insert(beyond)));
            next = listed.get(passed).copied();
            passed += 1;
        }
        let closure = Rc::new(Closure { start, listed, members });
        plan.closures[direction as usize].replace(Some(closure.clone()));
        Ok(Some(closure))
    }

    /// The entity that an operand stands for, unless it is `_` or a variable that is not bound.
    fn entity(&self, operand: Operand, bindings: &Bindings) -> Option<u32> {
        match operand {
            Operand::Variable(variable) => bindings[variable],
            Operand::Path(path) => Some(self.paths[path]),
            Operand::Any => None,
        }
    }

    /// Whether all the clauses that `is_due` selects hold. `is_due` is given the bit mask of a clause's variables.
    fn all_hold(&self, bindings: &Bindings, is_due: impl Fn(u64) -> bool) -> Result<bool> {
        'clauses: for clause in self.clauses.iter().filter(|clause| is_due(clause.variables)) {
            for term in clause.terms {
                if self.passes(term, bindings)? != term.is_negated {
                    continue 'clauses;
                }
            }
            return Ok(false);
        }
        Ok(true)
    }

    /// The outcome of a term's test. All its variables are bound.
    fn passes(&self, term: &Term, bindings: &Bindings) -> Result<bool> {
        let plan = &self.plans[term.number];
        let [first, second] = term.operands().map(|operand| self.entity(operand, bindings));
        Ok(match (&term.test, first, second) {
            (Test::Same(..), ..) => first == second,
            (&Test::Has { ty, .. }, Some(holder), _) => self.columns[ty].has(holder),
            (&Test::Has { ty, .. }, None, _) => self.columns[ty].count > 0,
            (Test::Compare { ty, comparison, .. }, ..) => {
                let holder = first.expect("the parser refuses to compare _");
                self.columns[*ty].has(holder) && self.compare(term, *ty, holder, comparison)?
            }
            (Test::Link { .. }, Some(source), Some(target)) if is_transitive(term) => {
                self.reaches(plan, source, target)?
            }
            (Test::Link { .. }, Some(source), Some(target)) => {
                plan.graph().has_link(source, target)
            }
            (Test::Link { .. }, Some(source), None) => plan.graph().count_targets(source) > 0,
            (Test::Link { .. }, None, Some(target)) => plan.graph().sources(target).0 > 0,
            (&Test::Link { ty, .. }, None, None) => {
                let holders = self.columns[ty].holders();
                let linked =
                    holders.iter().position(|&source| plan.graph().count_targets(source) > 0);
                self.steps.take(linked.unwrap_or(holders.len()))?;
                linked.is_some()
            }
        })
    }

    fn compare(
        &self,
        term: &Term,
        ty: usize,
        holder: u32,
        comparison: &Comparison,
    ) -> Result<bool> {
        let Some(field) = &self.plans[term.number].field else {
            return comparison.holds_for(self.columns[ty].value(holder, term.at)?, 0);
        };
        let value = self.space.read_field(self.space.storage.slots().entity(holder), field);
        comparison.holds_for(value.map_err(|error| Fault::new(term.at, error))?, 1)
    }

    fn reaches(&self, plan: &Plan<'_>, source: u32, target: u32) -> Result<bool> {
        if let Some(sources) = known_closure(plan, target, Direction::ToSources) {
            return Ok(sources.members.contains(&source));
        }
        let targets = self.closure(plan, source, Direction::ToTargets, usize::MAX)?;
        Ok(targets.is_some_and(|targets| targets.members.contains(&target)))
    }
}

/// One offer for each term of a clause.
type Offers<'m> = smallvec::SmallVec<[Offer<'m>; 1]>;

fn known_closure(plan: &Plan<'_>, start: u32, direction: Direction) -> Option<Rc<Closure>> {
    plan.closures[direction as usize].borrow().clone().filter(|closure| closure.start == start)
}
