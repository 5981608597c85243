//! Cascaded shadow maps: the squares, seen from the sun, that a view's shadow maps cover.
//!
//! Each cascade covers a slice of the view frustum. Its size does not depend on where the camera
//! looks, and it moves by whole texels, so shadows do not shimmer. A point is shaded by the first
//! cascade that contains it.
//!
//! There are three cascades of 2,048² texels. They end at 14%, 40% and all of `shadow_distance`, or of the distance to
//! the far plane if that is less. Shadows fade over the last fifth. The objects that cast shadows are found by a second
//! query of the spatial index, after the camera's.

use glam::{Mat3A, Vec2, Vec3, Vec3A, Vec4};
use spaces_spatial::{Aabb, Eye, Frustum, Plane};

use crate::{
    camera::{Camera, Lens},
    lighting::Lighting,
};

pub(crate) const CASCADES: usize = 3;

/// The width and height of each shadow map, in texels.
pub(crate) const MAP_SIDE: u32 = 2048;

/// Where each slice ends, as a fraction of the distance that shadows reach.
const SLICES: [f32; CASCADES] = [0.14, 0.4, 1.0];

/// How far, in texels, a shadow lookup may sample from the point that it shades. `shadow` in
/// `stage.wgsl` stays within this margin.
const MARGIN: f32 = 6.0;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "the back end reads the rest"))]
pub(crate) struct Cascades {
    /// The rotation from the world to *sun space*, the coordinate system whose +Z points at the sun.
    pub to_sun: Mat3A,
    /// The X of each square's centre in sun space, with one cascade in each SIMD lane. The fourth lane is not used.
    pub x: Vec4,
    /// The Y of each square's centre, laid out like `x`.
    pub y: Vec4,
    /// The half-width of each square, laid out like `x`.
    pub half: Vec4,
    /// The lowest Z of anything in view, in sun space.
    pub floor: f32,
    pub camera: Camera,
    pub distance: f32,
}

impl Cascades {
    /// Fits the cascades to the view, or returns `None` if there are no shadows. Sets `casters` to
    /// the region from which an object can cast a shadow into the view.
    pub(super) fn new(camera: &Camera, lighting: &Lighting, casters: &mut Frustum) -> Option<Self> {
        let (near, far) = match camera.lens {
            Lens::Perspective { near, far, .. } => (near, far.unwrap_or(f32::INFINITY)),
            Lens::Orthographic { near, far, .. } => (near.max(-lighting.shadow_distance), far),
        };
        let (z, distance) = (lighting.to_sun.try_normalize()?, lighting.shadow_distance.min(far));
        if !(lighting.shadow_distance > 0.0 && distance > near && distance.is_finite()) {
            return None;
        }
        let (right, up) = z.any_orthonormal_pair();
        let to_sun = Mat3A::from_cols(right.into(), up.into(), z.into()).transpose();
        let half_view = |depth: f32| {
            let height = match camera.lens {
                Lens::Perspective { fov_y, .. } => depth * (fov_y / 2.0).tan(),
                Lens::Orthographic { height, .. } => height / 2.0,
            };
            Vec2::new(height * camera.aspect, height)
        };
        let (mut x, mut y, mut half, mut start) = (Vec4::ZERO, Vec4::ZERO, Vec4::NAN, near);
        for (lane, fraction) in SLICES.into_iter().enumerate() {
            // The smallest sphere around the slice is centred at the depth that is equally far from
            // the slice's near and far corners.
            let end = near + (distance - near) * fraction;
            let [inner, outer] = [start, end].map(|depth| half_view(depth).length_squared());
            let depth = ((start + end) / 2.0 + (outer - inner) / (2.0 * (end - start))).min(end);
            half[lane] =
                ((end - depth).powi(2) + outer).sqrt() * (1.0 + 4.0 * MARGIN / MAP_SIDE as f32);
            let texel = 2.0 * half[lane] / MAP_SIDE as f32;
            let middle =
                (to_sun * (camera.eye() + camera.forward() * depth) / texel).round() * texel;
            (x[lane], y[lane], start) = (middle.x, middle.y, end);
        }

        let corners = [near, distance].into_iter().flat_map(|depth| {
            let signs = [Vec2::ONE, Vec2::NEG_ONE, Vec2::new(1.0, -1.0), Vec2::new(-1.0, 1.0)];
            signs.map(|sign| {
                to_sun * camera.placement.transform_point3((half_view(depth) * sign).extend(-depth))
            })
        });
        let Aabb { min, max } = Aabb::from_points(corners);
        let slack = MARGIN * 2.0 * half[CASCADES - 1] / MAP_SIDE as f32;
        // A plane of the view frustum also bounds the casters if the sun is on its inner side,
        // because an object outside that plane casts its shadow further outside.
        casters.set_camera(&camera.projection(), &camera.placement);
        let sides: [_; 4] = std::array::from_fn(|side| casters.planes().get(side).copied());
        let end = Plane {
            normal: -camera.forward(),
            offset: camera.forward().dot(camera.eye()) + distance,
        };
        let around = [(right, -min.x), (-right, max.x), (up, -min.y), (-up, max.y), (z, -min.z)];
        let planes =
            sides.into_iter().flatten().chain([end]).filter(|plane| plane.normal.dot(z) >= 0.0);
        let planes = planes.chain(around.map(|(normal, offset)| Plane { normal, offset }));
        casters.reset(Eye::Parallel { position: camera.eye(), direction: -z });
        casters.extend(planes.map(|plane| Plane { offset: plane.offset + slack, ..plane }));
        Some(Self { to_sun, x, y, half, floor: min.z - slack, camera: *camera, distance })
    }

    /// Returns a bit for each cascade in which an object of this radius is large enough to show.
    #[inline(always)]
    pub(super) fn showing(&self, radius: f32) -> u32 {
        Vec4::splat(radius).cmpgt(self.half * (1.4 / MAP_SIDE as f32)).bitmask()
    }

    /// Returns a bit for each cascade in which the shader may look up the shadow of an object
    /// inside this sphere.
    #[inline(always)]
    pub(super) fn reached_by(&self, center: Vec3A, radius: f32) -> u32 {
        let texel = self.half * (2.0 / MAP_SIDE as f32);
        let Vec3 { x, y, .. } = (self.to_sun * center).into();
        let away = (self.x - x).abs().max((self.y - y).abs());
        let touches = away.cmplt(self.half + radius).bitmask();
        // If one cascade contains the whole sphere with room to spare, its shadow is never looked
        // up in a later cascade. The fourth lane's size is NaN, which fails both comparisons.
        let holds = (away + radius).cmplt(self.half - 2.0 * MARGIN * texel[CASCADES - 1]).bitmask();
        let up_to_first_holder = holds ^ holds.wrapping_sub(1);
        touches & up_to_first_holder
    }
}
