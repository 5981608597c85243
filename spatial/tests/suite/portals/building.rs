//! Random buildings, and a ray caster for them that shares no code with the culler.
//!
//! A building is a cube cut into the Voronoi cells of some random points. Its walls lie at all
//! angles, and its portals are random polygons in them.

use rand::RngExt;
use rand_pcg::Pcg32;
use spaces_spatial::glam::Vec3;
use spaces_spatial::{Aabb, Convex, Floorplan, Plane, Polygon, PortalScene, RoomId, Ways};

pub const HALF: f32 = 10.0;
const CUBE: Aabb = Aabb::new(Vec3::splat(-HALF), Vec3::splat(HALF));

/// A cell, or `None` for the outside.
type Place = Option<usize>;

struct Hole {
    shape: Polygon,
    from: Place,
    to: Place,
    ways: Ways,
    open: bool,
}

pub struct Building {
    seeds: Vec<Vec3>,
    holes: Vec<Hole>,
}

pub fn point(rng: &mut Pcg32, half: f32) -> Vec3 {
    Vec3::from_array(std::array::from_fn(|_| rng.random_range(-half..half)))
}

impl Building {
    pub fn new(rng: &mut Pcg32, rooms: usize, windows: bool) -> Self {
        let seeds = (0..rooms).map(|_| point(rng, HALF)).collect();
        let mut building = Self { seeds, holes: Vec::new() };
        for _ in 0..rooms * 8 {
            let (start, end) = (point(rng, HALF), point(rng, HALF * 2.0));
            let from = building.place(start);
            let Some((t, to, normal)) = building.next_wall(from, start, end, 0.0) else { continue };
            if to.is_some() || windows {
                building.pierce(rng, start.lerp(end, t), normal, from, to);
            }
        }
        building
    }

    /// Adds the largest hole of a random shape that fits in a wall.
    fn pierce(&mut self, rng: &mut Pcg32, center: Vec3, normal: Vec3, from: Place, to: Place) {
        let (u, corners, turn) =
            (normal.any_orthonormal_vector(), rng.random_range(3..8), rng.random::<f32>());
        for radius in [5.0, 3.5, 2.0, 1.0] {
            let shape = (0..corners).map(|corner| {
                let angle = (corner as f32 + turn) * std::f32::consts::TAU / corners as f32;
                center + (u * angle.cos() + normal.cross(u) * angle.sin()) * radius
            });
            let fits =
                |at| self.place(at - normal * 1e-3) == from && self.place(at + normal * 1e-3) == to;
            if shape.clone().all(fits) {
                let ways = if rng.random_ratio(1, 6) { Ways::Forward } else { Ways::Both };
                let (shape, open) = (Polygon::new(shape).unwrap(), rng.random_ratio(7, 8));
                return self.holes.push(Hole { shape, from, to, ways, open });
            }
        }
    }

    pub fn scene<Id: Copy + Send + Sync>(&self) -> PortalScene<Id> {
        let mut plan = Floorplan::new();
        for &seed in &self.seeds {
            let wall = |&other: &Vec3| Plane::new(seed.midpoint(other), seed - other);
            plan.add_room(Convex::new(CUBE, self.seeds.iter().filter_map(wall)));
        }
        let room = |place: Place| place.map_or(RoomId::OUTSIDE, |cell| RoomId::new(cell as u32));
        let add =
            |hole: &Hole| plan.add_portal(&hole.shape, room(hole.from), room(hole.to), hole.ways);
        let portals: Vec<_> = self.holes.iter().map(add).collect();
        let mut scene = PortalScene::new(plan);
        for (portal, hole) in portals.into_iter().zip(&self.holes) {
            scene.set_open(portal, hole.open);
        }
        scene
    }

    pub fn place(&self, at: Vec3) -> Place {
        if !CUBE.contains_point(at) {
            return None;
        }
        let distance = |&cell: &usize| self.seeds[cell].distance_squared(at);
        (0..self.seeds.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// Whether no wall stands between two points.
    pub fn is_clear(&self, start: Vec3, end: Vec3) -> bool {
        let (mut here, mut done) = (self.place(start), 0.0);
        while let Some((t, next, _)) = self.next_wall(here, start, end, done) {
            let at = start.lerp(end, t);
            let passes = |hole: &Hole| {
                let (corners, normal) = (hole.shape.corners(), hole.shape.normal());
                let edges = corners.iter().zip(corners.iter().cycle().skip(1));
                let joins = (hole.from, hole.to) == (here, next)
                    || (hole.ways == Ways::Both && (hole.to, hole.from) == (here, next));
                joins && hole.open && normal.dot(at - corners[0]).abs() < 1e-2 && { edges }
                    .all(|(&a, &b)| (b - a).cross(at - a).dot(normal) > 0.0)
            };
            if !self.holes.iter().any(passes) {
                return false;
            }
            (here, done) = (next, t);
        }
        true
    }

    /// Where a segment next leaves a place, the place beyond, and the normal of the wall between.
    fn next_wall(
        &self,
        here: Place,
        start: Vec3,
        end: Vec3,
        done: f32,
    ) -> Option<(f32, Place, Vec3)> {
        let step = end - start;
        let crossing = |on: Vec3, normal: Vec3| normal.dot(on - start) / normal.dot(step);
        let faces = Vec3::AXES.into_iter().flat_map(|axis| [axis, -axis]);
        let Some(cell) = here else {
            let entries = faces.filter(|face| face.dot(step) < 0.0);
            let t = entries.map(|face| crossing(face * HALF, face)).fold(f32::MIN, f32::max);
            let inside = self.place(start.lerp(end, t) * 0.99999);
            return (t > done && t < 1.0 && inside.is_some()).then_some((t, inside, Vec3::ZERO));
        };
        let seed = self.seeds[cell];
        let inner = self.seeds.iter().enumerate().filter(|&(other, _)| other != cell);
        inner
            .map(|(other, &at)| (seed.midpoint(at), (at - seed).normalize(), Some(other)))
            .chain(faces.map(|face| (face * HALF, face, None)))
            .filter(|&(_, normal, _)| normal.dot(step) > 0.0)
            .map(|(on, normal, next)| (crossing(on, normal), next, normal))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|&(t, ..)| t < 1.0)
    }
}
