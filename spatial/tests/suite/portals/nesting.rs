//! Scenes inside each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use spaces_spatial::glam::{Affine3A, Vec3, vec3};
use spaces_spatial::{
    Aabb, FlatScene, Floorplan, Found, Frustum, Hit, Member, NestedScene, ObjectHandle, Octree,
    Part, PortalId, PortalScene, Ray, RoomId, Scene, SceneError, Sphere, Ways,
};

use super::cases::{door, room};
use super::{camera, kept, small};

/// One room from x = 0 to 10, with a window in its east wall.
fn hut() -> (PortalScene<Member>, PortalId) {
    let mut plan = Floorplan::new();
    let inside = plan.add_room(room(0.0));
    let window = plan.add_portal(&door(10.0, 0.0), inside, RoomId::OUTSIDE, Ways::Both);
    (PortalScene::new(plan), window)
}

#[test]
fn windows_look_both_ways() {
    let (hut, window) = hut();
    let mut world = NestedScene::new(Octree::new());
    let hut = world.add(Part::ROOT, hut, Affine3A::from_translation(Vec3::Y * 50.0)).unwrap();
    world.insert("tree in view", small(vec3(20.0, 50.0, 0.0))).unwrap();
    world.insert("tree aside", small(vec3(20.0, 50.0, 9.0))).unwrap();
    world.insert("visitor", small(vec3(9.0, 50.0, -4.0))).unwrap();
    world.insert_in(hut, "table in view", small(vec3(5.0, 0.0, 0.0))).unwrap();
    world.insert_in(hut, "table aside", small(vec3(9.0, -1.9, 4.0))).unwrap();
    world.insert_in(hut, "walls", room(0.0)).unwrap();

    let indoors = camera(vec3(1.0, 50.0, 0.0), vec3(2.0, 50.0, 0.0));
    let outdoors = camera(vec3(15.0, 50.0, 0.0), vec3(0.0, 50.0, 0.0));
    assert_eq!(
        kept(&world, &indoors),
        ["table aside", "table in view", "tree in view", "visitor", "walls"]
    );
    assert_eq!(kept(&world, &outdoors), ["table in view", "visitor", "walls"]);
    let mut rooms = Found::new();
    world.visible_rooms(&outdoors, &mut rooms);
    assert_eq!(rooms.ids, [(hut, RoomId::new(0))]);

    world.edit(hut, |hut: &mut PortalScene<_>| hut.set_open(window, false)).unwrap();
    assert_eq!(kept(&world, &indoors), ["table aside", "table in view", "visitor", "walls"]);
    assert_eq!(kept(&world, &outdoors), ["visitor", "walls"]);
}

#[test]
fn an_octree_in_a_room_is_culled_by_the_narrowed_frustum() {
    let mut world = NestedScene::new(hut().0);
    let shelf =
        world.add(Part::ROOT, Octree::new(), Affine3A::from_translation(Vec3::X * 5.0)).unwrap();
    for z in -4..=4 {
        world.insert_in(shelf, z, small(Vec3::Z * z as f32)).unwrap();
    }
    assert_eq!(kept(&world, &camera(Vec3::X * 20.0, Vec3::ZERO)), [-1, 0, 1]);
}

/// A user's kind of scene, which counts the changes made to it.
struct Counted(FlatScene<Member>, Arc<AtomicUsize>);

impl Counted {
    fn changed(&mut self) -> &mut FlatScene<Member> {
        self.1.fetch_add(1, Ordering::Relaxed);
        &mut self.0
    }
}

impl Scene<Member> for Counted {
    fn insert(&mut self, id: Member, bounds: Aabb) -> Result<ObjectHandle, SceneError> {
        self.changed().insert(id, bounds)
    }
    fn update(&mut self, handle: ObjectHandle, bounds: Aabb) -> Result<(), SceneError> {
        self.changed().update(handle, bounds)
    }
    fn remove(&mut self, handle: ObjectHandle) -> Result<Member, SceneError> {
        self.changed().remove(handle)
    }
    fn len(&self) -> usize {
        self.0.len()
    }
    fn bounds(&self) -> Aabb {
        self.0.bounds()
    }
    fn cull(&self, frustum: &Frustum, found: &mut Found<Member>) {
        self.0.cull(frustum, found);
    }
    fn query_box(&self, bounds: &Aabb, found: &mut Found<Member>) {
        self.0.query_box(bounds, found);
    }
    fn query_sphere(&self, sphere: &Sphere, found: &mut Found<Member>) {
        self.0.query_sphere(sphere, found);
    }
    fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Member>>) {
        self.0.query_ray(ray, hits);
    }
}

#[test]
fn a_part_of_a_users_kind_moves_without_touching_its_contents() {
    let changes = Arc::new(AtomicUsize::new(0));
    let mut world = NestedScene::new(Octree::new());
    let ship = world
        .add(Part::ROOT, Counted(FlatScene::new(), changes.clone()), Affine3A::IDENTITY)
        .unwrap();
    let cabin = world.add(ship, hut().0, Affine3A::IDENTITY).unwrap();
    world.insert_in(cabin, "captain", small(Vec3::X * 5.0)).unwrap();
    let before = changes.load(Ordering::Relaxed);

    world.place(ship, Affine3A::from_translation(Vec3::Z * 500.0)).unwrap();
    assert_eq!(changes.load(Ordering::Relaxed), before);
    assert!(kept(&world, &camera(Vec3::X * 20.0, Vec3::ZERO)).is_empty());
    assert_eq!(kept(&world, &camera(vec3(20.0, 0.0, 500.0), Vec3::Z * 500.0)), ["captain"]);

    assert_eq!(world.place(ship, Affine3A::ZERO), Err(SceneError::InvalidPlacement));
    world.remove_part(ship).unwrap();
    assert!(world.is_empty());
    assert_eq!(world.place(cabin, Affine3A::IDENTITY), Err(SceneError::NoSuchPart));
    assert_eq!(world.remove_part(Part::ROOT), Err(SceneError::NoSuchPart));
}

#[test]
fn deep_nesting_needs_no_stack_and_ends_despite_countless_paths() {
    let deep = || {
        let mut world = NestedScene::new(Octree::new());
        let mut parts = vec![Part::ROOT];
        for depth in 0..3000 {
            parts.push(world.add(parts[depth], hut().0, Affine3A::IDENTITY).unwrap());
        }
        world.insert_in(parts[3000], "doll", small(Vec3::X * 5.0)).unwrap();
        world.insert("tree", small(Vec3::X * 20.0)).unwrap();
        assert_eq!(kept(&world, &camera(Vec3::X, Vec3::X * 2.0)), ["doll", "tree"]);
        world.remove_part(parts[1]).unwrap();
        assert_eq!(world.len(), 1);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(deep).unwrap().join().unwrap();
}
