//! The levels in `../shared/levels`, beside the repository, where that folder exists. Each has a
//! file of views with their right answers.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use spaces_render::{Camera, Level};

use super::Loaded;

#[path = "../../../../examples/src/bin/spaces-viewer/views.rs"]
mod views;

/// What a view should find.
#[derive(Deserialize)]
pub struct Answer {
    must_see: Vec<String>,
    exact_count: usize,
}

pub fn samples() -> impl Iterator<Item = (PathBuf, Loaded, Vec<(Camera, Answer)>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/levels");
    let files = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "glb")).map(|path| {
        let text = std::fs::read(path.with_extension("views.json")).unwrap();
        let views: views::Views<Answer> = serde_json::from_slice(&text).unwrap();
        let level = Loaded::new(&Level::open(&path).unwrap());
        (path, level, views.cameras().unwrap())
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
