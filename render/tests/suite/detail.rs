//! Levels of detail, and what still objects cost a stage.

use spaces_ecs::prelude::*;
use spaces_render::{
    glam::{Affine3A, Quat, Vec3, vec3},
    *,
};
use spaces_spatial::{Bounds, Transform};

use crate::crowd::point;

/// A square field of models, three units apart, with its middle at the origin.
fn field(model: Model, count: u32) -> Space {
    let (mut space, side) = (Space::new("field"), count.isqrt());
    let spot = |n: u32| {
        vec3((n % side) as f32 - side as f32 / 2.0, 0.0, (n / side) as f32 - side as f32 / 2.0)
            * 3.0
    };
    space.spawn_batch(
        (0..count).map(|n| (model, Bounds::default(), Transform::from_translation(spot(n)))),
    );
    space
}

#[test]
fn the_level_follows_size_on_screen_and_what_is_too_small_is_dropped() {
    let mut assets = Assets::new();
    assets.insert(
        "tree",
        Mesh::sphere(12).with_level(0.02, "cone").with_level(0.1, "cube").dropped_below(0.005),
    );
    // At this angle the view is as high as it is far, and the tree's diagonal is √3 times its scale.
    let (wide, flat) = (Lens::perspective(2.0 * 0.5_f32.atan()), Lens::orthographic(100.0));
    for (lens, away, scale, expected) in [
        (wide, 16.0, 1.0, Some("tree")),
        (wide, 18.0, 1.0, Some("cube")),
        (wide, 180.0, 10.0, Some("cube")),
        (wide, 90.0, -1.0, Some("cone")),
        (wide, 360.0, 1.0, None),
        (flat, 900.0, 2.0, Some("cube")),
    ] {
        let (mut space, mut list) = (Space::new("yard"), DrawList::new());
        let place = Transform {
            scale: Vec3::splat(scale),
            ..Transform::from_translation(Vec3::NEG_Z * away)
        };
        space.spawn((Model::new("tree", "default"), place));
        Batcher::new()
            .cull(&Camera::new(lens, 1.0), [(&mut space, Affine3A::IDENTITY)])
            .batch(&assets, &mut list);
        let drawn = list.draws().first().map(|draw| (draw.mesh.name(), draw.mirrored));
        assert_eq!(drawn, expected.map(|name| (name, scale < 0.0)), "{away} away");
    }
}

#[test]
fn the_size_is_that_of_the_bounds_as_they_lie_in_the_world() {
    let (random, mut stage) = (&mut Random::new(3), Stage::new());
    let camera = Camera::new(Lens::perspective(2.0 * 0.5_f32.atan()), 1.0);
    let stretched = |random: &mut Random| Transform {
        translation: point(random, 20.0),
        rotation: Quat::from_scaled_axis(point(random, 2.0)),
        scale: point(random, 2.0).exp() * point(random, 1.0).signum(),
    };
    for case in 0..60 {
        // A thin mesh, off its origin. It is below a parent, in a placed space, or neither.
        let corners = [point(random, 0.1), Vec3::Y * 5.0, point(random, 1.0)].map(Vertex::at);
        let mesh = Mesh::new(corners.into(), vec![0, 1, 2]).unwrap();
        let [own, outer] = [(); 2].map(|()| stretched(random));
        let (mut space, mut placement) = (Space::new("yard"), Affine3A::IDENTITY);
        let pole = space.spawn((Model::new("pole", "default"), own));
        let mut world = outer.to_affine() * own.to_affine();
        match case % 3 {
            0 => world = own.to_affine(),
            1 => placement = outer.to_affine(),
            _ => {
                let parent = space.spawn(outer);
                space.set_parent(pole, parent).unwrap();
            }
        }
        let middle = world.transform_point3(mesh.bounds().center());
        let reaches = mesh.bounds().corners().map(|at| world.transform_point3(at).distance(middle));
        let size = 2.0 * reaches.into_iter().fold(0.0, f32::max) / middle.length();

        let mut assets = Assets::new();
        let mesh = mesh.with_level(size * 1.01, "cone").with_level(size * 0.99, "cube");
        assets.insert("pole", mesh.dropped_below(size * 0.99));
        stage.keep_all(&camera, &Lighting::default(), [(&mut space, placement)]).batch(&assets);
        assert_eq!(stage.draws().first().map(|draw| draw.mesh.name()), Some("cone"), "case {case}");
    }
}

#[test]
fn a_missing_level_is_named_and_the_one_before_it_is_drawn() {
    let (mut assets, mut list) = (Assets::new(), DrawList::new());
    let mut space = field(
        Model::new(assets.insert("tree", Mesh::cube().with_level(9.0, "absent")), "default"),
        1,
    );
    let camera = Camera::new(Lens::default(), 1.0).looking_from(Vec3::Z * 50.0, Vec3::ZERO);
    Batcher::new().cull(&camera, [(&mut space, Affine3A::IDENTITY)]).batch(&assets, &mut list);
    assert_eq!((list.draws()[0].mesh.name(), list.missing()[0].name()), ("tree", "absent"));
}

