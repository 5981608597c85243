//! Eight transforms or bounds at a time, whether they lie side by side or are reached by reference.

use std::borrow::Borrow;

use glam::Vec4;

use super::transform::{Bounds, Transform};
use crate::geometry::placement::{Columns, Turn, compose, turn};
use crate::scene::boxes::BLOCK;
use crate::util::simd::Lanes;

/// The first half of [`columns`], which a loop may take for several blocks before it goes on.
#[inline(always)]
pub(crate) fn turns<L: Lanes>(transforms: &[impl Borrow<Transform>; BLOCK]) -> Turn<L> {
    let mut rotations = [Vec4::ZERO; BLOCK];
    for (rotation, transform) in rotations.iter_mut().zip(transforms) {
        *rotation = transform.borrow().rotation.into();
    }
    turn(L::transpose(rotations))
}

/// Their matrices, given their [`turns`].
#[inline(always)]
pub(crate) fn columns<L: Lanes>(
    transforms: &[impl Borrow<Transform>; BLOCK],
    turns: Turn<L>,
) -> Columns<L> {
    let translation = L::gather(transforms, |it| &it.borrow().translation);
    compose(translation, turns, L::gather(transforms, |it| &it.borrow().scale))
}

/// Their minima, and then their maxima.
#[inline(always)]
pub(crate) fn faces<L: Lanes>(bounds: &[impl Borrow<Bounds>; BLOCK]) -> [L; 6] {
    let [x, y, z] = L::gather(bounds, |it| &it.borrow().0.min);
    let [max_x, max_y, max_z] = L::gather(bounds, |it| &it.borrow().0.max);
    [x, y, z, max_x, max_y, max_z]
}
