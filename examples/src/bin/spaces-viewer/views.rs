//! The JSON file that `--views` reads: one perspective projection, and a list of camera positions and targets. The
//! renderer's tests and the benchmark of levels read the same files, and include this module.

use serde::Deserialize;
use spaces_render::glam::Vec3;
use spaces_render::{Camera, Lens};

/// The contents of the file. `Extra` holds any other fields that the caller wants from each view.
#[derive(Deserialize)]
pub struct Views<Extra = ()> {
    fov_y_degrees: f32,
    aspect: f32,
    near: f32,
    views: Vec<View<Extra>>,
}

#[derive(Deserialize)]
struct View<Extra> {
    eye: Vec3,
    target: Vec3,
    #[serde(flatten)]
    extra: Extra,
}

impl<Extra> Views<Extra> {
    /// The camera of each view, or what is wrong with the file.
    pub fn cameras(self) -> Result<Vec<(Camera, Extra)>, String> {
        let Self { fov_y_degrees, aspect, near, views } = self;
        if !(0.0 < fov_y_degrees && fov_y_degrees < 180.0) {
            return Err("fov_y_degrees must be between 0 and 180".into());
        }
        if !(aspect > 0.0 && near > 0.0) {
            return Err("aspect and near must be above 0".into());
        }
        let lens = Lens::Perspective { fov_y: fov_y_degrees.to_radians(), near, far: None };
        let camera = |(View { eye, target, extra }, number): (View<Extra>, u64)| match eye == target
        {
            true => Err(format!("view {number} has its target at its eye")),
            false => Ok((Camera::new(lens, aspect).looking_from(eye, target), extra)),
        };
        views.into_iter().zip(1..).map(camera).collect()
    }
}
