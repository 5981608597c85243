//! What an edit does to instances.

use tempfile::TempDir;

use super::*;

pub struct Game {
    pub folder: TempDir,
    text: String,
    pub content: Content,
    pub space: Space,
}

impl Game {
    pub fn new(body: &str) -> Self {
        Self::with_types(body, &types())
    }

    pub fn with_types(body: &str, types: &Types) -> Self {
        let (folder, text) =
            (tempfile::tempdir().unwrap(), format!("<scene>{HEALTH}{body}</scene>"));
        fs::write(folder.path().join("a.xml"), &text).unwrap();
        let (mut content, mut space) =
            (Content::open(folder.path(), types).unwrap(), Space::new("test"));
        content.load(["a.xml"]).unwrap();
        content.factory().spawn_scene(&mut space, "a.xml").unwrap();
        Self { folder, text, content, space }
    }

    pub fn edit(&mut self, old: &str, new: &str) {
        assert!(self.text.contains(old), "{old}");
        self.text = self.text.replace(old, new);
        fs::write(self.folder.path().join("a.xml"), &self.text).unwrap();
        assert!(self.content.reload().unwrap());
        self.content.factory().refresh(&mut self.space);
        self.space.validate();
    }

    fn spawn(&mut self, prefab: &str) -> Entity {
        self.content.factory().spawn(&mut self.space, prefab).unwrap()
    }

    fn hurt(&mut self, entity: Entity, hp: i64) {
        let health = self.content.factory().types().get("Health").unwrap();
        self.space.patch(entity, health, &fields([("hp", hp.into())])).unwrap();
    }

    pub fn show(&self, entity: Entity) -> Json {
        show(&self.space, &[entity]).as_object().unwrap().values().next().unwrap().clone()
    }
}

const GHOUL: &str = r#"<prefab name="Ghoul">
    <Health hp="25"/><Speed>1</Speed><Brain><senses sight="1" smell="1"/></Brain>
    <entity name="hand"><Speed>5</Speed></entity>
</prefab>"#;