#[test]
fn a_stage_is_the_same_at_any_thread_count() {
    let mut assets = Assets::new();
    let mut space = field(
        Model::new(assets.insert("tree", Mesh::cube().with_level(0.01, "cone")), "default"),
        30_000,
    );
    // These share the others' level.
    for model in space.query::<&mut Model>().into_iter().step_by(3) {
        model.mesh = "cone".into();
    }
    let [one, many] = [1, 5].map(|threads| {
        let (mut stage, mut list, mut lighting) =
            (Stage::new(), DrawList::new(), Lighting::default());
        lighting.shadow_distance = 300.0;
        let camera =
            Camera::new(Lens::default(), 2.0).looking_from(vec3(0.0, 40.0, 250.0), Vec3::ZERO);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            stage.cull(&camera, &lighting, [(&mut space, Affine3A::IDENTITY)]).batch(&assets)
        });
        stage.list(&mut list);
        (list, stage.triangles(), stage.changed_bytes())
    });
    assert!(one == many && one.0.draws().len() == 2 && one.0.instances().len() > 20_000);
}

/// Returns the largest share of a plain list's bytes that a frame changes while the camera flies.
fn check_still_objects(count: u32) -> f64 {
    let (mut space, mut stage, mut lighting) =
        (field(Model::default(), count), Stage::new(), Lighting::default());
    lighting.shadow_distance = 100.0;
    let mut frame = |step: f32| {
        let eye = vec3(step, 20.0, 0.0);
        let camera = Camera::new(Lens::default(), 16.0 / 9.0)
            .looking_from(eye, eye + vec3(step * 0.02, -0.3, -1.0));
        stage.cull(&camera, &lighting, [(&mut space, Affine3A::IDENTITY)]).batch(&Assets::new());
        stage.changed_bytes() as f64 / (stage.count() * size_of::<Instance>()) as f64
    };
    assert!(frame(0.0) > 1.0);
    let worst = (1..10).map(|step| frame(step as f32)).fold(0.0, f64::max);
    assert!(worst > 0.0 && worst < 0.25, "{worst}");
    assert_eq!(frame(9.0), 0.0);
    worst
}

#[test]
fn still_objects_cost_a_moving_camera_little_and_a_still_one_nothing() {
    check_still_objects(40_000);
}

#[test]
fn a_stage_forgets_the_spaces_that_have_gone() {
    let mut spaces = [4, 20_000].map(|count| field(Model::default(), count));
    let (mut stage, camera) = (Stage::new(), Camera::new(Lens::default(), 1.0));
    let changed = [2, 2, 1, 1].map(|count| {
        let placed = spaces[..count].iter_mut().map(|space| (space, Affine3A::IDENTITY));
        stage.keep_all(&camera, &Lighting::default(), placed).batch(&Assets::new());
        stage.changed_bytes()
    });
    // The stage drops the large space's instances by rebuilding its buffer, which uploads the small space again.
    assert_eq!(changed, [20_004 * 56, 0, 4 * 56, 0]);
}

#[test]
#[ignore = "slow unless optimised"]
fn so_do_a_million() {
    println!("{:.3} of a plain list's bytes", check_still_objects(1_000_000));
}

/// A lumpy ball of about 2,000 triangles.
#[cfg(all(feature = "meshopt", feature = "gpu"))]
fn boulder() -> Mesh {
    let ball = Mesh::sphere(46);
    let mut vertices = ball.vertices().to_vec();
    vertices.iter_mut().for_each(|vertex| {
        vertex.position *= 0.9 + 0.1 * (vertex.normal.x * 5.0).sin() * (vertex.normal.y * 4.0).cos()
    });
    Mesh::new(vertices, ball.indices().into()).unwrap()
}

/// Stages a field of boulders without levels, and then with generated ones.
#[cfg(all(feature = "meshopt", feature = "gpu"))]
fn boulders(count: u32, mut show: impl FnMut(&Assets, View<'_>)) -> [u64; 2] {
    let mut assets = Assets::new();
    let mesh = assets.insert("boulder", boulder());
    let (mut space, mut stage) = (field(Model::new(mesh, "default"), count), Stage::new());
    let edge = vec3(0.0, 6.0, 1.5 * count.isqrt() as f32);
    let camera =
        Camera::new(Lens::default(), 16.0 / 9.0).looking_from(edge, edge + vec3(0.0, -0.3, -1.0));
    [(); 2].map(|()| {
        stage
            .cull(&camera, &Lighting::default(), [(&mut space, Affine3A::IDENTITY)])
            .batch(&assets);
        show(&assets, View::of_stage(camera, &stage));
        assets.generate_levels(mesh).unwrap();
        stage.triangles()
    })
}

#[test]
#[cfg(all(feature = "meshopt", feature = "gpu"))]
fn generated_levels_leave_a_twentieth_of_a_large_fields_triangles() {
    let [whole, simplified] = boulders(100_000, |_, _| ());
    assert!(whole > 100_000_000 && simplified * 20 <= whole, "{simplified} of {whole}");
}

#[test]
#[cfg(all(feature = "meshopt", feature = "gpu"))]
fn generated_levels_look_the_same() {
    let Some(mut studio) = crate::studio::Studio::open() else { return };
    let mut pictures = Vec::new();
    let [whole, simplified] = boulders(900, |assets, view| {
        pictures.push(studio.renderer.picture(assets, &[view], [640, 360]).unwrap())
    });
    let pairs = || pictures[0].pixels().iter().zip(pictures[1].pixels());
    let (covered, off) = (
        pairs().filter(|pair| *pair.0 != Color::BLACK).count(),
        pairs().filter(|(a, b)| a.0[1].abs_diff(b.0[1]) > 40).count(),
    );
    assert!(
        simplified * 3 < whole && off * 8 < covered,
        "{simplified} of {whole} triangles, {off} of {covered} pixels"
    );
}
