//! The factory.

use spaces_ecs::Random;

use super::*;
use crate::allocator::may_leak;

const PACK: &str = r#"
    <prefab name="Rat"><Speed>1</Speed><Mood/></prefab>
    <prefab name="Wolf"><Speed>3</Speed><Brain home="tail"/><entity name="tail"><Speed>9</Speed></entity></prefab>
    <choice name="Pest">
      <option prefab="Rat" weight="3"/><option prefab="Wolf"/><option prefab="Ghost" weight="0"/>
    </choice>
    <prefab name="Ghost"/>
    <entity name="first"/><entity name="second" prefab="Wolf"/>"#;

#[test]
fn each_instance_of_a_batch_gets_its_bundle_and_finds_its_own_children() {
    let (content, mut space) = (load(PACK).unwrap(), Space::new("test"));
    let bundles = (0..300).filter(|i| i % 3 == 0).map(|i| (Speed(i as f32), Boss));
    let wolves = content.factory().spawn_batch(&mut space, "Wolf", bundles).unwrap();
    let wolves: Vec<_> = wolves.collect();
    assert_eq!((wolves.len(), space.len()), (100, 200));
    for (i, &wolf) in wolves.iter().enumerate() {
        assert_eq!(*space.get::<Speed>(wolf).unwrap(), Speed(3.0 * i as f32));
        let home = space.get::<Brain>(wolf).unwrap().home.as_ref().unwrap();
        let tail = space.resolve_from(wolf, home).unwrap();
        assert_eq!(space.children(wolf).unwrap(), [tail]);
        assert_eq!(*space.get::<Speed>(tail).unwrap(), Speed(9.0));
        assert_eq!(content.factory().prefab_of(&space, wolf), Some("Wolf"));
    }
    space.validate();
}

#[test]
fn hooks_see_the_whole_instance() {
    let (content, mut space) = (load(PACK).unwrap(), Space::new("test"));
    space.on_add::<Brain>(|hook| {
        let tail = hook.resolve_from(hook.entity(), &"tail".into()).unwrap();
        *hook.get_mut::<Speed>(tail).unwrap() = *hook.get::<Speed>(hook.entity()).unwrap();
    });
    let wolf =
        content.factory().spawn_batch(&mut space, "Wolf", [Speed(4.0)]).unwrap().next().unwrap();
    assert_eq!(*space.get::<Speed>(space.children(wolf).unwrap()[0]).unwrap(), Speed(4.0));
}

#[test]
fn a_clone_that_panics_leaves_no_half_instance() {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::Arc;
    use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

    #[derive(Component)]
    struct Fuse(Arc<AtomicIsize>);
    impl Clone for Fuse {
        fn clone(&self) -> Self {
            assert_ne!(self.0.fetch_sub(1, Relaxed), 0);
            Self(self.0.clone())
        }
    }

    // Clones that leak keep the counter alive.
    let (mut content, left) = (load("").unwrap(), may_leak(|| Arc::new(AtomicIsize::new(-1))));
    let part = || Prefab::new().with(Fuse(left.clone()));
    content.define([("Bomb", part().child("wick", part())), ("Cap", part())]).unwrap();
    for (prefab, clones) in [("Bomb", 10), ("Cap", 5)] {
        for fatal in 0..=clones {
            let mut space = Space::new("test");
            left.store(fatal, Relaxed);
            let spawn =
                || content.factory().spawn_batch(&mut space, prefab, [(); 5]).unwrap().len();
            let survived = may_leak(|| catch_unwind(AssertUnwindSafe(spawn)).is_ok());
            assert_eq!(
                (survived, space.len() as isize),
                if fatal == clones { (true, clones) } else { (false, 0) }
            );
            space.validate();
        }
    }
}

#[test]
fn overrides_reach_fields_and_children_and_bad_ones_spawn_nothing() {
    let (content, mut space) = (load(PACK).unwrap(), Space::new("test"));
    let angry = Prefab::new()
        .set("Brain", fields([("mood", "Angry".into())]))
        .child("tail", Prefab::new().with(Speed(0.0)))
        .child("collar", Prefab::new());
    let wolf = content.factory().spawn_with(&mut space, "Wolf", &angry).unwrap();
    let shown = show(&space, &[wolf]);
    assert_eq!(
        (&shown["/#0"]["Brain"]["mood"], &shown["/#0"]["Speed"]),
        (&json!("Angry"), &json!(3))
    );
    assert_eq!((&shown["/#0/tail"], &shown["/#0/collar"]), (&json!({"Speed": 0}), &json!({})));

    let typo = Prefab::new().set("Brain", fields([("mod", "Angry".into())]));
    let error = content.factory().spawn_with(&mut space, "Wolf", &typo).unwrap_err();
    assert_eq!(error.to_string(), r#"Brain.mod: no field "mod"; did you mean "mood"?"#);
    let error = content.factory().spawn(&mut space, "Wolff").unwrap_err();
    assert_eq!(error.to_string(), r#"no prefab "Wolff" is loaded; did you mean "Wolf"?"#);
    assert_eq!(space.len(), 3);
}

#[test]
fn a_choice_follows_its_weights_and_the_spaces_generator() {
    let content = load(PACK).unwrap();
    let draw = |seed| {
        let mut space = Space::new("test");
        space.insert_resource(Random::new(seed));
        let pests =
            content.factory().spawn_batch(&mut space, "Pest", std::iter::repeat_n((), 2000));
        let pests: Vec<_> = pests.unwrap().collect();
        let kind = |pest| content.factory().prefab_of(&space, pest).unwrap();
        pests.into_iter().map(kind).collect::<Vec<_>>()
    };
    let count = |name| draw(1).into_iter().filter(|&kind| kind == name).count();
    assert!((1420..1580).contains(&count("Rat")));
    assert_eq!(count("Ghost"), 0);
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(2));
}

#[test]
fn a_scene_whose_name_is_taken_spawns_nothing() {
    let (content, mut space) = (load(PACK).unwrap(), Space::new("test"));
    let squatter = space.spawn(());
    space.set_name(squatter, "second").unwrap();
    let error = content.factory().spawn_scene(&mut space, "a.xml").unwrap_err();
    assert!(error.to_string().contains(r#""second" is taken"#), "{error}");
    assert_eq!(space.len(), 1);
}

#[test]
fn prefabs_in_code_and_in_files_extend_each_other() {
    let file = r#"<scene><prefab name="Mid" extends="Base"><Brain mood="Angry"/></prefab></scene>"#;
    let mut content = Content::embedded([("a.xml", file)], &types());
    content
        .define([("Base", Prefab::new().with(Brain { thoughts: 7, ..Brain::default() }))])
        .unwrap();
    content.load(["a.xml"]).unwrap();
    content.define([("Top", Prefab::new().extends("Mid").with(Speed(2.0)))]).unwrap();
    content.define_choice("Any", [("Top", 1.0)]).unwrap();
    assert!(content.define([("Bad", Prefab::new().extends("Bad"))]).is_err());
    assert!(content.factory().prefabs().eq(["Base", "Mid", "Top", "Any"]));

    let mut space = Space::new("test");
    let top = content.factory().spawn(&mut space, "Any").unwrap();
    let brain = space.get::<Brain>(top).unwrap();
    assert_eq!(
        (&brain.mood, brain.thoughts, space.get::<Speed>(top).unwrap().0),
        (&Mood::Angry, 7, 2.0)
    );
}
