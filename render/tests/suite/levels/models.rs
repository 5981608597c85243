//! Hierarchy, names, meshes, materials, cameras, and the files that a level names.

use std::fs;

use base64::Engine;
use serde_json::json;
use spaces_render::glam::{Affine3A, Mat4, Vec2, Vec3, vec3};
use spaces_render::{AlphaMode, Color, Filter, Lens, Level, Locator, Model, Texture, Wrap};

use super::Loaded;
use super::file::{File, TRIANGLE};

#[test]
fn names_become_unique_parts_of_paths() {
    let mut file = File::new();
    for name in [
        json!("Wall"),
        json!("Wall"),
        json!("Wall.001"),
        json!("a/b"),
        json!(".."),
        json!(" "),
        json!(null),
    ] {
        file.add("nodes", json!({"name": name}));
    }
    file.add("nodes", json!({"name": "Start-SPAWN.002"}));
    let level = file.load();
    let paths = ["Wall", "Wall.002", "Wall.001", "a_b", "__", "node5", "node6", "Start-SPAWN.002"];
    assert_eq!(
        level.space.children(level.entity("")).unwrap(),
        paths.map(|path| level.entity(path))
    );
    assert!(level.space.get::<Locator>(level.entity("Start-SPAWN.002")).is_ok());
}

#[test]
fn only_the_default_scene_is_spawned() {
    let mut file = File::new();
    for node in
        [json!({"name": "other"}), json!({"name": "top", "children": [2]}), json!({"name": "low"})]
    {
        file.add("nodes", node);
    }
    let level = file.with("scenes", json!([{}, {"nodes": [2, 1]}])).with("scene", json!(1)).load();
    level.entity("top/low");
    assert_eq!(level.space.len(), 3);
}

#[test]
fn a_level_spawns_twice_but_not_under_a_name_that_is_taken() {
    let level = Level::from_bytes("house", &File::house().glb()).unwrap();
    let mut space = Loaded::new(&level).space;
    assert!(level.spawn(&mut space, "level").is_err());
    assert_eq!(space.len(), 4);
    level.spawn(&mut space, "another").unwrap();
    assert_eq!(space.len(), 8);
}

#[test]
fn a_mesh_is_named_by_its_place_in_the_file() {
    let mut file = File::new();
    let [_unused, second, third] = [(); 3].map(|()| file.mesh(4, &TRIANGLE));
    let shear = [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1];
    file.add("nodes", json!({"name": "a", "mesh": third}));
    file.add("nodes", json!({"name": "b", "mesh": second, "matrix": shear}));
    let level = file.load();
    let name = |path| level.space.get::<Model>(level.entity(path)).unwrap().mesh.name();
    assert_eq!(
        ["a", "b"].map(|path| name(path).split_once('#').unwrap().1),
        ["mesh2.0", "mesh1.0@1"]
    );
}

#[test]
fn strips_and_fans_face_one_way_and_get_normals() {
    let [a, b, c] = TRIANGLE;
    let mut file = File::new();
    let meshes =
        [file.mesh(5, &[a, b, c, [1.0, 1.0, 0.0]]), file.mesh(6, &[a, b, [1.0, 1.0, 0.0], c])];
    for (name, mesh) in ["strip", "fan"].into_iter().zip(meshes) {
        file.add("nodes", json!({"name": name, "mesh": mesh}));
    }
    let level = file.load();
    for mesh in ["strip", "fan"].map(|name| level.mesh(level.entity(name))) {
        assert_eq!(mesh.indices().len(), 6);
        assert!(mesh.vertices().iter().all(|vertex| vertex.normal == Vec3::Z));
    }
}

#[test]
fn several_primitives_become_children_with_only_the_vertices_that_they_use() {
    let mut file = File::new();
    let positions = file.floats(&[TRIANGLE, TRIANGLE.map(|[x, y, _]| [x, y, 5.0])].concat());
    let primitives = [[0, 1, 2], [3, 4, 5]].map(
        |indices| json!({"attributes": {"POSITION": positions}, "indices": file.indices(&indices)}),
    );
    file.add("meshes", json!({"primitives": primitives}));
    file.add("nodes", json!({"name": "thing", "mesh": 0}));
    let level = file.load();
    let children = level.space.children(level.entity("thing")).unwrap();
    let depths: Vec<_> = children
        .iter()
        .map(|&child| level.mesh(child).bounds())
        .map(|bounds| (bounds.min.z, bounds.max.z))
        .collect();
    assert_eq!(depths, [(0.0, 0.0), (5.0, 5.0)]);
}

