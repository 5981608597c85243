//! Queries written as text, with variables, for tools and scripts.
//!
//! ```
//! use spaces_ecs::prelude::*;
//! use spaces_ecs::search::TextQuery;
//!
//! #[derive(Component)]
//! #[component(relation)]
//! struct DockedAt(Entity);
//! #[derive(Component)]
//! #[component(relation)]
//! struct OwnedBy(Entity);
//!
//! let mut sea = Space::new("sea");
//! let king = sea.spawn(());
//! let port = sea.spawn(OwnedBy(king));
//! let ship = sea.spawn(DockedAt(port));
//!
//! let guests = TextQuery::parse("DockedAt($ship, $port), OwnedBy($port, $me)")?;
//! let found = guests.run(&sea, &Types::new(), &[("me", king)])?;
//! assert!(found.iter().eq([[ship, port, king]]));
//! # Ok::<(), spaces_ecs::Error>(())
//! ```
//!
//! # The language
//!
//! A query is a list of terms, separated by commas, which must all hold.
//!
//! | Term | Holds if |
//! |---|---|
//! | `Ship($a)` | `$a` has the component. `Ship` alone is `Ship($this)`. |
//! | `DockedAt($a, $b)` | `$b` is a target of `$a`'s component. That is a relation, `Parent`, or any type that holds handles. |
//! | `Parent+($a, $b)` | the same, through one link or more |
//! | `Health.hp($a) < 10`, `Cell == (3, 4)` | `$a` has the component, and the comparison is true. |
//! | `$a == $b`, `$a != $b` | they are, or are not, the same entity |
//! | `!term` | the term does not hold |
//! | `term \|\| term` | either term holds |
//!
//! An entity is a `$variable`, a path such as `/harbour/pier` or `"/old town"`, or `_` for any. A value is a number,
//! `"text"`, `true`, `false`, `none`, the name of a variant, or a list of these in brackets. A variable matches no
//! disabled entity unless a term asks whether it has `Disabled`. A comparison is of a component or of its field,
//! with `==`, `!=`, `<`, `<=`, `>` or `>=`.

// `syntax` reads the text, `types` finds what its names mean in a space, and `matcher` finds the matches.
mod compare;
mod error;
mod matcher;
mod syntax;
mod types;

pub use error::QueryError;

use self::error::Fault;
use self::syntax::Parsed;
use crate::{Entity, Space, Types};

/// A run may take this many steps, and `STEPS_PER_ENTITY` more for each entity of the space. A step is one entity
/// that is listed, tried or returned.
const LEAST_STEPS: usize = 1 << 22;
const STEPS_PER_ENTITY: usize = 64;

/// A query that has been read from text, and can be run in any space. See the [module](self) for the language.
///
/// ```
/// # use spaces_ecs::{prelude::*, search::TextQuery};
/// #[derive(Component)]
/// struct Ship;
///
/// let mut sea = Space::new("sea");
/// let ship = sea.spawn(Ship);
/// let found = TextQuery::parse("Ship($ship)")?.run(&sea, &Types::new().with::<Ship>(), &[])?;
/// assert!(found.iter().eq([[ship]]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct TextQuery {
    text: Box<str>,
    parsed: Parsed,
}

impl TextQuery {
    /// Reads a query of up to 64 terms and 16 variables. Its names are looked up when it is run.
    pub fn parse(text: &str) -> Result<Self, QueryError> {
        let parsed = syntax::parse(text).map_err(|fault| fault.in_text(text))?;
        Ok(Self { text: text.into(), parsed })
    }

    /// The names of the variables, without `$`, in the order in which they first appear. Each match has an entity for
    /// each of them, in this order.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = &str> {
        self.parsed.variables.iter().map(|variable| &*variable.text)
    }

    /// Finds the matches in which the variables that are `given` have those entities.
    ///
    /// A component's name is looked for in `types`, and then among the types that the space's entities have, including
    /// unknown types whose values were kept when a save was loaded. The order of the terms makes no difference: each
    /// variable's candidates come from the term that has the fewest. A run fails after about four million steps, plus
    /// 64 for each entity of the space. A step is one entity that is listed, tried or returned.
    pub fn run(
        &self,
        space: &Space,
        types: &Types,
        given: &[(&str, Entity)],
    ) -> Result<Matches, QueryError> {
        self.run_within(space, types, given, usize::MAX).0
    }

    /// Like [`run`](Self::run), with no more than `most` steps. It also returns how many it took.
    pub(crate) fn run_within(
        &self,
        space: &Space,
        types: &Types,
        given: &[(&str, Entity)],
        most: usize,
    ) -> (Result<Matches, QueryError>, usize) {
        let steps = types::Steps::new(most.min(LEAST_STEPS + STEPS_PER_ENTITY * space.len()));
        let matches = matcher::run(&self.parsed, space, types, given, &steps);
        (matches.map_err(|fault: Fault| fault.in_text(&self.text)), steps.taken())
    }
}

/// What a [`TextQuery`] has found. No match comes twice, and they are in ascending order of their handles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Matches {
    len: usize,
    /// All matches in one flat list. Each match has one entity for each variable.
    entities: Vec<Entity>,
}

impl Matches {
    /// The number of matches. A query with no variables has one match if it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Each match, as an entity for each of the query's [variables](TextQuery::variables).
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Entity]> {
        let width = self.entities.len() / self.len.max(1);
        (0..self.len).map(move |number| &self.entities[number * width..][..width])
    }
}
