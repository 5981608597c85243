//! Rays and neighbours, as scripts ask for them.

use std::sync::{Arc, Mutex};

use spaces_ecs::prefab::Content;
use spaces_ecs::prelude::*;
use spaces_ecs::script::{Scripts, run_scripts};
use spaces_spatial::{Bounds, Transform, add_functions};

const SCENE: &str = r#"<scene>
  <entity name="far"><Transform translation="0 0 -9"/><Bounds/></entity>
  <entity name="near"><Transform translation="0 0 -3"/><Bounds/></entity>
  <entity name="aside"><Transform translation="5 0 0"/><Bounds/></entity>
  <entity><Behaviour>
    local function show(hits)
      local line = ""
      for _, hit in hits do line ..= `{hit.entity:name()} {hit.distance};` end
      print(line)
    end
    function on_step(self)
      local ahead = vector.create(0, 0, -2)
      show(space:raycast(vector.zero, ahead))
      show(space:raycast(vector.zero, ahead, 4))
      show(space:neighbours(vector.zero, 6))
      show(space:neighbours(vector.zero, 100, 1))
      space:find("/near").Transform.translation += vector.create(0, 0, -10)
    end
  </Behaviour></entity>
</scene>"#;

#[test]
fn hits_come_nearest_first_follow_what_has_moved_and_replay() {
    let types = Types::new().with::<Transform>().with::<Bounds>();
    let mut content = Content::embedded([("yard.xml", SCENE)], &types);
    let printed = Arc::<Mutex<Vec<String>>>::default();
    let sink = printed.clone();
    let scripts = add_functions(Scripts::new(&mut content))
        .on_print(move |line| sink.lock().unwrap().push(line.split_once(": ").unwrap().1.into()));
    content.load(["yard.xml"]).unwrap();
    let (mut space, schedule) = (Space::new("yard"), Schedule::new().with(run_scripts));
    space.install(&scripts.plugin());
    content.factory().spawn_scene(&mut space, "yard.xml").unwrap();

    let start = space.fork().unwrap();
    for _ in 0..2 {
        for expected in [
            ["near 2.5;far 8.5;", "near 2.5;", "near 2.5;aside 4.5;", "near 2.5;"],
            ["far 8.5;near 12.5;", "", "aside 4.5;", "aside 4.5;"],
        ] {
            let report = schedule.run([&mut space], 0.1).unwrap();
            assert!(report.problems().is_empty(), "{:?}", report.problems());
            assert_eq!(std::mem::take(&mut *printed.lock().unwrap()), expected);
        }
        space.restore(&start).unwrap();
    }
}
