//! The convex hull of a room.
//!
//! Hull algorithms fail on flat and thin shapes, which rooms often are. Stretching a shape does not change which
//! corners make its faces, so the points are first stretched to fill a cube. Only the normals of the resulting faces
//! are used: each plane is pushed out until every point is inside it, so neither rounding nor the limit on faces can
//! leave any of the room outside.

use glam::{DMat3, DVec3, Vec3};
use quickhull::ConvexTriangleMesh;
use spaces_spatial::{Aabb, Convex, Plane};

/// The most faces that the hull algorithm may try. A rounder room gets a hull that is slightly too
/// large.
const EFFORT: usize = 512;

/// The hull of some finite points, and whether it has any volume.
pub(super) fn hull(mut points: Vec<Vec3>) -> (Convex, bool) {
    points.sort_unstable_by_key(|point| point.to_array().map(f32::to_bits));
    points.dedup();
    let bounds = Aabb::from_points(points.iter().copied());
    let points: Vec<DVec3> = points.iter().map(|point| point.as_dvec3()).collect();
    if points.is_empty() {
        return (Convex::EMPTY, false);
    }
    let axes = axes(&points);
    let local = points.iter().map(|&point| axes.transpose() * point);
    let (low, high) =
        local.clone().fold((DVec3::MAX, DVec3::MIN), |(low, high), at| (low.min(at), high.max(at)));
    let rounding = low.abs().max(high.abs()).max_element() * 1e-6;
    let (size, thick) = (high - low, (high - low).cmpgt(DVec3::splat(rounding)));

    let mut normals = Vec::new();
    if thick.x && thick.y {
        let size = if thick.z { size } else { size.with_z(size.y) };
        let cube = local.map(|at| (at - low) / size);
        let cube: Vec<_> = match thick.z {
            true => cube.collect(),
            false => cube.flat_map(|at| [at.with_z(0.0), at.with_z(1.0)]).collect(),
        };
        normals.extend(face_normals(&cube).into_iter().map(|normal| axes * (normal / size)));
    }
    if !thick.all() || normals.is_empty() {
        normals.extend((0..3).flat_map(|axis| [axes.col(axis), -axes.col(axis)]));
    }

    let mut planes: Vec<Plane> = Vec::new();
    for normal in
        normals.into_iter().filter_map(DVec3::try_normalize).map(|normal| normal.as_vec3())
    {
        if !planes.iter().any(|plane| plane.normal.abs_diff_eq(normal, 1e-5)) {
            let depths = points.iter().map(|point| normal.as_dvec3().dot(*point));
            planes.push(Plane { normal, offset: -depths.fold(f64::MAX, f64::min) as f32 });
        }
    }
    (Convex::new(bounds, planes), thick.all())
}

/// Unit axes along which the points are, roughly, longest, widest and thinnest.
fn axes(points: &[DVec3]) -> DMat3 {
    let farthest = |from: DVec3, ignoring: DVec3| {
        let offsets = points.iter().map(|&point| (point - from).reject_from_normalized(ignoring));
        offsets
            .fold(DVec3::ZERO, |a, b| if b.length_squared() > a.length_squared() { b } else { a })
    };
    let end = points[0] + farthest(points[0], DVec3::ZERO);
    let long = farthest(end, DVec3::ZERO).normalize_or(DVec3::X);
    let thin = long.cross(farthest(end, long)).normalize_or(long.any_orthonormal_vector());
    DMat3::from_cols(long, thin.cross(long), thin)
}

/// The inward normals of the hull of points that fill the unit cube, largest face first.
fn face_normals(points: &[DVec3]) -> Vec<DVec3> {
    let points: Vec<_> = points.iter().map(|point| point.as_vec3().to_array().into()).collect();
    let Ok(hull) = ConvexTriangleMesh::try_from_points(&points, Some(EFFORT)) else {
        return Vec::new();
    };
    let corner = |index: u32| Vec3::from(hull.vertices()[index as usize].to_array()).as_dvec3();
    let faces = hull.indices().iter().map(|face| face.map(corner));
    let mut normals: Vec<_> = faces.map(|[a, b, c]| (c - a).cross(b - a)).collect();
    normals.sort_by(|a, b| b.length_squared().total_cmp(&a.length_squared()));
    normals
}

#[cfg(test)]
mod tests {
    use glam::{Affine3A, Quat};
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn hulls_of_any_proportions_hold_their_points_and_little_else() {
        let rng = &mut rand_pcg::Pcg32::seed_from_u64(1);
        for round in 0..2000 {
            let mut vector = || Vec3::from(rng.random::<[f32; 3]>()) * 2.0 - 1.0;
            let scale =
                Vec3::from([0, 1, 2].map(|axis| [10.0, 1.0, 1e-3, 0.0][(round >> (2 * axis)) % 4]));
            let turn = if round % 3 == 0 {
                Quat::IDENTITY
            } else {
                Quat::from_scaled_axis(vector() * 3.0)
            };
            let place = Affine3A::from_scale_rotation_translation(scale, turn, vector() * 50.0);
            // Points on a coarse grid are often in line, or in one plane.
            let point = |_| {
                place.transform_point3(if round % 5 < 3 {
                    (vector() * 2.0).round() / 2.0
                } else {
                    vector()
                })
            };
            let points: Vec<_> = (0..1 + round % 47).map(point).collect();
            let (hull, _) = hull(points.clone());
            assert!(points.iter().all(|&point| hull.contains_point(point)), "round {round}");
            for direction in [(); 8].map(|()| vector().normalize()) {
                let reach = |point: &&Vec3| ((**point - points[0]).dot(direction) * 1e6) as i64;
                let beyond = points.iter().max_by_key(reach).unwrap() + direction * 0.5;
                assert!(!hull.contains_point(beyond), "round {round}");
            }
        }
    }
}
