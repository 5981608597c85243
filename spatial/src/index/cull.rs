//! Frustum and portal culling of a space's spatial index: traces visibility through its frames and rooms, and tests the
//! boxes in those that are reached.
//!
//! A *frame* is a coordinate system: the world, or the inside of a `Nested` entity. Its *walls* are its rooms and
//! portals. The `Catalog` stores the entities' bounding boxes, one for each *row*, and a search passes them on in
//! `Span`s of up to 64. A *lane* is a position in a span.

use spaces_ecs::Entity;

use super::contents::Contents;
use super::frames::{Frames, Walls};
use crate::catalog::{Catalog, Occluder, Span};
use crate::components::transform::Bounds;
use crate::geometry::{Aabb, Frustum, Segment};
use crate::nested::{Nest, PartIndex, Walk, Way};
use crate::portal::Sightlines;
use crate::scene::boxes::bits;
use crate::scene::packed::Share;
use crate::scene::{Found, RoomId, Scene};
use crate::util::once::Once;

/// Working memory for a cull.
#[derive(Default)]
struct Scratch {
    walk: Walk,
    sightlines: Sightlines,
    inner: Found<PartIndex>,
    traced: Once,
}

/// What an eye can see in one frame. It is used only if the frame's walls hide something from that eye.
struct Indoors<'a> {
    catalog: &'a Catalog<Bounds>,
    walls: &'a Walls,
    sightlines: &'a mut Sightlines,
}

/// The callback for each frame that is visible. It receives the frame's walls, if there are any, and whether they hide
/// anything from this eye.
trait Visit:
    FnMut(PartIndex, &Frustum, Option<(&Walls, &mut Sightlines, bool)>, &mut Option<Vec<Segment>>)
{
}

impl<
    F: FnMut(PartIndex, &Frustum, Option<(&Walls, &mut Sightlines, bool)>, &mut Option<Vec<Segment>>),
> Visit for F
{
}

impl Indoors<'_> {
    /// The entity index of the row's nearest room: the entity itself if it is a room, or else its nearest ancestor
    /// that is one.
    #[inline]
    fn room_above(&self, span: &Span<'_>, lane: usize) -> Option<u32> {
        self.catalog
            .detail(span.row(lane))
            .map(|anchor| anchor.room)
            .filter(|&room| room != u32::MAX)
    }

    /// The room to which a row is pinned: the row counts as being only in that room, whatever else its box touches.
    /// This is needed because the bounds of a room's walls touch all neighbouring rooms, from which the walls
    /// cannot be seen.
    #[inline]
    fn pin(
        &self,
        span: &Span<'_>,
        lane: usize,
        (entity, bounds): &(Entity, Aabb),
    ) -> Option<RoomId> {
        let index = self.room_above(span, lane)?;
        let room = self.walls.room(index)?;
        (index == entity.index() || self.walls.plan.shape(room).owns(bounds)).then_some(room)
    }

    /// Given a mask of `rows` in the camera's frustum, returns those that no wall hides.
    fn sees(&mut self, camera: &Frustum, span: &Span<'_>, rows: u64) -> u64 {
        let pinned = bits(if span.has_details { rows } else { 0 })
            .filter(|&lane| self.room_above(span, lane).is_some())
            .fold(0, |all, lane| all | 1 << lane);
        let (mut seen, undecided) =
            self.sightlines.sort_out(&self.walls.plan, span.word.blocks, rows & !pinned);
        for lane in bits(undecided | pinned) {
            let row = span.word.get(lane);
            let pin = self.pin(span, lane, &row);
            seen |=
                u64::from(self.sightlines.sees((&self.walls.plan, camera), &row.1, pin, |_| true))
                    << lane;
        }
        seen
    }
}

impl Occluder for Indoors<'_> {
    fn version(&self) -> u32 {
        self.walls.version
    }

    fn encloses(&mut self, span: &Span<'_>, lane: usize) -> bool {
        let row = span.word.get(lane);
        let pin = self.pin(span, lane, &row);
        self.sightlines.is_enclosed(&self.walls.plan, &row.1, pin)
    }

    fn reaches(&self, bounds: &Aabb) -> bool {
        self.sightlines.reaches(bounds)
    }
}

