//! Marks, root motion and sockets, and that all of them fork, save and transfer.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::prelude::*;
use spaces_ecs::save;
use spaces_render::glam::{Affine3A, Quat, Vec3};
use spaces_render::*;
use spaces_spatial::{
    Bounds, Collider, Contacts, Found, Shape, SpatialIndex, Sphere, Transform, world_transform,
};

use super::generated::{Sample, random_joint, random_layers};
use super::{assert_near, figure, playing, schedule, step};

/// Some seconds, cut into steps of random lengths up to `longest`.
fn cut(mut left: f32, longest: f32, random: &mut Pcg32) -> Vec<f32> {
    let mut steps = Vec::new();
    while left > 0.0 {
        // Tenths land on marks and ends, or a rounding error beside them.
        let seconds = if random.random() { random.random_range(0.0..longest) } else { 0.1 };
        steps.push(seconds.min(left));
        left -= seconds;
    }
    steps
}

#[test]
fn each_mark_and_end_is_told_once_at_any_frame_rate() {
    let schedule = schedule(&figure());
    let forward = Layer::new("forward");
    for (layer, expected, ends) in [
        (forward, "start step end start step end start step", 0),
        (forward.with_speed(-1.0).at(0.9), "step start end step start end", 0),
        (forward.once(), "start step end", 1),
        (forward.once().with_speed(-1.0).at(1.0), "end step start", 1),
        (forward.once().fading_out(0.2).with_speed(3.0), "start step end", 1),
        (forward.with_weight(0.0), "", 0),
    ] {
        for seed in 0..12 {
            let (mut space, mut heard, mut ended) = (Space::new("test"), Vec::new(), 0);
            space.read_events::<MarkReached>("test");
            space.read_events::<ClipEnded>("test");
            space.spawn(playing([layer]));
            for seconds in
                cut(2.45, [0.02, 0.4, 5.0][seed as usize % 3], &mut Pcg32::seed_from_u64(seed))
            {
                step(&schedule, &mut space, seconds);
                heard.extend(
                    space.read_events::<MarkReached>("test").iter().map(|mark| mark.name.clone()),
                );
                ended += space.read_events::<ClipEnded>("test").len();
            }
            assert_eq!((&*heard.join(" "), ended), (expected, ends), "seed {seed}: {layer:?}");
        }
    }
}

#[test]
fn root_motion_takes_the_entity_where_the_joint_would_go_at_any_frame_rate() {
    let assets = figure();
    let (schedule, lap) = (schedule(&assets), |share: f32| {
        Affine3A::from_rotation_translation(Quat::from_rotation_y(share), Vec3::Z * share)
    });
    let start = Transform {
        rotation: Quat::from_rotation_y(2.0),
        scale: Vec3::splat(3.0),
        translation: Vec3::X,
    };
    let halves = ["forward", "aside"].map(|clip| Layer::new(clip).with_weight(0.5));
    for (layers, expected) in [
        (vec![Layer::new("curve")], lap(1.0) * lap(1.0) * lap(0.5)),
        (vec![Layer::new("curve").once()], lap(1.0)),
        (vec![Layer::new("forward").with_speed(-1.0)], Affine3A::from_translation(Vec3::Z * -5.0)),
        (halves.into(), Affine3A::from_translation(Vec3::new(5.0, 0.0, 2.5))),
    ] {
        for longest in [0.03, 5.0] {
            let (mut space, mut animator) = (Space::new("test"), playing(layers.clone()));
            (animator.root_motion, animator.root_turns) = (Some("hips".into()), true);
            let character = space.spawn((animator, start));
            for seconds in cut(2.5, longest, &mut Pcg32::seed_from_u64(1)) {
                step(&schedule, &mut space, seconds);
            }
            let hand =
                Poser::new().joint(&assets, space.get(character).unwrap(), "hand".into()).unwrap();
            assert_near(hand.translation, [1.0, 1.5, 0.0]);
            let world = space.get::<Transform>(character).unwrap().to_affine();
            assert!(world.abs_diff_eq(start.to_affine() * expected, 2e-3), "{layers:?}: {world}");
        }
    }
}

