//! Reloads of a space in which play has changed a part of a value, or has moved entities about.

use super::reload::{Game, LINKS};
use super::*;

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Range(u32, u32);

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(relation)]
struct Owes(Entity, u32);

#[derive(Component, Clone, Default, Serialize, Deserialize)]
#[component(relation)]
struct Feuds {
    foes: Vec<Entity>,
    grudges: BTreeMap<Entity, u32>,
    worst: Option<(Entity, u32)>,
}

#[derive(Component, Clone, Default, Serialize, Deserialize)]
struct Lock {
    #[serde(default, skip_serializing)]
    code: u32,
    tries: u32,
}

/// `/quay`, `/pier`, `/dock`, and `/sloop` with these components.
fn harbour(components: &str) -> Game {
    let places = "<entity name='quay'/><entity name='pier'/><entity name='dock'/>";
    Game::with_types(
        &format!("{LINKS}{places}<entity name='sloop'>{components}</entity>"),
        &types().with::<Range>().with::<Owes>().with::<Feuds>().with::<Lock>(),
    )
}

fn entities<const N: usize>(game: &Game, paths: [&str; N]) -> [Entity; N] {
    paths.map(|path| at(&game.space, path))
}

#[test]
fn the_entries_of_a_map_and_the_fields_of_a_tuple_are_merged_apart() {
    let mut game = harbour(
        "<Range>1 2</Range><Brain><loot fur='1' gem='1' ore='1' rag='1'/><route><item>0 0 0</item></route></Brain>",
    );
    let [sloop] = entities(&game, ["/sloop"]);
    game.space.get_mut::<Range>(sloop).unwrap().0 = 9;
    let brain = game.space.get_mut::<Brain>(sloop).unwrap();
    brain.loot.extend([("fur".into(), 9), ("key".into(), 9)]);
    brain.loot.remove("rag");
    brain.route[0][0] = 9.0;
    game.edit("1 2", "2 3");
    game.edit("fur='1' gem='1' ore='1' rag='1'", "fur='2' gem='2' rag='2' tin='2'");
    game.edit("0 0 0", "0 2 0");
    let shown = game.show(sloop);
    assert_eq!(shown["Range"], json!([9, 3]));
    assert_eq!(shown["Brain"]["loot"], json!({"fur": 9, "gem": 2, "key": 9, "tin": 2}));
    assert_eq!(shown["Brain"]["route"], json!([[9, 0, 0]]), "a list is one value");
}

#[test]
fn a_renamed_target_keeps_its_place_in_a_relation_that_play_has_changed() {
    let mut game = harbour(
        "<Owes>/quay 1</Owes>
        <Feuds foes='/quay' worst='/quay 1'><grudges><item key='/quay' value='1'/></grudges></Feuds>",
    );
    let [sloop, quay, pier] = entities(&game, ["/sloop", "/quay", "/pier"]);
    let grudges = [(quay, 8), (pier, 9)].into();
    let feuds = Feuds { foes: vec![pier, quay], grudges, worst: Some((quay, 9)) };
    game.space.insert(sloop, (Owes(quay, 9), feuds)).unwrap();
    game.edit("quay", "wharf");

    let [wharf] = entities(&game, ["/wharf"]);
    let (owes, feuds) = (game.space.get::<Owes>(sloop), game.space.get::<Feuds>(sloop).unwrap());
    assert_eq!(owes.map(|owes| (owes.0, owes.1)).unwrap(), (wharf, 9));
    assert_eq!((&feuds.foes, feuds.worst), (&vec![pier, wharf], Some((wharf, 9))));
    assert_eq!(feuds.grudges, [(wharf, 8), (pier, 9)].into());

    game.edit("/wharf 1", "/dock 1");
    let [dock] = entities(&game, ["/dock"]);
    assert_eq!(game.space.get::<Feuds>(sloop).unwrap().worst, Some((dock, 9)));
    assert_eq!(game.sources("Owes", "/dock"), ["/sloop"]);
}

#[test]
fn a_path_finds_what_play_has_moved_or_renamed() {
    for (path, moved) in [("/", "/quay"), ("/", "/pier"), ("../", "/sloop"), ("../", "/pier")] {
        for is_renamed in [false, true] {
            let mut game = harbour(&format!("<Docked port='{path}quay'/>"));
            let [sloop, pier, dock, moved] = entities(&game, ["/sloop", "/pier", "/dock", moved]);
            if is_renamed {
                game.space.set_name(moved, "mine").unwrap();
            } else {
                game.space.set_parent(moved, dock).unwrap();
            }
            game.edit("/quay", "/pier");
            let docked = game.content.factory().types().get("Docked").unwrap();
            assert!(game.space.sources_of_type(pier, docked).eq([sloop]));
            game.edit(&format!("<Docked port='{path}pier'/>"), "");
            assert!(!game.space.has_type(sloop, docked) && game.space.take_problems().is_empty());
        }
    }
}

#[test]
fn a_path_does_not_lead_into_another_instance() {
    let berths = "<prefab name='Berth'><entity name='rope'></entity><entity name='post'/></prefab>
        <entity name='north' prefab='Berth'/><entity name='south' prefab='Berth'/>";
    let mut game = Game::new(&format!("{LINKS}{berths}"));
    game.space.despawn(at(&game.space, "/north/post")).unwrap();
    game.edit("'rope'>", "'rope'><Docked port='../post'/>");
    assert_eq!(game.sources("Docked", "/south/post"), ["/south/rope"]);
}

#[test]
fn a_scene_outlives_its_entities_until_another_takes_its_place() {
    let mut game = Game::new("<entity name='buoy'/>");
    game.space.despawn(at(&game.space, "/buoy")).unwrap();
    game.edit("</scene>", "<entity name='quay'/></scene>");
    assert_eq!(game.space.glob("/*"), entities(&game, ["/quay"]));

    game.space.despawn(at(&game.space, "/quay")).unwrap();
    fs::write(game.folder.path().join("b.xml"), "<scene><entity name='cave'/></scene>").unwrap();
    game.content.load(["b.xml"]).unwrap();
    game.content.factory().spawn_scene(&mut game.space, "b.xml").unwrap();
    game.edit("</scene>", "<entity name='pier'/></scene>");
    assert_eq!(game.space.glob("/*"), entities(&game, ["/cave"]));
}

#[test]
fn a_scene_is_reloaded_where_code_has_put_it() {
    let mut game = harbour("<Docked port='/quay'/>");
    let mut staging = std::mem::replace(&mut game.space, Space::new("live"));
    game.space.merge(&mut staging).unwrap();
    let (roots, level) = (game.space.glob("/*"), game.space.spawn(()));
    game.space.set_name(level, "level").unwrap();
    roots.into_iter().for_each(|root| game.space.set_parent(root, level).unwrap());

    game.edit("quay", "wharf");
    assert_eq!((game.names_below("/level"), game.space.len()), ("wharfdockpiersloop".into(), 5));
    assert_eq!(game.sources("Docked", "/level/wharf"), ["/level/sloop"]);
    game.content.factory().refresh(&mut staging);
    assert!(staging.is_empty());
}

#[test]
fn an_edit_reaches_a_field_that_serde_only_reads() {
    let mut game = harbour("<Lock code='1'/>");
    let [sloop] = entities(&game, ["/sloop"]);
    game.space.get_mut::<Lock>(sloop).unwrap().tries = 9;
    for (old, new, code) in [("code='1'", "code='2'", 2), ("code='2'", "", 0)] {
        game.edit(old, new);
        let lock = game.space.get::<Lock>(sloop).unwrap();
        assert_eq!((lock.code, lock.tries), (code, 9));
    }
}
