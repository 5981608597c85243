//! Transforms, colliders and waves in scene files and saves.

use spaces_ecs::prefab::Content;
use spaces_ecs::{Schedule, Space, save};
use spaces_spatial::glam::Vec3;
use spaces_spatial::{
    Aabb, Contacts, SpatialIndex, Transform, WaveProgress, detect_collisions, run_waves,
};

const CELLAR: &str = r#"<scene>
  <prefab name="Rat"><Collider><shape><Sphere>1</Sphere></shape></Collider></prefab>
  <prefab name="Ghoul"><Collider layers="3"/></prefab>

  <entity name="north-west"><Transform translation="-3 0 -3"/></entity>
  <entity name="south-east"><Transform translation="3 0 3"/></entity>
  <entity name="shelf">
    <Transform translation="0 9 0" scale="2 2 2"/>
    <entity name="jar"><Transform translation="1 0 0"/><Bounds max="0.5 1 0.5"/></entity>
  </entity>
  <entity name="nest">
    <Spawner clearance="15">
      <area><Locators from="/north-west" to="/south-east"/></area>
      <waves>
        <item what="Rat" count="20" interval="0.5"><next><After>10</After></next></item>
        <item what="Ghoul" count="3"/>
      </waves>
    </Spawner>
  </entity>
</scene>"#;

#[test]
fn a_scene_of_waves_and_colliders_goes_on_alike_after_a_save() {
    let types = spaces_spatial::plugin().types().clone();
    let mut content = Content::embedded([("cellar.xml", CELLAR)], &types);
    content.load(["cellar.xml"]).unwrap();
    let (factory, mut space) = (content.factory().clone(), Space::new("cellar"));
    factory.spawn_scene(&mut space, "cellar.xml").unwrap();
    let types = factory.types().clone();

    let waves = move |space: &mut Space| {
        run_waves(
            space,
            |space, what, point| -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
                let monster = factory.spawn(space, what)?;
                space.insert(monster, Transform::from_translation(point))?;
                Ok(monster)
            },
        );
    };
    let schedule = Schedule::new().with(waves).with(detect_collisions);
    let play = |space: &mut Space, steps| {
        (0..steps).for_each(|_| _ = schedule.run([&mut *space], 1.0).unwrap())
    };
    play(&mut space, 5);
    // Both sides must end this one's contacts, though it is dead in the save.
    let (victim, _) = space.resource::<Contacts>().unwrap().touching()[0];
    space.despawn(victim).unwrap();

    let mut file = Vec::new();
    save::write(&mut file, &space).unwrap();
    let loaded = save::Loader::new(&types).load(&file).unwrap();
    assert_eq!(loaded.unknown(), [""; 0]);
    let mut loaded = loaded.into_space().unwrap();
    for steps in [1, 20] {
        play(&mut space, steps);
        play(&mut loaded, steps);
        assert_eq!(space.checksum().unwrap(), loaded.checksum().unwrap());
    }

    let progress = loaded.get::<WaveProgress>(loaded.find("/nest").unwrap()).unwrap();
    assert_eq!((progress.wave(), progress.spawned()), (1, 3));
    let jar = Aabb::new(Vec3::new(1.0, 8.0, -1.0), Vec3::new(3.0, 11.0, 1.0));
    assert_eq!(loaded.resource::<SpatialIndex>().unwrap().bounds(), jar);
}
