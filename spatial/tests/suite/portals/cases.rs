//! Small floorplans whose answers can be read off a sketch. Rooms are 10 long in x, 10 wide in z.

use spaces_spatial::glam::{Affine3A, Vec3, camera::rh::proj::directx, vec3};
use spaces_spatial::{
    Aabb, Convex, Doors, Eye, Floorplan, Found, Frustum, Outline, Plane, Polygon, PolygonError,
    PortalId, PortalScene, RoomId, Scene, SceneError, Ways,
};

use super::{camera, camera_with, kept, small};

pub fn room(x: f32) -> Aabb {
    Aabb::new(vec3(x, -2.0, -5.0), vec3(x + 10.0, 2.0, 5.0))
}

/// A door, 2 by 2, that faces +x.
pub fn door(x: f32, z: f32) -> Polygon {
    let corners = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)];
    Polygon::new(corners.map(|(y, dz)| vec3(x, y, z + dz))).unwrap()
}

/// Rooms in a row from x = 0, each joined to the next by doors at these values of z.
fn row<Id: Copy + Send + Sync>(
    rooms: u32,
    doors: &[f32],
    ways: Ways,
) -> (PortalScene<Id>, Vec<PortalId>) {
    let (mut plan, mut portals) = (Floorplan::new(), Vec::new());
    for index in 0..rooms {
        let x = index as f32 * 10.0;
        let next = plan.add_room(room(x));
        if index == 0 {
            continue;
        }
        for &z in doors {
            portals.push(plan.add_portal(&door(x, z), RoomId::new(index - 1), next, ways));
        }
    }
    (PortalScene::new(plan), portals)
}

fn rooms<Id: Copy + Send + Sync>(scene: &PortalScene<Id>, frustum: &Frustum) -> Vec<u32> {
    let mut found = Found::new();
    scene.visible_rooms(frustum, &mut found);
    found.ids.sort();
    found.ids.into_iter().map(RoomId::index).collect()
}

fn east_from(x: f32, z: f32) -> Frustum {
    camera(vec3(x, 0.0, z), vec3(x + 1.0, 0.0, z))
}

fn west_from(x: f32, z: f32) -> Frustum {
    camera(vec3(x, 0.0, z), vec3(x - 1.0, 0.0, z))
}

#[test]
fn what_is_seen_through_either_of_two_doors_is_kept_once() {
    let (mut scene, _) = row(2, &[-3.0, 3.0], Ways::Both);
    scene.insert("left", small(vec3(12.0, 0.0, -4.0))).unwrap();
    scene.insert("right", small(vec3(12.0, 0.0, 4.0))).unwrap();
    scene.insert("between", small(vec3(12.0, 0.0, 0.0))).unwrap();
    scene.insert("both", Aabb::new(vec3(12.0, 0.0, -4.0), vec3(13.0, 1.0, 4.0))).unwrap();
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), ["both", "left", "right"]);
    assert_eq!(rooms(&scene, &east_from(1.0, 0.0)), [0, 1]);
}

#[test]
fn an_eye_on_a_portal_or_within_the_near_distance_sees_both_rooms() {
    let (mut scene, _) = row(2, &[0.0], Ways::Both);
    scene.insert("east", small(vec3(11.0, 0.0, 4.0))).unwrap();
    scene.insert("west", small(vec3(9.0, 0.0, 4.0))).unwrap();
    for x in [9.91, 9.999_99, 10.0, 10.000_01, 10.09] {
        assert_eq!(kept(&scene, &camera(vec3(x, 0.0, 0.0), vec3(x, 0.0, 1.0))), ["east", "west"]);
        assert_eq!(rooms(&scene, &east_from(x, 0.0)), [0, 1]);
        assert_eq!(rooms(&scene, &west_from(x, 0.0)), [0, 1]);
    }
    // Against the wall, in the door's plane, but far from the door.
    assert_eq!(rooms(&scene, &west_from(9.95, 4.0)), [0]);
}

