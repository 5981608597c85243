//! Eight floats at a time, with the instruction set chosen at run time.
//!
//! A [`Kernel`] is written once against [`Lanes`], and [`run`] picks the AVX2 copy or the baseline
//! one (glam's SSE2 or NEON). Both do the same IEEE operations in the same order, and none is fused,
//! so their results are identical. The AVX2 type is private to this file and reaches a kernel only
//! after detection, which is what makes its safe methods sound.
#![allow(unsafe_code)]

use std::ops::{Add, Div, Mul, Sub};

use glam::{Mat4, Vec4};

/// One float or eight. Implementations inline always, so that they take on their caller's features.
pub(crate) trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn splat(value: f32) -> Self;
    /// This and `max` give NaN for two NaNs, and are unspecified for one.
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
}

/// Eight floats.
pub(crate) trait Lanes: Real {
    fn load(values: &[f32; 8]) -> Self;
    fn store(self) -> [f32; 8];
    /// The four components of eight vectors.
    fn transpose(vectors: [Vec4; 8]) -> [Self; 4];
    /// Undoes `transpose`.
    #[cfg(feature = "ecs")]
    fn untranspose(components: [Self; 4]) -> [Vec4; 8];
    /// The three components of a vector in each of eight items.
    #[cfg(feature = "ecs")]
    #[inline(always)]
    fn gather<T>(items: &[T; 8], vector: fn(&T) -> &glam::Vec3) -> [Self; 3] {
        let [x, y, z, _] = Self::transpose(items.each_ref().map(|item| vector(item).extend(0.0)));
        [x, y, z]
    }
    /// Stores to aligned rows without reading them into the cache first. Nothing may use them before a [`fence`].
    #[cfg(feature = "ecs")]
    #[inline(always)]
    fn stream(rows: [Self; 6], to: &mut [[f32; 8]; 6]) {
        *to = rows.map(Self::store);
    }
    /// A bit for each lane in which `self < other`.
    fn below(self, other: Self) -> u8;
}

/// A loop over [`Lanes`]. `run`, and all that it calls, must be `#[inline(always)]`; that rules out
/// closures, which would be compiled without AVX2.
pub(crate) trait Kernel {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;
}

/// Runs a kernel with the best instructions that this processor has.
#[inline]
pub(crate) fn run<K: Kernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if avx2::enabled() {
        // SAFETY: `enabled` has detected AVX2.
        return unsafe { avx2::run(kernel) };
    }
    kernel.run::<Baseline>()
}

/// Orders what was [streamed](Lanes::stream) like any other store.
#[cfg(feature = "ecs")]
#[inline]
pub(crate) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
}

/// Asks for some memory ahead of its use.
#[inline]
pub(crate) fn prefetch<T>(values: &[T]) {
    prefetch_after(values, 0);
    // Unless they start on a cache line, they end in one more.
    values.last().inspect(|last| prefetch_after(*last, 0));
}

/// Asks for as much memory as `value` takes, `count` times that far after it.
#[inline(always)]
pub fn prefetch_after<T: ?Sized>(value: &T, count: usize) {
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

#[derive(Clone, Copy)]
pub(crate) struct Baseline(Vec4, Vec4);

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

impl Real for Baseline {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self(Vec4::splat(value), Vec4::splat(value))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.min(other.1))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }
}

impl Lanes for Baseline {
    #[inline(always)]
    fn store(self) -> [f32; 8] {
        bytemuck::cast([self.0, self.1])
    }

    #[inline(always)]
    fn transpose([a, b, c, d, e, f, g, h]: [Vec4; 8]) -> [Self; 4] {
        let low = Mat4::from_cols(a, b, c, d).transpose();
        let high = Mat4::from_cols(e, f, g, h).transpose();
        [
            Self(low.x_axis, high.x_axis),
            Self(low.y_axis, high.y_axis),
            Self(low.z_axis, high.z_axis),
            Self(low.w_axis, high.w_axis),
        ]
    }

    #[cfg(feature = "ecs")]
    #[inline(always)]
    fn untranspose([x, y, z, w]: [Self; 4]) -> [Vec4; 8] {
        let halves = [Mat4::from_cols(x.0, y.0, z.0, w.0), Mat4::from_cols(x.1, y.1, z.1, w.1)];
        bytemuck::cast([halves[0].transpose(), halves[1].transpose()])
    }

    #[inline(always)]
    fn load(values: &[f32; 8]) -> Self {
        Self(Vec4::from_slice(values), Vec4::from_slice(&values[4..]))
    }

