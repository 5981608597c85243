//! Portals change no pixel, but for a few in cracks of the geometry.

use serde_json::json;
use spaces_render::glam::Affine3A;
use spaces_render::{Batcher, Camera, Color, DrawList, View};
use spaces_spatial::Portal;

use super::file::{File, TRIANGLE};
use super::samples::samples;
use super::{Loaded, camera};
use crate::studio::Studio;

const SIZE: [u32; 2] = [256, 144];

/// Checks one view, and returns how many objects were drawn with and without culling.
fn compare(studio: &mut Studio, level: &mut Loaded, camera: Camera, what: &str) -> [usize; 2] {
    let (mut batcher, mut lists) = (Batcher::new(), [DrawList::new(), DrawList::new()]);
    batcher
        .cull(&camera, [(&mut level.space, Affine3A::IDENTITY)])
        .batch(&level.assets, &mut lists[0]);
    batcher
        .keep_all(&camera, [(&mut level.space, Affine3A::IDENTITY)])
        .batch(&level.assets, &mut lists[1]);
    let [culled, unculled] = lists.each_ref().map(|list| {
        studio.renderer.picture(&level.assets, &[View::new(camera, list)], SIZE).unwrap()
    });
    let (culled, unculled) = (culled.pixels(), unculled.pixels());
    let differing = culled.iter().zip(unculled).filter(|(a, b)| a != b).count();
    assert!(unculled.iter().any(|&pixel| pixel != Color::BLACK), "{what} shows nothing");
    assert!(differing * 1000 < culled.len(), "{what}: {differing} pixels differ");
    lists.map(|list| list.instances().len())
}

#[test]
fn a_room_behind_a_shut_door_is_neither_drawn_nor_missed() {
    let Some(mut studio) = Studio::open() else { return };
    let mut file = File::house().with("nodes/0/extras/open", json!(false));
    let mesh = file.mesh(4, &TRIANGLE);
    file.add("nodes", json!({"mesh": mesh, "translation": [15, 0, -2]}));
    assert_eq!(compare(&mut studio, &mut file.load(), camera(1.0, 2.0), "the house"), [1, 3]);
}

#[test]
fn the_sample_levels_look_the_same_culled() {
    let Some(mut studio) = Studio::open() else { return };
    for (path, mut level, views) in samples() {
        // A shut portal with no door modelled in it is a hole, which culling leaves empty.
        level.space.query::<&mut Portal>().for_each(|portal| portal.open = true);
        // Drawing a whole level in software is slow.
        let step = views.len().div_ceil(10);
        for (number, (camera, _)) in views.into_iter().enumerate().step_by(step) {
            let what = format!("{}, view {number}", path.display());
            let [culled, unculled] = compare(&mut studio, &mut level, camera, &what);
            assert!(culled < unculled, "{what}: nothing was culled");
        }
    }
}
