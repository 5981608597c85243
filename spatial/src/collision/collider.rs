//! The component that makes an entity collide.

use glam::{Affine3A, Vec3};
use serde::{Deserialize, Serialize};
use spaces_ecs::{Component, Value, Written};

use super::solid::Solid;
use crate::components::transform::Bounds;
use crate::geometry::Aabb;

/// The shape of a [`Collider`], in its entity's own coordinates.
///
/// ```
/// # use spaces_spatial::{Collider, Shape};
/// let ball = Collider::new(Shape::Sphere(0.5));
/// let body = Collider::new(Shape::Capsule { radius: 0.4, length: 1.0 });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Shape {
    /// A box, which turns and stretches with the entity.
    Box(Aabb),
    /// A sphere of this radius around the entity's origin. The radius is multiplied by the largest of the entity's
    /// three scale factors.
    Sphere(f32),
    /// A cylinder with round ends, which stands along the Y axis with its middle at the entity's origin. The radius is
    /// multiplied by the larger of the entity's scales along X and Z.
    Capsule {
        /// The radius of the cylinder and of its ends.
        radius: f32,
        /// The length of the cylinder. The whole capsule is two radii longer.
        length: f32,
    },
}

impl Shape {
    /// This shape placed in the world, or `None` if the result is NaN or infinite, or the shape has a negative size.
    #[inline]
    pub(super) fn solid(&self, world: &Affine3A) -> Option<Solid> {
        let solid = match *self {
            Self::Box(local) => Solid::cuboid(local.is_valid().then_some(&local)?, world),
            Self::Sphere(radius) => Solid::sphere(radius, world),
            Self::Capsule { radius, length } => Solid::capsule(radius, length, world),
        };
        (!self.is_inside_out() && solid.bounds().is_valid()).then_some(solid)
    }

    #[inline]
    fn is_inside_out(&self) -> bool {
        match *self {
            Self::Box(local) => local.min.cmpgt(local.max).any(),
            Self::Sphere(radius) => radius < 0.0,
            Self::Capsule { radius, length } => radius < 0.0 || length < 0.0,
        }
    }
}

/// Makes an entity that has a [`Transform`](crate::Transform) take part in
/// [`detect_collisions`](crate::detect_collisions), and lets a [`Cast`](crate::Cast) hit it.
///
/// Two colliders collide only if each one's `mask` has a bit of the other's `layers`. The default is a
/// unit cube on the first layer that collides with every layer.
///
/// ```
/// # use spaces_spatial::{Collider, Shape};
/// const MONSTERS: u32 = 1 << 0;
/// const ARROWS: u32 = 1 << 1;
/// let arrow = Collider::new(Shape::Sphere(0.1)).with_layers(ARROWS, MONSTERS);
/// assert_eq!(arrow.mask & ARROWS, 0);
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[component(tracked, spelling = spelling)]
#[serde(default)]
#[non_exhaustive]
pub struct Collider {
    /// The collider's shape.
    pub shape: Shape,
    /// A bit for each layer that it is on.
    pub layers: u32,
    /// A bit for each layer that it collides with.
    pub mask: u32,
}

impl Collider {
    /// A collider on the first layer that collides with every layer.
    pub const fn new(shape: Shape) -> Self {
        Self { shape, layers: 1, mask: u32::MAX }
    }

    /// This collider on other `layers`, colliding with those in `mask`.
    #[must_use]
    pub const fn with_layers(self, layers: u32, mask: u32) -> Self {
        Self { layers, mask, ..self }
    }

    #[inline]
    pub(super) fn filter(&self) -> Filter {
        Filter { layers: self.layers, mask: self.mask }
    }
}

/// The layers and the mask of a collider, or the union of those of several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Filter {
    pub(super) layers: u32,
    pub(super) mask: u32,
}

impl Filter {
    #[inline]
    pub(super) fn agrees_with(self, other: Self) -> bool {
        self.mask & other.layers != 0 && other.mask & self.layers != 0
    }

    #[inline]
    pub(super) fn union(self, other: Self) -> Self {
        Self { layers: self.layers | other.layers, mask: self.mask | other.mask }
    }
}

impl Default for Collider {
    fn default() -> Self {
        Self::new(Shape::Box(Bounds::default().0))
    }
}

/// Lets a scene file leave out `<shape>`, and give a sphere's radius or a box's size.
fn spelling(written: &mut Written<'_>) -> Result<(), String> {
    for variant in ["Sphere", "Box", "Capsule"] {
        if let Some(shape) = written.remove(variant) {
            if written.fields.field("shape").is_some() {
                return Err("it has more than one shape".into());
            }
            written.set("shape", Value::from_fields([(variant, shape)]));
        }
    }
    let Some([(variant, given)]) = written.fields.field("shape").map(Value::fields) else {
        return Ok(());
    };
    let (variant, mut given) = (variant.clone(), Written::new(given.clone(), &Value::None));
    let shape = match &*variant {
        "Sphere" => given.take("radius")?.map(Shape::Sphere),
        "Box" => {
            let size =
                given.take::<Vec3>("size")?.map(|size| Aabb::from_center(Vec3::ZERO, size / 2.0));
            size.map(Shape::Box)
        }
        _ => None,
    };
    let is_inside_out = match shape {
        Some(shape) => shape.is_inside_out(),
        None if variant == "Capsule" => {
            let mut sizes = given.fields.fields().iter();
            sizes.any(|(_, size)| size.to::<f32>().is_ok_and(|size| size < 0.0))
        }
        None if variant == "Sphere" => given.fields.to::<f32>().is_ok_and(|radius| radius < 0.0),
        None => given.fields.to::<Aabb>().is_ok_and(|aabb| aabb.min.cmpgt(aabb.max).any()),
    };
    written.warnings.extend(
        is_inside_out.then(|| format!("this {variant} has a size below zero, and touches nothing")),
    );
    match (shape, given.fields.fields()) {
        (None, _) => {}
        (Some(shape), []) => {
            written.set("shape", Value::of(&shape).map_err(|error| error.to_string())?)
        }
        (Some(_), [(name, _), ..]) => {
            return Err(format!("{variant}: no field {name:?} beside its size"));
        }
    }
    Ok(())
}
