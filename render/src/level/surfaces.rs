//! The materials that a level's meshes use, and their textures.

use std::collections::BTreeMap;

use glam::Affine2;
use gltf::json::material::AlphaMode as GltfAlpha;
use gltf::json::texture::{MagFilter, MinFilter, WrappingMode};
use gltf::json::{self, Index, validation::Checked};
use serde_json::Value;

use super::document::{item, known};
use super::error::{Fault, refuse};
use super::extensions::{index, number, numbers};
use super::mappings::{MAP_NAMES, Mappings};
use super::source::Source;
use crate::color::Color;
use crate::material::{AlphaMode, Material};
use crate::texture::{Filter, Texture, Wrap};

/// The indices of an image and its sampler. Exporters often write a separate glTF texture for each
/// use of the same pair, so textures are shared by this key.
pub(super) type TextureKey = (usize, Option<usize>);

/// A material whose textures are still keys and not handles, because making a handle interns its name for good, and the
/// level may yet fail to open.
pub(super) struct Surface {
    pub material: Material,
    pub texture: Option<TextureKey>,
    /// Each map's texture, whether it uses the second UV set, and its transform.
    pub maps: [Option<(TextureKey, bool, Affine2)>; 5],
}

#[derive(Default)]
pub(super) struct Surfaces {
    /// The materials, keyed by their numbers in the file.
    pub(super) materials: BTreeMap<usize, Surface>,
    pub(super) textures: BTreeMap<TextureKey, Texture>,
}

impl Surfaces {
    /// Reads a material and its base colour texture. `add_maps` reads its other textures.
    pub(super) fn add(
        &mut self,
        source: &Source<'_>,
        index: Index<json::Material>,
    ) -> Result<(), Fault> {
        if !self.materials.contains_key(&index.value()) {
            item(&source.document.materials, index, "material")?;
            let surface = self
                .surface(source, index)
                .map_err(|fault| fault.within(format_args!("material {index}")))?;
            self.materials.insert(index.value(), surface);
        }
        Ok(())
    }

    /// Reads the maps (the textures other than the base colour) of all materials. They are optional, so they come last:
    /// if the budget runs out, a map is left out with a warning and the level still opens.
    pub(super) fn add_maps(&mut self, source: &Source<'_>) {
        let mut materials = std::mem::take(&mut self.materials);
        for (&number, surface) in
            materials.iter_mut().filter(|(_, surface)| !surface.material.unlit)
        {
            let mappings = Mappings::of(source, Some(Index::new(number as u32)));
            for (slot, (map, name)) in
                surface.maps.iter_mut().zip(mappings.maps.into_iter().zip(MAP_NAMES))
            {
                let Some(texture) = index(&map["index"]) else { continue };
                let place = mappings
                    .place(map)
                    .ok_or_else(|| Fault::new("it needs a third set of coordinates"));
                let read = place.and_then(|(second, transform)| {
                    Ok(self.texture(source, texture)?.map(|key| (key, second, transform)))
                });
                *slot = source
                    .optional(format_args!("the {name} texture of material {number}"), read)
                    .flatten();
            }
        }
        self.materials = materials;
    }

    fn surface(
        &mut self,
        source: &Source<'_>,
        which: Index<json::Material>,
    ) -> Result<Surface, Fault> {
        let (json, raw) = (
            &source.document.materials[which.value()],
            &source.document.extended.materials[which.value()],
        );
        let (model, extensions, mappings) =
            (&json.pbr_metallic_roughness, &raw["extensions"], Mappings::of(source, Some(which)));
        let mut material = Material::new(Color::from_linear(model.base_color_factor.0));
        (material.metallic, material.roughness) =
            (model.metallic_factor.0, model.roughness_factor.0);
        if let Some(older) = mappings.specular_glossiness {
            approximate(older, &mut material);
        }
        material.unlit = extensions.get("KHR_materials_unlit").is_some();
        let [red, green, blue] = json.emissive_factor.0;
        // glTF has unlit materials ignore emission. With an emissive texture, the factor only tints that texture. As
        // the material's `emissive` it would make the whole surface glow.
        match (material.unlit, &json.emissive_texture) {
            (true, _) => {}
            (_, None) => material.emissive = Color::from_linear([red, green, blue, 1.0]),
            (_, Some(_)) => {
                material.maps.emissive_tint = Color::from_linear([red, green, blue, 1.0])
            }
        }
        material.emissive_strength =
            number(&extensions["KHR_materials_emissive_strength"]["emissiveStrength"], 1.0);
        material.transmission =
            number(&extensions["KHR_materials_transmission"]["transmissionFactor"], 0.0);
        material.maps.normal_scale = number(&raw["normalTexture"]["scale"], 1.0);
        material.maps.occlusion_strength = number(&raw["occlusionTexture"]["strength"], 1.0);
        material.double_sided = json.double_sided;
        material.alpha_mode = match known(&json.alpha_mode, "alphaMode")? {
            GltfAlpha::Opaque => AlphaMode::Opaque,
            GltfAlpha::Mask => AlphaMode::Mask(json.alpha_cutoff.unwrap_or_default().0),
            GltfAlpha::Blend => AlphaMode::Blend,
        };
        let texture = index(&mappings.base["index"]).map(|texture| self.texture(source, texture));
        Ok(Surface { material, texture: texture.transpose()?.flatten(), maps: [None; 5] })
    }

