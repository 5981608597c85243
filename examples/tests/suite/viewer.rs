//! `spaces-viewer` without its window.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use spaces_ecs::{Space, save};
use spaces_render::glam::{Vec3, vec3};
use spaces_render::{Color, Gpu, Model};
use spaces_spatial::{Aabb, Bounds, Polygon, Portal, Room, Transform};

fn viewer(folder: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_spaces-viewer"))
        .current_dir(folder)
        .args(arguments)
        .output()
        .unwrap()
}

fn printed(output: Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn refusal(output: Output) -> String {
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    String::from_utf8(output.stderr).unwrap()
}

fn can_draw() -> bool {
    let skip = |why: &_| {
        assert!(std::env::var_os("CI").is_none(), "{why}");
        writeln!(std::io::stderr(), "skipped the viewer's picture: {why}").unwrap();
    };
    Gpu::headless().inspect_err(skip).is_ok()
}

/// Draws a file from a folder of its own, and gives the picture and the lines on standard error.
fn draw_alone(file: &Path) -> (image::RgbImage, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let output = viewer(folder.path(), &[file.to_str().unwrap(), "--png", "out.png"]);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    (
        image::open(folder.path().join("out.png")).unwrap().into_rgb8(),
        said.lines().map(String::from).collect(),
    )
}

/// The samples beside the repository, if they are there.
fn shared(folder: &str) -> Option<PathBuf> {
    Some(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(folder))
        .filter(|path| path.is_dir())
}

/// Three rooms along -Z with a cube in each. The door to the third is shut.
fn save_corridor(folder: &Path) {
    let mut space = Space::new("corridor");
    for (name, z) in [("hall", 0.0), ("stair", -8.0), ("vault", -16.0)] {
        let place = Transform::from_translation(Vec3::Z * z);
        let room =
            space.spawn((place, Room(Aabb::from_center(Vec3::ZERO, Vec3::splat(4.0)).into())));
        space.set_name(room, name).unwrap();
        space.spawn((place, Model::default().with_color(Color::hex(0xff0000)), Bounds::default()));
    }
    for (near, far, z) in [("/hall", "/stair", -4.0), ("/stair", "/vault", -12.0)] {
        let frame =
            Polygon::new([vec3(-1.0, -1.0, z), vec3(1.0, -1.0, z), vec3(0.0, 2.0, z)]).unwrap();
        let mut portal = Portal::new(frame, far, near);
        portal.open = far == "/stair";
        space.spawn((Transform::IDENTITY, portal));
    }
    save::write_file(folder.join("corridor.save"), &space).unwrap();
}

#[test]
fn views_list_the_rooms_in_sight() {
    let folder = tempfile::tempdir().unwrap();
    save_corridor(folder.path());
    let views = [-9, 9].map(|z| json!({ "eye": [0, 0, 2], "target": [0, 0, z] }));
    let views = json!({ "fov_y_degrees": 60, "aspect": 1.5, "near": 0.1, "views": views });
    fs::write(folder.path().join("views.json"), format!("\u{feff}{views}")).unwrap();
    let answers = printed(viewer(folder.path(), &["corridor.save", "--views", "views.json"]));
    assert_eq!(
        [&answers[0]["rooms"], &answers[1]["rooms"]],
        [&json!(["hall", "stair"]), &json!(["hall"])]
    );
    assert!(answers[0]["micros"].is_number());

    fs::write(folder.path().join("views.json"), "{}").unwrap();
    let message = refusal(viewer(folder.path(), &["corridor.save", "--views", "views.json"]));
    assert!(message.contains("views.json: missing field"), "{message}");
}

#[test]
fn views_of_the_sample_levels_miss_no_room() {
    let Some(folder) = shared("levels") else { return };
    for level in ["blender-house", "freedoom1-e2m8"] {
        let views = format!("{level}.views.json");
        let answers = printed(viewer(&folder, &[&format!("{level}.glb"), "--views", &views]));
        let expected: Value =
            serde_json::from_slice(&fs::read(folder.join(views)).unwrap()).unwrap();
        for (i, view) in expected["views"].as_array().unwrap().iter().enumerate() {
            let kept = answers[i]["rooms"].as_array().unwrap();
            assert!(
                view["must_see"].as_array().unwrap().iter().all(|room| kept.contains(room)),
                "{level} {i}"
            );
        }
    }
}

#[test]
fn a_picture_shows_each_file_in_its_own_half() {
    if !can_draw() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    save_corridor(folder.path());
    fs::write(
        folder.path().join("cube.xml"),
        r##"<scene><entity><Transform/><Model color="#00ff00"/></entity></scene>"##,
    )
    .unwrap();
    let draw = |extra: &[&str]| {
        let arguments = [
            "corridor.save",
            "cube.xml",
            "--png",
            "out.png",
            "--eye",
            "0,0,3",
            "--target",
            "0,0,-9",
        ];
        assert!(viewer(folder.path(), &[&arguments, extra].concat()).status.success());
        image::open(folder.path().join("out.png")).unwrap().into_rgb8()
    };
    let picture = draw(&[]);
    let lit = |quarters| {
        picture.get_pixel(picture.width() * quarters / 4, picture.height() / 2).0.map(|c| c > 100)
    };
    assert_eq!([lit(1), lit(3)], [[true, false, false], [false, true, false]]);
    assert!(picture == draw(&["--no-cull"]));
}

#[test]
fn a_model_of_a_millimetre_or_a_kilometre_fills_the_picture_alike() {
    if !can_draw() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let shares = [0.001, 1.0, 1000.0].map(|size| {
        let file = folder.path().join("ball.xml");
        let place = format!(r#"<Transform translation="{0} {0} 0" scale="{size}"/>"#, size * 30.0);
        let model = r##"<Model mesh="sphere" material="unlit" color="#00ff00"/>"##;
        fs::write(&file, format!("<scene><entity>{place}{model}</entity></scene>")).unwrap();
        let (picture, _) = draw_alone(&file);
        let green = picture.pixels().filter(|pixel| pixel[1] > 200 && pixel[0] < 100).count();
        green as f64 / picture.pixels().len() as f64
    });
    assert!(
        shares.iter().all(|share| *share > 0.1 && (share - shares[1]).abs() < 0.002),
        "{shares:?}"
    );
}

#[test]
fn the_example_scenes_open_from_anywhere_and_warn_of_what_only_the_game_knows() {
    if !can_draw() {
        return;
    }
    let content = Path::new(env!("CARGO_MANIFEST_DIR")).join("content");
    let files = content.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let scenes = files.filter(|file| file.extension().is_some_and(|extension| extension == "xml"));
    let said = BTreeMap::from_iter(scenes.map(|file| {
        (file.file_name().unwrap().to_string_lossy().into_owned(), draw_alone(&file).1)
    }));
    assert!(said.values().flatten().all(|line| line.starts_with("warning: ")), "{said:#?}");
    assert_eq!(said["fair.xml"], [""; 0]);
    assert!(said["town.xml"].iter().any(|line| line.contains("Gate")), "{said:#?}");
}

/// The game's tests open the other released scenes, which need its types.
#[test]
fn the_released_levels_and_the_released_fair_open_with_no_warning() {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/content/772be56");
    let levels = ["crypt.glb", "field.glb", "kit.glb", "town.glb", "urn.glb", "windmill.glb"];
    for file in levels.into_iter().chain(["fair.xml"]) {
        let output = viewer(&released, &[file, "--dump"]);
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{file}");
        assert!(!printed(output).as_object().unwrap().is_empty(), "{file}");
    }
}

#[test]
fn a_scene_is_dumped_or_its_mistakes_are_listed() {
    let folder = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| fs::write(folder.path().join(file), text).unwrap();
    fs::create_dir(folder.path().join("rooms")).unwrap();
    write(
        "parts.xml",
        r#"<scene><component name="Lamp"><field name="watts" type="int"/></component></scene>"#,
    );
    write(
        "rooms/hall.xml",
        r#"<scene><include file="../parts.xml"/><entity name="lamp"><Lamp watts="40"/></entity></scene>"#,
    );
    let dump = printed(viewer(folder.path(), &["rooms/hall.xml", "--dump", "--content", "."]));
    assert_eq!(dump, json!({ "/lamp": { "Lamp": { "watts": 40 } } }));
    assert!(refusal(viewer(folder.path(), &["rooms/hall.xml", "--dump"])).contains("hall.xml:1:"));

    write(
        "bad.xml",
        "<scene>\n<entity><Transfrom/></entity>\n<entity><Behaviour script=\"bad.luau\"/></entity></scene>",
    );
    write("bad.luau", "function on_step(self)\n  if then\nend");
    let message = refusal(viewer(folder.path(), &["bad.xml", "--dump"]));
    assert!(message.contains("bad.xml:2:") && message.contains("\"Transform\""), "{message}");
}

#[test]
fn the_sample_scenes_dump_as_expected() {
    let Some(folder) = shared("scenes") else { return };
    let mut dump = printed(viewer(&folder, &["crypt.xml", "--dump"]));
    let expected: Value =
        serde_json::from_slice(&fs::read(folder.join("crypt.expected.json")).unwrap()).unwrap();
    dump["/west/guard"]["Transform"]
        .as_object_mut()
        .unwrap()
        .retain(|field, _| field == "translation");
    assert_eq!(dump, expected);
    assert!(dump.as_object().unwrap().keys().eq(expected.as_object().unwrap().keys()));
    assert!(refusal(viewer(&folder, &["bad/typo.xml", "--dump"])).contains("typo.xml:4:"));
}

#[test]
fn a_missing_or_foreign_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), "hello").unwrap();
    for file in ["notes.txt", "none.glb", "none.xml", "none.save"] {
        let message = refusal(viewer(folder.path(), &[file, "--dump"]));
        assert!(message.contains(file), "{message}");
    }
}

