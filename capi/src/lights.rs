//! Point and spot lights.

use spaces_render::{Color, Light, PlacedLight};

use crate::entities::sp_entity;
use crate::lease::sp_space;
use crate::pointers::given;
use crate::spatial::sp_vec3;
use crate::status::{SP_INVALID, call, fail, sp_status};

/// A lamp at an entity's place.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_light {
    /// As 0xRRGGBBAA, in sRGB.
    pub color: u32,
    /// How bright it is one unit away.
    pub intensity: f32,
    /// The distance at which it has faded to nothing.
    pub range: f32,
    /// For a spot, the angle from the entity's -Z at which it starts to fade, in radians.
    pub inner_angle: f32,
    /// The angle at which a spot is gone, or 0 for a light that shines in every direction.
    pub outer_angle: f32,
}

/// A lamp in the world.
#[repr(C)]
pub struct sp_placed_light {
    /// The lamp, with its range in the world's units.
    pub light: sp_light,
    /// Where it is.
    pub position: sp_vec3,
    /// The unit vector along which a spot shines.
    pub direction: sp_vec3,
}

impl From<&PlacedLight> for sp_placed_light {
    fn from(placed: &PlacedLight) -> Self {
        let Light { color, intensity, range, cone, .. } = placed.light;
        let (color, [inner_angle, outer_angle]) =
            (u32::from_be_bytes(color.0), cone.unwrap_or_default());
        Self {
            light: sp_light { color, intensity, range, inner_angle, outer_angle },
            position: placed.position.into(),
            direction: placed.direction.into(),
        }
    }
}

/// Gives an entity a lamp, for sp_batch_stage to find. The entity gains a transform if it has none. If you also give it
/// bounds that cover the lamp's range, the lamp is culled by rooms and portals.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_light(
    space: sp_space,
    entity: sp_entity,
    light: Option<&sp_light>,
) -> sp_status {
    call(|| {
        let &sp_light { color, intensity, range, inner_angle, outer_angle } =
            given(light, "light")?;
        if !(intensity.is_finite() && range > 0.0 && (0.0..=outer_angle).contains(&inner_angle)) {
            return fail(
                SP_INVALID,
                "a light needs a finite intensity, a range above 0, and an inner angle from 0 to its outer one",
            );
        }
        let mut light = Light::point(Color(color.to_be_bytes()), intensity, range);
        if outer_angle > 0.0 {
            light = light.with_cone(inner_angle, outer_angle);
        }
        Ok(space.restructure()?.insert(entity.get(), light)?)
    })
}
