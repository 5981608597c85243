//! Fuzzes the glTF importer. The input is a whole `.glb`, or its JSON and its binary buffer separated by a zero byte.
//!
//! Each file must either be refused with an error, or give a level that can be spawned and culled. The seeds include
//! compressed meshes and textures.
#![no_main]

#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../../render/tests/suite/levels/file.rs"]
mod file;
#[path = "../../render/tests/suite/levels/packed.rs"]
mod packed;

use file::File;
use serde_json::json;
use spaces_ecs::Space;
use spaces_render::{Assets, Level};

/// Making one checks that a level can be spawned and culled.
struct Loaded;

impl Loaded {
    fn new(level: &Level) -> Self {
        let mut space = Space::new("level");
        level.add_assets(&mut Assets::new());
        level.spawn(&mut space, "level").unwrap();
        space.validate();
        spaces_fuzz::look_around(&mut space);
        Self
    }
}

/// A picture of one pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9b\x55\
    \0\0\0\nIDAT\x78\x9c\x63\x60\0\0\0\x02\0\x01\x48\xaf\xa4\x71\0\0\0\0IEND\xae\x42\x60\x82";

fn furnished() -> File {
    let mut file = File::triangle();
    let (picture, uv) = (file.view(PNG), file.floats(&[[0.5; 2]; 3]));
    let (colors, indices) = (file.floats(&[[1.0; 4]; 3]), file.indices(&[0, 1, 2]));
    let sparse = json!({
        "count": 1,
        "indices": {"bufferView": file.view(&[1]), "componentType": 5121},
        "values": {"bufferView": 0},
    });
    let attributes = json!({"POSITION": 0, "NORMAL": 0, "TEXCOORD_0": uv, "COLOR_0": colors});
    let texture = json!({"baseColorTexture": {"index": 0}, "baseColorFactor": [1, 1, 1, 0.5]});
    let lens = json!({"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1, "zfar": 9}});
    let shear = [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1];
    file.add("nodes", json!({"name": "a-spawn", "camera": 0, "matrix": shear, "children": [0]}));
    file.with("accessors/0/sparse", sparse)
        .with("bufferViews/0/byteStride", json!(12))
        .with("meshes/0/primitives/0", json!({"attributes": attributes, "indices": indices}))
        .with("meshes/0/primitives/0/material", json!(0))
        .with("materials", json!([{"pbrMetallicRoughness": texture, "alphaMode": "MASK"}]))
        .with("textures", json!([{"source": 0, "sampler": 0}]))
        .with("samplers", json!([{"magFilter": 9728, "wrapS": 33071}]))
        .with("images", json!([{"bufferView": picture, "mimeType": "image/png"}]))
        .with("cameras", json!([lens]))
        .with("scenes", json!([{"nodes": [1]}]))
}

/// A file with a skin, a morph target, GPU instancing, a light, lines, and textures that use a second set of UV
/// coordinates.
fn rigged() -> File {
    let mut file = furnished();
    let (fours, threes) = (file.floats(&[[0.0, 1.0, 0.0, 0.0]; 3]), file.floats(&[[1.0; 3]; 3]));
    let binds = file.floats(&[spaces_render::glam::Mat4::IDENTITY.to_cols_array(); 2]);
    let primitive = "meshes/0/primitives/0";
    for (name, accessor) in
        [("JOINTS_0", fours), ("WEIGHTS_0", fours), ("TANGENT", fours), ("TEXCOORD_1", 1)]
    {
        file = file.with(&format!("{primitive}/attributes/{name}"), json!(accessor));
    }
    let copies = json!({"attributes": {"TRANSLATION": threes, "ROTATION": fours, "SCALE": threes}});
    let extensions =
        json!({"EXT_mesh_gpu_instancing": copies, "KHR_lights_punctual": {"light": 0}});
    let lines =
        file.add("meshes", json!({"primitives": [{"attributes": {"POSITION": 0}, "mode": 2}]}));
    let node = file.add("nodes", json!({"mesh": lines, "extensions": extensions}));
    let moved =
        json!({"KHR_texture_transform": {"offset": [1, 0], "rotation": 1, "scale": [2, 2]}});
    let map = json!({"index": 0, "texCoord": 1, "extensions": moved});
    file.with(&format!("accessors/{binds}/type"), json!("MAT4"))
        .with(&format!("{primitive}/targets"), json!([{"POSITION": threes, "NORMAL": threes}]))
        .with("meshes/0/weights", json!([0.5]))
        .with("skins", json!([{"joints": [1, node], "inverseBindMatrices": binds}]))
        .with("nodes/0/skin", json!(0))
        .with("materials/0/normalTexture", map.clone())
        .with("materials/0/extensions/KHR_materials_transmission/transmissionTexture", map)
        .with("extensions/KHR_lights_punctual/lights", json!([{"type": "spot", "range": 2}]))
        .with("scenes", json!([{"nodes": [1, node]}]))
}

fn seeds() -> Vec<Vec<u8>> {
    let turned = File::house()
        .with("nodes/0/extras", json!({"to": "East-room", "open": true}))
        .with("nodes/1/rotation", json!([0, 0, 0, 1]))
        .with("nodes/2/scale", json!([1, -1, 1]))
        .with("nodes/2/translation", json!([0.25, 0, 0]));
    let forms = |file: File| {
        file.load();
        [file.glb(), [file.json.to_string().as_bytes(), &[0], &file.buffer].concat()]
    };
    let compressed = [
        packed::draco(),
        packed::meshopt(),
        packed::textured("EXT_texture_webp", &packed::webp()),
        packed::textured("KHR_texture_basisu", &packed::ktx2()),
    ];
    [File::house(), turned, furnished(), rigged()]
        .into_iter()
        .chain(compressed)
        .flat_map(forms)
        .collect()
}

/// If the input is JSON, a zero byte and a buffer, wraps those in a `.glb` container with valid lengths.
fn contained(bytes: &[u8]) -> Option<Vec<u8>> {
    let (text, buffer) = bytes.split_at(bytes.iter().position(|&byte| byte == 0)?);
    Some(File { json: serde_json::from_slice(text).ok()?, buffer: buffer[1..].to_vec() }.glb())
}

libfuzzer_sys::fuzz_target!(init: spaces_fuzz::sow("level", seeds()), |bytes: &[u8]| {
    match Level::from_bytes("fuzz.glb", contained(bytes).as_deref().unwrap_or(bytes)) {
        Ok(level) => _ = Loaded::new(&level),
        Err(error) => assert!(error.to_string().starts_with("fuzz.glb")),
    }
});
