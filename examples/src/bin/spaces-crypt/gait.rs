//! Chooses the animation clips of heroes and creatures from what they are doing. A creature's script starts its attack.

use spaces_ecs::prelude::*;
use spaces_render::{Animator, Layer};
use spaces_spatial::Transform;

use crate::motion::offset;
use crate::parts::{Hero, Pad, Walker};

/// The length in seconds of the cross-fade between standing and walking.
const FADE: f32 = 0.15;

/// The movement speed at which `Walk` plays at its normal rate.
const WALKING_SPEED: f32 = 4.0;

fn go(animator: &mut Animator, speed: f32) {
    let layer = if speed == 0.0 {
        Layer::new("Idle")
    } else {
        Layer::new("Walk").with_speed(speed / WALKING_SPEED)
    };
    animator.cross_fade(layer, FADE);
}

pub fn animate_heroes(mut heroes: Query<(&mut Animator, &Hero, &Pad)>) {
    heroes.for_each(|(animator, hero, pad)| {
        go(animator, pad.walk * hero.speed);
        let has_just_fired = pad.fire && hero.wait == hero.reload;
        if has_just_fired {
            animator.cross_fade(Layer::new("Attack").masked("Chest").once().fading_out(0.1), 0.05);
        }
    });
}

pub fn animate_walkers(mut walkers: Query<(&mut Animator, &Walker, &Transform)>) {
    walkers.for_each(|(animator, walker, body)| {
        let is_far = |goal| offset(body.translation, goal).length() >= walker.keep;
        go(animator, if walker.goal.is_some_and(is_far) { walker.speed } else { 0.0 });
    });
}
