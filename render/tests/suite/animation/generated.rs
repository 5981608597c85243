//! Random models, against a plain evaluator of glTF's formulas in double precision.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use serde_json::{Value, json};
use spaces_ecs::Space;
use spaces_render::glam::{DMat4, DQuat, DVec3, DVec4, Vec3};
use spaces_render::*;
use spaces_spatial::{Aabb, Bounds, Transform};

use super::{corners, schedule, step};
use crate::levels::file::File;

const PATHS: [&str; 4] = ["translation", "rotation", "scale", "weights"];
const INTERPOLATIONS: [&str; 3] = ["STEP", "LINEAR", "CUBICSPLINE"];
const CORNERS: usize = 12;
pub const CLIPS: usize = 3;

struct Node {
    parent: Option<usize>,
    /// The rest value of each property that a glTF channel can animate (its `path`).
    rest: [Vec<f32>; 4],
    shape: Option<Shape>,
}

struct Shape {
    positions: Vec<[f32; 3]>,
    targets: Vec<Vec<[f32; 3]>>,
    /// For each corner, eight joints and their weights; or none.
    influences: Vec<([u8; 8], [f32; 8])>,
}

struct Keys {
    node: usize,
    path: usize,
    interpolation: &'static str,
    times: Vec<f32>,
    values: Vec<Vec<f32>>,
}

pub struct Sample {
    nodes: Vec<Node>,
    /// The joints of the one skin, each with its inverse bind matrix.
    skin: Vec<(usize, [f32; 16])>,
    clips: Vec<Vec<Keys>>,
}

fn value(random: &mut Pcg32, path: usize, targets: usize) -> Vec<f32> {
    let mut numbers = |count, range: std::ops::Range<f32>| {
        Vec::from_iter((0..count).map(|_| random.random_range(range.clone())))
    };
    match path {
        0 => numbers(3, -1.0..1.0),
        1 => glam::Vec4::from_slice(&numbers(4, -1.0..1.0)).normalize().to_array().into(),
        2 => numbers(3, 0.7..1.3),
        _ => numbers(targets, -0.5..1.5),
    }
}

fn points(random: &mut Pcg32) -> Vec<[f32; 3]> {
    (0..CORNERS).map(|_| random.random::<[f32; 3]>().map(|number| number - 0.5)).collect()
}

impl Shape {
    fn new(random: &mut Pcg32, joints: usize) -> Self {
        let (targets, most) = (random.random_range(0..3) * 5, random.random_range(0..3) * 4);
        let influence = |random: &mut Pcg32| {
            let weights: [f32; 8] =
                std::array::from_fn(|place| if place < most { random.random() } else { 0.0 });
            let total: f32 = weights.iter().sum();
            (
                [(); 8].map(|()| random.random_range(0..joints as u8)),
                weights.map(|weight| weight / total),
            )
        };
        let mut target = || {
            let mut offsets = points(random);
            offsets[..CORNERS / 2].fill([0.0; 3]);
            offsets
        };
        Self {
            targets: (0..targets).map(|_| target()).collect(),
            positions: points(random),
            influences: (0..if most > 0 { CORNERS } else { 0 })
                .map(|_| influence(random))
                .collect(),
        }
    }
}

impl Keys {
    fn new(random: &mut Pcg32, node: usize, path: usize, rest: &[f32]) -> Self {
        let interpolation = INTERPOLATIONS[random.random_range(0..3) as usize];
        let mut time = random.random_range(0..2) as f32 * 0.3;
        let times = Vec::from_iter((0..random.random_range(1..6)).map(|_| {
            let next = time + random.random_range(0.01..0.8);
            std::mem::replace(&mut time, next)
        }));
        // Some channels stay near the rest pose, where arcs are straightened and bounds are tight.
        let share = [0.02, 0.3, 1.0][random.random_range(0..3) as usize];
        let is_cubic = interpolation == "CUBICSPLINE";
        let values = (0..times.len() * if is_cubic { 3 } else { 1 }).map(|element| {
            let is_slope = is_cubic && element % 3 != 1;
            let far = value(random, path, rest.len()).into_iter().zip(rest);
            let mixed = Vec::from_iter(far.map(|(far, rest)| {
                far * share + if is_slope { 0.0 } else { rest * (1.0 - share) }
            }));
            if path == 1 && !is_slope {
                glam::Vec4::from_slice(&mixed).normalize().to_array().into()
            } else {
                mixed
            }
        });
        Self { node, path, interpolation, values: values.collect(), times }
    }

