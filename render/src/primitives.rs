//! The built-in shapes. Each is centred on the origin and fills a box one unit across, so that a
//! transform's scale is its size.

use std::f32::consts::{PI, TAU};

use glam::{Vec2, Vec3, vec2, vec3};

use crate::mesh::{Mesh, Vertex};

impl Mesh {
    /// A cube, with the whole texture on each face.
    pub fn cube() -> Self {
        let mut shape = Shape::default();
        for normal in [Vec3::X, Vec3::NEG_X, Vec3::Z, Vec3::NEG_Z] {
            shape.square(normal * 0.5, normal, Vec3::Y);
        }
        shape.square(Vec3::Y * 0.5, Vec3::Y, Vec3::NEG_Z);
        shape.square(Vec3::Y * -0.5, Vec3::NEG_Y, Vec3::Z);
        shape.finish()
    }

    /// An upright square that faces +Z: a sprite, or a panel of a HUD.
    pub fn quad() -> Self {
        let mut shape = Shape::default();
        shape.square(Vec3::ZERO, Vec3::Z, Vec3::Y);
        shape.finish()
    }

    /// A horizontal square that faces +Y: a floor.
    pub fn plane() -> Self {
        let mut shape = Shape::default();
        shape.square(Vec3::ZERO, Vec3::Y, Vec3::NEG_Z);
        shape.finish()
    }

    /// A sphere with `sides` faces around its equator (clamped to 3..=1024).
    pub fn sphere(sides: u32) -> Self {
        let rings = (sides / 2).clamp(2, 512);
        let profile: Vec<_> = (0..=rings)
            .map(|ring| {
                let (sin, cos) = (PI * ring as f32 / rings as f32).sin_cos();
                let normal = vec2(if ring == rings { 0.0 } else { sin }, cos);
                (normal * 0.5, normal)
            })
            .collect();
        let mut shape = Shape::default();
        shape.revolve(sides, &profile);
        shape.finish()
    }

    /// A closed cylinder along Y, with `sides` faces around it (clamped to 3..=1024).
    pub fn cylinder(sides: u32) -> Self {
        let mut shape = Shape::default();
        shape.band(sides, vec2(0.0, 0.5), vec2(0.5, 0.5));
        shape.band(sides, vec2(0.5, 0.5), vec2(0.5, -0.5));
        shape.band(sides, vec2(0.5, -0.5), vec2(0.0, -0.5));
        shape.finish()
    }

    /// A closed cone that points along +Y, with `sides` faces around it (clamped to 3..=1024).
    pub fn cone(sides: u32) -> Self {
        let mut shape = Shape::default();
        shape.band(sides, vec2(0.0, 0.5), vec2(0.5, -0.5));
        shape.band(sides, vec2(0.5, -0.5), vec2(0.0, -0.5));
        shape.finish()
    }
}

#[derive(Default)]
struct Shape {
    vertices: Vec<Vertex>,
    indices: Vec<u32>,
}

impl Shape {
    fn square(&mut self, center: Vec3, normal: Vec3, up: Vec3) {
        let first = self.vertices.len() as u32;
        for uv in [Vec2::ZERO, Vec2::Y, Vec2::ONE, Vec2::X] {
            let position = center + up.cross(normal) * (uv.x - 0.5) + up * (0.5 - uv.y);
            self.vertices.push(Vertex { normal, uv, ..Vertex::at(position) });
        }
        self.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first + corner));
    }

    /// Revolves a straight line about Y. Its ends are given as (radius, height).
    fn band(&mut self, sides: u32, from: Vec2, to: Vec2) {
        let normal = (to - from).perp().normalize();
        self.revolve(sides, &[(from, normal), (to, normal)]);
    }

    /// Revolves a profile about Y. Its points and normals are given as (radius, height), from top
    /// to bottom.
    fn revolve(&mut self, sides: u32, profile: &[(Vec2, Vec2)]) {
        let sides = sides.clamp(3, 1024);
        for (ring, &(point, normal)) in profile.iter().enumerate() {
            let first = self.vertices.len() as u32;
            for side in 0..=sides {
                // The first and last vertices of a ring must have bit-identical positions, or the
                // seam shows a crack.
                let (sin, cos) = (TAU * (side % sides) as f32 / sides as f32).sin_cos();
                let turn = |v: Vec2| vec3(v.x * sin, v.y, v.x * cos);
                let uv = vec2(side as f32 / sides as f32, ring as f32 / (profile.len() - 1) as f32);
                self.vertices.push(Vertex { normal: turn(normal), uv, ..Vertex::at(turn(point)) });
            }
            if ring == 0 {
                continue;
            }
            for below in first..first + sides {
                let above = below - sides - 1;
                if point.x > 0.0 {
                    self.indices.extend([above, below, below + 1]);
                }
                if profile[ring - 1].0.x > 0.0 {
                    self.indices.extend([above, below + 1, above + 1]);
                }
            }
        }
    }

    fn finish(self) -> Mesh {
        Mesh::new(self.vertices, self.indices).expect("a built-in shape is valid")
    }
}
