//! Cameras. They are right-handed and look along their own -Z with +Y up, as in glTF. Depth is
//! reversed (1 at the near plane, 0 at the far one), which keeps it precise at any distance.

use glam::{Affine3A, Mat3A, Mat4, Vec2, Vec3, camera::rh::proj::directx};
use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Value, Written};
use spaces_spatial::{Frustum, Ray};

/// How a camera projects what it sees. As a component, it marks an entity as a camera.
///
/// ```
/// # use spaces_render::{Camera, Lens};
/// let world = Camera::new(Lens::perspective(60_f32.to_radians()), 16.0 / 9.0);
/// let hud = Camera::new(Lens::orthographic(720.0), 16.0 / 9.0);
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(spelling = spelling)]
#[non_exhaustive]
pub enum Lens {
    /// Far things look small.
    Perspective {
        /// The angle from the bottom of the view to its top, in radians.
        fov_y: f32,
        /// The distance to the near plane, above zero.
        near: f32,
        /// The distance to the far plane, if there is one.
        far: Option<f32>,
    },
    /// Things look the same size at any distance.
    Orthographic {
        /// The height of the view, in world units.
        height: f32,
        /// The distance to the near plane, which may be negative.
        near: f32,
        /// The distance to the far plane.
        far: f32,
    },
}

impl Lens {
    /// A perspective lens that sees from 0.1 units away to infinity.
    pub const fn perspective(fov_y: f32) -> Self {
        Self::Perspective { fov_y, near: 0.1, far: None }
    }

    /// An orthographic lens that sees 1,000 units ahead of the camera and as far behind it.
    pub const fn orthographic(height: f32) -> Self {
        Self::Orthographic { height, near: -1000.0, far: 1000.0 }
    }
}

impl Default for Lens {
    fn default() -> Self {
        Self::perspective(std::f32::consts::FRAC_PI_3)
    }
}

/// Lets a scene file leave out the kind of lens and its clipping planes, and warns about a lens
/// that could show nothing sensible.
fn spelling(written: &mut Written<'_>) -> Result<(), String> {
    let has = |written: &Written<'_>, name| written.fields.field(name).is_some();
    let was_flat = matches!(written.inherited, Value::Variant(name, _) if name == "Orthographic");
    if ["fov_y", "height", "near", "far"].iter().any(|name| has(written, name)) {
        let is_flat = has(written, "height") || (was_flat && !has(written, "fov_y"));
        let kind = if is_flat { "Orthographic" } else { "Perspective" };
        written.fields = Value::from_fields([(kind, written.fields.clone())]);
    }
    if !was_flat && let Some(flat) = written.remove("Orthographic") {
        let mut flat = Written::new(flat, &Value::None);
        for (plane, distance) in [("near", -1000.0), ("far", 1000.0)] {
            if !has(&flat, plane) {
                flat.set(plane, distance);
            }
        }
        written.set("Orthographic", flat.fields);
    }
    let number = |name| written.fields.field("Perspective")?.field(name)?.to::<f32>().ok();
    if number("far").is_some_and(|far| far <= number("near").unwrap_or(0.0)) {
        written.warnings.push("far: it must be beyond near, or else left out".into());
    }
    let (fov_y, near) = (number("fov_y"), number("near"));
    if let Some(angle) =
        fov_y.filter(|angle| !(f32::MIN_POSITIVE..std::f32::consts::PI).contains(angle))
    {
        let hint = format!(
            "fov_y: {angle} radians is no field of view; for degrees, write fov_y=\"{angle}deg\""
        );
        written.warnings.push(hint);
    }
    if near.is_some_and(|near| near <= 0.0) {
        written.warnings.push("near: it must be above zero, such as near=\"0.1\"".into());
    }
    Ok(())
}

