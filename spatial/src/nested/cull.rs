//! Following sight into and out of the parts of a nested scene.
//!
//! Sight starts in the innermost parts whose rooms hold the eye, or else in the root. A *leg* is a
//! part together with one frustum. Tracing it gives a leg for each inner part that it finds and, if
//! sight is still on its way out, a leg in the parent for each frustum that leaves.

use glam::{Affine3A, Vec3};

use super::tree::{Content, Member, NestedScene, Part};
use crate::geometry::{Frustum, Plane, Segment};
use crate::scene::{Found, RoomId, Seen};
use crate::util::once::Once;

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

/// Working memory for a cull.
#[derive(Default)]
pub(super) struct Walk {
    queue: Legs,
    holders: Found<(Part, Vec3)>,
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
        self.start(nest, camera);
        self.members.outlines = outlines.take();
        if !self.follow(nest, true, &mut report) {
            let to_root = Affine3A::IDENTITY;
            let leg = Leg { part: Part::ROOT, to_root, outward: false, left: None };
            self.parts.clear();
            self.queue.legs.clear();
            self.queue.push(leg, camera, &to_root);
            self.follow(nest, false, &mut report);
        }
        *outlines = self.members.outlines.take();
    }

    fn start<Id: Copy>(&mut self, nest: &NestedScene<Id>, camera: &Frustum) {
        self.queue.legs.clear();
        self.parts.clear();
        nest.parts_at(camera.eye().position(), &mut self.holders);
        // Inner parts come last, and each that is chosen rules out those around it.
        while let Some((part, eye)) = self.holders.ids.pop() {
            let indoors = nest.parts[part.0 as usize].scene.interior().contains_point(eye);
            if (indoors || part == Part::ROOT) && !self.parts.contains(part.0) {
                let mut to_root = Affine3A::IDENTITY;
                for around in std::iter::successors(Some(part), |&part| nest.parent(part)) {
                    self.parts.insert(around.0);
                    to_root = nest.parts[around.0 as usize].to_parent * to_root;
                }
                self.queue.push(Leg { part, to_root, outward: true, left: None }, camera, &to_root);
            }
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
            let outer = nest.parent(leg.part).filter(|_| leg.outward).map(|part| Leg {
                part,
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
