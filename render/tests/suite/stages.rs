//! Stages: their shadows, and what they keep on the device.

use spaces_ecs::prelude::*;
use spaces_render::{
    glam::{Affine3A, Quat, Vec3, vec3},
    *,
};
use spaces_spatial::{Aabb, Bounds, Nested, Polygon, Portal, Room, Transform};

use crate::{
    camera::LENSES,
    crowd::{Crowd, point},
    studio::*,
};

const SIZE: [u32; 2] = [160, 120];

fn shadowed(to_sun: Vec3) -> Lighting {
    let mut lighting = Lighting::default();
    (lighting.to_sun, lighting.shadow_distance, lighting.shading) =
        (to_sun, 120.0, Shading::Physical);
    lighting
}

fn block(at: Vec3, size: Vec3) -> (Model, Bounds, Transform) {
    (
        Model::default(),
        Bounds::default(),
        Transform { scale: size, ..Transform::from_translation(at) },
    )
}

fn staged(stage: &mut Stage, crowd: &mut Crowd, camera: &Camera, lighting: &Lighting, cull: bool) {
    let spaces = crowd.spaces.iter_mut().map(|(space, placement)| (space, *placement));
    match cull {
        true => stage.cull(camera, lighting, spaces).batch(&crowd.assets),
        false => stage.keep_all(camera, lighting, spaces).batch(&crowd.assets),
    }
}

#[test]
fn a_caster_out_of_view_or_behind_a_shut_door_darkens_the_floor_in_view() {
    let Some(mut studio) = Studio::open() else { return };
    let camera = Camera::new(Lens::default(), 1.0).looking_from(vec3(0.0, 3.0, 3.0), Vec3::ZERO);
    for (has_rooms, is_nested, away) in
        [(false, false, 8.0), (false, false, 5000.0), (true, false, 8.0), (true, true, 8.0)]
    {
        let mut space = Space::new("yard");
        space.spawn(block(Vec3::Y * -0.5, vec3(9.0, 1.0, 9.0)));
        if has_rooms {
            for (name, z) in [("hall", 0.0), ("vault", -10.0)] {
                let shape = Aabb::from_center(Vec3::Z * z, Vec3::splat(5.0));
                let room = space.spawn((Transform::IDENTITY, Room(shape.into())));
                space.set_name(room, name).unwrap();
            }
            let frame =
                Polygon::new([vec3(-1.0, 0.0, -5.0), vec3(1.0, 0.0, -5.0), vec3(0.0, 2.0, -5.0)])
                    .unwrap();
            let mut door = Portal::new(frame, "/vault", "/hall");
            door.open = false;
            space.spawn((Transform::IDENTITY, door));
        }
        let (to_sun, mut stage) =
            (vec3(0.0, if has_rooms { 0.3 } else { 1.0 }, -1.0), Stage::new());
        let mut middle = |space: &mut Space| {
            stage
                .cull(&camera, &shadowed(to_sun), [(space, Affine3A::IDENTITY)])
                .batch(&studio.assets);
            assert_eq!(stage.count(), 1, "only the floor is in view");
            at(&studio.shoot(&[View::of_stage(camera, &stage)]), 0.0, 0.0).0[0]
        };
        let sunny = middle(&mut space);
        let caster = space.spawn(block(to_sun * away, Vec3::ONE));
        if is_nested {
            let cart = space.spawn((Transform::IDENTITY, Nested));
            space.set_parent(caster, cart).unwrap();
        }
        let shaded = middle(&mut space);
        assert!(shaded + 25 < sunny, "{shaded} and {sunny}, {away} away");
    }
}

#[test]
fn culled_and_unculled_frames_are_equal_with_shadows_and_lamps() {
    let Some(mut studio) = Studio::open() else { return };
    let (mut crowd, random) = (Crowd::new(4, &[100; 12]), &mut Random::new(5));
    let mut ground = Space::new("ground");
    ground.spawn(block(Vec3::Y * -4.0, vec3(300.0, 1.0, 300.0)));
    for number in 0..40 {
        let lamp = Light::point(RED, 60.0, 20.0);
        let lamp = ground.spawn((lamp, Transform::from_translation(point(random, 70.0))));
        if number % 2 == 0 {
            ground.insert(lamp, ground.get::<Light>(lamp).unwrap().bounds()).unwrap();
        }
    }
    crowd.spaces.push((ground, Affine3A::IDENTITY));
    for lens in LENSES {
        let camera =
            Camera::new(lens, 4.0 / 3.0).looking_from(point(random, 20.0).with_y(15.0), Vec3::ZERO);
        let mut lighting = shadowed(point(random, 1.0).with_y(0.6));
        let mut shoot = |lighting: &Lighting, cull| {
            let mut stage = Stage::new();
            staged(&mut stage, &mut crowd, &camera, lighting, cull);
            let picture = studio
                .renderer
                .picture(&crowd.assets, &[View::of_stage(camera, &stage)], SIZE)
                .unwrap();
            (picture, stage.changed_bytes(), stage.lights().len())
        };
        let (culled, unculled) = (shoot(&lighting, true), shoot(&lighting, false));
        assert!(culled.0 == unculled.0, "{lens:?}");
        assert!(culled.1 < unculled.1 && (1..40).contains(&culled.2), "{lens:?}");
        lighting.shadow_distance = 0.0;
        let differing = shoot(&lighting, true)
            .0
            .pixels()
            .iter()
            .zip(culled.0.pixels())
            .filter(|(a, b)| a != b)
            .count();
        assert!(differing > 50, "shadows change only {differing} pixels through {lens:?}");
    }
}

