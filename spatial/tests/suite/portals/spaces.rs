//! Rooms, portals and nested scenes as components.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_ecs::{Entity, Name, Space};
use spaces_spatial::glam::{Quat, Vec3, vec3};
use spaces_spatial::{Aabb, SpawnArea, SpawnBlocker, Spawner, Wave, run_waves};
use spaces_spatial::{
    Bounds, Doors, Found, Frustum, Nested, Portal, Room, SpatialIndex, Sphere, Transform,
    update_index,
};

use super::building::point;
use super::cases::{door, room};
use super::{camera, small};
use crate::support::{bytes_allocated, sorted};

fn add(
    space: &mut Space,
    parent: Option<Entity>,
    name: &str,
    at: Vec3,
    parts: impl spaces_ecs::Bundle,
) -> Entity {
    let entity = space.spawn((Transform::from_translation(at),));
    space.insert(entity, parts).unwrap();
    if let Some(parent) = parent {
        space.set_parent(entity, parent).unwrap();
    }
    space.set_name(entity, name).unwrap();
    entity
}

fn thing(space: &mut Space, parent: Option<Entity>, name: &str, at: Vec3) -> Entity {
    add(space, parent, name, at, (Bounds(small(Vec3::ZERO)),))
}

/// Rooms a, b and c in a row from x = 0, with doors ab and bc, and a chest in b.
fn house(space: &mut Space, name: &str) -> Entity {
    let house = add(space, None, name, Vec3::ZERO, ());
    let [a, b, _] = [("a", 0.0), ("b", 10.0), ("c", 20.0)].map(|(name, x)| {
        add(space, Some(house), name, Vec3::X * x, (Room(room(0.0).into()), Bounds(room(0.0))))
    });
    add(space, Some(a), "ab", Vec3::ZERO, (Portal::new(door(10.0, 0.0), "..", "../../b"),));
    add(space, Some(b), "bc", Vec3::ZERO, (Portal::new(door(10.0, 0.0), "..", "../../c"),));
    thing(space, Some(b), "chest", Vec3::X * 5.0);
    house
}

/// Updates the index, and names what a query of it finds.
fn ask(space: &mut Space, query: impl FnOnce(&SpatialIndex, &mut Found<Entity>)) -> String {
    update_index(space);
    let mut found = Found::new();
    query(space.resource().unwrap(), &mut found);
    sorted(found.ids.iter().map(|&entity| space.get::<Name>(entity).unwrap().as_str())).join(" ")
}

fn seen(space: &mut Space, frustum: &Frustum) -> String {
    ask(space, |index, found| index.cull(frustum, found))
}

fn east(from: Vec3) -> Frustum {
    camera(from, from + Vec3::X)
}

fn set_open(space: &mut Space, path: &str, open: bool) {
    space.get_mut::<Portal>(space.find(path).unwrap()).unwrap().open = open;
}

fn put(space: &mut Space, entity: Entity, at: Vec3) {
    space.get_mut::<Transform>(entity).unwrap().translation = at;
}

#[test]
fn doors_open_and_shut_and_objects_find_their_rooms() {
    let (space, view) = (&mut Space::new("test"), &east(Vec3::X));
    let ghost = thing(space, None, "ghost", vec3(15.0, 0.0, 4.0));
    assert_eq!(seen(space, view), "ghost");
    house(space, "house");
    assert_eq!(seen(space, view), "a b c chest");
    set_open(space, "/house/b/bc", false);
    put(space, ghost, Vec3::X * 12.0);
    assert_eq!(seen(space, view), "a b chest ghost");
    assert_eq!(ask(space, |index, found| index.visible_rooms(view, found)), "a b");
    assert_eq!(ask(space, |index, found| index.rooms_near(Vec3::X, 2, Doors::Open, found)), "a b");
    assert_eq!(ask(space, |index, found| index.rooms_near(Vec3::X, 2, Doors::All, found)), "a b c");

    // The chest is dragged next door, though it is still a child of its old room.
    set_open(space, "/house/a/ab", false);
    assert_eq!(seen(space, view), "a");
    put(space, space.find("/house/b/chest").unwrap(), Vec3::X * -5.0);
    assert_eq!(seen(space, view), "a chest");

    let all_round = Frustum::new(view.eye(), []);
    let shows_all =
        |space: &Space| space.resource::<SpatialIndex>().unwrap().is_all_visible(&all_round);
    assert!(!shows_all(space));
    space.despawn(space.find("/house").unwrap()).unwrap();
    assert_eq!(seen(space, view), "ghost");
    assert!(shows_all(space));
}