/// A lens at a place in the world.
///
/// ```
/// # use spaces_render::{Camera, Lens, glam::{Vec2, Vec3}};
/// let camera = Camera::new(Lens::default(), 16.0 / 9.0).looking_from(Vec3::Z * 5.0, Vec3::ZERO);
/// assert_eq!(camera.ray(Vec2::splat(0.5)).direction, Vec3::NEG_Z);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Camera {
    /// Its projection.
    pub lens: Lens,
    /// The width of its view over the height.
    pub aspect: f32,
    /// The transform from the camera's local coordinates to the world.
    pub placement: Affine3A,
}

impl Camera {
    /// A camera at the origin that looks along -Z.
    pub const fn new(lens: Lens, aspect: f32) -> Self {
        Self { lens, aspect, placement: Affine3A::IDENTITY }
    }

    /// This camera with the position and rotation of `placement`. Its scale is ignored.
    pub fn placed(self, placement: Affine3A) -> Self {
        self.facing(
            placement.translation.into(),
            (-placement.z_axis).into(),
            placement.y_axis.into(),
        )
    }

    /// This camera at `eye`, looking at `target` with +Y up. Looking straight down, -Z is up.
    #[must_use]
    pub fn looking_from(self, eye: Vec3, target: Vec3) -> Self {
        self.facing(eye, target - eye, Vec3::Y)
    }

    fn facing(self, eye: Vec3, forward: Vec3, up: Vec3) -> Self {
        let back = (-forward).normalize_or(Vec3::Z);
        // If `up` is parallel to the view direction, the cross product is only rounding error and
        // must not be used as a direction.
        let across = up.normalize_or_zero().cross(back).reject_from_normalized(back);
        let right = (across.length_squared() > 1e-10).then(|| across.normalize());
        let right = right.unwrap_or_else(|| Vec3::NEG_Z.cross(back).normalize_or(Vec3::X));
        let matrix3 = Mat3A::from_cols(right.into(), back.cross(right).into(), back.into());
        Self { placement: Affine3A { matrix3, translation: eye.into() }, ..self }
    }

    /// The camera's position in the world.
    pub fn eye(&self) -> Vec3 {
        self.placement.translation.into()
    }

    /// The direction in which it looks.
    pub fn forward(&self) -> Vec3 {
        (-self.placement.z_axis).into()
    }

    /// The matrix from the camera's local coordinates to clip space, with +Y up and depth from 1 (near) to 0 (far).
    pub fn projection(&self) -> Mat4 {
        match self.lens {
            Lens::Perspective { fov_y, near, far: Some(far) } if far.is_finite() => {
                directx::perspective(fov_y, self.aspect, far, near)
            }
            Lens::Perspective { fov_y, near, .. } => {
                directx::perspective_infinite_reverse(fov_y, self.aspect, near)
            }
            Lens::Orthographic { height, near, far } => {
                let (x, y) = (height * self.aspect / 2.0, height / 2.0);
                directx::orthographic(-x, x, -y, y, far, near)
            }
        }
    }

    /// The matrix from the world to clip space.
    pub fn view_projection(&self) -> Mat4 {
        self.projection() * self.placement.inverse()
    }

    /// The region that the camera sees, in world coordinates.
    pub fn frustum(&self) -> Frustum {
        Frustum::from_camera(&self.projection(), &self.placement)
    }

    /// The line of sight through a point of the view, from (0, 0) at the top left to (1, 1). It
    /// starts on the near plane, and its direction is a unit vector.
    pub fn ray(&self, at: Vec2) -> Ray {
        let offset = Vec2::new((at.x - 0.5) * self.aspect, 0.5 - at.y);
        let (origin, direction) = match self.lens {
            Lens::Perspective { fov_y, near, .. } => {
                let direction = (offset * 2.0 * (fov_y / 2.0).tan()).extend(-1.0);
                (direction * near, direction)
            }
            Lens::Orthographic { height, near, .. } => {
                ((offset * height).extend(-near), Vec3::NEG_Z)
            }
        };
        Ray::new(
            self.placement.transform_point3(origin),
            self.placement.transform_vector3(direction).normalize(),
        )
    }
}
