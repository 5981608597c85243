//! Eight floats at a time, with the instruction set chosen at run time.
//!
//! A [`Kernel`] is written once against [`Lanes`], and [`run`] picks the AVX2 copy or the `baseline` one. Both do the
//! same IEEE operations in the same order, with no fused multiply-add, so their results are identical.
#![allow(unsafe_code)]
#![cfg_attr(not(feature = "ecs"), allow(dead_code, reason = "only the index computes boxes"))]

#[cfg(target_arch = "x86_64")]
mod avx2;
mod baseline;

use std::ops::{Add, Div, Mul, Sub};

use glam::{Vec3, Vec4};

pub(crate) use self::baseline::Baseline;

/// One float or several. Implementations are always inlined, so that they are compiled with their caller's target
/// features.
pub trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// The value in every lane.
    fn splat(value: f32) -> Self;
    /// The lesser of the two. This and `max` give NaN if both are NaN. If only one is, the result is unspecified.
    fn min(self, other: Self) -> Self;
    /// The greater of the two.
    fn max(self, other: Self) -> Self;
}

/// Eight floats. The closures given to its methods must only fetch values, and do no arithmetic, because a closure may
/// be compiled without AVX2.
pub trait Lanes: Real {
    /// One value for each lane.
    fn load(values: &[f32; 8]) -> Self;
    /// Undoes [`load`](Self::load).
    fn store(self) -> [f32; 8];
    /// Takes a vector for each lane, and returns their x, y, z and w components as four sets of lanes.
    fn transpose(vector: impl Fn(usize) -> Vec4) -> [Self; 4];
    /// Undoes [`transpose`](Self::transpose).
    fn untranspose(components: [Self; 4]) -> [Vec4; 8];
    /// Takes a vector for each lane, and returns their x, y and z components as three sets of lanes.
    fn gather<'a>(vector: impl Fn(usize) -> &'a Vec3) -> [Self; 3];
    /// A bit for each lane in which `self < other`.
    fn below(self, other: Self) -> u8;
    /// The square root. It is correctly rounded, so it too gives the same bits on every processor.
    fn square_root(self) -> Self;
    /// Negates each lane in which `other` has its sign bit set.
    fn flip_sign(self, other: Self) -> Self;
}

/// A loop over [`Lanes`]. `run`, and all that it calls, must be `#[inline(always)]`; that rules out
/// closures that compute, which would be compiled without AVX2.
pub trait Kernel {
    /// What it returns.
    type Output;
    /// Runs the loop with one implementation of `Lanes`.
    fn run<L: Lanes>(self) -> Self::Output;
}

/// Whether the processor has AVX2, and the environment variable `SPACES_SIMD` is not `off`.
#[cfg(target_arch = "x86_64")]
#[inline]
fn has_avx2() -> bool {
    static HAS_AVX2: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        let setting = std::env::var("SPACES_SIMD").unwrap_or_default();
        is_x86_feature_detected!("avx2") && !setting.trim().eq_ignore_ascii_case("off")
    });
    *HAS_AVX2
}

/// Runs a kernel with the best instructions that this processor has.
#[inline]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        // SAFETY: AVX2 has been detected.
        return unsafe { avx2::run(kernel) };
    }
    kernel.run::<Baseline>()
}

/// Prefetches a slice.
#[inline]
pub(crate) fn prefetch<T>(values: &[T]) {
    prefetch_after(values, 0);
    // Unless the values start on a cache line boundary, they reach into one more line.
    values.last().inspect(|last| prefetch_after(*last, 0));
}

/// Prefetches as many bytes as `value` takes, starting at the address of `value` plus `count` times its size.
#[inline(always)]
pub(crate) fn prefetch_after<T: ?Sized>(value: &T, count: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(value)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let start = std::ptr::from_ref(value).cast::<i8>();
        // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(count * size_of_val(value) + offset))
        };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (value, count);
}

impl Real for f32 {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        if self > other { self } else { other }
    }
}
