//! Loads eight transforms or bounds into SIMD lanes, from a slice of values or of references.

use std::borrow::Borrow;

use glam::Vec4;

use super::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::geometry::placement::{Columns, Turn, compose, turn};
use crate::scene::boxes::BLOCK;
use crate::util::simd::Lanes;

/// The rotations of eight transforms, as input for [`columns`]. This step includes a slow division, so it is a separate
/// function that a loop can call one iteration ahead.
#[inline(always)]
pub(crate) fn turns<L: Lanes>(transforms: &[impl Borrow<Transform>]) -> Turn<L> {
    let transforms = &transforms[..BLOCK];
    turn(L::transpose(|lane| transforms[lane].borrow().rotation.into()))
}

/// The matrices of eight transforms, given their [`turns`].
#[inline(always)]
pub(crate) fn columns<L: Lanes>(
    transforms: &[impl Borrow<Transform>],
    turns: Turn<L>,
) -> Columns<L> {
    let transforms = &transforms[..BLOCK];
    let translation = L::gather(|lane| &transforms[lane].borrow().translation);
    compose(translation, turns, L::gather(|lane| &transforms[lane].borrow().scale))
}

/// The minimum x, y and z of eight bounds, and then their maximum x, y and z.
#[inline(always)]
pub(crate) fn faces<L: Lanes>(bounds: &[impl Borrow<Bounds>]) -> [L; 6] {
    let bounds = &bounds[..BLOCK];
    let corners = |lane: usize| {
        let Aabb { min, max } = bounds[lane].borrow().0;
        [[min.x, min.y, min.z, max.x], [min.z, max.x, max.y, max.z]].map(Vec4::from_array)
    };
    let [x, y, z, max_x] = L::transpose(|lane| corners(lane)[0]);
    let [_, _, max_y, max_z] = L::transpose(|lane| corners(lane)[1]);
    [x, y, z, max_x, max_y, max_z]
}
