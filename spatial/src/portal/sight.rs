//! Portal culling: traces a frustum through a floorplan.
//!
//! A *visit* is a room together with one frustum that reaches it. The rooms around the eye get the whole frustum. Each
//! visit then clips its room's portals, and what is left of a portal makes a visit to the room behind it. So a room is
//! visited once for each path that sees it: visiting it only once would lose what the other paths see. No path passes a
//! portal twice. Rooms are identified by their *nodes* in the floorplan's graph, and the outside is a node too.
//!
//! All of this is computed relative to the eye. There each *side* of a frustum is a plane through the origin, so its
//! normal alone describes it, and precision does not depend on how far the level is from the world's origin. Every side
//! is either a side of the camera's frustum, or is computed from an original edge of a portal and not from clipped
//! corners. So rounding errors do not accumulate along a path.

use std::ops::Range;

use glam::{Vec3, Vec3A};

use super::plan::{Exit, Floorplan, OUTSIDE};
use super::quad::{self, Clipped};
use crate::geometry::{Aabb, Clipper, Eye, Frustum, Outline, Plane, Segment, around};
use crate::scene::{Found, Scene};
use crate::util::once::Once;

/// How many tests of a corner against a plane one call of `Sight::look` may make. Once the budget is spent, each room
/// that is reached gets the whole frustum, once.
const BUDGET: usize = 1 << 21;

/// Gaps narrower than this many radians are rounding errors.
const HAIRLINE: f32 = 1e-6;

#[derive(Clone)]
struct Visit {
    node: u32,
    /// The number of portals on the path. Zero marks a visit with the whole frustum.
    depth: u32,
    /// The index of the previous visit on the path.
    parent: u32,
    /// The portal between that visit and this one.
    portal: u32,
    sides: Range<usize>,
}

/// Where an edge of a clipped portal came from.
#[derive(Clone, Copy)]
enum Edge {
    /// It is part of the portal's own edge that starts at the corner with this index.
    Own(u32),
    /// It was cut by the frustum side with this index in `Sight::sides`.
    Side(u32),
}

/// What one eye sees of a floorplan, and the memory for working it out.
#[derive(Default)]
pub(super) struct Sight {
    eye: Vec3A,
    visits: Vec<Visit>,
    /// Inward normals of planes through the eye. The camera's come first.
    sides: Vec<Vec3A>,
    /// The camera's planes that do not pass through the eye, such as the near and far planes.
    caps: Vec<Plane>,
    /// The caps that have the eye on their inner side, such as the far plane.
    fences: Vec<Plane>,
    /// The nodes that have been visited.
    reached: Once,
    /// For each node, the `depth` of its first visit.
    first_depth: Vec<u32>,
    /// The nodes that have been visited with the camera's whole frustum, so that no other visit can show more of them.
    whole: Once,
    holders: Found<u32>,
    opening: Clipper<Edge>,
    narrowed: Frustum,
}

impl Sight {
    /// Finds the visits. Returns false if portals cannot help, because the view is orthographic or the eye is neither
    /// in a room nor clearly outdoors. Every room in the frustum then counts as reached.
    pub(super) fn look(
        &mut self,
        plan: &Floorplan,
        frustum: &Frustum,
        outlines: &mut Option<Vec<Segment>>,
    ) -> bool {
        self.visits.clear();
        self.reached.clear();
        self.whole.clear();
        self.first_depth.resize(plan.nodes.len().max(self.first_depth.len()), 0);
        let placed = self.start(plan, frustum);
        if placed {
            self.follow(plan, outlines);
        } else {
            self.holders.clear();
            plan.finder.cull(frustum, &mut self.holders);
            for &node in &self.holders.ids {
                self.reached.insert(node);
            }
        }
        if let Some(outlines) = outlines {
            self.rooms().for_each(|node| plan.nodes[node as usize].shape.outline(outlines));
        }
        placed
    }

    /// The nodes reached, each once, not counting the outside.
    pub(super) fn rooms(&self) -> impl Iterator<Item = u32> {
        self.reached.as_slice().iter().copied().filter(|&node| node != OUTSIDE)
    }

    /// The number of visits.
    pub(super) fn visits(&self) -> usize {
        self.visits.len()
    }

