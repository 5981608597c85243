//! Scene files that place glTF files, define materials and are typed by hand.

use std::f32::consts::FRAC_PI_2;

use serde_json::json;
use spaces_ecs::prefab::{Content, Prefab};
use spaces_ecs::prelude::*;
use spaces_ecs::{Value, save};
use spaces_render::glam::{Quat, Vec3, vec3};
use spaces_render::*;
use spaces_spatial::{Bounds, Collider, Room, Shape, Transform};

use crate::levels::file::File;

struct Loaded {
    content: Content,
    space: Space,
    assets: Assets,
}

impl Loaded {
    fn from(mut content: Content) -> Result<Self, String> {
        let (mut space, mut assets) = (Space::new("test"), Assets::new());
        scene_files::extend(&mut content, &assets);
        content.load(["scenes/a.xml"]).map_err(|error| error.to_string())?;
        scene_files::add_assets(content.factory(), &mut assets);
        content.factory().spawn_scene(&mut space, "scenes/a.xml").unwrap();
        Ok(Self { content, space, assets })
    }

    fn get<T: Component + Clone>(&self, path: &str) -> T {
        self.space.get::<T>(self.space.find(path).unwrap()).unwrap().clone()
    }

    fn warnings(&self) -> String {
        Vec::from_iter(self.content.factory().warnings().iter().map(ToString::to_string)).join("\n")
    }
}

/// The body starts on line 2.
fn load(body: &str) -> Result<Loaded, String> {
    let waving = File::triangle().with("animations", json!([{"name": "Wave"}]));
    let files = [
        ("scenes/a.xml", format!("<scene>\n{body}</scene>").into_bytes()),
        ("models/house.glb", File::house().glb()),
        ("models/flag.glb", waving.glb()),
    ];
    Loaded::from(Content::embedded(files, spaces_render::plugin().types()))
}

fn one<T: Component + Clone>(element: &str) -> T {
    let loaded = load(&format!("<entity name='it'>{element}</entity>"))
        .unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(loaded.warnings(), "");
    loaded.get("/it")
}

#[test]
fn transforms_and_shapes_are_read_as_people_type_them() {
    for element in [
        "<Transform rotation='0 90 0'/>",
        "<Transform rotation='0, 90deg, 0'/>",
        "<Transform rotation='0 90° 0'/>",
        "<Transform euler='0 90 0'/>",
        "<Transform yaw='90'/>",
        "<Transform yaw='90 degrees'/>",
        "<Transform axis='0 2 0' angle='90'/>",
        "<Transform axis='Y' angle='90'/>",
        "<Transform><rotation x='0' y='1' z='0' angle='90'/></Transform>",
        "<Transform position='5 1 1' look_at='0 1 1'/>",
        "<Transform><rotation y='90'/></Transform>",
        "<Transform><rotation axis='0 1 0' degrees='90'/></Transform>",
        "<Transform><rotation axis='0 1 0' radians='1.570796'/></Transform>",
        "<Transform><rotation y='0.707107' w='0.707107'/></Transform>",
        "<Transform translation='5 1 1' look_at='0 1 1'/>",
        "<Transform><translation x='5'/><lookAt x='2'/></Transform>",
    ] {
        assert!(
            one::<Transform>(element).rotation.abs_diff_eq(Quat::from_rotation_y(FRAC_PI_2), 1e-5),
            "{element}"
        );
    }
    let typed: Transform =
        one("<Transform scale='2'><translation x='1.0f' y='2' z='0x10'/></Transform>");
    assert_eq!((typed.translation, typed.scale), (vec3(1.0, 2.0, 16.0), Vec3::splat(2.0)));
    assert_eq!(
        one::<Transform>("<Transform><scale y='3'/></Transform>").scale,
        vec3(1.0, 3.0, 1.0)
    );
    let ball = Collider::new(Shape::Sphere(1.0)).with_layers(255, 5);
    assert_eq!(
        one::<Collider>(
            "<Collider layers='0xFF' mask='0b101'><shape><Sphere radius='1'/></shape></Collider>"
        ),
        ball
    );
    assert_eq!(
        one::<Collider>("<Collider layers='255' mask='5'><Sphere radius='1.f'/></Collider>"),
        ball
    );
    assert_eq!(
        one::<Lens>("<Lens><Perspective fov_y='90deg'/></Lens>"),
        Lens::perspective(FRAC_PI_2)
    );
    assert_eq!(one::<Lens>("<Lens fov_y='90deg'/>"), Lens::perspective(FRAC_PI_2));
    for element in ["<Lens height='10'/>", "<Lens><Orthographic height='10'/></Lens>"] {
        assert_eq!(one::<Lens>(element), Lens::orthographic(10.0));
    }
    for sphere in ["<Sphere>2</Sphere>", "<Sphere value='2'/>"] {
        let element = format!("<Collider><shape>{sphere}</shape></Collider>");
        assert_eq!(one::<Collider>(&element).shape, Shape::Sphere(2.0));
    }
    let unit: Collider = one("<Collider><Box size='1 1 1'/></Collider>");
    assert_eq!(unit.shape, Shape::Box(Bounds::default().0));
    let from_above: Transform = one("<Transform translation='0 12 0' look_at='0 0 0'/>");
    assert!((from_above.rotation * vec3(0.0, 1.0, -2.0)).abs_diff_eq(vec3(0.0, -2.0, -1.0), 1e-5));
    assert_eq!(one::<Text>("<Text>Hello</Text>").text, "Hello");
    assert_eq!(one::<Text>("<Text align='left'/>").align, Align::Left);
}

