//! Move and slide: moves a shape as far as it can go, sliding along whatever is in its way.

use glam::{DVec3, Vec3};
use smallvec::SmallVec;

use super::cast::{Cast, CastHit};
use super::colliders::{Candidate, Colliders};
use super::obstacle::Touch;
use super::solid::Solid;

/// The most surfaces that one move slides along.
const MOST_SURFACES: usize = 8;
/// The most overlaps that one move pushes the shape out of.
const MOST_PUSHES: usize = 4;

/// The *skin* is the gap that a shape keeps from what it slides along. This is its size, as a fraction of the shape's
/// half width. Without a gap, the shape would catch on the seams between the boxes of a floor.
const SKIN: f32 = 1e-3;

/// The sine of the angle within which a direction counts as running along a surface, and not into it.
const ALONG: f64 = 1e-9;

/// What [`Colliders::move_and_slide`] has found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Slide {
    /// How far the shape gets. Add it to the position.
    pub motion: Vec3,
    /// What it was pushed out of and what it ran into, in that order. Each distance is measured from the previous
    /// change of direction. A character is on the ground if a normal points up.
    pub hits: Vec<CastHit>,
}

impl Colliders {
    /// Takes a [sweep](Cast::sweep) as far as it goes. At each surface it loses the part of its motion that leads into
    /// that surface, and goes on with the rest. It passes through nothing, however thin.
    ///
    /// A shape that starts inside colliders is first pushed out by the shortest way. It stops short of each surface by
    /// a thousandth of its half width, or by a few times the precision of its position if that is more. It does not
    /// step up: it climbs a ledge only if its rounded bottom slides over the edge.
    ///
    /// If `cast` is not valid or has no end, as with a ray of infinite length, the result has no motion and no hits.
    /// The space then gets an error through `Space::report` when its colliders are next updated.
    ///
    /// ```
    /// use spaces_ecs::Space;
    /// use spaces_spatial::{Aabb, Cast, Collider, Colliders, Shape, Transform, glam::{Vec3, vec3}};
    ///
    /// let mut hall = Space::new("hall");
    /// let wall = Shape::Box(Aabb::new(vec3(2.0, -9.0, -9.0), vec3(2.1, 9.0, 9.0)));
    /// hall.spawn((Transform::IDENTITY, Collider::new(wall)));
    ///
    /// let body = Shape::Capsule { radius: 0.5, length: 1.0 };
    /// let stride = Cast::sweep(body, Transform::IDENTITY, vec3(4.0, 0.0, 4.0));
    /// let slide = Colliders::of(&mut hall).move_and_slide(&stride);
    /// assert!(slide.motion.abs_diff_eq(vec3(1.5, 0.0, 4.0), 0.001));
    /// assert_eq!(slide.hits[0].normal, Vec3::NEG_X);
    /// ```
    pub fn move_and_slide(&self, cast: &Cast) -> Slide {
        let Some(start) = cast.solid.filter(|solid| (solid.center + cast.reach).is_finite()) else {
            self.refuse();
            return Slide::default();
        };
        let bounds = start.bounds();
        let precision = 4.0 * f32::EPSILON * (bounds.reach() + cast.reach);
        let skin = f64::from(precision.max(SKIN * bounds.half_size().min_element()));
        let mut mover =
            Mover { colliders: self, leg: cast.clone(), solid: start, skin, hits: Vec::new() };
        for _ in 0..MOST_PUSHES {
            let Some(way_out) = mover.way_out() else { break };
            mover.slide(way_out);
        }
        mover.slide(cast.direction * f64::from(cast.reach));
        Slide { motion: mover.solid.center - start.center, hits: mover.hits }
    }
}

/// The state of a shape during a move.
struct Mover<'a> {
    colliders: &'a Colliders,
    /// The cast for the current straight piece of the path. It has the mask and the ignored entities of the
    /// original cast.
    leg: Cast,
    solid: Solid,
    skin: f64,
    hits: Vec<CastHit>,
}

impl Mover<'_> {
    fn aim(&mut self, direction: DVec3, reach: f64) {
        (self.leg.solid, self.leg.direction, self.leg.reach) =
            (Some(self.solid), direction, reach as f32);
    }

    /// The motion that takes the shape out of the collider that it is deepest in.
    fn way_out(&mut self) -> Option<DVec3> {
        self.aim(DVec3::ZERO, 0.0);
        let mut deepest: Option<Candidate<'_>> = None;
        let rank = |overlap: Candidate<'_>| (-overlap.touch.depth, overlap.entity);
        self.colliders.search(&self.leg, |overlap, _| {
            if deepest.is_none_or(|deepest| rank(overlap) < rank(deepest)) {
                deepest = Some(overlap);
            }
        });
        let deepest = deepest?;
        self.hits.push(deepest.to_hit(&self.leg));
        Some(deepest.touch.normal * (deepest.touch.depth + self.skin))
    }

    fn slide(&mut self, mut wish: DVec3) {
        let mut normals = SmallVec::<[DVec3; MOST_SURFACES]>::new();
        for _ in 0..MOST_SURFACES {
            // Clipping the requested motion (`wish`), and not the previous piece of the path, keeps a shape that is
            // pressed into a corner from jittering.
            let motion = clip(wish, &normals);
            let length = motion.length();
            if length <= ALONG * wish.length() {
                return;
            }
            let direction = motion / length;
            // A shape at rest on the ground must report the ground at each move, so the cast is lengthened to reach
            // across the skin.
            self.aim(direction, length + 2.0 * self.skin);
            let is_in_the_way = |touch: &Touch| touch.normal.dot(direction) < -ALONG;
            let Some(first) = self.colliders.first_where(&self.leg, is_in_the_way) else {
                return self.advance(motion);
            };
            let steepness = -first.touch.normal.dot(direction);
            let free = (first.touch.time - self.skin / steepness).max(0.0);
            if free > length {
                return self.advance(motion);
            }
            self.hits.push(first.to_hit(&self.leg));
            self.advance(direction * free);
            wish *= 1.0 - free / length;
            normals.push(first.touch.normal);
        }
    }

    fn advance(&mut self, motion: DVec3) {
        self.solid.center = (self.solid.center.as_dvec3() + motion).as_vec3();
    }
}

/// The motion nearest to `wish` that leads into none of the surfaces with these `normals`. It is `wish` itself, a
/// motion along one surface, a motion along the crease between two surfaces, or zero.
fn clip(wish: DVec3, normals: &[DVec3]) -> DVec3 {
    let mut best = DVec3::ZERO;
    let mut offer = |motion: DVec3| {
        let least = -0.5 * ALONG * motion.length();
        let is_free = normals.iter().all(|normal| normal.dot(motion) >= least);
        if is_free && motion.length_squared() > best.length_squared() {
            best = motion;
        }
    };
    offer(wish);
    for (number, &normal) in normals.iter().enumerate() {
        offer(wish.reject_from_normalized(normal));
        for earlier in &normals[..number] {
            let crease = normal.cross(*earlier).normalize_or_zero();
            offer(crease * crease.dot(wish));
        }
    }
    best
}
