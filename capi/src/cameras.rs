//! The camera that C describes, as a frustum for the spatial index or as a camera for the drawing layer.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::f32::consts::PI;
use std::mem::offset_of;

#[cfg(feature = "drawing")]
use spaces_render::{Camera, Lens};
use spaces_spatial::glam::camera::rh::proj::directx;
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{Frustum, Transform};

use crate::pointers::growable;
use crate::spatial::sp_vec3;
use crate::status::{Result, SP_INVALID, fail};

/// A right-handed camera.
#[repr(C)]
pub struct sp_camera {
    /// sizeof(sp_camera).
    pub struct_size: usize,
    /// Where it stands.
    pub eye: sp_vec3,
    /// A point that it looks at.
    pub target: sp_vec3,
    /// Roughly where the top of the view is. All zeros is +Y.
    pub up: sp_vec3,
    /// The angle from the bottom of the view to its top, in radians, or 0 for an orthographic camera.
    pub fov_y: f32,
    /// For an orthographic camera, the height of the view.
    pub height: f32,
    /// The view's width over its height.
    pub aspect: f32,
    /// The distance to the near plane.
    pub near_plane: f32,
    /// The distance to the far plane. In perspective, 0 is none.
    pub far_plane: f32,
}

impl sp_camera {
    /// Copies the caller's camera, and checks its numbers.
    ///
    /// # Safety
    /// The contract.
    pub(crate) unsafe fn read(camera: *const Self) -> Result<Self> {
        // SAFETY: the caller's contract.
        let camera = unsafe { growable(camera, offset_of!(Self, far_plane) + size_of::<f32>()) }?;
        let Self { fov_y, height, aspect, near_plane: near, far_plane: far, .. } = camera;
        let has_lens = if camera.is_orthographic() {
            height > 0.0 && far > near
        } else {
            fov_y > 0.0 && fov_y < PI && near > 0.0 && (far == 0.0 || far > near)
        };
        if !has_lens {
            return fail(
                SP_INVALID,
                "a camera needs a field of view below pi radians and a near plane above 0, or a height; and a far plane beyond the near one",
            );
        }
        let forward = Vec3::from(camera.target) - Vec3::from(camera.eye);
        if !(aspect > 0.0 && forward.try_normalize().is_some()) {
            return fail(
                SP_INVALID,
                "a camera needs an aspect above 0, and a target away from its eye",
            );
        }
        Ok(camera)
    }

    fn is_orthographic(&self) -> bool {
        self.fov_y == 0.0
    }

    fn placement(&self) -> Affine3A {
        let up = Vec3::from(self.up).normalize_or(Vec3::Y);
        Transform::from_translation(self.eye.into()).looking_at(self.target.into(), up).to_affine()
    }

    /// What the camera sees. This does not use the drawing layer's `Camera`, since the library may lack that layer.
    pub(crate) fn frustum(&self) -> Frustum {
        let &Self { fov_y, height, aspect, near_plane: near, far_plane: far, .. } = self;
        // Depth is reversed, as in the drawing layer, so the far plane comes before the near one.
        let projection = if self.is_orthographic() {
            let (x, y) = (height * aspect / 2.0, height / 2.0);
            directx::orthographic(-x, x, -y, y, far, near)
        } else if far.is_finite() && far > 0.0 {
            directx::perspective(fov_y, aspect, far, near)
        } else {
            directx::perspective_infinite_reverse(fov_y, aspect, near)
        };
        Frustum::from_camera(&projection, &self.placement())
    }

    #[cfg(feature = "drawing")]
    pub(crate) fn for_drawing(&self) -> Camera {
        let &Self { fov_y, height, aspect, near_plane: near, far_plane: far, .. } = self;
        let lens = if self.is_orthographic() {
            Lens::Orthographic { height, near, far }
        } else {
            Lens::Perspective { fov_y, near, far: (far > 0.0).then_some(far) }
        };
        Camera::new(lens, aspect).placed(self.placement())
    }
}
