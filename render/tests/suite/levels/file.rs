//! Writes glTF files.

use serde_json::{Value, json};
use spaces_render::{Level, Mesh};

use super::Loaded;

pub const TRIANGLE: [[f32; 3]; 3] = [[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];

/// A file with one buffer and no scene, so that every node is shown.
#[derive(Clone)]
pub struct File {
    pub json: Value,
    pub buffer: Vec<u8>,
}

impl File {
    pub fn new() -> Self {
        Self { json: json!({"asset": {"version": "2.0"}, "buffers": [{}]}), buffer: Vec::new() }
    }

    /// Adds to one of the top-level lists, and returns the index.
    pub fn add(&mut self, list: &str, item: Value) -> usize {
        let list = self.json.as_object_mut().unwrap().entry(list).or_insert(json!([]));
        list.as_array_mut().unwrap().push(item);
        list.as_array().unwrap().len() - 1
    }

    pub fn view(&mut self, bytes: &[u8]) -> usize {
        let view = json!({"buffer": 0, "byteOffset": self.buffer.len(), "byteLength": bytes.len()});
        self.buffer.extend(bytes);
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
        self.json["buffers"][0]["byteLength"] = self.buffer.len().into();
        self.add("bufferViews", view)
    }

    pub fn floats<const N: usize>(&mut self, vectors: &[[f32; N]]) -> usize {
        let bytes: Vec<_> =
            vectors.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect();
        let view = self.view(&bytes);
        let kind = match N {
            1 => "SCALAR".to_owned(),
            16 => "MAT4".to_owned(),
            _ => format!("VEC{N}"),
        };
        self.add("accessors", json!({"bufferView": view, "componentType": 5126, "type": kind, "count": vectors.len()}))
    }

    pub fn indices(&mut self, indices: &[u8]) -> usize {
        let view = self.view(indices);
        self.add("accessors", json!({"bufferView": view, "componentType": 5121, "type": "SCALAR", "count": indices.len()}))
    }

    /// A mesh of one primitive. Mode 4 is a list of triangles, 5 a strip and 6 a fan.
    pub fn mesh(&mut self, mode: u32, corners: &[[f32; 3]]) -> usize {
        let positions = self.floats(corners);
        self.add(
            "meshes",
            json!({"primitives": [{"mode": mode, "attributes": {"POSITION": positions}}]}),
        )
    }

    /// The walls of a room from `west` to `east` along the x axis, 4 high and 10 wide.
    pub fn walls(&mut self, west: f32, east: f32) -> usize {
        let cube = Mesh::cube();
        let corners = cube.indices().iter().map(|&index| {
            let at = cube.vertices()[index as usize].position.signum();
            [if at.x < 0.0 { west } else { east }, at.y * 2.0, at.z * 5.0]
        });
        self.mesh(4, &corners.rev().collect::<Vec<_>>())
    }

    /// A door, 2 by 2, that faces +x.
    pub fn door(&mut self, x: f32) -> usize {
        self.mesh(6, &[[x, -1.0, -1.0], [x, 1.0, -1.0], [x, 1.0, 1.0], [x, -1.0, 1.0]])
    }

    /// Two rooms, with a door at x = 10. The door is node 0, and the rooms are nodes 1 and 2.
    pub fn house() -> Self {
        let mut file = Self::new();
        let [door, west, east] = [file.door(10.0), file.walls(0.0, 10.0), file.walls(10.0, 20.0)];
        file.add("nodes", json!({"name": "Door-portal", "mesh": door}));
        file.add("nodes", json!({"name": "West-room", "mesh": west, "children": [0]}));
        file.add("nodes", json!({"name": "East-room", "mesh": east}));
        file
    }

    /// One node, called `thing`, with one triangle.
    pub fn triangle() -> Self {
        let mut file = Self::new();
        let mesh = file.mesh(4, &TRIANGLE);
        file.add("nodes", json!({"name": "thing", "mesh": mesh}));
        file
    }

    /// This file with one value set, at a path such as `nodes/0/name`.
    pub fn with(mut self, path: &str, value: Value) -> Self {
        let place =
            path.split('/').fold(&mut self.json, |place, part| match part.parse::<usize>() {
                Ok(index) => &mut place[index],
                Err(_) => &mut place[part],
            });
        *place = value;
        self
    }

    pub fn glb(&self) -> Vec<u8> {
        let mut text = self.json.to_string().into_bytes();
        text.resize(text.len().next_multiple_of(4), b' ');
        let size = |size: usize| (size as u32).to_le_bytes();
        let header = [
            *b"glTF",
            size(2),
            size(28 + text.len() + self.buffer.len()),
            size(text.len()),
            *b"JSON",
        ];
        [header.as_flattened(), &text, &size(self.buffer.len()), b"BIN\0", &self.buffer].concat()
    }

    #[track_caller]
    pub fn load(&self) -> Loaded {
        Loaded::new(&Level::from_bytes("test.glb", &self.glb()).unwrap())
    }

    #[track_caller]
    pub fn refusal(&self) -> String {
        Level::from_bytes("test.glb", &self.glb()).unwrap_err().to_string()
    }
}
