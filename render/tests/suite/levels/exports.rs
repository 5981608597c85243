//! A model in a save keeps its mesh and its material when the file is exported again in another order.

use serde_json::json;
use spaces_render::glam::Mat4;
use spaces_render::{Assets, Handle, Level, Material, Mesh, Model};

use super::Loaded;
use super::file::File;

/// Each node's name, the name of its mesh, and the width of that mesh.
const NODES: [(&str, Option<&str>, f32); 5] = [
    ("door", Some("Door"), 1.0),
    ("chest", Some("Chest"), 2.0),
    ("left", Some("Twin"), 3.0),
    ("right", Some("Twin"), 4.0),
    ("rock", None, 5.0),
];

/// Lists the meshes, materials and nodes in this order. A material's roughness is a tenth of its mesh's width.
fn export(order: [usize; 5]) -> Level {
    let mut file = File::new();
    for (node, name, width) in order.map(|position| NODES[position]) {
        let surface = json!({"roughnessFactor": width / 10.0});
        let material =
            file.add("materials", json!({"name": node, "pbrMetallicRoughness": surface}));
        let mesh = file.mesh(4, &[[0.0; 3], [width, 0.0, 0.0], [0.0, 1.0, 0.0]]);
        file.json["meshes"][mesh]["name"] = json!(name);
        file.json["meshes"][mesh]["primitives"][0]["material"] = json!(material);
        file.add("nodes", json!({"name": node, "mesh": mesh}));
        if node == "door" {
            let mut shear = Mat4::IDENTITY;
            shear.y_axis.x = 7.0;
            let matrix = shear.to_cols_array();
            file.add("nodes", json!({"name": "leaning", "mesh": mesh, "matrix": matrix}));
        }
    }
    Level::from_bytes("hall.glb", &file.glb()).unwrap()
}

fn looks(assets: &Assets, model: Model) -> (Vec<[f32; 3]>, f32) {
    let vertices = assets.get(model.mesh).unwrap().vertices();
    let corners = vertices.iter().map(|vertex| vertex.position.to_array());
    (corners.collect(), assets.get(model.material).unwrap().roughness)
}

#[test]
fn a_named_mesh_and_material_survive_an_export_in_another_order() {
    let first = Loaded::new(&export([0, 1, 2, 3, 4]));
    let model = |node| *first.space.get::<Model>(first.entity(node)).unwrap();
    assert_eq!(model("door").mesh.name(), "hall.glb#mesh:Door.0");
    for order in [[4, 3, 2, 1, 0], [1, 2, 3, 4, 0], [3, 0, 4, 2, 1]] {
        // A new process, and one that reloads the file.
        for mut assets in [Assets::new(), first.assets.clone()] {
            export(order).add_assets(&mut assets);
            for node in ["door", "leaning", "chest", "left", "right"] {
                assert_eq!(
                    looks(&assets, model(node)),
                    looks(&first.assets, model(node)),
                    "{node}"
                );
            }
        }
    }
}

#[test]
fn a_number_is_a_second_name_for_whatever_has_that_place_in_the_file() {
    let mut assets = Assets::new();
    let numbered = Model::new("hall.glb#mesh0.0", "hall.glb#material0");
    for order in [[1, 0, 2, 3, 4], [4, 3, 2, 1, 0], [0, 1, 2, 3, 4]] {
        export(order).add_assets(&mut assets);
        let (corners, roughness) = looks(&assets, numbered);
        let width = NODES[order[0]].2;
        assert_eq!((corners[1][0], roughness), (width, width / 10.0));
    }

    assets.insert(numbered.material, Material::default().unlit());
    assert!(assets.get(Handle::<Material>::new("hall.glb#material:door")).unwrap().unlit);
    assets.remove(numbered.mesh).unwrap();
    assert!(assets.get(Handle::<Mesh>::new("hall.glb#mesh:Door.0")).is_err());
}

/// A door with a primitive of each of these widths, and a wall whose material has no name.
fn export_door(widths: &[u8], is_wall_first: bool) -> Level {
    let mut file = File::new();
    let mut meshes = [("door", widths), ("wall", &[9])];
    meshes.rotate_left(is_wall_first.into());
    for (name, widths) in meshes {
        let primitives = Vec::from_iter(widths.iter().map(|&width| {
            let surface = json!({"roughnessFactor": f32::from(width) / 10.0});
            let name = (name == "door").then(|| format!("paint {width}"));
            let material = json!({"name": name, "pbrMetallicRoughness": surface});
            let corners = file.floats(&[[0.0; 3], [width.into(), 0.0, 0.0], [0.0, 1.0, 0.0]]);
            json!({"attributes": {"POSITION": corners}, "material": file.add("materials", material)})
        }));
        let mesh = file.add("meshes", json!({"name": name, "primitives": primitives}));
        file.add("nodes", json!({"name": name, "mesh": mesh}));
    }
    Level::from_bytes("hall.glb", &file.glb()).unwrap()
}

#[test]
fn so_do_the_primitives_of_a_named_mesh_and_their_unnamed_materials() {
    for [before, after] in [[&[1, 2][..], &[2, 1]], [&[1], &[1, 2]]] {
        let first = Loaded::new(&export_door(before, false));
        for mut assets in [Assets::new(), first.assets.clone()] {
            export_door(after, true).add_assets(&mut assets);
            for &model in first.space.view::<&Model>() {
                assert_eq!(looks(&assets, model), looks(&first.assets, model), "{model:?}");
            }
        }
    }
}
