//! The glyph atlas: a texture that holds each glyph once, in rows. It grows downwards, so no glyph
//! moves until the atlas is full.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ahash::HashMap;
use cosmic_text::{CacheKey, FontSystem, SwashCache, SwashContent};
use glam::{UVec2, Vec2};

use crate::{
    assets::Assets,
    color::Color,
    handle::Handle,
    texture::{Texture, Wrap},
};

const WIDTH: u32 = 2048;
const MOST_HEIGHT: u32 = 4096;

/// The transparent pixels around each glyph, which stop its neighbours from bleeding into it in the smaller mipmaps.
const PADDING: u32 = 4;

/// The background is transparent white, so that filtering does not darken the edges of glyphs.
const CLEAR: Color = Color::WHITE.with_alpha(0);

/// A glyph's rectangle, padding included, in pixels with Y down.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub corner: Vec2,
    pub size: Vec2,
    /// From the glyph's origin to the rectangle's top left corner.
    pub offset: Vec2,
    /// Whether it has colours of its own, as an emoji has.
    pub is_colored: bool,
}

pub(super) struct Full;

pub(super) struct Atlas {
    /// The atlas's name as a texture asset. No other atlas ever has this name, so old glyphs never sample the wrong
    /// texture.
    pub name: Arc<Handle<Texture>>,
    rasteriser: SwashCache,
    pixels: Vec<Color>,
    /// `None` for a glyph with no ink, such as a space.
    cells: HashMap<CacheKey, Option<Cell>>,
    /// The top left corner of the next cell.
    next: UVec2,
    /// The Y at which the next row of cells starts.
    bottom: u32,
    /// The stamp (version number) that each `Assets` gave the texture when the current pixels were inserted into it. An
    /// `Assets` whose texture has one of these stamps is up to date.
    published: Vec<u64>,
}

impl Atlas {
    pub fn new() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (pixels, cells) = Default::default();
        Self {
            name: Arc::new(format!("glyph atlas {}", MADE.fetch_add(1, Relaxed)).into()),
            rasteriser: SwashCache::new(),
            pixels,
            cells,
            next: UVec2::ZERO,
            bottom: 0,
            published: Vec::new(),
        }
    }

    pub fn cell(&mut self, fonts: &mut FontSystem, key: CacheKey) -> Result<Option<Cell>, Full> {
        if let Some(&cell) = self.cells.get(&key) {
            return Ok(cell);
        }
        let image = self.rasteriser.get_image_uncached(fonts, key);
        let Some(image) =
            image.filter(|image| !image.data.is_empty() && image.placement.width < WIDTH / 2)
        else {
            self.cells.insert(key, None);
            return Ok(None);
        };
        let size = UVec2::new(image.placement.width, image.placement.height) + 2 * PADDING;
        let corner =
            if self.next.x + size.x > WIDTH { UVec2::new(0, self.bottom) } else { self.next };
        if corner.y + size.y > MOST_HEIGHT {
            return Err(Full);
        }
        (self.next, self.bottom) = (corner + UVec2::X * size.x, self.bottom.max(corner.y + size.y));
        self.pixels.resize((WIDTH * self.bottom.next_power_of_two()) as usize, CLEAR);

        let is_colored = image.content != SwashContent::Mask;
        let pixel = |bytes: &[u8]| bytes.try_into().map_or(CLEAR.with_alpha(bytes[0]), Color);
        for (number, bytes) in (0..).zip(image.data.chunks(if is_colored { 4 } else { 1 })) {
            let at = corner
                + PADDING
                + UVec2::new(number % image.placement.width, number / image.placement.width);
            self.pixels[(at.y * WIDTH + at.x) as usize] = pixel(bytes);
        }
        let offset =
            Vec2::new(image.placement.left as f32, -image.placement.top as f32) - PADDING as f32;
        let cell = Cell { corner: corner.as_vec2(), size: size.as_vec2(), offset, is_colored };
        self.cells.insert(key, Some(cell));
        self.published.clear();
        Ok(Some(cell))
    }

    #[cfg(test)]
    pub fn pretend_to_be_full(&mut self) {
        (self.next, self.bottom) = (UVec2::new(WIDTH, MOST_HEIGHT), MOST_HEIGHT);
    }

    /// Inserts the texture into `assets`, unless they already have its current version. The atlas
    /// must hold a glyph.
    pub fn publish(&mut self, assets: &mut Assets) {
        /// Limits the length of `published`, which would otherwise grow for ever in a program that makes a new `Assets`
        /// for every frame.
        const MOST_STAMPS: usize = 16;

        if assets.stamped(*self.name).is_ok_and(|(stamp, _)| self.published.contains(&stamp)) {
            return;
        }
        let texture = Texture::new(WIDTH, self.pixels.len() as u32 / WIDTH, self.pixels.clone());
        let texture = texture.expect("whole rows, within the limits");
        assets.insert(*self.name, texture.with_wrap(Wrap::Clamp, Wrap::Clamp));
        self.published.truncate(MOST_STAMPS - 1);
        self.published.insert(0, assets.revision);
    }
}