impl Contents {
    pub(super) fn cull(&self, camera: &Frustum, share: Share, found: &mut Found<Entity>) {
        let Some(frames) = self.frames() else {
            return self.cull_frame(
                (PartIndex::ROOT, camera, share),
                None,
                &mut found.ids,
                &mut found.outlines,
            );
        };
        found.with_scratch(|scratch, Found { ids, outlines, .. }| {
            let start = ids.len();
            let visit = |part,
                         frustum: &Frustum,
                         walls: Option<(&Walls, &mut Sightlines, bool)>,
                         outlines: &mut _| {
                let hiding = walls.filter(|&(_, _, hides)| hides);
                let indoors = hiding.map(|(walls, sightlines, _)| Indoors {
                    catalog: &self.catalog,
                    walls,
                    sightlines,
                });
                self.cull_frame((part, frustum, share), indoors, ids, outlines);
            };
            if look(frames, camera, scratch, outlines, visit) {
                sort_out_repeats(ids, start);
            }
        });
    }

    fn cull_frame(
        &self,
        view: (PartIndex, &Frustum, Share),
        mut indoors: Option<Indoors<'_>>,
        ids: &mut Vec<Entity>,
        outlines: &mut Option<Vec<Segment>>,
    ) {
        self.catalog.cull(view, indoors.as_mut(), outlines, |indoors, span, mask| {
            span.word
                .select(indoors.map_or(mask, |indoors| indoors.sees(view.1, &span, mask)), ids);
        });
    }

    pub(super) fn visible_rooms(&self, camera: &Frustum, found: &mut Found<Entity>) {
        let Some(frames) = self.frames().filter(|frames| frames.any_walls()) else { return };
        found.with_scratch(|scratch, Found { ids, outlines, .. }| {
            let start = ids.len();
            let visit =
                |_, _: &Frustum, walls: Option<(&Walls, &mut Sightlines, bool)>, _: &mut _| {
                    if let Some((walls, sightlines, _)) = walls {
                        ids.extend(
                            sightlines.rooms().map(|room| walls.entities[room.index() as usize]),
                        );
                    }
                };
            look(frames, camera, scratch, outlines, visit);
            sort_out_repeats(ids, start);
        });
    }
}

/// Visits each visible frame, once for each frustum through which it is seen. Returns whether any frame was visited
/// twice.
fn look(
    frames: &Frames,
    camera: &Frustum,
    scratch: &mut Scratch,
    outlines: &mut Option<Vec<Segment>>,
    mut visit: impl Visit,
) -> bool {
    let (Scratch { walk, sightlines, inner, traced }, mut repeated) = (scratch, false);
    traced.clear();
    let mut trace = |part: PartIndex,
                     frustum: &Frustum,
                     outlines: &mut Option<_>,
                     go: &mut dyn FnMut(Way, &Frustum)| {
        let frame = frames.get(part);
        repeated |= !traced.insert(part.0);
        let walls = frame
            .walls
            .as_deref()
            .map(|walls| (walls, sightlines.look(&walls.plan, frustum, outlines)));
        visit(
            part,
            frustum,
            walls.map(|(walls, hides)| (walls, &mut *sightlines, hides)),
            outlines,
        );

        frame.inner.cull(frustum, inner);
        let inner = inner.ids.drain(..).filter(|&inner| !frames.is_lost(inner));
        if let Some((walls, true)) = walls {
            for inner in inner {
                sightlines.sees(
                    (&walls.plan, frustum),
                    &frames.bounds_of(inner),
                    None,
                    |through| {
                        go(Way::Into(inner), through);
                        false
                    },
                );
            }
            sightlines.outwards().for_each(|through| go(Way::Out, through));
        } else {
            inner.for_each(|inner| go(Way::Into(inner), frustum));
            go(Way::Out, frustum);
        }
    };
    match frames.count() {
        1 => trace(PartIndex::ROOT, camera, outlines, &mut |_, _| ()),
        _ => walk.run(frames, camera, outlines, trace),
    }
    repeated
}

/// Sorts the ids from `start` on, and removes duplicates among them.
fn sort_out_repeats(ids: &mut Vec<Entity>, start: usize) {
    ids[start..].sort_unstable();
    let mut last = None;
    ids.extract_if(start.., |&mut id| last.replace(id) == Some(id)).for_each(drop);
}