#[test]
fn an_eye_in_no_room_and_an_orthographic_one_get_plain_frustum_culling() {
    let (mut scene, _) = row(3, &[], Ways::Both);
    for index in 0..3 {
        scene.insert(index, small(vec3(index as f32 * 10.0 + 5.0, 0.0, 0.0))).unwrap();
    }
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), [0]);
    assert_eq!(kept(&scene, &east_from(-1.0, 0.0)), [0, 1, 2]);
    assert_eq!(rooms(&scene, &east_from(-1.0, 0.0)), [0, 1, 2]);
    assert!(kept(&scene, &west_from(-1.0, 0.0)).is_empty());
    let projection = directx::orthographic(-1.0, 1.0, -1.0, 1.0, 0.0, 20.0);
    assert_eq!(kept(&scene, &camera_with(projection, Vec3::X, Vec3::X * 2.0)), [0, 1]);
    assert_eq!(kept(&scene, &Frustum::new(Eye::Point(Vec3::NAN), [])), [0, 1, 2]);
}

#[test]
fn an_object_in_a_doorway_is_seen_from_either_room_even_when_the_door_is_shut() {
    let (mut scene, doors) = row(2, &[0.0], Ways::Both);
    let guard = scene.insert("guard", small(vec3(10.0, 0.0, 0.0))).unwrap();
    scene.set_open(doors[0], false);
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), ["guard"]);
    assert_eq!(kept(&scene, &west_from(19.0, 0.0)), ["guard"]);

    scene.update(guard, small(vec3(15.0, 0.0, 0.0))).unwrap();
    assert!(kept(&scene, &east_from(1.0, 0.0)).is_empty());
    scene.set_open(doors[0], true);
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), ["guard"]);
    assert_eq!(scene.remove(guard), Ok("guard"));
    assert!(kept(&scene, &east_from(1.0, 0.0)).is_empty());
    assert_eq!(scene.remove(guard), Err(SceneError::NoSuchObject(guard)));
}

#[test]
fn a_pinned_object_is_in_its_own_room_alone() {
    let (mut scene, _) = row(2, &[], Ways::Both);
    let walls = scene.insert("walls", room(10.0)).unwrap();
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), ["walls"]);
    scene.pin(walls, Some(RoomId::new(1))).unwrap();
    assert!(kept(&scene, &east_from(1.0, 0.0)).is_empty());
    assert_eq!(kept(&scene, &east_from(11.0, 0.0)), ["walls"]);
}

#[test]
fn a_one_way_portal_is_a_wall_from_its_front() {
    let (scene, _) = row::<()>(2, &[0.0], Ways::Forward);
    assert_eq!(rooms(&scene, &east_from(1.0, 0.0)), [0, 1]);
    assert_eq!(rooms(&scene, &west_from(19.0, 0.0)), [1]);
}

#[test]
fn the_far_plane_stops_sight_and_depth_does_not() {
    let (scene, _) = row::<()>(3000, &[0.0], Ways::Both);
    let short = camera_with(directx::perspective(1.0, 1.0, 0.1, 25.0), Vec3::X, Vec3::X * 2.0);
    assert_eq!(rooms(&scene, &short), [0, 1, 2]);
    assert_eq!(rooms(&scene, &east_from(1.0, 0.0)).len(), 3000);
}

#[test]
fn overlapping_rooms_in_a_loop_end_and_miss_nothing() {
    // Each portal leads on from the other, so sight could go round for ever.
    let mut plan = Floorplan::new();
    let [start, a, b] = [0.0, 10.0, 10.0].map(|x| plan.add_room(room(x)));
    plan.add_portal(&door(10.0, 0.0), start, a, Ways::Both);
    plan.add_portal(&door(12.0, 0.0), a, b, Ways::Both);
    plan.add_portal(&door(14.0, 0.0), b, a, Ways::Both);
    plan.add_portal(&door(15.0, 0.0), a, a, Ways::Both);
    let mut scene = PortalScene::new(plan);
    scene.insert("ahead", small(vec3(18.0, 0.0, 0.0))).unwrap();
    scene.insert("aside", small(vec3(18.0, 0.0, 4.0))).unwrap();
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), ["ahead"]);
}

