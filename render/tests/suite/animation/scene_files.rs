//! Characters in scene files.

use spaces_ecs::Space;
use spaces_ecs::prefab::Content;
use spaces_render::glam::Vec3;
use spaces_render::*;
use spaces_spatial::{Bounds, Transform};

use super::import::rising;
use super::{assert_near, corners, schedule, step};

fn load(body: &str) -> Result<Content, String> {
    let file = rising().with(
        "animations/0/channels",
        serde_json::json!([{"sampler": 0, "target": {"node": 0, "path": "translation"}}]),
    );
    let files =
        [("a.xml", format!("<scene>{body}</scene>").into_bytes()), ("lift.glb", file.glb())];
    let mut content = Content::embedded(files, spaces_render::plugin().types());
    spaces_render::scene_files::extend(&mut content, &Assets::new());
    content.load(["a.xml"]).map_err(|error| error.to_string())?;
    Ok(content)
}

#[test]
fn a_scene_places_a_character_with_its_layers_marks_and_sockets() {
    let content = load(
        r#"<mark file="lift.glb" clip="Rise" name="halfway" time="0.5"/>
        <prefab name="Lift"><Animator file="lift.glb" play="Rise" speed="2" once="true"/></prefab>
        <entity name="lift" prefab="Lift">
          <Animator><layers><item clip="Rise" time="0.25"/><item clip="Rise" additive="true" weight="0"/></layers></Animator>
          <entity name="rider"><Socket joint="thing"><offset translation="0 0 1"/></Socket></entity>
        </entity>"#,
    );
    let (content, mut assets, mut space) = (content.unwrap(), Assets::new(), Space::new("test"));
    assert!(content.factory().warnings().is_empty());
    spaces_render::scene_files::add_assets(content.factory(), &mut assets);
    content.factory().spawn_scene(&mut space, "a.xml").unwrap();
    assert_eq!(space.len(), 2);
    assert!(
        space.get::<Bounds>(space.find("/lift").unwrap()).unwrap().0.contains_point(Vec3::Y * 3.0)
    );

    space.read_events::<MarkReached>("test");
    step(&schedule(&assets), &mut space, 0.5);
    assert_eq!(space.read_events::<MarkReached>("test")[0].name, "halfway");
    assert_near(corners(&mut space, &assets)[0], Vec3::Y * 1.5);
    assert_near(
        space.get::<Transform>(space.find("/lift/rider").unwrap()).unwrap().translation,
        [0.0, 1.5, 1.0],
    );
    let plain = content.factory().spawn(&mut space, "Lift").unwrap();
    assert_eq!(
        space.get::<Animator>(plain).unwrap().layers,
        [Layer::new("Rise").with_speed(2.0).once()]
    );
}

#[test]
fn a_scene_may_have_a_socket_of_its_own() {
    load("<component name='Socket'><field name='volts' type='int'/></component><entity><Socket volts='230'/></entity>").unwrap();
}

#[test]
fn slips_are_told() {
    for (element, told) in [
        (
            "<entity><Animator file='lift.glb' play='Rose'/></entity>",
            "no clip \"Rose\"; did you mean \"Rise\"?",
        ),
        (
            "<entity><Animator file='lift.glb' root_motion='thang'/></entity>",
            "did you mean \"thing\"?",
        ),
        ("<entity><Animator file='gone.glb'/></entity>", "gone.glb"),
        ("<mark file='lift.glb' clip='Rose' name='a' time='0'/>", "did you mean \"Rise\"?"),
        ("<mark file='lift.glb' clip='Rise' name='a' time='30'/>", "not within the 1 seconds"),
    ] {
        let said = load(element)
            .map_or_else(|error| error, |content| content.factory().warnings()[0].to_string());
        assert!(said.contains(told), "{said}");
    }
}
