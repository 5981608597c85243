//! Objects sorted into the rooms of a floorplan.
//!
//! Each object is in `everything`, which answers the queries that walls do not affect. It is also in one or more
//! *lists*. There is one list for each *node* of the floorplan (a room, or the outside), and a last one for *strays*:
//! objects that are in no room, and that no wall is known to hide. `everything` and the lists are all octrees whose ids
//! are the indices of the objects' handles, so a crowded room is subdivided automatically.

use super::plan::{Floorplan, OUTSIDE, PortalId};
use super::sight::Sight;
use crate::geometry::{Aabb, Frustum, Ray, Segment, Sphere};
use crate::octree::Octree;
use crate::scene::slots::Slots;
use crate::scene::{Found, Hit, ObjectHandle, RoomId, Scene, SceneError, Seen};
use crate::util::once::Once;

/// A scene for interiors: a cull finds an object only if it can be seen through a chain of portals.
///
/// An object is assigned to the rooms that its bounds touch, and may be in several. A camera that is in no room, or is
/// orthographic, sees everything in its frustum. The exception is a building with windows (portals to the outside): a
/// perspective camera outside the box around all rooms sees into it only through those windows.
///
/// ```
/// use spaces_spatial::glam::{Vec3, vec3};
/// use spaces_spatial::{Aabb, Eye, Floorplan, Found, Frustum, Polygon, PortalScene, Scene, Ways};
///
/// let mut plan = Floorplan::new();
/// let hall = plan.add_room(Aabb::new(vec3(-4.0, 0.0, -8.0), vec3(4.0, 3.0, 0.0)));
/// let vault = plan.add_room(Aabb::new(vec3(-4.0, 0.0, 0.0), vec3(4.0, 3.0, 8.0)));
/// let frame = Polygon::new([Vec3::ZERO, Vec3::X, vec3(1.0, 2.0, 0.0), vec3(0.0, 2.0, 0.0)])?;
/// let door = plan.add_portal(&frame, hall, vault, Ways::Both);
///
/// let mut scene = PortalScene::new(plan);
/// scene.insert("gold", Aabb::from_center(vec3(0.5, 1.0, 4.0), Vec3::splat(0.2)))?;
/// scene.insert("guard", Aabb::from_center(vec3(-3.0, 1.0, 1.0), Vec3::splat(0.5)))?;
///
/// let all_round = Frustum::new(Eye::Point(vec3(0.5, 1.0, -4.0)), []);
/// let mut found = Found::new();
/// scene.cull(&all_round, &mut found);
/// assert_eq!(found.ids, ["gold"]);
///
/// scene.set_open(door, false);
/// found.clear();
/// scene.cull(&all_round, &mut found);
/// assert!(found.ids.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct PortalScene<Id> {
    plan: Floorplan,
    objects: Slots<Object<Id>>,
    everything: Octree<u32>,
    lists: Vec<Octree<u32>>,
    /// Working memory for placing an object.
    wanted: Found<u32>,
}

struct Object<Id> {
    id: Id,
    bounds: Aabb,
    in_everything: ObjectHandle,
    pinned_to: Option<u32>,
    /// The lists that hold it, and its handle in each.
    places: Vec<(u32, ObjectHandle)>,
}

/// Working memory for a cull.
#[derive(Default)]
struct Scratch {
    sight: Sight,
    numbers: Found<u32>,
    /// The rooms whose objects have all been found already, so that another frustum could add nothing.
    exhausted: Once,
}

impl<Id: Copy + Send + Sync> PortalScene<Id> {
    /// A scene with these rooms and no objects.
    pub fn new(plan: Floorplan) -> Self {
        let lists = vec![Octree::new(); plan.nodes.len() + 1];
        Self { plan, objects: Slots::new(), everything: Octree::new(), lists, wanted: Found::new() }
    }

    /// Its rooms and portals.
    pub fn plan(&self) -> &Floorplan {
        &self.plan
    }

