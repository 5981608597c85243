//! The tree of a space's frames. A *frame* is a coordinate system: the world, or the inside of a `Nested` entity. Each
//! has a transform to its parent frame, a box around its contents (its *extent*), and perhaps a floorplan of rooms and
//! portals.
//!
//! A frame is *lost* if its transform, or that of an ancestor frame, is NaN or infinite. Queries find nothing in a lost
//! frame.
//!
//! The entities' own boxes are not stored here, but in the spatial index's `Catalog`. That divides them into *chunks*
//! of consecutive table rows, and reports the box around each chunk's entities in each frame.

use std::collections::BinaryHeap;

use ahash::HashMap;
use glam::{Affine3A, Vec3};
use spaces_ecs::Entity;

use crate::geometry::Aabb;
use crate::geometry::placement::invert;
use crate::nested::{Joint, Nest, PartIndex, placed_extent};
use crate::octree::{Octree, OctreeConfig};
use crate::portal::Floorplan;
use crate::scene::{Found, ObjectHandle, RoomId, Scene};

/// The rooms of one frame.
#[derive(Debug)]
pub(super) struct Walls {
    pub(super) plan: Floorplan,
    /// The entity of each room, in ascending order.
    pub(super) entities: Vec<Entity>,
    /// A number that no other floorplan of the space has, so that results cached for an earlier plan are not used for
    /// this one.
    pub(super) version: u32,
}

impl Walls {
    /// The room of the entity with this index.
    #[inline]
    pub(super) fn room(&self, index: u32) -> Option<RoomId> {
        let position = self.entities.binary_search_by_key(&index, |entity| entity.index());
        position.ok().map(|position| RoomId::new(position as u32))
    }
}

#[derive(Debug)]
pub(super) struct Frame {
    parent: Option<PartIndex>,
    pub(super) to_parent: Affine3A,
    from_parent: Option<Affine3A>,
    pub(super) walls: Option<Box<Walls>>,
    /// The child frames, including lost ones, indexed by their boxes in this frame's coordinates.
    pub(super) inner: Octree<PartIndex>,
    /// This frame's handle in its parent's `inner`, once it has been inserted there.
    handle: Option<ObjectHandle>,
    /// For each chunk that has entities in this frame: the chunk's id, and the box around those entities.
    chunks: Vec<(u32, Aabb)>,
    /// The exact box around everything in the frame. It is out of date while `is_unmeasured` is set.
    pub(super) extent: Aabb,
    is_unmeasured: bool,
    is_queued: bool,
    depth: u32,
    is_lost: bool,
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            parent: None,
            to_parent: Affine3A::IDENTITY,
            from_parent: Some(Affine3A::IDENTITY),
            walls: None,
            inner: Octree::with_config(OctreeConfig::new().bucket_limit(128)),
            handle: None,
            chunks: Vec::new(),
            extent: Aabb::EMPTY,
            is_unmeasured: false,
            is_queued: false,
            depth: 0,
            is_lost: false,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Frames {
    world: Frame,
    nested: HashMap<PartIndex, Frame>,
    /// How many frames are lost.
    lost: usize,
    /// How many frames have rooms.
    walled: usize,
    plans: u32,
    is_changed: bool,
    /// The frames whose parent has changed, or that have become lost or stopped being lost.
    relinked: Vec<PartIndex>,
    /// The frames whose boxes in their parents may be out of date. `update` moves them to `queue`.
    stale: Vec<PartIndex>,
    /// The frames that `update` has yet to measure, with the most deeply nested on top.
    queue: BinaryHeap<(u32, PartIndex)>,
    found: Found<PartIndex>,
}

impl Frames {
    #[inline]
    pub(super) fn get(&self, part: PartIndex) -> &Frame {
        if part == PartIndex::ROOT { &self.world } else { &self.nested[&part] }
    }

    fn get_mut(&mut self, part: PartIndex) -> Option<&mut Frame> {
        if part == PartIndex::ROOT { Some(&mut self.world) } else { self.nested.get_mut(&part) }
    }

