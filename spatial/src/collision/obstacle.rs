//! Computes when a moving solid first touches a stationary one, and how deeply two solids overlap.
//!
//! Each solid is a *core* that is rounded by a radius. The core is spanned by up to three *arms*, which are
//! half-extent vectors from its centre. The positions of one solid's centre at which it touches another solid form
//! their Minkowski sum, here called the *obstacle*: a core with the arms of both, rounded by both radii. So every
//! pair of shapes comes down to a point or a ray against one kind of body.
//!
//! A core's faces are spanned by pairs of its arms, and its edges run along single ones, so both can be enumerated and
//! each answer has a closed form. Nothing iterates towards a tolerance. It is all in `f64`, with no operation that
//! differs between platforms.
//!
//! Tests check the results against parry3d, which is not used here for four reasons. Its poses cannot shear, whereas
//! this code takes sheared and flat boxes. Its sweeps iterate in `f32`. Its results match across platforms only with
//! a feature that turns off SIMD in its maths. And it would add a second version of glam to every build.

use glam::{DVec3, Vec3};

use super::solid::Solid;

const MOST_ARMS: usize = 6;

/// The squared sine of the angle within which two directions count as parallel, or as perpendicular. The angle is
/// slightly more than the error that `f32` rounding gives a direction.
const ALIGNED: f64 = 1e-12;

/// How a moving solid meets a still one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub(super) time: f64,
    /// The unit vector from the still solid towards the moving one.
    pub(super) normal: DVec3,
    /// How far the moving one must go along the normal to get out, if they overlap at the start.
    pub(super) depth: f64,
}

/// The set of points `Σ share * arm` (a zonotope), where each *share* is a coefficient from -1 to 1.
#[derive(Clone, Copy, Default)]
struct Core {
    /// The first `len` arms are in use, and none of them is the zero vector.
    arms: [DVec3; MOST_ARMS],
    len: usize,
}

/// A point of a core, as a share of each arm.
type Shares = [f64; MOST_ARMS];

/// Where the centre of a moving solid may not go, relative to the centre of a still one.
pub(super) struct Obstacle<'a> {
    still: &'a Solid,
    moving: &'a Solid,
    core: Core,
    radius: f64,
    /// Where the moving solid's centre starts.
    start: DVec3,
}

impl<'a> Obstacle<'a> {
    #[inline]
    pub(super) fn new(still: &'a Solid, moving: &'a Solid) -> Self {
        let mut core = Core::default();
        for solid in [still, moving] {
            for arm in solid.arms {
                if arm != Vec3::ZERO {
                    core.push(arm.as_dvec3());
                }
            }
        }
        let radius = f64::from(still.radius) + f64::from(moving.radius);
        let start = moving.center.as_dvec3() - still.center.as_dvec3();
        Self { still, moving, core, radius, start }
    }

    /// The first touch from time zero to `limit`, where the moving solid goes by `velocity` in each unit of time.
    #[inline]
    pub(super) fn first_touch(&self, velocity: DVec3, limit: f64) -> Option<Touch> {
        if self.has_faces() {
            let entry = self.enter_slabs(velocity, limit)?;
            if entry.time > 0.0 && self.radius == 0.0 {
                return Some(entry);
            } else if entry.time > 0.0 {
                return self.enter_rounded(velocity, limit);
            }
        }
        self.overlap().or_else(|| self.enter_rounded(velocity, limit))
    }

    /// How the two solids overlap or touch at the start, if they do.
    #[inline]
    pub(super) fn overlap(&self) -> Option<Touch> {
        let touch = |gap: f64, normal| Touch { time: 0.0, normal, depth: self.radius - gap };
        if self.has_faces() {
            let (gap, normal) = self.core.nearest_face(self.start);
            if gap > self.radius {
                return None;
            } else if gap <= 0.0 {
                return Some(touch(gap, normal));
            }
        }
        let (away, _) = self.core.nearest_on_surface(self.start);
        if away.length_squared() > self.radius * self.radius {
            return None;
        }
        let gap = away.length();
        // From a point on the core, `away` is only rounding error, and has no direction.
        let is_on_core = gap * gap <= ALIGNED * self.radius * self.radius;
        Some(touch(gap, if is_on_core { self.core.nearest_face(self.start).1 } else { away / gap }))
    }

