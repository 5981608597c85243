//! The crowd benchmark: steps the animators, and then writes every joint's world matrix into one array.

use rayon::prelude::*;
use spaces_ecs::prelude::*;
use spaces_render::{
    Animator, Assets, Channel, Clip, Interpolation, Joint, JointMatrix, Layer, Poser, Property,
    Skeleton, animation_plugin,
};
use spaces_spatial::Transform;
use spaces_workloads::Trial;
use spaces_workloads::crowd::{Crowd, Keys, PARENTS, STEP};

const JOINTS: usize = PARENTS.len();

/// How many characters one thread poses at a time.
const TASK: usize = 256;

pub(super) fn trial(count: usize) -> Trial {
    let (crowd, mut assets) = (Crowd::new(count), Assets::new());
    let joints = (0..JOINTS).map(|joint| {
        Joint::new(
            joint.to_string(),
            PARENTS[joint],
            Transform::from_translation(crowd.offsets[joint]),
        )
    });
    let skeleton = assets.insert("person", Skeleton::new(joints.collect()).unwrap());
    let clips =
        [0, 1].map(|number| assets.insert(format!("clip {number}"), clip(&crowd.clips[number])));

    let mut space = Space::new("square");
    space.spawn_batch(crowd.people.iter().map(|person| {
        let mut animator = Animator::new(skeleton);
        for (clip, (time, weight)) in clips.into_iter().zip(person.layers) {
            animator.blend(Layer::new(clip).at(time).with_weight(weight), 0.0);
        }
        (animator, Transform::from_translation(person.position))
    }));

    let schedule = Schedule::new().with_plugins([&animation_plugin(&assets)]).unwrap();
    let mut posers = Vec::from_iter((0..count.div_ceil(TASK)).map(|_| Poser::new()));
    let frame = move |(matrices, steps): &mut (Vec<[JointMatrix; JOINTS]>, u32)| {
        schedule.run([&mut space], STEP).unwrap();
        *steps += 1;
        let table = space.tables().find(|table| table.entities().len() == count).unwrap();
        let (animators, places) =
            (table.column::<Animator>().unwrap(), table.column::<Transform>().unwrap());
        let tasks = (
            &mut posers,
            matrices.par_chunks_mut(TASK),
            animators.par_chunks(TASK),
            places.par_chunks(TASK),
        );
        tasks.into_par_iter().for_each(|(poser, matrices, animators, places)| {
            for ((joints, animator), place) in matrices.iter_mut().zip(animators).zip(places) {
                joints.copy_from_slice(
                    poser.pose(&assets, animator, place.to_affine()).unwrap().joints,
                );
            }
        });
    };
    Trial::new(
        (vec![[JointMatrix::IDENTITY; JOINTS]; count], 0),
        frame,
        move |(matrices, steps)| {
            crowd.check(*steps, |person, joint| {
                matrices[person][joint].to_affine().translation.into()
            })
        },
    )
}

fn clip(keys: &Keys) -> Clip {
    let channel = |joint: usize, property, values| Channel {
        joint: joint.to_string().into(),
        property,
        interpolation: Interpolation::Linear,
        times: keys.times.clone(),
        values,
    };
    let root =
        channel(0, Property::Translation, keys.root.iter().flat_map(|at| at.to_array()).collect());
    let turns = keys.rotations.iter().enumerate().map(|(joint, turns)| {
        channel(joint, Property::Rotation, turns.iter().flat_map(|turn| turn.to_array()).collect())
    });
    Clip::new(turns.chain([root]).collect()).unwrap()
}
