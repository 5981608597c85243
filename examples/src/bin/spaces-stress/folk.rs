//! The looks and the movements of the crowd: a skeleton, a skin at two levels of detail, and four clips.
//!
//! A person faces +Z, stands on the origin, and has straight limbs at rest.

use std::f32::consts::{PI, TAU};

use spaces_render::glam::{Affine3A, Quat, Vec3, vec3};
use spaces_render::{
    Animator, Assets, Channel, Clip, Color, Influences, Interpolation, Joint, Mesh, Model,
    Property, Skeleton,
};
use spaces_spatial::Transform;

use crate::sculpt::{Ring, Sculpture};

/// Each joint's name, its parent, and where it is at rest.
const JOINTS: [(&str, Option<usize>, Vec3); 15] = [
    ("hips", None, vec3(0.0, 0.9, 0.0)),
    ("chest", Some(0), vec3(0.0, 1.15, 0.0)),
    ("head", Some(1), vec3(0.0, 1.5, 0.0)),
    ("left arm", Some(1), vec3(0.29, 1.42, 0.0)),
    ("left forearm", Some(3), vec3(0.29, 1.14, 0.0)),
    ("left hand", Some(4), vec3(0.29, 0.88, 0.0)),
    ("right arm", Some(1), vec3(-0.29, 1.42, 0.0)),
    ("right forearm", Some(6), vec3(-0.29, 1.14, 0.0)),
    ("right hand", Some(7), vec3(-0.29, 0.88, 0.0)),
    ("left thigh", Some(0), vec3(0.11, 0.88, 0.0)),
    ("left shin", Some(9), vec3(0.11, 0.48, 0.0)),
    ("left foot", Some(10), vec3(0.11, 0.09, 0.0)),
    ("right thigh", Some(0), vec3(-0.11, 0.88, 0.0)),
    ("right shin", Some(12), vec3(-0.11, 0.48, 0.0)),
    ("right foot", Some(13), vec3(-0.11, 0.09, 0.0)),
];

/// How far above and below a joint the skin follows both that joint and its parent.
const BEND: f32 = 0.07;

const KEYS: u32 = 16;

/// Adds the assets, and returns the components of someone who stands still.
pub fn add(assets: &mut Assets) -> (Animator, Model) {
    let far = assets.insert("far person", body(3));
    let near = body(6).with_level(0.03, far).dropped_below(0.002);
    let joints = JOINTS.map(|(name, parent, at)| {
        let above = parent.map_or(Vec3::ZERO, |parent| JOINTS[parent].2);
        Joint::new(name, parent, Transform::from_translation(at - above))
    });
    let skeleton = Skeleton::new(joints.into()).expect("parents come first");
    let skeleton = skeleton.with_bounds_of(&near).expect("the skin has the same joints");
    assets.insert("walk", gait(1.0, 1.5, 0.45, 0.03));
    assets.insert("run", gait(0.65, 2.6, 0.85, 0.09));
    assets.insert("look round", look_round());
    assets.insert("wave", wave());

    let mut animator = Animator::new(assets.insert("person", skeleton));
    animator.root_motion = Some("hips".into());
    (animator, Model::new(assets.insert("person", near), "default"))
}

