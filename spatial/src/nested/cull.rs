//! Following sight into and out of the parts of a nested scene.
//!
//! Sight starts in the innermost parts whose rooms hold the eye, or else in the root. A *leg* is a
//! part together with one frustum. Tracing it gives a leg for each inner part that it finds and, if
//! sight is still on its way out, a leg in the parent for each frustum that leaves.

use glam::Affine3A;

use super::tree::{Content, Member, NestedScene, Part};
use crate::geometry::{Aabb, Eye, Frustum, Plane, Segment};
use crate::once::Once;
use crate::scene::{Found, RoomId, Seen};

/// How many legs a view may take, beyond four for each part. Past that, it starts again and gives
/// each part the whole frustum, once.
const BUDGET: usize = 1 << 14;

/// Something that a cull found. Objects come once, rooms perhaps more often.
pub(super) enum Sighting<Id> {
    Object(Id),
    Room(Part, RoomId),
}

#[derive(Clone, Copy)]
struct Leg {
    part: Part,
    to_root: Affine3A,
    /// Whether the eye is inside, so that the part's surroundings have yet to be seen.
    outward: bool,
    /// The inner part that sight has just left.
    left: Option<Part>,
}

/// A queue of legs that keeps the memory of their frusta.
#[derive(Default)]
struct Legs {
    legs: Vec<Leg>,
    frusta: Vec<Frustum>,
}

impl Legs {
    /// Adds a leg that sees by `frustum`, whose coordinates `to_frustum` maps to from the leg's.
    fn push(&mut self, leg: Leg, frustum: &Frustum, to_frustum: &Affine3A) {
        if self.frusta.len() == self.legs.len() {
            self.frusta.push(Frustum::default());
        }
        self.frusta[self.legs.len()].set_local(frustum, to_frustum);
        self.legs.push(leg);
    }
}

/// A part whose box holds the eye.
#[derive(Clone, Copy)]
struct Holder {
    part: Part,
    to_root: Affine3A,
    /// The index of the holder around it.
    parent: usize,
    /// Whether sight starts further in.
    covered: bool,
}

/// Working memory for a cull.
#[derive(Default)]
pub(super) struct Walk {
    queue: Legs,
    holders: Vec<Holder>,
    frustum: Frustum,
    members: Found<Member>,
    objects: Once,
    parts: Once,
}

impl Walk {
    pub(super) fn run<Id: Copy>(
        &mut self,
        nest: &NestedScene<Id>,
        camera: &Frustum,
        outlines: &mut Option<Vec<Segment>>,
        mut report: impl FnMut(Sighting<Id>),
    ) {
        self.objects.clear();
        self.parts.clear();
        self.start(nest, camera);
        self.members.outlines = outlines.take();
        if !self.follow(nest, true, &mut report) {
            let to_root = Affine3A::IDENTITY;
            let leg = Leg { part: Part::ROOT, to_root, outward: false, left: None };
            self.queue.legs.clear();
            self.queue.push(leg, camera, &to_root);
            self.follow(nest, false, &mut report);
        }
        *outlines = self.members.outlines.take();
    }

    fn start<Id: Copy>(&mut self, nest: &NestedScene<Id>, camera: &Frustum) {
        self.queue.legs.clear();
        self.find_holders(nest, camera.eye());
        for index in (0..self.holders.len()).rev() {
            let Holder { part, to_root, parent, mut covered } = self.holders[index];
            let eye = to_root.inverse().transform_point3(camera.eye().position());
            let indoors = nest.parts[part.0 as usize].scene.interior().contains_point(eye);
            if !covered && (indoors || part == Part::ROOT) {
                covered = true;
                self.queue.push(Leg { part, to_root, outward: true, left: None }, camera, &to_root);
            }
            self.holders[parent].covered |= covered;
        }
    }

    /// Lists the parts whose boxes hold the eye, each after its parent.
    fn find_holders<Id: Copy>(&mut self, nest: &NestedScene<Id>, eye: Eye) {
        let to_root = Affine3A::IDENTITY;
        self.holders.clear();
        self.holders.push(Holder { part: Part::ROOT, to_root, parent: 0, covered: false });
        let (Eye::Point(eye), 2..) = (eye, nest.parts.len()) else { return };
        let mut parent = 0;
        while let Some(&Holder { part, to_root, .. }) = self.holders.get(parent) {
            let eye = to_root.inverse().transform_point3(eye);
            self.members.clear();
            nest.parts[part.0 as usize].scene.query_box(&Aabb::new(eye, eye), &mut self.members);
            for member in &self.members.ids {
                if let Content::Part(part) = nest.members[member.0 as usize].content {
                    let to_root = to_root * nest.parts[part.0 as usize].to_parent;
                    self.holders.push(Holder { part, to_root, parent, covered: false });
                }
            }
            parent += 1;
        }
    }

    /// Works through the queue. Returns false if the budget runs out, which it cannot unless frusta
    /// are allowed to `narrow`.
    fn follow<Id: Copy>(
        &mut self,
        nest: &NestedScene<Id>,
        narrow: bool,
        report: &mut impl FnMut(Sighting<Id>),
    ) -> bool {
        let Self { queue, frustum: whole, members, objects, parts, .. } = self;
        let budget = BUDGET + 4 * nest.parts.len();
        let mut next = 0;
        while let Some(&leg) = queue.legs.get(next) {
            whole.clone_from(&queue.frusta[next]);
            next += 1;
            let node = &nest.parts[leg.part.0 as usize];
            let outer = node.member.filter(|_| leg.outward).map(|member| Leg {
                part: nest.members[member.0 as usize].part,
                to_root: leg.to_root * node.from_parent,
                outward: true,
                left: Some(leg.part),
            });
            let outlined = members.outlines.as_ref().map_or(0, Vec::len);
            node.scene.trace(whole, members, &mut |seen| match seen {
                Seen::Objects(frustum, found) => {
                    for member in found {
                        match nest.members[member.0 as usize].content {
                            Content::Object(id) if objects.insert(member.0) => {
                                report(Sighting::Object(id));
                            }
                            Content::Part(part)
                                if leg.left != Some(part)
                                    && queue.legs.len() <= budget
                                    && (narrow || parts.insert(part.0)) =>
                            {
                                let to_parent = &nest.parts[part.0 as usize].to_parent;
                                let to_root = leg.to_root * *to_parent;
                                let inner = Leg { part, to_root, outward: false, left: None };
                                queue.push(inner, if narrow { frustum } else { whole }, to_parent);
                            }
                            _ => {}
                        }
                    }
                }
                Seen::Room(room) => report(Sighting::Room(leg.part, room)),
                Seen::Surroundings(frustum) => {
                    if let Some(outer) = outer {
                        queue.push(outer, frustum, &node.from_parent);
                    }
                }
            });
            // Things from outside may have come in, where no wall hides them.
            if let Some(outer) = outer
                && node.scene.interior().contains_point(whole.eye().position())
            {
                whole.extend(Plane::faces_of(&node.scene.interior()));
                queue.push(outer, whole, &node.from_parent);
            }
            for segment in members.outlines.iter_mut().flat_map(|all| &mut all[outlined..]) {
                *segment = segment.transformed(&leg.to_root);
            }
            if queue.legs.len() > budget {
                return false;
            }
        }
        true
    }
}