fn creatures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("content/creatures")
}

#[test]
fn the_poses_of_the_sample_models_agree_with_their_answers() {
    let models = shared("models").into_iter().flat_map(|folder| folder.read_dir().unwrap());
    for model in models.map(|entry| entry.unwrap()) {
        let (folder, name) =
            (model.path().join("glTF-Binary"), model.file_name().into_string().unwrap());
        let [model, poses] = ["glb", "poses.json"].map(|extension| format!("{name}.{extension}"));
        let Ok(answers) = fs::read(folder.join(&poses)) else { continue };
        let answers: Vec<Value> = serde_json::from_slice(&answers).unwrap();
        let found = printed(viewer(&folder, &[&model, "--poses", &poses]));
        for (number, answer) in answers.iter().enumerate() {
            let point = |pose: &Value, field: &str| {
                serde_json::from_value::<Vec3>(pose[field].clone()).unwrap()
            };
            let size = point(answer, "max").distance(point(answer, "min"));
            for field in ["min", "max", "centroid"] {
                let miss = point(&found[number], field).distance(point(answer, field));
                assert!(miss < 1e-4 * size, "{name}, pose {number}: {field} is off by {miss}");
            }
            let ratio = found[number]["area"].as_f64().unwrap() / answer["area"].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < 1e-4, "{name}, pose {number}: {ratio} times the area");
        }
    }
}

