//! A box-against-frustum test that handles four planes at a time. It is for the trees of parry3d and bvh, which have no
//! such test.

use spaces_workloads::glam::{Mat4, Vec3, Vec4};

#[derive(PartialEq)]
pub(crate) enum Side {
    Outside,
    Partly,
    Inside,
}

/// Two groups of four planes. Each group holds the x, y and z of the normals, the offsets, and the absolute values of
/// x, y and z.
pub(crate) struct Planes([[Vec4; 7]; 2]);

impl Planes {
    pub(crate) fn new([left, right, bottom, top, near, far]: [Vec4; 6]) -> Self {
        Self([[left, right, bottom, top], [near, far, near, far]].map(|[a, b, c, d]| {
            let [x, y, z, w] = [0, 1, 2, 3].map(|row| Mat4::from_cols(a, b, c, d).row(row));
            // `side` uses `max + min` and `max - min`, which are twice the centre and twice the half size, so the
            // offset is doubled to match.
            [x, y, z, w * 2.0, x.abs(), y.abs(), z.abs()]
        }))
    }

    #[inline(always)]
    pub(crate) fn side(&self, min: impl Into<[f32; 3]>, max: impl Into<[f32; 3]>) -> Side {
        let (min, max) = (Vec3::from(min.into()).to_vec3a(), Vec3::from(max.into()).to_vec3a());
        let (center, size) = (max + min, max - min);
        let mut inside = true;
        for &[x, y, z, offset, size_x, size_y, size_z] in &self.0 {
            let distance = x * center.x + y * center.y + z * center.z + offset;
            let radius = size_x * size.x + size_y * size.y + size_z * size.z;
            if distance.cmplt(-radius).any() {
                return Side::Outside;
            }
            inside &= distance.cmpge(radius).all();
        }
        if inside { Side::Inside } else { Side::Partly }
    }
}
