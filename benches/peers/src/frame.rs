//! The whole-frame benchmark (update, cull and batch), assembled from other libraries: hecs, rayon, either parry3d or a
//! plain loop for culling, and a sort by material and mesh.
//!
//! Each world is updated and culled in one visit, while it is in the CPU cache, and all allocations are reused from
//! frame to frame.

use std::hint::black_box;
use std::ops::Range;

use hecs::World;
use parry3d::partitioning::Bvh;
use rayon::prelude::*;
use spaces_workloads::boxes::Corners;
use spaces_workloads::entities::{SECONDS, mix, total};
use spaces_workloads::frame::{Object, enclose, fly, hash_instance, tiles, view};
use spaces_workloads::glam::{Affine3A, Quat, Vec3};
use spaces_workloads::{Job, Trial, Work};

use crate::planes::{Planes, Side};
use crate::with_parry;

struct Transform {
    translation: Vec3,
    rotation: Quat,
    scale: Vec3,
}

struct Velocity(Vec3);
struct Bounds(Corners);

struct Model {
    key: u32,
    color: [u8; 4],
}

#[derive(Clone, Copy)]
struct Instance {
    _axes: [Vec3; 3],
    translation: Vec3,
    color: [u8; 4],
}

struct Tile {
    world: World,
    offset: Vec3,
    /// A tree of the objects' boxes, whose leaf ids are rows of the world's only archetype. It is `None` if a plain
    /// loop does the culling.
    tree: Option<Bvh>,
    visible: Vec<(u32, Instance)>,
}

#[derive(Default)]
struct Frame {
    tiles: Vec<Tile>,
    /// For each visible object, packed from the high bits down: its `Model::key`, its tile, and its position in that
    /// tile's `visible`.
    order: Vec<u64>,
    instances: Vec<Instance>,
    draws: Vec<(u32, Range<usize>)>,
}

pub(crate) fn with_trees(work: Work) -> Vec<Trial> {
    (work.job == Job::Frame).then(|| trial(work, true)).into_iter().collect()
}

pub(crate) fn trial(work: Work, with_tree: bool) -> Trial {
    let tile = |(offset, objects): (Vec3, Vec<Object>)| {
        let mut world = World::new();
        world.spawn_batch(objects.iter().map(
            |&Object { translation, rotation, scale, velocity, bounds, key, color }| {
                (
                    Transform { translation, rotation, scale },
                    Velocity(velocity),
                    Bounds(bounds),
                    Model { key, color },
                )
            },
        ));
        let tree = with_tree.then(|| {
            let all = world.query_mut::<(&Transform, &Bounds)>().into_iter();
            with_parry::build(
                all.map(|(transform, bounds)| enclose(&transform.placed(offset), bounds.0)),
            )
        });
        Tile { world, offset, tree, visible: Vec::new() }
    };
    let tiles = tiles(work.spaces, work.entities).map(tile).collect();
    let planes = Planes::new(view());
    Trial::new(Frame { tiles, ..Frame::default() }, move |frame| frame.run(&planes), Frame::digest)
}

impl Transform {
    #[inline(always)]
    fn placed(&self, offset: Vec3) -> Affine3A {
        Affine3A::from_scale_rotation_translation(
            self.scale,
            self.rotation,
            self.translation + offset,
        )
    }
}

impl Tile {
    fn run(&mut self, seconds: f32, planes: &Planes) {
        let Self { world, offset, tree, visible } = self;
        let movers = world.query_mut::<(&mut Transform, &mut Velocity)>().into_iter();
        movers.for_each(|(transform, velocity)| {
            fly(&mut transform.translation, &mut velocity.0, seconds)
        });

        visible.clear();
        let mut keep = |at: Affine3A, &Model { key, color }: &Model| {
            let _axes = [at.x_axis.into(), at.y_axis.into(), at.z_axis.into()];
            visible.push((key, Instance { _axes, translation: at.translation.into(), color }));
        };
        let Some(tree) = tree else {
            // A `for` loop, because the compiler would not inline a closure of this size into `for_each`.
            for (transform, bounds, model) in world.query_mut::<(&Transform, &Bounds, &Model)>() {
                let at = transform.placed(*offset);
                let [min, max] = enclose(&at, bounds.0);
                if planes.side(min, max) != Side::Outside {
                    keep(at, model);
                }
            }
            return;
        };
        for rows in world.archetypes().filter(|rows| !rows.is_empty()) {
            let (transforms, bounds) =
                (rows.get::<&Transform>().unwrap(), rows.get::<&Bounds>().unwrap());
            let models = rows.get::<&Model>().unwrap();
            let boxes =
                transforms.iter().zip(bounds.iter()).map(|(t, b)| enclose(&t.placed(*offset), b.0));
            with_parry::refit(tree, (0..).zip(boxes));
            with_parry::cull(tree, planes, |row| {
                keep(transforms[row as usize].placed(*offset), &models[row as usize])
            });
        }
    }
}

impl Frame {
    fn run(&mut self, planes: &Planes) {
        let (Self { tiles, order, instances, draws }, seconds) = (self, black_box(SECONDS));
        tiles.par_iter_mut().for_each(|tile| tile.run(seconds, planes));

        order.clear();
        for (number, tile) in (0_u64..).zip(&*tiles) {
            let places = (number << 24..).zip(&tile.visible);
            order.extend(places.map(|(place, &(key, _))| u64::from(key) << 48 | place));
        }
        order.par_sort_unstable_by_key(|entry| entry >> 48);
        let instance = |&entry: &u64| {
            tiles[(entry >> 24 & 0xff_ffff) as usize].visible[(entry & 0xff_ffff) as usize].1
        };
        order.par_iter().map(instance).collect_into_vec(instances);

        draws.clear();
        for alike in order.chunk_by(|a, b| a >> 48 == b >> 48) {
            let start = draws.last().map_or(0, |(_, range)| range.end);
            draws.push(((alike[0] >> 48) as u32, start..start + alike.len()));
        }
    }

    fn digest(&mut self) -> u64 {
        let draw = |(key, range): &(u32, Range<usize>)| {
            let instances = self.instances[range.clone()].iter();
            total(
                instances.map(|instance| hash_instance(*key, instance.translation, instance.color)),
            )
        };
        mix(total(self.draws.iter().map(draw)), self.draws.len() as u64)
    }
}
