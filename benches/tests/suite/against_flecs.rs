//! Joins and text queries give the answers that flecs gives, on random graphs that change.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::prelude::*;
use spaces_ecs::search::TextQuery;
use spaces_peers::FlecsOracle;

#[derive(Component)]
struct Gold;
#[derive(Component)]
#[component(sparse)]
struct Rare;
#[derive(Component)]
#[component(relation)]
struct One(Entity);
#[derive(Component)]
#[component(relation)]
struct Many(Vec<Entity>);
#[derive(Component)]
#[component(relation)]
struct Within(Entity);

/// One graph in both libraries.
#[derive(Default)]
struct Twins {
    space: Space,
    flecs: FlecsOracle,
    /// Each living entity's id in flecs.
    ids: BTreeMap<Entity, u64>,
    /// The living entities, oldest first.
    all: Vec<Entity>,
}

impl Twins {
    fn change(&mut self, dice: &mut Pcg32) {
        let Self { space, flecs, ids, all } = self;
        while all.len() < 20 {
            let entity = space.spawn(());
            all.push(entity);
            ids.insert(entity, flecs.spawn());
        }
        // flecs allows no ring in a relationship that it traverses, so those lead only to older entities.
        let position = dice.random_range(1..all.len());
        let (entity, older) = (all[position], all[dice.random_range(0..position)]);
        let [a, b] = [(); 2].map(|()| *all.choose(dice).unwrap());
        let link = |name, targets: &[Entity]| {
            flecs.set_targets(
                ids[&entity],
                name,
                &Vec::from_iter(targets.iter().map(|one| ids[one])),
            );
        };
        let tag = |name, is_on| flecs.set_tag(ids[&entity], name, is_on);
        let done = match dice.random_range(0..20) {
            0..=2 => space.insert(entity, One(a)).map(|()| link("One", &[a])),
            3..=5 => space.insert(entity, Many(vec![a, b])).map(|()| link("Many", &[a, b])),
            6..=8 => space.insert(entity, Within(older)).map(|()| link("Within", &[older])),
            9..=11 => space.set_parent(entity, older).map(|()| link("ChildOf", &[older])),
            12 | 13 => space.insert(entity, Gold).map(|()| tag("Gold", true)),
            14 => space.insert(entity, Rare).map(|()| tag("Rare", true)),
            15 => space.remove_present::<Gold>(entity).map(|_| tag("Gold", false)),
            16 => space.remove_present::<Many>(entity).map(|_| link("Many", &[])),
            17 => space.remove_present::<Within>(entity).map(|_| link("Within", &[])),
            18 => space.remove_parent(entity).map(|()| link("ChildOf", &[])),
            _ => space.despawn(entity).map(|()| flecs.despawn(ids[&entity])),
        };
        done.unwrap();
        all.retain(|&entity| space.contains(entity));
        ids.retain(|&entity, _| space.contains(entity));
    }

    fn in_flecs<Row: AsRef<[Entity]>>(
        &self,
        rows: impl Iterator<Item = Row>,
    ) -> BTreeSet<Vec<u64>> {
        rows.map(|row| row.as_ref().iter().map(|entity| self.ids[entity]).collect()).collect()
    }

    fn compare_joins(&self) {
        let Self { space, flecs, .. } = self;
        let one_hop = space.view::<(Entity, Via<One, Entity, With<Gold>>)>().into_iter();
        let expected = flecs.matches(&["One($a, $b)", "Gold($b)"], &["a", "b"]);
        assert_eq!(self.in_flecs(one_hop.map(<[_; 2]>::from)), expected);

        let two_hops =
            space.view_filtered::<Entity, Via<Many, Via<One, Without<Rare>>>>().into_iter();
        let expected = flecs.matches(&["Many($a, $b)", "One($b, $c)", "!Rare($c)"], &["a"]);
        assert_eq!(self.in_flecs(two_hops.map(|entity| [entity])), expected);

        let within = space.view_filtered::<Entity, Up<Within, With<Gold>>>().into_iter();
        let expected = flecs.matches(&["Gold($b)", "Within($a, $b)"], &["a"]);
        assert_eq!(self.in_flecs(within.map(|entity| [entity])), expected);

        let nearest = space.view::<(Entity, Up<Parent, Entity, With<Gold>>)>().into_iter();
        assert_eq!(self.in_flecs(nearest.map(<[_; 2]>::from)), flecs.nearest_ancestors("Gold"));
    }

    /// Returns whether there were any matches.
    fn compare_text(&self, clauses: &[String]) -> bool {
        let text = clauses.join(", ");
        let types = Types::new()
            .with::<Gold>()
            .with::<Rare>()
            .with::<One>()
            .with::<Many>()
            .with::<Within>();
        let ours = text.replace("ChildOf", "Parent").replace("Within", "Within+");
        let query = TextQuery::parse(&ours).unwrap();
        let found = query.run(&self.space, &types, &[]).unwrap();
        let clauses = Vec::from_iter(clauses.iter().map(String::as_str));
        let expected = self.flecs.matches(&clauses, &Vec::from_iter(query.variables()));
        assert_eq!(self.in_flecs(found.iter()), expected, "{text}");
        !found.is_empty()
    }
}

/// The clauses of a query in flecs' language. flecs takes terms in the order given, so each uses a variable that is bound by then.
fn random_query(dice: &mut Pcg32) -> Vec<String> {
    let first = ["Gold($a)", "Rare($a)", "One($a, _)", "Many($a, _)"].choose(dice).unwrap();
    let (mut terms, mut bound) = (vec![first.to_string()], vec!["$a"]);
    for fresh in ["$b", "$c", "$d"].into_iter().take(dice.random_range(1..4)) {
        let [x, y] = [(); 2].map(|()| *bound.choose(dice).unwrap());
        let (tag, not) = (["Gold", "Rare"].choose(dice).unwrap(), ["", "!"].choose(dice).unwrap());
        let kind = dice.random_range(0..8);
        // Where a transitive term binds a variable in a longer query, flecs leaves out some true matches and gives some
        // false ones. So here such a term only checks, and `compare_joins` has the short query that lists.
        let relation = ["One", "Many", "ChildOf", "Within"]
            [dice.random_range(0..if kind < 4 { 3 } else { 4 })];
        terms.push(match kind {
            0 | 1 => format!("{relation}({x}, {fresh})"),
            2 | 3 => format!("{relation}({fresh}, {x})"),
            4 if x != y => format!("{not}{relation}({x}, {y})"),
            5 if x != y => format!("{x} != {y}"),
            6 => format!("Gold({x}) || Rare({x})"),
            _ => format!("{not}{tag}({x})"),
        });
        bound.extend((kind < 4).then_some(fresh));
    }
    terms
}

#[test]
fn joins_and_text_queries_agree_with_flecs() {
    let mut with_matches = 0;
    for seed in 0..20 {
        let (mut twins, dice) = (Twins::default(), &mut Pcg32::seed_from_u64(seed));
        for _ in 0..20 {
            (0..15).for_each(|_| twins.change(dice));
            twins.compare_joins();
            for _ in 0..10 {
                if twins.compare_text(&random_query(dice)) {
                    with_matches += 1;
                }
            }
        }
    }
    assert!(with_matches > 2000, "{with_matches}");
}
