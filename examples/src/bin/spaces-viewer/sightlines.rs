//! `--views`: the rooms that culling keeps for each camera of a list.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_render::glam::Vec3;
use spaces_render::{Camera, Lens};
use spaces_spatial::{Found, SpatialIndex};

#[derive(Deserialize)]
struct Views {
    fov_y_degrees: f32,
    aspect: f32,
    near: f32,
    views: Vec<Sight>,
}

#[derive(Deserialize)]
struct Sight {
    eye: Vec3,
    target: Vec3,
}

#[derive(Serialize)]
struct Answer {
    rooms: Vec<String>,
    micros: f64,
}

pub fn report(space: &Space, file: &Path) -> Result<String> {
    let cameras = read(file).with_context(|| file.display().to_string())?;
    let index: &SpatialIndex = space.resource().expect("opening a file builds its index");
    let name = |&room: &Entity| {
        space.get::<Name>(room).map_or_else(|_| space.subject(room).to_string(), Name::to_string)
    };
    let mut found = Found::new();
    let answers = cameras.iter().map(Camera::frustum).map(|frustum| {
        // The second time is that of a running game, whose working memory has already grown.
        let [_, elapsed] = [(); 2].map(|()| {
            found.clear();
            let start = Instant::now();
            index.visible_rooms(&frustum, &mut found);
            start.elapsed()
        });
        Answer {
            rooms: found.ids.iter().map(name).collect(),
            micros: elapsed.as_nanos() as f64 / 1e3,
        }
    });
    Ok(serde_json::to_string(&answers.collect::<Vec<_>>())?)
}

fn read(file: &Path) -> Result<Vec<Camera>> {
    let bytes = std::fs::read(file)?;
    let Views { fov_y_degrees, aspect, near, views } =
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?;
    ensure!(
        0.0 < fov_y_degrees && fov_y_degrees < 180.0,
        "fov_y_degrees must be between 0 and 180"
    );
    ensure!(aspect > 0.0 && near > 0.0, "aspect and near must be above 0");
    let camera = Camera::new(
        Lens::Perspective { fov_y: fov_y_degrees.to_radians(), near, far: None },
        aspect,
    );
    let cameras = views.iter().zip(1..).map(|(view, number)| {
        ensure!(view.eye != view.target, "view {number} has its target at its eye");
        Ok(camera.looking_from(view.eye, view.target))
    });
    cameras.collect()
}
