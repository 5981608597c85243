//! Poses, instances, lines, lights, maps, and the warnings about the rest.

use serde_json::json;
use spaces_render::glam::{Vec2, Vec3, vec3};
use spaces_render::{Color, Level, Light, Material, Model, Texture};
use spaces_spatial::Transform;

use super::file::{File, TRIANGLE};

fn warnings(file: &File) -> String {
    Level::from_bytes("test.glb", &file.glb()).unwrap().warnings().join("\n")
}

fn png(folder: &std::path::Path) -> std::path::PathBuf {
    Texture::new(1, 1, vec![Color::WHITE]).unwrap().save_png(folder.join("white.png")).unwrap();
    folder.join("white.png")
}

#[test]
fn morph_weights_come_from_the_node_or_else_the_mesh() {
    let mut file = File::triangle();
    let lift = file.floats(&[[0.0, 0.0, 4.0]; 3]);
    file.add("nodes", json!({"name": "other", "mesh": 0, "weights": [1]}));
    let level = file
        .with("meshes/0/weights", json!([0.25]))
        .with("meshes/0/primitives/0/targets", json!([{"POSITION": lift}]))
        .load();
    assert_eq!([level.corners("thing")[0], level.corners("other")[0]], [Vec3::Z, Vec3::Z * 4.0]);
}

#[test]
fn a_skinned_mesh_follows_its_joints_and_not_its_node() {
    let mut file = File::triangle();
    let joints = file.floats(&[[0.0, 1.0, 0.0, 0.0]; 3]);
    let weights = file.floats(&[[1.0, 0.0, 0.0, 0.0], [0.5, 0.5, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]]);
    let binds = [Vec3::ZERO, Vec3::NEG_Y]
        .map(|by| spaces_render::glam::Mat4::from_translation(by).to_cols_array());
    let binds = file.floats(&binds);
    file.add("nodes", json!({"translation": [0, 0, 2], "children": [2]}));
    file.add("nodes", json!({"translation": [0, 5, 0]}));
    let file = file
        .with(&format!("accessors/{binds}/type"), json!("MAT4"))
        .with("skins", json!([{"joints": [1, 2], "inverseBindMatrices": binds}]))
        .with("nodes/0/skin", json!(0))
        .with("nodes/0/translation", json!([64, 0, 0]))
        .with(
            "meshes/0/primitives/0/attributes",
            json!({"POSITION": 0, "JOINTS_0": joints, "WEIGHTS_0": weights}),
        );
    assert_eq!(
        file.load().corners("thing"),
        [vec3(0.0, 0.0, 2.0), vec3(1.0, 2.0, 2.0), vec3(0.0, 5.0, 2.0)]
    );
    assert!(
        warnings(&file.with("skins/0/joints/1", json!(9))).contains("skin 0 is left out: joint 1")
    );
}

#[test]
fn instances_become_children_that_share_a_mesh() {
    let mut file = File::triangle();
    let attributes =
        json!({"TRANSLATION": file.floats(&TRIANGLE), "SCALE": file.floats(&[[2.0; 3]; 3])});
    let file = file.with("nodes/0/extensions/EXT_mesh_gpu_instancing/attributes", attributes);
    let level = file.load();
    let copies = Vec::from_iter(
        level
            .space
            .view::<(&Transform, &Model)>()
            .iter()
            .map(|(transform, _)| (transform.translation.to_array(), transform.scale.x)),
    );
    assert_eq!(copies, TRIANGLE.map(|corner| (corner, 2.0)));

    let endless = json!({"componentType": 5126, "type": "VEC3", "count": 4_000_000_000_u64});
    assert!(
        file.with("accessors/1", endless.clone())
            .with("accessors/2", endless)
            .refusal()
            .contains("times the size")
    );
}

#[test]
fn points_lines_loops_and_strips_are_kept() {
    let expected: [&[[u32; 2]]; 4] = [&[], &[[0, 1]], &[[0, 1], [1, 2], [2, 0]], &[[0, 1], [1, 2]]];
    for (mode, lines) in expected.into_iter().enumerate() {
        let level = File::triangle().with("meshes/0/primitives/0/mode", json!(mode)).load();
        let mesh = level.mesh(level.entity("thing"));
        assert_eq!(
            (mesh.lines(), mesh.points().len(), mesh.indices().len()),
            (lines, if mode == 0 { 3 } else { 0 }, 0)
        );
    }
}

#[test]
fn each_map_keeps_its_own_coordinates() {
    let (folder, mut file) = (tempfile::tempdir().unwrap(), File::triangle());
    let picture = file.view(&std::fs::read(png(folder.path())).unwrap());
    let [first, second] = [0.25, 0.5].map(|uv| file.floats(&[[uv; 2]; 3]));
    let moved = |scale: f32| json!({"index": 0, "extensions": {"KHR_texture_transform": {"scale": [scale, scale]}}});
    let material = json!({
        "pbrMetallicRoughness": {"baseColorTexture": moved(2.0), "metallicFactor": 0.25},
        "normalTexture": moved(8.0),
        "occlusionTexture": {"index": 0, "texCoord": 1, "strength": 0.5},
        "emissiveTexture": {"index": 0, "texCoord": 2},
    });
    let file = file
        .with("images", json!([{"bufferView": picture}]))
        .with("textures", json!([{"source": 0}]))
        .with("materials", json!([material]))
        .with("meshes/0/primitives/0", json!({"material": 0, "attributes": {"POSITION": 0, "TEXCOORD_0": first, "TEXCOORD_1": second}}));
    let level = file.load();
    let (mesh, material) = (
        level.mesh(level.entity("thing")),
        level.assets.get::<Material>("test.glb#material0".into()).unwrap(),
    );
    let (normal, occlusion) = (material.maps.normal.unwrap(), material.maps.occlusion.unwrap());
    assert_eq!(
        (normal.second_uv, normal.transform.transform_point2(mesh.vertices()[0].uv)),
        (false, Vec2::splat(2.0))
    );
    assert_eq!((occlusion.second_uv, mesh.extras()[2].second_uv), (true, Vec2::splat(0.5)));
    assert_eq!((material.metallic, material.maps.occlusion_strength), (0.25, 0.5));
    assert_eq!(
        warnings(&file),
        "test.glb: the emissive texture of material 0 is left out: it needs a third set of coordinates"
    );
}