#[test]
fn a_socket_is_followed_by_the_index_and_by_collisions_with_no_meshes() {
    let mut assets = figure();
    assets.remove::<Mesh>("figure".into()).unwrap();
    let (schedule, mut space) = (schedule(&assets), Space::new("server"));
    let character = space
        .spawn((playing([Layer::new("raise").once()]), Transform::from_translation(Vec3::Z * 7.0)));
    let socket = Socket::new("hand").with_offset(Transform::from_translation(Vec3::X * 2.0));
    let sword = space.spawn((socket, Bounds::default(), Collider::new(Shape::Sphere(0.2))));
    space.set_parent(sword, character).unwrap();
    let overhead = Vec3::new(3.0 * 1.5f32.cos(), 1.5 + 3.0 * 1.5f32.sin(), 7.0);
    space.spawn((Transform::from_translation(overhead), Collider::new(Shape::Sphere(0.2))));

    for hits in [0, 1] {
        step(&schedule, &mut space, 0.5);
        let mut found = Found::new();
        space
            .resource::<SpatialIndex>()
            .unwrap()
            .query_sphere(&Sphere::new(overhead, 0.1), &mut found);
        assert_eq!(
            (found.ids.len(), space.resource::<Contacts>().unwrap().touching().len()),
            (hits, hits)
        );
    }
    assert_near(world_transform(&space, sword).unwrap().translation, overhead);
}

#[test]
fn what_is_missing_is_reported() {
    let schedule = schedule(&figure());
    for (animator, joint, cause) in [
        (Animator::new("nobody"), "hand", "no skeleton named \"nobody\""),
        (playing(["dance".into()]), "hand", "no clip named \"dance\""),
        (playing([Layer::new("raise").masked("wing")]), "hand", "no joint named \"wing\""),
        (playing([]), "tail", "no joint named \"tail\""),
    ] {
        let mut space = Space::new("test");
        let (character, hat) = (space.spawn(animator), space.spawn(Socket::new(joint)));
        space.set_parent(hat, character).unwrap();
        let problem = schedule.run([&mut space], 0.1).unwrap().problems()[0].to_string();
        assert!(problem.contains(cause), "{problem}");
    }
}

#[test]
fn a_cross_fade_leads_away_from_a_clip_that_is_missing() {
    let (schedule, mut space) = (schedule(&figure()), Space::new("test"));
    let mut animator = playing(["dance".into()]);
    animator.cross_fade("forward", 0.2);
    space.spawn(animator);
    assert_eq!(schedule.run([&mut space], 0.3).unwrap().problems().len(), 1);
    step(&schedule, &mut space, 0.1);
}

#[test]
fn a_crowd_goes_on_alike_after_a_restore_a_load_or_a_transfer_and_at_any_thread_count() {
    let (level, assets) = Sample::new(3).open();
    let (mut space, mut random) = (Space::new("test"), Pcg32::seed_from_u64(0));
    let skeleton: &Skeleton = assets.get("sample.glb#skeleton".into()).unwrap();
    let crowd = Vec::from_iter((0..70).map(|_| {
        let (mut animator, model, bounds) = level.character().unwrap();
        animator.layers = random_layers(&mut random, skeleton);
        animator.root_motion = random.random_bool(0.5).then(|| random_joint(&mut random, skeleton));
        animator.cross_fade("clip1", 0.7);
        let character = space.spawn((animator, model, bounds));
        let hat = space.spawn(Socket::new(random_joint(&mut random, skeleton)));
        space.set_parent(hat, character).unwrap();
        character
    }));
    let schedule = schedule(&assets);
    step(&schedule, &mut space, 0.2);
    let (snapshot, mut bytes) = (space.fork().unwrap(), Vec::new());
    save::write(&mut bytes, &space).unwrap();
    let run = |space: &mut Space, threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| (0..3).for_each(|_| step(&schedule, space, 0.2)));
        space.checksum().unwrap()
    };

    let expected = run(&mut space, 1);
    assert_ne!(expected, snapshot.checksum().unwrap());
    let state = |space: &Space, entity| {
        (space.get::<Animator>(entity).unwrap().clone(), *space.get::<Transform>(entity).unwrap())
    };
    let first = state(&space, crowd[0]);
    space.restore(&snapshot).unwrap();
    assert_eq!(run(&mut space, 3), expected);
    let mut loaded = save::Loader::new(spaces_render::plugin().types())
        .load(&bytes)
        .unwrap()
        .into_space()
        .unwrap();
    assert_eq!(run(&mut loaded, 2), expected);

    space.restore(&snapshot).unwrap();
    let mut elsewhere = Space::new("elsewhere");
    let traveller = space.transfer(crowd[0], &mut elsewhere).unwrap();
    run(&mut elsewhere, 1);
    assert_eq!(state(&elsewhere, traveller), first);
}
