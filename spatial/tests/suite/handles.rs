//! No stale or foreign handle reaches another object, part, room or portal.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{
    Aabb, FlatScene, Floorplan, Found, Frustum, Member, NestedScene, ObjectHandle, Octree,
    OctreeConfig, Part, Polygon, PortalId, PortalScene, RoomId, Scene, SceneError, Ways,
};

use crate::support::{aabb, sorted};

const CUBE: Aabb = Aabb::new(Vec3::NEG_ONE, Vec3::ONE);

fn plan() -> (Floorplan, RoomId, PortalId) {
    let mut plan = Floorplan::new();
    let room = plan.add_room(Aabb::from_center(Vec3::ZERO, Vec3::splat(20.0)));
    let window = Polygon::new([Vec3::ZERO, Vec3::X, Vec3::Y]).unwrap();
    let portal = plan.add_portal(&window, room, RoomId::OUTSIDE, Ways::Both);
    (plan, room, portal)
}

fn scene(kind: usize) -> Box<dyn Scene<u32>> {
    match kind % 4 {
        0 => Box::new(FlatScene::new()),
        // So small a bucket makes it split, merge and rebuild all the time.
        1 => Box::new(Octree::with_config(OctreeConfig::new().bucket_limit(2))),
        2 => Box::new(PortalScene::new(plan().0)),
        _ => Box::new(NestedScene::new(Octree::new())),
    }
}

#[test]
fn every_kind_of_scene_refuses_every_handle_but_those_of_its_present_objects() {
    let rng = &mut Pcg32::seed_from_u64(1);
    let mut scenes: Vec<_> = (0..8).map(scene).collect();
    // Every handle ever issued, with its scene and its id while its object is there.
    let mut issued: Vec<(ObjectHandle, Option<(usize, u32)>)> = Vec::new();
    for id in 0..3000 {
        let at = rng.random_range(0..scenes.len());
        let (scene, roll) = (&mut scenes[at], rng.random_range(0..200));
        if roll < 90 {
            issued.push((scene.insert(id, aabb(rng)).unwrap(), Some((at, id))));
            continue;
        }
        let own = issued.iter_mut().filter(|(_, owner)| owner.is_some_and(|(of, _)| of == at));
        for (handle, owner) in own.take(if roll < 196 { 1 } else { usize::MAX }) {
            assert_eq!(scene.remove(*handle), Ok(owner.take().unwrap().1));
        }
        if roll == 199 {
            *scene = self::scene(at);
        }
        for &(handle, owner) in issued.iter().rev().take(60) {
            if owner.is_some_and(|(of, _)| of == at) {
                assert_eq!(scene.update(handle, aabb(rng)), Ok(()));
            } else {
                assert_eq!(scene.update(handle, CUBE), Err(SceneError::NoSuchObject(handle)));
                assert_eq!(scene.remove(handle), Err(SceneError::NoSuchObject(handle)));
            }
        }
    }
    for (at, scene) in scenes.iter().enumerate() {
        let mut found = Found::new();
        scene.query_box(&Aabb::new(Vec3::MIN, Vec3::MAX), &mut found);
        let own = issued.iter().filter_map(|(_, owner)| owner.filter(|&(of, _)| of == at));
        assert_eq!(sorted(found.ids), sorted(own.map(|(_, id)| id)));
    }
}

#[test]
fn a_clone_accepts_the_handles_of_its_original() {
    let (mut flat, mut tree) = (FlatScene::new(), Octree::new());
    let handles = [flat.insert('f', CUBE).unwrap(), tree.insert('t', CUBE).unwrap()];
    assert_eq!(handles.map(|handle| flat.clone().get(handle)), [Some(('f', CUBE)), None]);
    assert_eq!(handles.map(|handle| tree.clone().get(handle)), [None, Some(('t', CUBE))]);
}

#[test]
fn a_removed_or_foreign_part_and_what_it_held_are_refused() {
    let build = |world: &mut NestedScene<&str>| {
        let ship = world.add(Part::ROOT, FlatScene::new(), Affine3A::IDENTITY).unwrap();
        let cabin = world.add(ship, FlatScene::new(), Affine3A::IDENTITY).unwrap();
        ([ship, cabin], world.insert_in(cabin, "captain", CUBE).unwrap())
    };
    let mut world = NestedScene::new(Octree::new());
    let sunk = build(&mut world);
    world.remove_part(sunk.0[0]).unwrap();
    let afloat = build(&mut world);
    for (parts, captain) in [sunk, build(&mut NestedScene::new(Octree::new()))] {
        for part in parts {
            let refusals = [
                world.place(part, Affine3A::IDENTITY).err(),
                world.insert_in(part, "stowaway", CUBE).err(),
                world.add(part, Octree::new(), Affine3A::IDENTITY).err(),
                world.remove_part(part).err(),
            ];
            assert_eq!(refusals, [Some(SceneError::NoSuchPart); 4]);
            assert!(world.scene::<FlatScene<Member>>(part).is_none());
            assert!(world.edit(part, |_: &mut FlatScene<Member>| ()).is_none());
        }
        assert!(world.locate(captain).is_none() && world.remove(captain).is_err());
    }
    let (cabin, inner) = world.locate(afloat.1).unwrap();
    assert_eq!((cabin, world.len()), (afloat.0[1], 1));
    assert!(world.remove(inner).is_err());

    // The copy's members would stand for the captain too.
    let copy = world.scene::<FlatScene<Member>>(cabin).unwrap().clone();
    assert_eq!(world.add(Part::ROOT, copy, Affine3A::IDENTITY), Err(SceneError::NotEmpty));
}

#[test]
fn rooms_and_portals_outlast_a_change_of_plan_only_in_a_clone() {
    let (first, room, portal) = plan();
    let mut scene = PortalScene::new(first.clone());
    let vase = scene.insert("vase", CUBE).unwrap();
    let mut seen = Found::new();
    scene.visible_rooms(&Frustum::default(), &mut seen);

    let mut extended = first;
    extended.add_room(CUBE);
    scene.set_plan(extended);
    scene.set_open(portal, false);
    assert_eq!(scene.pin(vase, Some(room)), Ok(()));

    let (other, _, other_portal) = plan();
    scene.set_plan(other);
    for stale in [room, seen.ids[0], RoomId::new(1)] {
        assert_eq!(scene.pin(vase, Some(stale)), Err(SceneError::NoSuchRoom(stale)));
    }
    assert_eq!(scene.pin(vase, Some(RoomId::new(0))), Ok(()));
    assert!(catch_unwind(AssertUnwindSafe(|| scene.set_open(portal, false))).is_err());
    assert!(scene.plan().is_open(other_portal));
}
