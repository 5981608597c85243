//! Eight floats as two of glam's vectors, which use SSE2 or NEON.

use std::ops::{Add, Div, Mul, Sub};

use glam::{Mat4, Vec3, Vec4};

use super::{Lanes, Real};

#[derive(Clone, Copy)]
pub(crate) struct Baseline(Vec4, Vec4);

macro_rules! operators {
    ($($Operator:ident $method:ident),*) => {$(
        impl $Operator for Baseline {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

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
    fn square_root(self) -> Self {
        Self(self.0.map(f32::sqrt), self.1.map(f32::sqrt))
    }

    #[inline(always)]
    fn flip_sign(self, other: Self) -> Self {
        Self(self.0 * Vec4::ONE.copysign(other.0), self.1 * Vec4::ONE.copysign(other.1))
    }

    #[inline(always)]
    fn store(self) -> [f32; 8] {
        bytemuck::cast([self.0, self.1])
    }

    #[inline(always)]
    fn transpose(vector: impl Fn(usize) -> Vec4) -> [Self; 4] {
        let low = Mat4::from_cols(vector(0), vector(1), vector(2), vector(3)).transpose();
        let high = Mat4::from_cols(vector(4), vector(5), vector(6), vector(7)).transpose();
        [
            Self(low.x_axis, high.x_axis),
            Self(low.y_axis, high.y_axis),
            Self(low.z_axis, high.z_axis),
            Self(low.w_axis, high.w_axis),
        ]
    }

    #[inline(always)]
    fn gather<'a>(vector: impl Fn(usize) -> &'a Vec3) -> [Self; 3] {
        let [x, y, z, _] = Self::transpose(|lane| vector(lane).extend(0.0));
        [x, y, z]
    }

    #[inline(always)]
    fn below(self, other: Self) -> u8 {
        (self.0.cmplt(other.0).bitmask() | self.1.cmplt(other.1).bitmask() << 4) as u8
    }

    #[inline(always)]
    fn untranspose([x, y, z, w]: [Self; 4]) -> [Vec4; 8] {
        let halves = [Mat4::from_cols(x.0, y.0, z.0, w.0), Mat4::from_cols(x.1, y.1, z.1, w.1)];
        bytemuck::cast([halves[0].transpose(), halves[1].transpose()])
    }

    #[inline(always)]
    fn load(values: &[f32; 8]) -> Self {
        Self(Vec4::from_slice(values), Vec4::from_slice(&values[4..]))
    }
}