    /// Replaces the rooms. Objects keep their handles, are [unpinned](Self::pin), and are assigned to the new rooms.
    /// The id of a room or portal stays valid only if the new plan was cloned from a plan that had it.
    pub fn set_plan(&mut self, plan: Floorplan) {
        self.lists = vec![Octree::new(); plan.nodes.len() + 1];
        self.plan = plan;
        let numbers: Vec<_> = self.objects.indices().collect();
        for number in numbers {
            self.objects[number].places.clear();
            self.objects[number].pinned_to = None;
            self.place(number);
        }
    }

    /// Opens or shuts a portal.
    ///
    /// # Panics
    /// The plan has no such portal.
    pub fn set_open(&mut self, portal: PortalId, open: bool) {
        self.plan.set_open(portal, open);
    }

    /// Ties an object to one room whatever its bounds, or unpins it if `room` is `None`. This suits a room's own
    /// walls, whose bounds touch all of its neighbours.
    ///
    /// # Errors
    /// There is no such object, or the plan has no such room.
    pub fn pin(&mut self, handle: ObjectHandle, room: Option<RoomId>) -> Result<(), SceneError> {
        let node = room.map(|room| self.plan.try_node(room)).transpose()?;
        if std::mem::replace(&mut self.object(handle)?.pinned_to, node) != node {
            self.place(handle.index());
        }
        Ok(())
    }

    /// Finds the rooms that may be visible, each once.
    pub fn visible_rooms(&self, frustum: &Frustum, found: &mut Found<RoomId>) {
        found.with_scratch(|sight: &mut Sight, found| {
            sight.look(&self.plan, frustum, &mut found.outlines);
            found.ids.extend(sight.rooms().map(|node| self.plan.room(node)));
        });
    }

    fn object(&mut self, handle: ObjectHandle) -> Result<&mut Object<Id>, SceneError> {
        self.objects.get(handle)?;
        Ok(&mut self.objects[handle.index()])
    }

    fn id(&self, number: u32) -> Id {
        self.objects[number].id
    }

    fn strays(&self) -> u32 {
        self.plan.nodes.len() as u32
    }

    /// Puts an object in the lists where it now belongs, and in no others.
    fn place(&mut self, number: u32) {
        const SOUND: &str = "lists hold the objects that say so, whose bounds are valid";
        let (plan, strays) = (&self.plan, self.strays());
        let Object { bounds, pinned_to, places, .. } = &mut self.objects[number];
        let housed = plan.house(bounds, *pinned_to, &mut self.wanted);
        let wanted = &mut self.wanted.ids;
        if !housed {
            wanted.clear();
            wanted.push(strays);
        } else if plan.is_exposed(bounds, wanted) {
            wanted.push(OUTSIDE);
        }

        if places.iter().map(|(list, _)| list).eq(wanted.iter()) {
            for &(list, handle) in places.iter() {
                self.lists[list as usize].update(handle, *bounds).expect(SOUND);
            }
            return;
        }
        for (list, handle) in places.drain(..) {
            self.lists[list as usize].remove(handle).expect(SOUND);
        }
        for &list in wanted.iter() {
            places.push((list, self.lists[list as usize].insert(number, *bounds).expect(SOUND)));
        }
    }

