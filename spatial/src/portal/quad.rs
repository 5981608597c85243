//! Clipping a portal that has four corners, with one corner in each SIMD lane.
//!
//! Most portals have four corners, and most clipping planes replace two of them with two new ones, which again leaves
//! four.

use glam::{Mat4, Vec3A, Vec4, Vec4Swizzles};

/// Four vectors in structure-of-arrays form: their four x, four y and four z coordinates.
pub(super) type Four = [Vec4; 3];

pub(super) enum Clipped {
    Nothing,
    /// The corners of the clipped portal and, for each of its edges, the inward normal of the plane through that edge
    /// and the eye.
    Quad(Four, Four),
    /// The clipped shape is not a quadrilateral, so the general clipper must be used.
    Other,
}

#[inline]
pub(super) fn gather(vectors: [Vec3A; 4]) -> Four {
    let [a, b, c, d] = vectors.map(|vector| vector.extend(0.0));
    let rows = Mat4::from_cols(a, b, c, d).transpose();
    [rows.x_axis, rows.y_axis, rows.z_axis]
}

#[inline]
pub(super) fn scatter([x, y, z]: Four) -> [Vec3A; 4] {
    let rows = Mat4::from_cols(x, y, z, Vec4::ZERO).transpose();
    [rows.x_axis, rows.y_axis, rows.z_axis, rows.w_axis].map(Vec3A::from_vec4)
}

/// Clips a portal by the planes through the eye whose inward normals are `sides`, as the general `Clipper` would. The
/// returned corners are relative to the eye. `hairline` is the tolerance for rounding, as an angle in radians.
#[inline]
pub(super) fn clip(portal: &Four, eye: Vec3A, sides: &[Vec3A], hairline: f32) -> Clipped {
    let whole = [portal[0] - eye.x, portal[1] - eye.y, portal[2] - eye.z];
    let slack = whole[0].abs().max(whole[1].abs()).max(whole[2].abs()).max_element() * hairline;
    let (above, below) = (Vec4::splat(slack), Vec4::splat(-slack));
    let distances = |[x, y, z]: &Four, side: &Vec3A| x * side.x + y * side.y + z * side.z;

    // Half of all portals lie wholly outside one of the planes. This rejects those without a branch for each plane.
    if sides.iter().fold(false, |out, side| out | !distances(&whole, side).cmpgt(above).any()) {
        return Clipped::Nothing;
    }
    let edge = portal.map(|axis| axis.yzwx() - axis);
    let cross = |a: usize, b: usize| whole[a] * edge[b] - whole[b] * edge[a];
    let [x, y, z] = [cross(1, 2), cross(2, 0), cross(0, 1)];
    let scale = (x * x + y * y + z * z).sqrt().recip();
    let (mut corners, mut normals) = (whole, [x * scale, y * scale, z * scale]);

    for side in sides {
        let here = distances(&corners, side);
        if !here.cmplt(below).any() && here.cmpgt(above).any() {
            continue;
        }
        let (next, outside) = (here.yzwx(), here.cmple(Vec4::ZERO));
        let (next_outside, cut) = (next.cmple(Vec4::ZERO), here.max(next).cmple(Vec4::ZERO));
        if !here.cmpgt(above).any() {
            return Clipped::Nothing;
        } else if !cut.bitmask().is_power_of_two() {
            return Clipped::Other;
        }
        // Each of the two corners outside slides along an edge towards its neighbour inside.
        let neighbour = |lanes: Vec4| Vec4::select(next_outside, lanes.wxyz(), lanes.yzwx());
        let share = Vec4::select(outside, here / (here - neighbour(here)), Vec4::ZERO);
        for axis in 0..3 {
            corners[axis] += (neighbour(corners[axis]) - corners[axis]) * share;
            normals[axis] = Vec4::select(cut, Vec4::splat(side[axis]), normals[axis]);
        }
    }
    if scale.is_finite() { Clipped::Quad(corners, normals) } else { Clipped::Other }
}
