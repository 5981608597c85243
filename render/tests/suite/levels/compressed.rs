//! Draco, meshopt, WebP and KTX2.

use serde_json::json;
use spaces_render::{Color, Level, Texture};

use super::file::{File, TRIANGLE};
use super::packed;

#[test]
fn compressed_meshes_give_their_triangles() {
    for file in [packed::draco(), packed::meshopt()] {
        let mut corners =
            Vec::from_iter(file.load().corners("thing").iter().map(|corner| corner.to_array()));
        let first = corners.iter().position(|&corner| corner == TRIANGLE[0]).unwrap();
        corners.rotate_left(first);
        assert_eq!(corners, TRIANGLE);
    }
}

#[test]
fn compressed_pictures_give_their_pixels() {
    for (extension, image) in
        [("EXT_texture_webp", packed::webp()), ("KHR_texture_basisu", packed::ktx2())]
    {
        let assets = packed::textured(extension, &image).load().assets;
        let texture = assets.get::<Texture>("test.glb#image0".into()).unwrap();
        assert_eq!(
            (texture.size(), texture.pixels()),
            ([4, 4], &[Color::WHITE; 16][..]),
            "{extension}"
        );
    }
}

#[test]
fn a_compressed_file_that_claims_too_much_is_refused() {
    let claims = |path: &str, value| {
        packed::meshopt()
            .with(&format!("bufferViews/0/extensions/EXT_meshopt_compression/{path}"), value)
    };
    let patched = |mut bytes: Vec<u8>, at: usize, words: &[u32]| {
        bytes.splice(at..at + 4 * words.len(), words.iter().flat_map(|word| word.to_le_bytes()));
        bytes
    };
    let basis =
        |at, words| packed::textured("KHR_texture_basisu", &patched(packed::ktx2(), at, words));
    // A sequential Draco mesh of 2²⁸ faces and as many points.
    let (mut draco, many) = (packed::draco(), [0x80, 0x80, 0x80, 0x80, 0x01]);
    let view = draco.view(&[&b"DRACO\x02\x02\x01\0\0\0"[..], &many, &many, &[0; 40]].concat());
    let cases: [(File, &str); 7] = [
        (claims("count", json!(4_000_000_000_u64)), "times the size of its files"),
        (claims("count", json!(1000)), "is broken"),
        (claims("byteStride", json!(0)), "no mode"),
        (
            draco.with(
                "meshes/0/primitives/0/extensions/KHR_draco_mesh_compression/bufferView",
                json!(view),
            ),
            "Draco",
        ),
        (basis(20, &[16_000, 16_000]), "pixels for each byte"),
        (basis(96, &[u32::MAX]), "more data than its pixels need"),
        (
            packed::textured(
                "EXT_texture_webp",
                &patched(packed::webp(), 21, &[16_000 | 16_000 << 14]),
            ),
            "pixels for each byte",
        ),
    ];
    for (file, cause) in cases {
        assert!(file.refusal().contains(cause), "{}", file.refusal());
    }
}

/// Those in `../shared/models`, where that folder exists.
#[test]
fn the_sample_models_open_and_draco_gives_the_plain_forms_shape() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/models");
    let inside = |folder: std::path::PathBuf| {
        folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    for model in inside(folder) {
        let files = inside(model.clone()).flat_map(inside);
        let levels = files
            .filter(|path| {
                path.extension().is_some_and(|ending| ending == "glb" || ending == "gltf")
            })
            .map(|path| Level::open(path).unwrap());
        let shapes = Vec::from_iter(levels.map(|level| {
            assert!(
                level.warnings().iter().all(|warning| !warning.contains("left out: mesh")
                    && !warning.contains("texture of"))
            );
            Vec::from_iter(
                level.meshes().map(|(_, mesh)| (mesh.indices().len(), mesh.bounds().half_size())),
            )
        }));
        for (draco, plain) in shapes.iter().skip(1).flatten().zip(shapes.iter().flatten()) {
            assert!(
                draco.0 == plain.0 && draco.1.abs_diff_eq(plain.1, 0.01),
                "{}",
                model.display()
            );
        }
    }
}
