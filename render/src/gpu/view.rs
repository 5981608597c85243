//! One layer of a frame: what to draw, from where, how lit, and into what.

use crate::{
    batch::Stage, camera::Camera, color::Color, draw_list::DrawList, handle::Handle,
    lighting::Lighting, lines::Lines, text::Glyphs, texture::Texture,
};

#[derive(Clone, Copy, Debug)]
pub(super) enum Models<'a> {
    List(&'a DrawList),
    Stage(&'a Stage),
}

/// A draw list or a stage, seen through a camera. The views of a frame are layers: each has a depth buffer of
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
    pub(super) models: Models<'a>,
    pub(super) text: Option<&'a Glyphs>,
    pub(super) depth: Option<&'a wgpu::Texture>,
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
        Self::of(camera, Models::List(list), Lighting::default())
    }

    /// Like [`new`](Self::new), but draws a stage, in the lighting that the stage was culled with.
    pub fn of_stage(camera: Camera, stage: &'a Stage) -> Self {
        Self::of(camera, Models::Stage(stage), stage.lighting)
    }

    fn of(camera: Camera, models: Models<'a>, lighting: Lighting) -> Self {
        let (text, depth, lines, viewport, target) = Default::default();
        Self {
            camera,
            models,
            text,
            depth,
            lines,
            lighting,
            background: Color::TRANSPARENT,
            viewport,
            target,
        }
    }

    /// This view with text, which its opaque objects hide.
    #[must_use]
    pub fn with_text(self, glyphs: &'a Glyphs) -> Self {
        Self { text: Some(glyphs), ..self }
    }

    /// Makes the view share your depth buffer. The view starts from the buffer's contents and
    /// writes its own depth there. So objects in your earlier and later passes can hide the view's
    /// objects, and be hidden by them.
    ///
    /// The texture is single-sampled `Depth32Float`, of the target's size, with the usages `RENDER_ATTACHMENT` and
    /// `TEXTURE_BINDING`. Depth is that of [`Camera::view_projection`], so clear it to 0 before each frame. On OpenGL,
    /// drawing such a view is an error.
    #[must_use]
    pub fn with_depth(self, depth: &'a wgpu::Texture) -> Self {
        Self { depth: Some(depth), ..self }
    }

    /// This view on a background. A translucent one dims the layers below, as a pause menu does.
    #[must_use]
    pub fn with_background(self, background: Color) -> Self {
        Self { background, ..self }
    }

    /// This view with different lighting. A stage's shadows stay as they were when it was culled.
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
