//! All at once: scenery, rooms, ships, skeletons, sparse markers and colliders, under random restores.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::{Bundle, Component, Disabled, Entity, Parent, Space, With};
use spaces_spatial::glam::{Affine3A, Quat, Vec3, vec3};
use spaces_spatial::{
    Aabb, Answers, Bounds, Collider, Contacts, Doors, Found, Frustum, Hit, Nested, Polygon, Portal,
    Ray, Room, Shape, SpatialIndex, Sphere, Transform, detect_collisions, update_index,
};

use crate::support::{projections, rotation, sorted};

/// What rounding may add to a distance, between the index's way of placing a box and the test's.
const SLACK: f32 = 1e-3;

#[derive(Component, Clone, Copy)]
struct Mover;

#[derive(Component, Clone, Copy)]
#[component(sparse)]
struct Dancing;

fn spot(rng: &mut Pcg32, reach: f32) -> Vec3 {
    (Vec3::from(rng.random::<[f32; 3]>()) * 2.0 - 1.0) * vec3(reach, 2.0, reach)
}

fn add(space: &mut Space, parent: Option<Entity>, at: Vec3, parts: impl Bundle) -> Entity {
    let entity = space.spawn((Transform::from_translation(at), parts));
    parent.into_iter().for_each(|parent| space.set_parent(entity, parent).unwrap());
    entity
}

fn add_skeleton(space: &mut Space, parent: Option<Entity>, rng: &mut Pcg32) {
    let mut bones = vec![add(space, parent, spot(rng, 12.0), (Bounds::default(), Mover))];
    for _ in 0..rng.random_range(1..90) {
        bones.push(add(space, bones.choose(rng).copied(), spot(rng, 1.0), Bounds::default()));
    }
    space.insert(*bones.choose(rng).unwrap(), Collider::new(Shape::Sphere(2.0))).unwrap();
}

/// Three rooms in a row, with a door at the east of each.
fn add_house(space: &mut Space, at: Vec3, parts: impl Bundle) -> Entity {
    let house = add(space, None, at, parts);
    let shape = Aabb::from_center(Vec3::ZERO, vec3(5.0, 4.0, 15.0));
    let corners =
        [(-2.0, -2.0), (2.0, -2.0), (2.0, 2.0), (-2.0, 2.0)].map(|(y, z)| vec3(5.0, y, z));
    for (name, x, next) in [("a", -10.0, "../../b"), ("b", 0.0, "../../c"), ("c", 10.0, "")] {
        let room = add(space, Some(house), Vec3::X * x, (Room(shape.into()), Bounds(shape)));
        space.set_name(room, name).unwrap();
        add(space, Some(room), Vec3::ZERO, Portal::new(Polygon::new(corners).unwrap(), "..", next));
    }
    house
}

fn harbour(rng: &mut Pcg32) -> Space {
    let mut space = Space::new("harbour");
    for number in 0..2600 {
        let rock = add(&mut space, None, spot(rng, 60.0), Bounds::default());
        match number % 10 {
            0 => space.insert(rock, Collider::new(Shape::Sphere(2.0))).unwrap(),
            1 if number < 900 => {
                space.insert(rock, (Mover, Collider::new(Shape::Sphere(1.0)))).unwrap()
            }
            _ => {}
        }
    }
    add_house(&mut space, Vec3::ZERO, ());
    add_skeleton(&mut space, None, rng);
    for z in [-40.0, 40.0] {
        let ship = add_house(&mut space, Vec3::Z * z, (Nested, Mover));
        (0..2).for_each(|_| add_skeleton(&mut space, Some(ship), rng));
    }
    space
}