    /// A point of the still solid's surface at which a touch happens. For an overlap, it is where the two would touch
    /// once they were pushed apart.
    pub(super) fn point(&self, touch: &Touch, velocity: DVec3) -> DVec3 {
        let center = self.start + velocity * touch.time + touch.normal * touch.depth;
        let origin = self.still.center.as_dvec3();
        if self.moving.is_round() {
            return origin + center - touch.normal * f64::from(self.moving.radius);
        }
        // The contact is at the extreme of the core along the normal, so each arm that is not perpendicular to the
        // normal has a share of -1 or 1. The other arms span the contact patch.
        let mut point = origin + touch.normal * f64::from(self.still.radius);
        let (mut patch, mut from_patch) = (Core::default(), center - touch.normal * self.radius);
        let (still_arms, mut still_arms_in_patch) =
            (self.still.arms.iter().filter(|&&arm| arm != Vec3::ZERO).count(), 0);
        for (number, &arm) in self.core.arms().iter().enumerate() {
            if is_square(arm, touch.normal) {
                patch.push(arm);
                still_arms_in_patch += usize::from(number < still_arms);
                continue;
            }
            let outwards = arm * arm.dot(touch.normal).signum();
            from_patch -= outwards;
            if number < still_arms {
                point += outwards;
            }
        }
        let (_, shares) = patch.nearest_on_surface(from_patch);
        let arms = patch.arms[..still_arms_in_patch].iter().zip(shares);
        arms.fold(point, |point, (&arm, share)| point + arm * share)
    }

    /// False for a sphere or a capsule, which is quicker to test without `enter_slabs`.
    #[inline]
    fn has_faces(&self) -> bool {
        self.core.len > 1 || self.radius == 0.0
    }

    /// The slab test: finds when the moving centre is first between every pair of opposite faces, each moved
    /// outwards by the radius. Without a radius, that is the touch itself. At time zero the normal is meaningless.
    #[inline]
    fn enter_slabs(&self, velocity: DVec3, limit: f64) -> Option<Touch> {
        let (mut entry, mut exit, mut normal) = (0.0, limit, DVec3::X);
        self.core.for_each_axis(|axis| {
            let mut reach = self.core.reach_along(axis);
            if self.radius > 0.0 {
                reach += self.radius * axis.length();
            }
            let speed = velocity.dot(axis);
            let forwards = axis * speed.signum();
            let (position, speed) = (self.start.dot(forwards), speed.abs());
            if speed > 0.0 {
                let time = (-reach - position) / speed;
                if time > entry {
                    (entry, normal) = (time, -forwards);
                }
                exit = exit.min((reach - position) / speed);
            } else if position.abs() > reach {
                exit = -1.0;
            }
        });
        (entry <= exit).then(|| Touch { time: entry, normal: normal.normalize(), depth: 0.0 })
    }

    /// The first touch, for a start outside the obstacle. The rounded core's surface is made of a flat plate on each
    /// face, a cylinder on each edge and a ball on each corner. The enumeration also yields pieces that lie inside the
    /// core, but those are never hit first.
    fn enter_rounded(&self, velocity: DVec3, limit: f64) -> Option<Touch> {
        let (core, radius) = (&self.core, self.radius);
        let mut first: Option<Touch> = None;
        let mut offer = |time: f64, normal: DVec3| {
            if first.map_or(time <= limit, |first| time < first.time) {
                first = Some(Touch { time, normal, depth: 0.0 });
            }
        };
        core.for_each_face(|face, middle, _| {
            let speed = velocity.dot(face.normal).abs();
            let normal = face.normal * -velocity.dot(face.normal).signum();
            let height = (self.start - middle).dot(normal);
            if speed > 0.0 && height >= -radius {
                let time = ((height - radius) / speed).max(0.0);
                if face.shares(self.start - middle + velocity * time).is_some() {
                    offer(time, normal);
                }
            }
        });
        for (number, &arm) in core.arms().iter().enumerate() {
            let squared = arm.length_squared();
            let across = |vector: DVec3| vector - arm * (vector.dot(arm) / squared);
            let drift = across(velocity);
            core.for_each_corner(1 << number, |middle, _| {
                let from = self.start - middle;
                if let Some((time, normal)) = enter_ball(across(from), drift, radius)
                    && (from + velocity * time).dot(arm).abs() <= squared
                {
                    offer(time, normal);
                }
            });
        }
        core.for_each_corner(0, |corner, _| {
            if let Some((time, normal)) = enter_ball(self.start - corner, velocity, radius) {
                offer(time, normal);
            }
        });
        first.map(|first| Touch {
            normal: first.normal.try_normalize().unwrap_or_else(|| -velocity.normalize()),
            ..first
        })
    }
}

