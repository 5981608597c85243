//! The four shapes of a query (frustum, box, sphere and ray) behind one trait, so that each container needs only one
//! search.
//!
//! A search first tests the box around a group ([`Probe::narrow`]), which may accept or reject the whole group, and
//! then the group's members, 64 at a time ([`Probe::hits`]). The SIMD tests here repeat the scalar ones of `geometry`
//! operation for operation, and so give the same answers. A *block* is eight boxes in SIMD layout, and a *word* is up
//! to 64.

use glam::Vec3;

use crate::geometry::{Aabb, Frustum, Plane, Ray, Sphere};
use crate::scene::Hit;
use crate::scene::boxes::{BLOCK, Block, Word, bits};
use crate::util::simd::{self, Kernel, Lanes};

/// The tests that the members of a group still need, because the box around the group did not lie wholly inside them.
/// For a frustum it has a bit for each of the first 63 planes, and one for all the rest. Other shapes use only `ALL`
/// and `NONE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pending(u64);

impl Pending {
    pub(crate) const ALL: Self = Self(u64::MAX);
    /// No test is needed: the whole group is inside the shape.
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    fn bit(plane: usize) -> u64 {
        1 << plane.min(63)
    }

    #[inline]
    fn unless(inside: bool) -> Self {
        if inside { Self::NONE } else { Self::ALL }
    }
}

/// A shape to search with.
pub(crate) trait Probe: Sized {
    /// What is left to test for the boxes within `bounds`, or `None` if they all miss.
    fn narrow(&self, pending: Pending, bounds: &Aabb) -> Option<Pending>;

    /// A bit for each box that misses, in up to eight blocks.
    fn misses<L: Lanes>(&self, pending: Pending, blocks: &[Block]) -> u64;

    /// A bit for each box of the word that the shape touches.
    #[inline]
    fn hits<T: Copy>(&self, pending: Pending, word: &Word<'_, T>) -> u64 {
        if pending == Pending::NONE {
            return word.all();
        }
        simd::prefetch(word.ahead);
        !simd::run(Misses { probe: self, pending, blocks: word.blocks }) & word.all()
    }
}

struct Misses<'a, P> {
    probe: &'a P,
    pending: Pending,
    blocks: &'a [Block],
}

impl<P: Probe> Kernel for Misses<'_, P> {
    type Output = u64;

    #[inline(always)]
    fn run<L: Lanes>(self) -> u64 {
        self.probe.misses::<L>(self.pending, self.blocks)
    }
}

impl Probe for Frustum {
    #[inline]
    fn narrow(&self, pending: Pending, bounds: &Aabb) -> Option<Pending> {
        let mut left = 0;
        for (at, plane) in self.planes().iter().enumerate() {
            if pending.0 & Pending::bit(at) != 0 {
                if plane.excludes(bounds) {
                    return None;
                }
                left |= if plane.contains(bounds) { 0 } else { Pending::bit(at) };
            }
        }
        Some(Pending(left))
    }

    #[inline(always)]
    fn misses<L: Lanes>(&self, pending: Pending, blocks: &[Block]) -> u64 {
        let mut misses = 0;
        for (at, plane) in self.planes().iter().enumerate() {
            if pending.0 & Pending::bit(at) != 0 {
                misses |= match <&[Block; 8]>::try_from(blocks) {
                    // A known length lets the compiler unroll the loop.
                    Ok(full) => outside::<L>(plane, full),
                    Err(_) => outside::<L>(plane, blocks),
                };
            }
        }
        misses
    }
}

#[inline(always)]
fn outside<L: Lanes>(plane: &Plane, blocks: &[Block]) -> u64 {
    // Only the corner that lies furthest inside matters, and it is the same one for every box.
    let Vec3 { x, y, z } = plane.normal;
    let rows =
        [3 * usize::from(x >= 0.0), 1 + 3 * usize::from(y >= 0.0), 2 + 3 * usize::from(z >= 0.0)];
    // `a + b < 0` exactly when `a < -b`, which saves an addition.
    let (x, y, z, limit) = (L::splat(x), L::splat(y), L::splat(z), L::splat(-plane.offset));
    let mut mask = 0;
    for (at, Block(block)) in blocks.iter().enumerate() {
        let along = x * L::load(&block[rows[0]])
            + y * L::load(&block[rows[1]])
            + z * L::load(&block[rows[2]]);
        mask |= u64::from(along.below(limit)) << (at * BLOCK);
    }
    mask
}

