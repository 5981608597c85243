//! Queries as text.

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand_pcg::Pcg32;
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_ecs::search::TextQuery;

use super::web::*;
use crate::common::named;

const VARIABLES: [&str; 3] = ["a", "b", "c"];

/// A part of a query, and the plain way to tell whether it holds for an entity for each of `VARIABLES`.
type Part<'s> = (String, Box<dyn Fn([Entity; 3]) -> bool + 's>);

fn links<R: Link>(space: &Space, is_transitive: bool) -> BTreeSet<(Entity, Entity)> {
    let mut all = BTreeSet::new();
    for source in everything(space) {
        let mut ahead = Vec::from_iter(targets::<R>(space, source));
        while let Some(target) = ahead.pop() {
            if all.insert((source, target)) && is_transitive {
                ahead.extend(targets::<R>(space, target));
            }
        }
    }
    all
}

fn random_term<'s>(space: &'s Space, dice: &mut Pcg32) -> Part<'s> {
    let [x, y] = [(); 2].map(|()| dice.random_range(0..3));
    let (first, second, number) = (VARIABLES[x], VARIABLES[y], dice.random_range(0..7));
    let is_transitive = dice.random_bool(0.3);
    let (name, links) = match dice.random_range(0..3) {
        0 => ("One", links::<One>(space, is_transitive)),
        1 => ("Many", links::<Many>(space, is_transitive)),
        _ => ("Parent", links::<Parent>(space, is_transitive)),
    };
    let relation = format!("{name}{}", if is_transitive { "+" } else { "" });
    let (text, test): Part<'s> = match dice.random_range(0..12) {
        0 => (format!("Gold(${first})"), Box::new(move |all| space.has::<Gold>(all[x]))),
        1 => (format!("Rare( ${first} )"), Box::new(move |all| space.has::<Rare>(all[x]))),
        2 => (
            format!("Gold(${first}) >= {number}"),
            Box::new(move |all| space.get::<Gold>(all[x]).is_ok_and(|gold| gold.0 >= number)),
        ),
        3 => (
            format!("Id(${first})=={number}"),
            Box::new(move |all| space.get::<Id>(all[x]).is_ok_and(|id| id.0 == number)),
        ),
        4 => (format!("${first} == ${second}"), Box::new(move |all| all[x] == all[y])),
        5 => (
            format!("{relation}(${first}, _)"),
            Box::new(move |all| links.iter().any(|link| link.0 == all[x])),
        ),
        6 => (
            format!("{relation}(_, ${first})"),
            Box::new(move |all| links.iter().any(|link| link.1 == all[x])),
        ),
        _ => (
            format!("{relation}(${first}, ${second})"),
            Box::new(move |all| links.contains(&(all[x], all[y]))),
        ),
    };
    if dice.random_bool(0.2) {
        (format!("!{text}"), Box::new(move |all| !test(all)))
    } else {
        (text, test)
    }
}

fn random_clause<'s>(space: &'s Space, dice: &mut Pcg32) -> Part<'s> {
    let (text, test) = random_term(space, dice);
    if dice.random_bool(0.8) {
        return (text, test);
    }
    let (other_text, other) = random_clause(space, dice);
    (format!("{text} || {other_text}"), Box::new(move |all| test(all) || other(all)))
}

/// The matches by nested loops over all the entities, in the columns of the query.
fn by_loops(
    space: &Space,
    query: &TextQuery,
    parts: &[Part],
    a: Option<Entity>,
) -> Vec<Vec<Entity>> {
    let position = |name| VARIABLES.iter().position(|&known| known == name).unwrap();
    let columns = Vec::from_iter(query.variables().map(position));
    let range = |variable| match a {
        Some(given) if variable == 0 => vec![given],
        _ if columns.contains(&variable) => Vec::from_iter(space.view::<Entity>()),
        _ => vec![Entity::DANGLING],
    };
    let (ranges, mut found) = ([0, 1, 2].map(range), Vec::new());
    for &a in &ranges[0] {
        for &b in &ranges[1] {
            for &c in &ranges[2] {
                if parts.iter().all(|(_, holds)| holds([a, b, c])) {
                    found.push(Vec::from_iter(columns.iter().map(|&column| [a, b, c][column])));
                }
            }
        }
    }
    found.sort();
    found
}

