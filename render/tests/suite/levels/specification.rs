//! What glTF prescribes where a file is silent, and the order of its transforms.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use spaces_ecs::prelude::*;
use spaces_render::glam::{Affine3A, Mat3, Mat4, Quat, Vec3, Vec4, vec3};
use spaces_render::*;
use spaces_spatial::{Room, Transform};

use super::Loaded;
use super::file::{File, TRIANGLE};
use crate::crowd::point;

/// The file with a texture, and with `material` on its first mesh.
fn textured(file: File, material: Value) -> File {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("white.png");
    Texture::new(1, 1, vec![Color::WHITE]).unwrap().save_png(&path).unwrap();
    let data = BASE64_STANDARD.encode(std::fs::read(path).unwrap());
    file.with("images", json!([{"uri": format!("data:image/png;base64,{data}")}]))
        .with("textures", json!([{"source": 0}]))
        .with("materials", json!([material]))
        .with("meshes/0/primitives/0/material", json!(0))
}

fn material(level: &Loaded) -> &Material {
    level.assets.get(level.space.get::<Model>(level.entity("thing")).unwrap().material).unwrap()
}

#[test]
fn a_primitive_without_a_material_has_the_one_that_an_empty_material_is() {
    let (bare, empty) = (File::triangle().load(), textured(File::triangle(), json!({})).load());
    assert_eq!((material(&bare).metallic, material(&bare).roughness), (1.0, 1.0));
    assert_eq!(material(&bare), material(&empty));
}

