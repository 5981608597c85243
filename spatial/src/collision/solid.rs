//! Colliders' shapes as placed in the world, and the exact tests between them.

use glam::{Affine3A, DMat3, DVec3, Mat3A, Vec3, Vec3A};

use super::obstacle::Obstacle;
use crate::geometry::{Aabb, Outline, Segment};

/// A box at any angle with its edges rounded by `radius`. Its three half-extent vectors are called *arms*. This one
/// form covers every shape: a box has a radius of zero, a sphere has three zero arms, and a capsule has only the second
/// arm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Solid {
    pub(super) center: Vec3,
    pub(super) radius: f32,
    /// The half-extent vectors, from the centre to the middles of three faces.
    pub(super) arms: [Vec3; 3],
}

impl Solid {
    #[inline]
    pub(super) fn point(center: Vec3) -> Self {
        Self { center, ..Self::default() }
    }

    #[inline]
    pub(super) fn cuboid(local: &Aabb, world: &Affine3A) -> Self {
        let (half, axes) = (local.half_size(), world.matrix3);
        let [a, b, c] = [axes.x_axis * half.x, axes.y_axis * half.y, axes.z_axis * half.z];
        let arms = [a.into(), b.into(), c.into()];
        Self { center: world.transform_point3(local.center()), radius: 0.0, arms }
    }

    /// An uneven scale makes the sphere grow by the largest of the three factors.
    #[inline]
    pub(super) fn sphere(radius: f32, world: &Affine3A) -> Self {
        let Mat3A { x_axis: x, y_axis: y, z_axis: z } = world.matrix3;
        Self { radius: radius * longest([x, y, z]), ..Self::point(world.translation.into()) }
    }

    /// The capsule stretches along its own Y axis, and its radius grows by the larger of the other two scales.
    #[inline]
    pub(super) fn capsule(radius: f32, length: f32, world: &Affine3A) -> Self {
        let Mat3A { x_axis: x, y_axis: y, z_axis: z } = world.matrix3;
        let arms = [Vec3::ZERO, Vec3::from(y) * (length / 2.0), Vec3::ZERO];
        Self { center: world.translation.into(), radius: radius * longest([x, z, z]), arms }
    }

    #[inline]
    pub(super) fn bounds(&self) -> Aabb {
        let [a, b, c] = self.arms;
        Aabb::from_center(self.center, a.abs() + b.abs() + c.abs() + self.radius)
    }

    #[inline]
    pub(super) fn is_round(&self) -> bool {
        self.arms == [Vec3::ZERO; 3]
    }

    /// Whether the two overlap or touch. With a capsule, rounding may depend on which is `self`.
    pub(super) fn touches(&self, other: &Self) -> bool {
        let (ball, rest) = match (self.is_round(), other.is_round()) {
            (false, false) if self.radius + other.radius > 0.0 => {
                return Obstacle::new(self, other).overlap().is_some();
            }
            (false, false) => return !self.separated(other, other.center - self.center),
            (true, _) => (self, other),
            (false, true) => (other, self),
        };
        let reach = self.radius + other.radius;
        let gap = rest.gap_squared((ball.center - rest.center).as_dvec3());
        // Compare in `f64`, where no square overflows. The slack ensures that shapes which touch in `f32` also
        // touch here.
        gap <= f64::from(reach).powi(2) * (1.0 + f64::from(f32::EPSILON))
    }

    /// The square of the distance from the box to a point given relative to its centre.
    fn gap_squared(&self, point: DVec3) -> f64 {
        let arms @ [a, b, c] = self.arms.map(|arm| arm.as_dvec3());
        let is_skew =
            |u: DVec3, v: DVec3| u.dot(v).powi(2) > 1e-10 * u.length_squared() * v.length_squared();
        if is_skew(a, b) || is_skew(b, c) || is_skew(c, a) {
            return sheared_gap_squared(arms, point);
        }
        let arms = arms.into_iter().filter(|arm| arm.length_squared() > 0.0);
        let along = arms.map(|arm| (arm, point.dot(arm) / arm.length_squared()));
        let (gap, inside) = along.fold((point, 0), |(gap, inside), (arm, along)| {
            (gap - arm * along.clamp(-1.0, 1.0), inside + u32::from(along.abs() <= 1.0))
        });
        // Rounding would leave a point inside the box at a tiny distance from it, so return exactly zero for such a
        // point.
        if inside == 3 { 0.0 } else { gap.length_squared() }
    }

    /// The separating axis test: two boxes are apart if they are apart along the cross product of some two of their
    /// edges.
    fn separated(&self, other: &Self, apart: Vec3) -> bool {
        // With the arms as the rows of a matrix, one matrix product projects all three onto an axis.
        let rows =
            |[a, b, c]: [Vec3; 3]| Mat3A::from_cols(a.into(), b.into(), c.into()).transpose();
        let (our_arms, their_arms, apart) = (rows(self.arms), rows(other.arms), Vec3A::from(apart));
        let splits = |u: Vec3A, v: Vec3A| {
            let axis = u.cross(v);
            let reach = (our_arms * axis).abs() + (their_arms * axis).abs();
            apart.dot(axis).abs() > reach.element_sum()
        };
        let (ours, theirs) = (self.edges(), other.edges());
        let face_splits = |[a, b, c]: [Vec3A; 3]| splits(a, b) | splits(b, c) | splits(c, a);
        let edge_splits = |edge| theirs.iter().any(|&other| splits(edge, other));
        face_splits(ours) || face_splits(theirs) || ours.into_iter().any(edge_splits)
    }