/// One step of the game, which depends only on the space and the seed.
fn play(space: &mut Space, seed: u64) {
    let rng = &mut Pcg32::seed_from_u64(seed);
    let drift = spot(rng, 0.4);
    space
        .query_filtered::<&mut Transform, With<Mover>>()
        .for_each(|placed| placed.translation += drift);
    let turn = Quat::from_rotation_y(drift.x);
    space
        .query_filtered::<&mut Transform, With<Dancing>>()
        .for_each(|placed| placed.rotation = turn);
    let all = sorted(space.view::<Entity>());
    let doors = sorted(space.view_filtered::<Entity, With<Portal>>());
    // The later entities are those of the houses and skeletons.
    let (any, late) = (*all.choose(rng).unwrap(), *all[2500..].choose(rng).unwrap());
    match rng.random_range(0..24) {
        0..3 => space.insert(late, Dancing).unwrap(),
        3 => _ = space.remove_all::<(), Dancing>(),
        4 => space.get_mut::<Transform>(any).unwrap().translation = spot(rng, 20.0),
        5 if space.descendants(any).unwrap().count() < 9 => space.despawn(any).unwrap(),
        6 => add_skeleton(space, rng.random_bool(0.5).then_some(late), rng),
        7 => _ = space.set_parent(any, late),
        8 => _ = space.remove_parent(late),
        9 => _ = space.remove::<Nested>(late).map_err(|_| space.insert(late, Nested)),
        10..12 => doors
            .choose(rng)
            .into_iter()
            .for_each(|&door| space.get_mut::<Portal>(door).unwrap().open ^= true),
        12..14 => doors.choose(rng).into_iter().for_each(|&door| {
            space.get_mut::<Transform>(door).unwrap().translation.z = drift.z * 20.0;
        }),
        15 => _ = space.remove::<Disabled>(late).map_err(|_| space.insert(late, Disabled)),
        14 => space.insert(any, Collider::new(Shape::Sphere(3.0))).unwrap(),
        _ => {}
    }
    detect_collisions(space);
}

/// An entity's transform to its nearest `Nested` ancestor, and that one's to the world.
fn placements(space: &Space, entity: Entity) -> [Affine3A; 2] {
    let own = space.get::<Transform>(entity).unwrap().to_affine();
    if !space.has::<Parent>(entity) {
        return [own, Affine3A::IDENTITY];
    }
    let parent = space.parent(entity).unwrap().unwrap();
    let [inner, outer] = placements(space, parent);
    if space.has::<Nested>(parent) { [own, outer * inner] } else { [inner * own, outer] }
}

#[derive(Debug, PartialEq)]
struct Replies {
    visible: Vec<Entity>,
    rooms: [Vec<Entity>; 2],
    in_balls: Vec<Vec<Entity>>,
    on_ray: Vec<Hit<Entity>>,
    nearest: Vec<Hit<Entity>>,
}

fn found<Id>(query: impl FnOnce(&mut Found<Id>)) -> Vec<Id> {
    let mut found = Found::new();
    query(&mut found);
    found.ids
}

fn ask(space: &Space, view: &Frustum, balls: &[Sphere], ray: &Ray) -> Replies {
    let (index, mut answers) = (space.resource::<SpatialIndex>().unwrap(), Answers::new());
    index.query_each(balls, &mut answers, SpatialIndex::query_sphere);
    Replies {
        visible: sorted(found(|found| index.cull(view, found))),
        rooms: [
            found(|found| index.visible_rooms(view, found)),
            found(|found| index.rooms_near(balls[0].center, 1, Doors::Open, found)),
        ],
        in_balls: answers.iter().map(<[_]>::to_vec).collect(),
        on_ray: found(|hits| index.query_ray(ray, hits)),
        nearest: found(|hits| {
            index.query_nearest(&Sphere::new(balls[0].center, f32::INFINITY), 9, hits)
        }),
    }
}

/// `margin` is how far inside the query an entity is.
fn assert_finds<T>(found: &[Entity], all: &[(Entity, T)], margin: impl Fn(&T) -> f32) {
    assert!(found.is_sorted_by(|a, b| a < b));
    for (entity, thing) in all {
        let margin = margin(thing);
        assert!(
            margin.abs() < SLACK || found.binary_search(entity).is_ok() == (margin > 0.0),
            "{entity}"
        );
    }
    assert!(found.iter().all(|entity| all.binary_search_by_key(entity, |entry| entry.0).is_ok()));
}

