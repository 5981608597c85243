//! What a surface looks like.

use crate::{color::Color, handle::Handle, texture::Texture};

/// What a material does with the alpha of its colour.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum AlphaMode {
    /// Ignores it.
    #[default]
    Opaque,
    /// Cuts holes where it is below this value, in 0..=1: leaves, fences.
    Mask(f32),
    /// Shows what is behind. Such objects are drawn last, from back to front.
    Blend,
}

/// A surface. Its colour is the product of the material's, the texture's, the vertex's and the
/// instance's.
///
/// ```
/// # use spaces_render::{AlphaMode, Color, Material};
/// let glass = Material::new(Color::hex(0x88ccff).with_alpha(90)).with_alpha_mode(AlphaMode::Blend);
/// let sign = Material::default().with_texture("exit.png").unlit();
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Material {
    /// The base colour.
    pub color: Color,
    /// The picture on the surface.
    pub texture: Option<Handle<Texture>>,
    /// Light that the surface gives off. It falls on nothing else.
    pub emissive: Color,
    /// Whether the colour is shown as it is, whatever the lighting.
    pub unlit: bool,
    /// Whether the backs of triangles are drawn too.
    pub double_sided: bool,
    /// What alpha does.
    pub alpha_mode: AlphaMode,
}

impl Material {
    /// A lit, opaque, one-sided surface.
    pub const fn new(color: Color) -> Self {
        Self {
            color,
            texture: None,
            emissive: Color::BLACK,
            unlit: false,
            double_sided: false,
            alpha_mode: AlphaMode::Opaque,
        }
    }

    /// This material with a picture on it.
    #[must_use]
    pub fn with_texture(self, texture: impl Into<Handle<Texture>>) -> Self {
        Self { texture: Some(texture.into()), ..self }
    }

    /// This material, glowing.
    #[must_use]
    pub fn with_emissive(self, emissive: Color) -> Self {
        Self { emissive, ..self }
    }

    /// This material with another use for alpha.
    #[must_use]
    pub fn with_alpha_mode(self, alpha_mode: AlphaMode) -> Self {
        Self { alpha_mode, ..self }
    }

    /// This material, ignoring the lighting.
    #[must_use]
    pub fn unlit(self) -> Self {
        Self { unlit: true, ..self }
    }

    /// This material, drawn from both sides.
    #[must_use]
    pub fn double_sided(self) -> Self {
        Self { double_sided: true, ..self }
    }

    /// What decides its pipeline, in drawing order: blended, masked, textured, double-sided.
    pub(crate) fn pipeline(&self) -> (bool, bool, bool, bool) {
        let masked = matches!(self.alpha_mode, AlphaMode::Mask(_));
        (self.alpha_mode == AlphaMode::Blend, masked, self.texture.is_some(), self.double_sided)
    }
}

impl Default for Material {
    fn default() -> Self {
        Self::new(Color::WHITE)
    }
}