    pub(super) fn any_lost(&self) -> bool {
        self.lost > 0
    }

    #[inline]
    pub(super) fn is_lost(&self, part: PartIndex) -> bool {
        self.any_lost() && self.get(part).is_lost
    }

    pub(super) fn any_walls(&self) -> bool {
        self.walled > 0
    }

    /// A box around the world's rooms and all other frames.
    pub(super) fn bounds(&self) -> Aabb {
        self.joint(PartIndex::ROOT).interior.union(&self.world.inner.bounds())
    }

    /// Adds a frame, or moves it. Its parent need not exist until the next [`update`](Self::update).
    pub(super) fn place(&mut self, part: PartIndex, parent: PartIndex, to_parent: Affine3A) {
        if self.nested.get(&part).is_some_and(|frame| frame.parent != Some(parent)) {
            self.unlink(part);
        }
        let (frame, from_parent) = (self.nested.entry(part).or_default(), invert(&to_parent));
        if frame.handle.is_none() || frame.to_parent.is_finite() != to_parent.is_finite() {
            self.relinked.push(part);
        }
        (frame.parent, frame.to_parent, frame.from_parent) = (Some(parent), to_parent, from_parent);
        self.stale.push(part);
    }

    /// Removes a frame. The frames inside it must be removed or placed elsewhere before the next update.
    pub(super) fn remove(&mut self, part: PartIndex) {
        self.set_walls(part, None);
        self.unlink(part);
        self.lost -= usize::from(self.nested.remove(&part).is_some_and(|frame| frame.is_lost));
    }

    fn unlink(&mut self, part: PartIndex) {
        let link =
            self.nested.get_mut(&part).and_then(|frame| frame.parent.zip(frame.handle.take()));
        if let Some((parent, handle)) = link
            && let Some(frame) = self.get_mut(parent)
        {
            frame.inner.remove(handle).expect("a frame is in its parent");
            self.remeasure(parent);
        }
    }

    fn remeasure(&mut self, part: PartIndex) {
        self.is_changed = true;
        if let Some(frame) = self.nested.get_mut(&part).filter(|frame| !frame.is_unmeasured) {
            frame.is_unmeasured = true;
            self.stale.push(part);
        }
    }

    /// Replaces the rooms of a frame, if it is still there. The rooms' entities must be in ascending order.
    pub(super) fn set_walls(&mut self, part: PartIndex, rooms: Option<(Floorplan, Vec<Entity>)>) {
        self.plans = self.plans % (u32::MAX / 2) + 1;
        let walls =
            rooms.map(|(plan, entities)| Box::new(Walls { plan, entities, version: self.plans }));
        let Some(frame) = self.get_mut(part) else { return };
        let (has, had) = (walls.is_some(), std::mem::replace(&mut frame.walls, walls).is_some());
        self.walled = self.walled + usize::from(has) - usize::from(had);
        self.remeasure(part);
    }

    /// A frame's floorplan, for changing its portals.
    pub(super) fn plan_mut(&mut self, part: PartIndex) -> Option<&mut Floorplan> {
        Some(&mut self.get_mut(part)?.walls.as_mut()?.plan)
    }

    /// Applies all pending changes, and returns whether there were any. `extents` has the boxes that the catalog's last
    /// update changed: a frame, a chunk's id, and the new box around that chunk's entities in that frame.
    pub(super) fn update(&mut self, extents: &[(PartIndex, u32, Aabb)]) -> bool {
        for &(part, chunk, bounds) in extents {
            if let Some(frame) = self.nested.get_mut(&part) {
                frame.chunks.retain(|&(other, _)| other != chunk);
                frame.chunks.extend(bounds.is_valid().then_some((chunk, bounds)));
                self.remeasure(part);
            }
        }
        self.link();
        // Work from the innermost frames outwards, so that each frame is measured once, after everything in it.
        loop {
            for part in self.stale.drain(..) {
                if let Some(frame) = self.nested.get_mut(&part).filter(|frame| !frame.is_queued) {
                    frame.is_queued = true;
                    self.queue.push((frame.depth, part));
                }
            }
            let Some((_, part)) = self.queue.pop() else {
                return std::mem::take(&mut self.is_changed);
            };
            self.measure(part);
        }
    }

