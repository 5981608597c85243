//! How layers combine, and what the methods of an `Animator` do to them.

use spaces_ecs::Space;
use spaces_render::glam::{Quat, Vec3, vec3};
use spaces_render::*;

use super::{assert_near, channel, figure, playing, schedule, step};

fn place(animator: &Animator, joint: &str) -> Vec3 {
    Poser::new().joint(&figure(), animator, joint.into()).unwrap().translation.into()
}

fn ended(clip: &str) -> Layer {
    Layer::new(clip).at(1.0).once()
}

#[test]
fn weights_are_shares_and_what_they_lack_goes_to_the_rest_pose() {
    let hips = |forward, aside| {
        place(
            &playing([ended("forward").with_weight(forward), ended("aside").with_weight(aside)]),
            "hips",
        )
    };
    assert_near(hips(0.5, 0.5), [2.0, 1.0, 1.0]);
    assert_near(hips(3.0, 1.0), [1.0, 1.0, 1.5]);
    assert_near(hips(0.25, 0.0), [0.0, 1.0, 0.5]);
    assert_near(hips(f32::NAN, -1.0), Vec3::Y);
    // Clips that move different joints do not weaken each other.
    assert_near(place(&playing([ended("forward"), ended("stretch")]), "hand"), [2.0, 1.5, 2.0]);
}

#[test]
fn rotations_blend_the_short_way_whatever_their_signs() {
    let mut assets = figure();
    let opposite = (-Quat::from_rotation_z(0.5)).to_array();
    assets.insert(
        "opposite",
        Clip::new(vec![channel("arm", Property::Rotation, &[(0.0, opposite)])]).unwrap(),
    );
    let hand =
        Poser::new().joint(&assets, &playing([ended("raise"), "opposite".into()]), "hand".into());
    assert_near(hand.unwrap().translation, [1f32.cos(), 1.5 + 1f32.sin(), 0.0]);
}

#[test]
fn a_mask_confines_a_layer_and_covers_those_below() {
    let animator =
        playing([Layer::new("stretch").at(0.5), ended("stretch").masked("arm").with_weight(0.5)]);
    assert_near(place(&animator, "hand"), [1.75, 1.5, 0.0]);
    assert_near(place(&animator, "leg"), [0.0, -0.5, 0.0]);
}

#[test]
fn an_additive_layer_adds_its_change() {
    let raised = playing([ended("raise"), ended("raise").additive().with_weight(0.5)]);
    assert_near(place(&raised, "hand"), [2.25f32.cos(), 1.5 + 2.25f32.sin(), 0.0]);
    // The clip starts the leg at -1, and the skeleton at -0.5.
    assert_near(place(&playing([ended("stretch").additive()]), "leg"), [0.0, -0.5, 0.0]);
}

#[test]
fn cross_fades_keep_the_sum_of_the_weights_even_when_interrupted_or_repeated() {
    let (schedule, mut space) = (schedule(&figure()), Space::new("test"));
    let character = space.spawn(playing(["forward".into()]));
    for (frame, clip) in
        [["aside"; 6], ["curve"; 6], ["aside"; 6], ["aside"; 6]].concat().into_iter().enumerate()
    {
        space.get_mut::<Animator>(character).unwrap().cross_fade(clip, 0.5);
        step(&schedule, &mut space, 0.05);
        let layers = &space.get::<Animator>(character).unwrap().layers;
        assert!(
            (layers.iter().map(|layer| layer.weight).sum::<f32>() - 1.0).abs() < 1e-5,
            "{frame}: {layers:?}"
        );
    }
    let [layer] = space.get::<Animator>(character).unwrap().layers[..] else {
        panic!("one is left")
    };
    assert_eq!((layer.clip.name(), layer.weight), ("aside", 1.0));
    assert!((layer.time - 0.2).abs() < 1e-4, "a loop goes on from where it is");
}

#[test]
fn layers_lie_in_order_and_leave_when_stopped_or_done() {
    let (schedule, mut space) = (schedule(&figure()), Space::new("test"));
    let mut animator = Animator::new("figure");
    animator.play(Layer::new("stretch").additive());
    animator.play(Layer::new("raise").masked("arm").once().fading_out(0.5));
    animator.play("forward");
    animator.blend(Layer::new("aside").with_weight(0.5), 0.0);
    let names =
        |animator: &Animator| Vec::from_iter(animator.layers.iter().map(|layer| layer.clip.name()));
    assert_eq!(names(&animator), ["forward", "aside", "raise", "stretch"]);

    animator.stop("aside", 1.0);
    let character = space.spawn(animator);
    step(&schedule, &mut space, 1.25);
    let animator = space.get::<Animator>(character).unwrap();
    assert_eq!(
        (names(animator), animator.layers[1].weight),
        (vec!["forward", "raise", "stretch"], 0.5)
    );
    assert_near(place(animator, "hips"), vec3(0.0, 1.0, 0.5));
    step(&schedule, &mut space, 0.25);
    assert_eq!(names(space.get(character).unwrap()), ["forward", "stretch"]);
}
