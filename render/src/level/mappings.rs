//! Which set of texture coordinates each of a material's textures uses.
//!
//! The base colour's coordinates, with its texture transform baked in, become each vertex's first
//! UV set. One other set can become the second UV set. Every other map records which of the two
//! sets it uses, and its transform from that set.

use glam::{Affine2, Vec2};
use gltf::json::{self, Index};
use serde_json::Value;

use super::extensions::{number, numbers};
use super::source::Source;

const SPECULAR_GLOSSINESS: &str = "KHR_materials_pbrSpecularGlossiness";

/// What the maps are called in a warning, in the order of [`Maps`](crate::Maps).
pub(super) const MAP_NAMES: [&str; 5] =
    ["metallic-roughness", "normal", "occlusion", "emissive", "transmission"];

pub(super) struct Mappings<'a> {
    /// The older specular-glossiness model, if the material has to be converted from it.
    pub specular_glossiness: Option<&'a Value>,
    /// The JSON for the base colour's texture, and for each map. A value is null if there is no
    /// such texture.
    pub base: &'a Value,
    pub maps: [&'a Value; 5],
    pub first_set: u32,
    pub first_transform: Affine2,
    pub second_set: Option<u32>,
}

impl<'a> Mappings<'a> {
    pub fn of(source: &Source<'a>, material: Option<Index<json::Material>>) -> Self {
        let extended = &source.document.extended;
        let json = material.map_or(&Value::Null, |index| &extended.materials[index.value()]);
        let (model, extensions) = (&json["pbrMetallicRoughness"], &json["extensions"]);
        let lacks_model = model.as_object().is_none_or(|fields| fields.is_empty());
        let specular_glossiness = match extensions.get(SPECULAR_GLOSSINESS) {
            Some(older) if lacks_model || extended.requires(SPECULAR_GLOSSINESS) => Some(older),
            _ => None,
        };
        let base = specular_glossiness
            .map_or(&model["baseColorTexture"], |older| &older["diffuseTexture"]);
        let maps = [
            &model["metallicRoughnessTexture"],
            &json["normalTexture"],
            &json["occlusionTexture"],
            &json["emissiveTexture"],
            &extensions["KHR_materials_transmission"]["transmissionTexture"],
        ];
        let (first_set, first_transform) = placement(base);
        let mut others = maps.iter().filter(|map| !map.is_null()).map(|map| placement(map).0);
        let second_set =
            others.find(|&set| set != first_set || !first_transform.inverse().is_finite());
        Self { specular_glossiness, base, maps, first_set, first_transform, second_set }
    }

    /// The [`place`](Self::place) of the normal map, if there is one.
    pub fn normal_map(&self) -> Option<(bool, Affine2)> {
        let [_, normal, ..] = self.maps;
        if normal.is_null() { None } else { self.place(normal) }
    }

    /// Whether a map uses the second UV set, and its transform. Returns `None` if the map needs a
    /// third set.
    pub fn place(&self, map: &Value) -> Option<(bool, Affine2)> {
        match placement(map) {
            (set, transform) if Some(set) == self.second_set => Some((true, transform)),
            (set, transform) if set == self.first_set => {
                Some((false, transform * self.first_transform.inverse()))
            }
            _ => None,
        }
    }
}

/// The number of a texture's UV set, and its texture transform.
fn placement(texture: &Value) -> (u32, Affine2) {
    let moved = &texture["extensions"]["KHR_texture_transform"];
    let set = moved["texCoord"].as_u64().or(texture["texCoord"].as_u64()).unwrap_or(0);
    let [scale, offset] = [("scale", 1.0), ("offset", 0.0)]
        .map(|(name, all)| Vec2::from(numbers(&moved[name], [all; 2])));
    // Negate the angle, because glTF measures it anticlockwise in an image whose V points down.
    (
        set as u32,
        Affine2::from_scale_angle_translation(scale, -number(&moved["rotation"], 0.0), offset),
    )
}
