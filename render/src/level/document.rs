//! The JSON of a glTF file: the parts of it that a level uses, with no index checked yet.

use gltf::json::{self, Index, validation::Checked};
use serde::Deserialize;

use super::error::{Fault, refuse};

/// Extensions that a file may require. Blender requires lights whenever a scene has one, though
/// the geometry does not depend on them.
const SUPPORTED: [&str; 4] = [
    "KHR_lights_punctual",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    pub(super) accessors: Vec<json::Accessor>,
    pub(super) buffers: Vec<json::Buffer>,
    pub(super) buffer_views: Vec<json::buffer::View>,
    pub(super) cameras: Vec<json::Camera>,
    pub(super) images: Vec<json::Image>,
    pub(super) materials: Vec<json::Material>,
    pub(super) meshes: Vec<json::Mesh>,
    pub(super) nodes: Vec<json::Node>,
    pub(super) samplers: Vec<json::texture::Sampler>,
    pub(super) scene: Option<Index<Scene>>,
    pub(super) scenes: Vec<Scene>,
    pub(super) textures: Vec<json::Texture>,
}

/// Unlike `json::Scene`, this may be empty, as the format allows.
#[derive(Deserialize)]
pub(super) struct Scene {
    #[serde(default)]
    pub(super) nodes: Vec<Index<json::Node>>,
}

/// What decides whether the rest can be understood.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    asset: json::Asset,
    #[serde(default)]
    extensions_required: Vec<String>,
}

impl Document {
    /// Parses either form of file. Also returns the binary chunk of a `.glb`.
    pub(super) fn parse(bytes: &[u8]) -> Result<(Self, Option<&[u8]>), Fault> {
        let (text, binary) =
            if bytes.starts_with(b"glTF") { unpack(bytes)? } else { (bytes, None) };
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        // Some exporters pad the JSON with zeros, not spaces.
        let text = &text[..text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        if text.starts_with(b"version https://git-lfs") {
            refuse!("this is a Git LFS pointer, not the file itself: run `git lfs pull`");
        }
        let broken = |error| Fault::new(error).within("not valid glTF");
        let header: Header = serde_json::from_slice(text).map_err(broken)?;
        if header.asset.version.split('.').next() != Some("2") {
            refuse!("this is glTF {}, and only version 2 is supported", header.asset.version);
        }
        if let Some(name) =
            header.extensions_required.iter().find(|name| !SUPPORTED.contains(&name.as_str()))
        {
            refuse!("it requires the extension {name}, which is not supported: export it without");
        }
        Ok((serde_json::from_slice(text).map_err(broken)?, binary))
    }
}

/// The JSON and binary chunks of a `.glb`.
fn unpack(bytes: &[u8]) -> Result<(&[u8], Option<&[u8]>), Fault> {
    use std::borrow::Cow::Borrowed;

    let claimed =
        bytes.get(8..).and_then(<[u8]>::first_chunk).map(|&size| u32::from_le_bytes(size));
    // `Glb::from_slice` overflows on a length that is less than that of the header.
    let Some(bytes) =
        claimed.filter(|&size| size >= 12).and_then(|size| bytes.get(..size as usize))
    else {
        refuse!("the file is cut short, or its header is broken");
    };
    match gltf::Glb::from_slice(bytes)
        .map_err(|error| Fault::new(error).within("not valid glTF"))?
    {
        gltf::Glb { json: Borrowed(text), bin: Some(Borrowed(binary)), .. } => {
            Ok((text, Some(binary)))
        }
        gltf::Glb { json: Borrowed(text), bin: None, .. } => Ok((text, None)),
        _ => unreachable!("a `Glb` borrows from the slice that it was read from"),
    }
}

/// Follows an index into the list of things called `what`.
pub(super) fn item<'a, T>(list: &'a [T], index: Index<T>, what: &str) -> Result<&'a T, Fault> {
    list.get(index.value()).ok_or_else(|| Fault::new(format_args!("there is no {what} {index}")))
}

/// The value of an enumerated field.
pub(super) fn known<T: Copy>(value: &Checked<T>, field: &str) -> Result<T, Fault> {
    match value {
        Checked::Valid(value) => Ok(*value),
        Checked::Invalid => refuse!("its {field} is not one that glTF defines"),
    }
}
