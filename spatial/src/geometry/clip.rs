//! Clipping convex polygons by planes. Each edge carries a label that says where it came from: the original polygon, or
//! the plane that cut it.

use glam::Vec3A;

/// A convex polygon that can be cut again and again without allocating.
pub(crate) struct Clipper<Edge> {
    /// Each corner, with the label of the edge from it to the next corner.
    corners: Vec<(Vec3A, Edge)>,
}

impl<Edge: Copy> Clipper<Edge> {
    #[inline]
    pub(crate) fn reset(&mut self, corners: impl Iterator<Item = (Vec3A, Edge)>) {
        self.corners.clear();
        self.corners.extend(corners);
    }

    #[inline]
    pub(crate) fn corners(&self) -> &[(Vec3A, Edge)] {
        &self.corners
    }

    /// Keeps the part where `distance` is positive, and labels the new edge `cut`. Returns whether anything is left.
    /// `slack` is a tolerance: a polygon that is outside by no more than `slack` is not cut, and one that is inside by
    /// no more than `slack` counts as entirely clipped away.
    #[inline]
    pub(crate) fn clip(&mut self, distance: impl Fn(Vec3A) -> f32, slack: f32, cut: Edge) -> bool {
        let (mut any_inside, mut any_outside) = (false, false);
        for &(corner, _) in &self.corners {
            let distance = distance(corner);
            any_inside |= distance > slack;
            any_outside |= distance < -slack;
        }
        if !(any_inside && any_outside) {
            return any_inside;
        }
        // The clipped polygon is appended after the old corners, which are then removed.
        let count = self.corners.len();
        let (mut from, mut edge) = self.corners[count - 1];
        let mut before = distance(from);
        for index in 0..count {
            let (to, next_edge) = self.corners[index];
            let after = distance(to);
            if (before > 0.0) != (after > 0.0) {
                let crossing = from + (to - from) * (before / (before - after));
                self.corners.push((crossing, if before > 0.0 { cut } else { edge }));
            }
            if after > 0.0 {
                self.corners.push((to, next_edge));
            }
            (from, edge, before) = (to, next_edge, after);
        }
        self.corners.drain(..count);
        true
    }
}

impl<Edge> Default for Clipper<Edge> {
    fn default() -> Self {
        Self { corners: Vec::new() }
    }
}

/// Each item with the one after it, and the last with the first.
pub(crate) fn around<T: Copy>(items: &[T]) -> impl Iterator<Item = (T, T)> {
    items.iter().copied().zip(items.iter().copied().cycle().skip(1))
}
