//! Translucent objects of equal depth keep their order, whatever else happens to their space.

use spaces_ecs::{prelude::*, save};
use spaces_render::{
    glam::{Affine3A, Vec3, vec3},
    *,
};
use spaces_spatial::{Bounds, Transform};

const FLAT: Camera = Camera::new(Lens::orthographic(100.0), 1.0);
const MATERIALS: [&str; 2] = ["glass", "smoke"];

fn glass() -> Material {
    Material::default().with_alpha_mode(AlphaMode::Blend)
}

fn spot(random: &mut Random) -> Vec3 {
    crate::crowd::point(random, 40.0).with_z(0.0)
}

/// Spawns a card, which is known by its colour.
fn card(space: &mut Space, random: &mut Random, number: u32) {
    let model = Model::new("quad", MATERIALS[random.random_range(0..2usize)]);
    let place = Transform::from_translation(spot(random));
    space.spawn((model.with_color(Color::hex(number)), place, Bounds::default()));
}

/// The colours in drawing order, on which a batcher and the stage must agree.
fn order(spaces: &mut [Space], assets: &Assets, stage: &mut Stage) -> Vec<Color> {
    let (mut batched, mut staged) = (DrawList::new(), DrawList::new());
    let placed = spaces.iter_mut().map(|space| (space, Affine3A::IDENTITY));
    Batcher::new().cull(&FLAT, placed).batch(assets, &mut batched);
    let placed = spaces.iter_mut().map(|space| (space, Affine3A::IDENTITY));
    stage.cull(&FLAT, &Lighting::default(), placed).batch(assets);
    stage.list(&mut staged);
    assert!(batched == staged);
    batched.instances().iter().map(|instance| instance.color).collect()
}

fn assets() -> Assets {
    let mut assets = Assets::new();
    MATERIALS.into_iter().for_each(|name| _ = assets.insert(name, glass()));
    assets
}

#[test]
fn cards_keep_their_order_through_random_changes() {
    let (random, mut assets, mut stage) = (&mut Random::new(1), assets(), Stage::new());
    let mut spaces = [Space::new("hud"), Space::new("menu")];
    (0..60).for_each(|number| card(&mut spaces[number as usize / 30], random, number));
    let mut before = order(&mut spaces, &assets, &mut stage);
    assert_eq!(before, Vec::from_iter((0..60).map(Color::hex)), "later cards are drawn on top");

    for step in 60..260 {
        let space = &mut spaces[random.random_range(0..2usize)];
        let cards = Vec::from_iter(space.view_filtered::<Entity, With<Model>>());
        let chosen = cards[random.random_range(0..cards.len())];
        let change = step % 10;
        match change {
            0 => space.despawn(chosen).unwrap(),
            1 => card(space, random, step),
            2 => space.insert(chosen, Locator).unwrap(),
            3 => _ = space.remove::<Bounds>(chosen),
            4 => space.get_mut::<Transform>(chosen).unwrap().translation = spot(random),
            5 => space.get_mut::<Transform>(chosen).unwrap().scale *= vec3(-1.0, 1.0, 1.0),
            6 => space.get_mut::<Model>(chosen).unwrap().mesh = "cube".into(),
            7 => _ = assets.insert(MATERIALS[random.random_range(0..2usize)], glass()),
            8 => *space = space.fork().unwrap(),
            _ => *space = saved_and_loaded(space),
        }
        let after = order(&mut spaces, &assets, &mut stage);
        assert_eq!(after.len(), spaces.iter().map(Space::len).sum::<usize>());
        let survivors = before.iter().filter(|color| after.contains(color));
        assert!(
            survivors.eq(after.iter().filter(|color| before.contains(color))),
            "change {change}"
        );
        before = after;
    }
}

fn saved_and_loaded(space: &Space) -> Space {
    let mut bytes = Vec::new();
    save::write(&mut bytes, space).unwrap();
    save::Loader::new(spaces_render::plugin().types()).load(&bytes).unwrap().into_space().unwrap()
}

#[test]
fn cards_have_one_order_at_any_thread_count() {
    let (random, assets, mut spaces) = (&mut Random::new(2), assets(), [Space::new("confetti")]);
    (0..9000).for_each(|number| card(&mut spaces[0], random, number));
    for entity in Vec::from_iter(spaces[0].view::<Entity>()).into_iter().step_by(3) {
        spaces[0].insert(entity, Locator).unwrap();
    }
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let colors = pool.install(|| order(&mut spaces, &assets, &mut Stage::new()));
        assert!(colors.into_iter().eq((0..9000).map(Color::hex)), "{threads} threads");
    }
}
