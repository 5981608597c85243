//! From `Text` components to glyphs: shaping by cosmic-text, then placing in the world.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ahash::HashMap;
use cosmic_text::{
    Attrs, Buffer, CacheKey, CacheKeyFlags, Family, FontSystem, Metrics, Shaping, fontdb,
};
use glam::{Affine3A, Vec2, Vec3};
use spaces_ecs::{Entity, Space};
use spaces_spatial::{Aabb, SpatialIndex, Transform, update_index};

use super::atlas::{Atlas, Full};
use super::{Align, Glyph, Glyphs, Text};
use crate::{assets::Assets, camera::Camera, color::Color, handle::Handle, texture::Texture};

/// The size at which glyphs are shaped and drawn into the atlas, in pixels.
const EM: f32 = 48.0;
const LINE_HEIGHT: f32 = 1.2 * EM;

/// A shaped text is forgotten after this many batches that did not show it.
const LIFE: u64 = 64;

/// A glyph of a shaped text, in the atlas's pixels with Y down.
struct Shaped {
    key: CacheKey,
    /// From the left end of its line, and from half way down the whole text.
    at: Vec2,
    line_width: f32,
}

/// Shapes and batches [`Text`], in any script that its fonts have. It needs the feature `text`.
///
/// ```no_run
/// # use spaces_render::{glam::Affine3A, *};
/// # let (mut hud, mut assets) = (spaces_ecs::Space::new("hud"), Assets::new());
/// let mut typesetter = Typesetter::new([std::fs::read("fonts/sans.ttf")?]).ok_or("not a font")?;
/// hud.spawn(Text::new("Game over", 48.0));
///
/// let (camera, mut glyphs) = (Camera::new(Lens::orthographic(720.0), 16.0 / 9.0), Glyphs::new());
/// typesetter.batch(&camera, [(&mut hud, Affine3A::IDENTITY)], &mut assets, &mut glyphs);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Typesetter {
    fonts: FontSystem,
    family: String,
    atlas: Atlas,
    /// The atlas's name, and that of the one before it, which other views' glyphs may still be cut from.
    textures: [Handle<Texture>; 2],
    /// The first batch in which a full atlas may be started afresh.
    next_reset: u64,
    /// Each with the last batch that showed it.
    shaped: HashMap<String, (u64, Vec<Shaped>)>,
    batches: u64,
}

