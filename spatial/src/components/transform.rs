//! `Transform` and `Bounds`: the two components that put an entity in its space's spatial index.

use glam::{Affine3A, Mat3, Quat, Vec3};
use serde::{Deserialize, Serialize};
use spaces_ecs::Component;

use crate::geometry::Aabb;
use crate::geometry::placement::compose_one;

/// Where an entity is, relative to its parent if it has one: scaled, then rotated, then moved.
///
/// [`world_transform`](crate::world_transform) combines it with those of
/// its ancestors. In a file, any field may be left out.
///
/// ```
/// use spaces_spatial::{Transform, glam::Vec3};
///
/// let camera = Transform::from_translation(Vec3::X).looking_at(Vec3::ZERO, Vec3::Y);
/// assert!(camera.forward().abs_diff_eq(Vec3::NEG_X, 1e-6));
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked, spelling = super::spelling::transform)]
#[serde(default)]
#[repr(C)]
pub struct Transform {
    /// Its position.
    pub translation: Vec3,
    /// Its orientation, as a quaternion of any length but zero.
    pub rotation: Quat,
    /// Its size along each of its own axes. A negative scale mirrors it.
    pub scale: Vec3,
}

impl Transform {
    /// Leaves everything where it is. This is the default.
    pub const IDENTITY: Self = Self::from_translation(Vec3::ZERO);

    /// At a position, neither rotated nor scaled.
    #[inline]
    pub const fn from_translation(translation: Vec3) -> Self {
        Self { translation, rotation: Quat::IDENTITY, scale: Vec3::ONE }
    }

    /// Turned so that its -Z points at `target`, with its +Y as near to `up` as can be. A target
    /// at its own position leaves it as it is.
    #[must_use]
    pub fn looking_at(self, target: Vec3, up: Vec3) -> Self {
        let back = self.translation - target;
        let Some(back) = (back / back.abs().max_element()).try_normalize() else { return self };
        // If `up` is parallel to the view, the cross product is only rounding error and has no meaningful direction.
        let across = (up / up.abs().max_element()).cross(back).reject_from_normalized(back);
        let right = match across.length_squared() > 1e-10 {
            true => across.normalize(),
            false => back.any_orthonormal_vector(),
        };
        Self { rotation: Quat::from_mat3(&Mat3::from_cols(right, back.cross(right), back)), ..self }
    }

    /// The unit vector along its -Z, which is where a camera looks.
    #[inline]
    pub fn forward(&self) -> Vec3 {
        self.rotation.normalize() * Vec3::NEG_Z
    }

    /// This transform as an affine matrix.
    #[inline]
    pub fn to_affine(&self) -> Affine3A {
        compose_one(self.translation.into(), self.rotation.into(), self.scale.into())
    }
}

impl Default for Transform {
    fn default() -> Self {
        Self::IDENTITY
    }
}

impl From<Transform> for Affine3A {
    #[inline]
    fn from(transform: Transform) -> Self {
        transform.to_affine()
    }
}

/// The box around an entity, in its own coordinates. An entity with this and a [`Transform`] is in
/// its space's [`SpatialIndex`](crate::SpatialIndex). The default is a unit cube around the origin.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Aabb, Bounds, Transform, glam::Vec3};
///
/// // A pillar that is one unit wide and four high, and stands on its entity's origin.
/// let pillar = Bounds(Aabb::new(Vec3::new(-0.5, 0.0, -0.5), Vec3::new(0.5, 4.0, 0.5)));
/// let mut temple = Space::new("temple");
/// temple.spawn((Transform::from_translation(Vec3::X * 10.0), pillar));
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked)]
#[serde(transparent)]
#[repr(transparent)]
pub struct Bounds(pub Aabb);

impl Default for Bounds {
    fn default() -> Self {
        Self(Aabb::from_center(Vec3::ZERO, Vec3::splat(0.5)))
    }
}