impl Probe for Aabb {
    #[inline]
    fn narrow(&self, _: Pending, bounds: &Aabb) -> Option<Pending> {
        self.intersects(bounds).then(|| Pending::unless(self.contains(bounds)))
    }

    #[inline(always)]
    fn misses<L: Lanes>(&self, _: Pending, blocks: &[Block]) -> u64 {
        let mut mask = 0;
        for (at, block) in blocks.iter().enumerate() {
            let apart = gap::<L>(block, self, 0).max(gap(block, self, 1)).max(gap(block, self, 2));
            mask |= u64::from(L::splat(0.0).below(apart)) << (at * BLOCK);
        }
        mask
    }
}

/// How far each box is from `other` along an axis; not positive where they overlap.
#[inline(always)]
fn gap<L: Lanes>(Block(block): &Block, other: &Aabb, axis: usize) -> L {
    let above = L::load(&block[axis]) - L::splat(other.max[axis]);
    above.max(L::splat(other.min[axis]) - L::load(&block[axis + 3]))
}

impl Probe for Sphere {
    #[inline]
    fn narrow(&self, _: Pending, bounds: &Aabb) -> Option<Pending> {
        let furthest = (self.center - bounds.min).max(bounds.max - self.center);
        let inside = furthest.length_squared() <= self.radius * self.radius;
        self.intersects(bounds).then_some(Pending::unless(inside))
    }

    #[inline(always)]
    fn misses<L: Lanes>(&self, _: Pending, blocks: &[Block]) -> u64 {
        let (center, zero) = (Aabb::new(self.center, self.center), L::splat(0.0));
        let limit = L::splat(self.radius * self.radius);
        let mut mask = 0;
        for (at, block) in blocks.iter().enumerate() {
            let x = gap::<L>(block, &center, 0).max(zero);
            let y = gap::<L>(block, &center, 1).max(zero);
            let z = gap::<L>(block, &center, 2).max(zero);
            mask |= u64::from(limit.below(x * x + y * y + z * z)) << (at * BLOCK);
        }
        mask
    }
}

impl Probe for Ray {
    #[inline]
    fn narrow(&self, _: Pending, bounds: &Aabb) -> Option<Pending> {
        self.hit(bounds).map(|_| Pending::ALL)
    }

    #[inline(always)]
    fn misses<L: Lanes>(&self, _: Pending, blocks: &[Block]) -> u64 {
        let zero = L::splat(0.0);
        let mut mask = 0;
        for (at, Block(block)) in blocks.iter().enumerate() {
            let (mut enter, mut leave, mut beside) = (zero, L::splat(self.reach), 0);
            for axis in 0..3 {
                let step = self.direction[axis];
                let low = L::load(&block[axis]) - L::splat(self.origin[axis]);
                let high = L::load(&block[axis + 3]) - L::splat(self.origin[axis]);
                if step == 0.0 {
                    beside |= zero.below(low) | high.below(zero);
                } else {
                    let (first, last) = if step > 0.0 { (low, high) } else { (high, low) };
                    enter = enter.max(first / L::splat(step));
                    leave = leave.min(last / L::splat(step));
                }
            }
            mask |= u64::from(beside | leave.below(enter)) << (at * BLOCK);
        }
        mask
    }
}

/// Where the ray enters each box whose bit is set.
pub(crate) fn distances<'a, T: Copy>(
    ray: &'a Ray,
    word: Word<'a, T>,
    mask: u64,
) -> impl Iterator<Item = Hit<T>> {
    bits(mask).filter_map(move |at| {
        let (id, bounds) = word.get(at);
        ray.hit(&bounds).map(|distance| Hit { id, distance })
    })
}
