//! Answering casts from the *grove*: the bounding volume trees that hold a space's colliders.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use spaces_ecs::Entity;

use super::cast::{Cast, CastHit};
use super::collider::Filter;
use super::grove::Grove;
use super::obstacle::{Obstacle, Touch};
use super::solid::Solid;
use crate::scene::beam::Beam;

/// A space's [`Collider`](crate::Collider)s at one moment, to [`Cast`] rays and shapes against.
///
/// [`Colliders::of`] gives them as they are now, also in a fork and after a restore or a load. The value does not
/// borrow the space, so you can move things while you cast, on any number of threads; it is a snapshot of the
/// moment at which it was made. A system that does not take the whole space gets one through
/// [`Casts`](crate::Casts).
///
/// Hits at the same distance come in ascending order of their entities. Disabled entities are not hit.
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Cast, Collider, Colliders, Ray, Shape, Transform, glam::Vec3};
///
/// let mut range = Space::new("range");
/// let target = range.spawn((Transform::from_translation(Vec3::X * 9.0), Collider::new(Shape::Sphere(1.0))));
///
/// let shot = Cast::ray(Ray::new(Vec3::ZERO, Vec3::X));
/// let hit = Colliders::of(&mut range).first_hit(&shot).unwrap();
/// assert_eq!((hit.entity, hit.distance, hit.normal), (target, 8.0, Vec3::NEG_X));
/// ```
#[derive(Clone, Debug)]
pub struct Colliders {
    pub(super) grove: Arc<Grove>,
    /// Set when an invalid cast is made, and cleared when that is reported.
    pub(super) has_refused: Arc<AtomicBool>,
}

/// A hit whose point has yet to be worked out.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) entity: Entity,
    pub(super) distance: f32,
    pub(super) touch: Touch,
    solid: &'a Solid,
}

impl Candidate<'_> {
    #[inline]
    fn is_before(&self, other: &Self) -> bool {
        (self.distance, self.entity) < (other.distance, other.entity)
    }

    #[inline]
    pub(super) fn to_hit(self, cast: &Cast) -> CastHit {
        let Self { entity, distance, touch, solid } = self;
        let moving = cast.solid.as_ref().expect("only a valid cast hits");
        let point = Obstacle::new(solid, moving).point(&touch, cast.direction).as_vec3();
        let (normal, depth) = (touch.normal.as_vec3(), touch.depth as f32);
        CastHit { entity, distance, point, normal, depth }
    }
}

impl Colliders {
    /// The nearest hit. Colliders that lie behind that hit cost almost nothing.
    pub fn first_hit(&self, cast: &Cast) -> Option<CastHit> {
        self.first_where(cast, |_| true).map(|first| first.to_hit(cast))
    }

    /// Whether the cast hits anything. It stops at the first hit that it comes upon, which suits a line of sight.
    pub fn any_hit(&self, cast: &Cast) -> bool {
        let mut is_hit = false;
        self.search(cast, |_, limit| (is_hit, *limit) = (true, -1.0));
        is_hit
    }

    /// A hit for each collider on the way, the nearest first.
    pub fn all_hits(&self, cast: &Cast) -> Vec<CastHit> {
        let mut hits = Vec::new();
        self.search(cast, |candidate, _| hits.push(candidate.to_hit(cast)));
        hits.sort_unstable_by(|a, b| {
            a.distance.total_cmp(&b.distance).then(a.entity.cmp(&b.entity))
        });
        hits
    }

    /// Records that a cast was not valid, to be reported at the next update. Reporting needs the space, to which a
    /// cast has no access.
    #[cold]
    pub(super) fn refuse(&self) {
        self.has_refused.store(true, Relaxed);
    }

    /// The nearest of the hits for which `counts` returns true.
    #[inline]
    pub(super) fn first_where(
        &self,
        cast: &Cast,
        counts: impl Fn(&Touch) -> bool,
    ) -> Option<Candidate<'_>> {
        let mut first = None;
        self.search(cast, |candidate, limit| {
            if counts(&candidate.touch) && first.is_none_or(|first| candidate.is_before(&first)) {
                (first, *limit) = (Some(candidate), candidate.distance);
            }
        });
        first
    }

    /// Visits the hits within the cast's reach, in any order. `visit` may lower the reach.
    #[inline]
    pub(super) fn search<'a>(
        &'a self,
        cast: &Cast,
        mut visit: impl FnMut(Candidate<'a>, &mut f32),
    ) {
        let Some(moving) = &cast.solid else { return self.refuse() };
        let (beam, mut limit) = (Beam::new(&moving.bounds(), cast.direction.as_vec3()), cast.reach);
        let is_on_layers = |filter: Filter| filter.layers & cast.mask != 0;
        for tree in self.grove.trees() {
            tree.trace(&beam, &mut limit, is_on_layers, |entity, solid, entry, limit| {
                // Round the limit up, so that every `f64` time that rounds to the `f32` limit is accepted.
                let latest = f64::from(limit.next_up());
                let Some(touch) = Obstacle::new(solid, moving).first_touch(cast.direction, latest)
                else {
                    return;
                };
                // `entry` is the distance at which the cast enters this collider's bounding box, and the traversal
                // skips boxes that are entered after the best hit so far. If rounding could put a hit before its own
                // `entry`, the answer would depend on the order of the search, so the distance is clamped to `entry`.
                let distance = if entry > touch.time as f32 { entry } else { touch.time as f32 };
                if distance <= *limit && !cast.ignored.contains(&entity) {
                    visit(Candidate { entity, distance, touch, solid }, limit);
                }
            });
        }
    }
}