#[test]
fn countless_paths_spend_the_budget_and_miss_nothing() {
    // Three doors in one place at each of 60 walls make 3^60 paths.
    let (mut scene, _) = row(61, &[0.0; 3], Ways::Both);
    scene.insert("end", small(vec3(605.0, 0.0, 0.0))).unwrap();
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), ["end"]);
}

#[test]
fn sight_crosses_rooms_with_no_volume_and_gaps_between_rooms() {
    let mut plan = Floorplan::new();
    let shapes = [room(0.0).into(), Convex::EMPTY, room(11.0).into()];
    let [west, gap, east] = shapes.map(|shape: Convex| plan.add_room(shape));
    plan.add_portal(&door(10.5, 0.0), west, gap, Ways::Both);
    plan.add_portal(&door(10.5, 0.0), gap, east, Ways::Both);
    plan.add_portal(&door(0.0, 0.0), RoomId::OUTSIDE, west, Ways::Both);
    let mut scene = PortalScene::new(plan);
    scene.insert("key", small(vec3(10.5, 0.0, 0.0))).unwrap();
    scene.insert("chest", small(vec3(15.0, 0.0, 0.0))).unwrap();
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), ["chest", "key"]);
    assert_eq!(kept(&scene, &east_from(10.8, 0.0)), ["chest"]);
}

#[test]
fn a_level_far_from_the_origin_is_culled_alike() {
    let shift = Affine3A::from_translation(Vec3::splat(1e5));
    let mut plan = Floorplan::new();
    let [west, east] = [0.0, 10.0].map(|x| plan.add_room(room(x).transformed(&shift)));
    plan.add_portal(&door(10.0, 0.0).transformed(&shift).unwrap(), west, east, Ways::Both);
    let mut scene = PortalScene::new(plan);
    scene.insert("ahead", small(vec3(15.0, 0.0, 0.0) + 1e5)).unwrap();
    scene.insert("aside", small(vec3(15.0, 0.0, 4.0) + 1e5)).unwrap();
    assert_eq!(kept(&scene, &camera(Vec3::X * 2.0 + 1e5, Vec3::X * 3.0 + 1e5)), ["ahead"]);
}

#[test]
fn bad_bounds_are_refused_and_harm_nothing() {
    let (mut scene, _) = row(2, &[0.0], Ways::Both);
    let vase = scene.insert("vase", small(vec3(5.0, 0.0, 0.0))).unwrap();
    assert!(matches!(scene.insert("ghost", small(Vec3::NAN)), Err(SceneError::InvalidBounds(_))));
    assert!(matches!(scene.update(vase, small(Vec3::INFINITY)), Err(SceneError::InvalidBounds(_))));
    assert_eq!((scene.len(), kept(&scene, &east_from(1.0, 0.0))), (1, vec!["vase"]));
}

#[test]
fn objects_find_their_rooms_in_a_new_plan() {
    let mut scene = PortalScene::new(Floorplan::new());
    scene.insert("far", small(vec3(15.0, 0.0, 0.0))).unwrap();
    assert_eq!(kept(&scene, &east_from(1.0, 0.0)), ["far"]);
    scene.set_plan(row::<()>(2, &[], Ways::Both).0.plan().clone());
    assert!(kept(&scene, &east_from(1.0, 0.0)).is_empty());
    assert_eq!(kept(&scene, &east_from(11.0, 0.0)), ["far"]);
}

