//! Casts and contacts between each two kinds of shape, with parry3d as the oracle. It is here because rapier3d brings it.

use std::sync::{Arc, Mutex};

use rapier3d::parry::math::{Pose, Rotation, Vector};
use rapier3d::parry::query::{self, ShapeCastOptions};
use rapier3d::parry::shape::SharedShape;
use spaces_ecs::prefab::Content;
use spaces_ecs::prelude::*;
use spaces_ecs::script::{Scripts, run_scripts};
use spaces_spatial::glam::{Quat, Vec3, Vec4};
use spaces_spatial::{
    Aabb, Cast, Collider, Colliders, Contacts, Ray, Shape, Transform, add_functions,
    detect_collisions,
};

/// The oracle works in `f32` and iterates, so it is asked about shapes that are this much larger and smaller.
const MARGIN: f32 = 0.01;

#[derive(Clone, Copy, Debug)]
struct Placed {
    shape: Shape,
    place: Transform,
}

fn vector(ours: Vec3) -> Vector {
    ours.to_array().into()
}

/// A vector from -1 to 1 on each axis. On the grid, faces and edges are often parallel or in one plane.
fn draw(random: &mut Random, on_grid: bool) -> Vec3 {
    let vector = Vec3::from(random.random::<[f32; 3]>()) * 2.0 - 1.0;
    if on_grid { (vector * 2.0).round() / 2.0 } else { vector }
}

impl Placed {
    fn random(random: &mut Random, kind: u32, on_grid: bool) -> Self {
        let size = draw(random, on_grid).abs() + 0.25;
        let shape = match kind {
            0 => Shape::Box(Aabb::from_center(Vec3::ZERO, size)),
            1 => Shape::Sphere(size.x),
            2 => Shape::Capsule { radius: size.x / 2.0, length: size.y * 2.0 },
            _ => Shape::Sphere(0.0),
        };
        let turn = draw(random, on_grid).extend(draw(random, on_grid).x);
        let rotation = Quat::from_vec4(turn.normalize_or(Vec4::W));
        let translation = draw(random, on_grid) * 2.0;
        Self { shape, place: Transform { translation, rotation, ..Transform::IDENTITY } }
    }

    fn pose(&self) -> Pose {
        let rotation = Rotation::from_array(self.place.rotation.to_array());
        Pose::from_parts(vector(self.place.translation), rotation)
    }

    fn grown(&self, by: f32) -> SharedShape {
        match self.shape {
            Shape::Box(Aabb { max, .. }) => SharedShape::cuboid(max.x + by, max.y + by, max.z + by),
            Shape::Sphere(radius) => SharedShape::ball(radius + by),
            Shape::Capsule { radius, length } => SharedShape::capsule_y(length / 2.0, radius + by),
            _ => unreachable!("no other shape is drawn"),
        }
    }

    /// How far a point is outside the shape, and how far the shape reaches beyond that point in a direction.
    fn excess(&self, point: Vec3, direction: Vec3) -> [f32; 2] {
        let (shape, point, direction) = (self.grown(0.0), vector(point), vector(direction));
        let furthest = shape.as_support_map().unwrap().support_point(&self.pose(), direction);
        [shape.distance_to_point(&self.pose(), point, true), (furthest - point).dot(direction)]
    }
}

/// How far the oracle lets `moving` go until it meets `still`, when that has grown by a margin.
fn oracle(still: &Placed, margin: f32, moving: &Placed, motion: Vec3) -> f32 {
    let (target, pose, start) = (still.grown(margin), still.pose(), moving.pose());
    let time = if moving.shape == Shape::Sphere(0.0) {
        target.cast_ray(&pose, &query::Ray::new(start.translation, vector(motion)), 1.0, true)
    } else {
        let (shape, options) = (moving.grown(0.0), ShapeCastOptions::with_max_time_of_impact(1.0));
        let hit = query::cast_shapes(
            &pose,
            Vector::ZERO,
            &*target,
            &start,
            vector(motion),
            &*shape,
            options,
        );
        hit.unwrap().map(|hit| hit.time_of_impact)
    };
    time.map_or(f32::INFINITY, |time| time * motion.length())
}

