//! `--views`: the rooms that culling keeps for each camera of a list.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Error, Result};
use serde::Serialize;
use spaces_ecs::prelude::*;
use spaces_render::Camera;
use spaces_spatial::{Found, SpatialIndex};

use crate::views::Views;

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
        // Cull twice, and report the duration of the second. Its scratch memory is already allocated, as it would be in
        // a running game.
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
    let views: Views = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?;
    Ok(views.cameras().map_err(Error::msg)?.into_iter().map(|(camera, ())| camera).collect())
}