#[test]
fn rooms_come_back_after_a_fork_a_restore_and_paging() {
    let (space, view) = (&mut Space::new("test"), &east(Vec3::X));
    let house = house(space, "house");
    set_open(space, "/house/b/bc", false);
    assert_eq!(seen(space, view), "a b chest");
    let mut fork = space.fork().unwrap();
    assert_eq!(seen(&mut fork, view), "a b chest");
    set_open(space, "/house/b/bc", true);
    assert_eq!(seen(space, view), "a b c chest");
    space.restore(&fork).unwrap();
    assert_eq!(seen(space, view), "a b chest");

    let parcel = space.detach(&[space.find("/house/b").unwrap()]).unwrap();
    assert_eq!(seen(space, view), "a");
    let b = space.attach(parcel, None).unwrap()[0];
    assert_eq!(seen(space, view), "a");
    space.set_parent(b, house).unwrap();
    assert_eq!(seen(space, view), "a b chest");
}

#[test]
fn a_ship_carries_its_rooms_and_is_seen_through_its_window() {
    let space = &mut Space::new("test");
    let ship = house(space, "ship");
    space.insert(ship, (Nested,)).unwrap();
    add(space, Some(ship), "window", Vec3::ZERO, (Portal::new(door(30.0, 0.0), "../c", ""),));
    thing(space, None, "island", vec3(90.0, 0.0, 100.0));
    assert_eq!(seen(space, &east(Vec3::X)), "a b c chest");

    put(space, ship, Vec3::Z * 100.0);
    let aboard = &east(vec3(1.0, 0.0, 100.0));
    assert_eq!(seen(space, aboard), "a b c chest island");
    let chest = space.find("/ship/b/chest").unwrap();
    let world = space.resource::<SpatialIndex>().unwrap().last_world_transform(chest).unwrap();
    assert_eq!(Vec3::from(world.translation), vec3(15.0, 0.0, 100.0));
    assert_eq!(
        ask(space, |index, found| index.rooms_near(vec3(15.0, 0.0, 100.0), 0, Doors::All, found)),
        "b"
    );

    let ashore = &camera(vec3(15.0, 0.0, 150.0), vec3(15.0, 0.0, 100.0));
    assert_eq!(seen(space, ashore), "a b c");

    // Any rebuild would allocate.
    put(space, ship, Vec3::Z * 100.5);
    set_open(space, "/ship/window", false);
    assert_eq!(bytes_allocated(|| update_index(space)), 0);
    assert_eq!(seen(space, aboard), "a b c chest");

    space.get_mut::<Transform>(ship).unwrap().scale = Vec3::NAN;
    assert_eq!(seen(space, aboard), "island");
    assert_eq!(space.resource::<SpatialIndex>().unwrap().invalid().count(), 4);
    space.get_mut::<Transform>(ship).unwrap().scale = Vec3::ONE;
    assert_eq!(seen(space, aboard), "a b c chest");
}

#[test]
fn a_crowd_in_a_room_is_culled_by_the_narrowed_frustum() {
    let space = &mut Space::new("test");
    house(space, "house");
    let spot = |n: usize| vec3(11.0 + (n / 200) as f32 * 0.08, 0.0, (n % 200) as f32 * 0.04 - 4.0);
    let crowd: Vec<_> = (0..20_000)
        .map(|n| space.spawn((Transform::from_translation(spot(n)), Bounds(Default::default()))))
        .collect();
    update_index(space);
    let (index, mut found) = (space.resource::<SpatialIndex>().unwrap(), Found::new());
    (0..index.pieces()).for_each(|part| index.cull_piece(part, &east(Vec3::X * 1.013), &mut found));
    let found = sorted(found.ids);
    for (n, entity) in crowd.iter().enumerate() {
        let margin = (spot(n).x - 1.013) / 8.987 - spot(n).z.abs();
        assert!(margin.abs() < 1e-4 || found.binary_search(entity).is_ok() == (margin > 0.0));
    }
}