#[test]
fn what_is_left_out_is_named_and_a_required_shading_extension_still_opens() {
    let older = json!({"diffuseFactor": [1, 0, 0, 1], "glossinessFactor": 0.75});
    let extensions =
        json!({"KHR_materials_clearcoat": {}, "KHR_materials_pbrSpecularGlossiness": older});
    let lights = json!([{"type": "spot", "intensity": std::f32::consts::PI, "range": 3, "spot": {"outerConeAngle": 0.5}}, {"type": "directional"}]);
    let mut file = File::triangle();
    file.add("nodes", json!({"name": "Sun", "extensions": {"KHR_lights_punctual": {"light": 1}}}));
    let file = file
        .with(
            "extensionsRequired",
            json!(["KHR_materials_clearcoat", "KHR_materials_pbrSpecularGlossiness"]),
        )
        .with("materials", json!([{"extensions": extensions, "normalTexture": {"index": 0}}]))
        .with("textures", json!([{"source": 0}]))
        .with("images", json!([{"uri": "gone.png"}]))
        .with("meshes/0/primitives/0/material", json!(0))
        .with("animations", json!([{"name": "Walk"}]))
        .with("extensions/KHR_lights_punctual/lights", lights)
        .with("nodes/0/extensions/KHR_lights_punctual/light", json!(0));
    let (level, warnings) = (file.load(), warnings(&file));
    for part in [
        "a clear coat",
        "animation \"Walk\"",
        "light \"Sun\"",
        "normal texture of material 0",
        "gone.png",
    ] {
        assert!(warnings.contains(part), "{part} is not in {warnings}");
    }
    let material = level.assets.get::<Material>("test.glb#material0".into()).unwrap();
    assert_eq!(
        (material.color, material.metallic, material.roughness),
        (Color::hex(0xff0000), 0.0, 0.25)
    );
    assert_eq!(
        level.space.get::<Light>(level.entity("thing")).unwrap(),
        &Light::point(Color::WHITE, 1.0, 3.0).with_cone(0.0, 0.5)
    );
    assert_eq!(self::warnings(&File::house()), "");
}

#[test]
fn textures_may_lie_beside_the_models_folder_inside_the_content_folder() {
    let folder = tempfile::tempdir().unwrap();
    let [content, models, textures] =
        ["content", "content/Models", "content/Textures"].map(|path| folder.path().join(path));
    [&models, &textures].into_iter().for_each(|path| std::fs::create_dir_all(path).unwrap());
    let (path, _) = (models.join("a.glb"), [png(&textures), png(folder.path())]);
    let write = |uri: &str| {
        let file = File::triangle()
            .with("images", json!([{"uri": uri}]))
            .with("textures", json!([{"source": 0}]))
            .with(
                "materials",
                json!([{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]),
            )
            .with("meshes/0/primitives/0/material", json!(0));
        std::fs::write(&path, file.glb()).unwrap();
    };
    write("../Textures/white.png");
    Level::open_in(&content, &path).unwrap();
    assert!(Level::open(&path).unwrap_err().to_string().contains("may only read"));
    assert!(Level::open_in(&textures, &path).unwrap_err().to_string().contains("is not inside"));
    write("../../white.png");
    assert!(Level::open_in(&content, &path).unwrap_err().to_string().contains("may only read"));
}

#[test]
fn an_accessor_with_no_data_is_all_zeros() {
    let mut file = File::triangle();
    let empty = file.add("accessors", json!({"componentType": 5126, "type": "VEC4", "count": 3}));
    let level = file.with("meshes/0/primitives/0/attributes/COLOR_0", json!(empty)).load();
    assert_eq!(level.mesh(level.entity("thing")).vertices()[0].color, Color::TRANSPARENT);
}

#[test]
fn unusual_parts_of_a_valid_file_are_left_out_by_name() {
    let with = |path, value| File::triangle().with(path, value);
    let wide = json!([{"type": "perspective", "perspective": {"yfov": 3.5, "znear": 1}}]);
    for (file, expected) in [
        (with("extensionsRequired", json!(["EXT_structural_metadata"])), "EXT_structural_metadata"),
        (with("cameras", wide).with("nodes/0/camera", json!(0)), "the camera of \"thing\""),
        (with("meshes/0/primitives/0/attributes/COLOR_1", json!(0)), "\"COLOR_1\""),
        (with("meshes/0/primitives/0/targets", json!([{"COLOR_0": 0}])), "morphing of \"COLOR_0\""),
        (with("meshes/0/primitives/0/attributes", json!({})), "no POSITION"),
        (with("nodes/0", json!({})), "mesh 0 is left out"),
    ] {
        assert!(warnings(&file).contains(expected), "{expected}: {}", warnings(&file));
    }
}