    /// Inserts the relinked frames into their parents, and recomputes `depth` and `is_lost` for them and their
    /// descendants.
    fn link(&mut self) {
        let mut relinked = std::mem::take(&mut self.relinked);
        relinked.retain(|part| self.nested.contains_key(part));
        for &part in &relinked {
            if let Frame { parent: Some(parent), handle: None, .. } = self.nested[&part] {
                let inner = &mut self.get_mut(parent).expect("a frame's parent is a frame").inner;
                let handle = inner.insert(part, Aabb::default()).expect("the box is valid");
                self.nested.entry(part).and_modify(|frame| frame.handle = Some(handle));
            }
            self.remeasure(self.nested[&part].parent.unwrap_or(PartIndex::ROOT));
        }
        relinked.sort_unstable();
        let is_top = |part: &&PartIndex| {
            self.nested[part].parent.is_some_and(|parent| relinked.binary_search(&parent).is_err())
        };
        self.found.ids.extend(relinked.iter().filter(is_top));
        while let Some(part) = self.found.ids.pop() {
            let &Frame { depth, is_lost, .. } =
                self.get(self.nested[&part].parent.unwrap_or(PartIndex::ROOT));
            let frame = self.nested.get_mut(&part).expect("it was just found");
            let is_lost = is_lost || !frame.to_parent.is_finite();
            self.lost = self.lost + usize::from(is_lost) - usize::from(frame.is_lost);
            (frame.depth, frame.is_lost) = (depth + 1, is_lost);
            frame.inner.query_box(&Aabb::EVERYWHERE, &mut self.found);
        }
    }

    /// Brings a frame's box in its parent up to date.
    fn measure(&mut self, part: PartIndex) {
        let frame = &self.nested[&part];
        let mut extent = frame.extent;
        if frame.is_unmeasured {
            frame.inner.query_box(&Aabb::EVERYWHERE, &mut self.found);
            let inner = self.found.ids.drain(..).map(|inner| &self.nested[&inner]);
            let inner = inner
                .filter(|inner| inner.to_parent.is_finite())
                .map(|inner| placed_extent(&inner.extent, &inner.to_parent));
            let own = frame
                .chunks
                .iter()
                .map(|&(_, bounds)| bounds)
                .chain(frame.walls.as_ref().map(|walls| walls.plan.bounds()));
            extent = own.chain(inner).fold(Aabb::EMPTY, |all, bounds| all.union(&bounds));
        }
        let frame = self.nested.get_mut(&part).expect("it was just found");
        (frame.extent, frame.is_unmeasured, frame.is_queued) = (extent, false, false);
        let bounds = if frame.to_parent.is_finite() {
            placed_extent(&extent, &frame.to_parent)
        } else {
            Aabb::default()
        };
        let (parent, handle) =
            frame.parent.zip(frame.handle).expect("every frame is linked by now");
        let inner = &mut self.get_mut(parent).expect("a frame's parent is a frame").inner;
        let (_, old) = inner.get(handle).expect("a frame is in its parent");
        if old != bounds {
            inner.update(handle, bounds).expect("the box is valid");
            self.follow_inner(parent, &old, &bounds);
        }
    }

    /// Keeps a frame's extent exact after the box of a frame inside it has changed. The extent is measured from
    /// scratch only if that box has moved inwards from a face of the extent.
    fn follow_inner(&mut self, part: PartIndex, old: &Aabb, new: &Aabb) {
        self.is_changed = true;
        let Some(frame) = self.nested.get_mut(&part) else { return };
        let Aabb { min, max } = frame.extent;
        let may_shrink = (old.min.cmple(min) & new.min.cmpgt(min)).any()
            || (old.max.cmpge(max) & new.max.cmplt(max)).any();
        if may_shrink {
            self.remeasure(part);
        } else if !frame.extent.contains(new) {
            frame.extent = frame.extent.union(new);
            self.stale.push(part);
        }
    }

