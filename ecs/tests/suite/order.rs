//! `before` and `after` move only the systems that they are called on.

use spaces_ecs::System;
use spaces_ecs::prelude::*;

fn idle(label: &str) -> System {
    (|| ()).label(label)
}

/// The order of some systems, each of which is in a plug-in of its own.
fn order_of(systems: impl IntoIterator<Item = System>) -> Option<Vec<String>> {
    let plugin = |(number, system)| Plugin::new(&format!("plug-in {number}")).with(system);
    let plugins = Vec::from_iter(systems.into_iter().enumerate().map(plugin));
    let schedule = Schedule::new().with_plugins(&plugins).ok()?;
    Some(schedule.labels().map(String::from).collect())
}

fn text(schedule: &Schedule) -> String {
    Vec::from_iter(schedule.labels()).join(", ")
}

#[test]
fn a_hud_that_comes_after_collisions_leaves_them_after_motion() {
    let hud = Plugin::new("hud").with(idle("draw").after("collide")).with(idle("cursor"));
    let world = Plugin::new("world").with(idle("move")).with(idle("collide")).with(idle("die"));
    let schedule = Schedule::new().with_plugins([&hud, &world]).unwrap();
    assert_eq!(text(&schedule), "cursor, move, collide, draw, die");
}

#[test]
fn a_system_that_precedes_one_that_moves_back_stays_where_it_is() {
    let systems =
        [idle("draw").after("collide"), idle("move"), idle("collide"), idle("cull").before("draw")];
    assert_eq!(order_of(systems).unwrap(), ["move", "collide", "cull", "draw"]);
}

#[test]
fn a_shared_label_means_all_that_have_it() {
    let forces = || [idle("forces"), idle("other"), idle("forces")];
    let late = order_of([idle("solve").after("forces")].into_iter().chain(forces()));
    assert_eq!(late.unwrap(), ["forces", "other", "forces #2", "solve"]);
    let between = [idle("forces").after("other"), idle("forces"), idle("other")];
    let early = order_of(between.into_iter().chain([idle("clear").before("forces")]));
    assert_eq!(early.unwrap(), ["clear", "forces #2", "other", "forces"]);
}

#[test]
fn a_label_also_means_those_that_get_it_later() {
    let schedule = Schedule::new()
        .with(idle("forces"))
        .with(idle("solve").after("forces"))
        .with(idle("draw").after("solve"))
        .with(idle("sound"))
        .with(idle("forces"));
    assert_eq!(text(&schedule), "forces, sound, forces #2, solve, draw");
}

#[test]
fn in_random_schedules_each_request_is_met_and_the_other_systems_keep_their_order() {
    let mut met = 0;
    for seed in 0..300 {
        let (mut dice, says_before) = (Random::new(seed), seed % 2 == 0);
        let mut asks = Vec::new();
        for own in 0..8_u32 {
            let other = (own + dice.random_range(1..8)) % 8;
            asks.push(dice.random_bool(0.4).then_some(other));
        }
        let system = |(own, ask): (usize, &Option<u32>)| match ask {
            Some(other) if says_before => idle(&own.to_string()).before(&other.to_string()),
            Some(other) => idle(&own.to_string()).after(&other.to_string()),
            None => idle(&own.to_string()),
        };
        let Some(order) = order_of(asks.iter().enumerate().map(system)) else { continue };
        let order = Vec::from_iter(order.iter().map(|label| label.parse::<usize>().unwrap()));
        let place = |own: usize| order.iter().position(|&other| other == own).unwrap();
        for (own, ask) in asks.iter().enumerate() {
            let is_met = |other| (place(own) < place(other as usize)) == says_before;
            assert!(ask.is_none_or(is_met), "seed {seed}: {asks:?} gave {order:?}");
        }
        let unplaced = order.iter().filter(|&&own| asks[own].is_none());
        assert!(unplaced.is_sorted(), "seed {seed}: {asks:?} gave {order:?}");
        met += 1;
    }
    assert!(met > 200, "only {met} had no cycle");
}
