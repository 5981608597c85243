//! A flecs world that tests can change and query by name, as a reference for checking the answers of Spaces' queries.

use std::collections::BTreeSet;

use flecs_ecs::prelude::*;

/// A world with the tags `Gold` and `Rare`, and these relationships: `One`, which is exclusive, `Many`, `Within`,
/// which is transitive, and flecs' own `ChildOf`. Entities are given by their ids.
pub struct FlecsOracle(World);

impl Default for FlecsOracle {
    fn default() -> Self {
        let world = World::new();
        for name in ["Gold", "Rare", "Many"] {
            world.entity_named(name);
        }
        world.entity_named("One").add(flecs::Exclusive::ID);
        world.entity_named("Within").add(flecs::Transitive::ID);
        Self(world)
    }
}

impl FlecsOracle {
    fn named(&self, name: &str) -> Entity {
        if name == "ChildOf" { flecs::ChildOf::ID.into() } else { self.0.lookup(name).id() }
    }

    /// Makes an entity.
    pub fn spawn(&self) -> u64 {
        *self.0.entity().id()
    }

    /// Destroys an entity and its descendants.
    pub fn despawn(&self, entity: u64) {
        self.0.entity_from_id(entity).destruct();
    }

    /// Adds or removes a tag.
    pub fn set_tag(&self, entity: u64, tag: &str, is_on: bool) {
        let (entity, tag) = (self.0.entity_from_id(entity), self.0.lookup(tag));
        _ = if is_on { entity.add(tag) } else { entity.remove(tag) };
    }

    /// Replaces an entity's targets in a relationship.
    pub fn set_targets(&self, entity: u64, relationship: &str, targets: &[u64]) {
        let (entity, relationship) = (self.0.entity_from_id(entity), self.named(relationship));
        entity.remove((relationship, flecs::Wildcard::ID));
        for &target in targets {
            entity.add((relationship, self.0.entity_from_id(target)));
        }
    }

    /// Returns the entities bound to `variables` in each match of `clauses`, which are in flecs' query language. This
    /// build of flecs has no parser, so the clauses are passed to its query builder.
    pub fn matches(&self, clauses: &[&str], variables: &[&str]) -> BTreeSet<Vec<u64>> {
        let mut builder = self.0.query::<()>();
        for clause in clauses {
            let mut terms = clause.split(" || ").peekable();
            while let Some(term) = terms.next() {
                let words = Vec::from_iter(
                    term.split(['!', '(', ',', ' ', ')']).filter(|word| !word.is_empty()),
                );
                match words[..] {
                    [left, "=", right] => builder
                        .with(flecs::PredEq::ID)
                        .set_src(variable(left))
                        .set_second(variable(right)),
                    [tag, holder] => builder.with(self.named(tag)).set_src(variable(holder)),
                    [name, source, "_"] => {
                        builder.with((self.named(name), flecs::Any::ID)).set_src(variable(source))
                    }
                    [name, source, target] => builder
                        .with(self.named(name))
                        .set_src(variable(source))
                        .set_second(variable(target)),
                    _ => panic!("{term} is not a term"),
                };
                if term.contains('!') {
                    builder.not();
                } else if terms.peek().is_some() {
                    builder.or();
                }
            }
        }
        let (query, mut found) = (builder.build(), BTreeSet::new());
        query.run(|mut results| {
            while results.next() {
                found.insert(
                    variables.iter().map(|name| *results.get_var_by_name(name).id()).collect(),
                );
            }
        });
        found
    }

    /// Pairs each entity with its nearest ancestor that has `tag`, if it has such an ancestor.
    pub fn nearest_ancestors(&self, tag: &str) -> BTreeSet<Vec<u64>> {
        let mut found = BTreeSet::new();
        self.0.query::<()>().with(self.0.lookup(tag)).parent().build().run(|mut table| {
            while table.next() {
                found.extend(
                    table.entities().iter().map(|entity| vec![**entity, *table.src(0).id()]),
                );
            }
        });
        found
    }
}

/// flecs' query builder takes only `'static` names.
fn variable(name: &str) -> &'static str {
    ["$a", "$b", "$c", "$d"].into_iter().find(|&known| known == name).expect("it is one of these")
}
