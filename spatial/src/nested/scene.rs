//! The queries of a nested scene.

use glam::{Affine3A, Mat3, Vec3};

use super::cull::{Walk, Way};
use super::tree::{Content, Entry, Member, NestedScene, Part, placed_extent};
use crate::geometry::placement::invert;
use crate::geometry::{Aabb, Frustum, Ray, Segment, Sphere};
use crate::portal::PortalScene;
use crate::scene::{Found, Hit, ObjectHandle, RoomId, Scene, SceneError, Seen};
use crate::util::once::Once;

/// Something that a cull found. Objects come once, rooms perhaps more often.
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
        let trace = |part: Part,
                     frustum: &Frustum,
                     outlines: &mut Option<_>,
                     go: &mut dyn FnMut(Way, &Frustum)| {
            members.outlines = outlines.take();
            self.parts[part.0 as usize].scene.trace(frustum, members, &mut |seen| match seen {
                Seen::Objects(frustum, found) => {
                    for member in found {
                        match self.members[member.0 as usize].content {
                            Content::Object(id) if objects.insert(member.0) => {
                                report(Sighting::Object(id))
                            }
                            Content::Object(_) => {}
                            Content::Part(inner) => go(Way::Into(inner), frustum),
                        }
                    }
                }
                Seen::Room(room) => report(Sighting::Room(part, room)),
                Seen::Surroundings(frustum) => go(Way::Out, frustum),
            });
            *outlines = members.outlines.take();
        };
        walk.run(self, camera, outlines, trace);
    }

    /// Finds the objects that touch a box and whose bounds in the root's coordinates pass a test.
    fn query(&self, region: &Aabb, found: &mut Found<Id>, test: impl Fn(&Aabb) -> bool) {
        type Scratch = (Vec<(Part, Affine3A)>, Found<Member>);
        found.with_scratch(|(pending, members): &mut Scratch, found| {
            pending.push((Part::ROOT, Affine3A::IDENTITY));
            while let Some((part, to_root)) = pending.pop() {
                let local =
                    if part == Part::ROOT { *region } else { local_region(region, &to_root) };
                self.parts[part.0 as usize].scene.query_box(&local, members);
                for member in members.ids.drain(..) {
                    let Entry { content, bounds, .. } = &self.members[member.0 as usize];
                    match *content {
                        Content::Part(inner) => {
                            pending.push((inner, to_root * self.parts[inner.0 as usize].to_parent))
                        }
                        Content::Object(id) if part == Part::ROOT => {
                            found.ids.extend(test(bounds).then_some(id))
                        }
                        Content::Object(id) => {
                            let hit = touches_placed(region, &test, bounds, &to_root);
                            found.ids.extend(hit.then_some(id));
                        }
                    }
                }
            }
        });
    }
}

/// A box around a region, in the coordinates of a part.
pub(crate) fn local_region(region: &Aabb, to_root: &Affine3A) -> Aabb {
    match invert(to_root) {
        Some(from_root) if region.is_valid() => placed_extent(region, &from_root),
        _ => Aabb::new(Vec3::MIN, Vec3::MAX),
    }
}

/// Whether a box that touches a [`local_region`] touches the region itself, and passes a test out there.
pub(crate) fn touches_placed(
    region: &Aabb,
    test: impl Fn(&Aabb) -> bool,
    bounds: &Aabb,
    to_root: &Affine3A,
) -> bool {
    test(&placed_extent(bounds, to_root)) && !edges_separate(region, bounds, to_root)
}

/// Whether a plane along an edge of each separates a box from a transformed one. Their faces have
/// been tested by now, so this makes the test exact, and independent of how loose the parts' boxes are.
fn edges_separate(region: &Aabb, bounds: &Aabb, transform: &Affine3A) -> bool {
    let offset = transform.transform_point3(bounds.center()) - region.center();
    let edges = Mat3::from(transform.matrix3);
    (0..9).map(|pair| Vec3::AXES[pair / 3].cross(edges.col(pair % 3))).any(|axis| {
        let reach = axis.abs().dot(region.half_size())
            + (edges.transpose() * axis).abs().dot(bounds.half_size());
        offset.dot(axis).abs() > reach
    })
}

/// In a turned part, a sphere query may also find objects just off its corners.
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
        self.parts[Part::ROOT.0 as usize].scene.bounds()
    }

    fn cull(&self, frustum: &Frustum, found: &mut Found<Id>) {
        if self.parts.len() == 1 {
            let root = &self.parts[Part::ROOT.0 as usize].scene;
            let id = |member: Member| self.members[member.0 as usize].content.object();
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
        type Scratch = (Vec<(Part, Ray)>, Found<Hit<Member>>);
        hits.with_scratch(|(pending, members): &mut Scratch, hits| {
            pending.push((Part::ROOT, *ray));
            while let Some((part, ray)) = pending.pop() {
                self.parts[part.0 as usize].scene.query_ray(&ray, members);
                for Hit { id: member, distance } in members.ids.drain(..) {
                    match self.members[member.0 as usize].content {
                        Content::Object(id) => hits.ids.push(Hit { id, distance }),
                        Content::Part(inner) => {
                            let from_parent = &self.parts[inner.0 as usize].from_parent;
                            pending.push((inner, ray.transformed(from_parent)));
                        }
                    }
                }
            }
        });
    }
}