/// When a moving point is first in a ball around the origin, and where it is then.
#[inline]
fn enter_ball(start: DVec3, velocity: DVec3, radius: f64) -> Option<(f64, DVec3)> {
    let speed_squared = velocity.length_squared();
    if speed_squared == 0.0 {
        return None;
    }
    // Measuring from the nearest approach keeps its precision where the ball is small and far away.
    let nearest = -start.dot(velocity) / speed_squared;
    let spare = radius * radius - (start + velocity * nearest).length_squared();
    if spare < 0.0 {
        return None;
    }
    let half_chord = (spare / speed_squared).sqrt();
    let time = (nearest - half_chord).max(0.0);
    (nearest + half_chord >= 0.0).then_some((time, start + velocity * time))
}

#[inline]
fn is_square(a: DVec3, b: DVec3) -> bool {
    a.dot(b) * a.dot(b) <= ALIGNED * a.length_squared() * b.length_squared()
}

#[inline]
fn is_parallel(a: DVec3, b: DVec3) -> bool {
    a.cross(b).length_squared() <= ALIGNED * a.length_squared() * b.length_squared()
}

/// The parallelogram that two arms of a core span.
struct Face {
    arms: [usize; 2],
    normal: DVec3,
    /// The dual basis of the two arms: a point's dot product with each gauge is its share of that arm.
    gauges: [DVec3; 2],
}

impl Face {
    /// Projects a point, given relative to the face's middle, onto the face. Returns its shares of the two arms, or
    /// `None` if the projection is outside the face.
    #[inline]
    fn shares(&self, point: DVec3) -> Option<[f64; 2]> {
        let [a, b] = self.gauges.map(|gauge| point.dot(gauge));
        (a.abs() <= 1.0 && b.abs() <= 1.0).then_some([a, b])
    }
}

impl Core {
    #[inline]
    fn push(&mut self, arm: DVec3) {
        self.arms[self.len] = arm;
        self.len += 1;
    }

    #[inline]
    fn arms(&self) -> &[DVec3] {
        &self.arms[..self.len]
    }

    /// The support function: the greatest dot product of any point of the core with an axis.
    #[inline]
    fn reach_along(&self, axis: DVec3) -> f64 {
        self.arms().iter().map(|arm| arm.dot(axis).abs()).sum()
    }

    /// Visits the candidate separating axes, which include the normal of each face. They are not zero, and not
    /// normalised. A point is outside the core exactly if it is beyond the core's reach along one of them.
    #[inline]
    fn for_each_axis(&self, mut visit: impl FnMut(DVec3)) {
        let arms = self.arms();
        for (number, &a) in arms.iter().enumerate() {
            for &b in &arms[..number] {
                let axis = a.cross(b);
                if axis != DVec3::ZERO {
                    visit(axis);
                }
            }
        }
        // A core that is a point, a line or flat needs more axes than the cross products of its arms give.
        let Some((&first, others)) = arms.split_first() else {
            return [DVec3::Y, DVec3::X, DVec3::Z].into_iter().for_each(visit);
        };
        let Some(&second) = others.iter().find(|&&arm| !is_parallel(first, arm)) else {
            let (u, v) = first.normalize().any_orthonormal_pair();
            return [u, v, first].into_iter().for_each(visit);
        };
        let normal = first.cross(second);
        if others.iter().all(|&arm| is_square(arm, normal)) {
            arms.iter().for_each(|arm| visit(arm.cross(normal)));
        }
    }

