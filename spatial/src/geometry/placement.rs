//! From a translation, rotation and scale to a matrix, and from there to a box in the world.
//!
//! The arithmetic is written once, for one float or eight, so that an object gets the same bounds
//! bit for bit however it is reached. It uses no closures: see [`Kernel`](crate::util::simd::Kernel).

use crate::util::simd::Real;

/// An affine transform: three axes, then the translation.
pub(crate) type Columns<R> = [[R; 3]; 4];

/// The rotation need not be of unit length, as one typed by hand never quite is.
#[inline(always)]
pub(crate) fn compose<R: Real>(translation: [R; 3], rotation: [R; 4], scale: [R; 3]) -> Columns<R> {
    let [x, y, z, w] = rotation;
    let (one, twice) = (R::splat(1.0), R::splat(2.0) / ((x * x + y * y) + (z * z + w * w)));
    let (x2, y2, z2) = (x * twice, y * twice, z * twice);
    let (xx, xy, xz, yy, yz, zz) = (x * x2, x * y2, x * z2, y * y2, y * z2, z * z2);
    let (wx, wy, wz) = (w * x2, w * y2, w * z2);
    let [a, b, c] = scale;
    [
        [(one - (yy + zz)) * a, (xy + wz) * a, (xz - wy) * a],
        [(xy - wz) * b, (one - (xx + zz)) * b, (yz + wx) * b],
        [(xz + wy) * c, (yz - wx) * c, (one - (xx + yy)) * c],
        translation,
    ]
}

/// The box around a transformed box. Both are three minima, then three maxima.
#[inline(always)]
pub(crate) fn enclose<R: Real>([x, y, z, translation]: &Columns<R>, local: [R; 6]) -> [R; 6] {
    let (mut center, mut half) = (*translation, *translation);
    for axis in 0..3 {
        let (low, high) = (local[axis] * R::splat(0.5), local[axis + 3] * R::splat(0.5));
        (center[axis], half[axis]) = (low + high, high - low);
    }
    let mut world = local;
    for i in 0..3 {
        let middle = x[i] * center[0] + y[i] * center[1] + z[i] * center[2] + translation[i];
        let reach = x[i].abs() * half[0] + y[i].abs() * half[1] + z[i].abs() * half[2];
        (world[i], world[i + 3]) = (middle - reach, middle + reach);
    }
    world
}
