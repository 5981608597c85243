//! What lights a view: the sun and the sky, and lamps.

use glam::Vec3;
use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Entity, Space, Written};
use spaces_spatial::{Aabb, Bounds, Transform};

use crate::color::Color;

/// The shading model: how surfaces respond to light.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Shading {
    /// Every surface is matt, and light brighter than white is clipped.
    Simple,
    /// glTF's model, with all of a [`Material`](crate::Material), a sky to reflect, and tone mapping.
    #[default]
    Physical,
}

/// A sun, the light of the sky and the ground, and fog. A space can keep it, as a resource or on an entity.
///
/// ```
/// # use spaces_render::{Color, Lighting};
/// let mut dusk = Lighting::default();
/// dusk.sun = Color::hex(0xff9050);
/// (dusk.fog, dusk.fog_range) = (Color::hex(0x302040), [20.0, 80.0]);
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::Lighting", spelling = spelling)]
#[serde(default)]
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
    /// The colour that things fade to, unlit ones too. Its alpha is the fog's greatest opacity: 0, the default, is no
    /// fog.
    pub fog: Color,
    /// The distances from the eye at which the fading starts and ends.
    pub fog_range: [f32; 2],
    /// The shading model.
    pub shading: Shading,
    /// Multiplies all light in physical shading, before tone mapping.
    pub exposure: f32,
    /// How far from the eye a [`Stage`](crate::Stage) draws the sun's shadows. The default, 0,
    /// turns shadows off.
    pub shadow_distance: f32,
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
            shading: Shading::default(),
            exposure: 1.0,
            shadow_distance: 0.0,
        }
    }
}

impl Lighting {
    /// The space's `Lighting` resource, or else the `Lighting` component of the entity with the
    /// lowest index.
    pub fn of(space: &Space) -> Option<Self> {
        // Choose by index, because the first result of a query would change whenever an entity
        // moved to another table.
        let on_entity =
            || space.view::<(Entity, &Self)>().into_iter().min_by_key(|(entity, _)| entity.index());
        space.resource().or_else(|| Some(on_entity()?.1)).copied()
    }
}

/// Warns of a scene file whose sun has no direction.
fn spelling(written: &mut Written<'_>) -> Result<(), String> {
    let to_sun = written.fields.field("to_sun").and_then(|value| value.to::<Vec3>().ok());
    if to_sun == Some(Vec3::ZERO) {
        written
            .warnings
            .push("to_sun: it has no direction; for no sun, write sun=\"#000000\"".into());
    }
    Ok(())
}

/// A point or spot light at an entity's place. A [`Stage`](crate::Stage) finds those that reach its view. It
/// casts no shadow.
///
/// ```
/// # use spaces_render::{Color, Light};
/// let torch = Light::point(Color::hex(0xffb060), 8.0, 12.0);
/// spaces_ecs::Space::new("cellar").spawn((torch, torch.bounds()));
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(name = "render::Light", requires(Transform))]
#[serde(default)]
#[non_exhaustive]
pub struct Light {
    /// Its colour.
    pub color: Color,
    /// The brightness one unit away, as a multiple of a sun of the same colour. It falls with the
    /// square of distance.
    pub intensity: f32,
    /// The distance at which it has faded to nothing, in the space's units.
    pub range: f32,
    /// For a spot light, the inner and outer angles from the entity's -Z, in radians. The light
    /// fades out between them.
    pub cone: Option<[f32; 2]>,
}

impl Light {
    /// A light that shines in every direction.
    pub const fn point(color: Color, intensity: f32, range: f32) -> Self {
        Self { color, intensity, range, cone: None }
    }

    /// This light as a spot.
    #[must_use]
    pub const fn with_cone(self, inner: f32, outer: f32) -> Self {
        Self { cone: Some([inner, outer]), ..self }
    }

    /// The box that the light reaches. If the entity has `Bounds` at least this large, the light is
    /// culled by portals too. Otherwise it is culled by the frustum alone.
    pub fn bounds(&self) -> Bounds {
        Bounds(Aabb::from_center(Vec3::ZERO, Vec3::splat(self.range)))
    }
}

impl Default for Light {
    fn default() -> Self {
        Self::point(Color::WHITE, 5.0, 10.0)
    }
}

/// A [`Light`] in the world.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlacedLight {
    /// The light, with its range in the world's units.
    pub light: Light,
    /// Where it is.
    pub position: Vec3,
    /// The unit vector along which a spot shines.
    pub direction: Vec3,
}
