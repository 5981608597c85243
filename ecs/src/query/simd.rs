//! Runs a loop body in a copy of itself compiled for AVX2, where the processor has it.
//!
//! Each slice is passed to the copy as a separate argument. Only then does the optimiser know that
//! columns do not overlap, and without that knowledge it gains nothing from the wider registers.
//! Neither copy may be inlined, or the knowledge is lost again: adding a `Vec3` then takes three
//! times as long. FMA is not enabled, so both copies give bit-identical results.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use crate::util::tuples::for_each_tuple;

/// The vector instructions that query loops use: `"avx2"`, or `"baseline"` for those that the
/// program was compiled for. Setting the environment variable `SPACES_SIMD` to `off` forces the
/// second. Results are the same either way.
pub fn simd() -> &'static str {
    if has_avx2() { "avx2" } else { "baseline" }
}

/// Which compiled copy of a loop to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Simd {
    /// The copy for the widest instructions that the processor has.
    Best,
    /// The copy for the instructions that the program was compiled for.
    Baseline,
}

/// Whether AVX2 is available and enabled. Only long loops choose between the two copies and call this, so short loops
/// do not pay for the check.
#[inline]
fn has_avx2() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        let is_supported = std::is_x86_feature_detected!("avx2");
        #[cfg(not(target_arch = "x86_64"))]
        let is_supported = false;
        is_supported
            && !std::env::var("SPACES_SIMD")
                .is_ok_and(|value| value.trim().eq_ignore_ascii_case("off"))
    });
    *FOUND
}

/// A tuple that can be passed as separate arguments.
pub(super) trait Spread: Sized {
    /// Calls `body(self, f)`. The user's closure `f` is an argument too, so that the optimiser
    /// knows that its captures do not change during the loop.
    fn spread<F>(self, simd: Simd, f: &mut F, body: impl Fn(Self, &mut F));
}

macro_rules! spread {
    ($($T:ident $t:ident),*) => {
        #[allow(clippy::too_many_arguments)]
        impl<$($T),*> Spread for ($($T,)*) {
            #[inline(always)]
            fn spread<F>(self, simd: Simd, f: &mut F, body: impl Fn(Self, &mut F)) {
                #[inline(never)]
                fn baseline<$($T,)* F>($($t: $T,)* f: &mut F, body: impl Fn(($($T,)*), &mut F)) {
                    body(($($t,)*), f);
                }

                #[cfg(target_arch = "x86_64")]
                #[target_feature(enable = "avx2")]
                #[inline(never)]
                fn with_avx2<$($T,)* F>($($t: $T,)* f: &mut F, body: impl Fn(($($T,)*), &mut F)) {
                    body(($($t,)*), f);
                }

                let ($($t,)*) = self;
                if simd == Simd::Best && !cfg!(target_feature = "avx2") && has_avx2() {
                    #[cfg(target_arch = "x86_64")]
                    // SAFETY: the processor has AVX2.
                    return unsafe { with_avx2($($t,)* f, body) };
                }
                baseline($($t,)* f, body)
            }
        }
    };
}

for_each_tuple!(spread);
