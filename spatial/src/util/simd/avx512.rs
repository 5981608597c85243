//! Sixteen floats in an AVX-512 register.
//!
//! The type is private and reaches a kernel only through [`run`], which is what makes its safe methods sound.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use glam::{Vec3, Vec4};

use super::{Floats, Real, WideKernel};

/// Whether the processor has all that [`run`] needs. VBMI2 is not used, but the processors from before it slow
/// their clocks for these instructions.
pub(super) fn is_worthwhile() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vbmi2")
}

#[target_feature(enable = "avx512f,avx512vl,avx512dq")]
pub(super) fn run<K: WideKernel>(kernel: K) -> K::Output {
    kernel.run_with::<Sixteen>()
}

#[derive(Clone, Copy)]
struct Sixteen(__m512);

arithmetic! {
    Sixteen, _mm512_set1_ps, _mm512_min_ps, _mm512_max_ps;
    Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps
}

impl Sixteen {
    #[inline(always)]
    fn transposed(vectors: [__m128; 16]) -> [Self; 4] {
        // SAFETY: the type is used only under `run`.
        unsafe {
            let mut quarters = [_mm512_setzero_ps(); 4];
            for (first, to) in quarters.iter_mut().enumerate() {
                *to = _mm512_zextps128_ps512(vectors[first]);
                *to = _mm512_insertf32x4::<1>(*to, vectors[first + 4]);
                *to = _mm512_insertf32x4::<2>(*to, vectors[first + 8]);
                *to = _mm512_insertf32x4::<3>(*to, vectors[first + 12]);
            }
            let [a, b, c, d] = quarters;
            let (ab_xy, ab_zw) = (_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
            let (cd_xy, cd_zw) = (_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
            [
                Self(_mm512_shuffle_ps::<0x44>(ab_xy, cd_xy)),
                Self(_mm512_shuffle_ps::<0xee>(ab_xy, cd_xy)),
                Self(_mm512_shuffle_ps::<0x44>(ab_zw, cd_zw)),
                Self(_mm512_shuffle_ps::<0xee>(ab_zw, cd_zw)),
            ]
        }
    }

    #[inline(always)]
    fn half(self, number: usize) -> __m256 {
        // SAFETY: the type is used only under `run`.
        unsafe {
            match number {
                0 => _mm512_castps512_ps256(self.0),
                _ => _mm512_extractf32x8_ps::<1>(self.0),
            }
        }
    }
}

impl Floats for Sixteen {
    const PARTS: usize = 2;

    #[inline(always)]
    fn join(part: impl Fn(usize) -> [f32; 8]) -> Self {
        let [low, high]: [__m256; 2] = bytemuck::cast([part(0), part(1)]);
        // SAFETY: the type is used only under `run`.
        Self(unsafe { _mm512_insertf32x8::<1>(_mm512_zextps256_ps512(low), high) })
    }

    #[inline(always)]
    fn part(self, number: usize) -> [f32; 8] {
        bytemuck::cast(self.half(number))
    }

    #[inline(always)]
    fn transpose(vector: impl Fn(usize) -> Vec4) -> [Self; 4] {
        let mut vectors = [Vec4::ZERO.into(); 16];
        for (lane, to) in vectors.iter_mut().enumerate() {
            *to = vector(lane).into();
        }
        Self::transposed(vectors)
    }

    #[inline(always)]
    fn gather<'a>(vector: impl Fn(usize) -> &'a Vec3) -> [Self; 3] {
        let mut vectors = [Vec4::ZERO.into(); 16];
        for (lane, to) in vectors.iter_mut().enumerate() {
            // SAFETY: the type is used only under `run`, and the mask covers the three floats.
            *to = unsafe { _mm_maskz_loadu_ps(0b111, std::ptr::from_ref(vector(lane)).cast()) };
        }
        let [x, y, z, _] = Self::transposed(vectors);
        [x, y, z]
    }

    #[inline(always)]
    fn stream(self, number: usize, to: &mut [f32; 8]) {
        assert!(to.as_ptr().cast::<__m256>().is_aligned());
        // SAFETY: the type is used only under `run`, and the row is aligned. The caller fences before it is used.
        unsafe { _mm256_stream_ps(to.as_mut_ptr(), self.half(number)) };
    }

    #[inline(always)]
    fn less(self, other: Self) -> u16 {
        // SAFETY: the type is used only under `run`.
        unsafe { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0) }
    }
}