#[test]
fn interleaved_normalised_and_sparse_accessors_are_read() {
    let mut file = File::triangle();
    let colors = file.view(&[9, 255, 0, 0, 9, 0, 255, 0, 9, 0, 0, 255]);
    file.json["bufferViews"][colors]["byteStride"] = json!(4);
    let colors = file.add(
        "accessors",
        json!({"bufferView": colors, "byteOffset": 1, "componentType": 5121, "normalized": true, "type": "VEC3", "count": 3}),
    );
    let (indices, values) =
        (file.view(&[2]), file.view(&[0f32, 7.0, 0.0].map(f32::to_le_bytes).concat()));
    let sparse = json!({"count": 1, "indices": {"bufferView": indices, "componentType": 5121}, "values": {"bufferView": values}});
    let level = file
        .with("meshes/0/primitives/0/attributes/COLOR_0", json!(colors))
        .with("accessors/0/sparse", sparse)
        .load();
    assert_eq!(level.corners("thing"), [Vec3::ZERO, Vec3::X, Vec3::Y * 7.0]);
    let colors: Vec<_> =
        level.mesh(level.entity("thing")).vertices().iter().map(|vertex| vertex.color).collect();
    assert_eq!(colors, [0xff0000, 0x00ff00, 0x0000ff].map(Color::hex));
}

#[test]
fn matrices_that_shear_mirror_or_flatten_put_every_corner_in_its_place() {
    let turn = Affine3A::from_rotation_translation(
        spaces_render::glam::Quat::from_rotation_y(0.5),
        Vec3::ONE,
    );
    let shear = Affine3A::from_cols(
        Vec3::X.into(),
        vec3(0.5, 1.0, 0.3).into(),
        Vec3::Z.into(),
        Vec3::Y.into(),
    );
    let [mirror, flatten] = [vec3(1.0, -2.0, 3.0), vec3(1.0, 1.0, 0.0)].map(Affine3A::from_scale);
    for outer in [turn, turn * mirror, turn * shear, shear * mirror, turn * flatten * turn] {
        let matrix = |transform: Affine3A| json!(Mat4::from(transform).to_cols_array());
        let mut file = File::triangle().with("nodes/0/matrix", matrix(turn));
        file.add(
            "nodes",
            json!({"name": "outer", "mesh": 0, "matrix": matrix(outer), "children": [0]}),
        );
        let level = file.load();
        for (path, world) in [("outer", outer), ("outer/thing", outer * turn)] {
            let corners = level.corners(path);
            for expected in TRIANGLE.map(|corner| world.transform_point3(corner.into())) {
                assert!(
                    corners.iter().any(|corner| corner.abs_diff_eq(expected, 1e-4)),
                    "{path} in {outer}"
                );
            }
        }
    }
    // A mirror that is built into a mesh must leave its front in front.
    let mirrored = Mat4::from(shear * Affine3A::from_scale(vec3(-1.0, 1.0, 1.0)));
    let level = File::triangle().with("nodes/0/matrix", json!(mirrored.to_cols_array())).load();
    let corners = level.corners("thing");
    assert!((corners[1] - corners[0]).cross(corners[2] - corners[0]).z > 0.0);
}

#[test]
fn cameras_get_lenses() {
    let cameras = json!([
        {"type": "perspective", "perspective": {"yfov": 1.0, "znear": 0.5}},
        {"type": "orthographic", "orthographic": {"xmag": 4.0, "ymag": 3.0, "znear": 0.0, "zfar": 9.0}},
    ]);
    let level = File::new()
        .with("cameras", cameras)
        .with("nodes", json!([{"camera": 0}, {"camera": 1}]))
        .load();
    let lens = |path| *level.space.get::<Lens>(level.entity(path)).unwrap();
    assert_eq!(lens("node0"), Lens::Perspective { fov_y: 1.0, near: 0.5, far: None });
    assert_eq!(lens("node1"), Lens::Orthographic { height: 6.0, near: 0.0, far: 9.0 });
}