    /// Decodes a texture and returns its key. Warns and returns `None` if the texture has no image
    /// in a supported format.
    fn texture(
        &mut self,
        source: &Source<'_>,
        which: Index<json::Texture>,
    ) -> Result<Option<TextureKey>, Fault> {
        let json::Texture { source: plain, sampler, .. } =
            *item(&source.document.textures, which, "texture")?;
        let extensions = &source.document.extended.textures[which.value()].extensions;
        let others = ["KHR_texture_basisu", "EXT_texture_webp"]
            .map(|name| index(&extensions[name]["source"]));
        // The `gltf` crate represents a missing image as `u32::MAX`.
        let plain = Some(plain).filter(|image| image.value() != u32::MAX as usize);
        let Some(image) = plain.or(others[0]).or(others[1]) else {
            source.warn(format_args!(
                "texture {which} is left out: it has no PNG, JPEG, WebP or KTX2 image"
            ));
            return Ok(None);
        };
        let key = (image.value(), sampler.map(|sampler| sampler.value()));
        if self.textures.contains_key(&key) {
            return Ok(Some(key));
        }
        let mut texture = decode(source, item(&source.document.images, image, "image")?)
            .map_err(|fault| fault.within(format_args!("image {image}")))?;
        if let Some(sampler) = sampler {
            let sampler = item(&source.document.samplers, sampler, "sampler")?;
            let [across, down] = [sampler.wrap_s, sampler.wrap_t].map(|mode| match mode {
                Checked::Valid(WrappingMode::ClampToEdge) => Wrap::Clamp,
                Checked::Valid(WrappingMode::MirroredRepeat) => Wrap::Mirror,
                _ => Wrap::Repeat,
            });
            texture = texture.with_wrap(across, down);
            if sampler.mag_filter == Some(Checked::Valid(MagFilter::Nearest)) {
                texture = texture.with_filter(Filter::Nearest);
            }
            if let Some(Checked::Valid(min_filter)) = sampler.min_filter {
                let (filter, mipmaps) = minification(min_filter);
                texture = texture.with_minification(filter, mipmaps);
            }
        }
        self.textures.insert(key, texture);
        Ok(Some(key))
    }
}

/// The filter within a mipmap level, and the one between levels if there are any.
fn minification(min_filter: MinFilter) -> (Filter, Option<Filter>) {
    use Filter::{Linear, Nearest};
    match min_filter {
        MinFilter::Nearest => (Nearest, None),
        MinFilter::Linear => (Linear, None),
        MinFilter::NearestMipmapNearest => (Nearest, Some(Nearest)),
        MinFilter::LinearMipmapNearest => (Linear, Some(Nearest)),
        MinFilter::NearestMipmapLinear => (Nearest, Some(Linear)),
        MinFilter::LinearMipmapLinear => (Linear, Some(Linear)),
    }
}

/// Approximates a material of the specular-glossiness model. A bright specular colour on a dark
/// diffuse colour is taken to be metal.
fn approximate(older: &Value, material: &mut Material) {
    let (diffuse, [r, g, b]) =
        (numbers(&older["diffuseFactor"], [1.0; 4]), numbers(&older["specularFactor"], [1.0; 3]));
    let is_varied = older.get("specularGlossinessTexture").is_some();
    let is_metal =
        !is_varied && r.max(g).max(b) > 0.4 && diffuse[..3].iter().all(|&part| part < 0.1);
    material.color = Color::from_linear(if is_metal { [r, g, b, diffuse[3]] } else { diffuse });
    material.metallic = is_metal.into();
    material.roughness =
        1.0 - number(&older["glossinessFactor"], 1.0) * if is_varied { 0.5 } else { 1.0 };
}

fn decode(source: &Source<'_>, image: &json::Image) -> Result<Texture, Fault> {
    let fetched;
    let bytes = match (image.buffer_view, &image.uri) {
        (Some(view), _) => source.view(view)?.0,
        (None, Some(uri)) => {
            fetched = source.fetch(uri)?;
            &fetched
        }
        (None, None) => refuse!("it has no data"),
    };
    source.budget.spend(bytes.len(), 1)?;
    // If the size cannot be read, nothing needs charging: decoding will fail too, and its error says why.
    if let Some([width, height]) = Texture::claimed_size(bytes) {
        source.budget.spend_pixels(width, height)?;
    }
    Texture::decode(bytes).map_err(Fault::new)
}
