//! Colours, handles, meshes, textures and the set that holds them.

use rayon::prelude::*;
use spaces_render::{glam::Vec3, *};

#[test]
fn every_colour_byte_survives_linear_space_and_text() {
    for byte in 0..=255 {
        let color = Color([byte, 255 - byte, byte / 2, byte]);
        assert_eq!(Color::from_linear(color.to_linear()), color);
        assert_eq!(color.to_string().parse(), Ok(color));
    }
    assert_eq!(Color::from_linear([0.5, -1.0, 7.0, f32::NAN]), Color([188, 0, 255, 0]));
}

#[test]
fn colours_are_read_as_people_type_them() {
    for text in [
        "#ff8800",
        " #FF8800 ",
        "#f80",
        "#f80f",
        "#ff8800ff",
        "0xff8800",
        "rgb(255 136 0)",
        "1 0.533 0",
        "1, 0.533, 0, 1",
    ] {
        assert_eq!(text.parse(), Ok(Color::hex(0xff8800)), "{text}");
    }
    for (text, color) in [
        ("red", Color::hex(0xff0000)),
        (" RebeccaPurple", Color::hex(0x663399)),
        ("transparent", Color::TRANSPARENT),
        ("hsl(120 100% 50% / 0.2)", Color::hex(0x00ff00).with_alpha(51)),
    ] {
        assert_eq!(text.parse(), Ok(color), "{text}");
    }
    let malformed = ["", "#", "#ff880", "#gg8800", "#+f8800", "#é8800", "redd", "1 0"];
    for text in malformed.into_iter().chain(["ff8800", "255", "255 136 0", "0,5 0,5 1"]) {
        assert!(text.parse::<Color>().unwrap_err().to_string().contains("#rrggbb"), "{text}");
    }
}

#[test]
fn a_model_is_saved_by_name_and_missing_fields_take_defaults() {
    let model = Model::new("épée \"1\"", "steel").with_color(Color::hex(0x102030));
    let json = serde_json::to_string(&model).unwrap();
    assert_eq!(json, r##"{"mesh":"épée \"1\"","material":"steel","color":"#102030"}"##);
    assert_eq!(serde_json::from_str::<Model>(&json).unwrap(), model);
    assert_eq!(
        serde_json::from_str::<Model>(r#"{"mesh":"cone"}"#).unwrap(),
        Model::new("cone", "default")
    );
}

#[test]
fn threads_that_race_for_a_name_get_one_handle() {
    let name = |i: usize| format!("raced/{}", i % 500);
    let handles: Vec<Handle<Mesh>> = (0..4000).into_par_iter().map(|i| name(i).into()).collect();
    for (i, &handle) in handles.iter().enumerate() {
        assert_eq!((handle, handle.name()), (handles[i % 500], name(i).as_str()));
    }
}

#[test]
fn assets_are_replaced_and_removed_by_name() {
    let mut assets = Assets::new();
    let paint = Handle::<Material>::new("paint");
    assert_eq!(assets.get(paint).unwrap_err().to_string(), r#"there is no material named "paint""#);
    assets.insert(paint, Material::default());
    assets.insert(paint, Material::new(Color::BLACK));
    assert_eq!(assets.get(paint).unwrap().color, Color::BLACK);
    assert_eq!(assets.handles::<Material>(), ["default", "unlit", "paint"].map(Handle::new));
    assert!(assets.get(Handle::<Mesh>::new("paint")).is_err());
    assets.remove(paint).unwrap();
    assert!(assets.remove(paint).is_err());
}

#[test]
fn primitives_fill_the_unit_box_and_face_outwards() {
    let assets = Assets::new();
    let volumes = [
        ("cube", 1.0),
        ("sphere", 0.524),
        ("cylinder", 0.785),
        ("cone", 0.262),
        ("plane", 0.0),
        ("quad", 0.0),
    ];
    for (name, expected) in volumes {
        let mesh: &Mesh = assets.get(name.into()).unwrap();
        assert!((mesh.bounds().half_size().max_element() - 0.5).abs() < 1e-6, "{name}");
        assert!(mesh.bounds().center().length() < 1e-6, "{name}");
        let mut volume = 0.0;
        for triangle in mesh.indices().as_chunks::<3>().0 {
            let corners = triangle.map(|index| mesh.vertices()[index as usize]);
            let [a, b, c] = corners.map(|corner| corner.position);
            let normal = (b - a).cross(c - a).normalize();
            assert!(corners.iter().all(|corner| corner.normal.dot(normal) > 0.9), "{name}");
            volume += a.dot(b.cross(c)) / 6.0;
        }
        assert!((volume - expected).abs() < 0.02, "{name}: {volume}");
    }
    assert_eq!(Mesh::sphere(0).indices().len(), 18);
}

#[test]
fn missing_normals_become_flat_ones() {
    let corners = [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z, Vec3::new(1.0, 1.0, 0.0)].map(Vertex::at);
    let mesh = Mesh::new(corners.to_vec(), vec![0, 1, 2, 2, 1, 4, 0, 2, 3]).unwrap();
    let normals: Vec<_> =
        mesh.indices().iter().map(|&i| mesh.vertices()[i as usize].normal).collect();
    assert_eq!(normals, [[Vec3::Z; 3], [Vec3::Z; 3], [Vec3::X; 3]].concat());
    assert_eq!(mesh.vertices().len(), 7, "triangles in one plane share their corners");
}

#[test]
fn bad_meshes_are_refused() {
    let one = vec![Vertex::at(Vec3::ZERO)];
    assert_eq!(Mesh::new(one.clone(), vec![0, 0]), Err(MeshError::PartialTriangle(2)));
    assert_eq!(
        Mesh::new(one, vec![0, 0, 1]),
        Err(MeshError::IndexOutOfRange { index: 1, vertices: 1 })
    );
    assert_eq!(Mesh::new(vec![Vertex::at(Vec3::NAN)], vec![]), Err(MeshError::NotFinite(0)));
    assert!(Mesh::new(vec![], vec![]).unwrap().bounds().is_valid());
}

#[test]
fn textures_survive_a_png_and_bad_ones_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("picture");
    let texture =
        Texture::new(3, 2, (0..6).map(|i| Color([i, 2 * i, 99, 40 * i])).collect()).unwrap();
    texture.save_png(&path).unwrap();
    let png = std::fs::read(&path).unwrap();
    assert_eq!(Texture::decode(&png).unwrap(), texture);

    assert!(matches!(Texture::decode(&png[..png.len() / 2]), Err(TextureError::Decode(_))));
    assert!(matches!(
        Texture::new(2, 2, vec![]),
        Err(TextureError::PixelCount { expected: 4, given: 0 })
    ));
    assert!(matches!(Texture::target(0, 1), Err(TextureError::Size(0, 1))));
    assert!(matches!(Texture::target(1, u32::MAX), Err(TextureError::Size(..))));
    assert!(
        texture.save_png(path.join("nowhere.png")).unwrap_err().to_string().contains("nowhere.png")
    );
}

#[test]
fn the_lighting_that_counts_does_not_depend_on_tables() {
    let (mut space, mut dim) = (spaces_ecs::Space::new("yard"), Lighting::default());
    dim.exposure = 0.5;
    let first = space.spawn(dim);
    space.spawn(Lighting::default());
    space.insert(first, Locator).unwrap();
    assert_eq!(Lighting::of(&space), Some(dim));
}
