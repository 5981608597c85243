//! The queries of a nested scene. Each scene inside it is a *part*, and the outermost part is the *root*.

use glam::Affine3A;

use super::cull::{PartIndex, Walk, Way};
use super::local::{LocalRay, LocalRegion};
use super::tree::{Content, Entry, Member, NestedScene, Part};
use crate::geometry::{Aabb, Frustum, Ray, Segment, Sphere};
use crate::portal::PortalScene;
use crate::scene::{Found, Hit, ObjectHandle, RoomId, Scene, SceneError, Seen};
use crate::util::once::Once;

/// Something that a cull found. Each object is reported once, but a room may be reported several times.
enum Sighting<Id> {
    Object(Id),
    Room(Part, RoomId),
}

/// Working memory for a cull.
#[derive(Default)]
struct Scratch {
    walk: Walk,
    members: Found<Member>,
    objects: Once,
}

impl<Id: Copy> NestedScene<Id> {
    /// Finds the rooms that may be visible in any part, each once.
    pub fn visible_rooms(&self, frustum: &Frustum, found: &mut Found<(Part, RoomId)>) {
        // With no inner parts to look for, the objects need not be culled.
        if let (1, Some(root)) = (self.parts.len(), self.scene::<PortalScene<Member>>(Part::ROOT)) {
            return found
                .translate(|rooms| root.visible_rooms(frustum, rooms), |room| (Part::ROOT, room));
        }
        found.with_scratch(|(scratch, rooms): &mut (Scratch, Vec<(Part, RoomId)>), found| {
            self.look(scratch, frustum, &mut found.outlines, |sighting| {
                if let Sighting::Room(part, room) = sighting {
                    rooms.push((part, room));
                }
            });
            rooms.sort_unstable();
            rooms.dedup();
            found.ids.append(rooms);
        });
    }

    fn look(
        &self,
        Scratch { walk, members, objects }: &mut Scratch,
        camera: &Frustum,
        outlines: &mut Option<Vec<Segment>>,
        mut report: impl FnMut(Sighting<Id>),
    ) {
        objects.clear();
        let trace = |part: PartIndex,
                     frustum: &Frustum,
                     outlines: &mut Option<_>,
                     go: &mut dyn FnMut(Way, &Frustum)| {
            members.outlines = outlines.take();
            self.parts[part.0].scene.trace(frustum, members, &mut |seen| match seen {
                Seen::Objects(frustum, found) => {
                    for member in found {
                        match self.members[member.0].content {
                            Content::Object(id) if objects.insert(member.0) => {
                                report(Sighting::Object(id))
                            }
                            Content::Object(_) => {}
                            Content::Part(inner) => go(Way::Into(inner), frustum),
                        }
                    }
                }
                Seen::Room(room) => report(Sighting::Room(self.part_at(part), room)),
                Seen::Surroundings(frustum) => go(Way::Out, frustum),
            });
            *outlines = members.outlines.take();
        };
        walk.run(self, camera, outlines, trace);
    }

    /// Finds the objects that touch a box and whose bounds in the root's coordinates pass a test.
    fn query(&self, region: &Aabb, found: &mut Found<Id>, test: impl Fn(&Aabb) -> bool) {
        type Scratch = (Vec<(PartIndex, Affine3A)>, Found<Member>);
        found.with_scratch(|(pending, members): &mut Scratch, found| {
            pending.push((PartIndex::ROOT, Affine3A::IDENTITY));
            while let Some((part, to_root)) = pending.pop() {
                let local = (part != PartIndex::ROOT).then(|| LocalRegion::new(region, &to_root));
                let searched = local.as_ref().map_or(region, |local| &local.bounds);
                self.parts[part.0].scene.query_box(searched, members);
                for member in members.ids.drain(..) {
                    let Entry { content, bounds, .. } = &self.members[member.0];
                    match (*content, &local) {
                        (Content::Part(inner), _) => {
                            pending.push((inner, to_root * self.parts[inner.0].to_parent))
                        }
                        (Content::Object(id), None) => found.ids.extend(test(bounds).then_some(id)),
                        (Content::Object(id), Some(local)) => {
                            found.ids.extend(local.touches(bounds, &test).then_some(id))
                        }
                    }
                }
            }
        });
    }
}

/// In a rotated part, a sphere query may also find objects whose corners just miss the sphere.
impl<Id: Copy + Send + Sync> Scene<Id> for NestedScene<Id> {
    fn insert(&mut self, id: Id, bounds: Aabb) -> Result<ObjectHandle, SceneError> {
        self.insert_in(Part::ROOT, id, bounds)
    }

    fn update(&mut self, handle: ObjectHandle, bounds: Aabb) -> Result<(), SceneError> {
        self.move_member(self.object(handle)?, bounds)
    }

    fn remove(&mut self, handle: ObjectHandle) -> Result<Id, SceneError> {
        self.expel(self.object(handle)?).map(Content::object)
    }

    fn len(&self) -> usize {
        self.members.len() + 1 - self.parts.len()
    }

    fn bounds(&self) -> Aabb {
        self.parts[PartIndex::ROOT.0].scene.bounds()
    }

    fn cull(&self, frustum: &Frustum, found: &mut Found<Id>) {
        if self.parts.len() == 1 {
            let root = &self.parts[PartIndex::ROOT.0].scene;
            let id = |member: Member| self.members[member.0].content.object();
            return found.translate(|members| root.cull(frustum, members), id);
        }
        found.with_scratch(|scratch: &mut Scratch, found| {
            self.look(scratch, frustum, &mut found.outlines, |sighting| {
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

    fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Id>>) {
        type Scratch = (Vec<(PartIndex, Affine3A)>, Found<Hit<Member>>, Found<Member>);
        hits.with_scratch(|(pending, members, all): &mut Scratch, hits| {
            pending.push((PartIndex::ROOT, Affine3A::IDENTITY));
            while let Some((part, to_root)) = pending.pop() {
                let scene = &self.parts[part.0].scene;
                let local = match part {
                    PartIndex::ROOT => LocalRay::Inside(*ray),
                    _ => LocalRay::new(ray, &to_root),
                };
                match local {
                    LocalRay::Inside(ray) => scene.query_ray(&ray, members),
                    LocalRay::Flat(ray) => {
                        scene.query_box(&Aabb::EVERYWHERE, all);
                        members.ids.extend(all.ids.drain(..).filter_map(|member| {
                            Some(Hit::new(member, ray.hit(&self.members[member.0].bounds)?))
                        }));
                    }
                }
                for Hit { id: member, distance } in members.ids.drain(..) {
                    match self.members[member.0].content {
                        Content::Object(id) => hits.ids.push(Hit { id, distance }),
                        Content::Part(inner) => {
                            pending.push((inner, to_root * self.parts[inner.0].to_parent))
                        }
                    }
                }
            }
        });
    }
}