#[test]
fn each_pair_of_shapes_meets_where_parry_says() {
    let mut random = Random::new(1);
    for (still_kind, moving_kind) in
        (0..3).flat_map(|still| (0..4).map(move |moving| (still, moving)))
    {
        let [mut misses, mut hits, mut overlaps] = [0; 3];
        for case in 0..400 {
            let on_grid = case % 2 == 0;
            let still = Placed::random(&mut random, still_kind, on_grid);
            let mut moving = Placed::random(&mut random, moving_kind, on_grid);
            if case % 10 < 2 {
                moving.place.translation =
                    still.place.translation + draw(&mut random, on_grid) / 2.0;
            }
            let towards = still.place.translation - moving.place.translation;
            let motion = (towards + draw(&mut random, on_grid) * 1.5) * 2.0;
            if motion == Vec3::ZERO {
                continue;
            }
            let context = format!("{moving:?} by {motion} against {still:?}");

            let mut space = Space::new("pair");
            space.spawn((still.place, Collider::new(still.shape)));
            let cast = match moving_kind {
                3 => Cast::ray(Ray { reach: 1.0, ..Ray::new(moving.place.translation, motion) }),
                _ => Cast::sweep(moving.shape, moving.place, motion),
            };
            let hit = Colliders::of(&mut space).first_hit(&cast);
            let distance = hit.map_or(f32::INFINITY, |hit| hit.distance);
            let [least, most] =
                [MARGIN, -MARGIN].map(|margin| oracle(&still, margin, &moving, motion));
            assert!((least..=most).contains(&distance), "{least} {distance} {most}: {context}");

            space.spawn((moving.place, Collider::new(moving.shape)));
            detect_collisions(&mut space);
            let touches = !space.resource::<Contacts>().unwrap().touching().is_empty();
            assert!(if touches { least == 0.0 } else { most > 0.0 }, "{context}");

            let Some(hit) = hit else {
                misses += 1;
                continue;
            };
            if hit.depth > 0.0 {
                overlaps += 1;
                let (a, b) = (still.grown(0.0), moving.grown(0.0));
                let contact =
                    query::contact(&still.pose(), &*a, &moving.pose(), &*b, MARGIN).unwrap();
                // The oracle's penetration depth may be less than its own direction needs to separate the shapes, so
                // that distance is measured here. No direction may separate them in a shorter distance than ours. That
                // ours does separate them is checked below.
                let way_out = Vec3::from(contact.unwrap().normal1.to_array()).normalize_or(Vec3::X);
                let depth =
                    still.excess(hit.point, way_out)[1] + moving.excess(hit.point, -way_out)[1];
                assert!(hit.depth <= depth + 1e-4, "{hit:?} {depth}: {context}");
            } else {
                hits += 1;
            }
            // The point must be on both shapes, with one of them on each side of the plane that the normal gives.
            moving.place.translation += motion.normalize() * hit.distance + hit.normal * hit.depth;
            let errors =
                [still.excess(hit.point, hit.normal), moving.excess(hit.point, -hit.normal)];
            assert!(hit.normal.is_normalized(), "{hit:?}: {context}");
            assert!(
                errors.as_flattened().iter().all(|error| error.abs() < 1e-4),
                "{errors:?} {hit:?}: {context}"
            );
        }
        assert!(misses > 10 && hits > 10 && overlaps > 10, "{misses} {hits} {overlaps}");
    }
}

#[test]
fn a_script_casts_against_the_colliders_as_they_are_now() {
    const SCENE: &str = r#"<scene>
      <entity name="post">
        <Transform translation="5 0 0"/><Collider layers="2"><Capsule radius="1" length="4"/></Collider>
      </entity>
      <entity><Behaviour>
        local function look(mask, radius)
          local hit = space:first_hit(vector.create(0, 2, 0), vector.create(20, 2, 0), mask, radius)
          print(hit and `{hit.entity:name()} {hit.distance} {hit.point.x} {hit.normal.x}`)
        end
        function on_step(self)
          look() look(1) look(2, 0.5)
          space:find("/post").Transform.translation = vector.create(9, 0, 0)
          look()
        end
      </Behaviour></entity>
    </scene>"#;
    let mut content = Content::embedded([("yard.xml", SCENE)], spaces_spatial::plugin().types());
    let printed = Arc::<Mutex<Vec<String>>>::default();
    let sink = printed.clone();
    let scripts = add_functions(Scripts::new(&mut content))
        .on_print(move |line| sink.lock().unwrap().push(line.split_once(": ").unwrap().1.into()));
    content.load(["yard.xml"]).unwrap();
    let mut space = Space::new("yard");
    space.install(&scripts.plugin());
    content.factory().spawn_scene(&mut space, "yard.xml").unwrap();
    let report = Schedule::new().with(run_scripts).run([&mut space], 0.1).unwrap();
    assert!(report.problems().is_empty(), "{:?}", report.problems());
    assert_eq!(*printed.lock().unwrap(), ["post 4 4 -1", "nil", "post 3.5 4 -1", "post 8 8 -1"]);
}