    /// A frame's box, in the coordinates of its parent frame.
    pub(super) fn bounds_of(&self, part: PartIndex) -> Aabb {
        let frame = self.get(part);
        placed_extent(&frame.extent, &frame.to_parent)
    }

    /// Calls `search` for the world, and then for each frame that an earlier call has asked for, outer frames first.
    /// `search` gets the frame, its transform to the world and the octree of its child frames. It asks for a child
    /// frame by adding it to its last argument.
    #[inline]
    pub(super) fn walk(
        &self,
        Descent { pending, inner }: &mut Descent,
        mut search: impl FnMut(PartIndex, &Affine3A, &Octree<PartIndex>, &mut Found<PartIndex>),
    ) {
        pending.push((PartIndex::ROOT, Affine3A::IDENTITY));
        while let Some((part, to_root)) = pending.pop() {
            search(part, &to_root, &self.get(part).inner, inner);
            let reached = inner.ids.drain(..).filter(|&inner| !self.is_lost(inner));
            pending.extend(reached.map(|inner| (inner, to_root * self.get(inner).to_parent)));
        }
    }
}

/// Working memory for [`Frames::walk`].
#[derive(Default)]
pub(super) struct Descent {
    pending: Vec<(PartIndex, Affine3A)>,
    inner: Found<PartIndex>,
}

impl Nest for Frames {
    fn count(&self) -> usize {
        1 + self.nested.len()
    }

    fn joint(&self, part: PartIndex) -> Joint {
        let Frame { parent, to_parent, from_parent, walls, .. } = self.get(part);
        let interior = walls.as_ref().map_or(Aabb::EMPTY, |walls| walls.plan.bounds());
        Joint {
            parent: *parent,
            to_parent: *to_parent,
            from_parent: from_parent.unwrap_or(Affine3A::NAN),
            interior,
        }
    }

    fn parts_at(&self, point: Vec3, found: &mut Found<(PartIndex, Vec3)>) {
        found.with_scratch(|holders: &mut Found<PartIndex>, found| {
            let mut next = found.ids.len();
            found.ids.push((PartIndex::ROOT, point));
            while let Some(&(part, point)) = found.ids.get(next) {
                next += 1;
                self.get(part).inner.query_box(&Aabb::new(point, point), holders);
                // A frame whose transform has no inverse is squashed flat, so it contains no point.
                found.ids.extend(holders.ids.drain(..).filter_map(|inner| {
                    Some((inner, self.get(inner).from_parent?.transform_point3(point)))
                }));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_extents_around_moving_frames_stay_exact() {
        let mut rng = rand_pcg::Pcg32::seed_from_u64(1);
        let (mut frames, planet, sea) = (Frames::default(), PartIndex(1), PartIndex(2));
        let ships = [3, 4, 5, 6, 7].map(PartIndex);
        frames.place(planet, PartIndex::ROOT, Affine3A::IDENTITY);
        frames.place(sea, planet, Affine3A::IDENTITY);
        ships.iter().for_each(|&ship| frames.place(ship, sea, Affine3A::IDENTITY));
        frames.update(&ships.map(|ship| (ship, 0, Aabb::new(Vec3::NEG_ONE, Vec3::ONE))));
        for _ in 0..500 {
            for _ in 0..rng.random_range(1..4) {
                let at = [(); 3].map(|()| f32::from(rng.random_range(-4..=4_i8)));
                let ship = ships[rng.random_range(0..ships.len())];
                frames.place(ship, sea, Affine3A::from_translation(at.into()));
            }
            frames.update(&[]);
            let exact =
                ships.iter().fold(Aabb::EMPTY, |all, &ship| all.union(&frames.bounds_of(ship)));
            assert_eq!([sea, planet].map(|part| frames.get(part).extent), [exact; 2]);
        }
    }
}