#[test]
fn only_values_still_at_the_old_default_change() {
    let mut game = Game::new(GHOUL);
    let (fresh, wounded, cart) = (game.spawn("Ghoul"), game.spawn("Ghoul"), game.space.spawn(()));
    game.hurt(wounded, 3);
    game.space.insert(wounded, Boss).unwrap();
    game.space.set_parent(wounded, cart).unwrap();
    let brain = game.space.get_mut::<Brain>(wounded).unwrap();
    (brain.thoughts, brain.senses.sight) = (7, 0.0);

    game.edit(r#"hp="25"/><Speed>1"#, r#"hp="40"/><Speed>2"#);
    game.edit(r#"sight="1" smell="1""#, r#"sight="8" smell="9""#);
    assert_eq!(
        (&game.show(fresh)["Health"]["hp"], &game.show(fresh)["Speed"]),
        (&json!(40), &json!(2))
    );
    let shown = game.show(wounded);
    assert_eq!(
        (&shown["Health"]["hp"], &shown["Speed"], &shown["Boss"]),
        (&json!(3), &json!(2), &json!({}))
    );
    assert_eq!(shown["Brain"]["senses"], json!({"sight": 0, "smell": 9}));
    assert_eq!(game.space.get::<Brain>(wounded).unwrap().thoughts, 7);
    assert_eq!(game.space.children(cart).unwrap(), [wounded]);
}

#[test]
fn components_come_and_go_unless_code_had_a_hand_in_them() {
    let mut game = Game::new(GHOUL);
    let (plain, touched) = (game.spawn("Ghoul"), game.spawn("Ghoul"));
    game.hurt(touched, 3);
    game.space.insert(touched, Mood::Calm).unwrap();
    game.space.remove::<Speed>(touched).unwrap();
    game.edit(r#"<Health hp="25"/><Speed>1"#, "<Mood>Angry</Mood><Speed>2");
    let seen = |entity| ["Health", "Mood", "Speed"].map(|name| game.show(entity)[name].clone());
    assert_eq!(seen(plain), [Json::Null, json!("Angry"), json!(2)]);
    assert_eq!(seen(touched), [json!({"hp": 3, "regen": 0.5}), json!("Calm"), Json::Null]);
}

#[test]
fn children_come_and_go_and_what_code_put_below_them_is_kept() {
    let mut game = Game::new(GHOUL);
    let (ghoul, maimed, ring) = (game.spawn("Ghoul"), game.spawn("Ghoul"), game.space.spawn(()));
    let [hand, severed] = [ghoul, maimed].map(|ghoul| game.space.children(ghoul).unwrap()[0]);
    game.space.set_parent(ring, hand).unwrap();
    game.space.remove_parent(severed).unwrap();

    game.edit("<Speed>5</Speed></entity>", r#"<Speed>6</Speed></entity><entity name="tail"/>"#);
    assert_eq!([game.show(hand), game.show(severed)], [json!({"Speed": 6}), json!({"Speed": 6})]);
    assert_eq!([ghoul, maimed].map(|ghoul| game.space.children(ghoul).unwrap().len()), [2, 1]);

    game.edit(r#"<entity name="hand"><Speed>6</Speed></entity>"#, "");
    assert!(!game.space.contains(hand) && game.space.contains(severed));
    assert_eq!(game.space.parent(ring).unwrap(), Some(ghoul));
}

#[test]
fn a_scene_gains_and_loses_entities_and_the_dead_stay_dead() {
    let scene = r#"<entity name="a" prefab="Ghoul"/><entity name="b"/><entity name="slain"/>"#;
    let mut game = Game::new(&format!("{GHOUL}{scene}"));
    let (hand, b) = (at(&game.space, "/a/hand"), at(&game.space, "/b"));
    game.space.despawn(at(&game.space, "/slain")).unwrap();

    let overridden = r#"prefab="Ghoul"><entity name="hand"><Speed>7</Speed></entity></entity><entity name="c"/>"#;
    game.edit(r#"prefab="Ghoul"/><entity name="b"/>"#, overridden);
    game.edit("<Speed>5", "<Speed>6");
    assert_eq!(game.show(hand), json!({"Speed": 7}));
    assert!(!game.space.contains(b) && game.space.resolve(&"/c".into()).is_some());
    assert_eq!(game.space.len(), 3);

    game.edit("<Speed>7</Speed>", "");
    assert_eq!(game.show(hand), json!({"Speed": 6}));
}

#[test]
fn a_scene_that_was_cleared_away_does_not_grow_back() {
    let mut game = Game::new(r#"<entity name="a"/>"#);
    let latest = game.content.latest();
    game.space.clear();
    game.edit("</scene>", r#"<entity name="b"/></scene>"#);
    assert!(game.space.is_empty());
    assert_eq!(latest.get(), *game.content.factory());
}

#[test]
fn an_instance_that_rides_another_is_refreshed_too() {
    let mut game = Game::new(GHOUL);
    let (horse, rider) = (game.spawn("Ghoul"), game.spawn("Ghoul"));
    game.space.set_parent(rider, horse).unwrap();
    game.edit("<Speed>1", "<Speed>2");
    assert_eq!(game.show(rider)["Speed"], json!(2));
}

#[test]
fn a_type_that_changes_keeps_its_values_wherever_it_is() {
    let mut game = Game::new(GHOUL);
    let (fresh, wounded, by_hand) =
        (game.spawn("Ghoul"), game.spawn("Ghoul"), game.space.spawn(()));
    let health = game.content.factory().types().get("Health").unwrap();
    game.space.insert_value(by_hand, health, &Value::None).unwrap();
    game.hurt(wounded, 3);
    game.text = game
        .text
        .replace(r#"hp="25""#, r#"hp="25.5" armour="2""#)
        .replace(r#""int""#, r#""float""#);
    game.edit(
        r#"name="regen" type="float" default="0.5""#,
        r#"name="armour" type="int" default="1""#,
    );
    let expected = [
        json!({"hp": 25.5, "armour": 2}),
        json!({"hp": 3, "armour": 2}),
        json!({"hp": 10, "armour": 1}),
    ];
    assert_eq!(
        [fresh, wounded, by_hand].map(|entity| game.show(entity)["Health"].clone()),
        expected
    );
}

#[test]
fn a_space_that_missed_several_versions_catches_up() {
    let mut game = Game::new(GHOUL);
    let ghoul = game.spawn("Ghoul");
    let before = game.space.fork().unwrap();
    game.edit("<Speed>1", "<Speed>2");
    game.edit(r#"default="0.5""#, r#"default="0.25""#);
    let expected = game.show(ghoul);
    assert_eq!((&expected["Speed"], &expected["Health"]["regen"]), (&json!(2), &json!(0.25)));
    game.space.restore(&before).unwrap();
    game.content.factory().refresh(&mut game.space);
    assert_eq!(game.show(ghoul), expected);
}

#[test]
fn overrides_at_spawn_outlast_a_reload() {
    let mut game = Game::new(GHOUL);
    let fast = Prefab::new().with(Speed(9.0));
    let ghoul = game.content.factory().spawn_with(&mut game.space, "Ghoul", &fast).unwrap();
    game.edit(r#"hp="25"/><Speed>1"#, r#"hp="40"/><Speed>2"#);
    assert_eq!(
        (&game.show(ghoul)["Health"]["hp"], &game.show(ghoul)["Speed"]),
        (&json!(40), &json!(9))
    );
}

#[test]
fn a_file_cut_short_at_any_byte_leaves_the_old_version_running() {
    let mut game = Game::new(GHOUL);
    let old = game.content.factory().clone();
    for len in 0..game.text.len() {
        fs::write(game.folder.path().join("a.xml"), &game.text[..len]).unwrap();
        let Err(PrefabError::Mistakes(all)) = game.content.reload() else {
            panic!("loaded {len} bytes")
        };
        assert!(all[0].file().unwrap().ends_with("a.xml") && all[0].position().is_some());
        assert!(!game.content.reload().unwrap(), "a mistake is reported once");
    }
    assert_eq!(*game.content.factory(), old);
    let ghoul = game.spawn("Ghoul");
    game.edit("<Speed>1", "<Speed>2");
    assert_eq!(game.show(ghoul)["Speed"], json!(2));
}

#[test]
#[cfg(feature = "save")]
fn an_instance_survives_a_save_and_still_reloads() {
    use spaces_ecs::save::{self, Loader};

    let boss = r#"<entity name="boss" prefab="Ghoul"><Brain mood="Angry"/></entity>"#;
    let mut game = Game::new(&format!("{GHOUL}{boss}"));
    let boss = at(&game.space, "/boss");
    game.space.insert(boss, Transform { translation: [1.0, 2.0, 3.0] }).unwrap();
    game.hurt(boss, 3);
    let (before, mut bytes) = (show(&game.space, &[boss]), Vec::new());
    save::write(&mut bytes, &game.space).unwrap();

    game.content = open(game.folder.path(), "a.xml").unwrap();
    let loaded = Loader::new(game.content.factory().types()).load(&bytes).unwrap();
    game.space = loaded.into_space().unwrap();
    game.content.factory().refresh(&mut game.space);
    let boss = at(&game.space, "/boss");
    assert_eq!((show(&game.space, &[boss]), game.space.len()), (before, 2));

    game.edit(r#"hp="25"/><Speed>1"#, r#"hp="40"/><Speed>2"#);
    let shown = game.show(boss);
    assert_eq!((&shown["Health"]["hp"], &shown["Speed"]), (&json!(3), &json!(2)));
}

#[test]
fn an_edit_reaches_a_component_that_another_has_brought() {
    let mut game = Game::new(r#"<entity name="a"><Moody/></entity>"#);
    let entity = at(&game.space, "/a");
    game.edit("<Moody/>", "<Moody/><Mood>Angry</Mood>");
    assert_eq!(*game.space.get::<Mood>(entity).unwrap(), Mood::Angry);
    game.edit("<Mood>Angry</Mood>", "");
    assert_eq!(*game.space.get::<Mood>(entity).unwrap(), Mood::Calm);
}

pub const LINKS: &str = r#"
    <component name="Docked" relation="remove"><field name="port" type="entity"/><field name="fee" type="int"/></component>
    <component name="Owned" relation="despawn"><field name="by" type="entity"/></component>"#;

impl Game {
    /// The paths of the entities that have this relation to the one at `target`.
    pub fn sources(&self, relation: &str, target: &str) -> Vec<String> {
        let ty = self.content.factory().types().get(relation).unwrap();
        let sources = self.space.sources_of_type(at(&self.space, target), ty);
        sources.map(|source| self.space.path(source).unwrap()).collect()
    }

    fn set(&mut self, entity: Entity, ty: &str, field: &'static str, value: impl Into<Value>) {
        let ty = self.content.factory().types().get(ty).unwrap();
        self.space.patch(entity, ty, &fields([(field, value.into())])).unwrap();
    }

    pub fn names_below(&self, path: &str) -> String {
        let children = self.space.children(at(&self.space, path)).unwrap();
        let name = |&child| self.space.get::<spaces_ecs::Name>(child).unwrap().as_str();
        children.iter().map(name).collect()
    }
}

#[test]
fn paths_lead_where_the_edited_file_says() {
    let mut game = Game::new(&format!("{LINKS}<entity name='buoy'/>"));
    let added = "<entity name='sloop'><Docked port='/quay'/></entity><entity name='quay'/></scene>";
    game.edit("</scene>", added);
    assert_eq!(game.sources("Docked", "/quay"), ["/sloop"]);
    game.edit("quay", "pier");
    assert_eq!(game.sources("Docked", "/pier"), ["/sloop"]);
    assert!(game.space.take_problems().is_empty());

    game.edit("/pier", "/peir");
    assert!(game.sources("Docked", "/pier").is_empty());
    assert!(game.space.take_problems()[0].to_string().contains("did you mean \"/pier\""));
    game.edit("buoy", "mark");
    assert!(game.space.take_problems().is_empty(), "a bad path is reported once");
    game.edit("/peir", "/pier");
    assert_eq!(game.sources("Docked", "/pier"), ["/sloop"]);
}

#[test]
fn a_relations_target_and_its_data_are_merged_apart() {
    let scene = "<entity name='quay'/><entity name='pier'/><entity name='sloop'><Docked port='/quay' fee='2'/></entity>";
    let mut game = Game::new(&format!("{LINKS}{scene}"));
    let sloop = at(&game.space, "/sloop");
    game.set(sloop, "Docked", "port", at(&game.space, "/pier"));
    game.edit("fee='2'", "fee='3'");
    assert_eq!(game.sources("Docked", "/pier"), ["/sloop"]);
    assert_eq!(game.show(sloop)["Docked"]["fee"], 3);

    // Once the target that was set during play is gone, the file's target applies again.
    game.set(sloop, "Docked", "fee", 50);
    game.edit("<entity name='pier'/>", "");
    game.edit("quay", "wharf");
    assert_eq!(game.sources("Docked", "/wharf"), ["/sloop"]);
    assert_eq!(game.show(sloop)["Docked"]["fee"], 50);
}

#[test]
fn a_reload_despawns_only_what_the_files_no_longer_list() {
    let scene = "<entity name='quay'/><entity name='crane'><Owned by='/quay'/></entity>";
    let mut game = Game::new(&format!("{LINKS}{scene}"));
    let (crane, cargo) = (at(&game.space, "/crane"), game.space.spawn(()));
    let owned = game.content.factory().types().get("Owned").unwrap();
    let by_quay = fields([("by", at(&game.space, "/quay").into())]);
    game.space.insert_value(cargo, owned, &by_quay).unwrap();
    game.edit("quay", "pier");
    assert_eq!(game.sources("Owned", "/pier"), ["/crane"]);
    game.edit("<entity name='pier'/>", "");
    assert!(game.space.contains(crane) && game.space.contains(cargo));
}

#[test]
fn children_take_the_files_order_unless_play_has_given_them_another() {
    let list = |names: &str| {
        String::from_iter(names.chars().map(|name| format!("<entity name='{name}'/>")))
    };
    let mut game = Game::new(&format!("<entity name='row'>{}</entity>", list("abc")));
    game.edit(&list("abc"), &list("xcyab"));
    assert_eq!(game.names_below("/row"), "xcyab");
    game.space.set_parent(at(&game.space, "/row/x"), at(&game.space, "/row")).unwrap();
    game.edit(&list("xcyab"), &list("abzcxy"));
    assert_eq!(game.names_below("/row"), "cyabzx");
}

#[test]
fn entities_without_names_keep_their_state_when_a_sibling_goes() {
    let rats = [1, 2, 3].map(|speed| format!("<entity><Health/><Speed>{speed}</Speed></entity>"));
    let mut game = Game::new(&format!("<entity name='nest'>{}</entity>", rats.concat()));
    let [first, second, third] =
        game.space.children(at(&game.space, "/nest")).unwrap().try_into().unwrap();
    game.space.despawn(second).unwrap();
    game.hurt(third, 1);
    game.edit(&rats[0], "");
    assert!(!game.space.contains(first) && game.space.len() == 2);
    assert_eq!(game.show(third), json!({"Health": {"hp": 1, "regen": 0.5}, "Speed": 3}));
}

#[test]
fn a_child_that_has_left_follows_its_definition_into_a_base() {
    let mut game = Game::new(&format!("{GHOUL}<prefab name='Body'></prefab>"));
    let ghoul = game.spawn("Ghoul");
    let hand = game.space.children(ghoul).unwrap()[0];
    let mut crypt = Space::new("crypt");
    let hand = game.space.transfer(hand, &mut crypt).unwrap();
    game.text = game.text.replace(r#"<entity name="hand"><Speed>5</Speed></entity>"#, "");
    game.text = game.text.replace(r#"name="Ghoul""#, "name='Ghoul' extends='Body'");
    game.edit("'Body'></prefab>", "'Body'><entity name='hand'><Speed>6</Speed></entity></prefab>");
    game.content.factory().refresh(&mut crypt);
    assert_eq!(crypt.get::<Speed>(hand).unwrap().0, 6.0);
}

#[test]
fn what_moves_up_keeps_its_name_unless_that_is_taken() {
    let mut game = Game::new("<entity name='box'/><entity name='lid'/>");
    let [first, second] = ["box", "lid"].map(|name| {
        let entity = game.space.spawn(());
        game.space.set_parent(entity, at(&game.space, "/box")).unwrap();
        game.space.set_name(entity, name).map(|()| entity).unwrap()
    });
    game.edit("<entity name='box'/>", "");
    assert_eq!((at(&game.space, "/box"), game.space.parent(second).unwrap()), (first, None));
    assert!(game.space.take_problems()[0].to_string().contains("lid"));
}

#[test]
fn each_copy_of_a_scene_is_refreshed() {
    let mut game = Game::new("<entity><Speed>1</Speed></entity>");
    game.content.factory().spawn_scene(&mut game.space, "a.xml").unwrap();
    game.edit("</scene>", "<entity><Boss/></entity></scene>");
    assert_eq!(game.space.view::<&Boss>().count(), 2);
}

#[test]
fn a_resource_of_an_edited_type_is_converted() {
    let mut game = Game::new("");
    let health = |game: &Game| game.content.factory().types().get("Health").unwrap();
    let value = spaces_ecs::AnyComponent::from_value(health(&game), &fields([("hp", 3.into())]));
    spaces_ecs::dynamic::insert_resource(&mut game.space, value.unwrap()).unwrap();
    let old = health(&game);
    game.edit(r#""int""#, r#""float""#);
    let value = game.space.read_resource(health(&game)).unwrap().unwrap();
    assert_eq!(value.field("hp"), Some(&Value::Float(3.0)));
    assert!(game.space.read_resource(old).is_none());
}

/// Earlier releases hashed a relation without its paths, so their saves hold version hashes that this process never
/// computes.
#[test]
fn an_instance_of_a_version_that_the_process_never_saw_follows_later_edits() {
    let scene =
        "<entity name='quay'/><entity name='sloop'><Docked port='/quay'/><Health/></entity>";
    let mut game = Game::new(&format!("{LINKS}{scene}"));
    let sloop = at(&game.space, "/sloop");
    game.set(sloop, "spaces::Origin", "version", 1);
    game.hurt(sloop, 3);
    game.content.factory().refresh(&mut game.space);
    game.text = game.text.replace("<Health/>", "<Health hp='9' regen='2'/>");
    game.edit("quay", "pier");
    assert_eq!(game.sources("Docked", "/pier"), ["/sloop"]);
    assert_eq!(game.show(sloop)["Health"], json!({"hp": 3, "regen": 2}));
}
