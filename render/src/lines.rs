//! Debug lines, gathered afresh for each frame.

use bytemuck::{Pod, Zeroable};
use glam::{Vec2, Vec3};
use spaces_spatial::{Aabb, Outline, Segment};

use crate::{
    camera::{Camera, Lens},
    color::Color,
};

/// One end of a line, laid out for a vertex buffer.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct LineEnd {
    /// Where it is in the world.
    pub position: Vec3,
    /// The line's colour at this end.
    pub color: Color,
}

/// Lines one pixel wide, in the world. [`Extend::extend`] adds the debug outlines that `spaces-spatial` produces as
/// `Segment`s, and gives each kind of outline a colour of its own.
///
/// ```
/// # use spaces_render::{Color, Lines, Mesh, glam::Vec3};
/// let mut lines = Lines::new();
/// lines.line(Vec3::ZERO, Vec3::Y, Color::hex(0x00ff00));
/// lines.aabb(&Mesh::cube().bounds(), Color::WHITE);
/// assert_eq!(lines.ends().len(), 13);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lines(Vec<[LineEnd; 2]>);

impl Lines {
    /// No lines.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds a line.
    pub fn line(&mut self, from: Vec3, to: Vec3, color: Color) {
        self.0.push([from, to].map(|position| LineEnd { position, color }));
    }

    /// Adds the edges of a box.
    pub fn aabb(&mut self, bounds: &Aabb, color: Color) {
        for edge in Segment::edges(bounds, Outline::Node) {
            self.line(edge.from, edge.to, color);
        }
    }

    /// Adds the edges of what a camera sees, to its far plane or for `reach` units, whichever is
    /// nearer.
    pub fn frustum(&mut self, camera: &Camera, reach: f32, color: Color) {
        let depth = match camera.lens {
            Lens::Perspective { near, far, .. } => far.map_or(reach, |far| reach.min(far - near)),
            Lens::Orthographic { near, far, .. } => reach.min(far - near),
        };
        let edges = [Vec2::ZERO, Vec2::X, Vec2::ONE, Vec2::Y].map(|corner| {
            let ray = camera.ray(corner);
            [ray.origin, ray.at(depth / ray.direction.dot(camera.forward()))]
        });
        for (i, [near, far]) in edges.into_iter().enumerate() {
            let [next_near, next_far] = edges[(i + 1) % 4];
            self.line(near, far, color);
            self.line(near, next_near, color);
            self.line(far, next_far, color);
        }
    }

    /// The two ends of each line.
    pub fn ends(&self) -> &[[LineEnd; 2]] {
        &self.0
    }

    /// Removes every line and keeps the memory.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Extend<Segment> for Lines {
    fn extend<T: IntoIterator<Item = Segment>>(&mut self, segments: T) {
        for Segment { from, to, outline } in segments {
            let color = match outline {
                Outline::Node => 0x4fc3f7,
                Outline::Room | Outline::OpenChunk => 0x66e08a,
                Outline::Portal => 0xff6ad5,
                Outline::Frustum => 0xffd54f,
                Outline::Collider => 0xff9544,
                Outline::BlockedChunk => 0xf05252,
                _ => 0xffffff,
            };
            self.line(from, to, Color::hex(color));
        }
    }
}
