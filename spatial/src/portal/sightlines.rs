//! What one eye sees of a floorplan, kept so that boxes can be tested against it one by one.
//!
//! A `PortalScene` assigns objects to rooms whenever they move. This module, which the spatial index uses, gives the
//! same answers without that work: rooms are looked up only for the objects in the frustum. So moving an object is as
//! cheap indoors as outdoors.
//!
//! A cull also uses `is_enclosed` and `reaches` to skip whole branches of the spatial index's search tree that walls
//! hide.
//!
//! A *node* is a room of the floorplan, or the outside. A *view* is a frustum, narrowed by portals, that reaches a
//! node. An object that is *pinned* to a room counts as being in that room only, whatever its box touches.

use super::plan::{Floorplan, OUTSIDE, room_of};
use super::sight::Sight;
use crate::geometry::{Aabb, Frustum, Segment};
use crate::scene::boxes::{BLOCK, Block, bits};
use crate::scene::probe::{Pending, Probe};
use crate::scene::{Found, RoomId};
use crate::util::simd::Baseline;

const END: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Sightlines {
    sight: Sight,
    /// Views beyond the first `len` are unused, and are kept so that their allocations can be reused.
    views: Vec<View>,
    len: usize,
    /// For each node, the index of its first view, or `END` if it has none.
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
    /// Traces a frustum through a floorplan. Returns false if no wall hides anything from this eye.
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
        // Go backwards, so that each node's linked list starts with the nearest view, which is the widest.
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

    /// The frusta that reach the outside, as through windows.
    pub(crate) fn outwards(&self) -> impl Iterator<Item = &Frustum> {
        self.frusta(OUTSIDE)
    }

    /// A fast first pass over up to 64 boxes. `rows` selects the boxes to test, which must be in the camera's
    /// frustum and not pinned to a room. Returns a mask of the boxes that are visible, and a mask of the undecided
    /// boxes, which need [`sees`](Self::sees).
    #[inline]
    pub(crate) fn sort_out(&self, plan: &Floorplan, blocks: &[Block], rows: u64) -> (u64, u64) {
        if rows == 0 || self.first[OUTSIDE as usize] != END {
            return (0, rows);
        }
        let grid = plan.grid();
        let ((located, cells), mut undecided, mut lit) = (grid.locate(blocks), 0, 0);
        // Most boxes are in grid cells whose rooms are all out of sight. This loop rules those boxes out without
        // branching on the result: `END` has all bits set, so the AND of the rooms' first views is `END` only if no
        // room has a view.
        for lane in bits(rows & located) {
            let listings = grid.surely_among(cells[lane], &blocks[lane / BLOCK].get(lane % BLOCK));
            let nodes = listings.unwrap_or_default().iter().map(|(_, nodes)| nodes);
            let dark = nodes.fold(END, |all, nodes| {
                nodes.iter().fold(all, |all, &node| all & self.first[node as usize])
            });
            undecided |= u64::from(listings.is_none()) << lane;
            lit |= u64::from(dark != END) << lane;
        }
        let mut seen = 0;
        for lane in bits(lit) {
            let bounds = blocks[lane / BLOCK].get(lane % BLOCK);
            let is_seen_in = |node: u32| {
                let shape = &plan.nodes[node as usize].shape;
                self.frusta(node).any(|frustum| frustum.intersects(&bounds))
                    && (shape.is_box() || shape.intersects(&bounds))
            };
            for (boxes, nodes) in grid.surely_among(cells[lane], &bounds).unwrap_or_default() {
                let misses = bounds.misses::<Baseline>(Pending::ALL, std::slice::from_ref(boxes));
                seen |= u64::from(bits(!misses & 0xff).any(|at| is_seen_in(nodes[at]))) << lane;
            }
        }
        (seen, rows & !located | undecided)
    }

    /// Calls `accept` with each frustum through which a box is seen, until it returns true. The box must be in the
    /// camera's frustum.
    pub(crate) fn sees(
        &mut self,
        (plan, camera): (&Floorplan, &Frustum),
        bounds: &Aabb,
        pinned_to: Option<RoomId>,
        mut accept: impl FnMut(&Frustum) -> bool,
    ) -> bool {
        if !plan.house(bounds, pinned_to.map(|room| plan.node(room)), &mut self.nodes) {
            return accept(camera);
        }
        let mut seen_in =
            |node| self.frusta(node).any(|frustum| frustum.intersects(bounds) && accept(frustum));
        self.nodes.ids.iter().any(|&node| seen_in(node))
            || (self.first[OUTSIDE as usize] != END
                && plan.is_exposed(bounds, &self.nodes.ids)
                && seen_in(OUTSIDE))
    }

    /// Whether an object is certain to be hidden if [`reaches`](Self::reaches) returns false for a box that contains
    /// it. That does not hold for an object that is in no known room, for example.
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