/// The triangle, with image 0 as its base colour.
pub fn textured(image: serde_json::Value) -> File {
    let mut file = File::triangle();
    let uvs = file.floats(&[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
    let moved =
        json!({"offset": [0, 1], "rotation": std::f32::consts::FRAC_PI_2, "scale": [0.5, 0.5]});
    let texture =
        json!({"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": moved}});
    let base = json!({"baseColorFactor": [1, 0, 0, 1], "baseColorTexture": texture});
    file.add(
        "materials",
        json!({"pbrMetallicRoughness": base, "alphaMode": "MASK", "doubleSided": true}),
    );
    file.add("textures", json!({"source": 0, "sampler": 0}));
    file.add("samplers", json!({"magFilter": 9728, "wrapS": 33071}));
    file.add("images", image);
    file.with("meshes/0/primitives/0/material", json!(0))
        .with("meshes/0/primitives/0/attributes/TEXCOORD_1", json!(uvs))
}

#[test]
fn buffers_and_images_come_from_files_data_uris_and_views_alike() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let picture = Texture::new(2, 1, vec![Color::BLACK, Color::WHITE]).unwrap();
    fs::create_dir(path("maps")).unwrap();
    picture.save_png(path("maps/grüne Wand.png")).unwrap();
    picture.save_png(path("100%25.png")).unwrap();
    let png = fs::read(path("100%25.png")).unwrap();
    let data = |bytes: &[u8]| {
        format!("data:image/png;base64,{}", base64::prelude::BASE64_STANDARD.encode(bytes))
    };

    let uris =
        ["maps/gr%C3%BCne%20Wand.png", "./maps/../maps\\grüne Wand.png", "100%25.png", &data(&png)];
    let mut files = Vec::from(uris.map(|uri| textured(json!({"uri": uri}))));
    files.push(textured(json!({"bufferView": 2})));
    files[4].view(&png);
    for (index, file) in files.into_iter().enumerate() {
        fs::write(path("level.bin"), &file.buffer).unwrap();
        let uri = if index % 2 == 0 { "level.bin".to_owned() } else { data(&file.buffer) };
        fs::write(
            path("level.gltf"),
            format!("\u{feff}{:#}\r\n", file.with("buffers/0/uri", json!(uri)).json),
        )
        .unwrap();
        let level = Loaded::new(&Level::open(path("level.gltf")).unwrap());

        let thing = level.entity("thing");
        let material = level.assets.get(level.space.get::<Model>(thing).unwrap().material).unwrap();
        assert_eq!(
            (material.color, material.alpha_mode, material.double_sided),
            (Color::hex(0xff0000), AlphaMode::Mask(0.5), true)
        );
        let expected =
            picture.clone().with_filter(Filter::Nearest).with_wrap(Wrap::Clamp, Wrap::Repeat);
        assert_eq!(level.assets.get(material.texture.unwrap()).unwrap(), &expected);
        // The transform picks the lower left quarter of the picture.
        for (vertex, uv) in
            level.mesh(thing).vertices().iter().zip([[0.0, 1.0], [0.0, 0.5], [0.5, 1.0]])
        {
            assert!(vertex.uv.abs_diff_eq(Vec2::from(uv), 1e-6), "{}", vertex.uv);
        }
    }
}

#[test]
fn a_level_reads_nothing_outside_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let (secret, inner) = (folder.path().join("secret.bin"), folder.path().join("inner"));
    fs::write(&secret, File::triangle().buffer).unwrap();
    fs::create_dir(&inner).unwrap();
    let absolute = secret.to_str().unwrap();
    let url = format!("file://{absolute}");
    let mut uris = vec![
        "../secret.bin",
        "%2e%2e%2fsecret.bin",
        "..\\secret.bin",
        "a/../../secret.bin",
        "../absent.bin",
        absolute,
        &url,
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&secret, inner.join("link.bin")).unwrap();
        uris.push("link.bin");
    }
    for uri in uris {
        let file = File::triangle().with("buffers/0/uri", json!(uri));
        fs::write(inner.join("level.gltf"), file.json.to_string()).unwrap();
        let error = Level::open(inner.join("level.gltf")).unwrap_err().to_string();
        assert!(error.contains("level.gltf") && error.contains("its own folder"), "{error}");
        assert!(file.refusal().contains("cannot read other files"));
    }
}

#[test]
fn meshes_are_listed_by_the_names_of_the_nodes_that_are_drawn() {
    let mut file = File::new();
    let mesh = file.mesh(4, &TRIANGLE);
    for node in [json!({"name": "ghoul", "mesh": mesh}), json!({"name": "empty"})] {
        file.add("nodes", node);
    }
    let level = Level::from_bytes("kit", &file.glb()).unwrap();
    let meshes: Vec<_> = level.meshes().map(|(name, mesh)| (name, mesh.indices().len())).collect();
    assert_eq!(meshes, [("ghoul", 3)]);
}

#[test]
fn an_integer_may_have_a_point_and_a_name_that_looks_like_one_is_left_alone() {
    let file = File::triangle().with("accessors/0/count", json!(3.0));
    let level = file.with("nodes/0/name", json!("\"2.0")).load();
    assert_eq!(level.corners("\"2.0"), TRIANGLE.map(Vec3::from));
}

#[test]
fn chunks_of_unknown_types_are_passed_over() {
    let file = File::triangle();
    let whole = file.glb();
    for at in [whole.len(), whole.len() - file.buffer.len() - 8] {
        let mut glb = [&whole[..at], b"\x04\0\0\0NOTEabcd", &whole[at..]].concat();
        glb[8..12].copy_from_slice(&(whole.len() as u32 + 12).to_le_bytes());
        let level = Loaded::new(&Level::from_bytes("test.glb", &glb).unwrap());
        assert_eq!(level.corners("thing"), TRIANGLE.map(Vec3::from));
    }
}

#[test]
fn an_unlit_material_ignores_its_emission() {
    let emission = |extensions| {
        let material = json!({"emissiveFactor": [1, 1, 1], "extensions": extensions});
        let file = File::triangle().with("materials", json!([material]));
        let level = file.with("meshes/0/primitives/0/material", json!(0)).load();
        let model = level.space.get::<Model>(level.entity("thing")).unwrap();
        level.assets.get(model.material).unwrap().emissive
    };
    assert_eq!(emission(json!({})), Color::WHITE);
    assert_eq!(emission(json!({"KHR_materials_unlit": {}})), Color::BLACK);
}