#[test]
fn clips_are_listed_measured_and_drawn_by_name_or_position() {
    let (folder, ghoul) = (tempfile::tempdir().unwrap(), creatures().join("ghoul.glb"));
    let run =
        |options: &[&str]| viewer(folder.path(), &[&[ghoul.to_str().unwrap()], options].concat());
    assert_eq!(printed(run(&["--clips"]))[1]["name"], "Walk");

    let ask = |questions: Value| {
        fs::write(folder.path().join("poses.json"), questions.to_string()).unwrap();
        run(&["--poses", "poses.json"])
    };
    let poses = printed(ask(
        json!([{"clip": 1, "time": 0.2}, {"clip": "Walk", "time": 0.2}, {"clip": 1, "time": 0}]),
    ));
    assert!(
        poses[0]["centroid"] == poses[1]["centroid"]
            && poses[0]["centroid"] != poses[2]["centroid"]
    );
    assert!(refusal(ask(json!([{"clip": 3, "time": 0}]))).contains("pose 1: there is no clip 3"));
    assert!(refusal(run(&["--png", "a.png", "--clip", "Wlak"])).contains("did you mean \"Walk\"?"));

    if can_draw() {
        let [early, late] = ["0.15", "0.5"].map(|time| {
            assert!(run(&["--png", "a.png", "--clip", "Walk", "--time", time]).status.success());
            fs::read(folder.path().join("a.png")).unwrap()
        });
        assert!(early != late);
    }
}

#[test]
fn it_prints_the_matches_of_a_query_in_a_scene_and_in_its_save() {
    let folder = tempfile::tempdir().unwrap();
    let scene = r#"<scene>
      <component name="DockedAt" relation="remove"><field name="port" type="entity"/></component>
      <component name="Fee"><field name="coins" type="int"/></component>
      <entity name="north"><Fee coins="9"/></entity>
      <entity name="south"><Fee coins="2"/></entity>
      <entity name="sloop"><DockedAt port="/north"/></entity>
      <entity name="barge"><DockedAt port="/south"/></entity>
    </scene>"#;
    fs::write(folder.path().join("sea.xml"), scene).unwrap();
    let mut content =
        spaces_ecs::prefab::Content::open(folder.path(), &spaces_ecs::Types::new()).unwrap();
    content.load(["sea.xml"]).unwrap();
    let mut sea = Space::new("sea");
    content.factory().spawn_scene(&mut sea, "sea.xml").unwrap();
    save::write_file(folder.path().join("sea.save"), &sea).unwrap();

    for file in ["sea.xml", "sea.save"] {
        let ask = |query| viewer(folder.path(), &[file, "--query", query]);
        let dear = printed(ask("DockedAt($ship, $port), Fee.coins($port) > 5"));
        assert_eq!(dear, json!([{ "ship": "/sloop", "port": "/north" }]));
        let mistake = refusal(ask("Fee($a), DokedAt($b, $a)"));
        assert!(mistake.contains("column 10") && mistake.contains("\"DockedAt\"?"), "{mistake}");
    }
}
