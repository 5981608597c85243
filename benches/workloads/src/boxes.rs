//! The boxes and the view frustum of the culling benchmarks.

use glam::camera::rh::proj::directx;
use glam::{Mat4, Quat, Vec3, Vec4};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use crate::entities::{mix, total};
use crate::trial::Trial;

/// Half the side of the cube that holds the boxes.
const REACH: f32 = 500.0;

/// A box, as its lowest and its highest corner.
pub type Corners = [Vec3; 2];

/// Boxes of 1 to 3 units, spread evenly through a cube of 1,000, and a view of some of them.
///
/// No box ever comes within rounding error of a plane, so every correct test finds the same ones.
pub struct Field {
    /// The view: a point is inside if `plane.dot(point.extend(1.0))` is positive for each.
    pub planes: [Vec4; 6],
    /// Where each box starts. Its position here is its id.
    pub boxes: Vec<Corners>,
    /// The moves of each frame, as a box's id and its new corners. The boxes are divided into equal groups, and one
    /// group moves in each frame. When every group has taken a step, each in turn steps back.
    frames: Vec<Vec<(u32, Corners)>>,
}

impl Field {
    /// A field of `count` boxes, of which `visible` percent are in view, and `moving` percent move in each frame.
    pub fn new(count: usize, visible: usize, moving: usize) -> Self {
        let mut rng = Pcg32::seed_from_u64(2);
        let mut within = |reach: f32| (Vec3::from(rng.random::<[f32; 3]>()) * 2.0 - 1.0) * reach;
        let mut draw = || {
            let (center, half, step) = (within(REACH), within(0.5) + 1.0, within(0.5));
            [center, center + step].map(|center| [center - half, center + half])
        };

        let sample: Vec<Corners> = (0..50_000).map(|_| draw()[0]).collect();
        let (mut narrow, mut wide) = (0.0, 3.0);
        for _ in 0..16 {
            let (angle, planes) = ((narrow + wide) / 2.0, view((narrow + wide) / 2.0));
            let seen = sample.iter().filter(|&&corners| depth(&planes, corners) > 0.0).count();
            *(if seen * 100 < sample.len() * visible { &mut narrow } else { &mut wide }) = angle;
        }
        let planes = view(wide);

        let clear =
            |places: &[Corners; 2]| places.iter().all(|&at| depth(&planes, at).abs() > 0.01);
        let places: Vec<_> = std::iter::repeat_with(draw).filter(clear).take(count).collect();
        let shares = 100_usize.checked_div(moving).unwrap_or(0);
        let moves = |to: usize, share| {
            (share..count).step_by(shares).map(|id| (id as u32, places[id][to])).collect()
        };
        let frames = [1, 0].into_iter().flat_map(|to| (0..shares).map(move |share| (to, share)));
        let frames = frames.map(|(to, share)| moves(to, share)).collect();
        Self { planes, boxes: places.iter().map(|places| places[0]).collect(), frames }
    }

    /// Times `frame`, which must apply the moves that it is given and then cull. `found` returns the ids that the last
    /// call of `frame` found.
    pub fn trial<S: 'static>(
        &self,
        scene: S,
        mut frame: impl FnMut(&mut S, &[(u32, Corners)]) + 'static,
        found: fn(&S) -> &[u32],
    ) -> Trial {
        let (frames, mut next) = (self.frames.clone(), 0);
        let run = move |scene: &mut S| {
            frame(scene, frames.get(next).map_or(&[], Vec::as_slice));
            next = (next + 1) % frames.len().max(1);
        };
        Trial::new(scene, run, move |scene| total(found(scene).iter().map(|&id| scatter(id))))
    }
}

fn scatter(id: u32) -> u64 {
    mix(mix(0, id.into()), 0)
}

/// The planes of a camera with this vertical field of view. It stands in the middle of one face of the cube, and looks
/// in at a slight angle.
fn view(angle: f32) -> [Vec4; 6] {
    let turn = Quat::from_euler(glam::EulerRot::YXZ, 0.1, 0.07, 0.05);
    let camera = Mat4::from_rotation_translation(turn, Vec3::Z * REACH);
    planes(directx::perspective(angle, 16.0 / 9.0, 1.0, 3.0 * REACH) * camera.inverse())
}

/// The planes of a view-projection matrix whose depth runs from 0 to 1.
pub(crate) fn planes(matrix: Mat4) -> [Vec4; 6] {
    let [x, y, z, w] = [0, 1, 2, 3].map(|row| matrix.row(row));
    [w + x, w - x, w + y, w - y, z, w - z].map(|plane| plane / plane.truncate().length())
}

/// The smallest, over all planes, of how far the box reaches inside the plane. It is negative if some plane excludes
/// the box.
pub(crate) fn depth(planes: &[Vec4; 6], [min, max]: Corners) -> f32 {
    let reach = |plane: &Vec4| {
        plane.dot(Vec3::select(plane.truncate().cmpge(Vec3::ZERO), max, min).extend(1.0))
    };
    planes.iter().map(reach).fold(f32::INFINITY, f32::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stated_share_is_in_view() {
        for percent in [1, 10, 50] {
            let field = Field::new(50_000, percent, 0);
            let seen = field.boxes.iter().filter(|&&at| depth(&field.planes, at) > 0.0).count();
            let share = seen as f32 / 500.0 / percent as f32;
            assert!((0.85..1.15).contains(&share), "{seen} of 50,000 for {percent}%");
        }
    }
}
