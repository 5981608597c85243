//! `--crowd`: animated people who walk round their islands.
//!
//! Root motion moves them, footstep and end-of-clip events decide what they do next, and some carry a lantern that a
//! `Socket` attaches to a joint. This deliberately uses every kind of animation state, so that the demo's checksum
//! would change if a rollback or a save lost any of it.

use std::f32::consts::TAU;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_render::glam::{Vec2, Vec3, Vec3Swizzles, vec3};
use spaces_render::{Animator, ClipEnded, Color, Layer, MarkReached, Socket, animation_plugin};
use spaces_spatial::{Bounds, Transform};

use crate::art::{Art, BRIGHTS};
use crate::life::heading;

/// One person in this many carries a lantern.
const LANTERN_BEARERS: u32 = 8;

/// The seconds that a change of gait takes.
const FADE: f32 = 0.3;

/// The ring that someone walks along.
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Stroll {
    hub: Vec3,
    radius: f32,
    /// The direction round the ring: 1 or -1.
    way: f32,
    /// The number of footsteps until this person chooses a new activity.
    steps_left: u32,
}

pub fn plugin(art: &Art) -> Plugin {
    Plugin::new("crowd")
        .with(steer)
        .with(decide.label("decide"))
        .with_plugin(&animation_plugin(&art.assets))
}

/// Spawns some people on an island.
pub fn gather(
    space: &mut Space,
    random: &mut Random,
    art: &Art,
    (hub, island): (Vec3, f32),
    count: u32,
) -> Result<()> {
    let (standing, model) = &art.person;
    for number in 0..count {
        let [along, out, tall, phase] = random.random::<[f32; 4]>();
        let radius = island * (0.04 + 0.86 * out).sqrt();
        let spot = Vec2::from_angle(along * TAU) * radius;
        let way = if random.random() { 1.0 } else { -1.0 };
        let transform = Transform {
            translation: hub + vec3(spot.x, 0.0, spot.y),
            rotation: heading(vec3(-spot.y, 0.0, spot.x) * way),
            scale: Vec3::splat((0.9 + 0.3 * tall) * (island / 8.0).min(1.0)),
        };
        let mut animator = standing.clone();
        animator.play(Layer::new("walk").at(phase));
        let stroll = Stroll { hub, radius, way, steps_left: random.random_range(1..20) };
        let model =
            model.with_color(BRIGHTS[random.random_range(0..BRIGHTS.len() as u32) as usize]);
        // These bounds are a placeholder until `fit_bounds` runs in the first step.
        let bounds = Bounds(spaces_spatial::Aabb::from_center(Vec3::Y, Vec3::splat(1.5)));
        let person = space.spawn((transform, animator, model, bounds, stroll));
        if number % LANTERN_BEARERS == 0 {
            let offset = Transform {
                scale: Vec3::splat(1.3),
                ..Transform::from_translation(Vec3::Y * -0.25)
            };
            let glow = art.lantern.model.with_color(Color::hex(0xffc94d));
            let socket = Socket::new("left hand").with_offset(offset);
            let lantern = space.spawn((socket, glow, Bounds(art.lantern.bounds)));
            space.set_parent(lantern, person)?;
        }
    }
    Ok(())
}

/// Turns each person to face along the ring of their `Stroll`, and a little towards it if they have drifted off.
fn steer(mut folk: Query<(&mut Transform, &Stroll)>) {
    folk.par_for_each(|(transform, stroll)| {
        let out = (transform.translation - stroll.hub).xz();
        let wanted = out.perp() * stroll.way + out * (stroll.radius - out.length()) * 0.5;
        transform.rotation = heading(vec3(wanted.x, 0.0, wanted.y));
    });
}

fn decide(
    mut footsteps: EventReader<MarkReached>,
    mut ends: EventReader<ClipEnded>,
    mut folk: Query<(Mut<Animator>, &mut Stroll)>,
    mut random: ResMut<Random>,
) {
    for end in ends.read().iter().filter(|end| end.clip.name() == "look round") {
        if let Ok((mut animator, _)) = folk.get_mut(end.entity) {
            animator.cross_fade("walk", FADE);
        }
    }
    for footstep in footsteps.read() {
        let Ok((mut animator, stroll)) = folk.get_mut(footstep.entity) else { continue };
        stroll.steps_left = stroll.steps_left.saturating_sub(1);
        if stroll.steps_left == 0 {
            stroll.steps_left = random.random_range(6..20);
            let next = match random.random_range(0..6u32) {
                0 => Layer::new("run"),
                1 => Layer::new("look round").once(),
                2 => Layer::new("wave").masked("right arm").once().fading_out(FADE),
                _ => Layer::new("walk"),
            };
            animator.cross_fade(next, FADE);
        }
    }
}