impl Typesetter {
    /// Takes the bytes of TrueType or OpenType files. The first is used, and the others where it lacks a letter.
    /// Returns `None` if there are none, or one is not a font.
    pub fn new(fonts: impl IntoIterator<Item = Vec<u8>>) -> Option<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let mut library = fontdb::Database::new();
        for font in fonts {
            let before = library.len();
            library.load_font_data(font);
            (library.len() > before).then_some(())?;
        }
        let family = library.faces().next()?.families.first()?.0.clone();
        Some(Self {
            fonts: FontSystem::new_with_locale_and_db("en-US".into(), library),
            family,
            atlas: Atlas::new(),
            textures: [(); 2]
                .map(|()| format!("glyph atlas {}", MADE.fetch_add(1, Relaxed)).into()),
            next_reset: 0,
            shaped: HashMap::default(),
            batches: 0,
        })
    }

    /// Replaces `glyphs` with the text that `camera` may see, and keeps its atlas in `assets` up to date. It
    /// calls [`update_index`] on each space that has any text.
    pub fn batch<'s>(
        &mut self,
        camera: &Camera,
        spaces: impl IntoIterator<Item = (&'s mut Space, Affine3A)>,
        assets: &mut Assets,
        glyphs: &mut Glyphs,
    ) {
        let (frustum, mut texts) = (camera.frustum(), Vec::new());
        for (space, placement) in
            spaces.into_iter().filter(|(space, _)| !space.view::<&Text>().is_empty())
        {
            update_index(space);
            let space: &'s Space = space;
            let index = space.resource::<SpatialIndex>().expect("it was just updated");
            for (entity, text, transform) in space.view::<(Entity, &Text, &Transform)>() {
                let world = placement * index.world_transform(entity, transform);
                let (mut right, mut down) = (world.x_axis * text.size, world.y_axis * -text.size);
                if text.faces_camera {
                    right = camera.placement.x_axis * right.length();
                    down = camera.placement.y_axis * -down.length();
                }
                // Shaping is too dear to do for what is far out of view, so this goes by the number of bytes.
                let reach = (right.length() + down.length()) * (text.text.len() + 1) as f32;
                if frustum
                    .intersects(&Aabb::from_center(world.translation.into(), Vec3::splat(reach)))
                {
                    texts.push((text, [world.translation, right / EM, down / EM].map(Vec3::from)));
                }
            }
        }
        let depth = |[origin, ..]: &[Vec3; 3]| origin.dot(camera.forward());
        texts.sort_by(|a, b| depth(&b.1).total_cmp(&depth(&a.1)));

        self.batches += 1;
        self.place(&texts, glyphs);
        if glyphs.left_out > 0 && self.batches >= self.next_reset {
            (self.atlas, self.next_reset) = (Atlas::new(), self.batches + LIFE);
            self.textures.reverse();
            self.place(&texts, glyphs);
        }
        self.shaped.retain(|_, (shown, _)| self.batches - *shown < LIFE);
        glyphs.atlas = (!glyphs.glyphs.is_empty()).then_some(self.textures[0]);
        if glyphs.atlas.is_some()
            && (std::mem::take(&mut self.atlas.is_changed) || assets.get(self.textures[0]).is_err())
        {
            assets.insert(self.textures[0], self.atlas.texture());
        }
    }

    /// Each text comes with its origin, and the steps of one pixel to the right and down.
    fn place(
        &mut self,
        texts: &[(&Text, [Vec3; 3])],
        Glyphs { glyphs, left_out, .. }: &mut Glyphs,
    ) {
        glyphs.clear();
        *left_out = 0;
        for &(text, [origin, right, down]) in texts {
            if !self.shaped.contains_key(&text.text) {
                self.shaped.insert(
                    text.text.clone(),
                    (0, shape(&mut self.fonts, &self.family, &text.text)),
                );
            }
            let (shown, shaped) = self.shaped.get_mut(&text.text).expect("it was just shaped");
            *shown = self.batches;
            let pivot = match text.align {
                Align::Left => 0.0,
                Align::Center => 0.5,
                Align::Right => 1.0,
            };
            for Shaped { key, at, line_width } in shaped {
                match self.atlas.cell(&mut self.fonts, *key) {
                    Ok(Some(cell)) => {
                        let at = *at + cell.offset - Vec2::X * pivot * *line_width;
                        glyphs.push(Glyph {
                            corner: origin + right * at.x + down * at.y,
                            sides: [right * cell.size.x, down * cell.size.y],
                            texels: [cell.corner, cell.corner + cell.size],
                            color: if cell.is_colored {
                                Color::WHITE.with_alpha(text.color.0[3])
                            } else {
                                text.color
                            },
                        });
                    }
                    Ok(None) => {}
                    Err(Full) => *left_out += 1,
                }
            }
        }
    }
}

fn shape(fonts: &mut FontSystem, family: &str, text: &str) -> Vec<Shaped> {
    let mut buffer = Buffer::new_empty(Metrics::new(EM, LINE_HEIGHT));
    let first = fonts.db().faces().next().expect("a typesetter has a font");
    let attributes =
        Attrs::new().family(Family::Name(family)).weight(first.weight).style(first.style);
    // cosmic-text ends lines only at CR and LF, and panics if paragraphs of two directions share one.
    let text = text.replace(['\u{1c}', '\u{1d}', '\u{1e}', '\u{85}', '\u{2028}', '\u{2029}'], "\n");
    buffer.set_text(&text, &attributes, Shaping::Advanced, Some(cosmic_text::Align::Left));
    buffer.shape_until_scroll(fonts, false);
    let middle = buffer.layout_runs().count() as f32 * LINE_HEIGHT / 2.0;
    let mut shaped = Vec::new();
    for line in buffer.layout_runs() {
        let left = line.glyphs.iter().map(|glyph| glyph.x).fold(f32::INFINITY, f32::min);
        shaped.extend(line.glyphs.iter().map(|glyph| {
            let flags = glyph.cache_key_flags | CacheKeyFlags::DISABLE_HINTING;
            let (key, ..) = CacheKey::new(
                glyph.font_id,
                glyph.glyph_id,
                EM,
                (0.0, 0.0),
                glyph.font_weight,
                flags,
            );
            let at = Vec2::new(glyph.x - left, line.line_y - middle + glyph.y);
            Shaped {
                key,
                at: at + Vec2::new(glyph.x_offset, -glyph.y_offset) * EM,
                line_width: line.line_w,
            }
        }));
    }
    shaped
}

impl fmt::Debug for Typesetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Typesetter").field("family", &self.family).finish_non_exhaustive()
    }
}
