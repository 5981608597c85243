//! The parts of a glTF file that are not read through the `gltf` crate's types, and which extensions are supported,
//! ignored or refused.
//!
//! These parts are kept as plain JSON and read where they are needed, so a malformed part that nothing uses does not
//! make the file fail.

use gltf::json::Index;
use serde::Deserialize;
use serde_json::Value;

use super::error::{Fault, refuse};

/// The supported extensions, each with whether this build supports it, and the Cargo feature that it needs.
const HONOURED: [(&str, bool, &str); 13] = [
    ("EXT_mesh_gpu_instancing", true, ""),
    ("EXT_meshopt_compression", cfg!(feature = "meshopt"), "meshopt"),
    ("EXT_texture_webp", cfg!(feature = "webp"), "webp"),
    ("KHR_draco_mesh_compression", cfg!(feature = "draco"), "draco"),
    ("KHR_lights_punctual", true, ""),
    ("KHR_materials_emissive_strength", true, ""),
    ("KHR_materials_transmission", true, ""),
    ("KHR_materials_unlit", true, ""),
    ("KHR_mesh_quantization", true, ""),
    ("KHR_meshopt_compression", cfg!(feature = "meshopt"), "meshopt"),
    ("KHR_node_visibility", true, ""),
    ("KHR_texture_basisu", cfg!(feature = "ktx2"), "ktx2"),
    ("KHR_texture_transform", true, ""),
];

/// An extension with one of these in its name changes no geometry, so a file that requires it can still be opened, with
/// the extension ignored.
const DISPENSABLE: [&str; 14] = [
    "metadata",
    "_features",
    "implicit_shapes",
    "packing",
    "material",
    "texture",
    "light",
    "animation",
    "xmp",
    "interactivity",
    "audio",
    "physics",
    "ability",
    "technique",
];

/// What some unsupported extensions add, in words for the warning that they are left out.
const MEANINGS: [(&str, &str); 9] = [
    ("KHR_materials_anisotropy", "the grain of brushed surfaces"),
    ("KHR_materials_clearcoat", "a clear coat"),
    ("KHR_materials_ior", "an index of refraction"),
    ("KHR_materials_iridescence", "iridescence"),
    ("KHR_materials_pbrSpecularGlossiness", "the specular colour and its texture"),
    ("KHR_materials_sheen", "sheen"),
    ("KHR_materials_specular", "the strength and colour of highlights"),
    ("KHR_materials_variants", "all but the default materials"),
    ("KHR_materials_volume", "refraction and absorption"),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Extended {
    pub buffer_views: Vec<Part>,
    pub meshes: Vec<Mesh>,
    pub nodes: Vec<Part>,
    pub textures: Vec<Part>,
    pub materials: Value,
    pub skins: Value,
    pub extensions: Value,
    extensions_used: Value,
    extensions_required: Value,
    pub animations: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Part {
    pub extensions: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Mesh {
    pub primitives: Vec<Primitive>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Primitive {
    pub extensions: Value,
    attributes: Value,
    targets: Value,
}

pub(super) fn check_required(name: &str) -> Result<(), Fault> {
    match HONOURED.iter().find(|honoured| honoured.0 == name) {
        Some((_, true, _)) => Ok(()),
        Some((.., feature)) => refuse!(
            "it requires the extension {name}, which needs the feature `{feature}` of spaces-render"
        ),
        None if DISPENSABLE.iter().any(|word| name.contains(word)) => Ok(()),
        None => {
            refuse!("it requires the extension {name}, which is not supported: export it without")
        }
    }
}

impl Extended {
    pub fn requires(&self, name: &str) -> bool {
        items(&self.extensions_required).any(|required| required == name)
    }

    /// A warning for each vertex or instance attribute that is left out.
    pub fn attributes_left_out(&self) -> impl Iterator<Item = String> {
        let primitives = || self.meshes.iter().flat_map(|mesh| &mesh.primitives);
        let instanced =
            self.nodes.iter().map(|node| &node.extensions["EXT_mesh_gpu_instancing"]["attributes"]);
        let attributes =
            primitives().map(|primitive| &primitive.attributes).chain(instanced).flat_map(keys);
        let attributes = attributes.filter(|&name| {
            name.starts_with('_') || (name.starts_with("COLOR_") && name != "COLOR_0")
        });
        let morphed = primitives().flat_map(|primitive| items(&primitive.targets)).flat_map(keys);
        let morphed = morphed.filter(|name| !["POSITION", "NORMAL", "TANGENT"].contains(name));
        let is_placeless =
            primitives().any(|primitive| primitive.attributes.get("POSITION").is_none());
        (attributes.map(|name| format!("the attribute {name:?} is left out")))
            .chain(morphed.map(|name| format!("the morphing of {name:?} is left out")))
            .chain(is_placeless.then(|| "a primitive with no POSITION is left out".into()))
    }

    /// A warning for each extension that is left out.
    pub fn left_out(&self) -> impl Iterator<Item = String> {
        let listed = items(&self.extensions_used)
            .chain(items(&self.extensions_required))
            .filter_map(Value::as_str);
        let names =
            listed.chain(items(&self.materials).flat_map(|material| keys(&material["extensions"])));
        names.filter(|name| HONOURED.iter().all(|honoured| honoured.0 != *name)).map(|name| {
            match MEANINGS.iter().find(|meaning| meaning.0 == name) {
                Some((_, meaning)) => format!("{name} is left out: {meaning}"),
                None => format!("the extension {} is left out", name.escape_debug()),
            }
        })
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn keys(object: &Value) -> impl Iterator<Item = &str> {
    object.as_object().into_iter().flat_map(|object| object.keys().map(String::as_str))
}

pub(super) fn index<T>(value: &Value) -> Option<Index<T>> {
    Some(Index::new(value.as_u64()?.try_into().ok()?))
}

pub(super) fn number(value: &Value, default: f32) -> f32 {
    value.as_f64().map_or(default, |number| number as f32)
}

pub(super) fn numbers<const N: usize>(list: &Value, defaults: [f32; N]) -> [f32; N] {
    std::array::from_fn(|position| number(&list[position], defaults[position]))
}