#[test]
fn a_slip_loads_with_a_warning_that_has_its_line_and_the_right_form() {
    for (element, hint) in [
        ("<Transform rotation='0 0 0 0'/>", "\"0 0 0 1\""),
        ("<Transform rotation='0 1 0 90'/>", "axis=\"0 1 0\" angle=\"90\""),
        ("<Transform axis='0 1 0' angle='1.5708'/>", "radians=\"1.5708\""),
        ("<Lens><Perspective fov_y='60'/></Lens>", "fov_y=\"60deg\""),
        ("<Transform><rotation w='0'/></Transform>", "\"0 0 0 1\""),
        ("<Transform rotation='0 1 0 90deg'/>", "angle=\"90\""),
        ("<Transform rotation='90 0 1 0'/>", "write three numbers"),
        ("<Transform rotation='0 1.5708 0'/>", "write 90"),
        ("<Transform axis='0 1 0' radians='90'/>", "angle=\"90\""),
        ("<Lens fov_y='60'/>", "fov_y=\"60deg\""),
        ("<Lens near='5' far='1'/>", "beyond near"),
        ("<SpawnBlocker field_of_view='60'/>", "field_of_view=\"60deg\""),
        ("<Collider><Sphere radius='-1'/></Collider>", "below zero"),
        ("<Lighting to_sun='0 0 0'/>", "no direction"),
        ("<Model material='#ff0000'/>", "color=\"#ff0000\""),
        ("<Model file='../models/house.glb' color='#ff000080'/>", "alpha_mode=\"Blend\""),
        ("<Model mesh='sphre'/>", "did you mean \"sphere\"?"),
        ("<Model mesh='fox.glb'/>", "file=\"fox.glb\""),
        ("<Model material='unlt'/>", "did you mean \"unlit\"?"),
        ("<Model color='#ff000080'/>", "alpha_mode=\"Blend\""),
        ("<Spawner><waves><item what='Rta'/></waves></Spawner>", "did you mean \"Rat\"?"),
        (
            "<Model file='../models/flag.glb'/>",
            "models/flag.glb: the animation \"Wave\" has no channels",
        ),
        ("<Health hp='3'/>", "no component \"Health\""),
    ] {
        let body = format!(
            "<prefab name='Rat'/><extern components='Health'/>\n<entity>{element}</entity>"
        );
        let warnings = load(&body).unwrap_or_else(|error| panic!("{error}")).warnings();
        assert!(
            warnings.starts_with("scenes/a.xml:3:9: ")
                && warnings.contains(hint)
                && !warnings.contains('\n'),
            "{warnings}"
        );
    }
}

