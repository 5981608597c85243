//! Flat convex polygons, checked when they are made or loaded.

use glam::{Affine3A, DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::aabb::Aabb;
use super::clip::around;

/// A flat convex polygon, the shape of a portal. Seen from its front, its corners run
/// anticlockwise.
///
/// ```
/// use spaces_spatial::{Polygon, glam::Vec3};
///
/// let door = Polygon::new([Vec3::ZERO, Vec3::X, Vec3::new(1.0, 2.0, 0.0), Vec3::Y * 2.0])?;
/// assert_eq!(door.normal(), Vec3::Z);
/// # Ok::<(), spaces_spatial::PolygonError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Vec3>", into = "Vec<Vec3>")]
pub struct Polygon {
    corners: Vec<Vec3>,
}

/// Why some corners make no [`Polygon`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolygonError {
    /// A corner is NaN or infinite.
    #[error("a corner is NaN or infinite")]
    NotFinite,
    /// The corners lie on one line.
    #[error("it has no area")]
    NoArea,
    /// The corners do not lie in one plane.
    #[error("it is not flat")]
    NotFlat,
    /// It has a dent or a hole, or crosses itself.
    #[error("it is not convex")]
    NotConvex,
    /// It has more than [`Polygon::MAX_CORNERS`].
    #[error("it has more than {} corners", Polygon::MAX_CORNERS)]
    TooManyCorners,
}

impl Polygon {
    /// The most corners that a polygon may have.
    pub const MAX_CORNERS: usize = 256;

    /// The polygon with these corners, in order. A corner given twice in a row counts once.
    ///
    /// # Errors
    /// The corners stray from a flat convex outline by more than 0.2% of its size.
    pub fn new(corners: impl IntoIterator<Item = Vec3>) -> Result<Self, PolygonError> {
        let mut corners: Vec<Vec3> = corners.into_iter().collect();
        corners.dedup();
        if corners.len() > 1 && corners.first() == corners.last() {
            corners.pop();
        }
        if corners.len() > Self::MAX_CORNERS {
            return Err(PolygonError::TooManyCorners);
        }
        let slack = slack(&corners)?;
        let normal = area(&corners).try_normalize().ok_or(PolygonError::NoArea)?;
        check_flat(&corners, normal, slack)?;
        for (from, to) in around(&corners) {
            let edge = to.as_dvec3() - from.as_dvec3();
            let inward = normal.cross(edge).normalize_or_zero();
            if corners.iter().any(|at| inward.dot(at.as_dvec3() - from.as_dvec3()) < -slack) {
                return Err(PolygonError::NotConvex);
            }
        }
        Ok(Self { corners })
    }

    /// The polygon that a mesh covers. It faces the way that its largest triangle does.
    ///
    /// # Errors
    /// The triangles do not make one flat convex polygon.
    pub fn from_triangles(triangles: &[[Vec3; 3]]) -> Result<Self, PolygonError> {
        let points = triangles.as_flattened();
        let slack = slack(points)?;
        let areas = || triangles.iter().map(|triangle| area(triangle));
        let largest = areas().max_by(|a, b| a.length_squared().total_cmp(&b.length_squared()));
        let normal = largest.and_then(DVec3::try_normalize).ok_or(PolygonError::NoArea)?;
        check_flat(points, normal, slack)?;
        let corners = wrap(points, normal);
        if areas().map(DVec3::length).sum::<f64>() < area(&corners).length() * 0.99 {
            return Err(PolygonError::NotConvex);
        }
        Self::new(corners)
    }

    /// Its corners, in order.
    pub fn corners(&self) -> &[Vec3] {
        &self.corners
    }

    /// The unit vector that its front faces.
    pub fn normal(&self) -> Vec3 {
        area(&self.corners).normalize_or_zero().as_vec3()
    }

    /// The same polygon, facing the other way.
    #[must_use]
    pub fn flipped(mut self) -> Self {
        self.corners.reverse();
        self
    }

    /// The same polygon in other coordinates. If the transform mirrors it, the order of the corners is reversed, so
    /// that the same side remains the front.
    ///
    /// # Errors
    /// The transform is not finite, or squashes the polygon into a line.
    pub fn transformed(&self, transform: &Affine3A) -> Result<Self, PolygonError> {
        let corners: Vec<_> =
            self.corners.iter().map(|&at| transform.transform_point3(at)).collect();
        slack(&corners)?;
        area(&corners).try_normalize().ok_or(PolygonError::NoArea)?;
        let moved = Self { corners };
        Ok(if transform.matrix3.determinant() < 0.0 { moved.flipped() } else { moved })
    }
}

impl TryFrom<Vec<Vec3>> for Polygon {
    type Error = PolygonError;

    fn try_from(corners: Vec<Vec3>) -> Result<Self, PolygonError> {
        Self::new(corners)
    }
}

impl From<Polygon> for Vec<Vec3> {
    fn from(polygon: Polygon) -> Self {
        polygon.corners
    }
}

/// The tolerance for a corner's position: an allowance for imprecise modelling, plus one for rounding.
fn slack(points: &[Vec3]) -> Result<f64, PolygonError> {
    if !points.iter().all(|point| point.is_finite()) {
        return Err(PolygonError::NotFinite);
    }
    let bounds = Aabb::from_points(points.iter().copied());
    Ok(bounds.half_size().as_dvec3().length() * 4e-3 + f64::from(bounds.reach()) * 1e-6)
}

/// A vector along the polygon's normal, whose length is twice the polygon's area.
fn area(corners: &[Vec3]) -> DVec3 {
    let relative = |corner: Vec3| corner.as_dvec3() - corners[0].as_dvec3();
    around(corners).map(|(from, to)| relative(from).cross(relative(to))).sum()
}

fn check_flat(points: &[Vec3], normal: DVec3, slack: f64) -> Result<(), PolygonError> {
    let height = |point: &Vec3| normal.dot(point.as_dvec3() - points[0].as_dvec3()).abs();
    if points.iter().all(|point| height(point) <= slack) {
        Ok(())
    } else {
        Err(PolygonError::NotFlat)
    }
}

/// The convex hull of points that lie in one plane, by Andrew's monotone chain.
fn wrap(points: &[Vec3], normal: DVec3) -> Vec<Vec3> {
    // Project to 2D by dropping one coordinate. That involves no rounding, so points on a straight edge stay on it.
    let up = normal.abs().max_position();
    let flat = |at: Vec3| glam::DVec2::new(at[(up + 1) % 3].into(), at[(up + 2) % 3].into()) + 0.0;
    let mut points = points.to_vec();
    points.sort_by(|&a, &b| flat(a).x.total_cmp(&flat(b).x).then(flat(a).y.total_cmp(&flat(b).y)));
    let mut outline = Vec::new();
    for _half in 0..2 {
        let start = outline.len();
        for &point in &points {
            while let [.., a, b] = outline[start..]
                && (flat(b) - flat(a)).perp_dot(flat(point) - flat(a)) * normal[up] <= 0.0
            {
                outline.pop();
            }
            outline.push(point);
        }
        outline.pop();
        points.reverse();
    }
    outline
}