    /// The node of a visit, or `None` if the visit is redundant because another visit gives that node the whole
    /// frustum.
    #[inline]
    pub(super) fn node(&self, visit: usize) -> Option<u32> {
        let Visit { node, depth, .. } = self.visits[visit];
        (depth == 0 || !self.whole.contains(node)).then_some(node)
    }

    #[inline]
    pub(super) fn frustum<'a>(&'a mut self, visit: usize, camera: &'a Frustum) -> &'a Frustum {
        let Visit { depth: 1.., sides, .. } = &self.visits[visit] else { return camera };
        let plane = |&side: &Vec3A| Plane { normal: side.into(), offset: -side.dot(self.eye) };
        self.narrowed.reset(camera.eye());
        self.narrowed.extend(self.sides[sides.clone()].iter().map(plane));
        self.narrowed.extend(self.caps.iter().copied());
        &self.narrowed
    }

    /// Gives the whole frustum to the rooms that hold the eye, and to those behind any portal so
    /// close that the near plane cuts it away.
    fn start(&mut self, plan: &Floorplan, frustum: &Frustum) -> bool {
        let Eye::Point(eye) = frustum.eye() else { return false };
        plan.find(&Aabb::new(eye, eye), &mut self.holders);
        if self.holders.ids.is_empty() {
            // An eye that is in no room but within the box around them all is more likely in a gap between two rooms
            // than outdoors.
            if !plan.has_windows || plan.bounds.contains_point(eye) || !eye.is_finite() {
                return false;
            }
            self.holders.ids.push(OUTSIDE);
        }
        let near = self.split(frustum, eye);
        for index in 0..self.holders.ids.len() {
            self.visit_whole(self.holders.ids[index]);
        }
        let mut next = 0;
        while let Some(&Visit { node, .. }) = self.visits.get(next) {
            // A room's convex shape may extend through its own doorway, so the room may contain an eye that is already
            // past the portal.
            let holds_eye = next < self.holders.ids.len() && node != OUTSIDE;
            for exit in &plan.nodes[node as usize].exits {
                let ahead = exit.normal.dot(exit.center - self.eye);
                if ahead <= near
                    && (ahead >= -near || holds_eye)
                    && plan.open[exit.portal as usize]
                    && self.is_abreast(&plan.corners[exit.corners.clone()], exit.normal, near)
                {
                    self.visit_whole(exit.to);
                }
            }
            next += 1;
        }
        true
    }

    /// Sorts the camera's planes into sides and caps. Returns the distance to the near plane.
    fn split(&mut self, frustum: &Frustum, eye: Vec3) -> f32 {
        let rounding = eye.abs().max_element() * 1e-6;
        let mut near = 0.0f32;
        self.eye = eye.into();
        self.sides.clear();
        self.caps.clear();
        self.fences.clear();
        for plane in frustum.planes() {
            let distance = plane.distance(eye);
            // The near plane is moved back to the eye, because portals between the eye and that plane still matter.
            if distance <= rounding {
                self.sides.push(plane.normal.into());
            } else {
                self.fences.push(*plane);
            }
            if distance.abs() > rounding {
                self.caps.push(*plane);
            }
            near = near.max(-distance);
        }
        near + rounding
    }

    /// Whether the eye is within `margin` of the prism that a portal sweeps along its normal.
    fn is_abreast(&self, corners: &[Vec3A], normal: Vec3A, margin: f32) -> bool {
        around(corners).all(|(from, to)| {
            normal.cross(to - from).normalize_or_zero().dot(self.eye - from) >= -margin
        })
    }

    fn visit_whole(&mut self, node: u32) {
        if self.whole.insert(node) {
            let sides =
                self.visits.first().map_or(0..self.sides.len(), |first| first.sides.clone());
            self.push(Visit { node, depth: 0, parent: 0, portal: 0, sides });
        }
    }

    fn push(&mut self, visit: Visit) {
        if self.reached.insert(visit.node) {
            self.first_depth[visit.node as usize] = visit.depth;
        }
        self.visits.push(visit);
    }