#[test]
fn what_cannot_be_meant_is_a_mistake() {
    for (body, cause) in [
        ("<entity><Transform rotation='0 90 0' look_at='1 0 0'/></entity>", "more than one way"),
        ("<entity><Transform axis='0 1 0'/></entity>", "needs one angle"),
        ("<entity><Transform look_at='0 0 0'/></entity>", "its own position"),
        ("<entity><Transform><translation x='1' q='2'/></Transform></entity>", "no field \"q\""),
        ("<entity><Collider layers='0x1FFFFFFFF'/></entity>", "out of range"),
        ("<entity><Model file='../models/hose.glb'/></entity>", "no such file"),
        ("<entity><Level file='../../house.glb'/></entity>", "outside the content folder"),
        ("<entity><Level/></entity>", "needs a \"file\""),
        ("<entity><Health/></entity>", "no component \"Health\""),
        ("<material name='a' roughnes='1'/>", "did you mean \"roughness\"?"),
        ("<material name='a'/><material name='a'/>", "is taken"),
    ] {
        let error = load(body).err().unwrap_or_else(|| panic!("{body} loads"));
        assert!(error.starts_with("scenes/a.xml:2:") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_model_gets_its_meshs_bounds_unless_some_are_given() {
    let mut loaded = load(
        "<meshes file='../models/flag.glb'/>
        <prefab name='Flag'><Model mesh='thing'/></prefab>
        <prefab name='Roomy' extends='Flag'><Bounds min='-9 -9 -9' max='9 9 9'/></prefab>
        <entity name='flag' prefab='Flag'/>
        <entity name='floor' prefab='Flag'><Model mesh='plane'/></entity>
        <entity name='roomy' prefab='Roomy'><Model mesh='plane'/></entity>",
    )
    .unwrap();
    let corners = ["/flag", "/floor", "/roomy"].map(|path| loaded.get::<Bounds>(path).0.max);
    assert_eq!(corners, [vec3(1.0, 1.0, 0.0), vec3(0.5, 0.0, 0.5), Vec3::splat(9.0)]);
    let boxed = Prefab::new().set("Model", Value::from_fields([("mesh", "cube".into())]));
    let boxed = loaded.content.factory().spawn_with(&mut loaded.space, "Flag", &boxed).unwrap();
    assert_eq!(loaded.space.get::<Bounds>(boxed).unwrap(), &Bounds::default());
    let whole = Prefab::new().with(Model::default());
    let whole = loaded.content.factory().spawn_with(&mut loaded.space, "Flag", &whole).unwrap();
    assert_eq!(loaded.space.get::<Bounds>(whole).unwrap(), &Bounds::default());
}

#[test]
fn placed_files_are_children_that_can_be_overridden_replaced_and_saved() {
    let loaded = load(
        "<material name='gold' color='#ffd040' metallic='1'/>
        <entity name='sky'><Lighting exposure='2'/><Light range='3'/><Text text='hello'/></entity>
        <entity name='level'><Level file='../models/house.glb'/></entity>
        <prefab name='Flag'><Model file='../models/flag.glb' material='gold'/></prefab>
        <entity name='red' prefab='Flag'><Model color='#f00'/><entity name='thing'><Transform scale='2'/></entity></entity>
        <entity name='ball' prefab='Flag'><Model mesh='sphere'/></entity>
        <entity name='hut' prefab='Flag'><Model file='../models/house.glb'/></entity>",
    )
    .unwrap();
    let Loaded { space, assets, content } = &loaded;
    assert!(
        space.has::<Room>(space.find("/level/West-room").unwrap())
            && space.find("/hut/East-room").is_ok()
    );
    assert!(
        space.find("/hut/thing").is_err()
            && space.find("/ball/thing").is_err()
            && !space.has::<Model>(space.find("/red").unwrap())
    );
    let model: Model = loaded.get("/red/thing");
    assert_eq!(
        model,
        Model::new("models/flag.glb#mesh0.0", "gold").with_color(Color::hex(0xff0000))
    );
    assert_eq!(
        (
            assets.get(model.mesh).unwrap().indices().len(),
            assets.get(model.material).unwrap().metallic
        ),
        (3, 1.0)
    );
    assert_eq!(loaded.get::<Transform>("/red/thing").scale.x, 2.0);

    let mut bytes = Vec::new();
    save::write(&mut bytes, space).unwrap();
    let copy =
        save::Loader::new(content.factory().types()).load(&bytes).unwrap().into_space().unwrap();
    assert_eq!(copy.checksum().unwrap(), space.checksum().unwrap());
    assert_eq!(
        Lighting::of(&copy).map(|lighting| (lighting.exposure, lighting.shading)),
        Some((2.0, Shading::Physical))
    );
}

#[test]
fn an_override_of_a_placed_file_keeps_all_that_it_does_not_name() {
    let loaded = load(
        "<material name='gold'/>
        <prefab name='Flag'><Model file='../models/flag.glb'/>
          <entity name='thing'><Transform scale='2'/><entity name='lamp'><Light/></entity></entity>
        </prefab>
        <prefab name='Gold' extends='Flag'><Model material='gold'/></prefab>
        <entity name='red' prefab='Gold'><Model color='#f00'/></entity>
        <entity name='ball' prefab='Gold'><Model mesh='sphere'/></entity>
        <entity name='round' prefab='Flag'><entity name='thing'><Model mesh='cube'/></entity></entity>
        <prefab name='Cube'><Model material='gold'/></prefab>
        <entity name='cloth' prefab='Cube'><Model file='../models/flag.glb'/></entity>
        <prefab name='Shelf'><entity name='slot'><Transform translation='-3 0 0'/></entity></prefab>
        <entity name='shelf' prefab='Shelf'><entity name='slot' prefab='Flag'/></entity>
        <entity name='slip' prefab='Flag'><entity name='thnig'/><entity name='thing2'/></entity>",
    )
    .unwrap();
    assert_eq!(loaded.get::<Transform>("/red/thing").scale.x, 2.0);
    assert_eq!(loaded.get::<Light>("/red/thing/lamp"), Light::default());
    assert_eq!(loaded.get::<Model>("/red/thing").color, Color::hex(0xff0000));
    for path in ["/red/thing", "/ball", "/cloth/thing"] {
        assert_eq!(loaded.get::<Model>(path).material.name(), "gold", "{path}");
    }
    assert_eq!(loaded.get::<Bounds>("/red/thing").0.max, vec3(1.0, 1.0, 0.0));
    assert_eq!(loaded.get::<Bounds>("/round/thing"), Bounds::default());
    assert_eq!(loaded.get::<Transform>("/shelf/slot").translation.x, -3.0);
    let warnings = loaded.warnings();
    assert!(
        warnings.contains("\"thnig\" is a new child") && !warnings.contains("thing2"),
        "{warnings}"
    );
}

#[test]
fn a_games_own_components_are_not_taken_for_the_librarys() {
    let loaded = load(
        "<extern components='Level Light'/><entity><Level number='3'/><Light watts='9'/></entity>",
    )
    .unwrap();
    assert_eq!((loaded.warnings().lines().count(), loaded.space.view::<&Light>().count()), (2, 0));
}

#[test]
fn a_kits_node_keeps_all_its_primitives_and_emission_tints_its_map() {
    let twice = File::triangle().with(
        "meshes/0/primitives",
        json!([{"attributes": {"POSITION": 0}}, {"attributes": {"POSITION": 0}}]),
    );
    let scene = "<scene><meshes file='kit.glb'/><material name='sign' emissive='#ff8000' emissive_map='glow.png'/></scene>";
    let folder = tempfile::tempdir().unwrap();
    Texture::new(1, 1, vec![Color::WHITE])
        .unwrap()
        .save_png(folder.path().join("glow.png"))
        .unwrap();
    let glow = std::fs::read(folder.path().join("glow.png")).unwrap();
    let files = [
        ("scenes/a.xml", scene.into()),
        ("scenes/kit.glb", twice.glb()),
        ("scenes/glow.png", glow),
    ];
    let Loaded { assets, .. } = Loaded::from(Content::embedded(files, &Types::new())).unwrap();
    assert_eq!(assets.get::<Mesh>("thing".into()).unwrap().indices().len(), 6);
    let sign = assets.get::<Material>("sign".into()).unwrap();
    assert_eq!([sign.emissive, sign.maps.emissive_tint], [Color::BLACK, Color::hex(0xff8000)]);
}

#[test]
fn a_files_own_types_keep_the_names_that_the_library_also_answers_to() {
    let types = ["Light", "Level", "Text"].map(|name| {
        format!("<component name='{name}'><field name='file' type='int'/></component>")
    });
    let loaded = load(&format!(
        "{}<entity name='it'><Light file='1'/><Level file='2'/><Text/></entity>",
        types.concat()
    ))
    .unwrap();
    let names = Vec::from_iter(
        loaded.space.components(loaded.space.find("/it").unwrap()).unwrap().map(|ty| ty.name()),
    );
    assert!(["Light", "Level", "Text"].iter().all(|name| names.contains(name)), "{names:?}");
}

#[test]
fn an_edit_to_a_model_or_a_material_is_reloaded() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let scene = |color| {
        format!(
            "<scene><material name='paint' color='{color}'/><entity name='a'><Model file='../a.glb'/></entity></scene>"
        )
    };
    std::fs::create_dir(folder.path().join("scenes")).unwrap();
    write("scenes/a.xml", scene("#f00").as_bytes());
    write("a.glb", &File::triangle().glb());
    let mut loaded =
        Loaded::from(Content::open(folder.path(), spaces_render::plugin().types()).unwrap())
            .unwrap();
    let thing = loaded.space.find("/a/thing").unwrap();

    let mut larger = File::new();
    let mesh = larger.mesh(4, &[[0.0; 3], [7.0, 0.0, 0.0], [0.0, 7.0, 0.0]]);
    ["thing", "new"]
        .into_iter()
        .for_each(|name| _ = larger.add("nodes", json!({"name": name, "mesh": mesh})));
    for (file, bytes) in [("scenes/a.xml", scene("#00f").into_bytes()), ("a.glb", larger.glb())] {
        write(file, &bytes);
        assert!(loaded.content.reload().unwrap());
        scene_files::add_assets(loaded.content.factory(), &mut loaded.assets);
        loaded.content.factory().refresh(&mut loaded.space);
    }
    assert_eq!(loaded.assets.get::<Material>("paint".into()).unwrap().color, Color::hex(0x0000ff));
    assert_eq!(loaded.assets.get(loaded.get::<Model>("/a/new").mesh).unwrap().bounds().max.x, 7.0);
    assert_eq!(loaded.space.get::<Bounds>(thing).unwrap().0.max.x, 7.0);
}

#[test]
fn colours_are_written_by_name_or_as_numbers() {
    assert_eq!(one::<Model>("<Model color='Tomato'/>").color, Color::hex(0xff6347));
    assert_eq!(one::<Light>("<Light color='1 0.5 0'/>").color, Color::hex(0xff8000));
    let Loaded { assets, .. } = load("<material name='leaf' color='olive'/>").unwrap();
    assert_eq!(assets.get::<Material>("leaf".into()).unwrap().color, Color::hex(0x808000));
}

#[test]
fn a_second_lighting_and_a_node_name_in_two_kits_are_warned_of() {
    let warnings = |body| load(body).unwrap().warnings();
    assert_eq!(
        warnings("<entity><Lighting/></entity>\n<entity><entity><Lighting/></entity></entity>"),
        "scenes/a.xml:3:17: Lighting: only one counts, and \"scenes/a.xml\" has another, at line 2"
    );
    let twice =
        "<prefab name='Sky'><Lighting/></prefab><entity prefab='Sky'/><entity prefab='Sky'/>";
    assert!(warnings(twice).contains("only one counts"));
    for alone in [
        "<prefab name='Sky'><Lighting/></prefab><entity prefab='Sky'><Lighting exposure='2'/></entity>",
        "<entity><Lighting/></entity><entity><Lighting/><spaces.Disabled/></entity>",
    ] {
        assert_eq!(warnings(alone), "");
    }

    let kits = |second: &str| {
        let scene = format!("<scene><meshes file='a.glb'/>\n<meshes file='{second}'/></scene>");
        let kit = File::triangle().glb();
        let files =
            [("scenes/a.xml", scene.into()), ("scenes/a.glb", kit.clone()), ("scenes/b.glb", kit)];
        Loaded::from(Content::embedded(files, &Types::new())).unwrap().warnings()
    };
    assert_eq!(kits("a.glb"), "");
    assert_eq!(
        kits("b.glb"),
        "scenes/a.xml:2:1: meshes: the node \"thing\" of scenes/b.glb takes the place of the one of that name in scenes/a.glb"
    );
}

/// A scene with some of these materials, kits, lights and models.
fn random_scene(random: &mut rand_pcg::Pcg32) -> String {
    let mut pick = |options: &[&'static str]| options[random.random_range(0..options.len())];
    let mut scene = String::from("<scene>");
    for name in ["paint", "default", "own"] {
        if let color @ ("red" | "navy") = pick(&["", "red", "navy"]) {
            scene += &format!("<material name='{name}' color='{color}'/>");
        }
    }
    scene += pick(&["", "<meshes file='../flag.glb'/>"]);
    let lit = pick(&["a", "b", "none"]);
    for name in ["a", "b", "c"] {
        let model = pick(&[
            "",
            "<Model mesh='thing' material='paint'/>",
            "<Model mesh='plane'/><Bounds min='-2 -2 -2' max='2 2 2'/>",
            "<Model file='../flag.glb'/>",
            "<Model file='../flag.glb' color='gold'/><entity name='thing'><Light/></entity>",
            "<Level file='../house.glb'/>",
        ]);
        let other =
            pick(&["", "<Light range='2'/>", "<Transform scale='2'/>", "<Lens height='3'/>"]);
        let lighting = pick(&["<Lighting/>", "<Lighting sun='orange' exposure='2'/>"]);
        let lighting = if name == lit { lighting } else { "" };
        scene += &format!("<entity name='{name}'>{model}{other}{lighting}</entity>");
    }
    scene + "</scene>"
}

impl Loaded {
    /// The entities, the lighting and the assets, as text.
    fn describe(&self) -> String {
        fn names<T: Asset>(assets: &Assets) -> std::collections::BTreeSet<&'static str> {
            assets.handles::<T>().into_iter().map(Handle::name).collect()
        }
        let Self { space, assets, .. } = self;
        let entities = spaces_ecs::prefab::dump(space, &space.glob("/*")).unwrap();
        let color = |name: &str| assets.get::<Material>(name.into()).unwrap().color;
        let materials =
            Vec::from_iter(names::<Material>(assets).into_iter().map(|name| (name, color(name))));
        format!("{:?}", (entities, Lighting::of(space), materials, names::<Mesh>(assets)))
    }
}

#[test]
fn reloaded_models_materials_and_lighting_are_those_of_a_fresh_start() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    std::fs::create_dir(folder.path().join("scenes")).unwrap();
    write("flag.glb", &File::triangle().glb());
    write("house.glb", &File::house().glb());
    let start = || {
        let (mut space, mut assets) = (Space::new("test"), Assets::new());
        let mut content = Content::open(folder.path(), spaces_render::plugin().types()).unwrap();
        scene_files::extend(&mut content, &assets);
        content.load(["scenes/a.xml"]).unwrap();
        assets.insert("own", Material::new(Color::BLACK));
        scene_files::add_assets(content.factory(), &mut assets);
        content.factory().spawn_scene(&mut space, "scenes/a.xml").unwrap();
        Loaded { content, space, assets }
    };
    let mut random = rand_pcg::Pcg32::new(1, 1);
    write("scenes/a.xml", b"<scene/>");
    let mut game = start();
    for _ in 0..30 {
        let scene = random_scene(&mut random);
        // A refused version in between changes nothing.
        write("scenes/a.xml", scene.replace("<entity name='c'>", "<entity><Nothing/>").as_bytes());
        game.content.reload().unwrap_err();
        write("scenes/a.xml", scene.as_bytes());
        game.content.reload().unwrap();
        scene_files::add_assets(game.content.factory(), &mut game.assets);
        game.content.factory().refresh(&mut game.space);
        assert_eq!(game.describe(), start().describe(), "{scene}");
    }
}

#[test]
fn the_instances_in_a_save_of_the_first_release_follow_an_edit() {
    const SAVE: &[u8] = include_bytes!("../../../examples/tests/saves/v1/cellar.save");
    const SCENE: &str = include_str!("../../../examples/tests/saves/v1/cellar.xml");
    let folder = tempfile::tempdir().unwrap();
    let write = |text: &str| std::fs::write(folder.path().join("cellar.xml"), text).unwrap();
    write(SCENE);
    let mut content = Content::open(folder.path(), spaces_render::plugin().types()).unwrap();
    // Its scripts are left out.
    content.allow_unknown_types();
    content.load(["cellar.xml"]).unwrap();
    let loader = save::Loader::new(content.factory().types()).keep_unknown();
    let mut space = loader.load(SAVE).unwrap().into_space().unwrap();
    let (house, count) = (space.find("/house").unwrap(), space.len());

    write(
        &SCENE
            .replace("1 2 3", "7 8 9")
            .replace("#804020", "teal")
            .replace("\"player\"", "\"hero\""),
    );
    assert!(content.reload().unwrap());
    content.factory().refresh(&mut space);
    assert_eq!(space.get::<Transform>(house).unwrap().translation, vec3(7.0, 8.0, 9.0));
    let colors = Vec::from_iter(space.view::<&Model>().iter().map(|model| model.color));
    assert!(!colors.is_empty() && colors.iter().all(|&color| color == Color::hex(0x008080)));
    assert!(space.find("/hero").is_ok() && space.find("/player").is_err() && space.len() == count);
}
