//! Eight floats in an AVX2 register.
//!
//! The type is private, and code can get a value of it only inside [`run`]. That function may be called only on a
//! processor with AVX2, so the type's safe methods can use AVX2 intrinsics soundly.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use glam::{Vec3, Vec4};

use super::{Kernel, Lanes, Real};

#[target_feature(enable = "avx2")]
pub(super) fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Eight>()
}

#[derive(Clone, Copy)]
struct Eight(__m256);

/// Defines a method that is one instruction on two registers.
macro_rules! binary {
    ($method:ident, $intrinsic:ident) => {
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            // SAFETY: this type is used only inside `run`, so the processor has AVX2.
            Self(unsafe { $intrinsic(self.0, other.0) })
        }
    };
}

macro_rules! operators {
    ($($Operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl $Operator for Eight {
            type Output = Self;

            binary!($method, $intrinsic);
        }
    )*};
}

operators!(Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

impl Real for Eight {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        // SAFETY: this type is used only inside `run`, so the processor has AVX2.
        Self(unsafe { _mm256_set1_ps(value) })
    }

    binary!(min, _mm256_min_ps);
    binary!(max, _mm256_max_ps);
}

impl Eight {
    #[inline(always)]
    fn transposed(vectors: [__m128; 8]) -> [Self; 4] {
        let [a, b, c, d, e, f, g, h] = vectors;
        // SAFETY: this type is used only inside `run`, so the processor has AVX2.
        unsafe {
            let (a, b) = (_mm256_set_m128(e, a), _mm256_set_m128(f, b));
            let (c, d) = (_mm256_set_m128(g, c), _mm256_set_m128(h, d));
            let (ab_xy, ab_zw) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let (cd_xy, cd_zw) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            [
                Self(_mm256_shuffle_ps::<0x44>(ab_xy, cd_xy)),
                Self(_mm256_shuffle_ps::<0xee>(ab_xy, cd_xy)),
                Self(_mm256_shuffle_ps::<0x44>(ab_zw, cd_zw)),
                Self(_mm256_shuffle_ps::<0xee>(ab_zw, cd_zw)),
            ]
        }
    }
}

impl Lanes for Eight {
    #[inline(always)]
    fn square_root(self) -> Self {
        // SAFETY: this type is used only inside `run`, so the processor has AVX2.
        Self(unsafe { _mm256_sqrt_ps(self.0) })
    }

    #[inline(always)]
    fn flip_sign(self, other: Self) -> Self {
        // SAFETY: this type is used only inside `run`, so the processor has AVX2.
        Self(unsafe { _mm256_xor_ps(self.0, _mm256_and_ps(other.0, _mm256_set1_ps(-0.0))) })
    }

    #[inline(always)]
    fn store(self) -> [f32; 8] {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn transpose(vector: impl Fn(usize) -> Vec4) -> [Self; 4] {
        let mut vectors = [Vec4::ZERO.into(); 8];
        for (lane, to) in vectors.iter_mut().enumerate() {
            *to = vector(lane).into();
        }
        Self::transposed(vectors)
    }

    #[inline(always)]
    fn gather<'a>(vector: impl Fn(usize) -> &'a Vec3) -> [Self; 3] {
        let mut vectors = [Vec4::ZERO.into(); 8];
        for (lane, to) in vectors.iter_mut().enumerate() {
            let first = std::ptr::from_ref(vector(lane)).cast();
            // SAFETY: this type is used only inside `run`, so the processor has AVX2. The mask limits the load to the
            // three floats of the `Vec3`.
            *to = unsafe { _mm_maskload_ps(first, _mm_setr_epi32(-1, -1, -1, 0)) };
        }
        let [x, y, z, _] = Self::transposed(vectors);
        [x, y, z]
    }

    #[inline(always)]
    fn below(self, other: Self) -> u8 {
        // SAFETY: this type is used only inside `run`, so the processor has AVX2.
        unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0)) as u8 }
    }

    #[inline(always)]
    fn untranspose([x, y, z, w]: [Self; 4]) -> [Vec4; 8] {
        // `transposed` does a 4×4 transpose in each 128-bit half of the registers, so applying it again undoes it.
        let [a, e, b, f, c, g, d, h]: [__m128; 8] = bytemuck::cast([x.0, y.0, z.0, w.0]);
        let [x, y, z, w] = Self::transposed([a, b, c, d, e, f, g, h]);
        let [a, e, b, f, c, g, d, h]: [Vec4; 8] = bytemuck::cast([x.0, y.0, z.0, w.0]);
        [a, b, c, d, e, f, g, h]
    }

    #[inline(always)]
    fn load(values: &[f32; 8]) -> Self {
        Self(bytemuck::cast(*values))
    }
}
