//! The materials that a level's meshes use, and their base colour textures.

use std::collections::BTreeMap;
use std::io::Cursor;

use gltf::json::material::AlphaMode as GltfAlpha;
use gltf::json::texture::{MagFilter, WrappingMode};
use gltf::json::{self, Index, validation::Checked};
use image::ImageReader;

use super::document::{item, known};
use super::error::{Fault, refuse};
use super::source::Source;
use crate::color::Color;
use crate::material::{AlphaMode, Material};
use crate::texture::{Filter, Texture, Wrap};

/// An image, and how it is sampled. Exporters often write a texture for each use of the same pair.
pub(super) type TextureKey = (usize, Option<usize>);

#[derive(Default)]
pub(super) struct Surfaces {
    /// By their numbers in the file. They name no texture yet, since names are never freed.
    pub(super) materials: BTreeMap<usize, (Material, Option<TextureKey>)>,
    pub(super) textures: BTreeMap<TextureKey, Texture>,
}

impl Surfaces {
    pub(super) fn add(
        &mut self,
        source: &Source<'_>,
        index: Index<json::Material>,
    ) -> Result<(), Fault> {
        if !self.materials.contains_key(&index.value()) {
            let material = item(&source.document.materials, index, "material")?;
            let material = self
                .material(source, material)
                .map_err(|fault| fault.within(format_args!("material {index}")))?;
            self.materials.insert(index.value(), material);
        }
        Ok(())
    }

    fn material(
        &mut self,
        source: &Source<'_>,
        json: &json::Material,
    ) -> Result<(Material, Option<TextureKey>), Fault> {
        let base = &json.pbr_metallic_roughness;
        let [red, green, blue] = json.emissive_factor.0;
        let mut material = Material::new(Color::from_linear(base.base_color_factor.0));
        material.unlit =
            json.extensions.as_ref().is_some_and(|extensions| extensions.unlit.is_some());
        // glTF has unlit materials ignore emission. And a glow that a texture confines to a few spots
        // must not cover the whole surface.
        if !material.unlit && json.emissive_texture.is_none() {
            material.emissive = Color::from_linear([red, green, blue, 1.0]);
        }
        material.double_sided = json.double_sided;
        material.alpha_mode = match known(&json.alpha_mode, "alphaMode")? {
            GltfAlpha::Opaque => AlphaMode::Opaque,
            GltfAlpha::Mask => AlphaMode::Mask(json.alpha_cutoff.unwrap_or_default().0),
            GltfAlpha::Blend => AlphaMode::Blend,
        };
        let texture = base.base_color_texture.as_ref().map(|info| self.texture(source, info.index));
        Ok((material, texture.transpose()?))
    }

    fn texture(
        &mut self,
        source: &Source<'_>,
        index: Index<json::Texture>,
    ) -> Result<TextureKey, Fault> {
        let json::Texture { source: image, sampler, .. } =
            *item(&source.document.textures, index, "texture")?;
        let key = (image.value(), sampler.map(|sampler| sampler.value()));
        if self.textures.contains_key(&key) {
            return Ok(key);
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
        }
        self.textures.insert(key, texture);
        Ok(key)
    }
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
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(Fault::new)?;
    // If the size cannot be read then neither can the picture, and decoding says why.
    if let Ok((width, height)) = reader.into_dimensions() {
        source.budget.spend_pixels(width, height)?;
    }
    Texture::decode(bytes).map_err(Fault::new)
}
