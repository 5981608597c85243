//! Frusta: an eye and any number of planes.
//!
//! Every plane held is finite. A plane that is not finite is left out, so a degenerate camera sees too much and
//! never too little.

use glam::{Affine3A, Mat4, Vec3, Vec4};

use super::{aabb::Aabb, placement::invert_unless_flat, plane::Plane};

/// Where the lines of sight of a [`Frustum`] come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Eye {
    /// A perspective view from this point.
    Point(Vec3),
    /// An orthographic view.
    Parallel {
        /// Where the camera stands.
        position: Vec3,
        /// The unit vector along which it looks.
        direction: Vec3,
    },
}

impl Eye {
    /// Where the camera stands.
    pub fn position(&self) -> Vec3 {
        match *self {
            Self::Point(position) | Self::Parallel { position, .. } => position,
        }
    }

    fn transformed(&self, transform: &Affine3A) -> Self {
        let position = transform.transform_point3(self.position());
        match *self {
            Self::Point(_) => Self::Point(position),
            Self::Parallel { direction, .. } => {
                let direction = transform.transform_vector3(direction).normalize_or_zero();
                Self::Parallel { position, direction }
            }
        }
    }
}

impl Default for Eye {
    fn default() -> Self {
        Self::Point(Vec3::ZERO)
    }
}

/// What an eye can see: the inside of a list of planes. With no planes it sees everything.
///
/// The methods that change a frustum reuse its memory.
///
/// ```
/// use spaces_spatial::glam::{Affine3A, Vec3, camera::rh::proj::directx};
/// use spaces_spatial::{Aabb, Frustum};
///
/// let projection = directx::perspective_infinite_reverse(1.0, 16.0 / 9.0, 0.1);
/// let frustum = Frustum::from_camera(&projection, &Affine3A::IDENTITY);
/// assert!(frustum.intersects(&Aabb::from_center(Vec3::NEG_Z * 5.0, Vec3::ONE)));
/// assert!(!frustum.intersects(&Aabb::from_center(Vec3::Z * 5.0, Vec3::ONE)));
/// ```
#[derive(Debug, Default, PartialEq)]
pub struct Frustum {
    eye: Eye,
    planes: Vec<Plane>,
}

impl Frustum {
    /// A frustum with these planes.
    pub fn new(eye: Eye, planes: impl IntoIterator<Item = Plane>) -> Self {
        let mut frustum = Self { eye, planes: Vec::new() };
        frustum.extend(planes);
        frustum
    }

    /// What a camera sees: see [`set_camera`](Self::set_camera).
    pub fn from_camera(projection: &Mat4, camera_to_world: &Affine3A) -> Self {
        let mut frustum = Self::default();
        frustum.set_camera(projection, camera_to_world);
        frustum
    }

    /// Sets this frustum to a camera's view. The camera looks along its own -Z, and the projection maps depth to
    /// `0..=1` in either direction, as for wgpu, Vulkan, Metal and Direct3D.
    ///
    /// The planes are the four sides, then the near plane, then the far plane unless it is at
    /// infinity.
    pub fn set_camera(&mut self, projection: &Mat4, camera_to_world: &Affine3A) {
        let [x, y, z, w] = [0, 1, 2, 3].map(|row| projection.row(row));
        let eye = if w.truncate() == Vec3::ZERO {
            Eye::Parallel { position: Vec3::ZERO, direction: Vec3::NEG_Z }
        } else {
            Eye::Point(Vec3::ZERO)
        };
        self.reset(eye.transformed(camera_to_world));
        let (near, far) = if z.z < 0.0 { (z, w - z) } else { (w - z, z) };
        // Each plane is transformed to the world separately. Extracting the planes from a combined view-projection
        // matrix would lose precision far from the origin.
        let normal_to_world = camera_to_world.matrix3.inverse().transpose();
        let position = self.eye.position();
        let to_world = |plane: Vec4| {
            let normal = normal_to_world * plane.truncate();
            Plane::from_coefficients(normal.extend(plane.w - normal.dot(position)))
        };
        self.extend([w + x, w - x, w + y, w - y, near, far].into_iter().filter_map(to_world));
    }

    /// Sets this frustum to `world`, expressed in the local coordinates of something placed by `local_to_world`. If
    /// that transform is singular, or nearly, the eye has no local position. The eye is then set to an
    /// [`Eye::Parallel`] whose position is NaN, which turns portal culling off, so that no wall hides anything.
    pub fn set_local(&mut self, world: &Self, local_to_world: &Affine3A) {
        self.reset(match invert_unless_flat(local_to_world) {
            Some(inverse) => world.eye.transformed(&inverse),
            None => Eye::Parallel { position: Vec3::NAN, direction: Vec3::NEG_Z },
        });
        self.extend(world.planes.iter().filter_map(|plane| plane.to_local(local_to_world)));
    }

    /// Moves the eye and removes all planes. Add new ones with [`extend`](Extend::extend).
    pub fn reset(&mut self, eye: Eye) {
        self.eye = eye;
        self.planes.clear();
    }

    /// Where it is seen from.
    #[inline]
    pub fn eye(&self) -> Eye {
        self.eye
    }

    /// Its planes, facing inwards.
    #[inline]
    pub fn planes(&self) -> &[Plane] {
        &self.planes
    }

    /// Whether the box may be visible: no single plane excludes it. The test is conservative: it can return true for a
    /// large box just outside a corner of the frustum.
    #[inline]
    pub fn intersects(&self, bounds: &Aabb) -> bool {
        !self.planes.iter().any(|plane| plane.excludes(bounds))
    }

    /// Whether all of the box is inside.
    #[inline]
    pub fn contains(&self, bounds: &Aabb) -> bool {
        self.planes.iter().all(|plane| plane.contains(bounds))
    }
}

impl Extend<Plane> for Frustum {
    fn extend<T: IntoIterator<Item = Plane>>(&mut self, planes: T) {
        let finite = |plane: &Plane| plane.normal.is_finite() && plane.offset.is_finite();
        self.planes.extend(planes.into_iter().filter(finite));
    }
}

impl Clone for Frustum {
    fn clone(&self) -> Self {
        Self { eye: self.eye, planes: self.planes.clone() }
    }

    fn clone_from(&mut self, source: &Self) {
        self.eye = source.eye;
        self.planes.clone_from(&source.planes);
    }
}