    fn at(&self, time: f32) -> Vec<f64> {
        let is_cubic = self.interpolation == "CUBICSPLINE";
        let element =
            |number: usize| Vec::from_iter(self.values[number].iter().map(|&part| f64::from(part)));
        let key = |key: usize| element(if is_cubic { 3 * key + 1 } else { key });
        let next = self.times.iter().filter(|&&other| other <= time).count();
        if next == 0 || next == self.times.len() || self.interpolation == "STEP" {
            return key(next.saturating_sub(1));
        }
        let (from, to, span) =
            (key(next - 1), key(next), f64::from(self.times[next] - self.times[next - 1]));
        let t = f64::from(time - self.times[next - 1]) / span;
        let mix = |weights: [f64; 2]| {
            Vec::from_iter(from.iter().zip(&to).map(|(a, b)| a * weights[0] + b * weights[1]))
        };
        if is_cubic {
            let (leaving, arriving) = (element(3 * next - 1), element(3 * next));
            let level = mix([2.0 * t * t * t - 3.0 * t * t + 1.0, 3.0 * t * t - 2.0 * t * t * t]);
            let slopes = |part: usize| {
                (t * t * t - 2.0 * t * t + t) * leaving[part] + (t * t * t - t * t) * arriving[part]
            };
            return (0..level.len()).map(|part| level[part] + span * slopes(part)).collect();
        }
        if self.path != 1 {
            return mix([1.0 - t, t]);
        }
        let cosine = DVec4::from_slice(&from).dot(DVec4::from_slice(&to));
        let angle = cosine.abs().min(1.0).acos().max(1e-6);
        mix([
            (angle * (1.0 - t)).sin() / angle.sin(),
            cosine.signum() * (angle * t).sin() / angle.sin(),
        ])
    }
}

impl Sample {
    pub fn new(seed: u64) -> Self {
        let random = &mut Pcg32::seed_from_u64(seed);
        let count = random.random_range(1..28u32) as usize;
        let skin = Vec::from_iter((0..count).rev().map(|node| {
            let [at, turn, scale] = [0, 1, 2].map(|path| value(random, path, 0));
            let (scale, turn) = (Vec3::from_slice(&scale), glam::Quat::from_slice(&turn));
            (
                node,
                glam::Mat4::from_scale_rotation_translation(scale, turn, Vec3::from_slice(&at))
                    .to_cols_array(),
            )
        }));
        let nodes = Vec::from_iter((0..count).map(|node| {
            let shape = (node == 0 || random.random_bool(0.2)).then(|| Shape::new(random, count));
            let targets = shape.as_ref().map_or(0, |shape| shape.targets.len());
            let mut rest = [0, 1, 2, 3].map(|path| value(random, path, targets));
            if random.random_bool(0.1) {
                rest[2][0] *= -1.0;
            }
            // Parents come later in the file, as many exporters have them.
            let has_parent = node + 1 < count && random.random_bool(0.85);
            let parent =
                has_parent.then(|| random.random_range(node as u32 + 1..count as u32) as usize);
            Node { parent, rest, shape }
        }));
        let clips = (0..CLIPS).map(|_| {
            let mut channels = Vec::new();
            for (number, node) in nodes.iter().enumerate() {
                for (path, rest) in
                    node.rest.iter().enumerate().filter(|(_, rest)| !rest.is_empty())
                {
                    if channels.is_empty() || random.random_bool(0.4) {
                        channels.push(Keys::new(random, number, path, rest));
                    }
                }
            }
            channels
        });
        Self { clips: clips.collect(), nodes, skin }
    }

    pub fn file(&self) -> File {
        let mut file = File::new();
        for (number, node) in self.nodes.iter().enumerate() {
            let children = (0..number).filter(|&child| self.nodes[child].parent == Some(number));
            let [translation, rotation, scale, weights] = &node.rest;
            let mut json = json!({"translation": translation, "rotation": rotation, "scale": scale, "children": Vec::from_iter(children)});
            // Namesakes must not be mixed up.
            json["name"] = format!("bone{}", number / 2).into();
            if let Some(shape) = &node.shape {
                let mut attributes = json!({"POSITION": file.floats(&shape.positions)});
                for set in 0..if shape.influences.is_empty() { 0 } else { 2 } {
                    let four = |numbers: [f32; 8]| numbers.as_chunks::<4>().0[set];
                    let joints = Vec::from_iter(
                        shape.influences.iter().map(|own| four(own.0.map(f32::from))),
                    );
                    let weights = Vec::from_iter(shape.influences.iter().map(|own| four(own.1)));
                    attributes[format!("JOINTS_{set}")] = file.floats(&joints).into();
                    attributes[format!("WEIGHTS_{set}")] = file.floats(&weights).into();
                    json["skin"] = 0.into();
                }
                let targets = Value::from_iter(
                    shape.targets.iter().map(|target| json!({"POSITION": file.floats(target)})),
                );
                let primitives =
                    json!([{"attributes": attributes, "targets": targets, "material": 0}]);
                json["mesh"] = file
                    .add("meshes", json!({"primitives": primitives, "weights": weights}))
                    .into();
            }
            file.add("nodes", json);
        }
        let (joints, binds): (Vec<_>, Vec<_>) = self.skin.iter().copied().unzip();
        let binds = file.floats(&binds);
        file.add("skins", json!({"joints": joints, "inverseBindMatrices": binds}));
        file.add("materials", json!({"pbrMetallicRoughness": {"metallicFactor": 0}}));
        for clip in &self.clips {
            let (mut channels, mut samplers) = (Vec::new(), Vec::new());
            for keys in clip {
                let (input, numbers) =
                    (file.floats(keys.times.as_chunks::<1>().0), keys.values.concat());
                let output = match keys.path {
                    1 => file.floats(numbers.as_chunks::<4>().0),
                    3 => file.floats(numbers.as_chunks::<1>().0),
                    _ => file.floats(numbers.as_chunks::<3>().0),
                };
                channels.push(json!({"sampler": samplers.len(), "target": {"node": keys.node, "path": PATHS[keys.path]}}));
                samplers.push(
                    json!({"input": input, "output": output, "interpolation": keys.interpolation}),
                );
            }
            file.add("animations", json!({"channels": channels, "samplers": samplers}));
        }
        file
    }