#[test]
fn a_kept_frame_equals_one_uploaded_afresh_after_random_edits_and_a_restore() {
    let Some(mut studio) = Studio::open() else { return };
    let (mut crowd, random, mut stage) =
        (Crowd::new(8, &[150; 5]), &mut Random::new(9), Stage::new());
    let mut fresh = Renderer::new(&studio.gpu.device, &studio.gpu.queue);
    let (mut snapshots, lighting) = (Vec::new(), Lighting::default());
    for frame in 0..24 {
        if frame % 4 != 3 {
            for (space, placement) in &mut crowd.spaces {
                let all =
                    Vec::from_iter(space.view_filtered::<Entity, (With<Model>, With<Transform>)>());
                for _ in 0..6 {
                    let entity = all[random.random_range(0..all.len())];
                    match random.random_range(0..6) {
                        0 => _ = space.despawn(entity),
                        1 => _ = space.spawn(block(point(random, 20.0), Vec3::splat(3.0))),
                        2 => {
                            _ = space
                                .get_mut::<Model>(entity)
                                .map(|model| model.color = Color(random.random()))
                        }
                        3 => {
                            _ = space.get_mut::<Transform>(entity).map(|transform| {
                                transform.rotation = Quat::from_rotation_x(frame as f32)
                            })
                        }
                        4 => {
                            _ = space
                                .get_mut::<Transform>(entity)
                                .map(|transform| transform.translation = point(random, 20.0))
                        }
                        _ => placement.translation.x += f32::from(frame % 8 == 0),
                    }
                }
            }
        }
        match frame {
            5 => snapshots = crowd.spaces.iter().map(|(space, _)| space.fork().unwrap()).collect(),
            12 | 16 => crowd
                .spaces
                .iter_mut()
                .zip(&snapshots)
                .for_each(|((space, _), old)| space.restore(old).unwrap()),
            20 => crowd.spaces.rotate_left(2),
            _ => {}
        }
        let eye = Quat::from_rotation_y((frame / 2) as f32 * 0.2) * vec3(0.0, 10.0, 45.0);
        let camera = Camera::new(Lens::default(), 4.0 / 3.0).looking_from(eye, Vec3::ZERO);
        staged(&mut stage, &mut crowd, &camera, &lighting, true);
        // A renderer may miss frames.
        if frame % 7 == 6 {
            continue;
        }
        let (list, mut listed) = (crowd.culled(&mut Batcher::new(), &camera), DrawList::new());
        stage.list(&mut listed);
        assert!(listed == list, "frame {frame}");
        let kept = studio
            .renderer
            .picture(&crowd.assets, &[View::of_stage(camera, &stage)], SIZE)
            .unwrap();
        assert!(
            kept == fresh.picture(&crowd.assets, &[View::new(camera, &list)], SIZE).unwrap(),
            "frame {frame}"
        );
        assert!(
            frame % 7 == 0 || studio.renderer.uploaded_bytes() == stage.changed_bytes(),
            "frame {frame}"
        );
    }
}

#[test]
fn a_stage_that_has_started_afresh_is_uploaded_afresh() {
    let Some(mut studio) = Studio::open() else { return };
    let (mut space, mut stage, mut uploads) = (Space::new("swarm"), Stage::new(), Vec::new());
    studio.assets.insert("nothing", Mesh::new(Vec::new(), Vec::new()).unwrap());
    space.spawn_batch((0..20_000).map(|_| (Model::new("nothing", "unlit"), Transform::IDENTITY)));
    space.spawn((Model::new("quad", "unlit").with_color(GREEN), Bounds::default()));
    for frame in 0..5 {
        if frame == 1 {
            space
                .query_filtered::<&mut Transform, Without<Bounds>>()
                .for_each(|transform| transform.translation.x = 1.0);
        }
        stage
            .cull(&FLAT, &Lighting::default(), [(&mut space, Affine3A::IDENTITY)])
            .batch(&studio.assets);
        assert_eq!(at(&studio.shoot(&[View::of_stage(FLAT, &stage)]), 0.0, 0.0), GREEN);
        uploads.push(studio.renderer.uploaded_bytes());
    }
    assert_eq!(uploads, [20_001 * 56, 20_001 * 56 - 52, 20_001 * 56, 0, 0]);
}