    /// Works through the visits breadth first, so that the budget is spent on what is nearest.
    fn follow(&mut self, plan: &Floorplan, outlines: &mut Option<Vec<Segment>>) {
        let (mut next, mut spent) = (0, 0);
        while let Some(visit) = self.visits.get(next).cloned() {
            let parent = next as u32;
            next += 1;
            if spent > BUDGET && visit.depth > 0 {
                self.visit_whole(visit.node);
                continue;
            }
            for exit in &plan.nodes[visit.node as usize].exits {
                spent += 1;
                if exit.normal.dot(exit.center - self.eye) <= 0.0
                    || !plan.open[exit.portal as usize]
                    || self.whole.contains(exit.to)
                {
                    continue;
                }
                spent += exit.corners.len() * visit.sides.len();
                let start = self.sides.len();
                if self.narrow(plan, exit, visit.sides.clone())
                    && !self.is_fenced_off()
                    && !self.has_passed(exit, &visit)
                {
                    let (sides, depth) = (start..self.sides.len(), visit.depth + 1);
                    self.push(Visit { node: exit.to, depth, parent, portal: exit.portal, sides });
                    if let Some(outlines) = outlines {
                        self.outline_opening(outlines);
                    }
                }
            }
        }
    }

    /// Clips a portal to a frustum's `sides`. If any of it remains, this leaves the clipped polygon in `opening`,
    /// appends the sides of the narrowed frustum to `self.sides`, and returns true.
    #[inline]
    fn narrow(&mut self, plan: &Floorplan, exit: &Exit, sides: Range<usize>) -> bool {
        let clip = |quad| quad::clip(quad, self.eye, &self.sides[sides.clone()], HAIRLINE);
        match exit.quad.as_ref().map_or(Clipped::Other, clip) {
            Clipped::Nothing => false,
            Clipped::Quad(corners, normals) => {
                self.opening.reset(quad::scatter(corners).into_iter().map(|at| (at, Edge::Own(0))));
                self.sides.extend(quad::scatter(normals));
                true
            }
            Clipped::Other => self.narrow_polygon(&plan.corners[exit.corners.clone()], sides),
        }
    }

    fn narrow_polygon(&mut self, corners: &[Vec3A], sides: Range<usize>) -> bool {
        let eye = self.eye;
        let reach = corners.iter().fold(Vec3A::ZERO, |reach, &at| reach.max((at - eye).abs()));
        let slack = reach.max_element() * HAIRLINE;
        self.opening.reset(corners.iter().zip(0..).map(|(&at, edge)| (at - eye, Edge::Own(edge))));
        for index in sides {
            let side = self.sides[index];
            if !self.opening.clip(|at| side.dot(at), slack, Edge::Side(index as u32)) {
                return false;
            }
        }
        for &(_, edge) in self.opening.corners() {
            let side = match edge {
                Edge::Side(index) => Some(self.sides[index as usize]),
                Edge::Own(index) => {
                    let from = corners[index as usize];
                    let to = *corners.get(index as usize + 1).unwrap_or(&corners[0]);
                    (from - eye).cross(to - from).try_normalize()
                }
            };
            self.sides.extend(side);
        }
        true
    }

    /// Whether `opening` lies beyond a plane such as the far plane, so that nothing behind it can be visible.
    #[inline]
    fn is_fenced_off(&self) -> bool {
        self.fences.iter().any(|fence| {
            self.opening
                .corners()
                .iter()
                .all(|&(at, _)| fence.distance((at + self.eye).into()) < 0.0)
        })
    }

    /// Whether the path to a visit has already been through this portal. That can happen only if rooms overlap.
    fn has_passed<'a>(&'a self, exit: &Exit, mut visit: &'a Visit) -> bool {
        if self.reached.contains(exit.to) {
            while visit.depth >= self.first_depth[exit.to as usize].max(1) {
                if visit.portal == exit.portal {
                    return true;
                }
                visit = &self.visits[visit.parent as usize];
            }
        }
        false
    }

    fn outline_opening(&self, outlines: &mut Vec<Segment>) {
        for ((from, _), (to, _)) in around(self.opening.corners()) {
            let [eye, from, to] = [self.eye, self.eye + from, self.eye + to].map(Vec3::from);
            outlines.push(Segment { from, to, outline: Outline::Portal });
            outlines.push(Segment { from: eye, to, outline: Outline::Frustum });
        }
    }
}