    pub fn open(&self) -> (Level, Assets) {
        let (level, mut assets) =
            (Level::from_bytes("sample.glb", &self.file().glb()).unwrap(), Assets::new());
        assert_eq!(level.warnings(), [""; 0]);
        level.add_assets(&mut assets);
        (level, assets)
    }

    fn corners(&self, clip: usize, time: f32) -> Vec<Vec3> {
        let widen =
            |numbers: &Vec<f32>| Vec::from_iter(numbers.iter().map(|&number| f64::from(number)));
        let mut values =
            Vec::from_iter(self.nodes.iter().map(|node| node.rest.each_ref().map(widen)));
        self.clips[clip].iter().for_each(|keys| values[keys.node][keys.path] = keys.at(time));
        let mut worlds = vec![DMat4::IDENTITY; self.nodes.len()];
        for (node, [at, turn, scale, _]) in values.iter().enumerate().rev() {
            let (scale, turn) = (DVec3::from_slice(scale), DQuat::from_slice(turn).normalize());
            let local = DMat4::from_scale_rotation_translation(scale, turn, DVec3::from_slice(at));
            worlds[node] = self.nodes[node].parent.map_or(local, |parent| worlds[parent] * local);
        }
        let mut corners = Vec::new();
        for (node, shape) in self
            .nodes
            .iter()
            .enumerate()
            .filter_map(|(number, node)| Some((number, node.shape.as_ref()?)))
        {
            for corner in 0..CORNERS {
                let point = |points: &[[f32; 3]]| Vec3::from(points[corner]).as_dvec3();
                let offsets = shape
                    .targets
                    .iter()
                    .zip(&values[node][3])
                    .map(|(target, weight)| point(target) * *weight);
                let morphed = point(&shape.positions) + offsets.sum::<DVec3>();
                let carried = |(joint, weight): (u8, f32)| {
                    let (node, bind) = self.skin[usize::from(joint)];
                    (worlds[node] * DMat4::from_cols_array(&bind.map(f64::from)))
                        .transform_point3(morphed)
                        * f64::from(weight)
                };
                let placed = match shape.influences.get(corner) {
                    Some(&(joints, weights)) => joints.into_iter().zip(weights).map(carried).sum(),
                    None => worlds[node].transform_point3(morphed),
                };
                corners.push(placed.as_vec3());
            }
        }
        corners
    }
}

/// Some layers of a sample, of every kind.
pub fn random_layers(random: &mut Pcg32, skeleton: &Skeleton) -> Vec<Layer> {
    let layers = (0..random.random_range(1..5)).map(|_| {
        let clip = format!("clip{}", random.random_range(0..CLIPS as u32));
        let mut layer = Layer::new(clip)
            .at(random.random_range(0.0..3.0))
            .with_weight(random.random_range(0.0..1.2));
        layer.mask = random.random_bool(0.3).then(|| random_joint(random, skeleton));
        layer.additive = random.random_bool(0.3);
        layer
    });
    layers.collect()
}

pub fn random_joint(random: &mut Pcg32, skeleton: &Skeleton) -> Handle<Joint> {
    skeleton.joints()[random.random_range(0..skeleton.joints().len() as u32) as usize].name
}