#[test]
fn random_queries_agree_with_nested_loops_on_graphs_that_change() {
    let mut with_matches = 0;
    on_changing_webs(&[(6, 8), (12, 8)], 5, |Web { space, dice, .. }| {
        for _ in 0..6 {
            let parts =
                Vec::from_iter((0..dice.random_range(1..5)).map(|_| random_clause(space, dice)));
            let text = Vec::from_iter(parts.iter().map(|(text, _)| &**text)).join(", ");
            let query = TextQuery::parse(&text).unwrap();
            let is_given = query.variables().any(|name| name == "a") && dice.random_bool(0.3);
            let a = is_given.then(|| *everything(space).choose(dice).unwrap());
            match query.run(space, &types(), &Vec::from_iter(a.map(|entity| ("a", entity)))) {
                Ok(found) => {
                    assert_eq!(
                        Vec::from_iter(found.iter()),
                        by_loops(space, &query, &parts, a),
                        "{text}"
                    );
                    with_matches += usize::from(!found.is_empty());
                }
                Err(error) => {
                    assert!(error.to_string().ends_with("did you mean _?"), "{text}: {error}")
                }
            }
        }
    });
    assert!(with_matches > 150, "{with_matches}");
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(name = "game::Ship")]
struct Ship {
    speed: f32,
    at: [f32; 3],
    flag: String,
    state: State,
    escort: Option<Entity>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
enum State {
    #[default]
    Docked,
    Sailing {
        days: u64,
    },
}

fn harbour() -> Space {
    let mut sea = Space::new("sea");
    let [port, sloop, barge, wreck] =
        ["old port", "sloop", "barge", "wreck"].map(|name| named(&mut sea, name, None));
    let (at, state) = ([1.0, 2.0, 3.0], State::Sailing { days: u64::MAX });
    let fast = Ship { speed: 0.1, at, flag: "red".into(), state, escort: Some(barge) };
    sea.insert(sloop, (fast, Cell(3, -4))).unwrap();
    sea.insert(barge, (Ship::default(), One(port))).unwrap();
    sea.insert(wreck, (Ship::default(), Disabled)).unwrap();
    sea
}

/// The names in all the matches, or the mistake.
fn ask(space: &Space, text: &str) -> String {
    let name = |&entity: &Entity| space.get::<Name>(entity).unwrap().as_str();
    match TextQuery::parse(text).and_then(|query| query.run(space, &Types::new(), &[])) {
        Ok(found) => Vec::from_iter(found.iter().flatten().map(name)).join(" "),
        Err(error) => error.to_string(),
    }
}

const ANSWERS: &[(&str, &str)] = &[
    ("Ship", "sloop barge"),
    ("Ship, Disabled", "wreck"),
    ("!Ship", "old port"),
    ("Ship.speed == 0.1", "sloop"),
    ("Ship.speed<1e-2", "barge"),
    ("Ship.at.y > 1, Ship.at == (1, 2, 3)", "sloop"),
    ("Ship.flag != 'red'", "barge"),
    ("Ship.state == Docked", "barge"),
    ("Ship.state.days > 9223372036854775808", "sloop"),
    ("Ship.escort == none", "barge"),
    ("Cell == (3, -4)", "sloop"),
    ("Name == \"old port\"", "old port"),
    ("Ship($a, $b), One($b, '/old port')", "sloop barge"),
    ("Ship($a), $a != /sloop", "barge"),
];

#[test]
fn fields_of_every_kind_are_compared() {
    let sea = harbour();
    ANSWERS.iter().for_each(|(text, answer)| assert_eq!(ask(&sea, text), *answer, "{text}"));
    let holds = |text| TextQuery::parse(text).unwrap().run(&sea, &types(), &[]).unwrap().len();
    assert_eq!(["One(/barge, _)", "One(_, _)", "Many(_, _)", "Gold(_)"].map(holds), [1, 1, 0, 0]);
}

#[cfg(feature = "save")]
#[test]
fn a_save_can_be_asked_about_types_that_its_loader_does_not_know() {
    let mut bytes = Vec::new();
    spaces_ecs::save::write(&mut bytes, &harbour()).unwrap();
    let loader = spaces_ecs::save::Loader::new(&Types::new()).keep_unknown();
    let sea = loader.load(&bytes).unwrap().into_space().unwrap();
    ANSWERS.iter().for_each(|(text, answer)| assert_eq!(ask(&sea, text), *answer, "{text}"));
}

#[test]
fn a_mistake_gets_a_position_and_a_suggestion() {
    let sea = harbour();
    for (text, message) in [
        ("", "column 1: expected a component's name or a $variable, but the query ends"),
        ("Ship, Shp", r#"column 7: no component is named "Shp"; did you mean "Ship"?"#),
        ("Ship,\n  Resist<Fire>", r#"line 2, column 3: no component is named "Resist<Fire>""#),
        ("Ship.sped > 1", r#"did you mean "speed"?"#),
        ("Ship.speed = 1", r#"column 12: expected a comparison, such as "== 3", not "="; did you"#),
        ("Ship.speed > fast", r#"column 14: 0.10000000149011612 cannot be compared with "fast""#),
        ("Ship(boat)", r#"column 6: expected an entity; did you mean "$boat" or "/boat"?"#),
        ("Ship(/slop)", r#"column 6: nothing is named "/slop"; did you mean "/sloop"?"#),
        ("Ship($é", r#"column 8: expected ")", but the query ends"#),
        (
            "Ship && One",
            r#"column 6: expected a comma, "||" or the end, not "&"; did you mean ","?"#,
        ),
        ("Ship($a), !One($a, $b)", r#"column 20: $b is only in terms with "!"; did you mean _?"#),
        ("Cell($a, $b)", "column 1: Cell holds no entity; did you mean Cell($a)?"),
        ("Name == 'x", "column 9: this text has no closing '"),
        (&["Ship"; 65].join(","), "column 321: a query has at most 64 terms"),
    ] {
        assert!(ask(&sea, text).contains(message), "{text}: {}", ask(&sea, text));
    }
    let query = TextQuery::parse("Ship($ship)").unwrap();
    let refusal = |name| query.run(&sea, &types(), &[(name, Entity::DANGLING)]).unwrap_err();
    assert!(refusal("shp").to_string().ends_with(r#"did you mean "ship"?"#));
    assert_eq!(refusal("ship").offset(), 5);
}

#[test]
fn no_text_makes_it_panic() {
    let pieces = [
        "Ship", "One", "Cell", ".at", ".", "+", "(", ")", ",", "$a", "$b", "$", "_", "/sloop", "'",
        "\\", "!", "||", "==", "<", ">", "-", "1", "é", " ", "\n", "($a, $b)", "none",
    ];
    let (sea, mut dice) = (harbour(), Web::new(0, 1).dice);
    let answers = (0..5000).map(|length| {
        ask(&sea, &String::from_iter((0..length % 9).map(|_| *pieces.choose(&mut dice).unwrap())))
    });
    assert!(answers.filter(|answer| !answer.contains("column")).count() > 50);
}

/// In the order in which they are written, these terms would take 10¹² steps, and so be refused.
#[test]
fn it_starts_from_the_rarest_term_and_refuses_what_is_endless() {
    let mut space = Space::default();
    let all = Vec::from_iter(space.spawn_batch((0..10_000).map(|number| (Tally(0), Id(number)))));
    all.windows(2).for_each(|pair| space.insert(pair[0], One(pair[1])).unwrap());
    let run = |text| TextQuery::parse(text).unwrap().run(&space, &types(), &[]);
    let found = run("Tally($a), Tally($b), Tally($c), One($a, $b), One($b, $c), Id($c) == 9");
    assert!(found.unwrap().iter().eq([&all[7..10]]));
    assert_eq!(run("Tally($a), One+($a, $end), Id($end) == 9999").unwrap().len(), 9999);
    let endless = run("Tally($a), Tally($b), Tally($c)").unwrap_err();
    assert!(endless.to_string().contains("more than 4834304 steps"), "{endless}");
}
