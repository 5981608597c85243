//! Textures: images that materials show, that views draw into, or that are read back from the GPU.

use std::{
    fmt,
    io::Cursor,
    path::{Path, PathBuf},
};

use image::{ExtendedColorType, ImageEncoder, ImageReader, codecs::png::PngEncoder};

use crate::{color::Color, ktx2};

/// Why a texture could not be made or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TextureError {
    /// A side is zero or past [`Texture::MAX_SIDE`].
    #[error("a picture of {0} × {1} pixels is empty or has a side over {max}", max = Texture::MAX_SIDE)]
    Size(u32, u32),
    /// The number of pixels is not the width times the height.
    #[error("{given} pixels were given for a picture of {expected}")]
    PixelCount {
        /// The width times the height.
        expected: usize,
        /// The number given.
        given: usize,
    },
    /// The bytes are not a picture in a known format, or the picture exceeds the size limits.
    #[error("not a readable PNG or JPEG picture: {0}")]
    Decode(String),
    /// The file could not be written.
    #[error("cannot write {}: {reason}", path.display())]
    #[non_exhaustive]
    Save {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        reason: String,
    },
}

/// How a texture is sampled between its pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// Smoothly.
    #[default]
    Linear,
    /// By taking the nearest, which gives the hard edges that pixel art wants.
    Nearest,
}

/// What a texture shows past its edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wrap {
    /// The texture repeats.
    #[default]
    Repeat,
    /// The texture repeats, mirrored each time.
    Mirror,
    /// The nearest edge pixel is extended.
    Clamp,
}

/// A picture, in rows from the top.
///
/// ```
/// # use spaces_render::{Color, Filter, Texture};
/// let (dark, light) = (Color::BLACK, Color::WHITE);
/// let checks = Texture::new(2, 2, vec![dark, light, light, dark])?.with_filter(Filter::Nearest);
/// assert_eq!(checks.pixels()[1], light);
/// # Ok::<(), spaces_render::TextureError>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Texture {
    size: [u32; 2],
    /// Empty for a render target.
    pixels: Vec<Color>,
    filter: Filter,
    minification: (Filter, Option<Filter>),
    wrap: [Wrap; 2],
}

impl Texture {
    /// The longest side of any texture. A device's own limit may be lower.
    pub const MAX_SIDE: u32 = 16_384;

    /// A picture of `width × height` pixels.
    pub fn new(width: u32, height: u32, pixels: Vec<Color>) -> Result<Self, TextureError> {
        let empty = Self::target(width, height)?;
        let (expected, given) = (width as usize * height as usize, pixels.len());
        if given != expected {
            return Err(TextureError::PixelCount { expected, given });
        }
        Ok(Self { pixels, wrap: [Wrap::Repeat; 2], ..empty })
    }

    /// A render target: a texture for views to draw into. Its pixels exist only on the GPU.
    pub fn target(width: u32, height: u32) -> Result<Self, TextureError> {
        if ![width, height].iter().all(|side| (1..=Self::MAX_SIDE).contains(side)) {
            return Err(TextureError::Size(width, height));
        }
        Ok(Self {
            size: [width, height],
            pixels: Vec::new(),
            filter: Filter::Linear,
            minification: (Filter::Linear, Some(Filter::Linear)),
            wrap: [Wrap::Clamp; 2],
        })
    }

    /// Reads the bytes of a PNG or JPEG file. The features `webp` and `ktx2` add those formats, the latter only with
    /// Basis Universal compression.
    pub fn decode(bytes: &[u8]) -> Result<Self, TextureError> {
        if bytes.starts_with(ktx2::MAGIC) {
            return ktx2::decode(bytes);
        }
        let mut limits = image::Limits::default();
        limits.max_image_width = Some(Self::MAX_SIDE);
        limits.max_image_height = Some(Self::MAX_SIDE);
        let decode = || {
            let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
            reader.limits(limits);
            reader.decode()
        };
        let image = decode().map_err(|error| TextureError::Decode(error.to_string()))?.into_rgba8();
        Self::new(image.width(), image.height(), bytemuck::cast_slice(image.as_raw()).to_vec())
    }

    /// The size that a file claims to have, without decoding it.
    pub(crate) fn claimed_size(bytes: &[u8]) -> Option<[u32; 2]> {
        if bytes.starts_with(ktx2::MAGIC) {
            return ktx2::size(bytes);
        }
        let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().ok()?;
        Some(reader.into_dimensions().ok()?.into())
    }

    /// Writes the picture as a PNG file, whatever the path's extension.
    pub fn save_png(&self, path: impl AsRef<Path>) -> Result<(), TextureError> {
        let path = path.as_ref();
        let error = |reason: &dyn fmt::Display| TextureError::Save {
            path: path.into(),
            reason: reason.to_string(),
        };
        if self.is_target() {
            return Err(error(&"a target texture has no pixels outside the device"));
        }
        let ([width, height], mut png) = (self.size, Vec::new());
        PngEncoder::new(&mut png)
            .write_image(
                bytemuck::cast_slice(&self.pixels),
                width,
                height,
                ExtendedColorType::Rgba8,
            )
            .map_err(|reason| error(&reason))?;
        std::fs::write(path, png).map_err(|reason| error(&reason))
    }

    /// This texture, sampled with `filter` where it is magnified.
    #[must_use]
    pub fn with_filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// This texture, sampled with `filter` where it is drawn smaller than it is. `mipmaps` is the filter between
    /// mipmap levels, or `None` for no mipmaps. Both are linear by default. A [`target`](Self::target) has no mipmaps.
    #[must_use]
    pub fn with_minification(self, filter: Filter, mipmaps: Option<Filter>) -> Self {
        Self { minification: (filter, mipmaps), ..self }
    }

    /// This texture with these horizontal and vertical wrap modes.
    #[must_use]
    pub fn with_wrap(self, across: Wrap, down: Wrap) -> Self {
        Self { wrap: [across, down], ..self }
    }

    /// The width and height in pixels.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// The pixels; none for a [`target`](Self::target).
    pub fn pixels(&self) -> &[Color] {
        &self.pixels
    }

    /// How it is sampled where it is magnified.
    pub fn filter(&self) -> Filter {
        self.filter
    }

    /// The two filters of [`with_minification`](Self::with_minification).
    pub fn minification(&self) -> (Filter, Option<Filter>) {
        self.minification
    }

    /// The horizontal and vertical wrap modes.
    pub fn wrap(&self) -> [Wrap; 2] {
        self.wrap
    }

    pub(crate) fn is_target(&self) -> bool {
        self.pixels.is_empty()
    }
}

impl fmt::Debug for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Texture").field("size", &self.size).finish_non_exhaustive()
    }
}
