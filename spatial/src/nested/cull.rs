//! Traces visibility into and out of the *parts* of a nested scene. A part is a scene with its own coordinates, inside
//! a parent part. The outermost part is the *root*.
//!
//! Tracing starts in the innermost parts whose rooms contain the eye, or else in the root. Its unit of work is a *leg*:
//! a part together with one frustum. Tracing a leg adds a leg for each inner part that is visible. If the eye is inside
//! the leg's part, it also adds a leg in the parent for each frustum that leaves the part, as through a window.

use glam::{Affine3A, Vec3};

use crate::geometry::placement::invert_unless_flat;
use crate::geometry::{Aabb, Frustum, Plane, Segment};
use crate::scene::Found;
use crate::util::once::Once;

/// How many legs one cull may trace, in addition to four for each part. If the budget runs out, the cull starts again
/// without narrowing the frustum at portals, and traces each part once with the camera's whole frustum.
const BUDGET: usize = 1 << 14;

/// The number of a part that exists. Unlike a [`Part`](super::Part), the number is reused after the part is
/// removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct PartIndex(pub(crate) u32);

impl PartIndex {
    pub(crate) const ROOT: Self = Self(0);
}

/// What a visibility walk needs to know about a tree of parts.
pub(crate) trait Nest {
    fn count(&self) -> usize;

    fn joint(&self, part: PartIndex) -> Joint;

    /// Finds the root and each part whose box holds a point, with the point in its coordinates. Each part is listed
    /// after the parts that contain it.
    fn parts_at(&self, point: Vec3, found: &mut Found<(PartIndex, Vec3)>);
}

/// A part's parent, and the transforms between the two.
pub(crate) struct Joint {
    pub(crate) parent: Option<PartIndex>,
    pub(crate) to_parent: Affine3A,
    pub(crate) from_parent: Affine3A,
    /// The box around its rooms.
    pub(crate) interior: Aabb,
}

/// Where tracing continues from a part: into one of its inner parts, or out to its parent.
#[derive(Clone, Copy)]
pub(crate) enum Way {
    Into(PartIndex),
    Out,
}

/// The callback that culls one part with a frustum and adds any outlines. It calls its last argument for each
/// [`Way`] in which sight continues, with the frustum for that way.
pub(crate) trait Trace:
    FnMut(PartIndex, &Frustum, &mut Option<Vec<Segment>>, &mut dyn FnMut(Way, &Frustum))
{
}

impl<F: FnMut(PartIndex, &Frustum, &mut Option<Vec<Segment>>, &mut dyn FnMut(Way, &Frustum))> Trace
    for F
{
}

#[derive(Clone, Copy)]
struct Leg {
    part: PartIndex,
    to_root: Affine3A,
    /// Whether the eye is inside, so that the part's surroundings have yet to be seen.
    outward: bool,
    /// The inner part that this leg has come out of, which must not be entered again.
    left: Option<PartIndex>,
}

/// A queue of legs, with the frustum of each. Old frusta are kept so that their allocations can be reused.
#[derive(Default)]
struct Legs {
    legs: Vec<Leg>,
    frusta: Vec<Frustum>,
}

impl Legs {
    /// Adds a leg with `frustum`, converted to the leg's coordinates. `to_frustum` maps from the leg's coordinates
    /// to the frustum's.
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
pub(crate) struct Walk {
    queue: Legs,
    holders: Found<(PartIndex, Vec3)>,
    frustum: Frustum,
    parts: Once,
}

impl Walk {
    /// Calls `trace` for each part that the camera sees. A part may be traced several times.
    pub(crate) fn run(
        &mut self,
        nest: &impl Nest,
        camera: &Frustum,
        outlines: &mut Option<Vec<Segment>>,
        mut trace: impl Trace,
    ) {
        self.start(nest, camera);
        if !self.follow(nest, true, outlines, &mut trace) {
            let to_root = Affine3A::IDENTITY;
            let leg = Leg { part: PartIndex::ROOT, to_root, outward: false, left: None };
            self.parts.clear();
            self.queue.legs.clear();
            self.queue.push(leg, camera, &to_root);
            self.follow(nest, false, outlines, &mut trace);
        }
    }

    fn start(&mut self, nest: &impl Nest, camera: &Frustum) {
        self.queue.legs.clear();
        self.parts.clear();
        nest.parts_at(camera.eye().position(), &mut self.holders);
        // `holders` lists inner parts last, so they are popped first. Once a part is chosen as a start, its ancestors
        // are added to `parts`, so that they are not chosen too.
        while let Some((part, eye)) = self.holders.ids.pop() {
            let indoors = nest.joint(part).interior.contains_point(eye);
            let outwards = std::iter::successors(Some(part), |&part| nest.joint(part).parent);
            // A part whose transform is singular, or nearly, has no inverse with which to trace outwards, so the walk
            // starts outside it.
            let is_flat = |around| invert_unless_flat(&nest.joint(around).to_parent).is_none();
            if (indoors || part == PartIndex::ROOT)
                && !self.parts.contains(part.0)
                && !outwards.clone().any(is_flat)
            {
                let mut to_root = Affine3A::IDENTITY;
                for around in outwards {
                    self.parts.insert(around.0);
                    to_root = nest.joint(around).to_parent * to_root;
                }
                self.queue.push(Leg { part, to_root, outward: true, left: None }, camera, &to_root);
            }
        }
    }

    /// Traces the legs in the queue. Returns false if the budget runs out. That can happen only if `narrow` is true,
    /// since otherwise each part is traced once, with the whole frustum.
    fn follow(
        &mut self,
        nest: &impl Nest,
        narrow: bool,
        outlines: &mut Option<Vec<Segment>>,
        trace: &mut impl Trace,
    ) -> bool {
        let Self { queue, frustum: whole, parts, .. } = self;
        let budget = BUDGET + 4 * nest.count();
        let mut next = 0;
        while let Some(&leg) = queue.legs.get(next) {
            whole.clone_from(&queue.frusta[next]);
            next += 1;
            let Joint { parent, from_parent, interior, .. } = nest.joint(leg.part);
            let way_out = if leg.outward { parent } else { None };
            let outer = way_out.map(|part| Leg {
                part,
                to_root: leg.to_root * from_parent,
                outward: true,
                left: Some(leg.part),
            });
            let outlined = outlines.as_ref().map_or(0, Vec::len);
            trace(leg.part, whole, outlines, &mut |way, frustum| match (way, outer) {
                (Way::Into(part), _)
                    if leg.left != Some(part)
                        && queue.legs.len() <= budget
                        && (narrow || parts.insert(part.0)) =>
                {
                    let to_parent = nest.joint(part).to_parent;
                    let inner =
                        Leg { part, to_root: leg.to_root * to_parent, outward: false, left: None };
                    queue.push(inner, if narrow { frustum } else { whole }, &to_parent);
                }
                (Way::Out, Some(outer)) => queue.push(outer, frustum, &from_parent),
                _ => {}
            });
            // Objects of the parent may stand inside this part's rooms, where the walls do not hide them. So the parent
            // is also traced with the frustum clipped to the box around those rooms.
            if let Some(outer) = outer
                && interior.contains_point(whole.eye().position())
            {
                whole.extend(Plane::faces_of(&interior));
                queue.push(outer, whole, &from_parent);
            }
            for segment in outlines.iter_mut().flat_map(|all| &mut all[outlined..]) {
                *segment = segment.transformed(&leg.to_root);
            }
            if queue.legs.len() > budget {
                return false;
            }
        }
        true
    }
}
