//! The shapes (*targets*) and the rays of the ray-casting benchmark.

use std::collections::HashMap;

use glam::{IVec3, Quat, Vec3, Vec4};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use crate::entities::mix;
use crate::trial::Trial;

/// The volume of space for each target, whatever their number. At this density a ray travels about 40 units before it
/// hits one.
const ROOM: f32 = 64.0;

/// No part of a target is further than this from its position.
const LARGEST: f32 = 1.75;

/// The side of the cells of `Grid`, which is used to reject rays whose first hit could depend on rounding.
const CELL: f32 = 4.0;
/// The longest step with which that check marches along a ray.
const STRIDE: f32 = 1.0;

/// A ray that comes this near to a target counts as touching it.
const NEAR: f32 = 0.005;
/// This far beyond the point where it touches a target, a ray must be at least `NEAR` inside it. Otherwise it only
/// grazes the target, and is rejected.
const PLUNGE: f32 = 0.1;

/// The shape of a target, around its position.
#[derive(Clone, Copy)]
pub enum Form {
    /// A box with half this size.
    Box(Vec3),
    /// A sphere with this radius.
    Sphere(f32),
    /// A capsule along the Y axis.
    Capsule {
        /// The radius.
        radius: f32,
        /// The distance between the centres of its ends.
        length: f32,
    },
}

/// A shape at a place.
#[derive(Clone, Copy)]
pub struct Target {
    /// Its shape.
    pub form: Form,
    /// Its middle.
    pub position: Vec3,
    /// How it is turned.
    pub rotation: Quat,
}

impl Target {
    /// How far a point is from the surface. Inside, it is below zero.
    fn distance(&self, point: Vec3) -> f32 {
        let local = self.rotation.inverse() * (point - self.position);
        match self.form {
            Form::Box(half) => {
                let beyond = local.abs() - half;
                beyond.max(Vec3::ZERO).length() + beyond.max_element().min(0.0)
            }
            Form::Sphere(radius) => local.length() - radius,
            Form::Capsule { radius, length } => {
                local.with_y((local.y.abs() - length / 2.0).max(0.0)).length() - radius
            }
        }
    }
}

/// Equal numbers of rotated boxes, spheres and capsules, spread evenly through a cube, and a tenth as many endless rays
/// that start anywhere in it and go in any direction.
///
/// No ray grazes a target or hits two at nearly one distance, so every correct test finds the same first hits.
pub struct Gallery {
    /// The targets. Each one's index in this list is its id.
    pub targets: Vec<Target>,
    /// The rays, each as an origin and a unit direction.
    rays: Vec<[Vec3; 2]>,
}

impl Gallery {
    /// A gallery of this many targets.
    pub fn new(count: usize) -> Self {
        let (mut rng, side) = (Pcg32::seed_from_u64(3), (count as f32 * ROOM).cbrt());
        let point = |rng: &mut Pcg32| Vec3::from(rng.random::<[f32; 3]>());
        let rotation = |rng: &mut Pcg32| {
            Quat::from_vec4(Vec4::from(rng.random::<[f32; 4]>()) - 0.5).normalize()
        };
        let targets = Vec::from_iter((0..count).map(|id| {
            let size = point(&mut rng) * 0.75 + 0.25;
            let form = match id % 3 {
                0 => Form::Box(size),
                1 => Form::Sphere(size.x),
                _ => Form::Capsule { radius: size.x * 0.75, length: size.y * 2.0 },
            };
            Target { form, position: point(&mut rng) * side, rotation: rotation(&mut rng) }
        }));
        let grid = Grid::new(&targets, side);
        let rays =
            std::iter::repeat_with(|| [point(&mut rng) * side, rotation(&mut rng) * Vec3::X]);
        let rays = rays.filter(|&ray| grid.is_clear_cut(ray)).take(count.div_ceil(10)).collect();
        Self { targets, rays }
    }

    /// Times `cast`. It is given all the rays, and must push the id of each ray's first hit, or `None` for a miss.
    pub fn trial<S: 'static>(
        &self,
        scene: S,
        cast: impl Fn(&mut S, &[[Vec3; 2]], &mut Vec<Option<u32>>) + 'static,
    ) -> Trial {
        let rays = self.rays.clone();
        Trial::new(
            (scene, Vec::new()),
            move |(scene, hits)| {
                hits.clear();
                cast(scene, &rays, hits);
            },
            |(_, hits)| hits.iter().map(|hit| hit.map_or(u64::MAX, u64::from)).fold(0, mix),
        )
    }
}

/// For each cell of the cube, the targets that may be within `STRIDE` of it.
struct Grid<'a> {
    cells: HashMap<IVec3, Vec<&'a Target>>,
    side: f32,
}

fn cell_of(point: Vec3) -> IVec3 {
    (point / CELL).floor().as_ivec3()
}

impl<'a> Grid<'a> {
    fn new(targets: &'a [Target], side: f32) -> Self {
        let mut cells = HashMap::<IVec3, Vec<&Target>>::new();
        for target in targets {
            let [low, high] =
                [-1.0, 1.0].map(|way| cell_of(target.position + way * (LARGEST + STRIDE)));
            for x in low.x..=high.x {
                for y in low.y..=high.y {
                    for z in low.z..=high.z {
                        cells.entry(IVec3::new(x, y, z)).or_default().push(target);
                    }
                }
            }
        }
        Self { cells, side }
    }

    /// Marches along a ray, and returns whether it clearly misses everything or clearly hits one target first, so that
    /// rounding cannot change the result.
    fn is_clear_cut(&self, [mut point, direction]: [Vec3; 2]) -> bool {
        while point.min_element() > -LARGEST && point.max_element() < self.side + LARGEST {
            let around = self.cells.get(&cell_of(point)).map_or(&[][..], Vec::as_slice);
            let clearance =
                around.iter().map(|target| target.distance(point)).fold(STRIDE, f32::min);
            if clearance < NEAR {
                let mut close =
                    around.iter().filter(|target| target.distance(point) < PLUNGE + NEAR);
                let (Some(only), None) = (close.next(), close.next()) else { return false };
                return clearance > -NEAR && only.distance(point + direction * PLUNGE) < -NEAR;
            }
            point += direction * clearance;
        }
        true
    }
}
