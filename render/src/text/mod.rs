//! Text in a HUD or in the world: the component, and the plain data that a typesetter makes of it.

#[cfg(feature = "text")]
mod atlas;
#[cfg(feature = "text")]
mod typesetter;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use glam::{Vec2, Vec3};
use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Value, Written};
use spaces_spatial::Transform;

#[cfg(feature = "text")]
pub use self::typesetter::Typesetter;
use crate::{color::Color, handle::Handle, texture::Texture};

/// Words in the XY plane of an entity, readable from its +Z side. They are unlit, and objects in front hide them. With
/// the feature `text`, a `Typesetter` turns them into [`Glyphs`].
///
/// ```
/// # use spaces_render::{Color, Text};
/// let mut sign = Text::new("Ausgang\nВыход", 0.4);
/// (sign.color, sign.faces_camera) = (Color::hex(0x80ff80), true);
/// ```
#[derive(Component, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::Text", requires(Transform), spelling = spelling)]
#[serde(default)]
#[non_exhaustive]
pub struct Text {
    /// What it says. Lines end only where it has a line break.
    pub text: String,
    /// The size of the font, in the entity's units.
    pub size: f32,
    /// The colour of the letters.
    pub color: Color,
    /// Which part of each line is at the entity's origin. Vertically, the whole text is centred on
    /// the origin.
    pub align: Align,
    /// Whether it turns to face the camera, whatever the entity's rotation.
    pub faces_camera: bool,
}

impl Text {
    /// White, centred text.
    pub fn new(text: impl Into<String>, size: f32) -> Self {
        Self {
            text: text.into(),
            size,
            color: Color::WHITE,
            align: Align::Center,
            faces_camera: false,
        }
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::new("", 1.0)
    }
}

/// Lets a scene file write `<Text>Hello</Text>`, and an alignment in lower case.
fn spelling(written: &mut Written<'_>) -> Result<(), String> {
    if let Value::Text(text) = &written.fields {
        written.set("text", text.trim().to_owned());
    }
    let align = written.fields.field("align").and_then(|value| value.to::<String>().ok());
    match align.as_deref().map(str::trim) {
        Some("left") => written.set("align", "Left"),
        Some("center" | "centre" | "Centre") => written.set("align", "Center"),
        Some("right") => written.set("align", "Right"),
        _ => {}
    }
    Ok(())
}

/// The part of a line that is at the origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Align {
    /// Its left end.
    Left,
    /// Its middle.
    #[default]
    Center,
    /// Its right end.
    Right,
}

/// One glyph in the world, laid out for an instance buffer: 56 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Glyph {
    /// Its top left corner.
    pub corner: Vec3,
    /// The vectors from `corner` to the top right corner and to the bottom left corner.
    pub sides: [Vec3; 2],
    /// Its top left and bottom right corners in the atlas, in pixels.
    pub texels: [Vec2; 2],
    /// Multiplies the atlas's colour.
    pub color: Color,
}

/// The glyphs of one view, from back to front. They take one draw call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Glyphs {
    glyphs: Vec<Glyph>,
    /// The typesetter keeps an atlas in the assets for as long as any `Glyphs` holds this `Arc`.
    atlas: Option<Arc<Handle<Texture>>>,
    left_out: usize,
}

impl Glyphs {
    /// No glyphs.
    pub const fn new() -> Self {
        Self { glyphs: Vec::new(), atlas: None, left_out: 0 }
    }

    /// The glyphs.
    pub fn all(&self) -> &[Glyph] {
        &self.glyphs
    }

    /// The atlas texture that the glyphs sample, or `None` if there are no glyphs.
    pub fn atlas(&self) -> Option<Handle<Texture>> {
        self.atlas.as_deref().copied()
    }

    /// How many glyphs were left out because the view has more different ones than the atlas holds.
    pub fn left_out(&self) -> usize {
        self.left_out
    }
}