#[test]
fn rooms_near_a_point_come_nearest_first() {
    let (mut scene, doors) = row::<()>(6, &[0.0], Ways::Both);
    scene.set_open(doors[1], false);
    let near = |x, steps, doors| {
        let mut found = Found::new();
        scene.plan().rooms_near(Vec3::X * x, steps, doors, &mut found);
        found.ids.into_iter().map(RoomId::index).collect::<Vec<_>>()
    };
    assert_eq!(near(25.0, 0, Doors::All), [2]);
    assert_eq!(near(25.0, 2, Doors::Open), [2, 3, 4]);
    assert_eq!(near(25.0, 2, Doors::All), [2, 1, 3, 0, 4]);
    assert_eq!(near(5.0, u32::MAX, Doors::Open), [0, 1]);
    assert!(near(-5.0, 9, Doors::All).is_empty());
}

#[test]
fn outlines_show_the_rooms_and_openings_that_were_reached() {
    let (mut scene, doors) = row::<()>(3, &[0.0], Ways::Both);
    scene.set_open(doors[1], false);
    let mut found = Found::new();
    found.outlines = Some(Vec::new());
    scene.cull(&east_from(1.0, 0.0), &mut found);
    let outlines = found.outlines.unwrap();
    let of = |kind| outlines.iter().filter(move |segment| segment.outline == kind);
    assert_eq!(
        [Outline::Room, Outline::Portal, Outline::Frustum].map(|kind| of(kind).count()),
        [24, 4, 4]
    );
    let length: f32 = of(Outline::Room).map(|edge| edge.from.distance(edge.to)).sum();
    assert!((length - 2.0 * 4.0 * 24.0).abs() < 0.1, "{length}");
    assert!(of(Outline::Portal).all(|edge| door(10.0, 0.0).corners().contains(&edge.from)));
}

#[test]
fn shapes_survive_turns_and_mirrors() {
    let wedge = Convex::new(room(0.0), Plane::new(Vec3::X * 5.0, vec3(-1.0, 0.0, -1.0)));
    let transform = Affine3A::from_rotation_y(0.7) * Affine3A::from_scale(vec3(-2.0, 1.0, 1.0));
    let moved = wedge.transformed(&transform);
    for (at, inside) in
        [(vec3(1.0, 0.0, 3.0), true), (vec3(4.0, 0.0, 3.0), false), (Vec3::NEG_X, false)]
    {
        assert_eq!(moved.contains_point(transform.transform_point3(at)), inside);
    }
    let mirrored = door(1.0, 0.0).transformed(&Affine3A::from_scale(vec3(-1.0, 1.0, 1.0)));
    assert_eq!(mirrored.unwrap().normal(), Vec3::NEG_X);
}

#[test]
fn a_polygon_is_flat_and_convex_or_says_why_not() {
    let [a, b, c, d] = [Vec3::ZERO, Vec3::X, vec3(1.0, 1.0, 0.0), Vec3::Y];
    let dent = vec3(0.7, 0.3, 0.0);
    assert_eq!(Polygon::new([a, a, b, c, a]).unwrap().corners(), [a, b, c]);
    assert_eq!(Polygon::new([]), Err(PolygonError::NoArea));
    assert_eq!(Polygon::new([a, b, b * 2.0]), Err(PolygonError::NoArea));
    assert_eq!(Polygon::new([a, b, Vec3::NAN]), Err(PolygonError::NotFinite));
    assert_eq!(Polygon::new([a, b, c, d + Vec3::Z * 0.1]), Err(PolygonError::NotFlat));
    assert_eq!(Polygon::new([a, b, c, dent, d]), Err(PolygonError::NotConvex));

    let square = Polygon::from_triangles(&[[a, c, b], [a, d, c]]).unwrap();
    assert_eq!((square.corners().len(), square.normal()), (4, Vec3::NEG_Z));
    assert_eq!(
        Polygon::from_triangles(&[[a, b, dent], [b, c, dent]]),
        Err(PolygonError::NotConvex)
    );
    assert_eq!(
        Polygon::from_triangles(&[[a, b, c], [a, c, d + Vec3::Z]]),
        Err(PolygonError::NotFlat)
    );
    assert_eq!(Polygon::from_triangles(&[]), Err(PolygonError::NoArea));
}