    /// Reports what is visible, identifying objects by their numbers. Unless `every_frustum` is set, a room is
    /// skipped once all of its objects have been seen.
    fn walk(
        &self,
        camera: &Frustum,
        every_frustum: bool,
        Scratch { sight, numbers, exhausted }: &mut Scratch,
        outlines: &mut Option<Vec<Segment>>,
        mut seen: impl FnMut(Seen<'_, u32>),
    ) {
        let placed = sight.look(&self.plan, camera, outlines);
        sight.rooms().for_each(|node| seen(Seen::Room(self.plan.room(node))));
        let mut cull = |list: &Octree<u32>, frustum: &Frustum, outdoors: bool| {
            // Collect debug outlines only from large lists. A small list's octree has one node, which would only
            // clutter the outline of its room.
            if list.len() > 256 {
                numbers.outlines = outlines.take();
            }
            numbers.ids.clear();
            list.cull(frustum, numbers);
            if numbers.outlines.is_some() {
                *outlines = numbers.outlines.take();
            }
            seen(Seen::Objects(frustum, &numbers.ids));
            if outdoors {
                seen(Seen::Surroundings(frustum));
            }
            numbers.ids.len() == list.len()
        };
        if !placed {
            cull(&self.everything, camera, true);
            return;
        }
        cull(&self.lists[self.strays() as usize], camera, false);
        exhausted.clear();
        for visit in 0..sight.visits() {
            let Some(node) = sight.node(visit).filter(|&node| !exhausted.contains(node)) else {
                continue;
            };
            let list = &self.lists[node as usize];
            if (node == OUTSIDE || !list.is_empty())
                && cull(list, sight.frustum(visit, camera), node == OUTSIDE)
                && !every_frustum
            {
                exhausted.insert(node);
            }
        }
    }
}

impl<Id: Copy + Send + Sync> Scene<Id> for PortalScene<Id> {
    fn insert(&mut self, id: Id, bounds: Aabb) -> Result<ObjectHandle, SceneError> {
        let number = self.objects.next_index()?;
        let in_everything = self.everything.insert(number, bounds)?;
        let handle = self.objects.insert(Object {
            id,
            bounds,
            in_everything,
            pinned_to: None,
            places: Vec::new(),
        })?;
        self.place(number);
        Ok(handle)
    }

    fn update(&mut self, handle: ObjectHandle, bounds: Aabb) -> Result<(), SceneError> {
        SceneError::check(&bounds)?;
        let object = self.object(handle)?;
        object.bounds = bounds;
        let in_everything = object.in_everything;
        self.place(handle.index());
        self.everything.update(in_everything, bounds)
    }

    fn remove(&mut self, handle: ObjectHandle) -> Result<Id, SceneError> {
        self.object(handle)?;
        let object = self.objects.remove(handle.index());
        self.everything.remove(object.in_everything)?;
        for (list, handle) in object.places {
            self.lists[list as usize].remove(handle)?;
        }
        Ok(object.id)
    }

    fn len(&self) -> usize {
        self.objects.len()
    }

    fn bounds(&self) -> Aabb {
        self.plan.bounds.union(&self.everything.bounds())
    }

    fn cull(&self, frustum: &Frustum, found: &mut Found<Id>) {
        found.with_scratch(|(scratch, once): &mut (Scratch, Once), found| {
            once.clear();
            self.walk(frustum, false, scratch, &mut found.outlines, |seen| {
                if let Seen::Objects(_, numbers) = seen {
                    let new = numbers.iter().filter(|&&number| once.insert(number));
                    found.ids.extend(new.map(|&number| self.id(number)));
                }
            });
        });
    }

    fn query_box(&self, bounds: &Aabb, found: &mut Found<Id>) {
        found.translate(
            |numbers| self.everything.query_box(bounds, numbers),
            |number| self.id(number),
        );
    }

    fn query_sphere(&self, sphere: &Sphere, found: &mut Found<Id>) {
        found.translate(
            |numbers| self.everything.query_sphere(sphere, numbers),
            |number| self.id(number),
        );
    }

    fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Id>>) {
        hits.translate(
            |numbers| self.everything.query_ray(ray, numbers),
            |hit: Hit<u32>| Hit::new(self.id(hit.id), hit.distance),
        );
    }

    fn trace(&self, frustum: &Frustum, work: &mut Found<Id>, seen: &mut dyn FnMut(Seen<'_, Id>)) {
        work.with_scratch(|scratch: &mut Scratch, Found { ids, outlines, .. }| {
            self.walk(frustum, true, scratch, outlines, |event| match event {
                Seen::Objects(frustum, numbers) => {
                    ids.clear();
                    ids.extend(numbers.iter().map(|&number| self.id(number)));
                    seen(Seen::Objects(frustum, ids));
                }
                Seen::Room(room) => seen(Seen::Room(room)),
                Seen::Surroundings(frustum) => seen(Seen::Surroundings(frustum)),
            });
        });
    }

    fn interior(&self) -> Aabb {
        self.plan.bounds
    }
}

impl<Id> std::fmt::Debug for PortalScene<Id> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let objects = self.objects.len();
        f.debug_struct("PortalScene").field("plan", &self.plan).field("objects", &objects).finish()
    }
}