    #[inline(always)]
    fn below(self, other: Self) -> u8 {
        (self.0.cmplt(other.0).bitmask() | self.1.cmplt(other.1).bitmask() << 4) as u8
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl $operator for Baseline {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0), self.1.$method(other.1))
            }
        }

        #[cfg(target_arch = "x86_64")]
        impl $operator for avx2::Wide {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: a `Wide` exists only where AVX2 was detected.
                Self(unsafe { std::arch::x86_64::$intrinsic(self.0, other.0) })
            }
        }
    )*};
}

operators!(Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::sync::LazyLock;

    use glam::Vec4;

    use super::{Kernel, Lanes, Real};

    #[inline]
    pub(super) fn enabled() -> bool {
        static ENABLED: LazyLock<bool> = LazyLock::new(|| {
            let off =
                std::env::var("SPACES_SIMD").is_ok_and(|v| v.trim().eq_ignore_ascii_case("off"));
            !off && is_x86_feature_detected!("avx2")
        });
        *ENABLED
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn run<K: Kernel>(kernel: K) -> K::Output {
        kernel.run::<Wide>()
    }

    #[derive(Clone, Copy)]
    pub(super) struct Wide(pub(super) __m256);

    impl Real for Wide {
        #[inline(always)]
        fn splat(value: f32) -> Self {
            // SAFETY: only `run` names this type, and it has AVX2.
            Self(unsafe { _mm256_set1_ps(value) })
        }

        #[inline(always)]
        fn min(self, other: Self) -> Self {
            // SAFETY: a `Wide` exists only where AVX2 was detected.
            Self(unsafe { _mm256_min_ps(self.0, other.0) })
        }

        #[inline(always)]
        fn max(self, other: Self) -> Self {
            // SAFETY: a `Wide` exists only where AVX2 was detected.
            Self(unsafe { _mm256_max_ps(self.0, other.0) })
        }
    }

    impl Lanes for Wide {
        #[inline(always)]
        fn store(self) -> [f32; 8] {
            bytemuck::cast(self.0)
        }

        #[inline(always)]
        fn transpose(vectors: [Vec4; 8]) -> [Self; 4] {
            let [a, b, c, d, e, f, g, h]: [__m128; 8] = bytemuck::cast(vectors);
            // SAFETY: only `run` names this type, and it has AVX2.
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

        #[cfg(feature = "ecs")]
        #[inline(always)]
        fn untranspose([x, y, z, w]: [Self; 4]) -> [Vec4; 8] {
            // Transposing each half is its own inverse.
            let [a, e, b, f, c, g, d, h]: [Vec4; 8] = bytemuck::cast([x.0, y.0, z.0, w.0]);
            let [x, y, z, w] = Self::transpose([a, b, c, d, e, f, g, h]);
            let [a, e, b, f, c, g, d, h]: [Vec4; 8] = bytemuck::cast([x.0, y.0, z.0, w.0]);
            [a, b, c, d, e, f, g, h]
        }

        #[cfg(feature = "ecs")]
        #[inline(always)]
        fn gather<T>(items: &[T; 8], vector: fn(&T) -> &glam::Vec3) -> [Self; 3] {
            let mut vectors = [Vec4::ZERO; 8];
            for lane in 0..8 {
                let first = std::ptr::from_ref(vector(&items[lane])).cast();
                // SAFETY: only `run` names this type, and it has AVX2. The mask covers the three floats.
                vectors[lane] =
                    unsafe { _mm_maskload_ps(first, _mm_setr_epi32(-1, -1, -1, 0)) }.into();
            }
            let [x, y, z, _] = Self::transpose(vectors);
            [x, y, z]
        }

        #[cfg(feature = "ecs")]
        #[inline(always)]
        fn stream(rows: [Self; 6], to: &mut [[f32; 8]; 6]) {
            assert!(to.as_ptr().cast::<__m256>().is_aligned());
            for (row, lanes) in to.iter_mut().zip(rows) {
                // SAFETY: a `Wide` exists only where AVX2 was detected, and the rows are aligned. The
                // caller fences before they are used.
                unsafe { _mm256_stream_ps(row.as_mut_ptr(), lanes.0) };
            }
        }

        #[inline(always)]
        fn load(values: &[f32; 8]) -> Self {
            Self(bytemuck::cast(*values))
        }

        #[inline(always)]
        fn below(self, other: Self) -> u8 {
            // SAFETY: a `Wide` exists only where AVX2 was detected.
            unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0)) as u8 }
        }
    }
}
