//! Characters: their import, their poses, their part in the simulation, and their drawing.

mod batching;
mod generated;
mod import;
mod layers;
#[cfg(feature = "gpu")]
mod pictures;
mod replication;
#[cfg(feature = "prefab")]
mod scene_files;
mod simulation;

use spaces_ecs::{Schedule, Space};
use spaces_render::glam::{Affine3A, Quat, Vec3};
use spaces_render::*;
use spaces_spatial::Transform;

fn channel<const N: usize>(joint: &str, property: Property, keys: &[(f32, [f32; N])]) -> Channel {
    Channel {
        joint: joint.into(),
        property,
        interpolation: Interpolation::Linear,
        times: keys.iter().map(|key| key.0).collect(),
        values: keys.iter().flat_map(|key| key.1).collect(),
    }
}

/// The skeleton `figure`, whose hips have an arm with a hand, and a leg; the mesh `figure`; and clips of a second.
fn figure() -> Assets {
    let at = |x, y| Transform::from_translation(Vec3::new(x, y, 0.0));
    let joints = vec![
        Joint::new("hips", None, at(0.0, 1.0)),
        Joint::new("arm", Some(0), at(0.0, 0.5)),
        Joint::new("leg", Some(0), at(0.0, -0.5)),
        Joint::new("hand", Some(1), at(1.0, 0.0)),
    ];
    let ball = Mesh::sphere(12);
    let halves = ball.vertices().iter().map(|vertex| {
        Influences::new([(0, 0.5 - vertex.position.x), (1, 0.5 + vertex.position.x)])
    });
    let skin = ["hips", "hand"].map(|joint| (joint.into(), Affine3A::IDENTITY));
    let mesh = ball.clone().with_skin(skin.into(), halves.collect()).unwrap();

    let mut assets = Assets::new();
    assets.insert("figure", Skeleton::new(joints).unwrap().with_bounds_of(&mesh).unwrap());
    assets.insert("figure", mesh);
    let slide = |joint, from: Vec3, by: Vec3| {
        channel(joint, Property::Translation, &[(0.0, from.into()), (1.0, (from + by).into())])
    };
    let turn = |joint, to: Quat| {
        channel(
            joint,
            Property::Rotation,
            &[(0.0, Quat::IDENTITY.to_array()), (1.0, to.to_array())],
        )
    };
    let clips = [
        ("forward", vec![slide("hips", Vec3::Y, Vec3::Z * 2.0)]),
        ("aside", vec![slide("hips", Vec3::Y, Vec3::X * 4.0)]),
        ("curve", vec![slide("hips", Vec3::Y, Vec3::Z), turn("hips", Quat::from_rotation_y(1.0))]),
        ("raise", vec![turn("arm", Quat::from_rotation_z(1.5))]),
        ("stretch", vec![slide("hand", Vec3::X, Vec3::X), slide("leg", Vec3::NEG_Y, Vec3::NEG_Y)]),
    ];
    for (name, channels) in clips {
        let marks = [(0.0, "start"), (0.3, "step"), (1.0, "end")];
        let clip = Clip::new(channels).unwrap();
        assets.insert(
            name,
            marks.iter().fold(clip, |clip, &(time, name)| clip.with_mark(time, name)),
        );
    }
    assets
}

fn playing(layers: impl IntoIterator<Item = Layer>) -> Animator {
    let mut animator = Animator::new("figure");
    animator.layers.extend(layers);
    animator
}

fn schedule(assets: &Assets) -> Schedule {
    Schedule::new().with_plugins([&animation_plugin(assets), &spaces_spatial::plugin()]).unwrap()
}

#[track_caller]
fn step(schedule: &Schedule, space: &mut Space, seconds: f32) {
    let report = schedule.run([space], seconds).unwrap();
    assert!(report.problems().is_empty(), "{}", report.problems()[0]);
}

fn list_all(space: &mut Space, assets: &Assets) -> DrawList {
    let (camera, mut list) = (Camera::new(Lens::default(), 1.0), DrawList::new());
    Batcher::new().keep_all(&camera, [(space, Affine3A::IDENTITY)]).batch(assets, &mut list);
    assert_eq!(list.missing(), []);
    list
}

/// Each instance of a list with its draw, its vertices as the CPU poses them, and its place.
fn instances<'a>(list: &'a DrawList, assets: &Assets) -> Vec<(&'a Draw, Vec<Vertex>, Affine3A)> {
    let mut all = Vec::new();
    for draw in list.draws() {
        let mut poses = draw.poses.clone().map(|pose| list.poses()[pose as usize]);
        for instance in draw.instances.clone().map(|instance| list.instances()[instance as usize]) {
            let start = poses.next().unwrap_or_default();
            let vertices = assets.get(draw.mesh).unwrap().posed(
                &list.joint_matrices()[start.joint_matrix as usize..],
                &list.morph_weights()[start.morph_weight as usize..],
            );
            let [x, y, z] = instance.axes.map(Into::into);
            all.push((draw, vertices, Affine3A::from_cols(x, y, z, instance.translation.into())));
        }
    }
    all
}

/// Where the corners of all triangles in a space are.
fn corners(space: &mut Space, assets: &Assets) -> Vec<Vec3> {
    let (list, mut corners) = (list_all(space, assets), Vec::new());
    for (draw, vertices, world) in instances(&list, assets) {
        let indices = assets.get(draw.mesh).unwrap().indices().iter();
        corners.extend(
            indices.map(|&index| world.transform_point3(vertices[index as usize].position)),
        );
    }
    corners
}

#[track_caller]
fn assert_near(found: impl Into<Vec3>, expected: impl Into<Vec3>) {
    let (found, expected) = (found.into(), expected.into());
    assert!(found.abs_diff_eq(expected, 1e-3), "{found} is not {expected}");
}
