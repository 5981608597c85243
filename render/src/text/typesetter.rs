//! From `Text` components to glyphs: shaping by cosmic-text, then placing in the world.

use std::fmt;
use std::sync::Arc;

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
    /// The glyph's position, measured from the left end of its line and from the vertical centre of
    /// the whole text.
    at: Vec2,
    line_width: f32,
}

/// A text in the world.
struct PlacedText<'a> {
    text: &'a Text,
    origin: Vec3,
    /// The world vectors that correspond to one atlas pixel to the right, and one pixel down.
    right: Vec3,
    down: Vec3,
    /// Orders texts of equal depth: the position of its space in the list, and its entity's index.
    rank: (usize, u32),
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
    /// The names of earlier atlases, which other views' glyphs may still use.
    retired: Vec<Arc<Handle<Texture>>>,
    /// The first batch in which a full atlas may be replaced by an empty atlas.
    next_reset: u64,
    /// A cache of shaped texts, each with the last batch that showed it.
    shaped: HashMap<String, (u64, Vec<Shaped>)>,
    batches: u64,
}

impl Typesetter {
    /// Takes the bytes of TrueType or OpenType files. The first is the main font, and the others
    /// are fallbacks for characters that it lacks. Returns `None` if there are no files, or if any
    /// file is not a font.
    pub fn new(fonts: impl IntoIterator<Item = Vec<u8>>) -> Option<Self> {
        let mut library = fontdb::Database::new();
        for font in fonts {
            let before = library.len();
            library.load_font_data(font);
            if library.len() == before {
                return None;
            }
        }
        let family = library.faces().next()?.families.first()?.0.clone();
        Some(Self {
            fonts: FontSystem::new_with_locale_and_db("en-US".into(), library),
            family,
            atlas: Atlas::new(),
            retired: Vec::new(),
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
        for (number, (space, placement)) in spaces.into_iter().enumerate() {
            if space.view::<&Text>().is_empty() {
                continue;
            }
            update_index(space);
            let space: &'s Space = space;
            let index = space.resource::<SpatialIndex>().expect("it was just updated");
            for (entity, text, transform) in space.view::<(Entity, &Text, &Transform)>() {
                let world = placement
                    * index.last_world_transform(entity).unwrap_or_else(|| transform.to_affine());
                let (mut right, mut down) = (world.x_axis * text.size, world.y_axis * -text.size);
                if text.faces_camera {
                    right = camera.placement.x_axis * right.length();
                    down = camera.placement.y_axis * -down.length();
                }
                // Shaping is too expensive to do for text that is far out of view, so estimate the
                // text's extent from its length in bytes.
                let reach = (right.length() + down.length()) * (text.text.len() + 1) as f32;
                if frustum
                    .intersects(&Aabb::from_center(world.translation.into(), Vec3::splat(reach)))
                {
                    let [origin, right, down] =
                        [world.translation, right / EM, down / EM].map(Vec3::from);
                    texts.push(PlacedText {
                        text,
                        origin,
                        right,
                        down,
                        rank: (number, entity.index()),
                    });
                }
            }
        }
        // Adding zero turns -0 into 0, which `total_cmp` would tell apart.
        let depth = |text: &PlacedText<'_>| text.origin.dot(camera.forward()) + 0.0;
        texts.sort_unstable_by(|a, b| depth(b).total_cmp(&depth(a)).then(a.rank.cmp(&b.rank)));

        self.batches += 1;
        self.place(&texts, glyphs);
        if glyphs.left_out > 0 && self.batches >= self.next_reset {
            self.retired.push(std::mem::replace(&mut self.atlas, Atlas::new()).name);
            self.next_reset = self.batches + LIFE;
            self.place(&texts, glyphs);
        }
        self.shaped.retain(|_, (shown, _)| self.batches - *shown < LIFE);
        glyphs.atlas = (!glyphs.glyphs.is_empty()).then(|| self.atlas.name.clone());
        if glyphs.atlas.is_some() {
            self.atlas.publish(assets);
        }
        for unused in self.retired.extract_if(.., |name| Arc::strong_count(name) == 1) {
            // The removal may fail, since an atlas that filled up within one batch was never inserted into the assets.
            _ = assets.remove(*unused);
        }
    }

    fn place(&mut self, texts: &[PlacedText<'_>], Glyphs { glyphs, left_out, .. }: &mut Glyphs) {
        glyphs.clear();
        *left_out = 0;
        for &PlacedText { text, origin, right, down, .. } in texts {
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
    // cosmic-text ends lines only at CR and LF, and panics if a left-to-right and a right-to-left paragraph share a
    // line. So turn Unicode's other separators into LF.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::camera::Lens;

    #[test]
    fn glyphs_keep_their_atlas_however_often_it_starts_afresh() {
        let fonts = egui::FontDefinitions::default();
        let font = fonts.font_data.values().map(|data| (*data.font).as_ref().to_vec());
        let (mut typesetter, mut assets) = (Typesetter::new(font).unwrap(), Assets::new());
        let camera = Camera::new(Lens::orthographic(8.0), 1.0);
        let mut show = |text: &str, assets: &mut Assets, glyphs: &mut Glyphs| {
            let mut space = Space::new("hud");
            space.spawn(Text::new(text, 1.0));
            typesetter.atlas.pretend_to_be_full();
            typesetter.next_reset = 0;
            typesetter.batch(&camera, [(&mut space, Affine3A::IDENTITY)], assets, glyphs);
        };
        let (mut sign, mut chat) = (Glyphs::new(), Glyphs::new());
        show("a", &mut assets, &mut sign);
        let picture = assets.get(sign.atlas().unwrap()).unwrap().clone();
        ["b", "c", "d"].into_iter().for_each(|text| show(text, &mut assets, &mut chat));
        assert_eq!(assets.get(sign.atlas().unwrap()), Ok(&picture));
        assert_eq!(assets.handles::<Texture>().len(), 2);

        drop(sign);
        show("d", &mut assets, &mut chat);
        assert_eq!(assets.handles::<Texture>(), [chat.atlas().unwrap()]);
    }
}