    /// The greatest signed distance from the plane of any face to a point, and that face's normal. For a point
    /// inside, the distance is negative and the normal is the shortest way out.
    fn nearest_face(&self, point: DVec3) -> (f64, DVec3) {
        let (mut greatest, mut normal) = (f64::NEG_INFINITY, DVec3::Y);
        self.for_each_axis(|axis| {
            let (position, length) = (point.dot(axis), axis.length());
            let gap = (position.abs() - self.reach_along(axis)) / length;
            if gap > greatest {
                (greatest, normal) = (gap, axis * (position.signum() / length));
            }
        });
        (greatest, normal)
    }

    /// For a point that is not inside the core: the vector to it from the nearest point of the core, and the shares
    /// of that nearest point.
    #[inline]
    fn nearest_on_surface(&self, point: DVec3) -> (DVec3, Shares) {
        if self.len == 0 {
            return (point, Shares::default());
        }
        let (mut least, mut nearest) = (f64::INFINITY, (point, Shares::default()));
        let mut offer = |away: DVec3, signs: u32, free: &[(usize, f64)]| {
            if away.length_squared() < least {
                let mut shares: Shares = std::array::from_fn(|arm| sign_of(signs, arm));
                free.iter().for_each(|&(arm, share)| shares[arm] = share);
                (least, nearest) = (away.length_squared(), (away, shares));
            }
        };
        self.for_each_face(|face, middle, signs| {
            if let Some([a, b]) = face.shares(point - middle) {
                let away = face.normal * (point - middle).dot(face.normal);
                offer(away, signs, &[(face.arms[0], a), (face.arms[1], b)]);
            }
        });
        for (number, &arm) in self.arms().iter().enumerate() {
            let gauge = arm / arm.length_squared();
            self.for_each_corner(1 << number, |middle, signs| {
                let share = (point - middle).dot(gauge).clamp(-1.0, 1.0);
                offer(point - middle - arm * share, signs, &[(number, share)]);
            });
        }
        nearest
    }

    /// Visits each candidate face: the parallelogram of each pair of arms, centred at each signed sum of the other
    /// arms. `visit` gets the face, that centre and the signs.
    #[inline]
    fn for_each_face(&self, mut visit: impl FnMut(&Face, DVec3, u32)) {
        for (first, &a) in self.arms().iter().enumerate() {
            for (second, &b) in self.arms[..first].iter().enumerate() {
                // Parallel arms span a face with no area. Skip it, since the callers test its edges anyway.
                if is_parallel(a, b) {
                    continue;
                }
                let (normal, area) = a.cross(b).normalize_and_length();
                let gauges = [b.cross(normal) / area, normal.cross(a) / area];
                let face = Face { arms: [first, second], normal, gauges };
                let left_out = 1 << first | 1 << second;
                self.for_each_corner(left_out, |middle, signs| visit(&face, middle, signs));
            }
        }
    }

    /// Visits each signed sum of the arms, with a bit set for each arm that is negated. `left_out` has a bit for
    /// each arm to leave out of the sum.
    #[inline]
    fn for_each_corner(&self, left_out: u32, mut visit: impl FnMut(DVec3, u32)) {
        for signs in (0..1 << self.len).filter(|signs| signs & left_out == 0) {
            let mut corner = DVec3::ZERO;
            for (number, &arm) in self.arms().iter().enumerate() {
                if left_out >> number & 1 == 0 {
                    corner += arm * sign_of(signs, number);
                }
            }
            visit(corner, signs);
        }
    }
}

#[inline]
fn sign_of(signs: u32, arm: usize) -> f64 {
    if signs >> arm & 1 == 0 { 1.0 } else { -1.0 }
}
