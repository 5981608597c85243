//! Eight or sixteen floats at a time, with the instruction set chosen at run time.
//!
//! A [`Kernel`] is written once against [`Lanes`], and [`run`] picks the AVX2 copy or the `baseline` one. A
//! [`WideKernel`] asks only for [`Floats`], and so [`run_widest`] may also give it AVX-512. All do the same IEEE
//! operations in the same order, and none is fused, so their results are identical.
#![allow(unsafe_code)]
#![cfg_attr(not(feature = "ecs"), allow(dead_code, reason = "only the index computes boxes"))]

/// Implements [`Real`] for a register type, given the intrinsics. The type must be private to its file, and be
/// used only under that file's `run`, which enables them.
#[cfg(target_arch = "x86_64")]
macro_rules! arithmetic {
    ($Type:ident, $splat:ident, $min:ident, $max:ident; $($Operator:ident $method:ident $intrinsic:ident),*) => {
        impl Real for $Type {
            #[inline(always)]
            fn splat(value: f32) -> Self {
                // SAFETY: the type is used only under `run`.
                Self(unsafe { $splat(value) })
            }

            arithmetic!(@ min $min);
            arithmetic!(@ max $max);
        }

        $(impl $Operator for $Type {
            type Output = Self;

            arithmetic!(@ $method $intrinsic);
        })*
    };
    (@ $method:ident $intrinsic:ident) => {
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            // SAFETY: the type is used only under `run`.
            Self(unsafe { $intrinsic(self.0, other.0) })
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod baseline;

use std::ops::{Add, Div, Mul, Sub};

use glam::{Vec3, Vec4};

pub(crate) use self::baseline::Baseline;

/// One float or several. Implementations inline always, so that they take on their caller's features.
pub(crate) trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn splat(value: f32) -> Self;
    /// This and `max` give NaN for two NaNs, and are unspecified for one.
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
}

/// Floats in one or two *parts* of eight. The closures given to it must only find values, and not compute.
pub(crate) trait Floats: Real {
    const PARTS: usize;
    const LEN: usize = 8 * Self::PARTS;
    /// A bit for each lane.
    const ALL: u16 = u16::MAX >> (16 - Self::LEN);

    fn join(part: impl Fn(usize) -> [f32; 8]) -> Self;
    fn part(self, number: usize) -> [f32; 8];
    /// The four components of a vector for each lane.
    fn transpose(vector: impl Fn(usize) -> Vec4) -> [Self; 4];
    /// The three components of a vector for each lane.
    fn gather<'a>(vector: impl Fn(usize) -> &'a Vec3) -> [Self; 3];
    /// Stores a part to an aligned row without reading that into the cache first. Nothing may use the row
    /// before a [`fence`].
    fn stream(self, number: usize, to: &mut [f32; 8]);
    /// A bit for each lane in which `self < other`.
    fn less(self, other: Self) -> u16;
}

/// Eight floats.
pub(crate) trait Lanes: Floats {
    /// Undoes [`transpose`](Floats::transpose).
    fn untranspose(components: [Self; 4]) -> [Vec4; 8];

    fn load(values: &[f32; 8]) -> Self;

    #[inline(always)]
    fn store(self) -> [f32; 8] {
        self.part(0)
    }

    /// [`less`](Floats::less), as a byte.
    #[inline(always)]
    fn below(self, other: Self) -> u8 {
        self.less(other) as u8
    }
}

/// A loop over [`Lanes`]. `run`, and all that it calls, must be `#[inline(always)]`; that rules out
/// closures that compute, which would be compiled without AVX2.
pub(crate) trait Kernel {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;
}

/// A kernel for any number of lanes.
pub(crate) trait WideKernel {
    type Output;
    fn run_with<F: Floats>(self) -> Self::Output;
}

impl<K: WideKernel> Kernel for K {
    type Output = K::Output;

    #[inline(always)]
    fn run<L: Lanes>(self) -> K::Output {
        self.run_with::<L>()
    }
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Baseline,
    Avx2,
    Avx512,
}

/// What the processor has, as far as `SPACES_SIMD` allows.
#[cfg(target_arch = "x86_64")]
#[inline]
fn level() -> Level {
    static LEVEL: std::sync::LazyLock<Level> = std::sync::LazyLock::new(|| {
        let most = std::env::var("SPACES_SIMD").unwrap_or_default().trim().to_ascii_lowercase();
        if most == "off" || !is_x86_feature_detected!("avx2") {
            Level::Baseline
        } else if most == "avx2" || !avx512::is_worthwhile() {
            Level::Avx2
        } else {
            Level::Avx512
        }
    });
    *LEVEL
}

/// Runs a kernel with the best instructions for eight lanes that this processor has.
#[inline]
pub(crate) fn run<K: Kernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if level() >= Level::Avx2 {
        // SAFETY: `level` has detected AVX2.
        return unsafe { avx2::run(kernel) };
    }
    kernel.run::<Baseline>()
}

/// The same, with sixteen lanes if it has them.
#[inline]
pub(crate) fn run_widest<K: WideKernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if level() == Level::Avx512 {
        // SAFETY: `level` has detected the parts of AVX-512 that it uses.
        return unsafe { avx512::run(kernel) };
    }
    run(kernel)
}

/// Orders what was [streamed](Floats::stream) like any other store.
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