#[test]
fn an_index_that_keeps_up_agrees_with_one_that_is_rebuilt() {
    for seed in 0..6 {
        let (space, rng) = (&mut Space::new("test"), &mut Pcg32::seed_from_u64(seed));
        house(space, "house");
        let ship = house(space, "ship");
        space.insert(ship, (Nested,)).unwrap();
        add(space, Some(ship), "window", Vec3::ZERO, (Portal::new(door(0.0, 0.0), "", "../a"),));
        for step in 0..120 {
            let all: Vec<_> = space.view::<Entity>().iter().collect();
            let [one, other] = [(); 2].map(|()| all[rng.random_range(0..all.len())]);
            let at = point(rng, 3.0) + Vec3::X * rng.random_range(0.0..30.0);
            let removable = space.children(one).unwrap().is_empty() && all.len() > 8;
            match rng.random_range(0..12) {
                0..3 => {
                    _ = thing(space, rng.random_bool(0.7).then_some(one), &step.to_string(), at)
                }
                3..5 => put(space, one, at * 0.3),
                5 => {
                    space.get_mut::<Transform>(one).unwrap().rotation = Quat::from_rotation_y(at.y)
                }
                6 => _ = space.set_parent(one, other),
                7 if space.has::<Nested>(one) => _ = space.remove::<(Nested,)>(one),
                7 => _ = space.insert(one, (Nested,)),
                8 if removable => space.despawn(one).unwrap(),
                9 => _ = space.set_name(one, ["a", "b", "c"][step % 3]),
                _ => space
                    .query::<&mut Portal>()
                    .for_each(|portal| portal.open = rng.random_bool(0.7)),
            }
            let (view, near) = (camera(at, point(rng, 9.0)), Sphere::new(at, 3.0));
            let answers = |space: &mut Space| {
                [
                    seen(space, &view),
                    ask(space, |index, found| index.query_sphere(&near, found)),
                    ask(space, |index, found| index.rooms_near(at, 1, Doors::Open, found)),
                ]
            };
            assert_eq!(
                answers(space),
                answers(&mut space.fork().unwrap()),
                "seed {seed}, step {step}"
            );
        }
    }
}

#[test]
fn waves_spawn_in_rooms_that_the_player_cannot_see() {
    let space = &mut Space::new("test");
    house(space, "house");
    set_open(space, "/house/b/bc", false);
    let facing_east = Transform::from_translation(Vec3::X * 0.1).looking_at(Vec3::X, Vec3::Y);
    space.spawn((facing_east, SpawnBlocker::default()));
    let area = SpawnArea::Box(Aabb::new(vec3(8.0, 0.0, -20.0), vec3(40.0, 0.0, 20.0)));
    let mut spawner = Spawner::new(area, [Wave::new("rat", 20)]);
    (spawner.in_rooms, spawner.out_of_sight) = (true, true);
    space.spawn(spawner);
    let mut points = Vec::new();
    run_waves(space, |space, _, point| {
        points.push(point);
        Ok::<_, spaces_ecs::Error>(space.spawn(()))
    });
    assert_eq!(points.len(), 20);
    assert!(points.iter().all(|&point| room(20.0).contains_point(point)), "{points:?}");
}

#[test]
fn colliders_on_a_ship_touch_what_it_sails_into() {
    use spaces_spatial::{Collider, Contacts, detect_collisions};

    let space = &mut Space::new("test");
    let ship = add(space, None, "ship", Vec3::ZERO, (Nested,));
    let ram = add(space, Some(ship), "ram", Vec3::X, (Collider::default(),));
    let rock = add(space, None, "rock", Vec3::X * 50.0, (Collider::default(),));
    let touching = |space: &mut Space| {
        detect_collisions(space);
        space.resource::<Contacts>().is_some_and(|contacts| contacts.touching() == [(ram, rock)])
    };
    assert!((0..40).all(|_| !touching(space)));
    put(space, ship, Vec3::X * 49.0);
    assert!(touching(space));
}