#[test]
fn a_sampler_gives_its_minification() {
    use Filter::{Linear, Nearest};
    let base = json!({"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}});
    let file = textured(File::triangle(), base).with("textures/0/sampler", json!(0));
    for (code, expected) in [
        (None, (Linear, Some(Linear))),
        (Some(9728), (Nearest, None)),
        (Some(9729), (Linear, None)),
        (Some(9984), (Nearest, Some(Nearest))),
        (Some(9985), (Linear, Some(Nearest))),
        (Some(9986), (Nearest, Some(Linear))),
        (Some(9987), (Linear, Some(Linear))),
    ] {
        let level = file.clone().with("samplers", json!([{"minFilter": code}])).load();
        let texture = level.assets.get(material(&level).texture.unwrap()).unwrap();
        assert_eq!((texture.minification(), texture.filter()), (expected, Linear));
    }
}

#[test]
fn a_shear_applies_after_the_transforms_of_instances() {
    let random = &mut Random::new(4);
    for case in 0..48 {
        let mut axes = [(); 3].map(|()| point(random, 2.0));
        match case % 8 {
            flat @ 0..3 => axes[flat] = Vec3::ZERO,
            3 => axes[0] = axes[1],
            4 => axes = [axes[0], axes[0] * 2.0, -axes[0]],
            5 => axes = [Vec3::X, vec3(1.0, 1.0, 0.0), Vec3::Z],
            _ => {}
        }
        let [x, y, z] = axes;
        let node = Affine3A::from_mat3_translation(Mat3::from_cols(x, y, z), point(random, 5.0));
        let copies = [(); 2].map(|()| Transform {
            translation: point(random, 5.0),
            rotation: Quat::from_scaled_axis(point(random, 2.0)),
            scale: point(random, 2.0),
        });
        let mut file = File::triangle();
        let attributes = json!({
            "TRANSLATION": file.floats(&copies.map(|copy| copy.translation.to_array())),
            "ROTATION": file.floats(&copies.map(|copy| copy.rotation.to_array())),
            "SCALE": file.floats(&copies.map(|copy| copy.scale.to_array())),
        });
        // The shear is the node's own, or its parent's.
        file.add("nodes", json!({"name": "Hall-room", "children": [0]}));
        let level = file
            .with("nodes/0/extensions/EXT_mesh_gpu_instancing/attributes", attributes)
            .with(&format!("nodes/{}/matrix", case / 24), json!(Mat4::from(node).to_cols_array()))
            .load();

        let drawn = Vec::from_iter(level.space.view_filtered::<Entity, With<Model>>());
        assert_eq!(drawn.len(), 2);
        for (entity, copy) in drawn.into_iter().zip(copies) {
            for (found, corner) in level.corners_of(entity).into_iter().zip(TRIANGLE) {
                let expected = (node * copy.to_affine()).transform_point3(corner.into());
                assert!(found.distance(expected) < 1e-3, "case {case}: {found} is not {expected}");
                if case < 24 {
                    let room = level.space.get::<Room>(level.entity("Hall-room")).unwrap();
                    let bounds = room.0.bounds();
                    assert!(
                        found.clamp(bounds.min, bounds.max).distance(found) < 1e-2,
                        "case {case}"
                    );
                }
            }
        }
    }
}

/// The tangent at each corner of each triangle.
fn tangents(mesh: &Mesh) -> Vec<Vec4> {
    mesh.indices().iter().map(|&index| mesh.extras()[index as usize].tangent.into()).collect()
}

#[test]
fn missing_tangents_follow_the_normal_map_and_split_at_a_mirror() {
    // Two triangles that face +Z and share an edge, across which the first coordinates are mirrored.
    let mut file = File::new();
    let positions = file.floats(&[[0., 0., 0.], [1., 0., 0.], [0., 1., 0.], [-1., 0., 0.]]);
    let attributes = json!({
        "POSITION": positions,
        "TEXCOORD_0": file.floats(&[[0., 1.], [1., 1.], [0., 0.], [1., 1.]]),
        "TEXCOORD_1": file.floats(&[[0., 0.], [0., 1.], [1., 0.], [0., -1.]]),
    });
    let indices = file.indices(&[0, 1, 2, 0, 2, 3]);
    file.add("meshes", json!({"primitives": [{"attributes": attributes, "indices": indices}]}));
    file.add("nodes", json!({"name": "thing", "mesh": 0}));

    let mirrored = [Vec3::X.extend(1.0), Vec3::NEG_X.extend(-1.0)];
    let turned = json!({"index": 0, "extensions": {"KHR_texture_transform": {"rotation": 1}}});
    for (material, expected) in [
        (json!({"normalTexture": {"index": 0}}), mirrored),
        (json!({"normalTexture": {"index": 0, "texCoord": 1}}), [Vec3::Y.extend(1.0); 2]),
        (
            json!({"normalTexture": {"index": 0}, "pbrMetallicRoughness": {"baseColorTexture": turned}}),
            mirrored,
        ),
    ] {
        let level = textured(file.clone(), material.clone()).load();
        let found = tangents(level.mesh(level.entity("thing")));
        let is_right = |corner: usize| found[corner].abs_diff_eq(expected[corner / 3], 1e-5);
        assert!((0..6).all(is_right), "{material}: {found:?}");
    }
}

#[test]
fn a_vertex_with_too_many_triangles_gets_a_warning_and_no_tangents() {
    let mut file = File::new();
    let fan = Vec::from_iter((0..2000).map(|number| [number as f32, number.min(1) as f32, 0.0]));
    let mesh = file.mesh(6, &fan);
    file.add("nodes", json!({"name": "thing", "mesh": mesh}));
    let file = textured(file, json!({"normalTexture": {"index": 0}}));
    let level = Level::from_bytes("test.glb", &file.glb()).unwrap();
    assert!(level.warnings()[0].contains("over 512 triangles meet at one vertex"));
    assert!(level.meshes().all(|(_, mesh)| mesh.extras().is_empty()));
}

/// Khronos's sample has the tangents that Blender's MikkTSpace gave it.
#[test]
fn generated_tangents_are_those_that_a_modeller_exports() {
    let sample =
        "../../shared/models/NormalTangentMirrorTest/glTF-Binary/NormalTangentMirrorTest.glb";
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(sample);
    let Ok(whole) = std::fs::read(path) else { return };
    let mut without = whole.clone();
    let at = whole.windows(9).position(|bytes| bytes == b"\"TANGENT\"").unwrap();
    without[at + 1] = b'_';
    let [exported, generated] = [whole, without].map(|bytes| {
        tangents(Level::from_bytes("test.glb", &bytes).unwrap().meshes().next().unwrap().1)
    });
    let worst = exported.iter().zip(&generated).map(|(a, b)| a.distance(*b)).fold(0.0, f32::max);
    assert!(exported.len() == generated.len() && worst < 0.01, "{worst}");
}
