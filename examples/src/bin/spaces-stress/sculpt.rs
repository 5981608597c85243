//! Builds flat-shaded meshes, coloured by their vertices, from a few kinds of part.

use std::f32::consts::TAU;

use spaces_render::{
    Color, Mesh, Vertex,
    glam::{Vec3, vec3},
};

/// One circle of a surface of revolution: its radius, its height, and the colour of the band above
/// it.
pub type Ring = (f32, f32, Color);

#[derive(Default)]
pub struct Sculpture {
    triangles: Vec<[Vertex; 3]>,
}

impl Sculpture {
    /// Adds a triangle, unless it has no area.
    pub fn triangle(mut self, corners: [Vec3; 3], color: Color) -> Self {
        if (corners[1] - corners[0]).cross(corners[2] - corners[0]) != Vec3::ZERO {
            self.triangles.push(corners.map(|corner| Vertex { color, ..Vertex::at(corner) }));
        }
        self
    }

    /// Adds a surface of revolution with these rings, from the top down, about a vertical axis
    /// through `center`.
    pub fn turned(self, center: Vec3, sides: usize, rings: &[Ring]) -> Self {
        self.warped(sides, rings, |point, _| center + point)
    }

    /// Adds a surface of revolution whose vertices are moved by `warp`. Its second argument is a
    /// noise value in -1..1 for that vertex.
    pub fn warped(
        mut self,
        sides: usize,
        rings: &[Ring],
        warp: impl Fn(Vec3, f32) -> Vec3,
    ) -> Self {
        let corner = |ring: usize, side: usize| {
            let (radius, height, _) = rings[ring];
            let side = if radius == 0.0 { 0 } else { side % sides };
            let (sin, cos) = (TAU * (side as f32 + 0.5) / sides as f32).sin_cos();
            let noise = ((ring * 37 + side * side * 11 + side * 7) % 19) as f32 / 9.0 - 1.0;
            warp(vec3(radius * sin, height, radius * cos), noise)
        };
        for (ring, &(_, _, color)) in rings.iter().enumerate().skip(1) {
            for side in 0..sides {
                let (above, below) = (corner(ring - 1, side), corner(ring, side + 1));
                self = self.triangle([above, corner(ring, side), below], color);
                self = self.triangle([above, below, corner(ring - 1, side + 1)], color);
            }
        }
        self
    }

    /// Adds a lumpy ball.
    pub fn blob(self, center: Vec3, size: Vec3, color: Color) -> Self {
        let rings =
            [(0.0, 1.0, color), (0.72, 0.58, color), (1.0, -0.25, color), (0.0, -0.9, color)];
        self.warped(6, &rings, |point, noise| center + point * size * (1.0 + 0.14 * noise))
    }

    pub fn finish(self) -> Mesh {
        let vertices = self.triangles.into_flattened();
        let indices = (0..vertices.len() as u32).collect();
        Mesh::new(vertices, indices).expect("whole triangles with finite corners")
    }
}
