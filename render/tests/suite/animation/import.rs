//! What a file's animations are called, and what is said of broken ones.

use serde_json::json;
use spaces_ecs::Space;
use spaces_render::glam::{Mat4, Vec3, vec3};
use spaces_render::{Assets, Layer, Level, Mesh};

use super::{assert_near, corners};
use crate::levels::file::File;

/// A triangle that the clip `Rise` lifts by 2 in a second. Its times are accessor 1, and its values accessor 2.
pub fn rising() -> File {
    let mut file = File::triangle();
    let (input, output) = (file.floats(&[[0.0], [1.0]]), file.floats(&[[0.0; 3], [0.0, 2.0, 0.0]]));
    let channel = |path| json!({"sampler": 0, "target": {"node": 0, "path": path}});
    let channels = [json!({"sampler": 0, "target": {"path": "pointer"}}), channel("translation")];
    let samplers = [json!({"input": input, "output": output})];
    file.add("animations", json!({"name": "Rise", "channels": channels, "samplers": samplers}));
    file
}

fn open(file: &File) -> Level {
    Level::from_bytes("test.glb", &file.glb()).unwrap()
}

fn corners_at(file: &File, time: f32) -> Vec<Vec3> {
    let (level, mut assets, mut space) = (open(file), Assets::new(), Space::new("test"));
    level.add_assets(&mut assets);
    let (mut animator, model, bounds) = level.character().unwrap();
    animator.play(Layer::new("Rise").at(time));
    space.spawn((animator, model, bounds));
    corners(&mut space, &assets)
}

#[test]
fn a_broken_channel_is_named_and_the_level_still_opens() {
    let mut file = rising();
    let [falling, endless, single] =
        [&[[1.0], [0.5]][..], &[[0.0], [f32::NAN]], &[[0.0]]].map(|times| file.floats(times));
    let not_finite = file.floats(&[[0.0; 3], [f32::INFINITY; 3]]);
    for (path, value, cause) in [
        ("samplers/0/input", json!(falling), "key 1 comes before key 0"),
        ("samplers/0/input", json!(endless), "the time of key 1"),
        ("samplers/0/input", json!(single), "need 3 numbers, and it has 6"),
        ("samplers/0/input", json!(99), "no accessor 99"),
        ("samplers/0/output", json!(not_finite), "the value of key 1 is not finite"),
        ("samplers/0/output", json!(null), "no output"),
        ("samplers/0/interpolation", json!("CUBICSPLINE"), "need 18 numbers"),
        ("samplers/0/interpolation", json!("SMOOTH"), "\"SMOOTH\""),
        ("channels/1/sampler", json!(4), "no sampler 4"),
        ("channels/1/target/node", json!(7), "no node 7"),
        ("channels/1/target/path", json!("rotation"), "where Vec4 is needed"),
        ("channels/1/target/path", json!("colour"), "\"colour\""),
    ] {
        let level = open(&file.clone().with(&format!("animations/0/{path}"), value));
        let error = level.character().unwrap_err().to_string();
        assert!(
            error.starts_with("test.glb: clip \"Rise\": channel 1: ") && error.contains(cause),
            "{error}"
        );
        assert!(level.warnings().iter().any(|warning| warning.contains(cause)));
        assert_eq!((level.meshes().count(), level.clips().count()), (1, 0));
    }
}

#[test]
fn a_count_that_no_data_backs_is_refused() {
    let file = rising().with(
        "accessors/1",
        json!({"componentType": 5126, "type": "SCALAR", "count": 4_000_000_000u32}),
    );
    assert!(
        open(&file).character().unwrap_err().to_string().contains("times the size of its files")
    );
}

#[test]
fn clips_get_names_and_marks_and_a_server_needs_no_meshes() {
    let mut file =
        rising().with("animations/0/extras", json!({"marks": {"step": [0.75, 0.25], "top": 1}}));
    let mut copy = file.json["animations"][0].clone();
    file.add("animations", copy.clone());
    copy["name"] = json!(null);
    file.add("animations", copy);
    let (level, mut assets) = (open(&file), Assets::new());
    assert_eq!(Vec::from_iter(level.clips().map(|(name, _)| name)), ["Rise", "Rise.001", "clip2"]);

    level.add_animations(&mut assets);
    let clip: &spaces_render::Clip = assets.get("test.glb#clip:Rise".into()).unwrap();
    assert_eq!(clip.marks(), [(0.25, "step".into()), (0.75, "step".into()), (1.0, "top".into())]);
    assert_eq!(assets.handles::<Mesh>(), Assets::new().handles());
    assert!(open(&File::triangle()).character().unwrap_err().to_string().contains("no animation"));
}

#[test]
fn a_sheared_parent_and_instances_carry_an_animated_node() {
    let mut file = rising();
    let shear =
        Mat4::from_cols_array(&[1., 0., 0., 0., 0.5, 2., 0., 0., 0., 0., 1., 0., 0., 0., 3., 1.]);
    file.add("nodes", json!({"matrix": shear.to_cols_array(), "children": [0]}));
    let copies = file.floats(&[[0.0; 3], [0.0, 4.0, 0.0]]);
    let file = file
        .with("nodes/0/extensions/EXT_mesh_gpu_instancing/attributes/TRANSLATION", json!(copies));
    let corners = corners_at(&file, 0.5);
    assert_eq!(corners.len(), 6);
    assert_near(corners[2], shear.transform_point3(vec3(0.0, 2.0, 0.0)));
    assert_near(corners[4], shear.transform_point3(vec3(1.0, 5.0, 0.0)));
}

#[test]
fn keys_may_be_quantised() {
    let mut file = rising();
    let view = file.view(bytemuck::cast_slice(&[0i16, 0, 0, 32767, 0, 0, 32767, 0]));
    let turns = json!({"bufferView": view, "componentType": 5122, "normalized": true, "type": "VEC4", "count": 2});
    let file = file
        .with("accessors/2", turns)
        .with("animations/0/channels/1/target/path", json!("rotation"));
    assert_near(corners_at(&file, 0.5)[1], Vec3::Y);
}

#[cfg(feature = "meshopt")]
#[test]
fn generated_levels_keep_the_skin() {
    let mut assets = super::figure();
    assets.generate_levels("figure".into()).unwrap();
    let whole: &Mesh = assets.get("figure".into()).unwrap();
    let simpler = assets.get(whole.levels()[0].1).unwrap();
    assert_eq!(
        (simpler.skin_joints(), simpler.influences().len()),
        (whole.skin_joints(), simpler.vertices().len())
    );
    for (vertex, influences) in simpler.vertices().iter().zip(simpler.influences()) {
        assert!((influences.weights[0] - 0.5 - vertex.position.x.abs()).abs() < 1e-5);
    }
}
