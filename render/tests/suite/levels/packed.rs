//! Writes compressed glTF files. Each has the one triangle of `File::triangle`.

use draco_core::{
    DataType, EncoderBuffer, EncoderOptions, GeometryAttributeType, MeshEncoder, PointAttribute,
};
use image::{ExtendedColorType, codecs::webp::WebPEncoder};
use optimesh::{indexcodec, vertexcodec};
use serde_json::json;

use super::file::{File, TRIANGLE};

fn positions() -> Vec<u8> {
    TRIANGLE.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect()
}

pub fn draco() -> File {
    let (mut mesh, mut attribute) = (draco_core::Mesh::new(), PointAttribute::new());
    attribute.init(GeometryAttributeType::Position, 3, DataType::Float32, false, 3);
    attribute.buffer_mut().write(0, &positions());
    mesh.set_num_points(3);
    mesh.add_attribute(attribute);
    mesh.set_num_faces(1);
    mesh.set_faces_from_flat_indices(&[0, 1, 2]);
    let (mut encoder, mut packed) = (MeshEncoder::new(), EncoderBuffer::new());
    encoder.set_mesh(mesh);
    encoder.encode(&EncoderOptions::new(), &mut packed).unwrap();

    let mut file = File::triangle();
    let extension = json!({"bufferView": file.view(packed.data()), "attributes": {"POSITION": 0}});
    file.with("accessors/0", json!({"componentType": 5126, "type": "VEC3", "count": 3}))
        .with("meshes/0/primitives/0/extensions/KHR_draco_mesh_compression", extension)
        .with("extensionsRequired", json!(["KHR_draco_mesh_compression"]))
}

/// Its positions are view 0, and its indices view 1.
pub fn meshopt() -> File {
    let (mut file, mut vertices, mut indices) = (File::triangle(), vec![0; 4096], vec![0; 4096]);
    let length = vertexcodec::encode_vertex_buffer(&mut vertices, &positions(), 3, 12);
    vertices.truncate(length);
    let length = indexcodec::encode_index_buffer(&mut indices, &[0, 1, 2]);
    indices.truncate(length);
    let accessor = file.indices(&[0; 3]);
    for (view, packed, mode, stride) in
        [(0, vertices, "ATTRIBUTES", 12), (1, indices, "TRIANGLES", 2)]
    {
        let holder = file.view(&packed);
        let mut extension = file.json["bufferViews"][holder].clone();
        (extension["mode"], extension["byteStride"], extension["count"]) =
            (mode.into(), stride.into(), 3.into());
        file.json["bufferViews"][view] = json!({"buffer": 1, "byteLength": 3 * stride, "extensions": {"EXT_meshopt_compression": extension}});
    }
    file.add(
        "buffers",
        json!({"byteLength": 36, "extensions": {"EXT_meshopt_compression": {"fallback": true}}}),
    );
    file.with("accessors/1/componentType", json!(5123))
        .with("meshes/0/primitives/0/indices", json!(accessor))
        .with("extensionsRequired", json!(["EXT_meshopt_compression"]))
}

pub fn textured(extension: &str, image: &[u8]) -> File {
    let mut file = File::triangle();
    let view = file.view(image);
    file.with("images", json!([{"bufferView": view}]))
        .with("textures", json!([{"extensions": {extension: {"source": 0}}}]))
        .with("materials", json!([{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]))
        .with("meshes/0/primitives/0/material", json!(0))
        .with("extensionsRequired", json!([extension]))
}

/// Four by four white pixels.
pub fn webp() -> Vec<u8> {
    let mut bytes = Vec::new();
    WebPEncoder::new_lossless(&mut bytes)
        .encode(&[255; 64], 4, 4, ExtendedColorType::Rgba8)
        .unwrap();
    bytes
}

/// The same as one block of UASTC, in its mode for a solid colour.
pub fn ktx2() -> Vec<u8> {
    let header = [0, 1, 4, 4, 0, 0, 1, 1, 0, 104, 44, 0, 0, 0, 0, 0, 0];
    let level = [160, 0, 16, 0, 16, 0];
    let format = [
        44,
        0,
        2 | 40 << 16,
        166 | 1 << 8 | 2 << 16,
        3 | 3 << 8,
        16,
        0,
        127 << 16,
        0,
        0,
        u32::MAX,
        0,
        0,
        0,
    ];
    let words = [&header[..], &level, &format].concat().into_iter().flat_map(u32::to_le_bytes);
    let block = 0x17 | u128::from(u32::MAX) << 5;
    b"\xabKTX 20\xbb\r\n\x1a\n".iter().copied().chain(words).chain(block.to_le_bytes()).collect()
}
