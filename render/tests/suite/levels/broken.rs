//! Files that are broken, or that ask for too much.

use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use spaces_render::{Color, Level, Texture};

use super::file::File;
use super::models::textured;
use super::{Loaded, camera};

#[test]
fn a_huge_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((2 << 30) + 1).unwrap();
    assert!(Level::open(file.path()).unwrap_err().to_string().ends_with("larger than 2 GiB"));
}

#[test]
fn each_fault_is_refused_with_its_cause() {
    let no_data = File::triangle().with("accessors/0/bufferView", json!(null));
    let mut indexed = File::triangle().with("meshes/0/primitives/0/indices", json!(1));
    indexed.indices(&[0, 1, 3]);
    let mut not_finite = File::triangle();
    not_finite.buffer[..4].copy_from_slice(&f32::NAN.to_le_bytes());
    let with = |path, value| File::triangle().with(path, value);
    for (file, cause) in [
        (with("asset/version", json!("1.0")), "this is glTF 1.0"),
        (with("extensionsRequired", json!(["EXT_voxels"])), "requires the extension EXT_voxels"),
        (with("nodes/0/children", json!([0])), "node \"thing\": its parents form a cycle"),
        (
            with("nodes", json!([{}, {"children": [0]}, {"children": [0]}])),
            "node \"node0\": it has two parents",
        ),
        (with("nodes/0/children", json!([7])), "node \"thing\": there is no node 7"),
        (with("nodes/0/mesh", json!(7)), "node \"thing\": there is no mesh 7"),
        (with("nodes/0/scale", json!([1e60, 1, 1])), "node \"thing\": its transform is not finite"),
        (with("scene", json!(3)), "there is no scene 3"),
        (
            with("meshes/0/primitives/0/attributes/POSITION", json!(7)),
            "mesh 0: there is no accessor 7",
        ),
        (with("meshes/0/primitives/0/mode", json!(99)), "its mode"),
        (with("accessors/0/count", json!(6)), "accessor 0: its 6 elements reach past the end"),
        (with("accessors/0/count", json!(u64::MAX)), "reach past the end"),
        (with("accessors/0/count", json!(2)), "do not make whole triangles"),
        (with("accessors/0/byteOffset", json!(u64::MAX)), "reach past the end"),
        (with("accessors/0/type", json!("MAT4")), "where Vec3 is needed"),
        (with("bufferViews/0/byteLength", json!(1u64 << 40)), "buffer view 0 reaches past the end"),
        (with("buffers/0/uri", json!("data:;base64,!")), "a data URI"),
        (no_data.with("accessors/0/count", json!(3_000_000_000u64)), "256 times the size"),
        (indexed, "index 3 is out of range"),
        (not_finite, "is not finite"),
        (textured(json!({"bufferView": 0})), "material 0: image 0: not a readable PNG or JPEG"),
    ] {
        let error = file.refusal();
        assert!(error.starts_with("test.glb: ") && error.contains(cause), "{error} lacks {cause}");
    }
    let refusal = |bytes: &[u8]| Level::from_bytes("x", bytes).unwrap_err().to_string();
    assert!(refusal(b"version https://git-lfs.github.com/spec/v1").contains("Git LFS"));
    assert!(refusal(b"glTF\x02\0\0\0\0\0\0\0").contains("header is broken"));
    assert!(Level::open("absent.glb").unwrap_err().to_string().starts_with("absent.glb: "));
    let whole = File::triangle().glb();
    assert!((0..whole.len()).all(|length| Level::from_bytes("x", &whole[..length]).is_err()));
}

#[test]
fn a_small_file_cannot_multiply_its_contents_without_limit() {
    let primitives = vec![json!({"attributes": {"POSITION": 0}}); 1000];
    let file = File::triangle().with("meshes/0/primitives", json!(primitives));
    assert!(
        file.with("nodes", json!(vec![json!({"mesh": 0}); 1000])).refusal().contains("256 times")
    );

    // A JPEG that is nothing but a header, and claims 16,000 by 16,000 pixels.
    let mut file = textured(json!({"bufferView": 2}));
    file.view(b"\xff\xd8\xff\xc0\0\x0b\x08\x3e\x80\x3e\x80\x01\x01\x11\0\xff\xda\0\x08\x01\x01\0\0\x3f\0\0\0");
    assert!(file.refusal().contains("pixels for each byte"), "{}", file.refusal());
}

#[test]
fn a_long_chain_of_nodes_needs_no_stack() {
    let chain: Vec<_> =
        (1..5000).map(|next| json!({"children": [next]})).chain([json!({"mesh": 0})]).collect();
    let file =
        File::triangle().with("nodes", json!(chain)).with("nodes/0/name", json!("Deep-room"));
    let load = move || assert_eq!(file.load().objects(&camera(-5.0, 0.0)), ["node4999"]);
    std::thread::Builder::new().stack_size(256 << 10).spawn(load).unwrap().join().unwrap();
}

fn numbers<'a>(value: &'a mut Value, all: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| numbers(item, all)),
        Value::Object(fields) => fields.values_mut().for_each(|item| numbers(item, all)),
        Value::Number(_) => all.push(value),
        _ => {}
    }
}

#[test]
fn a_damaged_file_is_refused_or_loads_and_culls() {
    let folder = tempfile::tempdir().unwrap();
    let png = folder.path().join("dot.png");
    Texture::new(1, 1, vec![Color::WHITE]).unwrap().save_png(&png).unwrap();
    let mut model = textured(json!({"bufferView": 2}));
    model.view(&std::fs::read(png).unwrap());
    let matrix = json!([1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]);
    let house =
        File::house().with("nodes/1/matrix", matrix).with("nodes/2/scale", json!([1, 1, 1]));
    let seeds = [model, house.clone(), house.with("nodes/0/extras/to", json!("East-room"))];

    let (rng, mut loaded) = (&mut rand_pcg::Pcg32::seed_from_u64(4), 0);
    let floats = [0.0, -1.0, 0.5, 1e-42, 1e-20, 1e20, 3e38, -3e38f32];
    let rounds = 1500;
    for round in 0..rounds {
        let mut file = seeds[round % seeds.len()].clone();
        for _ in 0..rng.random_range(1..4) {
            let (mut all, float) = (Vec::new(), floats[rng.random_range(0..floats.len())]);
            numbers(&mut file.json, &mut all);
            let number = all.swap_remove(rng.random_range(0..all.len()));
            let word = rng.random_range(0..file.buffer.len() / 4) * 4;
            match rng.random_range(0..4) {
                0 => {
                    *number = json!(
                        [0, 1, 2, 3, 5, 5120, 5123, 5125, 1 << 32, u64::MAX]
                            [rng.random_range(0..10)]
                    )
                }
                1 => *number = json!(float),
                2 => file.buffer[word..word + 4].copy_from_slice(&float.to_le_bytes()),
                _ => file.buffer[word + rng.random_range(0..4)] = rng.random(),
            }
        }
        if let Ok(level) = Level::from_bytes("damaged", &file.glb()) {
            assert!(Loaded::new(&level).rooms(&camera(1.0, 2.0)).len() <= 2);
            loaded += 1;
        }
    }
    assert!((rounds / 10..rounds * 9 / 10).contains(&loaded), "{loaded} loaded");
}
