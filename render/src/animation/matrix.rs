//! The matrix type in which joints are posed, and which the GPU reads.

use std::ops::Mul;

use bytemuck::{Pod, Zeroable};
use glam::{Affine3A, Mat4, Vec4, Vec4Swizzles};

/// An affine transform in 48 bytes, laid out for a shader.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct JointMatrix {
    /// The dot product of each row with a point (x, y, z, 1) is one coordinate of the result.
    pub rows: [Vec4; 3],
}

impl JointMatrix {
    /// The identity transform.
    pub const IDENTITY: Self = Self { rows: [Vec4::X, Vec4::Y, Vec4::Z] };

    /// The same transform as glam's type.
    #[inline]
    pub fn to_affine(&self) -> Affine3A {
        let [x, y, z] = self.rows;
        Affine3A::from_mat4(Mat4::from_cols(x, y, z, Vec4::W).transpose())
    }
}

impl From<Affine3A> for JointMatrix {
    #[inline]
    fn from(affine: Affine3A) -> Self {
        let transposed = Mat4::from(affine).transpose();
        Self { rows: [transposed.x_axis, transposed.y_axis, transposed.z_axis] }
    }
}

impl Mul for JointMatrix {
    type Output = Self;

    #[inline(always)]
    fn mul(self, inner: Self) -> Self {
        let [x, y, z] = self.rows;
        Self { rows: [row_times(x, &inner), row_times(y, &inner), row_times(z, &inner)] }
    }
}

#[inline(always)]
fn row_times(row: Vec4, JointMatrix { rows: [x, y, z] }: &JointMatrix) -> Vec4 {
    (row.xxxx() * *x + row.yyyy() * *y) + (row.zzzz() * *z + row * Vec4::W)
}
