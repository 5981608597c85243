//! What the fuzz targets share. Each writes its own seeds when it starts, so no corpus is kept.

use std::fs;
use std::path::Path;

use spaces_ecs::Space;
use spaces_spatial::glam::Vec3;
use spaces_spatial::{Eye, Found, Frustum, Plane, SpatialIndex, update_index};

/// Puts valid inputs where `cargo fuzz run` looks for a target's corpus.
pub fn sow(target: &str, seeds: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Indexes a space, whatever is in it, and looks along the x axis from just inside the origin.
pub fn look_around(space: &mut Space) {
    update_index(space);
    let view = Frustum::new(Eye::Point(Vec3::X), Plane::new(Vec3::X, Vec3::X));
    let mut found = Found::new();
    space.resource::<SpatialIndex>().unwrap().cull(&view, &mut found);
    found.ids.sort_unstable();
    assert!(found.ids.is_sorted_by(|a, b| a < b), "an entity was found twice");
    assert!(found.ids.iter().all(|&entity| space.contains(entity)));
}