fn body(sides: usize) -> Mesh {
    let [coat, skin, dark] = [0xffffff, 0xffe2c4, 0x5a5068].map(Color::hex);
    let trunk = [
        (0.0, 1.5, coat),
        (0.24, 1.44, coat),
        (0.19, 1.15, coat),
        (0.25, 0.78, coat),
        (0.0, 0.78, dark),
    ];
    let head = [
        (0.0, 2.0, coat),
        (0.26, 1.76, coat),
        (0.15, 1.76, dark),
        (0.16, 1.56, skin),
        (0.0, 1.46, skin),
    ];
    let arm = [
        (0.0, 1.48, coat),
        (0.08, 1.4, coat),
        (0.07, 1.14, coat),
        (0.06, 0.92, coat),
        (0.0, 0.76, skin),
    ];
    let leg = [
        (0.1, 0.88, dark),
        (0.09, 0.48, dark),
        (0.07, 0.16, dark),
        (0.11, 0.0, dark),
        (0.0, 0.0, dark),
    ];
    // Each limb's shape, and its joints from the top down.
    let limbs: [(&[Ring], &[u16]); 6] = [
        (&trunk, &[1, 0]),
        (&head, &[2]),
        (&arm, &[3, 4, 5]),
        (&arm, &[6, 7, 8]),
        (&leg, &[9, 10, 11]),
        (&leg, &[12, 13, 14]),
    ];

    let place = |joint: u16| JOINTS[usize::from(joint)].2;
    let (mut vertices, mut influences, mut indices) = (Vec::new(), Vec::new(), Vec::new());
    for (rings, joints) in limbs {
        let limb = Sculpture::default().turned(place(joints[0]).with_y(0.0), sides, rings).finish();
        indices.extend(limb.indices().iter().map(|index| index + vertices.len() as u32));
        vertices.extend(limb.vertices());
        influences.extend(limb.vertices().iter().map(|vertex| {
            // The boundary between two neighbouring bones is at the position of the child joint.
            let share_above = |lower: usize| match lower {
                0 => 0.0,
                _ if lower == joints.len() => 1.0,
                _ => {
                    let height = vertex.position.y - place(joints[lower].max(joints[lower - 1])).y;
                    (0.5 + height / (2.0 * BEND)).clamp(0.0, 1.0)
                }
            };
            Influences::new(
                (0..joints.len()).map(|own| (joints[own], share_above(own + 1) - share_above(own))),
            )
        }));
    }
    let binds = JOINTS.map(|(name, _, at)| (name.into(), Affine3A::from_translation(-at)));
    let mesh = Mesh::new(vertices, indices).expect("each limb is a mesh");
    mesh.with_skin(binds.into(), influences).expect("each vertex has its weights")
}

/// An animation channel whose keyframes sample `value`. Its argument is the progress through the clip, from 0 to 1.
fn channel<const N: usize>(
    joint: &str,
    property: Property,
    seconds: f32,
    value: impl Fn(f32) -> [f32; N],
) -> Channel {
    let shares = (0..=KEYS).map(|key| key as f32 / KEYS as f32);
    Channel {
        joint: joint.into(),
        property,
        interpolation: Interpolation::Linear,
        times: shares.clone().map(|share| share * seconds).collect(),
        values: shares.flat_map(value).collect(),
    }
}

fn turning(joint: &str, axis: Vec3, seconds: f32, angle: impl Fn(f32) -> f32) -> Channel {
    channel(joint, Property::Rotation, seconds, |share| {
        Quat::from_axis_angle(axis, angle(share)).to_array()
    })
}

/// A walk or run cycle of two footsteps, which moves the hips `stride` forward. `swing` is how far the limbs swing, in
/// radians.
fn gait(seconds: f32, stride: f32, swing: f32, bounce: f32) -> Clip {
    let hips = |share: f32| [0.0, 0.86 + bounce * (2.0 * TAU * share).cos(), stride * share];
    let mut channels = vec![
        channel("hips", Property::Translation, seconds, hips),
        turning("chest", Vec3::X, seconds, |_| bounce * 3.0),
    ];
    for (side, lead) in [("left", 0.0), ("right", PI)] {
        let mut bend = |limb: &str, angle: &dyn Fn(f32) -> f32| {
            channels.push(turning(&format!("{side} {limb}"), Vec3::X, seconds, |share| {
                swing * angle(TAU * share + lead)
            }));
        };
        bend("thigh", &|phase| -phase.sin() - 0.15);
        bend("shin", &|phase| 0.2 + 1.6 * (phase + 0.5).cos().max(0.0));
        bend("arm", &f32::sin);
        bend("forearm", &|phase| -1.2 + 0.3 * phase.sin());
    }
    let clip = Clip::new(channels).expect("the keys are in order");
    clip.with_mark(0.25 * seconds, "step").with_mark(0.75 * seconds, "step")
}

fn look_round() -> Clip {
    let twist =
        |joint, most: f32| turning(joint, Vec3::Y, 2.5, move |share| most * (TAU * share).sin());
    Clip::new(vec![twist("head", 0.8), twist("chest", 0.4)]).expect("the keys are in order")
}

/// A waving clip, meant to be masked to the right arm.
fn wave() -> Clip {
    let arm = turning("right arm", Vec3::Z, 1.2, |_| -2.4);
    let forearm =
        turning("right forearm", Vec3::Z, 1.2, |share| -0.5 + 0.5 * (3.0 * TAU * share).sin());
    Clip::new(vec![arm, forearm]).expect("the keys are in order")
}
