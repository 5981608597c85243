//! What one eye sees of a floorplan, kept so that boxes can be tested against it one by one.
//!
//! A `PortalScene` sorts objects into rooms whenever they move. This gives the same answers for objects
//! that nobody has sorted, so that a move costs nothing and only those in the frustum are looked up.

use super::plan::{Floorplan, OUTSIDE, room_of};
use super::sight::Sight;
use crate::geometry::{Aabb, Frustum, Segment};
use crate::scene::boxes::{bits, mask_of};
use crate::scene::probe::{Pending, Probe};
use crate::scene::{Found, RoomId};
use crate::util::simd::Baseline;

const END: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Sightlines {
    sight: Sight,
    /// Those beyond `len` are kept for their memory.
    views: Vec<View>,
    len: usize,
    /// By node: its first view.
    first: Vec<u32>,
    nodes: Found<u32>,
}

/// A frustum that reaches a node.
#[derive(Default)]
struct View {
    node: u32,
    frustum: Frustum,
    /// The box around the node's room.
    room: Aabb,
    /// The node's next view.
    next: u32,
}

impl Sightlines {
    /// Follows a frustum through a plan. Returns false if no wall hides anything from this eye.
    pub(crate) fn look(
        &mut self,
        plan: &Floorplan,
        camera: &Frustum,
        outlines: &mut Option<Vec<Segment>>,
    ) -> bool {
        self.views[..self.len].iter().for_each(|view| self.first[view.node as usize] = END);
        self.first.resize(self.first.len().max(plan.nodes.len()), END);
        self.len = 0;
        let placed = self.sight.look(plan, camera, outlines);
        // Backwards, so that each node's list starts with the nearest view, which is the widest.
        for visit in (0..self.sight.visits()).rev() {
            let Some(node) = self.sight.node(visit) else { continue };
            self.views.resize_with(self.views.len().max(self.len + 1), View::default);
            let view = &mut self.views[self.len];
            view.frustum.clone_from(self.sight.frustum(visit, camera));
            (view.node, view.room) = (node, plan.nodes[node as usize].shape.padded_bounds());
            view.next = std::mem::replace(&mut self.first[node as usize], self.len as u32);
            self.len += 1;
        }
        placed
    }

    /// The rooms that sight reaches, each once.
    pub(crate) fn rooms(&self) -> impl Iterator<Item = RoomId> {
        self.sight.rooms().map(room_of)
    }

    /// The frusta through which sight leaves the rooms.
    pub(crate) fn outwards(&self) -> impl Iterator<Item = &Frustum> {
        self.frusta(OUTSIDE)
    }

    /// Offers `accept` each frustum through which a box in the camera's is seen, until it takes one.
    #[inline(always)]
    pub(crate) fn sees(
        &mut self,
        (plan, camera): (&Floorplan, &Frustum),
        bounds: &Aabb,
        pinned_to: Option<RoomId>,
        mut accept: impl FnMut(&Frustum) -> bool,
    ) -> bool {
        // Most boxes in the frustum are deep among rooms, of which sight reaches few or none.
        let is_simple = pinned_to.is_none() && self.first[OUTSIDE as usize] == END;
        let Some((boxes, nodes)) = plan.grid().surely_among(bounds).filter(|_| is_simple) else {
            return self.sees_anywhere((plan, camera), bounds, pinned_to, accept);
        };
        if nodes.iter().fold(END, |all, &node| all & self.first[node as usize]) == END {
            return false;
        }
        let lit = mask_of(nodes.iter().map(|&node| self.first[node as usize] != END));
        let misses = bounds.misses::<Baseline>(Pending::ALL, std::slice::from_ref(boxes));
        bits(lit & !misses).map(|lane| nodes[lane]).any(|node| {
            let shape = &plan.nodes[node as usize].shape;
            (shape.is_box() || shape.intersects(bounds))
                && self.frusta(node).any(|it| it.intersects(bounds) && accept(it))
        })
    }

    #[inline(never)]
    fn sees_anywhere(
        &mut self,
        (plan, camera): (&Floorplan, &Frustum),
        bounds: &Aabb,
        pinned_to: Option<RoomId>,
        mut accept: impl FnMut(&Frustum) -> bool,
    ) -> bool {
        if !plan.house(bounds, pinned_to.map(|room| plan.node(room)), &mut self.nodes) {
            return accept(camera);
        }
        let mut seen_in = |node| self.frusta(node).any(|it| it.intersects(bounds) && accept(it));
        self.nodes.ids.iter().any(|&node| seen_in(node))
            || (self.first[OUTSIDE as usize] != END
                && plan.is_exposed(bounds, &self.nodes.ids)
                && seen_in(OUTSIDE))
    }

    /// Whether an object is hidden whenever sight does not [reach](Self::reaches) a box around it.
    pub(crate) fn is_enclosed(
        &mut self,
        plan: &Floorplan,
        bounds: &Aabb,
        pinned_to: Option<RoomId>,
    ) -> bool {
        match pinned_to {
            Some(room) => plan.shape(room).padded_bounds().intersects(bounds),
            None => plan.house(bounds, None, &mut self.nodes),
        }
    }

    pub(crate) fn reaches(&self, bounds: &Aabb) -> bool {
        self.views[..self.len].iter().rev().any(|view| {
            (view.node == OUTSIDE || view.room.intersects(bounds))
                && view.frustum.intersects(bounds)
        })
    }

    #[inline]
    fn frusta(&self, node: u32) -> impl Iterator<Item = &Frustum> {
        let view = |at: u32| self.views.get(at as usize);
        std::iter::successors(view(self.first[node as usize]), move |last| view(last.next))
            .map(|view| &view.frustum)
    }
}
