//! A transform or bounds for each lane, whether they lie side by side or are reached by reference.

use std::borrow::Borrow;

use super::transform::{Bounds, Transform};
use crate::geometry::placement::{Columns, Turn, compose, turn};
use crate::util::simd::Floats;

/// The first half of [`columns`], which a loop may take ahead of the second.
#[inline(always)]
pub(crate) fn turns<F: Floats>(transforms: &[impl Borrow<Transform>]) -> Turn<F> {
    let transforms = &transforms[..F::LEN];
    turn(F::transpose(|lane| transforms[lane].borrow().rotation.into()))
}

/// Their matrices, given their [`turns`].
#[inline(always)]
pub(crate) fn columns<F: Floats>(
    transforms: &[impl Borrow<Transform>],
    turns: Turn<F>,
) -> Columns<F> {
    let transforms = &transforms[..F::LEN];
    let translation = F::gather(|lane| &transforms[lane].borrow().translation);
    compose(translation, turns, F::gather(|lane| &transforms[lane].borrow().scale))
}

/// Their minima, and then their maxima.
#[inline(always)]
pub(crate) fn faces<F: Floats>(bounds: &[impl Borrow<Bounds>]) -> [F; 6] {
    let bounds = &bounds[..F::LEN];
    let [x, y, z] = F::gather(|lane| &bounds[lane].borrow().0.min);
    let [max_x, max_y, max_z] = F::gather(|lane| &bounds[lane].borrow().0.max);
    [x, y, z, max_x, max_y, max_z]
}