    /// The directions of the edges. Where a box has no extent along an axis, a perpendicular direction is
    /// substituted.
    #[inline]
    fn edges(&self) -> [Vec3A; 3] {
        let [a, b, c] = self.arms;
        // Rescale very long and very short edges. The separating axis test multiplies three lengths, and the product
        // must stay within the range of `f32`.
        let mut edges = [a, b, c].map(Vec3A::from).map(|edge| match edge.abs().max_element() {
            0.0 | 1e-6..1e6 => edge,
            size => edge / size,
        });
        for at in 0..3 {
            if edges[at] == Vec3A::ZERO {
                let (a, b) = (edges[(at + 1) % 3], edges[(at + 2) % 3]);
                edges[at] = a.cross(b).try_normalize().unwrap_or((a + b).any_orthogonal_vector());
            }
        }
        edges
    }

    /// Adds the outline: the edges of a box, three rings around a sphere, or three rings around each end of a
    /// capsule and four lines between the ends.
    pub(super) fn outline(&self, segments: &mut Vec<Segment>) {
        let outline = Outline::Collider;
        if self.is_round() {
            return outline_ball(self.center, self.radius, Vec3::AXES, segments);
        }
        if self.radius > 0.0 {
            let (arm, along) = (self.arms[1], self.arms[1].normalize_or(Vec3::Y));
            let (u, v) = along.any_orthonormal_pair();
            let (bottom, top) = (self.center - arm, self.center + arm);
            outline_ball(bottom, self.radius, [u, v, along], segments);
            outline_ball(top, self.radius, [u, v, along], segments);
            let sides = [u, v, -u, -v].map(|side| side * self.radius);
            return segments.extend(sides.map(|side| Segment {
                from: bottom + side,
                to: top + side,
                outline,
            }));
        }
        let [a, b, c] = self.arms.map(Vec3A::from);
        let world =
            Affine3A { matrix3: Mat3A::from_cols(a, b, c), translation: self.center.into() };
        let edges = Segment::edges(&Aabb::new(Vec3::NEG_ONE, Vec3::ONE), outline);
        segments.extend(edges.map(|edge| edge.transformed(&world)));
    }
}

/// The length of the longest of three axes, or NaN if any axis contains a NaN.
#[inline]
fn longest(axes: [Vec3A; 3]) -> f32 {
    let squares = Vec3::from(axes.map(Vec3A::length_squared));
    match squares.max_element() {
        _ if squares.is_nan() => f32::NAN,
        largest if largest.is_normal() => largest.sqrt(),
        _ => axes.map(|axis| axis.as_dvec3().length() as f32).into_iter().fold(0.0, f32::max),
    }
}

/// Adds three rings, one in the plane of each pair of the axes.
fn outline_ball(center: Vec3, radius: f32, [x, y, z]: [Vec3; 3], segments: &mut Vec<Segment>) {
    const SIDES: usize = 16;
    for (u, v) in [(x, y), (y, z), (z, x)] {
        let at = |side: usize| {
            let (sin, cos) = (side as f32 * std::f32::consts::TAU / SIDES as f32).sin_cos();
            center + (u * cos + v * sin) * radius
        };
        segments.extend((0..SIDES).map(|side| Segment {
            from: at(side),
            to: at(side + 1),
            outline: Outline::Collider,
        }));
    }
}

/// [`Solid::gap_squared`] for a box whose arms are not at right angles, as when a rotated entity has an unevenly
/// scaled parent. The nearest point is the point itself, or on a face, or on an edge.
#[cold]
fn sheared_gap_squared(arms: [DVec3; 3], point: DVec3) -> f64 {
    let within = |shares: DVec3| shares.abs().cmple(DVec3::ONE).all();
    if within(DMat3::from_cols(arms[0], arms[1], arms[2]).inverse() * point) {
        return 0.0;
    }
    let mut least = f64::INFINITY;
    for (axis, side) in (0..3).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]) {
        let (u, v, from_face) =
            (arms[(axis + 1) % 3], arms[(axis + 2) % 3], point - arms[axis] * side);
        let normal = u.cross(v).normalize();
        let shares = DMat3::from_cols(u, v, normal).inverse() * from_face;
        if within(shares.with_z(0.0)) {
            least = least.min(shares.z * shares.z);
        }
        for from_edge in [from_face - v, from_face + v] {
            let along = if u == DVec3::ZERO { 0.0 } else { from_edge.dot(u) / u.length_squared() };
            least = least.min((from_edge - u * along.clamp(-1.0, 1.0)).length_squared());
        }
    }
    least
}