/// Compares with an index that is built afresh, and with plain loops. Returns whether walls hid anything.
fn check(space: &Space, rng: &mut Pcg32) -> bool {
    let eye = spot(rng, 14.0) + Vec3::Z * *[-40.0, 0.0, 40.0].choose(rng).unwrap();
    let camera = Transform::from_translation(eye).looking_at(eye + spot(rng, 9.0), Vec3::Y);
    let view = Frustum::from_camera(&projections()[0], &camera.to_affine());
    let balls = [eye, spot(rng, 50.0), spot(rng, 50.0)].map(|center| Sphere::new(center, 9.0));
    let ray = Ray::new(eye, (rotation(rng) * Vec3::X).with_y(0.01));
    let replies = ask(space, &view, &balls, &ray);
    let mut fresh = space.fork().unwrap();
    update_index(&mut fresh);
    assert_eq!(replies, ask(&fresh, &view, &balls, &ray));

    let mut boxes =
        Vec::from_iter(space.view::<(Entity, &Bounds)>().iter().map(|(entity, bounds)| {
            let [inner, outer] = placements(space, entity);
            (entity, (bounds.0.transformed(&inner), outer))
        }));
    boxes.sort_by_key(|entry| entry.0);
    let away = |(bounds, outer): &(Aabb, Affine3A), from| {
        bounds.transformed(outer).distance_squared(from).sqrt()
    };
    for (ball, found) in balls.iter().zip(&replies.in_balls) {
        assert_finds(found, &boxes, |aabb| ball.radius - away(aabb, ball.center));
    }
    let furthest = replies.nearest[8].distance;
    assert_finds(&sorted(replies.nearest.iter().map(|hit| hit.id)), &boxes, |aabb| {
        furthest - away(aabb, eye)
    });
    assert_finds(&sorted(replies.on_ray.iter().map(|hit| hit.id)), &boxes, |(bounds, outer)| {
        let hits = |by: f32| {
            let grown = Aabb::new(bounds.min - by, bounds.max + by);
            ray.transformed(&outer.inverse()).hit(&grown).is_some()
        };
        f32::from(hits(SLACK)) + f32::from(hits(-SLACK)) - 1.0
    });
    let in_view = |(bounds, outer): &(Aabb, Affine3A)| view.intersects(&bounds.transformed(outer));
    assert_finds(&replies.visible, &boxes, |aabb| f32::from(in_view(aabb)) - 1.0);

    let spheres =
        Vec::from_iter(space.view::<(Entity, &Collider)>().iter().map(|(entity, collider)| {
            let ([inner, outer], Shape::Sphere(radius)) =
                (placements(space, entity), collider.shape)
            else {
                unreachable!("all colliders here are spheres")
            };
            (entity, Sphere::new((outer * inner).translation.into(), radius))
        }));
    let touching = space.resource::<Contacts>().unwrap().touching();
    for (a, one) in &spheres {
        for (b, other) in spheres.iter().filter(|(b, _)| a < b) {
            let gap = one.center.distance(other.center) - one.radius - other.radius;
            assert!(gap.abs() < SLACK || touching.binary_search(&(*a, *b)).is_ok() == (gap < 0.0));
        }
    }
    assert!(touching.iter().all(|&(a, b)| space.has::<Collider>(a) && space.has::<Collider>(b)));
    2 * replies.visible.len() < boxes.iter().filter(|entry| in_view(&entry.1)).count()
}

#[test]
fn a_game_with_everything_agrees_with_plain_loops_a_fresh_index_and_an_unbroken_run() {
    for seed in 0..3 {
        let rng = &mut Pcg32::seed_from_u64(seed);
        let mut space = harbour(rng);
        let mut unbroken = space.fork().unwrap();
        let mut contacts = Vec::new();
        let mut ring = [(); 3].map(|()| (space.fork().unwrap(), 0));
        let (mut step, mut hidden) = (0, 0);
        for round in 0..170 {
            let (snapshot, taken) = &mut ring[rng.random_range(0..3)];
            if rng.random_ratio(1, 2) {
                snapshot.restore(&space).unwrap();
                *taken = step;
            } else if rng.random_ratio(1, 5) {
                // A wrong guess, as in netcode, which the restore takes back.
                (0..rng.random_range(0..3)).for_each(|_| play(&mut space, rng.random()));
                space.restore(snapshot).unwrap();
                step = *taken;
            }
            play(&mut space, seed << 32 | step as u64);
            if step == contacts.len() {
                play(&mut unbroken, seed << 32 | step as u64);
                contacts.push(unbroken.resource::<Contacts>().cloned());
            }
            assert_eq!(
                space.resource::<Contacts>(),
                contacts[step].as_ref(),
                "seed {seed}, step {step}"
            );
            step += 1;
            if round % 3 == 0 {
                hidden += usize::from(check(&space, rng));
            }
        }
        assert!(hidden > 5 && contacts.len() > 40, "{hidden} views, {} steps", contacts.len());
    }
}
