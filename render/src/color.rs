//! Colours, as the four sRGB bytes that image files and colour pickers use.

use std::{fmt, str::FromStr};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use spaces_ecs::Value;

use crate::visitor::TextVisitor;

/// The longest text that is parsed as a colour, in bytes. No colour needs more, and the limit
/// bounds the recursion depth of the CSS parser.
const LONGEST: usize = 256;

/// An sRGB colour with straight (not premultiplied) alpha.
///
/// It is written as `#rrggbb` or `#rrggbbaa`. It is parsed from any CSS colour, such as `#f80`,
/// `tomato` or `hsl(30 100% 50%)`, or from three or four sRGB numbers between 0 and 1. The prefix
/// `0x` is accepted in place of `#`.
///
/// ```
/// # use spaces_render::Color;
/// assert_eq!("#FF8000".parse(), Ok(Color::hex(0xff8000)));
/// assert_eq!(["navy".parse(), "0 0 0.5".parse()], [Ok(Color::hex(0x80)), Ok(Color::hex(0x80))]);
/// assert_eq!(Color::WHITE.with_alpha(128).to_string(), "#ffffff80");
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Color(pub [u8; 4]);

impl Color {
    /// Opaque white, which changes nothing that it is multiplied with.
    pub const WHITE: Self = Self([255; 4]);
    /// Opaque black.
    pub const BLACK: Self = Self::hex(0);
    /// No colour at all.
    pub const TRANSPARENT: Self = Self([0; 4]);

    /// The opaque colour `0xRRGGBB`.
    pub const fn hex(rgb: u32) -> Self {
        let [_, r, g, b] = rgb.to_be_bytes();
        Self([r, g, b, 255])
    }

    /// This colour with another alpha: 0 is clear and 255 opaque.
    #[must_use]
    pub const fn with_alpha(mut self, alpha: u8) -> Self {
        self.0[3] = alpha;
        self
    }

    /// The nearest colour to linear red, green, blue and alpha, each clamped to 0..=1.
    pub fn from_linear([r, g, b, a]: [f32; 4]) -> Self {
        let encode =
            |c: f32| if c <= 0.003_130_8 { c * 12.92 } else { 1.055 * c.powf(1.0 / 2.4) - 0.055 };
        Self([encode(r), encode(g), encode(b), a].map(|c| (c * 255.0).round() as u8))
    }

    /// Linear red, green, blue and alpha, each in 0..=1.
    pub fn to_linear(self) -> [f32; 4] {
        let decode =
            |c: f32| if c <= 0.040_45 { c / 12.92 } else { ((c + 0.055) / 1.055).powf(2.4) };
        let [r, g, b, a] = self.0.map(|c| f32::from(c) / 255.0);
        [decode(r), decode(g), decode(b), a]
    }

    /// The colour a fraction `t` of the way to `other`, byte by byte.
    pub fn mix(self, other: Self, t: f32) -> Self {
        Self(std::array::from_fn(|i| {
            let (from, to) = (f32::from(self.0[i]), f32::from(other.0[i]));
            (from + (to - from) * t + 0.5) as u8
        }))
    }

    /// Writes the colour as hexadecimal text. This avoids `fmt` for speed, since computing a space's checksum
    /// serialises the colour of every entity.
    fn spell(self, buffer: &mut [u8; 9]) -> &str {
        buffer[0] = b'#';
        for (pair, byte) in buffer[1..].chunks_exact_mut(2).zip(self.0) {
            pair.copy_from_slice(
                &[byte >> 4, byte & 15].map(|n| b"0123456789abcdef"[usize::from(n)]),
            );
        }
        let len = if self.0[3] == 255 { 7 } else { 9 };
        str::from_utf8(&buffer[..len]).expect("hex digits are ASCII")
    }
}

impl Default for Color {
    fn default() -> Self {
        Self::WHITE
    }
}

/// The error for text that is not a valid [`Color`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a colour: write #rrggbb or #rrggbbaa, a CSS name such as tomato, rgb(255 99 71), \
     or three or four numbers from 0 to 1"
)]
pub struct ParseColorError(String);

impl FromStr for Color {
    type Err = ParseColorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let trimmed = text.trim();
        let css = |text: &str| csscolorparser::parse(text).ok().map(|color| Self(color.to_rgba8()));
        // The CSS parser takes hexadecimal digits without a `#`, which would read "255" as #225555.
        let is_bare = trimmed.bytes().all(|byte| byte.is_ascii_hexdigit());
        let color = if is_bare || trimmed.len() > LONGEST {
            None
        } else if let Some(digits) = trimmed.strip_prefix("0x") {
            css(&format!("#{digits}"))
        } else {
            css(trimmed).or_else(|| from_fractions(trimmed))
        };
        color.ok_or_else(|| ParseColorError(text.to_owned()))
    }
}

/// Reads red, green, blue and perhaps alpha, each from 0 to 1, in the syntax that scene files use for a vector.
fn from_fractions(text: &str) -> Option<Color> {
    let fractions: Vec<f32> = Value::from(text).to().ok()?;
    let rgba = match fractions[..] {
        [r, g, b] => [r, g, b, 1.0],
        [r, g, b, a] => [r, g, b, a],
        _ => return None,
    };
    let is_in_range = rgba.iter().all(|fraction| (0.0..=1.0).contains(fraction));
    is_in_range.then(|| Color(rgba.map(|fraction| (fraction * 255.0).round() as u8)))
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.spell(&mut [0; 9]))
    }
}

impl fmt::Debug for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Color {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.spell(&mut [0; 9]))
    }
}

impl<'de> Deserialize<'de> for Color {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let visitor = TextVisitor("a colour such as #ff8000", Self::from_str);
        deserializer.deserialize_str(visitor)?.map_err(de::Error::custom)
    }
}
