//! The scene that the spatial benchmarks of `shapes` share: a square game level with static scenery, moving objects
//! (*movers*) and rooms.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::Bundle;
use spaces_ecs::prelude::*;
use spaces_spatial::glam::camera::rh::proj::directx;
use spaces_spatial::glam::{Vec3, vec3};
use spaces_spatial::{
    Aabb, Bounds, Collider, Found, Frustum, Polygon, Portal, Room, SpatialIndex, Transform,
    detect_collisions, update_index,
};
use spaces_workloads::entities::{SECONDS, hash, total};

/// The number of steps in which a mover completes one circle.
pub(super) const LAP: u64 = 8;

/// The floor area for each object.
const AREA: f32 = 16.0;
const HEIGHT: f32 = 8.0;

/// Makes an entity circle about a point.
#[derive(Component, Clone, Copy)]
pub(super) struct Mover(pub Vec3);

pub(super) struct Level {
    pub space: Space,
    pub side: f32,
    rng: Pcg32,
    schedule: Schedule,
    camera: Frustum,
    visible: Found<Entity>,
}

pub(super) fn schedule() -> Schedule {
    let circle = |mut movers: Query<(&mut Transform, &Mover)>, time: Res<Time>| {
        let angle = (time.step() % LAP) as f32 * std::f32::consts::TAU / LAP as f32;
        let offset = vec3(angle.cos(), 0.0, angle.sin()) * 0.5;
        movers.for_each(|(transform, mover)| transform.translation = mover.0 + offset);
    };
    Schedule::new().with(circle).with(update_index).with(detect_collisions)
}

impl Level {
    /// An empty level with floor for this many objects, and a camera that sees about a quarter of it.
    pub fn new(objects: usize) -> Self {
        let side = (objects as f32 * AREA).sqrt();
        let eye = vec3(side * 0.52, HEIGHT / 2.0, side * 0.52);
        let camera = Transform::from_translation(eye).looking_at(eye + Vec3::X, Vec3::Y);
        let projection = directx::perspective_infinite_reverse(1.0, 16.0 / 9.0, 0.1);
        Self {
            space: Space::default(),
            side,
            rng: Pcg32::seed_from_u64(1),
            schedule: schedule(),
            camera: Frustum::from_camera(&projection, &camera.to_affine()),
            visible: Found::new(),
        }
    }

    pub fn spot(&mut self) -> Vec3 {
        Vec3::ONE
            + Vec3::from(self.rng.random::<[f32; 3]>()) * (vec3(self.side, HEIGHT, self.side) - 2.0)
    }

    fn scatter<B: Bundle>(&mut self, count: usize, make: impl Fn(Transform) -> B) -> Vec<Entity> {
        let spots = Vec::from_iter((0..count).map(|_| Transform::from_translation(self.spot())));
        self.space.spawn_batch(spots.into_iter().map(make)).collect()
    }

    pub fn add_scenery(&mut self, count: usize) -> Vec<Entity> {
        self.scatter(count, |at| (at, Bounds::default()))
    }

    pub fn add_movers(&mut self, count: usize) -> Vec<Entity> {
        self.scatter(count, |at| (at, Bounds::default(), Mover(at.translation)))
    }

    pub fn make_all_solid(&mut self) {
        self.space.insert_all::<With<Bounds>>(Collider::default());
    }

    /// Divides the level into `across` by `across` rooms with a door in each inner wall, and returns the doors.
    pub fn add_rooms(&mut self, across: usize) -> Vec<Entity> {
        let (width, mut doors) = (self.side / across as f32, Vec::new());
        let name = |x: usize, z: usize| format!("room {x} {z}");
        for (x, z) in (0..across).flat_map(|x| (0..across).map(move |z| (x, z))) {
            let at = Transform::from_translation(vec3(x as f32, 0.0, z as f32) * width);
            let shape = Aabb::new(Vec3::ZERO, vec3(width, HEIGHT, width));
            let room = self.space.spawn((at, Room(shape.into())));
            self.space.set_name(room, &name(x, z)).unwrap();
            for (out, along, next) in
                [(Vec3::X, Vec3::Z, (x + 1, z)), (Vec3::Z, -Vec3::X, (x, z + 1))]
            {
                if next.0.max(next.1) < across {
                    let middle = vec3(width, HEIGHT, width) / 2.0 + out * width / 2.0;
                    let corners =
                        [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)].map(|(up, aside)| {
                            middle + Vec3::Y * up * 3.0 + along * aside * width / 8.0
                        });
                    let [from, to] = [(x, z), next].map(|(x, z)| format!("../../{}", name(x, z)));
                    let portal =
                        Portal::new(Polygon::new(corners).unwrap(), from.as_str(), to.as_str());
                    let door = self.space.spawn((Transform::IDENTITY, portal));
                    self.space.set_parent(door, room).unwrap();
                    doors.push(door);
                }
            }
        }
        doors
    }

    pub fn index(&self) -> &SpatialIndex {
        self.space.resource().expect("the level has had a step")
    }

    /// Moves the movers, updates the index and any collisions, and culls.
    pub fn step(&mut self) {
        self.schedule.run([&mut self.space], SECONDS).unwrap();
        self.visible.clear();
        self.space.resource::<SpatialIndex>().unwrap().cull(&self.camera, &mut self.visible);
    }

    pub fn steps(&mut self, count: u64) {
        (0..count).for_each(|_| self.step());
    }

    /// Steps until the spatial index and collision detection have found out which objects are static. This is for
    /// benchmarks that do not measure the start of a level.
    pub fn settled(mut self) -> Self {
        self.steps(8 * LAP);
        self
    }

    /// A hash of the movers' positions and of the number of objects in the index.
    pub fn digest(&mut self) -> u64 {
        let movers = self.space.view_filtered::<&Transform, With<Mover>>();
        total(movers.iter().map(|transform| hash(&transform.translation.to_array())))
            ^ self.index().len() as u64
    }
}
