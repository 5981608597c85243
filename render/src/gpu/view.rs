//! One layer of a frame: what to draw, from where, how lit, and into what.

use glam::Vec3;

use crate::{
    camera::Camera, color::Color, draw_list::DrawList, handle::Handle, lines::Lines,
    texture::Texture,
};

/// A sun, the light of the sky and the ground, and fog.
///
/// ```
/// # use spaces_render::{Color, Lighting};
/// let mut dusk = Lighting::default();
/// dusk.sun = Color::hex(0xff9050);
/// (dusk.fog, dusk.fog_range) = (Color::hex(0x302040), [20.0, 80.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Lighting {
    /// The direction towards the sun, of any length.
    pub to_sun: Vec3,
    /// The light on a surface that faces the sun.
    pub sun: Color,
    /// The light on a surface that faces up, besides the sun's.
    pub sky: Color,
    /// The light on a surface that faces down, besides the sun's.
    pub ground: Color,
    /// The colour that things fade to, unlit ones too. Its alpha is how far they fade: 0, the
    /// default, is no fog.
    pub fog: Color,
    /// The distances from the eye at which the fading starts and ends.
    pub fog_range: [f32; 2],
}

impl Default for Lighting {
    /// Daylight, with no fog.
    fn default() -> Self {
        Self {
            to_sun: Vec3::new(0.45, 0.8, 0.4),
            sun: Color::hex(0xe0dbd0),
            sky: Color::hex(0xa0a8b4),
            ground: Color::hex(0x706c68),
            fog: Color::TRANSPARENT,
            fog_range: [0.0, 1000.0],
        }
    }
}

/// A draw list seen through a camera. The views of a frame are layers: each has a depth buffer of
/// its own, and is laid over those before it.
///
/// ```
/// # use spaces_render::{Camera, Color, DrawList, Lens, View};
/// # let (level, hud) = (DrawList::new(), DrawList::new());
/// # let (eye, flat) = (Camera::new(Lens::default(), 1.0), Camera::new(Lens::orthographic(2.0), 2.0));
/// let views = [
///     View::new(eye, &level).with_background(Color::hex(0x87ceeb)).with_viewport([0, 0], [400, 400]),
///     View::new(flat, &hud),
/// ];
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pub(super) camera: Camera,
    pub(super) list: &'a DrawList,
    pub(super) lines: Option<&'a Lines>,
    pub(super) lighting: Lighting,
    pub(super) background: Color,
    pub(super) viewport: Option<([u32; 2], [u32; 2])>,
    pub(super) target: Option<Handle<Texture>>,
}

impl<'a> View<'a> {
    /// A view that fills the frame, in daylight, on a transparent background. The camera need not
    /// be the one that the list was culled for.
    pub fn new(camera: Camera, list: &'a DrawList) -> Self {
        let (lighting, background) = (Lighting::default(), Color::TRANSPARENT);
        Self { camera, list, lines: None, lighting, background, viewport: None, target: None }
    }

    /// This view on a background. A translucent one dims the layers below, as a pause menu does.
    #[must_use]
    pub fn with_background(self, background: Color) -> Self {
        Self { background, ..self }
    }

    /// This view in another light.
    #[must_use]
    pub fn with_lighting(self, lighting: Lighting) -> Self {
        Self { lighting, ..self }
    }

    /// This view with lines, which its opaque objects hide. Lines in a later view are never hidden.
    #[must_use]
    pub fn with_lines(self, lines: &'a Lines) -> Self {
        Self { lines: Some(lines), ..self }
    }

    /// This view in a rectangle: its top left corner and its size, in pixels. Whatever falls
    /// outside the target is cut off.
    #[must_use]
    pub fn with_viewport(self, corner: [u32; 2], size: [u32; 2]) -> Self {
        Self { viewport: Some((corner, size)), ..self }
    }

    /// This view drawn into a [`Texture::target`] and not into the frame. The first such view of a
    /// frame replaces the texture's picture, and later views can show it on a material.
    #[must_use]
    pub fn with_target(self, texture: impl Into<Handle<Texture>>) -> Self {
        Self { target: Some(texture.into()), ..self }
    }
}
