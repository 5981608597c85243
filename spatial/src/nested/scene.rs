//! The queries of a nested scene.

use glam::Affine3A;

use super::cull::{Sighting, Walk};
use super::tree::{Content, Member, NestedScene, Part};
use crate::geometry::{Aabb, Frustum, Ray, Sphere};
use crate::scene::{Found, Handle, Hit, RoomId, Scene, SceneError};

impl<Id: Copy> NestedScene<Id> {
    /// Finds the rooms that may be visible in any part, each once.
    pub fn visible_rooms(&self, frustum: &Frustum, found: &mut Found<(Part, RoomId)>) {
        found.with_scratch(|(walk, rooms): &mut (Walk, Vec<(Part, RoomId)>), found| {
            walk.run(self, frustum, &mut found.outlines, |sighting| {
                if let Sighting::Room(part, room) = sighting {
                    rooms.push((part, room));
                }
            });
            rooms.sort_unstable();
            rooms.dedup();
            found.ids.append(rooms);
        });
    }

    /// Calls `visit` for each member near a box, with the transform from its part to the root.
    pub(crate) fn search<T>(
        &self,
        region: &Aabb,
        found: &mut Found<T>,
        mut visit: impl FnMut(Content<Id>, &Aabb, &Affine3A, &mut Found<T>),
    ) {
        type Scratch = (Vec<(Part, Affine3A)>, Found<Member>);
        found.with_scratch(|(pending, members): &mut Scratch, found| {
            pending.push((Part::ROOT, Affine3A::IDENTITY));
            while let Some((part, to_root)) = pending.pop() {
                let local = match region.transformed(&to_root.inverse()) {
                    _ if part == Part::ROOT => *region,
                    local if local.is_valid() => local,
                    _ => Aabb::new(glam::Vec3::MIN, glam::Vec3::MAX),
                };
                members.clear();
                self.parts[part.0 as usize].scene.query_box(&local, members);
                for member in &members.ids {
                    let entry = &self.members[member.0 as usize];
                    let mut to_root = to_root;
                    let bounds = if part == Part::ROOT {
                        entry.bounds
                    } else {
                        entry.bounds.transformed(&to_root)
                    };
                    if let Content::Part(inner) = entry.content {
                        to_root *= self.parts[inner.0 as usize].to_parent;
                        pending.push((inner, to_root));
                    }
                    visit(entry.content, &bounds, &to_root, found);
                }
            }
        });
    }

    /// Finds the objects near a box whose bounds, in the root's coordinates, pass a test.
    fn query(&self, region: &Aabb, found: &mut Found<Id>, test: impl Fn(&Aabb) -> bool) {
        self.search(region, found, |content, bounds, _, found| match content {
            Content::Object(id) if test(bounds) => found.ids.push(id),
            _ => {}
        });
    }
}

/// In a turned part, a box or sphere query may also find objects just off its corners.
impl<Id: Copy + Send + Sync> Scene<Id> for NestedScene<Id> {
    fn insert(&mut self, id: Id, bounds: Aabb) -> Result<Handle, SceneError> {
        self.insert_in(Part::ROOT, id, bounds)
    }

    fn update(&mut self, handle: Handle, bounds: Aabb) -> Result<(), SceneError> {
        self.move_member(self.object(handle)?, bounds)
    }

    fn remove(&mut self, handle: Handle) -> Result<Id, SceneError> {
        match self.expel(self.object(handle)?)? {
            Content::Object(id) => Ok(id),
            Content::Part(_) => unreachable!("the handle is that of an object"),
        }
    }

    fn len(&self) -> usize {
        self.members.len() + 1 - self.parts.len()
    }

    fn bounds(&self) -> Aabb {
        self.parts[Part::ROOT.0 as usize].scene.bounds()
    }

    fn cull(&self, frustum: &Frustum, found: &mut Found<Id>) {
        found.with_scratch(|walk: &mut Walk, found| {
            walk.run(self, frustum, &mut found.outlines, |sighting| {
                if let Sighting::Object(id) = sighting {
                    found.ids.push(id);
                }
            });
        });
    }

    fn query_box(&self, region: &Aabb, found: &mut Found<Id>) {
        self.query(region, found, |bounds| region.intersects(bounds));
    }

    fn query_sphere(&self, sphere: &Sphere, found: &mut Found<Id>) {
        self.query(&sphere.bounds(), found, |bounds| sphere.intersects(bounds));
    }

    fn query_ray(&self, ray: &Ray, hits: &mut Vec<Hit<Id>>) {
        let (mut pending, mut members) = (vec![(Part::ROOT, *ray)], Vec::new());
        while let Some((part, ray)) = pending.pop() {
            self.parts[part.0 as usize].scene.query_ray(&ray, &mut members);
            for Hit { id: member, distance } in members.drain(..) {
                match self.members[member.0 as usize].content {
                    Content::Object(id) => hits.push(Hit { id, distance }),
                    Content::Part(inner) => {
                        let from_parent = &self.parts[inner.0 as usize].from_parent;
                        pending.push((inner, ray.transformed(from_parent)));
                    }
                }
            }
        }
    }
}
