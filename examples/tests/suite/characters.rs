//! Characters with the features of the core that `spaces-render` does not build: scripts and replication.

use spaces_ecs::prefab::Content;
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Protocol, Replica};
use spaces_ecs::script::Scripts;
use spaces_render::{Animator, Assets, ClipEnded, MarkReached, animation_plugin, scene_files};

const SCENE: &str = r#"<scene>
  <mark file="ghoul.glb" clip="Attack" name="blow" time="0.1"/>
  <entity name="ghoul"><Animator file="ghoul.glb" play="Idle"/><Behaviour script="ghoul.luau"/></entity>
</scene>"#;

const SCRIPT: &str = r#"
function on_spawn(self) self:call("play", "Attack", 0, { mask = "Chest", once = true }) end
function on_mark(self, mark)
    if mark.name == "blow" then self:call("play", "Walk", 0.1) end
end
function on_clip_ended(self, ended)
    self:call("stop", ended.clip)
    self:call("blend", "Idle", 0, { weight = 0.25, additive = true })
    self.Animator.root_motion = "Hips"
end"#;

#[test]
fn a_script_plays_clips_and_hears_of_their_marks_and_ends() {
    let ghoul = include_bytes!("../../content/creatures/ghoul.glb");
    let files =
        [("a.xml", SCENE.as_bytes()), ("ghoul.luau", SCRIPT.as_bytes()), ("ghoul.glb", ghoul)];
    let (mut content, mut assets) =
        (Content::embedded(files, spaces_render::plugin().types()), Assets::new());
    scene_files::extend(&mut content, &assets);
    let scripts =
        Scripts::new(&mut content).event::<MarkReached>("mark").event::<ClipEnded>("clip_ended");
    content.load(["a.xml"]).unwrap();
    scene_files::add_assets(content.factory(), &mut assets);

    let mut space = Space::new("crypt");
    let ghoul = content.factory().spawn_scene(&mut space, "a.xml").unwrap()[0];
    let schedule =
        Schedule::new().with_plugins([&scripts.plugin(), &animation_plugin(&assets)]).unwrap();
    for _ in 0..30 {
        let report = schedule.run([&mut space], 0.02).unwrap();
        assert!(report.problems().is_empty(), "{}", report.problems()[0]);
    }
    let animator = space.get::<Animator>(ghoul).unwrap();
    let layers =
        animator.layers.iter().map(|layer| (layer.clip.name(), layer.weight, layer.additive));
    assert_eq!(Vec::from_iter(layers), [("Walk", 1.0, false), ("Idle", 0.25, true)]);
    assert_eq!(animator.root_motion, Some("Hips".into()));
}

#[test]
fn an_animator_is_replicated() {
    let protocol = Protocol::new(&Types::new().with::<Animator>()).unwrap();
    let (mut server, mut feed) = (Space::new("arena"), Feed::new(&protocol));
    let (mut client, mut replica) = (Space::new("arena"), Replica::new(&protocol));
    let ghoul = server.spawn(Animator::new("ghoul.glb#skeleton"));
    for clip in ["Walk", "Attack"] {
        server.get_mut::<Animator>(ghoul).unwrap().cross_fade(clip, 0.2);
        // The first exchanges only connect the two.
        for _ in 0..4 {
            replica.packets().for_each(|packet| _ = feed.receive(packet).unwrap());
            Schedule::new().run([&mut server], 0.05).unwrap();
            feed.update(&mut server);
            feed.packets().for_each(|packet| _ = replica.receive(packet).unwrap());
            replica.apply(&mut client);
        }
        let copy = client.get::<Animator>(replica.counterpart(ghoul).unwrap()).unwrap();
        assert_eq!(copy, server.get::<Animator>(ghoul).unwrap());
    }
}
