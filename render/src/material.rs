//! What a surface looks like.

use glam::Affine2;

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
/// The fields from `metallic` on are those of glTF, and apply in [physical](crate::Shading::Physical) shading.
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
    /// Light that the surface gives off. It does not light other surfaces.
    pub emissive: Color,
    /// Whether the colour is shown as it is, whatever the lighting.
    pub unlit: bool,
    /// Whether the backs of triangles are drawn too.
    pub double_sided: bool,
    /// What alpha does.
    pub alpha_mode: AlphaMode,
    /// 0 for most things, and 1 for bare metal.
    pub metallic: f32,
    /// From 0, a mirror, to 1, which has no highlight.
    pub roughness: f32,
    /// How much light passes through, tinted by the colour: 1 for glass. The light is not refracted or blurred.
    pub transmission: f32,
    /// Multiplies the light that the surface gives off.
    pub emissive_strength: f32,
    /// The material's other textures, such as its normal map.
    pub maps: Maps,
}

/// The textures that vary a [`Material`] over its surface, with the channels that glTF gives them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Maps {
    /// Blue multiplies `metallic`, and green `roughness`.
    pub metallic_roughness: Option<Map>,
    /// A tangent-space normal map, in which green is +Y (up).
    pub normal: Option<Map>,
    /// Red is how much of the light of the sky and the ground arrives.
    pub occlusion: Option<Map>,
    /// Light that is given off, besides the material's `emissive`.
    pub emissive: Option<Map>,
    /// Red multiplies `transmission`.
    pub transmission: Option<Map>,
    /// Steepens or flattens the normal map.
    pub normal_scale: f32,
    /// How strongly the occlusion map is applied, in 0..=1.
    pub occlusion_strength: f32,
    /// Multiplies the emissive map.
    pub emissive_tint: Color,
}

impl Maps {
    const NONE: Self = Self {
        metallic_roughness: None,
        normal: None,
        occlusion: None,
        emissive: None,
        transmission: None,
        normal_scale: 1.0,
        occlusion_strength: 1.0,
        emissive_tint: Color::WHITE,
    };

    /// The maps in the order of the fields. The shader uses the same order.
    pub(crate) fn all(&self) -> [Option<Map>; 5] {
        [self.metallic_roughness, self.normal, self.occlusion, self.emissive, self.transmission]
    }

    pub(crate) fn all_mut(&mut self) -> [&mut Option<Map>; 5] {
        let Self { metallic_roughness, normal, occlusion, emissive, transmission, .. } = self;
        [metallic_roughness, normal, occlusion, emissive, transmission]
    }
}

/// A texture, and how it lies on a surface.
///
/// Each map has its own transform, and uses the first or the second set of texture coordinates. A mesh keeps the second
/// set, and its tangents, in `VertexExtra`s beside its vertices. A normal-mapped glTF mesh that has no tangents gets
/// MikkTSpace ones. Any other mesh without tangents gets them in the shader, from the screen-space derivatives of its
/// texture coordinates. Filtering and wrapping belong to the `Texture`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Map {
    /// The picture.
    pub texture: Handle<Texture>,
    /// Whether it uses the mesh's [second](crate::VertexExtra::second_uv) set of texture coordinates.
    pub second_uv: bool,
    /// The transform from the mesh's texture coordinates to the picture's.
    pub transform: Affine2,
}

impl Map {
    /// A map that uses the same texture coordinates as the base colour.
    pub fn new(texture: impl Into<Handle<Texture>>) -> Self {
        Self { texture: texture.into(), second_uv: false, transform: Affine2::IDENTITY }
    }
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
            metallic: 0.0,
            roughness: 1.0,
            transmission: 0.0,
            emissive_strength: 1.0,
            maps: Maps::NONE,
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

    /// This material with another alpha mode.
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

    /// The flags that select the material's pipeline, in the order that draws are sorted by:
    /// see-through, masked, textured, double-sided.
    pub(crate) fn pipeline(&self) -> [bool; 4] {
        let masked = matches!(self.alpha_mode, AlphaMode::Mask(_));
        [self.is_see_through(), masked, self.texture.is_some(), self.double_sided]
    }

    /// Whether the material shows what is behind it. Such objects are drawn last, from back to
    /// front.
    pub(crate) fn is_see_through(&self) -> bool {
        self.alpha_mode == AlphaMode::Blend || self.transmission > 0.0
    }

    pub(crate) fn textures(&self) -> impl Iterator<Item = Handle<Texture>> {
        self.texture.into_iter().chain(self.maps.all().into_iter().flatten().map(|map| map.texture))
    }
}

impl Default for Material {
    fn default() -> Self {
        Self::new(Color::WHITE)
    }
}
