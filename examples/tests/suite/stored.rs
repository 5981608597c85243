//! A committed save of format version 1 that holds every stored type of the three libraries. It must
//! open whatever else changes. Never write it again.

use spaces_ecs::prefab::Content;
use spaces_ecs::prelude::*;
use spaces_ecs::save::Loader;
use spaces_ecs::script::{Behaviour, Scripts, run_scripts};
use spaces_render::{Color, Lens, Locator, Model};
use spaces_spatial::glam::Vec3;
use spaces_spatial::{
    Contacts, Nested, Portal, Room, SpawnBlocker, Transform, WaveEvent, WaveProgress,
    detect_collisions, run_waves,
};

const SAVE: &[u8] = include_bytes!("../saves/v1/cellar.save");
const SCENE: &str = include_str!("../saves/v1/cellar.xml");
const SCRIPT: &str = "function on_step(self) self.Age.steps += 1 end";

fn game() -> (Content, Scripts, Schedule) {
    let mut content = Content::embedded(
        [("cellar.xml", SCENE), ("rat.luau", SCRIPT)],
        spaces_render::plugin().types(),
    );
    let scripts = Scripts::new(&mut content);
    content.load(["cellar.xml"]).unwrap();
    let factory = content.factory().clone();
    let waves =
        move |space: &mut Space| run_waves(space, |space, what, _| factory.spawn(space, what));
    (content, scripts, Schedule::new().with(waves).with(run_scripts).with(detect_collisions))
}

#[test]
fn every_stored_type_of_the_libraries_opens_and_goes_on() {
    let (content, scripts, schedule) = game();
    let factory = content.factory();
    let loaded = Loader::new(factory.types()).load(SAVE).unwrap();
    assert_eq!(loaded.unknown(), [""; 0]);
    let mut space = loaded.into_space().unwrap();
    let [house, door, nest, player] =
        ["/house", "/house/door", "/nest", "/player"].map(|path| space.find(path).unwrap());
    assert!(space.has::<Room>(house) && space.has::<Nested>(house) && space.has::<Locator>(player));
    assert_eq!(space.get::<Transform>(house).unwrap().translation, Vec3::new(1.0, 2.0, 3.0));
    assert_eq!(
        space.get::<Portal>(door).map(|door| (door.from.as_str(), door.open)).unwrap(),
        ("..", false)
    );
    assert_eq!(space.get::<Lens>(player).unwrap(), &Lens::perspective(1.25));
    assert_eq!(space.get::<SpawnBlocker>(player).unwrap(), &SpawnBlocker::new(2.0));
    assert_eq!(space.resource::<Contacts>().unwrap().touching().len(), 3);
    assert_eq!(space.read_events::<WaveEvent>("hud").len(), 1);
    assert_eq!(space.read_removed::<Transform>("hud").len(), 1);

    let rat = space.view_filtered::<Entity, With<Behaviour>>().iter().next().unwrap();
    assert_eq!(factory.prefab_of(&space, rat), Some("Rat"));
    assert_eq!(
        space.get::<Model>(rat).unwrap(),
        &Model::new("sphere", "unlit").with_color(Color::hex(0x804020))
    );

    space.install(&scripts.plugin());
    factory.refresh(&mut space);
    assert!(schedule.run([&mut space], 1.0).unwrap().problems().is_empty());
    let age = factory.types().find("Age").unwrap().field("steps").unwrap();
    assert_eq!(space.read_field(rat, &age).unwrap(), 4.into());
    assert_eq!(space.get::<WaveProgress>(nest).unwrap().spawned(), 4);
}
