//! bevy_animation with bevy_transform, and no renderer. Each joint is an entity.

use std::time::Duration;

use bevy_animation::animation_curves::{AnimatableCurve, AnimatableKeyframeCurve};
use bevy_animation::graph::{AnimationGraph, AnimationGraphHandle};
use bevy_animation::{
    AnimatedBy, AnimationClip, AnimationPlayer, AnimationPlugin, AnimationTargetId, animated_field,
};
use bevy_app::{App, TaskPoolPlugin};
use bevy_asset::{AssetPlugin, Assets};
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec3};
use bevy_tasks::{ComputeTaskPool, TaskPool};
use bevy_time::Time;
use bevy_transform::prelude::*;
use bevy_transform::systems::StaticTransformOptimizations;
use spaces_workloads::crowd::{Crowd, Keys, PARENTS, STEP};
use spaces_workloads::{Contender, Trial};

/// Bevy's side of the benchmark. Everything moves, so Bevy's optimisation for static transform trees may cost more than
/// it saves. Both settings are measured, and the faster counts.
pub const BEVY: Contender = Contender {
    name: "bevy_animation",
    trials: |work| {
        let ways = [StaticTransformOptimizations::Enabled, StaticTransformOptimizations::Disabled];
        ways.map(|way| trial(work.entities, way)).into()
    },
};

fn trial(count: usize, optimizations: StaticTransformOptimizations) -> Trial {
    // Give the compute pool every core. By default Bevy would reserve some for its I/O and async pools.
    ComputeTaskPool::get_or_init(TaskPool::new);
    let (crowd, mut app) = (Crowd::new(count), App::new());
    app.add_plugins((
        TaskPoolPlugin::default(),
        AssetPlugin::default(),
        TransformPlugin,
        AnimationPlugin,
    ));
    app.insert_resource(optimizations).init_resource::<Time>();

    let world = app.world_mut();
    let clips = crowd
        .clips
        .each_ref()
        .map(|keys| world.resource_mut::<Assets<AnimationClip>>().add(clip(keys)));
    let (graph, nodes) = AnimationGraph::from_clips(clips);
    let graph = AnimationGraphHandle(world.resource_mut::<Assets<AnimationGraph>>().add(graph));
    let mut joints = Vec::new();
    for person in &crowd.people {
        let mut player = AnimationPlayer::default();
        for (&node, (time, weight)) in nodes.iter().zip(person.layers) {
            player.play(node).repeat().set_weight(weight).set_seek_time(time);
        }
        let place = Transform::from_translation(person.position.to_array().into());
        let (character, first) = (world.spawn((player, graph.clone(), place)).id(), joints.len());
        for (joint, parent) in PARENTS.into_iter().enumerate() {
            let parent = parent.map_or(character, |parent| joints[first + parent]);
            let offset = Transform::from_translation(crowd.offsets[joint].to_array().into());
            joints.push(
                world.spawn((offset, target(joint), AnimatedBy(character), ChildOf(parent))).id(),
            );
        }
    }
    // The animation graph is ready only after a few updates have delivered its asset events. `Time` does not advance in
    // these updates.
    app.finish();
    (0..3).for_each(|_| app.update());

    let frame = |(app, steps): &mut (App, u32)| {
        app.world_mut().resource_mut::<Time>().advance_by(Duration::from_secs_f32(STEP));
        app.update();
        *steps += 1;
    };
    Trial::new((app, 0), frame, move |(app, steps)| {
        crowd.check(*steps, |person, joint| {
            let found = app.world().get::<GlobalTransform>(joints[person * PARENTS.len() + joint]);
            found.unwrap().translation().to_array().into()
        })
    })
}

fn target(joint: usize) -> AnimationTargetId {
    AnimationTargetId::from_name(&Name::new(joint.to_string()))
}

fn clip(keys: &Keys) -> AnimationClip {
    let (mut clip, times) = (AnimationClip::default(), || keys.times.iter().copied());
    let root = AnimatableKeyframeCurve::new(
        times().zip(keys.root.iter().map(|at| Vec3::from(at.to_array()))),
    );
    clip.add_curve_to_target(
        target(0),
        AnimatableCurve::new(animated_field!(Transform::translation), root.unwrap()),
    );
    for (joint, turns) in keys.rotations.iter().enumerate() {
        let turns = times().zip(turns.iter().map(|turn| Quat::from_array(turn.to_array())));
        let curve = AnimatableKeyframeCurve::new(turns).unwrap();
        clip.add_curve_to_target(
            target(joint),
            AnimatableCurve::new(animated_field!(Transform::rotation), curve),
        );
    }
    clip
}
