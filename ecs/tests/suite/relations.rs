//! Relations, where their model does not reach: crowds, copies, hooks, files and scripts.

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;

use crate::common::{Seen, take_seen, watching};

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(relation)]
struct Likes(Entity);

#[derive(Component, Clone, Serialize, Deserialize)]
#[component(relation = "despawn")]
struct Inside(Entity);

#[test]
fn a_crowd_is_listed_in_ascending_order_and_makes_no_table() {
    let mut space = Space::default();
    let all = Vec::from_iter(space.spawn_batch([(); 1000]));
    (1..1000).for_each(|i| space.insert(all[i * 37 % 1000], Likes(all[i % 2])).unwrap());
    assert!(space.sources::<Likes>(all[1]).eq(all.iter().copied().skip(1).step_by(2)));
    assert_eq!(space.insert_all::<With<Likes>>(Likes(all[0])), 999);
    assert_eq!([0, 1].map(|i| space.sources::<Likes>(all[i]).count()), [999, 0]);
    assert_eq!(space.tables().len(), 1);
    space.validate();
    space.clear();
    let heir = space.spawn(());
    assert_eq!(space.sources::<Likes>(heir).count(), 0);
}

#[test]
fn a_long_chain_and_a_ring_die_together() {
    let mut space = Space::default();
    let chain = Vec::from_iter(space.spawn_batch(std::iter::repeat_n((), 50_000)));
    (0..chain.len())
        .for_each(|i| space.insert(chain[i], Inside(chain[(i + 1) % chain.len()])).unwrap());
    space.despawn(chain[7]).unwrap();
    assert!(space.is_empty());
}

#[test]
fn copies_are_sources_too_and_hooks_hear_of_a_relation_that_goes() {
    let mut space = watching("club");
    space.on_remove::<Likes>(|hook| hook.resource_mut::<Seen>().unwrap().0.push(1));
    let star = space.spawn(());
    let fan = space.spawn(Likes(star));
    let copy = space.clone_entity(fan).unwrap();
    assert!(space.sources::<Likes>(star).eq([fan, copy]));
    let twin = space.duplicate().unwrap();
    assert_eq!(twin.sources::<Likes>(twin.entity_at(star.index()).unwrap()).count(), 2);
    space.transfer(star, &mut Space::default()).unwrap();
    assert_eq!((take_seen(&mut space).len(), space.view::<&Likes>().count()), (2, 0));
}

#[cfg(feature = "script")]
#[test]
fn scene_files_name_targets_by_paths_and_scripts_follow_them_both_ways() {
    use spaces_ecs::prefab::Content;
    use spaces_ecs::script::Scripts;

    let scene = r#"<scene>
      <component name="DockedAt" relation="despawn"><field name="port" type="entity"/></component>
      <prefab name="Ship"><DockedAt port="/port"/><entity name="cat"><Likes>../mate</Likes></entity><entity name="mate"/></prefab>
      <entity name="port"><Behaviour script="port.luau"/></entity>
      <entity name="sloop" prefab="Ship"/>
      <entity name="ghost"><Likes>/nobody</Likes></entity>
    </scene>"#;
    let script = r#"function on_step(self)
        local ships = self:sources("DockedAt")
        assert(#ships == 2 and ships[1].DockedAt.port == self)
        ships[2].DockedAt.port = space:find("/ghost")
        self:despawn()
    end"#;
    let mut content = Content::embedded(
        [("sea.xml", scene), ("port.luau", script)],
        &Types::new().with::<Likes>(),
    );
    let scripts = Scripts::new(&mut content);
    content.load(["sea.xml"]).unwrap();
    let mut sea = Space::new("sea");
    content.factory().spawn_scene(&mut sea, "sea.xml").unwrap();
    let [problem] = &sea.take_problems()[..] else { panic!("one path leads nowhere") };
    assert!(
        problem.to_string().contains("/ghost") && problem.to_string().contains("nobody"),
        "{problem}"
    );

    let ship = content.factory().spawn(&mut sea, "Ship").unwrap();
    let [cat, mate] = ["cat", "mate"].map(|name| sea.find_from(ship, name).unwrap());
    assert!(sea.sources::<Likes>(mate).eq([cat]));
    let schedule = Schedule::new().with_plugins([&scripts.plugin()]).unwrap();
    let report = schedule.run([&mut sea], 0.1).unwrap();
    assert!(report.problems().is_empty(), "{report:?}");
    assert!(sea.contains(ship) && sea.find("/sloop").is_err());
    sea.validate();
}