#[test]
fn every_corner_is_where_the_specification_puts_it() {
    for seed in 0..40 {
        let (sample, mut space) = (Sample::new(seed), Space::new("test"));
        let (level, assets) = sample.open();
        let character = space.spawn(level.character().unwrap());
        let mut random = Pcg32::seed_from_u64(seed);
        for (number, clip) in sample.clips.iter().enumerate() {
            let on_keys = clip.iter().take(3).map(|keys| keys.times[keys.times.len() / 2]);
            for time in
                on_keys.chain([0.0, 9.0]).chain([(); 4].map(|()| random.random_range(0.0..2.5)))
            {
                let layer = Layer::new(format!("clip{number}")).at(time).once();
                space.get_mut::<Animator>(character).unwrap().play(layer);
                let (found, expected) =
                    (corners(&mut space, &assets), sample.corners(number, time));
                let tolerance =
                    2e-4 * Aabb::from_points(expected.iter().copied()).half_size().length();
                assert_eq!(found.len(), expected.len());
                for corner in expected {
                    let miss =
                        found.iter().map(|other| other.distance(corner)).fold(f32::MAX, f32::min);
                    assert!(
                        miss < tolerance,
                        "seed {seed}, clip {number} at {time}: off by {miss}"
                    );
                }
            }
        }
    }
}

#[test]
fn bounds_cover_every_blend_and_a_socket_has_the_bits_of_the_whole_pose() {
    for seed in 0..30 {
        let (level, assets) = Sample::new(seed).open();
        let (mut space, mut random) = (Space::new("test"), Pcg32::seed_from_u64(seed));
        let (schedule, character) = (schedule(&assets), space.spawn(level.character().unwrap()));
        let skeleton: &Skeleton = assets.get("sample.glb#skeleton".into()).unwrap();
        for _ in 0..12 {
            let animator = space.get_mut::<Animator>(character).unwrap();
            animator.layers = random_layers(&mut random, skeleton);
            animator.root_motion =
                random.random_bool(0.3).then(|| random_joint(&mut random, skeleton));
            animator.root_turns = random.random();
            step(&schedule, &mut space, 0.01);
            space.insert(character, Transform::IDENTITY).unwrap();

            // The bounds hold for other times and weights too.
            for layer in &mut space.get_mut::<Animator>(character).unwrap().layers {
                (layer.time, layer.weight) =
                    (random.random_range(0.0..3.0), random.random_range(0.0..1.2));
            }
            let Bounds(bounds) = *space.get(character).unwrap();
            for corner in corners(&mut space, &assets) {
                assert!(
                    bounds.contains_point(corner),
                    "seed {seed}: {corner} is outside {bounds:?}"
                );
            }

            let (animator, mut poser) = (space.get::<Animator>(character).unwrap(), Poser::new());
            let joint = random_joint(&mut random, skeleton);
            let alone = Poser::new().joint(&assets, animator, joint).unwrap();
            let whole = poser.pose(&assets, animator, glam::Affine3A::IDENTITY).unwrap();
            assert_eq!(alone, whole.joints[skeleton.position(joint).unwrap()].to_affine());
        }
    }
}

#[test]
fn a_damaged_file_is_refused_or_plays_without_a_panic() {
    let (mut played, mut refused) = (0, 0);
    for seed in 0..120 {
        let (mut file, mut random) = (Sample::new(seed % 4).file(), Pcg32::seed_from_u64(seed));
        if seed % 2 == 0 {
            for _ in 0..3 {
                let word = random.random_range(0..file.buffer.len() as u32 / 4) as usize;
                let number =
                    [0.0, -1.0, 1e-42, 3e38, 7e4, f32::NAN][random.random_range(0..6u32) as usize];
                file.buffer[4 * word..][..4].copy_from_slice(&number.to_le_bytes());
            }
        } else {
            let mut place = &mut file.json
                [["animations", "skins", "meshes", "accessors"][seed as usize / 2 % 4]];
            while place.as_array().is_some_and(|list| !list.is_empty()) || place.is_object() {
                let mut inner = match place {
                    Value::Array(list) => Vec::from_iter(list),
                    fields => Vec::from_iter(fields.as_object_mut().unwrap().values_mut()),
                };
                place = inner.swap_remove(random.random_range(0..inner.len() as u32) as usize);
            }
            *place = random.random_range(0..40).into();
        }
        let Ok(level) = Level::from_bytes("sample.glb", &file.glb()) else { continue };
        let Ok((mut animator, model, bounds)) = level.character() else {
            refused += 1;
            continue;
        };
        let (mut assets, mut space) = (Assets::new(), Space::new("test"));
        level.add_assets(&mut assets);
        let skeleton = assets.get(animator.skeleton).unwrap();
        animator.layers = random_layers(&mut random, skeleton);
        animator.root_motion = Some(random_joint(&mut random, skeleton));
        space.spawn((animator, model, bounds));
        schedule(&assets).run([&mut space], 0.7).unwrap();
        played += usize::from(!corners(&mut space, &assets).is_empty());
    }
    assert!(played > 20 && refused > 20, "{played} played, {refused} refused");
}
