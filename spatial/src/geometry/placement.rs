//! From a translation, rotation and scale to a matrix, and from there to a box in the world.
//!
//! The arithmetic is generic over a single float and a SIMD vector, so that an object gets bit-identical bounds
//! whichever code path computes them. It uses no closures, which would be compiled without AVX2: see
//! [`Kernel`](crate::util::simd::Kernel).
//!
//! A *placement* is an affine transform from an object's own coordinates to those of its parent or the world.

use glam::{Affine3A, Mat3A, Vec3A, Vec4, Vec4Swizzles};

use crate::util::simd::{Lanes, Real};

/// An affine transform: three axes, then the translation.
pub(crate) type Columns<R> = [[R; 3]; 4];

/// A quaternion's four components, followed by 2 divided by its squared length.
pub(crate) type Turn<R> = [R; 5];

/// Prepares a quaternion for [`compose`]. It need not be of unit length, since one typed by hand never quite is. This
/// is a separate function because everything in `compose` depends on its slow division, which a loop can start early.
#[inline(always)]
pub fn turn<R: Real>([x, y, z, w]: [R; 4]) -> Turn<R> {
    [x, y, z, w, R::splat(2.0) / ((x * x + y * y) + (z * z + w * w))]
}

/// The matrix that scales, then rotates, then translates.
#[inline(always)]
pub fn compose<R: Real>(translation: [R; 3], turn: Turn<R>, scale: [R; 3]) -> Columns<R> {
    let ([x, y, z, w, twice], one) = (turn, R::splat(1.0));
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

/// Gives a result bit-identical to that of [`compose`] for a single transform, using one SIMD register for each axis of
/// the matrix.
#[inline(always)]
pub(crate) fn compose_one(translation: Vec3A, q: Vec4, scale: Vec3A) -> Affine3A {
    let squares = q * q;
    let pairs = squares + squares.yxwz();
    let q2 = q * (Vec4::splat(2.0) / (pairs + pairs.zwxy()));
    let squares = q * q2;
    let diagonal = Vec4::ONE - (squares.yxxw() + squares.zzyw());
    let (mixed, with_w) = (q.xyxw() * q2.yzzw(), q.wwww() * q2.zxyw());
    let (sum, difference) = (mixed + with_w, mixed - with_w);
    let axis = |x, y, z, scale| Vec3A::from_vec4(Vec4::new(x, y, z, z) * scale);
    Affine3A::from_cols(
        axis(diagonal.x, sum.x, difference.z, scale.x),
        axis(difference.x, diagonal.y, sum.y, scale.y),
        axis(sum.z, difference.y, diagonal.z, scale.z),
        translation,
    )
}

/// The box around a transformed box. The input and the result are each the minimum x, y and z, and then the maximum x,
/// y and z.
///
/// It works on the faces, and not on a centre and a size, so that two boxes which share a face and a transform still
/// share it after rounding. A NaN in `local` may not show in the result, so callers must check `local` themselves.
#[inline(always)]
pub(crate) fn enclose<R: Real>(columns: &Columns<R>, local: [R; 6]) -> [R; 6] {
    let mut world = local;
    for i in 0..3 {
        let (mut low, mut high) = (columns[3][i], columns[3][i]);
        for axis in 0..3 {
            let (a, b) = (columns[axis][i] * local[axis], columns[axis][i] * local[axis + 3]);
            (low, high) = (low + a.min(b), high + a.max(b));
        }
        (world[i], world[i + 3]) = (low, high);
    }
    world
}

/// A bit for each of eight boxes, set if the box is certainly finite. It tests the sum of the box's three side lengths,
/// which is finite only if each of them is.
#[inline(always)]
pub(crate) fn is_finite<L: Lanes>(&[x, y, z, max_x, max_y, max_z]: &[L; 6]) -> u8 {
    ((max_x - x) + (max_y - y) + (max_z - z)).below(L::splat(f32::INFINITY))
}

/// A bit for each of eight boxes, set if the box is certainly valid: finite, with no minimum above its maximum.
#[inline(always)]
pub(crate) fn is_valid<L: Lanes>(faces @ &[x, y, z, max_x, max_y, max_z]: &[L; 6]) -> u8 {
    is_finite(faces) & !(max_x.below(x) | max_y.below(y) | max_z.below(z))
}

/// The inverse of a placement, if it has one. The determinant of a very large or very small scale
/// needs the range of `f64`.
pub(crate) fn invert(placement: &Affine3A) -> Option<Affine3A> {
    let mut inverse = placement.inverse();
    if !placement.matrix3.determinant().is_normal() {
        inverse = placement.as_daffine3().inverse().as_affine3a();
    }
    (placement.is_finite() && inverse.is_finite()).then_some(inverse)
}

/// The inverse of a placement, unless the placement is *flat*: singular, or so nearly that its inverse magnifies
/// rounding errors until a search misses things. A query cannot be transformed into the coordinates of a flat
/// placement, so the boxes there must be transformed out to the query's coordinates instead.
#[inline]
pub(crate) fn invert_unless_flat(placement: &Affine3A) -> Option<Affine3A> {
    const MOST_CONDITION: f32 = 1e4;
    const MOST_RESIDUAL: f32 = 2e-5;
    /// If the inverse has an element larger than this, it may take a point out of the range of `f32`.
    const MOST_MAGNIFICATION: f32 = 1e15;

    let inverse = invert(placement)?;
    let largest = |m: Mat3A| m.x_axis.abs().max(m.y_axis.abs()).max(m.z_axis.abs()).max_element();
    let (there, back) = (placement.matrix3, inverse.matrix3);
    let is_precise = largest(back) <= MOST_MAGNIFICATION
        && largest(there) * largest(back) <= MOST_CONDITION
        && (there * back).abs_diff_eq(Mat3A::IDENTITY, MOST_RESIDUAL);
    is_precise.then_some(inverse)
}
