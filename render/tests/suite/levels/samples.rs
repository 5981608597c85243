//! The levels in `../shared/levels`, beside the repository, where that folder exists. Each has a
//! file of views with their right answers.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use spaces_render::glam::Vec3;
use spaces_render::{Camera, Lens, Level};

use super::Loaded;

#[derive(Deserialize)]
struct Views {
    fov_y_degrees: f32,
    aspect: f32,
    near: f32,
    views: Vec<View>,
}

#[derive(Deserialize)]
pub struct View {
    eye: Vec3,
    target: Vec3,
    must_see: Vec<String>,
    exact_count: usize,
}

pub fn samples() -> impl Iterator<Item = (PathBuf, Loaded, Vec<(Camera, View)>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/levels");
    let files = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "glb")).map(|path| {
        let text = std::fs::read(path.with_extension("views.json")).unwrap();
        let Views { fov_y_degrees, aspect, near, views } = serde_json::from_slice(&text).unwrap();
        let camera = Camera::new(
            Lens::Perspective { fov_y: fov_y_degrees.to_radians(), near, far: None },
            aspect,
        );
        let views =
            views.into_iter().map(|view| (camera.looking_from(view.eye, view.target), view));
        let level = Loaded::new(&Level::open(&path).unwrap());
        (path, level, views.collect())
    })
}

#[test]
fn no_view_misses_a_room_and_few_are_kept_in_vain() {
    for (path, level, views) in samples() {
        let (mut kept, mut exact) = (0, 0);
        for (number, (camera, view)) in views.iter().enumerate() {
            let rooms = level.rooms(camera);
            let missed: Vec<_> =
                view.must_see.iter().filter(|room| !rooms.contains(&room.as_str())).collect();
            assert!(missed.is_empty(), "{}, view {number}: missed {missed:?}", path.display());
            (kept, exact) = (kept + rooms.len(), exact + view.exact_count);
        }
        assert!(kept * 10 <= exact * 11, "{}: kept {kept} rooms for {exact}", path.display());
    }
}
